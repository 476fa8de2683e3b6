"""What the learned correction may depend on: features of each arm's history before a choice."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from weberfit.datasets.trials import TrialArrays
from weberfit.runtime.compiled.compiling import lean_kernel

RATES = (1.0, 0.5, 0.2, 0.07)

_PERSONAL = ("choice 1.0", "choice 0.2", "side 1", "reward 1.0")  # People always differ in these.
_MOST_SIDES = 8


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


class Feature(NamedTuple):
    """One number for each trial and arm. The features of a `family` share a prior."""

    family: str
    name: str
    values: np.ndarray


class History(NamedTuple):
    """One person's played trials. Only differences between arms can change a choice.

    Attributes:
        rivals: (trials, most on offer - 1), the arms that a scored choice passed over, then -1.
        contrasts: float32 (trials, rivals, features), each rival's features less the chosen arm's.
    """

    rivals: np.ndarray
    contrasts: np.ndarray

    def bare(self) -> "History":
        """Without any feature."""
        return History(self.rivals, np.empty((*self.rivals.shape, 0), np.float32))


class Basis(NamedTuple):
    """The features that vary in a group's histories.

    Attributes:
        families: The number of each one's family.
        personal: Those on which every person has a weight of their own from the start.
        habits: Those that know nothing of rewards.
    """

    names: list[str]
    families: np.ndarray
    personal: np.ndarray
    habits: np.ndarray


NO_BASIS = Basis([], *np.empty((3, 0), int))


def histories(people: Sequence[TrialArrays]) -> tuple[Basis, list[History]]:
    """Each person's history, with every feature scaled to a mean square of 1 over all of them."""
    scale, width = RewardScale.of(people), max(own.offered.sum(axis=1).max() for own in people) - 1
    found = []
    for arrays in people:
        described = list(features(arrays, scale))
        found.append(contrasted(arrays, [feature.values for feature in described], width))
    squares = sum(np.square(own.contrasts).sum(axis=(0, 1), dtype=float) for own in found)
    sizes = np.sqrt(squares / sum((own.rivals >= 0).sum() for own in found), dtype=np.float32)
    kept = np.flatnonzero(sizes > 1e-3)
    for place, (rivals, contrasts) in enumerate(found):
        found[place] = History(rivals, contrasts.take(kept, axis=2) / sizes[kept])
    families, names = ([described[column][field] for column in kept] for field in range(2))
    return Basis(
        names=names,
        families=np.unique(families, return_inverse=True)[1],
        personal=np.flatnonzero(np.isin(names, _PERSONAL)),
        habits=np.flatnonzero(np.isin(families, "habits")),
    ), found


def contrasted(arrays: TrialArrays, values: Sequence[np.ndarray], width: int) -> History:
    """The history of some (played trials, arms) features, with room for `width` rivals."""
    played = arrays.choice >= 0
    choice, trials = arrays.choice[played, None], np.arange(played.sum())[:, None]
    passed = arrays.offered[played] & (np.arange(arrays.arms) != choice)
    passed &= ~arrays.forced[played, None]
    order = np.argsort(~passed, axis=1, kind="stable")[:, :width]
    rivals = np.where(np.arange(width) < passed.sum(axis=1, keepdims=True), order, -1)
    stacked = np.array(values, np.float32).transpose(1, 2, 0)
    contrasts = stacked[trials, np.where(rivals < 0, choice, rivals)] - stacked[trials, choice]
    return History(rivals, np.ascontiguousarray(contrasts))


def features(arrays: TrialArrays, scale: RewardScale) -> Iterator[Feature]:
    """Each is known before the choice of its trial. Missed trials are left out."""
    played = arrays.choice >= 0
    first, offered = _first(arrays), arrays.offered[played].astype(float)
    taken = (np.arange(arrays.arms) == arrays.choice[played, None]).astype(float)
    reward = (arrays.reward[played, None] - scale.mean) / scale.sd
    shown = (arrays.shown[played] - scale.mean) / scale.sd
    paid, foregone = taken * ~np.isnan(reward), (1 - taken) * ~np.isnan(shown)
    taught = offered * ~np.isnan(reward)
    reward, shown = np.nan_to_num(reward), np.nan_to_num(shown)
    seen, outcome = paid + foregone, paid * reward + foregone * shown

    def trace(events: np.ndarray, rates: np.ndarray, resets: np.ndarray = first) -> np.ndarray:
        """A running mean that starts at 0."""
        traces = np.empty(taken.shape)
        _accumulate(rates * events, 1 - rates, resets, traces)
        return traces

    def count(events: np.ndarray, kept: np.ndarray) -> np.ndarray:
        counts = np.empty(taken.shape)
        _accumulate(events, kept, first, counts)
        return counts

    # Each arm's choices and rewards, at several time scales.
    free = offered * ~arrays.forced[played, None]
    choices = {rate: trace(taken, rate * free) for rate in (*RATES, 0.02)}
    rewards = {rate: trace(paid * reward, rate * taught) for rate in (*RATES, 0.02)}
    for rate in choices:
        yield Feature("habits", f"choice {rate}", choices[rate])
        yield Feature("rewards", f"reward {rate}", rewards[rate])
    for rate in RATES:
        yield Feature("habits", f"lesson {rate}", trace(paid, rate * taught))
        yield Feature("rewards", f"foregone {rate}", trace(foregone * shown, rate * taught))
    middle = (0.5 - scale.mean) / scale.sd
    bends = {
        "square": np.square,
        "win": lambda x: np.sign(x - middle),
        "step": lambda x: np.tanh(3 * (x - middle)),
        "low": lambda x: np.tanh(2 * (x + 1)),
        "high": lambda x: np.tanh(2 * (x - 0.7)),
    }
    for name, bend in () if scale.binary else bends.items():
        earned, missed = paid * bend(reward), foregone * bend(shown)
        for rate in RATES[:3]:
            yield Feature("utility", f"{name} {rate}", trace(earned, rate * taught))
        for rate in RATES[:3]:
            yield Feature("utility", f"foregone {name} {rate}", trace(missed, rate * taught))
    regret = foregone * np.tanh(3 * (shown - reward))
    for rate in RATES[:3]:
        yield Feature("utility", f"regret {rate}", trace(regret, rate * taught))

    # What is known of an arm from its own outcomes alone.
    sights = count(seen, np.ones(taken.shape))
    means = {rate: trace(outcome, rate * seen) for rate in RATES[:3]}
    for rate, mean in means.items():
        yield Feature("arms", f"mean {rate}", mean)
    yield Feature("arms", "mean", trace(outcome, seen / (sights + 1)))
    yield Feature("arms", "risk", trace(abs(outcome - means[0.5]), 0.3 * seen))
    yield Feature("arms", "novelty", 1 / np.sqrt(1 + sights))
    yield Feature("arms", "unseen", sights == 0)
    staleness = np.log1p(count(taught * (1 - seen), 1 - seen))
    yield Feature("habits", "staleness", staleness)
    yield Feature("arms", "stale mean", means[0.5] / (1 + staleness))
    for arm in range(1, min(arrays.arms, _MOST_SIDES)):
        yield Feature(
            "habits", f"side {arm}", np.broadcast_to(np.eye(arrays.arms)[arm], taken.shape)
        )
    never = np.zeros(len(first), bool)
    yield Feature("habits", "lasting choice", trace(taken, 0.05 * free, never))
    yield Feature("arms", "lasting reward", trace(outcome, 0.2 * taught, never))

    # Beliefs that saturate, as those of a learner who expects reversals do.
    for rate in RATES[1:3]:
        value = trace(outcome, rate * taught)
        lead = value - (value * offered).sum(1, keepdims=True) / offered.sum(1, keepdims=True)
        yield Feature("beliefs", f"bounded {rate}", np.tanh(4 * lead / np.sqrt(rate)))
        yield Feature("beliefs", f"steep {rate}", lead * abs(lead))
    for gain in 0.7, 2.0, 5.0:
        for hazard in 0.03, 0.15:
            beliefs = np.empty(taken.shape)
            _believe(np.exp(gain * outcome.clip(-4, 4)), hazard * taught, first, beliefs)
            yield Feature("beliefs", f"belief {gain} {hazard}", np.log(beliefs))

    # Learning that goes by how expected the choice or the reward was.
    usual = trace(reward, 0.2 * taught)
    unusual = taught * (taken - choices[0.5])
    for rate in (*RATES[1:], 0.02):
        yield Feature(
            "gradients", f"advantage {rate}", trace(paid * (reward - usual), rate * taught)
        )
        yield Feature(
            "gradients", f"gradient {rate}", trace(unusual * (reward - usual), rate * taught)
        )
        yield Feature("gradients", f"venture {rate}", trace(unusual * reward, rate * taught))

    # The same history may count for more or less, as things have lately gone.
    surprise = abs(reward - (taken * means[0.5]).sum(1, keepdims=True)) - 0.7
    switched = 1 - (taken * choices[1.0]).sum(1, keepdims=True)
    age = count(offered, np.ones(taken.shape))
    moods = {
        "luck": usual,
        "last reward": trace(reward, taught),
        "switching": trace(switched - 0.3, 0.2 * free),
        "last switch": trace(switched - 0.3, free),
        "surprise": trace(surprise, 0.2 * taught),
        "youth": 2 / np.sqrt(1 + age) - 0.5,
        "time": np.linspace(-1, 1, len(first))[:, None],
    }
    moved = {"choice": choices[1.0], "habit": choices[0.2], "last": rewards[1.0]}
    moved |= {"recent": rewards[0.5], "earlier": rewards[0.2]}
    for mood, level in moods.items():
        for name, values in moved.items():
            yield Feature("moods", f"{name} by {mood}", level * values)


def lagged(arrays: TrialArrays, lags: int) -> list[np.ndarray]:
    """Whether each arm was taken so many of its offers ago; then its reward there, less 0.5."""
    played = arrays.choice >= 0
    first, offered = _first(arrays), arrays.offered[played].astype(float)
    taken = np.arange(arrays.arms) == arrays.choice[played, None]
    shown = np.where(taken, arrays.reward[played, None], arrays.shown[played])
    found = []
    for events in taken, np.nan_to_num(shown - 0.5):
        for _ in range(lags):
            found.append(np.empty(taken.shape))
            _accumulate(offered * events, 1 - offered, first, found[-1])
            events = found[-1]
    return found


def _first(arrays: TrialArrays) -> np.ndarray:
    """Which of the played trials begin a block."""
    return np.diff(arrays.first.cumsum()[arrays.choice >= 0], prepend=-1) > 0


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
