"""Learners playing forward through rewards that were drawn beforehand."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from weberfit.datasets.codes import matching
from weberfit.datasets.names import usual
from weberfit.datasets.trials import TrialArrays, Trials
from weberfit.datasets.wording import quoted
from weberfit.runtime.compiled.compiling import inlined, lean_kernel
from weberfit.runtime.compiled.lanes import (
    WIDTH,
    Floats,
    floats,
    lane_array,
    load,
    sqrt,
    store,
    where,
)
from weberfit.runtime.compiled.maths import normal_quantile
from weberfit.runtime.compiled.random import normals, subkey, uniform, uniforms
from weberfit.runtime.errors import WeberfitError
from weberfit.runtime.seeds import next_key
from weberfit.simulators.models.model import Model
from weberfit.simulators.models.parameter_index import ParameterIndex, varying_columns
from weberfit.simulators.models.plans import (
    NOT_FINITE,
    Learners,
    arm_at,
    empty_plan,
    is_finite,
    policy_at,
    set_parameters,
    softmax,
    start_at,
    write_plan,
)
from weberfit.simulators.models.rules import TRIAL, is_offered, number_offers, write_outcome
from weberfit.simulators.models.transitions import next_value

FREE, MISSED = -2, -1
NO_FEEDBACK, PARTIAL, COMPLETE = range(3)


class Script(NamedTuple):
    """Trials waiting to be played, one entry each.

    Attributes:
        rewards: (rows, arms), what each arm would pay, in 0..1.
        offered: (rows, arms), whether each can be chosen.
        imposed: FREE, MISSED, or the arm that is forced.
        feedback: NO_FEEDBACK, PARTIAL or COMPLETE.
        first: Whether a block starts here.
    """

    rewards: np.ndarray
    offered: np.ndarray
    imposed: np.ndarray
    feedback: np.ndarray
    first: np.ndarray

    def seen(self, choices: np.ndarray) -> TrialArrays:
        """What players saw who made these choices: (rows,), or (players, rows)."""
        paid = np.where(self.feedback == NO_FEEDBACK, np.nan, paid_rewards(choices, self.rewards))
        is_shown = ((self.feedback == COMPLETE) & (self.imposed != MISSED))[:, None] & self.offered
        shown = np.where(is_shown, self.rewards, np.nan)
        return TrialArrays(choices, paid, shown, self.offered, self.imposed >= 0, self.first)


def script_of(trials: Trials) -> Script:
    """The schedule that people played, with their offers, feedback, forced and missed trials."""
    rewards, arrays = trials.schedule(), trials.arrays
    if rewards is None:
        raise WeberfitError(
            "Replaying trials needs the reward of every arm on offer on every trial (columns "
            "reward_0, reward_1 and so on), and these data do not have them."
        )
    imposed = np.where(arrays.forced | (arrays.choice < 0), arrays.choice, FREE).astype(np.int8)
    feedback = (~np.isnan(arrays.reward)).astype(np.int8) + arrays.complete
    return Script(rewards.astype(np.float32), arrays.offered, imposed, feedback, arrays.first)


def columns_to_replay(model: Model, table: pd.DataFrame) -> dict[str, np.ndarray]:
    """The model's `varying_columns`, which must hold for whoever plays these trials."""
    if needed := [*model.vary.values(), *model.columns]:
        personal = ["choice", "reward", *accuracy_columns(table)]
        if own := [name for name in needed if matching(str(name), personal)]:
            raise WeberfitError(
                f"{model.name} needs the column {quoted(own[0])}, which follows from a person's "
                "own choices and would not hold for a simulated learner's."
            )
    return varying_columns(model, table)


def accuracy_columns(table: pd.DataFrame) -> list[str]:
    """`correct`, the user's column that it was read from, and any that could be read as it."""
    if "correct" not in table:
        return []
    extras = table.loc[table["correct"].notna(), "forced":].iloc[:, 1:]
    marks = pd.factorize(extras["correct"])[0]

    def is_accuracy(name: str) -> bool:
        codes, values = pd.factorize(extras[name])
        is_copy = marks.any() and np.array_equal(codes, marks)
        return bool(is_copy or (len(values) <= 2 and usual("correct", [name])))

    return list(filter(is_accuracy, extras))


def paid_rewards(choices: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """The chosen arm's entry of `rewards`, (..., arms), and NaN where the choice is `MISSED`."""
    rewards = np.broadcast_to(rewards, (*choices.shape, rewards.shape[-1]))
    paid = np.take_along_axis(rewards, choices[..., None], axis=-1)[..., 0]
    paid[choices == MISSED] = np.nan
    return paid


class Played(NamedTuple):
    """Each learner's trials, one learner after another: choices (-1 if missed), values held."""

    choices: np.ndarray
    values: np.ndarray


class CommonNoise(NamedTuple):
    """The part of a learner's noise that is the same on every play of a sequence of rewards.

    Attributes:
        share: Of the noise's variance.
        sources: (rows, arms). Updates with the same number have that part in common.
    """

    share: float
    sources: np.ndarray


def play(
    parameter_index: ParameterIndex,
    parameters: np.ndarray,
    script: Script,
    starts: np.ndarray,
    lengths: np.ndarray,
    rng: np.random.Generator,
    common: CommonNoise | None = None,
) -> Played:
    """Let learner i, with `parameters[i]`, play `lengths[i]` rows of the script from `starts[i]`.

    Learners may share rows, so that one person's schedule can be replayed many times.
    """
    starts, lengths = np.array(starts, np.int64), np.array(lengths, np.int64)
    rows = len(script.first)
    if (
        parameters.shape != (len(starts), len(parameter_index.names))
        or len(parameter_index.levels) != rows
    ):
        raise ValueError("The parameters, their index and the script do not match.")
    if (starts < 0).any() or (starts + lengths > rows).any() or not script.first[starts].all():
        raise ValueError("Each learner must start at a block and stay within the script.")
    if common and common.sources.shape != script.offered.shape:
        raise ValueError("The common noise and the script do not match.")
    parameter_index.check(parameters)
    arms, count = script.offered.shape[1], lengths.sum()
    played = Played(np.empty(count, np.int8), np.empty((count, arms), np.float32))
    masks, offers = number_offers(script.offered)
    key, (share, sources) = next_key(rng), common or (0, np.zeros((1, arms), int))
    schedules = _Schedules(
        rewards=np.require(script.rewards, np.float32, ["C", "W"]),
        imposed=np.require(script.imposed, np.int8, ["C", "W"]),
        feedback=np.require(script.feedback, np.int8, ["C", "W"]),
        first=np.require(script.first, bool, ["C", "W"]),
        offers=offers,
        masks=masks,
        levels=parameter_index.levels,
        starts=starts,
        lengths=lengths,
        places=lengths.cumsum() - lengths,
        common_share=float(share),
        common_key=next_key(rng) if common else key,
        sources=np.require(sources, np.int64, ["C", "W"]),
    )
    present = _Present(
        trials=np.zeros((1, WIDTH), TRIAL),
        plan=empty_plan(1, arms),
        values=lane_array(arms),
        offered=lane_array(arms),
        shares=lane_array(arms),
        lanes=lane_array(4),
    )
    third_rewards = arms > 2 and (script.feedback == COMPLETE).any()
    learners = parameter_index.learners(len(masks), script.rewards[: rows if third_rewards else 1])
    parameters = np.ascontiguousarray(parameters, float)
    if not _play(learners, parameters, schedules, present, key, played):
        raise WeberfitError(f"{parameter_index.model.name}: {NOT_FINITE}.")
    return played


class _Schedules(NamedTuple):
    """A `Script`, and who plays which of its rows.

    Attributes:
        offers: (rows,), the place of each row's offer among the `masks`.
        levels: (rows,), which set of parameters applies.
        starts: (learners,), each one's first row.
        lengths: (learners,), how many rows each one plays.
        places: (learners,), where each one's trials go in `Played`.
        common_share, sources: As in `CommonNoise`, which `common_key` draws.
    """

    rewards: np.ndarray
    imposed: np.ndarray
    feedback: np.ndarray
    first: np.ndarray
    offers: np.ndarray
    masks: np.ndarray
    levels: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    places: np.ndarray
    common_share: float
    common_key: np.uint64
    sources: np.ndarray


class _Present(NamedTuple):
    """The trial that 16 learners are on.

    Attributes:
        trials: (1, lanes), as the rule sees it.
        plan: The rule's answers to it.
        values: (arms, lanes), held at the choice.
        offered: (arms, lanes), 1 or 0.
        shares: (arms, lanes), the probabilities of choosing, lapses aside.
        lanes: (4, lanes), with the rows named below.
    """

    trials: np.ndarray
    plan: np.ndarray
    values: np.ndarray
    offered: np.ndarray
    shares: np.ndarray
    lanes: np.ndarray


# 1 or 0: whether a block begins, and whether one was played before. Then the free choice, and a
# uniform draw.
_BEGINS, _HAS_PLAYED, _PICKED, _DRAWN = range(4)


@lean_kernel
def _play(
    learners: Learners,
    parameters: np.ndarray,
    schedules: _Schedules,
    present: _Present,
    key: np.uint64,
    played: Played,
) -> bool:
    """Fill `played`, given (learners, parameters). Says whether the rule gave only numbers."""
    counter, plan, values = 0, present.plan, present.values
    for first in range(0, len(parameters), WIDTH):
        set_parameters(learners, parameters[first:])
        store(floats(0), present.lanes, _HAS_PLAYED)
        lengths, longest = schedules.lengths[first : first + WIDTH], 0
        for length in lengths:
            longest = max(longest, length)
        for t in range(longest):
            _offer(schedules, first, t, present)
            write_plan(learners, learners.memory, present.trials, 0, values, plan)
            if not is_finite(plan):
                return False
            _start_blocks(present)
            _pick(present, key, counter)
            for lane in range(len(lengths)):
                if t < lengths[lane]:
                    _choose(schedules, lane, present, played, schedules.places[first + lane] + t)
            write_plan(learners, learners.memory, present.trials, 1, values, plan, 1)
            if not is_finite(plan):
                return False
            for arm in range(len(values)):
                mean, variance = next_value(arm_at(plan, 0, arm), load(values, arm))
                noise = normals(key, counter + 1 + arm)
                if schedules.common_share > 0:
                    noise = _partly_common(schedules, first, arm, present, noise)
                store(mean + sqrt(variance) * noise, values, arm)
            counter += 1 + len(values)
    return True


@inlined
def _offer(schedules: _Schedules, first: int, t: int, present: _Present) -> None:
    for lane in range(WIDTH):
        trial, learner = present.trials[0, lane], first + lane
        trial.choice = MISSED
        if learner < len(schedules.lengths) and t < schedules.lengths[learner]:
            row = schedules.starts[learner] + t
            trial.row_, trial.first, trial.level = row, schedules.first[row], schedules.levels[row]
            trial.offer, trial.offered_ = (
                schedules.offers[row],
                schedules.masks[schedules.offers[row]],
            )
            present.lanes[_BEGINS, lane] = trial.first
            for arm in range(len(present.offered)):
                present.offered[arm, lane] = is_offered(trial, arm)


@inlined
def _partly_common(
    schedules: _Schedules, first: int, arm: int, present: _Present, fresh: Floats
) -> Floats:
    """Standard normal noise, of which each learner meets a share again on another play."""
    for lane in range(WIDTH):
        source = schedules.sources[present.trials[0, lane].row_, arm]
        stream = subkey(schedules.common_key, first + lane)
        present.lanes[_DRAWN, lane] = uniform(stream, source)
    share = floats(schedules.common_share)
    return sqrt(1 - share) * fresh + sqrt(share) * normal_quantile(load(present.lanes, _DRAWN))


@inlined
def _start_blocks(present: _Present) -> None:
    begins, has_played = load(present.lanes, _BEGINS) > 0, load(present.lanes, _HAS_PLAYED) > 0
    for arm in range(len(present.values)):
        value = load(present.values, arm)
        start = start_at(present.plan, 0, arm, value, where(has_played, 1, 0))
        store(where(begins, start, value), present.values, arm)
    store(floats(1), present.lanes, _HAS_PLAYED)


@inlined
def _pick(present: _Present, key: np.uint64, counter: int) -> None:
    """Draw each learner's free choice."""
    offered, arms, count = present.offered, len(present.values), floats(0)
    for arm in range(arms):
        store(load(offered, arm), present.shares, arm)
        count += load(offered, arm)
    softmax(present.plan, 0, present.values, None, present.shares)
    left, picked = uniforms(key, counter), floats(0)
    for arm in range(arms - 1, -1, -1):
        picked = where((left >= 0) & (load(offered, arm) > 0), arm, picked)
        meant = load(present.shares, arm)
        left -= meant + policy_at(present.plan, 0).lapse * (load(offered, arm) / count - meant)
    store(picked, present.lanes, _PICKED)


@inlined
def _choose(
    schedules: _Schedules, lane: int, present: _Present, played: Played, place: int
) -> None:
    trial = present.trials[0, lane]
    imposed, feedback = schedules.imposed[trial.row_], schedules.feedback[trial.row_]
    trial.choice = int(present.lanes[_PICKED, lane]) if imposed == FREE else imposed
    trial.forced, rewards = imposed >= 0, schedules.rewards[trial.row_]
    if trial.choice != MISSED:
        reward = rewards[trial.choice] if feedback != NO_FEEDBACK else np.nan
        write_outcome(trial, reward, rewards, feedback == COMPLETE)
    played.choices[place] = trial.choice
    for arm in range(len(present.values)):
        played.values[place, arm] = present.values[arm, lane]
