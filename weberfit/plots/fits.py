"""Plots of each participant's evidence, parameters and values."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import ndtri

from weberfit.analysis.tables import choose
from weberfit.datasets.published import estimates
from weberfit.fitting.fits import Fits
from weberfit.fitting.model_choice import with_only
from weberfit.fitting.single import INTERVAL
from weberfit.plots.style import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    MANY_MARKS,
    PALE,
    SKY,
    VERMILION,
    axes,
    label_rows,
    legend_above,
    model_colours,
    plain,
    rows_size,
    spread_out,
    styled,
)
from weberfit.runtime.errors import WeberfitError
from weberfit.simulators.models.parameters import base_name

# Median and quartiles of the Weber fraction in Findling & Wyart (2024).
PUBLISHED = {
    f"{name} (n = {row.n})": (row.zeta, row.zeta_q1, row.zeta_q3)
    for group, name in [("laboratory", "laboratory study"), ("Prolific", "online study")]
    for row in estimates.PUBLISHED[estimates.PUBLISHED["group"] == group].itertuples()
}

_MOST_NAMES = 45
_MARKERS = "os^Dv<>P"
_ARM_COLOURS = (VERMILION, BLUE, *COLOURS[2:])


@styled
def evidence(fits: Fits, against: str | None = None, ax: Axes | None = None) -> Axes:
    """Each participant's log evidence for every model, less that of `against` or of the first."""
    ax, against = axes(ax, (8.4, 3)), fits.setup(against or fits.models[0]).name
    if against not in fits.models:
        (fits,) = with_only({"": fits}, [*fits.models, against]).values()
    parts = {}
    for condition, contest in fits.compare().contests.items():
        table = pd.DataFrame(contest.log_evidence, contest.participants, contest.models)
        leads = table.drop(columns=against).sub(table[against], axis=0)
        parts[condition] = leads.iloc[leads.max(axis=1).argsort()]
    places = _line_up(ax, {condition: list(part.index) for condition, part in parts.items()})
    leads = pd.concat(parts.values())
    ax.axhline(0, color=GREY, linewidth=0.8)
    for number, (model, colour) in enumerate(
        zip(fits.models, model_colours(fits.models), strict=True)
    ):
        if model != against:
            marker, many = _MARKERS[number % len(_MARKERS)], len(places) > MANY_MARKS
            style = {"color": colour, "markersize": _size(places), "rasterized": many}
            ax.plot(places, leads[model], marker, label=plain(model), **style)  # type: ignore[arg-type]
    ax.set_ylabel(f"Log evidence against\n{plain(against)} (nats)")
    if len(fits.models) > 1:
        legend_above(ax)
    return ax


@styled
def parameter(fits: Fits, model: str, name: str, ax: Axes | None = None) -> Axes:
    """Each participant's posterior mean and 95% interval, over the prior's own 95% in grey."""
    setup = fits.setup(model)
    if name not in setup.free:
        raise WeberfitError(f"{setup.name} fits no {name!r}; it fits {', '.join(setup.free)}.")
    ax = axes(ax)
    parts: dict[str | None, list[tuple[Any, ...]]] = {}
    for fit in fits.of(model):
        if name in fit.parameters:
            row = *fit.statistics[fit.parameters.index(name)], fit.participant
            parts.setdefault(fit.condition, []).append(row)
    rows = [row for part in parts.values() for row in sorted(part)]
    names = {condition: [row[-1] for row in sorted(part)] for condition, part in parts.items()}
    places, many = _line_up(ax, names, most_names=12), len(rows) > MANY_MARKS
    mean, _, lo, hi = np.reshape([row[:-1] for row in rows], (-1, 4)).T
    # One broken line draws far quicker than a line for each person.
    bars = np.column_stack([lo, hi, np.full(len(rows), np.nan)]).ravel()
    ax.plot(places.repeat(3), bars, color=SKY, linewidth=_size(places) / 3, rasterized=many)
    ax.plot(places, mean, "o", color=BLUE, markersize=_size(places) * 0.7, rasterized=many)
    low, high = setup.priors[name].values(ndtri(INTERVAL))
    shown = ax.get_ylim()
    ax.axhspan(low, high, color=PALE, alpha=0.6, linewidth=0, zorder=0)
    if not all(setup.priors[name].bounded):
        ax.set_ylim(shown)
    ax.set_ylabel(plain(name))
    return ax


@styled
def weber_fractions(fits: Fits, ax: Axes | None = None) -> Axes:
    """Posterior means of zeta with their median and quartiles, beside the published ones.

    A row whose posteriors are nearly as wide as the prior is grey, and says so.
    """
    rows = []
    for part in filter(None, [fits, fits.rival_fits]):
        table, summary = part.parameters(), part.summary()
        for _, row in table[table["parameter"].map(base_name) == "zeta"].iterrows():
            own = summary["model"] == row["model"]
            label = plain(f"{row['model']} {row['parameter'].removeprefix('zeta')}".strip())
            if fits.settings.by:
                own &= summary[fits.settings.by] == row.iloc[0]
                label = f"{plain(row.iloc[0])}: {label}"
            means = summary.loc[own, f"{row['parameter']}_mean"].dropna()
            label += f" (n = {row['n']:,})" + "\nhardly constrained" * row["hardly_constrained"]
            colour = GREY if row["hardly_constrained"] else BLUE
            rows.append((label, means, row[["median", "q1", "q3"]], colour))
    rows += [(f"published: {name}", [], found, VERMILION) for name, found in PUBLISHED.items()]

    ax = axes(ax, (8.4, rows_size(len(rows), 0.4)[1]))
    for place, (_, means, (median, q1, q3), colour) in enumerate(rows):
        spread = spread_out(len(means), 0.5) * 0.5 - 0.25
        many = len(means) > MANY_MARKS
        faint = max(0.03, min(0.45, 100 / max(len(means), 1)))
        ax.plot(means, place + spread, "o", ms=3, mew=0, color=colour, alpha=faint, rasterized=many)
        strong = INK if len(means) else colour
        ax.plot([q1, q3], [place, place], color=strong, linewidth=2)
        ax.plot(median, place, "D", color=strong, markersize=6)
    label_rows(ax, np.arange(len(rows)), [row[0] for row in rows])
    ax.set(xlim=(0, max(1, ax.get_xlim()[1])), xlabel="Weber fraction, zeta")
    return ax


@styled
def value_trajectory(
    table: pd.DataFrame,
    participant: str | None = None,
    model: str | None = None,
    block: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One block of `Fits.trajectories()`: the arms' smoothed values, and the choices.

    By default it shows the table's last model, for its first participant's first block. Of more
    than eight arms it shows those that were chosen most.
    """
    rows = choose(table, model=model or table["model"].iloc[-1], participant=participant)
    rows = choose(rows, block=rows["block"].min() if block is None else block)
    count = len(rows.filter(regex=r"^exact_value_\d+$").columns)
    rows, ax = rows.sort_values("trial"), axes(ax, (8.4, 2.8 if count == 2 else 3.6))
    taken = np.bincount(rows["choice"].dropna().astype(int), minlength=count)
    shown = np.sort(np.argsort(-taken, kind="stable")[: len(_ARM_COLOURS)])
    # Each arm's choices have a row of their own: at the two edges, or else all above the values.
    heights = (0.02, 0.98) if count == 2 else 0.98 - 0.03 * np.arange(len(shown))
    for arm, colour, height in zip(shown, _ARM_COLOURS, heights, strict=False):
        mean, reach = rows[f"value_{arm}"], 1.96 * rows[f"value_{arm}_sd"]
        faint = 0.15 if count <= 4 else 0.08
        ax.fill_between(rows["trial"], mean - reach, mean + reach, color=colour, alpha=faint, lw=0)
        ax.plot(rows["trial"], mean, color=colour, label=f"arm {arm}")
        ax.plot(rows["trial"], rows[f"exact_value_{arm}"], ":", color=colour, lw=1)
        chosen = rows.loc[rows["choice"].eq(arm).fillna(False), "trial"]
        edge = ax.get_xaxis_transform()
        ax.plot(chosen, np.full(len(chosen), height), "s", color=colour, ms=3, transform=edge)
    ax.plot([], [], ":", color=INK, lw=1, label="without noise")
    ax.plot([], [], "s", color=INK, ms=3, label="choices")
    first = rows.iloc[0]
    title = f"{plain(first['participant'])}, block {first['block']}, {plain(first['model'])}"
    title += f"; {len(shown)} of {count} arms" * (len(shown) < count)
    if count > 2:
        low, high = ax.get_ylim()
        ax.set_ylim(low, low + (high - low) / heights[-1])
    ax.set(xlabel="Trial", ylabel="Value (95% interval)", title=title)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return ax


@styled
def noise_share(counts: pd.DataFrame, model: str | None = None, ax: Axes | None = None) -> Axes:
    """From `Fits.non_greedy()`: each person's non-greedy choices, and those owed to noise.

    By default it shows the best-supported models, less any without noise beside one with it. If
    the table has none of them, it shows its last model.
    """
    best = counts.get("best_supported", pd.Series(dtype=bool))
    if model is None and best.any():
        rows = counts[best]
        is_noisy = rows.groupby("model")["from_noise"].transform("any")
        rows = rows[is_noisy] if is_noisy.any() else rows
    else:
        rows = choose(counts, model=model or counts["model"].iloc[-1])
    ax = axes(ax)
    rate = 100 * rows["non_greedy"] / rows["n_trials"]
    ax.plot(rate, 100 * rows["share_from_noise"], "o", color=BLUE, alpha=0.6, clip_on=False)
    ax.axhline(100 * rows["share_from_noise"].mean(), color=GREY, lw=1, ls="--", label="mean")
    ax.set(xlabel="Non-greedy choices (%)", ylabel="Accounted for by noise (%)")
    ax.set(xlim=(0, None), ylim=(0, 100), title=plain(", ".join(rows["model"].unique())))
    ax.legend()
    return ax


def _line_up(
    ax: Axes, people: Mapping[str | None, Sequence[object]], most_names: int = _MOST_NAMES
) -> np.ndarray:
    """Places along x for everyone, condition after condition, named where there is room."""
    sizes = np.array([len(names) for names in people.values()], int)
    gap = max(1, sizes.sum() / 25)
    places = np.arange(sizes.sum()) + gap * np.arange(len(sizes)).repeat(sizes)
    if None not in people and len(people) <= most_names:
        middles = sizes.cumsum() - (sizes + 1) / 2 + gap * np.arange(len(sizes))
        slant = 90 if sum(len(str(name)) + 2 for name in people) > 2 * most_names else 0
        ax.set_xticks(
            middles, [plain(name, 16 if slant else 36) for name in people], rotation=slant
        )
        ax.tick_params(axis="x", length=0)
    elif None in people and len(places) <= most_names:
        ax.set_xticks(places, [plain(name, 16) for name in people[None]], rotation=90, size=7)
    else:
        ax.set_xticks([])
    ax.set(xlim=(-gap, places.max(initial=0) + gap), xlabel="Participants, sorted")
    return places


def _size(places: np.ndarray) -> float:
    return 4 if len(places) <= 100 else 2.5
