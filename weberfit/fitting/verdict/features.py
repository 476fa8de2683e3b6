"""What the learned correction may depend on: features of each arm's history before a choice.

Every array here is (played trials, arms), or has one column that holds for all arms.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from weberfit.datasets.trials import TrialArrays
from weberfit.runtime.compiled.compiling import lean_kernel
from weberfit.runtime.seeds import generator

HABITS = "habits"
PERSONAL = ("choice 1.0", "choice 0.2", "side 1", "reward 1.0")  # People always differ in these.
WIN_STAY = ("reward 1.0", "win 1.0")

_RATES = (1.0, 0.5, 0.2, 0.07, 0.02)
_MOST_SIDES = 8
# For each unit: how it weighs itself, itself times the reward, a choice and an outcome; its bias.
_UNITS = generator(0, "units").normal((0.8, 0, 0, 0, 0), (0.3, 0.4, 1.4, 2.0, 0.5), (20, 5))

Named = Iterator[tuple[str, np.ndarray]]


class RewardScale(NamedTuple):
    """The mean and SD of the rewards that some people earned, and whether those have two values."""

    mean: float
    sd: float
    binary: bool

    @classmethod
    def of(cls, people: Sequence[TrialArrays]) -> "RewardScale":
        """From all their rewards together."""
        rewards = np.concatenate([arrays.reward for arrays in people])
        rewards = rewards[~np.isnan(rewards)]
        return cls(rewards.mean(), rewards.std() or 1.0, len(np.unique(rewards)) <= 2)


class Past:
    """What happened to each arm on each trial, with rewards in SDs from their mean.

    Attributes:
        taken, paid, foregone, seen: Whether it was chosen; so and with feedback; shown although
            not chosen; and either of the last two.
        offered, free, taught: Whether it was on offer; so in a free choice; and so with feedback.
        reward, outcome: The chosen arm's reward, and each arm's own if it was seen; else 0.
    """

    def __init__(self, arrays: TrialArrays, scale: RewardScale) -> None:
        played, self.scale = arrays.choice >= 0, scale
        self.first = np.diff(arrays.first.cumsum()[played], prepend=-1) > 0
        self.taken = (np.arange(arrays.arms) == arrays.choice[played, None]).astype(float)
        reward = (arrays.reward[played, None] - scale.mean) / scale.sd
        shown = (arrays.shown[played] - scale.mean) / scale.sd
        self.offered = arrays.offered[played].astype(float)
        self.free = self.offered * ~arrays.forced[played, None]
        self.taught = self.offered * ~np.isnan(reward)
        self.paid, self.foregone = self.taken * self.taught, (1 - self.taken) * ~np.isnan(shown)
        self.seen, self.reward = self.paid + self.foregone, np.nan_to_num(reward)
        self.outcome = self.paid * self.reward + self.foregone * np.nan_to_num(shown)
        self.choices = {rate: self.trace(self.taken, rate * self.free) for rate in _RATES}
        self.rewards = {rate: self.learned(self.paid * self.reward, rate) for rate in _RATES}
        self.means = {rate: self.trace(self.outcome, rate * self.seen) for rate in _RATES[:3]}

    def summed(self, events: np.ndarray, kept: np.ndarray, lasting: bool = False) -> np.ndarray:
        """Earlier events, of which each trial keeps a share; across blocks too if `lasting`."""
        sums = np.empty(self.taken.shape)
        _accumulate(events, kept, self.first & (not lasting), sums)
        return sums

    def trace(self, events: np.ndarray, rates: np.ndarray, lasting: bool = False) -> np.ndarray:
        """A running mean of earlier events, which starts at 0."""
        return self.summed(rates * events, 1 - rates, lasting)

    def learned(self, events: np.ndarray, rate: float) -> np.ndarray:
        """A trace that moves whenever the arm is on offer and there is feedback."""
        return self.trace(events, rate * self.taught)

    def lagged(self, events: np.ndarray, lags: int) -> list[np.ndarray]:
        """The event of an arm's last offer, of the one before, and so on."""
        found = [events]
        for _ in range(lags):
            found.append(self.trace(found[-1], self.offered))
        return found[1:]


def features(arrays: TrialArrays, scale: RewardScale) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each one's family, whose features share a prior; its name; and its values."""
    past = Past(arrays, scale)
    for family, describe in _FAMILIES.items():
        yield from ((family, name, values) for name, values in describe(past))


def _habits(past: Past) -> Named:
    """What knows nothing of the rewards."""
    for rate in _RATES:
        yield f"choice {rate}", past.choices[rate]
    for rate in _RATES[:4]:
        yield f"lesson {rate}", past.learned(past.paid, rate)
    yield "lasting choice", past.trace(past.taken, 0.05 * past.free, lasting=True)
    yield "staleness", _staleness(past)
    for arm, side in enumerate(np.eye(past.taken.shape[1])[1:_MOST_SIDES], 1):
        yield f"side {arm}", np.broadcast_to(side, past.taken.shape)


def _rewards(past: Past) -> Named:
    """Rewards at several time scales."""
    for rate in _RATES:
        yield f"reward {rate}", past.rewards[rate]
    for rate in _RATES[:4]:
        yield f"foregone {rate}", past.learned(past.foregone * past.outcome, rate)


def _utility(past: Past) -> Named:
    """Rewards that count for more or less than their size."""
    outcome, middle = past.outcome, (0.5 - past.scale.mean) / past.scale.sd
    bent = {
        "square": outcome**2,
        "win": np.sign(outcome - middle),
        "step": np.tanh(3 * (outcome - middle)),
        "low": np.tanh(2 * (outcome + 1)),
        "high": np.tanh(2 * (outcome - 0.7)),
    }
    for rate in _RATES[:3]:
        for name, felt in () if past.scale.binary else bent.items():
            yield f"{name} {rate}", past.learned(past.paid * felt, rate)
            yield f"foregone {name} {rate}", past.learned(past.foregone * felt, rate)
        regret = np.tanh(3 * (outcome - past.reward))
        yield f"regret {rate}", past.learned(past.foregone * regret, rate)


def _knowledge(past: Past) -> Named:
    """What is known of an arm from its own outcomes alone."""
    sights = past.summed(past.seen, np.ones(past.seen.shape))
    for rate, mean in past.means.items():
        yield f"mean {rate}", mean
    yield "mean", past.trace(past.outcome, past.seen / (sights + 1))
    yield "lasting mean", past.trace(past.outcome, 0.2 * past.taught, lasting=True)
    yield "stale mean", past.means[0.5] / (1 + _staleness(past))
    yield "risk", past.trace(abs(past.outcome - past.means[0.5]), 0.3 * past.seen)
    yield "novelty", 1 / np.sqrt(1 + sights)
    yield "unseen", sights == 0


def _beliefs(past: Past) -> Named:
    """Beliefs that saturate, as those of a learner who expects reversals do."""
    shares = past.offered / past.offered.sum(axis=1, keepdims=True)
    for rate in _RATES[1:3]:
        value = past.learned(past.outcome, rate)
        lead = value - (value * shares).sum(axis=1, keepdims=True)
        yield f"bounded {rate}", np.tanh(4 * lead / np.sqrt(rate))
        yield f"steep {rate}", lead * abs(lead)
    for gain in 0.7, 2.0, 5.0:
        evidence = np.exp(gain * past.outcome.clip(-4, 4))
        for hazard in 0.03, 0.15:
            beliefs = np.empty(evidence.shape)
            _believe(evidence, hazard * past.taught, past.first, beliefs)
            yield f"belief {gain} {hazard}", np.log(beliefs)


def _gradients(past: Past) -> Named:
    """Learning that goes by how expected the choice or the reward was."""
    advantage, unusual = (
        past.reward - past.learned(past.reward, 0.2),
        past.taken - past.choices[0.5],
    )
    for rate in _RATES[1:]:
        yield f"advantage {rate}", past.learned(past.paid * advantage, rate)
        yield f"gradient {rate}", past.learned(unusual * advantage, rate)
        yield f"venture {rate}", past.learned(unusual * past.reward, rate)


def _contexts(past: Past) -> Named:
    """The same history may count for more or less, as things have lately gone."""
    error = past.reward - (past.taken * past.means[0.5]).sum(axis=1, keepdims=True)
    switched = 0.7 - (past.taken * past.choices[1.0]).sum(axis=1, keepdims=True)
    age = past.summed(past.offered, np.ones(past.offered.shape))
    contexts = {  # each roughly centred
        "luck": past.learned(past.reward, 0.2),
        "last reward": past.learned(past.reward, 1.0),
        "surprise": past.learned(abs(error) - 0.7, 0.2),
        "switching": past.trace(switched, 0.2 * past.free),
        "last switch": past.trace(switched, past.free),
        "youth": 2 / np.sqrt(1 + age) - 0.5,
        "time": np.linspace(-1, 1, len(age))[:, None],
    }
    for context, level in contexts.items():
        for rate in 1.0, 0.2:
            yield f"choice {rate} by {context}", level * past.choices[rate]
        for rate in _RATES[:3]:
            yield f"reward {rate} by {context}", level * past.rewards[rate]


def _sequences(past: Past) -> Named:
    """Patterns in the last three trials, such as leaving after two losses."""
    choices, rewards = past.lagged(2 * past.taken - 1, 3), past.lagged(past.reward, 3)
    run = choices[0] * choices[1] * choices[2]
    yield "run", run
    for lag, reward in enumerate(rewards):
        yield f"run by reward {lag}", run * reward
        for other, choice in enumerate(choices):
            yield f"choice {other} by reward {lag}", choice * reward
            yield f"choice {other} by rewards {lag}", choice * reward * rewards[lag - 1]


def _units(past: Past) -> Named:
    """Recurrent units with fixed random weights, for what a small network might do."""
    states = np.zeros((len(_UNITS), *past.taken.shape))
    reward = past.reward.astype(float)  # The doubles' float32 would need a kernel of its own.
    _recur(_UNITS, past.taken, past.outcome, reward, past.taught, past.first, states)
    return ((f"unit {number}", state) for number, state in enumerate(states))


_FAMILIES: dict[str, Callable[[Past], Named]] = {
    HABITS: _habits,
    "rewards": _rewards,
    "utility": _utility,
    "knowledge": _knowledge,
    "beliefs": _beliefs,
    "gradients": _gradients,
    "contexts": _contexts,
    "sequences": _sequences,
    "units": _units,
}


def _staleness(past: Past) -> np.ndarray:
    return np.log1p(past.summed(past.taught * (1 - past.seen), 1 - past.seen))


@lean_kernel
def _recur(
    units: np.ndarray,
    taken: np.ndarray,
    outcome: np.ndarray,
    reward: np.ndarray,
    taught: np.ndarray,
    first: np.ndarray,
    states: np.ndarray,
) -> None:
    """Each arm has a copy of every unit, whose inputs count against those of the other arms."""
    arms = taken.shape[1]
    for t in range(len(first) - 1):
        for unit in range(0 if first[t + 1] else len(units)):
            weights, usual, count = units[unit], 0.0, 1e-9
            keep, after = weights[0] + weights[1] * reward[t, 0], states[unit, t + 1]
            for arm in range(arms):
                state = states[unit, t, arm]
                after[arm] = (
                    keep * state + weights[2] * taken[t, arm] + weights[3] * outcome[t, arm]
                )
                usual, count = usual + taught[t, arm] * after[arm], count + taught[t, arm]
            for arm in range(arms):
                drive = min(max(after[arm] - usual / count + weights[4], -3.0), 3.0)
                squashed = drive * (27 + drive**2) / (27 + 9 * drive**2)  # close to tanh
                after[arm] = squashed if taught[t, arm] else states[unit, t, arm]


@lean_kernel
def _accumulate(added: np.ndarray, kept: np.ndarray, first: np.ndarray, sums: np.ndarray) -> None:
    for t in range(len(sums)):
        for arm in range(sums.shape[1]):
            fresh = t == 0 or first[t]
            sums[t, arm] = 0 if fresh else kept[t - 1, arm] * sums[t - 1, arm] + added[t - 1, arm]


@lean_kernel
def _believe(
    evidence: np.ndarray, hazards: np.ndarray, first: np.ndarray, beliefs: np.ndarray
) -> None:
    """A hidden Markov model of which arm is best. Arms with a hazard of 0 stay as they are."""
    for t in range(len(beliefs)):
        if t == 0 or first[t]:
            for arm in range(beliefs.shape[1]):
                beliefs[t, arm] = 1
            continue
        mass = count = 0.0
        for arm in range(beliefs.shape[1]):
            if hazards[t - 1, arm]:
                mass, count = mass + beliefs[t - 1, arm] * evidence[t - 1, arm], count + 1
        for arm in range(beliefs.shape[1]):
            belief, hazard = beliefs[t - 1, arm], hazards[t - 1, arm]
            if hazard:
                belief = hazard + (1 - hazard) * belief * evidence[t - 1, arm] * count / mass
            beliefs[t, arm] = belief
