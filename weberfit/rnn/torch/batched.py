"""Training torch modules side by side, on the CPU or as one CUDA graph."""

import warnings
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from weberfit.rnn.draws import Draws, draw_for_all, draw_settings, empty_draws, training_key
from weberfit.rnn.games import Games, Source, games_stream, training_games, update_size
from weberfit.rnn.inputs import PADDING
from weberfit.rnn.jobs import TrainingJob, train_in_stretches
from weberfit.rnn.settings import Settings
from weberfit.rnn.torch.modules import (
    GENERATOR_LOCK,
    Factory,
    build,
    check_interface,
    fresh_weights,
    holding,
    seeded,
    spell_out_cells,
    tensors_of,
    torch_threads,
)
from weberfit.rnn.torch.network import first_state
from weberfit.rnn.torch.reinforce import loss, rmsprop_step, roll_out
from weberfit.rnn.weights import Weights, initial_weights, stacked
from weberfit.runtime.errors import WeberfitError
from weberfit.runtime.jobs.digests import digest
from weberfit.runtime.jobs.kinds import Steps
from weberfit.runtime.jobs.threads import stop_signal, worker_count


def find_device(name: str) -> torch.device:
    """The CPU, or a GPU that is present."""
    gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    known = ["cpu", *(["cuda", *gpus] if gpus else [])]
    if str(name) not in known:
        raise WeberfitError(
            f"torch sees no device {str(name)!r} here. Choose from {', '.join(known)}."
        )
    return torch.device(name)


class _Stateless(nn.Module):
    """Lets any function of a network run on other weights than the network's own."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(self.network, *arguments)

    def with_weights(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Turn `function(network, ...)` into a function of `(weights, ...)`."""

        def call(weights: dict[str, Tensor], *arguments: Any) -> Any:
            named = {f"network.{name}": tensor for name, tensor in weights.items()}
            return torch.func.functional_call(self, named, (function, *arguments))

        return call


class TorchTrainer:
    """Several agents' stacked weights and optimisers. `module` is the template of them all."""

    def __init__(
        self,
        settings: Settings,
        agents: Sequence[int],
        weights: Weights,
        module: nn.Module,
        device: torch.device,
        threads: int | None = None,
        source: Source = None,
    ) -> None:
        self.source = source
        self.settings, self.agents, self.device, self.threads = settings, agents, device, threads
        self.template = _Stateless(module.to(device))
        self.weights = {
            name: torch.tensor(weights[name], device=device, requires_grad=tensor.requires_grad)
            for name, tensor in tensors_of(module).items()
        }
        self.trained = [tensor for tensor in self.weights.values() if tensor.requires_grad]
        self.mean_squares = [torch.ones_like(tensor) for tensor in self.trained]
        self.keys = np.array([training_key(settings, agent) for agent in agents])
        self.streams = [games_stream(settings, agent) for agent in agents]
        self._states: list[np.ndarray] = []

    def run(self, done: int = 0) -> Generator[np.ndarray, None, None]:
        """Train, yielding the (agents, updates) mean rewards, a stretch of updates at a time."""
        settings = self.settings
        count, *_ = size = update_size(settings)
        wanted = draw_settings(settings, settings)
        draws = empty_draws(settings, size, len(self.agents))
        self._untouched = digest(self.template.network)
        update = None
        games = [training_games(settings, rng, done, self.source) for rng in self.streams]
        threads = self.threads or min(torch.get_num_threads(), worker_count(None))
        with holding(GENERATOR_LOCK), torch_threads(threads), seeded(self.keys[0], self.device):
            for generator, state in zip(self._generators, self._states, strict=False):
                generator.set_state(torch.from_numpy(state))
            for stretches in zip(*games, strict=True):
                numbers, by_agent = zip(*stretches, strict=True)
                fields = [np.stack(arrays) for arrays in zip(*by_agent, strict=True)]
                earned = []
                for position, number in enumerate(numbers[0]):
                    if stop_signal()[0]:
                        raise CancelledError
                    draw_for_all(draws, wanted, self.keys, number)
                    own = [array[:, position * count : (position + 1) * count] for array in fields]
                    given = [torch.from_numpy(array) for array in (*own, *draws)]
                    update = update or self._prepare(given)
                    earned.append(update(given).clone())
                yield torch.stack(earned, 1).numpy(force=True)

    def snapshot(self) -> dict[str, Any] | None:
        """All that the next stretch depends on, while `run` waits between two.

        None for a module that changes otherwise than in its weights, as by counting its steps.
        """
        if digest(self.template.network) != self._untouched:
            return None
        tensors = *self.weights.values(), *self.mean_squares
        return {
            "tensors": [tensor.numpy(force=True).copy() for tensor in tensors],
            "streams": [stream.bit_generator.state for stream in self.streams],
            "generators": [generator.get_state().numpy() for generator in self._generators],
        }

    @torch.no_grad()
    def restore(self, snapshot: dict[str, Any]) -> None:
        """Go back to a snapshot, before `run`."""
        tensors = *self.weights.values(), *self.mean_squares
        for tensor, array in zip(tensors, snapshot["tensors"], strict=True):
            tensor.copy_(torch.tensor(array))
        for stream, state in zip(self.streams, snapshot["streams"], strict=True):
            stream.bit_generator.state = state
        self._states = [state.copy() for state in snapshot["generators"]]

    def trained_weights(self) -> Weights:
        """The stacked weights."""
        for tensor, mean_square in zip(self.trained, self.mean_squares, strict=True):
            tensor.detach()[mean_square.isinf()] = torch.nan  # Its gradient overflowed.
        return {name: tensor.numpy(force=True) for name, tensor in self.weights.items()}

    @property
    def _generators(self) -> list[torch.Generator]:
        """Those that a module's own draws come from."""
        if self.device.type != "cuda":
            return [torch.default_generator]
        index = torch.cuda.current_device() if self.device.index is None else self.device.index
        return [torch.default_generator, torch.cuda.default_generators[index]]

    def gradients(self, given: list[Tensor]) -> tuple[tuple[Tensor, ...], Tensor]:
        """Each agent's gradient and mean reward, given the fields of `Games` and `Draws`."""

        @self.template.with_weights
        def one_agent(network: nn.Module, given: list[Tensor]) -> tuple[Tensor, Tensor]:
            count = len(Games._fields)
            games, draws = Games._make(given[:count]), Draws._make(given[count:])
            rollout = roll_out(network, self.settings, games, draws)
            mean = rollout.rewards.sum() / (games.feedback != PADDING).sum()
            return loss(network, self.settings, rollout), (1 + mean) / 2

        with torch.enable_grad():
            if len(self.agents) > 1:
                losses, earned = torch.vmap(one_agent)(self.weights, given)
            else:
                own = {name: tensor[0] for name, tensor in self.weights.items()}
                losses, earned = one_agent(own, [tensor[0] for tensor in given])
            gradients = torch.autograd.grad(losses.sum(), self.trained, materialize_grads=True)
        return gradients, earned.reshape(-1)

    def _update(self, given: list[Tensor]) -> Tensor:
        gradients, earned = self.gradients(given)
        for parts in zip(self.trained, gradients, self.mean_squares, strict=True):
            rmsprop_step(*parts, self.settings.learning_rate)
        return earned

    def _prepare(self, example: list[Tensor]) -> Callable[[list[Tensor]], Tensor]:
        """The function that makes an update. On a GPU its thousands of launches become one."""
        if self.device.type == "cpu":
            return self._update
        if len(self.agents) == 1 and not can_batch(
            self.template.network, self.settings, self.device
        ):
            return lambda given: self._update([tensor.to(self.device) for tensor in given])
        resident = [tensor.to(self.device) for tensor in example]
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(self.device)
        with torch.cuda.device(self.device):
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                self.gradients(resident)  # Libraries must set themselves up before the capture.
            with torch.cuda.graph(graph, stream=stream):
                earned = self._update(resident)

        def replay(given: list[Tensor]) -> Tensor:
            for target, source in zip(resident, given, strict=True):
                target.copy_(source)
            graph.replay()
            return earned

        return replay


def can_batch(module: Any, settings: Settings, device: torch.device) -> bool:
    """Whether `vmap` takes the module: not if it draws, branches on values or calls `nn.GRU`."""

    @_Stateless(module.to(device)).with_weights
    def step(network: Any, inputs: Tensor, noise: Tensor) -> Tensor:
        state = first_state(network, len(noise), settings.units, device) + noise[:, :1]
        return network.readout(network.step(inputs, state, noise))

    twice = {name: torch.stack([tensor, tensor]) for name, tensor in tensors_of(module).items()}
    given = tuple(torch.zeros(2, 3, n, device=device) for n in (settings.inputs, settings.units))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            torch.vmap(step)(twice, *given)
    except (RuntimeError, UserWarning):
        return False
    return True


@dataclass(frozen=True)
class TorchSetup:
    """A user's network or the built-in one, with the device and the threads to train it on.

    Unlike a trainer, it can be hashed and sent to another machine.
    """

    network: Factory | None
    settings: Settings
    device: str
    threads: int | None

    def check(self, here: bool) -> bool:
        """Refuse what cannot be trained, and say whether agents can train side by side.

        Unless the training is `here`, only the workers need have the device.
        """
        device, module = find_device(self.device if here else "cpu"), self.module()
        check_interface(module, self.settings)
        return can_batch(module, self.settings, device)

    def trainer(self, jobs: Sequence[TrainingJob]) -> TorchTrainer:
        """A trainer that takes these agents side by side."""
        agents, weights = [job.agent for job in jobs], stacked([job.weights for job in jobs])
        device = find_device(self.device)
        source: Any = jobs[0].source
        return TorchTrainer(
            self.settings, agents, weights, self.module(), device, self.threads, source
        )

    def __essence__(self) -> tuple[Any, ...]:
        # A module too, since its constructor may read files.
        return self.network, self.module(), self.device.partition(":")[0], str(torch.__version__)

    def module(self) -> nn.Module:
        """The template of all the agents."""
        own = self.settings
        with holding(GENERATOR_LOCK):
            if self.network is None:
                rng = np.random.default_rng(0)
                weights = initial_weights(own.inputs, own.units, rng, own.cell, own.arms)
            else:
                weights = fresh_weights(self.network, own, np.uint64(0))
            module = build(self.network, own, own, weights)
        spell_out_cells(module)
        return module


def train_agents(
    pairs: Sequence[tuple[TorchSetup, TrainingJob]], state: dict[str, Any] | None
) -> Steps:
    """The work of jobs that share their setup, from a state that they reached or from None."""
    setups, jobs = zip(*pairs, strict=True)
    return train_in_stretches(setups[0].trainer(jobs), jobs, state)
