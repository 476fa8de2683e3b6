"""Recovery studies.

`condition` is a value of the study's `by` column, or one of its numbers of trials; by default
the first. `model` is by default the last that has the parameters.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from weberfit.analysis.recovery.results import Recovery
from weberfit.analysis.tables import choose, correlation
from weberfit.plots.checks import in_condition
from weberfit.plots.style import BLUE, GREY, INK, MANY_MARKS, VERMILION, axes, plain, styled
from weberfit.runtime.errors import WeberfitError


@styled
def recovered_parameter(
    recovery: Recovery,
    parameter: str = "zeta",
    model: str | None = None,
    condition: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """True against recovered values, with 95% intervals; those that miss the truth are red."""
    ax = axes(ax)
    table = _estimates(recovery.own, recovery, parameter, model, condition, ax)
    covered, many = table["true"].between(table["lo"], table["hi"]), len(table) > MANY_MARKS
    for own, colour in (table[covered], BLUE), (table[~covered], VERMILION):
        ax.vlines(own["true"], own["lo"], own["hi"], colour, alpha=0.2, lw=0.8, rasterized=many)
        ax.plot(own["true"], own["mean"], ".", color=colour, rasterized=many)
    ax.axline((table["true"].mean(),) * 2, slope=1, color=INK, linewidth=0.8)
    ax.set(
        xlabel=f"true {plain(parameter)}", ylabel=f"recovered by {plain(table['model'].iloc[0])}"
    )
    r = correlation(table["true"], table["mean"])
    _annotate(ax, f"{'' if np.isnan(r) else f'r = {r:.2f}, '}{covered.mean():.0%} covered")
    return ax


@styled
def trade_off(
    recovery: Recovery,
    first: str = "zeta",
    second: str = "tau",
    model: str | None = None,
    condition: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The errors in two parameters against each other."""
    ax = axes(ax)
    x = _estimates(recovery.own, recovery, first, model, condition, ax)
    model = x["model"].iloc[0]
    y = _estimates(recovery.own, recovery, second, model, condition, ax)
    errors = [own.set_index("player").eval("mean - true") for own in (x, y)]
    x, y = errors[0].align(errors[1])
    ax.plot(x, y, ".", color=BLUE, rasterized=len(x) > MANY_MARKS)
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set(xlabel=f"error in {plain(first)}", ylabel=f"error in {plain(second)}")
    if not np.isnan(r := correlation(x, y)):
        _annotate(ax, f"{plain(model)}: r = {r:.2f}")
    return ax


@styled
def noise_floor(
    recovery: Recovery,
    parameter: str | None = None,
    model: str | None = None,
    condition: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The noise fitted to players who have none, beside that of players who do."""
    ax = axes(ax)
    floor = _estimates(recovery.floor, recovery, parameter, model, condition, ax)
    parameter, model, people = floor[["parameter", "model", "people_median"]].iloc[0]
    table = _estimates(recovery.estimates, recovery, parameter, model, condition, ax)
    players = list(dict.fromkeys([*floor["true_model"], model]))
    for place, name in enumerate(players):
        means, colour = (
            table.loc[table["true_model"] == name, "mean"],
            BLUE if name == model else GREY,
        )
        heights = place + np.linspace(-0.25, 0.25, len(means))
        ax.plot(means, heights, ".", color=colour, alpha=0.6, rasterized=len(means) > MANY_MARKS)
        ax.vlines(means.median(), place - 0.35, place + 0.35, INK, zorder=3)
    if not np.isnan(people):
        ax.axvline(people, color=VERMILION, linestyle="--", label="the people's median")
        ax.legend(loc="upper right")
    ax.set_yticks(range(len(players)), [f"{plain(name)}\nplayers" for name in players])
    ax.set(xlabel=f"{plain(parameter)} as fitted by {plain(model)}", xlim=(0, None))
    ax.set_ylim(len(players) - 0.5, -0.8)
    return ax


@styled
def confusion_matrix(recovery: Recovery, condition: Any = None, ax: Axes | None = None) -> Axes:
    """The share of each model's players for whom each model has the highest evidence."""
    ax = axes(ax)
    table = in_condition(recovery.confusion, recovery.by, condition, ax)
    models = [name for name in recovery.setups if name in {*table["model"]}]
    shares = table.pivot(index="true_model", columns="model", values="share")
    shares = shares.reindex(index=models, columns=models).to_numpy()
    edges = np.arange(len(models) + 1) - 0.5
    ax.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares):
        colour, text = "white" if share > 0.6 else INK, "" if np.isnan(share) else f"{share:.0%}"
        ax.text(column, row, text, ha="center", va="center", color=colour)
    labels = list(map(plain, models))
    slanted: dict[str, Any] = {"rotation": 30, "ha": "right"} if len("".join(labels)) > 30 else {}
    ax.set_xticks(range(len(models)), labels, **slanted)
    ax.set_yticks(range(len(models)), labels)
    ax.set(xlabel="best model", ylabel="true model", ylim=(edges[-1], edges[0]))
    return ax


@styled
def trials_needed(recovery: Recovery, model: str | None = None, ax: Axes | None = None) -> Axes:
    """For a study of several lengths: how well a model, and each of its parameters, comes back."""
    if recovery.by != ["trials"]:
        raise WeberfitError("This plot compares lengths. Give recover several numbers of trials.")
    ax = axes(ax)
    table = choose(recovery.summary, model=model or list(recovery.setups)[-1]).sort_values("trials")
    model = table["model"].iloc[0]
    for name, own in table.groupby("parameter"):
        ax.plot(own["trials"], own["correlation"], "o-", label=f"{plain(name)}: r with the truth")
    if len(recovery.setups) > 1:
        wins = choose(recovery.confusion, true_model=model, model=model).sort_values("trials")
        ax.plot(wins["trials"], wins["share"], "s--", color=INK, label="share of its players won")
    ax.set(xlabel="trials a block", xscale="log", title=plain(model))
    ax.set_ylim(min(0, ax.get_ylim()[0]), 1.02)
    ax.set_xticks(table["trials"].unique(), table["trials"].unique())
    ax.minorticks_off()
    ax.legend()
    return ax


def _estimates(
    table: pd.DataFrame,
    recovery: Recovery,
    parameter: str | None,
    model: str | None,
    condition: Any,
    ax: Axes,
) -> pd.DataFrame:
    table = choose(in_condition(table, recovery.by, condition, ax), parameter=parameter)
    last = [name for name in recovery.setups if name in {*table["model"]}][-1]
    return choose(table, model=model or last)


def _annotate(ax: Axes, text: str) -> None:
    box = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1.5}
    ax.text(0.03, 0.98, text, transform=ax.transAxes, va="top", bbox=box)
