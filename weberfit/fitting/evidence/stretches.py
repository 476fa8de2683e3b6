"""Nearly unbiased log likelihoods of long data, from few particles.

The log of the filter's estimate falls short by about half its variance, which is many nats for
long data. Within a stretch of a few hundred trials the variance is small, so the shortfall can be
measured there, from how the draws scatter about a surface through them.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from weberfit.fitting.evidence.particle_budget import Difficulty
from weberfit.fitting.evidence.surface import Surface, standardised
from weberfit.fitting.filter.likelihood import Estimates

_STRETCH = 500  # trials; far more than a learner's values remember


class Heights(NamedTuple):
    """Draws with their corrected log likelihoods.

    Attributes:
        sds: The Monte Carlo SD of each height.
        stretch_variance: That of a stretch's log likelihood, on average.
        correction: The measured variance over the one that the filter reports.
    """

    values: np.ndarray
    heights: np.ndarray
    sds: np.ndarray
    stretch_variance: float
    correction: float


def stretch_starts(first: np.ndarray) -> np.ndarray:
    """Even steps, each moved to the `first` trial of a block if there is one near."""
    blocks, even = np.flatnonzero(first), np.arange(0, len(first) - _STRETCH // 2, _STRETCH)
    nearest = blocks[np.searchsorted((blocks[1:] + blocks[:-1]) / 2, even)]
    return np.where(abs(nearest - even) < _STRETCH // 2, nearest, even)


def corrected(
    values: np.ndarray, found: Estimates, particles: int, covariance: np.ndarray
) -> Heights:
    """From estimates by stretch, for those draws that have enough neighbours."""
    totals = found.by_block.sum(axis=1)
    sds = np.sqrt(_smoothed(found.difficulty, values) / particles)
    contrasts = Surface.through(values, totals, sds, covariance).leaving_out()
    # A draw's residual holds the noise of its neighbours too, and at the rim little else.
    variances = contrasts**2 @ sds**2
    shares = sds**2 / variances
    inner = shares >= min(0.5, np.median(shares))
    values, sds, residuals = values[inner], sds[inner], contrasts[inner] @ found.by_block
    heights = totals[inner] + _shortfalls(residuals, variances[inner], shares[inner])
    correction = Surface.through(values, heights, sds, covariance).noise
    return Heights(values, heights, sds * math.sqrt(correction), np.mean(residuals**2), correction)


def _smoothed(difficulty: np.ndarray, values: np.ndarray) -> np.ndarray:
    """By the parameters alone. A draw's own is highest where its estimate came out low."""
    standard, equal = standardised(values), np.full(len(values), 1 / len(values))
    expected = Difficulty.fitted(standard, difficulty, equal).at(standard)
    return expected + np.median(expected) / 10


def _shortfalls(residuals: np.ndarray, variances: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """What to add to each draw's log likelihood, from its (draws, stretches) residuals.

    A stretch's likelihood is estimated without bias, so its log falls short by the log of the mean
    exponential of its noise. Each draw brings its own term of that mean, so that the correction
    can vary with the parameters. Neighbouring stretches of one block also covary. Of the
    residuals' relative `variances`, only these `shares` are the draws' own.
    """
    log_means = logsumexp(residuals, axis=0) - math.log(len(residuals))
    guesses = np.outer(variances / variances.mean(), log_means)
    each = (guesses + np.expm1(residuals - guesses) - residuals).sum(axis=1)
    covariance = (residuals[:, 1:] * residuals[:, :-1]).sum(axis=1)
    return each + shares * covariance - (1 - shares) * (residuals**2).sum(axis=1) / 2
