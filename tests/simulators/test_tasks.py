import numpy as np
import pytest
from scipy import stats

from weberfit.simulators.tasks import draw_task


def draw(name, games=2001, trials=None):
    return draw_task(name, games, trials, rng=np.random.default_rng(0))


def assert_uniform(quantiles):
    assert stats.kstest(quantiles.ravel(), "uniform").pvalue > 1e-3


def test_restless_arms_drift_and_pay_by_the_beta_law():
    def around(mode, concentration):
        return stats.beta(1 + mode * concentration, 1 + (1 - mode) * concentration)

    task = draw("restless", trials=20)
    assert_uniform(around(task.means[:, :-1], np.exp(3)).cdf(task.means[:, 1:]))
    points = task.rewards * 100
    np.testing.assert_allclose(points, np.rint(points).clip(1, 99), atol=1e-4)
    unrounded = task.rewards + np.random.default_rng(1).uniform(-0.005, 0.005, points.shape)
    assert_uniform(around(task.means, np.exp(1.5)).cdf(unrounded))
    assert abs(np.corrcoef(task.means[:, -1].T)[0, 1]) < 0.08


def test_drifting_arms_mirror_a_truncated_walk():
    def around(centre, sd):
        return stats.truncnorm(-centre / sd, (1 - centre) / sd, centre, sd)

    task = draw("drifting", trials=20)
    walk = task.means[..., 0]
    np.testing.assert_allclose(task.means.sum(axis=-1), 1, atol=1e-6)
    assert set(walk[:, 0].astype(float).round(4)) == {0.05, 0.95}
    assert_uniform(around(walk[:, :-1], 0.108).cdf(walk[:, 1:]))
    assert_uniform(around(task.means, 0.153).cdf(task.rewards))


@pytest.mark.parametrize(
    ("name", "best", "length", "switches"),
    [
        ("training", 0.95, 100, []),
        ("reversal", 0.95, 50, [25]),
        ("stable", 0.8, 100, []),
        ("volatile", 0.8, 100, [25, 50, 75]),
    ],
)
def test_switching_bandits(name, best, length, switches):
    task = draw(name)
    better = task.means.argmax(axis=-1)
    assert better.shape[1] == length and 0.45 < better[:, 0].mean() < 0.55
    assert (np.flatnonzero(np.diff(better).all(axis=0)) + 1).tolist() == switches
    assert task.rewards[task.means > 0.5].mean() == pytest.approx(best, abs=0.005)
    assert task.rewards[task.means < 0.5].mean() == pytest.approx(1 - best, abs=0.005)


def test_random_switches_are_equally_likely_on_every_trial():
    better = draw("volatile-random").means.argmax(axis=-1)
    switches = np.diff(better).astype(bool)
    assert better[:, 0].mean() == pytest.approx(0.5, abs=0.05)
    assert switches.mean() == pytest.approx(1 / 25, rel=0.05)
    assert stats.chisquare(switches.sum(axis=0)).pvalue > 0.001


@pytest.mark.parametrize("name", ["restless-binary", "drifting-binary", "volatile-random"])
def test_binary_rewards_come_with_the_drifting_probability(name):
    task = draw(name)
    assert set(np.unique(task.rewards)) == {0, 1}
    slope, intercept = np.polyfit(task.means.ravel(), task.rewards.ravel(), 1)
    assert (slope, intercept) == pytest.approx((1, 0), abs=0.015)
