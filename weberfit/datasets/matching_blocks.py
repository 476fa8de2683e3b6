"""Whether two blocks have the same rewards, and how unlikely that is by chance.

Two blocks match if their arms can be paired so that no offer, and no reward that both record,
differs. The evidence is the log of the odds against such a match between fresh draws.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy  # whose solver then loads on first use; most studies never need it

from weberfit.datasets.trials import Trials

# What a cell holds, from the least known to the most. Recorded rewards take the codes from REWARD.
ABSENT, NOT_OFFERED, UNRECORDED, REWARD = range(4)

_CELLS_AT_ONCE, _FIRST_TRIALS = 2**20, 4


class Match(NamedTuple):
    """`arms[k]` is the other block's name for arm k, and `evidence` is in nats."""

    arms: np.ndarray
    evidence: float


@dataclass(frozen=True)
class CodedBlocks:
    """Every block's offers and rewards, with room left for rows that the data have dropped.

    Attributes:
        cells: (places + 1, arms), codes. The last row is `ABSENT`.
        places: (rows,), each trial's row of `cells`.
        starts, lengths: (blocks,), in `cells`.
        surprise: (blocks,), the nats that one equal reward counts for.
        log_pairings: (blocks,), the log of the number of ways to pair the arms in use.
        breadth: How many of a trial's rewards count; 1 if one arm's follows from another's.
    """

    cells: np.ndarray
    places: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    surprise: np.ndarray
    log_pairings: np.ndarray
    breadth: float

    @classmethod
    def of(cls, trials: Trials) -> "CodedBlocks":
        """Code the trials."""
        arrays, rewards = trials.arrays, trials.known_rewards()
        firsts, block = np.flatnonzero(arrays.first), arrays.first.cumsum() - 1
        codes = (pd.factorize(rewards.round(6).ravel())[0] + REWARD).reshape(rewards.shape)
        # A lone arm on offer is a forced trial, which another play may leave free.
        left_out = np.where(arrays.offered.sum(axis=1) > 1, NOT_OFFERED, ABSENT)
        codes = np.where(arrays.offered, codes, left_out[:, None])
        codes[np.isnan(arrays.reward)] = ABSENT
        positions = _positions(trials.table["trial"].to_numpy(np.int64), firsts, block)
        lengths = np.maximum.reduceat(positions, firsts) + 1
        starts = lengths.cumsum() - lengths
        cells = np.full((lengths.sum() + 1, trials.arms), ABSENT, np.int32)
        cells[places := starts[block] + positions] = codes
        in_use = np.logical_or.reduceat(codes > NOT_OFFERED, firsts).sum(axis=1)
        log_pairings = np.r_[0, np.log(np.arange(1, trials.arms + 1)).cumsum()][in_use]
        surprise = _surprise(codes, block)
        return cls(cells, places, starts, lengths, surprise, log_pairings, _breadth(codes))

    def block(self, number: int) -> np.ndarray:
        """(trials, arms), its cells."""
        return self.cells[self.starts[number] :][: self.lengths[number]]

    def match(self, later: int, earlier: int, cells: np.ndarray | None = None) -> Match | None:
        """Pair two blocks' arms, if they can be: by name, unless another way does much better.

        `cells` stand for the earlier block's, if more is known of its sequence.
        """
        one, other = self.block(later), self.block(earlier) if cells is None else cells
        one, other = one[: len(other)], other[: len(one)]
        arms, surprise = np.arange(one.shape[1]), self.surprise[[later, earlier]].min()
        possible, equal = np.stack([_tally(one[:, [arm]], other) for arm in arms], axis=2)[:, 0]
        # Where rewards do not tell, an arm keeps its name.
        scores = np.where(possible, equal + np.eye(len(arms)) / (2 * len(arms)), -1.0 - one.size)
        best = scipy.optimize.linear_sum_assignment(scores, maximize=True)[1]
        found = []
        for pairing, cost in (arms, 0), (best, self.log_pairings[later]):
            if possible[arms, pairing].all():
                count = ((one == other[:, pairing]) & (one >= REWARD)).sum(axis=1)
                evidence = surprise * count.clip(max=self.breadth).sum() - cost - math.log(2)
                found.append(Match(pairing, evidence))
        if not found:
            return None
        pairing, evidence = max(found, key=lambda match: match.evidence)
        # Where only the chosen arm's reward is recorded, plays match on more trials the more their
        # choices agree. Counting half of those at most keeps that from deciding which are found.
        count = np.minimum((one >= REWARD).sum(axis=1), (other >= REWARD).sum(axis=1))
        hidden = (one == UNRECORDED).any(axis=1) & (other == UNRECORDED).any(axis=1)
        most = surprise * (count.clip(max=self.breadth) * np.where(hidden, 0.5, 1)).sum()
        return Match(pairing, min(evidence, most))

    def most_evidence(self, later: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        """For many pairs of blocks, a bound on `match`'s evidence. Most need only a few trials."""
        arms, bounds = self.cells.shape[1], np.zeros(len(later))
        for pairs in _pieces(len(later), _CELLS_AT_ONCE // (_FIRST_TRIALS * arms**2)):
            overlap = np.minimum(self.lengths[later[pairs]], self.lengths[earlier[pairs]])
            possible = np.ones((len(pairs), arms, arms), bool)
            equal, done = np.zeros(possible.shape, int), 0
            while len(pairs):
                width = min(done + _FIRST_TRIALS, _CELLS_AT_ONCE // possible.size)
                steps = np.arange(done, done := done + width)[:, None]
                one, other = (
                    self.cells[np.where(steps < overlap, self.starts[blocks[pairs]] + steps, -1)]
                    for blocks in (later, earlier)
                )
                fitting, more = _tally(one, other)
                possible, equal = possible & fitting, equal + more
                alive = possible.any(axis=1).all(axis=1) & possible.any(axis=2).all(axis=1)
                ended = alive & (overlap <= done)
                bounds[pairs[ended]] = self._bound(
                    later[pairs[ended]], earlier[pairs[ended]], (equal * possible)[ended]
                )
                pairs, overlap, possible, equal = (
                    array[alive & ~ended] for array in (pairs, overlap, possible, equal)
                )
        return bounds

    def _bound(self, later: np.ndarray, earlier: np.ndarray, equal: np.ndarray) -> np.ndarray:
        surprise = np.minimum(self.surprise[later], self.surprise[earlier])
        as_named = np.trace(equal, axis1=1, axis2=2) * surprise
        renamed = equal.max(axis=2).sum(axis=1) * surprise - self.log_pairings[later]
        return np.maximum(as_named, renamed)


def _tally(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each arm could be each of the other's, and how many equal rewards the two have.

    Takes cells as (trials, ..., arms), and gives (..., arms, arms).
    """
    one, other = one[..., :, None], other[..., None, :]
    lesser, same = np.minimum(one, other), one == other
    fitting = same | (lesser == ABSENT) | (lesser == UNRECORDED)
    return fitting.all(axis=0), (same & (lesser >= REWARD)).sum(axis=0)


def _breadth(codes: np.ndarray) -> float:
    """How much rarer it is for all of a trial's rewards to recur on the next than for one."""
    compared = (codes[1:] >= REWARD) & (codes[:-1] >= REWARD)
    several = compared.sum(axis=1) > 1
    compared, differs = compared[several], ((codes[1:] != codes[:-1]) & compared)[several]
    one = (compared.sum() - differs.sum() + 1) / (compared.sum() + 2)
    every = (len(differs) - differs.any(axis=1).sum() + 1) / (len(differs) + 2)
    return max(math.log(every) / math.log(one), 1)


def _surprise(codes: np.ndarray, block: np.ndarray) -> np.ndarray:
    """Minus the log of the chance that a fresh draw equals a block's reward.

    That chance is the highest of three rates of equal rewards: between an arm's successive ones,
    which holds even for blocks with the same means; within the block; and within the study.
    """
    arm, row = np.nonzero(codes.T >= REWARD)
    blocks, code, owner = block[-1] + 1, codes[row, arm], block[row]
    follows = (arm[1:] == arm[:-1]) & (owner[1:] == owner[:-1])
    stays = np.bincount(owner[1:], follows & (code[1:] == code[:-1]), blocks)
    successive = stays / np.bincount(owner[1:], follows, blocks).clip(1)
    kind = pd.factorize(owner * (codes.max() + 1) + code)[0]
    sizes = np.bincount(owner, minlength=blocks)
    alike = np.bincount(owner, np.bincount(kind)[kind] - 1, blocks)
    within = np.where(sizes > 1, alike / (sizes * (sizes - 1)).clip(1), 1)
    anywhere = ((np.bincount(code) / max(len(code), 1)) ** 2).sum()
    return -np.log(np.maximum(successive, within).clip(anywhere))


def _positions(trial: np.ndarray, firsts: np.ndarray, block: np.ndarray) -> np.ndarray:
    """Each trial's place in its block. A few gaps in the numbers are missed trials, dropped."""
    sizes, rank = np.diff(firsts, append=len(trial)), np.arange(len(trial)) - firsts[block]
    restarts = trial[firsts].max() - trial.min() < sizes.max() / 2
    numbered = trial - (trial.min() if restarts else trial[firsts][block])
    lengths = np.maximum.reduceat(numbered, firsts) + 1
    # Numbers that count screens, or the trials of interleaved blocks, have gaps but lack nothing.
    many_gaps = lengths.sum() > 1.5 * len(trial)
    even_without_gaps = np.ptp(sizes) == 0 < np.ptp(lengths)
    return rank if many_gaps or even_without_gaps else numbered


def _pieces(count: int, size: int) -> Iterator[np.ndarray]:
    return (np.arange(start, min(start + size, count)) for start in range(0, count, size))
