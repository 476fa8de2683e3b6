"""What predictive checks cost beside the fits, and how well they are calibrated."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

import weberfit as wf
from benchmarks._shared import shared_folder
from weberfit.analysis import noise_free_floor, performance_by_noise, predictive_checks

_PAPER = ["exact", "white", "weber"]


def _shrinking_rate(p: Any, memory: Any, trial: Any) -> Any:
    memory.count += 1
    rate = max(p.least_rate, 1 / memory.count)
    return wf.update(wf.arm(trial.reward, rate, p.zeta), wf.arm(1 - trial.reward, rate, p.zeta))


OWN_MODEL = wf.Model(
    "own", _shrinking_rate, {"least_rate": stats.uniform(0, 1), "zeta": None}, {"count": 0.0}
)


def timed(work: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[Any, float]:
    """A call's result and its CPU time, on one core."""
    start = time.process_time()
    return work(*arguments, **keywords, jobs=1, progress=False), time.process_time() - start


def cost(label: str, trials: wf.Trials, models: list[Any]) -> None:
    """Print the time of the checks as a share of the fits'."""
    first = trials.take(trials.groups()[0].rows)
    predictive_checks(wf.fit(first, models), one_step=True)
    fits, fitting = timed(wf.fit, trials, models)
    alone, whole = (timed(predictive_checks, fits, held_out=held)[1] for held in (False, True))
    print(f"{label:44}{fitting:7.2f}{alone / fitting:13.2f}{whole / fitting:15.2f}")


def calibration(trials: wf.Trials) -> None:
    """Check Weber players under their own model, and held-out scores against refits."""
    fits, fitting = timed(wf.fit, trials, "weber")
    for one_step in True, False:
        checks = predictive_checks(fits, one_step=one_step, held_out=not one_step)
        switching = checks.summary.set_index("measure").loc["switch_rate"]
        print(
            f"{checks.table['method'][0]}: {checks.table['outside'].mean():.1%} of measures "
            f"outside; the group switches {switching['observed']:.3f}, predicted "
            f"{switching['lo']:.3f} to {switching['hi']:.3f}"
        )
    whole, halves = (
        wf.fit(trials, "weber", by=by, seed=1).summary()[["log_evidence", "log_evidence_se"]]
        for by in (None, "block")
    )
    both, other = whole.to_numpy().repeat(2, 0), halves.to_numpy()[np.arange(len(halves)) ^ 1]
    found = checks.held_out
    gaps = found["log_score"] - (both[:, 0] - other[:, 0])
    z = gaps / np.sqrt(found["log_score_se"] ** 2 + both[:, 1] ** 2 + other[:, 1] ** 2)
    print(
        f"held-out scores: stated error {found['log_score_se'].mean():.2f}; against refits, mean "
        f"gap {gaps.mean():+.3f}, RMS z {np.sqrt((z**2).mean()):.2f}, largest {abs(z).max():.1f}; "
        f"{found['refitted'].mean():.1%} were refitted"
    )
    curve, seconds = timed(performance_by_noise, fits, repeats=1)
    print(f"{curve}\nperformance against noise: {seconds / fitting:.2f} of the fits")
    floor, seconds = timed(noise_free_floor, fits)
    print(f"{floor}\nnoise-free floor: {seconds / fitting:.2f} of the fits")


def real_data(name: str, by: str | None) -> None:
    """Run everything on people, and see what hiding the unchosen rewards does to the floor."""
    trials = wf.read_trials(shared_folder() / "data" / name / "trials.csv")
    fits, fitting = timed(wf.fit, trials, _PAPER, by=by)
    checks, seconds = timed(predictive_checks, fits)
    print(f"\n{name}: fits {fitting:.1f} s, checks {seconds / fitting:.2f} of that\n{checks}")
    print(checks.table.groupby([*checks.by, "model"])["outside"].mean().round(3).to_string())
    print(performance_by_noise(fits, "weber"))
    studies = {"as recorded": fits}
    if "reward_0" in trials.table:
        partial = trials.table["feedback"] == "partial"
        hidden = trials.table[partial].drop(columns=["reward_0", "reward_1"])
        studies["unchosen rewards hidden"] = wf.fit(hidden, "weber", by=by)
    for label, study in studies.items():
        repeats = -(-120 // len(trials.participants))
        table = noise_free_floor(study, "weber", players="weber", repeats=repeats).table
        medians = table.groupby([*checks.by, "parameter"])[["fitted", "floor"]].median()
        print(f"floor, {label}:\n{medians.round(2).to_string()}")


def main() -> None:
    short = wf.simulate(participants=40).trials
    unrecorded = wf.read_trials(short.table.drop(columns=["reward_0", "reward_1"]))
    long = wf.simulate(participants=12, blocks=8, trials=56).trials
    print(f"{'Simulated Weber players':44}{'fits, s':>7}{'predictions':>13}{'with held-out':>15}")
    cost("40 x 2 x 72, three models", short, _PAPER)
    cost("the same, one step ahead", unrecorded, _PAPER)
    cost("12 x 8 x 56, three models", long, _PAPER)
    cost("40 x 2 x 72, a user's model", short, [OWN_MODEL])
    cost("40 x 2 x 72, exact alone", short, ["exact"])
    print("\n198 simulated Weber players, 2 x 72 trials")
    calibration(wf.simulate().trials)
    for name, by in ("lab", "feedback"), ("online", None), ("binary", None):
        real_data(name, by)
