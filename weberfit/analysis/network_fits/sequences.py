"""People's trials as the sequences that a network reads, and the same with the arms relabelled."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from weberfit.datasets.agents import by_play
from weberfit.datasets.trials import TrialArrays, Trials
from weberfit.rnn.inputs import feedback_of, needed
from weberfit.rnn.recorded import Choices, recorded_choices
from weberfit.rnn.settings import Settings

CARRIES = "start"  # the input of a network that carries its state from block to block
_INPUTS = {
    "shown": "the rewards of unchosen arms",
    "feedback": "what kind of feedback a trial gave",
    "offers": "which arms are on offer",
}


def sittings_of(trials: Trials) -> np.ndarray:
    """A number for each row that changes with the person, or with whom an agent stands in for."""
    people = pd.factorize(by_play(trials).table["participant"])[0]
    return (np.diff(people, prepend=-1) != 0).cumsum()


def sequences_of(settings: Settings, arrays: TrialArrays, sittings: np.ndarray) -> Choices:
    """A sequence for each sitting if the network carries its state on, or else for each block."""
    fresh = np.diff(sittings, prepend=-1) != 0 if CARRIES in settings.sees else arrays.first
    choices = recorded_choices(settings, arrays, fresh)
    return choices._replace(scored=choices.scored & (choices.offered.sum(axis=1) > 1))


def relabellings(arrays: TrialArrays, most: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Up to `most` different orders of the arms, from the given one on, that keep the design.

    Arms that are learned together, such as the two of a pair, stay together.
    """
    taught = np.unique(arrays.offered[~np.isnan(arrays.reward)], axis=0).astype(int)
    count, set_of = connected_components(taught.T @ taught, directed=False)
    sets = [np.flatnonzero(set_of == own) for own in range(count)]
    alike = [[own for own in sets if len(own) == size] for size in {*map(len, sets)}]
    possible = math.prod(map(math.factorial, [*map(len, sets), *map(len, alike)]))
    orders = {tuple(range(arrays.arms)): None}
    while len(orders) < min(most, possible):
        order = np.empty(arrays.arms, int)
        for same in alike:
            order[np.array(same)] = rng.permuted(rng.permutation(same), axis=1)
        orders[tuple(order.tolist())] = None
    return list(map(np.array, orders))


def relabelled(arrays: TrialArrays, orders: np.ndarray) -> TrialArrays:
    """The same trials, where row t's arm k is what was its arm `orders[t, k]`."""
    choice = (orders == arrays.choice[:, None]).argmax(axis=1)
    return replace(
        arrays,
        choice=np.where(arrays.choice < 0, -1, choice).astype(np.int8),
        shown=np.take_along_axis(arrays.shown, orders, axis=1),
        offered=np.take_along_axis(arrays.offered, orders, axis=1),
    )


def chance_scores(arrays: TrialArrays) -> np.ndarray:
    """The log probability of each row's choice for a player who guesses; 0 if it is not scored."""
    free = (arrays.choice >= 0) & ~arrays.forced
    return -np.log(np.where(free, arrays.offered.sum(axis=1), 1))


def inputs_for(arrays: TrialArrays) -> tuple[str, ...]:
    """The further inputs that a network needs, to see all that the players of these trials saw."""
    played = arrays.choice >= 0
    return tuple(needed(arrays.offered[played], feedback_of(arrays)[played]))


def unseen_by(settings: Settings, arrays: TrialArrays) -> list[str]:
    """A sentence for each thing that these trials showed, and that the network has no input for."""
    lacking = [name for name in inputs_for(arrays) if name not in settings.sees]
    return [
        f"The networks cannot see {_INPUTS[name]}, which the players could." for name in lacking
    ]
