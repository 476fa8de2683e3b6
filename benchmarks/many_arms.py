"""More than two arms: agreement with the reference, honest errors, cost and memory.

`python -m benchmarks many_arms:PART:PEOPLE` runs one part, on at most so many people a study.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import weberfit as wf
from benchmarks._shared import shared_folder
from benchmarks.accuracy import rms
from benchmarks.command import run, show
from tests.plain_rules import CASES
from tests.plain_studies import READING, against_reference, people, study
from tests.players import over_seeds

SEEDS = 6
SCATTERED = {"pairs": None, "gains_losses": None, "four_arms": 30, "three_arms": 30}  # people


def statuses(table):
    counts = table["status"].str.partition(":")[0].value_counts()
    return ", ".join(f"{count} {status}" for status, count in counts.items())


def first_people(name, count):
    trials = study(shared_folder(), name)
    return people(trials, trials.participants[:count])


def reference(count=None):
    both = pd.concat(against_reference(shared_folder(), name, count) for name in READING)
    for name, rows in [*both.groupby("table"), ("all", both)]:
        ok = rows[rows["status"] == "ok"]
        print(
            f"{name:13} free: {statuses(rows[~rows['fixed']])}; "
            f"fixed: {statuses(rows[rows['fixed']])}; among the ok, RMS z {rms(ok['z']):.2f}, "
            f"mean gap {ok['gap'].mean():.3f}, largest {ok['gap'].abs().max():.2f}"
        )
    odd = both[(both["status"] != "ok") | (both["z"].abs() > 3)]
    if len(odd):
        print(odd[["table", "participant", "model", "gap", "z", "status"]].to_string(index=False))


def scatter(count=None):
    print(f"Scatter over {SEEDS} seeds / stated error, of the fits that are ok")
    for name, usual in SCATTERED.items():
        trials = first_people(name, count or usual)
        for model in "white", "weber":
            runs = over_seeds(trials, model, SEEDS)
            ok = runs[runs["status"] == "ok"].groupby("participant")
            ratios = ok["log_evidence"].std() / ok["log_evidence_se"].agg(rms)
            print(
                f"  {name:13} {model:6} {statuses(runs)}; RMS over people {rms(ratios):.2f}, "
                f"largest {ratios.max():.2f} ({ratios.idxmax()})",
                flush=True,
            )


def fit_seconds(trials, model):
    """CPU seconds a person, once a few trials have had the code compiled."""
    settings = {"jobs": 1, "progress": False}
    wf.fit(people(trials, trials.participants[:1]), model, **settings)
    start = time.process_time()
    fits = wf.fit(trials, model, **settings)
    return (time.process_time() - start) / len(trials.participants), fits


def two_armed_twins(trials):
    """As many simulated human-like learners, on two arms, with blocks as many and as long."""
    count, blocks = len(trials.participants), trials.arrays.first.sum()
    length = int(np.round(len(trials) / blocks))
    return wf.simulate(participants=count, blocks=int(blocks // count), trials=length).trials


def cost(count=30):
    def compare(label, trials, model, twins, twin_model):
        (seconds, fits), (base, _) = fit_seconds(trials, model), fit_seconds(twins, twin_model)
        print(
            f"  {label:36} {seconds * 1e3:6.0f} ms against {base * 1e3:4.0f} ms, "
            f"{seconds / base:5.1f}x; {statuses(fits.summary())}",
            flush=True,
        )

    print("A Weber fit, against simulated two-armed learners with as many trials")
    for name in READING:
        trials = first_people(name, count)
        compare(name, trials, "weber", two_armed_twins(trials), "weber")
    daw = wf.simulate(task="daw", participants=count, blocks=1, trials=150).trials
    compare("simulated, four arms", daw, "weber", two_armed_twins(daw), "weber")
    print("A rule that reads values, against its twin weber+asymmetric")
    rule, twin, _ = CASES["values"]
    four = first_people("four_arms", count)
    for label, trials in ("simulated, two arms", two_armed_twins(four)), ("four_arms", four):
        compare(label, trials, rule, trials, twin)


def memory(count=None):
    """Run it first or alone, since a child's peak memory starts from its parent's."""
    data = shared_folder() / "data" / "four_arms" / "trials.csv"
    with tempfile.TemporaryDirectory() as folder:
        if count:
            first_people("four_arms", count).to_csv(data := Path(folder) / "some.csv")
        out, options = Path(folder) / "results", ["--arms", 4, "--reward-range", 0, 100]
        found = run("fit", data, *options, "--models", "exact,white,weber", "--out", out)
        table = pd.read_csv(out / "fits.csv")
    show(f"four_arms, {table['participant'].nunique()} people, three models", found)
    print(f"  {statuses(table)}")


def main(part=None, count=None):
    parts = {function.__name__: function for function in (memory, reference, cost, scatter)}
    if part and part not in parts:
        sys.exit(f"The parts are: {', '.join(parts)}.")
    for name in [part] if part else parts:
        parts[name](*[int(count)] if count else [])
