from functools import partial

import numpy as np
import pytest

pytest.importorskip("torch")
pytest.importorskip("safetensors")

import torch
from torch import nn

from weberfit import WeberfitError, rnn
from weberfit.rnn.torch import batched
from weberfit.rnn.torch.modules import spell_out_cells


class GRU(nn.Module):
    def __init__(self, inputs, units):
        super().__init__()
        self.cell, self.readout = nn.GRUCell(inputs, units), nn.Linear(units, 2)

    def step(self, inputs, state, noise):
        return self.cell(inputs, state) + noise


class Layered(GRU):
    """vmap takes neither nn.GRU nor a module that draws."""

    def __init__(self, inputs, units):
        super().__init__(inputs, units)
        self.layer = nn.GRU(inputs, units)
        self.scale = nn.Parameter(torch.tensor(0.1), requires_grad=False)

    def step(self, inputs, state, noise):
        return self.layer(inputs[None], state[None])[1][0] + self.scale * torch.randn_like(state)


class Calm(rnn.GRU):
    """Only its first weights are its own."""

    def __init__(self, inputs, units, arms=2):
        super().__init__(inputs, units, scaled_noise=True, arms=arms)
        nn.init.orthogonal_(self.recurrent, 0.5)


class Leaky(rnn.Network):
    def step(self, inputs, state, noise):
        return 0.5 * (state + super().step(inputs, state, noise))


class Frozen(rnn.Network):
    def __init__(self, inputs, units):
        super().__init__(inputs, units)
        self.recurrent.requires_grad = False


class Soft(rnn.Network):
    def __init__(self, inputs, units):
        super().__init__(inputs, units)
        self.activate = nn.Softsign()


class Hooked(rnn.Network):
    def __init__(self, inputs, units):
        super().__init__(inputs, units)
        self.activate.register_forward_hook(lambda module, given, result: 0.5 * result)


def test_a_subclass_with_our_equations_trains_on_the_kernels(monkeypatch, capsys):
    options = {"network": Calm, "units": 5, "trials": 8, "updates": 5, "noise": 0.5}
    truth = rnn.train("daw", 2, device="cpu", learning_rate=0.01, **options)
    monkeypatch.delattr(batched.TorchTrainer, "run")
    ours = rnn.train("daw", 2, learning_rate=0.01, **options)
    for name, stack in truth.weights.items():
        np.testing.assert_allclose(ours.weights[name], stack, atol=1e-5)
    assert "autograd" not in capsys.readouterr().err


@pytest.mark.parametrize("network", [Leaky, Frozen, Soft, Hooked, GRU])
def test_any_other_module_is_said_to_be_slow(network, capsys):
    rnn.train(agents=1, network=network, units=4, trials=2, updates=1)
    assert f"{network.__name__} differs from the built-in" in capsys.readouterr().err


@pytest.mark.parametrize(("ours", "theirs"), [(rnn.GRU, nn.GRUCell), (rnn.LSTM, nn.LSTMCell)])
@torch.no_grad()
def test_built_in_cells_are_torchs_with_noise_on_the_output(ours, theirs):
    network, cell = ours(3, 5), theirs(3, 5)
    cell.bias_hh.zero_()
    network.load_state_dict(
        {"recurrent": cell.weight_hh.T, "input": cell.weight_ih.T, "bias": cell.bias_ih}, False
    )
    inputs, (previous, memory, noise) = torch.randn(4, 3), torch.randn(3, 4, 5)
    state = (previous, memory) if ours is rnn.LSTM else (previous,)
    output, *rest = cell(inputs, state) if ours is rnn.LSTM else [cell(inputs, previous)]
    for network.scaled_noise, size in (False, 1), (True, (output - previous).abs()):
        expected = torch.cat([output + size * noise, *rest], 1)
        torch.testing.assert_close(network.step(inputs, torch.cat(state, 1), noise), expected)


def test_a_gru_learns_plays_and_is_saved(tmp_path, cli):
    options = {"units": 8, "trials": 10, "updates": 400, "learning_rate": 0.01, "noise": 0.1}
    agents = rnn.train("bandit", 2, network=GRU, **options)
    trials = agents.play("bandit", games=50, trials=10)
    assert trials.table.correct.mean() > 0.8
    agents.save(tmp_path / "gru")
    assert rnn.load(tmp_path / "gru", GRU).play("bandit", games=50, trials=10) == trials
    with pytest.raises(WeberfitError, match="network=GRU"):
        rnn.load(tmp_path / "gru", Layered)
    code, printed = cli(
        "rnn", "play", tmp_path / "gru", "--task", "stable", "--out", tmp_path / "a"
    )
    assert (code, "network=GRU" in printed) == (1, True)


@pytest.mark.parametrize(
    ("network", "batches"), [(rnn.Network, True), (GRU, True), (Layered, False)]
)
@pytest.mark.parametrize("task", ["bandit", "weather"])
def test_any_module_depends_on_its_own_seed_alone(network, batches, task, tmp_path):
    options = {"network": network, "units": 6, "trials": 8, "updates": 3, "learning_rate": 0.01}
    pair, alone = rnn.train(task, 2, **options), rnn.train(task, [2], **options)
    spell_out_cells(module := pair.module(1))
    assert batched.can_batch(module, pair.settings, torch.device("cpu")) == batches
    for name, stack in pair.weights.items():
        np.testing.assert_allclose(stack[1], alone.weights[name][0], atol=1e-5)
    pair.save(tmp_path)

    def last_odds(agents):
        played = agents.forecast(2, 8) if task == "weather" else agents.record("stable", 1, 8)
        return played.log_odds[-8:]

    np.testing.assert_allclose(last_odds(rnn.load(tmp_path, network)), last_odds(alone), atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"network": nn.GRUCell}, "lacks step or readout"),
        ({"network": GRU(3, 48)}, "the network's class"),
        ({"network": lambda inputs, units: 3}, "not a torch module"),
        ({"network": Layered, "noise": 0.5}, "ignores its noise"),
        ({"network": GRU, "l1": 0.1}, "`recurrent` property"),
        ({"network": GRU, "nonlinearity": "relu"}, "built-in network"),
        ({"network": GRU, "cell": "lstm"}, "built-in network"),
        ({"network": GRU, "task": "daw"}, r"\(games, 4\)"),
        ({"network": GRU, "scaled_noise": True}, "built-in network"),
    ],
)
def test_unfit_modules_are_refused(options, message):
    with pytest.raises(WeberfitError, match=message):
        rnn.train(agents=1, updates=1, **options)


@pytest.mark.parametrize(
    "make",
    [nn.GRUCell, nn.LSTMCell, nn.RNNCell, partial(nn.RNNCell, nonlinearity="relu", bias=False)],
)
def test_spelt_out_cells_equal_torchs(make):
    cell, inputs, state = make(3, 5), torch.randn(4, 3), torch.randn(4, 5)
    state = (state, -state) if make is nn.LSTMCell else state
    expected = cell(inputs, state), cell(inputs)
    spell_out_cells(cell)
    assert isinstance(cell.forward, partial)
    torch.testing.assert_close((cell(inputs, state), cell(inputs)), expected)
