import numpy as np
import pandas as pd
import pytest

import weberfit as wf
from weberfit.datasets import matching_blocks, repeats
from weberfit.datasets.repeats import find_repeats, source_cells


def study(order, arms=2, trials=60, people=4, binary=False, permute=True, seed=0):
    """People play the sequences in `order`. Returns their table, and its repeated blocks."""
    rng, tables, truth = np.random.default_rng(seed), [], []
    for person in range(people):
        shape = max(order) + 1, trials, arms
        sequences = rng.integers(2, size=shape) if binary else rng.integers(1, 100, shape)
        leanings = rng.integers(arms, size=shape[:2])
        for block, number in enumerate(order, 1):
            first = order.index(number) + 1
            names = rng.permutation(arms) if permute and block > first else np.arange(arms)
            rewards = sequences[number][:, names]
            meant = names.argsort()[leanings[number]]
            choice = np.where(rng.random(trials) < 0.7, meant, rng.integers(arms, size=trials))
            own = {"participant": f"p{person}", "block": block, "trial": np.arange(trials) + 1}
            own |= {"choice": choice, "reward": rewards[np.arange(trials), choice]}
            tables.append(pd.DataFrame(own | {f"reward_{k}": rewards[:, k] for k in range(arms)}))
            if order.count(number) > 1:
                truth.append((f"p{person}", block, first, "|".join(map(str, names))))
    return pd.concat(tables, ignore_index=True).assign(feedback="partial"), truth


def unrecorded(table):
    return table.drop(columns=table.filter(like="reward_").columns)


def found(table, **reading):
    blocks = wf.analysis.repeated_blocks(wf.read_trials(table, **reading))
    return sorted(blocks.itertuples(index=False, name=None))


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize(("arms", "binary"), [(2, False), (2, True), (3, True), (6, False)])
def test_plays_are_found_with_the_names_of_their_arms(arms, binary, recorded):
    table, truth = study([0, 1, 2, 0, 3, 1, 0], arms, trials=80, binary=binary)
    assert found(table if recorded else unrecorded(table), arms=arms) == truth


@pytest.mark.parametrize("filler", [np.nan, 0, 50])
def test_a_placeholder_for_the_unchosen_reward_is_no_record(filler):
    table, truth = study([0, 1, 0])
    for arm in 0, 1:
        table[f"reward_{arm}"] = table["reward"].where(table["choice"] == arm, filler)
    assert found(table) == truth


def test_small_batches_find_the_same(monkeypatch):
    monkeypatch.setattr(repeats, "_PAIRS_AT_ONCE", 7)
    monkeypatch.setattr(matching_blocks, "_CELLS_AT_ONCE", 50)
    table, truth = study([0, 1, 2, 0, 3, 1, 0])
    assert found(table) == truth


def test_the_search_looks_back_so_far(monkeypatch):
    monkeypatch.setattr(repeats, "LOOK_BACK", 2)
    table, truth = study([0, 1, 2, 1, 0])
    assert found(table) == [row for row in truth if row[2] == 2]


@pytest.mark.parametrize("running_on", [False, True])
@pytest.mark.parametrize("dropped", [False, True])
def test_missed_and_forced_trials_hide_no_repeat(dropped, running_on):
    table, truth = study([0, 1, 0, 1])
    rng = np.random.default_rng(0)
    missed = (rng.random(len(table)) < 0.1) & ~(running_on & (table["trial"] == 1))
    table["forced"] = rng.random(len(table)) < 0.2
    table["trial"] += running_on * 60 * (table["block"] - 1)
    table.loc[missed, ["choice", "reward"]] = np.nan
    table.loc[missed, ["reward_0", "reward_1"]] = 1
    assert found(table[~missed] if dropped else table) == truth


def test_trial_numbers_that_count_screens_hide_no_repeat():
    table, truth = study([0, 1, 0, 1])
    steps = np.random.default_rng(0).integers(2, 5, len(table))
    assert found(table.assign(trial=steps.cumsum())) == truth


def test_a_play_that_was_cut_short_shares_the_trials_that_it_has():
    table, _ = study([0, 0, 0], people=1, permute=False)
    trials = wf.read_trials(table[(table["block"] > 1) | (table["trial"] <= 20)])
    sources = source_cells(find_repeats(trials), len(trials), 2)
    assert len(np.unique(sources)) == 120
    assert (sources[:20] == sources[20:40]).all() and (sources[20:80] == sources[80:]).all()


def test_one_different_reward_is_another_sequence():
    table, truth = study([0, 0], people=2)
    row = table.index[-1]
    table.loc[row, f"reward_{1 - table.loc[row, 'choice']}"] %= 99
    table.loc[row, f"reward_{1 - table.loc[row, 'choice']}"] += 1
    assert found(table) == truth[:2]


@pytest.mark.parametrize("order", [[0, 1, 2], [0, 1, 0]])
def test_a_schedule_that_all_share_counts_only_within_a_person(order):
    one, truth = study(order, people=1)
    table = pd.concat([one.assign(participant=f"p{person}") for person in range(5)])
    assert found(table) == [(f"p{person}", *row[1:]) for person in range(5) for row in truth]


def test_plays_in_different_conditions_are_no_repeats_within_one():
    table, _ = study([0, 1, 0, 1, 2, 2], people=1)
    trials = wf.read_trials(table.assign(day=np.where(table["block"] < 3, "a", "b")))
    assert len(find_repeats(trials)) == 3
    ((condition, plays),) = [(own.condition, own.plays) for own in find_repeats(trials, "day")]
    assert (condition, [play.rows[0] for play in plays]) == ("b", [240, 300])


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize(
    ("task", "trials"),
    [("training", 10), ("training", 40), ("stable", 12), ("restless-binary", 6), ("restless", 2)],
)
def test_blocks_that_agree_by_chance_are_no_repeats(task, trials, recorded):
    table = wf.simulate(task=task, participants=20, blocks=60, trials=trials).trials.table
    table = table.drop(columns="correct", errors="ignore")
    assert found(table if recorded else unrecorded(table)) == []


def test_a_schedule_that_never_varies_shows_no_repeat():
    table, _ = study([0, 1, 2], binary=True)
    assert found(table.assign(reward_0=0, reward_1=1, reward=table["choice"])) == []


def test_the_laboratory_repeats_and_no_other_study_does(shared):
    blocks = wf.analysis.repeated_blocks(shared / "data" / "repeats" / "trials.csv")
    assert len(blocks) == 30 * 16 and {*(blocks["block"] - blocks["first_play"])} == {0, 4}
    for name in "lab", "conditions", "clinical":
        assert wf.analysis.repeated_blocks(shared / "data" / name / "trials.csv").empty
