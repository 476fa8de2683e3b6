"""The likelihood of one person's choices under one model, for many parameter values at once."""

from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from weberfit.datasets.trials import TrialArrays
from weberfit.fitting.filter import any_arms, joint_lookahead, pair
from weberfit.fitting.filter.joint_lookahead import JointLookAhead, shaped_look_ahead
from weberfit.fitting.filter.order import as_played, offer_by_offer
from weberfit.fitting.filter.pair_lookahead import PairLookAhead, look_ahead
from weberfit.fitting.filter.particles import DIFFICULTY, Particles, some_of
from weberfit.fitting.filter.room import Room, Slots, shaped_room
from weberfit.runtime.compiled.compiling import brief_kernel, inlined, lean_kernel
from weberfit.runtime.compiled.lanes import WIDTH, floats, lane_array, shaped, store
from weberfit.runtime.compiled.random import subkey
from weberfit.runtime.errors import WeberfitError
from weberfit.runtime.jobs.threads import stop_signal
from weberfit.runtime.seeds import generator, next_key
from weberfit.simulators.models.model import Model
from weberfit.simulators.models.parameter_index import ParameterIndex, index_parameters
from weberfit.simulators.models.plans import (
    NO_AMENDMENT,
    NOT_FINITE,
    Amendment,
    Learners,
    amend,
    empty_plan,
    has_noise,
    is_finite,
    log_likelihood,
    plan_ahead,
    plan_fields,
    set_parameters,
    walk,
)
from weberfit.simulators.models.rules import START_VALUE, TRIAL, number_offers, write_outcome

_BROKEN, _STOPPED, _NOISE_FREE, _NOISY = range(4)


class Estimates(NamedTuple):
    """Logs of unbiased estimates, (draws, blocks), which are exact where there is no noise.

    A draw's `difficulty` is roughly the variance of its log likelihood, times its particles.
    """

    by_block: np.ndarray
    difficulty: np.ndarray
    noisy: bool


@dataclass(frozen=True)
class Likelihood:
    """Scores parameter values, given as (draws, `parameter_index.names`), block by block.

    Attributes:
        rows: The table's rows that count; missed trials do not.
        trials: Those rows as the rule sees them, (rows, 1).
        shown: (rows, arms), what complete feedback showed; one row if no third arm needs it.
        amendment: A learned correction. Its weights follow the parameters in each draw.
    """

    parameter_index: ParameterIndex
    rows: np.ndarray
    trials: np.ndarray
    shown: np.ndarray
    amendment: Amendment = NO_AMENDMENT

    @classmethod
    def of(
        cls, model: Model, arrays: TrialArrays, rows: np.ndarray, columns: dict[str, np.ndarray]
    ) -> "Likelihood":
        """For whole blocks of a table, with the `varying_columns` of the model."""
        played = arrays.choice[rows] >= 0
        blocks, rows = arrays.first[rows].cumsum()[played], rows[played]
        parameter_index = index_parameters(
            model, {by: text[rows] for by, text in columns.items()}, len(rows)
        )
        trials, (masks, offers) = np.zeros(len(rows), TRIAL), number_offers(arrays.offered[rows])
        for name in "choice", "reward", "forced":
            trials[name] = getattr(arrays, name)[rows]
        trials["offered_"], trials["offer"], trials["row_"] = (
            masks[offers],
            offers,
            range(len(rows)),
        )
        trials["first"] = np.diff(blocks, prepend=-1) > 0
        trials["level"] = parameter_index.levels
        shown = np.ascontiguousarray(arrays.shown[rows], float)
        _write_outcomes(trials, shown)
        if not (arrays.arms > 2 and trials["complete"].any()):
            shown = np.zeros((1, arrays.arms))
        return cls(parameter_index, rows, trials.reshape(-1, 1), shown)

    @property
    def arms(self) -> int:
        """How many there are, on offer or not."""
        return self.shown.shape[1]

    @property
    def scored(self) -> int:
        """How many choices are scored: the free ones among several arms."""
        return int((~self.trials["forced"] & (self.trials["n_offered"] > 1)).sum())

    @property
    def is_plain_pair(self) -> bool:
        """Whether two arms are always on offer and taught, by a rule that `pair` can follow."""
        model, trials = self.parameter_index.model, self.trials
        plain = not (model.reads_values or model.carries) and model.start == START_VALUE
        return plain and self.arms == 2 and (trials["feedback"] & trials["other_offered"]).all()

    def filter(self) -> "Filter":
        """A filter of its own for one thread."""
        return Filter(self)

    def learners(self) -> Learners:
        """The compiled rule with working memory, for one thread to use."""
        return self.parameter_index.learners(
            int(self.trials["offer"].max(initial=0)) + 1, self.shown
        )

    def estimate(
        self, values: np.ndarray, particles: int, rng: np.random.Generator, ahead: bool = True
    ) -> np.ndarray:
        """Each block's log likelihood, with the same particles for all draws.

        Without `ahead`, the filter is not steered by later choices and needs more particles.
        """
        counts = np.full(-(-len(values) // WIDTH), max(2, particles + particles % 2))
        return Filter(self, ahead).run(values, counts, rng).by_block


class _Sequence(NamedTuple):
    """A person's trials, with room for what 16 learners make of each.

    Attributes:
        trials: (trials, 1).
        path: (trials + 1, arms, lanes), the values where learning is exact.
        scores: (trials, lanes), each choice's log probability.
    """

    trials: np.ndarray
    plan: np.ndarray
    path: np.ndarray
    scores: np.ndarray


class _Draws(NamedTuple):
    """What to score, and where the answers go.

    Attributes:
        values: (draws, parameters).
        particles: (draws / lanes,), even numbers.
        by_block: (blocks, draws), in whole lanes.
        difficulty: (draws,), likewise.
    """

    values: np.ndarray
    particles: np.ndarray
    by_block: np.ndarray
    difficulty: np.ndarray
    amendment: Amendment


class Filter:
    """A likelihood with the memory that it works in, for one thread to use again and again.

    Attributes:
        rare_paths: Whether to favour paths with large errors. That costs variance, unless the
            likelihood hangs on them.
    """

    def __init__(self, likelihood: Likelihood, ahead: bool = True) -> None:
        trials, length = likelihood.trials, len(likelihood.trials)
        self.rare_paths, self._blocks = False, np.count_nonzero(trials["first"])
        self._learners, arms = likelihood.learners(), likelihood.arms
        self._sequence = _Sequence(
            trials=trials,
            plan=empty_plan(length, arms),
            path=lane_array(length + 1, arms),
            scores=lane_array(length),
        )
        self._is_pair = likelihood.is_plain_pair
        if self._is_pair:
            self._score = partial(_score_pair, PairLookAhead.of(length if ahead else 1))
            self._shape = pair.SLOTS, 0
        else:
            model = likelihood.parameter_index.model
            in_order = model.reads_values or model.idle
            steps = as_played(trials, model.reads_values) if in_order else offer_by_offer(trials)
            room = Room.of(trials, steps, self._learners, ahead)
            self._score = partial(_scorer(room.slots), room, room.look_ahead(length))
            self._shape = room.particle_shape(self._learners)
        self._particles = Particles.of(32, *self._shape)
        self._stop, self._amendment = stop_signal(), likelihood.amendment

    def compile(self) -> None:
        """Have the kernel ready. It is stopped before it asks the rule, and is then of no use."""
        self._stop = np.ones(1, bool)
        with suppress(CancelledError):
            self.run(np.zeros((1, 1)), np.array([2]), generator(0, "compiling"))

    def run(self, values: np.ndarray, particles: np.ndarray, rng: np.random.Generator) -> Estimates:
        """Score (draws, parameters), with an even number of `particles` for each 16 draws."""
        if (most := max(particles.tolist(), default=0)) > len(self._particles.cloud):
            self._particles = Particles.of(most, *self._shape)
        if self._particles.rare_paths != self.rare_paths:
            self._particles = self._particles._replace(rare_paths=self.rare_paths)
        count, room = len(values), len(particles) * WIDTH
        if len((amendment := self._amendment).rivals):
            values, weights = np.hsplit(values, [-1 - amendment.terms.shape[2]])
            weights = np.pad(weights, ((0, room - count), (0, 0)), "edge")
            amendment = amendment._replace(weights=weights.T.astype(np.float32, order="C"))
        draws = _Draws(
            values=np.ascontiguousarray(values, float),
            particles=particles,
            by_block=np.empty((self._blocks, room)),
            difficulty=np.empty(room),
            amendment=amendment,
        )
        working = self._learners, self._sequence, self._particles
        outcome = self._score(*working, draws, next_key(rng), self._stop)
        if outcome == _STOPPED:
            raise CancelledError
        if outcome == _BROKEN:
            raise WeberfitError(NOT_FINITE)
        if not self._is_pair:
            # One collapse before a transfer phase counts as the square of the particles, so that
            # more particles would ask for yet more.
            most = 3 * particles.repeat(WIDTH) * max(len(self._sequence.trials) / 1000, 1)
            limit = 100 + np.minimum(most, 6 * np.median(draws.difficulty))
            draws.difficulty.clip(max=limit, out=draws.difficulty)
        return Estimates(draws.by_block[:, :count].T, draws.difficulty[:count], outcome == _NOISY)

    def run_by_stretch(
        self,
        values: np.ndarray,
        particles: np.ndarray,
        rng: np.random.Generator,
        starts: np.ndarray,
    ) -> Estimates:
        """The same for whole lanes of draws, with the stretches from `starts` on as the blocks."""
        sums, difficulty, noisy = [], [], False
        for batch, count in zip(np.split(values, len(particles)), particles[:, None], strict=True):
            found = self.run(batch, count, rng)
            sums.append(np.add.reduceat(self._sequence.scores, starts, dtype=float).T)
            difficulty.append(found.difficulty)
            noisy |= found.noisy
        return Estimates(np.vstack(sums), np.concatenate(difficulty), noisy)


@brief_kernel
def _write_outcomes(trials: np.ndarray, shown: np.ndarray) -> None:
    for t, trial in enumerate(trials):
        write_outcome(trial, trial.reward, shown[t], not np.isnan(shown[t, trial.choice]))


@lean_kernel
def _score_pair(
    ahead: PairLookAhead,
    learners: Learners,
    sequence: _Sequence,
    particles: Particles,
    draws: _Draws,
    key: np.uint64,
    stop: np.ndarray,
) -> int:
    sequence, particles = _shaped(sequence, 2), some_of(particles, len(particles.cloud), pair.SLOTS)
    return _score(learners, sequence, particles, ahead, None, None, draws, key, stop)


@cache
def _scorer(slots: Slots) -> Any:
    """The kernel for any arms. With `slots` as constants, a step takes a third of the time."""

    @lean_kernel
    def score(
        room: Room,
        ahead: JointLookAhead | None,
        learners: Learners,
        sequence: _Sequence,
        particles: Particles,
        draws: _Draws,
        key: np.uint64,
        stop: np.ndarray,
    ) -> int:
        working = (
            _shaped(sequence, slots.arms),
            some_of(particles, len(particles.cloud), slots.size),
        )
        rooms = shaped_room(room, slots), shaped_look_ahead(ahead, slots.arms)
        return _score(learners, *working, None, *rooms, draws, key, stop)

    return score


@inlined
def _shaped(sequence: _Sequence, arms: int) -> _Sequence:
    plan, path = shaped(sequence.plan, (plan_fields(arms),)), shaped(sequence.path, (arms,))
    return _Sequence(sequence.trials, plan, path, sequence.scores)


@inlined
def _score(
    learners: Learners,
    sequence: _Sequence,
    largest: Particles,
    pair_ahead: PairLookAhead | None,
    room: Room | None,
    ahead: JointLookAhead | None,
    draws: _Draws,
    key: np.uint64,
    stop: np.ndarray,
) -> int:
    """Fill in the draws' answers, unless another thread sets `stop[0]`. Returns how it ended.

    The rooms of the filter that is not in use are None, so that it is not compiled.
    """
    outcome, trials, plan, scores = _NOISE_FREE, sequence.trials, sequence.plan, sequence.scores
    for start in range(0, len(draws.values), WIDTH):
        if stop[0]:
            return _STOPPED
        set_parameters(learners, draws.values[start:])
        plan_ahead(learners, trials, plan, sequence.path)
        amend(plan, trials, draws.amendment, start)
        if not is_finite(plan):
            return _BROKEN
        particles = some_of(largest, draws.particles[start // WIDTH], largest.cloud.shape[1])
        first = start * len(trials)
        store(floats(0), particles.lanes, DIFFICULTY)
        if has_noise(plan):
            outcome = _NOISY
            if pair_ahead is not None:
                _filter_pair(sequence, particles, pair_ahead, key, first)
            if room is not None:  # noqa: SIM102 (numba drops only a whole branch)
                if not _filter_any(learners, sequence, particles, room, ahead, key, first):
                    return _BROKEN
        else:
            if not learners.reads_values:  # or else planning has walked it
                walk(learners, trials, None, plan, sequence.path)
            for t in range(len(trials)):
                score = log_likelihood(trials[t, 0], plan, t, sequence.path[t])
                store(floats(0) if trials[t, 0].forced else score, scores, t)
        for lane in range(WIDTH):
            draws.difficulty[start + lane] = particles.lanes[DIFFICULTY, lane]
        _sum_blocks(trials, scores, draws.by_block, start)
    return outcome


@inlined
def _filter_pair(
    sequence: _Sequence, particles: Particles, ahead: PairLookAhead, key: np.uint64, first: int
) -> None:
    trials, plan = sequence.trials, sequence.plan
    if len(ahead.messages) > 1:
        look_ahead(trials, plan, ahead)
    for t in range(len(trials)):
        score = pair.filter_trial(
            particles, trials, plan, ahead.messages, t, subkey(key, first + t)
        )
        store(floats(0) if trials[t, 0].forced else score, sequence.scores, t)


@inlined
def _filter_any(
    learners: Learners,
    sequence: _Sequence,
    particles: Particles,
    room: Room,
    ahead: JointLookAhead | None,
    key: np.uint64,
    first: int,
) -> bool:
    """Says whether the rule gave only numbers."""
    trials, plan = sequence.trials, sequence.plan
    if ahead is not None:
        joint_lookahead.look_ahead(trials, room.steps, plan, ahead, particles.rare_paths)
    for place, step in enumerate(room.steps):
        t, stream = step.trial, subkey(key, first + place)
        if trials[t, 0].first:
            any_arms.start_block(particles, room, plan, t)
        score = any_arms.choose(
            particles, room, ahead, trials[t, 0], plan, t, step.draws_all, stream
        )
        if place == len(trials) - 1 or trials[place + 1, 0].first:
            score += any_arms.repay(particles)
        store(score, sequence.scores, t)
        if not any_arms.learn(particles, room, learners, trials, plan, t):
            return False
    return True


@inlined
def _sum_blocks(trials: np.ndarray, scores: np.ndarray, by_block: np.ndarray, start: int) -> None:
    block = -1
    for t in range(len(trials)):
        trial = trials[t, 0]
        block += trial.first
        sums = by_block[block][start:]
        if trial.first:
            for lane in range(WIDTH):
                sums[lane] = 0
        for lane in range(WIDTH):
            sums[lane] += scores[t, lane]
