"""Adaptive importance sampling of one posterior: drawing, filtering and refitting."""

import math
from collections.abc import Sized
from typing import NamedTuple, Protocol

import numpy as np

from weberfit.fitting.evidence.coordinates import (
    draw_within,
    first_proposal,
    log_prior,
    normal_scores,
)
from weberfit.fitting.evidence.particle_budget import Difficulty, in_lanes
from weberfit.fitting.evidence.precision import LONG_TRIALS
from weberfit.fitting.evidence.proposals import Mixture
from weberfit.fitting.evidence.weights import capped, effective_size, normalised, resample
from weberfit.fitting.filter.likelihood import Estimates
from weberfit.fitting.priors import Space
from weberfit.runtime.compiled.lanes import WIDTH
from weberfit.simulators.models.parameters import Role

MOST_DRAWS = 2**20
MOST_PARTICLE_STEPS = 5e9
_FEWEST_STEPS_A_TRIAL = 5e4  # leaves the longest data enough draws for a model without noise
_MOST_PARTICLES = 2**14
_ROUNDING = 5e-8  # nats a trial, as measured against float64
_OVERHEAD = 4  # the rule and the look-ahead cost about as much as this many particles

_ELITE, _SETTLED = 5, 20  # effective draws for each dimension
_DOUBTFUL_VARIANCE, _DOUBTFUL_SHARE, _MOST_HIDDEN_NATS = 2.0, 0.05, 12.0
_MOST_POOLED = 8192
_RUNGS = 4  # of particles that a calibration may climb
# Times its own measure, the filter's variance is below 2 in ordinary fits. Above the first of
# these, rare paths are favoured. Above the second, some may have been missed all the same.
SUSPECT_CORRECTION, UNSURE_CORRECTION = 2.5, 4.0


class Estimator(Protocol):
    """What the sampler needs of a particle filter; see `filter.likelihood.Filter`."""

    rare_paths: bool

    def run(
        self, values: np.ndarray, particles: np.ndarray, rng: np.random.Generator
    ) -> Estimates: ...


class Filterable(Protocol):
    """A player's choices under a learning model or a network. `scored` counts the free ones."""

    @property
    def trials(self) -> Sized: ...
    @property
    def scored(self) -> int: ...
    def filter(self) -> Estimator: ...


class ScoredDraws(NamedTuple):
    """Points with their normal scores, and what the filter made of them.

    Attributes:
        log_targets: The log of prior times likelihood.
        difficulty: Roughly the variance of that, times the `particles`.
        by_block: (draws, blocks), the log likelihoods, if the sampler keeps them.
    """

    points: np.ndarray
    scores: np.ndarray
    log_targets: np.ndarray
    difficulty: np.ndarray
    particles: np.ndarray
    by_block: np.ndarray


class DrawPool:
    """Draws from all proposals so far, weighted as if from their mixture.

    A heavy draw stays heavy until later proposals have covered its surroundings, so a mode
    that was glimpsed once is followed up.
    """

    def __init__(self, dimensions: int, blocks: int = 0) -> None:
        none, nowhere = np.empty(0), np.empty((0, dimensions))
        self.draws = ScoredDraws(nowhere, nowhere, none, none, none, np.empty((0, blocks)))
        self._coverage = none
        self._proposals = Mixture.empty(0, dimensions)

    def add(self, draws: ScoredDraws, proposal: Mixture, tried: int) -> None:
        """Take in a batch, and thin all draws alike if there are too many."""
        counted = proposal.times(tried)
        self._proposals = self._proposals.joined(counted)
        old = self._coverage + counted.density(self.draws.points)
        self._coverage = np.concatenate([old, self._proposals.density(draws.points)])
        self.draws = ScoredDraws(*map(np.concatenate, zip(self.draws, draws, strict=True)))
        if (share := _MOST_POOLED / len(self._coverage)) < 1:
            # Evenly, since a batch comes sorted by difficulty.
            kept = (np.arange(_MOST_POOLED) / share).astype(int)
            self.draws = ScoredDraws(*(column[kept] for column in self.draws))
            self._coverage = self._coverage[kept] * share
            self._proposals = self._proposals.times(share)

    def replace(self, which: np.ndarray, draws: ScoredDraws) -> None:
        """Put better estimates in the place of some."""
        for old, new in zip(self.draws, draws, strict=True):
            old[which] = new

    @property
    def log_weights(self) -> np.ndarray:
        """Importance weights whose sum estimates the evidence, with some bias from adapting."""
        return self.draws.log_targets - np.log(self._coverage)


class Sampler:
    """A proposal and a choice of particles, both learnt from the draws so far.

    Attributes:
        variance: What the particles aim at for the variance of a draw's log likelihood.
        guide: The pool's weights, as the proposal was last fitted to them.
        steps: The work done so far, in particle steps.
        most_steps: The cap on that.
    """

    def __init__(
        self, likelihood: Filterable, space: Space, rng: np.random.Generator, blocks: int = 0
    ) -> None:
        """Draws keep the log likelihoods of this many `blocks`."""
        self.space, self.rng, self._blocks = space, rng, blocks
        self._filter, self._length = likelihood.filter(), len(likelihood.trials)
        taus = space.axes(Role.TEMPERATURE)
        self.proposal, self._taus = first_proposal(space.bounded, taus), np.array(taus, int)
        self.variance, self.guide, self.steps, self.noisy = 1.0, np.empty(0), 0.0, False
        self.most_steps = max(MOST_PARTICLE_STEPS, _FEWEST_STEPS_A_TRIAL * self._length)
        self._difficulty = Difficulty(1.0, np.zeros(len(space.free)), 1.0)
        self._correction = 1.0  # the measured variance over the one that the filter reports
        self._pool = DrawPool(len(space.free), blocks)
        self._unpooled: list[tuple[ScoredDraws, Mixture, int]] = []

    @property
    def dimensions(self) -> int:
        """The free parameters, counted as at least two for the sizes of batches."""
        return max(len(self.space.free), 2)

    @property
    def rounding(self) -> float:
        """About what float32 adds to the error of a log likelihood, where that matters."""
        return _ROUNDING * self._length if self._length > LONG_TRIALS else 0.0

    @property
    def spent(self) -> float:
        """The share of the cap on work that is used."""
        return self.steps / self.most_steps

    @property
    def unsure(self) -> bool:
        """Whether the filter's estimates have tails so heavy that their spread says too little."""
        return bool(self._correction > UNSURE_CORRECTION)

    @property
    def pooled(self) -> ScoredDraws:
        """The draws that shape the proposal."""
        return self._pool.draws

    @property
    def spread(self) -> float:
        """The variance of the log target over the draws that shaped the proposal."""
        if not len(self.guide):
            return 0.0
        targets = np.maximum(self.pooled.log_targets, -1e9)
        return float(self.guide @ (targets - self.guide @ targets) ** 2)

    def cap(self, draws: int) -> str | None:
        """The limit that has been reached, if any."""
        if draws >= MOST_DRAWS:
            return f"{MOST_DRAWS:,} draws"
        return f"{self.most_steps:,.0f} particle steps" if self.spent >= 1 else None

    def draw(self, count: float) -> tuple[ScoredDraws, np.ndarray, int]:
        """About `count` draws, their log weights, and the proposals that it took to find them.

        There are fewer if the cap on work leaves no room for all.
        """
        dearest = min(self._difficulty.ceiling * self._factor, self._most_particles) + _OVERHEAD
        count = min(count, (self.most_steps - self.steps) / dearest / self._length)
        count = WIDTH * max(math.ceil(count / WIDTH), 1)
        points, log_priors, tried = draw_within(self.proposal, self.space.bounded, count, self.rng)
        scores = normal_scores(points, self.space.bounded)
        expected = self._difficulty.at(scores)
        if len(self.guide) and self.noisy:  # so that draws of like difficulty share lanes
            order = expected.argsort()
            points, log_priors, scores, expected = (
                own.take(order, axis=0) for own in (points, log_priors, scores, expected)
            )
        draws = self._filtered(points, scores, log_priors, expected)
        self._unpooled.append((draws, self.proposal, tried))
        return draws, draws.log_targets - np.log(self.proposal.density(draws.points)), tried

    def adapt(self) -> bool:
        """Refit to the pool, and say whether enough of that counts to trust it."""
        while self._unpooled:
            self._pool.add(*self._unpooled.pop(0))
        log_weights, draws = self._pool.log_weights, self.pooled
        if log_weights.max() == -np.inf:
            self.guide = np.empty(0)
            return False
        self.guide = self._guiding(log_weights)
        self.proposal = self.proposal.refitted(draws.points, self.guide)
        if self.noisy:
            self._difficulty = Difficulty.fitted(draws.scores, draws.difficulty, self.guide)
            if len(self._taus):
                # Noise alone may explain the choices, in a tail that reaches down to tau = 0.
                self.proposal = self.proposal.reaching_down(self._taus, draws.points, self.guide)
        return effective_size(self.guide) >= _SETTLED * self.dimensions

    def start_from(self, proposal: Mixture) -> None:
        """Take a proposal that is already good, and find the particles that its draws need."""
        self.proposal = proposal
        draws = self.draw(WIDTH)[0]
        if self.noisy:
            level = float(np.quantile(draws.difficulty, 0.75)) + 1
            self._difficulty = self._difficulty._replace(level=level, ceiling=level)

    def look_again(self) -> bool:
        """Refilter pooled draws whose noise may hide much of the posterior; says if any did.

        The log of a noisy estimate typically falls short by half its variance, or more.
        """
        if not (self.noisy and len(self.guide)):
            return False
        draws, log_weights = self.pooled, self._pool.log_weights
        variances = draws.difficulty / draws.particles * self._correction
        hoped = normalised(log_weights + np.minimum(variances, _MOST_HIDDEN_NATS))[0]
        doubts = np.where(variances > _DOUBTFUL_VARIANCE * self.variance, hoped, 0)
        if doubts.sum() < _DOUBTFUL_SHARE:
            return False
        which = doubts.argsort()[-WIDTH:]
        points, expected = draws.points[which], self._difficulty.at(draws.scores[which])
        # The filter's own measure has no bounds where a draw is hopeless.
        expected = np.minimum(draws.difficulty[which], 8 * expected.max())
        log_priors = log_prior(points, self.space.bounded)
        self._pool.replace(which, self._filtered(points, draws.scores[which], log_priors, expected))
        return True

    def calibrate(self) -> None:
        """Correct the filter's own measure of its variance, by filtering typical draws twice.

        Where the likelihood hangs on rare paths, the variance is far above that measure, and
        hardly falls with more particles. Such paths are then favoured, if that helps.
        """
        if self.noisy and len(self.guide):
            self._calibrate_at(self.pooled.scores[resample(self.guide, WIDTH, self.rng)])

    def _guiding(self, log_weights: np.ndarray) -> np.ndarray:
        """The cap lets the best draws count alike while a few of them carry all the mass."""
        return capped(log_weights, min(_ELITE * self.dimensions, len(log_weights) // 4 + 1))

    def _calibrate_at(self, scores: np.ndarray) -> None:
        expected = self._difficulty.at(scores).mean()
        for _ in range(_RUNGS):
            before = self._correction
            particles = in_lanes(np.full(2 * WIDTH, expected), self._factor, self._most_particles)
            found = self._measured_difficulty(scores, particles) / expected
            if found > SUSPECT_CORRECTION and not self._filter.rare_paths:
                self._filter.rare_paths = True
                favoured = self._measured_difficulty(scores, particles) / expected
                self._filter.rare_paths, found = bool(favoured < found), min(favoured, found)
            self._correction = max(found, 0.5)
            if found < 2 * max(before, 1) or particles[0] >= self._most_particles - 1:
                break

    def _measured_difficulty(self, scores: np.ndarray, particles: np.ndarray) -> float:
        both = self._run(np.concatenate([scores, scores]), particles).by_block
        gaps = np.subtract(*np.maximum(both, -1e9).reshape(2, WIDTH, -1))
        squares = np.sort(np.minimum(gaps**2, 16).sum(axis=1))
        # One hopeless draw stays so with any particles, and would ask for ever more for all.
        squares[-1] = min(squares[-1], 4 * squares[-2])
        return float(squares.sum() / (2 * WIDTH) * particles[0])

    @property
    def _factor(self) -> float:
        """The particles for each unit of difficulty."""
        return self._correction / self.variance

    @property
    def _most_particles(self) -> int:
        """With more, a few hundred draws would use up the cap on work."""
        return min(int(self.most_steps / 512 / self._length), _MOST_PARTICLES)

    def _filtered(
        self, points: np.ndarray, scores: np.ndarray, log_priors: np.ndarray, expected: np.ndarray
    ) -> ScoredDraws:
        particles = in_lanes(expected, self._factor, self._most_particles)
        found = self._run(scores, particles)
        log_targets = log_priors + found.by_block.sum(axis=1)
        return ScoredDraws(
            points,
            scores,
            log_targets,
            found.difficulty,
            particles.repeat(WIDTH),
            found.by_block[:, : self._blocks],
        )

    def _run(self, scores: np.ndarray, particles: np.ndarray) -> Estimates:
        values = self.space.with_fixed(self.space.values(scores))
        found = self._filter.run(values, particles, self.rng)
        self.noisy |= found.noisy
        each = sum(particles.tolist()) * found.noisy + _OVERHEAD * len(particles)
        self.steps += each * WIDTH * self._length
        return found
