"""Trained controllers: their trials, and their scores against the yardsticks."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from weberfit.rnn.controller.episodes import OUTCOMES, observations
from weberfit.rnn.controller.modules import OwnModule
from weberfit.rnn.controller.motion import Activity, Motion, Payoff
from weberfit.rnn.controller.policy import actor_shapes, hurdles, log_odds, stopping_steps
from weberfit.rnn.controller.task import KIND, TRIALS_FILE, VERSION, TaskNetwork, saved_parts
from weberfit.rnn.controller.yardsticks import scores
from weberfit.rnn.saving import check_shapes, read_networks, write_networks
from weberfit.rnn.weights import Weights, built_in_shapes
from weberfit.runtime.errors import WeberfitError, check_amount, check_count
from weberfit.runtime.files.store import PathLike
from weberfit.runtime.seeds import generator

_MOST_ROWS = 20_000_000
_STEP_TIME = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Controllers:
    """One task network, with a controller for each step cost."""

    network: TaskNetwork
    payoffs: tuple[Payoff, ...]
    clock: bool
    seed: int
    actors: tuple[Weights, ...]
    histories: tuple[pd.DataFrame, ...]

    @property
    def costs(self) -> tuple[float, ...]:
        """The step costs, in the order of every table."""
        return tuple(payoff.cost for payoff in self.payoffs)

    def play(
        self,
        trials: int = 2000,
        *,
        seed: int = 0,
        greedy: bool = False,
        step_time: float = _STEP_TIME,
        non_decision_time: float = 0.0,
    ) -> pd.DataFrame:
        """A row for each cost and fresh trial. All costs get the same trials.

        `rt` is `non_decision_time + steps * step_time`, in seconds. A controller draws its
        actions as in training; with `greedy` it takes the likelier one.
        """
        check_count("trials", trials, _MOST_ROWS // len(self.payoffs))
        step_time = check_amount("step_time", step_time, least=1e-6)
        non_decision_time = check_amount("non_decision_time", non_decision_time)
        batches = [
            [_outcomes(batch, steps) for steps in stops]
            for batch, stops in self._batches(trials, seed, greedy)
        ]
        by_cost = [pd.concat(parts, ignore_index=True) for parts in zip(*batches, strict=True)]
        return self._table(by_cost, step_time, non_decision_time)

    def training_trials(self) -> pd.DataFrame:
        """The trials of training, in the order in which they ended, with `play`'s columns."""
        return self._table(self.histories, _STEP_TIME, 0.0)

    def score(self, trials: int = 100_000, *, seed: int = 0, greedy: bool = False) -> pd.DataFrame:
        """A row for each cost: the controller beside the yardsticks, all on the same trials.

        `fixed_` is this network at its best fixed length, `ideal_fixed_` the ideal observer at
        its own (exact), and `optimal_` the ideal observer under the best rule, whose exact
        return is `optimal_value`. `over_fixed` and `under_optimal` are differences in return.
        """
        accuracy = self.network.accuracy(check_count("trials", trials, least=2), seed)
        played = self._batches(trials, seed, greedy)
        return scores(self.network.motion, self.payoffs, accuracy, played)

    def answer_probability(self, cost: float, units: Any, step: int | None = None) -> np.ndarray:
        """How likely this cost's controller is to answer in states shaped (..., units).

        A controller with a clock also needs the `step`.
        """
        states = np.asarray(units, np.float32)
        if states.shape[-1:] != (self.network.units,):
            raise WeberfitError(
                f"Give states whose last axis has the {self.network.units} units, "
                f"not the shape {states.shape}."
            )
        step = check_count("step", step, self.network.motion.steps) if self.clock else 0
        seen = observations(states.reshape(-1, states.shape[-1]), step, self._clock)
        return expit(log_odds(self.only(cost).actors[0], seen)).reshape(states.shape[:-1])

    def only(self, cost: float) -> "Controllers":
        """The controller of one cost."""
        gaps = np.abs(np.array(self.costs) - check_amount("cost", cost))
        if gaps.min() > 1e-9 * cost:
            raise WeberfitError(
                f"No controller has the cost {cost:g}. "
                f"Choose from {', '.join(f'{own:g}' for own in self.costs)}."
            )
        one = slice(gaps.argmin(), gaps.argmin() + 1)
        return replace(
            self, payoffs=self.payoffs[one], actors=self.actors[one], histories=self.histories[one]
        )

    def changed(self, **changes: Any) -> "Controllers":
        """The same weights under other `coherences`, `input_noise` or `computation_noise`."""
        if "steps" in changes:
            raise WeberfitError("Controllers keep the deadline of their training. Leave out steps.")
        return replace(self, network=self.network.changed(**changes))

    def save(self, folder: PathLike, overwrite: bool = False) -> None:
        """Write the controllers with their task network, for `load`.

        A folder that holds those of other settings is refused, unless `overwrite` is true.
        """
        details, arrays = saved_parts(self.network)
        details |= {"payoffs": [asdict(payoff) for payoff in self.payoffs]}
        details |= {"clock": self.clock, "seed": self.seed, "length": len(self.histories[0])}
        for place, (actor, history) in enumerate(zip(self.actors, self.histories, strict=True)):
            arrays |= {f"actor {place}/{name}": array for name, array in actor.items()}
            arrays |= {f"history {place}/{name}": history[name].to_numpy() for name in OUTCOMES}
        tables = {TRIALS_FILE: self.training_trials()}
        write_networks(folder, KIND, VERSION, details, arrays, tables, overwrite)

    def __repr__(self) -> str:
        return (
            f"Controllers(costs={self.costs}, schedule={self.payoffs[0].schedule!r}, "
            f"clock={self.clock}, network={self.network})"
        )

    @property
    def _clock(self) -> int | None:
        return self.network.motion.steps if self.clock else None

    def _batches(
        self, trials: int, seed: int, greedy: bool
    ) -> Iterator[tuple[Activity, list[np.ndarray]]]:
        rng = generator(seed, "controller's actions")
        for batch in self.network.batches(trials, seed):
            shape = batch.answers.shape
            levels = np.zeros(shape, np.float32) if greedy else hurdles(shape, rng)
            yield (
                batch,
                [stopping_steps(actor, batch.units, levels, self._clock) for actor in self.actors],
            )

    def _table(self, by_cost: Any, step_time: float, non_decision_time: float) -> pd.DataFrame:
        parts = []
        for payoff, outcomes in zip(self.payoffs, by_cost, strict=True):
            whole = {name: outcomes[name].to_numpy(np.int64) for name in ("direction", "response")}
            steps = outcomes["steps"].to_numpy(np.int64)
            correct = (whole["response"] == whole["direction"]).astype(np.int64)
            columns = {
                "cost": payoff.cost,
                "trial": np.arange(1, len(steps) + 1),
                "coherence": outcomes["coherence"].to_numpy(),
                **whole,
                "correct": correct,
                "steps": steps,
                "rt": np.round(non_decision_time + steps * step_time, 9),
                "deadline": steps == self.network.motion.steps,
                "return": payoff.returns(correct, steps),
            }
            parts.append(pd.DataFrame(columns))
        return pd.concat(parts, ignore_index=True)


def load(folder: PathLike, network: Any = None) -> Any:
    """The task network or the controllers that `save` wrote.

    Code is never saved. If the task network was your own module, give its class again as
    `network`, or a module of that class, whose copy gets the saved weights.
    """
    saved, own, probe = read_networks(folder, KIND, VERSION, _assemble)
    if own is None and network is not None:
        raise WeberfitError(f"{folder} holds the built-in network. Leave out `network`.")
    if own is None:
        return saved
    if network is None:
        raise WeberfitError(
            f"{folder} holds a task network of your own, {own['name']!r}, whose code is not saved. "
            f"Give it again: controller.load(folder, network={own['name']})."
        )
    task = saved.network if isinstance(saved, Controllers) else saved
    module = OwnModule.restored(network, own["units"], task.weights, probe)
    task = replace(task, weights=module.weights(), own=module)
    return replace(saved, network=task) if isinstance(saved, Controllers) else task


def _assemble(details: dict[str, Any], arrays: Weights) -> tuple[Any, Any, Weights]:
    """What was saved, less a user's module; and that module's details and probe, if any."""

    def under(prefix: str) -> Weights:
        found = {name.partition("/"): array for name, array in arrays.items()}
        return {name: array for (first, _, name), array in found.items() if first == prefix}

    def group(prefix: str, shapes: dict[str, tuple[int, ...]]) -> Weights:
        return check_shapes({name: arrays[f"{prefix}/{name}"] for name in shapes}, shapes)

    details = {"network": None, "start_sd": 0.1} | details
    own = details["network"]
    units = own["units"] if own else len(arrays["task/recurrent"])
    network = TaskNetwork(
        Motion(**details["motion"]),
        details["computation_noise"],
        under("task") if own else group("task", built_in_shapes(1, units)),
        details["recipe"],
        start_sd=details["start_sd"],
    )
    if "payoffs" not in details:
        return network, own, under("probe")
    payoffs, clock = tuple(Payoff(**payoff) for payoff in details["payoffs"]), details["clock"]
    places, trials = range(len(payoffs)), dict.fromkeys(OUTCOMES, arrays["history 0/steps"].shape)
    actors = tuple(group(f"actor {place}", actor_shapes(units + clock)) for place in places)
    histories = tuple(pd.DataFrame(group(f"history {place}", trials)) for place in places)
    controllers = Controllers(network, payoffs, clock, details["seed"], actors, histories)
    return controllers, own, under("probe")


def _outcomes(batch: Activity, steps: np.ndarray) -> pd.DataFrame:
    trials = {"coherence": batch.coherence, "direction": batch.direction}
    return pd.DataFrame(trials | {"steps": steps, "response": batch.answers_at(steps)})
