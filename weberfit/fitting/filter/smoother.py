"""The values behind each choice, averaged over posterior draws.

Each draw runs its own filter and passes the final weights back along its particles' ancestry.
One filter's paths soon share a single ancestor, but the filters are independent, so early
trials still rest on as many distinct paths as there are draws. Predictions must not look ahead,
but the values before a transfer phase can only be found that way, so such data are filtered twice.

Weber noise grows with the error that it has itself caused. Where (1 - alpha)² + zeta² > 1, a
value's variance grows without bound, and one rare path would swamp any average. So the averages
count no path as further than `_REACH` from the noise-free one. The filter is not affected.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from weberfit.fitting.filter import any_arms
from weberfit.fitting.filter.joint_lookahead import JointLookAhead, look_ahead, shaped_look_ahead
from weberfit.fitting.filter.likelihood import Filter, Likelihood
from weberfit.fitting.filter.order import as_played
from weberfit.fitting.filter.particles import PARENT, WEIGHT, Particles, some_of
from weberfit.fitting.filter.room import MEANS, Room, Slots, shaped_room
from weberfit.runtime.compiled.compiling import inlined, lean_kernel
from weberfit.runtime.compiled.lanes import (
    WIDTH,
    Floats,
    floats,
    lane_array,
    load,
    maximum,
    minimum,
    shaped,
    sqrt,
    store,
    total,
)
from weberfit.runtime.compiled.maths import exp
from weberfit.runtime.compiled.random import normals, subkey
from weberfit.runtime.errors import WeberfitError
from weberfit.runtime.seeds import next_key
from weberfit.simulators.models.plans import (
    NOT_FINITE,
    Learners,
    arm_at,
    empty_plan,
    plan_ahead,
    plan_fields,
    policy_at,
    set_parameters,
    softmax,
    walk,
)
from weberfit.simulators.models.rules import START_VALUE, is_offered
from weberfit.simulators.models.transitions import is_updated, prediction_error, with_lapses

# Each has an entry for every arm. `p_choice` is in that of arm 0. `p_arm` is rougher, and is
# worked out only among three or more arms.
QUANTITIES = (
    *("value", "error", "noise", "predicted_value", "predicted_error", "exact_value"),
    *("p_choice", "p_arm"),
)
_VALUE, _ERROR, _NOISE, _PREDICTED, _PREDICTED_ERROR, _EXACT, _CHOICE, _ARM = range(8)
# Slots of the history. From `_KEPT_ARMS` on, each arm has its value, its noise and, if its
# target depends on the values, its error.
_KEPT_PARENT, _KEPT_WEIGHT, _KEPT_ARMS = range(3)
_REACH = 2.0  # reward ranges
_TRIALS_IN_REACH = 1000  # further ones do not bear on a trial, so they need no more particles
_MOST_ADDED_PARTICLES, _MOST_HISTORY_BYTES = 1024, 2**28


class _Run(NamedTuple):
    """Room for 16 filters' run through blocks that depend on each other.

    Attributes:
        exact: (trials + 1, arms, lanes), the values where learning is exact.
        history: (trials, particles, slots, lanes), the cloud after each choice. It is empty if
            only the choices are wanted.
        vectors: (3, arms, lanes), for a particle's possible values, its shares, and their mean.
    """

    plan: np.ndarray
    exact: np.ndarray
    history: np.ndarray
    vectors: np.ndarray


def smooth(
    likelihood: Likelihood,
    values: np.ndarray,
    particles: int,
    rng: np.random.Generator,
    only_choices: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Means and SDs, (rows, QUANTITIES, arms), over equally weighted `values` in whole lanes.

    There is a row for each of the likelihood's trials, and one more after each block that
    holds the values at its end. With `only_choices`, all but `p_choice` and `p_arm` are 0.
    """
    first = likelihood.trials["first"].ravel()
    ends = np.append(np.flatnonzero(first)[1:], len(first))
    closing = likelihood.trials[ends - 1]
    closing["first"], closing["forced"], closing["feedback"] = False, True, False
    trials = np.insert(likelihood.trials, ends, closing, axis=0)
    edges = np.append(0, ends + np.arange(1, len(ends) + 1))
    if likelihood.parameter_index.model.carries:
        edges = edges[[0, -1]]
    learners, arms, longest = likelihood.learners(), likelihood.arms, np.diff(edges).max()
    slots = _KEPT_ARMS + arms * (2 + learners.reads_values)
    most = min(_MOST_HISTORY_BYTES // (longest * lane_array(slots).nbytes), _MOST_ADDED_PARTICLES)
    count = max(particles, min(_enough(likelihood, values, particles, rng), most))
    history = lane_array(0 if only_choices else longest, count + count % 2, slots)
    run = _Run(
        empty_plan(longest, arms), lane_array(longest + 1, arms), history, lane_array(3, arms)
    )
    values = np.ascontiguousarray(values, float)

    def summed(ahead: bool) -> np.ndarray:
        room = Room.of(trials, as_played(trials, draws_all=True), learners, ahead, history=True)
        cloud = Particles.of(count, *room.particle_shape(learners))
        sums = np.zeros((len(trials), len(QUANTITIES), arms, 2))
        working = cloud, room, room.look_ahead(longest), run
        if not _smoother(room.slots)(
            learners, values, trials, edges, *working, next_key(rng), sums
        ):
            raise WeberfitError(NOT_FINITE)
        return sums

    totals = summed(ahead=False)
    if particles > 2 and not (only_choices or likelihood.trials["feedback"].all()):
        totals[:, :_PREDICTED] = summed(ahead=True)[:, :_PREDICTED]
    means, squares = np.moveaxis(totals, -1, 0) / len(values)
    return means, np.sqrt(np.maximum(squares - means**2, 0))


def _enough(
    likelihood: Likelihood, values: np.ndarray, particles: int, rng: np.random.Generator
) -> int:
    """Predictions must not look ahead, and so may need more particles than the fit did."""
    if particles <= 2:
        return particles
    # Here the difficulty is about twice the variance times the particles, so that becomes 0.5.
    some, even = values[:: len(values) // WIDTH][:WIDTH], np.array([2 * (particles // 2)])
    difficulty = np.median(Filter(likelihood, ahead=False).run(some, even, rng).difficulty)
    return int(difficulty * min(_TRIALS_IN_REACH / len(likelihood.trials), 1))


@cache
def _smoother(slots: Slots) -> Any:
    """The kernel, to which `slots` are constants."""
    arms, kept = slots.arms, _KEPT_ARMS + slots.arms * (2 + slots.reads_values)

    @lean_kernel
    def smooth(
        learners: Learners,
        values: np.ndarray,
        trials: np.ndarray,
        edges: np.ndarray,
        particles: Particles,
        room: Room,
        ahead: JointLookAhead | None,
        run: _Run,
        key: np.uint64,
        sums: np.ndarray,
    ) -> bool:
        """Add up over `values`, (draws, parameters), and say whether the rule gave only numbers.

        Trials between two `edges` do not depend on the others. `sums` is (trials, QUANTITIES,
        arms, 2), of each quantity and its square.
        """
        plan, exact = shaped(run.plan, (plan_fields(arms),)), shaped(run.exact, (arms,))
        run = _Run(plan, exact, shaped(run.history, (kept,)), shaped(run.vectors, (arms,)))
        cloud = some_of(particles, len(particles.cloud), slots.size)
        working = cloud, shaped_room(room, slots), shaped_look_ahead(ahead, arms), run
        for start in range(0, len(values), WIDTH):
            set_parameters(learners, values[start:])
            for number in range(len(edges) - 1):
                own, own_sums = trials[edges[number] : edges[number + 1]], sums[edges[number] :]
                plan_ahead(learners, own, plan, exact)
                if not slots.reads_values:  # or else planning has walked it
                    walk(learners, own, None, plan, exact)
                stream = subkey(key, start * len(edges) + number)
                if not _forward(learners, own, *working, stream, own_sums):
                    return False
                if len(run.history):
                    _backward(len(own), run, own_sums)
        return True

    return smooth


@inlined
def _add(sums: np.ndarray, t: int, quantity: int, arm: int, mean: Floats, variance: Floats) -> None:
    """Lanes are summed about their centre, since float32 squares would blur a small SD."""
    centre = total(mean) * np.float32(1 / WIDTH)
    squares = total((mean - centre) * (mean - centre) + variance)
    sums[t, quantity, arm, 0] += WIDTH * np.float64(centre)
    sums[t, quantity, arm, 1] += WIDTH * np.float64(centre) ** 2 + squares


@inlined
def _forward(
    learners: Learners,
    trials: np.ndarray,
    particles: Particles,
    room: Room,
    ahead: JointLookAhead | None,
    run: _Run,
    key: np.uint64,
    sums: np.ndarray,
) -> bool:
    """Filter, keep the history, and add what is known before each choice."""
    cloud, plan, history, slots = particles.cloud, run.plan, run.history, room.slots
    arms, reach = slots.arms, floats(_REACH)
    for t in range(len(trials)):
        for arm in range(arms):  # a rule of the user's may stretch the rewards
            stretch = abs(prediction_error(arm_at(plan, t, arm), START_VALUE))
            reach = maximum(reach, 2 * _REACH * stretch)
    if ahead is not None:
        look_ahead(trials, room.steps[: len(trials)], plan, ahead, True)
    for t in range(len(trials)):
        trial, is_last, has_noise = trials[t, 0], t == len(trials) - 1, False
        if trial.first:
            any_arms.start_block(particles, room, plan, t)
        for arm in range(arms):
            has_noise |= room.pending[arm]
        for arm in range(arms if len(history) else 0):
            exact = load(run.exact, t, arm)
            mean, variance = _predicted(cloud, room, arm, exact, reach)
            _add(sums, t, _EXACT, arm, exact, floats(0))
            _add(sums, t, _PREDICTED, arm, mean, variance)
            _add(sums, t, _PREDICTED_ERROR, arm, _error(plan, t, arm, mean), variance)
        if arms > 2 and trial.n_offered > 2:
            _predict_arms(cloud, room, run, trial, t, subkey(key, 2 * t + 1), sums)
        score = any_arms.choose(particles, room, ahead, trial, plan, t, True, subkey(key, 2 * t))
        if is_last or not (has_noise or slots.leans):
            score += any_arms.repay(particles)
        _add(sums, t, _CHOICE, 0, exp(score), floats(0))
        for i in range(len(cloud) if len(history) else 0):
            for arm in range(arms):
                value = _within(load(cloud, i, MEANS + arm), load(run.exact, t, arm), reach)
                noise = _within(load(cloud, i, slots.noises + arm), floats(0), reach)
                store(value, history, t, i, _KEPT_ARMS + arm)
                store(noise, history, t, i, _KEPT_ARMS + arms + arm)
                store(floats(0), cloud, i, slots.noises + arm)
            store(load(cloud, i, PARENT) if has_noise else floats(i), history, t, i, _KEPT_PARENT)
            store(load(cloud, i, WEIGHT) if is_last else floats(0), history, t, i, _KEPT_WEIGHT)
        if not any_arms.learn(particles, room, learners, trials, plan, t):
            return False
        for i in range(len(cloud) if slots.reads_values and len(history) else 0):
            for arm in range(arms):
                error = load(cloud, i, slots.targets + arm) - load(history, t, i, _KEPT_ARMS + arm)
                store(error, history, t, i, _KEPT_ARMS + 2 * arms + arm)
    return True


@inlined
def _within(value: Floats, centre: Floats, reach: Floats) -> Floats:
    return minimum(maximum(value, centre - reach), centre + reach)


@inlined
def _error(plan: np.ndarray, t: int, arm: int, value: Floats) -> Floats:
    """The prediction error; NaN for an arm that the rule leaves alone."""
    moving = arm_at(plan, t, arm)
    return prediction_error(moving, value) if is_updated(moving) else floats(np.nan)


@inlined
def _predicted(
    cloud: np.ndarray, room: Room, arm: int, exact: Floats, reach: Floats
) -> tuple[Floats, Floats]:
    """The mean and variance of a value at the next choice, given the choices before it."""
    shift = squares = floats(0)
    for i in range(len(cloud)):
        offset = _within(load(cloud, i, MEANS + arm) - exact, floats(0), reach)
        square = offset * offset + load(cloud, i, room.slots.variances + arm)
        shift += load(cloud, i, WEIGHT) * offset
        squares += load(cloud, i, WEIGHT) * minimum(square, reach * reach)
    return exact + shift, squares - shift * shift


@inlined
def _predict_arms(
    cloud: np.ndarray,
    room: Room,
    run: _Run,
    trial: np.void,
    t: int,
    key: np.uint64,
    sums: np.ndarray,
) -> None:
    """Add each arm's chance of being chosen, from one draw of each particle's pending noise."""
    values, shares, means = run.vectors[0], run.vectors[1], run.vectors[2]
    for i in range(len(cloud)):
        for arm in range(len(values)):
            sd = sqrt(load(cloud, i, room.slots.variances + arm))
            z = normals(key, i * len(values) + arm)
            store(load(cloud, i, MEANS + arm) + sd * z, values, arm)
            store(floats(is_offered(trial, arm)), shares, arm)
        softmax(run.plan, t, values, cloud[i][room.slots.biases : room.slots.drawn], shares)
        for arm in range(len(values)):
            earlier = load(means, arm) if i else floats(0)
            store(earlier + load(cloud, i, WEIGHT) * load(shares, arm), means, arm)
    policy = policy_at(run.plan, t, trial["n_offered"])
    for arm in range(len(values)):
        if is_offered(trial, arm):
            _add(sums, t, _ARM, arm, with_lapses(policy, load(means, arm)), floats(0))


@inlined
def _backward(length: int, run: _Run, sums: np.ndarray) -> None:
    """Add what is known given all choices."""
    history, arms = run.history, run.exact.shape[1]
    for t in range(length - 1, -1, -1):
        for arm in range(arms):
            mean, variance = _weighted(history, t, _KEPT_ARMS + arm)
            _add(sums, t, _VALUE, arm, mean, variance)
            error = _error(run.plan, t, arm, mean)
            if history.shape[2] > _KEPT_ARMS + 2 * arms and is_updated(arm_at(run.plan, t, arm)):
                error, variance = _weighted(history, t, _KEPT_ARMS + 2 * arms + arm)
            _add(sums, t, _ERROR, arm, error, variance)
            if t:
                mean, variance = _weighted(history, t, _KEPT_ARMS + arms + arm)
                _add(sums, t - 1, _NOISE, arm, mean, variance)
        for i in range(history.shape[1] if t else 0):
            for lane in range(WIDTH):
                parent = np.uint32(history[t, i, _KEPT_PARENT, lane])
                history[t - 1, parent, _KEPT_WEIGHT, lane] += history[t, i, _KEPT_WEIGHT, lane]


@inlined
def _weighted(history: np.ndarray, t: int, slot: int) -> tuple[Floats, Floats]:
    origin, shift, squares = load(history, t, 0, slot), floats(0), floats(0)
    for i in range(history.shape[1]):
        offset = load(history, t, i, slot) - origin
        shift += load(history, t, i, _KEPT_WEIGHT) * offset
        squares += load(history, t, i, _KEPT_WEIGHT) * offset * offset
    return origin + shift, squares - shift * shift
