"""Training on recorded choices: the kernels against autograd and torch's AdamW."""

from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.rnn.made_up import assert_close, opinionated_weights
from weberfit import WeberfitError, rnn
from weberfit.rnn.draws import aligned_zeros, draw_noise, training_key
from weberfit.rnn.fused import engine as fused
from weberfit.rnn.fused.matrix import unpacked
from weberfit.rnn.games import games_stream
from weberfit.rnn.recorded import Choices, joined, minibatches
from weberfit.rnn.torch import likelihood, modules
from weberfit.rnn.training import train_jobs, training_job


def random_choices(recipe, sequences=20, longest=12, seed=0):
    rng = np.random.default_rng(seed)
    starts = np.r_[0, rng.integers(1, longest + 1, sequences).cumsum()]
    steps = starts[-1]
    choice = rng.integers(recipe.arms, size=steps)
    offered = (rng.random((steps, recipe.arms)) < 0.7) | (choice[:, None] == np.arange(recipe.arms))
    inputs = rng.normal(size=(steps, recipe.inputs)).astype(np.float32)
    scored, held_out = rng.random(steps) < 0.8, np.zeros(sequences, bool)
    return Choices(inputs, choice, scored, offered, starts, np.arange(steps), held_out)


def torch_loss(module, recipe, choices, batch, update):
    """The loss of a minibatch, on the noise that the kernels draw for it."""
    lengths = np.diff(choices.starts)[batch]
    steps = np.arange(lengths.max())[:, None]
    at, real = choices.starts[batch] + np.minimum(steps, lengths - 1), steps < lengths
    noise = np.zeros((*at.shape, recipe.units), np.float32)
    for start in range(0, len(batch) if recipe.noise else 0, 16):
        own = lengths[start : start + 16]
        lanes = aligned_zeros(own.max(), 16 * recipe.units)
        draw_noise(lanes, recipe.noise, training_key(recipe, 1), update, start)
        lanes = lanes.reshape(len(lanes), -1, 16).swapaxes(1, 2)
        noise[: len(lanes), start : start + 16] = lanes[:, : len(own)]
    arrays = choices.inputs[at], choices.offered[at], noise, choices.choice[at]
    inputs, offered, noise, choice = map(torch.tensor, arrays)
    log_p = likelihood.log_probabilities(module, inputs, offered, noise)
    return likelihood.loss(module, recipe, log_p, choice, torch.tensor(choices.scored[at] & real))


def check_updates(sequences=20, longest=12, **options):
    recipe = rnn.Settings(task="choices", **options)
    choices, weights = random_choices(recipe, sequences, longest), opinionated_weights(recipe)
    trainer = fused.ChoicesTrainer(recipe, 1, weights, choices)
    (scores,) = trainer.run()
    gradients = unpacked(trainer.matrix, trainer.learner.backward.gradient)

    module = modules.build(None, recipe, recipe, weights)
    optimiser, average = likelihood.optimiser(module, recipe), dict(weights)
    ((_, batches),) = minibatches(recipe, choices, games_stream(recipe, 1))
    for update, batch in enumerate(batches):
        optimiser.zero_grad()
        loss = torch_loss(module, recipe, choices, batch, update)
        penalty = recipe.l1 * module.recurrent.abs().sum().item()
        assert scores[update] == pytest.approx(penalty - loss.item(), abs=1e-4)
        loss.backward()
        truth = {name: weight.grad.numpy().copy() for name, weight in module.named_parameters()}
        optimiser.step()
        for name, weight in module.named_parameters():
            average[name] = average[name] + (weight.detach().numpy() - average[name]) * 10 / (
                update + 10
            )
    return gradients, truth, trainer.trained_weights(), average


@settings(max_examples=60)
@given(
    cell=st.sampled_from(["elman", "gru", "lstm"]),
    units=st.sampled_from([1, 2, 3, 5, 8, 10, 13, 16, 31, 50]),
    arms=st.sampled_from([2, 3, 4, 7]),
    batch=st.sampled_from([1, 5, 16, 19]),
    longest=st.sampled_from([1, 2, 12]),
    noise=st.sampled_from([0, 0.5]),
    scaled_noise=st.booleans(),
    l1=st.sampled_from([0, 0.01]),
)
def test_the_gradient_equals_autograds(**options):
    ours, truth, *_ = check_updates(updates=1, **options)
    for name in truth:
        assert_close(ours[name], truth[name], 2e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"nonlinearity": "relu", "longest": 150},
        {"cell": "gru", "noise": 0.3, "l1": 0.01},
        {"cell": "lstm", "noise": 0.5, "scaled_noise": True},
    ],
)
def test_a_training_follows_torchs(options):
    *_, ours, truth = check_updates(updates=6, units=7, arms=3, weight_decay=0.5, **options)
    for name in truth:
        np.testing.assert_allclose(ours[name][0], truth[name], atol=1e-4)


@pytest.mark.parametrize("cell", ["elman", "gru", "lstm"])
def test_each_sequence_is_predicted_as_if_alone(cell):
    recipe = rnn.Settings(task="choices", cell=cell, units=9, arms=3)
    choices, weights = random_choices(recipe), opinionated_weights(recipe)
    module, ours = (
        modules.build(None, recipe, recipe, weights),
        fused.log_probabilities(weights, recipe, choices),
    )
    for sequence in range(20):
        own = choices.take([sequence])
        given = torch.tensor(own.inputs[:, None]), torch.tensor(own.offered[:, None])
        truth = likelihood.log_probabilities(module, *given, torch.zeros(len(own.rows), 1, 9))
        np.testing.assert_allclose(ours[own.rows], truth[:, 0].detach(), atol=2e-5)


def test_held_out_choices_stop_the_training_and_are_never_trained_on():
    """Choices at random can only be learnt by heart, so the earliest weights are best."""
    recipe = rnn.Settings(task="choices", cell="gru", units=16, updates=300)
    known, unseen = random_choices(recipe), random_choices(recipe, 40, seed=1)
    both = joined([known, unseen._replace(held_out=np.ones(40, bool))])
    alone, stopped = train_jobs([training_job(recipe, 1, data) for data in (known, both)])
    np.testing.assert_array_equal(alone["curve"], stopped["curve"])
    assert alone["curve"][-1] > -0.05 and np.isnan(alone["held_out"])
    assert stopped["best_update"] == 25
    (brief,) = train_jobs([training_job(replace(recipe, updates=25), 1, known)])
    np.testing.assert_equal(brief["weights"], stopped["weights"])
    log_p = fused.log_probabilities(stopped["weights"], recipe, unseen)
    assert stopped["held_out"] == pytest.approx(unseen.mean_score(log_p))


def test_a_training_on_choices_goes_on_from_its_state():
    recipe = rnn.Settings(task="choices", cell="gru", units=4, updates=100, noise=0.2)
    jobs = [training_job(recipe, 1, random_choices(recipe)._replace(held_out=np.arange(20) < 3))]
    *states, whole = fused.train_agent(jobs, None)
    np.testing.assert_equal([*fused.train_agent(jobs, states[1].value)][-1].value, whole.value)


def test_choices_that_do_not_suit_the_network_are_refused():
    recipe = rnn.Settings(task="choices")
    choices = random_choices(recipe)
    with pytest.raises(WeberfitError, match="do not suit"):
        fused.log_probabilities({}, replace(recipe, arms=3), choices)
    with pytest.raises(WeberfitError, match="no free choice"):
        training_job(recipe, 1, choices._replace(held_out=np.ones(20, bool)))
