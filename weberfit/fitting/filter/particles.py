"""A guided particle filter. Each lane is a separate filter with its own parameters.

Given a particle's last values, the gap between two new ones, signed by the choice and with the
bias added, is Gaussian: x = spread * (a + z) for a standard normal z. The choice has
probability logistic(x / tau) = min(1, e^(x / tau)) * logistic(|x| / tau). The first factor
times the Gaussian is two truncated normals, so it is integrated and sampled exactly; the second
stays as a weight between 1/2 and 1. Every draw has the right marginal law given the past, so the
product of the scores is an unbiased estimate of the likelihood.

The noise also leans towards what later choices say (a look-ahead), which keeps it Gaussian. A
particle is credited with the message at its new values and pays that back at the next choice (a
twisted filter; Guarniero, Johansen & Lee 2017). Only a whole block's score is then a likelihood,
unless the messages are flat.

Where Weber noise has to explain choices that the rule does not, the likelihood can hang on rare
paths whose errors stay large. On request, particles are credited for their noise as well, which
keeps more of them on such paths. Any credit is repaid, so none adds bias.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from weberfit.runtime.compiled.compiling import inlined
from weberfit.runtime.compiled.lanes import (
    WIDTH,
    Floats,
    anywhere,
    floats,
    floor,
    lane_array,
    lane_bits,
    load,
    lowest_bit,
    maximum,
    minimum,
    shaped,
    store,
    where,
)
from weberfit.runtime.compiled.maths import (
    exp,
    log,
    logistic,
    normal_quantile,
    scaled_tail,
)
from weberfit.runtime.compiled.random import random_words, subkey, uniforms, unit_interval
from weberfit.simulators.models.transitions import (
    Policy,
    with_lapses,
)

# The slots that every particle begins with. A copy needs those from PARENT on from its parent.
(
    _BELL,  # e^(-a²/2)
    _COPIES,  # that resampling leaves of it
    _QUANTILE,  # of the draw
    _NORMAL,  # the draw, before it is placed in its part
    _MARGIN,  # |x| / tau
    PART,  # that z is drawn from: 1 for the choice, -1 against it, 0 for a lapse
    Z,  # the gap's noise, in units of its SD
    WEIGHT,
    PARENT,  # the particle that this one came from in the last step
    CREDIT,  # the log of what its weight holds beyond the truth
    LEAD,  # a: the mean of x, in units of its SD
    STEEPNESS,  # b: the SD of x, in units of tau
    _FOR,  # the guided mass where x is for the choice
    _AGAINST,  # and where it is against
    _TAIL,  # the mass of the truncated normal that the second is drawn from
    OWN_SLOTS,  # where each filter's own slots begin
) = range(16)

_RESAMPLE_BELOW = 0.85  # the effective share of a lane's particles
_DEEPEST = 6.0  # tails cut further out than this are sampled here and rescaled
_NEGLIGIBLE_WEIGHT = 1e-10
_IMPOSSIBLE = 1e-24  # the vector exponential cannot resolve choices less likely than this
_MOST_FAVOUR = 12.0  # nats


class Particles(NamedTuple):
    """The particles of 16 filters, with room to resample them.

    Attributes:
        cloud: float32 (particles, slots, lanes).
        memories: (particles, lanes, cells). There are no cells unless the rule reads the values.
        indices: uint32 (3 + lanes, particles or more), with the rows named below.
        lanes: float32 (1, lanes), likewise.
        rare_paths: Whether particles with unusually large noise are favoured.
    """

    cloud: np.ndarray
    memories: np.ndarray
    indices: np.ndarray
    lanes: np.ndarray
    rare_paths: bool

    @classmethod
    def of(cls, count: int, slots: int, cells: int = 0) -> "Particles":
        """Room for about this many, which come in pairs."""
        count += count % 2
        memories = np.zeros((count, WIDTH, cells))
        indices = np.zeros((_DONORS + WIDTH, max(count, WIDTH) + 1), np.uint32)
        return cls(lane_array(count, slots), memories, indices, lane_array(1), False)


# Rows of `indices`: each particle's stratum; for each lane, how many particles have spare copies
# and how many of those are used up; then a row for each lane that lists them.
_STRATA, _LISTED, _USED, _DONORS = range(4)
# The row of `lanes`. Wear is the weights' relative variance where a lane is resampled. DIFFICULTY
# is its sum so far, which is roughly the variance of the log likelihood, times the particles.
DIFFICULTY = 0


@inlined
def some_of(particles: Particles, count: int, slots: int) -> Particles:
    """The first so many, for a kernel to which the number of their `slots` is a constant."""
    cloud = shaped(particles.cloud[:count], (slots,))
    return Particles(cloud, *particles[1:])


@inlined
def level(cloud: np.ndarray) -> None:
    """Give all particles the same weight, and no credit."""
    for i in range(len(cloud)):
        store(floats(i), cloud, i, PARENT)
        store(floats(1 / len(cloud)), cloud, i, WEIGHT)
        store(floats(0), cloud, i, CREDIT)


@inlined
def favour(power: Floats, heed: Floats) -> Floats:
    """The credit for rare paths. `heed` is the usual variance over a particle's, up to 1."""
    return minimum(-power * log(heed), _MOST_FAVOUR)


@inlined
def draw_gaps(
    particles: Particles, policy: Policy, inherited: Iterable[int], key: np.uint64
) -> Floats:
    """From each particle's LEAD and STEEPNESS, weigh it by the choice, resample, and draw its Z.

    Copies take the `inherited` slots. Returns the mass that the weights were divided by;
    they are left to sum to between 1/2 and 1.
    """
    cloud = particles.cloud
    _integrate(cloud)
    mass, squares = _reweigh(cloud, policy)
    # Resampling before the move gives each copy its own noise.
    resample_worn(particles, squares, inherited, key)
    _draw(cloud, particles.indices[_STRATA], policy, subkey(key, 1))
    return mass


@inlined
def resample_worn(
    particles: Particles, squares: Floats, inherited: Iterable[int], key: np.uint64
) -> None:
    """Resample the lanes whose weights, which sum to 1, are uneven by their sum of squares."""
    wear = note_wear(particles, squares)
    if anywhere(wear > 0):
        _count_copies(particles, wear, uniforms(key, 0))
        _replace_the_dead(particles, inherited)


@inlined
def note_wear(particles: Particles, squares: Floats) -> Floats:
    """Add to the DIFFICULTY of lanes whose weights, by their sum of squares, need resampling."""
    count = len(particles.cloud)
    uneven = squares * count
    wear = (uneven - 1) * count / maximum(count - uneven, 0.5)
    wear = where(uneven > 1 / _RESAMPLE_BELOW, wear, 0)
    store(load(particles.lanes, DIFFICULTY) + wear, particles.lanes, DIFFICULTY)
    return wear


@inlined
def normalise(cloud: np.ndarray, mass: Floats) -> None:
    """Divide the weights by their sum."""
    scale = 1 / maximum(mass, 1e-37)
    for i in range(len(cloud)):
        store(load(cloud, i, WEIGHT) * scale, cloud, i, WEIGHT)


@inlined
def log_mass(mass: Floats) -> Floats:
    """The log of a choice's probability; -inf where that is too small to resolve."""
    return where(mass > _IMPOSSIBLE, log(mass), -np.inf)


# A step is cut into short loops, so that the processor overlaps successive particles.


@inlined
def _integrate(cloud: np.ndarray) -> None:
    """The mass where x is for the choice, and where it is against, weighted by e^(x / tau)."""
    for i in range(len(cloud)):
        a = load(cloud, i, LEAD)
        bell = exp(-0.5 * a * a)
        tail = bell * scaled_tail(abs(a))
        store(where(a < 0, tail, 1 - tail), cloud, i, _FOR)
        store(bell, cloud, i, _BELL)
    for i in range(len(cloud)):
        a, b = load(cloud, i, LEAD), load(cloud, i, STEEPNESS)
        cut = a + b
        depth = minimum(cut, _DEEPEST)
        ratio = scaled_tail(abs(depth))
        tail = load(cloud, i, _BELL) * ratio
        height = exp(where(cut < 0, b * (a + 0.5 * b), -0.5 * depth * depth))
        part = where(cut < 0, tail, _DEEPEST) / where(cut < 0, height, maximum(cut, _DEEPEST))
        store(where(cut < 0, height - tail, tail * part), cloud, i, _AGAINST)
        store(where(cut < 0, 1 - part, height * ratio), cloud, i, _TAIL)


@inlined
def _reweigh(cloud: np.ndarray, policy: Policy) -> tuple[Floats, Floats]:
    """Weights too small to resolve become 0: rounded up, a later repayment could magnify them."""
    count, mass, squares = len(cloud), floats(0), floats(0)
    for i in range(count):
        chance = with_lapses(policy, load(cloud, i, _FOR) + load(cloud, i, _AGAINST))
        weight = where(chance > _IMPOSSIBLE, load(cloud, i, WEIGHT) * chance, 0)
        store(weight, cloud, i, WEIGHT)
        mass += weight
    scale, afresh = 1 / maximum(mass, 1e-37), where(mass > _IMPOSSIBLE, 0, 1 / count)
    for i in range(count):
        weight = load(cloud, i, WEIGHT) * scale
        weight = where(weight > _NEGLIGIBLE_WEIGHT, weight, afresh)
        store(weight, cloud, i, WEIGHT)
        squares += weight * weight
    return mass, squares


@inlined
def _count_copies(particles: Particles, wear: Floats, position: Floats) -> None:
    """Systematic resampling of the lanes that have wear."""
    cloud, indices, count = particles.cloud, particles.indices, len(particles.cloud)
    stride = count * (1 + 1e-5)  # so that rounding leaves no copy to a last particle of weight 0
    left = floats(count)
    for lane in range(WIDTH):
        indices[_LISTED, lane] = indices[_USED, lane] = 0
    for i in range(count):
        weight = load(cloud, i, WEIGHT)
        position += weight * stride
        copies = minimum(floor(position), left) if i < count - 1 else left
        position, left = position - floor(position), left - copies
        copies = where(wear > 0, copies, 1)
        store(copies, cloud, i, _COPIES)
        store(where(wear > 0, 1 / count, weight), cloud, i, WEIGHT)
    for i in range(count):
        donors = lane_bits(load(cloud, i, _COPIES) > 1)
        while donors:
            lane, donors = lowest_bit(donors), donors & (donors - 1)
            indices[np.uint64(_DONORS) + lane, indices[_LISTED, lane]] = i
            indices[_LISTED, lane] += 1


@inlined
def _replace_the_dead(particles: Particles, inherited: Iterable[int]) -> None:
    """Survivors stay put. All lanes of a particle are done at once, while it is in the cache."""
    cloud, indices, memories = particles.cloud, particles.indices, particles.memories
    for i in range(np.uint64(0), np.uint64(len(cloud))):
        dead = lane_bits(load(cloud, i, _COPIES) < 1)
        while dead:
            lane, dead = lowest_bit(dead), dead & (dead - 1)
            donor = indices[np.uint64(_DONORS) + lane, indices[_USED, lane]]
            indices[_USED, lane] += cloud[donor, _COPIES, lane] < 3
            cloud[donor, _COPIES, lane] -= np.float32(1)
            for slot in inherited:
                cloud[i, np.uint64(slot), lane] = cloud[donor, np.uint64(slot), lane]
            for cell in range(memories.shape[2]):
                memories[i, lane, cell] = memories[donor, lane, cell]


@inlined
def _draw(cloud: np.ndarray, strata: np.ndarray, policy: Policy, key: np.uint64) -> None:
    """Draw z from one of three parts (for, against, lapse), and weigh what the guide left out."""
    count = len(cloud)
    coin = policy.guess * policy.lapse / maximum(1 - policy.lapse, 1e-10)
    # One particle falls in each of `count` equal strata. The order is shuffled on every trial:
    # a fixed one would tie the particles' whole histories together.
    for i in range(count):
        other = (subkey(key, i + 1) >> np.uint64(32)) * np.uint64(i + 1) >> np.uint64(32)
        strata[i] = strata[other]
        strata[other] = i
    shift, stratum = random_words(key, 0), 2**32 // count
    for i in range(count):
        bits = shift + strata[i] * stratum
        mass_for, against = load(cloud, i, _FOR), load(cloud, i, _AGAINST)
        guided = mass_for + against
        at = unit_interval(bits) * (guided + coin)
        is_for, lapsed = at < mass_for, at > guided
        within = abs(at - guided) / where(lapsed, coin, against)
        within *= where(lapsed, 1, load(cloud, i, _TAIL))
        store(where(is_for, at, within), cloud, i, _QUANTILE)
        store(where(is_for, 1, where(lapsed, 0, -1)), cloud, i, PART)
    for i in range(count):
        store(normal_quantile(load(cloud, i, _QUANTILE)), cloud, i, _NORMAL)
    for i in range(count):
        a, b = load(cloud, i, LEAD), load(cloud, i, STEEPNESS)
        part, z, cut = load(cloud, i, PART), load(cloud, i, _NORMAL), a + b
        squeeze = _DEEPEST / maximum(cut, _DEEPEST)
        excess = minimum(abs(_DEEPEST + z), 3)
        z = where(part < 0, where(cut > _DEEPEST, -a - excess * squeeze, b + z), -z)
        store(z, cloud, i, Z)
        stretch = where(part < 0, 0.5 * excess * excess * (1 - squeeze * squeeze), 0)
        store(load(cloud, i, WEIGHT) * (1 + stretch * (1 + 0.5 * stretch)), cloud, i, WEIGHT)
        store(where(abs(part) > 0, abs(a + z) * b, np.inf), cloud, i, _MARGIN)
    for i in range(count):
        store(load(cloud, i, WEIGHT) * logistic(load(cloud, i, _MARGIN)), cloud, i, WEIGHT)
