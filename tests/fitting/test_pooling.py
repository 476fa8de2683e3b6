import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from weberfit.fitting.pooling import Pool
from weberfit.fitting.priors import Prior
from weberfit.fitting.setups import Setup
from weberfit.fitting.single import Fit
from weberfit.simulators.models.distributions import SCORES

CENSORED = Prior("a normal that is cut off at 0", (True, False), np.maximum(SCORES + 0.5, 0))
SETUP = Setup("censored", None, "", {}, {"noise": CENSORED})


def observed(value, sd, rng):
    draws = CENSORED.values(rng.standard_normal((2000, 1)))
    weights = softmax(stats.norm.logpdf(value, draws[:, 0], sd))
    return Fit("", None, "", "ok", 1, 0, 0, 0, 0, False, ("noise",), draws, weights)


def test_data_that_say_nothing_leave_a_prior_with_a_share_at_0_as_it_was():
    rng = np.random.default_rng(0)
    pool = Pool.of([observed(0, 1e6, rng) for _ in range(100)], SETUP)
    assert (*pool.mean, *pool.variance) == pytest.approx((0, 1), abs=0.1)


def test_it_finds_a_population_of_which_half_is_at_0():
    rng = np.random.default_rng(0)
    values = CENSORED.values(stats.norm(-0.5, 0.7).ppf((np.arange(400) + 0.5) / 400))
    pool = Pool.of([observed(rng.normal(value, 0.2), 0.2, rng) for value in values], SETUP)
    assert (*pool.mean, *np.sqrt(pool.variance)) == pytest.approx((-0.5, 0.7), abs=0.1)
