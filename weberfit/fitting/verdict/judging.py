"""Reaching a verdict: which rules are learned on whom, and what is made of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri
from threadpoolctl import threadpool_limits

from weberfit.datasets.trials import Group, Trials
from weberfit.fitting.comparison.support import CHANCE, UNSETTLED, noisy_models
from weberfit.fitting.participant_data import ParticipantData
from weberfit.fitting.replay import StudyReplay
from weberfit.fitting.setups import Setup
from weberfit.fitting.single import INTERVAL, Fit
from weberfit.fitting.verdict import tasks
from weberfit.fitting.verdict.decision import (
    MISFIT_ZETA,
    Estimate,
    beating_chance,
    decide,
    people_lacking,
)
from weberfit.fitting.verdict.findings import Finding, Verdict
from weberfit.fitting.verdict.history import Basis, History, histories
from weberfit.fitting.verdict.learning import Lesson
from weberfit.fitting.verdict.missed import effects_by_lag, option_models
from weberfit.fitting.verdict.posteriors import Cohort, Member
from weberfit.fitting.verdict.rules import MEAN_OVER_MEDIAN, ZETA_SPREAD, base_models, built_in
from weberfit.fitting.verdict.scoring import SCORING
from weberfit.runtime.jobs.digests import code_digest, digest
from weberfit.runtime.jobs.kinds import Job, JobKind
from weberfit.runtime.jobs.runner import Runner
from weberfit.runtime.seeds import generator, stream_key
from weberfit.simulators.models.parameter_index import varying_columns

# Choices: enough to choose a base model, to measure the bias in zeta, and to rank the options.
_TO_CHOOSE, _TO_CALIBRATE, _TO_RANK = 30_000, 50_000, 8_000
_FEWEST_SAMPLED, _MOST_COPIES = 10, 4
_PAPER_MARGIN = 3.0  # nats that another base must gain, since it changes the unit of zeta
_LEAST_SIMULATED, _MOST_BIAS = 0.25, math.log(2)


@dataclass
class Judge:
    """Gives a study's verdict. `named` are the models that were fitted, with a user's own.

    Attributes:
        label: Names the progress bars; without it there are none.
        known: Findings from before, by key, which are not made again.
    """

    trials: Trials
    by: str | None
    seed: int
    runner: Runner
    named: Sequence[Setup] = ()
    vary: Mapping[str, str] = field(default_factory=dict)
    label: str | None = None
    known: Mapping[str, Finding] = field(default_factory=dict)
    job_keys: set[str] = field(default_factory=set)

    def verdict(self, each: Sequence[Fit] = ()) -> Verdict:
        """`each` are the fits of the named models, of which the noise-free own ones are rivals."""
        groups, beats = self.trials.groups(self.by), beating_chance(self.trials, self.by)
        own = {setup.name for setup in self.named if setup.spec is None} - noisy_models(each)
        findings = {}
        # Threads would gain nothing on such small matrices, and their number shows in the sums.
        with threadpool_limits(1):
            for condition, above_chance in beats.items():
                rivals = [fit for fit in each if fit.condition == condition and fit.model in own]
                members = [group for group in groups if group.condition == condition]
                finding = _Hearing(self, members, rivals).finding()
                findings[condition] = (
                    finding if above_chance else finding._replace(verdict=CHANCE, more=0)
                )
        return Verdict(self.by, findings, frozenset(self.job_keys))

    @cached_property
    def bases(self) -> list[Setup]:
        """The models that a correction may be learned on."""
        return base_models(self.trials, self.named, self.vary)

    @cached_property
    def replay(self) -> StudyReplay:
        """The trials, for simulated doubles to play."""
        return StudyReplay.of(self.trials, self.seed)

    def run(self, kind: JobKind, jobs: Sequence[Job], step: str) -> list[Any]:
        """Each job's result."""
        results, keys = self.runner.run_keyed(kind, jobs, self.label and f"{self.label}: {step}")
        self.job_keys.update(keys)
        return results


class _Hearing:
    """The work on one condition. Only their names and the seed set the order of the people."""

    def __init__(self, judge: Judge, groups: Sequence[Group], rivals: Sequence[Fit]) -> None:
        self._judge, self._seed, self._rivals = judge, judge.seed, rivals
        arrays = judge.trials.arrays
        scored = (arrays.choice >= 0) & ~arrays.forced & (arrays.offered.sum(axis=1) > 1)
        taught = ~np.isnan(arrays.reward)
        self._listed = [own for own in groups if scored[own.rows].any() and taught[own.rows].any()]
        self._groups = sorted(self._listed, key=lambda own: stream_key(judge.seed, own.participant))
        # A block's first choice cannot depend on learning.
        telling = scored & ~arrays.first
        self._choices = np.array([telling[own.rows].sum() for own in self._groups], int)

    def finding(self) -> Finding:
        """All that the verdict says of this condition, as if the group beat chance."""
        count = len(self._groups)
        if lacking := people_lacking(count, int(self._choices.sum())):
            return Finding(UNSETTLED, count, lacking)
        people = [self._people(base) for base in self._judge.bases]
        evidence = sorted((fit.model, fit.participant, fit.log_evidence) for fit in self._rivals)
        key = digest((code_digest(__name__), self._judge.bases, people, evidence, self._seed))
        return self._judge.known.get(key) or self._heard()._replace(key=key)

    def _heard(self) -> Finding:
        base, doubled = self._bases()
        members, basis, seed = self._members(base), self._histories[0], self._seed
        folds = [(members[1 - side :: 2], members[side::2]) for side in range(2)]
        jobs: list[Job] = [(tasks.learn_whole, members, base, basis, seed)]
        jobs += [(tasks.learn_fold, known, base, basis, seed, new) for known, new in folds]
        (noisy, free), *held_out = self._learn(jobs, "the rule")
        with_noise, without = (
            self._scores(base, members, own) for own in zip(*held_out, strict=True)
        )
        leads = with_noise - self._best_noise_free(without)
        lead, square = Estimate.mean_of(leads), self._net_square(noisy, *doubled)
        verdict, more = decide(lead, square)
        zeta, low, high = square.root_interval()

        rows = np.column_stack([leads, _net_zetas(noisy, zeta)]).tolist()
        people = dict(zip((own.participant for own in self._groups), rows, strict=True))
        favoured = (noisy, with_noise) if lead.value > 0 and low > 0 else (free, without)
        return Finding(
            verdict=verdict,
            n=len(members),
            more=more,
            lead=lead.value,
            lead_se=lead.se,
            zeta=zeta,
            zeta_lo=low,
            zeta_hi=high,
            base=base.name,
            people=[[own.participant, *people[own.participant]] for own in self._listed],
            **self._missed(base, *favoured),
        )

    def _bases(self) -> tuple[Setup, tuple[Setup, Lesson]]:
        """The best base, and the best built-in one with its first lesson."""
        bases, some = self._judge.bases, self._sampled(_TO_CHOOSE)
        jobs = [
            (tasks.try_base, self._members(base)[:some], base, self._histories[0], self._seed)
            for base in bases
        ]
        lessons = [own[0] for own in self._learn(jobs, "the base model")]
        bounds = np.array([own.bound for own in lessons]) + _PAPER_MARGIN * np.eye(len(bases))[0]
        ours = int(np.where([bool(base.spec) for base in bases], bounds, -np.inf).argmax())
        return bases[bounds.argmax()], (bases[ours], lessons[ours])

    def _scores(
        self, base: Setup, members: Sequence[Member], folds: Sequence[Lesson]
    ) -> np.ndarray:
        """Each person's log evidence under the rule of the fold that they were held out of."""
        jobs = []
        for place, (data, history) in enumerate(members):
            rule, normals = folds[place % 2][:2]
            posterior = tuple(own[place // 2] for own in normals)
            jobs.append(
                (data, base, rule, (history.rivals, rule.terms(history)), posterior, self._seed)
            )
        return np.array(self._judge.run(SCORING, jobs, "held-out people"), float)

    def _best_noise_free(self, learned: np.ndarray) -> np.ndarray:
        """The evidence of the learned rule, or of a user's noise-free model that beats it."""
        best, evidence = (
            learned,
            {(fit.model, fit.participant): fit.log_evidence for fit in self._rivals},
        )
        for name in dict.fromkeys(fit.model for fit in self._rivals):
            own = np.array([evidence[name, group.participant] for group in self._groups])
            best = own if np.nansum(own - best) > 0 else best
        return best

    def _net_square(self, noisy: Lesson, base: Setup, first: Lesson) -> Estimate:
        """The square of the group's mean zeta, less the bias of the moment filter.

        That bias grows with the noise. It is left where the noise may be mere misfit.
        """
        zeta = MEAN_OVER_MEDIAN * noisy.rule.zeta
        error = MEAN_OVER_MEDIAN**2 * noisy.square_se
        share = float(np.clip(zeta / MISFIT_ZETA - 1, 0, 1))
        bias, bias_se = self._bias(base, first, noisy.rule.zeta) if share else (0.0, 0.0)
        factor = math.exp(-2 * share * bias)
        error = math.hypot(error, 2 * share * bias_se * zeta**2)
        return Estimate(factor * zeta**2, factor * error, len(self._groups))

    def _bias(self, base: Setup, first: Lesson, zeta: float) -> tuple[float, float]:
        """The error in log zeta for simulated doubles of the people, with its standard error."""
        (means, covariances), truths = first.normals, []
        copies = min(max(round(_TO_CALIBRATE / self._choices[: len(means)].sum()), 1), _MOST_COPIES)
        rule, doubles = first.rule._replace(zeta=max(1.1 * zeta, _LEAST_SIMULATED)), []
        for group, mean, covariance in zip(self._groups, means, covariances, strict=False):
            rng = generator(self._seed, group.participant, "doubles")
            scores = rng.multivariate_normal(mean, covariance, copies, method="cholesky")
            values = rule.values(base, scores)
            parameters = dict(zip(base.priors, values.T, strict=False))
            truths.append(values[:, len(base.priors)])
            part = self._judge.replay.part(group, base)
            doubles.append(
                part.as_participants(part.play(base, parameters | {"zeta": truths[-1]}, rng))
            )
        jobs = [(tasks.learn_doubles, own, base, self._seed) for own in zip(*doubles, strict=True)]
        found = [own[0] for own in self._learn(jobs, "simulated doubles")]
        square = np.mean([own.rule.zeta**2 for own in found])
        error = math.hypot(*(own.square_se for own in found)) / copies / (2 * square)
        bias = math.log(MEAN_OVER_MEDIAN * math.sqrt(square) / np.mean(truths))
        # A poorly measured bias counts for less.
        trust = 1 / (1 + (2 * error / _MOST_BIAS) ** 2)
        return trust * float(np.clip(bias, -_MOST_BIAS, _MOST_BIAS)), error * math.sqrt(trust)

    def _missed(self, base: Setup, lesson: Lesson, scores: np.ndarray) -> dict[str, Any]:
        """The learned rule, with its held-out `scores`, against the paper's."""
        judge, noisy, seed = self._judge, bool(lesson.rule.zeta), self._seed
        paper, some = built_in(judge.trials, "weber", judge.vary), self._sampled(_TO_RANK)
        bare = self._members(paper, bare=True)
        jobs: list[Job] = [(tasks.learn_plain, bare[:some], paper, noisy, seed)]
        jobs += [
            (tasks.learn_plain, bare[1 - side :: 2], paper, noisy, seed, bare[side::2])
            for side in range(2)
        ]
        plain, *folds = (own[0] for own in self._learn(jobs, "the paper's rule"))
        gain = Estimate.mean_of(scores - self._scores(paper, bare, folds))

        members = self._members(base)[:some]
        odds = Cohort(bare[:some], paper, seed).odds(plain.rule, plain.normals.means)
        learned = Cohort(members, base, seed).odds(lesson.rule, lesson.normals.means[:some])
        found = {"with_noise": noisy, "gain": gain.value, "gain_se": gain.se}
        found["lags"] = effects_by_lag(members, odds, learned)
        if gain.is_positive:
            options = option_models(judge.trials, judge.vary)
            jobs = [
                (tasks.learn_plain, self._members(own, bare=True)[:some], own, noisy, seed)
                for own in options.values()
            ]
            gains = [
                (own[0].bound - plain.bound) / some for own in self._learn(jobs, "the options")
            ]
            if max(gains) > 0:
                found |= {"closest": list(options)[np.argmax(gains)], "closest_gain": max(gains)}
        return found

    def _learn(self, jobs: Sequence[Job], step: str) -> list[list[Lesson]]:
        return [
            list(map(tasks.as_lesson, own)) for own in self._judge.run(tasks.LEARNING, jobs, step)
        ]

    def _sampled(self, choices: int) -> int:
        """How many of the first people make so many choices."""
        enough = int(self._choices.cumsum().searchsorted(choices)) + 1
        return min(max(enough, _FEWEST_SAMPLED), len(self._groups))

    def _members(self, base: Setup, bare: bool = False) -> list[Member]:
        found = (history.bare() if bare else history for history in self._histories[1])
        return list(map(Member, self._people(base), found))

    def _people(self, base: Setup) -> list[ParticipantData]:
        trials = self._judge.trials
        columns = varying_columns(base.model, trials.table)
        return [ParticipantData.of(group, trials.arrays, columns) for group in self._groups]

    @cached_property
    def _histories(self) -> tuple[Basis, list[History]]:
        return histories([person.arrays for person in self._people(self._judge.bases[0])])


def _net_zetas(lesson: Lesson, mean: float) -> np.ndarray:
    """(people, STATISTICS) of the log-normal posteriors, scaled to the group's mean."""
    centres = ZETA_SPREAD * lesson.normals.means[:, 0]
    sds = ZETA_SPREAD * np.sqrt(lesson.normals.covariances[:, 0, 0])
    means = np.exp(centres + sds**2 / 2)
    ends = (np.exp(centres + z * sds) for z in ndtri(INTERVAL))
    return np.column_stack([means, means * np.sqrt(np.expm1(sds**2)), *ends]) * mean / means.mean()
