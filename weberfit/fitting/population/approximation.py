"""Everybody's mixtures, made from enough filtered draws where the population lies."""

import numpy as np

from weberfit.fitting.population.design import DesignMatrices
from weberfit.fitting.population.draws import FitDraws, Region, top_up
from weberfit.fitting.population.integrals import Effects, Integrals
from weberfit.fitting.population.mixtures import Mixtures, component_count, multiply
from weberfit.fitting.population.sample import Sample
from weberfit.runtime.jobs.runner import Runner
from weberfit.runtime.jobs.threads import run_jobs

_SCOUTING_DRAWS, _MOST_ROUNDS, _EM_STEPS = 50, 6, 100


class Approximation:
    """Each unit's mixture, and the reference population that they were fitted under."""

    def __init__(
        self, sample: Sample, design: DesignMatrices, enough: int, seed: int, runner: Runner
    ) -> None:
        self.sample, self.design, self.enough = sample, design, enough
        self.seed, self.runner = seed, runner
        self.draws = [
            FitDraws.of(sample.sets[name], fit, sample.parameters, name)
            for name, fit in sample.members
        ]
        units, width = len(self.draws), len(sample.parameters)
        self.count = component_count(width, sample.units.shape[1])
        self.forms = np.zeros((units, 1, width + 1, width + 1))
        self.reference = Region(np.zeros((units, width)), np.ones((units, width)))

        own = np.full((units, width), np.nan)
        for row, fit_draws in zip(own, self.draws, strict=True):
            row[fit_draws.columns] = fit_draws.variances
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
        """Find the population with few draws, then top up everybody's around it.

        One component will do for the search, since it has the right gradient at its reference.
        """
        everybody = np.ones(len(self.draws), bool)
        self._fit(everybody, self.reference, 0, label)
        for _ in range(_MOST_ROUNDS):
            region = self._locate()
            if (settled := self.reference.holds(region)).all():
                break
            self._fit(~settled, region, _SCOUTING_DRAWS, label)
        self.forms = self.forms.repeat(self.count, axis=1)
        self._fit(everybody, region, self.enough, label)

    def missed(self, posterior: Region, margin: float = 0.0) -> np.ndarray:
        """The units whose population, as sampled, reaches beyond their reference."""
        reach = abs(posterior.centres - self.reference.centres) + 2 * posterior.sds
        return ((reach > (2.25 - margin) * self.reference.sds) & self.informed).any(axis=1)

    def widen(self, posterior: Region, label: str | None, margin: float = 0.0) -> None:
        """Move the references that missed a sampled population onto it."""
        sds = np.maximum(self.reference.sds, 1.4 * posterior.sds)
        which = self.missed(posterior, margin)
        self._fit(which, Region(posterior.centres, sds), self.enough, label)

    def _fit(self, which: np.ndarray, region: Region, enough: int, label: str | None) -> None:
        def mixture(unit: int) -> np.ndarray:
            return self.draws[unit].mixture(region, unit, self.forms.shape[1], self.seed)

        draws = {unit: self.draws[unit] for unit in np.flatnonzero(which).tolist()}
        top_up(draws, region, enough, self.seed, self.runner, label)
        shown = label and f"{label}: mixtures" if enough == self.enough else None
        # One worker, since this is mostly Python.
        self.forms[which] = run_jobs(mixture, [*draws], 1, shown)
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
        integrals = Integrals(apart)
        for _ in range(_EM_STEPS):
            marginals = integrals(Effects(centres.T, sds.T, 0 * sds.T))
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
