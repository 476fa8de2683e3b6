"""Trained agents, and what can be done with them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from weberfit.datasets.trials import Trials
from weberfit.datasets.wording import counted
from weberfit.rnn.playing import Recording, play_bandits, play_weather
from weberfit.rnn.saving import (
    CURVES_FILE,
    KIND,
    VERSION,
    check_shapes,
    read_networks,
    write_networks,
)
from weberfit.rnn.settings import CHOICES, REGULARISERS, Perturbation, Settings, curve_edges
from weberfit.rnn.weights import Weights, built_in_shapes, weights_at
from weberfit.runtime.errors import WeberfitError, check_count
from weberfit.runtime.extras import require_networks
from weberfit.runtime.files.store import Content, PathLike
from weberfit.runtime.files.studies import Study

if TYPE_CHECKING:
    from torch import nn

    from weberfit.rnn.torch.modules import Factory

# The learning curves are saved beside the weights, and no torch module has a weight of this name.
_CURVES = ".curves"


class OwnNoise(WeberfitError):
    """A module draws noise that we cannot knock out."""


@dataclass(frozen=True, eq=False, repr=False)
class Population:
    """Trained agents. `train` and `load` make them.

    Attributes:
        settings: How they were trained.
        agents: Their numbers.
        weights: Each weight by name, with the agents along the first axis.
        curves: The mean reward in training, on 0..1; see `learning_curves`.
        perturbation: What disturbs them when they play: at first, what did in training.
        network: The class of the user's own module, or None for the built-in one.
    """

    settings: Settings
    agents: tuple[int, ...]
    weights: Weights
    curves: np.ndarray
    perturbation: Perturbation
    network: "Factory | None" = None

    @property
    def names(self) -> list[str]:
        """The agents' names as participants."""
        return [f"net{number:03d}" for number in self.agents]

    @property
    def weight_count(self) -> int:
        """The number of weights in one agent."""
        return sum(stack[0].size for stack in self.weights.values())

    def learning_curves(self) -> pd.DataFrame:
        """Columns agent, update and reward: the mean on 0..1 since the previous row's update.

        Networks that were trained on choices have their log_probability in place of a reward.
        """
        measure = "log_probability" if self.settings.task == CHOICES else "reward"
        index = [self.names, curve_edges(self.settings.updates)[1:]]
        rows = pd.MultiIndex.from_product(index, names=["agent", "update"])
        return pd.DataFrame({measure: self.curves.ravel()}, rows).reset_index()

    def knock_out(self, *regularisers: str) -> "Population":
        """The same agents, playing without the named regularisers, or without any.

        Entropy and L1 act in training alone, so they are always absent in play. A module
        that draws noise of its own is refused, since that noise would stay on.
        """
        if unknown := [name for name in regularisers if name not in REGULARISERS]:
            raise WeberfitError(f"Knock out {', '.join(REGULARISERS)}, not {unknown[0]!r}.")
        named = set(regularisers or REGULARISERS) - {"entropy", "l1"}
        if "noise" in named and self.network is not None:
            from weberfit.rnn.torch.own_noise import has_own_noise

            if any(has_own_noise(self.module(agent), self.settings) for agent in self.agents):
                raise OwnNoise(
                    f"{_class_name(self.network)} draws noise of its own, which a knock-out cannot "
                    "switch off. Take all noise from the `noise` that step is given."
                )
        return self.perturbed(**dict.fromkeys(named, 0.0))

    def perturbed(self, **changes: Any) -> "Population":
        """The same agents, playing with another noise, scaled_noise, dropout or input_noise."""
        known = vars(self.perturbation)
        if unknown := [name for name in changes if name not in known]:
            raise WeberfitError(f"In play you can set {', '.join(known)}, not {unknown[0]!r}.")
        return replace(self, perturbation=replace(self.perturbation, **changes))

    def module(self, agent: int) -> "nn.Module":
        """A torch module with a copy of the weights of the agent that has this number."""
        from weberfit.rnn.torch.modules import build

        return build(self.network, self.settings, self.perturbation, self._weights_of(agent)).eval()

    def log_odds(self, agent: int, activity: np.ndarray) -> np.ndarray:
        """Project (rows, units) of activity on an agent's decision axis, for action 1.

        With more than two arms, the result is (rows, arms - 1): each later arm against arm 0.
        """
        if self.network is None:
            logits = activity @ self._weights_of(agent)["output"]
        else:
            import torch

            module: Any = self.module(agent)
            logits = module.readout(torch.tensor(activity, dtype=torch.float32)).detach().numpy()
        odds = logits[:, 1:] - logits[:, :1]
        return odds[:, 0] if self.settings.arms == 2 else odds

    def play(
        self,
        task: str | None = None,
        games: int | None = None,
        trials: int | None = None,
        *,
        yoke: Any = None,
        greedy: bool = False,
        seed: int = 0,
        jobs: int | None = None,
    ) -> Trials:
        """Play bandits, and return the ordinary trial table.

        Args:
            task: A bandit's name. Each agent gets its own `games` (5), of the task's usual
                length unless `trials` is given.
            yoke: Instead of a task, people's trials. The agents replay them, forced and missed
                trials included, and unrecorded rewards are drawn. Networks that see only the
                chosen reward take the partial-feedback blocks. Agents and people are paired in
                order, and the shorter list starts over.
            greedy: Take the likeliest arm, instead of drawing one.
        """
        return play_bandits(self, task, games, trials, yoke, seed, jobs, False, greedy).trials

    def record(
        self,
        task: str | None = None,
        games: int | None = None,
        trials: int | None = None,
        *,
        yoke: Any = None,
        greedy: bool = False,
        seed: int = 0,
        jobs: int | None = None,
    ) -> Recording[Trials]:
        """As `play`, with the hidden activity before and after the noise."""
        return play_bandits(self, task, games, trials, yoke, seed, jobs, True, greedy)

    def forecast(
        self,
        cues: int = 5,
        trials: int = 1000,
        *,
        repeated: bool = False,
        activity: bool = False,
        seed: int = 0,
        jobs: int | None = None,
    ) -> Recording[pd.DataFrame]:
        """Play the weather task on sequences of cues, or on one cue `repeated` as in training."""
        return play_weather(self, cues, trials, repeated, seed, jobs, activity)

    def save(
        self,
        folder: PathLike,
        overwrite: bool = False,
        *,
        extras: Mapping[str, Content] | None = None,
        study: Study | None = None,
    ) -> None:
        """Write the weights, settings and learning curves, which `load` reads back.

        A folder that holds those of other settings is refused, unless `overwrite` is true.
        `extras` are further files by name, and `study` says what else must stay the same.
        """
        require_networks()
        details = {
            "settings": asdict(self.settings),
            "perturbation": asdict(self.perturbation),
            "agents": self.agents,
            "network": _class_name(self.network),  # A user's module is never saved as code.
        }
        arrays = self.weights | {_CURVES: self.curves}
        tables = {CURVES_FILE: self.learning_curves(), **(extras or {})}
        write_networks(folder, KIND, VERSION, details, arrays, tables, overwrite, study)

    def _weights_of(self, agent: int) -> Weights:
        if agent not in self.agents:
            raise WeberfitError(f"There is no agent {agent!r}; the first is {self.agents[0]}.")
        return weights_at(self.weights, self.agents.index(agent))

    def __len__(self) -> int:
        return len(self.agents)

    def __repr__(self) -> str:
        settings = self.settings
        playing, cell = "", "" if settings.cell == "elman" else f"{settings.cell.upper()} "
        if self.perturbation != settings.perturbation:
            playing = f"; playing with {_describe(self.perturbation)}"
        return (
            f"<Population: {counted(len(self), f'{cell}agent')} of {self.weight_count:,} weights, "
            f"{settings.updates:,} updates on {settings.task} with {_describe(settings)}{playing}>"
        )


def load(folder: PathLike, network: "Factory | None" = None) -> Population:
    """Read saved networks. If they were trained with your own module, give that again."""
    require_networks()
    networks, trained = read_networks(folder, KIND, VERSION, _assemble)
    if trained != _class_name(network):
        raise WeberfitError(
            f"{folder} holds the built-in network. Leave out `network`."
            if trained is None
            else f"{folder} holds networks of your own, {trained!r}, whose code is not saved. "
            f"Load them in Python, with weberfit.rnn.load(folder, network={trained})."
        )
    if network is not None:
        networks = replace(networks, network=network)
        networks.module(networks.agents[0])  # This refuses a class with other weights.
    return networks


def _assemble(details: dict[str, Any], arrays: Weights) -> tuple[Population, str | None]:
    """The saved networks, and the name of the user's class if they had one."""
    settings, agents = Settings(**details["settings"]), tuple(map(int, details["agents"]))
    check_count("The number of agents", len(agents))
    if details["network"] is None:
        shapes = built_in_shapes(settings.inputs, settings.units, settings.cell, settings.arms)
    else:
        shapes = {name: stack.shape[1:] for name, stack in arrays.items()}
    shapes[_CURVES] = (len(curve_edges(settings.updates)) - 1,)
    check_shapes(arrays, {name: (len(agents), *shape) for name, shape in shapes.items()})
    curves, perturbation = arrays.pop(_CURVES), Perturbation(**details["perturbation"])
    return Population(settings, agents, arrays, curves, perturbation), details["network"]


def _class_name(network: Any) -> str | None:
    if network is None:
        return None
    network = getattr(network, "func", network)  # functools.partial
    return str(getattr(network, "__name__", type(network).__name__))


def _describe(perturbation: Perturbation) -> str:
    present = [
        f"{name} {size:g}" for name in REGULARISERS if (size := getattr(perturbation, name, 0))
    ]
    scaled = " (update-scaled)" if perturbation.scaled_noise and perturbation.noise else ""
    return ", ".join(present) + scaled or "no regulariser"
