"""How often two plays of the same rewards agree: a person's, and those of simulated players."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from weberfit.datasets.repeats import RepeatedSequence
from weberfit.datasets.trials import TrialArrays
from weberfit.fitting.replay import ParticipantReplay, posterior_players
from weberfit.fitting.setups import Setup
from weberfit.fitting.single import Fit
from weberfit.runtime.seeds import generator
from weberfit.simulators.playing import CommonNoise

# The shares of common noise that are simulated. Agreement bends upwards most near 1.
SHARES = np.array([0, 0.25, 0.5, 0.7, 0.85, 0.95, 1])

# Their Monte Carlo error is an eighth of the error of a person's own agreement.
_PLAYERS = 64


class Comparisons(NamedTuple):
    """The trials on which two plays both had a free choice among the same arms.

    Attributes:
        rows: (2, comparisons), of the trial table.
        arms: (2, comparisons), the place in `names` of each row's play.
        names: (plays, arms), each arm's name in the first play of its sequence.
    """

    rows: np.ndarray
    arms: np.ndarray
    names: np.ndarray

    @classmethod
    def of(cls, sequences: Sequence[RepeatedSequence], arrays: TrialArrays) -> "Comparisons":
        """Between each play and the next of its sequence, and between the last and the first."""
        plays = [play for sequence in sequences for play in sequence.plays]
        rows, arms, before = [], [], 0
        for sequence in sequences:
            count = len(sequence.plays)
            for step in range(count if count > 2 else 1):
                pair = before + np.array([step, (step + 1) % count])
                one, other = (plays[number] for number in pair)
                _, here, there = np.intersect1d(one.positions, other.positions, return_indices=True)
                both = np.array([one.rows[here], other.rows[there]])
                offers = arrays.offered[both[0]][:, one.arms.argsort()]
                same = (offers == arrays.offered[both[1]][:, other.arms.argsort()]).all(axis=1)
                free = ((arrays.choice[both] >= 0) & ~arrays.forced[both]).all(axis=0)
                rows.append(both[:, same & free])
                arms.append(pair[:, None].repeat((same & free).sum(), axis=1))
            before += count
        return cls(np.hstack(rows), np.hstack(arms), np.array([play.arms for play in plays]))

    def within(self, rows: np.ndarray) -> "Comparisons":
        """The same, for a table that has only these rows."""
        return self._replace(rows=np.searchsorted(rows, self.rows))

    def agreement(self, choices: np.ndarray) -> np.ndarray:
        """The share with the same choice, for (..., rows) choices."""
        chosen = self.names[self.arms, choices[..., self.rows]]
        return (chosen[..., 0, :] == chosen[..., 1, :]).mean(axis=-1)


class Agreement(NamedTuple):
    """One person's, over so many compared `trials`. `simulated` is (SHARES, players)."""

    trials: int
    observed: float
    simulated: np.ndarray


def agreement(
    replay: ParticipantReplay,
    choices: np.ndarray,
    comparisons: Comparisons,
    sources: np.ndarray,
    setup: Setup,
    fit: Fit,
    seed: int,
) -> Agreement:
    """Of a person's `choices`, and of players who are drawn from that person's posterior."""
    stream = seed, fit.participant, fit.condition or "", setup.name, "repeated blocks"
    players = posterior_players(setup, fit, _PLAYERS, generator(*stream, "players"))
    # The same random numbers serve every share, so that agreement rises smoothly.
    played = (
        replay.play(setup, players, generator(*stream), CommonNoise(share, sources))
        for share in SHARES
    )
    simulated = np.array([comparisons.agreement(own.choice) for own in played])
    return Agreement(comparisons.rows.shape[1], float(comparisons.agreement(choices)), simulated)
