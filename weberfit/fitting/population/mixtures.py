"""A person's likelihood as a Gaussian mixture, out of which their parameters integrate exactly.

A mixture is fitted to the posterior that a *reference* population gives, and the reference is
divided out. The fit keeps that posterior's mass, mean and covariance, so at the reference the
marginal likelihood and its gradient are those of the filter's own draws. Unlike the draws, the
mixture stays smooth however narrow the population becomes.

A component is a function of a fit's normal scores z, held as a symmetric matrix A, its quadratic
*form*:

    log component(z) = -(z, 1)' A (z, 1) / 2
"""

import math
from typing import NamedTuple

import numpy as np

_ROUNDS = 12
# A component as wide as the reference would leave a likelihood that grows without end.
_WIDEST = 0.97
_MOST_COMPONENTS = {1: 12, 2: 5, 3: 4, 4: 3}  # by the conditions of a person


class Mixtures(NamedTuple):
    """Everybody's likelihood: the product over their conditions of a sum over components.

    A component is exp(height - |root (z, 1)|² / 2), which loses less to rounding than its form.

    Attributes:
        roots: (people, conditions, components, parameters, parameters + 1).
        heights: (people, conditions, components).
        families: (parameters,), each one's family.
    """

    roots: np.ndarray
    heights: np.ndarray
    families: np.ndarray


def component_count(parameters: int, conditions: int) -> int:
    """Components for one fit. A person's conditions multiply theirs, so more of them get fewer."""
    return min(parameters + 2, _MOST_COMPONENTS.get(conditions, 2))


def fit_mixture(
    scores: np.ndarray,
    masses: np.ndarray,
    log_scale: float,
    reference: tuple[np.ndarray, np.ndarray],
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """The forms (count, d + 1, d + 1) of one fit's mixture.

    `masses`, which sum to 1, weigh the `scores` to the posterior under the `reference` (its
    centres and SDs), and `log_scale` is the log marginal likelihood under it.
    """
    centre, sd = reference
    kept = masses > 1e-3 / len(masses)
    forms = _maximise_expectation((scores[kept] - centre) / sd, masses[kept], count, rng)
    size = len(centre)
    forms[:, :size, :size] -= np.eye(size)
    forms[:, size, size] -= 2 * log_scale
    to_standard = np.diag(np.append(1 / sd, 1.0))
    to_standard[:size, size] = -centre / sd
    return to_standard.T @ forms @ to_standard


def multiply(forms: np.ndarray, units: np.ndarray, families: np.ndarray) -> Mixtures:
    """Join the fits' `forms` into people's; `units` (people, conditions) has -1 for no fit."""
    flat = np.zeros(forms.shape[1:])
    flat[:, -1, -1] = 2 * math.log(forms.shape[1])
    forms = np.concatenate([forms, flat[None]])[units]
    curvatures, axes = np.linalg.eigh(forms[..., :-1, :-1])
    # A fit that lacks a parameter is flat along it.
    curved = curvatures > 1e-13 * curvatures[..., -1:]
    scales = np.sqrt(np.where(curved, curvatures, 1))[..., None]
    roots = np.concatenate([scales * axes.mT, axes.mT @ forms[..., :-1, -1:] / scales], axis=-1)
    roots *= curved[..., None]
    heights = ((roots[..., -1] ** 2).sum(axis=-1) - forms[..., -1, -1]) / 2
    return Mixtures(roots, heights, families)


def _maximise_expectation(
    x: np.ndarray, masses: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Weighted expectation-maximisation. The forms leave out the powers of 2 pi."""
    size = x.shape[1]
    points = np.vstack([x.T, np.ones(len(x))])
    products = (points[:, None] * points).reshape(-1, len(x))
    centred = x - masses @ x
    one_draw = masses @ masses
    spread = centred.T * masses @ centred + one_draw**2 * np.eye(size)

    # Components start apart along every axis, so that each is narrower than the whole.
    corners = rng.standard_normal((count, size))
    left, _, right = np.linalg.svd(corners - corners.mean(axis=0), full_matrices=False)
    corners = left[:, : count - 1] @ right[: count - 1] * math.sqrt(count)
    logs = 0.8 * corners @ np.linalg.solve(np.linalg.cholesky(spread), centred.T)

    forms = np.empty((count, size + 1, size + 1))
    for _ in range(_ROUNDS if count > 1 else 1):
        claims = np.exp(logs - logs.max(axis=0))
        claims *= masses / claims.sum(axis=0)
        sums = (claims @ products.T).reshape(forms.shape)
        shares = sums[:, size, size] + 1e-12
        means = sums[:, size, :size] / shares[:, None]
        scatter = sums[:, :size, :size] - sums[:, :size, size:] * means[:, None]
        # One draw's worth of the overall shape keeps a component from closing on a few points.
        covariances = (scatter + one_draw * spread / 2) / (shares + one_draw)[:, None, None]
        variances, axes = np.linalg.eigh(covariances)
        variances = np.clip(variances, 1e-12, _WIDEST)
        precisions = axes / variances[:, None] @ axes.mT
        pulls = (precisions @ means[..., None])[..., 0]
        forms[:, :size, :size] = precisions
        forms[:, size, :size] = forms[:, :size, size] = -pulls
        forms[:, size, size] = (pulls * means + np.log(variances)).sum(axis=1) - 2 * np.log(shares)
        logs = forms.reshape(count, -1) @ products / -2
    return forms
