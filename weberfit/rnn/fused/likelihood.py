"""The likelihood of recorded choices, its gradient and AdamW, on 16 sequences at a time.

This restates `rnn.torch.likelihood`, and the tests hold it to its results. Rows are steps, and
hold lanes as in `abreast`.
"""

import math
from typing import NamedTuple

import numpy as np

from weberfit.rnn.draws import draw_noise
from weberfit.rnn.fused import abreast
from weberfit.rnn.fused.cells import FLUSH, Activity, Cell, Place, flushed, pass_back
from weberfit.rnn.fused.matrix import Matrix, transpose
from weberfit.rnn.fused.tiles import clear, span
from weberfit.rnn.recorded import Choices
from weberfit.rnn.settings import ADAM_DECAYS, ADAM_EPSILON, AVERAGING, GRADIENT_CEILING
from weberfit.runtime.compiled.compiling import lean_kernel
from weberfit.runtime.compiled.lanes import (
    WIDTH,
    floats,
    load,
    maximum,
    sqrt,
    store,
    total,
    where,
)
from weberfit.runtime.compiled.maths import exp, log

_ROWS_IN_CACHE = 64


class Trace(NamedTuple):
    """A network's course through a group of up to 16 sequences."""

    activity: Activity
    noise: np.ndarray  # a lane a unit; one row of zeros if there is no noise
    # A lane an arm: first 0, or minus infinity if it is not on offer; then its log probability;
    # then the error of its logit.
    arms: np.ndarray
    targets: np.ndarray  # one lane: the choice, or -1 if none is scored


class Backward(NamedTuple):
    """Room for the backward pass. An error is the derivative of the loss by something."""

    state_errors: np.ndarray  # one row, with a lane a unit: through the later step's drives
    carried: np.ndarray  # likewise, for `pass_back`
    transposed: np.ndarray  # (gates x units, units): W's transpose
    gradient: np.ndarray  # shaped like the weights


class Optimiser(NamedTuple):
    """AdamW and the penalty. The arrays are shaped like the weights."""

    learning_rate: float
    weight_decay: float
    l1: float
    mean: np.ndarray
    mean_square: np.ndarray
    average: np.ndarray  # of the weights
    trained: np.ndarray  # 1 for a weight, 0 for padding


class Learner(NamedTuple):
    """A network in training, with all the room that an update needs."""

    matrix: Matrix
    optimiser: Optimiser
    trace: Trace
    backward: Backward


class Noise(NamedTuple):
    """The computation noise, and the key of its draws."""

    sd: float
    key: np.uint64


@lean_kernel
def _present(matrix: Matrix, choices: Choices, group: np.ndarray, trace: Trace) -> int:
    """Lay a group of sequences out in the lanes, and return the length of the longest."""
    steps, states = 0, trace.activity.states
    for sequence in group:
        steps = max(steps, choices.starts[sequence + 1] - choices.starts[sequence])
    for step in range(steps):
        for source in range(matrix.units, matrix.units + matrix.inputs):
            store(floats(0), states, step, source * WIDTH)
        for arm in range(matrix.arms):
            store(floats(0), trace.arms, step, arm * WIDTH)
        store(floats(-1), trace.targets, step)
    # In stretches, so that the rows stay in the cache for all the lanes.
    for start in range(0, steps, _ROWS_IN_CACHE):
        for lane in range(len(group)):
            first = choices.starts[group[lane]]
            stop = min(start + _ROWS_IN_CACHE, choices.starts[group[lane] + 1] - first)
            rows, origin = range(np.uintp(start), np.uintp(max(start, stop))), np.uintp(first)
            for k in range(matrix.inputs):
                column = np.uintp((matrix.units + k) * WIDTH + lane)
                for row in rows:
                    states[row, column] = choices.inputs[origin + row, k]
            for arm in range(matrix.arms):
                for row in rows:
                    if not choices.offered[origin + row, arm]:
                        trace.arms[row, arm * WIDTH + lane] = -np.inf
            for row in rows:
                scored = choices.scored[origin + row]
                trace.targets[row, lane] = choices.choice[origin + row] if scored else -1
    return steps


@lean_kernel
def _forward(cell: Cell, matrix: Matrix, trace: Trace, steps: int) -> None:
    """Run the group, and store each arm's log probability."""
    arms = trace.arms
    for row in range(steps):
        noise = trace.noise[min(row, len(trace.noise) - 1)]
        abreast.step(cell, matrix, trace.activity, noise, row, row + 1)
        top, mass = floats(-np.inf), floats(0)
        for arm in range(matrix.arms):
            logit = load(arms, row, arm * WIDTH) + abreast.logit(
                matrix, trace.activity, row + 1, arm
            )
            store(logit, arms, row, arm * WIDTH)
            top = maximum(top, logit)
        for at in range(0, matrix.arms * WIDTH, WIDTH):
            mass += exp(load(arms, row, at) - top)
        for at in range(0, matrix.arms * WIDTH, WIDTH):
            store(load(arms, row, at) - top - log(mass), arms, row, at)


@lean_kernel
def _backward(cell: Cell, learner: Learner, steps: int) -> tuple[float, float]:
    """Store the group's errors, and return its summed log probability and its scored choices."""
    matrix, trace, backward = learner.matrix, learner.trace, learner.backward
    errors, score, scored = backward.state_errors, floats(0), floats(0)
    clear(backward.carried)
    for row in range(steps - 1, -1, -1):
        target = load(trace.targets, row)
        scored += where(target > -0.5, 1.0, 0.0)
        for arm in range(matrix.arms):
            log_p, chosen = load(trace.arms, row, arm * WIDTH), abs(target - arm) < 0.5
            score += where(chosen, log_p, 0.0)
            error = where(target > -0.5, exp(log_p) - where(chosen, 1.0, 0.0), 0.0)
            store(flushed(error), trace.arms, row, arm * WIDTH)
        # The last step drives no later one.
        later = span(0, matrix.gates * matrix.units if row < steps - 1 else 0)
        drives, units = trace.activity.drives, span(0, matrix.units)
        abreast.multiply(errors, np.intp(0), drives, row + 1, backward.transposed, later, units)
        for unit in range(matrix.units):
            error = load(errors, 0, unit * WIDTH)
            for arm in range(matrix.arms):
                weight = matrix.values[np.uintp(matrix.output + arm), np.uintp(unit)]
                error += weight * load(trace.arms, row, arm * WIDTH)
            place = Place(row, row + 1, unit * WIDTH, 0)
            pass_back(cell, trace.activity, error, floats(1), backward.carried, place)
    return total(score), total(scored)


@lean_kernel
def _add_gradient(learner: Learner, steps: int) -> None:
    matrix, gradient, trace = learner.matrix, learner.backward.gradient, learner.trace
    states, errors = trace.activity.states, trace.activity.drives[:steps]
    # No two tiles may add to the same weight.
    first_input = matrix.units - matrix.units % abreast.TILE_SOURCES
    sources = matrix.units + matrix.inputs + 1
    driven, columns = span(0, matrix.gates * matrix.units), span(0, matrix.blocks * matrix.units)
    abreast.add_outer_products(gradient, states, errors, span(0, first_input), driven)
    abreast.add_outer_products(gradient, states, errors, span(first_input, sources), columns)
    output, arms, units = gradient[matrix.output :], span(0, matrix.arms), span(0, matrix.units)
    abreast.add_outer_products(output, trace.arms, states[1 : steps + 1], arms, units)


@lean_kernel
def _descend(learner: Learner, share: float, update: int) -> None:
    """Scale the gradient by `share`, add the L1 penalty's, clip it, and take a step of AdamW."""
    matrix, optimiser, gradients = learner.matrix, learner.optimiser, learner.backward.gradient
    weights, squares = matrix.values, floats(0)
    for at in range(0, weights.size, WIDTH):
        l1, weight = (
            optimiser.l1 if at < matrix.units * weights.shape[1] else 0.0,
            load(weights, 0, at),
        )
        gradient = where(load(optimiser.trained, 0, at) > 0, share * load(gradients, 0, at), 0)
        gradient = flushed(gradient + where(weight > 0.0, l1, where(weight < 0.0, -l1, 0.0)))
        store(gradient, gradients, 0, at)
        squares += gradient * gradient
    clip = min(1.0, GRADIENT_CEILING / (math.sqrt(total(squares)) + 1e-6))
    (fast, slow), count = ADAM_DECAYS, update + 1.0
    rate, unbias = optimiser.learning_rate / (1 - fast**count), 1 / (1 - slow**count)
    shrink = 1 - optimiser.learning_rate * optimiser.weight_decay
    for at in range(0, weights.size, WIDTH):
        gradient = clip * load(gradients, 0, at)
        mean = flushed(fast * load(optimiser.mean, 0, at) + (1 - fast) * gradient)
        square = (
            slow * load(optimiser.mean_square, 0, at) + (1 - slow) * gradient * gradient + FLUSH**2
        )
        change = rate * mean / (sqrt(unbias * square) + ADAM_EPSILON)
        weight, average = (
            flushed(shrink * load(weights, 0, at) - change),
            load(optimiser.average, 0, at),
        )
        store(mean, optimiser.mean, 0, at)
        store(square, optimiser.mean_square, 0, at)
        store(weight, weights, 0, at)
        average += AVERAGING / (update + AVERAGING) * (weight - average)
        store(flushed(average), optimiser.average, 0, at)


@lean_kernel
def learn(
    cell: Cell,
    learner: Learner,
    choices: Choices,
    batches: np.ndarray,
    first_update: int,
    noise: Noise,
    scores: np.ndarray,
) -> None:
    """Make an update on each row of sequences, and write its mean log probability in `scores`."""
    matrix, trace = learner.matrix, learner.trace
    for position in range(len(batches)):
        update, score, scored = first_update + position, 0.0, 0.0
        clear(learner.backward.gradient)
        transpose(learner.backward.transposed, matrix)
        for start in range(0, batches.shape[1], WIDTH):
            steps = _present(matrix, choices, batches[position][start : start + WIDTH], trace)
            if noise.sd > 0:
                draw_noise(trace.noise[:steps], noise.sd, noise.key, update, start)
            _forward(cell, matrix, trace, steps)
            own_score, own_scored = _backward(cell, learner, steps)
            score, scored = score + own_score, scored + own_scored
            _add_gradient(learner, steps)
        _descend(learner, 1 / max(scored, 1.0), update)
        scores[position] = score / max(scored, 1.0)


@lean_kernel
def predict(
    cell: Cell,
    matrix: Matrix,
    trace: Trace,
    choices: Choices,
    order: np.ndarray,
    noise: Noise,
    log_p: np.ndarray,
) -> None:
    """Write the (steps, arms) log probabilities, taking the sequences in this order."""
    for start in range(0, len(order), WIDTH):
        group = order[start : start + WIDTH]
        steps = _present(matrix, choices, group, trace)
        if noise.sd > 0:
            draw_noise(trace.noise[:steps], noise.sd, noise.key, 0, start)
        _forward(cell, matrix, trace, steps)
        for lane in range(len(group)):
            first = choices.starts[group[lane]]
            for row in range(choices.starts[group[lane] + 1] - first):
                for arm in range(matrix.arms):
                    log_p[first + row, arm] = trace.arms[row, arm * WIDTH + lane]
