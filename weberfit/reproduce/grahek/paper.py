"""Grahek et al.'s controller, made again: `weberfit reproduce controller`."""

from collections.abc import Iterator, Mapping
from typing import Any

import matplotlib
import numpy as np
import pandas as pd

from weberfit.analysis.estimates import Estimate, mean, paired_difference
from weberfit.plots.controller import chronometric, steps_by_cost, stopping_boundary, unit_activity
from weberfit.plots.groups import mean_curves
from weberfit.plots.style import COLOUR_MAP, GREY, ORANGE, PURPLE, panels, style
from weberfit.report.page import Picture, Table
from weberfit.reproduce.claims import Claim, Tables, above, below, near
from weberfit.reproduce.grahek.runs import (
    HARDER,
    INPUT_NOISE,
    LENGTHS,
    MIXED,
    NOISY,
    PRINTED,
    Recipe,
    run,
)
from weberfit.reproduce.results import Reproduction, check_out
from weberfit.rnn.controller.motion import Payoff
from weberfit.runtime.errors import check_count
from weberfit.runtime.extras import require_extra
from weberfit.runtime.files.store import PathLike
from weberfit.runtime.files.studies import Study
from weberfit.runtime.jobs.kinds import JobKind
from weberfit.runtime.jobs.runner import Runner

_NAME = "controller"
_SOURCE = "Grahek, Karkada Ashok, Kikumoto, Serre & Frank, Figures 1 and 2"
_OURS = "ours"
_LONG_MINUS_SHORT = f"{LENGTHS[-1]} steps minus {LENGTHS[0]}"


def controller(
    out: PathLike | None = None,
    *,
    quick: bool = False,
    schedule: str = "triangular",
    seed: int = 0,
    jobs: int | None = None,
    executor: Any = None,
    overwrite: bool = False,
) -> Reproduction:
    """Train task networks and their controllers on five seeds, and test the paper's claims.

    The seeds are `5 * seed` and the next four. With `out`, the results go in `out/controller`.
    Those of another seed or schedule are replaced only with `overwrite`.
    """
    require_extra("rnn")
    from weberfit.rnn.controller.processes import run_in_processes

    recipe = (Recipe.smoke if quick else Recipe)(Payoff(0, schedule).schedule)
    first = Recipe.seeds * check_count("seed", seed, 2**60, least=-(2**60))
    study = Study.of(seed=seed, schedule=schedule, quick=quick)
    check_out(out, _NAME, study, overwrite)
    seeds, order = range(first, first + recipe.seeds), [PRINTED, HARDER, MIXED, NOISY]
    # The short jobs come last, so that no core waits long for the other.
    items = [(setting, own, recipe) for setting in (NOISY, HARDER, PRINTED, MIXED) for own in seeds]
    jobs = 1 if quick and jobs is None else jobs
    runs = run_in_processes(Runner.of(jobs, executor), JobKind(_NAME, run), items, "Training")
    runs.sort(key=lambda done: order.index(done.setting))

    parts: dict[str, list[pd.DataFrame]] = {}
    for done in runs:
        for name, table in done.tables.items():
            parts.setdefault(name, []).append(table)
    tables = {name: pd.concat(own, ignore_index=True) for name, own in parts.items()}
    examples = {done.setting: done.controllers for done in runs if done.seed == first}
    trials = {
        f"trials-{setting.split()[0]}": examples[setting].play(seed=first)
        for setting in (PRINTED, HARDER, MIXED)
    }
    found = Reproduction(
        _NAME,
        "A controller that decides when to stop",
        _SOURCE,
        claims(tables),
        tables | trials,
        _summaries(tables),
        pictures=_pictures(tables, examples),
        notes=[*_not_learned(tables), *_notes(recipe, seeds)],
        quick=quick,
        study=study,
    )
    if out is not None:
        found.save(out, overwrite)
    return found


def _summaries(tables: Tables) -> list[Table]:
    earned = ["steps", "accuracy", "return", "fixed_steps", "fixed_return"]
    ideal = ["ideal_fixed_steps", "ideal_fixed_return", "optimal_value", "under_optimal"]
    by_cost = tables["controllers"].groupby(["setting", "cost"], sort=False)
    by_noise = tables["computation-noise"].groupby(["computation_noise", "playing"], sort=False)
    formats = dict.fromkeys(earned + ideal, ".3f") | {"cost": "g", "computation_noise": "g"}
    formats |= {name: ".1f" for name in formats if name.endswith("steps")}
    return [
        Table(
            by_cost[earned + ideal].mean().reset_index(),
            "Trained controllers, as means over the seeds. Fixed is the same network at its best "
            "fixed length, and ideal fixed the paper's yardstick. Optimal value is the return of "
            "the ideal observer's best rule, and under optimal the controller's distance from it.",
            formats,
            "controllers.csv",
        ),
        Table(
            by_noise[earned].mean().reset_index(),
            "Computation noise in the task network, as means over the seeds.",
            formats,
            "computation-noise.csv",
        ),
    ]


def _not_learned(tables: Tables) -> list[str]:
    """A warning that names the runs whose task networks have not learned, if there are any."""
    rows = pd.concat([tables[name] for name in ("lengths", "controllers", "computation-noise")])
    failed = rows[~rows["learned"]].groupby("setting", sort=False)["seed"].unique()
    runs = [f"{setting}, seed {seed}" for setting, seeds in failed.items() for seed in seeds]
    warning = (
        f"Warning: some task networks have not learned the motion ({'; '.join(runs)}). They count "
        "in the results, and the tables' `learned` column marks them."
    )
    return [warning] if runs else []


def _notes(recipe: Recipe, seeds: range) -> list[str]:
    return [
        f"All trials are simulated. The {PRINTED} setting has the paper's input noise of SD "
        f"{INPUT_NOISE[PRINTED]:g}, at which one step is already 97.7% correct. The {HARDER} one, "
        f"with SD {INPUT_NOISE[HARDER]:g}, is ours.",
        "A correct answer earns +1 and a wrong one -5; the paper's equation 3 has them swapped. "
        f"Its equation 4 can be read in several ways, and this run takes the {recipe.schedule} "
        "cost schedule.",
        "The paper does not give the five lengths, the starting state's spread, the optimiser or "
        "PPO's settings in its text, and says that steps match closely without a figure. Those, "
        "and the tolerance of one step, are our choices.",
        f"Seeds: {', '.join(map(str, seeds))}. Each has its own task networks, and controllers "
        f"that train on {recipe.trials:,} trials and are scored on {recipe.test_trials:,} fresh "
        "ones, which the yardsticks share. The files of trials are the first seed's.",
        "A controller sees the evidence and a fixed length does not, so it can earn more in fewer "
        "steps. But it sees no clock, as in the paper, so it cannot copy a fixed length, and can "
        "earn less where the units say little about the answer's quality.",
    ]


def claims(tables: Tables) -> list[Claim]:
    """The paper's claims in each setting, and then our own."""
    found: list[Claim] = []
    for setting in INPUT_NOISE:
        own = {name: table[table["setting"] == setting] for name, table in tables.items()}
        found += _task_claims(setting, own["lengths"], own["psychometric"])
        found += _controller_claims(setting, own["controllers"])
    return [*found, *_our_claims(tables)]


def _task_claims(setting: str, lengths: pd.DataFrame, curves: pd.DataFrame) -> Iterator[Claim]:
    moving = curves[curves["coherence"] != 0]
    unseen = moving.assign(
        accuracy=moving["rightward"].where(moving["coherence"] > 0, 1 - moving["rightward"]),
        strength=moving["coherence"].abs(),
    )
    yield Claim(
        f"1B, {setting}",
        "Networks that take more steps are more accurate",
        f"accuracy, {_LONG_MINUS_SHORT}",
        _last_minus_first(lengths, "accuracy", "length"),
        above(),
    )
    yield Claim(
        f"1C, {setting}",
        "Answers follow coherences that were never trained",
        f"accuracy after {LENGTHS[-1]} steps, strongest unseen coherence minus weakest",
        _last_minus_first(unseen[unseen["length"] == LENGTHS[-1]], "accuracy", "strength"),
        above(),
    )
    yield Claim(
        f"1C, {setting}",
        "More steps give steeper psychometric curves",
        f"accuracy on unseen coherences, {_LONG_MINUS_SHORT}",
        _last_minus_first(unseen, "accuracy", "length"),
        above(),
    )


def _controller_claims(setting: str, scores: pd.DataFrame) -> Iterator[Claim]:
    for prefix, when in ("training_", "in training"), ("", "once trained"):
        steps = f"{prefix}steps"
        yield Claim(
            f"2A, {setting}",
            f"Steps fall as cost rises, {when}",
            "rank correlation of cost and steps",
            _rank_correlation(scores, "cost", steps),
            below(),
        )
        yield Claim(
            f"2B, {setting}",
            f"Accuracy rises with steps, {when}",
            "rank correlation of steps and accuracy",
            _rank_correlation(scores, steps, f"{prefix}accuracy"),
            above(),
        )
    gaps = (scores["training_steps"] - scores["ideal_fixed_steps"]).abs()
    yield Claim(
        f"2A, {setting}",
        "Steps in training closely match the ideal observer's best fixed length",
        "mean absolute gap in steps",
        mean(gaps.groupby(scores["seed"]).mean()),
        below(1),
    )
    yield Claim(
        f"2A, {setting}",
        "Steps vary more at low costs, whose optimum is flat",
        "rank correlation of cost and the SD of steps in training",
        _rank_correlation(scores, "cost", "training_steps_sd"),
        below(),
    )


def _our_claims(tables: Tables) -> Iterator[Claim]:
    scores, noisy = tables["controllers"], tables["computation-noise"]
    noisy = noisy[(noisy["playing"] != "knocked out") & (noisy["computation_noise"] > 0)]
    for setting, own in pd.concat([scores, noisy]).groupby("setting", sort=False):
        worst = own.iloc[own["over_fixed"].argmin()]
        lead, half = worst["over_fixed"], 1.96 * worst["over_fixed_se"]
        yield Claim(
            _OURS,
            f"No controller earns much less than its network's best fixed length ({setting})",
            f"the smallest lead in return of {len(own)} controllers, with its sampling error",
            Estimate(lead, lead - half, lead + half),
            above(-0.02),
        )
    yield Claim(
        _OURS,
        f"Controllers take longer on hard trials ({MIXED})",
        "steps, strongest coherence minus weakest",
        _last_minus_first(tables["chronometric"], "steps", "coherence"),
        below(),
    )
    yield Claim(
        "control",
        "The optimal rule earns what dynamic programming says",
        "simulated minus computed return",
        mean((scores["optimal_return"] - scores["optimal_value"]).groupby(scores["seed"]).mean()),
        near(0, 0.01),
    )


def _last_minus_first(table: pd.DataFrame, value: str, along: str) -> Estimate:
    cells = table.pivot_table(value, "seed", along)
    return paired_difference(cells.iloc[:, -1], cells.iloc[:, 0])


def _rank_correlation(table: pd.DataFrame, x: str, y: str) -> Estimate:
    """The mean of the seeds' own, with an interval that stays within -1 to 1."""
    found = mean([rows[[x, y]].corr("spearman").iloc[0, 1] for _, rows in table.groupby("seed")])
    return Estimate(found.value, max(found.lo, -1), min(found.hi, 1))


def _pictures(tables: Tables, examples: Mapping[str, Any]) -> dict[str, Picture]:
    """By file name. `examples` holds the first seed's controllers in each setting."""
    with style():
        return {
            "figure-1": Picture(
                _task_networks(tables, examples),
                "Task networks on simulated motion. B and C: means over the seeds, with 95% bands. "
                "D: the first seed's 40-step network, on single trials and on average.",
            ),
            "figure-2": Picture(
                _controllers(tables, examples),
                "Controllers. A: the first seed's, as mean ± SD of steps, over what the ideal "
                "observer loses by each fixed length. B: a dot for each seed and cost.",
            ),
            "beyond": Picture(
                _beyond(tables, examples[MIXED]),
                "Beyond the paper, at input noise 2. Top: mixed coherences, with the first seed's "
                "boundary at the lowest cost. Bottom: networks and controllers trained with "
                "computation noise, at the lowest cost. Bands are 95% intervals over the seeds.",
            ),
        }


def _task_networks(tables: Tables, examples: Mapping[str, Any]) -> Any:
    axes = panels(8, 4, (3.0, 2.5))
    shades = matplotlib.colormaps[COLOUR_MAP](np.linspace(0.9, 0, len(LENGTHS)))
    looks: dict[Any, Any] = {
        length: {"color": tuple(shade), "marker": None, "label": str(length)}
        for length, shade in zip(LENGTHS, shades, strict=True)
    }
    for row, (setting, noise) in enumerate(INPUT_NOISE.items()):
        accuracy, curves, *units = axes[4 * row : 4 * row + 4]
        lengths = _of(tables["lengths"], setting)
        mean_curves(lengths, "length", "accuracy", ax=accuracy)
        ideal = lengths.groupby("length")["ideal_accuracy"].first()
        accuracy.plot(ideal, "--", color=GREY, label="ideal observer")
        accuracy.legend(fontsize="small", loc="lower right")
        accuracy.set(title=f"B  {setting}, noise {noise:g}", xlabel="steps")
        psychometric = _of(tables["psychometric"], setting)
        mean_curves(psychometric, "coherence", "rightward", "length", curves, looks)
        curves.legend(title="steps", fontsize="small")
        curves.set(title="C", ylabel="P(answers right)")
        activity = examples[setting].network.run()
        for unit, ax in enumerate(units):
            unit_activity(activity, unit, ax).set_title("" if unit else "D")
    return axes[0]


def _controllers(tables: Tables, examples: Mapping[str, Any]) -> Any:
    axes = panels(4, 2, (4.8, 3.1))
    for row, (setting, noise) in enumerate(INPUT_NOISE.items()):
        costs, trade = axes[2 * row : 2 * row + 2]
        steps_by_cost(examples[setting], costs).set_title(f"A  {setting}, noise {noise:g}")
        scores = _of(tables["controllers"], setting)
        for prefix, colour, label in ("training_", ORANGE, "in training"), ("", PURPLE, "trained"):
            points = scores[f"{prefix}steps"], scores[f"{prefix}accuracy"]
            trade.plot(*points, "o", color=colour, alpha=0.7, mew=0, label=label)
        optimal = scores.groupby("cost")[["optimal_steps", "optimal_accuracy"]].mean()
        trade.plot(*optimal.T.to_numpy(), ".-", color=GREY, label="optimal rule")
        trade.set(title="B", xlabel="mean steps", ylabel="accuracy")
        trade.legend(fontsize="small")
    return axes[0]


def _beyond(tables: Tables, mixed: Any) -> Any:
    axes = panels(6, 3, (3.6, 2.7))
    chronometric(tables["chronometric"], "steps", axes[0]).set_title("Mixed coherences")
    chronometric(tables["chronometric"], "accuracy", axes[1])
    stopping_boundary(mixed, mixed.costs[0], ax=axes[2])
    for ax, value in zip(axes[3:], ("steps", "accuracy", "return"), strict=True):
        mean_curves(tables["computation-noise"], "computation_noise", value, "playing", ax)
    axes[3].set_title("Computation noise")
    return axes[0]


def _of(table: pd.DataFrame, setting: str) -> pd.DataFrame:
    return table[table["setting"] == setting]
