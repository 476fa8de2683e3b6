"""Playing, REINFORCE and RMSProp for the built-in networks, with units in the lanes.

This restates `rnn.torch.reinforce`, and the tests hold it to its results.

All arrays are float32, and their sizes have these names:

    width       the units, padded to whole lanes
    rows        steps x games, where a game's step is row `step * games + game`
    entries     choices x games in the same order, padded to whole lanes
"""

from typing import NamedTuple

import numpy as np

from weberfit.rnn.draws import Draws, DrawSettings, draw
from weberfit.rnn.fused.cells import FLUSH, Activity, Cell, Place, fire, flushed, pass_back
from weberfit.rnn.fused.matrix import Matrix, transpose
from weberfit.rnn.fused.tiles import BAND, Product, Terms, add_outer_products, clear, multiply, span
from weberfit.rnn.games import Games
from weberfit.rnn.inputs import NONE, PADDING
from weberfit.rnn.settings import RMS_DECAY, RMS_EPSILON
from weberfit.runtime.compiled.compiling import inlined, lean_kernel
from weberfit.runtime.compiled.lanes import (
    WIDTH,
    Floats,
    floats,
    lane_numbers,
    load,
    maximum,
    sqrt,
    store,
    to_floats,
    total,
    where,
)
from weberfit.runtime.compiled.maths import exp, logistic

_WEIGHTS_IN_CACHE = 7000
_NOT_OFFERED = np.float32(-1e12)


class Trace(NamedTuple):
    """What happened in a batch of games."""

    activity: Activity  # rows + games rows of states and memory
    before_noise: np.ndarray  # (rows, width), or no rows if it is not wanted
    log_odds: np.ndarray  # (arms, entries), against arm 0
    logits: np.ndarray  # (arms, entries): the same, but far lower for an arm that is not on offer
    choices: np.ndarray  # (entries,)
    rewards: np.ndarray  # (entries,), on -1..1


class Objective(NamedTuple):
    """What training maximises."""

    discount: float
    entropy: float
    l1: float


class Backward(NamedTuple):
    """Room for the backward pass. An error is the derivative of the loss by something."""

    returns: np.ndarray  # (entries,): each reward plus the discounted later ones
    odds_errors: np.ndarray  # (arms, entries), by the log odds
    state_errors: np.ndarray  # (games, width), through the later step's drives
    carried: np.ndarray  # (games, width), for `pass_back`
    transposed: np.ndarray  # (gates x units, width): W's transpose
    gradient: np.ndarray  # shaped like the weights


class Optimiser(NamedTuple):
    """RMSProp, with its memory."""

    learning_rate: float
    mean_square: np.ndarray  # shaped like the weights
    trained: np.ndarray  # likewise: 1 for a weight, 0 for padding


class Learner(NamedTuple):
    """A network in training, with all the room that an update needs."""

    matrix: Matrix
    objective: Objective
    optimiser: Optimiser
    draws: Draws
    trace: Trace
    backward: Backward


class Stretch(NamedTuple):
    """Successive updates, each on its own batch of the games."""

    first_update: int
    games: Games
    earned: np.ndarray  # (updates,): room for each one's mean reward, on 0..1


@inlined
def _output_axis(matrix: Matrix, arm: int, at: int) -> Floats:
    """What 16 units' activity adds to the log odds of an arm."""
    return load(matrix.values, matrix.output + arm, at) - load(matrix.values, matrix.output, at)


@inlined
def _columns(matrix: Matrix, blocks: int) -> int:
    """The columns of the whole lanes that hold the leading blocks."""
    return (blocks * matrix.units + WIDTH - 1) & -WIDTH


@inlined
def _direction(matrix: Matrix, row: int) -> int:
    """Products with weights that overflow the first cache take turns."""
    return -1 if row & 1 and matrix.gates * matrix.units**2 > _WEIGHTS_IN_CACHE else 1


@inlined
def _present(
    matrix: Matrix, games: Games, draws: Draws, trace: Trace, step: int, game: int
) -> None:
    """Store the inputs of a game's step, and the constant 1."""
    count, states = len(draws.kept), trace.activity.states
    row = step * count + game
    # The input that is 1 is the cue's, or the previous choice's after the reward's.
    lit, reward = np.float32(-1), np.float32(0)
    if games.cues.shape[1]:
        lit = np.float32(games.cues[game, step])
    elif step:
        lit = trace.choices[np.uintp(row - count)] + np.float32(1)
        if games.feedback[game, np.uintp(step - 1)] > NONE:
            reward = trace.rewards[np.uintp(row - count)]
    for at in range(0, matrix.inputs + 1, WIDTH):
        lane = to_floats(lane_numbers()) + at
        is_one = (abs(lane - lit) < 0.5) | (abs(lane - matrix.inputs) < 0.5)
        inputs = where(is_one, 1.0, where(lane < 0.5, reward, 0.0))
        if at == 0:
            inputs += load(draws.input_noise, row)
        store(inputs, states, row, matrix.units + at)
    for extra in range(games.context.shape[2]):
        states[row, matrix.units + 1 + matrix.arms + extra] = games.context[game, step, extra]


@inlined
def _choose(
    matrix: Matrix, games: Games, draws: Draws, trace: Trace, trial: int, place: Place
) -> None:
    """Read a choice out of the state that a step gave, and store it with its reward."""
    game, entry = np.uintp(place.game), np.uintp(trial * len(draws.kept) + place.game)
    offered = games.offered[game, np.uintp(trial)]
    choice, lead = np.uintp(0), np.float32(0) if offered[0] else _NOT_OFFERED
    trace.logits[0, entry] = lead
    for arm in range(np.uintp(1), np.uintp(matrix.arms)):
        votes = floats(0)
        for at in range(0, matrix.units, WIDTH):
            state = load(trace.activity.states, place.next_row, at)
            votes += state * _output_axis(matrix, np.intp(arm), at)
        trace.log_odds[arm, entry] = log_odds = total(votes)
        trace.logits[arm, entry] = log_odds if offered[arm] else _NOT_OFFERED
        margin = log_odds - draws.thresholds[arm - np.uintp(1), entry]
        ahead = offered[arm] & (margin > lead)
        choice, lead = np.uintp(arm) if ahead else choice, margin if ahead else lead
    if games.forced[game, np.uintp(trial)] >= 0:
        choice = np.uintp(games.forced[game, np.uintp(trial)])
    trace.choices[entry] = np.intp(choice)
    trace.rewards[entry] = 2 * games.rewards[game, np.uintp(trial), choice] - 1


@lean_kernel
def play(cell: Cell, matrix: Matrix, games: Games, draws: Draws, trace: Trace) -> None:
    """Play a batch of games from zero activity, and write how they went in `trace`."""
    count, choices = games.forced.shape
    steps = games.cues.shape[1] if games.cues.shape[1] else choices
    driven, columns = _columns(matrix, matrix.gates), _columns(matrix, matrix.blocks)
    # Products take their sources in pairs, so both ends are even.
    first_input, sources = matrix.units & ~1, (matrix.units + matrix.inputs + 2) & ~1
    activity, states = trace.activity, trace.activity.states
    for step in range(steps):
        for game in range(count):
            _present(matrix, games, draws, trace, step, game)
            row = step * count + game
            product = Product(activity.drives, row, states, row, matrix.values)
            for last in range(1 + (columns > driven)):
                # No unit drives a GRU's last block, and the first step has no activity.
                start = first_input if last or not step else 0
                terms = Terms(start, sources - start, _direction(matrix, row))
                multiply(product, terms, span(driven, columns) if last else span(0, driven))

        trial = step - (steps - choices)
        for game in range(count):
            row = step * count + game
            for at in range(0, matrix.units, WIDTH):
                noise, kept = load(draws.noise, row, at), load(draws.kept, game, at)
                clean, noisy = fire(cell, activity, noise, Place(row, row + count, at, game))
                store(kept * noisy, states, row + count, at)
                if len(trace.before_noise):
                    store(kept * clean, trace.before_noise, row, at)
            if trial >= 0:
                _choose(matrix, games, draws, trace, trial, Place(row, row + count, 0, game))


@inlined
def _score_two_arms(learner: Learner, entry: int) -> None:
    trace, backward = learner.trace, learner.backward
    sign = 2.0 * load(trace.choices, entry) - 1.0
    log_odds = load(trace.logits, 1, entry) - load(trace.logits, 0, entry)
    p_unchosen = logistic(-sign * log_odds)
    entropy_loss = learner.objective.entropy * log_odds * (1.0 - p_unchosen)
    error = p_unchosen * (entropy_loss - sign * load(backward.returns, entry))
    store(error + FLUSH - FLUSH, backward.odds_errors, 1, entry)


@inlined
def _score_many_arms(learner: Learner, entry: int) -> None:
    logits, backward = learner.trace.logits, learner.backward
    top, mass, mean = load(logits, 0, entry), floats(0), floats(0)
    for arm in range(1, len(logits)):
        top = maximum(top, load(logits, arm, entry))
    for arm in range(len(logits)):
        logit = load(logits, arm, entry) - top
        mass, mean = mass + exp(logit), mean + exp(logit) * logit
    for arm in range(1, len(logits)):
        logit = load(logits, arm, entry) - top
        p = exp(logit) / mass
        chosen = where(abs(load(learner.trace.choices, entry) - arm) < 0.5, 1.0, 0.0)
        entropy_loss = learner.objective.entropy * p * (logit - mean / mass)
        error = entropy_loss + (p - chosen) * load(backward.returns, entry)
        store(flushed(error), backward.odds_errors, arm, entry)


@lean_kernel
def _prepare_backward(learner: Learner, entries: int) -> None:
    """Store each choice's return and the errors of its log odds, and transpose the weights."""
    matrix, backward, count = learner.matrix, learner.backward, len(learner.draws.kept)
    returns, discount = backward.returns, np.float32(learner.objective.discount)
    for entry in range(entries - 1, -1, -1):
        later = returns[entry + count] if entry + count < entries else np.float32(0)
        returns[entry] = learner.trace.rewards[entry] + discount * later
    for entry in range(0, entries, WIDTH):
        if matrix.arms == 2:
            _score_two_arms(learner, entry)
        else:
            _score_many_arms(learner, entry)
    clear(backward.gradient)
    clear(backward.carried)
    transpose(backward.transposed, matrix)


@lean_kernel
def _backpropagate(cell: Cell, learner: Learner, choices: int) -> None:
    """Write the gradient of the games that were just played, each with this many choices."""
    matrix, backward, activity = learner.matrix, learner.backward, learner.trace.activity
    gradient, errors, (count, width) = backward.gradient, activity.drives, learner.draws.kept.shape
    steps = len(errors) // count
    for step in range(steps - 1, -1, -1):
        # The last step drives no later one.
        length = (matrix.gates * matrix.units + 1) & ~1 if step < steps - 1 else 0
        trial = step - (steps - choices)
        for game in range(count):
            row = step * count + game
            product = Product(backward.state_errors, game, errors, row + count, backward.transposed)
            multiply(product, Terms(0, length, _direction(matrix, row)), span(0, width))
        for game in range(count):
            row = step * count + game
            for at in range(width - WIDTH, -1, -WIDTH):
                error = load(backward.state_errors, game, at)
                for arm in range(1, matrix.arms if trial >= 0 else 0):
                    odds_error = backward.odds_errors[np.uintp(arm), np.uintp(trial * count + game)]
                    error += odds_error * _output_axis(matrix, arm, at)
                    own, state = matrix.output + arm, load(activity.states, row + count, at)
                    store(load(gradient, own, at) + odds_error * state, gradient, own, at)
                kept, place = load(learner.draws.kept, game, at), Place(row, row + count, at, game)
                pass_back(cell, activity, error, kept, backward.carried, place)


@lean_kernel
def _descend(learner: Learner) -> None:
    """Finish the gradient, with the L1 penalty's, and take a step of RMSProp."""
    matrix, optimiser, gradients = learner.matrix, learner.optimiser, learner.backward.gradient
    weights, states, errors = (
        matrix.values,
        learner.trace.activity.states,
        learner.trace.activity.drives,
    )
    driven, columns = _columns(matrix, matrix.gates), _columns(matrix, matrix.blocks)
    add_outer_products(gradients, states, errors, span(0, matrix.output), span(0, driven))
    inputs = span(matrix.units // BAND * BAND, matrix.output)
    add_outer_products(gradients, states, errors, inputs, span(driven, columns))
    # Only differences of logits count, so the arms' gradients sum to zero.
    for at in range(0, matrix.units, WIDTH):
        others = floats(0)
        for arm in range(1, matrix.arms):
            others += load(gradients, matrix.output + arm, at)
        store(-others, gradients, matrix.output, at)

    for source in range(matrix.output + matrix.arms):
        l1 = learner.objective.l1 if source < matrix.units else 0.0
        for at in range(0, driven if source < matrix.units else columns, WIDTH):
            weight = load(weights, source, at)
            gradient = where(
                load(optimiser.trained, source, at) > 0, load(gradients, source, at), 0
            )
            gradient += where(weight > 0.0, l1, where(weight < 0.0, -l1, 0.0))
            store(gradient, gradients, source, at)
            fresh = (1 - RMS_DECAY) * gradient * gradient + FLUSH**2
            square = RMS_DECAY * load(optimiser.mean_square, source, at) + fresh
            store(square, optimiser.mean_square, source, at)
            change = optimiser.learning_rate * gradient / sqrt(square + RMS_EPSILON)
            store(weight - change, weights, source, at)


@inlined
def _part(games: Games, own: slice) -> Games:
    a, b, c, d, e, f, g = games
    return Games(a[own], b[own], c[own], d[own], e[own], f[own], g[own])


@lean_kernel
def learn(
    cell: Cell, learner: Learner, stretch: Stretch, wanted: DrawSettings, key: np.uint64
) -> None:
    """Make a stretch of updates, on draws from the agent's `key`."""
    draws, trace = learner.draws, learner.trace
    count, choices = len(draws.kept), stretch.games.forced.shape[1]
    for update in range(len(stretch.earned)):
        games = _part(stretch.games, slice(update * count, (update + 1) * count))
        draw(draws, wanted, key, stretch.first_update + update)
        play(cell, learner.matrix, games, draws, trace)
        _prepare_backward(learner, choices * count)
        _backpropagate(cell, learner, choices)
        _descend(learner)
        rewards, trials = floats(0), 0
        for entry in range(0, len(trace.rewards), WIDTH):
            rewards += load(trace.rewards, entry)
        for game in range(count):
            for trial in range(choices):
                trials += games.feedback[game, trial] != PADDING
        stretch.earned[update] = 0.5 + 0.5 * total(rewards) / trials
