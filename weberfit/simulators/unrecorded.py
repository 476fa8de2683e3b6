"""Drawing the rewards that a study never recorded, so that other players can take its trials.

Arms that meet in offers are one bandit, with a process of its own. They pay a common level, plus
gaps that sum to zero, plus noise: `level - gap` and `level + gap` for two. Level and gaps drift
as AR(1) processes. That spans independent arms (equal variances) and mirrored ones (a steady
level). People choose on what they have seen, so the missing rewards are missing at random and
the recorded ones give the right likelihood. Its precision matrix is banded, so fitting the
process and drawing from it take time in proportion to the trials.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy  # whose solvers then load on first use; most studies never need them

from weberfit.datasets.trials import Trials
from weberfit.runtime.seeds import generator

DRAWN_REWARDS = (
    "The data do not record what unchosen arms would have paid. Simulated players met each "
    "person's recorded rewards, with the missing ones drawn from a drifting process fitted to them."
)

_ROWS_TO_FIT = 4000
_MOST_LINKED = 8  # more arms drift independently, since the work grows with the cube of this
# The mean reward, the log SDs of level, gap and noise, and the log trials that a drift lasts.
_START = np.array([0.5, *np.log([0.1, 0.1, 0.15, 10])])
_BOUNDS = [(0, 1), *[(np.log(0.005), 0)] * 3, (np.log(0.2), np.log(2000))]


class _Drift(NamedTuple):
    """Level and gaps, interleaved, given the recorded rewards."""

    centre: np.ndarray
    factor: np.ndarray  # upper Cholesky factor of their precision, in banded form
    deviance: float


def recorded_rewards(trials: Trials) -> np.ndarray:
    """(rows, arms) in the data's units, chosen or not; NaN where there is no record."""
    table, arrays = trials.table, trials.arrays
    known = table.reindex(columns=_columns(trials)).to_numpy(float).copy()
    paid = np.flatnonzero(~np.isnan(arrays.reward))
    known[paid, arrays.choice[paid]] = table["reward"].to_numpy()[paid]
    return known


def replayable(trials: Trials, seed: int) -> tuple[Trials, tuple[str, ...]]:
    """The trials with all the rewards that another player needs, and a note if any were drawn."""
    if trials.schedule() is not None:
        return trials, ()
    return with_all_rewards(trials, generator(seed, "unrecorded rewards")), (DRAWN_REWARDS,)


def with_all_rewards(trials: Trials, rng: np.random.Generator) -> Trials:
    """The trials with a reward for each arm on offer, wherever there was feedback.

    Recorded rewards stay as they are.
    """
    arrays, (lo, hi) = trials.arrays, trials.scale.bounds(trials.table)
    rewards = ((recorded_rewards(trials).T - lo) / (hi - lo)).T
    paying = arrays.offered & (trials.table["feedback"] != "none").to_numpy(bool)[:, None]
    met = arrays.offered[~np.isnan(arrays.reward)].astype(np.float32)
    count, bandits = scipy.sparse.csgraph.connected_components(met.T @ met > 0)
    block = arrays.first.cumsum()
    for arms in (bandits == number for number in range(count)):
        rows = paying[:, arms].any(axis=1)
        cells = np.ix_(rows, arms)
        missing = np.isnan(known := rewards[cells])
        if (missing & paying[cells]).any() and not missing.all():
            drawn = _drawn(known, np.diff(block[rows], prepend=0) > 0, rng)
            rewards[cells] = np.where(missing & paying[cells], drawn, known)
    columns = dict(zip(_columns(trials), trials.to_units(rewards).T, strict=True))
    return replace(trials, table=trials.table.assign(**columns))


def _columns(trials: Trials) -> list[str]:
    return [f"reward_{arm}" for arm in range(trials.arms)]


def _drawn(known: np.ndarray, first: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(rows, arms) of one bandit, given the rewards that are not NaN."""
    arms = known.shape[1]
    if arms > _MOST_LINKED:
        return _drawn(known.T.reshape(-1, 1), np.tile(first, arms), rng).reshape(arms, -1).T
    recorded, blocks = known[~np.isnan(known)], first.cumsum() - 1
    sparseness = max(len(known) / len(recorded) / 2, 1)
    share = _ROWS_TO_FIT * sparseness / len(blocks)
    sample = rng.permutation(blocks[-1] + 1)[blocks] <= blocks[-1] * share
    some, size = (known[sample], first[sample]), sample.sum() / sparseness
    process = scipy.optimize.minimize(
        lambda x: _drift(x, *some).deviance / size, _START, bounds=_BOUNDS, tol=1e-6
    ).x

    drift = _drift(process, known, first)
    shocks = scipy.linalg.solve_banded((0, arms), drift.factor, rng.standard_normal(known.size))
    drawn = process[0] + (drift.centre + shocks).reshape(-1, arms) @ _mixing(arms).T
    drawn += np.exp(process[3]) * rng.standard_normal(known.shape)
    # The nearest reward that occurs keeps binary rewards binary, and points whole.
    occurring = np.unique(recorded)
    return occurring[np.searchsorted((occurring[1:] + occurring[:-1]) / 2, drawn)]


def _mixing(arms: int) -> np.ndarray:
    """(arms, level and gaps): what each adds to each arm. The columns are orthogonal."""
    return (scipy.linalg.helmert(arms, full=True).T[::-1] * np.sqrt(arms)).round(12)


def _drift(process: np.ndarray, known: np.ndarray, first: np.ndarray) -> _Drift:
    arms = known.shape[1]
    mixing, noise = _mixing(arms), np.exp(2 * process[3])
    variances = np.exp(2 * process[1:3]).repeat([1, arms - 1])
    carry = np.where(first, 0, np.exp(-np.exp(-process[4])))
    step = 1 / np.outer(1 - carry**2, variances)
    seen = ~np.isnan(known) / noise
    residuals = np.nan_to_num(known - process[0])

    bands = np.zeros((arms + 1, len(known), arms))
    bands[0] = -carry[:, None] * step
    for apart in range(arms):
        bands[arms - apart, :, apart:] = seen @ (mixing[:, apart:] * mixing[:, : arms - apart])
    bands[arms] = step + bands[arms] + np.roll(carry[:, None] ** 2 * step, -1, axis=0)
    factor = scipy.linalg.cholesky_banded(bands.reshape(arms + 1, -1), check_finite=False)
    pull = (residuals @ mixing).ravel() / noise
    centre = scipy.linalg.cho_solve_banded((factor, False), pull, check_finite=False)
    misfit = (residuals**2).sum() / noise - pull @ centre
    volume = 2 * np.log(factor[arms]).sum() - np.log(step).sum()
    return _Drift(centre, factor, misfit + volume + np.count_nonzero(seen) * np.log(noise))
