"""A rule's answers for 16 learners at once, trial by trial: a plan.

A plan is a float32 array (trials, fields, lanes), whose fields only this module knows. An arm that
a trial leaves alone has zeros.
"""

from typing import NamedTuple

import numpy as np

from weberfit.runtime.compiled.compiling import inlined
from weberfit.runtime.compiled.lanes import (
    WIDTH,
    Floats,
    anywhere,
    call_address,
    floats,
    lane_array,
    load,
    maximum,
    store,
    where,
)
from weberfit.runtime.compiled.maths import exp, log
from weberfit.simulators.models.rules import Arm, is_offered
from weberfit.simulators.models.slopes import set_slopes
from weberfit.simulators.models.transitions import (
    Policy,
    Transition,
    log_choice_probability,
    next_value,
    noise_scale,
)

_TAU, _LAPSE, _CARRY, _FIRST_ARM = range(4)
_TARGET, _RATE, _NEGATIVE_RATE, _WEBER, _WHITE, _BIAS, _START, _ARM_FIELDS = range(8)

NOT_FINITE = (
    "the rule returned NaN or infinity (trial.other_reward is NaN unless trial.complete is true), "
    "or with more than two arms it used an index outside its memory or the bias of update(), "
    "whose place the bias of each arm() takes"
)

_SMALLEST_TAU = 1e-15  # stands for argmax


class Learners(NamedTuple):
    """A compiled rule, with room for the parameters and memories of 16 learners.

    Attributes:
        planner: The address of the rule's machine code.
        reads_values: Whether its answers depend on the values, and so on the noise.
        sources: (levels, fields), as in `ParameterIndex`.
        constants: The fields that are no parameters.
        parameters: (lanes, levels, fields), which `set_parameters` fills.
        memory: (lanes, cells).
        columns: (rows, columns), the user's, which the rule reads.
        shown: (rows, arms), the rewards that complete feedback shows.
        scratch: (5, cells or more). Its first row is the memory that a block starts with.
        slopes: The `SLOPE` of each field that follows a continuous column.
        covariates: (rows, columns), those columns, standardised.
    """

    planner: int
    reads_values: bool
    sources: np.ndarray
    constants: np.ndarray
    parameters: np.ndarray
    memory: np.ndarray
    columns: np.ndarray
    shown: np.ndarray
    scratch: np.ndarray
    slopes: np.ndarray
    covariates: np.ndarray


class Amendment(NamedTuple):
    """A learned correction of the choices, and noise in the place of a rule's own.

    Attributes:
        rivals: (trials, most rivals), the arms whose log weights it changes, then -1.
        terms: float32 (trials, most rivals, terms), whose weighted sum is that change.
        weights: float32 (1 + terms, draws), each draw's zeta and then its weights.
        white: If not 0, the noise is white, and as large as Weber noise is at this error.
    """

    rivals: np.ndarray
    terms: np.ndarray
    weights: np.ndarray
    white: float = 0.0


NO_AMENDMENT = Amendment(
    np.empty((0, 0), np.intp), np.empty((0, 0, 0), np.float32), np.empty((0, 0), np.float32)
)


@inlined
def plan_fields(arms: int) -> int:
    """How many fields a plan has for each trial."""
    return _FIRST_ARM + arms * _ARM_FIELDS


def empty_plan(trials: int, arms: int) -> np.ndarray:
    """Room for the plan of this many trials."""
    return lane_array(trials, plan_fields(arms))


@inlined
def set_parameters(learners: Learners, values: np.ndarray) -> None:
    """Take the first 16 rows of (learners, parameters). Spare lanes repeat the last row."""
    named = values.shape[1]
    for lane in range(WIDTH):
        own = values[min(lane, len(values) - 1)]
        set_slopes(learners.slopes, lane, own)
        for level in range(len(learners.sources)):
            for field, source in enumerate(learners.sources[level]):
                value = own[source] if source < named else learners.constants[source - named]
                learners.parameters[lane, level, field] = value


@inlined
def write_plan(
    learners: Learners,
    memory: np.ndarray,
    trials: np.ndarray,
    asked: int,
    values: np.ndarray,
    plan: np.ndarray,
    posed: int = 0,
) -> None:
    """Plan `trials`: (trials, 1) if the lanes share them, else (trials, lanes).

    The rule is asked about the first `asked` of them, and moves `memory` on. Those from `posed` on
    get their policy. A rule that reads `values`, (arms, lanes), is asked about one at a time.
    """
    scratch = learners.scratch
    arrays = (
        *(learners.parameters.ctypes.data, memory.ctypes.data, trials.ctypes.data),
        *(plan.ctypes.data, values.ctypes.data),
        *(learners.columns.ctypes.data, learners.shown.ctypes.data),
        *(scratch[0].ctypes.data, scratch[1].ctypes.data, scratch[2].ctypes.data),
        *(scratch[3].ctypes.data, scratch[4].ctypes.data),
        *(learners.slopes.ctypes.data, learners.covariates.ctypes.data),
    )
    sizes = (
        *(len(learners.sources), len(trials), np.intp(asked), np.intp(posed), trials.shape[1]),
        *(len(learners.shown), len(learners.slopes), learners.covariates.shape[1]),
    )
    call_address(learners.planner, arrays, sizes)


@inlined
def clear_trial(plan: np.ndarray, t: int) -> None:
    """Until more is written, trial t leaves every arm alone."""
    for field in range(plan.shape[1]):
        store(floats(0), plan, t, field)


@inlined
def write_origin(plan: np.ndarray, t: int, arm: int, lane: int, start: float, carry: float) -> None:
    """For a block's first trial: an arm's start value, and the share of its last that stays."""
    plan[t, _CARRY, lane], plan[t, _place(arm) + _START, lane] = carry, start


@inlined
def write_policy(plan: np.ndarray, t: int, lane: int, tau: float, lapse: float) -> None:
    """How one learner makes the choice on trial t."""
    plan[t, _TAU, lane], plan[t, _LAPSE, lane] = tau, lapse


@inlined
def keep_policy(plan: np.ndarray, t: int) -> None:
    """All learners make the choice on trial t as they made the last, and without a bias."""
    for field in _TAU, _LAPSE:
        store(load(plan, t - 1, field), plan, t, field)


@inlined
def write_bias(plan: np.ndarray, t: int, arm: int, lane: int, bias: float) -> None:
    """What one learner adds to an arm's log weight in that choice."""
    plan[t, _place(arm) + _BIAS, lane] = bias


@inlined
def write_arm(plan: np.ndarray, t: int, number: int, lane: int, arm: Arm, offered: bool) -> None:
    """An arm that is not on offer moves at one rate and without noise, so linearly."""
    at = _place(number)
    plan[t, at + _TARGET, lane] = arm.target
    plan[t, at + _RATE, lane] = arm.rate
    plan[t, at + _NEGATIVE_RATE, lane] = arm.negative_rate if offered else arm.rate
    plan[t, at + _WEBER, lane] = arm.weber if offered else 0.0
    plan[t, at + _WHITE, lane] = arm.white if offered else 0.0


@inlined
def amend(plan: np.ndarray, trials: np.ndarray, amendment: Amendment, start: int) -> None:
    """Change the plan of the 16 draws from `start` on.

    The arms that have Weber noise take zeta in its place. In a rule without any, all that move do.
    """
    rivals, terms, weights, white = amendment
    for t in range(len(rivals)):
        trial = trials[t, 0]
        for place, rival in enumerate(rivals[t]):
            if rival >= 0:
                bias = arm_at(plan, t, rival).bias
                for term in range(terms.shape[2]):
                    bias += terms[t, place, term] * load(weights, 1 + term, start)
                store(bias, plan, t, _place(rival) + _BIAS)
        has_own, zeta = abs(arm_at(plan, t, trial.choice).weber) > 0, load(weights, 0, start)
        for arm in range((plan.shape[1] - _FIRST_ARM) // _ARM_FIELDS):
            moving = arm_at(plan, t, arm)
            noise = where(abs(where(has_own, moving.weber, moving.rate)) > 0, zeta, 0)
            if is_offered(trial, arm):
                store(floats(0) if white else noise, plan, t, _place(arm) + _WEBER)
                store(noise * white, plan, t, _place(arm) + _WHITE)


@inlined
def arm_at(plan: np.ndarray, t: int, number: int) -> Arm:
    """How an arm's value moves after trial t, and its bias in that trial's choice."""
    at = _place(number)
    return Arm(
        target=load(plan, t, at + _TARGET),
        rate=load(plan, t, at + _RATE),
        negative_rate=load(plan, t, at + _NEGATIVE_RATE),
        weber=load(plan, t, at + _WEBER),
        white=load(plan, t, at + _WHITE),
        bias=load(plan, t, at + _BIAS),
    )


@inlined
def transition_at(plan: np.ndarray, t: int) -> Transition:
    """How the values of two arms move after trial t."""
    return arm_at(plan, t, 0), arm_at(plan, t, 1)


@inlined
def policy_at(plan: np.ndarray, t: int, offered: int = 2) -> Policy:
    """How the choice among so many arms on trial t is made. Its bias is for arm 1 over arm 0."""
    tau = maximum(load(plan, t, _TAU), _SMALLEST_TAU)
    bias = arm_at(plan, t, 1).bias - arm_at(plan, t, 0).bias
    return Policy(tau, bias, load(plan, t, _LAPSE), floats(1 / offered))


@inlined
def carry_at(plan: np.ndarray, t: int) -> Floats:
    """The share of each arm's last value that stays, in a block that starts at trial t."""
    return load(plan, t, _CARRY)


@inlined
def start_at(plan: np.ndarray, t: int, arm: int, last: Floats, follows: Floats) -> Floats:
    """An arm's value in a block that starts at trial t. `follows` is 1 if it had a `last` one."""
    start, carry = load(plan, t, _place(arm) + _START), follows * carry_at(plan, t)
    return where(abs(carry) > 0, start + carry * (last - start), start)


@inlined
def appeal(
    plan: np.ndarray, t: int, arm: int, values: np.ndarray, biases: np.ndarray | None = None
) -> Floats:
    """An arm's value with its bias. Divided by tau, that is its log weight in the choice.

    `values` is (arms, lanes), as are any `biases` that take the place of the plan's.
    """
    return load(values, arm) + _bias(plan, t, arm, biases) * policy_at(plan, t).tau


@inlined
def log_likelihood(
    trial: np.void, plan: np.ndarray, t: int, values: np.ndarray, biases: np.ndarray | None = None
) -> Floats:
    """Of the choice on trial t, given what `appeal` takes."""
    policy, choice, other = policy_at(plan, t, trial["n_offered"]), trial["choice"], trial["other"]
    if trial["n_offered"] == 1:
        return floats(0)
    if trial["n_offered"] == 2:
        lead = (load(values, choice) - load(values, other)) / policy.tau
        lead += _bias(plan, t, choice, biases) - _bias(plan, t, other, biases)
        return log_choice_probability(policy, lead)
    best, mass = floats(-np.inf), floats(0)
    for arm in range(len(values)):
        if arm != choice and is_offered(trial, arm):
            best = maximum(appeal(plan, t, arm, values, biases), best)
    for arm in range(len(values)):
        if arm != choice and is_offered(trial, arm):
            mass += exp((appeal(plan, t, arm, values, biases) - best) / policy.tau)
    lead = (appeal(plan, t, choice, values, biases) - best) / policy.tau - log(mass)
    return log_choice_probability(policy, lead)


@inlined
def softmax(
    plan: np.ndarray, t: int, values: np.ndarray, biases: np.ndarray | None, shares: np.ndarray
) -> None:
    """Turn `shares`, (arms, lanes), from 1 for an arm on offer to its chance, lapses aside."""
    best, mass = floats(-np.inf), floats(0)
    for arm in range(len(values)):
        best = maximum(
            where(load(shares, arm) > 0, appeal(plan, t, arm, values, biases), best), best
        )
    for arm in range(len(values)):
        behind = (appeal(plan, t, arm, values, biases) - best) / policy_at(plan, t).tau
        store(where(load(shares, arm) > 0, exp(behind), 0), shares, arm)
        mass += load(shares, arm)
    for arm in range(len(values)):
        store(load(shares, arm) / mass, shares, arm)


@inlined
def plan_ahead(learners: Learners, trials: np.ndarray, plan: np.ndarray, path: np.ndarray) -> None:
    """Plan all `trials`. A rule that reads the values meets those of exact learning, on `path`."""
    if learners.reads_values:
        walk(learners, trials, None, plan, path)
    else:
        write_plan(learners, learners.memory, trials, len(trials), path[0], plan)


@inlined
def walk(
    learners: Learners,
    trials: np.ndarray,
    noise: np.ndarray | None,
    plan: np.ndarray,
    path: np.ndarray,
) -> None:
    """After `plan_ahead`, write the values at each choice to `path`, (trials + 1, arms, lanes).

    `noise` has a standard normal term for each trial and arm; with None, learning is exact. A rule
    that reads the values is planned anew along the way.
    """
    for t in range(len(trials)):
        if trials[t, 0].first:
            if learners.reads_values:
                write_plan(learners, learners.memory, trials[t : t + 1], 0, path[t], plan[t:])
            for arm in range(path.shape[1]):
                store(start_at(plan, t, arm, load(path, t, arm), floats(t > 0)), path, t, arm)
        if learners.reads_values:
            write_plan(learners, learners.memory, trials[t : t + 1], 1, path[t], plan[t:])
        for arm in range(path.shape[1]):
            moving, value = arm_at(plan, t, arm), load(path, t, arm)
            mean = next_value(moving, value)[0]
            if noise is not None:
                mean += noise_scale(moving, value)[0] * noise[t, arm]
            store(mean, path, t + 1, arm)


@inlined
def has_noise(plan: np.ndarray) -> bool:
    """Whether any update of any lane is noisy."""
    noise = floats(0)
    for t in range(len(plan)):
        for at in range(_FIRST_ARM, plan.shape[1], _ARM_FIELDS):
            noise += abs(load(plan, t, at + _WEBER)) + abs(load(plan, t, at + _WHITE))
    return anywhere(noise > 0)


@inlined
def is_finite(plan: np.ndarray) -> bool:
    """Whether the rule gave only numbers. Vector maths would hide a NaN, not pass it on."""
    zero = floats(0)
    for t in range(len(plan)):
        row = floats(0)
        for field in range(plan.shape[1]):
            row += load(plan, t, field)
        zero += 0 * row
    return not anywhere(~(zero <= 0))


@inlined
def _bias(plan: np.ndarray, t: int, arm: int, biases: np.ndarray | None) -> Floats:
    if biases is None:
        return arm_at(plan, t, arm).bias
    return load(biases, arm) if len(biases) else arm_at(plan, t, arm).bias


@inlined
def _place(arm: int) -> int:
    """Known not to be negative, so that numba does not check it for that."""
    return _FIRST_ARM + (int(arm) & 0xFF) * _ARM_FIELDS
