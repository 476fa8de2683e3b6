"""Simulated players take people's places in a study's trials, and are fitted as people are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from weberfit.datasets.trials import Group, TrialArrays, Trials
from weberfit.fitting.participant_data import ParticipantData, cut, has_numbers
from weberfit.fitting.setups import Setup
from weberfit.fitting.single import Fit
from weberfit.runtime.jobs.kinds import JobKind
from weberfit.runtime.jobs.runner import Jobs, Runner
from weberfit.simulators.models.parameter_index import index_parameters
from weberfit.simulators.playing import CommonNoise, Script, columns_to_replay, play, script_of
from weberfit.simulators.unrecorded import replayable

MOST_PLAYERS = 100_000


@dataclass(frozen=True)
class StudyReplay:
    """A study's trials with all offered arms' rewards. `notes` says so if some were drawn."""

    trials: Trials
    script: Script
    notes: tuple[str, ...] = ()
    _columns: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)

    @classmethod
    def of(cls, trials: Trials, seed: int) -> "StudyReplay":
        """These trials, ready to be played with their feedback, forced and missed trials."""
        trials, notes = replayable(trials, seed)
        return cls(trials, script_of(trials), notes)

    def part(self, group: Group, *setups: Setup) -> "ParticipantReplay":
        """A group's trials, with the columns that these models vary by."""
        columns: dict[str, np.ndarray] = {}
        for setup in setups:
            if setup.name not in self._columns:
                self._columns[setup.name] = columns_to_replay(setup.model, self.trials.table)
            columns |= self._columns[setup.name]
        return ParticipantReplay(
            *group[:2],
            Script(*(cut(array, group) for array in self.script)),
            {by: cut(text, group) for by, text in columns.items()},
        )


class ParticipantReplay(NamedTuple):
    """One person's trials in one condition, to be played without the rest of the study."""

    participant: str
    condition: str | None
    script: Script
    columns: dict[str, np.ndarray]

    def play(
        self,
        setup: Setup,
        parameters: Mapping[str, np.ndarray],
        rng: np.random.Generator,
        common: CommonNoise | None = None,
    ) -> TrialArrays:
        """Let players take these trials; choices and rewards are (players, rows).

        `parameters` has an entry a player for every parameter of the setup.
        """
        script, length = self.script, len(self.script.first)
        parameter_index = index_parameters(setup.model, self.columns, length)
        values = np.column_stack([parameters[name] for name in parameter_index.names])
        starts = np.zeros(len(values), int)
        choice = play(parameter_index, values, script, starts, starts + length, rng, common).choices
        return script.seen(choice.reshape(-1, length))

    def as_participants(self, played: TrialArrays) -> list[ParticipantData]:
        """The players that `play` returned, each to be fitted just as a person is."""
        players = zip(played.choice, played.reward, strict=True)
        return [
            ParticipantData(
                f"{self.participant} {number}",
                self.condition,
                replace(played, choice=choice, reward=reward),
                self.columns,
            )
            for number, (choice, reward) in enumerate(players)
        ]


class Refit(NamedTuple):
    """A simulated player's `Fit` without its draws, which would take more memory than all else."""

    model: str
    status: str
    log_evidence: float
    log_evidence_se: float
    particles: int
    ordered: bool
    parameters: Sequence[str]
    statistics: np.ndarray


def refit(
    pairs: Sequence[tuple[ParticipantData, Setup]],
    seed: int,
    precision: float | None,
    jobs: Jobs,
    label: str | None,
) -> list[Refit]:
    """Fit each player with the model beside it."""
    todo = [(*pair, seed, precision) for pair in pairs]
    results = Runner.of(jobs).run(JobKind("refits", _refit, has_numbers), todo, label)
    return [Refit(**result) for result in results]


def _refit(
    player: ParticipantData, setup: Setup, seed: int, precision: float | None
) -> dict[str, Any]:
    fit = player.fit(setup, seed, precision)
    return {name: getattr(fit, name) for name in Refit._fields}


def posterior_mean(fit: Fit | Refit, name: str) -> float:
    """A parameter's posterior mean; NaN if the fit has none."""
    return fit.statistics[fit.parameters.index(name), 0] if name in fit.parameters else np.nan


def posterior_players(
    setup: Setup, fit: Fit, count: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Every parameter for `count` players drawn from a fit's posterior.

    One that the setup fixes, or that applies to none of the fit's trials, takes its prior's median.
    """
    drawn = dict(zip(fit.parameters, fit.resampled(count, rng).T, strict=True))
    return {
        name: drawn[name]
        if name in drawn and not prior.fixed
        else np.full(count, prior.values(np.zeros(1))[0])
        for name, prior in setup.priors.items()
    }
