"""Posterior predictive checks: do the fitted models behave as the people did?"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from weberfit.analysis.checks.best_arms import BestArms
from weberfit.analysis.checks.curves import CURVES, Curves
from weberfit.analysis.checks.held_out import compare_held_out
from weberfit.analysis.checks.measures import MEASURES
from weberfit.analysis.checks.single import CHECKING, FitToCheck, OwnStatistics, Statistic
from weberfit.analysis.tables import as_text, by_columns, correlation, parts
from weberfit.datasets.wording import listing
from weberfit.fitting.fits import Fits, opened
from weberfit.fitting.model_notes import best_model_notes
from weberfit.fitting.participant_data import cut
from weberfit.fitting.replay import StudyReplay
from weberfit.fitting.single import INTERVAL, Fit
from weberfit.runtime.errors import WeberfitError, check_count
from weberfit.runtime.files.store import PathLike
from weberfit.runtime.jobs.runner import Jobs, Runner
from weberfit.simulators.unrecorded import recorded_rewards

MOST_REPLAYS = 10_000

_TIE = 1e-4
_OURS = {*CURVES, *(name for name, _ in MEASURES)}
_SUMMARY = (
    *("measure", "level", "n", "observed", "observed_se", "predicted", "lo", "hi", "outside"),
    "correlation",
)
_COLUMNS = (
    *_SUMMARY,
    *("method", "block", "log_score", "log_score_se", "refitted", "difference", "difference_se"),
    *("monte_carlo_se", "p_choice", "p_chance"),
)


@dataclass(frozen=True, repr=False)
class Checks:
    """What `predictive_checks` found.

    Attributes:
        table: For each fit and measure, the person's value, and the mean and central 95% of
            the predictions. `method` is `replay` or `one-step-ahead`.
        summary: The same for the group's mean, with the share of people `outside` their own
            interval and the `correlation` of observed and predicted across people.
        held_out: Each block's log score given the person's other blocks, with its Monte Carlo
            error and `p_chance`, what guessing gives a choice; None if nothing was held out.
        by: The conditions' column, if there is one.
        model_notes: Which model the fits support best.
    """

    table: pd.DataFrame
    summary: pd.DataFrame
    held_out: pd.DataFrame | None
    by: list[str]
    notes: tuple[str, ...]
    model_notes: tuple[str, ...] = ()

    @cached_property
    def held_out_summary(self) -> pd.DataFrame:
        """Each model's summed score, and its difference from the best model's.

        `difference_se` is the standard error over people, `monte_carlo_se` an upper bound on
        the sum's own, and `p_choice` the geometric mean probability of a held-out choice.
        """
        return compare_held_out(self.scores(), self.by)

    def scores(self) -> pd.DataFrame:
        """`held_out`, or an error if it was not asked for."""
        if self.held_out is None:
            raise WeberfitError(
                "No blocks were held out. That takes held_out=True, and a model that carries no "
                "values across blocks."
            )
        return self.held_out

    @property
    def statistics(self) -> list[str]:
        """The names of the user's own measures."""
        return [name for name in self.summary["measure"].unique() if name not in _OURS]

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables, by the names of their files."""
        tables = {"checks.csv": self.table, "checks_summary.csv": self.summary}
        return tables if self.held_out is None else tables | {"held_out.csv": self.held_out}

    def __repr__(self) -> str:
        rates = single_numbers(self.summary)
        shown = [rates[[*self.by, "model", "measure", "observed", "predicted", "lo", "hi"]]]
        shown += [] if self.held_out is None else [self.held_out_summary]
        texts = [as_text(table) for table in shown if len(table)]
        return "\n\n".join([*texts, *self.model_notes, *self.notes])


def single_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the measures that are no point of a curve."""
    return table[(table["level"] == 0) & ~table["measure"].isin(CURVES)]


def predictive_checks(
    fits: Fits | PathLike,
    models: str | Sequence[str] | None = None,
    *,
    replays: int = 200,
    one_step: bool = False,
    held_out: bool = True,
    statistic: Statistic | Mapping[str, Statistic] | None = None,
    best: str | None = None,
    seed: int = 0,
    jobs: Jobs = None,
    progress: bool = True,
) -> Checks:
    """Replay each person's trials with draws from their posterior, and hold out each block.

    Args:
        fits: The study, or its saved folder.
        models: Any of its models, the rivals too. By default they are the named ones and the
            best-supported ones.
        replays: Of each person under each model.
        one_step: Predict each choice from the person's own earlier trials, as is done anyway
            wherever the unchosen arms' rewards were not recorded.
        held_out: Whether to score each block given the others, which takes most of the time.
        statistic: A function from one player's trial table to a number, or several by name. In
            a replay's table, `choice`, `reward` and `correct` are the simulated player's.
        best: A column that holds each trial's best arm, numbered from 0. Without it, the
            `correct` column or the recorded rewards say which that is.
    """
    fits = opened(fits)
    check_count("replays", replays, MOST_REPLAYS)
    names = [setup.model.name for setup in fits.chosen(models)]
    each = [fit for name in names for fit in fits.under(name, jobs, progress).of(name)]
    if not each:
        raise WeberfitError("Every fit failed, so there is nothing to check. See their status.")
    trials, arrays, functions = fits.trials, fits.trials.arrays, _by_name(statistic)
    rewards = recorded_rewards(trials)
    best_arms = BestArms.of(trials, rewards, best)
    curves = Curves.of(arrays, best_arms)
    unrecorded = (np.isnan(rewards) & arrays.offered).any(axis=1) & ~np.isnan(arrays.reward)
    stepped = [one_step or bool(unrecorded[fits.group(fit).rows].any()) for fit in each]
    study = StudyReplay.of(trials, seed) if functions or not all(stepped) else None
    payable = recorded_rewards(study.trials) if study and functions else rewards
    linked = [name for name in names if held_out and fits.setup(name).model.carries]

    todo = []
    for fit, is_stepped in zip(each, stepped, strict=True):
        group, setup, statistics = fits.group(fit), fits.setup(fit.model), None
        if functions:
            table = trials.table.iloc[group.rows].reset_index(drop=True)
            statistics = OwnStatistics(functions, table, cut(payable, group))
        person = FitToCheck(
            fits.participant_data(fit),
            setup,
            fit,
            replay=study.part(group, setup) if study and (functions or not is_stepped) else None,
            one_step=is_stepped,
            rewards=cut(rewards, group),
            best=best_arms._replace(credit=cut(best_arms.credit, group)),
            curves=curves.of_group(group),
            statistics=statistics,
        )
        scored = held_out and fit.model not in linked
        todo.append((person, fits.settings.seed, fits.settings.precision, replays, scored, seed))
    label = "Checking" if progress else None
    found, blocks = zip(*Runner.of(jobs).run(CHECKING, todo, label), strict=True)
    by = by_columns(fits.settings.by, _COLUMNS)
    labels = pd.DataFrame(
        [(fit.participant, *[fit.condition][: len(by)], fit.model) for fit in each],
        columns=["participant", *by, "model"],
    )
    scores = _block_table(fits, each, labels, blocks) if any(blocks) else None
    labels["method"] = np.where(stepped, "one-step-ahead", "replay")
    measures = [*MEASURES, *curves.points, *((name, 0) for name in functions)]
    table, summary = _compare(labels, np.array(found), measures, by)
    table.loc[table["measure"].isin(functions), "method"] = "replay"
    notes = [*_notes(labels, table, scores, by, one_step), *(best_arms.notes if len(table) else ())]
    if study and functions:
        notes += [f"Your statistics were replayed. {note}" for note in study.notes]
    if linked:
        notes.append(f"Values carry across blocks in {listing(linked)}, so none was held out.")
    return Checks(table, summary, scores, by, tuple(notes), tuple(best_model_notes(fits)))


def _by_name(statistic: Any) -> dict[str, Statistic]:
    if callable(statistic):
        name = getattr(statistic, "__name__", "")
        statistic = {name if name.isidentifier() else "statistic": statistic}
    functions = {} if statistic is None else statistic
    if not isinstance(functions, Mapping) or not all(map(callable, functions.values())):
        raise WeberfitError("statistic is a function of a trial table, or a dict of them by name.")
    if taken := functions.keys() & _OURS:
        raise WeberfitError(
            f"{min(taken)!r} is a built-in measure. Give your function another name, as in "
            f"statistic={{'my_{min(taken)}': function}}."
        )
    return {str(name): function for name, function in functions.items()}


def _compare(
    labels: pd.DataFrame, found: np.ndarray, measures: Sequence[tuple[str, int]], by: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables of people and of groups, from (fits, 1 + replays, measures)."""
    observed, replays = found[:, 0].astype(float), found[:, 1:]
    predicted, lo, hi = _mean_and_interval(replays)
    # The user's statistics come in any units.
    tie = np.where([name in _OURS for name, _ in measures], _TIE, 1e-9 * abs(observed))
    outside = (observed < lo - tie) | (observed > hi + tie)
    counts = ~np.isnan(observed + predicted)
    fit, which = np.nonzero(counts)
    numbers = {"observed": observed, "predicted": predicted, "lo": lo, "hi": hi, "outside": outside}
    names = pd.DataFrame(measures, columns=["measure", "level"])
    table = labels.iloc[fit].assign(
        **{name: column.to_numpy()[which] for name, column in names.items()},
        **{name: values[counts] for name, values in numbers.items()},
    )

    rows: list[dict[str, Any]] = []
    for group, part in parts(labels, [*by, "model"]):
        for place, (name, level) in enumerate(measures):
            who = part.index.to_numpy()[counts[part.index, place]]
            if not len(who):
                continue
            seen, expected, each = (
                observed[who, place],
                predicted[who, place],
                replays[who, :, place],
            )
            means = np.where(np.isnan(each), expected[:, None], each).mean(axis=0)
            row = {
                "measure": name,
                "level": level,
                "n": len(who),
                "observed": seen.mean(),
                "observed_se": seen.std() / math.sqrt(len(who) - 1) if len(who) > 1 else np.nan,
                "predicted": expected.mean(),
                **dict(zip(("lo", "hi"), np.quantile(means, INTERVAL), strict=True)),
                "outside": outside[who, place].mean(),
                "correlation": correlation(seen, expected),
            }
            rows.append(group | row)
    return table.reset_index(drop=True), pd.DataFrame(rows, columns=[*by, "model", *_SUMMARY])


def _mean_and_interval(replays: np.ndarray) -> tuple[np.ndarray, ...]:
    """Along axis 1, without the NaNs, which sorting puts last. `np.nanquantile` loops in Python."""
    ordered, count = np.sort(replays, axis=1), (~np.isnan(replays)).sum(axis=1)
    with np.errstate(invalid="ignore"):
        mean = np.nansum(ordered, axis=1, dtype=float) / count
    tail = np.maximum(INTERVAL[0] * (count + 1) - 1, 0).astype(int)
    ends = (np.take_along_axis(ordered, at[:, None], 1)[:, 0] for at in (tail, count - 1 - tail))
    return mean, *(end.astype(float) for end in ends)


def _block_table(
    fits: Fits, each: Sequence[Fit], labels: pd.DataFrame, blocks: Sequence[dict[str, np.ndarray]]
) -> pd.DataFrame:
    scored = [place for place, own in enumerate(blocks) if own]
    names = [name for name in blocks[scored[0]] if name != "row"]
    columns = {name: np.concatenate([blocks[at][name] for at in scored]) for name in names}
    starts = [fits.group(each[at]).rows[blocks[at]["row"]] for at in scored]
    table = labels.iloc[np.repeat(scored, list(map(len, starts)))]
    arrays, rows = fits.trials.arrays, np.concatenate(starts)
    block, free = arrays.first.cumsum(), (arrays.choice >= 0) & ~arrays.forced
    guessing = np.bincount(block, -np.log(arrays.offered.sum(axis=1)) * free)[block[rows]]
    columns["p_chance"] = np.exp(guessing / columns["n_trials"])
    block = fits.trials.table["block"].to_numpy()[rows]
    return table.assign(block=block, **columns).reset_index(drop=True)


def _notes(
    labels: pd.DataFrame,
    table: pd.DataFrame,
    scores: pd.DataFrame | None,
    by: list[str],
    asked: bool,
) -> tuple[str, ...]:
    notes, everyone = [], labels["participant"].nunique()
    whose = ["participant", *by]
    switching = table.loc[table["measure"] == "switch_rate", whose]
    lacking = ~labels.set_index(whose).index.isin(switching.set_index(whose).index)
    if people := labels.loc[lacking, "participant"].nunique():
        notes.append(
            f"For {people} of {everyone} people{' in some condition' * bool(by)}, no free choice "
            "follows another of its offer within a block, so there is nothing to check"
            f"{'' if table.empty else ' of their staying and switching'}."
        )
    one_step = labels.loc[labels["method"] != "replay", "participant"]
    if len(table) and (people := one_step.nunique()):
        why = "" if asked else f"Unchosen rewards are missing for {people} of {everyone} people. "
        notes.append(
            f"{why}The predictions are one step ahead: each choice is predicted from the person's "
            "own earlier trials. That is an easier test than a replay, and gives no accuracy "
            "without a correct column or all arms' rewards."
        )
    if scores is not None:
        alone = ~scores.duplicated(["participant", *by, "model"], keep=False)
        if people := scores.loc[alone, "participant"].nunique():
            notes.append(
                f"{people} of {everyone} people have a single block. With nothing else to learn "
                "from, its held-out score is the log evidence, which rests on the prior."
            )
        if failed := scores["log_score"].isna().sum():
            notes.append(f"{failed} held-out fits failed; no model's sum counts those blocks.")
    return tuple(notes)
