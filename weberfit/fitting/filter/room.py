"""Where the filter for any arms keeps things. Its kernels are compiled for each set of `Slots`."""

from typing import NamedTuple

import numpy as np

from weberfit.fitting.filter.joint_lookahead import JointLookAhead
from weberfit.fitting.filter.order import most_drawn
from weberfit.fitting.filter.particles import OWN_SLOTS, PARENT
from weberfit.runtime.compiled.compiling import inlined
from weberfit.runtime.compiled.lanes import lane_array, shaped
from weberfit.simulators.models.plans import Learners, empty_plan, plan_fields

RIVAL = OWN_SLOTS  # the best other arm on offer
MEANS = RIVAL + 1  # one slot for each arm; `Slots` says where the others are
W, Y, L = range(3)  # within the slots of one drawn arm; L's diagonal is kept inverted
LIFTS, OFFSETS, SLOPES, DRAWS, NORMALS, NOISES, _VECTORS = range(7)  # rows of `Room.vectors`

_MOST_LEANING_ARMS, _MOST_LOOK_AHEAD_BYTES = 8, 2**28


class Slots(NamedTuple):
    """What a particle holds, and where. A part that is not needed takes no slots.

    Attributes:
        most_drawn: No step draws the noise of more arms.
        leans: Whether the filter can look ahead.
        reads_values: As in `Learners`.
        variances: The first slot of the arms' pending variances, or SDs while they are drawn.
        biases: Of their biases, which only a rule that reads the values needs.
        drawn: Of the arms whose noise is being drawn, one after another. Where the filter leans,
            they follow a slot that is 1 if the particle strays.
        noises: Of the noise that each arm was last given. Copies do not inherit from here on.
        targets: Of the targets of their last updates.
        heights: The slot of the message's height, and after it that of the particle's heed.
        size: How many there are.
    """

    arms: int
    most_drawn: int
    leans: bool
    reads_values: bool
    variances: int
    biases: int
    drawn: int
    noises: int
    targets: int
    heights: int
    size: int


class Room(NamedTuple):
    """What the filter works in, besides its particles.

    Attributes:
        steps: (trials,), from `order`.
        pending: (arms,), whether an arm has pending noise.
        fresh: (arms,), the arms whose noise is being drawn.
        inherited: (slots,), begins with those that a copy takes from its parent.
        plan: Of two trials, for one particle.
        vectors: (6, arms, lanes).
    """

    slots: Slots
    steps: np.ndarray
    pending: np.ndarray
    fresh: np.ndarray
    inherited: np.ndarray
    plan: np.ndarray
    vectors: np.ndarray

    @classmethod
    def of(
        cls,
        trials: np.ndarray,
        steps: np.ndarray,
        learners: Learners,
        ahead: bool,
        history: bool = False,
    ) -> "Room":
        """For these trials. It looks `ahead` only where that takes modest time and memory.

        For a `history`, particles also hold their last noises and targets.
        """
        arms, reads_values = learners.shown.shape[1], bool(learners.reads_values)
        most = most_drawn(trials.ravel(), steps)
        fits = JointLookAhead.size(len(trials), arms) <= _MOST_LOOK_AHEAD_BYTES
        leans = bool(ahead and fits and most <= _MOST_LEANING_ARMS)
        # Rounded up, so that the people of one study share their kernels.
        most = min(2 if most <= 2 else _MOST_LEANING_ARMS if leans else arms, arms)
        sizes = MEANS + arms, arms, arms * reads_values, place(most, leans), arms * history
        *starts, size = np.cumsum([*sizes, arms * (history and reads_values), 2]).tolist()
        return cls(
            # With an odd size, a slot of successive particles is spread over the whole cache.
            slots=Slots(arms, most, leans, reads_values, *starts, size | 1),  # type: ignore[call-arg]
            steps=steps,
            pending=np.zeros(arms, bool),
            fresh=np.zeros(arms, np.intp),
            inherited=np.arange(PARENT, size, dtype=np.uint32),
            plan=empty_plan(2, arms),
            vectors=lane_array(_VECTORS, arms),
        )

    def look_ahead(self, trials: int) -> JointLookAhead | None:
        """Room for the messages. Without them, kernels are compiled in much less time."""
        return JointLookAhead.of(trials, self.slots.arms) if self.slots.leans else None

    def particle_shape(self, learners: Learners) -> tuple[int, int]:
        """A particle's slots, and the cells of its memory."""
        return self.slots.size, learners.memory.shape[1] * self.slots.reads_values


@inlined
def shaped_room(room: Room, slots: Slots) -> Room:
    """The same room, for a kernel to which its `slots` are constants."""
    plan, vectors = (
        shaped(room.plan, (plan_fields(slots.arms),)),
        shaped(room.vectors, (slots.arms,)),
    )
    return Room(slots, room.steps, room.pending, room.fresh, room.inherited, plan, vectors)


@inlined
def place(row: int, leaning: bool) -> int:
    """Where the slots of the drawn arm in this row begin, counted from `Slots.drawn`."""
    return 1 + L * row + row * (row + 1) // 2 if leaning else row
