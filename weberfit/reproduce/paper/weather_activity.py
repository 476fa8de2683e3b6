"""Figs. 3, S2 and S3: what the activity and weights of weather networks represent."""

import numpy as np
import pandas as pd

from weberfit.analysis.cue_coding import activity_components, input_geometry, output_by_cue
from weberfit.analysis.estimates import Estimate, mean, repeated_anova
from weberfit.analysis.tables import correlation
from weberfit.plots.groups import mean_curves, mean_matrix
from weberfit.plots.style import BLUE, GREEN, INK, PURPLE, VERMILION, lettered, panels, styled
from weberfit.report.page import Picture
from weberfit.reproduce.claims import Claim, above, below, near
from weberfit.reproduce.paper.bench import BANDS, EXACT, LOOKS, NOISY, SOURCE, Bench, each, pick
from weberfit.reproduce.results import Reproduction

_CUES, _EXAMPLES = 10, 3
_TRACKED = {1: "posterior", 2: "likelihood"}


def reproduce(bench: Bench) -> Reproduction:
    """Principal components of activity and input weights, and the output's variability."""
    groups = {NOISY: bench.noisy("weather"), EXACT: bench.train("weather")}
    components = activity_components(bench.forecast(groups[NOISY], _CUES, activity=True))
    inputs = {name: input_geometry(networks) for name, networks in groups.items()}
    tables = {
        "correlations": components.correlations,
        "activity_variance": components.variance,
        "examples": components.scores.head(_CUES * _EXAMPLES),
        "output": output_by_cue(bench.forecast(groups[NOISY], repeated=True)),
        "input_variance": each("group", inputs, lambda it: it.variance),
        "input_cosines": each("group", inputs, lambda it: it.cosines),
        "input_projections": each("group", inputs, lambda it: it.projections),
    }
    tests = f"{bench.size.forecasts:,} trials of one cue, and a quarter as many of {_CUES} cues"
    notes = [
        bench.note("weather", tests),
        "Components are each agent's own, over the steps that show a cue. The examples are the "
        "first agent's first sequences.",
        "The output is the size of the log odds at the decision, after one cue shown five times.",
    ]
    return Reproduction(
        "weather-activity",
        "Activity in the weather task",
        f"{SOURCE}, Figs. 3, S2 and S3",
        [*_activity_claims(tables), *_input_claims(tables)],
        {"weather-activity": _picture(tables, components.scores)},
        tables,
        notes=notes,
    )


def _tracking(correlations: pd.DataFrame, component: int) -> pd.DataFrame:
    own = correlations["component"] == component
    return correlations[own & (correlations["ideal"] == _TRACKED[component])]


def _activity_claims(tables: dict[str, pd.DataFrame]) -> list[Claim]:
    claims = []
    for component, ideal in _TRACKED.items():
        rows = _tracking(tables["correlations"], component)
        rows = rows.assign(lag=rows["activity_position"] - rows["ideal_position"])
        peaks = rows.pivot_table("r", "participant", "lag").idxmax(axis=1)
        claims += [
            Claim(
                "3A",
                f"PC{component} tracks the ideal {ideal}",
                "r at the same position",
                mean(pick(rows, "r", lag=0)),
                above(0.7),
            ),
            Claim(
                "3A",
                "It does so without lag",
                "lag of the highest r, in cues",
                mean(peaks),
                near(0, 0.5),
            ),
        ]
    output = tables["output"].assign(level=tables["output"]["objective"].abs())

    def change(value: str) -> Estimate:
        weak, strong = (pick(output, value, level=n) for n in output["level"].agg(["min", "max"]))
        return mean(100 * (weak / strong - 1)).with_test(repeated_anova(output, value, "level"))

    to_weakest, spread = "% change from the most to the least reliable cues", change("sd")
    return [
        *claims,
        Claim(
            "3B",
            "Less reliable cues give a more variable output",
            to_weakest,
            spread,
            above(),
            "F(3, 147) = 2349.4",
        ),
        Claim(
            "3B", "Its SD more than triples", to_weakest, spread, near(255.6, 255.6 / 4), "+255.6%"
        ),
        Claim("3B", "Its mean hardly changes", to_weakest, change("mean"), near(-5.9, 10), "-5.9%"),
    ]


def _input_claims(tables: dict[str, pd.DataFrame]) -> list[Claim]:
    first = {
        name: mean(pick(tables["input_variance"], "variance_explained", group=name, component=1))
        for name in (NOISY, EXACT)
    }
    pairs = tables["input_cosines"].query("cue != other_cue")
    pairs = pairs.assign(same=(pairs["cue"] < 4) == (pairs["other_cue"] < 4))
    same, opposed = (mean(pick(pairs, "cosine", group=NOISY, same=it)) for it in (True, False))
    projections = tables["input_projections"].query("group == @NOISY").groupby("participant")
    ordered = [
        correlation(it["objective"].rank(), it["projection"].rank()) for _, it in projections
    ]
    share = "variance on their first component"
    return [
        Claim(
            "S3A",
            "Noisy networks' input weights lie on one line",
            share,
            first[NOISY],
            near(0.9, 0.1),
            "0.90",
        ),
        Claim("S3A", "Exact networks' do not", share, first[EXACT], near(0.25, 0.1), "0.25"),
        Claim("S3A", "Cues for one action point the same way", "mean cosine", same, above()),
        Claim(
            "S3A", "Cues for different actions point opposite ways", "mean cosine", opposed, below()
        ),
        Claim(
            "S3B",
            "The line orders cues by reliability",
            "rank correlation",
            mean(ordered),
            above(0.9),
        ),
    ]


@styled
def _picture(tables: dict[str, pd.DataFrame], scores: pd.DataFrame) -> Picture:
    axes = panels(9, 3, (3.5, 2.9))
    own = scores[scores["participant"] == scores["participant"].iloc[0]]
    for component, ideal in _TRACKED.items():
        rows, matrix, lines = (
            _tracking(tables["correlations"], component),
            axes[component - 1],
            axes[component + 2],
        )
        mean_matrix(rows, "ideal_position", "activity_position", "r", matrix)
        matrix.set(xlabel=f"ideal {ideal} at position", ylabel=f"PC{component} at position")
        scale = np.polynomial.Polynomial.fit(own[f"pc{component}"], own[ideal], 1)
        examples = tables["examples"].groupby("trial")
        for (_, it), colour in zip(examples, (BLUE, VERMILION, GREEN), strict=True):
            marks = lines.plot(it["position"], scale(it[f"pc{component}"]), color=colour)
            marks += lines.plot(it["position"], it[ideal], ":", color=colour)
        legend = lines.legend(marks, [f"PC{component}, scaled", "ideal"], fontsize="small", ncols=2)
        for handle in legend.legend_handles:
            handle.set_color(INK)
        lines.set(xlabel="position", ylabel=f"log {ideal} ratio", ymargin=0.2)

    evidence = "cue's evidence (log ratio)"
    output = (
        tables["output"]
        .rename(columns={"sd": "SD"})
        .melt(["participant", "objective"], ["mean", "SD"])
    )
    looks = {"mean": {"color": BLUE}, "SD": {"color": PURPLE, "marker": "s"}}
    mean_curves(output, "objective", "value", "variable", axes[2], looks)
    axes[2].set(xlabel=evidence, ylabel="size of the log odds", ylim=(0, None))
    mean_curves(
        tables["input_variance"], "component", "variance_explained", "group", axes[5], LOOKS
    )
    for ax, group in zip(axes[6:], (NOISY, EXACT), strict=False):
        cosines = tables["input_cosines"]
        mean_matrix(cosines[cosines["group"] == group], "cue", "other_cue", "cosine", ax)
    mean_curves(tables["input_projections"], "objective", "projection", "group", axes[8], LOOKS)
    axes[8].set(xlabel=evidence, ylabel="input weights on their PC1")
    lettered(
        axes,
        *("PC1 and the posterior", "PC2 and the likelihood", "Output by cue"),
        *("PC1 in three sequences", "PC2 in three sequences", "Input weights"),
        *("Input cosines, noisy", "Input cosines, exact", "Order of the cues"),
    )
    return Picture(axes[0], f"Noisy networks in the weather task. {BANDS}")
