"""An agent's training as a job that can stop after any stretch of updates and go on from there.

A kept agent is trained again when any module that its trainer imports has changed. So the
trainers import only what computes the weights, and nothing that reads, saves or draws.
"""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any, NamedTuple, Protocol

import numpy as np

from weberfit.rnn.games import Source
from weberfit.rnn.recorded import Choices
from weberfit.rnn.settings import Settings, curve_edges
from weberfit.rnn.weights import Weights, weights_at
from weberfit.runtime.jobs.kinds import Step, Steps


class TrainingJob(NamedTuple):
    """The agent with this number, to be trained from these weights on games or on choices."""

    settings: Settings
    agent: int
    weights: Weights
    source: Source | Choices = None


class Trainer(Protocol):
    """What the fused kernels and torch both offer. The next update depends on a snapshot alone."""

    def run(self, done: int = 0) -> Generator[np.ndarray, None, None]: ...
    def snapshot(self) -> dict[str, Any] | None: ...
    def restore(self, snapshot: dict[str, Any]) -> None: ...
    def trained_weights(self) -> Weights: ...


def train_in_stretches(
    trainer: Trainer,
    jobs: Sequence[TrainingJob],
    state: dict[str, Any] | None,
    held_out_score: Callable[[], float] | None = None,
) -> Steps:
    """Run the trainer of these jobs. Each one's result has its weights and its learning curve.

    With a `held_out_score`, the weights are those of the stretch after which that was highest.
    """
    updates = jobs[0].settings.updates
    edges = curve_edges(updates)
    done, totals = 0, np.zeros((len(jobs), len(edges) - 1))
    best: dict[str, Any] = {}
    if state:
        done, totals, best = state["done"], state["totals"].copy(), state["best"]
        trainer.restore(state["trainer"])
    with closing(trainer.run(done)) as stretches:
        for earned in map(np.atleast_2d, stretches):
            points = np.searchsorted(edges, done + np.arange(earned.shape[1]), "right")
            np.add.at(totals.T, points - 1, earned.T)
            done += earned.shape[1]
            if held_out_score and (score := held_out_score()) > best.get("score", -np.inf):
                best = {"score": score, "update": done, "weights": trainer.trained_weights()}
            if done < updates:
                state = {"done": done, "totals": totals.copy(), "best": best}
                state["trainer"] = trainer.snapshot()
                yield Step(done / updates, state if state["trainer"] else None)
    best = best or {"score": np.nan, "update": done, "weights": trainer.trained_weights()}
    curves = (totals / np.diff(edges)).astype(np.float32)
    shared = {"held_out": best["score"], "best_update": best["update"]}
    yield Step(
        1,
        [
            {"weights": weights_at(best["weights"], at), "curve": curves[at], **shared}
            for at in range(len(jobs))
        ],
    )
