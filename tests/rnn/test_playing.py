from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import weberfit as wf
from weberfit import rnn
from weberfit.fitting.replay import StudyReplay
from weberfit.simulators.unrecorded import DRAWN_REWARDS

pytest.importorskip("torch")
pytest.importorskip("safetensors")


def noise_free_activity(agents, place, table):
    """Equations 1 and 2 in NumPy, on one participant's rows with rewards on 0..1."""
    weights = {name: stack[place].astype(float) for name, stack in agents.weights.items()}
    activity = []
    for _, block in table.groupby("block"):
        state, inputs = np.zeros(agents.settings.units), np.zeros(3)
        for row in block.itertuples():
            if pd.isna(row.choice):
                activity.append(np.full_like(state, np.nan))
                continue
            drive = state @ weights["recurrent"] + inputs @ weights["input"] + weights["bias"]
            activity.append(state := np.tanh(drive))
            inputs = np.array([2 * row.reward - 1, 1 - row.choice, row.choice])
    return np.array(activity)


@pytest.fixture(scope="module")
def people():
    """Two people with blocks of different lengths and feedback, and forced and missed trials."""
    rng = np.random.default_rng(0)
    blocks = [("a", 1, 9, "partial"), ("a", 2, 6, "complete"), ("a", 3, 12, "partial")]
    blocks += [("b", 1, 9, "partial"), ("b", 2, 9, "partial")]
    table = pd.DataFrame(
        [(who, block, t + 1, feedback) for who, block, n, feedback in blocks for t in range(n)],
        columns=["participant", "block", "trial", "feedback"],
    )
    table[["reward_0", "reward_1"]] = rng.integers(1, 100, (len(table), 2))
    table["choice"] = rng.integers(2, size=len(table)).astype(float)
    table["reward"] = table.reward_1.where(table.choice == 1, table.reward_0).astype(float)
    table.loc[[3, 30], ["choice", "reward"]] = np.nan
    table["forced"] = table.trial.isin([1, 5])
    table["rt"], table["room"] = rng.random(len(table)), table.block % 2
    return wf.read_trials(table, reward_range=(0, 100))


@pytest.mark.parametrize(
    ("task", "length"),
    [("reversal", 50), ("stable", 100), ("volatile", 100), ("restless", 72), ("drifting", 200)],
)
def test_play_gives_the_ordinary_trial_table(networks, task, length):
    trials = networks.play(task, games=2)
    assert trials.participants == ["net001", "net002", "net003"]
    assert len(trials) == 3 * 2 * length
    checked = wf.read_trials(trials.table, reward_range=trials.reward_range)
    pd.testing.assert_frame_equal(checked.table, trials.table, check_like=True)
    assert (trials.table.feedback == "partial").all()
    assert not np.array_equal(*trials.schedule().reshape(3, -1)[:2])


def test_knocked_out_networks_follow_the_equations(networks):
    recording = networks.knock_out().record("restless", games=3, trials=20)
    table = recording.trials.table.assign(reward=recording.trials.arrays.reward)
    truth = noise_free_activity(networks, 2, table[table.participant == "net003"])
    np.testing.assert_allclose(recording.after_noise[-60:], truth, atol=1e-4)
    assert np.array_equal(recording.before_noise, recording.after_noise)
    output = networks.weights["output"][2]
    np.testing.assert_allclose(recording.log_odds[-60:], truth @ output @ [-1, 1], atol=1e-3)


def test_activity_differs_by_the_noise_before_the_tanh():
    exact = rnn.train(agents=1, updates=0)
    recording = exact.perturbed(noise=0.2).record("stable", games=250)
    noise = np.arctanh(recording.after_noise) - np.arctanh(recording.before_noise)
    assert noise.std() == pytest.approx(0.2, rel=0.01)
    assert not np.allclose(noise[0], noise[200 * 100], atol=0.01)


def test_actions_are_sampled_from_the_policy(networks):
    recording = networks.record("volatile", games=100)
    p, choices = expit(recording.log_odds), recording.trials.arrays.choice
    for rows in p < 0.3, (p > 0.3) & (p < 0.7), p > 0.7:
        assert abs((choices - p)[rows].sum()) < 4 * (p * (1 - p))[rows].sum() ** 0.5
    assert recording.trials == networks.play("volatile", games=100, jobs=1)
    assert recording.trials != networks.play("volatile", games=100, seed=1)


def test_dropout_holds_for_a_game_and_its_knock_out_keeps_the_mean():
    agents = rnn.train(agents=1, updates=0, dropout=0.75)
    activity = agents.record("stable", games=50).after_noise.reshape(50, 100, 48)
    silent = activity[:, 1:] == 0
    assert np.array_equal(silent.all(axis=1), silent.any(axis=1))
    assert silent.mean() == pytest.approx(0.75, abs=0.04)
    recording = agents.knock_out("dropout").record("stable", games=1)
    first, inputs = recording.trials.table.iloc[0], agents.weights["input"][0]
    drive = (2 * first.reward - 1) * inputs[0] + inputs[1 + first.choice]
    np.testing.assert_allclose(recording.after_noise[1], 0.25 * np.tanh(drive), atol=1e-6)


def test_each_regulariser_is_knocked_out_alone():
    agents = rnn.train(agents=1, updates=0, noise=1, dropout=0.5, input_noise=2, l1=0.1)
    assert vars(agents.knock_out("noise", "l1").perturbation) == {
        "noise": 0,
        "scaled_noise": False,
        "dropout": 0.5,
        "input_noise": 2,
    }
    assert not any(vars(agents.knock_out().perturbation).values())


@pytest.mark.parametrize("changes", [{"scaled_noise": True}, {"dropout": 0.2, "input_noise": 0.3}])
def test_torch_plays_as_the_kernels_do(networks, forecasters, people, changes):
    def through_torch(agents):
        scaled = agents.perturbation.scaled_noise
        return replace(agents, network=lambda *size: rnn.Network(*size, scaled_noise=scaled))

    for agents, play in [
        (networks.perturbed(**changes), lambda p: p.record(yoke=people)),
        (forecasters.perturbed(**changes), lambda p: p.forecast(3, 40, activity=True)),
    ]:
        ours, truth = play(agents), play(through_torch(agents))
        for name in "log_odds", "before_noise", "after_noise":
            np.testing.assert_allclose(getattr(ours, name), getattr(truth, name), atol=1e-3)


def test_yoked_networks_play_the_peoples_partial_blocks(networks, people):
    recording = networks.knock_out().record(yoke=people)
    trials = recording.trials
    assert trials.participants == ["net001-a", "net002-b", "net003-a"]
    assert "rt" not in trials.table
    same = ["block", "trial", "reward_0", "reward_1", "forced", "feedback", "room"]
    table = trials.table.assign(reward=trials.arrays.reward)
    for place, (_, own) in enumerate(table.groupby("participant")):
        person = people.table.query(
            "participant == @own.yoked_to.iloc[0] and feedback == 'partial'"
        )
        assert np.array_equal(own[same], person[same])
        assert np.array_equal(own.choice.isna(), person.choice.isna())
        assert own.choice[own.forced].tolist() == person.choice[person.forced].tolist()
        truth = noise_free_activity(networks, place, own)
        np.testing.assert_allclose(recording.after_noise[own.index], truth, atol=1e-4)
    checked = wf.read_trials(trials.table, reward_range=(0, 100))
    pd.testing.assert_frame_equal(checked.table, trials.table, check_like=True)


def test_every_person_is_replayed_by_a_small_population(people):
    assert rnn.train(agents=1, updates=0).play(yoke=people).participants == ["net001-a", "net001-b"]


def test_yoking_to_the_laboratory_gives_equal_scored_trials(networks, shared):
    table = networks.play(yoke=shared / "data/lab/trials.csv").table
    assert table[~table.forced].groupby("participant").size().tolist() == [168] * 30


def test_unrecorded_rewards_are_those_that_simulated_learners_meet(networks, people):
    hidden = wf.read_trials(
        people.table.drop(columns=["reward_0", "reward_1"]).query("feedback == 'partial'"),
        reward_range=(0, 100),
    )
    played = networks.play(yoke=hidden, seed=3)
    columns = ["reward_0", "reward_1"]
    drawn = StudyReplay.of(hidden, 3).trials.table[columns]
    np.testing.assert_array_equal(played.table[columns][: len(hidden)], drawn)
    assert DRAWN_REWARDS in played.notes


def test_greedy_play_takes_the_likelier_arm(networks, people):
    for game in {"task": "restless"}, {"yoke": people}:
        for greedy in True, False:
            recording = networks.record(**game, greedy=greedy)
            arrays = recording.trials.arrays
            free = (arrays.choice >= 0) & ~arrays.forced
            assert (arrays.choice == (recording.log_odds > 0))[free].all() == greedy


def test_impossible_requests_are_refused(networks, forecasters, people):
    complete = people.take((people.table.feedback == "complete").to_numpy(bool))
    for request, message in [
        (networks.play, "either a task or"),
        (lambda: networks.play("stable", yoke=people), "either a task or"),
        (lambda: networks.play(yoke=people, games=2), "Leave out games"),
        (lambda: networks.play(yoke=complete), "no partial-feedback block"),
        (lambda: networks.play("stable", games=0), "games must be"),
        (lambda: networks.play("stable", games=10**9), "the limit is"),
        (networks.forecast, "trained on bandits"),
        (lambda: forecasters.play("stable"), "trained on the weather task"),
        (lambda: networks.knock_out("sigma"), "not 'sigma'"),
        (lambda: networks.perturbed(l1=1), "not 'l1'"),
    ]:
        with pytest.raises(wf.WeberfitError, match=message):
            request()


def test_commands_equal_the_api(cli, tmp_path, people):
    folder, out, activity = tmp_path / "nets", tmp_path / "trials.csv", tmp_path / "activity.npz"
    options = "--agents 2 --noise 0.5 --updates 30 --seed 4 --task volatile --units 20"
    assert cli("rnn", "train", *options.split(), "--out", folder)[0] == 0
    agents = rnn.train("volatile", 2, noise=0.5, updates=30, seed=4, units=20)

    options = "--task restless --games 2 --trials 30 --knock-out --seed 1"
    assert (
        cli("rnn", "play", folder, *options.split(), "--out", out, "--activity", activity)[0] == 0
    )
    expected = agents.knock_out().record("restless", 2, 30, seed=1)
    assert np.array_equal(wf.read_trials(out).arrays.reward, expected.trials.arrays.reward)
    with np.load(activity) as saved:
        assert np.array_equal(saved["after_noise"], expected.after_noise)

    people.to_csv(tmp_path / "people.csv")
    code, printed = cli("rnn", "play", folder, "--yoke", tmp_path / "people.csv", "--out", out)
    assert (code, "exists already" in printed) == (1, True)
    out.unlink()
    assert cli("rnn", "play", folder, "--yoke", tmp_path / "people.csv", "--out", out)[0] == 0
    assert np.array_equal(wf.read_trials(out).arrays.choice, agents.play(yoke=people).arrays.choice)


def test_weather_from_the_command_line(cli, tmp_path, forecasters):
    forecasters.save(tmp_path / "nets")
    options = "--task weather --cues 3 --trials 20"
    assert (
        cli("rnn", "play", tmp_path / "nets", *options.split(), "--out", tmp_path / "w.csv")[0] == 0
    )
    expected = forecasters.forecast(3, 20).trials
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "w.csv"), expected, check_dtype=False)
