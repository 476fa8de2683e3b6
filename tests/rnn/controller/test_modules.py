"""Users' own torch modules as task networks."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

from weberfit import WeberfitError
from weberfit.rnn import controller

pytest.importorskip("stable_baselines3")
gymnasium, torch = pytest.importorskip("gymnasium"), pytest.importorskip("torch")
nn = torch.nn


class GRU(nn.Module):
    def __init__(self, inputs, units, gain=1.0):
        super().__init__()
        self.cell, self.gain = nn.GRUCell(inputs, units), gain
        self.readout = nn.Sequential(nn.Dropout(0.1), nn.Linear(units, 2))

    def step(self, inputs, state, noise):
        return self.cell(self.gain * inputs, state) + noise


class Summer(nn.Module):
    """The ideal observer, with a scalar weight in float64. It works in place on all it is given."""

    def __init__(self, weight=1.0, own_noise=0.0):
        super().__init__()
        self.weight, self.own_noise = nn.Parameter(torch.tensor(weight).double()), own_noise

    def step(self, inputs, state, noise):
        inputs *= self.weight
        state += inputs + noise
        return state + self.own_noise * torch.randn_like(state) if self.own_noise else state

    def readout(self, state):
        return torch.cat([0 * state, state.mul_(2)], 1)


def summer(steps=8, **options):
    return controller.task_from_module(Summer(**options), 1, steps=steps, input_noise=2)


@pytest.fixture(scope="module")
def gated():
    return controller.train_task(6, input_noise=2, units=4, updates=80, network=GRU)


def test_a_module_trained_here_nears_the_ideal_observer(gated):
    assert -0.02 < gated.accuracy(20_000)[6] - ndtr(6**0.5 / 2) < 0.007
    assert isinstance(gated.module(), GRU)
    assert not gated.module().training


def test_training_follows_the_seed_alone_and_leaves_torchs_generator():
    def trained(seed):
        return controller.train_task(3, updates=3, network=GRU, seed=seed).weights

    first = trained(0)
    torch.rand(1)
    before = torch.get_rng_state()
    np.testing.assert_equal(trained(0), first)
    assert torch.equal(torch.get_rng_state(), before)
    assert not np.array_equal(trained(1)["cell.weight_hh"], first["cell.weight_hh"])


def test_the_built_in_network_is_the_same_through_the_users_door(network):
    options = {"input_noise": 2, "computation_noise": 0.3, "start_sd": 0.1}
    taken = controller.task_from_module(network.module(), 2, **options)
    np.testing.assert_equal(vars(taken.run(50)), vars(network.changed(0.3).run(50)))


def test_a_summing_module_is_the_ideal_observer():
    module = Summer(0.5)
    network = controller.task_from_module(module, 1, steps=8, input_noise=2)
    assert module.training and module.weight.dtype == torch.float64
    module.weight.data *= -1  # The network holds a copy.
    run = network.run(200)
    assert run.units[..., 0] == pytest.approx(0.5 * run.evidence.cumsum(0), abs=1e-5)
    ideal = ndtr(np.sqrt(np.arange(1, 9)) / 2)
    assert network.accuracy(20_000).to_numpy() == pytest.approx(ideal, abs=0.01)


def test_its_controller_beats_the_papers_yardstick_and_not_the_optimal_rule():
    score = controller.train(summer(40), 0.002).score(30_000).iloc[0]
    assert score["fixed_return"] == pytest.approx(score["ideal_fixed_return"], abs=0.04)
    assert score["ideal_fixed_return"] + 0.1 < score["return"] < score["optimal_return"]


def test_unbounded_units_pass_both_checkers():
    from gymnasium.utils.env_checker import check_env
    from stable_baselines3.common import env_checker

    env = gymnasium.make("weberfit/Stopping-v0", network=summer(weight=100.0), clock=True).unwrapped
    with warnings.catch_warnings(action="error"):
        check_env(env)
        env_checker.check_env(env)


def test_a_modules_own_noise_is_seeded_and_said_to_stay_on(capsys):
    network = summer(own_noise=0.5)
    one, again, other = (network.run(2000, seed) for seed in (0, 0, 1))
    np.testing.assert_equal(one.units, again.units)
    noises = [(run.units[0, :, 0] - run.evidence[0]) for run in (one, other)]
    assert np.cov(noises) == pytest.approx(0.25 * np.eye(2), abs=0.03)

    here = controller.train(network, [0.01, 0.02], trials=600)
    with ThreadPoolExecutor(2) as pool:
        there = controller.train(network, [0.01, 0.02], trials=600, executor=pool)
    np.testing.assert_equal(here.actors, there.actors)

    summer().changed(computation_noise=0)
    assert not capsys.readouterr().err
    here.changed(computation_noise=0)
    assert "Summer draws random numbers of its own" in capsys.readouterr().err


def test_swapped_logits_are_reported(capsys):
    assert not summer(weight=-1.0).learned
    assert "left and then right" in capsys.readouterr().err


def test_kept_controllers_follow_the_modules_code(tmp_path, capsys):
    class Clipped(Summer):
        def step(self, inputs, state, noise):
            return (state + inputs).clip(-3, 3)

    clipped = controller.task_from_module(Clipped(), 1, steps=8, input_noise=2)
    for network, kept in (summer(), False), (summer(), True), (clipped, False):
        controller.train(network, 0.01, trials=100, keep=tmp_path)
        assert ("found done" in capsys.readouterr().err) == kept


def test_saved_controllers_need_the_same_code_again(gated, tmp_path):
    trained = controller.train(gated.changed(0.2), 0.01, trials=600, clock=True)
    trained.save(tmp_path)
    for given in GRU, GRU(1, 4):
        loaded = controller.load(tmp_path, network=given)
        pd.testing.assert_frame_equal(loaded.score(500), trained.score(500))
    loaded.save(tmp_path)
    for given, message in [
        (None, "network=GRU"),
        (GRU(1, 5), "does not have the weights"),
        (partial(GRU, gain=1.01), "computes something else"),
    ]:
        with pytest.raises(WeberfitError, match=message):
            controller.load(tmp_path, network=given)


def test_a_module_from_elsewhere_is_saved_whole_and_not_replaced_unasked(network, tmp_path):
    original = summer(weight=0.7, own_noise=0.1)
    original.save(tmp_path)
    loaded = controller.load(tmp_path, Summer(own_noise=0.1))
    np.testing.assert_equal(vars(loaded.run(20)), vars(original.run(20)))
    loaded.save(tmp_path)
    with pytest.raises(WeberfitError, match="another study"):
        summer(weight=0.8).save(tmp_path)
    network.save(tmp_path, overwrite=True)
    with pytest.raises(WeberfitError, match="built-in network"):
        controller.load(tmp_path, Summer())


def test_a_gradient_that_is_not_finite_ends_training():
    class Steep(GRU):
        def step(self, inputs, state, noise):
            return (0 * self.cell(inputs, state)).abs().sqrt()

    with pytest.raises(WeberfitError, match="diverged"):
        controller.train_task(2, updates=2, network=Steep)


def remembering(self, inputs, state, noise):
    self.total = getattr(self, "total", 0) + inputs
    return self.total


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"readout": None}, "lacks step or readout"),
        ({"readout": lambda self, state: state}, r"readout must return .*\(trials, 2\)"),
        ({"step": lambda self, inputs, state: state}, "step failed"),
        ({"step": lambda self, inputs, state, noise: (state, state)}, "step must return"),
        ({"step": lambda self, inputs, state, noise: state + inputs}, "ignores its noise"),
        ({"step": lambda self, inputs, state, noise: inputs.cumsum(0)}, "one trial affect"),
        ({"step": lambda self, inputs, state, noise: 1e3 * state + noise}, "not finite"),
        ({"step": remembering}, "run again"),
    ],
)
def test_faulty_modules(methods, message):
    with pytest.raises(WeberfitError, match=message):
        controller.task_from_module(type("Faulty", (Summer,), methods)(), 1, computation_noise=1)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: controller.train_task(network=GRU(1, 2)), "trained already"),
        (lambda: controller.train_task(network=nn.Tanh), "cannot be built"),
        (lambda: controller.train_task(network=lambda *n: GRU(*n).requires_grad_(False)), "no wei"),
        (lambda: controller.task_from_module(GRU, 2), "built torch module"),
        (lambda: controller.task_from_module(GRU(1, 3), 2), "state of 2 units"),
        (lambda: controller.task_from_module(Summer(), 1, start_sd=-1), "start_sd"),
        (lambda: controller.train(Summer()), "task_from_module"),
    ],
)
def test_misuse(use, message):
    with pytest.raises(WeberfitError, match=message):
        use()
