"""Values trial by trial, and the choices that noise accounts for."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from weberfit.analysis.tables import choose
from weberfit.plots.style import BLUE, GREY, INK, VERMILION, axes, plain, styled


@styled
def value_trajectory(
    table: pd.DataFrame,
    participant: str | None = None,
    model: str | None = None,
    block: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One block of `Fits.trajectories()`: the two smoothed values, and the choices.

    By default it shows the table's last model, for its first participant's first block.
    """
    rows = choose(table, model=model or table["model"].iloc[-1], participant=participant)
    rows = choose(rows, block=rows["block"].min() if block is None else block)
    rows, ax = rows.sort_values("trial"), axes(ax, (8.4, 2.8))
    for arm, colour, height in (0, VERMILION, 0.02), (1, BLUE, 0.98):
        mean, reach = rows[f"value_{arm}"], 1.96 * rows[f"value_{arm}_sd"]
        ax.fill_between(rows["trial"], mean - reach, mean + reach, color=colour, alpha=0.15, lw=0)
        ax.plot(rows["trial"], mean, color=colour, label=f"arm {arm}")
        ax.plot(rows["trial"], rows[f"exact_value_{arm}"], ":", color=colour, lw=1)
        chosen = rows.loc[rows["choice"].eq(arm).fillna(False), "trial"]
        edge = ax.get_xaxis_transform()
        ax.plot(chosen, np.full(len(chosen), height), "s", color=colour, ms=3, transform=edge)
    ax.plot([], [], ":", color=INK, lw=1, label="without noise")
    ax.plot([], [], "s", color=INK, ms=3, label="choices")
    first = rows.iloc[0]
    title = f"{plain(first['participant'])}, block {first['block']}, {plain(first['model'])}"
    ax.set(xlabel="Trial", ylabel="Value (95% interval)", title=title)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return ax


@styled
def noise_share(counts: pd.DataFrame, model: str = "weber", ax: Axes | None = None) -> Axes:
    """From `Fits.non_greedy()`: each person's non-greedy choices, and those owed to noise."""
    rows, ax = choose(counts, model=model), axes(ax)
    rate = 100 * rows["non_greedy"] / rows["n_trials"]
    ax.plot(rate, 100 * rows["share_from_noise"], "o", color=BLUE, alpha=0.6, clip_on=False)
    ax.axhline(100 * rows["share_from_noise"].mean(), color=GREY, lw=1, ls="--", label="mean")
    ax.set(xlabel="Non-greedy choices (%)", ylabel="Accounted for by noise (%)")
    ax.set(xlim=(0, None), ylim=(0, 100), title=plain(model))
    ax.legend()
    return ax
