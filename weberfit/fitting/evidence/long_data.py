"""The evidence of long data, at a cost that grows only in step with the trials.

Importance sampling needs each draw's log likelihood to within about a nat, so its particles must
grow with the trials too. Here they do not. A few hundred draws around the posterior are filtered,
the bias of their noisy log likelihoods is taken out stretch by stretch, and a smooth surface is
fitted through them. The ordinary sampler then runs on that surface.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from weberfit.fitting.evidence.coordinates import draw_within, normal_scores
from weberfit.fitting.evidence.estimate import Evidence, search, settle, tallied
from weberfit.fitting.evidence.precision import LONG_TRIALS, USUAL_TRIALS, usual_steps
from weberfit.fitting.evidence.proposals import Mixture
from weberfit.fitting.evidence.sampler import (
    MOST_PARTICLE_STEPS,
    SUSPECT_CORRECTION,
    UNSURE_CORRECTION,
    Sampler,
)
from weberfit.fitting.evidence.stretches import Heights, corrected, stretch_starts
from weberfit.fitting.evidence.surface import Surface, standardised
from weberfit.fitting.evidence.weights import resample
from weberfit.fitting.filter.likelihood import Estimates, Likelihood
from weberfit.fitting.priors import Space
from weberfit.runtime.compiled.lanes import WIDTH

LONG_EFFECTIVE_DRAWS = 100  # so a posterior mean is right to about a tenth of its SD

_STRETCH_VARIANCE = 0.5  # of a stretch's log likelihood; with more, its bias is hard to measure
_DRAWS = 128  # in a round, for each dimension
_DESIGN_TRIALS = 4000  # draws spread like the posterior of so many; nearer ones show only noise
_DEEPEST = 30  # nats of that posterior; lower draws say nothing about its peak
_MOST_ROUNDS, _POOLED_ROUNDS = 10, 3
_FEWEST_PARTICLES, _MOST_GROWTH = 16, 6.0
_SURPLUS = 10  # the cap on work, over what such a fit usually takes
_IMPOSSIBLE = Evidence(np.empty((0, 0)), np.empty(0), -math.inf, math.inf, 0.0, 0)


def is_long_and_noisy(likelihood: Likelihood, space: Space) -> bool:
    """Whether the data are long, and the model needs particles in the bulk of its prior."""
    if len(likelihood.trials) <= LONG_TRIALS:
        return False
    rng = np.random.default_rng(0)
    values = space.with_fixed(space.values(rng.standard_normal((WIDTH, len(space.free)))))
    return likelihood.filter().run(values, np.array([2]), rng).noisy


def estimate_long_evidence(
    likelihood: Likelihood,
    space: Space,
    precision: float,
    rng: np.random.Generator,
    swappable: Sequence[int] = (),
) -> Evidence:
    """As `estimate_evidence`. The likelihood is the same if the `swappable` parameters swap."""
    length, fit = len(likelihood.trials), _LongFit(likelihood, space, rng, list(swappable))
    if not (difficulty := fit.search()):
        return _IMPOSSIBLE
    most = max(MOST_PARTICLE_STEPS, _SURPLUS * usual_steps(length, precision))
    wanted, room, pooled = _STRETCH_VARIANCE * difficulty, most / length / fit.draws, 0
    rounds: list[Heights] = []
    for turn in range(_MOST_ROUNDS):
        particles = 2 * math.ceil(max(min(wanted, room), _FEWEST_PARTICLES) / 2)
        latest = fit.filtered(particles, try_rare_paths=not turn)
        rounds, room = [*rounds, latest][-_POOLED_ROUNDS:], room - particles
        found = fit.integrated(rounds, precision)
        if not found.effective:
            return found
        shortfall = max(LONG_EFFECTIVE_DRAWS / found.effective, (found.error / precision) ** 2)
        excess = latest.stretch_variance / _STRETCH_VARIANCE
        if max(shortfall, excess) <= 1 or room <= 0:
            break
        if excess > 1:  # the bias of these draws may not be out
            rounds, pooled, wanted = [], 0, particles * max(excess, shortfall)
        else:
            pooled += particles
            wanted = pooled * (shortfall - 1)
        # The first draws may have fallen short only because they lay beside the posterior.
        growth = _MOST_GROWTH if turn else max(2, 1.3 * excess)
        wanted = min(max(1.3 * wanted, particles), growth * particles)
    cap = f"{most:,.0f} particle steps" if room <= 0 else f"{_MOST_ROUNDS} rounds of draws"
    unsure = excess > 1 or latest.correction > UNSURE_CORRECTION
    return replace(found, particles=particles, cap=cap if shortfall > 1 else None, unsure=unsure)


@dataclass
class _Tempered:
    """A power of a likelihood, which a `Sampler` takes for data of the usual length."""

    estimate: Callable[[np.ndarray, np.ndarray], Estimates]
    power: float
    rare_paths: bool = False
    trials = range(USUAL_TRIALS)
    scored = USUAL_TRIALS

    def filter(self) -> "_Tempered":
        return self

    def run(self, values: np.ndarray, particles: np.ndarray, rng: np.random.Generator) -> Estimates:
        found = self.estimate(values, particles)
        # The particles must hold down the bias, which shrinks only by the power itself.
        return Estimates(found.by_block * self.power, found.difficulty * self.power, found.noisy)


class _LongFit:
    """The steps of one fit, and the design: the mixture from which its draws are filtered."""

    def __init__(
        self, likelihood: Likelihood, space: Space, rng: np.random.Generator, swappable: list[int]
    ) -> None:
        self._filter, self._length = likelihood.filter(), len(likelihood.trials)
        self._space, self._rng, self._swappable = space, rng, swappable
        self._starts = stretch_starts(likelihood.trials["first"].ravel())
        self._power = min(_DESIGN_TRIALS / self._length, 0.5)
        self._design = Mixture.empty(0, len(space.free))
        self.draws = _DRAWS * max(len(space.free), 2)

    def search(self) -> float:
        """Find a first design. Returns the difficulty of 1,000 trials, or 0 if there is none."""
        tempered = _Tempered(self._by_stretch, USUAL_TRIALS / self._length)
        sampler = Sampler(tempered, self._space, self._rng)
        (settle if self._swappable else search)(sampler)
        if not len(counted := np.flatnonzero(sampler.guide)):
            return 0.0
        self._design = sampler.proposal.refitted(
            self._ordered(sampler.pooled.points), sampler.guide
        )
        return float(sampler.guide[counted] @ (sampler.pooled.difficulty[counted] + 1))

    def filtered(self, particles: int, try_rare_paths: bool) -> Heights:
        """Fresh draws. If the likelihood hangs on rare paths, favouring them may help."""
        values = self._drawn(self._design, self.draws)
        found = self._heights(values, particles)
        if try_rare_paths and found.correction > SUSPECT_CORRECTION:
            self._filter.rare_paths = True
            favoured = self._heights(values, particles)
            self._filter.rare_paths = bool(favoured.stretch_variance < found.stretch_variance)
            return favoured if self._filter.rare_paths else found
        return found

    def integrated(self, rounds: Sequence[Heights], precision: float) -> Evidence:
        """The evidence of a surface through these rounds, which also shapes the next design.

        The surface's own uncertainty adds to the error, and lowers what the draws are worth.
        """
        values, heights, sds = map(np.concatenate, zip(*(own[:3] for own in rounds), strict=True))
        surface = Surface.through(values, heights, sds, self._covariance())
        self._design = self._settled(surface, self._power).proposal
        effective = 8 * LONG_EFFECTIVE_DRAWS
        found = tallied(self._settled(surface, 1.0), 1.5 * effective, effective, precision / 2)
        if not found.effective:
            return found
        values = found.values[resample(found.weights, 256, self._rng)]
        factors = np.vstack([np.ones(len(values)), standardised(values).T]) / len(values)
        level, *shifts = surface.variances_of_sums(values, factors)
        return replace(
            found,
            log_evidence=found.log_evidence + math.log(2) * bool(self._swappable),
            error=math.sqrt(found.error**2 + level),
            effective=1 / (1 / found.effective + sum(shifts) / max(len(shifts), 1)),
        )

    def _by_stretch(self, values: np.ndarray, particles: np.ndarray) -> Estimates:
        return self._filter.run_by_stretch(values, particles, self._rng, self._starts)

    def _heights(self, values: np.ndarray, particles: int) -> Heights:
        lanes = np.full(len(values) // WIDTH, particles)
        found = self._by_stretch(self._space.with_fixed(values), lanes)
        totals = found.by_block.sum(axis=1)
        near = totals > totals.max() - _DEEPEST / self._power
        found = Estimates(found.by_block[near], found.difficulty[near], found.noisy)
        return corrected(values[near], found, particles, self._covariance())

    def _settled(self, surface: Surface, power: float) -> Sampler:
        free = [self._space.names.index(name) for name in self._space.free]

        def estimate(values: np.ndarray, particles: np.ndarray) -> Estimates:
            heights = surface.at(values := values[:, free])
            heights[(values != self._ordered(values)).any(axis=1)] = -np.inf
            return Estimates(heights[:, None], np.zeros(len(values)), False)

        sampler = Sampler(_Tempered(estimate, power), self._space, self._rng)
        sampler.proposal = self._design
        settle(sampler)
        return sampler

    def _covariance(self) -> np.ndarray:
        """That of the values within the design's components, so that modes do not add to it."""
        (shares, centres, factors), parts = self._design, []
        for k in range(len(shares) - 1):  # the last one covers the prior
            values = self._drawn(Mixture(np.ones(1), centres[[k]], factors[[k]]), 256)
            offsets = values - values.mean(axis=0)
            parts.append(offsets.T @ offsets / len(offsets))
        return np.tensordot(shares[:-1], parts, 1)

    def _drawn(self, mixture: Mixture, count: int) -> np.ndarray:
        points = draw_within(mixture, self._space.bounded, count, self._rng)[0]
        return self._ordered(self._space.values(normal_scores(points, self._space.bounded)))

    def _ordered(self, values: np.ndarray) -> np.ndarray:
        """One half of a symmetric posterior stands for both."""
        ordered = values.copy()
        ordered[:, self._swappable] = -np.sort(-values[:, self._swappable], axis=1)
        return ordered
