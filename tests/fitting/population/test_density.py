import numpy as np
import pandas as pd
import pytensor
import pytest

import weberfit as wf
from weberfit.fitting.population.density import Density
from weberfit.fitting.population.pymc_models import Hierarchy


@pytest.mark.parametrize("settings", [{}, {"by": "phase"}, {"vary": {"alpha": "phase"}}])
def test_the_sampled_density_is_that_of_the_pymc_model(sessions, settings):
    table = sessions.table
    left_early = (table["participant"] == "simulated-01") & (table["phase"] == "after")
    fits = wf.fit(sessions.take(~left_early.to_numpy()), "exact", **settings)
    columns = {"age": np.arange(16.0), "site": ["a", "b"] * 8}
    people = pd.DataFrame({"participant": sessions.participants, **columns})
    model = wf.population.model(fits, formula="alpha ~ age + site", covariates=people)
    found = model.approximation
    density = Density(Hierarchy(found.sample, found.design), found.mixtures)

    rng, sizes = np.random.default_rng(0), {name: len(own) for name, own in model.coords.items()}
    shapes = [[sizes[dim] for dim in model.named_vars_to_dims[x.name]] for x in model.free_RVs]
    with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"):
        logp = model.logp()
        reference = pytensor.function(
            model.value_vars, [logp, *pytensor.grad(logp, model.value_vars)]
        )
        for _ in range(3):
            values = [rng.normal(0.5, 0.5, shape) for shape in shapes]
            expected, *gradients = reference(*values)
            value, gradient = density(np.concatenate(values, axis=None))
            assert value == pytest.approx(expected, abs=0.01)
            expected = np.concatenate(gradients, axis=None)
            np.testing.assert_allclose(gradient, expected, rtol=1e-3, atol=0.01)
