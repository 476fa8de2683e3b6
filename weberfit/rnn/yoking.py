"""Agents in people's places: who plays whose games, and the table of what they chose."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from weberfit.datasets.agents import AGENT, YOKED_TO
from weberfit.datasets.names import ARM_REWARDS
from weberfit.datasets.trials import Trials
from weberfit.datasets.wording import counted
from weberfit.runtime.errors import WeberfitError
from weberfit.simulators.playing import MISSED, accuracy_columns, paid_rewards

_ROLES = (
    *("participant", "block", "trial", "choice", "offered"),
    *("reward", *ARM_REWARDS, "feedback", "forced"),
)


class Pair(NamedTuple):
    """The agent at this place among its kind plays a person's `rows`, from `start` in the table."""

    place: int
    person: str
    rows: np.ndarray
    start: int


class Pairing(NamedTuple):
    """People whose every reward is known, and the named agents who take their places."""

    people: Trials
    names: Sequence[str]
    pairs: list[Pair]

    @classmethod
    def of(cls, names: Sequence[str], people: Trials) -> "Pairing":
        """Pair agents and people in order until all of both have a partner."""
        groups, pairs, start = people.groups(), [], 0
        for turn in sorted(range(max(len(names), len(groups))), key=lambda at: at % len(names)):
            person, _, rows = groups[turn % len(groups)]
            pairs.append(Pair(turn % len(names), person, rows, start))
            start += len(rows)
        return cls(people, names, pairs)

    @property
    def size(self) -> int:
        """The number of rows in the agents' table."""
        return self.pairs[-1].start + len(self.pairs[-1].rows)

    def trials(self, choices: np.ndarray, notes: Sequence[str] = ()) -> Trials:
        """The agents' table, given their choice on each of its rows."""
        people, names = self.people, self.names
        table = people.table[_block_columns(people)]
        table = table.iloc[np.concatenate([pair.rows for pair in self.pairs])]
        table = table.reset_index(drop=True)
        who = [
            (f"{names[place]}-{person}", names[place], person) for place, person, *_ in self.pairs
        ]
        labels = pd.DataFrame(who, columns=["participant", AGENT, YOKED_TO], dtype=str)
        labels = labels.iloc[np.arange(len(who)).repeat([len(pair.rows) for pair in self.pairs])]
        table[labels.columns] = labels.reset_index(drop=True)
        table["choice"] = pd.arrays.IntegerArray(choices, choices == MISSED)
        paid = paid_rewards(choices, table[[*ARM_REWARDS[: people.arms]]].to_numpy(float))
        table["reward"] = np.where(table["feedback"] == "none", np.nan, paid)
        note = (
            f"Simulated: {counted(len(names), 'agent')} played the games of "
            f"{counted(len(people.participants), 'participant')}."
        )
        notes = (note, *notes)
        return Trials(table, people.scale, np.arange(len(table)), notes, arms=people.arms)


def in_partial_blocks(trials: Trials) -> np.ndarray:
    """Whether each row is in a block that never showed an unchosen arm's reward."""
    blocks = trials.arrays.first.cumsum()
    return ~np.isin(blocks, blocks[(trials.table["feedback"] == "complete").to_numpy(bool)])


def partial_blocks(trials: Trials) -> Trials:
    """The blocks with partial feedback, of which there must be some."""
    kept = in_partial_blocks(trials)
    if not kept.any():
        raise WeberfitError(
            "These data have no partial-feedback block. The networks see only the chosen reward, "
            "so they cannot be set beside people who saw more. Give data with partial feedback, "
            "or networks that were trained on this study's games."
        )
    return trials if kept.all() else trials.take(kept)


def _block_columns(people: Trials) -> list[str]:
    """The roles, and the columns that describe a block; a reaction time is the person's alone."""
    within = ~people.arrays.first[1:]
    return [
        name
        for name, column in people.table.drop(columns=accuracy_columns(people.table)).items()
        if name in (*_ROLES, people.scale.column)
        or not np.diff(pd.factorize(column)[0])[within].any()
    ]
