import json
import multiprocessing
import random
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import weberfit as wf
from weberfit.rnn import controller
from weberfit.runtime.jobs.kinds import JobKind
from weberfit.runtime.jobs.runner import Runner

pytest.importorskip("stable_baselines3")
torch = pytest.importorskip("torch")


def test_controllers_trade_speed_for_accuracy_between_the_yardsticks(controllers):
    scores = controllers.score(30_000)
    cheap, dear = scores.iloc[0], scores.iloc[1]
    assert cheap["steps"] > dear["steps"] + 1
    assert cheap["accuracy"] > dear["accuracy"] + 0.01
    assert (scores["over_fixed"] > -0.02).all()
    assert (scores["under_optimal"] > 0).all()


def test_scores_summarise_the_trials(controllers, network):
    count = network.batch_size + 100
    trials, scores = controllers.play(count, seed=2), controllers.score(count, seed=2)
    by_cost = trials.groupby("cost")
    expected = {
        "steps_sd": by_cost["steps"].std(),
        "accuracy": by_cost["correct"].mean(),
        "return": by_cost["return"].mean(),
        "return_se": by_cost["return"].sem(),
    }
    for name, values in expected.items():
        assert scores[name].tolist() == pytest.approx(values.tolist())
    t = np.arange(1, 41)
    fixed = 6 * network.accuracy(count, 2) - 5 - 0.004 * (t * (t + 1) * (t + 2) / 6 - 1)
    assert scores.loc[1, ["fixed_steps", "fixed_return"]].tolist() == pytest.approx(
        [fixed.idxmax(), fixed.max()]
    )


def test_trial_table(clocked):
    trials = clocked.play(500, step_time=0.1, non_decision_time=0.3)
    assert trials["cost"].tolist() == [0.02] * 500 + [0] * 500
    assert trials["rt"].to_numpy() == pytest.approx(0.3 + 0.1 * trials["steps"])
    assert (trials["correct"] == (trials["response"] == trials["direction"])).all()
    assert (trials["deadline"] == (trials["steps"] == 6)).all()
    paid = trials["cost"] * (trials["steps"] * (trials["steps"] + 1) / 2 - 1)
    assert trials["return"].to_numpy() == pytest.approx(3 * trials["correct"] - 1 - paid)
    assert clocked.training_trials().groupby("cost").size().tolist() == [1200, 1200]


def test_steps_follow_the_policy(clocked):
    one, units = clocked.only(0.02), clocked.network.run(20_000).units
    chances = np.array([one.answer_probability(0.02, now, t) for t, now in enumerate(units, 1)])
    chances[-1] = 1
    assert (one.play(20_000, greedy=True)["steps"] == (chances > 0.5).argmax(0) + 1).all()
    expected = 1 + np.cumprod(1 - chances, 0).sum(0).mean()
    steps = one.play(20_000)["steps"]
    assert abs(steps.mean() - expected) < 4 * steps.sem()


def test_the_kept_actor_is_ppos_own(network):
    from weberfit.rnn.controller import policy, ppo

    model, _ = ppo.learn(controller.StoppingVecEnv(64, network, clock=True), network, 1500, True, 0)
    seen = torch.linspace(-1, 1, 300).reshape(3, -1).T
    logits = model.policy.get_distribution(seen).distribution.logits.detach().numpy()
    ours = policy.log_odds(ppo.actor_weights(model), seen.numpy())
    assert ours == pytest.approx(logits[:, 1] - logits[:, 0], abs=1e-4)


def test_hard_trials_take_longer(controllers):
    trials = controllers.changed(coherences=[0.25, 1, 2]).play()
    assert (trials.pivot_table("steps", "coherence", "cost").diff().dropna() < 0).all(axis=None)


def test_training_leaves_the_users_random_streams_alone():
    def streams():
        numpy = np.random.get_state()  # noqa: NPY002
        return random.getstate(), numpy[1].tolist(), numpy[2], torch.get_rng_state().tolist()

    before = streams()
    with torch.no_grad():
        controller.train(controller.train_task(3, updates=2), 0.001, trials=700).play(5)
    assert streams() == before


def test_an_unguarded_script_gets_the_same_controllers_from_two_processes(clocked, tmp_path):
    clocked.network.save(tmp_path / "network")
    (tmp_path / "script.py").write_text(
        f"import sys; sys.path.insert(0, {str(Path(wf.__file__).parents[1])!r})\n"
        "from weberfit.rnn import controller\n"
        "controller.train(controller.load('network'), [0.5, 0.02], trials=1200, seed=3, jobs=2,\n"
        "    schedule='linear', right=2, wrong=-1, clock=True).save('trained')\n"
    )
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True, timeout=600)
    theirs = controller.load(tmp_path / "trained").only(0.02)
    np.testing.assert_equal(theirs.actors[0], clocked.actors[0])


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_an_error_ends_the_other_workers_jobs_and_every_wait_is_timed(monkeypatch):
    from weberfit.rnn.controller.processes import run_in_processes

    class Sleep(JobKind):
        code = "the same everywhere"

    def join(thread, timeout=None, usual=threading.Thread.join):
        if threading.current_thread() is threading.main_thread():
            timeouts.append(timeout)
        usual(thread, timeout)

    timeouts = []
    monkeypatch.setattr(threading.Thread, "join", join)
    before = set(multiprocessing.active_children())
    with pytest.raises(ValueError, match="non-negative"):
        run_in_processes(Runner(2), Sleep("sleep", time.sleep), [(-1,), *[(60,)] * 30], None)
    assert set(multiprocessing.active_children()) <= before
    assert None not in timeouts  # On Windows, Ctrl-C could not interrupt such a wait.


def test_kept_controllers_are_not_trained_again(network, tmp_path, monkeypatch):
    from weberfit.rnn.controller import ppo

    first = controller.train(network, 0.001, trials=700, keep=tmp_path)
    monkeypatch.setattr(ppo, "learn", lambda *_: pytest.fail("trained again"))
    again = controller.train(network, 0.001, trials=700, keep=tmp_path)
    pd.testing.assert_frame_equal(again.play(), first.play())
    pd.testing.assert_frame_equal(again.training_trials(), first.training_trials())


def test_saving_keeps_everything(clocked, tmp_path):
    clocked.save(tmp_path)
    loaded = controller.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.play(), clocked.play())
    pd.testing.assert_frame_equal(loaded.training_trials(), clocked.training_trials())
    assert (repr(loaded), loaded.network.recipe["updates"]) == (repr(clocked), 200)
    with pytest.raises(wf.WeberfitError, match="would be lost"):
        clocked.network.save(tmp_path)


def test_damaged_and_newer_folders_are_refused(clocked, tmp_path):
    replace(clocked, clock=False).save(tmp_path)
    with pytest.raises(wf.WeberfitError, match="do not match"):
        controller.load(tmp_path)
    (tmp_path / "networks.safetensors").write_bytes(b"cut short")
    with pytest.raises(wf.WeberfitError, match="has changed"):
        controller.load(tmp_path)
    manifest = tmp_path / "weberfit.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 3}))
    with pytest.raises(wf.WeberfitError, match="newer weberfit"):
        controller.load(tmp_path)


def test_the_boundary_is_drawn_where_answering_is_even(controllers):
    ax = wf.plots.stopping_boundary(controllers, 0.004)
    line = ax.collections[1].get_paths()[0].vertices
    assert controllers.answer_probability(0.004, line) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda trained: trained.only(0.3), "Choose from 0.02, 0"),
        (lambda trained: trained.changed(steps=3), "deadline"),
        (lambda trained: trained.play(10**8), "trials must be"),
        (lambda trained: trained.answer_probability(0, [0, 0]), "step must be"),
        (lambda trained: trained.answer_probability(0, [0, 0, 0], 1), "the 2 units"),
        (lambda trained: controller.train(trained), "Give a task network"),
        (lambda trained: controller.train(trained.network, [1, 1]), "different numbers"),
        (lambda trained: controller.train(trained.network, jobs=0), "jobs must be"),
    ],
)
def test_misuse(clocked, use, message):
    with pytest.raises(wf.WeberfitError, match=message):
        use(clocked)
