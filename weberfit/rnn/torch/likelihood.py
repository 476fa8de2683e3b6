"""The likelihood of recorded choices in torch: the definition of training on them."""

from typing import Any

import torch
from torch import Tensor, nn

from weberfit.rnn.settings import ADAM_DECAYS, ADAM_EPSILON, GRADIENT_CEILING, Settings
from weberfit.rnn.torch.network import first_state


def log_probabilities(network: Any, inputs: Tensor, offered: Tensor, noise: Tensor) -> Tensor:
    """Each arm's log probability. All four arrays start with the axes (steps, sequences)."""
    state, states = first_state(network, noise.shape[1], noise.shape[2], noise.device), []
    for own_inputs, own_noise in zip(inputs, noise, strict=True):
        states.append(state := network.step(own_inputs, state, own_noise))
    logits = network.readout(torch.cat(states)).reshape(offered.shape)
    return logits.masked_fill(~offered, -torch.inf).log_softmax(-1)


def loss(network: Any, settings: Settings, log_p: Tensor, choice: Tensor, scored: Tensor) -> Tensor:
    """Minus the mean log probability of the scored choices, plus the L1 penalty."""
    of_choice = log_p.gather(-1, choice[..., None])[..., 0]
    result = -torch.where(scored, of_choice, 0).sum() / scored.sum().clamp(min=1)
    return result + settings.l1 * network.recurrent.abs().sum() if settings.l1 else result


def optimiser(network: nn.Module, settings: Settings) -> torch.optim.Optimizer:
    """AdamW, which clips the gradient before each step."""
    weights = list(network.parameters())
    adam = torch.optim.AdamW(
        weights, settings.learning_rate, ADAM_DECAYS, ADAM_EPSILON, settings.weight_decay
    )

    def clip(*_: Any) -> None:
        nn.utils.clip_grad_norm_(weights, GRADIENT_CEILING)

    adam.register_step_pre_hook(clip)
    return adam
