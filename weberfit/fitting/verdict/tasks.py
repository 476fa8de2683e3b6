"""The jobs in which rules are learned. Each gives plain values, so that it can be kept."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from weberfit.fitting.participant_data import ParticipantData
from weberfit.fitting.setups import Setup
from weberfit.fitting.verdict.history import NO_BASIS, Basis, histories
from weberfit.fitting.verdict.learning import FAINT_ZETA, Learner, Lesson
from weberfit.fitting.verdict.posteriors import Cohort, Member, Normals
from weberfit.fitting.verdict.rules import Rule
from weberfit.runtime.jobs.kinds import JobKind

_TRIAL_ROUNDS, _PLAIN_ROUNDS, _SETTLING_ROUNDS = 7, 6, 7


def as_lesson(kept: Sequence[Any]) -> Lesson:
    """A lesson from the lists that it is kept as."""
    return Lesson(Rule(*kept[0]), Normals(*kept[1]), *kept[2:])


def try_base(members: Sequence[Member], base: Setup, basis: Basis, seed: int) -> list[Lesson]:
    """A noisy rule, learned just far enough to compare base models."""
    learner = Learner(Cohort(members, base, seed), basis)
    return [learner.improved(learner.begun(), _TRIAL_ROUNDS, personal=False)]


def learn_whole(members: Sequence[Member], base: Setup, basis: Basis, seed: int) -> list[Lesson]:
    """The noise-free rule of everybody, and then the noisy ones that were found, the best first.

    Noise that fits as well when it does not last may be in the choices alone. A rule with a zeta
    of 0 then comes last.
    """
    learner = Learner(Cohort(members, base, seed), basis)
    free, best, *others = learner.versions(both_ways=True)
    fleeting = Cohort(members, base, seed, lasting=False)
    if best.rule.zeta > FAINT_ZETA and learner.is_matched(best, fleeting):
        others.append(free._replace(square_se=0.0))
    return [free, best, *others]


def learn_fold(
    members: Sequence[Member], base: Setup, basis: Basis, seed: int, others: Sequence[Member]
) -> list[Lesson]:
    """The noise-free and the noisy rule, with the posteriors of `others`, who had no part in it."""
    lessons = Learner(Cohort(members, base, seed), basis).versions()[:2]
    return _applied(lessons, Cohort(others, base, seed))


def learn_plain(
    members: Sequence[Member], base: Setup, noisy: bool, seed: int, others: Sequence[Member] = ()
) -> list[Lesson]:
    """The population of a model without a correction; with the posteriors of any `others`."""
    learner = Learner(Cohort(members, base, seed), NO_BASIS)
    lessons = [learner.improved(learner.begun(noisy), _PLAIN_ROUNDS)]
    return _applied(lessons, Cohort(others, base, seed)) if others else lessons


def learn_doubles(doubles: Sequence[ParticipantData], base: Setup, seed: int) -> list[Lesson]:
    """The noisy rule of simulated players."""
    basis, found = histories([double.arrays for double in doubles])
    learner = Learner(Cohort(list(map(Member, doubles, found)), base, seed), basis)
    return [learner.improved(learner.begun())]


def _applied(lessons: Sequence[Lesson], others: Cohort) -> list[Lesson]:
    return [Lesson(own.rule, others.settled(own.rule, _SETTLING_ROUNDS)) for own in lessons]


def _learn(task: Callable[..., list[Lesson]], *arguments: Any) -> list[Lesson]:
    with np.errstate(all="ignore"):
        return task(*arguments)


LEARNING = JobKind("learned-rules", _learn)
