"""Evidence and posterior draws by importance sampling squared (Tran et al. 2013).

Parameters are drawn from an adapted proposal and weighted by the particle filter's unbiased
likelihood. The mean weight estimates the evidence, and the weights' spread gives its error.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np

from weberfit.fitting.evidence.coordinates import points_at
from weberfit.fitting.evidence.proposals import Mixture
from weberfit.fitting.evidence.sampler import MOST_DRAWS, Filterable, Sampler, ScoredDraws
from weberfit.fitting.evidence.weights import effective_size, normalised
from weberfit.fitting.filter.likelihood import Likelihood
from weberfit.fitting.priors import Space
from weberfit.runtime.compiled.lanes import WIDTH
from weberfit.simulators.models.parameters import Role, base_name, parameter

EFFECTIVE_DRAWS = 200

# Variances of the filter's log likelihood to aim at. 1 is cheapest; less gives lighter tails.
_SEARCH_VARIANCE, _FINAL_VARIANCE = 1.5, 0.6
_MOST_SEARCH_ROUNDS, _MOST_SECOND_LOOKS, _MOST_RESTARTS = 24, 4, 6
_LARGEST_WEIGHTS = 3
_REFINING_STEPS = 1000  # the cap on particle steps, for each trial and effective draw
_SEARCH_DRAWS = 48  # for each dimension


@dataclass(frozen=True)
class Evidence:
    """What a fit found: weighted draws of the free parameters, and the log evidence.

    `particles` is what a typical draw took, and `cap` the limit that stopped the fit, if any.
    `unsure` says that `error` may be too small, since the filter may have missed rare paths.
    """

    values: np.ndarray
    weights: np.ndarray
    log_evidence: float
    error: float
    effective: float
    particles: int
    cap: str | None = None
    unsure: bool = False


def estimate_evidence(
    likelihood: Filterable, space: Space, precision: float, rng: np.random.Generator
) -> Evidence:
    """Draw until 200 draws count and the log evidence's error is within `precision`."""
    sampler = Sampler(likelihood, space, rng)
    search(sampler)
    sampler.variance = _FINAL_VARIANCE
    sampler.calibrate()
    return tallied(sampler, 1.25 * EFFECTIVE_DRAWS, EFFECTIVE_DRAWS, precision)


def refine_evidence(
    likelihood: Likelihood,
    space: Space,
    proposal: Mixture,
    effective: int,
    precision: float,
    rng: np.random.Generator,
) -> Evidence:
    """The same without a search, from a proposal whose last component covers the prior."""
    sampler = Sampler(likelihood, space, rng)
    sampler.variance = _FINAL_VARIANCE / 2
    sampler.most_steps = _REFINING_STEPS * effective * len(likelihood.trials)
    sampler.start_from(proposal)
    return tallied(sampler, 4 * effective, effective, precision)


def tallied(sampler: Sampler, first: float, effective: int, precision: float) -> Evidence:
    tally, restarts = _Tally(sampler, first), 0
    while True:
        # A posterior that has sprung surprises may have more, so it gets a longer look.
        shortfall = tally.shortfall(effective * (1 + min(restarts, 3) / 2), precision)
        count = len(tally.weights)
        cap = sampler.cap(count)
        if shortfall <= 1 or cap or not tally.effective:
            break
        sampler.adapt()
        poor = tally.effective < 0.2 * 0.7**restarts * count and shortfall > 2
        if poor and restarts < _MOST_RESTARTS:
            # The proposal had missed something; it is cheaper to begin again than to dilute.
            restarts += 1
            _look_again(sampler)
            sampler.variance = _FINAL_VARIANCE * 0.8**restarts
            sampler.calibrate()
            tally = _Tally(sampler, min(2 * count, max(effective, first / 1.25) * (1 + restarts)))
        else:
            tally.draw(min(count * (shortfall - 1) + WIDTH / 2, 3 * count, MOST_DRAWS - count))
    return tally.evidence(cap if tally.shortfall(effective, precision) > 1 else None)


class _Tally:
    """The draws that make the estimate."""

    def __init__(self, sampler: Sampler, count: float) -> None:
        self._sampler, self._tried, self._log_weights = sampler, 0, np.empty(0)
        self._batches: list[ScoredDraws] = []
        self.draw(count)

    def draw(self, count: float) -> None:
        """Add about this many."""
        draws, log_weights, tried = self._sampler.draw(count)
        self._batches.append(draws)
        self._log_weights = np.concatenate([self._log_weights, log_weights])
        self._tried += tried
        self.weights, log_mean = normalised(self._log_weights)
        self.log_evidence = log_mean + math.log(len(self.weights) / self._tried)
        self.effective = effective_size(self.weights)
        variance = (self.weights @ self.weights * self._tried - 1) / (self._tried - 1)
        # Stopping on the effective size favours samples that lack a few large weights, so the
        # largest ones count twice. That adds little unless the weights have a heavy tail.
        largest = np.sort(self.weights)[-_LARGEST_WEIGHTS:]
        self.error = math.sqrt(max(variance, 0) + largest @ largest + self._sampler.rounding**2)

    def shortfall(self, effective: float, precision: float) -> float:
        """How many times the present draws it would take to reach both goals."""
        return max(effective / max(self.effective, 1), (self.error / precision) ** 2)

    def evidence(self, cap: str | None) -> Evidence:
        """The result, with the draws shuffled."""
        sampler = self._sampler
        draws = ScoredDraws(*map(np.concatenate, zip(*self._batches, strict=True)))
        order = sampler.rng.permutation(len(self.weights))
        return Evidence(
            values=sampler.space.values(draws.scores[order]),
            weights=self.weights[order],
            log_evidence=self.log_evidence,
            error=self.error,
            effective=self.effective,
            particles=round(self.weights @ draws.particles) * sampler.noisy,
            cap=cap,
            unsure=sampler.unsure,
        )


def search(sampler: Sampler) -> None:
    """Close in on the posterior, with few particles at first. None of these draws is kept."""
    settle(sampler)
    found, weights = sampler.proposal, sampler.guide
    images = list(_mirror_images(sampler.pooled.scores, sampler.space)) if len(weights) else []
    if images:
        # The search may have dropped a mode on its way, so look where one is likeliest.
        joined = reduce(Mixture.joined, (found.refitted(image, weights) for image in images))
        sampler.proposal = joined.times(1 / len(images))
        settle(sampler)


def _mirror_images(scores: np.ndarray, space: Space) -> Iterator[np.ndarray]:
    """Where else there may be a mode: the points with two rates exchanged, level by level.

    Any parameter with a prior on an interval counts as a rate, a user's own too.
    """
    rates = [
        name
        for name, bounded in zip(space.free, space.bounded, strict=True)
        if bounded.all() and parameter(name).role in (Role.RATE, Role.OPTION, Role.OWN)
    ]
    for first, second in combinations(dict.fromkeys(map(base_name, rates)), 2):
        image = scores.copy()
        for name in rates:
            partner = second + name.removeprefix(first)
            if base_name(name) == first and partner in rates:
                for source, target in (name, partner), (partner, name):
                    values = space.priors[source].values(scores[:, space.free.index(source)])
                    image[:, space.free.index(target)] = space.priors[target].scores(values)
        if not np.array_equal(image, scores):
            yield points_at(image, space.bounded)


def settle(sampler: Sampler) -> None:
    size = _SEARCH_DRAWS * sampler.dimensions
    for turn in range(_MOST_SEARCH_ROUNDS):
        sampler.draw(size)
        settled = sampler.adapt()
        # While the best draws differ by many nats, a noisy filter ranks them well enough.
        sampler.variance = max(_SEARCH_VARIANCE, sampler.spread / 10)
        if (settled and _look_again(sampler)) or sampler.spent > 0.5:
            break
        if turn >= 3:
            size = min(3 * size // 2, 2048)
            if turn % 2 == 0:
                sampler.calibrate()


def _look_again(sampler: Sampler) -> bool:
    """Clear up the doubtful draws of a settled search, and say whether it is still settled."""
    looks = 0
    while looks < _MOST_SECOND_LOOKS and sampler.look_again():
        looks += 1
    return not looks or sampler.adapt()
