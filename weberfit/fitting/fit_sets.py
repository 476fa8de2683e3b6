"""Running a study's fits: every person under every model, and then the rivals."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from weberfit.datasets.trials import Group, Trials
from weberfit.fitting.comparison.rivals import (
    best_rules,
    compare_rules,
    distinct_rules,
    weber_version,
)
from weberfit.fitting.participant_data import FITTING, ParticipantData, as_fit, as_result
from weberfit.fitting.priors import Priors, preset_prior
from weberfit.fitting.saving import FitSet, saved_fits
from weberfit.fitting.setups import Setup, set_up_one
from weberfit.fitting.single import STATISTICS, Fit
from weberfit.runtime.errors import WeberfitError
from weberfit.runtime.jobs.kinds import Job, JobKind
from weberfit.runtime.jobs.runner import Jobs, Runner
from weberfit.runtime.seeds import stream_key
from weberfit.simulators.models.family import model as find_model
from weberfit.simulators.models.parameter_index import varying_columns
from weberfit.simulators.models.parameters import base_name

_RESULT_COLUMN = re.compile(
    "participant|model|status|n_trials|log_evidence(_se)?|ess|same_verdict|.*_(mean|sd|lo|hi)"
    "|row|(p_)?choice|(predicted_|exact_)?(value|error|noise)_[0-9]+|non_greedy"
    "|(share_)?from_noise|(predicted_)?chosen_(value|error)"
)


@dataclass(frozen=True)
class FitSettings:
    """What a study's numbers depend on, besides its trials and models."""

    by: str | None = None
    preset: str = "default"
    precision: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.precision is not None:
            if not (isinstance(self.precision, Real) and 0 < self.precision < math.inf):
                raise WeberfitError(
                    f"precision must be a positive number of nats, not {self.precision!r}."
                )
            object.__setattr__(self, "precision", float(self.precision))
        if not isinstance(self.by, str | None):
            raise WeberfitError(
                f"by takes the name of one column, not {self.by!r}. To split by several, join "
                "them into one."
            )
        if _RESULT_COLUMN.fullmatch(str(self.by)):
            raise WeberfitError(
                f"Results use column names like {self.by!r} themselves. Rename yours to fit by it."
            )
        stream_key(self.seed)
        object.__setattr__(self, "seed", int(self.seed))


@dataclass(frozen=True)
class Fitter:
    """Fits models to one table. `label` names the progress bar; without it there is none."""

    trials: Trials
    settings: FitSettings
    jobs: Jobs = None
    label: str | None = None

    def fit(self, setups: Sequence[Setup], groups: Sequence[Group] | None = None) -> FitSet:
        """Fit models whose priors are settled, to all groups of rows or to those given."""
        groups = self.trials.groups(self.settings.by) if groups is None else groups
        return self._run([(group, setup) for group in groups for setup in setups], self.label)

    def rivals(self, named: FitSet, priors: Priors, vary: Mapping[str, str]) -> FitSet:
        """The noise-free rules, and then the Weber version of each condition's best one."""
        trials, by = self.trials, self.settings.by
        groups = trials.groups(by)

        def run(wanted: Mapping[str | None, Sequence[str]], step: str) -> FitSet:
            names = {name for names in wanted.values() for name in names} - {*named.setups}
            setups = {name: set_up_one(trials, find_model(name), priors, vary) for name in names}
            pairs = [
                (group, setups[name])
                for group in groups
                for name in wanted[group.condition]
                if name in names
            ]
            return self._run(pairs, self.label and f"{self.label}: {step}")

        rules = run(distinct_rules(trials, groups), "noise-free rules")
        best = best_rules(compare_rules(evidence_table(named.each + rules.each, by), by))
        wanted = {condition: [weber_version(rule)] for condition, rule in best.items()}
        noisy = run(wanted, "the best with noise")
        return FitSet(
            rules.setups | noisy.setups, rules.each + noisy.each, rules.job_keys | noisy.job_keys
        )

    def refit(self, sets: Sequence[FitSet], old: str) -> list[FitSet]:
        """Fit again, with this preset's priors wherever the sets had the `old` preset's."""
        new = self.settings.preset

        def swapped(setup: Setup) -> Setup:
            changes = {
                name: changed
                for name, prior in setup.priors.items()
                if prior == preset_prior(old, base_name(name))
                and (changed := preset_prior(new, base_name(name)))
            }
            return replace(setup, priors=setup.priors | changes)

        again = self.fit(list(map(swapped, sets[0].setups.values())))
        if len(sets) == 1:
            return [again]
        setups = [swapped(setup) for part in sets for setup in part.setups.values()]
        priors = {name: prior for setup in setups for name, prior in setup.priors.items()}
        vary = {name: column for setup in setups for name, column in setup.vary.items()}
        return [again, self.rivals(again, Priors(new, **priors), vary)]

    def _run(self, pairs: Sequence[tuple[Group, Setup]], label: str | None) -> FitSet:
        setups, table = {setup.name: setup for _, setup in pairs}, self.trials.table
        columns = {name: varying_columns(setup.model, table) for name, setup in setups.items()}
        # Models share a person's data, which is then hashed once.
        data: dict[tuple[Any, ...], ParticipantData] = {}
        todo = []
        for group, setup in pairs:
            if (whose := (*group[:2], *columns[setup.name])) not in data:
                data[whose] = ParticipantData.of(group, self.trials.arrays, columns[setup.name])
            data[whose].check_precision(setup, self.settings.precision)
            todo.append((data[whose], setup, self.settings.seed, self.settings.precision))
        return run_fits(FITTING, todo, setups, Runner.of(self.jobs), label)


def run_fits(
    kind: JobKind, todo: Sequence[Job], setups: dict[str, Setup], runner: Runner, label: str | None
) -> FitSet:
    """The fits that these jobs make, or that the runner's folder holds already."""
    results, keys = runner.run_keyed(kind, todo, label, partial(_saved_results, runner.keep))
    each = tuple(map(as_fit, results))
    job_keys = {key: fit for key, fit in zip(keys, each, strict=False) if not fit.failed}
    return FitSet(setups, each, job_keys)


def evidence_table(each: Sequence[Fit], by: str | None) -> pd.DataFrame:
    """The columns of `fits.csv` that are not about parameters."""
    whose = {"participant": "participant"} | ({by: "condition"} if by else {})
    plain = "model", "status", "n_trials", "log_evidence", "log_evidence_se", "ess"
    columns = whose | {name: name for name in plain}
    return pd.DataFrame(
        {key: [getattr(fit, name) for fit in each] for key, name in columns.items()}
    )


def statistics_table(each: Sequence[Fit], setups: Collection[Setup]) -> pd.DataFrame:
    """The other columns of `fits.csv`."""
    names = list(dict.fromkeys(name for setup in setups for name in setup.free))
    numbers = np.full((len(each), len(names), len(STATISTICS)), np.nan)
    for row, fit in zip(numbers, each, strict=True):
        row[[names.index(name) for name in fit.parameters]] = fit.statistics
    headers = [f"{name}_{statistic}" for name in names for statistic in STATISTICS]
    return pd.DataFrame(numbers.reshape(len(numbers), len(headers)), columns=headers)


def _saved_results(folder: Any, keys: Collection[str]) -> dict[str, Any]:
    return {key: as_result(fit) for key, fit in saved_fits(folder, keys).items()}
