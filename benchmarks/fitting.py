"""The cost of a fit on one core: against the original code, over all real data, and by variant."""

import subprocess
import sys
import time

import numpy as np
from scipy import stats

import weberfit as wf
from benchmarks._shared import shared_folder

TURNS = 15
VARIANTS = [
    "mixed",
    *(f"weber+{option}" for option in ("decay", "frozen", "two-rates", "asymmetric", "kalman")),
    *(f"weber+{option}" for option in ("repeat", "lapse", "argmax", "repeat+lapse")),
    *("mixed+asymmetric", "weber+decay+two-rates+repeat", "weber+kalman+repeat"),
]


def forgetful(p, memory, trial):
    unchosen = wf.arm(0.5, p.forgetting, weber=p.zeta)
    return wf.update(wf.arm(trial.reward, p.alpha, weber=p.zeta), unchosen)


def cpu_seconds(function, *arguments, **keywords):
    start = time.process_time()
    function(*arguments, **keywords)
    return time.process_time() - start


def fit_seconds(trials, model, **settings):
    """CPU seconds a person, with compiled code at hand."""
    settings |= {"jobs": 1, "progress": False}
    wf.fit(trials.take(trials.groups()[0].rows), model, **settings)
    return cpu_seconds(wf.fit, trials, model, **settings) / len(trials.participants)


def beside_the_original(trials):
    """In turn with the yardstick, since a shared processor's speed drifts within minutes."""
    yardstick = sys.executable, shared_folder() / "reference" / "yardstick.py"
    original, ours = np.transpose(
        [
            (
                float(subprocess.check_output(yardstick)),
                fit_seconds(trials, "weber", priors="findling", seed=seed),
            )
            for seed in range(TURNS)
        ]
    )
    least, median, most = np.quantile(original / ours, [0, 0.5, 1])
    print(
        f"Weber fit of 224 trials, medians of {TURNS} turns: {np.median(ours) * 1e3:.1f} ms; the "
        f"original code {np.median(original):.1f} s; {median:.0f}x ({least:.0f} to {most:.0f})"
    )


def main():
    folder = shared_folder() / "data"
    data = {n: wf.read_trials(folder / n / "trials.csv") for n in ("lab", "online", "binary")}
    lab = data["lab"]
    complete, partial = (
        lab.take(lab.table["feedback"] == kind) for kind in ("complete", "partial")
    )

    beside_the_original(complete)

    times = {
        f"{name} {group.participant} {group.condition}": cpu_seconds(
            wf.fit, trials.take(group.rows), "weber", jobs=1, progress=False
        )
        for name, trials in data.items()
        for group in trials.groups("feedback")
    }
    slowest = max(times, key=times.get)
    median = np.median([*times.values()])
    print(
        f"All {len(times)} real sets, one call each: median {median * 1e3:.0f} ms, "
        f"slowest {times[slowest] * 1e3:.0f} ms ({slowest})"
    )

    plain = fit_seconds(partial, "weber")
    print(f"Laboratory data, partial feedback: weber {plain * 1e3:.0f} ms; relative to that:")
    own = wf.Model(
        "own model", forgetful, {"alpha": None, "zeta": None, "forgetting": stats.uniform()}
    )
    for model in "exact", "white", *VARIANTS, own:
        print(f"  {getattr(model, 'name', model):30} {fit_seconds(partial, model) / plain:.1f}")
    fits = wf.fit(partial, "weber", progress=False)
    fits.trajectories()
    cost = cpu_seconds(fits.trajectories, jobs=1) / len(fits.each)
    print(f"  {'trajectories':30} {cost / plain:.1f}")
