"""The standard error of an effect, from the information in fitted players' likelihoods."""

import numpy as np

from weberfit.analysis.planning.effects import Cohort
from weberfit.fitting.fits import Fits
from weberfit.fitting.population.draws import FitDraws, Region, top_up
from weberfit.fitting.population.integrals import Effects, Integrals
from weberfit.fitting.population.mixtures import Mixtures, component_count, multiply
from weberfit.runtime.jobs.runner import Runner
from weberfit.runtime.seeds import generator

_EFFECTIVE_DRAWS, _RESAMPLES = 100, 200
_STEP, _LEAST_CURVATURE = 1e-2, 1e-3


def effect_error(cohort: Cohort, fits: Fits, seed: int, jobs: int | None) -> tuple[float, float]:
    """The effect's standard error times the root of the number of people, and its own error.

    `fits` has a player for each person of the cohort in each condition, in that order. The error
    comes from the curvature of their marginal likelihood in all intercepts and slopes.
    """
    people = len(cohort.covariate)
    terms = np.stack([np.ones_like(cohort.covariate), cohort.covariate], axis=-1)
    curvatures = _curvatures(_mixtures(cohort, fits, seed, jobs), cohort)
    each = np.einsum("nca,ncpdq,ndb->napbq", terms, curvatures, terms).reshape(people, -1)
    gradient = cohort.gradient.ravel()

    def error(rows: np.ndarray) -> float:
        information = each[rows].mean(axis=0).reshape(len(gradient), -1)
        values, axes = np.linalg.eigh(information)
        variance = (gradient @ axes) ** 2 @ (1 / np.maximum(values, _LEAST_CURVATURE))
        # The covariate's spread is given, so a resample's luck with it is no doubt about the error.
        return np.sqrt(variance * cohort.covariate[rows].var() / cohort.covariate.var())

    resamples = generator(seed, "power", "resamples").integers(people, size=(_RESAMPLES, people))
    # Quantiles, since a resample of few players can hold next to no information.
    low, high = np.quantile(list(map(error, resamples)), [0.16, 0.84])
    return float(error(np.arange(people))), float(high - low) / 2


def _mixtures(cohort: Cohort, fits: Fits, seed: int, jobs: int | None) -> Mixtures:
    """People's likelihoods. A fit that failed carries no information."""
    people, conditions, width = cohort.means.shape
    names = fits.setup(fits.models[0]).free
    usable = np.array([not fit.failed for fit in fits.each])
    draws = [FitDraws.of(fits, fit, names) for fit in fits.of(fits.models[0])]
    variances = np.ones((len(draws), width))
    for row, fit_draws in zip(variances, draws, strict=True):
        row[fit_draws.columns] = fit_draws.variances
    sds = np.sqrt(cohort.own**2 + cohort.shared**2 + np.median(variances, axis=0) / 2)
    centres, count = cohort.means.reshape(-1, width)[usable], component_count(width, conditions)
    region = Region(centres, np.broadcast_to(sds, centres.shape))
    top_up(dict(enumerate(draws)), region, _EFFECTIVE_DRAWS, seed, Runner.of(jobs), None)
    forms = [own.mixture(region, unit, count, seed) for unit, own in enumerate(draws)]
    units = np.where(usable, usable.cumsum() - 1, -1).reshape(people, conditions)
    return multiply(np.array(forms), units, np.arange(width))


def _curvatures(mixtures: Mixtures, cohort: Cohort) -> np.ndarray:
    """(people, conditions, parameters, conditions, parameters), of each person in their means."""
    shape, integrals = cohort.means.shape, Integrals(mixtures)
    means, own, shared = (
        np.broadcast_to(array, shape).reshape(shape[0], -1).T.copy()
        for array in (cohort.means, cohort.own, cohort.shared)
    )

    def slopes(step: np.ndarray) -> np.ndarray:
        return integrals(Effects(means + step[:, None], own, shared)).by_mean

    changes = np.array([slopes(-step) - slopes(step) for step in _STEP * np.eye(len(means))])
    return changes.T.reshape(*shape, *shape[1:]) / (2 * _STEP)
