"""Normal approximations of people's posteriors under a learned rule, and the slopes over them."""

import math
from collections.abc import Sequence
from concurrent.futures import CancelledError
from typing import NamedTuple

import numpy as np

from weberfit.fitting.participant_data import ParticipantData
from weberfit.fitting.setups import Setup
from weberfit.fitting.verdict.bases import white_error
from weberfit.fitting.verdict.history import History
from weberfit.fitting.verdict.moments import Pass, information_rows, run_moments
from weberfit.fitting.verdict.rules import OWN_WEIGHT, SCALINGS, ZETA_SPREAD, Rule
from weberfit.runtime.compiled.lanes import WIDTH
from weberfit.runtime.jobs.threads import stop_signal
from weberfit.runtime.seeds import generator
from weberfit.simulators.models.plans import Amendment

STRIDE = 0.7  # of a person's Newton step

_LONGEST_STEP, _STEP_CHOICES = 3.0, 150  # in posterior SDs, for up to so many choices
_MOST_ROUNDS = 40
_MEMORY = 0.3  # the share of a posterior's precision that stays from the round before
_NUDGE = 2e-4  # of zeta squared, for its slope
_FEWEST_SPARE = 6  # scores that a design has room for, beyond those of the base model
_AT_ONCE = 64  # people


class Member(NamedTuple):
    """One person's trials, with the columns that a base model needs, and their features."""

    data: ParticipantData
    history: History


class Slopes(NamedTuple):
    """Of each person's log likelihood, averaged over their posterior. Curvature is Fisher's.

    Attributes:
        heights: (people,).
        gradient, curvature: (people, scores) and (people, scores, scores).
        shared_gradient: (people, weights); there are none unless they were asked for.
        cross: (people, weights, scores).
        shared_curvature: (weights, weights), of all people together.
        diagonals: (people, features), each one's own curvature in the unscaled features.
    """

    heights: np.ndarray
    gradient: np.ndarray
    curvature: np.ndarray
    shared_gradient: np.ndarray
    cross: np.ndarray
    shared_curvature: np.ndarray
    diagonals: np.ndarray


class Normals(NamedTuple):
    """The means, (people, scores), and the covariances of the posteriors."""

    means: np.ndarray
    covariances: np.ndarray

    @classmethod
    def before(cls, rule: Rule, people: int) -> "Normals":
        """Where a search starts."""
        return cls(np.tile(rule.mean, (people, 1)), np.tile(0.2 * rule.covariance, (people, 1, 1)))

    def bounds(self, rule: Rule, heights: np.ndarray) -> np.ndarray:
        """The variational bound on each person's log evidence."""
        precision, offsets = np.linalg.inv(rule.covariance), self.means - rule.mean
        squares = (precision * (self.covariances + offsets[:, None] * offsets[..., None])).sum(
            (1, 2)
        )
        volumes = np.linalg.slogdet(self.covariances)[1] - np.linalg.slogdet(rule.covariance)[1]
        return heights + (volumes + len(rule.mean) - squares) / 2

    def moved(self, steps: np.ndarray, precisions: np.ndarray, choices: np.ndarray) -> "Normals":
        """After a step, with most of the precision that the slopes now suggest.

        A step may change each of a person's `choices` only so much.
        """
        lengths = np.sqrt(np.einsum("pa,pab,pb->p", steps, precisions, steps))
        longest = _LONGEST_STEP * np.sqrt(np.maximum(choices / _STEP_CHOICES, 1))
        means = self.means + steps / np.maximum(lengths / longest, 1)[:, None]
        blend = (1 - _MEMORY) * precisions + _MEMORY * np.linalg.inv(self.covariances)
        return Normals(means, np.linalg.inv(blend))


class Cohort:
    """People under one base model, ready to be filtered again and again by one thread.

    Attributes:
        room: The most scores that a person can have.
        choices: How many of each one's are scored.
        guessing: The log likelihood of them all, for guessers.
    """

    def __init__(
        self, members: Sequence[Member], base: Setup, seed: int, lasting: bool = True
    ) -> None:
        self.members, self.base, self._stop = members, base, stop_signal()
        self._likelihoods = [member.data.likelihood(base) for member in members]
        self.choices = np.array([(member.history.rivals[:, 0] >= 0).sum() for member in members])
        rivals = np.concatenate([member.history.rivals for member in members])
        self.guessing = -float(np.log1p((rivals >= 0).sum(axis=1)).sum())
        self._learners = [likelihood.learners() for likelihood in self._likelihoods]
        self._columns = [places(base, own.parameter_index.names) for own in self._likelihoods]
        self.room = WIDTH * math.ceil((1 + len(base.free) + _FEWEST_SPARE) / WIDTH)
        # Mirrored pairs along orthogonal directions have exactly the right mean and covariance.
        normals = generator(seed, "designs").normal(size=(2 * WIDTH + 5, self.room, self.room))
        half = np.linalg.qr(normals)[0] * math.sqrt(self.room)
        self._designs = np.stack([half, -half], axis=2).reshape(len(half), -1, self.room)
        self._turn, self._white = 0, white_error(base)
        longest = max(len(member.history.rivals) for member in members)
        width, arms = members[0].history.rivals.shape[1], members[0].data.arrays.arms
        self._pass = Pass.of(longest, width, arms, 2 * self.room, SCALINGS, lasting)

    def slopes(self, rule: Rule, normals: Normals, shared: bool = False) -> Slopes:
        """Filter fresh draws of everyone. The slopes in the weights come only if `shared`."""
        self._turn += 1
        parts = [
            self._slopes(
                range(start, min(start + _AT_ONCE, len(self.members))), rule, normals, shared
            )
            for start in range(0, len(self.members), _AT_ONCE)
        ]
        curvature = sum(part.shared_curvature for part in parts)
        each = (part._replace(shared_curvature=np.empty(0)) for part in parts)
        joined = Slopes(*map(np.concatenate, zip(*each, strict=True)))
        return joined._replace(shared_curvature=np.asarray(curvature, float))

    def settled(self, rule: Rule, rounds: int) -> Normals:
        """The posteriors under a rule that stays as it is."""
        normals, precision = Normals.before(rule, len(self.members)), np.linalg.inv(rule.covariance)
        bounds: list[float] = []
        while self.goes_on(bounds, rounds):
            slopes = self.slopes(rule, normals)
            bounds.append(normals.bounds(rule, slopes.heights).sum())
            pulls = slopes.gradient - (normals.means - rule.mean) @ precision
            precisions = slopes.curvature + precision
            steps = np.linalg.solve(precisions, pulls[..., None])[..., 0]
            normals = normals.moved(STRIDE * steps, precisions, self.choices)
        return normals

    def goes_on(self, bounds: Sequence[float], rounds: int, gain: float = 0.001) -> bool:
        """Whether a search has yet to take so many rounds, or still gains so many nats a choice."""
        if not rounds <= len(bounds) < _MOST_ROUNDS:
            return len(bounds) < rounds
        return max(bounds[-2:]) > max(bounds[:-2]) + max(10, gain * self.choices.sum())

    def odds(self, rule: Rule, scores: np.ndarray) -> list[np.ndarray]:
        """Each person's (trials, rivals) log odds against their choices, without the noise."""
        found = []
        for person, values in enumerate(rule._replace(zeta=0.0).values(self.base, scores)):
            draws = np.tile(values, (2 * self.room, 1))
            length = len(self._filter(person, rule, draws, 0.0))
            found.append(self._pass.odds[:length, :, 0, 0].astype(float))
        return found

    def _filter(self, person: int, rule: Rule, values: np.ndarray, more: float) -> np.ndarray:
        """Fill the pass, and return the terms that it had."""
        history = self.members[person].history
        weights = np.ascontiguousarray(values[:, len(self.base.priors) :].T, np.float32)
        amendment = Amendment(history.rivals, rule.terms(history), weights, self._white)
        trials, named = self._likelihoods[person].trials, values.take(self._columns[person], axis=1)
        run_moments(self._learners[person], trials, amendment, named, more, self._pass)
        return amendment.terms

    def _slopes(self, people: range, rule: Rule, normals: Normals, shared: bool) -> Slopes:
        if self._stop[0]:
            raise CancelledError
        count, size, draws, found = len(people), len(rule.mean), 2 * self.room, self._pass
        design = self._designs.take(np.add(people, self._turn), axis=0, mode="wrap")[..., :size]
        roots = np.linalg.cholesky(normals.covariances[people])
        scores = normals.means[people, None] + design @ roots.mT
        values = rule.values(self.base, scores.reshape(-1, size)).reshape(count, draws, -1)
        # A slope is the regression on the draws, or for zeta the change that more noise makes.
        more = 1 + _NUDGE / rule.zeta**2 if rule.zeta else 0.0
        named = size - len(rule.personal)
        both = np.zeros((count, 2, draws, size))
        both[:, 0] = design @ np.linalg.inv(roots) / draws
        both[..., 0] = [[-1], [1]]
        both[..., 0] *= 2 * ZETA_SPREAD * rule.zeta**2 / _NUDGE / draws
        regression = both.reshape(count, -1, size)
        single, features = regression.astype(np.float32), rule.weights.shape[1] * shared

        heights, own = np.empty((count, 2 * draws)), np.empty((count, len(rule.personal)))
        pulls = np.empty((count, SCALINGS, features), np.float32)
        grams = np.empty((count, features + size, features + size), np.float32)
        shifts = np.empty((len(found.covariance) + 1, features + size), np.float32)
        for at, person in enumerate(people):
            terms = self._filter(person, rule, values[at], more)
            (rivals, contrasts), length = self.members[person].history, len(terms)
            heights[at] = found.scores[:length].sum(axis=0, dtype=float).ravel()
            rows = np.empty((rivals.size, features + size), np.float32)
            rows[:, features:] = found.odds[:length].reshape(rivals.size, -1) @ single[at]
            trials, by_trial = self._likelihoods[person].trials, rows.reshape(*rivals.shape, -1)
            information_rows(trials, rivals, contrasts, features, found, shifts, by_trial)
            np.matmul(rows.T, rows, out=grams[at])
            pull = found.pulls[:length].reshape(rivals.size, -1).T
            own[at] = pull[0] @ terms.reshape(rivals.size, -1)[:, SCALINGS:]
            if shared:
                pulls[at] = pull @ contrasts.reshape(rivals.size, -1)

        curvature = grams[:, features:, features:].astype(float)
        curvature += _missed_curvature(heights[:, :draws], curvature, design, roots, named)
        gradient = np.einsum("pd,pds->ps", heights, regression)
        gradient[:, named:] = own * OWN_WEIGHT / draws
        scalings = values[..., len(self.base.priors) + 1 :][..., :SCALINGS].astype(np.float32)
        products = (scalings.mT @ scalings / draws).reshape(count, -1)
        plain, cross = grams[:, :features, :features], grams[:, None, :features, features:]
        blocks = (products.T @ plain.reshape(count, -1)).reshape(
            SCALINGS, SCALINGS, *plain.shape[1:]
        )
        return Slopes(
            heights=heights[:, :draws].mean(axis=1),
            gradient=gradient,
            curvature=curvature,
            shared_gradient=pulls.reshape(count, -1) / draws,
            cross=(scalings.mean(axis=1)[..., None, None] * cross).reshape(count, -1, size),
            shared_curvature=blocks.swapaxes(1, 2).reshape(
                SCALINGS * features, SCALINGS * features
            ),
            diagonals=plain.diagonal(axis1=1, axis2=2).copy(),
        )


def _missed_curvature(
    heights: np.ndarray, curvature: np.ndarray, design: np.ndarray, roots: np.ndarray, named: int
) -> np.ndarray:
    """What the mean slopes leave out along the first `named` scores, in which the odds bend.

    It is found from the draws' heights, as one share of each posterior's precision for all people.
    Without it, posteriors come out too wide, and the population then spreads without end.
    """
    offsets = design @ roots.mT
    rest = heights + ((offsets @ curvature) * offsets).sum(axis=2) / 2
    rest -= rest.mean(axis=1, keepdims=True)
    squares = (design[..., :named] ** 2 - 1).reshape(-1, named)
    shares = -2 * np.linalg.solve(squares.T @ squares, squares.T @ rest.ravel())
    # Zeta's score is left out: with little noise, all its curvature is below this one's error.
    whitening = np.linalg.inv(roots)[:, 1:named]
    whitening[..., 0] = 0
    return whitening.mT * shares[1:].clip(0, 1) @ whitening


def places(base: Setup, names: Sequence[str]) -> list[int]:
    """Where one person's parameters stand among all that the base model has."""
    return [list(base.priors).index(name) for name in names]
