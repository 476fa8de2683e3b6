"""Plots of a fitted population. `parameter` is by default zeta, or without one the first."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from weberfit.fitting.population.results import Population
from weberfit.fitting.single import INTERVAL
from weberfit.plots.style import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    MANY_MARKS,
    VERMILION,
    axes,
    plain,
    spread_out,
    styled,
)
from weberfit.runtime.errors import WeberfitError


@styled
def population_groups(
    population: Population,
    parameter: str | None = None,
    variable: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Separate estimates by level, with their quartiles and the population mean's 95% interval."""
    ax, levels, parameter = axes(ax), population.levels(), parameter or _main(population)
    if variable is None:
        variable = next((name for name, _ in levels if name), "")
    shown = {level: mask for (name, level), mask in levels.items() if name == variable}
    if not shown:
        raise WeberfitError(f"{variable!r} is not a categorical covariate of this population.")
    for place, (level, mask) in enumerate(shown.items()):
        draws = population.term(parameter, f"mean[{variable}={level}]" if variable else "mean")
        values = population.draws["units"]["separate"].sel(parameter=parameter).values[mask, 0]
        values, colour = values[~np.isnan(values)], COLOURS[place % len(COLOURS)]
        jitter = 0.3 * spread_out(len(values)) - 0.3
        marks: dict[str, Any] = {
            "alpha": 0.5,
            "linewidths": 0,
            "rasterized": len(values) > MANY_MARKS,
        }
        ax.scatter(place + jitter, values, 12, colour, **marks)
        quartiles, interval = np.quantile(values, (0.25, 0.75)), np.quantile(draws, INTERVAL)
        for x, middle, ends, ink, marker, label in (
            (place + 0.1, np.median(values), quartiles, colour, "s", "median, quartiles"),
            (place + 0.22, draws.mean(), interval, INK, "o", "population mean, 95%"),
        ):
            ax.plot([x, x], ends, color=ink)
            ax.plot(x, middle, marker, color=ink, label=None if place else label)
    ax.set_xticks(range(len(shown)), [plain(level) for level in shown])
    ax.set(xlabel=plain(variable), ylabel=plain(parameter), xlim=(-0.6, len(shown) - 0.4))
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, fontsize="small", borderaxespad=0)
    return ax


@styled
def population_difference(
    population: Population,
    parameter: str | None = None,
    term: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The posterior of an effect (the first, by default), and of the same with `repeat` freed."""
    parameter = parameter or _main(population)
    if not (term or population.effects(parameter)):
        raise WeberfitError(f"This population has no difference or slope in {parameter!r}.")
    ax, term = axes(ax), term or population.effects(parameter)[0]
    versions = list(filter(None, [population, population.with_repeat]))
    draws = [version.term(parameter, term) for version in versions]
    edges = np.histogram_bin_edges(np.concatenate(draws), 40)
    for row, (one, own, colour) in enumerate(zip(versions, draws, (BLUE, VERMILION), strict=False)):
        ax.hist(own, edges.tolist(), density=True, color=colour, alpha=0.45, label=plain(one.model))
        at: dict[str, Any] = {"color": colour, "transform": ax.get_xaxis_transform()}
        ax.plot(np.quantile(own, INTERVAL), [0.04 + 0.05 * row] * 2, linewidth=2.5, **at)
        ax.plot(own.mean(), 0.04 + 0.05 * row, "o", markersize=6, **at)
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.set(xlabel=f"{plain(term)} in {plain(parameter)}", ylabel="posterior density", yticks=[])
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, fontsize="small", borderaxespad=0)
    return ax


@styled
def shrinkage(population: Population, parameter: str | None = None, ax: Axes | None = None) -> Axes:
    """Each shrunken estimate, with its 95% interval, against the separate one."""
    parameter = parameter or _main(population)
    if parameter not in population.parameters:
        raise WeberfitError(f"This population has no parameter {parameter!r}.")
    ax, table = axes(ax), population.individuals()
    separate, mean, lo, hi = (
        table[f"{parameter}_{kind}"] for kind in ("separate", "mean", "lo", "hi")
    )
    many = len(table) > MANY_MARKS
    ax.vlines(separate, lo, hi, BLUE, alpha=0.2, linewidth=0.8, rasterized=many)
    ax.scatter(separate, mean, 10, BLUE, rasterized=many)
    ax.axline((separate.mean(),) * 2, slope=1, color=GREY, linewidth=0.8)
    ax.set(xlabel="separate estimate", ylabel="shrunken estimate", title=plain(parameter))
    return ax


def _main(population: Population) -> str:
    known = [name for name, _ in population.details["terms"]]
    return "zeta" if "zeta" in known else known[0]
