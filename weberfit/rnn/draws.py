"""All the chance in a batch of games, drawn beforehand, so that torch and the kernels share it."""

from typing import NamedTuple

import numpy as np

from weberfit.rnn.settings import WEATHER, Perturbation, Settings
from weberfit.runtime.compiled.compiling import inlined, lean_kernel
from weberfit.runtime.compiled.lanes import (
    WIDTH,
    Floats,
    Words,
    bits_of,
    from_bits,
    lane_array,
    lane_numbers,
    load,
    polynomial,
    sqrt,
    store,
    to_floats,
    where,
)
from weberfit.runtime.compiled.maths import log
from weberfit.runtime.compiled.random import normals, random_words, subkey, uniforms
from weberfit.runtime.seeds import stream_key

# Polynomials in the square of a turn from -1/2 to 1/2, to 1e-5.
_SINE = (6.28305409, -41.3311229, 81.3654986, -74.4709775, 32.7689024)
_COSINE = (0.999999211, -19.7389804, 64.9286574, -85.2716215, 58.7904921, -21.0711056)


class DrawSettings(NamedTuple):
    """What is drawn, and how much of it."""

    units: int
    sensory_inputs: int  # the leading inputs, which get input noise
    noise: float
    input_noise: float
    dropout: float
    gain: float  # multiplies the activity of the units that are kept


class Draws(NamedTuple):
    """Rows run over steps and, within a step, over games."""

    noise: np.ndarray  # (rows, padded units)
    input_noise: np.ndarray  # (rows, WIDTH)
    kept: np.ndarray  # (games, padded units): the gain, or 0 for dropped and padding units
    # (arms - 1, choices x games): the arm is chosen whose log odds against arm 0 exceed its
    # threshold by most, and arm 0 if none does. Zeros make play greedy.
    thresholds: np.ndarray


def padded(count: int, multiple: int) -> int:
    """Round up to a multiple."""
    return -(-count // multiple) * multiple


def aligned_zeros(*shape: int) -> np.ndarray:
    """float32 zeros whose last axis is padded to whole lanes."""
    *leading, last = shape
    return lane_array(*leading, -(-last // WIDTH)).reshape(*leading, padded(last, WIDTH))


def draw_settings(settings: Settings, perturbation: Perturbation) -> DrawSettings:
    """The draws of a network that was trained with `settings` and now meets `perturbation`."""
    # With dropout knocked out, activity keeps the mean that it had in training.
    gain = 1.0 if perturbation.dropout else 1 - settings.dropout
    return DrawSettings(
        settings.units,
        # The previous choice is no sensory input.
        settings.inputs if settings.task == WEATHER else 1,
        perturbation.noise,
        perturbation.input_noise,
        perturbation.dropout,
        gain / (1 - settings.dropout) if settings.inverted_dropout else gain,
    )


def training_key(settings: Settings, agent: int) -> np.uint64:
    """The key of an agent's draws in training."""
    return stream_key(settings.seed, "training draws", agent)


def empty_draws(settings: Settings, size: tuple[int, int, int], *agents: int) -> Draws:
    """Room for the draws of games of this size, with a leading axis for any number of agents."""
    games, steps, choices = size
    return Draws(
        aligned_zeros(*agents, steps * games, settings.units),
        aligned_zeros(*agents, steps * games, WIDTH),
        aligned_zeros(*agents, games, settings.units),
        aligned_zeros(*agents, settings.arms - 1, choices * games),
    )


def drawn(
    settings: Settings,
    perturbation: Perturbation,
    size: tuple[int, int, int],
    key: np.uint64,
    batch: int,
    greedy: bool = False,
) -> Draws:
    """The draws of a numbered batch of games of this size."""
    draws = empty_draws(settings, size)
    draw(draws, draw_settings(settings, perturbation), key, batch)
    if greedy:
        draws.thresholds[:] = 0
    return draws


@inlined
def normal_pair(bits: Words, sd: float) -> tuple[Floats, Floats]:
    """Box and Muller's two independent normals, from 20 bits of radius and 12 of angle.

    They reach 5.4 SD, and take a third of the time of two quantiles.
    """
    radius = sqrt(-2 * sd * sd * log(to_floats(bits >> 12) * 2.0**-20 + 2.0**-21))
    turn = to_floats(bits << 20) * 2.0**-32 + 2.0**-13
    square = turn * turn
    return radius * polynomial(square, _COSINE), radius * turn * polynomial(square, _SINE)


@inlined
def fill_with_normals(matrix: np.ndarray, key: np.uint64, sd: float) -> None:
    """Write random bits in the first half, and turn each word of them into two normals.

    Two short loops overlap their iterations far better than one long one.
    """
    for at in range(0, matrix.size // 2, WIDTH):
        store(from_bits(random_words(key, at)), matrix, 0, at)
    for at in range(0, matrix.size // 2, WIDTH):
        first, second = normal_pair(bits_of(load(matrix, 0, at)), sd)
        store(first, matrix, 0, at)
        store(second, matrix, 0, matrix.size - WIDTH - at)


@lean_kernel
def draw(draws: Draws, wanted: DrawSettings, agent_key: np.uint64, batch: int) -> None:
    """Fill in the draws of an agent's numbered batch."""
    batch_key = subkey(agent_key, batch)
    lane = to_floats(lane_numbers())

    if wanted.noise > 0:
        fill_with_normals(draws.noise, subkey(batch_key, 0), wanted.noise)

    if wanted.input_noise > 0:
        key = subkey(batch_key, 1)
        spread = where(lane < wanted.sensory_inputs, wanted.input_noise, 0.0)
        for row in range(len(draws.input_noise)):
            store(spread * normals(key, row), draws.input_noise, row)

    key = subkey(batch_key, 2)
    games, width = draws.kept.shape
    for game in range(games):
        for at in range(0, width, WIDTH):
            alive = (uniforms(key, game * width + at) > wanted.dropout) & (lane + at < wanted.units)
            store(where(alive, wanted.gain, 0.0), draws.kept, game, at)

    # A threshold is arm 0's Gumbel draw minus the other arm's, which for one pair is logistic.
    key = subkey(batch_key, 3)
    others, entries = draws.thresholds.shape
    for at in range(0, entries, WIDTH):
        chance = uniforms(key, at)
        for other in range(others):
            if others == 1:
                ratio = chance / (1.0 - chance)
            else:
                ratio = log(uniforms(key, (other + 1) * entries + at)) / log(chance)
            store(log(ratio), draws.thresholds, other, at)


@lean_kernel
def draw_noise(noise: np.ndarray, sd: float, key: np.uint64, batch: int, group: int) -> None:
    """Fill a matrix with the computation noise of a group of sequences in a numbered batch."""
    fill_with_normals(noise, subkey(subkey(key, batch), group), sd)


@lean_kernel
def draw_for_all(draws: Draws, wanted: DrawSettings, keys: np.ndarray, batch: int) -> None:
    """`draw` for each agent along the leading axis."""
    noise, input_noise, kept, thresholds = draws
    for agent in range(len(keys)):
        own = Draws(noise[agent], input_noise[agent], kept[agent], thresholds[agent])
        draw(own, wanted, keys[agent], batch)
