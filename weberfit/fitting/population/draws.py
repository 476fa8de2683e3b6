"""One fit's filtered draws, reweighted to a population and topped up where it needs more."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from weberfit.fitting.evidence.coordinates import first_proposal, points_at
from weberfit.fitting.evidence.estimate import Evidence, estimate_evidence
from weberfit.fitting.evidence.sampler import Sampler
from weberfit.fitting.evidence.weights import effective_size, normalised
from weberfit.fitting.fits import Fits
from weberfit.fitting.participant_data import ParticipantData
from weberfit.fitting.population.mixtures import fit_mixture
from weberfit.fitting.priors import Prior, Space
from weberfit.fitting.setups import Setup
from weberfit.fitting.single import Fit
from weberfit.runtime.jobs.kinds import JobKind
from weberfit.runtime.jobs.runner import Runner
from weberfit.runtime.seeds import generator
from weberfit.simulators.models.distributions import SCORES
from weberfit.simulators.models.parameter_index import varying_columns

_MOST_TOP_UPS = 3
# Where effective draws are dear, fewer are asked for: as many as these particle steps buy.
_PARTICLE_STEPS, _FEWEST = 5e7, 200
# Effective draws for each parameter that can shape a proposal; with fewer, the fitter searches.
_GUIDING = 5
# The draws that show how many particles are needed, and the variance of a log likelihood to aim at.
_PILOT_DRAWS, _VARIANCE = 32, 0.6


class Region(NamedTuple):
    """Normal distributions of scores: a fit's (parameters,), or all (units, parameters)."""

    centres: np.ndarray
    sds: np.ndarray

    def holds(self, other: "Region") -> np.ndarray:
        """For each unit, whether the other lies within this one, and is not far narrower."""
        near = abs(other.centres - self.centres) <= 0.4 * self.sds
        return (near & (other.sds <= 1.15 * self.sds) & (other.sds >= 0.7 * self.sds)).all(axis=1)

    def log_density(self, scores: np.ndarray) -> np.ndarray:
        """Of one fit's distribution, at (draws, parameters)."""
        squares = (scores - self.centres) ** 2 @ self.sds**-2
        return -squares / 2 - np.log(self.sds * math.sqrt(2 * math.pi)).sum()


class _Batch(NamedTuple):
    """Scores, and logs of likelihood over proposal density, whose mean is an integral."""

    scores: np.ndarray
    log_ratios: np.ndarray

    @classmethod
    def of(
        cls, priors: Sequence[Prior], values: np.ndarray, found: Fit | Evidence, under: Region
    ) -> "_Batch":
        """A posterior's draws, with the normal prior of their scores taken out."""
        kept = found.weights > 0
        pairs = zip(priors, values[kept].T, strict=True)
        scores = np.column_stack([prior.scores(column) for prior, column in pairs])
        log_ratios = np.log(found.weights[kept] * len(scores)) + found.log_evidence
        return cls(scores, log_ratios - under.log_density(scores))


class Reweighted(NamedTuple):
    """A fit's draws as the posterior under one reference population."""

    scores: np.ndarray
    masses: np.ndarray
    log_evidence: float

    @classmethod
    def of(cls, batches: Sequence[_Batch], reference: Region) -> "Reweighted":
        """Every batch estimates the same posterior, and counts by its effective size."""
        found = [normalised(own.log_ratios + reference.log_density(own.scores)) for own in batches]
        sizes = np.array([effective_size(weights) for weights, _ in found])
        logs, shares = np.array([log for _, log in found]), sizes / sizes.sum()
        return cls(
            np.concatenate([batch.scores for batch in batches]),
            np.concatenate([share * own[0] for share, own in zip(shares, found, strict=True)]),
            float(np.logaddexp.reduce(logs + np.log(shares))),
        )

    @property
    def effective(self) -> float:
        """How many of the draws count."""
        return effective_size(self.masses)

    def suffice(self, enough: float) -> bool:
        """Whether so nearly `enough` count that filtering more is not worth its start."""
        return self.effective >= 0.75 * enough


@dataclass
class FitDraws:
    """One fit's filtered draws.

    Attributes:
        columns: Its parameters among the population's.
        group: The name of its set, which tells equal IDs apart.
        thin: Whether the filter last gave up well short of enough draws.
    """

    fits: Fits
    fit: Fit
    columns: np.ndarray
    group: str
    batches: list[_Batch]
    thin: bool = False

    @classmethod
    def of(cls, fits: Fits, fit: Fit, names: Sequence[str], group: str = "") -> "FitDraws":
        """The draws of a fit, whose prior is the standard normal distribution of scores."""
        columns = np.array([names.index(name) for name in fit.parameters])
        priors = [fits.setup(fit.model).priors[name] for name in fit.parameters]
        standard = Region(np.zeros(len(columns)), np.ones(len(columns)))
        return cls(fits, fit, columns, group, [_Batch.of(priors, fit.draws, fit, standard)])

    def within(self, region: Region, unit: int) -> Region:
        """A unit's distribution of the scores that this fit has."""
        return Region(region.centres[unit, self.columns], region.sds[unit, self.columns])

    def weigh(self, reference: Region) -> Reweighted:
        """The posterior under a distribution of the scores that this fit has."""
        return Reweighted.of(self.batches, reference)

    @cached_property
    def variances(self) -> np.ndarray:
        """Of the scores, in the posterior under the fitting prior."""
        scores, masses = self.batches[0].scores, self.fit.weights[self.fit.weights > 0]
        return masses @ (scores - masses @ scores) ** 2

    def affordable(self, enough: float) -> float:
        """The effective draws to ask for."""
        bought = _PARTICLE_STEPS / max(self.fit.particles, 1) / self.fit.n_trials
        return min(enough, max(bought, min(self.fit.ess, _FEWEST)))

    def mixture(self, region: Region, unit: int, count: int, seed: int) -> np.ndarray:
        """The forms of the likelihood around a unit's reference, over all the parameters."""
        reference, width = self.within(region, unit), region.sds.shape[1]
        rng = generator(seed, "mixture", self.group, self.fit.participant, self.fit.condition or "")
        forms, places = np.zeros((count, width + 1, width + 1)), np.append(self.columns, width)
        found = fit_mixture(*self.weigh(reference), reference, count, rng)
        forms[:, places[:, None], places] = found
        return forms


def top_up(
    draws: dict[int, FitDraws],
    region: Region,
    enough: float,
    seed: int,
    runner: Runner,
    label: str | None,
) -> None:
    """Filter until `enough` of each unit's draws count in the region."""
    jobs, columns = {}, {}
    for unit, own in draws.items():
        fits, fit, reference = own.fits, own.fit, own.within(region, unit)
        wanted = own.affordable(enough)
        own.thin = False
        if not own.weigh(reference).suffice(wanted):
            setup = fits.setup(fit.model)
            if own.group not in columns:
                columns[own.group] = varying_columns(setup.model, fits.trials.table)
            data = ParticipantData.of(fits.group(fit), fits.trials.arrays, columns[own.group])
            jobs[unit] = data, setup, [*own.batches], reference, wanted, seed, own.group
    results = runner.run(_FILTERING, [*jobs.values()], label if jobs else None)
    for unit, batches in zip(jobs, results, strict=True):
        own = draws[unit]
        own.batches += [_Batch(*batch) for batch in batches]
        own.thin = (
            own.weigh(own.within(region, unit)).effective < min(own.affordable(enough), _FEWEST) / 2
        )


def _filter_more(
    data: ParticipantData,
    setup: Setup,
    earlier: list[_Batch],
    reference: Region,
    enough: float,
    seed: int,
    group: str,
) -> list[_Batch]:
    """Further batches, from fits that take the reference as their prior."""
    likelihood, batches = data.likelihood(setup), [*earlier]
    original = setup.space(likelihood.parameter_index.names)
    priors = [original.priors[name] for name in original.free]
    moved = zip(original.free, map(_moved, priors, *reference), strict=True)
    space = Space(original.priors | dict(moved))
    rng = generator(seed, "population", group, data.participant, data.condition or "", len(earlier))

    def search() -> None:
        # About half of the fitter's draws count, which ties its precision to their number.
        wanted = enough - Reweighted.of(batches, reference).effective
        found = estimate_evidence(likelihood, space, math.sqrt(0.5 / wanted), rng)
        if found.effective:
            batches.append(_Batch.of(priors, found.values, found, reference))

    sampler = Sampler(likelihood, space, rng)
    for _ in range(_MOST_TOP_UPS):
        weighed = Reweighted.of(batches, reference)
        if weighed.suffice(enough) or weighed.effective < _GUIDING * len(priors):
            break
        batches += _draw_near(sampler, weighed, reference, 2 * (enough - weighed.effective))
    if not Reweighted.of(batches, reference).suffice(enough):
        search()
    return batches[len(earlier) :]


def _draw_near(
    sampler: Sampler, known: Reweighted, reference: Region, count: float
) -> list[_Batch]:
    """A batch from a proposal that covers the known draws; none if all its draws are impossible."""
    bounded = sampler.space.bounded
    points = points_at((known.scores - reference.centres) / reference.sds, bounded)
    proposal = first_proposal(bounded, []).refitted(points, known.masses)
    sampler.proposal, sampler.variance = proposal, _VARIANCE
    sampler.draw(_PILOT_DRAWS)
    sampler.adapt()
    sampler.calibrate()
    sampler.proposal = proposal
    draws, log_weights, tried = sampler.draw(count)
    if not (kept := log_weights > -np.inf).any():
        return []
    scores = reference.centres + reference.sds * draws.scores[kept]
    log_ratios = log_weights[kept] + math.log(kept.sum() / tried) - reference.log_density(scores)
    return [_Batch(scores, log_ratios)]


def _moved(prior: Prior, centre: float, sd: float) -> Prior:
    """The prior under which the scores of this one are Normal(centre, sd)."""
    return replace(prior, table=prior.values(centre + sd * SCORES))


_FILTERING = JobKind("population-draws", _filter_more)
