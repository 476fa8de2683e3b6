"""The paper's network and the gated cells, as torch modules."""

import numpy as np
import torch
from torch import Tensor, nn

from weberfit.rnn.settings import RELU_CEILING
from weberfit.rnn.weights import Weights, initial_weights


class Network(nn.Module):
    """An Elman network with computation noise (Findling & Wyart 2024, equations 1 to 3 and 12).

        state = tanh(state W + inputs U + B + noise)        logits = state V

    Any module that is built as `Module(inputs, units)` and has these two methods can take
    its place. Each argument has one row for each game, and the state starts at zero.
    """

    cell = "elman"
    recurrent: Tensor
    input: Tensor
    bias: Tensor
    output: Tensor

    def __init__(
        self,
        inputs: int,
        units: int = 48,
        nonlinearity: str = "tanh",
        scaled_noise: bool = False,
        weights: Weights | None = None,
        arms: int = 2,
    ) -> None:
        super().__init__()
        self.activate = {"tanh": nn.Tanh(), "relu": nn.Hardtanh(0, RELU_CEILING)}[nonlinearity]
        self.scaled_noise = scaled_noise
        if weights is None:
            rng = np.random.default_rng(int(torch.randint(2**62, ())))
            weights = initial_weights(inputs, units, rng, self.cell, arms)
        for name, value in weights.items():
            self.register_parameter(name, nn.Parameter(torch.tensor(value)))

    def step(self, inputs: Tensor, state: Tensor, noise: Tensor) -> Tensor:
        """The next state. `noise` is shaped like the state, and already has its SD."""
        drive = state @ self.recurrent + inputs @ self.input + self.bias
        return self.activate(self._perturbed(drive, state, noise))

    def readout(self, state: Tensor) -> Tensor:
        """Each arm's logit."""
        return state @ self.output

    def _perturbed(self, value: Tensor, previous: Tensor, noise: Tensor) -> Tensor:
        if self.scaled_noise:
            noise = noise * (value - previous).abs().detach()
        return value + noise


class GRU(Network):
    """`torch.nn.GRUCell` with one bias, and with noise on its output."""

    cell = "gru"

    def step(self, inputs: Tensor, state: Tensor, noise: Tensor) -> Tensor:
        """The next state. `noise` is shaped like the state, and already has its SD."""
        inner = (state @ self.recurrent).chunk(3, -1)
        outer = (inputs @ self.input + self.bias).chunk(3, -1)
        reset, keep = torch.sigmoid(outer[0] + inner[0]), torch.sigmoid(outer[1] + inner[1])
        new = torch.tanh(outer[2] + reset * inner[2])
        return self._perturbed(new + keep * (state - new), state, noise)


class LSTM(Network):
    """`torch.nn.LSTMCell` with one bias, and with noise on its output (Tuzsus et al. 2024).

    Its state is the units' output, followed by their memory.
    """

    cell = "lstm"

    def step(self, inputs: Tensor, state: Tensor, noise: Tensor) -> Tensor:
        """The next state. `noise` is shaped like the output, and already has its SD."""
        previous, memory = state.chunk(2, -1)
        drive = previous @ self.recurrent + inputs @ self.input + self.bias
        write, keep, new, show = drive.chunk(4, -1)
        memory = keep.sigmoid() * memory + write.sigmoid() * new.tanh()
        output = self._perturbed(show.sigmoid() * memory.tanh(), previous, noise)
        return torch.cat([output, memory], -1)

    def readout(self, state: Tensor) -> Tensor:
        """Each arm's logit, from the state or from the output alone."""
        return state[..., : len(self.output)] @ self.output


CELLS = {kind.cell: kind for kind in (Network, GRU, LSTM)}


def first_state(
    network: object, games: int, units: int, device: torch.device | None = None
) -> Tensor:
    """The zeros that any module's games start from."""
    return torch.zeros(games, 2 * units if isinstance(network, LSTM) else units, device=device)
