import numpy as np
import pandas as pd
import pytest
from scipy import stats

import weberfit as wf
from tests.plain import bootstrap, filtered, log_mean
from tests.plain_rules import CASES
from tests.plain_studies import READING, against_reference
from tests.plain_tasks import as_trials, offers_of, played, template, values_for
from tests.players import over_seeds

PAIRS = ["0|1", "2|3", "4|5"]


@pytest.mark.parametrize("spec", ["exact+repeat", "weber", "white+kalman+kernel", "weber+relative"])
def test_interleaved_pairs_give_the_same_evidence_as_separate_bandits(spec):
    def task(rng):
        return template(rng, 6, PAIRS, ["partial", "complete"], [3, 40], [9, 30], length=30)

    trials = played(task, spec, values_for(spec))
    table = trials.table
    first = table["offered"].str[0].astype(int).to_numpy()
    rewards = table.filter(regex=r"reward_\d").to_numpy()
    apart = table[["participant", "block", "trial", "reward", "feedback", "forced"]].assign(
        pair=first,
        choice=table["choice"] - first,
        **{f"reward_{side}": rewards[table.index, first + side] for side in (0, 1)},
    )
    apart = wf.read_trials(apart, columns={"bandit": "pair"}, reward_range=(0, 1))
    assert apart.arms == 2 and apart.arrays.first.sum() == 6
    [one], [other] = (wf.fit(data, spec, precision=0.02).each for data in (trials, apart))
    assert one.n_trials == other.n_trials
    assert one.log_evidence == pytest.approx(other.log_evidence, abs=0.1)


@pytest.mark.parametrize("spec", ["weber", "white+frozen"])
def test_intervals_are_calibrated_on_four_arms(spec):
    rng, count = np.random.default_rng(0), 150
    priors = {"alpha": stats.uniform(0, 1), "tau": stats.expon(scale=0.1)}
    priors |= {"zeta": stats.uniform(0, 1)} if spec == "weber" else {"sigma": stats.uniform(0, 0.3)}
    truth = pd.DataFrame({name: prior.rvs(count, rng) for name, prior in priors.items()})
    tables = [
        played(lambda rng: template(rng, 4, length=16), spec, dict(own), seed=person).table.assign(
            participant=f"{person:03}"
        )
        for person, own in truth.iterrows()
    ]
    fits = wf.fit(as_trials(pd.concat(tables), 4), spec, priors=priors)
    values = truth[list(fits.each[0].parameters)].to_numpy()
    ranks = [fit.weights @ (fit.draws < true) for fit, true in zip(fits.each, values, strict=True)]
    assert (stats.kstest(ranks, stats.uniform.cdf).pvalue > 0.001).all()
    table = fits.summary()
    covered = [truth[name].between(table[f"{name}_lo"], table[f"{name}_hi"]) for name in priors]
    assert 0.91 <= np.mean(covered) <= 0.985


def with_transfer(learning, transfer):
    """One block that teaches three pairs, then tests every pairing so many times."""

    def task(rng):
        tests = offers_of(2, 6) * transfer
        table = template(rng, 6, PAIRS, length=learning + len(tests)).table.query("block == 1")
        table.loc[learning:, "offered"] = rng.permutation(tests)
        table.loc[learning:, "feedback"] = "none"
        return as_trials(table, 6)

    return task


@pytest.mark.parametrize("spec", ["weber", "white+frozen", "weber+pearce-hall"])
def test_a_transfer_phase_agrees_with_a_large_plain_filter(spec):
    trials = played(with_transfer(15, 2), spec, values := values_for(spec))
    [fit] = wf.fit(trials, spec, priors=values, precision=0.02).each
    assert fit.status == "ok"
    assert fit.log_evidence == pytest.approx(bootstrap(trials, spec, values, 300_000), abs=0.1)


def test_a_wild_learners_far_values_are_not_hidden_by_the_transfer_message():
    """Scatter over seeds cannot show this: all of them would miss the same tail."""
    values, gaps = {"alpha": 0.05, "tau": 0.3, "zeta": 0.85}, []
    for seed in range(3):
        trials = played(with_transfer(45, 2), "weber", values, seed=seed)
        batches = filtered(trials, "weber", values, runs=2048).reshape(8, -1)
        gaps.append(np.median([*map(log_mean, batches)]) - bootstrap(trials, "weber", values))
    assert np.mean(gaps) == pytest.approx(0, abs=0.25)


@pytest.mark.parametrize("seed", [0, 5])
def test_a_late_transfer_choice_does_not_upset_a_long_block(seed):
    """The last outcome teaches nothing, so the likelihood is the same without it."""
    sticky = {"alpha": 0.5, "tau": 0.08, "repeat": 1.5}
    taught = wf.simulate(
        "exact+frozen+repeat", sticky, task="daw", participants=1, trials=150, seed=seed
    ).trials
    table = taught.table.astype({"feedback": str})
    table.loc[149, ["feedback", "reward"]] = "none", np.nan
    tested = wf.read_trials(table, reward_range=(0, 100))
    values = {"alpha": 0.35, "tau": 0.05, "zeta": 0.7}
    with_test, without = (filtered(own, "weber", values, 32, 256) for own in (tested, taught))
    assert with_test.mean() > without.mean() - 0.5


def test_a_rule_that_reads_values_agrees_with_its_twin_before_transfer():
    rule, twin, _ = CASES["values"]
    trials = played(with_transfer(15, 2), twin, values := values_for(twin), seed=1)
    own, other = (log_mean(filtered(trials, model, values, runs=8192)) for model in (rule, twin))
    assert own == pytest.approx(other, abs=0.015)


def test_errors_are_honest_after_a_long_transfer_phase():
    ratios, seeds = [], 12
    for player, tau in enumerate([0.03, 0.1, 0.2]):
        values = values_for("weber") | {"tau": tau}
        runs = over_seeds(
            played(with_transfer(90, 6), "weber", values, seed=player), "weber", seeds
        )
        assert (runs["status"] == "ok").all()
        ratios.append(runs["log_evidence"].var() / (runs["log_evidence_se"] ** 2).mean())
    degrees = len(ratios) * (seeds - 1)
    assert np.mean(ratios) < stats.chi2.ppf(0.999, degrees) / degrees


def test_reference_fits(shared):
    both = pd.concat(against_reference(shared, name, participants=1) for name in READING)
    ok = both["status"] == "ok"
    assert len(both) == 23 and ok[~both["fixed"]].all() and ok[both["fixed"]].mean() >= 0.8
    assert (both["z"][ok] ** 2).mean() <= 1.3**2 and both["gap"][ok].abs().max() <= 0.5
