"""Pointing to other saved models, where the one in use lacks a parameter."""

from weberfit.fitting.fits import Fits
from weberfit.simulators.models.parameters import base_name


def saved_with(fits: Fits, parameter: str) -> list[str]:
    """The saved models, named or rivals, that fit a parameter."""
    setups = fits.every_setup.items()
    return [name for name, setup in setups if parameter in map(base_name, setup.free)]
