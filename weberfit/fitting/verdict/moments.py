"""A filter that keeps only the values' means and covariance, and the slopes of its likelihood.

It is smooth and far cheaper than particles, so the correction is learned with it. Without noise it
is exact. Weber noise is given the size that it has at the mean value.
"""

from typing import NamedTuple

import numpy as np

from weberfit.runtime.compiled.compiling import inlined, lean_kernel
from weberfit.runtime.compiled.lanes import (
    WIDTH,
    Floats,
    floats,
    lane_array,
    load,
    maximum,
    minimum,
    sqrt,
    store,
    total,
)
from weberfit.runtime.compiled.maths import exp, log
from weberfit.simulators.models.plans import (
    Amendment,
    Learners,
    amend,
    appeal,
    arm_at,
    carry_at,
    empty_plan,
    plan_ahead,
    policy_at,
    set_parameters,
    start_at,
)
from weberfit.simulators.models.transitions import (
    learning_rate,
    next_value,
    with_lapses,
)

# A logistic that is blurred by a variance v is close to one that is flatter by sqrt(1 + _BLUR v).
# The more of its width is blur, the more its tails bend towards a normal distribution's.
_BLUR, _BEND, _FURTHEST_BEND = 0.33, 0.03, 7.0
# Choices that are blamed on lapses can magnify a change in the values, trial after trial, until
# one person's slopes drown everybody else's. The limits are in log odds, and in features' SDs.
_MOST_PULL, _MOST_SHIFT = 4.0, np.float32(8)
_CHANCE, _SHARE, _SLOPE, _KEPT, _GAIN, _ARM_FIELDS = range(6)
_MEANS, _REACH, _WEIGHTS, _PULLS, _VECTORS = range(5)


class Pass(NamedTuple):
    """What the filter leaves of one person's trials, for some draws of their parameters.

    Attributes:
        scores: (trials, 2, draws), each choice's log probability; then again with more noise.
        odds: (trials, rivals, 2, draws), each rival's log odds against the choice; likewise.
        pulls: (trials, rivals, terms), the slope of the log likelihood in the first few terms of
            the amendment, summed over the draws.
        record: (trials, arms, fields, lanes), of the last 16 draws. The first three fields go by
            a rival's place: its chance, its share among the rivals, and the slope of its odds.
        pushes: (trials, lanes), the slope of each choice's log probability in its lead.
        lasting: If not, the noise scatters each choice as much, but is drawn anew for the next.
    """

    scores: np.ndarray
    odds: np.ndarray
    pulls: np.ndarray
    record: np.ndarray
    pushes: np.ndarray
    plan: np.ndarray
    path: np.ndarray
    vectors: np.ndarray
    covariance: np.ndarray
    lasting: bool

    @classmethod
    def of(
        cls, trials: int, rivals: int, arms: int, draws: int, terms: int, lasting: bool
    ) -> "Pass":
        """Room for this many trials, or fewer."""
        return cls(
            scores=np.zeros((trials, 2, draws), np.float32),
            odds=np.zeros((trials, rivals, 2, draws), np.float32),
            pulls=np.zeros((trials, rivals, terms), np.float32),
            record=lane_array(trials, arms, _ARM_FIELDS),
            pushes=lane_array(trials),
            plan=empty_plan(trials, arms),
            path=lane_array(trials + 1, arms),
            vectors=lane_array(_VECTORS, arms),
            covariance=lane_array(arms, arms),
            lasting=lasting,
        )


@lean_kernel
def run_moments(
    learners: Learners,
    trials: np.ndarray,
    amendment: Amendment,
    values: np.ndarray,
    more_noise: float,
    found: Pass,
) -> None:
    """Filter (draws, parameters) `values`, and again with `more_noise` times the noise's variance.

    That is 0 where there is no noise. A rule that reads the values meets those of exact learning.
    """
    length, plan = len(trials), found.plan[: len(trials)]
    found.scores[:length] = found.odds[:length] = found.pulls[:length] = 0
    for start in range(0, len(values), WIDTH):
        set_parameters(learners, values[start:])
        plan_ahead(learners, trials, plan, found.path)
        amend(plan, trials, amendment, start)
        for again in range(1 if more_noise else 0, -1, -1):
            growth = more_noise if again or not more_noise else 1.0
            _forward(trials, amendment.rivals, growth, found, again, start)
        _backward(trials, amendment, found, start)


@inlined
def _forward(
    trials: np.ndarray, rivals: np.ndarray, growth: float, found: Pass, again: int, start: int
) -> None:
    plan, means, covariance = found.plan, found.vectors[_MEANS], found.covariance
    arms, noisy = len(means), len(means) * (growth > 0)
    for t in range(len(trials)):
        if trials[t, 0].first:
            carry = carry_at(plan, t) * floats(t > 0)
            for arm in range(arms):
                store(start_at(plan, t, arm, load(means, arm), floats(t > 0)), means, arm)
                for other in range(noisy):
                    store(carry * carry * load(covariance, arm, other), covariance, arm, other)
        for arm in range(arms):
            store(floats(0), found.record, t, arm, _GAIN)
        if rivals[t, 0] >= 0:
            _choose(trials[t, 0], rivals[t], t, growth > 0, found, again, start)
        for arm in range(arms):
            moving, mean = arm_at(plan, t, arm), load(means, arm)
            kept, (mean, variance) = 1 - learning_rate(moving, mean), next_value(moving, mean)
            store(mean, means, arm)
            store(kept, found.record, t, arm, _KEPT)
            if noisy:
                for other in range(arms):
                    store(kept * load(covariance, arm, other), covariance, arm, other)
                    store(kept * load(covariance, other, arm), covariance, other, arm)
                variance = minimum(load(covariance, arm, arm) + growth * variance, 1e4)
                store(variance, covariance, arm, arm)


@inlined
def _choose(
    trial: np.void, rivals: np.ndarray, t: int, noisy: bool, found: Pass, again: int, start: int
) -> None:
    """Score a choice, and move the moments to what it says of the values."""
    plan, record, choice, count = found.plan, found.record, trial["choice"], trial["n_offered"] - 1
    means, reach, covariance = found.vectors[_MEANS], found.vectors[_REACH], found.covariance
    policy, variance = policy_at(plan, t, count + 1), floats(0)
    if noisy:
        variance = _gap_variance(trial, rivals, t, found)
    scale = 1 / sqrt(policy.tau * policy.tau + _BLUR * variance)
    best = appeal(plan, t, choice, means)
    for place in range(count):
        best = maximum(appeal(plan, t, rivals[place], means), best)
    blur = _BLUR * variance * scale * scale
    bend, behind = _BEND * blur * blur, (best - appeal(plan, t, choice, means)) * scale
    own, mass, usual = behind * _stretch(bend, behind), floats(0), floats(0)
    for place in range(count):
        gap = (best - appeal(plan, t, rivals[place], means)) * scale
        weight = exp(minimum(maximum(own - gap * _stretch(bend, gap), -30), 30))
        store(weight, record, t, place, _SHARE)
        mass, usual = mass + weight, usual + weight * gap
    stretch = _stretch(bend, maximum(behind, usual / mass))
    scale *= 2 * stretch - 1 / stretch
    meant = 1 / (1 + mass)
    chance = with_lapses(policy, meant)
    score, trust = log(chance), (1 - policy.lapse) * meant / chance
    store(score, found.scores, t, again, start)
    for place in range(count):
        weight = load(record, t, place, _SHARE)
        its_chance = with_lapses(policy, weight * meant)
        store(log(its_chance) - score, found.odds, t, place, again, start)
        store(its_chance, record, t, place, _CHANCE)
        store(weight / mass, record, t, place, _SHARE)
        store(scale * trust * weight * meant / its_chance, record, t, place, _SLOPE)
    push = trust * mass * meant * scale
    store(push, found.pushes, t)
    if not noisy or not found.lasting:
        return
    for arm in range(len(means)):
        along = load(covariance, arm, choice)
        for place in range(count):
            along -= load(record, t, place, _SHARE) * load(covariance, arm, rivals[place])
        store(along, reach, arm)
    spread = load(reach, choice)
    for place in range(count):
        spread -= load(record, t, place, _SHARE) * load(reach, rivals[place])
    curve = push * scale * (meant - (1 - trust) * mass * meant)
    limit = 1 / maximum(spread, 1e-20)  # a choice leaves from a fifth to twice the gap's variance
    curve = maximum(minimum(curve, 0.8 * limit), -limit)
    for arm in range(len(means)):
        gain = load(reach, arm) * curve
        store(gain, record, t, arm, _GAIN)
        store(load(means, arm) + load(reach, arm) * push, means, arm)
        for other in range(len(means)):
            store(load(covariance, arm, other) - gain * load(reach, other), covariance, arm, other)


@inlined
def _stretch(bend: Floats, gap: Floats) -> Floats:
    near = minimum(gap, _FURTHEST_BEND)
    return sqrt(1 + bend * near * near)


@inlined
def _gap_variance(trial: np.void, rivals: np.ndarray, t: int, found: Pass) -> Floats:
    """Of the gap between two arms on offer, averaged over the pairs that are in contention.

    It is the same whichever arm was chosen, so that the chances sum to 1.
    """
    covariance, choice, count = found.covariance, trial["choice"], trial["n_offered"]
    if count == 2:
        return maximum(_pair_variance(covariance, choice, rivals[0]), 0)
    means, weights = found.vectors[_MEANS], found.vectors[_WEIGHTS]
    tau, usual, best = policy_at(found.plan, t).tau, floats(0), floats(-np.inf)
    for place in range(count):
        arm = rivals[place - 1] if place else choice
        usual += load(covariance, arm, arm) * (2 / count)
        best = maximum(appeal(found.plan, t, arm, means), best)
    scale = 1 / sqrt(tau * tau + _BLUR * maximum(usual, 0))
    variance, mass = floats(0), floats(0)
    for place in range(count):
        arm = rivals[place - 1] if place else choice
        weight = exp((appeal(found.plan, t, arm, means) - best) * scale) + 1e-3
        store(weight, weights, place)
        for before in range(place):
            both = weight * load(weights, before)
            variance += both * _pair_variance(
                covariance, arm, rivals[before - 1] if before else choice
            )
            mass += both
    return maximum(variance / mass, 0)


@inlined
def _pair_variance(covariance: np.ndarray, one: int, other: int) -> Floats:
    shared = load(covariance, one, other)
    return load(covariance, one, one) + load(covariance, other, other) - 2 * shared


@inlined
def _backward(trials: np.ndarray, amendment: Amendment, found: Pass, start: int) -> None:
    """A bias acts on its own choice, and on later ones through the means that this one moves."""
    record, pulls = found.record, found.vectors[_PULLS]
    for arm in range(len(pulls)):
        store(floats(0), pulls, arm)
    for t in range(len(trials) - 1, -1, -1):
        trial, pull = trials[t, 0], load(found.pushes, t)
        for arm in range(len(pulls)):
            store(load(pulls, arm) * load(record, t, arm, _KEPT), pulls, arm)
            pull -= load(pulls, arm) * load(record, t, arm, _GAIN)
        if amendment.rivals[t, 0] >= 0:
            tau = policy_at(found.plan, t).tau
            pull = maximum(minimum(pull, _MOST_PULL / tau), -_MOST_PULL / tau)
            store(load(pulls, trial.choice) + pull, pulls, trial.choice)
            for place in range(trial.n_offered - 1):
                against, rival = pull * load(record, t, place, _SHARE), amendment.rivals[t, place]
                store(load(pulls, rival) - against, pulls, rival)
                against *= tau
                for term in range(found.pulls.shape[2]):
                    weight = load(amendment.weights, 1 + term, start)
                    found.pulls[t, place, term] -= total(against * weight)
        if trial.first:
            for arm in range(len(pulls)):
                store(load(pulls, arm) * carry_at(found.plan, t), pulls, arm)


@lean_kernel
def information_rows(
    trials: np.ndarray,
    rivals: np.ndarray,
    contrasts: np.ndarray,
    features: int,
    found: Pass,
    shifts: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Make `rows`, (trials, rivals, columns), those whose products sum to Fisher's information.

    Their last columns come with the slopes of the `odds` in the person's parameters. The first
    are for so many `features` of `contrasts`. `shifts`, (arms + 1, columns), is room to work in.
    """
    record, arms = found.record, len(shifts) - 1
    pooled = shifts[arms]
    for t in range(len(trials)):
        trial, count = trials[t, 0], (trials[t, 0].n_offered - 1) * (rivals[t, 0] >= 0)
        if trial.first:
            shifts[:] = 0
        tau, chosen = policy_at(found.plan, t).tau, shifts[trial.choice]
        pooled[:] = 0
        for place in range(count if features else 0):
            share = _mean(load(record, t, place, _SHARE))
            slope = _mean(tau * load(record, t, place, _SLOPE))
            row, own, shift = rows[t, place], contrasts[t, place], shifts[rivals[t, place]]
            for column in range(features):
                shifted = min(max(shift[column] - chosen[column], -_MOST_SHIFT), _MOST_SHIFT)
                moved = own[column] + shifted
                pooled[column] += share * moved
                row[column] = slope * moved
        for arm in range(arms if features else 0):
            gain = _mean(load(record, t, arm, _GAIN))
            kept, shift = _mean(load(record, t, arm, _KEPT)), shifts[arm]
            for column in range(features):
                shift[column] = kept * (shift[column] + gain * pooled[column])
        rows[t, count:] = 0
        _whiten(record[t], count, rows[t], pooled)


@inlined
def _whiten(record: np.ndarray, count: int, rows: np.ndarray, pooled: np.ndarray) -> None:
    """Multiply by a square root of diag(p) - p p', for the rivals' chances p."""
    rest = np.float32(1)
    pooled[:] = 0
    for place in range(count):
        chance, row = _mean(load(record, place, _CHANCE)), rows[place]
        rest -= chance
        for column in range(len(row)):
            pooled[column] += chance * row[column]
    part = np.float32(1 / (1 + np.sqrt(abs(rest))))
    for place in range(count):
        root, row = np.sqrt(_mean(load(record, place, _CHANCE))), rows[place]
        for column in range(len(row)):
            row[column] = root * (row[column] - part * pooled[column])


@inlined
def _mean(lanes: Floats) -> float:
    return total(lanes * (1 / WIDTH))
