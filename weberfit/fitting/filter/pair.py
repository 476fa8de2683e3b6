"""The filter for two arms that are always on offer and always taught: `any_arms`, written out.

Most studies are of this kind, and with 2 x 2 matrices in closed form they take half the time.
"""

import numpy as np

from weberfit.fitting.filter.lookahead import MOST_CREDIT, MOST_LEANING
from weberfit.fitting.filter.pair_lookahead import CENTRE, CURVE, FAVOUR, SLOPE, USUAL_NOISE
from weberfit.fitting.filter.particles import (
    CREDIT,
    LEAD,
    OWN_SLOTS,
    PARENT,
    STEEPNESS,
    WEIGHT,
    Particles,
    Z,
    draw_gaps,
    favour,
    level,
    log_mass,
    normalise,
)
from weberfit.runtime.compiled.compiling import inlined
from weberfit.runtime.compiled.lanes import (
    Floats,
    floats,
    load,
    maximum,
    minimum,
    sqrt,
    store,
)
from weberfit.runtime.compiled.maths import (
    LOG_TINY,
    exp,
)
from weberfit.runtime.compiled.matrices import (
    Symmetric,
    determinant,
    dot,
    entrywise,
    load_pair,
    load_symmetric,
    minus,
    plus,
    scaled,
    store_pair,
    times,
)
from weberfit.runtime.compiled.random import normals, subkey
from weberfit.simulators.models.plans import policy_at, transition_at
from weberfit.simulators.models.transitions import (
    Policy,
    Transition,
    log_choice_probability,
    log_odds,
    next_value,
    next_values,
    side,
    start_values,
)

# A particle's own slots. A name in the plural begins a pair of slots, one for each arm.
_TRUST = OWN_SLOTS  # the share of the message that it heeds
_COMMON_SD = _TRUST + 1  # of the noise that moves both values alike
_SHARE = _COMMON_SD + 1  # of the gap's noise that falls on arm 1
_GAP_SD = _SHARE + 1
_MEANS = _GAP_SD + 1  # of the new values, after leaning
_PULLS = _MEANS + 2  # the message's slope there
_VALUES = _PULLS + 2  # Copies do not inherit the slots from here on.
_LOG_GAIN = _VALUES + 2  # the new credit less the old
_SHRINK = _LOG_GAIN + 1  # the determinant of the leaning covariance, over that of the plain one
_VOLUME = _SHRINK + 1  # the determinant of the leaning covariance
_COMMON_Z = _VOLUME + 1  # the common noise, in units of its SD
_LINKS = _COMMON_Z + 1  # each value's covariance with the gap, signed to sum to its variance
SLOTS = _LINKS + 2


@inlined
def filter_trial(
    particles: Particles,
    trials: np.ndarray,
    plan: np.ndarray,
    messages: np.ndarray,
    t: int,
    key: np.uint64,
) -> Floats:
    """Bring the cloud to the values held at choice t, and return that choice's log probability.

    A single message serves every trial.
    """
    trial, cloud, policy = trials[t, 0], particles.cloud, policy_at(plan, t)
    if trial.first:
        level(cloud)
        for i in range(len(cloud)):
            store_pair(start_values(), cloud, i, _VALUES)
        return log_choice_probability(policy, side(trial) * log_odds(policy, start_values()))
    transition, message = transition_at(plan, t - 1), messages[min(t, len(messages) - 1) :]
    if trial.forced:
        _drift(cloud, transition, key)
        return floats(0)
    _lean(cloud, transition, message, particles.rare_paths)
    _predict(cloud, policy, side(trial))
    mass = draw_gaps(particles, policy, range(PARENT, _VALUES), key)
    mass *= _move(cloud, load_symmetric(message, 0, CURVE), side(trial), subkey(key, 2))
    return log_mass(mass)


@inlined
def _drift(cloud: np.ndarray, transition: Transition, key: np.uint64) -> None:
    """Learn with no choice to guide the noise. Particles come in mirrored pairs."""
    for pair in range(0, len(cloud), 2):
        for arm in range(2):
            z = normals(key, pair + arm)
            for i in range(pair, pair + 2):
                mean, variance = next_value(transition[arm], load(cloud, i, _VALUES + arm))
                store(mean + sqrt(variance) * z, cloud, i, _VALUES + arm)
                z = -z


@inlined
def _lean(cloud: np.ndarray, transition: Transition, message: np.ndarray, rare_paths: bool) -> None:
    """Multiply each particle's normal law of the new values by the message."""
    centre, slope = load_pair(message, 0, CENTRE), load_pair(message, 0, SLOPE)
    curve = load_symmetric(message, 0, CURVE)
    volume, usual = determinant(curve), maximum(load(message, 0, USUAL_NOISE), 1e-12)
    for i in range(len(cloud)):
        mean, noise = next_values(transition, load_pair(cloud, i, _VALUES))
        offset = minus(mean, centre)
        local = minus(slope, times(curve, offset))
        bend, push = dot((curve[0], curve[2]), noise), entrywise(noise, local)
        # The message assumed the usual noise. A particle with more can go where it says none can.
        heed = usual / maximum(noise[0] + noise[1], usual)
        trust = heed * MOST_LEANING / maximum(bend + dot(push, local), MOST_LEANING)
        trusted = scaled(noise, trust)
        shrink = 1 / (1 + trust * bend + volume * trusted[0] * trusted[1])
        pull = (
            (local[0] + trusted[1] * (curve[2] * local[0] - curve[1] * local[1])) * shrink * trust,
            (local[1] + trusted[0] * (curve[0] * local[1] - curve[1] * local[0])) * shrink * trust,
        )
        shift = entrywise(noise, pull)
        credit = 0.5 * (dot(plus(slope, local), offset) + dot(local, shift))
        credit = heed * minimum(maximum(credit, -MOST_CREDIT), MOST_CREDIT)
        if rare_paths:
            credit += favour(load(message, 0, FAVOUR), heed)
        store(credit - load(cloud, i, CREDIT), cloud, i, _LOG_GAIN)
        store(credit + 0.5 * dot(pull, shift), cloud, i, CREDIT)
        store_pair(plus(mean, shift), cloud, i, _MEANS)
        store_pair(pull, cloud, i, _PULLS)
        store(trust, cloud, i, _TRUST)
        store(shrink, cloud, i, _SHRINK)
        both = noise[0] * noise[1] * shrink
        store(noise[0] * shrink + both * trust * (curve[2] + curve[1]), cloud, i, _LINKS)
        store(noise[1] * shrink + both * trust * (curve[0] + curve[1]), cloud, i, _LINKS + 1)
        store(both, cloud, i, _VOLUME)


@inlined
def _predict(cloud: np.ndarray, policy: Policy, sign: float) -> None:
    """Split the noise into the gap's and the part common to both arms, and settle the credit."""
    bias, beta = policy.bias * policy.tau, 1 / policy.tau
    for i in range(len(cloud)):
        links, means = load_pair(cloud, i, _LINKS), load_pair(cloud, i, _MEANS)
        spread = sqrt(maximum(links[0] + links[1], 1e-20))
        precision = 1 / spread
        store(links[1] * precision * precision, cloud, i, _SHARE)
        store(sqrt(load(cloud, i, _VOLUME)) * precision, cloud, i, _COMMON_SD)
        store(spread, cloud, i, _GAP_SD)
        store(sign * (means[1] - means[0] + bias) * precision, cloud, i, LEAD)
        store(spread * beta, cloud, i, STEEPNESS)
        gain = exp(minimum(load(cloud, i, _LOG_GAIN), -LOG_TINY)) * sqrt(load(cloud, i, _SHRINK))
        store(load(cloud, i, WEIGHT) * gain, cloud, i, WEIGHT)


@inlined
def _move(cloud: np.ndarray, curve: Symmetric, sign: float, key: np.uint64) -> Floats:
    """Share the gap's noise between the arms, add the noise common to both, and normalise."""
    count, mass = len(cloud), floats(0)
    for pair in range(0, count, 2):
        z = normals(key, pair)
        store(z, cloud, pair, _COMMON_Z)
        store(-z, cloud, pair + 1, _COMMON_Z)
    for i in range(count):
        gap = sign * load(cloud, i, _GAP_SD) * load(cloud, i, Z)
        common = load(cloud, i, _COMMON_SD) * load(cloud, i, _COMMON_Z)
        noise_1 = load(cloud, i, _SHARE) * gap + common
        noise = noise_1 - gap, noise_1
        store_pair(plus(load_pair(cloud, i, _MEANS), noise), cloud, i, _VALUES)
        bend = 0.5 * load(cloud, i, _TRUST) * dot(noise, times(curve, noise))
        credit = dot(load_pair(cloud, i, _PULLS), noise) - bend
        store(load(cloud, i, CREDIT) + credit, cloud, i, CREDIT)
        mass += load(cloud, i, WEIGHT)
    normalise(cloud, mass)
    return mass
