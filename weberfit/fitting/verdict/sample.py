"""One condition's people, and the running of jobs on them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from weberfit.datasets.trials import Group, Trials
from weberfit.fitting.participant_data import ParticipantData
from weberfit.fitting.replay import StudyReplay
from weberfit.fitting.setups import Setup
from weberfit.fitting.verdict import tasks
from weberfit.fitting.verdict.history import Basis, History, histories
from weberfit.fitting.verdict.learning import Lesson
from weberfit.fitting.verdict.posteriors import Member
from weberfit.fitting.verdict.scoring import SCORING
from weberfit.runtime.jobs.kinds import Job, JobKind
from weberfit.runtime.jobs.runner import Runner
from weberfit.runtime.seeds import stream_key
from weberfit.simulators.models.parameter_index import varying_columns

_FEWEST_TAKEN = 10


@dataclass(frozen=True)
class Work:
    """What the conditions of a study share. `label` names the progress bars, if there are any."""

    trials: Trials
    seed: int
    runner: Runner
    label: str | None = None
    job_keys: set[str] = field(default_factory=set)

    @cached_property
    def replay(self) -> StudyReplay:
        """The trials, for simulated doubles to play."""
        return StudyReplay.of(self.trials, self.seed)

    def run(self, kind: JobKind, jobs: Sequence[Job], step: str) -> list[Any]:
        """Each job's result."""
        results, keys = self.runner.run_keyed(kind, jobs, self.label and f"{self.label}: {step}")
        self.job_keys.update(keys)
        return results

    def learn(self, jobs: Sequence[Job], step: str) -> list[list[Lesson]]:
        """The lessons of jobs that each begin with one of the `tasks`."""
        return [list(map(tasks.as_lesson, own)) for own in self.run(tasks.LEARNING, jobs, step)]


class Sample:
    """Those of one condition who could learn, in an order that only their names and the seed set.

    Every other person belongs to the same fold.

    Attributes:
        choices: How many of each one's free choices could depend on learning.
    """

    def __init__(self, work: Work, groups: Sequence[Group]) -> None:
        self.work, arrays = work, work.trials.arrays

        def telling(rows: np.ndarray) -> int:
            free = (arrays.choice[rows] >= 0) & ~arrays.forced[rows] & ~arrays.first[rows]
            taught = not np.isnan(arrays.reward[rows]).all()
            return taught * int((free & (arrays.offered[rows].sum(axis=1) > 1)).sum())

        ordered = sorted(groups, key=lambda group: stream_key(work.seed, group.participant))
        choices = np.array([telling(group.rows) for group in ordered])
        self.groups = [group for group, count in zip(ordered, choices, strict=True) if count]
        self.choices = choices[choices > 0]

    @property
    def basis(self) -> Basis:
        """The features of their histories."""
        return self._histories[0]

    def enough_for(self, choices: int) -> int:
        """How many of the first people make so many choices."""
        enough = int(self.choices.cumsum().searchsorted(choices)) + 1
        return min(max(enough, _FEWEST_TAKEN), len(self.groups))

    def people(self, base: Setup | None = None) -> list[ParticipantData]:
        """Everyone's trials, with any columns that a base model needs."""
        trials = self.work.trials
        columns = varying_columns(base.model, trials.table) if base else {}
        return [ParticipantData.of(group, trials.arrays, columns) for group in self.groups]

    def members(self, base: Setup, bare: bool = False) -> list[Member]:
        """Those with their histories, which are `bare` of features if nothing is to be added."""
        found = (history.bare() if bare else history for history in self._histories[1])
        return list(map(Member, self.people(base), found))

    def evidence(
        self, members: Sequence[Member], base: Setup, folds: Sequence[Lesson]
    ) -> np.ndarray:
        """Each one's log evidence under the rule that was learned without their fold."""
        jobs = []
        for place, (data, history) in enumerate(members):
            rule, normals = folds[place % 2][:2]
            correction = history.rivals, rule.terms(history)
            posterior = tuple(own[place // 2] for own in normals)
            jobs.append((data, base, rule, correction, posterior, self.work.seed))
        return np.array(self.work.run(SCORING, jobs, "held-out people"), float)

    @cached_property
    def _histories(self) -> tuple[Basis, list[History]]:
        return histories([person.arrays for person in self.people()])


def folds_of(members: Sequence[Member]) -> list[tuple[Sequence[Member], Sequence[Member]]]:
    """For each fold, those to learn from and those who are held out."""
    return [(members[1 - side :: 2], members[side::2]) for side in range(2)]
