import threading

import numpy as np
import pytest

import weberfit as wf
from weberfit.rnn.functions import MOST_FAILURES, play_functions


@pytest.fixture(scope="module")
def people():
    """Simulated play of three arms, with every kind of feedback, offers, forcing and misses."""
    table = wf.simulate(participants=2, blocks=2, trials=12, arms=3).trials.table.copy()
    table["feedback"] = np.array(["partial", "complete", "none"])[table.trial % 3]
    table["reward"] = table.reward.mask(table.feedback == "none")
    pair = table.choice.map({0: "0|2", 1: "1|2", 2: "1|2"})
    table["offered"] = pair.where(table.trial > 8, "0|1|2")
    table["forced"] = table.trial == 2
    table.loc[[3, 24], ["choice", "reward"]] = np.nan
    return wf.read_trials(table, reward_range=(0, 100))


def guess(turn):
    return turn.rng.choice(turn.offered)


def free(trials):
    return (trials.arrays.choice >= 0) & ~trials.arrays.forced


def test_a_function_sees_what_its_table_says_and_no_more(people):
    turns = []
    played = play_functions([lambda turn: turns.append(turn) or guess(turn)], people, "a")
    table = played.table
    assert np.array_equal(free(played), free(people))
    assert table.choice[table.forced].tolist() == people.table.choice[table.forced].tolist()
    for turn, row in zip(turns, table[free(played)].itertuples(), strict=True):
        assert "|".join(map(str, turn.offered)) == row.offered
        assert (turn.arms, turn.reward_range) == (3, (0, 100))
        game = table[(table.participant == row.participant) & (table.block == row.block)]
        past = game[(game.trial < row.trial) & game.choice.notna()]
        for outcome, old in zip(turn.history, past.itertuples(), strict=True):
            arms = {"none": [], "partial": [old.choice], "complete": old.offered.split("|")}
            shown = {int(arm): getattr(old, f"reward_{arm}") for arm in arms[old.feedback]}
            assert (outcome.choice, outcome.forced, outcome.shown) == (
                old.choice,
                old.forced,
                shown,
            )
            assert outcome.reward == (None if old.feedback == "none" else old.reward)
    checked = wf.read_trials(table.drop(columns="yoked_to"), reward_range=(0, 100))
    np.testing.assert_array_equal(checked.arrays.reward, played.arrays.reward)


@pytest.mark.parametrize("answer", [2, "2", " 2\n", 2.0, np.array([2]), [0, 0, 1], {2: 1.0}])
def test_ways_to_name_an_arm(people, answer):
    played = play_functions([lambda _: answer], people, "a")
    assert played.arrays.choice[free(people)].tolist() == [2] * free(people).sum()


def test_memory_lasts_for_one_game(people):
    def first_three(turn):
        turn.memory["calls"] = turn.memory.get("calls", 0) + 1
        return 1 if turn.memory["calls"] <= 3 else 2

    played = play_functions([first_three], people, "a")
    table = played.table[free(played)]
    assert (table.choice == 1).groupby([table.participant, table.block]).sum().tolist() == [3] * 4


def test_probabilities_are_drawn_from_or_followed_greedily():
    people = wf.simulate(participants=1, blocks=5, trials=200).trials
    drawn, greedy = (
        play_functions([lambda _: [0.3, 0.7]], people, "a", greedy).arrays.choice.mean()
        for greedy in (False, True)
    )
    assert (drawn, greedy) == (pytest.approx(0.7, abs=0.05), 1)


@pytest.mark.parametrize(
    "answer", [None, "left", 3, -1, 0.5, np.nan, [1, 2, 3], [0.5, 0.5], {7: 1}, object(), 10**400]
)
def test_nonsense_costs_one_trial(people, answer):
    played = play_functions([lambda t: answer if len(t.history) == 10 else 2], people, "a")
    assert played.table.trial[free(people) & ~free(played)].tolist() == [12, 11, 12, 12, 11, 12]
    assert "made no choice on 6 of 42 free trials" in played.notes[-1]


def test_an_arm_that_is_not_on_offer_is_nonsense(people):
    played = play_functions([lambda _: 0], people, "a")
    assert np.array_equal(free(played), free(people) & people.arrays.offered[:, 0])


class Service:
    """Counts its calls, holds a lock as clients do, and fails on some calls."""

    def __init__(self, failing=(), error=ConnectionError):
        self.calls, self.failing, self.error, self.lock = 0, failing, error, threading.Lock()

    def __call__(self, turn):
        self.calls += 1
        if self.calls in self.failing:
            raise self.error("down")
        return guess(turn)


def test_an_outage_costs_one_game_which_the_next_run_plays(people, tmp_path):
    service = Service(range(1, MOST_FAILURES + 1))
    first = play_functions([service], people, "a", keep=tmp_path)
    assert not free(first)[:12].any()
    assert np.array_equal(free(first)[12:], free(people)[12:])
    line = Service.__call__.__code__.co_firstlineno + 3
    assert f"ConnectionError: down (test_functions.py, line {line}). 1 game" in first.notes[-1]
    before = service.calls
    second = play_functions([service], people, "a", keep=tmp_path)
    assert service.calls - before == free(people)[:12].sum()
    assert second == play_functions([guess], people, "a")


def test_a_stopped_run_resumes_in_this_process_or_in_another(people, tmp_path):
    for folder, is_fresh in (tmp_path / "same", False), (tmp_path / "new", True):
        service = Service([25], KeyboardInterrupt)
        with pytest.raises(KeyboardInterrupt):
            play_functions([service], people, "a", keep=folder)
        service = Service([25], KeyboardInterrupt) if is_fresh else service
        before = service.calls
        resumed = play_functions([service], people, "a", keep=folder)
        assert service.calls - before == free(people)[24:].sum()
        assert resumed == play_functions([guess], people, "a")


def test_kept_games_serve_no_other_function_or_setting(people, tmp_path):
    settings = {"answer": 2}

    def choices(**options):
        played = play_functions(
            [lambda _: settings["answer"]], people, "a", keep=tmp_path, **options
        )
        return {*played.arrays.choice[free(played)]}

    assert choices() == {2}
    settings["answer"] = [0.1, 0.1, 0.8]
    assert choices() == {0, 1, 2}
    assert choices(greedy=True) == {2}
