from dataclasses import replace

import numpy as np
import pytest

import weberfit as wf
from weberfit.rnn.population import Population
from weberfit.rnn.weights import initial_weights, stacked


@pytest.fixture(autouse=True, scope="package")
def _with_networks():
    pytest.importorskip("torch")


@pytest.fixture(scope="package")
def untrained():
    """Makes random networks whose choices depend strongly on their state."""

    def make(agents=1, **settings):
        settings = wf.rnn.Settings(**{"task": "drifting", "units": 7, "updates": 0} | settings)
        rng, sizes = np.random.default_rng(0), (settings.inputs, settings.units)
        each = [initial_weights(*sizes, rng, settings.cell, settings.arms) for _ in range(agents)]
        networks = Population(
            settings,
            tuple(range(1, agents + 1)),
            stacked(each),
            np.zeros((agents, 0), np.float32),
            settings.perturbation,
        )
        output = rng.normal(0, 1.5, networks.weights["output"].shape).astype(np.float32)
        return replace(networks, weights=networks.weights | {"output": output})

    return make


@pytest.fixture(scope="package")
def players():
    """Noise-free learners who perseverate."""
    parameters = {"alpha": 0.5, "tau": 0.1, "repeat": 1}
    return wf.simulate("exact+repeat", parameters, participants=12, blocks=2, trials=50).trials


@pytest.fixture(scope="package")
def fitted(players):
    settings = {"folds": 3, "units": 6, "updates": 400}
    return wf.analysis.fit_networks(players, ["exact", "exact+repeat"], **settings)
