"""Learning curves, and networks' fits beside people's."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from weberfit.plots.style import (
    BLUE,
    GREY,
    INK,
    PALE,
    VERMILION,
    axes,
    model_colours,
    panels,
    plain,
    styled,
)
from weberfit.simulators.models.family import PAPER_MODELS

if TYPE_CHECKING:
    from weberfit.rnn.population import Population


@styled
def learning_curves(population: "Population", ax: Axes | None = None, label: str = "") -> Axes:
    """The agents' median reward through training, with the band between their quartiles."""
    ax = axes(ax)
    curves = population.learning_curves()
    by_update = curves.groupby("update")[curves.columns[-1]]
    median = by_update.median()
    (line,) = ax.plot(median.index, median, label=plain(label))
    quartiles = by_update.quantile(0.25), by_update.quantile(0.75)
    ax.fill_between(median.index, *quartiles, color=line.get_color(), alpha=0.25, linewidth=0)
    ax.set(
        xlabel="update",
        ylabel="mean reward (0 to 1)" if "reward" in curves else "mean log probability",
    )
    if label:
        ax.legend()
    return ax


@styled
def network_earnings(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """What each group of a comparison earns above a guesser. Groups at chance are grey.

    Tasks pay in different units, so the figures are shares of each one's reward scale.
    """
    table = table[table["at_chance"].notna()]
    ax = panels(1, 1, (7, 1.0 + 0.3 * len(table)))[0] if ax is None else ax
    for place, row in enumerate(table.itertuples()):
        colour = GREY if row.at_chance else BLUE
        ends = np.array([row.excess_lo, row.excess_hi]) / row.reward_span
        ax.plot(ends, [place, place], color=colour)
        ax.plot(row.excess / row.reward_span, place, "o", color=colour)
    ax.axvline(0, color=INK, linewidth=1)
    ax.set(xlabel="reward above chance (share of the reward scale)", ylim=(len(table) - 0.4, -0.6))
    ax.set_yticks(range(len(table)), _labels(table))
    return ax


@styled
def network_fractions(table: pd.DataFrame, participants: pd.DataFrame) -> list[Axes]:
    """Three panels with a row for each group: zeta, the learning rate and the models' shares.

    A row of `table` whose group has no `participants`, such as a published one, is hollow.
    One that is `at_chance` is grey.
    """
    all_axes = zeta, alpha, models = panels(3, 3, (3.5, 1.1 + 0.3 * len(table)))
    headed = table["protocol"] != table["protocol"].shift()
    places = np.arange(len(table)) + 0.6 * headed.cumsum().to_numpy()
    members = dict(iter(participants.groupby(["protocol", "group"])))
    for place, row in zip(places, table.to_dict("records"), strict=True):
        own = members.get((row["protocol"], row["group"]))
        dots, ink = (GREY, GREY) if row.get("at_chance") is True else (BLUE, INK)
        for ax, name in (zeta, "zeta"), (alpha, "alpha"):
            if own is not None:
                offsets = np.linspace(-0.3, 0.3, len(own))
                ax.plot(own[f"{name}_mean"], place + offsets, ".", color=dots, alpha=0.25, mew=0)
            ax.plot([row[f"{name}_q1"], row[f"{name}_q3"]], [place, place], color=ink)
            ax.plot(row[name], place, "o", color=ink, markerfacecolor="w" if own is None else ink)
    if table["floor"].notna().any():
        floors = zeta.plot(table["floor"], places, "|", color=VERMILION, markersize=11, mew=2)
        zeta.legend(
            floors,
            ["noise-free floor"],
            loc="lower right",
            bbox_to_anchor=(1, 1),
            borderpad=0,
            borderaxespad=0.2,
            handletextpad=0,
        )

    left = np.zeros(len(table))
    for model, colour in zip(PAPER_MODELS, model_colours(PAPER_MODELS), strict=True):
        share = table[f"frequency_{model}"].fillna(0).to_numpy()
        models.barh(places, share, 0.7, left, color=colour, label=model)
        left += share
    models.legend(
        ncols=3,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        borderpad=0,
        borderaxespad=0.2,
        handlelength=1,
        columnspacing=1,
    )
    for place, row in zip(places, table.to_dict("records"), strict=True):
        if pd.isna(row["frequency_weber"]) and pd.notna(row["winner"]):
            models.text(0.02, place, f"{row['winner']} wins", va="center", color=GREY)

    titles = "Weber fraction", "learning rate", "model frequency"
    for ax, title in zip(all_axes, titles, strict=True):
        ax.set(xlim=(0, 1), ylim=(places[-1] + 0.6, 0), xlabel=title, yticks=[])
        for place in places[headed][1:]:
            ax.axhline(place - 0.8, color=PALE, linewidth=1)
    zeta.set_yticks(places, _labels(table))
    return all_axes


def _labels(table: pd.DataFrame) -> list[str]:
    return [f"{plain(row.group)} ({row.protocol})" for row in table.itertuples()]
