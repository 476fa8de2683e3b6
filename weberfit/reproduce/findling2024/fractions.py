"""The Weber fractions of networks and people (Findling & Wyart 2024, Figs. 5D and 6B)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from weberfit.analysis.networks.people import (
    PAPERS,
    NetworkComparison,
    comparable_trials,
    compare_networks,
)
from weberfit.datasets.published.estimates import PUBLISHED
from weberfit.plots.networks import learning_curves, network_fractions
from weberfit.report import answers
from weberfit.report.cautions import cautions
from weberfit.report.page import Block, Bullets, Page, Picture, Section, Table
from weberfit.reproduce.findling2024.experiment import NOISE, NOISY, SOURCE
from weberfit.reproduce.findling2024.humans import a_few, read_people
from weberfit.reproduce.findling2024.model_fits import WINNERS, quartiles, readable_summary
from weberfit.reproduce.results import SMOKE_RUN, Findings
from weberfit.rnn.population import Population
from weberfit.rnn.training import train
from weberfit.runtime.extras import require_networks
from weberfit.runtime.files.store import PathLike, check_folder
from weberfit.runtime.files.studies import Study
from weberfit.simulators.models.family import PAPER_MODELS

_KIND, _FIGURE = "a reproduction of the Weber fractions", "weber-fractions"
_FILES = (
    *("summary.csv", "participants.csv", "contrast.csv"),
    *(f"{_FIGURE}.png", f"{_FIGURE}.pdf", "report.html"),
)
RESTLESS = "restless-trained"
_TRAINING_TASKS = {NOISY: "bandit", RESTLESS: "drifting"}
_FULL, _QUICK = {"agents": 50, "updates": 50_000}, {"agents": 4, "updates": 20_000}
_QUICK_GAMES, _GAMES = 1, 5

_CAVEAT = (
    "Findling & Wyart do not expect networks and people to agree exactly: by their estimate, about "
    "30% of the noise fitted to people is deterministic bias, not random error."
)
_GUIDE = (
    f"{NOISY}: the paper's networks, trained on fixed bandits with computation noise of SD 0.5.",
    f"{RESTLESS}: the same networks trained on drifting bandits with continuous rewards, which "
    "the paper did not do.",
    "knocked out: the same weights playing without noise. What zeta remains is the learning "
    "rule's misfit to the network.",
    "paper protocol: five binary drifting bandits of 200 trials. The paper gives neither their "
    "drift nor their number, so these are our reading.",
    "yoked: the people's own schedules and forced trials, with as many scored trials.",
    "zeta is the median [quartiles] of posterior means, and floor the median for simulated "
    "noise-free learners on the same trials.",
    "SD is zeta's typical posterior SD. Near the prior's 0.29, the data say little.",
    "The verdict says whether noise predicts new players better than a rule that is learned from "
    "the group's choices.",
)


@dataclass(frozen=True, eq=False, repr=False)
class WeberFractions(Findings):
    """What `weber_fractions` found. Printing it gives the tables and the verdict."""

    comparison: NetworkComparison
    networks: dict[str, Population]

    @property
    def table(self) -> pd.DataFrame:
        """Our groups and then the published ones, as `summary.csv`."""
        return _with_published(self.comparison)

    @property
    def contrast(self) -> pd.DataFrame:
        """Networks' mean zeta minus people's, without and with `repeat`, as `contrast.csv`."""
        found, rows = self.comparison.contrast, []
        for fitted in filter(None, [found, found.with_repeat] if found else []):
            terms = fitted.summary().query("parameter == 'zeta'").set_index("term")
            for name in self.networks:
                labels = {"model": fitted.model, "protocol": self.comparison.contrasted}
                rows.append(labels | {"group": name} | dict(terms.loc[f"group[{name}]"]))
        columns = "model", "protocol", "group", "mean", "sd", "lo", "hi", "r_hat", "ess"
        return pd.DataFrame(rows, columns=columns)

    @property
    def verdict(self) -> str:
        """Whether the paper's networks gave the paper's result."""
        if self.quick:
            return SMOKE_RUN
        rows = self.comparison.table.set_index(["protocol", "group"])
        ours, quiet = rows.loc[PAPERS, NOISY], rows.loc[PAPERS, f"{NOISY}, knocked out"]
        theirs = PUBLISHED.iloc[0]
        holds = ours["winner"] == "weber" and theirs["zeta_q1"] <= ours["zeta"] <= theirs["zeta_q3"]
        winner = "no model" if ours["winner"] == "none" else f"the {ours['winner']} model"
        return (
            f"{'Reproduced' if holds else 'Not reproduced'} under our reading of the paper. Its "
            f"networks have a Weber fraction of {quartiles(ours, 'zeta')}, and {winner} wins "
            f"(weber minus white: {ours['weber_minus_white']:+.1f} nats an agent). Published: "
            f"{quartiles(theirs, 'zeta')}, and the weber model wins. With their noise knocked "
            f"out, ours have {quartiles(quiet, 'zeta')}. Against a learned rule, the verdict is "
            f"{ours['verdict']} with their noise and {quiet['verdict']} without it."
        )

    def page(self) -> Page:
        """The report."""
        curves = None
        for name, networks in self.networks.items():
            curves = learning_curves(networks, curves, name)
        fractions, *others = self._sections()
        verdict, *rest = fractions.blocks
        sections = [
            Section(fractions.title, [verdict, self.pictures[_FIGURE], *rest, Bullets(_GUIDE)]),
            *others,
            Section("Training", [Picture(curves, "Median and quartiles over the agents.")]),
            Section("Cautions", [Bullets(self._cautions())] if self._cautions() else []),
            Section("How the data were used", [Bullets(self.notes)]),
        ]
        return Page("Weber fractions of networks and people", sections, f"After {SOURCE}")

    def save(self, folder: PathLike, overwrite: bool = False) -> None:
        """Write the tables, the figure and the report.

        The results of another seed or other people are replaced only with `overwrite`.
        """
        tables = {"summary": self.table, "participants": self.comparison.participants}
        if len(self.contrast):
            tables["contrast"] = self.contrast
        self._save(folder, _KIND, tables, overwrite)

    def __repr__(self) -> str:
        sections = [section for section in self._sections() if section.blocks]
        return "\n\n".join(f"{section.title.upper()}\n\n{section}" for section in sections)

    def _sections(self) -> list[Section]:
        zetas = readable_summary(self.table, "n", "trials", "zeta", "SD", "floor", "alpha")
        zetas["verdict"] = self.table["verdict"].fillna("")
        leads = readable_summary(
            self.comparison.table, *PAPER_MODELS, "weber - exact", "weber - white", "winner"
        )
        verdicts = {key: answers.table(fits).table for key, fits in self.comparison.fits.items()}
        net = pd.concat(verdicts, names=["protocol", "group"]).droplevel(-1).reset_index()
        noise: list[Block] = [
            "The lead of noise over a learned rule is in nats a participant, ± its SE. Both zetas "
            "are means, the net one with its 95% interval. The last column says how many more "
            "participants would settle an open verdict.",
            Table(net, formats={"paper's zeta": ".2f"}, file="summary.csv"),
        ]
        fractions = [*self._headline(self.verdict), Table(zetas, file="summary.csv"), _CAVEAT]
        models: list[Block] = [
            "Model frequencies, and Weber's mean lead in nats a participant, ± its SE. " + WINNERS,
            Table(leads, file="summary.csv"),
        ]
        contrast: list[Block] = [
            "The networks' population mean of zeta minus the people's, with its 95% interval. "
            "Freeing repeat keeps perseveration from passing for noise.",
            Table(self.contrast, formats={"ess": ".0f"}, file="contrast.csv"),
        ]
        return [
            Section("Weber fractions", fractions),
            Section("Noise or misfit", noise),
            Section("The paper's three models", models),
            Section("Population contrast", contrast if len(self.contrast) else []),
        ]

    def _cautions(self) -> list[str]:
        """Each group's own, without those that all groups get."""
        by_group = {key: cautions(fits) for key, fits in self.comparison.fits.items()}
        general = set.intersection(*map(set, by_group.values()))
        return [
            f"{group} ({protocol}): {text}"
            for (protocol, group), texts in by_group.items()
            for text in texts
            if text not in general
        ]


def weber_fractions(
    humans: Any = "prolific",
    out: PathLike | None = None,
    *,
    quick: bool = False,
    reading: Mapping[str, Any] | None = None,
    networks: PathLike | None = None,
    seed: int = 0,
    jobs: int | None = None,
    overwrite: bool = False,
    tell: Callable[[str], Any] = print,
) -> WeberFractions:
    """Train the paper's networks, and compare their Weber fractions with people's and the paper's.

    Args:
        humans: Anything that `read_trials` takes, or None for no people. If a named dataset
            cannot be had, the published figures stand alone.
        out: A folder for the tables, the figure and the report.
        quick: A smoke run with a few briefly trained networks and a few people.
        reading: Keywords for `read_trials`.
        networks: Where trained networks are kept and reused; `networks` in `out` by default.
        overwrite: Replace results in `out` that are of another seed or other people.
        tell: Takes the messages on the way.
    """
    require_networks()
    notes: list[str] = []
    people = read_people(humans, reading, notes, "The only human figures are the published ones.")
    for note in notes:
        tell(note)
    if people is not None:
        people = comparable_trials(people, notes)
        people = a_few(people) if quick else people
    study = Study.of(*([] if people is None else [people]), seed=seed, quick=quick)
    if out is not None:
        check_folder(out, _KIND, _FILES, study, overwrite)
        networks = networks or Path(out) / "networks"

    size: dict[str, Any] = _QUICK if quick else _FULL
    tell(f"Training 2 x {size['agents']} networks, then fitting.")
    trained = {
        name: train(task, noise=NOISE["bandit"], seed=seed, jobs=jobs, keep=networks, **size)
        for name, task in _TRAINING_TASKS.items()
    }
    games = _QUICK_GAMES if quick else _GAMES
    comparison = compare_networks(
        trained, people, games=games, quick=quick, seed=seed, jobs=jobs, keep=out
    )
    picture = Picture(
        network_fractions(_with_published(comparison), comparison.participants)[0],
        "Dots are individuals, bars medians and quartiles; hollow marks are published.",
    )
    notes += comparison.notes
    found = WeberFractions(
        comparison,
        trained,
        pictures={_FIGURE: picture},
        notes=tuple(notes),
        quick=quick,
        study=study,
    )
    if out is not None:
        found.save(out, overwrite)
    return found


def _with_published(comparison: NetworkComparison) -> pd.DataFrame:
    return pd.concat([comparison.table, PUBLISHED], ignore_index=True)
