"""What a network sees before each choice on a bandit.

The inputs start with the outcome of the previous trial, and are zero on the first:

    reward      the reward of the choice as 2r - 1, or 0 if it was not shown
    choice      one indicator for each arm

Those groups of the context follow that the network's settings name in `sees`, in this order:

    shown       each arm's previous reward as 2r - 1 under complete feedback, and otherwise 0
    feedback    two indicators: the previous trial's feedback was complete, or there was none
    offers      one indicator for each arm: it is on offer now
    start       this trial starts a block, for a state that is carried from block to block
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

# A trial's feedback. PADDING is no trial, and fills a short game up to the length of the others.
PADDING, NONE, PARTIAL, COMPLETE = range(-1, 3)

GROUPS = "shown", "feedback", "offers", "start"


def input_count(arms: int, sees: Sequence[str]) -> int:
    """The number of inputs."""
    sizes = dict(zip(GROUPS, (arms, 2, arms, 1), strict=True))
    return 1 + arms + sum(sizes[group] for group in sees)


def feedback_of(arrays: Any) -> np.ndarray:
    """The feedback of each row of `Trials.arrays`. A missed trial has none."""
    seen = np.where(np.isnan(arrays.reward), NONE, PARTIAL)
    return np.where(arrays.complete, COMPLETE, seen).astype(np.int8)


def needed(offered: np.ndarray, feedback: np.ndarray) -> tuple[str, ...]:
    """The groups that a network must see to know all that a player of these trials knows."""
    real = feedback != PADDING
    calls = {
        "shown": (feedback == COMPLETE).any(),
        "feedback": (feedback == NONE).any() or len(np.unique(feedback[real])) > 1,
        "offers": not offered[real].all(),
    }
    return tuple(group for group, called in calls.items() if called)


def context(
    sees: Sequence[str],
    rewards: np.ndarray,
    offered: np.ndarray,
    feedback: np.ndarray,
    first: np.ndarray,
    fresh: np.ndarray,
) -> np.ndarray:
    """The inputs that do not depend on the choices, as (steps, inputs).

    Args:
        rewards: (steps, arms) on 0..1. Only those that complete feedback shows are read.
        offered: (steps, arms).
        feedback: (steps,).
        first, fresh: (steps,), whether a block starts, and whether the state starts from zero.
    """
    complete, none = (feedback == COMPLETE)[:, None], (feedback == NONE)[:, None]
    groups = {
        "shown": lambda: _previous(np.where(complete & offered, 2 * rewards - 1, 0), fresh),
        "feedback": lambda: _previous(np.hstack([complete, none]), fresh),
        "offers": lambda: offered,
        "start": lambda: first[:, None],
    }
    parts = [groups[group]() for group in GROUPS if group in sees]
    return np.hstack([np.empty((len(feedback), 0)), *parts], dtype=np.float32)


def outcomes(choice: np.ndarray, reward: np.ndarray, arms: int, fresh: np.ndarray) -> np.ndarray:
    """The (steps, 1 + arms) inputs that follow from choices and their rewards, NaN if unseen."""
    seen = np.column_stack([np.nan_to_num(2 * reward - 1), choice[:, None] == np.arange(arms)])
    return _previous(seen, fresh).astype(np.float32)


def _previous(rows: np.ndarray, fresh: np.ndarray) -> np.ndarray:
    return np.where(fresh[:, None], 0, np.roll(rows, 1, axis=0))
