"""What a step after the fit says about the model that it used."""

from collections.abc import Collection, Mapping

from weberfit.datasets.wording import listing
from weberfit.fitting.comparison.support import noise_reading, noisy_models
from weberfit.fitting.fits import Fits


def model_notes(fits: Fits, used: str | Mapping[str | None, str]) -> list[str]:
    """Name the model that was used, or each condition's, and say how far its noise holds."""
    models = dict.fromkeys(fits.best_models, used) if isinstance(used, str) else used
    noisy = noisy_models(fits.every_fit)
    having = [condition for condition, name in models.items() if name in noisy]
    return [*naming_notes(fits, models), *noise_caveats(fits, having)]


def naming_notes(fits: Fits, models: Mapping[str | None, str]) -> list[str]:
    """Each condition's model, and whether it is the best-supported one there."""

    def standing(condition: str | None, name: str) -> str:
        best = fits.best_models[condition]
        if len(fits.every_setup) == 1:
            return f"the model is {name}, the only one that was fitted"
        if name == best:
            return f"the model is {name}, the best-supported one"
        return f"the model is {name}, although the best-supported one is {best}"

    return _sentences(fits, {key: standing(key, name) for key, name in models.items()})


def best_model_notes(fits: Fits) -> list[str]:
    """Each condition's best-supported model, for a step that uses several; none if it is alone."""
    best = fits.best_models if len(fits.every_setup) > 1 else {}
    return _sentences(fits, {key: f"the best-supported model is {best[key]}" for key in best})


def noise_caveats(fits: Fits, conditions: Collection[str | None]) -> list[str]:
    """What must stand beside any figure about noise in these conditions."""
    verdicts = fits.noise_verdicts
    return _sentences(fits, {key: noise_reading(verdicts[key]).caveat for key in conditions})


def _sentences(fits: Fits, clauses: Mapping[str | None, str]) -> list[str]:
    """Each different clause once, with its conditions unless it holds in all."""
    found = []
    for clause in filter(None, dict.fromkeys(clauses.values())):
        conditions = [key for key, own in clauses.items() if own == clause]
        if len(conditions) == len(fits.best_models):
            found.append(f"{clause[0].upper()}{clause[1:]}.")
        else:
            found.append(f"With {fits.settings.by} = {listing(conditions, quote=False)}: {clause}.")
    return found
