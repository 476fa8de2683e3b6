"""A first fit on a machine: this process compiles the filter, and helpers the other kernels.

A rehearsal goes through a stage of the work for one person, and its numbers are thrown away.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from weberfit.datasets.trials import Group, Trials
from weberfit.fitting.evidence.estimate import estimate_evidence
from weberfit.fitting.filter.likelihood import Estimates
from weberfit.fitting.filter.smoother import smooth
from weberfit.fitting.participant_data import ParticipantData
from weberfit.fitting.priors import Priors
from weberfit.fitting.replay import StudyReplay
from weberfit.fitting.setups import Setup, set_up_one
from weberfit.fitting.verdict import tasks
from weberfit.fitting.verdict.bases import base_models, built_in
from weberfit.fitting.verdict.decision import FEWEST_CHOICES, FEWEST_PEOPLE
from weberfit.runtime.compiled.lanes import WIDTH
from weberfit.runtime.errors import WeberfitError
from weberfit.runtime.jobs.helpers import Rehearsal, rehearsing
from weberfit.runtime.jobs.runner import Runner
from weberfit.runtime.jobs.threads import worker_count
from weberfit.runtime.seeds import generator
from weberfit.simulators.models.family import OPTIONS
from weberfit.simulators.models.family import model as find_model
from weberfit.simulators.models.model import Model
from weberfit.simulators.models.parameter_index import varying_columns

_MOST_TRIALS = 1000


@contextmanager
def rehearsed(
    trials: Trials, setups: Sequence[Setup], runner: Runner, verdict: bool = False
) -> Iterator[None]:
    """Within this, fit these models and reach any verdict. Kernels that they lack come sooner."""
    arms, wanted = trials.arms, []
    if runner.executor is None:
        wanted.append(Rehearsal(_sampling, (arms,)))
        if verdict and len(trials.participants) >= FEWEST_PEOPLE and len(trials) >= FEWEST_CHOICES:
            # The verdict takes these in the opposite order, so each works until they meet.
            wanted += [Rehearsal(work, (arms,)) for work in (_options, _doubles, _learning)]
    with rehearsing(wanted, lambda: _first_person(trials), runner.jobs) as helped:
        if helped:
            _compile_filter(_first_person(trials), setups[0])
        yield


def rehearsed_trajectories(
    trials: Trials, jobs: int | None, verdict: bool
) -> AbstractContextManager[Any]:
    """Within this, fit and then find trajectories. A `verdict` has first call on a spare core."""
    cores = max(worker_count(jobs) - verdict, 1)
    return rehearsing([Rehearsal(_smoothing, (trials.arms,))], lambda: _first_person(trials), cores)


def _first_person(trials: Trials) -> Trials:
    """The first who made a free choice."""
    is_free = (trials.arrays.choice >= 0) & ~trials.arrays.forced
    return trials.take(max(trials.groups(), key=lambda group: is_free[group.rows].any()).rows)


def _beginning(trials: Trials) -> Group:
    group = trials.groups()[0]
    return group._replace(rows=group.rows[:_MOST_TRIALS])


def _data(trials: Trials, setup: Setup, group: Group | None = None) -> ParticipantData:
    columns = varying_columns(setup.model, trials.table)
    return ParticipantData.of(group or _beginning(trials), trials.arrays, columns)


def _compile_filter(trials: Trials, setup: Setup) -> None:
    """It takes longest, so it does not wait for the rule."""
    with suppress(WeberfitError, MemoryError):  # which the fit will meet again, and report
        likelihood = _data(trials, setup, trials.groups()[0]).likelihood(setup)
        if likelihood.scored:
            model: Any = _Uncompiled(setup.model)
            index = replace(likelihood.parameter_index, model=model)
            replace(likelihood, parameter_index=index).filter().compile()


class _Uncompiled:
    """A model without its rule's machine code."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def compiled(self, arms: int, offers: int) -> tuple[int, np.ndarray]:
        return 0, np.zeros(2 * arms)


class _Bell:
    """A likelihood that needs no filter, for the sampler to work on."""

    trials, scored, rare_paths = range(100), 100, False

    def filter(self) -> "_Bell":
        return self

    def run(self, values: np.ndarray, particles: np.ndarray, rng: np.random.Generator) -> Estimates:
        heights = -50 * np.square(values - 0.1).sum(axis=1, keepdims=True)
        return Estimates(heights, np.full(len(values), 10.0), True)


def _sampling(trials: Trials, arms: int) -> None:
    setup = set_up_one(trials, find_model("weber"), Priors(), {})
    setup.model.compiled(arms)
    estimate_evidence(_Bell(), setup.space(setup.free), 0.1, generator(0, "rehearsal"))


def _smoothing(trials: Trials, arms: int) -> None:
    setup = set_up_one(trials, find_model("weber"), Priors(), {})
    values = setup.space(setup.free).values(np.zeros((WIDTH, len(setup.free))))
    smooth(_data(trials, setup).likelihood(setup), values, 2, generator(0, "rehearsal"))


def _options(trials: Trials, arms: int) -> None:
    for option in reversed(OPTIONS):
        with suppress(WeberfitError):
            base = built_in(trials, f"weber+{option}", {})
            _data(trials, base).likelihood(base).learners()


def _doubles(trials: Trials, arms: int) -> None:
    base = built_in(trials, "weber+lapse", {})
    parameters = {name: prior.values(np.zeros(1)) for name, prior in base.priors.items()}
    part = StudyReplay.of(trials, 0).part(_beginning(trials), base)
    part.play(base, parameters, generator(0, "rehearsal"))


def _learning(trials: Trials, arms: int) -> None:
    paper, *others = base_models(trials, {})
    for base in others:
        base.model.compiled(arms)
    tasks.learn_doubles([_data(trials, paper)], paper, 0)
