"""More than two arms: agreement with the reference, honest errors, cost and memory.

`python -m benchmarks many_arms:PART:PEOPLE` runs one part, on at most so many people a study.
"""

import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import weberfit as wf
from benchmarks._shared import shared_folder
from benchmarks.accuracy import rms
from benchmarks.command import run, show
from tests.plain_rules import CASES
from tests.plain_studies import READING, against_reference, people, study
from tests.players import over_seeds
from weberfit.fitting.filter.likelihood import Filter
from weberfit.runtime.compiled.lanes import WIDTH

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


def costs(trials, model="weber"):
    """For each person: the fit's CPU time, the draws that it filtered, and their particle steps."""
    rows, batches, run_filter = [], [], Filter.run

    def counted(self, values, particles, rng):
        batches.extend(particles)
        return run_filter(self, values, particles, rng)

    with mock.patch.object(Filter, "run", counted):
        for name in [trials.participants[0], *trials.participants]:  # the first one compiles
            one, start = people(trials, [name]), time.process_time()
            batches.clear()
            fits = wf.fit(one, model, jobs=1, progress=False)
            work = {"ms": (time.process_time() - start) * 1e3, "draws": WIDTH * len(batches)}
            rows.append(fits.summary().assign(**work, steps=WIDTH * sum(batches) * len(one)))
    return pd.concat(rows[1:]).assign(length=len(trials) / len(trials.participants))


def compare(label, own, base):
    """The ratio of mean times is the product of the last three ratios."""

    def figures(table):
        ms, draws, steps = table[["ms", "draws", "steps"]].mean()
        particles = steps / draws / table["length"].mean()
        return np.array([ms, table["ms"].median(), draws, particles, ms * 1e6 / steps])

    names = "mean ms", "median ms", "draws", "particles", "ns a step"
    parts = zip(names, figures(own), figures(base), strict=True)
    print(f"  {label}: {statuses(own)}")
    print("    " + "; ".join(f"{name} {a:.1f} ({a / b:.1f}x)" for name, a, b in parts), flush=True)


def two_armed_twins(trials, fitted=None):
    """As many simulated learners on two arms, with blocks as many and as long.

    They are human-like, or have the posterior means that were `fitted`.
    """
    count, blocks = len(trials.participants), trials.arrays.first.sum()
    size = {"blocks": int(blocks // count), "trials": round(len(trials) / blocks)}
    names = () if fitted is None else ("alpha", "tau", "zeta")
    values = {name: fitted[f"{name}_mean"].to_numpy() for name in names}
    return wf.simulate("weber", values, participants=count, **size).trials


def cost(count=30):
    print("A Weber fit of simulated human-like learners, against the same learners on two arms")
    for task, length in ("daw", 150), ("selection", None):
        trials = wf.simulate(task=task, participants=count, blocks=1, trials=length).trials
        compare(task, costs(trials), costs(two_armed_twins(trials)))
    print("A Weber fit of real people, against simulated two-armed learners with as many trials")
    for name in READING:
        trials = first_people(name, count)
        own = costs(trials)
        compare(f"{name}, human-like twins", own, costs(two_armed_twins(trials)))
        compare(f"{name}, twins with their parameters", own, costs(two_armed_twins(trials, own)))
    print("A rule that reads values, against its twin weber+asymmetric")
    rule, twin, _ = CASES["values"]
    four = first_people("four_arms", count)
    for label, trials in ("simulated, two arms", two_armed_twins(four)), ("four_arms", four):
        compare(label, costs(trials, rule), costs(trials, twin))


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
