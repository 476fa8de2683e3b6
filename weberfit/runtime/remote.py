"""Sending jobs to an executor or a Dask cluster. Workers need our code, and no shared disk."""

import pickle
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from importlib.util import find_spec
from itertools import islice
from queue import SimpleQueue
from typing import Any

from weberfit.runtime.digests import Digester
from weberfit.runtime.errors import InterruptedRun, WeberfitError
from weberfit.runtime.packing import pack
from weberfit.runtime.tasks import Job, Step, Task

# A long job comes back this often, to be kept and sent out again.
SECONDS_A_VISIT = 20.0
SECONDS_TO_CONNECT = 10.0

_BATCHES_IN_FLIGHT = 1024
_SAME_EVERYWHERE = "Install the same weberfit, numba, numpy and scipy there as here."


def as_executor(given: Any) -> Executor:
    """An executor as it is, or that of a Dask client."""
    if hasattr(given, "get_executor"):
        if given.status != "running":
            raise WeberfitError(f"The Dask client is {given.status}. Connect a new one.")
        return given.get_executor(pure=False)
    if isinstance(given, type) or not hasattr(given, "submit"):
        raise WeberfitError(
            f"executor takes a concurrent.futures executor or a Dask client, not {given!r}. "
            "For a scheduler's address or a cluster, give dask.distributed.Client(it)."
        )
    return given


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """Yield a client of the Dask scheduler at this address, or None if there is no address."""
    if address is None:
        yield None
        return
    if find_spec("distributed") is None:
        raise WeberfitError(
            '--scheduler needs Dask. In your clone of weberfit, run: pip install ".[cluster]"'
        )
    from distributed import Client

    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WeberfitError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints, such as tcp://HOST:8786."
        ) from None
    with client:
        if not client.nthreads():
            print(f"The scheduler at {address} has no workers yet. Waiting.", file=sys.stderr)
        yield client


def run_batches(
    executor: Executor,
    task: Task,
    batches: Sequence[Sequence[Job]],
    states: Mapping[int, Any],
    record: Callable[[int, Step], None],
) -> None:
    """Run each batch from its state to its end, and `record` every step that comes back."""
    here = isinstance(executor, ThreadPoolExecutor)
    digester, flying = Digester(), dict[Future[Step], int]()
    landed: SimpleQueue[Future[Step]] = SimpleQueue()

    def send(batch: int, state: Any) -> None:
        visit = task, batches[batch], state, SECONDS_A_VISIT
        if not here:
            digester(visit[1])
        call = (_visit, *visit) if here else (_unpack, task.code, pack(visit, digester.modules))
        future = executor.submit(*call)
        flying[future] = batch
        future.add_done_callback(landed.put)

    unsent = iter(range(len(batches)))
    try:
        with _explained():
            while True:
                for batch in islice(unsent, _BATCHES_IN_FLIGHT - len(flying)):
                    send(batch, states.get(batch))
                    if not landed.empty():
                        break
                if not flying:
                    return
                future = landed.get()
                batch, step = flying.pop(future), future.result()
                record(batch, step)
                if step.share < 1:
                    send(batch, step.value)
    finally:
        for future in flying:
            future.cancel()


def _unpack(code: str, packed: bytes) -> Step:
    task, *rest = pickle.loads(packed)
    if task.code != code:
        raise InterruptedRun(f"A worker has other code, and so other numbers. {_SAME_EVERYWHERE}")
    return _visit(task, *rest)


def _visit(task: Task, jobs: Sequence[Job], state: Any, seconds: float) -> Step:
    end = time.monotonic() + seconds
    with closing(task.steps(jobs, state)) as steps:
        resumable = (step for step in steps if step.value is not None)
        return next(step for step in resumable if step.share == 1 or time.monotonic() > end)


@contextmanager
def _explained() -> Iterator[None]:
    """Turn the executor's own faults into messages."""
    try:
        yield
    except ImportError as error:
        raise InterruptedRun(f"A worker lacks a package ({error}). Install it there.") from error
    except Exception as error:
        lost = isinstance(error, BrokenExecutor | CancelledError)
        if not lost and not type(error).__module__.startswith("distributed"):
            raise
        raise InterruptedRun(
            f"The workers or their scheduler were lost: {str(error) or 'the jobs were cancelled'}"
            "\nStart them again, and run again. Whatever was kept will be used."
        ) from error
