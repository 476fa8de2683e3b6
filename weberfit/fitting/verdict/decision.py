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
# A learned rule leaves some misfit, which can pass for a Weber fraction of about this much.
MISFIT_ZETA = 0.15
NEGLIGIBLE_LEAD = 1.0  # nats a person. In a slow learner, even a small zeta can gain more.

_CHANCE_LEVEL = 0.01
_HALF_WEIGHT = 50  # trials, at which one person's accuracy is as uncertain as people differ
_FOR_POWER = 1 + 0.84 / 1.96  # of the margin, for a power of 80%
_MOST_TIMES = 20


class Estimate(NamedTuple):
    """A number with its standard error, from so many people."""

    value: float
    se: float
    people: int

    @classmethod
    def mean_of(cls, values: np.ndarray, weights: np.ndarray | None = None) -> "Estimate":
        """Over the people who have a value."""
        known = np.isfinite(values)
        if (people := int(known.sum())) < 2:
            return cls(math.nan, math.nan, people)
        shares = np.ones(people) if weights is None else weights[known]
        shares = shares / shares.sum()
        mean = float(shares @ values[known])
        variance = np.square(shares * (values[known] - mean)).sum() * people / (people - 1)
        return cls(mean, math.sqrt(variance), people)

    def margin(self, level: float = 0.025) -> float:
        """From the value to an end of its interval that leaves out this share."""
        return self.se * float(stdtrit(self.people - 1, 1 - level))

    @property
    def is_positive(self) -> bool:
        """Whether its 95% interval is above 0."""
        return self.value > self.margin()


class Interval(NamedTuple):
    """A number with the ends of its 95% interval."""

    value: float
    low: float
    high: float


def people_lacking(choices: np.ndarray) -> int:
    """How many more people, with as many choices each as these, it takes to test the rule."""
    enough = math.ceil(FEWEST_CHOICES / choices.mean()) if len(choices) else 0
    return max(FEWEST_PEOPLE - len(choices), enough - len(choices), 0)


def decide(lead: Estimate, zeta: Interval) -> tuple[str, int]:
    """The verdict, given the lead of noise and the net zeta; and how many people it lacks."""
    if lead.is_positive and zeta.low > MISFIT_ZETA:
        return NOISY, 0
    matters = lead.value - lead.margin() > NEGLIGIBLE_LEAD
    if zeta.high < MISFIT_ZETA and not matters:
        return NOISE_FREE, 0

    def times(margin: float, distance: float) -> float:
        """How many times the people it takes to show a distance that is really there."""
        return (_FOR_POWER * margin / distance) ** 2 if distance > 0 else math.inf

    # Errors shrink evenly in zeta's square. A lead that is yet to show is given one standard error.
    square, margin = zeta.value**2, (zeta.high**2 - zeta.low**2) / 2
    to_lead = times(lead.margin(), max(lead.value, lead.se))
    to_noisy = max(to_lead, times(margin, square - MISFIT_ZETA**2))
    to_free = math.inf if matters else times(zeta.high**2 - square, MISFIT_ZETA**2 - square)
    return UNSETTLED, max(math.ceil(lead.people * (min(_MOST_TIMES, to_noisy, to_free) - 1)), 1)


def beating_chance(trials: Trials, by: str | None) -> dict[str | None, bool]:
    """Whether each condition's group does better than guessers would.

    It must take the better arm more often, with people as the units. Where that arm is not known,
    or the people are few, their own tests against chance are combined.
    """
    right, counts, guess = accuracy_terms(trials.table, trials.arrays)
    tests = trials.behaviour(by)["chance_p"].to_numpy()
    found: dict[str | None, list[tuple[float, int, float]]] = {}
    for group, test in zip(trials.groups(by), tests, strict=True):
        rows = group.rows[counts[group.rows]]
        excess = (right[rows] - guess[rows]).mean() if len(rows) else math.nan
        found.setdefault(group.condition, []).append((excess, len(rows), test))
    return {condition: _beats(*np.transpose(own)) for condition, own in found.items()}


def _beats(excesses: np.ndarray, trials: np.ndarray, tests: np.ndarray) -> bool:
    excess = Estimate.mean_of(excesses, trials / (trials + _HALF_WEIGHT))
    if excess.people >= FEWEST_PEOPLE:
        return excess.value > excess.margin(_CHANCE_LEVEL)
    # One person's test can be 1, as it is for anyone who never switched.
    z = -ndtri(tests.clip(1e-12, 0.99)).sum() / math.sqrt(len(tests))
    return bool(z > -ndtri(_CHANCE_LEVEL if len(tests) >= FEWEST_PEOPLE else 0.05))
