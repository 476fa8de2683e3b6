"""Compiled likelihoods as PyTensor operations. No other module touches PyTensor's internals."""

import hashlib
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.link.numba.cache import CACHED_SRC_FUNCTIONS
from pytensor.link.numba.dispatch.basic import generate_fallback_impl, numba_funcify

from weberfit.fitting.filter.likelihood import Likelihood
from weberfit.fitting.population.integrals import Effects, Integrals
from weberfit.fitting.population.latent import latent_scores
from weberfit.fitting.population.mixtures import Mixtures
from weberfit.fitting.priors import Space
from weberfit.runtime.compiled.compiling import cache_folder
from weberfit.runtime.compiled.internals import keeping_machine_code_of
from weberfit.runtime.compiled.lanes import WIDTH
from weberfit.runtime.jobs.threads import SECONDS_A_WAIT
from weberfit.runtime.seeds import generator
from weberfit.runtime.sources import code_hash

_SETTINGS = threading.RLock()


@contextmanager
def numba_backend() -> Iterator[None]:
    """Have PyTensor compile with numba for a while, and leave any C compiler alone.

    PyTensor 2 would use one wherever it finds it, and fails with Apple's. Its settings are global,
    so threads take turns, or one could restore what another had changed. The machine code goes to
    our cache, since PyTensor's fails on a full disk or a damaged file.
    """
    code = f"{pytensor.__version__} {code_hash(__name__)}"
    while not _SETTINGS.acquire(timeout=SECONDS_A_WAIT):
        pass
    try:
        with (
            pytensor.config.change_flags(cxx="", mode="NUMBA", floatX="float64"),
            keeping_machine_code_of(CACHED_SRC_FUNCTIONS, cache_folder() / "kernels", code),
        ):
            yield
    finally:
        _SETTINGS.release()


class _InPython(Op):
    """An operation that PyTensor's compiled code calls back into Python for."""


class MarginalLikelihood(_InPython):
    """People's log likelihoods given a population's `Effects`, followed by their gradients."""

    def __init__(self, mixtures: Mixtures) -> None:
        self.mixtures = mixtures

    def make_node(self, *inputs: Any) -> Apply:
        outputs = [pt.dvector(), pt.dmatrix(), pt.dmatrix(), pt.dmatrix()]
        return Apply(self, list(map(pt.as_tensor, inputs)), outputs)

    def perform(self, node: Apply, inputs: Any, storage: Any) -> None:
        # Memory of its own for each call, since a sampler's chains may be threads.
        for cell, result in zip(storage, Integrals(self.mixtures)(Effects(*inputs)), strict=True):
            cell[0] = result

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True, False, False, False]] * 3

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [cotangents[0] * gradient for gradient in outputs[1:]]

    L_op: Any = pullback  # its name in PyTensor 2


class _OfChoices(_InPython):
    """A function of the normal scores of a model's free parameters."""

    def __init__(self, likelihood: Likelihood, space: Space) -> None:
        self.likelihood, self.space = likelihood, space


class ParticleLikelihood(_OfChoices):
    """The log of the particle filter's unbiased estimate.

    Its random numbers follow from the seed and the point, so a point keeps its estimate, and
    chains in other processes do not repeat each other's.
    """

    def __init__(self, likelihood: Likelihood, space: Space, particles: int, seed: int) -> None:
        super().__init__(likelihood, space)
        self.particles, self.seed = particles, seed

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, [pt.as_tensor(inputs[0])], [pt.dscalar()])

    def perform(self, node: Apply, inputs: Any, storage: Any) -> None:
        rng = generator(self.seed, hashlib.sha256(inputs[0].tobytes()).hexdigest())
        # The filter scores 16 points at once; here they are 16 runs to average, block by block.
        values = self.space.with_fixed(self.space.values(inputs[0][None])).repeat(WIDTH, axis=0)
        logs = self.likelihood.estimate(values, self.particles, rng)
        if self.likelihood.parameter_index.model.carries:  # Then a run's blocks are one estimate.
            logs = logs.sum(axis=1, keepdims=True)
        storage[0][0] = np.asarray((np.logaddexp.reduce(logs) - np.log(WIDTH)).sum())


class LatentLikelihood(_OfChoices):
    """The log likelihood given every noise term, followed by its gradients."""

    def __init__(self, likelihood: Likelihood, space: Space, lengths: np.ndarray) -> None:
        super().__init__(likelihood, space)
        self.lengths = lengths

    def make_node(self, *inputs: Any) -> Apply:
        outputs = [pt.dscalar(), pt.dmatrix(), pt.dmatrix()]
        return Apply(self, list(map(pt.as_tensor, inputs)), outputs)

    def perform(self, node: Apply, inputs: Any, storage: Any) -> None:
        results = latent_scores(self.likelihood, self.space, self.lengths, *inputs)
        for cell, result in zip(storage, results, strict=True):
            cell[0] = result

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [cotangents[0] * gradient for gradient in outputs[1:]]

    L_op: Any = pullback


@numba_funcify.register(_InPython)
def _in_python_for_numba(op: Op, node: Apply, **details: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):  # that Python is slow; the work is in kernels
        return generate_fallback_impl(op, node)
