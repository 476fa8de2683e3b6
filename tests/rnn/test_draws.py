import numpy as np
import pytest
from scipy import special, stats

from weberfit import rnn
from weberfit.rnn import draws
from weberfit.rnn.fused.cells import tanh
from weberfit.runtime.compiled.compiling import kernel
from weberfit.runtime.compiled.lanes import WIDTH, load, store
from weberfit.simulators.tasks import CUE_PROBABILITIES, draw_weather


def drawn(games=999, steps=11, batch=0, **options):
    recipe = rnn.Settings(**options)
    return draws.drawn(recipe, recipe, (games, steps, steps), np.uint64(3), batch)


def test_tanh_is_right_to_rounding():
    @kernel
    def apply(values):
        for at in range(0, len(values), WIDTH):
            store(tanh(load(values, at)), values, at)

    x = np.r_[np.linspace(-12, 12, 16_000), np.geomspace(1e-20, 1e30, 160)].astype(np.float32)
    ours = x.copy()
    apply(ours)
    np.testing.assert_allclose(ours, np.tanh(x.astype(float)), rtol=4e-7)


def test_noise_is_normal_independent_and_fresh():
    noise = drawn(noise=0.5).noise / 0.5
    flat = noise.ravel().astype(float)
    assert stats.kstest(flat, "norm").pvalue > 0.001
    assert (flat**4).mean() == pytest.approx(3, abs=0.06)
    assert abs(np.corrcoef(noise.T) - np.eye(48)).max() < 4.5 / len(noise) ** 0.5
    lanes = flat.reshape(-1, WIDTH)
    partners = [lanes[::-1].ravel(), np.roll(flat, 48), drawn(noise=1, batch=1).noise.ravel()]
    for other in partners:
        for power in 1, 2:
            assert abs(np.corrcoef(flat**power, other**power)[0, 1]) < 5 / len(flat) ** 0.5


@pytest.mark.parametrize("steps", [1, 2, 3])
def test_every_unit_gets_noise_however_few_the_steps(steps):
    noise = drawn(1, steps, noise=1).noise
    assert len(np.unique(noise)) == noise.size
    assert 1e-6 < abs(noise).min() < abs(noise).max() < 6


def test_thresholds_sample_the_softmax():
    assert stats.kstest(drawn().thresholds[0], "logistic").pvalue > 0.001
    logits = np.array([0, 1, -1, 0.5])
    thresholds = np.pad(drawn(task="daw").thresholds, ((1, 0), (0, 0)))
    counts = np.bincount((logits[:, None] - thresholds).argmax(axis=0))
    assert stats.chisquare(counts, counts.sum() * special.softmax(logits)).pvalue > 0.001


@pytest.mark.parametrize(("task", "noisy"), [("bandit", 1), ("weather", 8)])
def test_input_noise_spares_the_previous_choice(task, noisy):
    spread = drawn(task=task, input_noise=0.3).input_noise.std(axis=0)
    np.testing.assert_allclose(spread, np.where(np.arange(WIDTH) < noisy, 0.3, 0), rtol=0.03)


def test_dropout_silences_its_share_of_units():
    kept = drawn(dropout=0.8, units=40).kept
    assert kept[:, :40].mean() == pytest.approx(0.2, abs=0.01)
    assert not kept[:, 40:].any()


@pytest.mark.parametrize(("cues", "score"), [(1, 0.750), (5, 0.919), (16, 0.994)])
def test_ideal_observer_of_the_weather(cues, score):
    shown, rewarded = draw_weather(200_000, cues, rng=np.random.default_rng(0))
    evidence = np.log(CUE_PROBABILITIES / (1 - CUE_PROBABILITIES))[shown].sum(axis=1).round(9)
    correct = np.where(evidence == 0, 0.5, (evidence > 0) == rewarded)
    assert correct.mean() == pytest.approx(score, abs=0.003)


def test_training_cues_are_uniform_and_reward_with_their_probability():
    shown, rewarded = draw_weather(200_000, repeated=True, rng=np.random.default_rng(0))
    assert (shown == shown[:, :1]).all()
    counts = np.bincount(shown[:, 0])
    np.testing.assert_allclose(counts / len(shown), 1 / 8, atol=0.003)
    np.testing.assert_allclose(
        np.bincount(shown[:, 0], rewarded) / counts, CUE_PROBABILITIES, atol=0.01
    )
