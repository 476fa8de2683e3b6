"""Jobs on several cores. PPO holds the GIL, so they need processes, where fits use threads."""

from collections.abc import Callable, Sequence
from typing import Any

from joblib import Parallel, delayed

from weberfit.runtime.jobs import progress_bar, worker_count


def run_in_processes(
    work: Callable[..., Any], items: Sequence[tuple[Any, ...]], jobs: int | None, label: str | None
) -> list[Any]:
    """Return `work(*item)` for every item, in order; one job stays in this process.

    joblib's workers do not import `__main__`, so scripts need no guard and notebooks work.
    """
    workers = Parallel(min(worker_count(jobs), len(items)), return_as="generator", max_nbytes=None)
    results = []
    with progress_bar(label, len(items)) as advance:
        for result in workers(delayed(work)(*item) for item in items):
            results.append(result)
            advance(1)
    return results
