import numpy as np
import pytest
from scipy.special import expit, log_softmax, logsumexp

import weberfit as wf
from weberfit.analysis.network_fits.filter import NetworkLikelihood
from weberfit.analysis.network_fits.sequences import sequences_of, sittings_of
from weberfit.rnn.weights import weights_at

CELLS = "elman", "gru", "lstm"


def likelihood_of(networks, trials):
    choices = sequences_of(networks.settings, trials.arrays, sittings_of(trials))
    scaled = networks.perturbation.scaled_noise
    return NetworkLikelihood(networks.settings, weights_at(networks.weights, 0), scaled, choices)


def estimates(likelihood, values, particles, batches=1):
    values = np.resize(np.array(values, float), (16 * batches, 2))
    found = likelihood.filter().run(values, np.full(batches, particles), np.random.default_rng(0))
    return found.by_block.sum(axis=1)


def log_mean(logs):
    """With its standard error."""
    mean = logsumexp(logs) - np.log(len(logs))
    return mean, np.exp(logs - mean).std() / np.sqrt(len(logs))


@pytest.mark.parametrize("sees", [(), ("start",)])
@pytest.mark.parametrize("cell", CELLS)
def test_without_noise_it_scores_the_odds_that_the_network_played_by(untrained, cell, sees):
    networks = untrained(cell=cell, sees=sees)
    played = networks.record("drifting", 3, 20)
    signed = played.log_odds * (2 * played.trials.arrays.choice - 1)
    gains = np.linspace(0.2, 3, 16)
    found = estimates(likelihood_of(networks, played.trials), np.c_[0 * gains, gains], 4)
    assert found == pytest.approx(np.log(expit(gains[:, None] * signed)).sum(axis=1), rel=1e-4)


def test_a_carried_state_starts_afresh_for_each_person_whom_an_agent_stands_in_for(untrained):
    networks = untrained(cell="gru", sees=("start",))
    played = networks.record(yoke=wf.simulate(participants=3, blocks=2, trials=10).trials)
    signed = played.log_odds * (2 * played.trials.arrays.choice - 1)
    trials = wf.read_trials(played.trials)
    assert trials.participants == ["net001"]
    found = estimates(likelihood_of(networks, trials), [0, 1], 4)
    assert found == pytest.approx(np.log(expit(signed)).sum(), rel=1e-4)


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("cell", CELLS)
def test_it_agrees_with_a_plain_torch_filter(untrained, cell, scaled):
    import torch

    from benchmarks._torch_filter import torch_filter

    # Six arms in changing pairs, with forced and missed trials.
    table = wf.simulate(task="selection", participants=1, blocks=2).trials.table
    table = table[table["trial"] <= 25]
    missed = table["trial"] % 9 == 0
    table = table.assign(
        forced=table["trial"] % 7 == 1,
        choice=table["choice"].mask(missed),
        reward=table["reward"].mask(missed),
    )
    networks = untrained(task="selection", cell=cell, sees=("offers",), scaled_noise=scaled)
    networks.weights["input"] *= 4
    played = networks.perturbed(noise=1).play(yoke=wf.read_trials(table))
    likelihood = likelihood_of(networks, played)
    assert (len(likelihood.trials), likelihood.scored) == (46, 38)
    torch.manual_seed(0)
    values = [1, 1], [0.8, 0.6], [0, 1], [1.4, 0.8]  # in neighbouring lanes
    ours = estimates(likelihood, values, 256, batches=16).reshape(-1, 4).T
    for (noise, gain), own in zip(values, ours, strict=True):
        plain = torch_filter(networks.module(1), 7, likelihood.choices, noise, gain, 256, 48)
        (found, error), (expected, spread) = log_mean(own), log_mean(plain)
        assert abs(found - expected) < 4 * np.hypot(error, spread) + 1e-3 < 0.5
    assert abs(log_mean(ours[0])[0] - ours[2, 0]) > 0.8  # The noise matters.


def test_four_particles_are_unbiased_against_a_grid_filter(untrained):
    networks = untrained(units=1)
    weights = {"recurrent": [[1.5]], "input": [[0.5], [-0.3], [0.3]], "bias": [0]}
    for name, value in (weights | {"output": [[-1.5, 1.5]]}).items():
        networks.weights[name][0] = value
    played = networks.perturbed(noise=0.8).play("drifting", 1, 15)
    likelihood, drives = likelihood_of(networks, played), np.linspace(-7, 7, 700)
    states, mass, expected = np.zeros(1), np.ones(1), 0.0
    for seen, choice in zip(likelihood.choices.inputs, played.arrays.choice, strict=True):
        means = 1.5 * states + seen @ [0.5, -0.3, 0.3]
        moves = np.exp(log_softmax(-(((drives - means[:, None]) / 0.8) ** 2) / 2, axis=1))
        states = np.tanh(drives)
        mass = mass @ moves * expit(3 * states * (2 * choice - 1))
        expected, mass = expected + np.log(mass.sum()), mass / mass.sum()
    found, error = log_mean(estimates(likelihood, [0.8, 1], 4, batches=1500))
    assert abs(found - expected) < 4 * error < 0.08
