"""The net Weber fraction of the group and of each person.

The moment filter finds too little noise, by a tenth on two arms and by more on four. So simulated
doubles of the people, whose noise is known, go through the same learning to measure by how much.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from weberfit.fitting.setups import Setup
from weberfit.fitting.single import INTERVAL
from weberfit.fitting.verdict import tasks
from weberfit.fitting.verdict.bases import white_error
from weberfit.fitting.verdict.decision import Estimate, Interval
from weberfit.fitting.verdict.learning import FAINT_ZETA, LEAST_ZETA, Lesson
from weberfit.fitting.verdict.rules import ZETA_SPREAD, Rule
from weberfit.fitting.verdict.sample import Sample
from weberfit.runtime.seeds import generator

_DOUBLES_CHOICES, _MOST_COPIES = 50_000, 4
_LEAST_SIMULATED = 0.25  # With less noise, the bias could not be measured.
_MOST_BIAS = math.log(2)


def net_zeta(sample: Sample, noisy: Sequence[Lesson], base: Setup, first: Lesson) -> Interval:
    """The group's mean, by the first of the `noisy` lessons, with an interval that spans them all.

    `first` is a lesson on a built-in `base`, for the doubles. The bias that they show is taken out
    in full from twice `FAINT_ZETA` on, and not at all below it.
    """
    zetas, errors = np.transpose([_mean_zeta(lesson) for lesson in noisy])
    bias, bias_se = 0.0, 0.0
    if zetas.max() > FAINT_ZETA:
        bias, bias_se = _bias(sample, base, first, noisy[0].rule)
    errors = np.hypot(errors, 2 * _share(zetas) * bias_se * zetas**2)
    margins = Estimate(0, 1, len(sample.groups)).margin() * errors
    squares = [zetas[0] ** 2, max(min(zetas**2 - margins), 0), max(zetas**2 + margins)]
    # The interval is moved as its middle is, since the doubles' noise is of that size.
    shares = _share(np.array([zetas[0], zetas.min(), zetas.max()]))
    return Interval(*(np.sqrt(squares) * np.exp(-bias * shares)).tolist())


def _share(zetas: np.ndarray) -> np.ndarray:
    return (zetas / FAINT_ZETA - 1).clip(0, 1)


def personal_zetas(noisy: Lesson, group: Interval) -> np.ndarray:
    """(people, STATISTICS). Each is the group's mean times a log-normal ratio, with both errors."""
    centres = ZETA_SPREAD * noisy.normals.means[:, 0]
    sds = ZETA_SPREAD * np.sqrt(noisy.normals.covariances[:, 0, 0])
    centres -= np.log(np.exp(centres + sds**2 / 2).mean())
    means = np.exp(centres + sds**2 / 2)
    low, high = (np.exp(centres + z * sds) for z in ndtri(INTERVAL))
    own = means * np.sqrt(np.expm1(sds**2)), means - low, high - means
    below, above = group.value - group.low, group.high - group.value
    shared = (below + above) / np.ptp(ndtri(INTERVAL)), below, above
    sd, down, up = np.hypot(np.multiply(own, group.value), np.outer(shared, means))
    means = means * group.value
    return np.column_stack([means, sd, (means - down).clip(0), means + up])


def _mean_zeta(lesson: Lesson) -> tuple[float, float]:
    """With the standard error of its square. A zeta that would fall if it could counts as 0."""
    rule = lesson.rule
    ratio = math.exp(ZETA_SPREAD**2 * rule.covariance[0, 0] / 2)
    return ratio * rule.zeta * (rule.zeta > 1.001 * LEAST_ZETA), ratio**2 * lesson.square_se


def _bias(sample: Sample, base: Setup, first: Lesson, noisy: Rule) -> tuple[float, float]:
    """The error in the doubles' log mean zeta, with its standard error."""
    work, (means, covariances) = sample.work, first.normals
    copies = min(max(round(_DOUBLES_CHOICES / sample.choices[: len(means)].sum()), 1), _MOST_COPIES)
    median, spread = max(1.1 * noisy.zeta, _LEAST_SIMULATED), math.sqrt(noisy.covariance[0, 0])
    doubles, zetas = [], []
    for group, mean, covariance in zip(sample.groups, means, covariances, strict=False):
        rng = generator(work.seed, group.participant, "doubles")
        scores = rng.multivariate_normal(mean, covariance, copies, method="cholesky")
        zetas.append(median * rng.lognormal(0, ZETA_SPREAD * spread, copies))
        parameters = dict(zip(base.priors, first.rule.values(base, scores).T, strict=False))
        parameters |= {"zeta": zetas[-1], "sigma": zetas[-1] * white_error(base)}
        part = work.replay.part(group, base)
        doubles.append(part.as_participants(part.play(base, parameters, rng)))
    jobs = [(tasks.learn_doubles, own, base, work.seed) for own in zip(*doubles, strict=True)]
    found, errors = np.transpose([_mean_zeta(own) for (own,) in work.learn(jobs, "doubles")])
    square = max(np.mean(found**2), LEAST_ZETA**2)
    bias = math.log(math.sqrt(square) / np.mean(zetas))
    error = math.hypot(*errors) / copies / (2 * square)
    trust = 1 / (1 + (2 * error / _MOST_BIAS) ** 2)  # A poorly measured bias counts for less.
    return trust * float(np.clip(bias, -_MOST_BIAS, _MOST_BIAS)), error * math.sqrt(trust)
