"""One fit as a job that needs nothing else of its study, so that it can be kept or sent away."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from weberfit.datasets.trials import Group, TrialArrays
from weberfit.fitting.evidence.long_data import is_long_and_noisy
from weberfit.fitting.evidence.precision import is_out_of_reach, out_of_reach
from weberfit.fitting.filter.likelihood import Likelihood
from weberfit.fitting.setups import Setup
from weberfit.fitting.single import Fit, fit_one
from weberfit.fitting.status import Outcome, Status
from weberfit.runtime.jobs.kinds import JobKind

_FIELDS = [field.name for field in fields(Fit)]


class ParticipantData(NamedTuple):
    """One person's trials in one condition, with the columns that parameters vary by."""

    participant: str
    condition: str | None
    arrays: TrialArrays
    columns: dict[str, np.ndarray]

    @classmethod
    def of(
        cls, group: Group, arrays: TrialArrays, columns: Mapping[str, np.ndarray]
    ) -> "ParticipantData":
        """Cut a group's rows from a study's arrays and `varying_columns`."""
        own = TrialArrays(*(cut(array, group) for array in vars(arrays).values()))
        return cls(*group[:2], own, {by: cut(text, group) for by, text in columns.items()})

    @property
    def group(self) -> Group:
        """The person, with rows that count from 0."""
        return Group(self.participant, self.condition, np.arange(len(self.arrays.choice)))

    def likelihood(self, setup: Setup) -> Likelihood:
        """Of these choices under a model."""
        return Likelihood.of(setup.model, self.arrays, self.group.rows, self.columns)

    def fit(self, setup: Setup, seed: int, precision: float | None) -> Fit:
        """Fit a model to these choices."""
        return fit_one(self.group, setup, self.likelihood(setup), seed, precision)

    def check_precision(self, setup: Setup, precision: float | None) -> None:
        """Refuse one that would take hours."""
        if precision and is_out_of_reach(precision, length := len(self.arrays.choice)):
            likelihood = self.likelihood(setup)
            if is_long_and_noisy(likelihood, setup.space(likelihood.parameter_index.names)):
                raise out_of_reach(precision, length, self.participant)

    def __essence__(self) -> tuple[Any, ...]:
        return self.participant, self.condition, *vars(self.arrays).values(), *self.columns.items()


def cut(array: np.ndarray, group: Group) -> np.ndarray:
    """A group's rows: a view, which takes no memory, unless they are scattered."""
    first, last = group.rows[0], group.rows[-1]
    return array[first : last + 1] if last - first + 1 == len(group.rows) else array[group.rows]


def as_result(fit: Fit) -> dict[str, Any]:
    """A fit in the form that is kept, with its statistics, which workers can share out."""
    return {name: getattr(fit, name) for name in (*_FIELDS, "statistics")}


def as_fit(result: Mapping[str, Any]) -> Fit:
    """The reverse of `as_result`."""
    given = {name: result[name] for name in _FIELDS}
    given["parameters"] = tuple(given["parameters"])
    fit = Fit(**given)
    vars(fit)["statistics"] = result["statistics"]
    return fit


def has_numbers(result: Mapping[str, Any]) -> bool:
    """A failed fit is tried again, since it may only have lacked memory."""
    return Status.read(result["status"]).outcome is not Outcome.FAILED


def _fit(data: ParticipantData, setup: Setup, seed: int, precision: float | None) -> dict[str, Any]:
    fit = data.fit(setup, seed, precision)
    # Laid out as after loading, since the order of a sum over the draws shows in its last bit.
    return as_result(replace(fit, draws=np.ascontiguousarray(fit.draws)))


FITTING = JobKind("fits", _fit, has_numbers)
