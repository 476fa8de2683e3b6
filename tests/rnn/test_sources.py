"""What networks see, and training them on a user's function or on a study's games."""

import numpy as np
import pandas as pd
import pytest

import weberfit as wf
from weberfit import rnn
from weberfit.rnn import inputs
from weberfit.rnn.draws import drawn
from weberfit.rnn.games import bandit_games, draw_games
from weberfit.rnn.recorded import recorded_choices
from weberfit.rnn.sources import recipe_for

pytest.importorskip("torch")
pytest.importorskip("safetensors")

from tests.rnn.made_up import opinionated_weights
from weberfit.rnn.fused import engine as fused

NAN = np.nan


def one_arm_pays(games, trials, rng):
    return np.eye(3)[rng.integers(3, size=games)][:, None].repeat(trials, axis=1)


@pytest.fixture(scope="module")
def study():
    """Two blocks with every kind of trial. The first of the second block is missed."""
    rows = [
        (1, 2, "0|2", "partial", 1.0, 0.25, 0.5, 1.0),
        (1, 0, "0|1", "complete", 0.75, 0.75, 0.0, 0.5),
        (1, 1, "0|1|2", "none", NAN, 0.0, 0.0, 0.0),
        (2, NAN, "0|1|2", "partial", NAN, 0.5, 0.5, 0.5),
        (2, 1, "1|2", "partial", 0.25, 0.0, 0.25, 1.0),
        (2, 2, "1|2", "partial", 0.0, 0.0, 1.0, 0.0),
    ]
    columns = "block", "choice", "offered", "feedback", "reward", "reward_0", "reward_1", "reward_2"
    table = pd.DataFrame(rows, columns=columns).assign(participant="a", trial=[1, 2, 3] * 2)
    return wf.read_trials(table, reward_range=(0, 1), arms=3)


def test_the_inputs_are_as_documented(study):
    recipe = rnn.Settings(task="choices", arms=3, sees=inputs.GROUPS[::-1])
    seen = recorded_choices(recipe, study.arrays, np.arange(6) == 0)
    expected = [
        # reward, choice, shown, complete and none, offers, start
        [0.0, *(0, 0, 0), *(0.0, 0, 0), *(0, 0), *(1, 0, 1), 1],
        [1.0, *(0, 0, 1), *(0.0, 0, 0), *(0, 0), *(1, 1, 0), 0],
        [0.5, *(1, 0, 0), *(0.5, -1, 0), *(1, 0), *(1, 1, 1), 0],
        [0.0, *(0, 1, 0), *(0.0, 0, 0), *(0, 1), *(0, 1, 1), 1],
        [-0.5, *(0, 1, 0), *(0.0, 0, 0), *(0, 0), *(0, 1, 1), 0],
    ]
    np.testing.assert_array_equal(seen.inputs, expected)
    assert seen.rows.tolist() == [0, 1, 2, 4, 5]
    apart = recorded_choices(recipe, study.arrays, study.arrays.first)
    assert apart.starts.tolist() == [0, 3, 5]
    assert not apart.inputs[3, :9].any()


@pytest.mark.parametrize("cell", ["elman", "gru", "lstm"])
def test_a_network_sees_the_same_in_play_as_in_recorded_choices(study, cell):
    recipe = rnn.Settings(task="choices", cell=cell, units=7, arms=3, sees=inputs.GROUPS)
    weights, arrays = opinionated_weights(recipe), study.arrays
    seen = recorded_choices(recipe, arrays, np.arange(6) == 0)
    fields = study.schedule(), arrays.choice, arrays.offered, inputs.feedback_of(arrays)
    games = bandit_games(*(f[seen.rows][None] for f in fields), first=np.arange(5) % 3 == 0)
    draws = drawn(recipe, recipe, games.size, np.uint64(0), 0)
    odds = np.pad(
        fused.play(weights, recipe, recipe, games, draws, False).log_odds[0], [(0, 0), (1, 0)]
    )
    odds = np.exp(odds) * seen.offered
    p = np.exp(fused.log_probabilities(weights, recipe, seen))
    np.testing.assert_allclose(p, odds / odds.sum(axis=1, keepdims=True), atol=1e-5)


def test_a_studys_games_are_its_blocks_with_the_arms_shuffled(study):
    recipe, source = recipe_for(study, {})
    assert (recipe.arms, recipe.trials, recipe.sees) == (3, 3, ("shown", "feedback", "offers"))
    games = draw_games(recipe, source, 400, np.random.default_rng(0))
    short = games.feedback[:, 2] == inputs.PADDING
    assert short.mean() == pytest.approx(0.5, abs=0.1)
    on_offer = np.where(games.offered, games.rewards, -1)[short]
    assert (np.sort(on_offer) == [[-1, 0.25, 1], [-1, 0, 1], [-1, -1, 0.5]]).all()
    assert len(np.unique(on_offer[:, 0], axis=0)) == 6


def test_networks_learn_a_functions_games_and_a_studys(capsys):
    options = {"agents": 1, "cell": "gru", "units": 8, "updates": 3000, "learning_rate": 0.003}
    agents = rnn.train(one_arm_pays, trials=20, **options)
    assert (agents.settings.arms, agents.curves[0, -25:].mean() > 0.85) == (3, True)
    people = wf.simulate(task="stable", participants=20, trials=30).trials
    assert rnn.train(people, **options).play("stable", 50).table.correct.mean() > 0.8
    assert "Warning" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (lambda games: 0, "failed with TypeError"),
        (lambda games, trials, rng: np.zeros((trials, 2)), r"the shape \(100, 2\)"),
        (lambda games, trials, rng: np.full((games, trials, 2), 50), "rewards from 50 to 50"),
        (lambda games, trials, rng: np.full((games, trials, 2), NAN), "rewards from nan"),
        (lambda *size: np.random.default_rng().random((*size[:2], 2)), "from its `rng`"),
    ],
)
def test_unfit_functions_are_refused(task, message):
    with pytest.raises(wf.WeberfitError, match=message):
        rnn.train(task, 1, updates=1)


def test_the_command_trains_on_either(study, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "games.py").write_text(
        "def draw(games, trials, rng):\n    return rng.random((games, trials, 5))\n"
        "def other(games, trials, rng):\n    return rng.random((games, trials, 5)).round()\n"
    )
    study.write("study.parquet")
    train = "rnn", "train", "--agents", 1, "--updates", 3, "--cell", "lstm"

    assert cli(*train, "--task", "games.py:draw", "--feedback", "complete", "--out", "a")[0] == 0
    assert (rnn.load("a").settings.arms, rnn.load("a").settings.sees) == (5, ("shown",))
    code, printed = cli(*train, "--task", "games.py:other", "--feedback", "complete", "--out", "a")
    assert (code, "its source is" in printed) == (1, True)

    assert cli(*train, "--schedule", "study.parquet", "--out", "b")[0] == 0
    np.testing.assert_equal(
        rnn.load("b").weights, rnn.train(study, 1, updates=3, cell="lstm").weights
    )

    for words, message in {
        ("--task", "games.py:none"): "defines no function",
        ("--task", "daw", "--schedule", "study.parquet"): "either",
        ("--schedule", "study.parquet", "--trials", 5): "own lengths",
    }.items():
        code, printed = cli(*train, *words, "--out", "c")
        assert (code, message in printed) == (1, True)
    assert not (tmp_path / "c").exists()


def test_rewards_that_a_study_lacks_are_drawn(capsys):
    table = wf.simulate(participants=2).trials.table.drop(columns=["reward_0", "reward_1"])
    rewards = recipe_for(table, {})[1].rewards.reshape(-1, 2)
    assert "missing ones drawn" in capsys.readouterr().err
    rows, choice = np.arange(len(table)), table.choice.to_numpy(int)
    np.testing.assert_allclose(
        rewards[rows, choice], wf.read_trials(table).arrays.reward, atol=1e-6
    )
    assert rewards[rows, 1 - choice].std() > 0.1
