"""Fits on disk. `posterior.nc` and `trials.parquet` hold everything; the CSV files are views.

`posterior.nc` has one group a model, whose fits' draws follow one another, `count` for each.
"""

import hashlib
import json
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from weberfit.datasets.trials import Trials
from weberfit.fitting.priors import Prior
from weberfit.fitting.setups import Setup
from weberfit.fitting.single import Fit
from weberfit.fitting.verdict import findings
from weberfit.fitting.verdict.findings import Finding, Verdict
from weberfit.runtime.errors import WeberfitError
from weberfit.runtime.files.netcdf import (
    open_netcdf,
    read_variable,
    write_variables,
    writing_netcdf,
)
from weberfit.runtime.files.store import (
    Content,
    PathLike,
    earlier_results,
    open_folder,
    save_folder,
)
from weberfit.runtime.files.studies import Study
from weberfit.runtime.jobs.journal import forget
from weberfit.simulators.models.family import model as find_model
from weberfit.simulators.models.model import Model

KIND, FORMAT_VERSION = "fits", 3  # Version 1 has no job keys, and version 2 no verdict.

_DRAWS, _TRIALS = "posterior.nc", "trials.parquet"
FILES = (
    *(_DRAWS, _TRIALS, "fits.csv", "parameters.csv", "comparison.csv", "model_probabilities.csv"),
    *("rivals.csv", "rival_fits.csv", *findings.FILES),
)
_SCALARS = [
    field.name for field in fields(Fit) if field.name not in ("parameters", "draws", "weights")
]


class FitSet(NamedTuple):
    """The fits of the named models, or those of their rivals, as in `Fits`."""

    setups: dict[str, Setup]
    each: tuple[Fit, ...]
    job_keys: dict[str, Fit]

    def keys_by_place(self) -> dict[int, str]:
        """The job that each fit answers, by its place. One that was swapped answers none."""
        places = {id(fit): place for place, fit in enumerate(self.each)}
        return {places[id(fit)]: key for key, fit in self.job_keys.items() if id(fit) in places}


class SavedFits(NamedTuple):
    """All that a folder holds. `sets` has the named models' fits, and then any rivals'."""

    trials: Trials
    settings: dict[str, Any]
    versions: dict[str, str]
    sets: list[FitSet]
    verdict: Verdict | None


def study_of(trials: Trials) -> Study:
    """Fits of the same trials are one study, whatever their models and settings."""

    def infer(folder: Path) -> Study:
        return Study.of(Trials.open(_whole(folder, _TRIALS)))

    return Study.of(trials)._replace(infer=infer)


def write_fits(
    saved: SavedFits, folder: PathLike, views: Mapping[str, Content], overwrite: bool
) -> None:
    """Write all files, or none. Then drop the kept work that the folder now holds anyway."""
    keys = {key for part in saved.sets for key in part.keys_by_place().values()}
    fits = (fit for part in saved.sets for fit in part.each)
    marks = {(fit.participant, fit.condition or "", fit.model, fit.log_evidence) for fit in fits}

    def would_lose(earlier: Path) -> bool:
        with suppress(WeberfitError, OSError):
            return not _marks(_whole(earlier, _DRAWS)) <= marks
        return True

    files = {**views, _TRIALS: saved.trials.save, _DRAWS: partial(_write_draws, saved)}
    save_folder(folder, KIND, FORMAT_VERSION, files, study_of(saved.trials), overwrite, would_lose)
    for earlier in earlier_results(folder):
        if not would_lose(earlier):
            shutil.rmtree(earlier, ignore_errors=True)
    forget(folder, keys | (saved.verdict.job_keys if saved.verdict else set()))


def read_fits(folder: PathLike, own: Mapping[str, Model]) -> SavedFits:
    """What `write_fits` wrote. `own` has the user's models, by name."""
    path = open_folder(folder, KIND, FORMAT_VERSION, needed=(_DRAWS, _TRIALS))
    with open_netcdf(path / _DRAWS) as file:
        settings, versions = (json.loads(file.attrs[name]) for name in ("settings", "versions"))
        kinds = [kind for kind in ("model", "rival") if f"{kind}_0" in file]
        sets = [_read_set(file, kind, own) for kind in kinds]
        verdict = _read_verdict(file)
    return SavedFits(Trials.open(path / _TRIALS), settings, versions, sets, verdict)


def saved_findings(folder: PathLike | None) -> dict[str, Finding]:
    """The findings of a verdict that is saved in a folder, by their keys."""
    # Damaged results have none.
    with suppress(WeberfitError, OSError):
        if folder is not None:
            with open_netcdf(_whole(folder, _DRAWS)) as file:
                if verdict := _read_verdict(file):
                    return {own.key: own for own in verdict.findings.values()}
    return {}


def _read_verdict(file: Any) -> Verdict | None:
    return Verdict.read(file.attrs["verdict"]) if "verdict" in file.attrs else None


def saved_fits(folder: PathLike, keys: Collection[str]) -> dict[str, Fit]:
    """The fits saved or set aside in a folder that answer the jobs with these keys."""
    found: dict[str, Fit] = {}
    for place in folder, *earlier_results(folder):
        # Damaged results have none.
        with suppress(WeberfitError, OSError), open_netcdf(_whole(place, _DRAWS)) as file:
            for group in file.values():
                if any(key in keys and key not in found for key in _read_keys(group)):
                    pairs = zip(_read_keys(group), _read_fits(group), strict=True)
                    found |= (pair for pair in pairs if pair[0] in keys)
        if len(found) == len(keys):
            break
    return found


def _whole(folder: PathLike, name: str) -> Path:
    return open_folder(folder, KIND, FORMAT_VERSION, needed=(name,)) / name


def _marks(path: Path) -> set[tuple[Any, ...]]:
    """What tells each finished fit in a file from any other, in every release."""
    names, marks = ("participant", "condition", "model", "log_evidence"), set[tuple[Any, ...]]()
    with open_netcdf(path) as file:
        for group in file.values():
            marks.update(zip(*(read_variable(group[name]).tolist() for name in names), strict=True))
    return {mark for mark in marks if np.isfinite(mark[-1])}


def _write_draws(saved: SavedFits, path: Path) -> None:
    data = hashlib.sha256(json.dumps(saved.trials.participants).encode())
    for array in vars(saved.trials.arrays).values():
        data.update(np.nan_to_num(array, nan=-1).tobytes())
    with writing_netcdf(path) as file:
        file.attrs.update(
            format_version=FORMAT_VERSION,
            seed=str(saved.settings["seed"]),
            settings=json.dumps(saved.settings),
            data_hash=data.hexdigest(),
            versions=json.dumps(saved.versions),
        )
        if saved.verdict:
            file.attrs["verdict"] = saved.verdict.as_text()
        for kind, part in zip(("model", "rival"), saved.sets, strict=False):
            for index, setup in enumerate(part.setups.values()):
                _write_group(file.create_group(f"{kind}_{index}"), part, setup)


def _write_group(group: Any, fits: FitSet, setup: Setup) -> None:
    places = [place for place, fit in enumerate(fits.each) if fit.model == setup.name]
    each, names = [fits.each[place] for place in places], list(setup.priors)
    counts = np.array([len(fit.weights) for fit in each])
    draws = np.full((counts.sum(), len(names)), np.nan, np.float32)
    for fit, end in zip(each, counts.cumsum(), strict=True):
        draws[end - len(fit.weights) : end, [names.index(n) for n in fit.parameters]] = fit.draws
    keys, priors = fits.keys_by_place(), setup.priors.values()
    scalars = {name: [getattr(fit, name) for fit in each] for name in _SCALARS}
    scalars["condition"] = [condition or "" for condition in scalars["condition"]]
    scalars["job_key"] = [keys.get(place, "") for place in places]
    scalars |= {"place": places, "count": [*counts]}
    variables = {
        "parameter": (("parameter",), names),
        **{name: (("fit",), values) for name, values in scalars.items()},
        "draws": (("sample", "parameter"), draws),
        "weights": (("sample",), np.concatenate([fit.weights for fit in each])),
        "prior": (("parameter",), [prior.text for prior in priors]),
        "prior_bounded": (("parameter", "end"), [prior.bounded for prior in priors]),
        "prior_quantiles": (("parameter", "score"), [prior.table for prior in priors]),
    }
    write_variables(group, variables)
    group["count"].attrs["sample_dimension"] = "sample"
    described = {key: getattr(setup, key) for key in ("name", "spec", "source_hash", "vary")}
    group.attrs["model"] = json.dumps(described)


def _read_set(file: Any, kind: str, own: Mapping[str, Model]) -> FitSet:
    setups, placed, keyed = {}, dict[int, Fit](), dict[str, Fit]()
    for index in range(sum(name.startswith(kind) for name in file)):
        group = file[f"{kind}_{index}"]
        setup, each = _read_setup(group, own), list(_read_fits(group))
        setups[setup.name] = setup
        placed |= zip(group["place"][...], each, strict=True)
        keyed |= {key: fit for key, fit in zip(_read_keys(group), each, strict=False) if key}
    return FitSet(setups, tuple(placed[place] for place in sorted(placed)), keyed)


def _read_setup(group: Any, own: Mapping[str, Model]) -> Setup:
    described = json.loads(group.attrs["model"])
    columns = "parameter", "prior", "prior_bounded", "prior_quantiles"
    rows = zip(*(read_variable(group[name]) for name in columns), strict=True)
    priors = {name: Prior(text, tuple(ends.tolist()), table) for name, text, ends, table in rows}
    name, base = described["name"], described["spec"] or own.get(described["name"])
    if isinstance(base, Model) and not base.was_saved_as(described["source_hash"]):
        raise WeberfitError(
            f"The rule of {name!r}, its memory, a helper or a value that it reads has changed "
            "since it was fitted. Fit it again."
        )
    live = find_model(base, name=name, vary=described["vary"]) if base else None
    if live:  # so that fits from any release compare as those of one rule
        described["source_hash"] = live.source_hash
    return Setup(**described, priors=priors, live=live)


def _read_keys(group: Any) -> list[str]:
    return read_variable(group["job_key"]).tolist() if "job_key" in group else []


def _read_fits(group: Any) -> Iterator[Fit]:
    by = json.loads(group.file.attrs["settings"])["by"]
    names, ends = read_variable(group["parameter"]).tolist(), group["count"][...].cumsum()[:-1]
    scalars = zip(*(read_variable(group[name]).tolist() for name in _SCALARS), strict=True)
    samples = (np.split(group[name][...], ends) for name in ("draws", "weights"))
    for row, draws, weights in zip(scalars, *samples, strict=True):
        known = dict(zip(_SCALARS, row, strict=True))
        known["condition"] = known["condition"] if by else None
        free = ~np.isnan(draws[:1]).all(axis=0)
        own = draws if free.all() else draws.compress(free, axis=1)
        yield Fit(**known, parameters=tuple(compress(names, free)), draws=own, weights=weights)
