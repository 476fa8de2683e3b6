"""Which fitted models a step after the fit uses, and their fits where a rival lacks some."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from weberfit.datasets.wording import listing, quoted
from weberfit.fitting.comparison.support import leading_model
from weberfit.fitting.fit_sets import Fitter
from weberfit.fitting.fits import Fits, candidate_models
from weberfit.fitting.priors import Priors
from weberfit.fitting.setups import Setup, set_up_one
from weberfit.fitting.single import Fit
from weberfit.runtime.errors import WeberfitError
from weberfit.runtime.jobs.runner import Jobs
from weberfit.simulators.models.family import model as find_model
from weberfit.simulators.models.parameters import base_name


def has_parameters(setup: Setup, names: Iterable[str]) -> bool:
    """Whether a model fits all of these, each as a whole or at one level."""
    return {*names} <= {*setup.free, *map(base_name, setup.free)}


def models_by_condition(
    fits: Fits, model: Any = None, needed: Collection[str] = ()
) -> dict[str | None, str]:
    """The model that was asked for, or else each condition's best-supported one.

    Where that lacks a `needed` parameter, the leading model that has them all takes its place.
    """
    if model is not None:
        return dict.fromkeys(fits.best_models, fits.setup(model).name)
    having = {name for name, setup in fits.every_setup.items() if has_parameters(setup, needed)}
    chosen = dict(fits.best_models)
    for condition, best in fits.best_models.items():
        each = [fit for fit in fits.every_fit if fit.condition == condition and fit.model in having]
        if each and best not in having:
            chosen[condition] = leading_model(each)
    return chosen


def fits_by_condition(
    fits: Fits, models: Mapping[str | None, str], jobs: Jobs = None, progress: bool = True
) -> list[Fit]:
    """The fits with numbers of each condition's model, which are made now if they are missing."""
    found = []
    for name in dict.fromkeys(models.values()):
        wanted = {condition for condition, own in models.items() if own == name}
        saved = {fit.condition for fit in fits.every_fit if fit.model == name}
        source = fits if wanted <= saved else fits.under(name, jobs, progress)
        found += [fit for fit in source.of(name) if fit.condition in wanted]
    places = {(fit.participant, fit.condition): place for place, fit in enumerate(fits.each)}
    return sorted(found, key=lambda fit: places[fit.participant, fit.condition])


def shared_candidates(sets: Collection[Fits], needed: Collection[str] = ()) -> list[str]:
    """The best-supported models that can serve all these sets, to choose one from."""
    setups = {name: setup for fits in sets for name, setup in fits.every_setup.items()}
    usable = [
        name
        for name, setup in setups.items()
        if has_parameters(setup, needed) and all(_can_have(fits, name, sets) for fits in sets)
    ]
    best = candidate_models(*sets)
    next_best = [name for fits in sets for name in models_by_condition(fits, None, needed).values()]
    for names in best, dict.fromkeys(next_best), usable:
        if found := [name for name in names if name in usable]:
            return found
    return best[:1]


def with_only(
    sets: Mapping[str, Fits], models: Collection[str], jobs: Jobs = None, progress: bool = True
) -> dict[str, Fits]:
    """Each set as if just these models had been named. Rivals are fitted where they are missing."""
    for name, fits in sets.items():
        if lacking := [model for model in models if not _can_have(fits, model, sets.values())]:
            raise WeberfitError(
                f"{quoted(name) if name else 'This set'} has no fits of the model "
                f"{quoted(lacking[0])}, only of {listing(fits.every_setup, 20)}. Choose a model "
                "that every set has, or fit it first."
            )
    found = {}
    for name, fits in sets.items():
        parts = [_under(fits, model, jobs, progress) for model in models]
        setups = {model: part.setup(model) for model, part in zip(models, parts, strict=True)}
        by_person = zip(*(part.each for part in parts), strict=True)
        each = tuple(fit for own in by_person for fit in own)
        found[name] = Fits(fits.trials, fits.settings, setups, each, fits.versions)
    return found


def _can_have(fits: Fits, model: str, sets: Iterable[Fits]) -> bool:
    """Sets differ in their rivals, since each has the Weber version of its own leading rule."""
    is_rival = any(other.rival_fits and model in other.rival_fits.setups for other in sets)
    return model in fits.every_setup or (is_rival and fits.rival_fits is not None)


def _under(fits: Fits, model: str, jobs: Jobs, progress: bool) -> Fits:
    if model in fits.every_setup:
        return fits.under(model, jobs, progress)
    built_in = [setup for setup in fits.every_setup.values() if setup.spec]
    priors = {name: prior for setup in built_in for name, prior in setup.priors.items()}
    vary = {name: column for setup in built_in for name, column in setup.vary.items()}
    setup = set_up_one(fits.trials, find_model(model), Priors(fits.settings.preset, **priors), vary)
    fitter = Fitter(fits.trials, fits.settings, jobs, f"Fitting {model}" if progress else None)
    return Fits(fits.trials, fits.settings, {model: setup}, fitter.fit([setup]).each, fits.versions)
