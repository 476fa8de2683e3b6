"""Recurrent networks with computation noise (Findling & Wyart 2024): training and playing."""

from typing import Any

from weberfit.runtime.extras import require_networks
from weberfit.runtime.lazy import lazy_names

_find, __dir__, __all__ = lazy_names(
    __name__,
    {
        "GRU": "torch.network",
        "LSTM": "torch.network",
        "Network": "torch.network",
        "Population": "population",
        "Recording": "playing",
        "Settings": "settings",
        "Turn": "functions",
        "borrow": "borrowed",
        "controller": "controller",
        "load": "population",
        "train": "training",
    },
)


def __getattr__(name: str) -> Any:
    if name in ("GRU", "LSTM", "Network"):  # The others do not import torch until they are used.
        require_networks()
    return _find(name)
