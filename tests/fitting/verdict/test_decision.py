import numpy as np
import pytest
from scipy import stats

import weberfit as wf
from weberfit.fitting.verdict.decision import (
    Estimate,
    Interval,
    beating_chance,
    decide,
    people_lacking,
)

CLEAR, FAINT = Estimate(0.5, 0.1, 100), Estimate(0.1, 0.1, 100)


@pytest.mark.parametrize(
    ("lead", "zeta", "word"),
    [
        (CLEAR, Interval(0.3, 0.25, 0.34), "noisy"),
        (FAINT, Interval(0.3, 0.25, 0.34), "unsettled"),
        (CLEAR, Interval(0.17, 0.13, 0.2), "unsettled"),
        (CLEAR, Interval(0.15, 0.05, 0.2), "unsettled"),
        (CLEAR, Interval(0.08, 0.05, 0.1), "noise-free"),
        (Estimate(5, 1, 100), Interval(0.08, 0.05, 0.1), "unsettled"),
        (FAINT, Interval(0, 0, 0.14), "noise-free"),
        (FAINT, Interval(0, 0, 0.16), "unsettled"),
        (Estimate(np.nan, np.nan, 100), Interval(0.3, 0.25, 0.34), "unsettled"),
    ],
)
def test_noise_needs_both_a_lead_and_a_size(lead, zeta, word):
    verdict, more = decide(lead, zeta)
    assert verdict == word
    assert (more > 0) == (word == "unsettled")


def test_the_people_lacking_are_those_of_a_t_test_with_a_power_of_80_percent():
    _, more = decide(Estimate(0.15, 0.1, 100), Interval(0.3, 0.25, 0.34))
    people = 100 + more
    power = stats.nct.sf(stats.t.ppf(0.975, people - 1), people - 1, 0.15 * np.sqrt(people))
    assert power == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize(
    ("choices", "lacking"),
    [([], 10), ([50_000], 9), ([100] * 12, 18), ([100] * 30, 0), ([1000] * 10, 0)],
)
def test_it_takes_ten_people_and_three_thousand_choices(choices, lacking):
    assert people_lacking(np.array(choices)) == lacking


def test_an_estimate_is_a_t_tests():
    values = np.random.default_rng(0).normal(0.3, 1, 15)
    estimate = Estimate.mean_of(np.r_[values, np.nan])
    low, _ = stats.ttest_1samp(values, 0).confidence_interval()
    assert estimate.value - estimate.margin() == pytest.approx(low)


@pytest.mark.parametrize("people", [1, 4, 30])
@pytest.mark.parametrize("recorded", [True, False])
def test_learners_beat_chance_and_sticky_guessers_seldom_do(people, recorded):
    def beats(model, parameters, seed):
        table = wf.simulate(model, parameters, participants=people, seed=seed).trials.table
        table = table if recorded else table.drop(columns=["reward_0", "reward_1"])
        return beating_chance(wf.read_trials(table), None)[None]

    assert all(beats("weber", {"alpha": 0.5, "tau": 0.05, "zeta": 0.2}, seed) for seed in range(3))
    guessers = {"alpha": 0, "tau": 1, "repeat": 1.5}
    assert sum(beats("exact+repeat", guessers, seed) for seed in range(12)) <= 2


def test_people_who_left_after_a_few_trials_do_not_put_the_group_at_chance():
    table = wf.simulate("weber", participants=24).trials.table
    left = table["participant"].isin(table["participant"].unique()[:7])
    worse = (table["reward_1"] < table["reward_0"]).astype(int)
    table["choice"] = table["choice"].mask(left, worse)
    table["reward"] = table["reward_1"].where(table["choice"] == 1, table["reward_0"])
    kept = table[~left | ((table["block"] == 1) & (table["trial"] < 4))]
    assert beating_chance(wf.read_trials(kept), None)[None]
