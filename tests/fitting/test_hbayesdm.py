"""The conversions in docs/migrating.md, against hBayesDM's equations on its own scale."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax

import weberfit as wf


def log_likelihood(table, beta, rate_after_win, rate_after_loss, fictitious):
    values, total = np.zeros(2), 0.0
    for arm, outcome in zip(table["choice"] - 1, table["outcome"], strict=True):
        total += log_softmax(beta * values)[arm]
        rate = rate_after_win if outcome > 0 else rate_after_loss
        values[arm] += rate * (outcome - values[arm])
        values[1 - arm] += fictitious * rate * (-outcome - values[1 - arm])
    return total


@pytest.mark.parametrize(
    ("model", "rate_after_loss", "fictitious", "outcomes"),
    [
        ("exact+frozen", 0.3, False, (-1, 1)),
        ("exact+frozen", 0.3, False, (0, 1)),
        ("exact", 0.3, True, (-1, 1)),
        ("exact", 0.3, True, (-25, 25)),
        ("exact+frozen+asymmetric+alpha_negative=0.6", 0.6, False, (-1, 1)),
    ],
)
def test_likelihoods_are_equal(model, rate_after_loss, fictitious, outcomes):
    rng, top = np.random.default_rng(0), max(outcomes)
    table = pd.DataFrame(
        {"subjID": 1, "choice": rng.integers(1, 3, 60), "outcome": rng.choice(outcomes, 60)}
    )
    beta, trials = 2.5 / top, wf.read_trials(table, reward_range=(-top, top))
    fits = wf.fit(trials, model, priors={"alpha": 0.3, "tau": 1 / (beta * 2 * top)})
    expected = log_likelihood(table, beta, 0.3, rate_after_loss, fictitious)
    assert fits.summary()["log_evidence"].item() == pytest.approx(expected, abs=1e-3)
