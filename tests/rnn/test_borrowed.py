import numpy as np
import pytest

import weberfit as wf
from weberfit import rnn

torch = pytest.importorskip("torch")
nn = torch.nn


class Delta(nn.Module):
    """The delta rule, written from the documented order of the inputs."""

    def __init__(self, rate=0.5, draw=None):
        super().__init__()
        self.gain, self.rate, self.draw = nn.Parameter(torch.full([2], 4.0)), rate, draw

    def step(self, inputs, state, noise):
        reward, chosen = inputs[:, :1], inputs[:, 1:]
        own = self.draw(*state.shape) if self.draw else 0
        return state + self.rate * chosen * (reward - state) + noise + own

    def readout(self, state):
        return self.gain * state


def numpy_noise(*shape):
    return torch.tensor(np.random.default_rng().normal(size=shape), dtype=torch.float32)


def test_each_borrowed_module_plays_by_its_own_rule_with_the_reward_first():
    recording = rnn.borrow([Delta(0.5), Delta(0.1)]).record("restless", games=1, greedy=True)
    arrays = recording.trials.arrays
    for rate, (_, _, rows) in zip([0.5, 0.1], recording.trials.groups(), strict=True):
        values = np.zeros(2)
        for row in rows:
            assert recording.log_odds[row] == pytest.approx(4 * (values[1] - values[0]), abs=1e-4)
            choice = arrays.choice[row]
            values[choice] += rate * (2 * arrays.reward[row] - 1 - values[choice])


def test_the_length_of_the_state_is_found():
    class Lstm(nn.Module):
        def __init__(self):
            super().__init__()
            self.cell, self.out = nn.LSTMCell(3, 7), nn.Linear(7, 2)

        def step(self, inputs, state, noise):
            return torch.cat(self.cell(inputs, state.chunk(2, 1)), 1)

        def readout(self, state):
            return self.out(state[:, :7])

    module = Lstm()
    assert rnn.borrow(module).settings.units == 14
    assert module.training  # The user's own is left alone.
    for request, message in [
        (lambda: rnn.borrow(module, units=7), "cannot take 3 inputs"),
        (lambda: rnn.borrow(module, noise=0.5), "ignores its noise"),
        (lambda: rnn.borrow(Lstm), "not a class"),
        (lambda: rnn.borrow(nn.GRU(3, 4)), "lacks step or readout"),
        (lambda: rnn.borrow([module, Delta()]), "differ in shape"),
    ]:
        with pytest.raises(wf.WeberfitError, match=message):
            request()


@pytest.mark.parametrize("draw", [torch.randn, numpy_noise])
def test_a_knock_out_refuses_to_leave_a_modules_own_noise_on(draw):
    noisy = rnn.borrow(Delta(draw=draw), noise=0.2)
    for names in (), ("noise",):
        with pytest.raises(wf.WeberfitError, match="Delta draws noise of its own"):
            noisy.knock_out(*names)
    assert noisy.knock_out("dropout").perturbation.noise == 0.2
    assert rnn.borrow(Delta(), noise=0.2).knock_out().perturbation.noise == 0


def test_a_comparison_says_that_such_a_module_has_no_knock_out():
    found = wf.analysis.compare_networks({"own": Delta(draw=torch.randn)}, games=1)
    assert found.table.group.tolist() == ["own"]
    assert any("'own' has no knock-out" in note for note in found.notes)
