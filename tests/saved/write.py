"""Writes a small example of every saved format, from simulated data.

Run it with a release's own code, and never change the archive that it leaves here.
"""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numba
import numpy as np
from numba.extending import register_jitable
from scipy import stats

import weberfit as wf


def damped(p, memory, trial):
    rate = p.alpha * p.damping
    return wf.update(wf.arm(trial.reward, rate), wf.arm(1 - trial.reward, rate))


OWN_MODEL = wf.Model("damped", damped, {"alpha": None, "damping": stats.beta(2, 2)})


GAINS, RESTING = np.array([0.5, 0.9]), 0.4


@register_jitable
def resting():
    return RESTING


@numba.njit
def gain(choice, scale=1.0):
    return scale * GAINS[choice]


def helped_model(forgetting=0.2):
    def rule(p, memory, trial):
        memory.count += 1
        rate = p.alpha * gain(trial.choice) / np.sqrt(memory.count)
        return wf.update(wf.arm(trial.reward, rate), wf.arm(resting(), forgetting))

    return wf.Model("helped", rule, ["alpha"], {"count": 0})


def thinned(population):
    groups = population.draws.items()
    few = {name: group.isel(draw=slice(5), missing_dims="ignore") for name, group in groups}
    again = population.with_repeat and thinned(population.with_repeat)
    return replace(population, draws=few, with_repeat=again)


def write(folder):
    table = wf.simulate(participants=4, trials=20).trials.table
    table = table.assign(half=table["block"].map({1: "early", 2: "=late"}), age=30)
    table.loc[3, ["choice", "reward"]] = None
    table.loc[table["participant"] == "simulated-4", "choice"] = None
    table.loc[120, ["choice", "reward"]] = 0, table.loc[120, "reward_0"]
    table.loc[5, "forced"] = True
    trials = wf.read_trials(table, reward_range=(0, 100), exclude="missed")
    trials.save(folder / "trials.parquet")
    trials.to_csv(folder / "trials.csv")

    fixed = {"alpha": 0.5, "tau": 0.1}
    wf.fit(trials.take(range(40)), priors=fixed).save(folder / "fits")
    wf.fit(trials.take(range(40)), OWN_MODEL, by="half", priors=fixed).save(folder / "own-fits")
    fits = wf.fit(trials, "weber", by="half", priors={"alpha": 0.5})
    thinned(wf.population.fit(fits, quick=True)).save(folder / "population")
    networks = wf.rnn.train("bandit", agents=[2, 5], units=4, noise=0.5, updates=3)
    networks.perturbed(noise=0.25).save(folder / "networks")

    # From 0.2.0 on
    few = trials.take(range(80))
    wf.fit(few, helped_model(), priors=fixed, keep=folder / "keyed").save(folder / "keyed")
    wf.fit(few, "exact", priors={"alpha": 0.5}, keep=folder / "unfinished")
    task = wf.rnn.controller.train_task(4, trials=250, updates=1)
    wf.rnn.controller.train(task, costs=[0.01], trials=64).save(folder / "controllers")

    # After 0.2.0: the smallest study whose verdict is learned
    enough = wf.simulate(participants=10, blocks=1, trials=301).trials
    wf.fit(enough, priors=fixed, precision=1).save(folder / "verdict")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch))
        shutil.make_archive(Path(__file__).with_name(wf.__version__), "xztar", scratch)
