"""Telling whether new results are of the study that a folder holds already."""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Study(NamedTuple):
    """What a folder's results are about. Those of another study never replace them unasked.

    Attributes:
        settings: What must stay the same, by the names that the user knows. Any study may replace
            the results of one with `quick=True`, which was a smoke run.
        people: Hashes of each participant's trials. People may be added and dropped.
        inputs: The files that it was read from, which its results never replace.
        infer: Finds the study of a folder from a release that stated none, if that can be done.
    """

    settings: Mapping[str, Any]
    people: Mapping[str, list[str]]
    inputs: tuple[Path, ...] = ()
    infer: "Callable[[Path], Study] | None" = None

    @classmethod
    def of(cls, *trial_sets: Any, **settings: Any) -> "Study":
        """The study of any number of `Trials`, under settings that JSON can hold."""
        people: dict[str, list[str]] = {}
        for trials in trial_sets:
            # In the user's units, since a newcomer can change everyone's reward scale.
            rows = trials.table[["choice", "reward"]].to_numpy(float, na_value=-np.inf) + 0.0
            parts = np.split(rows, trials.person_starts[1:])
            for name, own in zip(trials.participants, parts, strict=True):
                people.setdefault(name, []).append(hashlib.sha256(own.tobytes()).hexdigest()[:12])
        inputs = tuple(file for trials in trial_sets for file in trials.files)
        return cls(json.loads(json.dumps(settings, default=str)), people, inputs)

    def difference(self, earlier: "Study") -> str | None:
        """What makes an earlier study another one, in words; None if it is this one."""
        if earlier.settings.get("quick"):
            return None
        for name, now in self.settings.items():
            if (then := earlier.settings.get(name, now)) != now:
                then, now = ("not given" if value is None else value for value in (then, now))
                noun = f"setting of {name}" if name.endswith("s") else name
                return f"its {noun} is {then}, and here it is {now}"
        shared = [name for name in self.people if name in earlier.people]
        if (self.people or earlier.people) and not shared:
            return "the two have nobody in common"
        if other := [name for name in shared if not {*self.people[name]} & {*earlier.people[name]}]:
            more = f" and {len(other) - 1:,} more" if other[1:] else ""
            return f"it has other data for {other[0]}{more}"
        return None
