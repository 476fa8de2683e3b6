import math
import re

import numpy as np
import pandas as pd
import pytest

import weberfit as wf
from tests.plain import bootstrap, filtered, log_mean, on_grid
from weberfit.fitting.evidence import held_out, long_data
from weberfit.fitting.evidence.precision import is_out_of_reach
from weberfit.fitting.evidence.surface import Surface

VALUES = {"alpha": 0.4, "tau": 0.15, "zeta": 0.3}
SHAPES = [(20, 72), (1, 1440)]


def player(blocks, trials):
    return wf.simulate("weber", VALUES, participants=1, blocks=blocks, trials=trials).trials


def work(fit):
    return len(fit.weights) * fit.particles * fit.n_trials


@pytest.mark.parametrize("shape", SHAPES)
def test_ten_times_the_trials_cost_less_than_a_hundred_times_the_work(shape):
    [short], [long] = (wf.fit(player(*size), "weber").each for size in ((2, 72), shape))
    assert long.status == "ok" and long.log_evidence_se <= 0.1
    assert work(long) < 100 * work(short)
    means, sds = long.statistics.T[:2]
    assert (abs(means - [VALUES[name] for name in long.parameters]) < 4 * sds).all()


@pytest.mark.parametrize("shape", SHAPES)
def test_a_likelihood_below_the_smallest_float_is_right(shape):
    trials, wrong = player(*shape), VALUES | {"alpha": 0.02, "tau": 2.0, "zeta": 0.05}
    table = trials.table.assign(phase="all", forced=0)
    table[["reward", "reward_0", "reward_1"]] /= 100
    trials = wf.read_trials(table, reward_range=(0, 1))
    truth = bootstrap(trials, "weber", wrong, samples=5000)
    assert np.exp(truth) == 0
    assert log_mean(filtered(trials, "weber", wrong, 16, 128)) == pytest.approx(truth, abs=0.2)


@pytest.fixture
def long_from_1000(monkeypatch):
    for module in long_data, held_out:
        monkeypatch.setattr(module, "LONG_TRIALS", 1000)


def repeated(trials, times):
    """The same blocks again and again, whose log likelihood is so many times theirs."""
    blocks = trials.table["block"].astype(int)
    copies = [trials.table.assign(block=blocks + turn * blocks.max()) for turn in range(times)]
    return wf.read_trials(pd.concat(copies))


def test_the_bias_of_few_particles_is_taken_out():
    values = {"alpha": 0.4, "tau": 0.1, "zeta": 0.4}
    short = wf.simulate("weber", values, participants=1, blocks=1, trials=100).trials
    table = short.table[["participant", "block", "trial", "choice", "reward"]]
    short = wf.read_trials(table.assign(reward=(table["reward"] > 50).astype(int)))
    trials, truth = repeated(short, 200), 200 * on_grid(short, **values)
    [fit] = wf.fit(trials, "weber", priors=values).each
    assert fit.status == "ok" and fit.log_evidence_se < 0.1 * math.sqrt(20)
    assert fit.log_evidence == pytest.approx(truth, abs=0.2 + 3 * fit.log_evidence_se)
    assert filtered(trials, "weber", values, fit.particles, 16).mean() < truth - 2


@pytest.mark.parametrize(
    ("model", "values", "blocks"),
    [
        ("weber", VALUES, 1),
        ("weber", VALUES | {"zeta": 0.0}, 3),
        ("weber+two-rates", VALUES | {"alpha_unchosen": 0.05}, 3),
    ],
)
def test_the_surface_agrees_with_importance_sampling(model, values, blocks, request):
    trials = wf.simulate(model, values, participants=1, blocks=blocks, trials=1500 // blocks).trials
    [sampled] = wf.fit(trials, model).each
    request.getfixturevalue("long_from_1000")
    [smoothed] = wf.fit(trials, model).each
    error = math.hypot(sampled.log_evidence_se, smoothed.log_evidence_se)
    assert smoothed.status == "ok" and smoothed != sampled
    assert smoothed.log_evidence == pytest.approx(sampled.log_evidence, abs=4 * error)
    (means, sds), (true_means, true_sds) = (own.statistics.T[:2] for own in (smoothed, sampled))
    assert (abs(means - true_means) < 0.5 * true_sds).all()
    assert sds == pytest.approx(true_sds, rel=0.3)


def test_long_data_need_no_more_particles_and_still_give_the_truth():
    [fit] = wf.fit(player(1, 12_000), "weber").each
    assert fit.status == "ok" and fit.particles < 64
    means, sds = fit.statistics.T[:2]
    assert (abs(means - [VALUES[name] for name in fit.parameters]) < 4 * sds).all()


def test_a_precision_that_is_asked_for_is_met():
    [fit] = wf.fit(player(8, 500), "weber", precision=0.05).each
    assert fit.status == "ok" and fit.log_evidence_se <= 0.05


def test_a_precision_that_would_take_hours_is_refused_with_one_that_would_not():
    trials = player(10, 5000)
    with pytest.raises(wf.WeberfitError, match=r"CPU-hours.*50,000 trials.*gives 0\.71") as refusal:
        wf.fit(trials, precision=0.01)
    assert not is_out_of_reach(float(re.search(r"Ask for (\S+)", str(refusal.value))[1]), 50_000)
    fixed = {"alpha": 0.4, "tau": 0.15}
    assert wf.fit(trials, "exact", priors=fixed, precision=0.01).each[0].status == "ok"


def test_held_out_blocks_of_long_data_need_no_refit(request):
    fits = wf.fit(player(20, 72), "weber")
    sampled = wf.analysis.predictive_checks(fits, replays=10).held_out
    request.getfixturevalue("long_from_1000")
    found = wf.analysis.predictive_checks(fits, replays=10).held_out
    errors = np.hypot(found["log_score_se"], sampled["log_score_se"])
    assert found["refitted"].sum() <= 2 and not found["log_score"].equals(sampled["log_score"])
    assert (abs(found["log_score"] - sampled["log_score"]) < 4 * errors).all()
    assert found["log_score"].sum() == pytest.approx(sampled["log_score"].sum(), abs=1)


@pytest.mark.parametrize("sd", [0.3, 30])
def test_a_surface_is_trusted_among_its_draws_however_noisy_they_are(sd):
    """The heights of a million trials scatter by tens of nats."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((300, 3))
    heights = sd * (rng.standard_normal(300) - 5 * (values**2).sum(axis=1))
    surface = Surface.through(values, heights, np.full(300, sd), np.eye(3))
    peak, far = surface.at(np.array([[0.0, 0, 0], [12, 0, 0]]))
    assert abs(peak) < sd and far == -np.inf
