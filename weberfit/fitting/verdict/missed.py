"""What the paper's rule missed: the learned rule's effects by lag, and the options to try."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from weberfit.datasets.trials import Trials
from weberfit.fitting.setups import Setup
from weberfit.fitting.verdict.history import contrasted, lagged
from weberfit.fitting.verdict.posteriors import Member
from weberfit.fitting.verdict.rules import built_in
from weberfit.runtime.errors import WeberfitError
from weberfit.simulators.models.family import OPTIONS

_LAGS = 8
_CERTAIN = 7.0  # log odds, beyond which no number of choices could tell two rules apart


def option_models(trials: Trials, vary: Mapping[str, str]) -> dict[str, Setup]:
    """The paper's rule with each option that these trials can inform."""
    found = {}
    for option in OPTIONS:
        with suppress(WeberfitError):
            if option != "argmax":
                found[option] = built_in(trials, f"weber+{option}", vary)
    return found


def effects_by_lag(
    members: Sequence[Member], paper: Sequence[np.ndarray], learned: Sequence[np.ndarray]
) -> list[list[Any]]:
    """The rows of `correction.csv`, from each person's log odds under the two rules.

    Both are regressed on past choices and rewards, with most weight on the open choices.
    """
    squares, products = 1e-6 * np.eye(2 * _LAGS), np.zeros((2 * _LAGS, 2))
    for (data, history), *odds in zip(members, paper, learned, strict=True):
        past = contrasted(data.arrays, lagged(data.arrays, _LAGS), history.rivals.shape[1])
        scored = history.rivals >= 0
        both = np.column_stack([own[scored] for own in odds]).clip(-_CERTAIN, _CERTAIN)
        events = past.contrasts[scored].astype(float)
        weighted = events.T / np.cosh(both.mean(axis=1) / 2) ** 2
        squares, products = squares + weighted @ events, products + weighted @ both
    labels = [(event, lag + 1) for event in ("choice", "reward") for lag in range(_LAGS)]
    effects = np.linalg.solve(squares, products).tolist()
    return [
        [*label, old, new, new - old] for label, (old, new) in zip(labels, effects, strict=True)
    ]
