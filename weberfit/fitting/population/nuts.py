"""PyMC's NUTS, started from a Laplace fit and stepped here so that chains can be extended.

Chains take turns in this process, so scripts need no `__main__` guard. No other module touches
PyMC's stepping.
"""

import warnings
from types import SimpleNamespace

import numpy as np
import pymc as pm
from pymc.step_methods.hmc.quadpotential import QuadPotentialFullAdapt
from scipy.optimize import minimize

from weberfit.fitting.population.density import Density
from weberfit.fitting.population.pytensor_bridge import numba_backend
from weberfit.runtime.progress import progress_bar

CHAINS = 4
STATISTICS = ("diverging", "energy", "tree_size", "step_size")

_TUNING, _SETTLING, _ACCEPTANCE = 300, 25, 0.8
_STEP = 1e-2  # for second derivatives; far above the rounding in the first


class Chains:
    """Four chains that share their tuning, from starts twice as scattered as the posterior."""

    def __init__(self, density: Density, rng: np.random.Generator, label: str | None) -> None:
        self._density, self._label = density, label
        with progress_bar(label and f"{label}: tuning", _TUNING + CHAINS * _SETTLING) as advance:
            mode = _mode_at_knees(density)
            covariance = _covariance(density, mode)
            self._step = _nuts(density, mode, covariance, rng)
            self._points = rng.multivariate_normal(mode, 4 * covariance, CHAINS)
            for _ in range(_TUNING):
                self._move(0), advance(1)
            self._step.stop_tuning()
            for chain in np.arange(CHAINS).repeat(_SETTLING).tolist():
                self._move(chain), advance(1)

    def draw(self, count: int) -> dict[str, np.ndarray]:
        """The next draws of the model's variables and of `STATISTICS`, (chains, count, ...)."""
        points, rows = np.empty((CHAINS, count, self._density.size)), []
        with progress_bar(self._label, CHAINS * count) as advance:
            for chain, draw in np.ndindex(CHAINS, count):
                rows.append(self._move(chain))
                points[chain, draw] = self._points[chain]
                advance(1)
        statistics = {
            name: np.reshape([row[name] for row in rows], (CHAINS, -1)) for name in STATISTICS
        }
        return self._density.variables(points) | statistics

    def _move(self, chain: int) -> dict[str, float]:
        moved, (statistics,) = self._step.step({"point": self._points[chain]})
        self._points[chain] = moved["point"]
        return statistics


def _nuts(
    density: Density, mode: np.ndarray, covariance: np.ndarray, rng: np.random.Generator
) -> pm.NUTS:
    """The sampler takes the density in the place of the function that it would compile."""
    function = SimpleNamespace(
        _pytensor_function=density, _raveled_inputs=True, _extra_vars_shared={}, dtype="float64"
    )
    # The warning is that dense adaptation is experimental.
    with numba_backend(), pm.Model(), warnings.catch_warnings(action="ignore"):
        pm.Flat("point", shape=len(mode))
        potential = QuadPotentialFullAdapt(
            len(mode), mode, covariance, 5 * len(mode), 10 * _TUNING, update_window=10, rng=rng
        )
        return pm.NUTS(
            potential=potential,
            target_accept=_ACCEPTANCE,
            initial_point={"point": mode},
            logp_dlogp_func=function,
            rng=rng,
        )


def _mode_at_knees(density: Density) -> np.ndarray:
    """Move each spread's knee to where its posterior lies, and return the mode.

    A spread near 0 then has tails of like length on both sides, which allows long steps.
    """

    def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = density(point)
        return (-value, -gradient) if np.isfinite(value) else (1e30, np.zeros(len(point)))

    mode, density.knees = np.zeros(density.size), np.ones(len(density.knees))
    mode = minimize(cost, mode, jac=True, method="L-BFGS-B").x
    density.knees = density.variables(mode)["spread"].ravel()
    mode[density.spreads] = np.log(np.expm1(1))
    return minimize(cost, mode, jac=True, method="L-BFGS-B").x


def _covariance(density: Density, mode: np.ndarray) -> np.ndarray:
    steps = _STEP * np.eye(len(mode))
    hessian = np.array([density(mode - step)[1] - density(mode + step)[1] for step in steps])
    curvatures, axes = np.linalg.eigh((hessian + hessian.T) / (4 * _STEP))
    return axes / np.maximum(curvatures, 0.1) @ axes.T
