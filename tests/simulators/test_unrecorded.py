import numpy as np
import pytest
from scipy import stats

import weberfit as wf
from tests.analysis import bandits
from weberfit.simulators.unrecorded import _drift, _mixing, with_all_rewards


@pytest.mark.parametrize("arms", [1, 2, 5])
def test_the_banded_process_equals_the_dense_gaussian(arms):
    rng = np.random.default_rng(0)
    known = np.where(rng.random((12, arms)) < 0.4, np.nan, rng.random((12, arms)))
    first = np.isin(np.arange(12), [0, 5])
    found = _drift(np.array([0.4, *np.log([0.1, 0.2, 0.15, 4])]), known, first)

    rows, block = np.arange(12), first.cumsum()
    over_time = np.exp(-abs(rows - rows[:, None]) / 4) * (block == block[:, None])
    prior = np.kron(over_time, 0.1**2 + 0.2**2 * (arms * np.eye(arms) - 1))
    seen = ~np.isnan(known.ravel())
    covariance = prior[seen][:, seen] + 0.15**2 * np.eye(seen.sum())
    residuals = known.ravel()[seen] - 0.4
    density = stats.multivariate_normal(cov=covariance).logpdf(residuals)
    assert found.deviance == pytest.approx(-2 * density - seen.sum() * np.log(2 * np.pi))
    means = (found.centre.reshape(12, arms) @ _mixing(arms).T).ravel()
    assert means == pytest.approx(prior[:, seen] @ np.linalg.solve(covariance, residuals))


@pytest.mark.parametrize("task", ["restless", "drifting", "restless-binary", "volatile"])
def test_drawn_rewards_are_like_the_hidden_ones(task):
    whole = wf.simulate(participants=40, task=task).trials
    hidden = whole.table.drop(columns=["reward_0", "reward_1"])
    hidden = wf.read_trials(hidden, reward_range=whole.reward_range)
    drawn, true = with_all_rewards(hidden, np.random.default_rng(0)).schedule(), whole.schedule()
    rows, choice = np.arange(len(whole)), whole.arrays.choice

    assert drawn[rows, choice] == pytest.approx(true[rows, choice])
    assert np.isin(drawn.round(6), true.round(6)).all()
    assert drawn[rows, 1 - choice].mean() == pytest.approx(true[rows, 1 - choice].mean(), abs=0.06)
    assert np.corrcoef(drawn.T)[0, 1] == pytest.approx(np.corrcoef(true.T)[0, 1], abs=0.15)


def drawn_and_true(whole):
    drawn = with_all_rewards(bandits.with_unchosen_hidden(whole), np.random.default_rng(0))
    return drawn.schedule(), whole.schedule()


@pytest.mark.parametrize("arms", [4, 64])
def test_many_drifting_arms_are_drawn_like_the_hidden_ones(arms):
    whole = bandits.restless(30, arms)
    (drawn, true), rows, choice = drawn_and_true(whole), np.arange(3000), whole.arrays.choice
    assert drawn[rows, choice] == pytest.approx(true[rows, choice])
    assert (drawn.mean(), drawn.std()) == pytest.approx((true.mean(), true.std()), abs=0.02)
    steps = [np.diff(own.reshape(30, 100, arms), axis=1).std() for own in (drawn, true)]
    assert steps[0] == pytest.approx(steps[1], rel=0.15)
    assert np.corrcoef(drawn.ravel(), true.ravel())[0, 1] > 0.25


def test_the_best_of_three_arms_is_drawn_as_the_best():
    whole, best = bandits.reversing(40)
    drawn, true = drawn_and_true(whole)
    is_best = np.arange(3) == best[:, None]
    assert drawn.mean() == pytest.approx(true.mean(), abs=0.05)
    assert drawn[is_best].mean() > drawn[~is_best].mean() + 0.35


def test_each_pair_keeps_its_own_outcomes_and_transfer_gets_none():
    drawn, true = drawn_and_true(bandits.selection(30, sizes=(1, 0.1, -1)))
    assert (np.isnan(drawn) == np.isnan(true)).all()
    for own, real in zip(drawn.T, true.T, strict=True):
        assert np.unique(own) == pytest.approx(np.unique(real), nan_ok=True)
        assert np.nanmean(own) == pytest.approx(np.nanmean(real), abs=0.3 * np.nanstd(real))
