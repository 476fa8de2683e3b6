"""What a population's draws say in each parameter's own units, of groups and of each person.

An effect is the change in the population mean, averaged over the sample's other covariates:
from the first level to another, or for one unit of a number. An interaction is the change in
such a change.
"""

import hashlib
import itertools
import json
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import roots_hermitenorm

from weberfit import __version__
from weberfit.datasets.codes import as_text
from weberfit.fitting.arviz_bridge import convergence
from weberfit.fitting.population.design import DESCRIPTIONS, DesignMatrices
from weberfit.fitting.population.integrals import Integrals
from weberfit.fitting.population.mixtures import Mixtures
from weberfit.fitting.population.pymc_models import Hierarchy
from weberfit.fitting.population.results import Population
from weberfit.fitting.population.sample import Sample
from weberfit.fitting.priors import Space
from weberfit.runtime.compiled.compiling import lean_kernel
from weberfit.runtime.files.studies import Study
from weberfit.runtime.progress import progress_bar
from weberfit.runtime.seeds import generator
from weberfit.simulators.models.distributions import SCORES, value_at
from weberfit.simulators.models.parameters import base_name

_DIMS = {"coefficient": ("column",), "spread": ("cell", "parameter"), "correlation": ("family",)}
_SAMPLED = ("chain", "draw")
_NODES, _WEIGHTS = roots_hermitenorm(12)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()
_CHUNK = 2**16
_SPREAD_STEP = 1 / 32


def assemble(
    hierarchy: Hierarchy,
    mixtures: Mixtures,
    draws: Mapping[str, np.ndarray],
    terms: Mapping[tuple[str, str], np.ndarray],
    seed: int,
    label: str | None,
) -> Population:
    """`draws` holds the model's variables and the sampler's statistics, (chains, draws, ...)."""
    sample, design, priors = hierarchy.sample, hierarchy.design, hierarchy.sample.setup.priors
    chains, length = draws["coefficient"].shape[:2]
    sampled = {"chain": range(chains), "draw": range(length)}
    logs, individuals = _people(hierarchy, mixtures, draws, seed, label)
    separate = _separate_estimates(sample)
    individuals[:, :, np.isnan(separate[..., 0])] = np.nan
    stacked = np.stack(list(terms.values()), axis=-1)
    posterior = xr.Dataset(
        {
            "population": ((*_SAMPLED, "term"), stacked),
            **{
                name: ((*_SAMPLED, *dims), draws[name])
                for name, dims in _DIMS.items()
                if name in draws
            },
            "individual": ((*_SAMPLED, "unit", "parameter"), individuals),
        },
        sampled
        | hierarchy.coords
        | {
            "term": [": ".join(key) for key in terms],
            "unit": [" ".join(row) for row in sample.labels.to_numpy()],
        },
    )
    levels = _members(hierarchy)
    groups = {
        "posterior": posterior,
        "sample_stats": xr.Dataset(
            {name: (_SAMPLED, draws[name]) for name in draws if name not in _DIMS}, sampled
        ),
        "log_likelihood": xr.Dataset(
            {"choices": ((*_SAMPLED, "person"), logs)},
            sampled | {"person": [" ".join(key).strip() for key in sample.people]},
        ),
        "units": xr.Dataset(
            {
                "separate": (("unit", "parameter", "moment"), separate),
                "prior_sd": ("parameter", [priors[name].sd for name in sample.parameters]),
                "member": (("level", "unit"), np.array(list(levels.values()), np.int8)),
                "convergence": (("diagnostic", "term"), np.array(convergence(stacked))),
            },
            {"parameter": sample.parameters},
        ),
    }
    details: dict[str, Any] = {
        "model": sample.setup.name,
        "model_notes": list(map(str, sample.model_notes)),
        "noise_verdicts": sample.noise_verdicts,
        "earnings": {name: [str(own), own.at_chance] for name, own in sample.earnings.items()},
        "formulas": design.formulas,
        "priors": {name: prior.text for name, prior in priors.items()},
        "terms": [list(key) for key in terms],
        "effects": [list(key) for key in terms if key[1].partition("[")[0] not in DESCRIPTIONS],
        "levels": [list(key) for key in levels],
        "labels": sample.labels.to_dict("list"),
        "seed": int(seed),
        "people": Study.of(*(fits.trials for fits in sample.sets.values())).people,
        "data_hash": _data_hash(sample),
        "versions": {
            "weberfit": __version__,
            **{name: version(name) for name in ("pymc", "arviz")},
        },
    }
    return Population(groups, details, (*sample.notes, *design.notes))


def _members(hierarchy: Hierarchy) -> dict[tuple[str, str], np.ndarray]:
    """The units at each level of each covariate; before them, in a single set, all its units."""
    table = hierarchy.design.table
    everybody = {("", "all"): np.ones(len(table), bool)} if len(hierarchy.sample.sets) == 1 else {}
    return everybody | {
        (name, as_text(level)): (table[name] == level).to_numpy()
        for name, levels in hierarchy.design.levels.items()
        for level in levels
    }


def _people(
    hierarchy: Hierarchy,
    mixtures: Mixtures,
    draws: Mapping[str, np.ndarray],
    seed: int,
    label: str | None,
) -> tuple[np.ndarray, np.ndarray]:
    """At each draw, people's log likelihoods and a draw of each unit's parameters."""
    sample, rng, integrals = hierarchy.sample, generator(seed, "individuals"), Integrals(mixtures)
    space = Space({name: sample.setup.priors[name] for name in sample.parameters})
    shape, width = draws["spread"].shape[:2], len(space.free)
    present, count = sample.units.ravel() >= 0, shape[0] * shape[1]
    logs = np.empty((count, len(sample.units)))
    values = np.empty((count, len(sample.members), width), np.float32)
    places, step = list(np.ndindex(shape)), max(_CHUNK // (present.size * width), 1)
    with progress_bar(label, count) as advance:
        for start in range(0, count, step):
            part = slice(start, start + step)
            populations = [hierarchy.effects_at(draws, place) for place in places[part]]
            logs[part], scores = integrals.draw(populations, rng)
            own = space.values(scores.reshape(-1, width)).reshape(len(scores), -1, width)
            values[part, sample.units.ravel()[present]] = own[:, present]
            advance(len(scores))
    return logs.reshape(*shape, -1), values.reshape(*shape, -1, width)


def _separate_estimates(sample: Sample) -> np.ndarray:
    """(units, parameters, 2): each fit's own posterior mean and SD."""
    found = np.full((len(sample.members), len(sample.parameters), 2), np.nan)
    for row, (_, fit) in zip(found, sample.members, strict=True):
        row[[sample.parameters.index(name) for name in fit.parameters]] = fit.statistics[:, :2]
    return found


def _data_hash(sample: Sample) -> str:
    """Of each person's choices, however they were split into conditions."""
    digest = hashlib.sha256(json.dumps([person for _, person in sample.people]).encode())
    for (name, _), units in sample.people.items():
        fits = sample.sets[name]
        rows = np.sort(np.concatenate([fits.group(sample.members[unit][1]).rows for unit in units]))
        digest.update(fits.trials.arrays.choice[rows].tobytes())
        digest.update(fits.trials.arrays.forced[rows].tobytes())
    return digest.hexdigest()


class _Mean(NamedTuple):
    """A weighted sum over distinct rows of a design, each with the cell of its spread."""

    rows: np.ndarray
    cells: np.ndarray
    weights: np.ndarray


class Terms:
    """Turns draws of the model's variables into draws of the rows of `population.csv`."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        self.hierarchy, design = hierarchy, hierarchy.design
        self._effects = {name: dict(_effects(design, name)) for name in design.regressions}
        self._parts = {
            name and f"[{name}={level}]": mask
            for (name, level), mask in _members(hierarchy).items()
        }

    def of(self, draws: Mapping[str, np.ndarray]) -> dict[tuple[str, str], np.ndarray]:
        """(chains, draws) arrays by parameter and term."""
        hierarchy, shape = self.hierarchy, draws["coefficient"].shape[:2]
        sample, design = hierarchy.sample, hierarchy.design
        found, overall = {}, {}
        for place, (name, span) in enumerate(design.spans.items()):
            space = Space({name: sample.setup.priors[name]})
            coefficients = np.concatenate(draws["coefficient"][..., span])
            spreads = np.concatenate(draws["spread"][..., place])
            table = _mean_table(space, spreads.max()) if self._effects[name] else np.empty(0)
            for term, effect in self._effects[name].items():
                found[name, term] = _effect(table, coefficients, spreads, effect)
            parts = [np.ones(len(design.table), bool), *self._parts.values()]
            weights = np.column_stack([part / part.sum() for part in parts])
            observed = _distinct(design.matrices[:, place, span], design.cells, weights)
            means, squares = _moments(space, coefficients, spreads, observed).transpose(0, 2, 1)
            overall[name] = means[0]
            for label, mean, square in zip(self._parts, means[1:], squares[1:], strict=True):
                found[name, f"mean{label}"] = mean
                found[name, f"sd{label}"] = np.sqrt(np.maximum(square - mean**2, 0))
        for family, column in sample.setup.vary.items():
            levels = [name for name in sample.parameters if base_name(name) == family]
            for name in levels[1:]:
                found[family, column + name.removeprefix(family)] = (
                    overall[name] - overall[levels[0]]
                )
        for place, family in enumerate(hierarchy.paired):
            found[family, "correlation"] = draws["correlation"][..., place]
        order = {name: place for place, name in enumerate(sample.families[1])}
        keys = sorted(found, key=lambda key: order[base_name(key[0])])
        return {key: found[key].reshape(shape) for key in keys}


def _effects(design: DesignMatrices, parameter: str) -> Iterator[tuple[str, _Mean]]:
    regression, table = design.regressions[parameter], design.table
    for names in regression.effects:
        for changes in itertools.product(*(_changes(design, name) for name in names)):
            rows, cells, weights = [], [], []
            for corner in itertools.product(*(ends for _, ends in changes)):
                columns, factors = zip(*corner, strict=True)
                changed = table.assign(**dict(zip(names, columns, strict=True)))
                rows.append(regression.matrix(changed))
                cells.append(design.cells_of(changed))
                weights.append(np.prod(factors, axis=0) / len(table))
            joined = np.concatenate(rows), np.concatenate(cells), np.concatenate(weights)[:, None]
            yield ":".join(label for label, _ in changes), _distinct(*joined)


def _changes(
    design: DesignMatrices, name: str
) -> list[tuple[str, list[tuple[pd.Series, np.ndarray]]]]:
    """Each change of a covariate: its label, and the column and weights after and before it."""
    column, ones = design.table[name], np.ones(len(design.table))
    if name not in design.levels:
        step = 1e-3 * column.std()
        above, below = (column + step).clip(upper=column.max()), (column - step).clip(column.min())
        slopes = 1 / (above - below).to_numpy()
        return [(name, [(above, slopes), (below, -slopes)])]
    first, *others = (pd.Series(level, column.index, column.dtype) for level in design.levels[name])
    is_indicator = design.levels[name] == [0, 1]
    return [
        (
            name if is_indicator else f"{name}[{as_text(other.iloc[0])}]",
            [(other, ones), (first, -ones)],
        )
        for other in others
    ]


def _distinct(rows: np.ndarray, cells: np.ndarray, weights: np.ndarray) -> _Mean:
    kinds, kind = np.unique(np.column_stack([rows, cells]), axis=0, return_inverse=True)
    sums = np.zeros((len(kinds), weights.shape[1]))
    np.add.at(sums, kind.ravel(), weights)
    return _Mean(kinds[:, :-1], kinds[:, -1].astype(int), sums)


def _mean_table(space: Space, widest: float) -> np.ndarray:
    """A parameter's population mean, by spread in even steps and by centre at `SCORES`."""
    spreads = _SPREAD_STEP * np.arange(widest / _SPREAD_STEP + 2)
    scores = (SCORES[:, None] + spread * _NODES for spread in spreads)
    return np.array([space.values(x.reshape(-1, 1)).reshape(x.shape) @ _WEIGHTS for x in scores])


def _effect(
    table: np.ndarray, coefficients: np.ndarray, spreads: np.ndarray, of: _Mean
) -> np.ndarray:
    """An effect's draws. It takes two means for each unit or more, so they are looked up."""
    found, weights = np.empty(len(coefficients)), of.weights.ravel()
    step = max(_CHUNK // len(of.rows), 1)
    for start in range(0, len(coefficients), step):
        part = slice(start, start + step)
        centres, places = coefficients[part] @ of.rows.T, spreads[part] / _SPREAD_STEP
        _sum_means(table, centres, places, of.cells, weights, found[part])
    return found


@lean_kernel
def _sum_means(
    table: np.ndarray,
    centres: np.ndarray,
    places: np.ndarray,
    cells: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    for draw in range(len(sums)):
        total = 0.0
        for row in range(len(weights)):
            centre, place = centres[draw, row], places[draw, cells[row]]
            low, high = value_at(table[int(place)], centre), value_at(table[int(place) + 1], centre)
            total += weights[row] * (low + (place - int(place)) * (high - low))
        sums[draw] = total


def _moments(space: Space, coefficients: np.ndarray, spreads: np.ndarray, of: _Mean) -> np.ndarray:
    """(2, draws, sums): the weighted sums of a parameter's mean and of its mean square."""
    found = np.empty((2, len(coefficients), of.weights.shape[1]))
    step = max(_CHUNK // (len(of.rows) * len(_NODES)), 1)
    for start in range(0, len(coefficients), step):
        part = slice(start, start + step)
        centres = coefficients[part] @ of.rows.T
        scores = centres[..., None] + spreads[part][:, of.cells, None] * _NODES
        values = space.values(scores.reshape(-1, 1)).reshape(scores.shape)
        found[:, part] = values @ _WEIGHTS @ of.weights, values**2 @ _WEIGHTS @ of.weights
    return found
