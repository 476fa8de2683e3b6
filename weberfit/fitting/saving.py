"""Fits on disk. `posterior.nc` and `trials.parquet` hold everything; the CSV files are views."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from weberfit.datasets.trials import Trials
from weberfit.fitting.priors import Prior
from weberfit.fitting.results import Fits, Settings
from weberfit.fitting.setups import Setup
from weberfit.fitting.single import Fit
from weberfit.runtime.errors import WeberfitError
from weberfit.runtime.journal import forget
from weberfit.runtime.spreadsheets import write_csv
from weberfit.runtime.store import PathLike, open_folder, write_netcdf, writing_folder
from weberfit.simulators.family import model as find_model
from weberfit.simulators.family import several
from weberfit.simulators.models import Model

KIND, FORMAT_VERSION = "fits", 2  # version 1 has no job keys

_DRAWS, _TRIALS = "posterior.nc", "trials.parquet"
FILES = (
    *(_DRAWS, _TRIALS, "fits.csv", "parameters.csv", "comparison.csv", "model_probabilities.csv"),
    *("rivals.csv", "rival_fits.csv"),
)
_SCALARS = [it.name for it in fields(Fit) if it.name not in ("parameters", "draws", "weights")]


def save(fits: Fits, folder: PathLike, extras: Mapping[str, Callable[[Path], Any]]) -> None:
    """Write all files, or none."""
    with writing_folder(folder, KIND, FORMAT_VERSION) as draft:
        for name, table in _views(fits).items():
            write_csv(table, draft / name)
        fits.trials.save(draft / _TRIALS)
        write_netcdf(_to_tree(fits), draft / _DRAWS)
        for name, write in extras.items():
            write(draft / name)
    forget(folder, {key for part in (fits, fits.rival_fits) if part for key in _job_keys(part)})


def load(folder: PathLike, models: Model | Iterable[Model] = ()) -> Fits:
    """Open saved fits. Pass your own `models` to go on simulating or filtering with them."""
    path = open_folder(folder, KIND, FORMAT_VERSION, needed=(_DRAWS, _TRIALS))
    own = {model.name: model for model in map(find_model, several(models))}
    with xr.open_datatree(path / _DRAWS, engine="h5netcdf") as tree:
        return _from_tree(tree.load(), Trials.open(path / _TRIALS), own)


def saved_fits(folder: PathLike, keys: Collection[str]) -> dict[str, Fit]:
    """Those fits in a folder that answer the jobs with these keys. A damaged folder has none."""
    found: dict[str, Fit] = {}
    with suppress(WeberfitError, OSError):
        path = open_folder(folder, KIND, FORMAT_VERSION, needed=(_DRAWS,))
        with xr.open_datatree(path / _DRAWS, engine="h5netcdf") as tree:
            settings = Settings(**json.loads(tree.attrs["settings"]))
            for group in (it.to_dataset() for it in tree.children.values()):
                if any(key in keys for key in _read_keys(group)):
                    found |= zip(_read_keys(group), _read_fits(group, settings), strict=True)
    return {key: fit for key, fit in found.items() if key in keys}


def _job_keys(fits: Fits) -> dict[str, int]:
    """The place in `each` of every fit that answers a job, and has not been swapped since."""
    places = {id(fit): place for place, fit in enumerate(fits.each)}
    return {key: places[id(fit)] for key, fit in fits.job_keys.items() if id(fit) in places}


def _views(fits: Fits) -> dict[str, pd.DataFrame]:
    tables = {
        "fits.csv": fits.summary(),
        "parameters.csv": fits.parameters(),
        "comparison.csv": fits.compare().table,
        "model_probabilities.csv": fits.compare().probabilities,
    }
    if fits.rivals:
        tables |= {"rivals.csv": fits.rivals.table, "rival_fits.csv": fits.rivals.fits.summary()}
    return tables


def _to_tree(fits: Fits) -> xr.DataTree:
    """One group a model. Its fits' draws follow one another, `count` of them for each."""
    arrays = vars(fits.trials.arrays).values()
    data = hashlib.sha256(json.dumps(fits.trials.participants).encode())
    for array in arrays:
        data.update(np.nan_to_num(array, nan=-1).tobytes())
    attributes = {
        "format_version": FORMAT_VERSION,
        "seed": str(fits.settings.seed),
        "settings": json.dumps(asdict(fits.settings)),
        "data_hash": data.hexdigest(),
        "versions": json.dumps(fits.versions),
    }
    groups = {
        f"{kind}_{index}": _to_group(part, setup)
        for kind, part in {"model": fits, "rival": fits.rival_fits}.items()
        if part
        for index, setup in enumerate(part.setups.values())
    }
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attributes), **groups})


def _to_group(fits: Fits, setup: Setup) -> xr.Dataset:
    places = [place for place, fit in enumerate(fits.each) if fit.model == setup.name]
    each, names = [fits.each[place] for place in places], list(setup.priors)
    counts = np.array([len(fit.weights) for fit in each])
    draws = np.full((counts.sum(), len(names)), np.nan, np.float32)
    for fit, end in zip(each, counts.cumsum(), strict=True):
        draws[end - len(fit.weights) : end, [names.index(n) for n in fit.parameters]] = fit.draws
    scalars = {name: [getattr(fit, name) for fit in each] for name in _SCALARS}
    scalars["condition"] = [condition or "" for condition in scalars["condition"]]
    keys = {place: key for key, place in _job_keys(fits).items()}
    scalars["job_key"] = [keys.get(place, "") for place in places]
    priors = setup.priors.values()
    described = {key: getattr(setup, key) for key in ("name", "spec", "source_hash", "vary")}
    return xr.Dataset(
        {
            **{name: ("fit", np.array(values)) for name, values in scalars.items()},
            "place": ("fit", places),
            "count": ("fit", counts, {"sample_dimension": "sample"}),
            "draws": (("sample", "parameter"), draws),
            "weights": ("sample", np.concatenate([fit.weights for fit in each])),
            "prior": ("parameter", [prior.text for prior in priors]),
            "prior_bounded": (("parameter", "end"), [prior.bounded for prior in priors]),
            "prior_quantiles": (("parameter", "score"), [prior.table for prior in priors]),
        },
        coords={"parameter": names},
        attrs={"model": json.dumps(described)},
    )


def _from_tree(tree: xr.DataTree, trials: Trials, own: dict[str, Model]) -> Fits:
    settings = Settings(**json.loads(tree.attrs["settings"]))

    def read(kind: str) -> Fits:
        setups = {}
        placed: dict[int, Fit] = {}
        keyed: dict[str, Fit] = {}
        for index in range(sum(name.startswith(kind) for name in tree.children)):
            group = tree[f"{kind}_{index}"].to_dataset()
            setup = _read_setup(group, own)
            setups[setup.name] = setup
            own_fits = _read_fits(group, settings)
            placed |= zip(group["place"].values, own_fits, strict=True)
            keyed |= (it for it in zip(_read_keys(group), own_fits, strict=False) if it[0])
        each = tuple(placed[place] for place in sorted(placed))
        return Fits(trials, settings, setups, each, json.loads(tree.attrs["versions"]), None, keyed)

    return replace(read("model"), rival_fits=read("rival") if "rival_0" in tree.children else None)


def _read_setup(group: xr.Dataset, own: dict[str, Model]) -> Setup:
    described = json.loads(group.attrs["model"])
    columns = (
        group[key].values for key in ("parameter", "prior", "prior_bounded", "prior_quantiles")
    )
    priors = {
        str(name): Prior(str(text), (bool(below), bool(above)), table)
        for name, text, (below, above), table in zip(*columns, strict=True)
    }
    name, base = described["name"], described["spec"] or own.get(described["name"])
    if isinstance(base, Model) and base.source_hash != described["source_hash"]:
        raise WeberfitError(
            f"The rule of {name!r}, its memory or a constant that it reads has changed since it "
            "was fitted. Fit it again."
        )
    live = find_model(base, name=name, vary=described["vary"]) if base else None
    return Setup(**described, priors=priors, live=live)


def _read_keys(group: xr.Dataset) -> list[str]:
    return group["job_key"].values.tolist() if "job_key" in group else []


def _read_fits(group: xr.Dataset, settings: Settings) -> list[Fit]:
    names, ends = pd.Index(group["parameter"].values), group["count"].values.cumsum()[:-1]
    scalars = zip(*(group[name].values.tolist() for name in _SCALARS), strict=True)
    samples = (np.split(group[key].values, ends) for key in ("draws", "weights"))
    each = []
    for row, draws, weights in zip(scalars, *samples, strict=True):
        known = dict(zip(_SCALARS, row, strict=True))
        known["condition"] = known["condition"] if settings.by else None
        free = ~np.isnan(draws).all(axis=0)
        each.append(
            Fit(
                **known,
                parameters=tuple(names[free]),
                draws=draws.compress(free, axis=1),
                weights=weights,
            )
        )
    return each
