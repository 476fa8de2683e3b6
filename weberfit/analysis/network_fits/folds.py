"""Which people each network was kept from, so that nobody is read by one that saw them."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from weberfit.datasets.trials import Trials
from weberfit.rnn.saving import KIND, VERSION
from weberfit.runtime.files.store import PathLike, open_folder
from weberfit.runtime.files.studies import Study
from weberfit.runtime.seeds import stream_key

FILE = "folds.json"


class Folds(NamedTuple):
    """Each participant's fold, which is the number of the network that never saw them.

    `marks` has a hash of each one's trials, which finds them under another name. `ranges` has
    the reward ranges that were mapped to 0..1; earlier versions did not save those.
    """

    fold: dict[str, int]
    marks: dict[str, str]
    ranges: list[list[float]]

    @classmethod
    def of(cls, trials: Trials, count: int, seed: int) -> "Folds":
        """Deal people out at random, whatever their order in the file."""
        dealt = shuffled(trials.participants, seed, "folds")
        fold = {name: 1 + place % count for place, name in enumerate(dealt)}
        return cls(fold, marks_of(trials), ranges_of(trials))

    @classmethod
    def read(cls, folder: PathLike) -> "Folds":
        """Those in a folder of networks that were trained on choices."""
        saved = json.loads((open_folder(folder, KIND, VERSION, (FILE,)) / FILE).read_bytes())
        return cls(saved["fold"], saved["marks"], saved.get("ranges", []))

    def as_text(self) -> str:
        """What `read` reads."""
        return json.dumps(self._asdict(), indent=1)

    def recognised(self, trials: Trials) -> dict[str, int]:
        """The fold of each participant whose very trials are among the study's."""
        by_mark = {mark: self.fold[name] for name, mark in self.marks.items()}
        return {
            name: self.fold[name] if self.marks.get(name) == mark else by_mark[mark]
            for name, mark in marks_of(trials).items()
            if mark in by_mark
        }


def shuffled(names: Sequence[str], seed: int, *stream: str | int) -> list[str]:
    """The names in a random order that does not depend on the given one."""
    return sorted(names, key=lambda name: stream_key(seed, *stream, name))


def ranges_of(trials: Trials) -> list[list[float]]:
    """The different reward ranges of a study."""
    return sorted([float(lo), float(hi)] for lo, hi in {*trials.scale.ranges.values()})


def marks_of(trials: Trials) -> dict[str, str]:
    """A hash of each participant's choices and rewards."""
    return {name: mark for name, (mark,) in Study.of(trials).people.items()}
