"""What the paper's rule missed: what the learned rule gains, how, and which option is closest."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from weberfit.fitting.setups import Setup
from weberfit.fitting.verdict import tasks
from weberfit.fitting.verdict.bases import built_in
from weberfit.fitting.verdict.decision import Estimate
from weberfit.fitting.verdict.features import Past, RewardScale
from weberfit.fitting.verdict.history import contrasted
from weberfit.fitting.verdict.learning import Lesson
from weberfit.fitting.verdict.posteriors import Cohort, Member
from weberfit.fitting.verdict.sample import Sample, folds_of
from weberfit.runtime.errors import WeberfitError
from weberfit.runtime.jobs.kinds import Job
from weberfit.simulators.models.family import OPTIONS

_LAGS = 8
_GAIN_CHOICES = 30_000  # enough to measure the gain
_OPTION_CHOICES = 8_000  # enough to rank the options
_CLEAR_GAIN = 10.0  # nats of an option, over all those choices
_CERTAIN = 7.0  # log odds, beyond which no number of choices could tell two rules apart


def what_was_missed(
    sample: Sample, base: Setup, lesson: Lesson, evidence: np.ndarray, vary: Mapping[str, str]
) -> dict[str, Any]:
    """The fields of a `Finding` that set a learned rule, with its held-out evidence, against the
    paper's. That gets a learned population too, and has noise if the learned rule has.
    """
    work, noisy, some = sample.work, bool(lesson.rule.zeta), sample.enough_for(_OPTION_CHOICES)
    paper = built_in(work.trials, "weber", vary)
    bare = sample.members(paper, bare=True)[: sample.enough_for(_GAIN_CHOICES)]
    jobs: list[Job] = [(tasks.learn_plain, bare[:some], paper, noisy, work.seed)]
    jobs += [
        (tasks.learn_plain, known, paper, noisy, work.seed, new) for known, new in folds_of(bare)
    ]
    plain, *folds = (own for (own,) in work.learn(jobs, "the paper's rule"))
    gain = Estimate.mean_of(evidence[: len(bare)] - sample.evidence(bare, paper, folds))

    members = sample.members(base)[:some]
    odds = Cohort(bare[:some], paper, work.seed).odds(plain.rule, plain.normals.means)
    learned = Cohort(members, base, work.seed).odds(lesson.rule, lesson.normals.means[:some])
    return {
        "with_noise": noisy,
        "gain": gain.value,
        "gain_se": gain.se,
        "lags": effects_by_lag(members, odds, learned),
        **_closest_option(sample, plain, vary),
    }


def _closest_option(sample: Sample, plain: Lesson, vary: Mapping[str, str]) -> dict[str, Any]:
    """Of the options that these trials can inform, the one that adds most to the paper's rule."""
    work, some, jobs = sample.work, len(plain.normals.means), dict[str, Job]()
    for option in filter("argmax".__ne__, OPTIONS):
        with suppress(WeberfitError):
            base = built_in(work.trials, f"weber+{option}", vary)
            members = sample.members(base, bare=True)[:some]
            jobs[option] = tasks.learn_plain, members, base, bool(plain.rule.zeta), work.seed
    lessons = work.learn(list(jobs.values()), "the options")
    gains = {
        name: (own.bound - plain.bound) / some for name, (own,) in zip(jobs, lessons, strict=True)
    }
    closest = max(gains, key=gains.__getitem__)
    is_clear = gains[closest] * some > _CLEAR_GAIN
    return {"closest": closest, "closest_gain": gains[closest]} if is_clear else {}


def effects_by_lag(
    members: Sequence[Member], paper: Sequence[np.ndarray], learned: Sequence[np.ndarray]
) -> list[list[Any]]:
    """The rows of `correction.csv`, from each person's log odds under the two rules.

    Both are regressed on past choices and rewards, with most weight on the open choices.
    """
    squares, products = 1e-6 * np.eye(2 * _LAGS), np.zeros((2 * _LAGS, 2))
    for (data, history), *odds in zip(members, paper, learned, strict=True):
        past = Past(data.arrays, RewardScale(0.5, 1.0, binary=False))
        lagged = [*past.lagged(past.taken, _LAGS), *past.lagged(past.outcome, _LAGS)]
        contrasts = contrasted(data.arrays, lagged, history.rivals.shape[1]).contrasts
        scored = history.rivals >= 0
        both = np.column_stack([own[scored] for own in odds]).clip(-_CERTAIN, _CERTAIN)
        events = contrasts[scored].astype(float)
        weighted = events.T / np.cosh(both.mean(axis=1) / 2) ** 2
        squares, products = squares + weighted @ events, products + weighted @ both
    labels = [(event, lag + 1) for event in ("choice", "reward") for lag in range(_LAGS)]
    effects = np.linalg.solve(squares, products).tolist()
    return [
        [*label, old, new, new - old] for label, (old, new) in zip(labels, effects, strict=True)
    ]
