"""A population's cost by its size, and its ESS per second beside the full joint model's.

The part `paired` sets studies with conditions beside the fit of their three models.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm

import weberfit as wf
from benchmarks._shared import shared_folder
from weberfit.fitting.arviz_bridge import convergence

JOINT_TUNING, JOINT_DRAWS = 150, 10
THREE_MODELS, FORMULA = "exact,white,weber", "zeta ~ CIT + AD + SW + ICAR + age + sex"


def simulated(people):
    return wf.fit(wf.simulate("weber", participants=people).trials, "weber", progress=False)


def least_ess(posterior):
    draws = [posterior[name].values for name in ("coefficient", "spread")]
    return convergence(np.dstack([own.reshape(*own.shape[:2], -1) for own in draws]))[1].min()


def cpu_seconds(*arguments, environment=None):
    """Of a command. Windows does not count them, so there it is the elapsed time."""
    start, line = os.times(), [sys.executable, "-m", "weberfit", *map(str, arguments)]
    subprocess.run(line, env=os.environ | (environment or {}), check=True, capture_output=True)
    end = os.times()
    return sum(end[2:4]) - sum(start[2:4]) or end.elapsed - start.elapsed


def command(fits):
    """The whole command, first with only the fit's kernels compiled."""
    with tempfile.TemporaryDirectory() as folder:
        caches = {"WEBERFIT_CACHE": f"{folder}/a", "PYTENSOR_FLAGS": f"base_compiledir={folder}/b"}
        fits.trials.to_csv(Path(folder, "trials.csv"))
        fit = "fit", f"{folder}/trials.csv", "--models", "weber", "--out", f"{folder}/fits"
        cpu_seconds(*fit, environment=caches)
        for state in "cold", "warm":
            out = f"{folder}/{state}"
            seconds = cpu_seconds("population", f"{folder}/fits", "--out", out, environment=caches)
            table = pd.read_csv(f"{out}/population.csv")
            print(
                f"command, {state}: {seconds:.1f} CPU-s, ESS at least {table['ess'].min():.0f}, "
                f"R-hat at most {table['r_hat'].max():.3f}",
                flush=True,
            )


def beside_the_fit(name, table, step, call, **settings):
    """One step after a fit by condition, as a command and as a call."""
    options = [f"--{key}={value}" for key, value in settings.items()]
    with tempfile.TemporaryDirectory() as folder:
        data, saved = Path(folder, "trials.csv"), Path(folder, "fits")
        table.to_csv(data, index=False)
        fit = cpu_seconds("fit", data, "--by=condition", "--models", THREE_MODELS, "--out", saved)
        after = cpu_seconds(*step, saved, *options, "--out", Path(folder, "out"))
        print(f"{name}, commands: {after:.1f} CPU-s, {after / fit:.1f} times the fit's {fit:.1f}")
        start = time.process_time()
        fits = wf.fit(data, THREE_MODELS, by="condition", progress=False)
    fit = time.process_time() - start
    call(fits, progress=False, **settings)
    after = time.process_time() - start - fit
    print(f"{name}, calls: {after:.1f} CPU-s, {after / fit:.1f} times {fit:.1f}", flush=True)


def paired():
    table = wf.simulate("weber", participants=90, blocks=4, seed=3).trials.table
    table = table.assign(condition=np.where(table["block"] > 2, "second", "first"))
    beside_the_fit("test-retest of 90", table, ["reliability", "--retest"], wf.analysis.test_retest)
    folder = shared_folder() / "data/conditions"
    table, population = pd.read_csv(folder / "trials.csv"), (["population"], wf.population.fit)
    sixty = table["participant"].isin(table["participant"].unique()[:60])
    beside_the_fit("60 x 2", table[sixty & (table["condition"] != "UNP")], *population)
    beside_the_fit("137 x 3", table, *population, formula=FORMULA, covariates=folder / "people.csv")


def marginal(fits):
    start = time.process_time()
    found = wf.population.fit(fits, progress=False)
    seconds, ess = time.process_time() - start, least_ess(found.draws["posterior"])
    people = len(fits.each)
    print(f"{people} people: {seconds:.1f} CPU-s, {seconds / people:.3f} each, ESS {ess:.0f}")
    return ess / seconds


def joint(fits):
    """Its ESS per second at best: tuning is free, and every draw counts as independent."""
    clock = []
    with wf.population.joint_model(fits):
        pm.sample(
            JOINT_DRAWS,
            tune=JOINT_TUNING,
            chains=1,
            random_seed=0,
            var_names=["coefficient", "spread"],
            callback=lambda **_: clock.append(time.process_time()),
            progressbar=False,
            compute_convergence_checks=False,
        )
    seconds = (clock[-1] - clock[JOINT_TUNING - 1]) / JOINT_DRAWS
    print(f"joint model: {seconds:.1f} CPU-s a draw", flush=True)
    return 1 / seconds


def sizes():
    fits = simulated(198)
    command(fits)
    print(f"ESS per second: at least {marginal(fits) / joint(fits):.0f} times the joint model's")
    for people in 12, 2000:
        marginal(simulated(people))


def main(*parts):
    wf.population.fit({"a": simulated(3), "b": simulated(3)}, quick=True, progress=False)
    for part in parts or ("sizes", "paired"):
        {"sizes": sizes, "paired": paired}[part]()
