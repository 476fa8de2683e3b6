"""Weights for the tests that hold the kernels to autograd."""

import numpy as np

from weberfit.rnn.weights import initial_weights


def opinionated_weights(recipe):
    """Weights under which every term of the gradient counts, unlike the initial ones."""
    rng = np.random.default_rng(1)
    weights = initial_weights(recipe.inputs, recipe.units, rng, recipe.cell, recipe.arms)
    weights["recurrent"] *= 0.7
    weights["output"] *= 100
    weights["bias"] += rng.normal(0, 0.2, len(weights["bias"])).astype(np.float32)
    return weights


def assert_close(ours, truth, tolerance):
    np.testing.assert_allclose(ours, truth, rtol=0, atol=tolerance * (abs(truth).max() + 1e-3))
