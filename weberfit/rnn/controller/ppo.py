"""Training one controller with stable-baselines3's PPO.

A kept controller is trained again when any module that this one imports has changed.
"""

import random
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv

from weberfit.rnn.controller.episodes import (
    ANSWER,
    GO_ON,
    OUTCOMES,
    Episodes,
    FrozenNetwork,
    checked_actions,
    observations,
)
from weberfit.rnn.controller.modules import torch_stream
from weberfit.rnn.controller.motion import Payoff
from weberfit.rnn.controller.policy import HIDDEN
from weberfit.rnn.torch.modules import torch_threads
from weberfit.rnn.weights import Weights
from weberfit.runtime.jobs.threads import stop_signal
from weberfit.runtime.seeds import generator, stream_key

# On networks this small a call into torch costs more than its arithmetic, so calls are few and
# wide: many lanes a step, and the whole rollout in each gradient.
_LANES, _ROLLOUT = 64, 1024
_LEARNING_RATE = 0.01
_RECIPE: dict[str, Any] = {
    "batch_size": _ROLLOUT,
    "n_epochs": 8,
    "gamma": 1.0,  # time has its own cost, so a discount would charge for it twice
    "gae_lambda": 0.9,
}


def train_controller(
    network: FrozenNetwork, payoff: Payoff, trials: int, clock: bool, seed: int
) -> dict[str, Weights]:
    """A controller's actor, and its training trials in the order in which they ended."""
    env = BaselinesEnv(Episodes(network, payoff, _LANES, clock))
    model, ended = learn(env, network, trials, clock, seed)
    history = dict(zip(OUTCOMES, map(np.array, zip(*ended, strict=True)), strict=True))
    return {"actor": actor_weights(model), "history": history}


def learn(
    env: VecEnv, network: FrozenNetwork, trials: int, clock: bool, seed: int
) -> tuple[PPO, list[list[Any]]]:
    """Run PPO on any form of the environment until `trials` trials have ended."""
    budget = _TrialBudget(trials)
    policy = {
        "net_arch": [HIDDEN, HIDDEN],
        "activation_fn": torch.nn.ReLU,
        "features_extractor_class": _Standardise,
        "features_extractor_kwargs": {"sample": _typical_observations(network, clock, seed)},
        "optimizer_kwargs": {"eps": 1e-5, "fused": True},
    }
    with _borrowed_streams(), torch_threads(1), torch.enable_grad():
        model = PPO(
            "MlpPolicy",
            env,
            learning_rate=lambda _: _LEARNING_RATE * (1 - len(budget.ended) / trials),
            n_steps=_ROLLOUT // env.num_envs,
            policy_kwargs=policy,
            seed=int(stream_key(seed, "controller")) % 2**32,
            device="cpu",
            **_RECIPE,
        )
        model.set_logger(Logger(None, []))  # the default leaves a folder behind
        model.learn(2**62, budget, log_interval=2**62)
    return model, budget.ended[:trials]


def actor_weights(model: PPO) -> Weights:
    """The arrays that `policy.log_odds` takes."""
    arrays = {name: value.numpy() for name, value in model.policy.state_dict().items()}
    head, head_bias = arrays["action_net.weight"], arrays["action_net.bias"]
    return {
        "centre": arrays["features_extractor.centre"],
        "scale": arrays["features_extractor.scale"],
        "first": arrays["mlp_extractor.policy_net.0.weight"].T,
        "first_bias": arrays["mlp_extractor.policy_net.0.bias"],
        "second": arrays["mlp_extractor.policy_net.2.weight"].T,
        "second_bias": arrays["mlp_extractor.policy_net.2.bias"],
        "head": head[ANSWER] - head[GO_ON],
        "head_bias": head_bias[[ANSWER]] - head_bias[[GO_ON]],
    }


class _TrialBudget(BaseCallback):
    """Keeps each trial's outcome, and ends training by trials, where PPO counts steps."""

    def __init__(self, trials: int) -> None:
        super().__init__()
        self.trials = trials
        self.ended: list[list[Any]] = []

    def _on_step(self) -> bool:
        if stop_signal()[0]:
            raise CancelledError
        infos = self.locals["infos"]
        self.ended += [[info[name] for name in OUTCOMES] for info in infos if "steps" in info]
        return len(self.ended) < self.trials


class _Standardise(BaseFeaturesExtractor):
    """Centres and scales each observation, since a unit may use little of tanh's range."""

    centre: torch.Tensor
    scale: torch.Tensor

    def __init__(self, observation_space: Any, sample: np.ndarray) -> None:
        super().__init__(observation_space, sample.shape[1])
        self.register_buffer("centre", torch.from_numpy(sample.mean(0)))
        self.register_buffer("scale", torch.from_numpy(sample.std(0) + 1e-3))

    def forward(self, seen: torch.Tensor) -> torch.Tensor:
        return (seen - self.centre) / self.scale


def _typical_observations(network: FrozenNetwork, clock: bool, seed: int) -> np.ndarray:
    """The first ten steps, where most answers fall."""
    units = network.draw(min(500, network.batch_size), generator(seed, "controller scale")).units
    length = len(units) if clock else None
    return np.concatenate([observations(now, t, length) for t, now in enumerate(units[:10], 1)])


@contextmanager
def _borrowed_streams() -> Iterator[None]:
    """stable-baselines3 seeds and uses the global generators; give them back as they were."""
    with torch_stream(0):
        python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)  # noqa: NPY002


class BaselinesEnv(VecEnv):
    """A game's lanes in stable-baselines3's own interface, which is not Gymnasium's."""

    render_mode = None

    def __init__(self, game: Episodes) -> None:
        self._game = game
        super().__init__(len(game.lanes), *game.spaces())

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
