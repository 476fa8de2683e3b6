"""Recorded choices in the form in which networks are trained and scored on them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from weberfit.rnn import inputs
from weberfit.rnn.settings import Settings
from weberfit.runtime.errors import WeberfitError

_UPDATES_A_STRETCH = 25


class Choices(NamedTuple):
    """Sequences of any lengths, end to end. A network's state is zero at the start of each."""

    inputs: np.ndarray  # (steps, inputs), float32: what is seen before the choice
    choice: np.ndarray  # (steps,), int8
    scored: np.ndarray  # (steps,), bool
    offered: np.ndarray  # (steps, arms), bool
    starts: np.ndarray  # (sequences + 1,), int64: each one's first step, and the end of the last
    rows: np.ndarray  # (steps,), int64: the rows of the trial table
    held_out: np.ndarray  # (sequences,), bool: never trained on, but used to choose when to stop

    def take(self, sequences: Any) -> "Choices":
        """The sequences with these numbers, or under this mask."""
        numbers = np.arange(len(self.held_out))[sequences]
        lengths = np.diff(self.starts)[numbers]
        starts = np.r_[0, lengths.cumsum()]
        steps = np.arange(starts[-1]) + np.repeat(self.starts[numbers] - starts[:-1], lengths)
        by_step = (field[steps] for field in self[:4])
        return Choices._make([*by_step, starts, self.rows[steps], self.held_out[numbers]])

    def mean_score(self, log_probabilities: np.ndarray) -> float:
        """The mean log probability of the scored choices, given each arm's on every step."""
        steps = np.flatnonzero(self.scored)
        return float(log_probabilities[steps, self.choice[steps]].mean(dtype=float))


def recorded_choices(settings: Settings, arrays: Any, fresh: np.ndarray) -> Choices:
    """The answered trials of `Trials.arrays`, as a network with these settings sees them.

    `fresh` marks the rows at which the state starts from zero. Forced trials are not scored.
    """
    if arrays.arms != settings.arms:
        raise WeberfitError(
            f"These networks have {settings.arms} arms, and the data have {arrays.arms}. "
            "Give networks that were trained with as many."
        )
    rows = np.flatnonzero(arrays.choice >= 0)
    # A block or a sequence whose first trial was missed starts at its first answer.
    first, fresh = (np.diff(mask.cumsum()[rows], prepend=-1) > 0 for mask in (arrays.first, fresh))
    choice, offered, feedback = (
        arrays.choice[rows],
        arrays.offered[rows],
        inputs.feedback_of(arrays),
    )
    seen = (
        inputs.outcomes(choice, arrays.reward[rows], settings.arms, fresh),
        inputs.context(settings.sees, arrays.shown[rows], offered, feedback[rows], first, fresh),
    )
    starts, held_out = np.r_[np.flatnonzero(fresh), len(rows)], np.zeros(fresh.sum(), bool)
    return Choices(np.hstack(seen), choice, ~arrays.forced[rows], offered, starts, rows, held_out)


def joined(parts: Sequence[Choices]) -> Choices:
    """The sequences of all the parts."""
    whole = Choices(*map(np.concatenate, zip(*parts, strict=True)))
    lengths = np.concatenate([np.diff(part.starts) for part in parts])
    return whole._replace(starts=np.r_[0, lengths.cumsum()])


def checked(settings: Settings, choices: Choices) -> Choices:
    """The choices as kernels need them, which check no bounds."""
    kinds = np.float32, np.int8, bool, bool, np.int64, np.int64, bool
    choices = Choices(*(np.require(*pair, ["C", "W"]) for pair in zip(choices, kinds, strict=True)))
    steps, starts = len(choices.choice), choices.starts
    shapes = (steps, settings.inputs), (steps,), (steps,), (steps, settings.arms)
    if not (
        tuple(field.shape for field in choices[:4]) == shapes
        and starts.shape == (len(choices.held_out) + 1,)
        and (starts[0], starts[-1]) == (0, steps)
        and (np.diff(starts) > 0).all()
        and ((choices.choice >= 0) & (choices.choice < settings.arms)).all()
        and choices.offered[np.arange(steps), choices.choice].all()
        and np.isfinite(choices.inputs).all()
    ):
        raise WeberfitError(
            f"These choices do not suit a network of {settings.inputs} inputs and {settings.arms} "
            "arms. Make them with recorded_choices, under the network's settings."
        )
    return choices


def minibatches(
    settings: Settings, choices: Choices, rng: np.random.Generator, done: int = 0
) -> Iterator[tuple[range, np.ndarray]]:
    """Stretches of updates, with the (updates, batch) sequences of each, the longest first."""
    trained, lengths = np.flatnonzero(~choices.held_out), np.diff(choices.starts)
    batch = min(settings.batch, len(trained))
    in_a_pass = len(trained) // batch
    for start in range(done, settings.updates, _UPDATES_A_STRETCH):
        updates = range(start, min(start + _UPDATES_A_STRETCH, settings.updates))
        passes = np.tile(trained, (-(-_UPDATES_A_STRETCH // in_a_pass), 1))
        batches = rng.permuted(passes, axis=1)[:, : in_a_pass * batch].reshape(-1, batch)
        batches = batches[: len(updates)]
        yield updates, np.take_along_axis(batches, np.argsort(-lengths[batches], 1, "stable"), 1)
