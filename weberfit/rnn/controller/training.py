"""Training a controller for each step cost, or with any algorithm of stable-baselines3."""

from dataclasses import fields
from typing import Any

import pandas as pd

from weberfit.rnn.controller.controllers import Controllers
from weberfit.rnn.controller.environment import open_game
from weberfit.rnn.controller.episodes import FrozenNetwork
from weberfit.rnn.controller.motion import COSTS, Payoff, amounts
from weberfit.rnn.controller.ppo import BaselinesEnv, train_controller
from weberfit.rnn.controller.processes import run_in_processes
from weberfit.rnn.controller.task import (
    MOST_TRIALS,
    TaskNetwork,
    check_network,
    warn_unless_learned,
)
from weberfit.runtime.errors import check_count
from weberfit.runtime.files.store import PathLike
from weberfit.runtime.jobs.kinds import JobKind
from weberfit.runtime.jobs.runner import Runner

_TRAINING = JobKind("controllers", train_controller)
_WORTH_PROCESSES = 200_000  # trials in all; fewer do not repay the time that importing torch takes


class StoppingVecEnv(BaselinesEnv):
    """`num_envs` of `StoppingEnv` for stable-baselines3. A lane restarts as its trial ends."""

    def __init__(
        self, num_envs: int = 1, network: TaskNetwork | None = None, **options: Any
    ) -> None:
        super().__init__(open_game(num_envs, network, **options))


def train(
    network: TaskNetwork,
    costs: Any = COSTS,
    *,
    schedule: str = "triangular",
    right: float = 1.0,
    wrong: float = -5.0,
    trials: int = 10_000,
    clock: bool = False,
    seed: int = 0,
    jobs: int | None = None,
    executor: Any = None,
    keep: PathLike | None = None,
    progress: bool = True,
) -> Controllers:
    """Train a controller for each of `costs` by PPO, on `trials` trials of the frozen network.

    It sees the network's units, and with `clock` the elapsed time too. All costs get the same
    starting weights and the same trials, so that they differ by the cost alone. `executor` and
    `keep` are as in `weberfit.fit`.
    """
    network, trials = check_network(network), check_count("trials", trials, MOST_TRIALS)
    payoffs = tuple(Payoff(cost, schedule, right, wrong) for cost in amounts("costs", costs))
    seed = check_count("seed", seed, 2**64, least=-(2**64))
    if jobs is None and trials * len(payoffs) < _WORTH_PROCESSES:
        jobs = 1
    runner = Runner.of(jobs, executor, keep)
    warn_unless_learned(network, "Its controllers' decision times will say little about the task.")
    frozen = FrozenNetwork(
        **{part.name: getattr(network, part.name) for part in fields(FrozenNetwork)}
    )
    items = [(frozen, payoff, trials, bool(clock), seed) for payoff in payoffs]
    label = "Training controllers" if progress else None
    done = run_in_processes(runner, _TRAINING, items, label)
    actors = tuple(result["actor"] for result in done)
    histories = tuple(pd.DataFrame(result["history"]) for result in done)
    return Controllers(network, payoffs, bool(clock), seed, actors, histories)
