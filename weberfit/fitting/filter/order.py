"""The order in which the filter takes a person's trials, and when it draws each arm's noise.

Once a rule has been planned, trials that share no arm can change places. Interleaved pairs are
taken one pair after another, so that resampling for one does not thin out the values of the others.
The particles that a transfer phase needs then add up over the pairs, and do not multiply.
A choice without feedback is scored as soon as its arms have stopped learning, while resampling can
still act on it.
"""

import numpy as np

from weberfit.runtime.compiled.compiling import brief_kernel
from weberfit.simulators.models.rules import is_offered

STEP = np.dtype([("trial", np.intp), ("draws_all", np.bool_)], align=True)

_LONG_RUN = 3  # trials of one offer, after which its noise does not wait for the next such offer


def as_played(trials: np.ndarray, draws_all: bool) -> np.ndarray:
    """A `STEP` for each trial. With `draws_all`, no noise waits for its arm to be on offer."""
    steps = np.empty(len(trials), STEP)
    steps["trial"], steps["draws_all"] = np.arange(len(trials)), draws_all
    return steps


def offer_by_offer(trials: np.ndarray) -> np.ndarray:
    """Steps that gather each offer's trials, within stretches where offers are equal or apart."""
    flat, steps = trials.ravel(), as_played(trials, False)
    groups, leaders = np.empty(len(flat), np.intp), np.empty(64, np.intp)
    _number_groups(flat["offered_"], flat["first"], leaders, groups)
    order = groups.argsort(kind="stable")
    places, updated = np.empty(len(flat), np.intp), np.empty(64, np.intp)
    _bring_forward(flat[order], updated, places)
    steps["trial"] = order = order[places.argsort(kind="stable")]
    groups, taught = groups[order], flat["feedback"][order]
    ends_a_run = (
        taught & (np.bincount(groups)[groups] >= _LONG_RUN) & (groups != np.roll(groups, -1))
    )
    steps["draws_all"][1:] = ends_a_run[:-1]
    return steps


@brief_kernel
def most_drawn(trials: np.ndarray, steps: np.ndarray) -> int:
    """The most arms whose noise any step can draw."""
    pending, most = np.uint64(0), 0
    for step in steps:
        trial = trials[step.trial]
        drawn, count = pending if step.draws_all else pending & trial.offered_, 0
        pending = (pending ^ drawn) | (trial.offered_ if trial.feedback else np.uint64(0))
        while drawn:
            drawn, count = drawn & (drawn - np.uint64(1)), count + 1
        most = max(most, count)
    return most


@brief_kernel
def _number_groups(
    offers: np.ndarray, first: np.ndarray, leaders: np.ndarray, groups: np.ndarray
) -> None:
    """Give each trial the place of its group's first trial. `leaders` are those of the stretch."""
    count = 0
    for t in range(len(offers)):
        groups[t], count = t, 0 if first[t] else count
        for leader in leaders[:count]:
            if offers[leader] == offers[t]:
                groups[t] = leader
            elif offers[leader] & offers[t]:
                count = 0
        if groups[t] == t:
            leaders[count], count = t, count + 1


@brief_kernel
def _bring_forward(trials: np.ndarray, updated: np.ndarray, places: np.ndarray) -> None:
    """Give a trial without feedback the place of the last one that `updated` any of its arms."""
    for t, trial in enumerate(trials):
        places[t] = t if trial.feedback or trial.first else 0
        for arm in range(len(updated)):
            if trial.first or (trial.feedback and is_offered(trial, arm)):
                updated[arm] = t
            if is_offered(trial, arm):
                places[t] = max(places[t], updated[arm])
