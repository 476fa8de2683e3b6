"""A group's features, in the form in which the correction weighs them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from weberfit.datasets.trials import TrialArrays
from weberfit.fitting.verdict.features import HABITS, PERSONAL, WIN_STAY, RewardScale, features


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
        habits: Those that need no values: past choices, and staying after the last win.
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
        all_families, all_names, values = zip(*features(arrays, scale), strict=True)
        found.append(contrasted(arrays, values, width))
    squares = sum(np.square(own.contrasts).sum(axis=(0, 1), dtype=float) for own in found)
    sizes = np.sqrt(squares / sum((own.rivals >= 0).sum() for own in found), dtype=np.float32)
    kept = np.flatnonzero(sizes > 1e-3)
    for place, (rivals, contrasts) in enumerate(found):
        found[place] = History(rivals, contrasts.take(kept, axis=2) / sizes[kept])
    families, names = np.take(all_families, kept), np.take(all_names, kept).tolist()
    return Basis(
        names=names,
        families=np.unique(families, return_inverse=True)[1],
        personal=np.flatnonzero(np.isin(names, PERSONAL)),
        habits=np.flatnonzero((families == HABITS) | np.isin(names, WIN_STAY)),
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
