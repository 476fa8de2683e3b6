"""Controllers beside the yardsticks, on shared trials that are held a batch at a time."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from weberfit.rnn.controller.motion import Motion, Payoff
from weberfit.rnn.controller.task import Activity
from weberfit.rnn.controller.yardsticks import OptimalRule, fixed_lengths, optimal_rule

_COLUMNS = [
    *("cost", "steps", "steps_sd", "accuracy", "return", "return_se"),
    *("fixed_steps", "fixed_return", "over_fixed", "over_fixed_se"),
    *("ideal_fixed_steps", "ideal_fixed_return", "optimal_steps", "optimal_accuracy"),
    *("optimal_return", "optimal_return_se", "optimal_value", "under_optimal", "under_optimal_se"),
]


def scores(
    motion: Motion,
    payoffs: Sequence[Payoff],
    accuracy: pd.Series,
    played: Iterable[tuple[Activity, list[np.ndarray]]],
) -> pd.DataFrame:
    """`Controllers.score`, from the network's accuracy by step and each cost's stopping steps."""
    lengths = accuracy.index.to_numpy()
    fixed = [lengths[payoff.returns(accuracy.to_numpy(), lengths).argmax()] for payoff in payoffs]
    rules = [optimal_rule(motion, payoff) for payoff in payoffs]
    sums: Any = 0
    trials = 0
    for batch, stops in played:
        moments = []
        for case in zip(payoffs, stops, fixed, rules, strict=True):
            measures = _measures(batch, *case)
            values = np.array(list(measures.values()), float)
            moments.append([values.sum(1), np.square(values).sum(1)])
        sums, trials = sums + np.array(moments), trials + len(batch.direction)
    means, squares = (pd.DataFrame(sums[:, n] / trials, columns=list(measures)) for n in (0, 1))
    sds = ((squares - means**2).clip(lower=0) * trials / (trials - 1)) ** 0.5
    ideal = [fixed_lengths(motion, payoff)["return"] for payoff in payoffs]
    table = means.assign(
        cost=[payoff.cost for payoff in payoffs],
        steps_sd=sds["steps"],
        fixed_steps=fixed,
        ideal_fixed_steps=[returns.idxmax() for returns in ideal],
        ideal_fixed_return=[returns.max() for returns in ideal],
        optimal_value=[rule.value for rule in rules],
    )
    return table.join((sds / np.sqrt(trials)).add_suffix("_se"))[_COLUMNS]


def _measures(
    batch: Activity, payoff: Payoff, steps: np.ndarray, length: int, rule: OptimalRule
) -> dict[str, np.ndarray]:
    optimal_steps, optimal_answers = rule.apply(batch.evidence)
    correct = batch.answers_at(steps) == batch.direction
    optimal_correct = optimal_answers == batch.direction
    own, optimal = payoff.returns(correct, steps), payoff.returns(optimal_correct, optimal_steps)
    fixed = payoff.returns(batch.answers[length - 1] == batch.direction, np.array([length]))
    return {
        "steps": steps,
        "accuracy": correct,
        "return": own,
        "fixed_return": fixed,
        "over_fixed": own - fixed,
        "optimal_steps": optimal_steps,
        "optimal_accuracy": optimal_correct,
        "optimal_return": optimal,
        "under_optimal": optimal - own,
    }
