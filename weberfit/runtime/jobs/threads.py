"""Running independent jobs on the cores that this process was given."""

import math
import os
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext, suppress
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from weberfit.runtime.errors import WeberfitError
from weberfit.runtime.progress import progress_bar

Job = TypeVar("Job")
Result = TypeVar("Result")
Other = TypeVar("Other")

# On Windows before Python 3.14, Ctrl-C is noticed only once a wait has ended.
SECONDS_A_WAIT = 0.1

_OWN_GROUPS, _ALL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_worker = threading.local()


def wait_for(futures: Collection[Future[Any]]) -> None:
    """Wait until all are done or one raises its error, in a way that Ctrl-C can interrupt."""
    while futures:
        done, futures = wait(futures, SECONDS_A_WAIT, FIRST_EXCEPTION)
        for future in done:
            future.result()


def stop_signal() -> np.ndarray:
    """One flag, for kernels to watch, that turns true once nobody waits for the running job."""
    return getattr(_worker, "stop", np.zeros(1, bool))


def run_jobs(
    work: Callable[[Job], Result],
    items: Sequence[Job],
    jobs: int | None = None,
    label: str | None = None,
) -> list[Result]:
    """Return `work(item)` for every item, in order.

    The workers are threads, so `work` should spend its time in kernels. An error or Ctrl-C
    drops the jobs that have not begun, and raises the others' `stop_signal`.
    """
    results: list[Any] = [None] * len(items)
    places, stop = iter(range(len(items))), np.zeros(1, bool)
    first, spare = getattr(_worker, "first", None), getattr(_worker, "spare", None)
    if spare:
        spare.watch(stop)

    # Workers help themselves, so that no third thread wakes to take the GIL after each job.
    def serve() -> None:
        _worker.stop = stop
        with first.core(urgent=True) if first else nullcontext():
            for place in places:
                with spare.core(urgent=False) if spare else nullcontext():
                    if stop[0]:
                        return
                    results[place] = work(items[place])
                advance(1)

    count = min(worker_count(jobs), max(len(items), 1))
    pool, workers = ThreadPoolExecutor(count), list[Future[None]]()
    with progress_bar(label, len(items)) as advance:
        try:
            workers.extend(pool.submit(serve) for _ in range(count))
            wait_for(workers)
            if stop[0]:
                raise CancelledError
        finally:
            stop[0] = True
            pool.shutdown(wait=False)
            while wait(workers, SECONDS_A_WAIT).not_done:
                pass
    return results


def side_by_side(
    first: Callable[[], Result], spare: Callable[[], Other], jobs: int | None = None
) -> tuple[Result, Other]:
    """Both results. The `run_jobs` of `spare` get only the cores that those of `first` leave idle.

    So `first` may have stages of few jobs. An error in it, or Ctrl-C, stops `spare` too.
    """
    if (count := worker_count(jobs)) == 1:
        return first(), spare()
    cores = _SharedCores(count)

    def fill_in() -> Other:
        _worker.spare = cores
        return spare()

    pool = ThreadPoolExecutor(1)
    other = pool.submit(fill_in)
    try:
        _worker.first = cores
        result = first()
        wait_for([other])
    finally:
        _worker.first = None
        cores.abandon()
        pool.shutdown(wait=False)
        while wait([other], SECONDS_A_WAIT).not_done:
            pass
    return result, other.result()


class _SharedCores:
    """Cores that go to urgent work whenever it waits for one, and else to spare work."""

    def __init__(self, count: int) -> None:
        self._free, self._urgent, self._changed = count, 0, threading.Condition()
        self._stops, self._abandoned = list[np.ndarray](), False

    @contextmanager
    def core(self, urgent: bool) -> Iterator[None]:
        with self._changed:
            self._urgent += urgent
            self._changed.wait_for(lambda: self._free > (0 if urgent else self._urgent))
            self._free, self._urgent = self._free - 1, self._urgent - urgent
        try:
            yield
        finally:
            with self._changed:
                self._free += 1
                self._changed.notify_all()

    def watch(self, stop: np.ndarray) -> None:
        """Have a stop signal of the spare work raised if that is, or ever gets, abandoned."""
        with self._changed:
            self._stops.append(stop)
            stop[0] = self._abandoned

    def abandon(self) -> None:
        with self._changed:
            self._abandoned = True
            for stop in self._stops:
                stop[0] = True


def worker_count(jobs: int | None) -> int:
    """The workers to use: as asked, or one for each core that this process was given."""
    if jobs is None:
        return min([_affinity(), *_slurm_allocation(), *_quotas()])
    if not isinstance(jobs, Integral) or jobs < 1:
        raise WeberfitError(f"jobs must be 1 or more, not {jobs!r}. Leave it out to use all cores.")
    return int(jobs)


def _affinity() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _slurm_allocation() -> Iterator[int]:
    """Not every cluster binds a job to its cores."""
    for name in "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE":
        if (count := os.environ.get(name, "")).isdecimal():
            yield max(int(count), 1)


def _quotas() -> Iterator[int]:
    """The CPU quotas of this process's control groups and their parents, in whole cores."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        group = Path(path.lstrip("/"))
        for folder in (_ALL_GROUPS / controllers / level for level in (group, *group.parents)):
            with suppress(OSError, ValueError):  # no such file, or "max"
                text = " ".join((folder / name).read_text() for name in files)
                quota, period = map(int, text.split())
                if quota > 0:
                    yield math.ceil(quota / period)
