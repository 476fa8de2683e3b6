"""Everybody's mixtures, made from enough filtered draws where the population lies."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from weberfit.fitting.evidence.estimate import estimate_evidence
from weberfit.fitting.evidence.weights import effective_size, normalised
from weberfit.fitting.fits import Fits
from weberfit.fitting.population.design import DesignMatrices
from weberfit.fitting.population.mixtures import (
    Effects,
    Mixtures,
    component_count,
    fit_mixture,
    integrate,
    multiply,
)
from weberfit.fitting.population.sample import Sample
from weberfit.fitting.priors import Prior, Space
from weberfit.fitting.single import Fit
from weberfit.runtime.jobs.threads import run_jobs
from weberfit.runtime.seeds import generator
from weberfit.simulators.models.distributions import SCORES

_MOST_REFITS = 3
# Where effective draws are dear, fewer are asked for: as many as these particle steps buy.
_PARTICLE_STEPS, _FEWEST = 5e7, 300
_SCOUTING_DRAWS, _MOST_ROUNDS, _EM_STEPS = 50, 6, 100


class _Batch(NamedTuple):
    """Scores, and logs of likelihood over proposal density, whose mean is an integral."""

    scores: np.ndarray
    log_ratios: np.ndarray


class Reweighted(NamedTuple):
    """A fit's draws as the posterior under one reference population."""

    scores: np.ndarray
    masses: np.ndarray
    log_evidence: float

    @property
    def effective(self) -> float:
        """How many of the draws count."""
        return effective_size(self.masses)


@dataclass
class FitDraws:
    """One fit's filtered draws, topped up wherever a population needs more of them.

    `columns` are its parameters among the population's.
    """

    fits: Fits
    fit: Fit
    columns: np.ndarray
    rng: np.random.Generator
    batches: list[_Batch]
    thin: bool = False

    @classmethod
    def of(cls, fits: Fits, fit: Fit, names: list[str], rng: np.random.Generator) -> "FitDraws":
        """The draws of a fit, whose prior is the standard normal distribution of scores."""
        columns = np.array([names.index(name) for name in fit.parameters])
        fit_draws, standard = cls(fits, fit, columns, rng, []), (0 * columns, np.ones(len(columns)))
        fit_draws._add(fit.draws, fit.weights, fit.log_evidence, *standard)
        return fit_draws

    def mixture(self, centre: np.ndarray, sd: np.ndarray, enough: float, count: int) -> np.ndarray:
        """The likelihood's forms around a reference, once `enough` draws count under it."""
        reference = centre[self.columns], sd[self.columns]
        steps_a_draw = max(self.fit.particles, 1) * self.fit.n_trials
        enough = min(enough, max(_PARTICLE_STEPS / steps_a_draw, _FEWEST))
        weighed = self.weigh(*reference)
        for _ in range(_MOST_REFITS):
            if weighed.effective >= 0.75 * enough:
                break
            capped = self._refit(*reference, enough - weighed.effective)
            weighed = self.weigh(*reference)
            if capped:
                break
        self.thin = weighed.effective < min(enough, _FEWEST) / 2
        forms = np.zeros((count, len(centre) + 1, len(centre) + 1))
        places = np.append(self.columns, len(centre))
        forms[:, places[:, None], places] = fit_mixture(*weighed, reference, count, self.rng)
        return forms

    def variances(self) -> np.ndarray:
        """Of the scores, in the posterior under the fitting prior."""
        scores, masses, _ = self.weigh(0 * self.columns, np.ones(len(self.columns)))
        return masses @ (scores - masses @ scores) ** 2

    def weigh(self, centre: np.ndarray, sd: np.ndarray) -> Reweighted:
        """Every batch estimates the same posterior, and counts by its effective size."""
        found = [
            normalised(batch.log_ratios + _log_normal(batch.scores, centre, sd))
            for batch in self.batches
        ]
        sizes = np.array([effective_size(weights) for weights, _ in found])
        logs, shares = np.array([log for _, log in found]), sizes / sizes.sum()
        return Reweighted(
            np.concatenate([batch.scores for batch in self.batches]),
            np.concatenate([share * own[0] for share, own in zip(shares, found, strict=True)]),
            float(np.logaddexp.reduce(logs + np.log(shares))),
        )

    def _refit(self, centre: np.ndarray, sd: np.ndarray, wanted: float) -> bool:
        """Fit again with the reference as the prior; returns whether the fitter hit a limit."""
        likelihood = self.fits.likelihood(self.fit)
        priors = dict(
            self.fits.setup(self.fit.model).space(likelihood.parameter_index.names).priors
        )
        for name, *place in zip(self.fit.parameters, centre, sd, strict=True):
            priors[name] = _moved(priors[name], *place)
        # About half of the fitter's draws count, which ties its precision to their number.
        found = estimate_evidence(likelihood, Space(priors), math.sqrt(0.5 / wanted), self.rng)
        if found.effective:
            self._add(found.values, found.weights, found.log_evidence, centre, sd)
        return bool(found.cap or not found.effective)

    def _add(
        self,
        values: np.ndarray,
        weights: np.ndarray,
        log_evidence: float,
        centre: np.ndarray,
        sd: np.ndarray,
    ) -> None:
        """Keep a posterior's draws, with the normal prior of their scores taken out."""
        priors, kept = self.fits.setup(self.fit.model).priors, weights > 0
        pairs = zip(self.fit.parameters, values[kept].T, strict=True)
        scores = np.column_stack([priors[name].scores(column) for name, column in pairs])
        log_ratios = np.log(weights[kept] * len(scores)) + log_evidence
        self.batches.append(_Batch(scores, log_ratios - _log_normal(scores, centre, sd)))


def _moved(prior: Prior, centre: float, sd: float) -> Prior:
    """The prior under which the scores of this one are Normal(centre, sd)."""
    return replace(prior, table=prior.values(centre + sd * SCORES))


def _log_normal(scores: np.ndarray, centre: np.ndarray, sd: np.ndarray) -> np.ndarray:
    squares = (scores - centre) ** 2 @ sd**-2
    return -squares / 2 - np.log(sd * math.sqrt(2 * math.pi)).sum()


class Region(NamedTuple):
    """Normal distributions of scores, each (units, parameters)."""

    centres: np.ndarray
    sds: np.ndarray

    def holds(self, other: "Region") -> np.ndarray:
        """For each unit, whether the other lies within this one, and is not far narrower."""
        near = abs(other.centres - self.centres) <= 0.4 * self.sds
        return (near & (other.sds <= 1.15 * self.sds) & (other.sds >= 0.7 * self.sds)).all(axis=1)


class Approximation:
    """Each unit's mixture, and the reference population that they were fitted under."""

    def __init__(
        self, sample: Sample, design: DesignMatrices, enough: int, seed: int, jobs: int | None
    ) -> None:
        self.sample, self.design, self.enough, self.jobs = sample, design, enough, jobs
        self.draws = []
        for name, fit in sample.members:
            rng = generator(seed, "population", name, fit.participant, fit.condition or "")
            self.draws.append(FitDraws.of(sample.sets[name], fit, sample.parameters, rng))
        units, width = len(self.draws), len(sample.parameters)
        self.count = component_count(width, sample.units.shape[1])
        self.forms = np.zeros((units, self.count, width + 1, width + 1))
        self.reference = Region(np.zeros((units, width)), np.ones((units, width)))

        own = np.full((units, width), np.nan)
        for row, fit_draws in zip(own, self.draws, strict=True):
            row[fit_draws.columns] = fit_draws.variances()
        self.informed = ~np.isnan(own)
        # The variance that is left of a typical unit's scores once its own data are in.
        self._doubts = np.ones((units, width))
        for cell, place in np.ndindex(len(design.cell_names), width):
            within = design.cells == cell
            if (known := own[within & self.informed[:, place], place]).size:
                self._doubts[within, place] = np.median(known)

    @property
    def mixtures(self) -> Mixtures:
        """People's likelihoods."""
        return multiply(self.forms, self.sample.units, self.sample.families[0])

    @property
    def thin(self) -> list[int]:
        """The units for which the filter gave up well short of enough draws."""
        return [unit for unit, fit_draws in enumerate(self.draws) if fit_draws.thin]

    def settle(self, label: str | None) -> None:
        """Find the population with few draws, then top up everybody's around it."""
        everybody = np.ones(len(self.draws), bool)
        self._fit(everybody, self.reference, 0, None)
        for _ in range(_MOST_ROUNDS):
            region = self._locate()
            if (settled := self.reference.holds(region)).all():
                break
            self._fit(~settled, region, _SCOUTING_DRAWS, None)
        self._fit(everybody, region, self.enough, label)

    def missed(self, posterior: Region) -> np.ndarray:
        """The units whose population, as sampled, reaches beyond their reference."""
        reach = abs(posterior.centres - self.reference.centres) + 2 * posterior.sds
        return ((reach > 2.25 * self.reference.sds) & self.informed).any(axis=1)

    def widen(self, posterior: Region, label: str | None) -> None:
        """Move the references that missed a sampled population onto it."""
        sds = np.maximum(self.reference.sds, 1.4 * posterior.sds)
        self._fit(self.missed(posterior), Region(posterior.centres, sds), self.enough, label)

    def _fit(self, which: np.ndarray, region: Region, enough: int, label: str | None) -> None:
        def work(unit: int) -> np.ndarray:
            reference = region.centres[unit], region.sds[unit]
            return self.draws[unit].mixture(*reference, enough, self.count)

        self.forms[which] = run_jobs(work, np.flatnonzero(which).tolist(), self.jobs, label)
        for old, new in zip(self.reference, region, strict=True):
            old[which] = new[which]

    def _locate(self) -> Region:
        """Where the population lies, by expectation-maximisation with every unit on its own.

        The region allows for the doubt in a small sample. It is never much narrower than one
        unit's posterior, for draws from a sliver say little about the likelihood's curvature.
        """
        design, (centres, sds) = self.design, self.reference
        matrices = design.matrices.reshape(centres.size, -1)
        cells = np.equal.outer(design.cells, np.arange(len(design.cell_names))).astype(float)
        sizes = (cells @ (cells.T @ self.informed)).clip(1)
        apart = multiply(self.forms, np.arange(len(centres))[:, None], np.arange(centres.shape[1]))
        for _ in range(_EM_STEPS):
            marginals = integrate(apart, Effects(*(x.T.copy() for x in (centres, sds, 0 * sds))))
            by_mean, by_sd = marginals.by_mean.T, marginals.by_own.T
            shift = sds**2 * by_mean
            variances, expected = sds**2 + sds**3 * by_sd - shift**2, centres + shift
            weighted = matrices.T * (self.informed / sds**2).ravel()
            precision = weighted @ matrices + np.eye(len(weighted))
            solved = np.linalg.solve(precision, weighted @ expected.ravel())
            centres = (matrices @ solved).reshape(centres.shape)
            squares = self.informed * ((expected - centres) ** 2 + variances)
            sds = np.sqrt(np.maximum(cells @ (cells.T @ squares) / sizes, self._doubts / 4))
        return Region(centres, np.sqrt(sds**2 + (sds**2 + self._doubts) * 3 / np.sqrt(sizes)))
