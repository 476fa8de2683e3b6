import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import log_expit

import weberfit as wf
from tests.plain import bootstrap, mixed_trials, on_grid
from tests.players import REAL, against_reference, over_seeds, real_player, simulated_players
from weberfit.fitting.evidence import sampler


def rms(values):
    return np.sqrt(np.nanmean(np.square(values)))


@pytest.mark.parametrize(
    ("alpha_prior", "tau_prior"),
    [
        (stats.uniform(0, 1), stats.expon(scale=0.5)),
        (stats.beta(0.6, 0.6), stats.lognorm(1, scale=0.1)),
        (stats.truncnorm(-1, 4, 0.2, 0.2), stats.halfcauchy(scale=0.2)),
    ],
)
def test_exact_model_agrees_with_quadrature(alpha_prior, tau_prior):
    trials = wf.simulate("exact", {"tau": 0.15}, participants=1, blocks=1).trials
    middles = (np.arange(400) + 0.5) / 400
    alpha, tau = alpha_prior.ppf(middles)[:, None], tau_prior.ppf(middles)
    gap, log_likelihood = np.zeros_like(alpha), 0
    for choice, reward in zip(trials.arrays.choice, trials.arrays.reward, strict=True):
        log_likelihood += log_expit((2 * choice - 1) * gap / tau)
        gap += alpha * ((2 * choice - 1) * (2 * reward - 1) - gap)
    mass = np.exp(log_likelihood)

    priors = {"alpha": alpha_prior, "tau": tau_prior}
    row = wf.fit(trials, "exact", priors=priors, precision=0.004).summary().iloc[0]
    assert row["log_evidence_se"] <= 0.004
    assert row["log_evidence"] == pytest.approx(np.log(mass.mean()), abs=0.015)
    assert row["alpha_mean"] == pytest.approx((mass * alpha).sum() / mass.sum(), abs=0.004)
    assert row["tau_mean"] == pytest.approx((mass * tau).sum() / mass.sum(), rel=0.01)
    below = mass.sum(axis=1)[alpha[:, 0] < row["alpha_lo"]].sum() / mass.sum()
    assert below == pytest.approx(0.025, abs=0.005)


def test_with_every_parameter_fixed_the_evidence_is_the_likelihood():
    values = {"alpha": 0.4, "tau": 0.1, "zeta": 0.3}
    trials = mixed_trials(parameters=values)
    fits = wf.fit(trials, ["exact", "weber"], priors=values, precision=0.01)
    truth = [
        bootstrap(trials, "exact", values | {"zeta": 0}, 1),
        bootstrap(trials, "weber", values),
    ]
    np.testing.assert_allclose(fits.summary()["log_evidence"], truth, atol=0.04)


@pytest.mark.parametrize("model", ["white", "weber+repeat"])
def test_simulation_based_calibration(model):
    priors = {"alpha": "uniform(0, 1)", "tau": "expon(scale=0.1)"}
    priors |= {"sigma": "uniform(0, 0.5)"} if model == "white" else {"zeta": "uniform(0, 1)"}
    priors |= {"repeat": "norm(0, 1)"} if "repeat" in model else {}
    truth = wf.simulate(model, priors, participants=200, blocks=1, trials=40)
    fits = wf.fit(truth.trials, model, priors=priors)
    values = truth.parameters[list(fits.each[0].parameters)].to_numpy()
    ranks = [fit.weights @ (fit.draws < true) for fit, true in zip(fits.each, values, strict=True)]
    assert (stats.kstest(ranks, stats.uniform.cdf).pvalue > 0.001).all()


def squared_scatter(trials, seeds):
    """The variance of a log evidence over seeds, as a multiple of the stated one."""
    runs = over_seeds(trials, "weber", seeds)
    assert (runs["status"] == "ok").all()
    assert (runs["ess"] >= 200).all() and (runs["log_evidence_se"] <= 0.1).all()
    return runs["log_evidence"].var() / rms(runs["log_evidence_se"]) ** 2


def assert_honest(players, seeds):
    ratios = np.array([squared_scatter(trials, seeds) for trials in players])
    # Honest errors pass each bound 999 times in 1,000. Together, the players would show an error
    # that is understated 1.25 times in most runs.
    for ratio, degrees in (ratios.max(), seeds - 1), (ratios.mean(), (seeds - 1) * len(ratios)):
        assert ratio < stats.chi2.ppf(0.999, degrees) / degrees
    assert ratios.mean() > 0.5


def test_errors_are_honest_for_awkward_simulated_players():
    assert_honest(simulated_players().values(), 30)


def test_errors_are_honest_for_awkward_people(shared):
    assert_honest([real_player(shared, *who) for who in REAL], 40)


def stubborn_player(seed, length=160):
    """Keeps to one arm for long runs, whatever it pays. Weber noise explains that only rarely."""
    rng = np.random.default_rng(seed)
    choice, reward = (rng.random(length) < 0.08).cumsum() % 2, rng.random(length) < 0.2
    table = {"participant": "p", "block": 1, "trial": np.arange(1, length + 1)}
    return wf.read_trials(pd.DataFrame(table | {"choice": choice, "reward": reward.astype(int)}))


def errors_against_the_grid(trials, seeds, **values):
    truth = on_grid(trials, **values)
    fits = [wf.fit(trials, "weber", priors=values, seed=seed).each[0] for seed in range(seeds)]
    assert [fit.status for fit in fits] == ["ok"] * seeds
    return [(fit.log_evidence - truth) / fit.log_evidence_se for fit in fits]


def test_errors_hold_where_the_likelihood_hangs_on_rare_paths():
    settings = (0.4, 0.12, 0.4), (0.8, 0.05, 0.7), (0.55, 0.1, 0.5)
    z = np.array(
        [
            errors_against_the_grid(stubborn_player(seed), 4, alpha=alpha, tau=tau, zeta=zeta)
            for seed, (alpha, tau, zeta) in enumerate(settings)
        ]
    )
    assert abs(z).max() < 4 and abs(z.mean()) < 1


@pytest.mark.parametrize("who", ["s003", "s007", "s024"])
def test_errors_hold_for_people_whom_the_model_fits_badly(shared, who):
    trials = wf.read_trials(shared / "data/clinical/trials.csv", where={"participant": who})
    trials = trials.take(trials.table["block"].astype(int) <= 2)
    z = errors_against_the_grid(trials, 3, alpha=0.4, tau=0.12, zeta=0.4)
    assert np.abs(z).max() < 4


def test_an_error_that_may_not_hold_is_not_called_ok(monkeypatch):
    monkeypatch.setattr(sampler, "MOST_PARTICLE_STEPS", 2e8)
    trials, values = stubborn_player(0, 60), {"alpha": 0.4, "tau": 0.1, "zeta": 0.165}
    [fit] = wf.fit(trials, "weber", priors=values).each
    assert fit.status.startswith("capped") and "too low by more than its error" in fit.status


@pytest.mark.parametrize(
    "which", [("lab", "default"), ("lab", "findling"), ("online", "default"), ("binary", "default")]
)
def test_reference_fits(shared, which):
    both = against_reference(shared, *which, participants=15)
    shifts = both.filter(like="_shift").to_numpy()
    assert len(both) >= 45 and rms(both["z"]) <= 1.3 and both["gap"].abs().max() <= 0.5
    assert rms(shifts) <= 0.15 and np.nanmax(abs(shifts)) < 0.5


@pytest.mark.parametrize(
    ("feedback", "model", "log_evidence"),
    [
        ("complete", "exact", -62.95),
        ("complete", "white", -60.83),
        ("complete", "weber", -56.78),
        ("complete", "weber+repeat", -57.53),
        ("complete", "weber+argmax", -54.74),
        ("partial", "weber+two-rates", -42.71),
        ("partial", "weber+decay+two-rates", -41.94),
        ("partial", "white+decay+two-rates", -43.52),
    ],
)
def test_results_of_the_original_code(shared, feedback, model, log_evidence):
    [fit] = wf.fit(real_player(shared, "lab", "s17", feedback), model, priors="findling").each
    assert fit.log_evidence == pytest.approx(log_evidence, abs=0.5)
    assert fit.ordered == (model == "weber+two-rates")
    if "two-rates" in model:
        # The sum of the rates does not depend on how a sampler shares its draws between modes.
        total = 0.38 + 0.73 if fit.ordered else 0.78 + 0.24
        assert fit.statistics[:2, 0].sum() == pytest.approx(total, abs=0.05)


@pytest.mark.parametrize("option", ["two-rates", "asymmetric"])
def test_evidence_counts_both_modes_of_rates_that_can_swap(option):
    other = {"two-rates": "alpha_unchosen", "asymmetric": "alpha_negative"}[option]
    truth = {"alpha": 0.9, other: 0.1, "tau": 0.02, "zeta": 0.05}
    trials = wf.simulate(f"weber+{option}", truth, participants=1, blocks=4).trials
    half = {"alpha": "uniform(0.4, 0.6)", other: "uniform(0, 0.4)"}
    [one] = wf.fit(trials, f"weber+{option}", priors=half).each
    for seed in range(4):
        [both] = wf.fit(trials, f"weber+{option}", seed=seed).each
        assert both.log_evidence == pytest.approx(one.log_evidence + np.log(2 * 0.24), abs=0.3)
        assert both.ordered and both.statistics[0, 0] > 0.7 > 0.3 > both.statistics[1, 0]


def test_careless_players_are_not_called_noisy():
    trials = wf.simulate("exact", {"tau": "uniform(0.25, 0.45)"}, participants=60).trials
    table = wf.fit(trials, "exact,white,weber").compare().table
    assert table.set_index("model").loc["exact", "frequency"] > 0.75


def test_a_cap_is_named_in_the_status(monkeypatch):
    monkeypatch.setattr(sampler, "MOST_PARTICLE_STEPS", 3e6)
    monkeypatch.setattr(sampler, "_FEWEST_STEPS_A_TRIAL", 0)
    [fit] = wf.fit(wf.simulate(participants=1).trials, "weber", precision=0.002).each
    assert fit.status == "capped: stopped at 3,000,000 particle steps"
    assert 0.002 < fit.log_evidence_se < 0.2
    [fit] = wf.fit(wf.simulate(participants=1, trials=1500).trials, "weber").each
    assert fit.status.startswith("failed: stopped at") and np.isnan(fit.log_evidence)
