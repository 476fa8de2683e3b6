"""A quick population of one model's parameters, which takes the place of its prior in fits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri, softmax

from weberfit.fitting.setups import Setup
from weberfit.fitting.single import Fit

_STEPS = 30


class Pool(NamedTuple):
    """Independent normal distributions of the normal scores of the parameters in `names`."""

    setup: Setup
    names: list[str]
    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, each: Sequence[Fit], setup: Setup) -> "Pool":
        """Learned by expectation-maximisation, in which the prior counts as one more person."""
        names = [name for name in setup.free if all(name in fit.parameters for fit in each)]
        pool = cls(setup, names, np.zeros(len(names)), np.ones(len(names)))
        if not each:
            return pool
        scores = np.hstack([pool._scores(fit) for fit in each])
        sizes = np.array([len(fit.weights) for fit in each])
        starts = sizes.cumsum() - sizes
        weights = fitted = np.concatenate([fit.weights for fit in each])
        for _ in range(_STEPS):
            mean = scores @ weights / (len(each) + 1)
            variance = ((scores - mean[:, None]) ** 2 @ weights + 1 + mean**2) / (len(each) + 1)
            pool = pool._replace(mean=mean, variance=variance)
            ratios = pool._log_ratios(scores)
            weights = fitted * np.exp(ratios - np.maximum.reduceat(ratios, starts).repeat(sizes))
            weights /= np.add.reduceat(weights, starts).repeat(sizes)
        return pool

    def reweighted(self, fit: Fit) -> Fit:
        """The fit, with the weights and the log evidence that this population gives as a prior."""
        with np.errstate(divide="ignore"):
            log_weights = np.log(fit.weights) + self._log_ratios(self._scores(fit))
        log_evidence = fit.log_evidence + float(logsumexp(log_weights))
        return replace(fit, weights=softmax(log_weights), log_evidence=log_evidence)

    def _scores(self, fit: Fit) -> np.ndarray:
        """(names, draws)."""
        scores = np.zeros((len(self.names), len(fit.weights)))
        for row, name in zip(scores, self.names, strict=True):
            prior, values = self.setup.priors[name], fit.draws[:, fit.parameters.index(name)]
            row[:] = prior.scores(values)
            # Where a prior has a share at its lowest value, that value has all the lower scores.
            tied = np.flatnonzero(values == prior.table[0])
            row[tied] = ndtri(ndtr(row[tied]) * (np.arange(len(tied)) + 0.5) / len(tied))
        return scores

    def _log_ratios(self, scores: np.ndarray) -> np.ndarray:
        """Of the population's density to the prior's."""
        squares = (1 / self.variance) @ (scores - self.mean[:, None]) ** 2
        return ((scores**2).sum(axis=0) - squares - np.log(self.variance).sum()) / 2
