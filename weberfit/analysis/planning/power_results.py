"""What a power analysis found: its tables, and the power at any number of participants."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, stats

from weberfit.analysis.planning.effects import Effect
from weberfit.analysis.tables import as_text
from weberfit.datasets.wording import listing
from weberfit.runtime.errors import WeberfitError
from weberfit.runtime.files.store import Content, PathLike, save_folder
from weberfit.runtime.files.studies import Study

KIND, FORMAT_VERSION = "a power analysis", 2
FILES = "power.csv", "needed.csv", "assumed.csv", "notes.txt"
USUAL_POWER, MOST_PEOPLE = 0.8, 100_000

_ROUGH = 0.1  # a standard error that is itself this uncertain wants more players


class Precision(NamedTuple):
    """How well one design measures the effect.

    Attributes:
        error: The effect's standard error, times the root of the participants in a group.
        error_se: Its Monte Carlo error, from simulating only so many players.
        reliability: For a correlation, the squared correlation of estimates with true values.
        observed_correlation: For a correlation, what it shrinks to in the separate estimates.
    """

    error: float
    error_se: float
    reliability: float = np.nan
    observed_correlation: float = np.nan


@dataclass(frozen=True, repr=False)
class Power:
    """A planned study's power. `weberfit.analysis.power` makes it.

    Attributes:
        designs: By trials a block; the only key is None unless several lengths were given.
        assumed: The people's parameters, in the first group or condition.
        sizes: The numbers of participants in `table`.
        level: Of the two-sided test.
        notes: The model, the people and the design.
    """

    effect: Effect
    model: str
    designs: Mapping[int | None, Precision]
    assumed: pd.DataFrame
    sizes: tuple[int, ...]
    level: float
    notes: tuple[str, ...]
    study: Study

    @property
    def error(self) -> float:
        """With n people in each group, a difference has the standard error `error / sqrt(n)`."""
        return self._design(None).error

    @property
    def table(self) -> pd.DataFrame:
        """The standard error and the power by participants (and trials), as `power.csv`."""
        sizes, tables = np.array(self.sizes), []
        for trials, design in self.designs.items():
            high, low = (self._at(sizes, error) for error in _around(design, 1))
            columns = {
                "trials": trials,
                "participants": sizes,
                "standard_error": design.error / np.sqrt(sizes - self.effect.contrast.unusable),
                "power": self.at(sizes, trials),
                "power_se": abs(high - low) / 2,
            }
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables, ignore_index=True).dropna(axis=1, how="all")

    @property
    def summary(self) -> pd.DataFrame:
        """The participants that 80% power needs, with a Monte Carlo interval, as `needed.csv`."""
        rows = []
        for trials, design in self.designs.items():
            low, high = (self._needed(USUAL_POWER, error) for error in _around(design, 1.96))
            counts = {"needed": self.needed(trials=trials), "needed_lo": low, "needed_hi": high}
            rows.append({"model": self.model, "trials": trials, **counts, **design._asdict()})
        table = pd.DataFrame(rows).astype(dict.fromkeys(counts, "Int64"))
        return table.loc[:, table.notna().any() | table.columns.isin(counts)]

    @property
    def findings(self) -> list[str]:
        """The main result for each design, in words."""
        return [self._finding(trials, design) for trials, design in self.designs.items()]

    @property
    def cautions(self) -> list[str]:
        """What puts the findings in doubt."""
        if all(design.error_se <= _ROUGH * design.error for design in self.designs.values()):
            return []
        return [
            "The simulated players carry too little information to fix the power. Add --players."
        ]

    def at(self, participants: Any, trials: int | None = None) -> Any:
        """The chance that the interval lies on the true side of zero; for no effect, on either."""
        if (np.asarray(participants) < (fewest := self.effect.contrast.fewest)).any():
            raise WeberfitError(f"This test needs {fewest} {self.effect.contrast.people} or more.")
        return self._at(np.asarray(participants), self._design(trials).error)

    def bounds(self, participants: Any, trials: int | None = None) -> tuple[Any, Any]:
        """The 95% interval of `at`, from simulating only so many players."""
        high, low = (
            self._at(np.asarray(participants), e) for e in _around(self._design(trials), 1.96)
        )
        return low, high

    def needed(self, power: float = USUAL_POWER, trials: int | None = None) -> int | None:
        """The fewest participants (a group) for this power; None if over 100,000."""
        if not 0 < power < 1:
            raise WeberfitError(f"power must lie between 0 and 1, not {power!r}.")
        return self._needed(power, self._design(trials).error)

    def save(
        self, folder: PathLike, extras: Mapping[str, Content] | None = None, overwrite: bool = False
    ) -> None:
        """Write the tables and notes. Another plan's folder is refused, unless `overwrite`."""
        contents = self.table, self.summary, self.assumed, "\n".join([*self.notes, ""])
        files = dict(zip(FILES, contents, strict=True)) | dict(extras or {})
        save_folder(folder, KIND, FORMAT_VERSION, files, self.study, overwrite)

    def __repr__(self) -> str:
        findings = "\n".join([*self.findings, *self.cautions])
        parts = "\n".join(self.notes), as_text(self.assumed), as_text(self.table), findings
        return "\n\n".join(parts)

    def _design(self, trials: int | None) -> Precision:
        if trials not in self.designs:
            lengths = listing(self.designs, quote=False)
            cure = "Leave out trials." if None in self.designs else f"Give trials: {lengths}."
            raise WeberfitError(f"This plan has no design for trials={trials!r}. {cure}")
        return self.designs[trials]

    def _at(self, participants: Any, error: float) -> Any:
        contrast, size = self.effect.contrast, self.effect.size
        freedom = contrast.groups * participants - contrast.estimated
        centre = abs(size) / error * np.sqrt(participants - contrast.unusable)
        threshold = stats.t.isf(self.level / 2, freedom)
        # Far beyond the threshold, scipy's noncentral t can give NaN for what is 1.
        found = stats.nct.sf(threshold, freedom, np.minimum(centre, 30 + 5 * threshold))
        return found if size else 2 * found

    def _needed(self, power: float, error: float) -> int | None:
        def lack(participants: float) -> float:
            return power - self._at(participants, error)

        if lack(fewest := self.effect.contrast.fewest) <= 0:
            return fewest
        if lack(MOST_PEOPLE) > 0:
            return None
        return int(np.ceil(optimize.brentq(lack, fewest, MOST_PEOPLE)))

    def _finding(self, trials: int | None, design: Precision) -> str:
        start = f"With {trials} trials a block, a" if trials else "A"
        if not self.effect.size:
            return f"{start} {self.effect} is found falsely at the test's level, {self.level:g}."
        needed, low, high = (
            f"{count:,}" if (count := self._needed(USUAL_POWER, error)) else f"over {MOST_PEOPLE:,}"
            for error in (design.error, *_around(design, 1.96))
        )
        doubt = f" ({low} to {high}, by the simulation's error)" if low != high else ""
        found = (
            f"{start} {self.effect} needs {needed} {self.effect.contrast.people} for "
            f"{USUAL_POWER:.0%} power{doubt}."
        )
        if np.isnan(design.observed_correlation):
            return found
        return (
            f"{found} People's separate estimates have a reliability of {design.reliability:.2f}, "
            f"so they would show it as {design.observed_correlation:.2f}."
        )


def _around(design: Precision, errors: float) -> np.ndarray:
    """The design's error so many Monte Carlo errors lower and higher, on a log scale."""
    return design.error * np.exp(np.array([-errors, errors]) * design.error_se / design.error)
