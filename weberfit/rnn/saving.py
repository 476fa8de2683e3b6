"""Networks on disk, as safetensors and JSON, so that loading runs no code."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from weberfit.rnn.weights import Weights, shapes_of
from weberfit.runtime.errors import WeberfitError
from weberfit.runtime.files.store import Content, PathLike, open_folder, save_folder
from weberfit.runtime.files.studies import Study

_ARRAYS, _DETAILS = "networks.safetensors", "settings.json"

# The folder of a `Population`. Version 1 lacks `sequences` and `inverted_dropout`, which were off.
# Version 2 lacks `cell` and the settings after it: its networks are Elman's, with two arms.
KIND, VERSION, CURVES_FILE = "networks", 3, "learning_curves.csv"
FILES = _ARRAYS, _DETAILS, CURVES_FILE

Saved = TypeVar("Saved")


def study_of(details: Mapping[str, Any], kind: str = KIND, version: int = VERSION) -> Study:
    """Networks of one training are one study, whichever agents they are and however perturbed."""

    def infer(folder: Path) -> Study:
        return read_networks(folder, kind, version, lambda saved, _: study_of(saved))

    apart = "settings", "agents", "perturbation"
    settings = {name: value for name, value in details.items() if name not in apart}
    settings |= details.get("settings", {})
    if settings.get("cell", "elman") != "elman":
        settings["network"] = settings["cell"]  # Older folders name no cell to differ from.
    agents = {f"agent {number}": ["trained"] for number in details.get("agents", ())}
    return Study.of(**settings)._replace(people=agents, infer=infer)


def write_networks(
    folder: PathLike,
    kind: str,
    version: int,
    details: Mapping[str, Any],
    arrays: Weights,
    tables: Mapping[str, Content],
    overwrite: bool,
    study: Study | None = None,
) -> None:
    """Write a folder with these details and arrays, and with tables by their files' names."""
    from safetensors.numpy import save

    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    files = {_ARRAYS: save(contiguous), _DETAILS: json.dumps(details, indent=1), **tables}
    save_folder(folder, kind, version, files, study or study_of(details, kind, version), overwrite)


def read_networks(
    folder: PathLike, kind: str, version: int, assemble: Callable[[dict[str, Any], Weights], Saved]
) -> Saved:
    """What `assemble` makes of a folder's details and arrays. If it fails, they are damaged."""
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    path = open_folder(folder, kind, version, (_ARRAYS, _DETAILS))
    try:
        return assemble(json.loads((path / _DETAILS).read_bytes()), load_file(path / _ARRAYS))
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise WeberfitError(f"{path} is damaged ({error}). Train the networks again.") from error


def check_shapes(arrays: Weights, expected: Mapping[str, tuple[int, ...]]) -> Weights:
    """The arrays, if they are just those that the saved settings call for."""
    if shapes_of(arrays) != expected:
        raise ValueError("its arrays do not match its settings")
    return arrays
