from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr

from weberfit import WeberfitError
from weberfit.rnn import controller

pytest.importorskip("stable_baselines3")


def surprise(network):
    """What each unit's drive holds beyond the Elman update."""
    run, w = network.run(500), network.weights
    drive = run.units[:-1] @ w["recurrent"] + run.evidence[1:, :, None] @ w["input"] + w["bias"]
    assert (run.answers == np.sign(np.diff(run.units @ w["output"])[..., 0])).all()
    return (np.arctanh(run.units[1:]) - drive)[np.abs(drive) < 2]


def test_activity_is_the_elman_update_plus_the_computation_noise(network):
    assert np.abs(surprise(network)).max() < 1e-4
    assert surprise(network.changed(computation_noise=0.3)).std() == pytest.approx(0.3, rel=0.03)


def test_evidence_has_the_stated_mean_and_noise(network):
    run = network.changed(coherences=[0.5, 3]).run(4000)
    noise = run.evidence - run.direction * run.coherence
    assert [noise.mean(), noise.std()] == pytest.approx([0, 2], abs=0.02)
    assert [run.direction.mean(), run.coherence.mean()] == pytest.approx([0, 1.75], abs=0.07)


def test_networks_accumulate_nearly_as_well_as_the_ideal_observer(network):
    short = controller.train_task(5, input_noise=2, units=3, updates=150)
    assert short.run(7).units.shape == (5, 7, 3)
    for trained in short, network:
        steps = trained.motion.steps
        assert -0.03 < trained.accuracy(20_000)[steps] - ndtr(steps**0.5 / 2) < 0.007


def test_psychometric_curve(network):
    curve = network.psychometric([0, 0.2, 1.5]).set_index("coherence")
    assert curve.index.tolist() == [-1.5, -0.2, 0, 0.2, 1.5]
    assert curve["trials"].sum() == 6000
    assert (np.diff(curve["rightward"]) > 0.05).all()


def test_batches_hold_different_trials(network):
    run = network.run(network.batch_size + 50)
    assert len(np.unique(run.evidence[:2].T, axis=0)) == len(run.direction) == run.units.shape[1]
    assert not np.array_equal(network.run(5, seed=1).evidence, network.run(5).evidence)


def test_training_says_when_a_network_has_not_learned(capsys):
    learned = controller.train_task(5, updates=40)
    controller.train(learned, 0.01, trials=64)
    assert learned.learned
    assert not capsys.readouterr().err
    stuck = controller.train_task(5, updates=40, learning_rate=1e-9, computation_noise=20)
    assert not stuck.learned
    assert "has not learned" in capsys.readouterr().err
    controller.train(stuck, 0.01, trials=64)
    assert f"right on {stuck.accuracy(4000)[5]:.1%}" in capsys.readouterr().err


def test_learning_is_judged_against_what_the_motion_allows(network):
    """A network that sees only the last sample is ideal for one step, and poor for forty."""
    weights = {"recurrent": [[0]], "input": [[1]], "bias": [0], "output": [[-1, 1]]}
    forgetful = replace(network, weights={k: np.float32(v) for k, v in weights.items()})
    assert forgetful.changed(steps=1).learned
    assert not forgetful.learned
    assert not network.changed(coherences=0).learned


def test_the_default_rate_suits_a_large_network():
    def accuracy(**rate):
        trained = controller.train_task(10, input_noise=2, units=192, updates=40, **rate)
        return trained.accuracy(5000)[10]

    assert accuracy(learning_rate=0.03) + 0.03 < accuracy() > ndtr(10**0.5 / 2) - 0.03


@pytest.mark.parametrize(
    "options", [{"units": 0}, {"computation_noise": -1}, {"seed": 0.5}, {"learning_rate": 0}]
)
def test_bad_settings(options):
    with pytest.raises(WeberfitError, match=next(iter(options))):
        controller.train_task(**options)


def test_a_trained_network_keeps_its_units(network):
    with pytest.raises(WeberfitError, match="computation_noise, not 'units'"):
        network.changed(units=3)
