"""One agent's games, REINFORCE loss and optimiser step in torch: the definition of training."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from weberfit.rnn.draws import Draws
from weberfit.rnn.games import Games
from weberfit.rnn.inputs import NONE
from weberfit.rnn.settings import RMS_DECAY, RMS_EPSILON, Settings
from weberfit.rnn.torch.network import first_state


class Rollout(NamedTuple):
    """The first four have a row for each choice, and the activities an entry for each step."""

    logits: Tensor
    offered: Tensor
    choices: Tensor
    rewards: Tensor  # on -1..1
    before_noise: list[Tensor]
    after_noise: list[Tensor]


def roll_out(
    network: Any, settings: Settings, games: Games, draws: Draws, activity: bool = False
) -> Rollout:
    """Play a batch of games, with their context, from zero activity."""
    (count, steps, choices), units, arms = games.size, settings.units, settings.arms
    cues, payoffs, forced, offered, feedback, _, context = map(torch.as_tensor, games)
    noise, input_noise, kept, thresholds = map(torch.as_tensor, draws)
    device, numbers = cues.device, torch.arange(arms, device=cues.device)
    noise = noise.reshape(steps, count, -1)[..., :units]

    # All that a step sees whatever was chosen.
    if cues.shape[1]:
        given = (cues[..., None] == torch.arange(settings.inputs, device=device)).to(noise.dtype)
    else:
        given = pad(context, (1 + arms, 0))
    input_noise = pad(input_noise, (0, settings.inputs - input_noise.shape[-1]))
    given = given.transpose(0, 1) + input_noise.reshape(steps, count, -1)
    # What the next step would see after each action: its reward, and which action it was.
    rewards, seen = 2 * payoffs.transpose(0, 1) - 1, feedback.T[..., None] > NONE
    which = torch.eye(arms, settings.inputs - 1, device=device).expand(choices, count, arms, -1)
    outcomes = torch.cat([(rewards * seen)[..., None], which], dim=-1)

    offered, forced = offered.transpose(0, 1), forced.T[..., None]
    thresholds = pad(thresholds[:, : choices * count].T.reshape(choices, count, -1), (1, 0))
    thresholds = torch.where(
        torch.where(forced < 0, offered, forced == numbers), thresholds, torch.inf
    )

    state = first_state(network, count, units, device)
    kept = pad(kept[:, :units], (0, state.shape[1] - units), value=1.0)
    outcome, made, before_noise, after_noise = torch.zeros_like(given[0]), [], [], []
    for step in range(steps):
        inputs = given[step] + outcome
        if activity:
            clean = kept * network.step(inputs, state, torch.zeros_like(noise[step]))
            before_noise.append(clean[:, :units])
        state = kept * network.step(inputs, state, noise[step])
        if activity:
            after_noise.append(state[:, :units])
        if (trial := step - (steps - choices)) >= 0:
            logits = network.readout(state)
            choice = (logits.detach() - thresholds[trial]).argmax(-1)
            outcome = torch.take_along_dim(outcomes[trial], choice[:, None, None], 1)[:, 0]
            made.append((logits, choice))
    logits, chosen = map(torch.stack, zip(*made, strict=True))
    paid = rewards.gather(-1, chosen[..., None])[..., 0]
    return Rollout(logits, offered, chosen, paid, before_noise, after_noise)


def loss(network: Any, settings: Settings, rollout: Rollout) -> Tensor:
    """Minus the paper's objective (equations 6 to 8 and 10), summed and without a baseline."""
    returns = _discounted(rollout.rewards, settings.discount)
    log_p = torch.where(rollout.offered, rollout.logits, -1e12).log_softmax(-1)
    objective = (log_p.gather(-1, rollout.choices[..., None])[..., 0] * returns).sum()
    if settings.entropy:
        objective = objective - settings.entropy * (log_p.exp() * log_p).sum()
    if settings.l1:
        objective = objective - settings.l1 * network.recurrent.abs().sum()
    return -objective


@torch.no_grad()
def rmsprop_step(weight: Tensor, gradient: Tensor, mean_square: Tensor, rate: float) -> None:
    """TensorFlow's RMSProp, whose epsilon is inside the root, unlike torch's."""
    mean_square.mul_(RMS_DECAY).addcmul_(gradient, gradient, value=1 - RMS_DECAY)
    weight.addcdiv_(gradient, (mean_square + RMS_EPSILON).sqrt(), value=-rate)


def _discounted(rewards: Tensor, discount: float) -> Tensor:
    """Each reward plus the discounted later ones, doubling the horizon on each pass."""
    returns, horizon = rewards, 1
    while horizon < len(rewards):
        later = torch.cat([returns[horizon:], torch.zeros_like(returns[:horizon])])
        returns, horizon = returns + discount**horizon * later, 2 * horizon
    return returns
