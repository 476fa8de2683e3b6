"""Reaching a verdict: the rule is learned with noise and without, and judged on other people."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from weberfit.fitting.comparison.rivals import NOISE_FREE
from weberfit.fitting.comparison.support import CHANCE, UNSETTLED, noisy_models
from weberfit.fitting.setups import Setup
from weberfit.fitting.single import Fit
from weberfit.fitting.verdict import tasks
from weberfit.fitting.verdict.bases import base_models, own_bases, white_error
from weberfit.fitting.verdict.decision import (
    Estimate,
    beating_chance,
    decide,
    people_lacking,
)
from weberfit.fitting.verdict.findings import Finding, Verdict
from weberfit.fitting.verdict.learning import FAINT_ZETA, Lesson
from weberfit.fitting.verdict.missed import what_was_missed
from weberfit.fitting.verdict.net_zeta import net_zeta, personal_zetas
from weberfit.fitting.verdict.sample import Sample, Work, folds_of
from weberfit.runtime.jobs.digests import code_digest, digest
from weberfit.runtime.jobs.kinds import Job

_BASE_CHOICES = 15_000  # enough to choose a base model
_HEAD_START, _CLOSE = 3.0, 12.0  # nats
_MOST_FINALISTS, _ALIKE = 3, 1.08  # A smaller ratio of two zetas is within their error.


def judge(
    work: Work,
    by: str | None = None,
    own: Sequence[Setup] = (),
    each: Sequence[Fit] = (),
    vary: Mapping[str, str] = {},
    known: Mapping[str, Finding] = {},
) -> Verdict:
    """The verdict of each condition, but for its `model`.

    A user's `own` models may serve as the base, and those of their fits in `each` that have no
    noise are rivals. Findings that are `known`, by their keys, are not made again.
    """
    trials, findings = work.trials, {}
    groups, quiet = trials.groups(by), {setup.name for setup in own} - noisy_models(each)
    bases = cache(lambda: (base_models(trials, vary), own_bases(trials, own)))
    for condition, above_chance in beating_chance(trials, by).items():
        listed = [group for group in groups if group.condition == condition]
        sample = Sample(work, listed)
        finding = Finding(UNSETTLED, len(sample.groups), people_lacking(sample.choices))
        if not finding.more:
            rivals = _evidence(
                [f for f in each if f.condition == condition and f.model in quiet], sample
            )
            people = [sample.people(base) for part in bases() for base in part]
            key = digest((code_digest(__name__), bases(), people, rivals, work.seed))
            # Threads gain nothing on such small matrices, and their number shows in the sums.
            with threadpool_limits(1):
                finding = known.get(key) or _tested(sample, *bases(), rivals, vary)
            places = {group.participant: place for place, group in enumerate(listed)}
            rows = sorted(finding.people, key=lambda row: places[row[0]])
            finding = finding._replace(key=key, people=rows)
        findings[condition] = finding if above_chance else finding._replace(verdict=CHANCE, more=0)
    return Verdict(by, findings, frozenset(work.job_keys))


def _tested(
    sample: Sample,
    ours: Sequence[Setup],
    theirs: Sequence[Setup],
    rivals: Sequence[np.ndarray],
    vary: Mapping[str, str],
) -> Finding:
    work, bases = sample.work, [*ours, *theirs]
    tried = _first_lessons(sample, bases)
    finalists, setting = _finalists(bases, tried), (sample.basis, work.seed)
    jobs: list[Job] = [(tasks.learn_whole, sample.members(own), own, *setting) for own in finalists]
    wholes = work.learn(jobs, "the rule")
    merits = _merits(finalists, [own[1] for own in wholes], bases[0])
    base, (free, *noisy) = finalists[merits.argmax()], wholes[merits.argmax()]
    # Each base has its own unit of zeta, so the interval spans any that fits nearly as well.
    for other, lessons, behind in zip(finalists, wholes, merits.max() - merits, strict=True):
        if other is not base and behind < _CLOSE and white_error(other) == white_error(base):
            noisy.append(lessons[1])
    members = sample.members(base)
    jobs = [(tasks.learn_fold, known, base, *setting, new) for known, new in folds_of(members)]
    folds = work.learn(jobs, "the rule, by halves")
    without, with_noise = (sample.evidence(members, base, own) for own in zip(*folds, strict=True))
    opponent = without
    for rival in rivals:
        opponent = rival if np.nansum(rival - opponent) > 0 else opponent
    lead = Estimate.mean_of(with_noise - opponent)
    doubled = ours.index(base) if base in ours else 0
    zeta = net_zeta(sample, noisy, ours[doubled], tried[doubled])

    verdict, more = decide(lead, zeta)
    rows = np.column_stack([with_noise - opponent, personal_zetas(noisy[0], zeta)]).tolist()
    has_noise = verdict != NOISE_FREE and lead.value > 0
    favoured = (noisy[0], with_noise) if has_noise else (free, without)
    return Finding(
        verdict=verdict,
        n=len(members),
        more=more,
        lead=lead.value,
        lead_se=lead.se,
        zeta=zeta.value,
        zeta_lo=zeta.low,
        zeta_hi=zeta.high,
        noise="white" if white_error(base) and verdict != NOISE_FREE else "weber",
        base=base.name,
        people=[[group.participant, *row] for group, row in zip(sample.groups, rows, strict=True)],
        **what_was_missed(sample, base, *favoured, vary),
    )


def _first_lessons(sample: Sample, bases: Sequence[Setup]) -> list[Lesson]:
    some, setting = sample.enough_for(_BASE_CHOICES), (sample.basis, sample.work.seed)
    jobs = [(tasks.try_base, sample.members(base)[:some], base, *setting) for base in bases]
    return [lesson for (lesson,) in sample.work.learn(jobs, "the base model")]


def _finalists(bases: Sequence[Setup], tried: Sequence[Lesson]) -> list[Setup]:
    """The best base; and those close to it that would change the kind or the size of any noise."""
    merits, zetas = _merits(bases, tried, bases[0]), [lesson.rule.zeta for lesson in tried]

    def agree(one: int, other: int) -> bool:
        low, high = sorted([zetas[one], zetas[other]])
        is_alike = white_error(bases[one]) == white_error(bases[other]) and high < _ALIKE * low
        return is_alike or high <= 2 * FAINT_ZETA

    best, *others = np.argsort(-merits).tolist()
    kept = [best]
    for place in others:
        if merits[best] - merits[place] < _CLOSE and not any(agree(place, own) for own in kept):
            kept.append(place)
    return [bases[place] for place in kept[:_MOST_FINALISTS]]


def _merits(bases: Sequence[Setup], lessons: Sequence[Lesson], paper: Setup) -> np.ndarray:
    """The bounds, with a head start for the paper's rule and for its kind of noise."""
    starts = [(base is paper) - bool(white_error(base)) for base in bases]
    return np.array([lesson.bound for lesson in lessons]) + _HEAD_START * np.array(starts)


def _evidence(each: Sequence[Fit], sample: Sample) -> list[np.ndarray]:
    """For each model, the log evidence of the sample's people."""
    found = {(fit.model, fit.participant): fit.log_evidence for fit in each}
    return [
        np.array([found[name, group.participant] for group in sample.groups])
        for name in dict.fromkeys(fit.model for fit in each)
    ]
