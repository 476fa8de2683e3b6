"""Bandit games and weather trials in the one form that networks play."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from weberfit.rnn import inputs
from weberfit.rnn.settings import WEATHER, Settings
from weberfit.runtime.errors import WeberfitError
from weberfit.runtime.seeds import generator
from weberfit.simulators.tasks import Forecasts, Schedule, draw_weather, find_task

_TRIALS_DRAWN_AT_ONCE = 25_000


class Games(NamedTuple):
    """A batch of games of equal length.

    Without cues, each step is a choice and sees the outcome of the one before. With cues,
    each step shows one (-1 is a blank), and only the last step is a choice.
    """

    cues: np.ndarray  # (games, steps or 0), int8
    rewards: np.ndarray  # (games, choices, arms), float32 on 0..1
    forced: np.ndarray  # (games, choices), int8: the action imposed, or -1
    offered: np.ndarray  # (games, choices, arms), bool
    feedback: np.ndarray  # (games, choices), int8: the codes of `inputs`
    first: np.ndarray  # (games, choices), bool: a block starts
    context: np.ndarray  # (games, choices, inputs), float32: `seen_by` fills it in

    @property
    def size(self) -> tuple[int, int, int]:
        """The number of games, and of steps and choices in each."""
        count, choices = self.forced.shape[-2:]
        return count, self.cues.shape[-1] or choices, choices

    @property
    def arms(self) -> int:
        """How many there are, on offer or not."""
        return self.rewards.shape[2]

    def part(self, start: int, stop: int) -> "Games":
        """The games from `start` up to `stop`."""
        return Games(*(array[start:stop] for array in self))

    def seen_by(self, settings: Settings) -> "Games":
        """The games with the context that a network with these settings sees."""
        if (arms := self.arms) != settings.arms:
            raise WeberfitError(
                f"These networks have {settings.arms} arms, and the games have {arms}. "
                "Train networks on games with as many."
            )
        shape = self.forced.shape
        if not settings.sees:
            return self._replace(context=np.empty((*shape, 0), np.float32))
        fresh = np.arange(self.forced.size) % shape[1] == 0
        by_arm = self.rewards.reshape(-1, arms), self.offered.reshape(-1, arms)
        context = inputs.context(
            settings.sees, *by_arm, self.feedback.ravel(), self.first.ravel(), fresh
        )
        return self._replace(context=context.reshape(*shape, -1))


# Where games come from: None for the task that the settings name, a function as `Task.draw`, or
# a stock of games.
Source = Callable[[int, int, np.random.Generator], Any] | Games | None


class Responses(NamedTuple):
    """How a batch of games went. Activity has no steps unless it was asked for."""

    choices: np.ndarray  # (games, choices)
    # (games, choices), of action 1. With more arms there is a last axis: each later arm against
    # arm 0, whether it is on offer or not.
    log_odds: np.ndarray
    before_noise: np.ndarray  # (games, steps, units)
    after_noise: np.ndarray


def bandit_games(
    rewards: np.ndarray,
    forced: np.ndarray | None = None,
    offered: np.ndarray | None = None,
    feedback: np.ndarray | None = None,
    first: np.ndarray | None = None,
) -> Games:
    """Games on (games, trials, arms) rewards, which may be NaN where none can be paid.

    By default each is one block of free choices among all arms, with partial feedback.
    """
    shape = rewards.shape[:2]

    def filled(given: Any, default: Any, kind: type, *last: int) -> np.ndarray:
        return np.full((*shape, *last), default if given is None else given, kind)

    if np.isnan(rewards).any():
        rewards = np.nan_to_num(rewards, nan=0.5)
    return Games(
        np.empty((len(rewards), 0), np.int8),
        np.require(rewards, np.float32, ["C", "W"]),
        filled(forced, -1, np.int8),
        filled(offered, True, bool, rewards.shape[2]),
        filled(feedback, inputs.PARTIAL, np.int8),
        filled(first, np.arange(shape[1]) == 0, bool),
        np.empty((*shape, 0), np.float32),
    )


def scheduled_games(schedule: Schedule, feedback: str = "partial") -> Games:
    """A task's games. With "mixed" feedback, every other game has complete feedback."""
    games = bandit_games(schedule.rewards, offered=schedule.offered)
    if feedback != "partial":
        games.feedback[:: 2 if feedback == "mixed" else 1] = inputs.COMPLETE
    if schedule.transfer:
        games.feedback[:, -schedule.transfer :] = inputs.NONE
    return games


def weather_games(forecasts: Forecasts) -> Games:
    """One game for each trial: its cues, then a blank step on which the choice is made."""
    cues = np.pad(forecasts.cues.astype(np.int8), ((0, 0), (0, 1)), constant_values=-1)
    return bandit_games(np.eye(2)[forecasts.rewarded][:, None])._replace(cues=cues)


def games_stream(settings: Settings, agent: int) -> np.random.Generator:
    """What an agent's training games are drawn from."""
    return generator(settings.seed, "training games", agent)


def draw_games(settings: Settings, source: Source, count: int, rng: np.random.Generator) -> Games:
    """Games like those of the training, without their context."""
    if settings.task == WEATHER:
        repeated = not settings.sequences
        return weather_games(draw_weather(count, settings.cues, repeated=repeated, rng=rng))
    if isinstance(source, Games):
        return _relabelled(source, count, rng)
    if source is None:
        schedule = find_task(settings.task, settings.arms).draw(count, settings.trials, rng)
    else:
        schedule = _own_schedule(source, count, settings.trials, rng)
    return scheduled_games(schedule, settings.feedback)


def _own_schedule(
    draw: Callable[..., Any], games: int, trials: int, rng: np.random.Generator
) -> Schedule:
    """What a user's function draws, if networks can play it."""
    cure = (
        "It is called as f(games, trials, rng), and must return rewards from 0 to 1 in an array "
        "of (games, trials, arms) with two arms or more, or a Schedule of them."
    )
    try:
        result = draw(games, trials, rng)
        schedule = result if isinstance(result, Schedule) else Schedule(result, result)
        rewards = np.asarray(schedule.rewards, np.float32)
        offered = (
            np.ones(1, bool) if schedule.offered is None else np.asarray(schedule.offered, bool)
        )
        offered = np.broadcast_to(offered, rewards.shape)
    except Exception as error:
        raise WeberfitError(f"The task's function failed with {error!r}. {cure}") from error
    if rewards.ndim != 3 or rewards.shape[:2] != (games, trials) or rewards.shape[2] < 2:
        fault = f"the shape {rewards.shape} for {games} games of {trials} trials"
    elif not ((rewards >= 0) & (rewards <= 1))[offered].all():
        fault = f"rewards from {rewards[offered].min():g} to {rewards[offered].max():g}"
    elif not offered.any(axis=2).all():
        fault = "a trial with no arm on offer"
    else:
        return Schedule(np.where(offered, rewards, 0.5), schedule.means, offered, schedule.transfer)
    raise WeberfitError(f"The task's function gave {fault}. {cure}")


def _relabelled(stock: Games, count: int, rng: np.random.Generator) -> Games:
    """Games from a stock, with their arms shuffled, lest a network learn which of them pays."""
    picks, arms = rng.integers(len(stock.rewards), size=count), stock.arms
    games = Games(*(field[picks] for field in stock))
    order = rng.permuted(np.tile(np.arange(arms), (count, 1, 1)), axis=2)
    rewards, offered = (np.take_along_axis(own, order, 2) for own in (games.rewards, games.offered))
    return games._replace(rewards=rewards, offered=offered)


def training_games(
    settings: Settings, rng: np.random.Generator, done: int = 0, source: Source = None
) -> Iterator[tuple[range, Games]]:
    """An agent's games, for a stretch of updates at a time, with the same number for each.

    `rng` is its `games_stream`, as that stood after `done` updates.
    """
    stretch = max(1, _TRIALS_DRAWN_AT_ONCE // settings.trials)
    for start in range(done, settings.updates, stretch):
        # Whole stretches are drawn, so that a shorter training is the start of a longer one.
        games = draw_games(settings, source, stretch * update_size(settings)[0], rng)
        yield range(start, min(start + stretch, settings.updates)), games.seen_by(settings)


def update_size(settings: Settings) -> tuple[int, int, int]:
    """`Games.size` for one update."""
    if settings.task == WEATHER:
        return settings.trials, settings.cues + 1, 1
    return 1, settings.trials, settings.trials
