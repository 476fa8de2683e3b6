import warnings

import numpy as np
import pandas as pd
import pytest

from weberfit import WeberfitError
from weberfit.rnn import controller

pytest.importorskip("stable_baselines3")
gymnasium = pytest.importorskip("gymnasium")

NAME = "weberfit/Stopping-v0"


@pytest.mark.parametrize("clock", [False, True])
def test_both_checkers_pass_without_a_warning(network, clock):
    from gymnasium.utils.env_checker import check_env
    from stable_baselines3.common import env_checker

    env = gymnasium.make(NAME, network=network, clock=clock).unwrapped
    with warnings.catch_warnings(action="error"):
        check_env(env)
        env_checker.check_env(env)


def test_a_trial_pays_for_each_further_step_and_ends_at_the_deadline(network):
    env = gymnasium.make(NAME, network=network.changed(steps=4), cost=0.1, clock=True)
    seen, answers = [env.reset(seed=0)[0]], set()
    for _ in range(30):
        observed, rewards, ended, cut, infos = zip(*(env.step(0) for _ in range(4)), strict=True)
        side = np.sign(np.diff(observed[-1][:2] @ network.weights["output"]))[0]
        assert rewards == pytest.approx(
            [-0.3, -0.6, -1, 1 if side == infos[3]["direction"] else -5]
        )
        assert (ended, any(cut), infos[3]["steps"]) == ((False, False, False, True), False, 4)
        assert [now[2] for now in (seen[-1], *observed)] == [0.25, 0.5, 0.75, 1, 1]
        answers.add(rewards[3])
        seen.append(env.reset()[0])
    assert answers == {1, -5}
    assert len(np.unique(seen, axis=0)) == len(seen)
    assert (env.reset(seed=0)[0] == seen[0]).all()


def test_one_lane_of_each_vector_form_is_the_single_environment(network):
    single = gymnasium.make_vec(NAME, 1, "sync", network=network)
    vector = gymnasium.make_vec(NAME, 1, network=network)
    baselines = controller.StoppingVecEnv(1, network)
    assert isinstance(vector, controller.StoppingVectorEnv)
    baselines.seed(4)
    assert (single.reset(seed=4)[0] == vector.reset(seed=4)[0]).all()
    baselines.reset()
    waiting = False
    for action in np.random.default_rng(0).binomial(1, 0.2, (300, 1)):
        step = single.step(action)
        np.testing.assert_equal(vector.step(action), step)
        if not waiting:
            seen, reward, ended, (info,) = baselines.step(action)
            assert (reward, ended) == (pytest.approx(step[1]), step[2])
            assert (info.get("terminal_observation", seen) == step[0]).all()
        waiting = step[2][0]


def test_many_lanes_earn_a_fixed_lengths_return(network):
    env = gymnasium.make_vec(NAME, 3000, network=network, cost=0.01, clock=True)
    seen, total, trials = env.reset(seed=0)[0], np.zeros(3000), []
    for _ in range(24):
        seen, rewards, ended, _, info = env.step((seen[:, 2] > 4.5 / 40).astype(int))
        total += rewards
        if ended.any():
            trials.append(pd.DataFrame({"steps": info["steps"], "correct": info["correct"]}))
    trials = pd.concat(trials)
    assert (len(trials), set(trials["steps"])) == (12_000, {5})
    assert trials["correct"].mean() == pytest.approx(network.accuracy(50_000)[5], abs=0.015)
    assert total.mean() / 4 == pytest.approx(6 * trials["correct"].mean() - 5 - 0.34)


def test_misuse(network):
    env = controller.StoppingEnv(network)
    env.reset()
    with pytest.raises(WeberfitError, match="0 to go on or 1 to answer"):
        env.step(2)
    env.step(1)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    with pytest.raises(WeberfitError, match="Give a task network"):
        controller.StoppingEnv("network")
