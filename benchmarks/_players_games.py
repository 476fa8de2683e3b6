"""The designs of the verdict's controls, and a game of them that all players take at once.

Arrays are (people, blocks, arms), or broadcast to that: a person's parameter is (people, 1, 1).
Blocks are independent, so a rule plays them side by side. Rewards run from 0 to 1.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd


def _around(mode, concentration, rng):
    return rng.beta(1 + mode * concentration, 1 + (1 - mode) * concentration)


def _points(rewards):
    return np.clip(np.round(rewards, 2), 0.01, 0.99)


def drifting(shape, rng):
    """Each arm's mode drifts on its own (Findling et al. 2019; Findling & Wyart 2024)."""
    modes = np.empty(shape)
    mode = rng.uniform(0.2, 0.8, shape[1:])
    for trial in range(shape[0]):
        modes[trial] = mode = _around(mode, np.exp(3), rng)
    return modes, _points(_around(modes, np.exp(1.5), rng))


def _better_arm(shape, rng, shortest, longest):
    """Whether each of two arms is the better, with reversals after runs of the given lengths."""
    trials, people, blocks, _ = shape
    ends = rng.integers(shortest, longest + 1, (trials // shortest, people, blocks, 1)).cumsum(0)
    reversals = (ends <= np.arange(trials).reshape(-1, 1, 1, 1, 1)).sum(axis=1)
    return (reversals + rng.integers(2, size=(people, blocks, 1))) % 2 == np.arange(2)


def reversing(shape, rng):
    """About 58 or 42 points with an SD of 14, as in Lee, Rouault & Wyart's volatile condition."""
    means = np.where(_better_arm(shape, rng, 8, 24), 0.58, 0.42)
    return means, _points(rng.normal(means, 0.14))


def reversing_binary(shape, rng):
    """Arms that pay with probability 0.8 and 0.2, and change places every 15 to 30 trials."""
    means = np.where(_better_arm(shape, rng, 15, 30), 0.8, 0.2)
    return means, (rng.random(shape) < means).astype(float)


def diffusing(shape, rng):
    """The decaying Gaussian walks of Daw et al. (2006)."""
    means = np.empty(shape)
    mean = rng.normal(0.5, 0.155, shape[1:])
    for trial in range(shape[0]):
        means[trial] = mean = rng.normal(0.5 + 0.9836 * (mean - 0.5), 0.028)
    return means, _points(rng.normal(means, 0.04))


class Design(NamedTuple):
    """A study. `schedule` gives the means and the rewards, as (trials, people, blocks, arms)."""

    people: int
    blocks: int
    trials: int
    schedule: Callable
    arms: int = 2
    feedback: str = "partial"
    top_reward: int = 100


DESIGNS = {
    "online": Design(198, 2, 72, drifting),
    "lab": Design(30, 8, 56, drifting),
    "online-reversals": Design(198, 2, 72, reversing),
    "lab-complete": Design(30, 8, 56, drifting, feedback="complete"),
    "binary": Design(198, 2, 72, reversing_binary, top_reward=1),
    "four-arms": Design(100, 1, 150, diffusing, arms=4),
}


class Trial(NamedTuple):
    """What a choice showed. An arm's `target` is its outcome if `seen`, and else 1 - reward."""

    taken: np.ndarray
    reward: np.ndarray
    seen: np.ndarray
    target: np.ndarray


class Game:
    """A design's rewards, the choices made so far, and the players' true Weber fractions."""

    def __init__(self, design, rng):
        self.design, self.rng = design, rng
        self.shape = design.people, design.blocks, design.arms
        self.means, self.rewards = design.schedule((design.trials, *self.shape), rng)
        self.choices = []
        self.zeta = self.same(0.0)

    def same(self, value):
        """A parameter that all people share."""
        return np.full((self.design.people, 1, 1), value)

    def share(self, mean, concentration=8):
        """A parameter in 0..1 for each person, from a beta distribution."""
        return self.rng.beta(self.same(mean * concentration), (1 - mean) * concentration)

    def positive(self, median, spread=0.4):
        """A parameter for each person, from a log-normal distribution."""
        return self.rng.lognormal(self.same(np.log(median)), spread)

    def normal(self, mean, sd):
        """A parameter for each person, from a normal distribution."""
        return self.rng.normal(self.same(mean), sd)

    def filled(self, value):
        """A starting value for every arm."""
        return np.zeros(self.shape) + value

    def weber(self, delta):
        """Noise of SD zeta * |delta| on each arm, which is none until a cohort sets `zeta`."""
        return self.zeta * np.abs(delta) * self.rng.standard_normal(self.shape)

    def trials(self):
        return range(self.design.trials)

    def softmax(self, log_weights):
        """Take each arm with a probability proportional to exp(log weight)."""
        return self.take((log_weights + self.rng.gumbel(size=self.shape)).argmax(axis=-1))

    def sample(self, weights):
        """Take each arm with a probability proportional to its weight."""
        return self.softmax(np.log(np.maximum(weights, 1e-300)))

    def take(self, choice):
        """Play one trial with the given (people, blocks) arms."""
        outcomes = self.rewards[len(self.choices)]
        self.choices.append(choice)
        taken = choice[..., None] == np.arange(self.design.arms)
        reward = total(outcomes * taken)
        seen = taken | (self.design.feedback == "complete")
        return Trial(taken, reward, seen, np.where(seen, outcomes, 1 - reward))

    def table(self):
        """The trials played, as a trial table."""
        design = self.design
        people, blocks, trials = np.indices((*self.shape[:2], design.trials)).reshape(3, -1)
        choices = np.asarray(self.choices)[trials, people, blocks]
        points = np.rint(self.rewards[trials, people, blocks] * design.top_reward).astype(int)
        names = np.array([f"sim{person + 1:04}" for person in range(design.people)])
        return pd.DataFrame(
            {
                "participant": names[people],
                "block": blocks + 1,
                "trial": trials + 1,
                "choice": choices,
                "reward": points[np.arange(len(choices)), choices],
                **{f"reward_{arm}": points[:, arm] for arm in range(design.arms)},
                "feedback": design.feedback,
            }
        )


def total(values):
    """The sum over arms."""
    return values.sum(axis=-1, keepdims=True)


def probabilities(log_weights):
    """The softmax over arms."""
    weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    return weights / total(weights)


def greedy(values):
    """Probabilities that go to the best arm, shared among ties."""
    best = values == values.max(axis=-1, keepdims=True)
    return best / total(best)
