"""The look-ahead for any number of arms, as one message about all of them.

Its values are the filter's: an arm's noise is added only when the arm is next offered. A choice
among several arms counts as one between the chosen arm and a blend of its rivals.

The message matters most before a transfer phase, whose many choices are all scored against values
that no longer move. Without it, hardly any particle would arrive with values that fit them.
So up to there it is trusted far more than `trust_in` allows, and worked out twice: the second time
with the choices' own messages from the first, and with the Weber noise of the values that it found.
Choices whose values are forgotten by then do not share in that trust.
"""

from typing import NamedTuple

import numpy as np

from weberfit.fitting.filter.lookahead import (
    FAVOUR_FADES,
    USUAL,
    choice_slopes,
    favour_power,
    feedback_of,
    linearised,
    own_message,
    trust_in,
)
from weberfit.runtime.compiled.compiling import inlined
from weberfit.runtime.compiled.lanes import (
    Floats,
    anywhere,
    floats,
    lane_array,
    load,
    maximum,
    minimum,
    shaped,
    sqrt,
    store,
    total,
    where,
)
from weberfit.runtime.compiled.maths import exp, log
from weberfit.runtime.compiled.matrices import Pair, scaled
from weberfit.simulators.models.plans import appeal, arm_at, carry_at, policy_at, start_at
from weberfit.simulators.models.rules import is_offered
from weberfit.simulators.models.transitions import Policy

# Rows of `vectors`: the message, and what the forward sweep leaves. A trial's `_NOISE` is what is
# added before its choice; `_KEPT` and `_NOISE_SLOPE` belong to the update after it.
CENTRE, SLOPE, _PREDICTED, _FILTERED, _DIRECTION, _NOISE, _KEPT, _NOISE_SLOPE = range(8)
# Rows of `numbers`. LEANS is 1 if the message is to be used, and BEFORE_TRANSFER if it speaks of a
# choice without feedback. STRAYING is the share of particles that ignore it. The rest is about the
# choice's gap; the slope of its own message is that at a gap of 0.
LEANS, BEFORE_TRANSFER, STRAYING, USUAL_NOISE, FAVOUR, _GAP, _OWN_SLOPE, _OWN_CURVE = range(8)
# Rows of `running`. `_PULL` is the message's slope in pending noise, and `_LASTING` the share of a
# value's variance that is left at the arm's next choice without feedback.
_MEAN, _PENDING, _LINK, _SLOPE, _SHIFT, _PULL, _LASTING = range(7)
_COVARIANCE, _CURVE, _SYSTEM = range(3)  # of `matrices`

# These gave the least variance, and lost the least of the likelihood's tail, on real people with a
# transfer phase: the trust in the curve and in the slope of the noise, and the most by which that
# slope may change the share of a value that is kept.
_CURVE_TRUST, _NOISE_SLOPE_TRUST, _MOST_SWAY = 0.43, 0.6, 0.45
# The share of a wild learner's particles that stray, the `feedback_of` that makes it wild, and the
# squared pull of a message, in SDs of the noise, at which none could keep up with the others.
_MOST_STRAYING, _WILD_FEEDBACK, _MOST_PULL = 0.2, 0.75, 10.0
# The `_LASTING` below which a choice's own message fades, and the least that is kept of it.
_FORGOTTEN, _LEAST_SHARE = 0.1, 0.25
_LEAST_TRUST = 0.15  # with less, a message saves fewer particles than it costs


class JointLookAhead(NamedTuple):
    """Each trial's message, and the room to work it out. All arrays end in an axis of lanes.

    Attributes:
        vectors: (trials, 8, arms).
        curves: (trials, arms, arms), the messages'.
        covariances: (trials, arms, arms), of the values before each choice.
        numbers: (trials, 8).
        running: (7, arms).
        matrices: (3, arms, arms).
    """

    vectors: np.ndarray
    curves: np.ndarray
    covariances: np.ndarray
    numbers: np.ndarray
    running: np.ndarray
    matrices: np.ndarray

    @classmethod
    def of(cls, trials: int, arms: int) -> "JointLookAhead":
        """Room for this many trials."""
        return cls(
            vectors=lane_array(trials, 8, arms),
            curves=lane_array(trials, arms, arms),
            covariances=lane_array(trials, arms, arms),
            numbers=lane_array(trials, 8),
            running=lane_array(7, arms),
            matrices=lane_array(3, arms, arms),
        )

    @staticmethod
    def size(trials: int, arms: int) -> int:
        """In bytes."""
        return trials * (2 * arms + 8) * arms * lane_array(1).nbytes


@inlined
def shaped_look_ahead(ahead: JointLookAhead | None, arms: int) -> JointLookAhead | None:
    """The same, for a kernel to which the `arms` are a constant."""
    if ahead is None:
        return None
    return JointLookAhead(
        shaped(ahead.vectors, (8, arms)),
        shaped(ahead.curves, (arms, arms)),
        shaped(ahead.covariances, (arms, arms)),
        shaped(ahead.numbers, (8,)),
        shaped(ahead.running, (arms,)),
        shaped(ahead.matrices, (arms, arms)),
    )


@inlined
def look_ahead(
    trials: np.ndarray, steps: np.ndarray, plan: np.ndarray, ahead: JointLookAhead, always: bool
) -> None:
    """Write each trial's message, for a filter that takes these `steps`.

    Unless it is `always` wanted, a message is used only where it pays.
    """
    always, start = always or _is_trusted(trials, plan, ahead.running.shape[1]), 0
    while start < len(trials):
        end, transfer = _next_fresh_start(start, trials, plan)
        for sweep in range(2 if transfer else int(always)):
            _forwards(trials, steps[start:end], plan, ahead, sweep > 0)
            _backwards(trials, steps[:end], start, plan, ahead)
        for t in range(start, end):
            leans = always or (transfer and ahead.numbers[t, BEFORE_TRANSFER, 0] > 0)
            store(floats(leans), ahead.numbers, t, LEANS)
        start = end


@inlined
def _next_fresh_start(start: int, trials: np.ndarray, plan: np.ndarray) -> tuple[int, bool]:
    """Where a block next begins afresh, and whether a choice up to there has no feedback."""
    transfer = False
    for t in range(start, len(trials)):
        if t > start and trials[t, 0].first and not anywhere(abs(carry_at(plan, t)) > 0):
            return t, transfer
        transfer |= _is_free(trials[t, 0]) and not trials[t, 0].feedback
    return len(trials), transfer


@inlined
def _is_trusted(trials: np.ndarray, plan: np.ndarray, arms: int) -> bool:
    """On average, over the lanes and the updates."""
    surplus = floats(0)
    for t in range(len(trials)):
        if trials[t, 0].feedback:
            feedback = floats(0)
            for a in range(arms):
                moving = arm_at(plan, t, a)
                feedback = maximum(feedback_of(moving, 1 - moving.rate), feedback)
            surplus += trust_in(feedback, policy_at(plan, t).lapse)[0] - _LEAST_TRUST
    return total(surplus) > 0


@inlined
def _forwards(
    trials: np.ndarray, steps: np.ndarray, plan: np.ndarray, ahead: JointLookAhead, again: bool
) -> None:
    mean, pending = ahead.running[_MEAN], ahead.running[_PENDING]
    covariance, link, arms = ahead.matrices[_COVARIANCE], ahead.running[_LINK], len(mean)
    for step in steps:
        t = step.trial
        trial, own, usual = trials[t, 0], ahead.vectors[t], floats(0)
        if trial.first:
            _start_block(plan, t, ahead)
        for a in range(arms):
            noise = load(pending, a) if step.draws_all or is_offered(trial, a) else floats(0)
            usual += load(pending, a)
            store(noise, own, _NOISE, a)
            _add(-noise, pending, a)
            _add(noise, covariance[a], a)
            store(load(mean, a), own, _PREDICTED, a)
            _copy(covariance[a], ahead.covariances[t, a])
        store(USUAL * usual, ahead.numbers, t, USUAL_NOISE)
        if _is_free(trial):
            gap = _blend_rivals(trial, plan, t, ahead)
            store(gap, ahead.numbers, t, _GAP)
            _multiply(covariance, own[_DIRECTION], link)
            variance = maximum(_dot(own[_DIRECTION], link), 0)
            if again:
                curve = load(ahead.numbers, t, _OWN_CURVE)
                slope = load(ahead.numbers, t, _OWN_SLOPE) - curve * gap
                slope, curve = scaled((slope, curve), 1 / (1 + curve * variance))
            else:
                slope, curve = choice_slopes(gap, variance, _unbiased(trial, plan, t), 1.0)
            _add_scaled(link, slope, mean)
            _add_square(link, -curve, covariance)
        for a in range(arms):
            store(load(mean, a), own, _FILTERED, a)
            moving = arm_at(plan, t, a)
            # Most paths are calmer than their mean square, until the noise diverges on them all.
            typical = minimum(maximum(0.4 * feedback_of(moving, 1 - moving.rate), 0.5), 1)
            variance = typical * maximum(load(covariance, a, a), 0)
            moved, kept, noise, slope = linearised(moving, load(mean, a), variance)
            if again:
                noise += 2 * linearised(moving, load(own, CENTRE, a), 0.5 * variance)[2]
                noise *= 1 / 3  # Going all the way overshoots.
            store(moved, mean, a)
            store(kept * kept * load(pending, a) + noise, pending, a)
            store(kept, own, _KEPT, a)
            store(_NOISE_SLOPE_TRUST * slope, own, _NOISE_SLOPE, a)
        _stretch(own[_KEPT], covariance)


@inlined
def _start_block(plan: np.ndarray, t: int, ahead: JointLookAhead) -> None:
    running, covariance, carry = (
        ahead.running,
        ahead.matrices[_COVARIANCE],
        carry_at(plan, t) * floats(t > 0),
    )
    for a in range(len(covariance)):
        store(start_at(plan, t, a, load(running, _MEAN, a), floats(t > 0)), running, _MEAN, a)
        store(_carried(load(running, _PENDING, a), carry * carry), running, _PENDING, a)
        for b in range(len(covariance)):
            store(_carried(load(covariance, a, b), carry * carry), covariance, a, b)


@inlined
def _blend_rivals(trial: np.void, plan: np.ndarray, t: int, ahead: JointLookAhead) -> Floats:
    """The chosen arm's lead over a soft maximum of the others. Writes its `_DIRECTION`."""
    mean, direction, choice = ahead.running[_MEAN], ahead.vectors[t, _DIRECTION], trial["choice"]
    tau, variance = policy_at(plan, t).tau, load(ahead.matrices, _COVARIANCE, choice, choice)
    softness, best, mass = (
        sqrt(tau * tau + maximum(0.8 * variance, 1e-8)),
        floats(-np.inf),
        floats(0),
    )
    for a in range(len(mean)):
        if a != choice and is_offered(trial, a):
            best = maximum(appeal(plan, t, a, mean), best)
    for a in range(len(mean)):
        share = floats(0)
        if a != choice and is_offered(trial, a):
            share = exp(maximum((appeal(plan, t, a, mean) - best) / softness, -12))
        store(share, direction, a)
        mass += share
    for a in range(len(mean)):
        store(floats(1) if a == choice else -load(direction, a) / mass, direction, a)
    return appeal(plan, t, choice, mean) - best - softness * log(mass)


@inlined
def _backwards(
    trials: np.ndarray, steps: np.ndarray, start: int, plan: np.ndarray, ahead: JointLookAhead
) -> None:
    running, curve = ahead.running, ahead.matrices[_CURVE]
    slope, shift, link, later_updates = running[_SLOPE], running[_SHIFT], running[_LINK], 0
    before_transfer = False
    for place in range(len(steps) - 1, start - 1, -1):
        t = steps[place].trial
        trial, own = trials[t, 0], ahead.vectors[t]
        if place == len(steps) - 1:
            _end_block(floats(0), ahead)
        elif trials[place + 1, 0].first:  # which keeps its place
            _end_block(carry_at(plan, place + 1), ahead)
            later_updates = 0
        _before_learning(t, ahead)
        # Centre the message on the predicted mean, and weigh this choice against all the others.
        for a in range(len(slope)):
            store(load(own, _FILTERED, a) - load(own, _PREDICTED, a), shift, a)
        _multiply(curve, shift, link)
        _add_scaled(link, floats(1), slope)
        _given_the_others(t, ahead)
        own_slope = own_curve = floats(0)
        if _is_free(trial):
            direction, gap = own[_DIRECTION], load(ahead.numbers, t, _GAP)
            moved, variance = _dot(direction, shift), maximum(_dot(direction, link), 0)
            pull, own_slope, own_curve = own_message(
                gap, moved, variance, _unbiased(trial, plan, t), 1.0
            )
            _add_scaled(link, pull, shift)
            store(own_slope + own_curve * gap, ahead.numbers, t, _OWN_SLOPE)
            store(own_curve, ahead.numbers, t, _OWN_CURVE)
        feedback, last = floats(0), steps[max(place - 1, start)].trial  # whose noise is drawn now
        for a in range(len(slope)):
            kept = load(ahead.vectors, last, _KEPT, a)
            feedback = maximum(feedback_of(arm_at(plan, last, a), kept), feedback)
        fading = min(later_updates / FAVOUR_FADES, 1.0)
        store(favour_power(feedback) * fading, ahead.numbers, t, FAVOUR)
        store(floats(before_transfer), ahead.numbers, t, BEFORE_TRANSFER)
        lapse, wild = policy_at(plan, t).lapse, minimum(feedback * (1 / _WILD_FEEDBACK), 1)
        trust, share = trust_in(feedback, lapse), floats(1)
        if before_transfer or not trial.feedback:
            share = maximum(trust[0], _LEAST_SHARE)
            share += (1 - share) * minimum(_lasting(trial, t, ahead) * (1 / _FORGOTTEN), 1)
        if before_transfer:
            trust = trust_in(floats(0), lapse)
            trust = trust[0], trust[1] * _CURVE_TRUST
        _write(trust, t, ahead)
        store(_straying(own) * wild * floats(before_transfer), ahead.numbers, t, STRAYING)
        if _is_free(trial):
            before_transfer |= not trial.feedback
            _add_scaled(own[_DIRECTION], share * own_slope, slope)
            _add_square(own[_DIRECTION], share * own_curve, curve)
        _before_noise(own[_NOISE], ahead)
        later_updates += trial.feedback


@inlined
def _lasting(trial: np.void, t: int, ahead: JointLookAhead) -> Floats:
    """Take `_LASTING` back to choice t, and return its largest among the arms on offer."""
    most = floats(0)
    for a in range(ahead.running.shape[1]):
        if is_offered(trial, a):
            kept = load(ahead.vectors, t, _KEPT, a)
            share = minimum(load(ahead.running, _LASTING, a) * kept * kept, 1)
            share = where(share > 1e-9, share, 0) if trial["feedback"] else floats(1)
            store(share, ahead.running, _LASTING, a)
            most = maximum(share, most)
    return most


@inlined
def _end_block(carry: Floats, ahead: JointLookAhead) -> None:
    """Turn the message about a block's start into one about the end of the block before."""
    running, curve = ahead.running, ahead.matrices[_CURVE]
    for a in range(len(curve)):
        for row in _SLOPE, _PULL:
            store(_carried(load(running, row, a), carry), running, row, a)
        store(_carried(load(running, _LASTING, a), carry * carry), running, _LASTING, a)
        for b in range(len(curve)):
            store(_carried(load(curve, a, b), carry * carry), curve, a, b)


@inlined
def _before_learning(t: int, ahead: JointLookAhead) -> None:
    """The same message about the values at choice t, centred on their filtered mean."""
    running, own = ahead.running, ahead.vectors[t]
    for a in range(running.shape[1]):
        # Weber noise scales with the error, so the likeliest noise moves with the old value too.
        sway = load(own, _NOISE_SLOPE, a) * load(running, _PULL, a)
        moving = load(own, _KEPT, a) + minimum(maximum(sway, -_MOST_SWAY), _MOST_SWAY)
        store(moving, running, _LINK, a)
        store(moving * load(running, _SLOPE, a), running, _SLOPE, a)
    _stretch(running[_LINK], ahead.matrices[_CURVE])


@inlined
def _given_the_others(t: int, ahead: JointLookAhead) -> None:
    """Under all choices but this one, the values' `_SHIFT` and their `_LINK` with its gap.

    With the covariance P and the curve J, both solve (1 + P J) x = P y, by elimination.
    """
    covariance, system = ahead.covariances[t], ahead.matrices[_SYSTEM]
    shift, link, arms = ahead.running[_SHIFT], ahead.running[_LINK], len(system)
    _multiply(covariance, ahead.running[_SLOPE], shift)
    _multiply(covariance, ahead.vectors[t, _DIRECTION], link)
    unknown = 0  # a bit for each arm that has had noise; x is 0 for the others
    for a in range(arms):
        if anywhere(load(covariance, a, a) > 0):
            unknown |= 1 << a
            _multiply(ahead.matrices[_CURVE], covariance[a], system[a])
            _add(floats(1), system[a], a)
    for a in range(arms):
        if unknown >> a & 1:
            store(1 / load(system, a, a), system, a, a)
            for b in range(a + 1, arms):
                if unknown >> b & 1:
                    factor = -load(system, b, a) * load(system, a, a)
                    _add_scaled(system[a, a + 1 :], factor, system[b, a + 1 :])
                    _add(factor * load(shift, a), shift, b)
                    _add(factor * load(link, a), link, b)
    for a in range(arms - 1, -1, -1):
        if unknown >> a & 1:
            row = system[a, a + 1 :]
            store((load(shift, a) - _dot(row, shift[a + 1 :])) * load(system, a, a), shift, a)
            store((load(link, a) - _dot(row, link[a + 1 :])) * load(system, a, a), link, a)


@inlined
def _write(trust: Pair, t: int, ahead: JointLookAhead) -> None:
    """Keep the message, centred on the smoothed mean, with these shares of its slope and curve."""
    running, curve, own = ahead.running, ahead.matrices[_CURVE], ahead.vectors[t]
    size = floats(0)
    for a in range(len(curve)):
        centre = load(own, _PREDICTED, a) + load(running, _SHIFT, a)
        slope = load(running, _SLOPE, a) - _dot(curve[a], running[_SHIFT])
        store(centre, own, CENTRE, a)
        store(trust[0] * slope, own, SLOPE, a)
        size += abs(centre) + abs(slope) + where(load(curve, a, a) >= 0, load(curve, a, a), np.inf)
    sound = size < 1e12  # A diverging learner's moments can overflow.
    for a in range(len(curve)):
        for row in CENTRE, SLOPE:
            store(where(sound, load(own, row, a), 0), own, row, a)
        for b in range(len(curve)):
            store(where(sound, trust[1] * load(curve, a, b), 0), ahead.curves, t, a, b)


@inlined
def _straying(own: np.ndarray) -> Floats:
    """Strays find the far values that much Weber noise allows, and a normal message rules out."""
    pull = floats(0)
    for a in range(own.shape[1]):
        pull += load(own, _NOISE, a) * load(own, SLOPE, a) * load(own, SLOPE, a)
    return _MOST_STRAYING * maximum(1 - pull * (1 / _MOST_PULL), 0)


@inlined
def _before_noise(noise: np.ndarray, ahead: JointLookAhead) -> None:
    """Integrate out the noise that is added before a choice, one arm after another."""
    running, curve = ahead.running, ahead.matrices[_CURVE]
    slope, column = running[_SLOPE], running[_LINK]
    for a in range(len(curve)):
        pull = load(slope, a) - _dot(curve[a], running[_SHIFT])
        store(where(load(noise, a) > 0, pull, load(running, _PULL, a)), running, _PULL, a)
    for a in range(len(curve)):
        if anywhere(load(noise, a) > 0):
            gain = load(noise, a) / (1 + load(noise, a) * maximum(load(curve, a, a), 0))
            _copy(curve[a], column)
            _add_scaled(column, -gain * load(slope, a), slope)
            _add_square(column, -gain, curve)


@inlined
def _is_free(trial: np.void) -> bool:
    return not trial["forced"] and trial["n_offered"] > 1


@inlined
def _unbiased(trial: np.void, plan: np.ndarray, t: int) -> Policy:
    """The policy for a gap that holds the biases already."""
    policy = policy_at(plan, t, trial["n_offered"])
    return Policy(policy.tau, floats(0), policy.lapse, policy.guess)


@inlined
def _carried(last: Floats, share: Floats) -> Floats:
    """With no share, nothing is carried, not even an overflow."""
    return where(abs(share) > 0, last * share, 0)


@inlined
def _add(term: Floats, vector: np.ndarray, a: int) -> None:
    store(load(vector, a) + term, vector, a)


@inlined
def _copy(vector: np.ndarray, out: np.ndarray) -> None:
    for a in range(len(vector)):
        store(load(vector, a), out, a)


@inlined
def _dot(first: np.ndarray, second: np.ndarray) -> Floats:
    total = floats(0)
    for a in range(len(first)):
        total += load(first, a) * load(second, a)
    return total


@inlined
def _multiply(matrix: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    for a in range(len(matrix)):
        store(_dot(matrix[a], vector), out, a)


@inlined
def _add_scaled(vector: np.ndarray, factor: Floats, out: np.ndarray) -> None:
    for a in range(len(vector)):
        _add(factor * load(vector, a), out, a)


@inlined
def _add_square(vector: np.ndarray, factor: Floats, out: np.ndarray) -> None:
    for a in range(len(vector)):
        _add_scaled(vector, factor * load(vector, a), out[a])


@inlined
def _stretch(by: np.ndarray, matrix: np.ndarray) -> None:
    """diag(by) matrix diag(by). Entries are kept clear of denormal numbers, which are slow."""
    for a in range(len(by)):
        for b in range(len(by)):
            entry = load(matrix, a, b) * load(by, a) * load(by, b)
            store(where(abs(entry) < 1e-12, 0, entry), matrix, a, b)
