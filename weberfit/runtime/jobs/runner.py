"""Running a task's jobs here or on an executor, and keeping each result as it comes."""

import sys
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from weberfit.runtime.errors import WeberfitError
from weberfit.runtime.files.store import PathLike, check_writable
from weberfit.runtime.jobs.digests import Digester, digest
from weberfit.runtime.jobs.journal import Journal
from weberfit.runtime.jobs.kinds import Job, JobKind, LongJobKind, Step
from weberfit.runtime.jobs.remote import check_executor, run_batches
from weberfit.runtime.jobs.threads import run_jobs, stop_signal, worker_count
from weberfit.runtime.progress import progress_bar

SECONDS_BETWEEN_STATES = 5.0

Saved = Callable[[Collection[str]], Mapping[str, Any]]


@dataclass(frozen=True)
class Runner:
    """Where jobs run, and where their results are kept.

    Attributes:
        jobs: The cores to use on this machine; all that the process was given if None.
        executor: An executor or Dask client that takes the tasks' jobs instead.
        keep: The folder that keeps finished work.
    """

    jobs: int | None = None
    executor: Any = None
    keep: PathLike | None = None

    @classmethod
    def of(cls, jobs: "Jobs", executor: Any = None, keep: PathLike | None = None) -> "Runner":
        """Check a public function's keywords. Its `jobs` may be a runner from its caller."""
        if isinstance(jobs, Runner):
            return jobs
        if hasattr(jobs, "submit"):
            raise WeberfitError("jobs is a number of cores. Give an executor as executor=.")
        worker_count(jobs)
        if keep is not None:
            check_writable(keep)
        if executor is not None:
            check_executor(executor)
        return cls(jobs, executor, keep)

    def run(self, kind: JobKind, jobs: Sequence[Job], label: str | None = None) -> list[Any]:
        """Each job's result, in order. With a label, the user sees how it goes."""
        return self.run_keyed(kind, jobs, label)[0]

    def run_keyed(
        self, kind: JobKind, jobs: Sequence[Job], label: str | None, saved: Saved | None = None
    ) -> tuple[list[Any], list[str]]:
        """The results, and their keys if they are kept. `saved` has more results, by key."""
        run = _Run(kind, jobs, self.keep)
        run.recall(saved)
        run.divide(remote=self.executor is not None)
        if label and (reused := run.reused()):
            print(f"{label}: {reused} in {self.keep}.", file=sys.stderr)
        try:
            with progress_bar(label, len(jobs)) as run.advance, closing(run):
                run.advance(len(run.results))
                if self.executor is None:
                    run_jobs(run.work_here, range(len(run.batches)), self.jobs)
                else:
                    batches = [[jobs[place] for place in batch] for batch in run.batches]
                    run_batches(self.executor, kind, batches, run.states, run.record)
        except (KeyboardInterrupt, CancelledError):
            if label and run.journal:
                done = f"{len(run.results):,} of {len(jobs):,} are kept in {self.keep}"
                print(f"{label}: stopped. {done}; run it again to carry on.", file=sys.stderr)
            raise
        return [run.results[place] for place in range(len(jobs))], run.keys


Jobs = int | Runner | None


class _Run:
    """The books of one call: what is done, and how far each batch of the rest has got."""

    advance: Callable[[float], None]

    def __init__(self, kind: JobKind, jobs: Sequence[Job], keep: PathLike | None) -> None:
        self.kind, self.jobs = kind, jobs
        self.journal = None if keep is None else Journal(keep, f"{kind.name}-{kind.code[:12]}")
        self.keys = [] if keep is None else _keys(kind, jobs)
        self.results: dict[int, Any] = {}

    def recall(self, saved: Saved | None) -> None:
        """Take the results that were kept."""
        if self.journal:
            found = dict(saved({*self.keys})) if saved else {}
            found |= self.journal.find({*self.keys} - found.keys())
            self.results = {at: found[key] for at, key in enumerate(self.keys) if key in found}

    def divide(self, remote: bool) -> None:
        """Put the other jobs in batches, each with any state that it had reached."""
        todo = [place for place in range(len(self.jobs)) if place not in self.results]
        size = self.kind.batch_size(len(todo), remote)
        self.batches = [todo[start : start + size] for start in range(0, len(todo), size)]
        self.states: dict[int, Any] = {}
        self._shares, self._stored_at = [0.0] * len(self.batches), dict[int, float]()
        if self.journal and isinstance(self.kind, LongJobKind):
            states = map(self.journal.state, map(self._batch_key, range(len(self.batches))))
            self.states = {batch: state for batch, state in enumerate(states) if state is not None}

    def reused(self) -> str:
        """What need not be done again, in words; empty if nothing."""
        begun = sum(len(self.batches[batch]) for batch in self.states)
        done = f"{len(self.results):,} of {len(self.jobs):,} found done"
        return f"{done} and {begun:,} begun" if begun else done * bool(self.results)

    def work_here(self, batch: int) -> None:
        """Run a batch on this thread."""
        jobs = [self.jobs[place] for place in self.batches[batch]]
        with closing(self.kind.steps(jobs, self.states.pop(batch, None))) as steps:
            for step in steps:
                self.record(batch, step)
                if step.share < 1 and stop_signal()[0]:
                    raise CancelledError

    def record(self, batch: int, step: Step) -> None:
        """Keep what a batch has reached."""
        places = self.batches[batch]
        if self.journal and step.share < 1:
            now = time.monotonic()
            due = now - self._stored_at.setdefault(batch, now) >= SECONDS_BETWEEN_STATES
            if step.value is not None and (due or not self._shares[batch]):
                self.journal.set_state(self._batch_key(batch), step.value)
                self._stored_at[batch] = now
        elif self.journal:
            lasting, pairs = self.kind.lasting, zip(places, step.value, strict=True)
            kept = {self.keys[at]: result for at, result in pairs if not lasting or lasting(result)}
            self.journal.add(kept)
            if isinstance(self.kind, LongJobKind):
                self.journal.drop_state(self._batch_key(batch))
        if step.share == 1:
            self.results.update(zip(places, step.value, strict=True))
        self.advance((step.share - self._shares[batch]) * len(places))
        self._shares[batch] = step.share

    def close(self) -> None:
        """Let go of the journal's file."""
        if self.journal:
            self.journal.close()

    def _batch_key(self, batch: int) -> str:
        return digest([self.keys[place] for place in self.batches[batch]])


def _keys(kind: JobKind, jobs: Sequence[Job]) -> list[str]:
    digester = Digester()
    keys = [digester((kind.name, kind.code, *job)) for job in jobs]
    if names := [opaque.__name__ for opaque in digester.opaque]:
        raise WeberfitError(
            f"Your code reads a {min(names)}, so there is no "
            "telling later whether it has changed. Take that out, or leave out keep."
        )
    return keys
