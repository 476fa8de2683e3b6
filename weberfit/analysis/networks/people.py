"""Networks beside people: one fitter for both, with the controls that a Weber fraction needs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from weberfit.analysis.checks.floor import Floor, noise_free_floor
from weberfit.datasets.notes import Note, level_of
from weberfit.datasets.reading import read_trials
from weberfit.datasets.trials import Trials
from weberfit.fitting.comparison.models import Comparison, compare_models
from weberfit.fitting.fits import Fits
from weberfit.fitting.status import Outcome
from weberfit.fitting.study import fit
from weberfit.fitting.verdict.judging import judge
from weberfit.fitting.verdict.sample import Work
from weberfit.rnn.population import Population
from weberfit.rnn.sessions import partial_blocks
from weberfit.runtime.errors import WeberfitError
from weberfit.runtime.files.store import PathLike
from weberfit.runtime.jobs.runner import Runner
from weberfit.simulators.models.family import PAPER_MODELS

if TYPE_CHECKING:
    from weberfit.fitting.population.results import Population as PopulationFit

OWN_TASK, PAPERS, YOKED = "own task", "paper protocol", "yoked"
HUMANS = "humans"
PAPERS_TASK = "drifting-binary"
BEST = 50

_NET_ZETA = {name: f"net_{name}" for name in ("zeta", "zeta_lo", "zeta_hi")}

Members = Mapping[tuple[str, str], pd.DataFrame]


@dataclass(frozen=True, eq=False, repr=False)
class NetworkComparison:
    """People and networks under the paper's three models, with each group's verdict on noise.

    Attributes:
        table: A row for each protocol and group, as `summary.csv`. `verdict` says whether the
            group is noisy, and `winner` only which of the three models fits it best.
        participants: A row for each member of those groups, as `participants.csv`.
        fits: The fits behind them with their verdicts, by protocol and group.
        contrast: The population fit of people and networks, or None without people.
        contrasted: The protocol of the networks in it: yoked, where the data allow that.
        notes: What a reader should know about how it was made.
    """

    table: pd.DataFrame
    participants: pd.DataFrame
    fits: dict[tuple[str, str], Fits]
    contrast: "PopulationFit | None"
    contrasted: str
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        shown = ["protocol", "group", "n", "verdict", "net_zeta", "zeta", "floor", "alpha"]
        return self.table[shown].to_string(index=False, na_rep="", float_format="{:.2f}".format)


def compare_networks(
    networks: Mapping[str, Population],
    humans: Any = None,
    *,
    games: int = 5,
    quick: bool = False,
    seed: int = 0,
    jobs: int | None = None,
    keep: PathLike | None = None,
) -> NetworkComparison:
    """Let networks play, fit them and people alike, and set their Weber fractions side by side.

    Each set of networks plays the paper's protocol, binary drifting bandits of 200 trials, and also
    the people's own schedules if both arms' rewards were recorded. It plays once as it is, and
    once with its noise knocked out. Every group gets the verdict that `fit` would give it.

    Args:
        networks: Trained networks by name.
        humans: Anything that `read_trials` takes. Only partial-feedback blocks are used.
        games: Games for each agent in the paper's protocol.
        quick: Make the population contrast a rough one, without `repeat`.
        keep: A folder that keeps finished fits, so that a second run need not repeat them.
    """
    if not networks or any(name == HUMANS or not isinstance(name, str) for name in networks):
        raise WeberfitError(f"Give networks by name, as {{'noisy': ...}}; {HUMANS!r} is taken.")
    notes: list[str] = []
    people = None if humans is None else comparable_trials(read_trials(humans), notes)
    yoke = people if people is not None and people.schedule() is not None else None
    if people is not None and yoke is None:
        notes.append(
            Note.warning(
                "the people's data lack the unchosen arm's rewards, so networks could not be "
                "yoked to them. A Weber fraction depends on the task, and the two played "
                "different ones."
            )
        )
    if yoke is not None and len(yoke.participants) > min(map(len, networks.values())):
        notes.append("People outnumber the agents, so a yoked agent counts once for each person.")
    played = {} if people is None else {(OWN_TASK, HUMANS): people}
    played |= dict(_play(networks, yoke, games, seed, jobs))

    fits, members, runner = {}, {}, Runner.of(jobs, keep=keep)
    for key, trials in played.items():
        fits[key] = _with_verdict(
            fit(trials, PAPER_MODELS, seed=seed, jobs=jobs, keep=keep), runner
        )
        floor = noise_free_floor(fits[key], "weber", players="weber", seed=seed, jobs=runner)
        notes += floor.notes
        members[key] = weber_fits(fits[key], floor)
        if key[1] == HUMANS and len(best := best_performers(trials, notes)):
            members[OWN_TASK, f"{HUMANS}, best {len(best)}"] = members[key].loc[best]

    contrasted, contrast = PAPERS if yoke is None else YOKED, None
    if people is not None:
        sets = {HUMANS: fits[OWN_TASK, HUMANS]} | {n: fits[contrasted, n] for n in networks}
        if contrasted == PAPERS and games > 1:
            # A group's mean needs no more, and filtering costs the square of the trials.
            sets |= {n: _first_games(fits[PAPERS, n], jobs) for n in networks}
            notes.append("The population contrast uses each agent's first game of 200 trials.")
        contrast = _contrast(sets, quick, seed, jobs)
        for fitted in filter(None, [contrast, contrast.with_repeat]):
            whose = f"(Population contrast, {fitted.model}.)"
            notes += [Note(f"{note} {whose}", level_of(note)) for note in fitted.notes]
    table, participants = group_tables(members).values()
    table = table.join(_verdicts(fits), on=["protocol", "group"])
    if short := sum(one.outcome != Outcome.OK for study in fits.values() for one in study.each):
        notes.append(
            Note.warning(f"{short} fits did not reach their precision; see the column all_ok.")
        )
    return NetworkComparison(
        table, participants, fits, contrast, contrasted, tuple(dict.fromkeys(notes))
    )


def comparable_trials(trials: Trials, notes: list[str]) -> Trials:
    """People's partial-feedback blocks, with a note if that leaves some out."""
    people = partial_blocks(trials)
    if len(people) < len(trials):
        notes.append(
            "Networks see only the chosen reward, so only the people's partial-feedback blocks "
            f"are used: {len(people):,} of {len(trials):,} trials."
        )
    return people


def _play(
    networks: Mapping[str, Population], yoke: Trials | None, games: int, seed: int, jobs: int | None
) -> Iterator[tuple[tuple[str, str], Trials]]:
    groups = {}
    for name, agents in networks.items():
        groups[name] = agents
        if (quiet := agents.knock_out()).perturbation != agents.perturbation:
            groups[f"{name}, knocked out"] = quiet
    for name, agents in groups.items():
        yield (PAPERS, name), agents.play(PAPERS_TASK, games, seed=seed, jobs=jobs)
    for name, agents in groups.items() if yoke is not None else ():
        yield (YOKED, name), agents.play(yoke=yoke, seed=seed, jobs=jobs)


def _with_verdict(fits: Fits, runner: Runner) -> Fits:
    """The default fit's verdict, without the named rivals, which nothing here would use."""
    verdict = judge(Work(fits.trials, fits.settings.seed, runner, "Learning"))
    return replace(fits, verdict=verdict.among(fits.each))


def _verdicts(fits: Mapping[tuple[str, str], Fits]) -> pd.DataFrame:
    tables = {key: own.verdict.table for key, own in fits.items() if own.verdict}
    table = pd.concat(tables).droplevel(-1).rename(columns=_NET_ZETA)
    return table.drop(columns=["model", "n"])


def _first_games(fits: Fits, jobs: int | None) -> Fits:
    """Fits of each agent's first game, under the verdict on all games."""
    first = fits.trials.take(fits.trials.table["block"].to_numpy() == 1)
    return replace(fit(first, "weber", seed=fits.settings.seed, jobs=jobs), verdict=fits.verdict)


def _contrast(sets: dict[str, Fits], quick: bool, seed: int, jobs: int | None) -> "PopulationFit":
    from weberfit.fitting.population.study import fit as fit_population

    return fit_population(sets, "weber", free_repeat=not quick, quick=quick, seed=seed, jobs=jobs)


def weber_fits(fits: Fits, floor: Floor | None = None) -> pd.DataFrame:
    """Each participant's evidences, Weber fit, and noise-free double's Weber fraction."""
    summary = fits.summary().set_index("participant")
    weber = summary[summary["model"] == "weber"]
    return pd.DataFrame(
        {
            "n_trials": weber["n_trials"],
            "all_ok": (summary["status"] == Outcome.OK).groupby("participant").all(),
            **fits.log_evidence().add_prefix("log_evidence_"),
            **weber.reindex(columns=["zeta_mean", "zeta_sd", "alpha_mean", "tau_mean"]),
            "zeta_floor": floor.table.set_index("participant")["floor"] if floor else float("nan"),
        },
        index=weber.index,
    )


def group_tables(members: Members) -> dict[str, pd.DataFrame]:
    """From `weber_fits` by protocol and group: a row for each group, and one for each member."""
    keys = ["protocol", "group"]
    rows = [dict(zip(keys, key, strict=True)) | _group_summary(own) for key, own in members.items()]
    everyone = pd.concat(members, names=keys).reset_index()
    return {"summary": pd.DataFrame(rows), "participants": everyone}


def compared(members: pd.DataFrame) -> Comparison:
    """The random-effects comparison of a group's `weber_fits`."""
    evidence = {model: members[f"log_evidence_{model}"] for model in PAPER_MODELS}
    return compare_models(pd.DataFrame(evidence), models=PAPER_MODELS)


def _group_summary(members: pd.DataFrame) -> dict[str, Any]:
    comparison = compared(members)
    selection = comparison.table.set_index("model")
    figures = {
        "n": int(members["zeta_mean"].count()),
        "n_trials": members["n_trials"].median(),
        **selection["frequency"].add_prefix("frequency_"),
        "winner": comparison.contests[None].winner or "none",
        "protected_exceedance": selection["protected_exceedance"].max(),
    }
    for rival in "exact", "white":
        lead = members["log_evidence_weber"] - members[f"log_evidence_{rival}"]
        figures |= {f"weber_minus_{rival}": lead.mean(), f"weber_minus_{rival}_se": lead.sem()}
    for name, column in {"zeta": "zeta_mean", "floor": "zeta_floor", "alpha": "alpha_mean"}.items():
        quartiles = members[column].quantile([0.5, 0.25, 0.75])
        figures |= dict(zip([name, f"{name}_q1", f"{name}_q3"], quartiles, strict=True))
    return figures | {"zeta_posterior_sd": members["zeta_sd"].median()}


def best_performers(people: Trials, notes: list[str]) -> list[str]:
    """The paper's best 50, with a note on how they were chosen; none if that is everyone."""
    if len(people.participants) <= BEST:
        notes.append(f"There are no more than {BEST} people, so the best {BEST} are all of them.")
        return []
    behaviour = people.behaviour().set_index("participant")
    measure = "mean_reward" if behaviour["excess_reward"].isna().any() else "excess_reward"
    notes.append(f"The best {BEST} people are those with the highest {measure.replace('_', ' ')}.")
    return list(behaviour[measure].nlargest(BEST).index)
