"""A group's earnings against chance, which every comparison of agents and people opens with."""

from math import nan
from typing import NamedTuple

import numpy as np

from weberfit.datasets.trials import Trials
from weberfit.fitting.verdict.decision import FEWEST_PEOPLE, Estimate, beating_chance


class Earnings(NamedTuple):
    """Mean rewards a free choice, in the data's units, with each participant counted once.

    Attributes:
        chance: What a guesser would earn on the same trials; NaN if that is not recorded.
        excess: `reward` less `chance`, with the ends of its 95% interval over the participants.
        reward_span: From the lowest to the highest possible reward.
        at_chance: Whether the group fails to beat a guesser, in these earnings or in the test that
            the verdict makes. Fewer than ten participants are tested on their games, and fewer
            than ten games on their trials.
    """

    reward: float
    chance: float
    excess: float
    excess_lo: float
    excess_hi: float
    reward_span: float
    at_chance: bool

    def __str__(self) -> str:
        if np.isnan(self.chance):
            return f"{self.reward:.3g} a trial"
        return f"{self.reward:.3g} a trial, where guessing earns {self.chance:.3g}"


def earnings(trials: Trials) -> Earnings:
    """The figures of all the participants in a table."""
    arrays, schedule = trials.arrays, trials.schedule()
    guesses = np.full(len(trials), nan)
    if schedule is not None:
        offers = arrays.offered.sum(axis=1)
        guesses = trials.to_units(np.where(arrays.offered, schedule, 0).sum(axis=1) / offers)
    rows = trials.table[["participant", "reward"]].assign(
        game=arrays.first.cumsum(), chance=guesses
    )
    rows = rows.assign(excess=rows["reward"] - rows["chance"])
    rows = rows[~arrays.forced & ~np.isnan(arrays.reward)]
    each = rows.groupby("participant")[["reward", "chance", "excess"]].mean()
    games = rows.groupby("game")["excess"].mean()
    excess, *finer = (
        Estimate.mean_of(own.to_numpy()) for own in (each["excess"], games, rows["excess"])
    )
    tested = next((own for own in (excess, *finer) if own.people >= FEWEST_PEOPLE), None)
    earns_nothing = tested is not None and not tested.is_positive
    reward, chance, gain = map(float, each.mean())
    at_chance = earns_nothing or not beating_chance(trials, None)[None]
    lo, hi = trials.scale.bounds(trials.table)
    ends = gain - excess.margin(), gain + excess.margin()
    return Earnings(reward, chance, gain, *ends, float((hi - lo).mean()), at_chance)
