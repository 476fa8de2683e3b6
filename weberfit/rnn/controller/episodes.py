"""The stopping game: a frozen network's trials, and the rules for many of them side by side."""

from contextlib import nullcontext
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from torch import Tensor

from weberfit.rnn.controller.modules import OwnModule, torch_stream
from weberfit.rnn.controller.motion import Activity, Motion, Payoff
from weberfit.rnn.torch.modules import torch_threads
from weberfit.rnn.torch.network import Network
from weberfit.rnn.weights import Weights
from weberfit.runtime.errors import WeberfitError, check_amount, check_count

GO_ON, ANSWER = 0, 1
OUTCOMES = "coherence", "direction", "steps", "response"  # all else about a trial follows
_LEAST_STOCK = 1024
_BATCH_HELD = 2**21
MOST_HELD = 5 * 10**8  # numbers of activity in memory at once


@dataclass(frozen=True, eq=False)
class FrozenNetwork:
    """A task network as a controller's training knows it: a source of trials."""

    motion: Motion
    computation_noise: float
    weights: Weights = field(repr=False)
    _: KW_ONLY
    own: OwnModule | None = field(default=None, repr=False)  # None for the built-in network
    start_sd: float = field(default=0.1, repr=False)

    def __post_init__(self) -> None:
        for name in "computation_noise", "start_sd":
            object.__setattr__(self, name, check_amount(name, getattr(self, name)))
        if self.computation_noise and self.own and not self.own.uses_noise:
            raise WeberfitError(
                f"{self.own.name}.step ignores its noise. Add it to the state, or set "
                "computation_noise=0."
            )

    @property
    def units(self) -> int:
        """The number of recurrent units."""
        return self.own.units if self.own else len(self.weights["bias"])

    @property
    def batch_size(self) -> int:
        """As many trials as are quick to run, and small to hold, at once."""
        return max(1, _BATCH_HELD // (self.motion.steps * self.units))

    @property
    def most_held(self) -> int:
        """The limit on trials that are in memory at once."""
        return MOST_HELD // (self.motion.steps * (self.units + 1))

    def draw(self, trials: int, rng: np.random.Generator) -> Activity:
        """Run trials that are drawn from this generator."""
        direction, coherence, evidence = self.motion.draw(trials, rng)
        module = self.own or Network(1, self.units, weights=self.weights)
        draws = torch_stream(rng.integers(2**63)) if self.own and self.own.random else nullcontext()
        with torch.no_grad(), torch_threads(1), draws:
            states = torch.stack(self.states(module, evidence, rng))
            logits = module.readout(states).numpy()
        answers = np.where(logits[..., 1] > logits[..., 0], np.int8(1), np.int8(-1))
        return Activity(direction, coherence, evidence, states.numpy(), answers)

    def states(
        self, module: Network | OwnModule, evidence: np.ndarray, rng: np.random.Generator
    ) -> list[Tensor]:
        """A module's (trials, units) activity after each step of (steps, trials) evidence."""

        def normal(sd: float) -> Tensor:
            shape = evidence.shape[1], self.units
            return torch.from_numpy(sd * rng.standard_normal(shape, np.float32))

        states, silence = [normal(self.start_sd)], torch.zeros(())
        for inputs in torch.from_numpy(evidence[..., None]):
            noise = normal(self.computation_noise) if self.computation_noise else silence
            states.append(module.step(inputs, states[-1], noise))
        return states[1:]


def observations(units: np.ndarray, steps: np.ndarray | int, clock: int | None) -> np.ndarray:
    """What a controller sees: the units, and with a `clock` the share of its steps gone by."""
    if clock is None:
        return units
    elapsed = np.broadcast_to(steps / clock, len(units))
    return np.column_stack([units, elapsed]).astype(np.float32)


class Episodes:
    """Lanes that each play one trial after another.

    A controller cannot change a frozen network's course, only end it. So trials are run to
    their last step beforehand, many at once, and a step of the game is a look-up.
    """

    def __init__(self, network: FrozenNetwork, payoff: Payoff, lanes: int, clock: bool) -> None:
        self.network, self.payoff, self.length = network, payoff, network.motion.steps
        self.lanes = np.arange(check_count("num_envs", lanes, network.most_held))
        self.clock = self.length if clock else None
        self._next_cost = np.append(np.diff(payoff.time_costs(self.length)), 0)
        self._units = np.zeros((lanes, self.length, network.units), np.float32)
        self._answers = np.zeros((lanes, self.length), np.int8)
        self._step = np.zeros(lanes, np.int64)  # counted from 0
        self._direction, self._coherence = np.zeros(lanes, np.int8), np.zeros(lanes)
        self._rng, self._left = np.random.default_rng(), 0

    def spaces(self) -> tuple[Box, Discrete]:
        """One lane's observation and action spaces."""
        # A user's units may have any size, and Gymnasium's checker warns of an infinite bound.
        most = float(np.finfo(np.float32).max) if self.network.own else 1
        width = self.network.units + (self.clock is not None)
        return Box(-most, most, (width,), np.float32), Discrete(2)

    def use(self, rng: np.random.Generator) -> None:
        """Take all further trials from this generator."""
        if rng is not self._rng:
            self._rng, self._left = rng, 0

    def restart(self, lanes: np.ndarray) -> None:
        """Begin a new trial in each of these lanes."""
        while len(lanes):
            if not self._left:
                self._left = min(self.network.batch_size, max(_LEAST_STOCK, len(self.lanes)))
                self._stock = self.network.draw(self._left, self._rng)
            now, lanes = lanes[: self._left], lanes[self._left :]
            taken = self._left - 1 - np.arange(len(now))
            self._left -= len(now)
            self._units[now] = self._stock.units[:, taken].swapaxes(0, 1)
            self._answers[now] = self._stock.answers[:, taken].T
            self._direction[now] = self._stock.direction[taken]
            self._coherence[now] = self._stock.coherence[taken]
            self._step[now] = 0

    def observe(self) -> np.ndarray:
        """Each lane's observation."""
        return observations(self._units[self.lanes, self._step], self._step + 1, self.clock)

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each lane's reward, and whether its trial has ended. The last step always answers."""
        ended = (actions == ANSWER) | (self._step == self.length - 1)
        correct = self._answers[self.lanes, self._step] == self._direction
        rewards = np.where(ended, self.payoff.reward(correct), -self._next_cost[self._step])
        self._step += ~ended
        return rewards, ended

    def outcomes(self, lanes: np.ndarray) -> dict[str, np.ndarray]:
        """What became of the trials that have just ended in these lanes."""
        response, direction = self._answers[lanes, self._step[lanes]], self._direction[lanes]
        return {
            "coherence": self._coherence[lanes],
            "direction": direction,
            "steps": self._step[lanes] + 1,
            "response": response,
            "correct": response == direction,
        }


def checked_actions(actions: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Refuse all but 0s and 1s of this shape."""
    given = np.asarray(actions)
    if given.shape != shape or not ((given == GO_ON) | (given == ANSWER)).all():
        raise WeberfitError(
            f"Give one action for each environment, 0 to go on or 1 to answer, not {actions!r}."
        )
    return given
