"""Recurrent networks with computation noise (Findling & Wyart 2024): training and playing."""

from weberfit.runtime.lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(
    __name__,
    {
        "Network": "network",
        "Population": "population",
        "Recording": "playing",
        "Settings": "settings",
        "controller": "controller",
        "load": "saving",
        "train": "training",
    },
)
