"""Telling whether a user's module draws noise besides that which it is given."""

from typing import Any

import numpy as np
import torch

from weberfit.rnn.settings import Settings
from weberfit.rnn.torch.modules import seeded
from weberfit.rnn.torch.network import first_state

_GAMES, _STEPS = 256, 3


@torch.no_grad()
def has_own_noise(module: Any, settings: Settings) -> bool:
    """Whether the same inputs, without our noise, lead to other states or logits a second time."""
    with seeded(np.uint64(0)):
        inputs = 2 * torch.rand(_STEPS, _GAMES, settings.inputs) - 1
        noise, runs = torch.zeros(_GAMES, settings.units), []
        for _ in range(2):
            state = first_state(module, _GAMES, settings.units)
            for shown in inputs:
                state = module.step(shown, state, noise)
            runs.append(torch.cat([state, module.readout(state)], dim=1))
    return not torch.allclose(runs[0], runs[1], rtol=0, atol=1e-6, equal_nan=True)
