"""The log density of the marginal PyMC model, restated so that PyTensor need compile nothing.

Tests hold it to `Hierarchy.marginal_model`, in value and gradient.
"""

import math

import numpy as np
from scipy.special import expit

from weberfit.fitting.population.integrals import Integrals
from weberfit.fitting.population.mixtures import Mixtures
from weberfit.fitting.population.pymc_models import KNEE, MEAN_SPREAD, Hierarchy
from weberfit.runtime.compiled.compiling import lean_kernel
from weberfit.runtime.compiled.lanes import WIDTH, floats, load, store, total


class Density:
    """A function of one flat point: coefficients, spreads and the correlations' logits.

    Attributes:
        mixtures: The people's likelihoods.
        knees: A spread is its knee times the softplus of its number: like an exponential below
            the knee, and linear above it.
    """

    def __init__(self, hierarchy: Hierarchy, mixtures: Mixtures) -> None:
        self._hierarchy = hierarchy
        self.use(mixtures)
        coords = hierarchy.coords
        self._shape = len(coords["cell"]), len(coords["parameter"])
        self.knees = np.full(math.prod(self._shape), KNEE)
        columns = len(coords["column"])
        self.spreads = slice(columns, columns + len(self.knees))
        self.size = self.spreads.stop + len(hierarchy.paired)
        matrix, spreads, pairing = hierarchy.slots
        design = np.zeros((columns, *self._integrals.effects.shape[1:]), np.float32)
        design[..., : spreads.shape[1]] = matrix.reshape(columns, *spreads.shape)
        families = (pairing @ np.arange(1, 1 + pairing.shape[1])).astype(np.int64) - 1
        self._slots = design, spreads.astype(np.int64), families

    def use(self, mixtures: Mixtures) -> None:
        """Take these as the people's likelihoods."""
        self.mixtures = mixtures
        self._integrals, columns = Integrals(mixtures), len(self._hierarchy.coords["column"])
        self._constant = self._integrals.levels.sum() - columns * math.log(2 * math.pi) / 2

    def variables(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """The model's variables at (..., size) points."""
        spreads = self.knees * np.logaddexp(0, points[..., self.spreads])
        found = {
            "coefficient": points[..., : self.spreads.start],
            "spread": spreads.reshape(*points.shape[:-1], *self._shape),
        }
        if self._hierarchy.paired:
            found["correlation"] = expit(points[..., self.spreads.stop :])
        return found

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The log density and its gradient."""
        integrals, natural, gradient = self._integrals, np.empty(self.size), np.empty(self.size)
        log_prior = _forward(point, self.knees, *self._slots, natural, integrals.effects)
        integrals.run()
        found = integrals.effects, integrals.logs, integrals.gradients
        log_likelihood = _backward(natural, self.knees, *self._slots, *found, gradient)
        return self._constant + log_prior + log_likelihood, gradient


@lean_kernel
def _forward(
    point: np.ndarray,
    knees: np.ndarray,
    design: np.ndarray,  # (coefficients, slots, people in whole lanes)
    spreads: np.ndarray,  # (slots, people)
    families: np.ndarray,  # (slots,), -1 for one that is not paired
    natural: np.ndarray,
    effects: np.ndarray,
) -> float:
    """Write the variables in their `natural` units and their `effects`; return the log prior."""
    start, stop, log_prior = len(design), len(design) + len(knees), 0.0
    for k in range(len(point)):
        x = point[k]
        softplus = (x if x > 0 else 0.0) + math.log1p(math.exp(-abs(x)))
        if k < start:
            natural[k] = x
            log_prior -= x * x / 2
        elif k < stop:
            natural[k] = knees[k - start] * softplus
            log_prior += math.log(knees[k - start] / MEAN_SPREAD) - natural[k] / MEAN_SPREAD
            log_prior += x - softplus
        else:
            natural[k] = math.exp(x - softplus)
            log_prior += x - 2 * softplus
    for slot in range(len(spreads)):
        for at in range(0, design.shape[2], WIDTH):
            mean = floats(0)
            for k in range(start):
                mean += natural[k] * load(design, k, slot, at)
            store(mean, effects, 0, slot, at)
        correlation = natural[stop + families[slot]] if families[slot] >= 0 else 0.0
        own, shared = math.sqrt(1 - correlation), math.sqrt(correlation)
        for n in range(spreads.shape[1]):
            spread = natural[start + spreads[slot, n]]
            effects[1, slot, n] = spread * own
            effects[2, slot, n] = spread * shared
    return log_prior


@lean_kernel
def _backward(
    natural: np.ndarray,
    knees: np.ndarray,
    design: np.ndarray,
    spreads: np.ndarray,
    families: np.ndarray,
    effects: np.ndarray,
    logs: np.ndarray,
    by_effect: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Write the gradient of likelihood and prior in the point; return the sum of people's logs."""
    start, stop, log_likelihood = len(design), len(design) + len(knees), 0.0
    for k in range(len(natural)):
        if k < start:
            slope = floats(0)
            for slot in range(len(spreads)):
                for at in range(0, design.shape[2], WIDTH):
                    slope += load(design, k, slot, at) * load(by_effect, 0, slot, at)
            gradient[k] = total(slope) - natural[k]
        else:
            gradient[k] = -natural[k] / MEAN_SPREAD if k < stop else 1 - 2 * natural[k]
    for n in range(spreads.shape[1]):
        log_likelihood += logs[n]
        for slot in range(len(spreads)):
            by_log_own = by_effect[1, slot, n] * effects[1, slot, n]
            by_log_shared = by_effect[2, slot, n] * effects[2, slot, n]
            gradient[start + spreads[slot, n]] += by_log_own + by_log_shared
            if families[slot] >= 0:
                k = stop + families[slot]
                gradient[k] += (by_log_shared - natural[k] * (by_log_own + by_log_shared)) / 2
    for k in range(start, stop):  # So far these are in the log of the spread.
        softplus = natural[k] / knees[k - start]
        logistic = -math.expm1(-softplus)
        gradient[k] = gradient[k] * logistic / softplus + 1 - logistic
    return log_likelihood
