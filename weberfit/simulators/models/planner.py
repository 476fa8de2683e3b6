"""Compiling a rule into the loop that runs it for 16 learners and writes their plan.

Every rule gets the same C signature, so the simulator, the filters and the smoother are compiled
once and serve them all.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import carray, types
from numba.core.errors import NumbaError

from weberfit.runtime.compiled.compiling import callback, inlined
from weberfit.runtime.compiled.lanes import WIDTH
from weberfit.runtime.errors import WeberfitError
from weberfit.simulators.models.plans import (
    clear_trial,
    keep_policy,
    plan_fields,
    write_arm,
    write_bias,
    write_origin,
    write_policy,
)
from weberfit.simulators.models.rules import TRIAL, is_offered, update
from weberfit.simulators.models.rules import arm as new_arm
from weberfit.simulators.models.slopes import SLOPE, follow_slopes

_PLANNER = types.void(*[types.voidptr] * 14, *[types.intp] * 8)


class Shapes(NamedTuple):
    """All that a compiled rule is specific to, besides its code.

    Attributes:
        parameters: The record `p`, with the core's own fields at its end.
        memory: The record `memory`, with room at its end for each arm's bias and trace.
        columns: The names of the user's columns that a trial has.
        idle: As in `Model`.
        checked: Whether indices into the memory are checked.
    """

    arms: int
    parameters: np.dtype
    memory: np.dtype
    columns: tuple[str, ...]
    idle: bool
    reads_values: bool
    checked: bool

    @property
    def trial(self) -> np.dtype:
        """The record `trial`."""
        base = {name: TRIAL.fields[name] for name in TRIAL.names}  # type: ignore[index, union-attr]
        own = {name: (float, TRIAL.itemsize + 8 * at) for at, name in enumerate(self.columns)}
        size = TRIAL.itemsize + 8 * len(own)
        formats, offsets = zip(*(base | own).values(), strict=True)
        layout = {"names": [*base, *own], "formats": formats, "offsets": offsets, "itemsize": size}
        return np.dtype(layout, align=True)  # type: ignore[call-overload]


def compile_planner(rule: Callable[..., Any], shapes: Shapes) -> Any:
    """Wrap a rule in the loop that writes plans. The result's `address` goes to `Learners`."""
    rule = inlined(rule, **({"boundscheck": True} if shapes.checked else {}))
    arms, parameter_record, memory_record = shapes.arms, shapes.parameters, shapes.memory
    trial_record, extra = shapes.trial, len(shapes.columns)
    idle, reads_values, checked = shapes.idle, shapes.reads_values, shapes.checked
    width, fields, known = memory_record.itemsize // 8, plan_fields(arms), TRIAL.itemsize // 8
    cells, biases, traces = width - 2 * arms, width - 2 * arms, width - arms
    p_width = parameter_record.itemsize // 8
    starts, answer = p_width - arms, _answerer(arms, biases, idle)
    many, as_it_is = arms > 2, arms == 2 and not extra
    ask = _asker(rule, reads_values, checked)

    def planner(
        parameters_at: Any,
        memory_at: Any,
        trials_at: Any,
        plan_at: Any,
        values_at: Any,
        columns_at: Any,
        shown_at: Any,
        fresh_at: Any,
        before_at: Any,
        working_at: Any,
        trial_at: Any,
        held_at: Any,
        slopes_at: Any,
        covariates_at: Any,
        levels: int,
        length: int,
        asked: int,
        posed: int,
        trial_lanes: int,
        rows: int,
        n_slopes: int,
        n_covariates: int,
    ) -> None:
        parameters = carray(parameters_at, (WIDTH, levels), parameter_record)
        memories = carray(memory_at, (WIDTH, width), np.float64)
        trials = carray(trials_at, (length, trial_lanes), TRIAL)
        plan = carray(plan_at, (length, fields, WIDTH), np.float32)
        values, held = (
            carray(values_at, (arms, WIDTH), np.float32),
            carray(held_at, arms, np.float64),
        )
        columns = carray(columns_at, (rows, extra), np.float64)
        shown = carray(shown_at, (rows, arms), np.float64)
        fresh, before = carray(fresh_at, width, np.float64), carray(before_at, cells, np.float64)
        working, copy = carray(working_at, cells, np.float64), carray(working_at, 1, memory_record)
        records = carray(memory_at, WIDTH, memory_record)
        question, as_trial = carray(trial_at, 1, trial_record)[0], carray(trial_at, 1, TRIAL)
        as_numbers = carray(trial_at, known + extra, np.float64)
        slopes = carray(slopes_at, n_slopes, SLOPE)
        covariates = carray(covariates_at, (rows, n_covariates), np.float64)
        p_numbers = carray(parameters_at, (WIDTH, levels, p_width), np.float64)

        steady, level = trial_lanes == 1 and not (posed or n_slopes), -1
        for t in range(np.uint64(0), np.uint64(length)):
            clear_trial(plan, np.intp(t))
            # Until there is a bias, a level's policy stays as it is.
            steady = steady and (t > 0 or trials[t, 0].first)
            if kept := steady and trials[t, 0].level == level:
                keep_policy(plan, np.intp(t))
            poses, level = t >= np.uint64(posed) and not kept, trials[t, 0].level
            if n_slopes:
                follow_slopes(slopes, covariates, trials[t], p_numbers)
            for lane in range(WIDTH):
                trial = trials[t, np.uint64(lane if trial_lanes > 1 else 0)]
                p = parameters[lane, np.uint32(trial.level)]
                if trial.first:
                    for cell in range(width):
                        memories[lane, cell] = fresh[cell]
                    for arm in range(arms):
                        write_origin(
                            plan, t, arm, lane, p_numbers[lane, trial.level, starts + arm], p.carry_
                        )
                if poses:
                    repeat = p.repeat
                    write_policy(plan, t, lane, p.tau, p.lapse)
                    for arm in range(arms):
                        bias = memories[lane, biases + arm] + repeat * memories[lane, traces + arm]
                        write_bias(plan, t, arm, lane, bias)
                if t >= np.uint64(asked) or trial.choice < 0:
                    continue
                choice = np.uint32(trial.choice)
                if p.kernel_ and not trial.forced:
                    steady = False
                    for arm in range(arms):
                        moved = p.kernel_ * ((arm == choice) - memories[lane, traces + arm])
                        memories[lane, traces + arm] += moved if is_offered(trial, arm) else 0.0
                if not (trial.feedback or idle):
                    continue

                if reads_values:
                    for arm in range(arms):
                        held[arm] = values[arm, lane]
                if as_it_is:
                    taught = ask(p, records[lane], trial, held)
                    steady &= answer(taught, trial, plan, t, lane, memories)
                    continue
                if lane < trial_lanes:
                    as_trial[0] = trial
                    for column in range(extra):
                        as_numbers[known + column] = columns[trial.row_, column]
                several = many and (idle or trial.n_offered > 2)
                memory, guarded = (copy[0], cells) if several else (records[lane], 0)
                for cell in range(guarded):
                    before[cell] = working[cell] = memories[lane, cell]
                for other in range(arms if several else 1):
                    if several:
                        offered = is_offered(trial, other)
                        if other == choice or not (offered or idle):
                            continue
                        question.other, question.other_offered = other, offered
                        question.complete = trial.complete and offered
                        seen = shown[trial.row_, other] if question.complete else np.nan
                        question.other_reward = seen
                    taught = ask(p, memory, question, held)
                    steady &= answer(taught, question, plan, t, lane, memories)
                    for cell in range(guarded):
                        if working[cell] != before[cell]:
                            memories[lane, cell], working[cell] = working[cell], before[cell]

    try:
        return callback(planner, _PLANNER, rule.__module__, f"{rule.__qualname__} {shapes}")
    except KeyError as error:  # numba's way of saying that a record has no such field
        raise WeberfitError(
            f"The rule {rule.__name__!r} reads {error}, which is not among its model's parameters,"
            " memory or columns, nor a field of a trial."
        ) from None
    except NumbaError as error:
        raise WeberfitError(
            f"The rule {rule.__name__!r} could not be compiled. It may use arithmetic, `if`, "
            "`math`, NumPy and functions under @numba.njit, and must return weberfit.update(...). "
            f"{_cause(str(error))}"
        ) from None


@cache
def _answerer(arms: int, biases: int, idle: bool) -> Callable[..., Any]:
    """What writes one answer of the rule to the plan, and its biases to the memories.

    It says whether those were all 0.
    """

    def answer(taught: Any, trial: Any, plan: Any, t: int, lane: int, memories: Any) -> bool:
        choice, other = np.uint32(trial.choice), np.uint32(trial.other)
        feedback, offered = trial.feedback, trial.other_offered
        memories[lane, biases + choice] = taught.chosen.bias
        if feedback:
            write_arm(plan, t, choice, lane, taught.chosen, True)
        if offered or idle:
            memories[lane, biases + other] = taught.unchosen.bias
            if feedback:
                write_arm(plan, t, other, lane, taught.unchosen, offered or not idle)
        if taught.bias != 0:
            memories[lane, biases + 1] += taught.bias if arms == 2 else np.nan
        return taught.chosen.bias == taught.unchosen.bias == taught.bias == 0

    return inlined(answer)


def _asker(rule: Callable[..., Any], reads_values: bool, checked: bool) -> Callable[..., Any]:
    """The rule as a function of four arguments, which answers NaN where an index is wrong."""

    def without_values(p: Any, memory: Any, trial: Any, values: Any) -> Any:
        return rule(p, memory, trial)

    plain = rule if reads_values else inlined(without_values)

    def guarded(p: Any, memory: Any, trial: Any, values: Any) -> Any:
        try:
            return plain(p, memory, trial, values)
        except Exception:
            return update(new_arm(np.nan, np.nan), new_arm(np.nan, np.nan), np.nan)

    return inlined(guarded) if checked else plain


def _cause(message: str) -> str:
    """The part of numba's message that is about the rule, and not about the loop around it."""
    if re.search("attribute '(un)?chosen'|unify return type", message):
        return "It returns something else."
    return "numba says:\n" + message.rpartition("frontend)\n")[2].partition("During:")[0].strip()
