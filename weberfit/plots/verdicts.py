"""The verdict on noise, and what the paper's rule missed."""

from math import isnan
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from weberfit.analysis.paper_zeta import paper_zetas
from weberfit.analysis.tables import choose
from weberfit.fitting.comparison.rivals import NOISE_FREE
from weberfit.fitting.comparison.support import CHANCE
from weberfit.fitting.fits import Fits
from weberfit.fitting.verdict.decision import MISFIT_ZETA
from weberfit.fitting.verdict.findings import Finding, Verdict
from weberfit.plots.style import (
    BLUE,
    GREY,
    INK,
    MANY_MARKS,
    ORANGE,
    PALE,
    axes,
    label_rows,
    legend_above,
    plain,
    spread_out,
    styled,
)
from weberfit.runtime.errors import WeberfitError

_APART = 0.2  # from the middle of a condition's row to each of its two estimates


@styled
def verdict(fits: Fits, ax: Axes | None = None) -> Axes:
    """Each condition's verdict, with its mean zeta under the paper's model and net of misfit.

    The net zeta has its 95% interval. A `noise-free` condition shows only the upper limit, and one
    at `chance` or with too few data has none.
    """
    findings, paper = _verdict_of(fits).findings, paper_zetas(fits)
    ax = axes(ax, (8.4, 1 + 0.6 * len(findings)))
    for place, (condition, found) in enumerate(findings.items()):
        if len(means := paper[condition]):
            heights = place - _APART + 0.3 * (spread_out(len(means), 0.5) - 0.5)
            faint, many = float(np.clip(40 / len(means), 0.05, 0.45)), len(means) > MANY_MARKS
            ax.plot(means, heights, "o", ms=3, mew=0, color=GREY, alpha=faint, rasterized=many)
            ax.plot(means.mean(), place - _APART, "D", ms=6, color=INK, label="the paper's model")
        _net_zeta(ax, found, place + _APART)
        label = found.verdict
        if found.verdict != CHANCE:
            label += " (white noise)" * (found.noise == "white") + f"\n{_lead(found)}"
        ax.text(1.02, place, label, va="center", transform=ax.get_yaxis_transform())
        if place:
            ax.axhline(place - 0.5, color=PALE, linewidth=0.8)
    labels = [
        ("" if condition is None else f"{plain(condition, 24)}\n") + f"n = {found.n:,}"
        for condition, found in findings.items()
    ]
    label_rows(ax, np.arange(len(findings)), labels)
    ax.set(xlim=(0, max(0.6, ax.get_xlim()[1])), xlabel="Weber fraction, zeta")
    legend_above(ax)
    return ax


@styled
def correction(
    fits: Fits, event: str = "choice", condition: Any = None, ax: Axes | None = None
) -> Axes:
    """What a past `choice` or `reward` adds to an arm's log odds under each rule, by lag.

    The bars are the learned rule less the paper's. `condition` is a value of the fits' `by` column,
    by default the first that has a correction.
    """
    table = _verdict_of(fits).correction
    if table.empty:
        raise WeberfitError("These data were too few to learn a correction from.")
    ax = axes(ax)
    if by := fits.settings.by:  # whose name may be one of the table's own
        table = choose(
            table.set_axis(["condition", *table.columns[1:]], axis=1), condition=condition
        )
        ax.set_title(f"{plain(by)}: {plain(table['condition'].iloc[0])}")
    rows = choose(table, event=event)
    ax.bar(rows["lag"], rows["correction"], 0.6, color=ORANGE, label="correction")
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.plot(rows["lag"], rows["paper"], "o-", color=INK, label="the paper's rule")
    ax.plot(rows["lag"], rows["learned"], "o-", color=BLUE, label="learned rule")
    ax.set(xlabel="Trials back", ylabel=f"Effect of a past {event}\n(log odds)", xticks=rows["lag"])
    ax.legend()
    return ax


def _verdict_of(fits: Fits) -> Verdict:
    if fits.verdict is None:
        raise WeberfitError("These fits have no verdict. Fit again with verdict=True.")
    return fits.verdict


def _net_zeta(ax: Axes, found: Finding, place: float) -> None:
    if found.verdict == CHANCE or isnan(found.zeta):
        return
    ax.barh(place, MISFIT_ZETA, 2 * _APART, color=PALE, label="leftover misfit")
    style: dict[str, Any] = {"color": BLUE, "ms": 7, "clip_on": False}
    if found.verdict == NOISE_FREE:
        ax.plot([0, found.zeta_hi], [place, place], ":", color=BLUE)
        ax.plot(found.zeta_hi, place, "<", label="upper limit", **style)
    else:
        ax.plot([found.zeta_lo, found.zeta_hi], [place, place], color=BLUE, linewidth=2)
        ax.plot(found.zeta, place, "s", label="net of misfit", **style)


def _lead(found: Finding) -> str:
    if isnan(found.lead):
        return "too few data"
    return f"lead {found.lead:z.2f} ± {found.lead_se:.2f} nats"
