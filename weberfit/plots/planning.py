"""Power and reliability. `condition` is a value of the `by` column; by default the first."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, PercentFormatter

from weberfit.analysis.planning.power_results import USUAL_POWER, Power
from weberfit.analysis.planning.reliabilities import Reliability
from weberfit.analysis.tables import choose
from weberfit.plots.checks import in_condition
from weberfit.plots.style import (
    BLUE,
    GREY,
    INK,
    MANY_MARKS,
    VERMILION,
    axes,
    label_rows,
    plain,
    rows_size,
    styled,
)


@styled
def power_curve(power: Power, ax: Axes | None = None) -> Axes:
    """Power against participants for each length of block, with a dot where it reaches 80%."""
    ax, contrast = axes(ax, (6, 3.2)), power.effect.contrast
    needed = {trials: power.needed(trials=trials) for trials in power.designs}
    shown = [*power.sizes, *filter(None, needed.values())]
    sizes = np.geomspace(max(min(shown) / 1.5, contrast.fewest), max(shown) * 1.5, 100)
    for trials, count in needed.items():
        label = f"{trials} trials a block" if trials else None
        (line,) = ax.plot(sizes, power.at(sizes, trials), label=label)
        ax.fill_between(
            sizes, *power.bounds(sizes, trials), color=line.get_color(), alpha=0.15, lw=0
        )
        if count:
            ax.plot(count, power.at(count, trials), "o", color=line.get_color())
    ax.axhline(USUAL_POWER, color=GREY, linewidth=0.8, linestyle="--")
    ax.set(xlabel=contrast.people, ylabel="power", xscale="log", ylim=(0, 1.02))
    ax.set_title(plain(f"A {power.effect}", 80))
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.minorticks_off()
    if len(needed) > 1:
        ax.legend(loc="lower right")
    return ax


@styled
def reliabilities(found: Reliability, ax: Axes | None = None) -> Axes:
    """Each parameter's reliability, beside the correlation of its true values; 95% intervals."""
    table = found.table.dropna(subset="reliability")
    ax, places = axes(ax, rows_size(len(table) + 1, 0.36)), np.arange(len(table))
    kinds = [
        (["reliability", "lo", "hi"], f"{found.measure} reliability", BLUE, -0.15),
        (["latent", "latent_lo", "latent_hi"], "correlation of the true values", VERMILION, 0.15),
    ]
    for (middle, lo, hi), label, colour, offset in kinds:
        ax.hlines(places + offset, table[lo], table[hi], colour)
        ax.plot(table[middle], places + offset, "o", color=colour, label=label)
    names = table[[*found.by, "parameter"]].to_numpy()
    label_rows(ax, places, [": ".join(map(plain, row)) for row in names])
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_xlim(right=1.02)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, borderaxespad=0)
    return ax


@styled
def estimates_twice(
    found: Reliability, parameter: str | None = None, condition: Any = None, ax: Axes | None = None
) -> Axes:
    """Each person's estimate in one half or session against that in the other."""
    ax = axes(ax)
    table = choose(in_condition(found.estimates, found.by, condition, ax), parameter=parameter)
    many = len(table) > MANY_MARKS
    ax.plot(table["first"], table["second"], ".", color=BLUE, markersize=6, rasterized=many)
    ax.axline((table["first"].mean(),) * 2, slope=1, color=INK, linewidth=0.8)
    limits = [*ax.get_xlim(), *ax.get_ylim()]
    span, name = (min(limits), max(limits)), plain(table["parameter"].iloc[0])
    first, second = (f"{name} in {plain(part, 24)}" for part in found.parts)
    ax.set(xlabel=first, ylabel=second, xlim=span, ylim=span)
    return ax
