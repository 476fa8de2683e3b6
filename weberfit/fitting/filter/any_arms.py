"""The filter for any arms, offers, feedback and rule.

A particle holds each arm's mean and the variance of its pending noise. That noise is drawn when the
arm is next on offer, so that the choice can guide it. The guide is exact for the chosen arm against
its best rival, and further rivals go into the weight. A choice among arms that have no pending
noise, as in a transfer phase, is only charged to each particle's credit.

A rule that reads the values is run for each particle, on trials in their true order, and
all noise is then drawn at once.

With sd the pending SDs, the noise is sd * e. Leaning towards a message makes e normal with the
precision L L' and the mean inv(L') y, so it is drawn as inv(L') (y + n) with a standard
normal n. The gap depends on n along one unit vector w, where the guided Z takes its place.

Before a transfer phase the message's hold is so firm that its errors would give the estimates heavy
tails. So a share of the particles stray: they draw e without leaning. Each is credited by the
mixture of both laws, which bounds what it can gain when its credit is repaid.
"""

import numpy as np

from weberfit.fitting.filter.joint_lookahead import (
    BEFORE_TRANSFER,
    CENTRE,
    FAVOUR,
    LEANS,
    SLOPE,
    STRAYING,
    USUAL_NOISE,
    JointLookAhead,
)
from weberfit.fitting.filter.lookahead import MOST_CREDIT, MOST_LEANING
from weberfit.fitting.filter.particles import (
    CREDIT,
    LEAD,
    PARENT,
    PART,
    STEEPNESS,
    WEIGHT,
    Particles,
    Z,
    draw_gaps,
    favour,
    level,
    log_mass,
    normalise,
    note_wear,
)
from weberfit.fitting.filter.room import (
    DRAWS,
    LIFTS,
    MEANS,
    NOISES,
    NORMALS,
    OFFSETS,
    RIVAL,
    SLOPES,
    L,
    Room,
    W,
    Y,
    place,
)
from weberfit.runtime.compiled.compiling import inlined
from weberfit.runtime.compiled.lanes import (
    Floats,
    anywhere,
    floats,
    floor,
    load,
    maximum,
    minimum,
    sqrt,
    store,
    where,
)
from weberfit.runtime.compiled.maths import exp, log
from weberfit.runtime.compiled.random import normals, subkey, uniforms
from weberfit.simulators.models.plans import (
    Learners,
    arm_at,
    carry_at,
    is_finite,
    log_likelihood,
    policy_at,
    start_at,
    write_plan,
)
from weberfit.simulators.models.rules import Arm, is_offered
from weberfit.simulators.models.transitions import Policy, is_updated, learning_rate, next_value

# Before a transfer phase, a message must have a far stronger hold than `lookahead` gives it.
_MOST_TRANSFER_CREDIT, _MOST_TRANSFER_LEANING = 40.0, 1e5
_TRANSFER_USUAL, _TRANSFER_FAVOUR = 6.0, 0.3
_HOPELESS = -1e4  # a floor on a choice's log probability


@inlined
def start_block(particles: Particles, room: Room, plan: np.ndarray, t: int) -> None:
    """Set the start values. Particles keep their weights only if they carry something over."""
    cloud, slots, carry = particles.cloud, room.slots, carry_at(plan, t) * floats(t > 0)
    carries = anywhere(abs(carry) > 0)
    if not carries:
        level(cloud)
    for arm in range(len(room.pending)):
        room.pending[arm] &= carries
        for i in range(len(cloud)):
            mean = start_at(plan, t, arm, load(cloud, i, MEANS + arm), floats(t > 0))
            variance = carry * carry * load(cloud, i, slots.variances + arm)
            store(mean, cloud, i, MEANS + arm)
            store(variance if carries else floats(0), cloud, i, slots.variances + arm)
            if slots.reads_values:
                store(arm_at(plan, t, arm).bias, cloud, i, slots.biases + arm)


@inlined
def choose(
    particles: Particles,
    room: Room,
    ahead: JointLookAhead | None,
    trial: np.void,
    plan: np.ndarray,
    t: int,
    draws_all: bool,
    key: np.uint64,
) -> Floats:
    """Bring the cloud to the values held at choice t.

    Returns that choice's log probability, but for what `repay` adds to it.
    """
    cloud, slots, count = particles.cloud, room.slots, 0
    for arm in range(slots.arms):
        if room.pending[arm] and (draws_all or is_offered(trial, arm)):
            room.fresh[count], room.pending[arm], count = arm, False, count + 1
    is_free = not trial["forced"] and trial["n_offered"] > 1
    if not count:
        for i in range(len(cloud) if is_free else 0):
            values, biases = cloud[i][MEANS : slots.variances], cloud[i][slots.biases : slots.drawn]
            score = log_likelihood(trial, plan, t, values, biases)
            store(load(cloud, i, CREDIT) - maximum(score, _HOPELESS), cloud, i, CREDIT)
        return floats(0)

    count = min(count, slots.most_drawn)  # as it is already; this bounds the loops over it
    policy, leaning, straying = policy_at(plan, t, trial["n_offered"]), False, floats(0)
    if not is_free:  # as if it were a lapse that could only go one way
        policy = Policy(policy.tau, policy.bias, floats(1), floats(1))
    for arm in range(slots.arms):
        store(arm_at(plan, t, arm).bias * policy.tau, room.vectors, LIFTS, arm)
    if ahead is not None and ahead.numbers[t, LEANS, 0] > 0:
        leaning, straying = True, load(ahead.numbers, t, STRAYING)
        _pick_strays(cloud, room, straying, subkey(key, 3))
        score = _lean(particles, room, ahead, count, t)
        _aim(cloud, room, count, trial, policy.tau, True)
    else:
        score = _stay(cloud, room, count)
        _aim(cloud, room, count, trial, policy.tau, False)
    mass = draw_gaps(
        particles, policy, room.inherited[: _list_inherited(room, count, leaning)], key
    )
    if leaning:
        _move(cloud, room, count, subkey(key, 2), True, straying)
    else:
        _move(cloud, room, count, subkey(key, 2), False, straying)
    if is_free and slots.arms > 2 and trial["n_offered"] > 2:
        _weigh_the_rest(cloud, room, trial, policy.tau)
    left = floats(0)
    for i in range(len(cloud)):
        left += load(cloud, i, WEIGHT)
    normalise(cloud, left)
    return score + log_mass(mass * left)


@inlined
def learn(
    particles: Particles,
    room: Room,
    learners: Learners,
    trials: np.ndarray,
    plan: np.ndarray,
    t: int,
) -> bool:
    """Update the values after trial t. Says whether the rule gave only numbers."""
    cloud, trial, slots = particles.cloud, trials[t, 0], room.slots
    if slots.reads_values:
        for i in range(len(cloud)):
            memory, values = particles.memories[i], cloud[i][MEANS : slots.variances]
            write_plan(learners, memory, trials[t : t + 2], 1, values, room.plan, 1)
            if not is_finite(room.plan):
                return False
            for arm in range(slots.arms):
                _learn(cloud, i, room, arm_at(room.plan, 0, arm), arm)
                store(arm_at(room.plan, 1, arm).bias, cloud, i, slots.biases + arm)
        for arm in range(slots.arms):
            room.pending[arm] |= trial.feedback and is_offered(trial, arm)
        return True
    for arm in range(len(room.pending)):
        moving = arm_at(plan, t, arm)
        room.pending[arm] |= anywhere(abs(moving.weber) + abs(moving.white) > 0)
        for i in range(len(cloud) if is_updated(moving) else 0):
            _learn(cloud, i, room, moving, arm)
    return True


@inlined
def repay(particles: Particles) -> Floats:
    """Take all credit out of the weights, and return the log of what that makes of their sum."""
    cloud, mass, squares = particles.cloud, floats(0), floats(0)
    top = _settle(cloud)
    for i in range(len(cloud)):
        mass += load(cloud, i, WEIGHT)
    normalise(cloud, mass)
    for i in range(len(cloud)):
        squares += load(cloud, i, WEIGHT) * load(cloud, i, WEIGHT)
    note_wear(particles, squares)
    return top + log_mass(mass)


@inlined
def _learn(cloud: np.ndarray, i: int, room: Room, moving: Arm, arm: int) -> None:
    """Only an arm that is not on offer can have noise pending, and that moves linearly."""
    slots, value = room.slots, load(cloud, i, MEANS + arm)
    (mean, variance), kept = next_value(moving, value), 1 - learning_rate(moving, value)
    pending = kept * kept * load(cloud, i, slots.variances + arm)
    store(mean, cloud, i, MEANS + arm)
    store(pending + variance, cloud, i, slots.variances + arm)
    if slots.heights > slots.targets:
        store(moving.target, cloud, i, slots.targets + arm)


@inlined
def _settle(cloud: np.ndarray) -> Floats:
    """Move each CREDIT out of its weight, but for a common factor whose log is returned."""
    top = floats(-1e30)
    for i in range(len(cloud)):
        top = maximum(where(load(cloud, i, WEIGHT) > 0, -load(cloud, i, CREDIT), -1e30), top)
    for i in range(len(cloud)):
        gain = exp(minimum(-load(cloud, i, CREDIT) - top, 0))
        store(load(cloud, i, WEIGHT) * gain, cloud, i, WEIGHT)
        store(floats(0), cloud, i, CREDIT)
    return top


@inlined
def _list_inherited(room: Room, count: int, leaning: bool) -> int:
    """Write the slots that a copy needs, which leave out variances of 0. Returns how many."""
    slots, listed = room.slots, room.slots.variances - PARENT  # those before are always needed
    for arm in range(slots.arms):
        room.inherited[listed] = slots.variances + arm
        listed += room.pending[arm]
    for row in range(count):
        room.inherited[listed + row] = slots.variances + room.fresh[row]
    rest = slots.drawn + place(count, leaning) - slots.biases
    for at in range(rest):
        room.inherited[listed + count + at] = slots.biases + at
    return listed + count + rest


@inlined
def _stay(cloud: np.ndarray, room: Room, count: int) -> Floats:
    """What `_lean` does with a flat message."""
    owed = floats(0)
    for i in range(len(cloud)):
        owed += abs(load(cloud, i, CREDIT))
        for row in range(count):
            at = room.slots.variances + room.fresh[row]
            store(sqrt(load(cloud, i, at)), cloud, i, at)
    return _settle(cloud) if anywhere(owed > 0) else floats(0)


@inlined
def _pick_strays(cloud: np.ndarray, room: Room, share: Floats, key: np.uint64) -> None:
    """At even intervals, from a random start."""
    position = uniforms(key, 0)
    for i in range(len(cloud)):
        position += share
        store(floor(position), cloud, i, room.slots.drawn)
        position -= floor(position)


@inlined
def _lean(particles: Particles, room: Room, ahead: JointLookAhead, count: int, t: int) -> Floats:
    """Multiply each particle's normal law of its noise by the message, and change its credit."""
    cloud, slots, numbers, usual_height = particles.cloud, room.slots, ahead.numbers, floats(0)
    usual, firm = maximum(load(numbers, t, USUAL_NOISE), 1e-12), numbers[t, BEFORE_TRANSFER, 0] > 0
    most_credit, most_leaning = MOST_CREDIT, MOST_LEANING
    power = load(numbers, t, FAVOUR) if particles.rare_paths else floats(0)
    if firm:
        most_credit, most_leaning = _MOST_TRANSFER_CREDIT, _MOST_TRANSFER_LEANING
        usual, power = usual * _TRANSFER_USUAL, power + _TRANSFER_FAVOUR
    for i in range(len(cloud)):
        variance = floats(0)
        for arm in range(slots.arms):
            variance += load(cloud, i, slots.variances + arm)
        # The message assumed the usual noise. A particle with more can go where it says none can.
        heed = usual / maximum(variance, usual)
        hold = sqrt(heed) if firm else heed
        store(_read_message(cloud[i], room, ahead, t), cloud, i, slots.heights)
        store(heed, cloud, i, slots.heights + 1)
        _limit_trust(cloud[i], room, ahead.curves[t], count, hold, most_leaning)
    for i in range(len(cloud)):
        height = load(cloud, i, slots.heights) + _factorise(cloud[i], room, ahead.curves[t], count)
        height = minimum(maximum(height, -50), 50)
        usual_height += load(cloud, i, WEIGHT) * height
        store(height, cloud, i, slots.heights)
    for i in range(len(cloud)):
        height, heed = load(cloud, i, slots.heights), load(cloud, i, slots.heights + 1)
        credit = minimum(maximum(height - usual_height, -most_credit), most_credit)
        credit *= sqrt(heed) if firm else heed
        if firm or particles.rare_paths:
            credit += favour(power, heed)
        store(load(cloud, i, CREDIT) - credit, cloud, i, CREDIT)
        store(credit, cloud, i, slots.heights)
    top = _settle(cloud)
    for i in range(len(cloud)):
        store(load(cloud, i, slots.heights), cloud, i, CREDIT)
        weight = load(cloud, i, WEIGHT)
        for row in range(count):
            weight *= load(cloud, i, slots.drawn + place(row, True) + L + row)
        store(weight, cloud, i, WEIGHT)
    return top


@inlined
def _read_message(particle: np.ndarray, room: Room, ahead: JointLookAhead, t: int) -> Floats:
    """The message's log at a particle's means. Leaves its `SLOPES` there."""
    message, curve, vectors = ahead.vectors[t], ahead.curves[t], room.vectors
    height = floats(0)
    for arm in range(len(curve)):
        store(load(particle, MEANS + arm) - load(message, CENTRE, arm), vectors, OFFSETS, arm)
    for arm in range(len(curve)):
        slope = load(message, SLOPE, arm)
        for other in range(len(curve)):
            slope -= load(curve, arm, other) * load(vectors, OFFSETS, other)
        store(slope, vectors, SLOPES, arm)
        height += (load(message, SLOPE, arm) + slope) * load(vectors, OFFSETS, arm)
    return 0.5 * height


@inlined
def _limit_trust(
    particle: np.ndarray, room: Room, curve: np.ndarray, count: int, hold: Floats, most: float
) -> None:
    """Write each sd, and for `_factorise` the slopes in the place of y and the trust in LEAD's."""
    slots, force = room.slots, floats(0)
    for row in range(count):
        arm = room.fresh[row]
        slope, variance = load(room.vectors, SLOPES, arm), load(particle, slots.variances + arm)
        force += variance * (load(curve, arm, arm) + slope * slope)
        store(sqrt(variance), particle, slots.variances + arm)
        store(slope, particle, slots.drawn + place(row, True) + Y)
    store(hold * most / maximum(force, most), particle, LEAD)


@inlined
def _factorise(particle: np.ndarray, room: Room, curve: np.ndarray, count: int) -> Floats:
    """Write L and y by Cholesky's method. Returns what the noise adds to the message's log."""
    slots, trust, gain = room.slots, load(particle, LEAD), floats(0)
    for row in range(count):
        at, arm = slots.drawn + place(row, True), room.fresh[row]
        sd = load(particle, slots.variances + arm)
        y, pivot = trust * sd * load(particle, at + Y), 1 + trust * sd * sd * load(curve, arm, arm)
        for column in range(row):
            above, other = slots.drawn + place(column, True), room.fresh[column]
            entry = trust * sd * load(particle, slots.variances + other) * load(curve, arm, other)
            for j in range(column):
                entry -= load(particle, at + L + j) * load(particle, above + L + j)
            entry *= load(particle, above + L + column)
            store(entry, particle, at + L + column)
            y, pivot = y - entry * load(particle, above + Y), pivot - entry * entry
        inverse = 1 / sqrt(maximum(pivot, 1))
        store(y * inverse, particle, at + Y)
        store(inverse, particle, at + L + row)
        gain += y * y * inverse * inverse
    return 0.5 * gain


@inlined
def _appeal(cloud: np.ndarray, i: int, room: Room, arm: int, tau: Floats) -> Floats:
    """As in `plans`, with the trial's own biases taken from `LIFTS`."""
    if room.slots.reads_values:
        return load(cloud, i, MEANS + arm) + load(cloud, i, room.slots.biases + arm) * tau
    return load(cloud, i, MEANS + arm) + load(room.vectors, LIFTS, arm)


@inlined
def _aim(
    cloud: np.ndarray, room: Room, count: int, trial: np.void, tau: Floats, leaning: bool
) -> None:
    """Find each particle's best rival, and the law of the chosen arm's lead over it."""
    slots, choice, other, beta = room.slots, trial["choice"], trial["other"], 1 / tau
    rivals = np.uint64(0)
    if slots.arms > 2 and trial["n_offered"] > 2:
        rivals = trial["offered_"] & ~(np.uint64(1) << np.uint64(choice))
    for i in range(len(cloud)):
        rival, best = floats(other), _appeal(cloud, i, room, other, tau)
        for arm in range(slots.arms if rivals else 0):
            if rivals >> np.uint64(arm) & np.uint64(1):
                own = _appeal(cloud, i, room, arm, tau)
                rival, best = where(own > best, arm, rival), maximum(own, best)
        lead, variance = _appeal(cloud, i, room, choice, tau) - best, floats(0)
        for row in range(count):
            at, arm = slots.drawn + place(row, leaning), room.fresh[row]
            w = load(cloud, i, slots.variances + arm)
            w = w if arm == choice else where(abs(rival - arm) < 0.5, -w, 0)
            if leaning:
                plain, strays = w, load(cloud, i, slots.drawn) > 0
                for j in range(row):
                    above = slots.drawn + place(j, True)
                    w -= load(cloud, i, at + L + j) * load(cloud, i, above + W)
                w = where(strays, plain, w * load(cloud, i, at + L + row))
                lead += where(strays, 0, w * load(cloud, i, at + Y))
            store(w, cloud, i, at + W)
            variance += w * w
        spread = sqrt(maximum(variance, 1e-20))
        precision = 1 / spread
        for row in range(count):
            at = slots.drawn + place(row, leaning) + W
            store(load(cloud, i, at) * where(variance > 1e-20, precision, 0), cloud, i, at)
        store(lead * precision, cloud, i, LEAD)
        store(spread * beta, cloud, i, STEEPNESS)
        store(rival, cloud, i, RIVAL)
        store(floats(i), cloud, i, PARENT)


@inlined
def _move(
    cloud: np.ndarray, room: Room, count: int, key: np.uint64, leaning: bool, straying: Floats
) -> None:
    """Add the noise to the means. Particles come in mirrored pairs, but for their Z.

    Every second pair takes the normal numbers of the last, each for another arm.
    """
    slots, vectors = room.slots, room.vectors
    for i in range(len(cloud)):
        along, credit, volume = load(cloud, i, Z), floats(0), floats(1)
        if not i % (4 if count > 2 else 2):
            for row in range(count):
                store(normals(key, i * count + row), vectors, DRAWS, row)
        for row in range(count):
            turned = row + 1 if row + 1 < count else 0
            n = load(vectors, DRAWS, turned if i & 2 else row)
            n = -n if i & 1 else n
            store(n, vectors, NORMALS, row)
            along -= n * load(cloud, i, slots.drawn + place(row, leaning) + W)
        for row in range(slots.most_drawn - 1, -1, -1):
            if row >= count:
                continue
            at, arm = slots.drawn + place(row, leaning), room.fresh[row]
            e = n = load(vectors, NORMALS, row) + along * load(cloud, i, at + W)
            if leaning:
                rest, inverse = load(cloud, i, at + Y), load(cloud, i, at + L + row)
                for j in range(row + 1, count):
                    below = slots.drawn + place(j, True)
                    rest -= load(cloud, i, below + L + row) * load(vectors, NOISES, j)
                strays = load(cloud, i, slots.drawn) > 0
                e, n = where(strays, e, (n + rest) * inverse), where(strays, e / inverse - rest, n)
                store(e, vectors, NOISES, row)
                credit, volume = credit + 0.5 * (e * e - n * n), volume * inverse
            noise = e * load(cloud, i, slots.variances + arm)
            store(load(cloud, i, MEANS + arm) + noise, cloud, i, MEANS + arm)
            store(floats(0), cloud, i, slots.variances + arm)
            if slots.targets > slots.noises:
                store(noise, cloud, i, slots.noises + arm)
        if leaning:
            if anywhere(straying > 0):
                credit = _mixed(credit, volume, straying)
            store(load(cloud, i, CREDIT) + credit, cloud, i, CREDIT)


@inlined
def _mixed(credit: Floats, volume: Floats, straying: Floats) -> Floats:
    """The credit for a draw from both laws, given that of the leaning one and its `volume`."""
    bounded = minimum(credit, 60)  # so that it cannot overflow
    mixed = log((1 - straying) * exp(bounded) + straying * volume) + (credit - bounded)
    return where(straying > 0, mixed, credit)


@inlined
def _weigh_the_rest(cloud: np.ndarray, room: Room, trial: np.void, tau: Floats) -> None:
    """By the choice's probability among all on offer, over that against the best rival alone."""
    beta, choice, offered = 1 / tau, trial["choice"], trial["offered_"]
    for i in range(len(cloud)):
        best, pair, everyone = floats(-np.inf), floats(0), floats(0)
        for arm in range(room.slots.arms):
            if offered >> np.uint64(arm) & np.uint64(1):
                best = maximum(_appeal(cloud, i, room, arm, tau), best)
        for arm in range(room.slots.arms):
            if offered >> np.uint64(arm) & np.uint64(1):
                weight = exp((_appeal(cloud, i, room, arm, tau) - best) * beta)
                is_rival = abs(load(cloud, i, RIVAL) - arm) < 0.5
                pair += weight if arm == choice else where(is_rival, weight, 0)
                everyone += weight
        share = where(abs(load(cloud, i, PART)) > 0, pair / everyone, 1)
        store(load(cloud, i, WEIGHT) * share, cloud, i, WEIGHT)
