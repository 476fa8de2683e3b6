"""The share of common noise at which simulated players agree with themselves as a group does."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from weberfit.analysis.checks.agreement import SHARES, Agreement

WITHIN, ABOVE, BELOW, UNKNOWN = "within", "above", "below", "unknown"

# Noise that moves agreement by less than this is swamped by any small misfit of the choice rule.
LEAST_ROOM = 0.01

_ENOUGH_PEOPLE = 5  # for their own spread to give the error


class GroupShare(NamedTuple):
    """A row of `NoiseSplit.table`."""

    people: int
    trials: int
    share: float
    share_se: float
    share_lo: float
    share_hi: float
    finding: str
    observed: float
    observed_se: float
    all_variance: float
    all_bias: float


def group_share(people: Sequence[Agreement]) -> tuple[GroupShare, np.ndarray]:
    """The group's share, and its simulated agreement at each of `SHARES`.

    People count by their trials. `observed_se` is the error of the gap between observed and
    simulated agreement, and so leaves out the differences between people that the model has.
    """
    trials = np.array([person.trials for person in people])
    weights, each = trials / trials.sum(), np.array([person.observed for person in people])
    simulated = np.array([person.simulated for person in people])
    observed, curve = weights @ each, np.maximum.accumulate(weights @ simulated.mean(axis=2))
    share = np.interp(observed, curve, SHARES)

    gaps = each[:, None] - simulated.mean(axis=2)
    variance = weights**2 @ (gaps - weights @ gaps) ** 2 * len(people) / max(len(people) - 1, 1)
    if len(people) >= _ENOUGH_PEOPLE:
        errors = stdtrit(len(people) - 1, 0.975)
    else:
        variance, errors = np.maximum(variance, weights**2 @ simulated.var(axis=2)), ndtri(0.975)
    error = np.interp(share, SHARES, np.sqrt(variance))
    low, high = observed - errors * error, observed + errors * error

    room = curve[-1] - curve[0]
    known = room >= max(LEAST_ROOM, high - low)
    finding = ABOVE if low > curve[-1] else BELOW if high < curve[0] else WITHIN
    if known or (finding != WITHIN and room >= LEAST_ROOM):
        share_se = error / np.interp(share, SHARES, np.gradient(curve, SHARES))
        lo, hi = np.interp([low, high], curve, SHARES)
    else:
        share = share_se = lo = hi = np.nan
        finding = UNKNOWN if finding == WITHIN else finding
    found = share, share_se, lo, hi, finding, observed, error, curve[0], curve[-1]
    return GroupShare(len(people), trials.sum(), *found), curve
