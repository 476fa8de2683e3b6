"""The verdict on simulated cohorts whose noise is known, on real studies, and what it costs.

`python -m benchmarks verdict:PART:WORD:WORD...` runs one part. A word narrows it to a cohort, a
design or a study, or to the groups `noise-free` and `noisy`. `further` takes the cohorts that were
set aside in place of the others. `people=30,60` sets the sizes, and `seeds=20` the repeats.
"""

import sys
import time
from collections import Counter
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import weberfit as wf
from benchmarks._players import NOISE_FREE, NOISY, applies, cohort, play
from benchmarks._players_games import DESIGNS
from benchmarks._players_more import FURTHER_NOISE_FREE, FURTHER_NOISY
from benchmarks._players_transfer import transfer_cohort
from benchmarks._shared import shared_folder
from weberfit.fitting.verdict.judging import judge
from weberfit.fitting.verdict.sample import Work
from weberfit.runtime.jobs.runner import Runner

VERDICTS = "noisy", "noise-free", "unsettled", "chance"
MAIN_DESIGNS = "online", "lab"
STUDIES = {
    "lab": "feedback",
    "online": None,
    "conditions": "condition",
    "repeats": None,
    "binary": None,
    "clinical": "group",
    "three_arms": None,
    "four_arms": None,
    "pairs": "condition",
    "gains_losses": None,
}
READING = {"three_arms": {"arms": 3}, "gains_losses": {"reward_range": (-1, 1)}}
FLOOR, TOLERANCE = 0.1, 0.05


class Selection(NamedTuple):
    """What the command line asked for. Where it is silent, a part has its own default."""

    words: set[str]
    people: list[int]
    seeds: int | None

    def among(self, names, default=None):
        return [name for name in names if name in self.words] or list(default or names)

    def cohorts(self, *groups):
        """The names to run, out of the groups `noise-free` and `noisy`."""
        further = "further" in self.words
        tables = {
            "noise-free": FURTHER_NOISE_FREE if further else NOISE_FREE,
            "noisy": FURTHER_NOISY if further else NOISY,
        }
        names = [name for group in self.among(groups) for name in tables[group]]
        named = self.words & {*NOISE_FREE, *NOISY, *FURTHER_NOISE_FREE, *FURTHER_NOISY}
        if strangers := named - set(names):
            sys.exit(
                f"This part has no {', '.join(sorted(strangers))}. It has: {', '.join(names)}."
            )
        return self.among(names)

    def sizes(self, *shares):
        """Pairs of a design and a number of people, by default these shares of its own."""
        return [
            (design, people)
            for design in self.among(DESIGNS, MAIN_DESIGNS)
            for people in self.people or [round(share * DESIGNS[design].people) for share in shares]
        ]


def selection(arguments):
    words = {argument for argument in arguments if "=" not in argument}
    settings = dict(argument.split("=") for argument in arguments if "=" in argument)
    people, seeds = settings.pop("people", None), settings.pop("seeds", None)
    known = {*NOISE_FREE, *NOISY, *FURTHER_NOISE_FREE, *FURTHER_NOISY, *DESIGNS, *STUDIES}
    if unknown := words - known - {"noise-free", "noisy", "further"} | set(settings):
        sys.exit(f"Unknown: {', '.join(sorted(unknown))}.\n{__doc__}")
    sizes = [int(size) for size in people.split(",")] if people else []
    return Selection(words, sizes, int(seeds) if seeds else None)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*names):
    print()
    row(*names)
    print("|---" * len(names) + "|")


def timed_fit(trials, **options):
    """The CPU seconds of the default fit."""
    start = time.process_time()
    wf.fit(trials, jobs=1, progress=False, **options)
    return time.process_time() - start


def timed_verdict(trials, by=None, seed=0):
    """The default fit's verdict, without the named models; and its CPU seconds."""
    start = time.process_time()
    verdict = judge(Work(trials, seed, Runner(jobs=1)), by)
    return verdict, time.process_time() - start


def judged(name, design, seed, people):
    """One cohort's row of the verdict, with its `truth`, the share of people `held`, `seconds`."""
    game = play(name, design, seed, people)
    verdict, seconds = timed_verdict(wf.read_trials(game.table()), seed=seed)
    [found], each, zetas = verdict.table.to_dict("records"), verdict.people, game.zeta.ravel()
    held = (
        np.nan if each.empty else ((each["zeta_lo"] <= zetas) & (zetas <= each["zeta_hi"])).mean()
    )
    return found | {"truth": zetas.mean(), "held": held, "seconds": seconds}


def figures(found):
    """The cells for a verdict, its lead and its net zeta."""
    lead = "{lead:+.2f} ± {lead_se:.2f}".format_map(found)
    zeta = "{zeta:.2f} [{zeta_lo:.2f}, {zeta_hi:.2f}]".format_map(found)
    return found["verdict"], lead.replace("+nan ± nan", ""), zeta.replace("nan [nan, nan]", "")


def on_target(found):
    """Whether the verdict is right and, for Weber noise or none, the net zeta too."""
    noisy = found["verdict"] == "noisy"
    if np.isnan(found["truth"]):
        return noisy
    if found["truth"] > 0:
        return noisy and abs(found["zeta"] - found["truth"]) <= TOLERANCE
    return found["verdict"] == "chance" or (not noisy and found["zeta_lo"] < FLOOR)


def size_of(design, people):
    return f"{design}, {people} x {DESIGNS[design].blocks * DESIGNS[design].trials}"


def controls(chosen):
    """Every cohort, of which small Weber ones may miss the target. Row 1 also loads the kernels."""
    names = chosen.cohorts("noise-free", "noisy")
    heading("players", "design", "verdict", "lead", "net zeta", "truth", "on target", "CPU-s")
    for (design, people), name in product(chosen.sizes(1), names):
        for seed in range(chosen.seeds or 1) if applies(name, design) else ():
            found = judged(name, design, seed, people)
            truth = "" if np.isnan(found["truth"]) else f"{found['truth']:.2f}"
            met, seconds = "yes" if on_target(found) else "**no**", f"{found['seconds']:.1f}"
            row(name, size_of(design, people), *figures(found), truth, met, seconds)


def transfer(chosen):
    """Pairs and a transfer phase, where noise can pass for any lasting preference."""
    heading("players", "verdict", "lead", "net zeta", "truth", "CPU-s")
    kinds = [], ["adapting"], ["liking"], ["adapting", "liking"], ["noisy"], ["noisy", "adapting"]
    for kind, seed in product(kinds, range(chosen.seeds or 1)):
        table, truth = transfer_cohort(seed, *chosen.people[:1], **dict.fromkeys(kind, True))
        verdict, seconds = timed_verdict(wf.read_trials(table, reward_range=(-1, 1)), seed=seed)
        [found] = verdict.table.to_dict("records")
        row(", ".join(kind) or "plain", *figures(found), f"{truth:.2f}", f"{seconds:.1f}")


def over_seeds(name, design, people, seeds):
    """Seed 0 is left out, since the verdict was developed on it."""
    return pd.DataFrame([judged(name, design, seed, people) for seed in range(1, seeds + 1)])


def power(chosen):
    """How often Weber cohorts are called noisy, and how near their net zeta comes."""
    names = chosen.cohorts("noisy")
    if not chosen.words & {*names, "noisy", "further"}:
        names = ["weber", "weber-sticky-rewards"]
    measures = "mean error", "within 0.05", "mean covered", "people covered"
    heading("players", "design", "`noisy`", "`noise-free`", *measures)
    for name, (design, people) in product(names, chosen.sizes(0.15, 0.3, 0.6, 1)):
        found = over_seeds(name, design, people, chosen.seeds or 10)
        error = found["zeta"] - found["truth"]
        covered = found["truth"].between(found["zeta_lo"], found["zeta_hi"])
        noisy, missed, near, covered = (
            f"{hits.sum()} of {len(found)}"
            for hits in (
                found["verdict"] == "noisy",
                found["verdict"] == "noise-free",
                error.abs() <= TOLERANCE,
                covered,
            )
        )
        accuracy = f"{error.mean():+.3f}", near, covered, f"{found['held'].mean():.0%}"
        row(name, size_of(design, people), noisy, missed, *accuracy * int(error.notna().any()))


def false(chosen):
    """How often noise-free cohorts are called noisy, with an exact 95% interval."""
    names = chosen.cohorts("noise-free")
    verdicts = (f"`{verdict}`" for verdict in VERDICTS)
    heading("design", "cohorts", *verdicts, "false rate", "interval above 0.1", "called noisy")

    def show(label, found):
        counts = Counter(found["verdict"])
        test = binomtest(counts["noisy"], len(found))
        rate = "{:.1%} [{:.1%}, {:.1%}]".format(test.statistic, *test.proportion_ci())
        fooled = Counter(found.loc[found["verdict"] == "noisy", "name"])
        who = ", ".join(f"{name} ({count})" for name, count in fooled.items())
        above = (found["zeta_lo"] >= FLOOR).sum()
        row(label, len(found), *(counts[verdict] for verdict in VERDICTS), rate, above, who)

    everything = []
    for design, people in chosen.sizes(0.3, 1):
        each = [
            over_seeds(name, design, people, chosen.seeds or 5).assign(name=name)
            for name in names
            if applies(name, design)
        ]
        if each:
            everything += each
            show(size_of(design, people), pd.concat(each))
    if everything:
        show("all", pd.concat(everything))


def studies(chosen):
    """Real people, by condition. A study's CPU time covers all of its conditions."""
    folder = shared_folder() / "data"
    heading("study", "condition", "n", "verdict", "lead", "net zeta", "noise", "more", "CPU-s")
    for name, seed in product(chosen.among(STUDIES), range(chosen.seeds or 1)):
        trials = wf.read_trials(folder / name / "trials.csv", **READING.get(name, {}))
        by = STUDIES[name]
        verdict, seconds = timed_verdict(trials, by, seed)
        for found in verdict.table.to_dict("records"):
            cells = *figures(found), found["noise"], found["more"] or "", f"{seconds:.0f}"
            row(name, found[by] if by else "", found["n"], *cells)


def cost(chosen):
    """The default fit with and without the verdict, once the kernels are compiled."""
    timed_fit(cohort("weber", "online", 0, 30))
    heading("design", "CPU-s without the verdict", "with it", "ratio", "CPU-ms a person, with it")
    for design in chosen.among(DESIGNS, ["online"]):
        for people in chosen.people or (50, 198, 800):
            trials = wf.read_trials(cohort("weber", design, 0, people))
            without, default = timed_fit(trials, verdict=False), timed_fit(trials)
            cells = f"{without:.1f}", f"{default:.1f}", f"{default / without:.2f}"
            row(size_of(design, people), *cells, f"{1000 * default / people:.0f}")


PARTS = {part.__name__: part for part in (controls, transfer, power, false, cost, studies)}


def main(part=None, *arguments):
    if part and part not in PARTS:
        sys.exit(f"The parts are: {', '.join(PARTS)}.")
    if not part:
        controls(selection(["further"]))
    for name in [part] if part else PARTS:
        PARTS[name](selection(arguments))
