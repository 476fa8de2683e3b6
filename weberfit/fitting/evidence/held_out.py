"""Each block's predictive score when it is held out: log p(block | the person's other blocks).

That is the evidence of all blocks over the evidence of the rest. Reweighting posterior draws by
1 / likelihood would give it with a variance that is often infinite, so fresh draws come from a
proposal that covers the full and every held-out posterior.
"""

import math

import numpy as np

from weberfit.fitting.evidence.coordinates import points_at
from weberfit.fitting.evidence.estimate import Evidence
from weberfit.fitting.evidence.particle_budget import Difficulty
from weberfit.fitting.evidence.precision import LONG_TRIALS, USUAL_TRIALS
from weberfit.fitting.evidence.sampler import Sampler
from weberfit.fitting.evidence.weights import capped, normalised, resample
from weberfit.fitting.filter.likelihood import Estimates, Likelihood
from weberfit.fitting.priors import Space
from weberfit.runtime.compiled.lanes import WIDTH

_DRAWS_A_DIMENSION, _ROUNDS = 80, 4
_WIDENING = 2.0  # the variance added to the posterior's with two blocks; less with more
_BROAD_SHARE = 0.2
_NOISE_FREE_SURPLUS = 6  # without a filter, draws cost next to nothing
_ELITE = 25  # the fewest draws of each posterior that shape a proposal
_HOPELESS = 5  # draws that fall this many times short are dropped, not added to
_FEWEST_EFFECTIVE = 50  # with fewer, an error cannot be trusted
_LONG_DRAWS, _MOST_PENALTY = 256, 0.5  # nats; with more, the block does move the posterior
_IMPOSSIBLE = -1e6  # a floor on log likelihoods, so that taking one from their sum stays exact


def held_out_scores(
    likelihood: Likelihood, space: Space, fit: Evidence, tolerance: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each block's score and its error, which is infinite if it cannot be trusted."""
    blocks = int(likelihood.trials["first"].sum())
    if not space.free:
        return np.zeros(blocks), np.full(blocks, np.inf)
    if fit.particles and len(likelihood.trials) > LONG_TRIALS:
        return _among_many(likelihood, space, fit, rng)
    sampler = _HeldOutSampler(likelihood, space, rng, blocks)
    sampler.start_around(fit, widening=math.sqrt(1 + _WIDENING / (blocks - 1)))
    count: float = _DRAWS_A_DIMENSION * len(space.free)
    count *= 1 if fit.particles else _NOISE_FREE_SURPLUS
    log_weights, tried = np.empty((blocks + 1, 0)), 0
    for _ in range(_ROUNDS):
        draws, fresh, attempts = sampler.draw(count)
        log_weights = np.hstack([log_weights, _for_each_posterior(fresh, draws.by_block)])
        tried += attempts
        weights, log_means = map(np.array, zip(*map(normalised, log_weights), strict=True))
        log_evidence = log_means + math.log(log_weights.shape[1] / tried)
        errors, squares = np.linalg.norm(weights[1:] - weights[0], axis=1), (weights**2).sum(axis=1)
        shortfalls = np.maximum(squares[1:], squares[0]) * _FEWEST_EFFECTIVE
        shortfalls = np.maximum(shortfalls, (errors / tolerance) ** 2)
        if shortfalls.max() <= 1:
            break
        sampler.adapt()
        count = min(1.2 * shortfalls.max() - 1, 2) * log_weights.shape[1]
        if shortfalls.max() > _HOPELESS:
            log_weights, tried = log_weights[:, :0], 0
    # Draws that miss the fit's own evidence have missed part of the posterior.
    missed = abs(log_evidence[0] - fit.log_evidence) > 3 * math.sqrt(squares[0] + fit.error**2)
    doubtful = missed | sampler.unsure | (shortfalls > 1)
    return log_evidence[0] - log_evidence[1:], np.where(doubtful, np.inf, errors)


def _among_many(
    likelihood: Likelihood, space: Space, fit: Evidence, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The same for long data, where one block hardly moves the posterior.

    Its score is then the log of its mean likelihood, less the posterior variance of its log
    likelihood (Watanabe 2010). Two runs of the filter tell that variance from their own.
    """
    values = space.with_fixed(fit.values[resample(fit.weights, _LONG_DRAWS, rng)])
    lengths = np.diff(np.flatnonzero(likelihood.trials["first"]), append=len(likelihood.trials))
    particles = fit.particles * math.ceil(min(lengths.max(), LONG_TRIALS) / USUAL_TRIALS)
    runs = np.maximum([likelihood.estimate(values, particles, rng) for _ in range(2)], _IMPOSSIBLE)
    products = (runs - runs.mean(axis=1, keepdims=True)).prod(axis=0)
    by_block = runs.reshape(-1, len(lengths)).T.copy()
    weights, log_means = map(np.array, zip(*map(normalised, by_block), strict=True))
    squares, penalties = (weights**2).sum(axis=1), products.mean(axis=0)
    errors = np.sqrt(squares + products.var(axis=0) / _LONG_DRAWS + abs(penalties) / fit.effective)
    doubtful = (penalties > _MOST_PENALTY) | (squares * _FEWEST_EFFECTIVE > 1)
    return log_means - penalties, np.where(doubtful, np.inf, errors)


class _HeldOutSampler(Sampler):
    """Adapts to the posterior given all blocks, and to that given all but each one."""

    def start_around(self, fit: Evidence, widening: float) -> None:
        """Take the first proposal and particles from a fit, in place of a search."""
        priors, broad = map(self.space.priors.__getitem__, self.space.free), self.proposal
        pairs = zip(priors, fit.values.T, strict=True)
        scores = np.column_stack([prior.scores(values) for prior, values in pairs])
        around = broad.refitted(points_at(scores, self.space.bounded), fit.weights)
        around.factors[:-1] *= widening
        # One block alone can favour a learner quite unlike the one that all blocks favour.
        self.proposal = around.mixed(broad, _BROAD_SHARE)
        self._difficulty = Difficulty(fit.particles, np.zeros(len(self.space.free)), fit.particles)
        if fit.particles > 2 * WIDTH:  # with few, the fit cannot have needed rare paths
            self._calibrate_at(scores[resample(fit.weights, WIDTH, self.rng)])

    def _guiding(self, log_weights: np.ndarray) -> np.ndarray:
        each = _for_each_posterior(log_weights, self.pooled.by_block)
        return np.mean([capped(own, _ELITE) for own in each], axis=0)

    def _run(self, scores: np.ndarray, particles: np.ndarray) -> Estimates:
        found = super()._run(scores, particles)
        return found._replace(by_block=np.maximum(found.by_block, _IMPOSSIBLE))


def _for_each_posterior(log_weights: np.ndarray, by_block: np.ndarray) -> np.ndarray:
    """(1 + blocks, draws): given all blocks, then given all but each one."""
    return np.ascontiguousarray(np.vstack([log_weights, log_weights - by_block.T]))
