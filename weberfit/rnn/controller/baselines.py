"""The vectorised environment in stable-baselines3's own interface, which is not Gymnasium's."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from weberfit.rnn.controller.environment import checked_actions, open_game
from weberfit.rnn.controller.task import TaskNetwork


class StoppingVecEnv(VecEnv):
    """`num_envs` of `StoppingEnv` for stable-baselines3. A lane restarts as its trial ends."""

    render_mode = None

    def __init__(
        self, num_envs: int = 1, network: TaskNetwork | None = None, **options: Any
    ) -> None:
        self._game, seen, actions = open_game(num_envs, network, **options)
        super().__init__(int(num_envs), seen, actions)

    def reset(self) -> np.ndarray:
        """Begin a trial in every lane."""
        if self._seeds[0] is not None:
            self._game.use(np.random.default_rng(self._seeds[0]))
        self._reset_seeds()
        self._game.restart(self._game.lanes)
        return self._game.observe()

    def step_async(self, actions: np.ndarray) -> None:
        """Take the actions for `step_wait`."""
        self._actions = checked_actions(actions, (self.num_envs,))

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        """One step in every lane."""
        game = self._game
        rewards, ended = game.advance(self._actions)
        lanes = game.lanes[ended]
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        outcomes = {name: values.tolist() for name, values in game.outcomes(lanes).items()}
        outcomes["terminal_observation"] = game.observe()[lanes]
        for lane, *values in zip(lanes.tolist(), *outcomes.values(), strict=True):
            infos[lane] = dict(zip(outcomes, values, strict=True))
        game.restart(lanes)
        return game.observe(), rewards.astype(np.float32), ended, infos

    def close(self) -> None:
        """There is nothing to release."""

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        """The lanes share all attributes."""
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        """The lanes are not environments of their own."""
        raise NotImplementedError("Make a new StoppingVecEnv with the options that you want.")

    def env_method(self, method_name: str, *_: Any, indices: Any = None, **__: Any) -> list[Any]:
        """The lanes are not environments of their own."""
        raise NotImplementedError("The lanes have no methods of their own. Use StoppingEnv.")

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        """No lane has a wrapper."""
        return [False for _ in self._get_indices(indices)]
