"""Splitting fitted noise into bias and variance, by repeated blocks (Findling et al. 2019)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from weberfit.analysis.checks.agreement import SHARES, Agreement, Comparisons, agreement
from weberfit.analysis.checks.bias_share import GroupShare, group_share
from weberfit.analysis.tables import as_text, by_columns
from weberfit.datasets.reading import read_trials
from weberfit.datasets.repeats import RepeatedSequence, find_repeats, source_cells
from weberfit.datasets.trials import Trials
from weberfit.datasets.wording import listing
from weberfit.fitting.comparison.support import leading_model, noisy_models
from weberfit.fitting.fits import Fits, opened
from weberfit.fitting.model_notes import naming_notes, noise_caveats
from weberfit.fitting.pooling import Pool
from weberfit.fitting.replay import StudyReplay
from weberfit.fitting.setups import Setup
from weberfit.fitting.single import Fit
from weberfit.runtime.errors import WeberfitError
from weberfit.runtime.files.store import PathLike
from weberfit.runtime.jobs.runner import Jobs, Runner
from weberfit.runtime.jobs.threads import run_jobs
from weberfit.runtime.progress import unless_silenced

FILES = ("bias_variance.csv", "bias_variance_people.csv", "repeated_blocks.csv")

_PEOPLE = ("model", "trials", "observed", "all_variance", "all_bias")
_BLOCKS = ("block", "first_play", "arms")
_CURVE = ("share", "agreement")
_TAKEN = (*GroupShare._fields, *_PEOPLE, *_BLOCKS, *_CURVE)


@dataclass(frozen=True, repr=False)
class NoiseSplit:
    """How much of the fitted noise recurs when the same rewards are played again.

    Attributes:
        table: One row for each condition with repeats. `share` is the share of the noise's variance
            that is bias, with its standard error and 95% interval. `observed` is how often
            people's plays agree; `all_variance` and `all_bias` are the same for simulated players
            at shares of 0 and 1. `finding` is `within` those two, `above` or `below` them, or
            `unknown`, where the data cannot tell them apart.
        people: Each person's compared trials and agreement, observed and simulated.
        blocks: As from `repeated_blocks`.
        curves: The group's simulated agreement at each share.
        by: The conditions' column, if there is one.
        notes: Which model was used, and what else a reader should know.
    """

    table: pd.DataFrame
    people: pd.DataFrame
    blocks: pd.DataFrame
    curves: pd.DataFrame
    by: list[str]
    notes: tuple[str, ...]

    def tables(self) -> dict[str, pd.DataFrame]:
        """Its tables, by the names of their files."""
        return dict(zip(FILES, (self.table, self.people, self.blocks), strict=True))

    def __repr__(self) -> str:
        return "\n".join([as_text(self.table), *self.notes])


class _Person(NamedTuple):
    fit: Fit
    setup: Setup
    comparisons: Comparisons


def repeated_blocks(trials: Any) -> pd.DataFrame:
    """Find the blocks in which a person met the same rewards as in another.

    Returns one row for each such block, and none if there is no repeat. `first_play` is the block
    in which its rewards first came, and `arms` has that block's name for each arm: `1|0` is a swap.

    Args:
        trials: A trial table, or anything that `read_trials` takes.
    """
    trials = read_trials(trials)
    return _blocks_table(trials, find_repeats(trials), [])


def bias_and_variance(
    fits: Fits | PathLike, model: str | None = None, *, seed: int = 0, jobs: Jobs = None
) -> NoiseSplit:
    """Split the fitted noise into bias, which recurs on repeated blocks, and variance.

    Each person's fitted model plays their trials, with a share of its noise's variance common to
    the plays of a sequence. Returns the share at which it agrees with itself as the people do, as
    in `bias_and_variance("results").table`.

    Args:
        fits: The study, or its saved folder.
        model: A fitted model with noise, or a rival. By default each condition's best-supported
            model if that has noise, and otherwise `weber`.
    """
    fits = opened(fits)
    return split_noise(fits, find_repeats(fits.trials, fits.settings.by), model, seed, jobs)


def split_noise(
    fits: Fits, sequences: Sequence[RepeatedSequence], model: str | None, seed: int, jobs: Jobs
) -> NoiseSplit:
    """`bias_and_variance`, once the repeats have been sought."""
    if not sequences:
        across = fits.settings.by and find_repeats(fits.trials)
        raise WeberfitError(
            f"Blocks are repeated only across values of {fits.settings.by!r}, which were fitted "
            "apart. Fit them together, with vary for any parameter that differs."
            if across
            else "Nobody played the same sequence of rewards twice, as far as the recorded rewards "
            "can show. Bias and variance can be told apart only on repeated blocks."
        )
    conditions = {sequence.condition for sequence in sequences}
    models = {key: _model(fits, key, model) for key in fits.best_models if key in conditions}
    trials, people = fits.trials, _people(fits, sequences, models, jobs)
    sources = source_cells(sequences, len(trials), trials.arms)
    study = _same_on_every_play(trials, sources, seed)
    parts = [study.part(fits.group(person.fit), person.setup) for person in people]

    def measure(number: int) -> Agreement:
        fit, setup, comparisons = people[number]
        rows = fits.group(fit).rows
        choices, own = trials.arrays.choice[rows], comparisons.within(rows)
        return agreement(parts[number], choices, own, sources[rows], setup, fit, seed)

    bar = unless_silenced("Replaying repeated blocks")
    measured = run_jobs(measure, range(len(people)), Runner.of(jobs).jobs, bar)
    by = by_columns(fits.settings.by, _TAKEN)
    groups, each, curves = [], [], []
    for condition, name in models.items():
        label = [condition] * len(by)
        own = {
            person.fit.participant: found
            for person, found in zip(people, measured, strict=True)
            if person.fit.condition == condition
        }
        if not own:
            continue
        share, curve = group_share(list(own.values()))
        groups.append((*label, name, *share))
        curves += [(*label, *point) for point in zip(SHARES, curve, strict=True)]
        each += [
            (
                who,
                *label,
                name,
                found.trials,
                found.observed,
                *found.simulated[[0, -1]].mean(axis=1),
            )
            for who, found in own.items()
        ]
    return NoiseSplit(
        table=pd.DataFrame(groups, columns=[*by, "model", *GroupShare._fields]),
        people=pd.DataFrame(each, columns=["participant", *by, *_PEOPLE]),
        blocks=_blocks_table(trials, sequences, by),
        curves=pd.DataFrame(curves, columns=[*by, *_CURVE]),
        by=by,
        notes=(*naming_notes(fits, models), *noise_caveats(fits, models), *study.notes),
    )


def _model(fits: Fits, condition: str | None, named: str | None) -> str:
    noisy = noisy_models(fits.every_fit)
    if named is not None:
        if (name := fits.setup(named).name) not in noisy:
            others = f"Name one that has: {listing(sorted(noisy))}" if noisy else "Fit weber"
            raise WeberfitError(f"{name} has no fitted learning noise to split. {others}.")
        return name
    for name in fits.best_models[condition], "weber":
        if name in noisy:
            return name
    if not noisy:
        raise WeberfitError("No fitted model has learning noise to split. Fit weber too.")
    return leading_model([fit for fit in fits.every_fit if fit.model in noisy])


def _people(
    fits: Fits, sequences: Sequence[RepeatedSequence], models: dict[str | None, str], jobs: Jobs
) -> list[_Person]:
    """Those who have a fit, and choices to compare."""
    played: dict[tuple[str, str | None], list[RepeatedSequence]] = {}
    for sequence in sequences:
        played.setdefault((sequence.participant, sequence.condition), []).append(sequence)
    people = []
    for condition, name in models.items():
        each = [fit for fit in fits.of(name) if fit.condition == condition] or [
            fit for fit in fits.under(name, jobs).of(name) if fit.condition == condition
        ]
        for fit in _pooled(each, setup := fits.setup(name)):
            if own := played.get((fit.participant, condition)):
                people.append(_Person(fit, setup, Comparisons.of(own, fits.trials.arrays)))
    if not (people := [person for person in people if person.comparisons.rows.size]):
        raise WeberfitError(
            "Nobody with repeated blocks has both a fit and a free choice to compare. See the "
            "fits' status."
        )
    return people


def _pooled(each: Sequence[Fit], setup: Setup) -> list[Fit]:
    """The fits, reweighted from the prior to a population that is learned from them all.

    The prior expects more careless choices than most people make. On short data it would lower
    the simulated agreement of everybody alike, and so raise the share.
    """
    return list(map(Pool.of(each, setup).reweighted, each))


def _same_on_every_play(trials: Trials, sources: np.ndarray, seed: int) -> StudyReplay:
    """A replay in which any reward that one play recorded, or that was drawn, holds for all."""

    def shared(rewards: np.ndarray) -> np.ndarray:
        by_source, known = np.full(rewards.size, np.nan, rewards.dtype), ~np.isnan(rewards)
        by_source[sources[known]] = rewards[known]
        return by_source[sources]

    rewards = trials.to_units(shared(trials.known_rewards()))
    columns = {f"reward_{arm}": column for arm, column in enumerate(rewards.T)}
    study = StudyReplay.of(replace(trials, table=trials.table.assign(**columns)), seed)
    return replace(study, script=study.script._replace(rewards=shared(study.script.rewards)))


def _blocks_table(
    trials: Trials, sequences: Sequence[RepeatedSequence], by: list[str]
) -> pd.DataFrame:
    block = trials.table["block"].to_numpy()
    rows = [
        (
            sequence.participant,
            *[sequence.condition] * len(by),
            block[play.rows[0]],
            block[sequence.plays[0].rows[0]],
            "|".join(map(str, play.arms)),
        )
        for sequence in sequences
        for play in sequence.plays
    ]
    return pd.DataFrame(rows, columns=["participant", *by, *_BLOCKS])
