"""A fitted population. On disk, `posterior.nc` holds all of it and the CSV files are views."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from weberfit.datasets.notes import Note
from weberfit.datasets.wording import listing, quoted
from weberfit.fitting import arviz_bridge
from weberfit.fitting.comparison.support import noise_reading
from weberfit.fitting.single import INTERVAL
from weberfit.runtime.errors import WeberfitError
from weberfit.runtime.files.netcdf import through_memory
from weberfit.runtime.files.store import Content, PathLike, open_folder, save_folder
from weberfit.runtime.files.studies import Study
from weberfit.runtime.jobs.journal import forget

LEAST_ESS, MOST_R_HAT = 400, 1.01
KIND, FORMAT_VERSION = "a population", 1

_REPEAT = "_with_repeat"
FILES = [
    f"{stem}{suffix}.{'nc' if stem == 'posterior' else 'csv'}"
    for stem in ("population", "groups", "individuals", "posterior")
    for suffix in ("", _REPEAT)
] + ["notes.txt"]


@dataclass(frozen=True, repr=False)
class Population:
    """Draws of a population and of its people. `weberfit.population.fit` makes it.

    Attributes:
        draws: The groups `posterior`, `sample_stats`, `log_likelihood` and `units`.
        details: The model, formulas, seed, versions and a hash of the choices.
        notes: Why this model, and what was left out, reconciled or mended; some are warnings.
        with_repeat: For a contrast in zeta, the same analysis with `repeat` freed.
        inputs: The files that were read, which saving never replaces.
        job_keys: Those of the kept filtering, which saving makes needless.
    """

    draws: dict[str, xr.Dataset]
    details: dict[str, Any]
    notes: tuple[str, ...]
    with_repeat: "Population | None" = None
    inputs: tuple[Path, ...] = ()
    job_keys: frozenset[str] = frozenset()

    @property
    def model(self) -> str:
        """The learning model's name."""
        return self.details["model"]

    @property
    def model_notes(self) -> list[str]:
        """The notes that say how well the fits support the model, and its noise."""
        return [note for note in self.notes if note in self.details.get("model_notes", ())]

    @property
    def at_chance(self) -> list[str]:
        """The contrasted sets that do not beat chance."""
        return [name for name, (_, fails) in self.details.get("earnings", {}).items() if fails]

    @property
    def earnings_notes(self) -> list[str]:
        """What the contrasted sets earned, and a warning for each that does not beat chance."""
        each = [f"{name} {text}" for name, (text, _) in self.details.get("earnings", {}).items()]
        warnings = [
            Note.warning(
                f"{quoted(name)} does not clearly beat chance, so a contrast with it says nothing "
                "about learning."
            )
            for name in self.at_chance
        ]
        return [f"Mean reward: {'; '.join(each)}.", *warnings] if each else []

    @property
    def noise_may_lead(self) -> list[bool]:
        """For each set and condition, whether its verdict lets the model's noise be a finding."""
        return [noise_reading(word).may_lead for word in self.details.get("noise_verdicts", ())]

    @property
    def noise_holds(self) -> bool:
        """False if the model has noise although every verdict was `noise-free`."""
        return any(self.noise_may_lead or [True])

    @property
    def parameters(self) -> list[str]:
        """The parameters that have a population."""
        return self.draws["posterior"]["parameter"].values.tolist()

    @property
    def divergences(self) -> int:
        """How many of the sampler's draws diverged."""
        return int(self.draws["sample_stats"].get("diverging", np.zeros(0)).sum())

    @property
    def posterior(self) -> Any:
        """What ArviZ takes, with each person's log likelihood for `az.loo` and `az.compare`."""
        return arviz_bridge.container(
            {name: group for name, group in self.draws.items() if name != "units"}
        )

    def summary(self) -> pd.DataFrame:
        """Means, SDs and effects in each parameter's own units, as `population.csv`."""
        return self._summary.copy()

    def term(self, parameter: str, term: str) -> np.ndarray:
        """The draws behind one row of `summary`."""
        rows = [tuple(row) for row in self.details["terms"]]
        if (parameter, term) not in rows:
            raise WeberfitError(
                f"There is no such term. They are {listing(map(' '.join, rows), 30)}."
            )
        return (
            self.draws["posterior"]["population"].values[..., rows.index((parameter, term))].ravel()
        )

    def effects(self, parameter: str) -> list[str]:
        """A parameter's terms that are differences or slopes."""
        return [term for name, term in self.details["effects"] if name == parameter]

    def individuals(self) -> pd.DataFrame:
        """Shrunken estimates beside the separate ones, as `individuals.csv`."""
        table, units = pd.DataFrame(self.details["labels"]), self.draws["units"]
        for name in self.parameters:
            draws = np.concatenate(self.draws["posterior"]["individual"].sel(parameter=name).values)
            separate = units["separate"].sel(parameter=name).values
            lo, hi = np.quantile(draws, INTERVAL, axis=0)
            found = {"mean": draws.mean(0, float), "sd": draws.std(0, float), "lo": lo, "hi": hi}
            found |= {"separate": separate[:, 0], "separate_sd": separate[:, 1]}
            table = table.assign(**{f"{name}_{key}": column for key, column in found.items()})
        return table

    def levels(self) -> dict[tuple[str, str], np.ndarray]:
        """Which rows of `individuals` belong to each level of each categorical covariate."""
        return {
            (variable, level): mask
            for (variable, level), mask in zip(
                self.details["levels"], self.draws["units"]["member"].values > 0, strict=True
            )
        }

    def groups(self) -> pd.DataFrame:
        """Median and quartiles of the separate estimates, as papers quote them: `groups.csv`.

        `posterior_sd` is the typical person's. Near `prior_sd`, the data say little.
        """
        units, rows = self.draws["units"], []
        for name in self.parameters:
            separate = units["separate"].sel(parameter=name).values
            prior_sd = float(units["prior_sd"].sel(parameter=name))
            for key, mask in self.levels().items():
                means, sds = separate[mask & ~np.isnan(separate[:, 0])].T
                if len(means):
                    middle = np.quantile(means, (0.5, 0.25, 0.75))
                    rows.append((name, *key, len(means), *middle, np.median(sds), prior_sd))
        columns = "parameter variable level n median q1 q3 posterior_sd prior_sd"
        return pd.DataFrame(rows, columns=columns.split())

    def save(
        self, folder: PathLike, extras: Mapping[str, Content] | None = None, overwrite: bool = False
    ) -> None:
        """Write the tables and draws to a folder, which `weberfit.population.load` reads back.

        A folder that holds another study's population is refused, unless `overwrite` is true.
        """
        lines = [f"Population under {self.model}.", *self.earnings_notes, *self.notes, ""]
        files: dict[str, Content] = {"notes.txt": "\n".join(lines)}
        for suffix, one in ("", self), (_REPEAT, self.with_repeat):
            if one is not None:
                files[f"population{suffix}.csv"] = one.summary()
                files[f"groups{suffix}.csv"] = one.groups()
                files[f"individuals{suffix}.csv"] = one.individuals()
                files[f"posterior{suffix}.nc"] = partial(_write, one)
        study = Study({}, self.details.get("people", {}), self.inputs)
        save_folder(folder, KIND, FORMAT_VERSION, {**files, **(extras or {})}, study, overwrite)
        forget(folder, self.job_keys)

    def __repr__(self) -> str:
        people = self.draws["log_likelihood"].sizes["person"]
        table = self._summary.round(4).round({"r_hat": 3, "ess": 0}).to_string(index=False)
        title = f"<Population: {people} participants; {self.model}>"
        return "\n".join([title, *self.earnings_notes, *self.model_notes, table])

    @cached_property
    def _summary(self) -> pd.DataFrame:
        table = pd.DataFrame(self.details["terms"], columns=["parameter", "term"])
        draws = np.concatenate(self.draws["posterior"]["population"].values)
        lo, hi = np.quantile(draws, INTERVAL, axis=0)
        r_hat, ess = self.draws["units"]["convergence"].values
        return table.assign(mean=draws.mean(0), sd=draws.std(0), lo=lo, hi=hi, r_hat=r_hat, ess=ess)


def compare(populations: Mapping[str, Population]) -> pd.DataFrame:
    """Rank populations by how well they predict a participant who is left out (`az.compare`)."""
    if len(populations) < 2:
        raise WeberfitError("Give two fitted populations or more, as a dict by name.")
    if len({one.details["data_hash"] for one in populations.values()}) > 1:
        raise WeberfitError(
            "These populations were not fitted to the same choices of the same participants, so "
            "their predictions cannot be compared. Fit every model to one table."
        )
    return arviz_bridge.compare({name: one.posterior for name, one in populations.items()})


def load(folder: PathLike) -> Population:
    """Open a saved population."""
    return _read(folder, "")


def _write(population: Population, path: Path) -> None:
    attributes = {
        "format_version": FORMAT_VERSION,
        "seed": str(population.details["seed"]),
        "settings": json.dumps(population.details),
        "data_hash": population.details["data_hash"],
        "versions": json.dumps(population.details["versions"]),
        "notes": json.dumps(population.notes),
        "with_repeat": int(population.with_repeat is not None),
    }
    tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs=attributes), **population.draws})
    with through_memory(path) as buffer:
        tree.to_netcdf(buffer, engine="h5netcdf")


def _read(folder: PathLike, suffix: str) -> Population:
    name = f"posterior{suffix}.nc"
    path = open_folder(folder, KIND, FORMAT_VERSION, needed=(name,))
    with xr.open_datatree(path / name, engine="h5netcdf") as tree:
        return Population(
            {name: group.to_dataset().load() for name, group in tree.children.items()},
            json.loads(tree.attrs["settings"]),
            tuple(map(Note.from_saved_text, json.loads(tree.attrs["notes"]))),
            _read(folder, _REPEAT) if tree.attrs["with_repeat"] else None,
        )
