"""The fused kernels against autograd, and autograd's estimator against exact enumeration."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("torch")
pytest.importorskip("safetensors")

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import weberfit as wf
from tests.rnn.made_up import assert_close, opinionated_weights
from weberfit import rnn
from weberfit.rnn.draws import drawn, empty_draws
from weberfit.rnn.fused import engine as fused
from weberfit.rnn.fused.matrix import unpacked
from weberfit.rnn.games import bandit_games, games_stream, training_games, update_size
from weberfit.rnn.sources import recipe_for
from weberfit.rnn.torch import batched, modules
from weberfit.rnn.torch.reinforce import loss, rmsprop_step, roll_out

REGULARISERS = {
    "none": {},
    "noise": {"noise": 0.5},
    "scaled noise": {"noise": 0.5, "scaled_noise": True},
    "dropout": {"dropout": 0.3},
    "inverted dropout": {"dropout": 0.3, "inverted_dropout": True},
    "input noise": {"input_noise": 0.4},
    "entropy": {"entropy": 0.7},
    "l1": {"l1": 0.2},
    "all": {"noise": 0.3, "dropout": 0.2, "input_noise": 0.2, "entropy": 0.3, "l1": 0.1},
}


CELLS = {
    "tanh": {},
    "relu": {"nonlinearity": "relu"},
    "gru": {"cell": "gru"},
    "lstm": {"cell": "lstm"},
}


def check_first_update(task, **options):
    recipe, source = recipe_for(task, {"updates": 1, "learning_rate": 0.05, **options})
    weights = opinionated_weights(recipe)
    trainer = fused.RewardTrainer(recipe, 1, weights, source)
    (earned,) = trainer.run()

    module = modules.build(None, recipe, recipe, weights)
    _, games = next(training_games(recipe, games_stream(recipe, 1), 0, source))
    games = games.part(0, update_size(recipe)[0])
    rollout = roll_out(module, recipe, games, trainer.learner.draws)
    loss(module, recipe, rollout).backward()

    choices, real = rollout.choices.numpy().ravel(), games.feedback.T >= 0
    assert np.array_equal(trainer.learner.trace.choices[: len(choices)], choices)
    assert earned[0] == pytest.approx((1 + rollout.rewards.numpy()[real].mean()) / 2, abs=1e-6)
    gradients = unpacked(trainer.matrix, trainer.learner.backward.gradient)
    for name, parameter in module.named_parameters():
        assert_close(gradients[name], parameter.grad.numpy(), 5e-5)
        rmsprop_step(parameter, parameter.grad, torch.ones_like(parameter), recipe.learning_rate)
        stepped = trainer.trained_weights()[name][0]
        assert_close(stepped - weights[name], parameter.detach().numpy() - weights[name], 1e-3)


@pytest.mark.parametrize("regulariser", REGULARISERS)
@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("task", ["bandit", "weather"])
def test_fused_gradient_and_step_equal_autograds(task, cell, regulariser):
    check_first_update(task, trials=40, **CELLS[cell], **REGULARISERS[regulariser])


@pytest.mark.parametrize("cell", ["elman", "gru", "lstm"])
@pytest.mark.parametrize(
    "options",
    [
        {"task": "three-armed-reversal", "feedback": "complete"},
        {"task": "daw", "arms": 17, "feedback": "mixed"},
        {"task": "selection"},
    ],
    ids=["complete", "many", "offers"],
)
def test_so_they_do_with_any_arms_offers_and_feedback(options, cell):
    check_first_update(**options, cell=cell, units=21, trials=45, **REGULARISERS["all"])


@pytest.mark.parametrize("cell", ["elman", "gru"])
def test_so_they_do_on_a_studys_padded_games(cell):
    table = wf.simulate(participants=30, trials=12).trials.table
    check_first_update(table[(table.trial < 8) | (table.index < 12)], cell=cell, entropy=0.3)


@settings(max_examples=40)
@given(
    task=st.sampled_from(["volatile", "drifting", "weather"]),
    units=st.sampled_from([1, 2, 7, 16, 45, 47, 49, 64, 80, 97]),
    cell=st.sampled_from(["elman", "gru", "lstm"]),
    trials=st.sampled_from([1, 2, 15, 17, 33, 130]),
    cues=st.integers(1, 4),
    discount=st.sampled_from([0, 0.5, 0.9, 1]),
    scaled_noise=st.booleans(),
)
def test_fused_update_equals_autograds_at_any_size(**options):
    check_first_update(**options, **REGULARISERS["all"])


@pytest.mark.parametrize(
    ("task", "cell"),
    [("bandit", "elman"), ("weather", "elman"), ("daw", "gru"), ("weather", "lstm")],
)
@pytest.mark.parametrize("regulariser", ["scaled noise", "all"])
def test_both_engines_follow_one_course(task, cell, regulariser):
    options = {"updates": 12, "trials": 20, "learning_rate": 1e-3, **REGULARISERS[regulariser]}
    options |= {"cell": cell, "units": 48 if cell == "elman" else 11}
    start = rnn.train(task, 3, **options | {"updates": 0})
    ours, truth = rnn.train(task, 3, **options), rnn.train(task, 3, device="cpu", **options)
    np.testing.assert_allclose(ours.curves, truth.curves, atol=1e-6)
    for name, before in start.weights.items():
        assert_close(ours.weights[name] - before, truth.weights[name] - before, 1e-3)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("task", ["bandit", "weather"])
@pytest.mark.parametrize("agents", [1, 3])
def test_the_gpu_follows_the_cpus_course(task, agents):
    options = {"updates": 30, "learning_rate": 1e-3, **REGULARISERS["all"]}
    start = rnn.train(task, agents, **options | {"updates": 0})
    cpu, gpu = rnn.train(task, agents, **options), rnn.train(task, agents, device="cuda", **options)
    np.testing.assert_allclose(gpu.curves, cpu.curves, atol=1e-6)
    for name, before in start.weights.items():
        assert_close(gpu.weights[name] - before, cpu.weights[name] - before, 1e-3)


@pytest.mark.parametrize("task", ["bandit", "weather"])
@pytest.mark.parametrize("agents", [[1], [1, 2]])
def test_an_update_stays_on_its_device(task, agents):
    """A CUDA graph needs this, and the meta device shows it without a GPU."""
    start = rnn.train(task, agents, updates=0, trials=3, **REGULARISERS["all"])
    recipe, size = replace(start.settings, updates=1), update_size(start.settings)
    trainer = batched.TorchTrainer(
        recipe, agents, start.weights, start.module(1), torch.device("meta")
    )
    games = next(training_games(recipe, games_stream(recipe, 1)))[1].part(0, size[0])
    arrays = [np.stack([array] * len(agents)) for array in (*games, *empty_draws(recipe, size))]
    gradients, earned = trainer.gradients([torch.tensor(a, device="meta") for a in arrays])
    assert all(tensor.is_meta for tensor in (*gradients, earned))


def test_rmsprop_is_tensorflows():
    weight, mean_square = torch.tensor([1.0, 1.0]).double(), torch.tensor([1.0, 0.0]).double()
    rmsprop_step(weight, torch.tensor([2.0, 1e-6], dtype=torch.double), mean_square, 0.1)
    assert weight.tolist() == pytest.approx([1 - 0.2 / 1.3**0.5, 1 - 1e-7 / 1.001e-10**0.5])


def log_probabilities(weights, rewards, actions, noise):
    """Equations 1 to 3 and 12 for one course of actions, written apart from the package."""
    state, inputs, result = torch.zeros(len(weights["bias"])), torch.zeros(3), []
    for step, action in enumerate(actions):
        drive = state @ weights["recurrent"] + inputs @ weights["input"] + weights["bias"]
        state = torch.tanh(drive + noise[step])
        result.append(torch.log_softmax(state @ weights["output"], 0)[action])
        inputs = torch.tensor(
            [2 * rewards[step, action] - 1, 1 - action, action], dtype=torch.float
        )
    return torch.stack(result)


@pytest.mark.parametrize("discount", [0.5, 1])
def test_estimator_is_unbiased_in_an_enumerated_game(discount):
    recipe = rnn.Settings(units=3, trials=3, discount=discount, noise=0.5)
    rewards = np.array([[0.9, 0.2], [0.0, 0.7], [0.4, 1.0]], np.float32)
    module = modules.build(None, recipe, recipe, opinionated_weights(recipe))
    weights = dict(module.named_parameters())
    draws = drawn(recipe, recipe, (1, 3, 3), np.uint64(5), 0)

    # Equation 7 discounts the effect of choice t on reward k by discount^(k - t). With no
    # discount, `surrogate` is the expected total reward itself.
    surrogate, estimated = 0, 0
    for actions in itertools.product([0, 1], repeat=3):
        log_p = log_probabilities(weights, rewards, actions, torch.tensor(draws.noise[:, :3]))
        for k, action in enumerate(actions):
            share = torch.tensor([discount ** (k - t) if t <= k else 1 for t in range(3)])
            mixed = share * log_p + (1 - share) * log_p.detach()
            surrogate += mixed.sum().exp() * (2 * rewards[k, action] - 1)
        rollout = roll_out(module, recipe, bandit_games(rewards[None], np.array([actions])), draws)
        estimated -= log_p.sum().exp().detach() * loss(module, recipe, rollout)

    exact = torch.autograd.grad(surrogate, list(weights.values()))
    for ours, truth in zip(
        torch.autograd.grad(estimated, list(weights.values())), exact, strict=True
    ):
        assert truth.abs().max() > 0.01
        assert_close(ours.numpy(), truth.numpy(), 1e-5)


def test_entropy_is_a_bonus_and_l1_a_penalty():
    plain = rnn.Settings(trials=5)
    module = modules.build(None, plain, plain, opinionated_weights(plain))
    draws = drawn(plain, plain, (1, 5, 5), np.uint64(5), 0)
    with torch.no_grad():
        rollout = roll_out(
            module, plain, next(training_games(plain, games_stream(plain, 1)))[1].part(0, 1), draws
        )
        extra = loss(module, rnn.Settings(entropy=2, l1=0.01), rollout) - loss(
            module, plain, rollout
        )
        entropy = torch.distributions.Categorical(logits=rollout.logits).entropy().sum()
        expected = 0.01 * module.recurrent.abs().sum() - 2 * entropy
    assert extra.item() == pytest.approx(expected.item(), rel=1e-5)
