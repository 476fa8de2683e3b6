"""The rules of the stopping game, for many trials side by side."""

import numpy as np

from weberfit.rnn.controller.motion import Payoff
from weberfit.rnn.controller.task import TaskNetwork
from weberfit.runtime.counts import check_count

GO_ON, ANSWER = 0, 1
OUTCOMES = "coherence", "direction", "steps", "response"  # all else about a trial follows
_LEAST_STOCK = 1024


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

    def __init__(self, network: TaskNetwork, payoff: Payoff, lanes: int, clock: bool) -> None:
        self.network, self.payoff, self.length = network, payoff, network.motion.steps
        self.lanes = np.arange(check_count("num_envs", lanes, network.most_held))
        self.clock = self.length if clock else None
        self._next_cost = np.append(np.diff(payoff.time_costs(self.length)), 0)
        self._units = np.zeros((lanes, self.length, network.units), np.float32)
        self._answers = np.zeros((lanes, self.length), np.int8)
        self._step = np.zeros(lanes, np.int64)  # counted from 0
        self._direction, self._coherence = np.zeros(lanes, np.int8), np.zeros(lanes)
        self._rng, self._left = np.random.default_rng(), 0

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
