"""Learning a rule: Newton steps in the weights, zeta and the population, all at once.

The people's own scores are eliminated from each step's equations, so a step costs no more than a
pass over their trials. How far people and weights may spread is learned along the way.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotri

from weberfit.fitting.verdict.history import Basis
from weberfit.fitting.verdict.posteriors import STRIDE, Cohort, Normals, Slopes
from weberfit.fitting.verdict.rules import OWN_WEIGHT, SCALINGS, ZETA_SPREAD, Rule
from weberfit.simulators.models.parameters import base_name

LEAST_ZETA = 0.03
FAINT_ZETA = 0.1  # What is found below this is mostly misfit.

_FIRST_ZETA = 0.25
_WARM_ROUNDS, _NOISY_ROUNDS, _LATER_ROUNDS, _MATCHING_ROUNDS = 3, 13, 8, 5
_SETTLING_ROUNDS = 3  # before people's differences in a feature can be told from a poor fit
_ROUGH_GAIN, _MOST_SOFTENINGS = 0.1, 5  # The gain is in nats a choice.
_CLEAR_GAIN, _CLEAR_ZETA = 15, 0.15  # The gain is in nats.
_LONGEST_SHARE, _MOMENTUM = 0.6, 0.3  # of a Newton step, and of the step before
# Fisher's curvature is too low along ridges, so these shares of each part's own are added to it.
_ZETA_DAMPING, _DAMPING = 0.1, 0.03

_MEAN_SD = 2.0  # of the prior on the population's mean scores
_FIRST_SPREAD, _SPREADS = 0.1, (0.04, 1.0)  # of the prior on the weights
_GAUGE_SD = 0.01  # of the shift in a parameter's score that the weights may imitate
_OWN_VARIANCE = 0.3  # the first guess at that of the personal terms' scores
_PRIOR_PEOPLE, _UNCORRELATED_PEOPLE = 4, 16
_ZETA_VARIANCES = 0.1, 3.0
_WIDEST_SD, _WIDEST_OWN_SD, _FASTEST_GROWTH = 2.5, 15.0, 3.0  # of the people's scores
_CLEAR_Z = 3.0
_SWEEPS = 3


class Lesson(NamedTuple):
    """A rule with its people's posteriors.

    Attributes:
        bound: On the log evidence of all the people.
        square_se: The standard error of zeta squared, with all else free.
    """

    rule: Rule
    normals: Normals
    bound: float = -math.inf
    square_se: float = math.nan


class _Plan(NamedTuple):
    """What one round may change, and the `share` of its Newton step that it takes."""

    share: float
    momentum: np.ndarray | float = 0.0
    weights: bool = False
    spreads: bool = False
    personal: bool = False


class _Round(NamedTuple):
    """A lesson's bound, the step to the `later` one, and on demand its costly `square_se`."""

    bound: float
    later: Lesson
    step: np.ndarray
    square_se: Callable[[], float]


class Learner:
    """Learns rules from one cohort. Without features, it learns only the population."""

    def __init__(self, cohort: Cohort, basis: Basis) -> None:
        self._cohort, self._basis, self._moved = cohort, basis, 1 + len(cohort.base.free)
        names = np.array(["zeta", *map(base_name, cohort.base.free)])
        self._lapses, self._taus = (np.flatnonzero(names == name) for name in ("lapse", "tau"))
        self._gauge = np.zeros((SCALINGS * len(basis.names),) * 2)

    def begun(self, noisy: bool = True) -> Lesson:
        """A rule without a correction, roughly fitted."""
        basis, own = self._basis, len(self._basis.personal)
        rule = Rule(
            zeta=_FIRST_ZETA * noisy,
            weights=np.zeros((SCALINGS, len(basis.names))),
            spreads=np.full((SCALINGS, basis.families.max(initial=0) + 1), _FIRST_SPREAD),
            personal=basis.personal,
            mean=np.zeros(self._moved + own),
            covariance=np.diag([1.0] * self._moved + [_OWN_VARIANCE] * own),
        )
        lesson = self._softened(rule)
        bounds: list[float] = []
        while self._cohort.goes_on(bounds, _WARM_ROUNDS, _ROUGH_GAIN):
            bound, lesson, *_ = self._round(lesson, _Plan(_LONGEST_SHARE, spreads=bool(bounds)))
            bounds.append(bound)
        if basis.names:
            self._gauge = self._gauge_at(lesson.rule)
        return lesson._replace(rule=lesson.rule.centred(self._cohort.base))

    def improved(
        self, lesson: Lesson, rounds: int = _NOISY_ROUNDS, personal: bool = True
    ) -> Lesson:
        """The best of so many rounds or more. A zeta of 0 stays, and any other is learned."""
        plan = _Plan(0.5, weights=bool(self._basis.names), spreads=True)
        best, bounds = lesson._replace(bound=-math.inf), list[float]()
        square_se: Callable[[], float] | None = None
        while self._cohort.goes_on(bounds, rounds):
            is_settled = len(bounds) >= _SETTLING_ROUNDS
            plan = plan._replace(personal=personal and plan.weights and is_settled)
            found = self._round(lesson, plan)
            if found.bound > best.bound:
                best, square_se = lesson._replace(bound=found.bound), found.square_se
            fell = bounds and not found.bound > bounds[-1] - 5
            share = plan.share / 2 if fell else 1.2 * plan.share
            plan = plan._replace(share=min(max(share, 0.2), _LONGEST_SHARE), momentum=found.step)
            lesson = found.later
            bounds.append(found.bound)
        return best._replace(square_se=square_se()) if square_se else best

    def versions(self, both_ways: bool = False) -> list[Lesson]:
        """The noise-free rule, the noisy one, and any other noisy one that was found.

        Noise that is there from the start can hide what the correction has yet to learn. So where
        it is in doubt, it is also learned upwards from the noise-free rule. With `both_ways`, the
        first search then goes on for as long, and the two bracket what the data allow.
        """
        noisy = self.improved(self.begun())
        quiet = self._round(noisy, _Plan(0.5, weights=True), silence=True).later
        free = self.improved(quiet, _LATER_ROUNDS)
        if noisy.bound > free.bound + _CLEAR_GAIN and noisy.rule.zeta > _CLEAR_ZETA:
            return [free, noisy]
        upwards = self.improved(
            free._replace(rule=free.rule._replace(zeta=2 * LEAST_ZETA)), _LATER_ROUNDS
        )
        if both_ways:
            noisy = self.improved(noisy, 2 * _LATER_ROUNDS)
        else:
            free = self.improved(free, _LATER_ROUNDS)  # or else the longer learning would lead
        return [free, *sorted([noisy, upwards], key=lambda lesson: -lesson.bound)]

    def is_matched(self, lesson: Lesson, other: Cohort) -> bool:
        """Whether a rule fits as well when these people are filtered as the `other` cohort."""
        rival = Learner(other, self._basis)
        rival._gauge = self._gauge  # or else the bounds would not compare
        return rival.improved(lesson, _MATCHING_ROUNDS, personal=False).bound >= lesson.bound

    def _softened(self, rule: Rule) -> Lesson:
        """With a tau at which it beats guessing, or else lapses would be blamed for everything."""
        cohort = self._cohort
        for _ in range(_MOST_SOFTENINGS):
            lesson = Lesson(rule, Normals.before(rule, len(cohort.members)))
            if cohort.slopes(rule, lesson.normals).heights.sum() > 1.1 * cohort.guessing:
                break
            rule = rule._replace(mean=rule.mean + np.isin(range(len(rule.mean)), self._taus))
        return lesson

    def _gauge_at(self, rule: Rule) -> np.ndarray:
        """A prior's precision that keeps the weights from doing what the base's parameters do.

        A correction that copied or cancelled the values would change the unit of zeta.
        """
        count, size = len(self._cohort.members), len(rule.mean)
        usual = Normals(np.tile(rule.mean, (count, 1)), np.tile(0.01 * np.eye(size), (count, 1, 1)))
        slopes = self._cohort.slopes(rule._replace(zeta=0.0), usual, shared=True)
        features, habits = len(self._basis.names), self._basis.habits
        own = np.setdiff1d(np.arange(1, self._moved), self._lapses)
        cross = slopes.cross.sum(axis=0, dtype=float)[:features, own]
        gram = slopes.shared_curvature[:features, :features]
        # Each feature is regressed on the parameters' effects, with mere habits held equal.
        right = np.vstack([cross.T, gram[habits]])
        left = np.vstack([slopes.curvature.sum(axis=0)[np.ix_(own, own)], cross[habits]])
        left = np.hstack([left, right[:, habits]])
        copies = np.linalg.solve(left + np.eye(len(left)), right)[: len(own)]
        return np.kron(np.eye(SCALINGS), copies.T @ copies) / _GAUGE_SD**2

    def _round(self, lesson: Lesson, plan: _Plan, silence: bool = False) -> _Round:
        """Judge a lesson, and find the next one.

        With `silence`, the next one has no noise, and all else moves to make up for that.
        """
        rule, moved = lesson.rule, self._moved
        slopes = self._cohort.slopes(rule, lesson.normals, plan.weights)
        system = _System(rule, lesson.normals, slopes, moved)
        spreads = rule.spreads[:, self._basis.families].ravel()[: len(system.gradient) - moved]
        prior = np.diag(np.r_[1e-6, np.full(moved - 1, _MEAN_SD**-2), spreads**-2.0])
        prior[moved:, moved:] += self._gauge[: len(spreads), : len(spreads)]
        now = np.r_[rule.mean[:moved], rule.weights.ravel()[: len(spreads)]]
        damped = system.curvature + system.damping + prior
        covariance, log_volume = _inverted(damped)
        bound = lesson.normals.bounds(rule, slopes.heights).sum() - now @ prior @ now / 2
        # Zeta is maximised and not integrated out, so its own volume does not count.
        bound += (math.log(abs(damped[0, 0])) - log_volume + _log_volume(prior[1:, 1:])) / 2

        step = covariance @ (system.gradient - prior @ now)
        step = step * min(plan.share, 1.5 / abs(step[1:moved]).max()) + _MOMENTUM * plan.momentum
        # The likelihood is smooth in zeta squared, also at 0, so the step is taken in that.
        square = wanted = rule.zeta**2
        unit = 2 * ZETA_SPREAD * square
        if square:
            wanted = np.clip(square + unit * step[0], square / 4, 2 * square + 0.01)
            wanted = 0.0 if silence else max(wanted, LEAST_ZETA**2)
            step += covariance[0] / covariance[0, 0] * ((wanted - square) / unit - step[0])
        shift = np.r_[0, step[1:moved], np.zeros(len(rule.mean) - moved)]
        normals = lesson.normals._replace(means=lesson.normals.means + shift)
        normals = normals.moved(
            system.own_steps(step) - shift, system.precisions, self._cohort.choices
        )
        later = rule._replace(zeta=math.sqrt(wanted), mean=rule.mean + shift)

        if plan.weights:
            later = later._replace(weights=rule.weights + step[moved:].reshape(SCALINGS, -1))
        if plan.spreads:
            later = later._replace(covariance=self._covariance(later, normals, slopes))
        if plan.spreads and plan.weights:
            known = 1 - (covariance * prior).sum(axis=1)[moved:].reshape(SCALINGS, -1)
            later = later._replace(spreads=self._spreads(later.weights, known))
        if plan.personal:
            later, normals = self._with_personal_term(later, normals, system, slopes)
        # The damping is no information, so the error is that of the curvature without it.
        precision = system.curvature + prior
        return _Round(
            bound,
            Lesson(later, normals),
            step,
            lambda: unit * math.sqrt(_first_variance(precision)),
        )

    def _spreads(self, weights: np.ndarray, known: np.ndarray) -> np.ndarray:
        """MacKay's update, with two weights' worth of the first guess."""
        members = np.eye(self._basis.families.max() + 1)[self._basis.families]
        squares = weights**2 @ members + 2 * _FIRST_SPREAD**2
        return np.sqrt(squares / (known.clip(0) @ members + 2)).clip(*_SPREADS)

    def _covariance(self, rule: Rule, normals: Normals, slopes: Slopes) -> np.ndarray:
        """Expectation-maximisation, with a weak prior on the sizes and the correlations."""
        (count, size), covariance = normals.means.shape, rule.covariance
        precision = np.linalg.inv(covariance)
        guess = np.where(np.arange(size) < self._moved, 1, _OWN_VARIANCE) / 2
        # Where a likelihood is flat, nothing else would keep the spread from running away.
        widest = np.where(np.arange(size) < self._moved, _WIDEST_SD, _WIDEST_OWN_SD) ** 2
        widest = np.minimum(widest, _FASTEST_GROWTH**2 * covariance.diagonal())
        evidence = (slopes.curvature + precision) @ (normals.means - rule.mean)[..., None]
        for _ in range(_SWEEPS):
            inverses = np.linalg.inv(slopes.curvature + np.linalg.inv(covariance))
            offsets = (inverses @ evidence)[..., 0]
            squares = inverses.sum(axis=0) + offsets.T @ offsets
            squares += np.diag(
                _UNCORRELATED_PEOPLE * squares.diagonal() / count + _PRIOR_PEOPLE * guess
            )
            covariance = squares / (count + _UNCORRELATED_PEOPLE + _PRIOR_PEOPLE)
            scale = np.sqrt(np.minimum(widest / covariance.diagonal(), 1))
            # The data say little of how people differ in these, and errors would pile up there.
            scale[self._lapses] = covariance.diagonal()[self._lapses] ** -0.5
            scale[0] = math.sqrt(np.clip(covariance[0, 0], *_ZETA_VARIANCES) / covariance[0, 0])
            covariance *= np.outer(scale, scale)
        return covariance

    def _with_personal_term(
        self, rule: Rule, normals: Normals, system: "_System", slopes: Slopes
    ) -> tuple[Rule, Normals]:
        """Add the feature in whose effect people differ most, if they clearly do."""
        if len(rule.mean) == self._cohort.room:
            return rule, normals
        unscaled = slice(self._moved, self._moved + rule.weights.shape[1])
        explained = np.einsum("pfs,pfs->pf", system.solved[:, unscaled], system.links[:, unscaled])
        information, scores = (slopes.diagonals - explained).clip(1e-3), system.scores[:, unscaled]
        excess = (scores - information * scores.sum(0) / information.sum(0)) ** 2 - information
        shares = information / (information + information.mean(axis=0))
        excess = (excess * shares / information).sum(axis=0)
        z = excess / np.sqrt(2 * (shares**2).sum(axis=0))
        z[rule.personal] = 0
        if z[best := z.argmax()] < _CLEAR_Z:
            return rule, normals
        variance = min(excess[best] / (shares * information)[:, best].sum() / OWN_WEIGHT**2, 4.0)
        covariance = np.pad(rule.covariance, (0, 1))
        covariances = np.pad(normals.covariances, ((0, 0), (0, 1), (0, 1)))
        covariance[-1, -1] = variance
        covariances[:, -1, -1] = 1 / (1 / variance + OWN_WEIGHT**2 * slopes.diagonals[:, best])
        personal, mean = np.r_[rule.personal, best], np.r_[rule.mean, 0]
        means = np.pad(normals.means, ((0, 0), (0, 1)))
        return rule._replace(personal=personal, mean=mean, covariance=covariance), Normals(
            means, covariances
        )


class _System:
    """Newton's equations for the first `moved` mean scores and the weights, without their priors.

    Attributes:
        links: (people, unknowns, scores), the curvature between those and each person's scores.
        solved: That times the covariance of the person's scores.
        scores: (people, unknowns), each person's part of the `gradient`.
    """

    def __init__(self, rule: Rule, normals: Normals, slopes: Slopes, moved: int) -> None:
        precision, (count, size) = np.linalg.inv(rule.covariance), normals.means.shape
        tugs = (normals.means - rule.mean) @ precision
        self.precisions = slopes.curvature + precision
        inverses = np.linalg.inv(self.precisions)
        self._alone = (inverses @ (slopes.gradient - tugs)[..., None])[..., 0]
        by_mean = np.broadcast_to(-precision[:moved], (count, moved, size))
        self.links = np.concatenate([by_mean, slopes.cross], axis=1)
        self.solved = self.links @ inverses
        self.scores = np.hstack([tugs[:, :moved], slopes.shared_gradient])
        self.scores -= (self.links @ self._alone[..., None])[..., 0]
        self.gradient = self.scores.sum(axis=0)

        halves = (np.linalg.cholesky(inverses).mT @ self.links.mT).reshape(count * size, -1)
        whole = np.zeros((halves.shape[1],) * 2)
        whole[:moved, :moved] = count * precision[:moved, :moved]
        whole[moved:, moved:] = slopes.shared_curvature
        self.curvature, self.damping = whole - halves.T @ halves, _DAMPING * whole
        self.damping[0] = self.damping[:, 0] = 0
        self.damping[0, 0] = _ZETA_DAMPING * slopes.curvature[:, 0, 0].sum()

    def own_steps(self, step: np.ndarray) -> np.ndarray:
        """(people, scores). A step in zeta's mean is made by its scale, not by these."""
        steps = STRIDE * self._alone - step @ self.solved
        steps[:, 0] -= step[0]
        return steps


def _inverted(precision: np.ndarray) -> tuple[np.ndarray, float]:
    """With its log determinant. Rounding can leave it without a Cholesky factor."""
    try:
        root = np.linalg.cholesky((precision + precision.T) / 2)
    except np.linalg.LinAlgError:
        return np.linalg.inv(precision), float(np.linalg.slogdet(precision)[1])
    half = dpotri(root.T)[0]
    return half + np.triu(half, 1).T, 2 * float(np.log(root.diagonal()).sum())


def _log_volume(prior: np.ndarray) -> float:
    return 2 * float(np.log(np.linalg.cholesky(prior).diagonal()).sum())


def _first_variance(precision: np.ndarray) -> float:
    return abs(np.linalg.solve(precision, np.eye(1, len(precision))[0])[0])
