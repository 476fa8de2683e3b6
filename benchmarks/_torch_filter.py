"""A plain bootstrap filter on a torch module's hidden state, with none of weberfit's filter."""

import torch

from weberfit.rnn.torch.modules import first_state


@torch.no_grad()
def torch_filter(module, units, choices, noise, gain, particles, runs):
    """The log likelihood from each of `runs` filters, which run side by side."""
    inputs, offered = torch.tensor(choices.inputs), torch.tensor(choices.offered)
    total, offsets = torch.zeros(runs, dtype=torch.float64), torch.arange(runs)[:, None] * particles
    for t in range(len(inputs)):
        if t in choices.starts:
            state = first_state(module, runs * particles, units)
            weights = torch.full((runs, particles), 1 / particles)
        seen = inputs[t].expand(len(state), -1)
        state = module.step(seen, state, noise * torch.randn(len(state), units))
        if not choices.scored[t]:
            continue
        logits = (gain * module.readout(state)).masked_fill(~offered[t], -torch.inf)
        weights = weights * logits.softmax(1)[:, choices.choice[t]].view(runs, particles)
        mass = weights.sum(1, keepdim=True)
        total += mass[:, 0].log()
        weights = weights / mass
        worn = (weights**2).sum(1, keepdim=True) * particles > 1.25
        if worn.any():  # systematic resampling
            places = (torch.arange(particles) + torch.rand(runs, 1)) / particles
            parents = torch.searchsorted(weights.cumsum(1), places).clamp(max=particles - 1)
            parents = torch.where(worn, parents, torch.arange(particles))
            state = state[(parents + offsets).ravel()]
            weights = torch.where(worn, 1 / particles, weights)
    return total.numpy()
