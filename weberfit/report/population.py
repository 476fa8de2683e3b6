"""The report of a population."""

from functools import partial

import numpy as np
import pandas as pd

from weberfit.datasets.notes import is_warning
from weberfit.fitting.group_parameters import WIDE_POSTERIOR
from weberfit.fitting.population.results import Population
from weberfit.fitting.population.sample import GROUP
from weberfit.plots import population as plots
from weberfit.report.cautions import is_simulated_name
from weberfit.report.page import (
    SMALL_PANEL,
    Block,
    Bullets,
    Caution,
    Lead,
    Page,
    Section,
    Table,
    picture,
)
from weberfit.runtime.files.store import PathLike
from weberfit.simulators.models.parameters import Role, base_name, parameter, slope_of

_MOST_PLOTS = 6
_FORMATS = {"ess": ",.0f", **dict.fromkeys(("mean", "sd", "lo", "hi"), "z#.3g")}


def write_population(population: Population, folder: PathLike, overwrite: bool = False) -> None:
    """Write a population's tables and draws with `report.html`."""
    people = population.draws["log_likelihood"].sizes["person"]
    subtitle = "; ".join(
        [f"{people:,} participants", population.model, *population.details["formulas"]]
    )
    page = Page("Population", population_sections(population), subtitle)
    population.save(folder, {"report.html": page.write}, overwrite)


def overview(population: Population) -> Section:
    """The tables and findings, for a terminal."""
    tables = [_terms(population, "population.csv"), Table(population.groups())]
    found, first = findings(population), len(population.earnings_notes)
    return Section(
        f"Population under {population.model}", [*found[:first], *tables, *found[first:]]
    )


def findings(population: Population) -> list[Block]:
    """The main results in sentences, after what the fits say of the model."""
    blocks = [_noted(note) for note in (*population.earnings_notes, *population.model_notes)]
    freed = population.with_repeat
    for row in _main_terms(population).itertuples():
        is_mean_slope = row.term == "mean" and slope_of(row.parameter)
        if is_mean_slope or row.term in population.effects(row.parameter):
            what = f"{'The mean slope' if is_mean_slope else f'{row.term} in'} {row.parameter}"
            text = f"{what}: {_quoted(population, row.parameter, row.term)}."
            if freed:
                text += f" With repeat freed: {_quoted(freed, row.parameter, row.term)}."
            blocks.append(Lead(text))
            if freed and _side(population, row.parameter, row.term) not in (
                0,
                _side(freed, row.parameter, row.term),
            ):
                blocks.append(
                    Caution(
                        f"{what} does not hold once a repetition bias is "
                        "allowed, so it may reflect perseveration and not noise."
                    )
                )
        elif row.term in ("mean", "sd"):
            noun = "mean" if row.term == "mean" else "SD"
            interval = f"{row.mean:.3g} [{row.lo:.3g}, {row.hi:.3g}]"
            text = f"the population {noun} of {row.parameter} is {interval}."
            blocks.append(Lead(f"Under {population.model}, {text}"))
    names = population.details["labels"]["participant"]
    if count := sum(map(is_simulated_name, names)):
        blocks.append(f"{count:,} of the {len(names):,} fits are of simulated players.")
    groups = population.groups()
    vague = groups[groups["posterior_sd"] > WIDE_POSTERIOR * groups["prior_sd"]]
    for name, part in vague.groupby("parameter", sort=False):
        blocks.append(
            Caution(
                f"One person's data say little about {name} ({', '.join(part['level'])}): the "
                "typical separate posterior is nearly as wide as the prior, so the separate "
                "estimates and their median mostly reflect that prior."
            )
        )
    for one, ending in (population, ""), (freed, " (With repeat freed.)"):
        notes = [note for note in one.notes if note not in one.model_notes] if one else []
        blocks += [_noted(note, ending) for note in notes]
    return blocks


def _main_terms(population: Population) -> pd.DataFrame:
    """Those of zeta and slopes, or without zeta all; but no noise that the verdict denies."""
    table = population.summary()
    table = table[[not _rests_on_chance(population, term) for term in table["term"]]]
    names = table["parameter"].map(lambda name: base_name(slope_of(name) or name))
    if not all(population.noise_may_lead):
        is_noise = names.map(lambda name: parameter(name).role is Role.NOISE)
        # A difference from a condition that has noise is a finding, but a mean over both is none.
        is_effect = [row.term in population.effects(row.parameter) for row in table.itertuples()]
        table = table[~is_noise | (np.array(is_effect) & population.noise_holds)]
    is_zeta = table["parameter"].map(base_name) == "zeta"
    return table[is_zeta | table["parameter"].map(slope_of).notna()] if is_zeta.any() else table


def _rests_on_chance(population: Population, term: str) -> bool:
    """Whether a term compares a set that is at chance. All are compared with the first."""
    sets, failing = list(population.details.get("earnings", ())), population.at_chance
    return any(f"{GROUP}[{name}]" in term for name in sets if {name, sets[0]} & {*failing})


def _noted(note: str, ending: str = "") -> Block:
    return Caution(note + ending) if is_warning(note) else note + ending


def population_sections(population: Population) -> list[Section]:
    """What was found, for whom, and how far the sampling can be trusted."""
    shrunken = [partial(plots.shrinkage, population, name) for name in population.parameters]
    freed = population.with_repeat
    return [
        Section("Findings", findings(population)),
        Section("Groups and effects", _groups(population)),
        Section("Means, spreads and effects", [_terms(population, "population.csv")]),
        Section(
            "With repeat freed", [_terms(freed, "population_with_repeat.csv")] if freed else []
        ),
        Section(
            "Individuals",
            [
                *picture(shrunken, "Shrunken estimates borrow from the population.", SMALL_PANEL),
                Table(population.individuals(), "Posterior means.", file="individuals.csv"),
            ],
        ),
        Section("Method", _method(population)),
    ]


def _quoted(population: Population, parameter: str, term: str) -> str:
    row = population.summary().set_index(["parameter", "term"]).loc[(parameter, term)]
    above = np.mean(population.term(parameter, term) > 0)
    chance = "over 0.99" if above > 0.99 else "under 0.01" if above < 0.01 else f"{above:.2f}"
    return (
        f"{row['mean']:+.3g} [{row['lo']:.3g}, {row['hi']:.3g}], positive with probability {chance}"
    )


def _side(population: Population, parameter: str, term: str) -> int:
    row = population.summary().set_index(["parameter", "term"]).loc[(parameter, term)]
    return int(row["lo"] > 0) - int(row["hi"] < 0)


def _groups(population: Population) -> list[Block]:
    blocks: list[Block] = []
    names = dict.fromkeys(population.summary()["parameter"])
    variables = list(dict.fromkeys(name for name, _ in population.levels() if name)) or [""]
    for name in sorted(
        names, key=lambda name: (base_name(name) == "zeta") != population.noise_holds
    ):
        own = variables if name in population.parameters else []
        shown = [partial(plots.population_groups, population, name, variable) for variable in own]
        shown += [
            partial(plots.population_difference, population, name, term)
            for term in population.effects(name)
        ]
        caption = (
            f"{name}: dots are separate estimates, and bars under a posterior its 95% interval."
        )
        blocks += picture(shown[:_MOST_PLOTS], caption) if shown else []
    caption = (
        "Median and quartiles of the separate estimates. These lean towards the prior, the more so "
        "the nearer the typical posterior_sd is to prior_sd."
    )
    return [*blocks, Table(population.groups(), caption, file="groups.csv")]


def _terms(population: Population, file: str) -> Table:
    caption = (
        "In each parameter's own units, with central 95% intervals. name[level] is the difference "
        "from the first level, a number's term the slope for one unit, and correlation that of a "
        "person's true values across conditions."
    )
    return Table(population.summary(), caption, _FORMATS, file)


def _method(population: Population) -> list[Block]:
    table, details = population.summary(), population.details
    chains, draws = (population.draws["posterior"].sizes[axis] for axis in ("chain", "draw"))
    priors = ", ".join(f"{name} {text}" for name, text in details["priors"].items())
    versions = ", ".join(" ".join(pair) for pair in details["versions"].items())
    lines = [
        f"Each parameter is normal in the population, on the probit scale of its prior ({priors}).",
        "Coefficients have Normal(0, 1) priors, spreads exponential ones with mean 0.5, and "
        "correlations uniform ones from 0 to 1.",
        f"{chains} chains of {draws:,} draws: R-hat at most {table['r_hat'].max():.3f}, ESS at "
        f"least {table['ess'].min():,.0f}, {population.divergences} divergences.",
        f"Seed {details['seed']}; {versions}.",
    ]
    return [Bullets(lines)]
