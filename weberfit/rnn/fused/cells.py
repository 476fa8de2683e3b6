"""The cells' equations and their derivatives, on lanes.

This restates `rnn.torch.network`, and the tests hold it to autograd. A lane may hold 16 units of
one game, or one unit in 16 games. An error is the derivative of the loss by something.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from weberfit.rnn.settings import RELU_CEILING, Settings
from weberfit.runtime.compiled.compiling import inlined
from weberfit.runtime.compiled.lanes import Floats, load, maximum, minimum, polynomial, store, where

# A minimax rational function in x², good to float32's rounding up to where tanh is 1.
_TANH_REACH = 8.5
_TANH_ABOVE = (1.0, 0.134125025, 0.00353314704, 2.12368389e-05, 1.42500883e-08)
_TANH_BELOW = (1.0, 0.467458262, 0.0260193905, 0.000334743715, 8.13717543e-07)

FLUSH = 2.0**-40


# A kernel is compiled for the type of its cell, and so holds no other's equations.
class Elman(NamedTuple):
    """It has one block of drives, and no gates."""

    scaled_noise: bool
    relu: bool


class Gru(NamedTuple):
    """Its blocks are reset, keep, and the new value's drive from the units and from the rest."""

    scaled_noise: bool


class Lstm(NamedTuple):
    """Its blocks are write, keep, new and show."""

    scaled_noise: bool


Cell = Elman | Gru | Lstm


class Activity(NamedTuple):
    """A network's course, with a row for each step."""

    # The units before the step, then the step's inputs, then a 1, so that one product with the
    # weights gives the whole drive.
    states: np.ndarray
    memory: np.ndarray  # an LSTM's, before the step
    drives: np.ndarray  # in blocks, end to end; the backward pass puts their errors in their place
    block: int  # the columns in each
    gates: np.ndarray  # in blocks of whole lanes; it may be the same array if the drives' are whole
    width: int  # the columns in each of those


class Place(NamedTuple):
    """A lane at one step."""

    row: int
    next_row: int
    at: int  # the lane's first column
    game: int  # the row of what is kept for a game rather than for a step


def cell_of(settings: Settings, scaled_noise: bool) -> Cell:
    """What picks the equations of a network with these settings."""
    if settings.cell == "elman":
        return Elman(scaled_noise, settings.nonlinearity == "relu")
    return Gru(scaled_noise) if settings.cell == "gru" else Lstm(scaled_noise)


@inlined
def tanh(x: Floats) -> Floats:
    """The hyperbolic tangent, to 4e-7."""
    x = minimum(_TANH_REACH, maximum(-_TANH_REACH, x))
    square = x * x
    return x * polynomial(square, _TANH_ABOVE) / polynomial(square, _TANH_BELOW)


@inlined
def sigmoid(x: Floats) -> Floats:
    """The logistic function, to an absolute 2e-7."""
    return 0.5 + 0.5 * tanh(0.5 * x)


@inlined
def flushed(x: Floats) -> Floats:
    """Round away what is under 1e-19, before it turns into denormal numbers, which are slow."""
    return x + FLUSH - FLUSH


@inlined
def perturbed(value: Floats, previous: Floats, noise: Floats, scaled: bool) -> Floats:
    """The value with its noise, which if `scaled` grows with the step from the previous one."""
    if scaled:
        noise *= abs(value - previous)
    return value + noise


@inlined
def _activate(drive: Floats, relu: bool) -> Floats:
    return minimum(RELU_CEILING, maximum(0.0, drive)) if relu else tanh(drive)


@inlined
def elman(drive: Floats, previous: Floats, noise: Floats, relu: bool, scaled: bool) -> tuple:
    """The output without the noise, and with it."""
    return _activate(drive, relu), _activate(perturbed(drive, previous, noise, scaled), relu)


@inlined
def gru(reset: Floats, keep: Floats, inner: Floats, outer: Floats, previous: Floats) -> tuple:
    """From the drives, the gates reset, keep and new, and the output before its noise."""
    reset, keep = sigmoid(reset), sigmoid(keep)
    new = tanh(outer + reset * inner)
    return reset, keep, new, new + keep * (previous - new)


@inlined
def lstm(write: Floats, keep: Floats, new: Floats, show: Floats, memory: Floats) -> tuple:
    """From the drives, the four gates, the next memory, and the output before its noise."""
    write, keep, new, show = sigmoid(write), sigmoid(keep), tanh(new), sigmoid(show)
    memory = flushed(keep * memory + write * new)
    return write, keep, new, show, memory, show * tanh(memory)


@inlined
def _load_blocks(rows: np.ndarray, block: int, place: Place) -> tuple:
    row, at = place.row, place.at
    first, second = load(rows, row, at), load(rows, row, at + block)
    return first, second, load(rows, row, at + 2 * block), load(rows, row, at + 3 * block)


@inlined
def _store_blocks(values: tuple, rows: np.ndarray, block: int, place: Place) -> None:
    store(values[0], rows, place.row, place.at)
    store(values[1], rows, place.row, place.at + block)
    store(values[2], rows, place.row, place.at + 2 * block)
    store(values[3], rows, place.row, place.at + 3 * block)


@inlined
def _store_errors(errors: tuple, activity: Activity, place: Place) -> None:
    a, b, c, d = errors
    errors = flushed(a), flushed(b), flushed(c), flushed(d)
    _store_blocks(errors, activity.drives, activity.block, place)


def _by_cell(implementations: dict[type, Callable[..., Any]]) -> Callable[..., Any]:
    """A function for kernels that is the implementation for the type of its first argument."""

    def chosen(cell: Any, *arguments: Any) -> Any:
        return implementations[type(cell)](cell, *arguments)

    @overload(chosen, {"forceinline": True}, strict=False)
    def choose(cell: Any, *arguments: Any) -> Any:
        implementation = implementations[cell.instance_class]
        return lambda cell, *arguments: implementation(cell, *arguments)

    return chosen


@inlined
def _fire_elman(cell: Elman, activity: Activity, noise: Floats, place: Place) -> tuple:
    drive = load(activity.drives, place.row, place.at)
    previous = load(activity.states, place.row, place.at)
    return elman(drive, previous, noise, cell.relu, cell.scaled_noise)


@inlined
def _fire_gru(cell: Gru, activity: Activity, noise: Floats, place: Place) -> tuple:
    reset, keep, inner, outer = _load_blocks(activity.drives, activity.block, place)
    previous = load(activity.states, place.row, place.at)
    reset, keep, new, output = gru(reset, keep, inner, outer, previous)
    _store_blocks((reset, keep, inner, new), activity.gates, activity.width, place)
    return output, perturbed(output, previous, noise, cell.scaled_noise)


@inlined
def _fire_lstm(cell: Lstm, activity: Activity, noise: Floats, place: Place) -> tuple:
    write, keep, new, show = _load_blocks(activity.drives, activity.block, place)
    memory = load(activity.memory, place.row, place.at)
    write, keep, new, show, memory, output = lstm(write, keep, new, show, memory)
    _store_blocks((write, keep, new, show), activity.gates, activity.width, place)
    store(memory, activity.memory, place.next_row, place.at)
    previous = load(activity.states, place.row, place.at)
    return output, perturbed(output, previous, noise, cell.scaled_noise)


# fire(cell, activity, noise, place): from the drives, the output without its noise and with it.
fire = _by_cell({Elman: _fire_elman, Gru: _fire_gru, Lstm: _fire_lstm})


@inlined
def _pass_back_elman(
    cell: Elman, activity: Activity, error: Floats, gain: Floats, carried: np.ndarray, place: Place
) -> None:
    state = load(activity.states, place.next_row, place.at)
    # A gain is 0, for a unit without activity, or at least 1.
    slope = gain - state * (state / maximum(gain, 1.0))
    if cell.relu:
        slope = where((state > 0.0) & (state < gain * RELU_CEILING), gain, 0.0)
    store(error * slope + FLUSH - FLUSH, activity.drives, place.row, place.at)


@inlined
def _pass_back_gru(
    cell: Gru, activity: Activity, error: Floats, gain: Floats, carried: np.ndarray, place: Place
) -> None:
    reset, keep, inner, new = _load_blocks(activity.gates, activity.width, place)
    error = gain * (error + load(carried, place.game, place.at))
    store(flushed(error * keep), carried, place.game, place.at)
    by_new = error * (1.0 - keep)
    by_outer = by_new * (1.0 - new * new)
    by_inner = by_outer * reset
    by_keep = by_new * keep * (load(activity.states, place.row, place.at) - new)
    _store_errors((by_inner * inner * (1.0 - reset), by_keep, by_inner, by_outer), activity, place)


@inlined
def _pass_back_lstm(
    cell: Lstm, activity: Activity, error: Floats, gain: Floats, carried: np.ndarray, place: Place
) -> None:
    write, keep, new, show = _load_blocks(activity.gates, activity.width, place)
    shown, by_shown = tanh(load(activity.memory, place.next_row, place.at)), gain * error * show
    by_memory = by_shown * (1.0 - shown * shown) + load(carried, place.game, place.at)
    by_written, by_kept = by_memory * write, by_memory * keep
    store(flushed(by_kept), carried, place.game, place.at)
    errors = (
        by_written * new * (1.0 - write),
        by_kept * load(activity.memory, place.row, place.at) * (1.0 - keep),
        by_written * (1.0 - new * new),
        by_shown * shown * (1.0 - show),
    )
    _store_errors(errors, activity, place)


# pass_back(cell, activity, error, gain, carried, place): store the drives' errors, given that of
# the next state, which was the output times `gain`. `carried` holds the error that reaches the
# step before by no weight, and starts at zero. No gradient flows through the size of the noise.
# A block's last lane may spill zeros into the next block, so take the lanes from last to first.
pass_back = _by_cell({Elman: _pass_back_elman, Gru: _pass_back_gru, Lstm: _pass_back_lstm})
