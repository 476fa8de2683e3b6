"""Gymnasium environments around a frozen task network: `weberfit/Stopping-v0`."""

from functools import cache
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from weberfit.rnn.controller.episodes import ANSWER, GO_ON, Episodes
from weberfit.rnn.controller.motion import COSTS, Payoff
from weberfit.rnn.controller.task import TaskNetwork, check_network, train_task
from weberfit.runtime.errors import WeberfitError

_default_network = cache(train_task)


def open_game(
    lanes: int,
    network: TaskNetwork | None = None,
    cost: float = COSTS[0],
    clock: bool = False,
    render_mode: None = None,
    **payoff: Any,
) -> tuple[Episodes, Box, Discrete]:
    """The lanes, and one lane's observation and action spaces, for an environment's options."""
    if render_mode is not None:
        raise WeberfitError("This environment draws nothing. Leave out render_mode.")
    pays = Payoff(cost, **payoff)
    network = _default_network() if network is None else check_network(network)
    seen = Box(-1, 1, (network.units + bool(clock),), np.float32)
    return Episodes(network, pays, lanes, clock), seen, Discrete(2)


def checked_actions(actions: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Refuse all but 0s and 1s of this shape."""
    given = np.asarray(actions)
    if given.shape != shape or not ((given == GO_ON) | (given == ANSWER)).all():
        raise WeberfitError(
            f"Give one action for each environment, 0 to go on or 1 to answer, not {actions!r}."
        )
    return given


class StoppingEnv(gymnasium.Env):
    """An episode is a trial: see the network's units, then go on (0) or answer (1).

    The options are `network` (by default `train_task()`), `clock`, which appends the elapsed
    share of the steps to the observation, and `Payoff`'s fields. The last step's info holds
    coherence, direction, steps, response and correct.
    """

    def __init__(self, network: TaskNetwork | None = None, **options: Any) -> None:
        self._game, self.observation_space, self.action_space = open_game(1, network, **options)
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
        info = {k: v.item() for k, v in game.outcomes(game.lanes).items()} if ended else {}
        return game.observe()[0], float(reward), bool(ended), False, info


class StoppingVectorEnv(VectorEnv):
    """`num_envs` of `StoppingEnv` in arrays. A lane restarts on the step after its trial ends."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self, num_envs: int = 1, network: TaskNetwork | None = None, **options: Any
    ) -> None:
        self._game, seen, actions = open_game(num_envs, network, **options)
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
