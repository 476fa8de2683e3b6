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


@pytest.mark.parametrize("options", [{"units": 0}, {"computation_noise": -1}, {"seed": 0.5}])
def test_bad_settings(options):
    with pytest.raises(WeberfitError, match=next(iter(options))):
        controller.train_task(**options)


def test_a_trained_network_keeps_its_units(network):
    with pytest.raises(WeberfitError, match="computation_noise, not 'units'"):
        network.changed(units=3)
