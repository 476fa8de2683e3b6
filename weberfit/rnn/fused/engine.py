"""Running the built-in networks on the CPU's kernels, one agent at a time and without torch."""

from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from weberfit.rnn.draws import (
    Draws,
    aligned_zeros,
    draw_settings,
    empty_draws,
    padded,
    training_key,
)
from weberfit.rnn.fused import abreast, likelihood, reinforce
from weberfit.rnn.fused.cells import Activity, cell_of
from weberfit.rnn.fused.matrix import Matrix, odd_lanes, packed, trained_places, unpacked
from weberfit.rnn.games import Games, Responses, Source, games_stream, training_games, update_size
from weberfit.rnn.jobs import TrainingJob, train_in_stretches
from weberfit.rnn.recorded import Choices, checked, minibatches
from weberfit.rnn.settings import Perturbation, Settings
from weberfit.rnn.weights import Weights
from weberfit.runtime.compiled.lanes import WIDTH
from weberfit.runtime.jobs.kinds import Steps

_NO_KEY = np.uint64(0)


class FusedTrainer:
    """What the two objectives share: an agent's weights, its optimiser's memory and its games."""

    def __init__(self, settings: Settings, agent: int, matrix: Matrix, *memories: str) -> None:
        self.settings, self.matrix = settings, matrix
        self.cell = cell_of(settings, settings.scaled_noise)
        self.key, self.stream = training_key(settings, agent), games_stream(settings, agent)
        self.arrays = {name: self._like_weights() for name in ("mean_square", *memories)}
        self.arrays["matrix"] = matrix.values

    def snapshot(self) -> dict[str, Any]:
        """All that the next stretch depends on."""
        arrays = {name: array.copy() for name, array in self.arrays.items()}
        return arrays | {"stream": self.stream.bit_generator.state}

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Go back to a snapshot."""
        for name, array in self.arrays.items():
            array[:] = snapshot[name]
        self.stream.bit_generator.state = snapshot["stream"]

    def trained_weights(self) -> Weights:
        """The weights, or their average if one is kept, as a stack of one agent."""
        values = self.arrays.get("average", self.matrix.values)
        # A gradient that overflowed would freeze its weight for good, and look harmless.
        values = np.where(np.isinf(self.arrays["mean_square"]), np.float32(np.nan), values)
        return {name: part[None] for name, part in unpacked(self.matrix, values).items()}

    def _like_weights(self) -> np.ndarray:
        return aligned_zeros(*self.matrix.values.shape)


class RewardTrainer(FusedTrainer):
    """REINFORCE on games."""

    def __init__(
        self, settings: Settings, agent: int, weights: Weights, source: Source = None
    ) -> None:
        width = padded(settings.units, WIDTH)
        super().__init__(settings, agent, matrix := packed(weights, settings))
        self.source = source
        count, _, choices = size = update_size(settings)
        mean_square = self.arrays["mean_square"]
        mean_square[:] = 1
        self.learner = reinforce.Learner(
            matrix,
            reinforce.Objective(settings.discount, settings.entropy, settings.l1),
            reinforce.Optimiser(settings.learning_rate, mean_square, trained_places(matrix)),
            empty_draws(settings, size),
            _games_trace(settings, matrix, size, activity=False),
            reinforce.Backward(
                returns=aligned_zeros(choices * count),
                odds_errors=aligned_zeros(settings.arms, choices * count),
                state_errors=aligned_zeros(count, width),
                carried=aligned_zeros(count, width),
                transposed=aligned_zeros(matrix.gates * settings.units + 1, odd_lanes(width)),
                gradient=self._like_weights(),
            ),
        )

    def run(self, done: int = 0) -> Generator[np.ndarray, None, None]:
        """Train, yielding each update's mean reward, a stretch of updates at a time."""
        wanted = draw_settings(self.settings, self.settings)
        for updates, games in training_games(self.settings, self.stream, done, self.source):
            stretch = reinforce.Stretch(updates[0], games, np.empty(len(updates), np.float32))
            reinforce.learn(self.cell, self.learner, stretch, wanted, self.key)
            yield stretch.earned


class ChoicesTrainer(FusedTrainer):
    """Maximum likelihood on recorded choices."""

    def __init__(self, settings: Settings, agent: int, weights: Weights, choices: Choices) -> None:
        matrix = abreast.matrix_of(weights, settings)
        super().__init__(settings, agent, matrix, "mean", "average")
        self.choices, self.held_out = checked(settings, choices), choices.take(choices.held_out)
        arrays, units = self.arrays, settings.units
        arrays["average"][:] = matrix.values
        self.learner = likelihood.Learner(
            matrix,
            likelihood.Optimiser(
                *(settings.learning_rate, settings.weight_decay, settings.l1),
                *(arrays["mean"], arrays["mean_square"], arrays["average"], trained_places(matrix)),
            ),
            _choices_trace(settings, choices, settings.noise),
            likelihood.Backward(
                state_errors=abreast.lane_rows(1, units),
                carried=abreast.lane_rows(1, units),
                transposed=aligned_zeros(matrix.gates * units, odd_lanes(units + abreast.OVERRUN)),
                gradient=self._like_weights(),
            ),
        )

    def run(self, done: int = 0) -> Generator[np.ndarray, None, None]:
        """Train, yielding each update's mean log probability, a stretch of updates at a time."""
        noise, choices = likelihood.Noise(self.settings.noise, self.key), self.choices
        for updates, batches in minibatches(self.settings, choices, self.stream, done):
            scores = np.empty(len(updates), np.float32)
            likelihood.learn(self.cell, self.learner, choices, batches, updates[0], noise, scores)
            yield scores

    def held_out_score(self) -> float:
        """The averaged weights' mean log probability of the held-out choices, on fixed noise."""
        weights = unpacked(self.matrix, self.arrays["average"])
        settings, key = self.settings, ~self.key
        return self.held_out.mean_score(
            log_probabilities(weights, settings, self.held_out, settings.noise, key)
        )


def train_agent(jobs: Sequence[TrainingJob], state: dict[str, Any] | None) -> Steps:
    """The work of a single job, from a state that it reached or from None."""
    ((settings, agent, weights, source),) = jobs
    if not isinstance(source, Choices):
        return train_in_stretches(RewardTrainer(settings, agent, weights, source), jobs, state)
    trainer = ChoicesTrainer(settings, agent, weights, source)
    score = trainer.held_out_score if trainer.held_out.scored.any() else None
    return train_in_stretches(trainer, jobs, state, score)


def log_probabilities(
    weights: Weights,
    settings: Settings,
    choices: Choices,
    noise: float = 0.0,
    key: np.uint64 = _NO_KEY,
) -> np.ndarray:
    """(steps, arms), minus infinity for an arm that is not on offer. With noise, on one path."""
    choices = checked(settings, choices)
    log_p = np.empty(choices.offered.shape, np.float32)
    likelihood.predict(
        cell_of(settings, settings.scaled_noise),
        abreast.matrix_of(weights, settings),
        _choices_trace(settings, choices, noise),
        choices,
        np.argsort(np.diff(choices.starts), kind="stable"),
        likelihood.Noise(float(noise), np.uint64(key)),
        log_p,
    )
    return log_p


def play(
    weights: Weights,
    settings: Settings,
    perturbation: Perturbation,
    games: Games,
    draws: Draws,
    activity: bool,
) -> Responses:
    """Let one agent play a batch of games."""
    matrix = packed(weights, settings)
    count, _, choices = games.size
    trace = _games_trace(settings, matrix, games.size, activity)
    cell = cell_of(settings, perturbation.scaled_noise)
    reinforce.play(cell, matrix, games.seen_by(settings), draws, trace)

    def by_game(rows: np.ndarray) -> np.ndarray:
        return rows.reshape(len(rows) // count, count, *rows.shape[1:]).swapaxes(0, 1)

    log_odds = trace.log_odds[1] if settings.arms == 2 else trace.log_odds[1:].T
    return Responses(
        by_game(trace.choices[: count * choices]).astype(np.int8),
        by_game(log_odds[: count * choices]),
        by_game(trace.before_noise[:, : settings.units]),
        by_game(trace.activity.states[count : count + len(trace.before_noise), : settings.units]),
    )


def _games_trace(
    settings: Settings, matrix: Matrix, size: tuple[int, int, int], activity: bool
) -> reinforce.Trace:
    count, steps, choices = size
    rows, width = steps * count, padded(matrix.units, WIDTH)
    # Inputs are stored in whole lanes.
    sources = max(matrix.output, matrix.units + padded(matrix.inputs + 1, WIDTH))
    drives = gates = aligned_zeros(rows, odd_lanes((matrix.blocks - 1) * matrix.units + width))
    if matrix.blocks > 1 and matrix.units < width:
        gates = aligned_zeros(rows, odd_lanes(matrix.blocks * width))
    return reinforce.Trace(
        Activity(
            aligned_zeros(rows + count, odd_lanes(sources)),
            aligned_zeros(rows + count, width if settings.cell == "lstm" else 0),
            *(drives, matrix.units, gates, width),
        ),
        aligned_zeros(rows if activity else 0, width),
        *aligned_zeros(2, matrix.arms, choices * count),
        *aligned_zeros(2, choices * count),
    )


def _choices_trace(settings: Settings, choices: Choices, noise: float) -> likelihood.Trace:
    steps = int(np.diff(choices.starts).max(initial=0))
    return likelihood.Trace(
        abreast.empty_activity(settings, steps + 1),
        aligned_zeros(steps if noise else 1, settings.units * WIDTH),
        abreast.lane_rows(steps, settings.arms),
        aligned_zeros(steps, WIDTH),
    )
