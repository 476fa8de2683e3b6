"""Gymnasium environments around a frozen task network: `weberfit/Stopping-v0`."""

from functools import cache
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from weberfit.rnn.controller.episodes import Episodes, checked_actions
from weberfit.rnn.controller.motion import COSTS, Payoff
from weberfit.rnn.controller.task import TaskNetwork, check_network
from weberfit.rnn.controller.task_training import train_task
from weberfit.runtime.errors import WeberfitError

_default_network = cache(train_task)


def open_game(
    lanes: int,
    network: TaskNetwork | None = None,
    cost: float = COSTS[0],
    clock: bool = False,
    render_mode: None = None,
    **payoff: Any,
) -> Episodes:
    """The lanes that an environment's options ask for."""
    if render_mode is not None:
        raise WeberfitError("This environment draws nothing. Leave out render_mode.")
    pays = Payoff(cost, **payoff)
    network = _default_network() if network is None else check_network(network)
    return Episodes(network, pays, lanes, clock)


class StoppingEnv(gymnasium.Env):
    """An episode is a trial: see the network's units, then go on (0) or answer (1).

    The options are `network` (by default `train_task()`), `clock`, which appends the elapsed
    share of the steps to the observation, and `Payoff`'s fields. The last step's info holds
    coherence, direction, steps, response and correct.
    """

    def __init__(self, network: TaskNetwork | None = None, **options: Any) -> None:
        self._game = open_game(1, network, **options)
        self.observation_space, self.action_space = self._game.spaces()
        self._playing = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Begin a trial, and see its first step."""
        super().reset(seed=seed)
        self._game.use(self.np_random)
        self._game.restart(self._game.lanes)
        self._playing = True
        return self._game.observe()[0], {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Go on or answer. The last step answers whatever the action."""
        if not self._playing:
            raise gymnasium.error.ResetNeeded("No trial is under way. Call reset() first.")
        game = self._game
        (reward,), (ended,) = game.advance(checked_actions(action, ()))
        self._playing = not ended
        outcomes = game.outcomes(game.lanes) if ended else {}
        info = {name: values.item() for name, values in outcomes.items()}
        return game.observe()[0], float(reward), bool(ended), False, info


class StoppingVectorEnv(VectorEnv):
    """`num_envs` of `StoppingEnv` in arrays. A lane restarts on the step after its trial ends."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self, num_envs: int = 1, network: TaskNetwork | None = None, **options: Any
    ) -> None:
        self._game = open_game(num_envs, network, **options)
        seen, actions = self._game.spaces()
        self.num_envs = int(num_envs)
        self.single_observation_space, self.single_action_space = seen, actions
        self.observation_space = batch_space(seen, num_envs)
        self.action_space = batch_space(actions, num_envs)
        self._ended: np.ndarray | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Begin a trial in every lane. One seed serves them all."""
        super().reset(seed=seed)
        self._game.use(self.np_random)
        self._game.restart(self._game.lanes)
        self._ended = np.zeros(self.num_envs, bool)
        return self._game.observe(), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """One step in every lane. As usual, `info["_steps"]` marks the lanes that have an info."""
        if self._ended is None:
            raise gymnasium.error.ResetNeeded("No trial is under way. Call reset() first.")
        game, waiting = self._game, self._ended
        rewards, ended = game.advance(checked_actions(actions, (self.num_envs,)))
        rewards[waiting], ended[waiting] = 0, False
        info: dict[str, Any] = {}
        if ended.any():
            for name, values in game.outcomes(game.lanes).items():
                info |= {name: values * ended, f"_{name}": ended.copy()}
        game.restart(game.lanes[waiting])
        self._ended = ended.copy()
        return game.observe(), rewards, ended, np.zeros_like(ended), info
