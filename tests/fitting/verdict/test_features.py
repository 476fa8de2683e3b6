from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.plain_tasks import TASKS, four_arms, played, values_for
from weberfit.datasets.trials import TrialArrays
from weberfit.fitting.verdict.features import RewardScale, features
from weberfit.fitting.verdict.history import histories

SCALE = RewardScale(0.5, 0.25, binary=False)


def described(arrays):
    return {name: np.array(values, float) for _, name, values in features(arrays, SCALE)}


def arrays_of(task, seed=0):
    return played(task, "weber", values_for("weber"), seed=seed).arrays


def test_traces_by_hand():
    choice, reward = np.array([0, -1, 1, 1, 0], np.int8), np.array([1, np.nan, 0.25, 0.75, 0.5])
    forced, first = np.array([0, 0, 1, 0, 0], bool), np.array([1, 0, 0, 0, 1], bool)
    unseen, offered = np.full((5, 2), np.nan), np.ones((5, 2), bool)
    found = described(TrialArrays(choice, reward, unseen, offered, forced, first))
    # The missed trial is gone, the forced one leaves no habit, and the last begins a block.
    assert_allclose(found["choice 0.5"], [[0, 0], [0.5, 0], [0.5, 0], [0, 0]])
    assert_allclose(found["reward 0.5"], [[0, 0], [1, 0], [0.5, -0.5], [0, 0]])
    assert_allclose(found["mean 0.5"], [[0, 0], [1, 0], [1, -0.5], [0, 0]])
    assert_allclose(found["staleness"], np.log1p([[0, 0], [0, 1], [1, 0], [0, 0]]))
    assert found["lasting choice"][-1].min() > 0


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("start", [3, 9, 16])
def test_no_feature_knows_its_own_trial_or_a_later_one(task, start):
    arrays, rng = arrays_of(task), np.random.default_rng(start)
    later = np.arange(len(arrays.choice)) >= start
    others = (rng.random(arrays.offered.shape) * arrays.offered).argmax(axis=1).astype(np.int8)
    changed = replace(
        arrays,
        choice=np.where(later & (arrays.choice >= 0), others, arrays.choice),
        reward=np.where(later, 1 - arrays.reward, arrays.reward),
        shown=np.where(later[:, None], 1 - arrays.shown, arrays.shown),
    )
    known = (arrays.choice[:start] >= 0).sum() + 1
    before, after = described(arrays), described(changed)
    assert any((before[name] != after[name]).any() for name in before)
    for name in before:
        assert_allclose(after[name][:known], before[name][:known], err_msg=name)


def test_only_the_sides_know_an_arm_by_its_number():
    arrays, order = arrays_of(four_arms), np.array([2, 0, 3, 1])
    choice = order.argsort()[arrays.choice].astype(np.int8)
    renamed = described(replace(arrays, choice=choice, shown=arrays.shown[:, order]))
    for name, values in described(arrays).items():
        if "side" not in name:
            assert_allclose(renamed[name], values[:, order], atol=1e-9, err_msg=name)


@pytest.mark.parametrize("task", TASKS)
def test_histories_set_each_rival_against_the_choice(task):
    people = [arrays_of(task, seed) for seed in range(3)]
    basis, found = histories(people)
    scored = np.concatenate([own.contrasts[own.rivals >= 0] for own in found])
    assert_allclose((scored**2).mean(axis=0), 1, rtol=1e-4)
    arrays, (rivals, contrasts) = people[0], found[0]
    rows, last = np.flatnonzero(arrays.choice >= 0), described(arrays)["choice 1.0"]
    for t, row in enumerate(rows):
        choice = arrays.choice[row]
        passed = [arm for arm in np.flatnonzero(arrays.offered[row]) if arm != choice]
        passed = [] if arrays.forced[row] else passed
        assert [*rivals[t][rivals[t] >= 0]] == passed
        own = contrasts[t, : len(passed), basis.names.index("choice 1.0")]
        assert_allclose(np.sign(own), last[t, passed] - last[t, choice])
