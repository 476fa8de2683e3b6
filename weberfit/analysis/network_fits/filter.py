"""A particle filter on a frozen network's hidden state. Each lane has its own noise and gain.

The network is fed the player's own choices and rewards. Each particle takes its own computation
noise, and is weighted by the probability of the choice that was made, so the product of the mean
weights is an unbiased estimate of the likelihood. Particles come in pairs with opposite noise,
which halves the random numbers and cancels most of the error in the cloud's mean.
"""

from concurrent.futures import CancelledError
from typing import Any, NamedTuple

import numpy as np

from weberfit.fitting.filter.likelihood import Estimates
from weberfit.fitting.filter.particles import (
    DIFFICULTY,
    OWN_SLOTS,
    PARENT,
    WEIGHT,
    Particles,
    level,
    resample_worn,
    some_of,
)
from weberfit.rnn.draws import aligned_zeros, fill_with_normals, padded
from weberfit.rnn.fused import abreast
from weberfit.rnn.fused.cells import cell_of
from weberfit.rnn.recorded import Choices, checked
from weberfit.rnn.settings import Settings
from weberfit.rnn.weights import Weights
from weberfit.runtime.compiled.compiling import inlined, lean_kernel
from weberfit.runtime.compiled.lanes import (
    WIDTH,
    Floats,
    floats,
    lane_array,
    lane_bits,
    load,
    lowest_bit,
    minimum,
    store,
    where,
)
from weberfit.runtime.compiled.maths import LOG_TINY, exp, log
from weberfit.runtime.compiled.random import subkey
from weberfit.runtime.errors import WeberfitError
from weberfit.runtime.jobs.threads import stop_signal
from weberfit.runtime.seeds import next_key

PARAMETERS = "noise", "gain"

_NEGLIGIBLE_WEIGHT = 1e-10  # a smaller one could turn into a denormal number, which is slow


class NetworkLikelihood(NamedTuple):
    """One player's choices under one network, for draws of the `PARAMETERS`."""

    settings: Settings
    weights: Weights
    scaled_noise: bool
    choices: Choices

    @property
    def trials(self) -> np.ndarray:
        """The table's rows on which the network takes a step."""
        return self.choices.rows

    @property
    def scored(self) -> int:
        """How many choices are scored."""
        return int(self.choices.scored.sum())

    def filter(self) -> "NetworkFilter":
        """A filter of its own for one thread."""
        return NetworkFilter(self)


class _Room(NamedTuple):
    """What 16 filters work in.

    Attributes:
        parameters: (2, lanes), each one's noise and gain.
        noise: (1, units x lanes, padded), that of one particle's step.
        scores: (steps, lanes), the log probability of each choice given those before it.
    """

    units: int
    parameters: np.ndarray
    noise: np.ndarray
    scores: np.ndarray


class NetworkFilter:
    """A likelihood with the memory that it works in, for one thread to use again and again."""

    rare_paths = False  # The sampler may set this, but no path here is favoured.

    def __init__(self, likelihood: NetworkLikelihood) -> None:
        self._settings = settings = likelihood.settings
        self._choices, self._stop = checked(settings, likelihood.choices), stop_signal()
        self._cell = cell_of(settings, likelihood.scaled_noise)
        self._matrix = abreast.matrix_of(likelihood.weights, settings)
        noise = aligned_zeros(1, padded(settings.units, 2) * WIDTH)
        self._room = _Room(settings.units, lane_array(2), noise, lane_array(len(likelihood.trials)))
        self._make_room(32)

    def run(self, values: np.ndarray, particles: np.ndarray, rng: np.random.Generator) -> Estimates:
        """Score (draws, `PARAMETERS`), with an even number of `particles` for each 16 draws."""
        by_sequence = np.empty((len(particles) * WIDTH, len(self._choices.starts) - 1))
        difficulty = np.empty(len(by_sequence))
        for batch, count in enumerate(particles.tolist()):
            own = slice(batch * WIDTH, (batch + 1) * WIDTH)
            scores = self.by_step(values[own], count, rng)
            by_sequence[own] = np.add.reduceat(scores, self._choices.starts[:-1]).T
            difficulty[own] = self._particles.lanes[DIFFICULTY]
        return Estimates(
            by_sequence[: len(values)], difficulty[: len(values)], bool(values[:, 0].any())
        )

    def by_step(self, values: np.ndarray, particles: int, rng: np.random.Generator) -> np.ndarray:
        """(steps, 16): each choice's log probability under up to 16 draws; 0 if it is unscored."""
        if self._stop[0]:
            raise CancelledError
        room, count = self._room, particles if values[:, 0].any() else 1
        if count > len(self._particles.cloud):
            self._make_room(count)
        room.parameters[:] = np.resize(values, (WIDTH, len(PARAMETERS))).T
        network = self._cell, self._matrix, self._activity
        _filter(*network, self._choices, self._particles, count, room, next_key(rng))
        if not np.isfinite(room.scores).all():
            raise WeberfitError("the network's activity grew without bound")
        return room.scores.astype(float)

    def _make_room(self, count: int) -> None:
        self._particles = Particles.of(count, OWN_SLOTS)
        self._activity = abreast.empty_activity(self._settings, count + 1)


@lean_kernel
def _filter(
    cell: Any,
    matrix: Any,
    activity: Any,
    choices: Choices,
    largest: Particles,
    count: int,
    room: _Room,
    key: np.uint64,
) -> None:
    """Write `room.scores`. Particle i's activity is in row `_row(i, turn, count)`."""
    particles = some_of(largest, count, OWN_SLOTS)
    cloud, gain = particles.cloud, load(room.parameters, 1)
    store(floats(0), particles.lanes, DIFFICULTY)
    for sequence in range(len(choices.starts) - 1):
        level(cloud)
        _clear(activity, count + 1, room.units)
        turn = 0
        for step in range(choices.starts[sequence], choices.starts[sequence + 1]):
            stream, mass = subkey(key, step), floats(0)
            for i in range(count):
                row, next_row = _row(i, turn, count), _row(i - 1, turn, count)
                _feed(activity, row, room.units, choices.inputs[step])
                _draw_noise(room, i, subkey(stream, i + 1))
                abreast.step(cell, matrix, activity, room.noise[0], row, next_row)
                if choices.scored[step]:
                    chance = _chance(matrix, activity, next_row, choices, step, gain)
                    store(load(cloud, i, WEIGHT) * chance, cloud, i, WEIGHT)
                    mass += load(cloud, i, WEIGHT)
            turn = _row(-1, turn, count)
            if choices.scored[step]:
                store(where(mass > 0, log(mass), np.nan), room.scores, step)
                resample_worn(particles, _normalise(cloud, mass), (PARENT,), stream)
                _inherit(cloud, activity, turn, room.units)


@inlined
def _row(particle: int, turn: int, count: int) -> int:
    """Rows form a ring with one to spare: each particle steps into the one that the last left."""
    row = particle + turn
    return row + count + 1 if row < 0 else row - count - 1 if row > count else row


@inlined
def _clear(activity: Any, rows: int, units: int) -> None:
    for row in range(rows):
        for at in range(0, units * WIDTH, WIDTH):
            store(floats(0), activity.states, row, at)
        for at in range(0, activity.memory.shape[1], WIDTH):
            store(floats(0), activity.memory, row, at)


@inlined
def _feed(activity: Any, row: int, units: int, inputs: np.ndarray) -> None:
    for place in range(len(inputs)):
        store(floats(inputs[place]), activity.states, row, (units + place) * WIDTH)


@inlined
def _draw_noise(room: _Room, particle: int, key: np.uint64) -> None:
    """An odd particle takes the opposite of the noise of the one before it."""
    scale = floats(-1)
    if particle % 2 == 0:
        fill_with_normals(room.noise, key, 1.0)
        scale = load(room.parameters, 0)
    for at in range(0, room.units * WIDTH, WIDTH):
        store(scale * load(room.noise, 0, at), room.noise, 0, at)


@inlined
def _chance(
    matrix: Any, activity: Any, row: int, choices: Choices, step: int, gain: Floats
) -> Floats:
    """The softmax probability of this step's choice among the arms on offer."""
    choice = np.intp(choices.choice[step])
    own, odds = abreast.logit(matrix, activity, row, choice), floats(1)
    for arm in range(choices.offered.shape[1]):
        if arm != choice and choices.offered[step, arm]:
            lead = gain * (abreast.logit(matrix, activity, row, arm) - own)
            odds += exp(minimum(-LOG_TINY, lead)) + 0 * lead  # which keeps any NaN
    return 1 / odds


@inlined
def _normalise(cloud: np.ndarray, mass: Floats) -> Floats:
    """Divide the weights by their sum, and return the sum of their squares."""
    scale, squares = 1 / mass, floats(0)
    for i in range(len(cloud)):
        weight = load(cloud, i, WEIGHT) * scale
        weight = where(weight > _NEGLIGIBLE_WEIGHT, weight, 0)
        store(weight, cloud, i, WEIGHT)
        squares += weight * weight
    return squares


@inlined
def _inherit(cloud: np.ndarray, activity: Any, turn: int, units: int) -> None:
    """Give each copy that resampling has made the activity of its parent, which stayed put."""
    count = len(cloud)
    for i in range(count):
        copies = lane_bits(abs(load(cloud, i, PARENT) - i) > 0)
        row = np.uint64(_row(i, turn, count))
        while copies:
            lane, copies = lowest_bit(copies), copies & (copies - 1)
            parent = np.uint64(_row(int(cloud[i, PARENT, lane]), turn, count))
            _copy_lane(activity.states, parent, row, lane, units)
            _copy_lane(activity.memory, parent, row, lane, activity.memory.shape[1] // WIDTH)
        store(floats(i), cloud, i, PARENT)


@inlined
def _copy_lane(rows: np.ndarray, source: int, target: int, lane: int, units: int) -> None:
    for unit in range(units):
        at = np.uint64(unit * WIDTH) + lane
        rows[target, at] = rows[source, at]
