"""What power and reliability say about the fitted model that they use."""

from collections.abc import Mapping

from weberfit.datasets.notes import Note
from weberfit.fitting.fits import Fits
from weberfit.fitting.model_choice import has_parameters
from weberfit.fitting.model_notes import model_notes, naming_notes


def notes_on(fits: Fits, models: Mapping[str | None, str]) -> list[str]:
    """Name each condition's model. A doubt about its noise is a warning."""
    naming = naming_notes(fits, models)
    return [note if note in naming else Note.warning(note) for note in model_notes(fits, models)]


def saved_with(fits: Fits, parameter: str) -> list[str]:
    """The saved models, named or rivals, that fit a parameter."""
    return [name for name, setup in fits.every_setup.items() if has_parameters(setup, [parameter])]
