"""From the estimates to one word, and how many more people would settle an open one."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from weberfit.datasets.behaviour import accuracy_terms
from weberfit.datasets.trials import Trials
from weberfit.fitting.comparison.rivals import NOISE_FREE, NOISY
from weberfit.fitting.comparison.support import UNSETTLED

# With less, too little of a wrong rule can be learned, and the rest passes for noise.
FEWEST_PEOPLE, FEWEST_CHOICES = 10, 3000
# A learned rule leaves some misfit, which can pass for a Weber fraction of up to the first of
# these. The second is the most that a noise-free verdict leaves possible.
MISFIT_ZETA, NEGLIGIBLE_ZETA = 0.1, 0.15

_CHANCE_LEVEL = 0.01
_POWER_Z, _MOST_TIMES = 0.84, 20  # for a power of 80%


class Estimate(NamedTuple):
    """A number with its standard error, from so many people."""

    value: float
    se: float
    people: int

    @classmethod
    def mean_of(cls, values: np.ndarray) -> "Estimate":
        """Over the people who have a value."""
        known = values[np.isfinite(values)]
        if len(known) < 2:
            return cls(math.nan, math.nan, len(known))
        return cls(
            float(known.mean()), float(known.std(ddof=1)) / math.sqrt(len(known)), len(known)
        )

    def margin(self, level: float = 0.025) -> float:
        """From the value to an end of its interval that leaves out this share."""
        return self.se * float(stdtrit(self.people - 1, 1 - level))

    @property
    def is_positive(self) -> bool:
        """Whether its 95% interval is above 0."""
        return self.value > self.margin()

    def root_interval(self) -> tuple[float, float, float]:
        """For the estimate of a square: its root, and the ends of that one's 95% interval."""
        ends = self.value + np.array([0, -1, 1]) * self.margin()
        return tuple(np.sqrt(ends.clip(0)).tolist())


def people_lacking(choices: np.ndarray) -> int:
    """How many more people, with as many choices each as these, it takes to test the rule."""
    enough = math.ceil(FEWEST_CHOICES / choices.mean()) if len(choices) else 0
    return max(FEWEST_PEOPLE - len(choices), enough - len(choices), 0)


def decide(lead: Estimate, square: Estimate) -> tuple[str, int]:
    """The verdict, given the lead of noise and the squared net zeta; and the people it lacks."""
    _, low, high = square.root_interval()
    if lead.is_positive and low > MISFIT_ZETA:
        return NOISY, 0
    if high < NEGLIGIBLE_ZETA:
        return NOISE_FREE, 0

    def times(estimate: Estimate, distance: float) -> float:
        """How many times the people it takes to show a distance that is really there."""
        needed = estimate.margin() + _POWER_Z * estimate.se
        return (needed / distance) ** 2 if distance > 0 else math.inf

    # A lead that has not shown itself yet is given one standard error.
    to_noisy = max(
        times(lead, max(lead.value, lead.se)), times(square, square.value - MISFIT_ZETA**2)
    )
    to_free = times(square, NEGLIGIBLE_ZETA**2 - square.value)
    return UNSETTLED, max(math.ceil(square.people * (min(to_noisy, to_free, _MOST_TIMES) - 1)), 1)


def beating_chance(trials: Trials, by: str | None) -> dict[str | None, bool]:
    """Whether each condition's group does better than guessers would.

    It must take the better arm more often, with people as the units. Where that arm is not known,
    or the people are few, their own tests against chance are combined.
    """
    right, counts, guess = accuracy_terms(trials.table, trials.arrays)
    tests = trials.behaviour(by)["chance_p"].to_numpy()
    found: dict[str | None, list[tuple[float, float]]] = {}
    for group, test in zip(trials.groups(by), tests, strict=True):
        rows = group.rows[counts[group.rows]]
        excess = (right[rows] - guess[rows]).mean() if len(rows) else math.nan
        found.setdefault(group.condition, []).append((excess, test))
    return {condition: _beats(*np.transpose(own)) for condition, own in found.items()}


def _beats(excesses: np.ndarray, tests: np.ndarray) -> bool:
    excess = Estimate.mean_of(excesses)
    if excess.people >= FEWEST_PEOPLE:
        return excess.value > excess.margin(_CHANCE_LEVEL)
    # One person's test can be 1, as it is for anyone who never switched.
    z = -ndtri(tests.clip(1e-12, 0.99)).sum() / math.sqrt(len(tests))
    return bool(z > -ndtri(_CHANCE_LEVEL if len(tests) >= FEWEST_PEOPLE else 0.05))
