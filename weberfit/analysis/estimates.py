"""Estimates with 95% intervals, and the paper's tests. Each value is one participant's."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import stdtrit

from weberfit.runtime.errors import WeberfitError


@dataclass(frozen=True)
class Estimate:
    """A value, its 95% interval (NaN if there is none), and the test that goes with it."""

    value: float
    lo: float = np.nan
    hi: float = np.nan
    test: str = ""

    def with_test(self, test: str) -> "Estimate":
        """The same figures beside another test."""
        return replace(self, test=test)

    def __str__(self) -> str:
        if np.isnan(self.value):
            return "not measured"
        size = np.nanmax(np.abs([self.value, self.lo, self.hi]))
        value, lo, hi = (
            f"{x:z.{3 if size < 2 else 2 if size < 20 else 1}f}"
            for x in (self.value, self.lo, self.hi)
        )
        return value if np.isnan(self.lo) else f"{value} [{lo}, {hi}]"


def mean(values: Any) -> Estimate:
    """The mean, with Student's interval."""
    known = pd.Series(values, dtype=float).dropna()
    return Estimate(*mean_interval(known))


def mean_interval(values: Any) -> tuple[Any, Any, Any]:
    """The mean and the ends of Student's interval, of a Series or of each of its groups."""
    centre, half = values.mean(), stdtrit(values.count() - 1, 0.975) * values.sem()
    return centre, centre - half, centre + half


def median(values: Any) -> Estimate:
    """The median, with the interval between order statistics, which takes six values or more."""
    known = pd.Series(values, dtype=float).dropna()
    if known.empty:
        return Estimate(np.nan)
    return Estimate(known.median(), *stats.quantile_test(known).confidence_interval())


def paired_difference(first: Any, second: Any) -> Estimate:
    """The mean of first minus second, with its t test. Series are paired by their index."""
    gaps = pd.Series(np.subtract(first, second), dtype=float)
    if len(gaps) == np.size(first) + np.size(second) > max(np.size(first), np.size(second)):
        raise WeberfitError('No index is in both. Pair the values by set_index("participant").')
    gaps = gaps.dropna()
    if not gaps.std() > 1e-12:
        return mean(gaps)
    return mean(gaps).with_test(_t_test(stats.ttest_1samp(gaps, 0)))


def difference(first: Any, second: Any) -> Estimate:
    """The difference between two groups' means, with its t test.

    Equal groups get the paper's pooled test. Unequal ones get Welch's, since pooling would then
    misstate the error whenever their spreads differ.
    """
    a, b = (pd.Series(values, dtype=float).dropna() for values in (first, second))
    if min(len(a), len(b)) < 2 or not a.std() + b.std() > 1e-12:
        return Estimate(a.mean() - b.mean())
    with warnings.catch_warnings():  # One group may have no spread, as at a ceiling.
        warnings.filterwarnings("ignore", "Precision loss")
        found = stats.ttest_ind(a, b, equal_var=len(a) == len(b))
    lo, hi = found.confidence_interval()
    return Estimate(a.mean() - b.mean(), lo, hi, _t_test(found))


def repeated_anova(table: pd.DataFrame, value: str, within: str) -> str:
    """The main effect of a factor within participants; repeated rows are averaged first."""
    from statsmodels.stats.anova import AnovaRM

    cells = table.pivot_table(value, "participant", within).dropna()
    if min(cells.shape) < 2:
        return ""
    long = cells.stack().rename("y").rename_axis(["who", "level"]).reset_index()
    found = AnovaRM(long, "y", "who", ["level"]).fit().anova_table.iloc[0]
    f, between, residual, p = found
    return f"F({between:.0f}, {residual:.0f}) = {f:.1f}, {_p(p)}"


def _t_test(result: Any) -> str:
    return f"t({round(result.df, 1):g}) = {result.statistic:.1f}, {_p(result.pvalue)}"


def _p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
