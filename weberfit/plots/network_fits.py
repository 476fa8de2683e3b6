"""Networks that were trained on choices, beside the learning models."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from weberfit.plots.style import (
    BLUE,
    GREY,
    INK,
    MANY_MARKS,
    axes,
    label_rows,
    plain,
    rows_size,
    spread_out,
    styled,
)

if TYPE_CHECKING:
    from weberfit.analysis.network_fits.results import NetworkFits


@styled
def prediction_gaps(fitted: "NetworkFits", ax: Axes | None = None) -> Axes:
    """Each person's held-out loss under each model, less the network's, with the mean ± 2 SE."""
    losses, table = fitted.losses, fitted.table.iloc[1:]
    table = table.iloc[:-1] if len(table) > 1 else table  # Chance would dwarf the models' gaps.
    ax, many = axes(ax, rows_size(len(table), 0.45)), len(losses) > MANY_MARKS
    offsets = 0.6 * spread_out(len(losses)) - 0.3
    dots: dict[str, Any] = {"alpha": 0.4} if many else {"ms": 7, "alpha": 0.6}
    ax.axvline(0, color=GREY, linewidth=0.8)
    for place, row in enumerate(table.itertuples()):
        gaps = losses[row.model] - losses.iloc[:, 0]
        ax.plot(gaps, place + offsets, ".", color=BLUE, mew=0, rasterized=many, **dots)
        ax.errorbar(row.gap, place, xerr=2 * row.gap_se, fmt="o", color=INK)
    label_rows(ax, np.arange(len(table)), list(map(plain, table["model"])))
    ax.set_xlabel("Loss above the network's (nats a trial)")
    return ax
