"""The three learning models' fits: claims on ours, and tables of ours and the published ones."""

import numpy as np
import pandas as pd

from weberfit.analysis.estimates import Estimate, median, paired_difference
from weberfit.analysis.networks.people import compared
from weberfit.datasets.notes import Note
from weberfit.report.page import Table
from weberfit.reproduce.claims import Claim, above
from weberfit.simulators.models.family import PAPER_MODELS

WINNERS = (
    "A winner needs a protected exceedance of 0.95. A noisy model also absorbs whatever its rule "
    "gets wrong, so its win does not show noise."
)


def lead(members: pd.DataFrame, model: str, rival: str) -> Estimate:
    """One model's mean lead over another, in nats."""
    return paired_difference(members[f"log_evidence_{model}"], members[f"log_evidence_{rival}"])


def weber_wins(figure: str, who: str, members: pd.DataFrame) -> list[Claim]:
    """That Weber noise wins the paper's model comparison, and that it leads each rival."""
    selection, place = compared(members).contests[None].selection, PAPER_MODELS.index("weber")
    lo, hi = np.asarray(selection.interval())[:, place]
    test = f"protected exceedance {selection.protected_exceedance[place]:.3f}"
    share = Estimate(selection.frequency[place], lo, hi, test)
    return [
        Claim(figure, f"Weber noise best explains {who}", "its model frequency", share, above(0.5)),
        *(
            Claim(
                figure,
                f"It beats {noise}",
                f"weber - {rival}, nats each",
                lead(members, "weber", rival),
                above(),
            )
            for rival, noise in {"exact": "no noise", "white": "white noise"}.items()
        ),
    ]


def weber_fraction(figure: str, who: str, members: pd.DataFrame, published: pd.Series) -> Claim:
    """That a group's median Weber fraction lies between the published quartiles."""
    needs = published["zeta_q1"], published["zeta_q3"]
    said, ours = f"The Weber fraction of {who}", median(members["zeta_mean"])
    return Claim(figure, said, "median zeta", ours, needs, quartiles(published, "zeta"))


def readable_summary(summary: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """Each protocol and group of `summary.csv` with these columns, written out for a page."""

    def number(value: float, specification: str = ".2f") -> str:
        return "" if pd.isna(value) else format(value, specification)

    rows = (
        {
            **{name: row[name] for name in ("protocol", "group", "n")},
            **{name: number(row[name]) for name in ("alpha", "floor")},
            **{model: number(row[f"frequency_{model}"]) for model in PAPER_MODELS},
            "trials": number(row["n_trials"], ".0f"),
            "zeta": quartiles(row, "zeta"),
            "SD": number(row["zeta_posterior_sd"]),
            "weber - exact": _with_error(row, "weber_minus_exact"),
            "weber - white": _with_error(row, "weber_minus_white"),
            "winner": row["winner"] if pd.notna(row["winner"]) else "",
        }
        for _, row in summary.iterrows()
    )
    return pd.DataFrame(rows)[["protocol", "group", *columns]]


def summary_table(summary: pd.DataFrame) -> Table:
    """`summary.csv` on a figure's page."""
    columns = "n", "alpha", "zeta", "SD", "weber - exact", "weber - white", "winner"
    caption = (
        "Medians of posterior means, with zeta's quartiles and its typical posterior SD (the "
        f"prior's is 0.29). Leads are nats each, ± SE. {WINNERS}"
    )
    return Table(readable_summary(summary, *columns), caption, file="summary.csv")


def imprecise(participants: pd.DataFrame) -> list[str]:
    """A warning if any fit fell short."""
    if short := (~participants["all_ok"]).sum():
        return [Note.warning(f"for {short} participants a fit missed its precision; see all_ok.")]
    return []


def quartiles(row: pd.Series, name: str) -> str:
    """A median with its quartiles."""
    return f"{row[name]:.2f} [{row[f'{name}_q1']:.2f}, {row[f'{name}_q3']:.2f}]"


def _with_error(row: pd.Series, name: str) -> str:
    return f"{row[name]:+.1f} ± {row[f'{name}_se']:.1f}"
