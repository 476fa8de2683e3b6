"""Agreement between the plays of repeated blocks.

`condition` is a value of the fits' `by` column, by default the first.
"""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from weberfit.analysis.checks.bias_variance import NoiseSplit
from weberfit.plots.checks import in_condition
from weberfit.plots.style import BLUE, INK, MANY_MARKS, axes, plain, styled


@styled
def agreement_by_share(split: NoiseSplit, condition: Any = None, ax: Axes | None = None) -> Axes:
    """Simulated agreement at each share of bias, and where it meets the people's (± SE)."""
    ax = axes(ax)
    group = in_condition(split.table, split.by, condition, ax).iloc[0]
    curve = in_condition(split.curves, split.by, condition, ax)
    observed, error = group["observed"], group["observed_se"]
    ax.plot(curve["share"], curve["agreement"], color=BLUE, label=plain(group["model"]))
    ax.plot([0, 1], [observed] * 2, color=INK, linewidth=1, label="observed")
    ax.fill_between([0, 1], observed - error, observed + error, color=INK, alpha=0.15, linewidth=0)
    ax.plot(group["share"], observed, "o", color=INK, clip_on=False)
    ax.set(xlabel="share of the noise that is bias", ylabel="agreement between plays", xlim=(0, 1))
    ax.legend()
    return ax


@styled
def agreement_by_person(split: NoiseSplit, condition: Any = None, ax: Axes | None = None) -> Axes:
    """Each person's agreement, against their model's from a share of 0 to a share of 1."""
    ax = axes(ax)
    people = in_condition(split.people, split.by, condition, ax).sort_values("all_variance")
    places, many = np.arange(len(people)), len(people) > MANY_MARKS
    ends = people["all_variance"], people["all_bias"]
    label = f"{plain(people['model'].iloc[0], 20)}, share 0 to 1"
    ax.vlines(places, *ends, color=BLUE, alpha=0.5, label=label, rasterized=many)
    ax.plot(places, people["observed"], "o", ms=3, color=INK, label="observed", rasterized=many)
    ax.set(xlabel="people, by simulated agreement", ylabel="agreement between plays", xticks=[])
    ax.legend(loc="lower right", frameon=True)
    return ax
