"""Compiling on the other cores, while this process goes on with its work.

numba compiles one function at a time in a process. So helper processes rehearse work that is still
to come, and leave its kernels in the cache. They give no results, so a helper that fails or cannot
start costs only time. They are plain programs, and need no `__main__` guard.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numba

from weberfit.runtime.compiled.compiling import cache_folder
from weberfit.runtime.jobs.digests import code_digest, digest
from weberfit.runtime.jobs.threads import worker_count

_MOST_HELPERS = 4  # Each takes about 350 MiB.
_PROGRAM = """
import gc, pickle, sys
gc.set_threshold(100_000)
sys.path[:] = sys.argv[1:]
given, rehearsals = pickle.load(sys.stdin.buffer)
for work, arguments in rehearsals:
    work(given, *arguments)
"""

_running: set[subprocess.Popen[bytes]] = set()


class Rehearsal(NamedTuple):
    """`work(given, *arguments)` calls some kernels. It is done once for a cache and its arguments.

    `work` is a function at the top of one of our modules.
    """

    work: Callable[..., Any]
    arguments: tuple[Any, ...]

    @property
    def mark(self) -> Path:
        """The file that says that it has been seen to."""
        code = code_digest(self.work.__module__), sys.implementation.cache_tag
        return cache_folder() / "rehearsed" / digest((code, self.work.__name__, self.arguments))


@contextmanager
def rehearsing(
    rehearsals: Sequence[Rehearsal], given: Callable[[], Any], jobs: int | None
) -> Iterator[list[Rehearsal]]:
    """Have helpers do the rehearsals that are new, in their order, and yield those that they do.

    The helpers use all but one of `jobs` cores, and end with the block, whose work they serve.
    """
    can_help = sys.executable and not (getattr(sys, "frozen", False) or numba.config.DISABLE_JIT)
    new = [own for own in rehearsals if can_help and _is_first(own)]
    spare = max(worker_count(jobs) - 1 - len(_running), 0) if new else 0
    count = min(spare, len(new), _MOST_HELPERS)
    try:
        with ExitStack() as helpers:
            with suppress(Exception):  # such as from a user's column that cannot be pickled
                for first in range(count):
                    helpers.enter_context(_helper(given(), new[first::count]))
            yield new if count else []
    except BaseException:
        for own in new:
            with suppress(OSError):
                own.mark.unlink()
        raise


def _is_first(rehearsal: Rehearsal) -> bool:
    """Of processes that start together only one is, and none where the cache cannot be written."""
    with suppress(OSError):
        (mark := rehearsal.mark).parent.mkdir(parents=True, exist_ok=True)
        mark.touch(exist_ok=False)
        return True
    return False


@contextmanager
def _helper(given: Any, rehearsals: Sequence[Rehearsal]) -> Iterator[None]:
    # Writing to a pipe could wait until the helper has imported its libraries.
    with tempfile.TemporaryFile() as orders:
        pickle.dump((given, rehearsals), orders)
        orders.seek(0)
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, *map(str, sys.path)],
            stdin=orders,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    _running.add(process)
    try:
        yield
    finally:
        _running.remove(process)
        process.kill()
        process.wait()
