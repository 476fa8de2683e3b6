"""Integrating people's parameters out of their mixtures, in closed form.

A person has a *slot* for each parameter in each condition. The population says that the slots'
normal scores are z = means + own * e + shared * b, with standard normal e for each slot and b for
each *family* of slots (one parameter across conditions).

Given b, a person's conditions are independent. So e is integrated out of each *term* (one
condition's component) alone, which leaves a small quadratic form in (b, 1). Only those are added
up for every *combination* of one term from each condition. The moments of b then flow back to the
terms, and give the gradients.

Lanes hold 16 people. Symmetric matrices keep their lower triangle, and the terms or combinations
are the innermost loop.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from weberfit.fitting.population.mixtures import Mixtures
from weberfit.runtime.compiled.compiling import lean_kernel
from weberfit.runtime.compiled.lanes import WIDTH, floats, lane_array, load, maximum, store
from weberfit.runtime.compiled.maths import exp, log


class Effects(NamedTuple):
    """A population's means, and the loadings of its own and shared effects: (slots, people)."""

    means: np.ndarray
    own: np.ndarray
    shared: np.ndarray


class Marginals(NamedTuple):
    """Log marginal likelihoods (people,), and their gradients in `Effects` (slots, people)."""

    logs: np.ndarray
    by_mean: np.ndarray
    by_own: np.ndarray
    by_shared: np.ndarray


class Integrals:
    """Everybody's mixtures with the memory to integrate them in, for one thread to use.

    Attributes:
        effects: float32 (3, slots, people in whole lanes), the `Effects` that `run` reads.
        gradients: The same for what it writes.
        logs: What it writes of the log likelihoods, which are these plus `levels`.
    """

    def __init__(self, mixtures: Mixtures) -> None:
        self.mixtures = roots, heights, families = mixtures
        self._people, conditions, count, width, _ = roots.shape
        room, terms = -(-self._people // WIDTH) * WIDTH, conditions * count
        shared = families.max() + 1 if conditions * width > families.max() + 1 else 0
        # The constant of a form counts as one more slot, whose family comes last.
        self._families = np.append(families if shared else 0 * families, shared).astype(np.int64)
        tops = heights.max(axis=2, keepdims=True)
        self.levels = tops.sum(axis=(1, 2))
        self._roots = np.zeros((width, width + 1, terms, room), np.float32)
        self._roots[..., : self._people] = roots.reshape(-1, terms, width, width + 1).transpose(
            2, 3, 1, 0
        )
        self._depths = np.zeros((terms, room), np.float32)
        self._depths[:, : self._people] = 2 * (tops - heights).reshape(-1, terms).T
        self.effects, self.gradients = np.zeros((2, 3, conditions * width, room), np.float32)
        self.logs = np.zeros(room, np.float32)
        self._shares = np.zeros((count**conditions, room), np.float32)
        self._scratch = (
            lane_array(3, width + 1, terms),
            lane_array(2 * width + 1, 2 * width + 1, terms),
            lane_array(width + 1, shared + 1, terms),
            lane_array(shared + 1, shared + 1, terms),
            # One to spare, since rows a power of two apart would compete for the same cache lines.
            lane_array(shared + 1, shared + 1, count**conditions + 1),
        )

    def __call__(self, effects: Effects) -> Marginals:
        """Integrate each person's parameters out of their likelihood."""
        people, given = self._people, self.effects
        given[0, :, :people], given[1, :, :people], given[2, :, :people] = effects
        self.run()
        gradients = self.gradients[..., :people].astype(float)
        return Marginals(self.levels + self.logs[:people], *gradients)

    def run(self) -> None:
        """The same in place, for a caller that cannot spare the copying."""
        arrays = self.effects, self.logs, self._shares, self.gradients
        _integrate(self._roots, self._depths, self._families, *arrays, *self._scratch)

    def draw(
        self, populations: Sequence[Effects], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Log marginal likelihoods (populations, people), and a draw of their slots' scores.

        Within the combination that is drawn, the posterior is Gaussian. Its draw is the posterior
        mean under a randomly shifted prior and likelihood (Matheron's rule).
        """
        roots, heights, families = self.mixtures
        people, conditions, count = heights.shape
        logs, combinations = np.empty((len(populations), people)), []
        for row, effects in zip(logs, populations, strict=True):
            row[:], edges = self(effects).logs, self._shares[:, :people].cumsum(axis=0)
            combinations.append((edges[:-1] < rng.random(people) * edges[-1]).sum(axis=0))
        means, own, shared = np.concatenate(populations, axis=-1)
        picks = np.concatenate(combinations)[:, None] // count ** np.arange(conditions) % count
        picked = roots[np.arange(logs.size)[:, None] % people, np.arange(conditions), picks, None]
        picked[..., -1] += rng.standard_normal(picked.shape[:-1])
        family = np.tile(families, conditions)
        common = rng.standard_normal((family.max() + 1, logs.size))[family]
        shifted = means + own * rng.standard_normal(own.shape) + shared * common
        single = Integrals(Mixtures(picked, np.zeros(picked.shape[:3]), families))
        slopes = single(Effects(shifted, own, shared)).by_mean
        together = np.equal.outer(family, family) @ (shared * slopes)
        return logs, (shifted + own**2 * slopes + shared * together).T.reshape(*logs.shape, -1)


@lean_kernel
def _integrate(
    roots: np.ndarray,  # (parameters, parameters + 1, terms, people)
    depths: np.ndarray,  # (terms, people): -2 heights
    families: np.ndarray,  # (parameters + 1,)
    effects: np.ndarray,  # (3, slots, people)
    logs: np.ndarray,  # (people,)
    shares: np.ndarray,  # (combinations, people)
    gradients: np.ndarray,  # (3, slots, people)
    of_term: np.ndarray,  # the effects, for each term
    joint: np.ndarray,  # each term's covariance, bordered by its root
    slopes: np.ndarray,  # of each term's log in the means, as linear functions of (b, 1)
    forms: np.ndarray,  # of each term in (b, 1), and later its moments of (b, 1)
    combined: np.ndarray,  # the same for each combination
) -> None:
    width, terms, last, combinations = len(roots), len(depths), len(forms) - 1, len(shares)
    conditions = effects.shape[1] // width
    count, end = terms // conditions, 2 * width
    for at in range(0, len(logs), WIDTH):
        for t in range(terms):
            for i in range(width):
                for kind in range(3):
                    store(load(effects, kind, t // count * width + i, at), of_term, kind, i, t)
            store(floats(1), of_term, 2, width, t)

        # With R the root, eliminating I + R own² R' integrates e out.
        for i in range(width):
            for t in range(terms):
                residual = load(roots, i, width, t, at)
                for k in range(width):
                    residual += load(roots, i, k, t, at) * load(of_term, 0, k, t)
                    store(load(roots, i, k, t, at), joint, width + k, i, t)
                store(residual, joint, end, i, t)
                for j in range(i + 1):
                    covariance = floats(1.0 if i == j else 0.0)
                    for k in range(width):
                        own = load(of_term, 1, k, t)
                        covariance += (
                            load(roots, i, k, t, at) * load(roots, j, k, t, at) * own * own
                        )
                    store(covariance, joint, i, j, t)
        for i in range(width, end + 1):
            for j in range(width, i + 1):
                for t in range(terms):
                    store(-load(depths, t, at) if j == end else floats(0), joint, i, j, t)
        _eliminate(joint, width, terms, -1.0)
        _load_on_families(joint, of_term, families, slopes, forms)

        for f in range(last + 1):
            for g in range(f + 1):
                store(floats(1.0 if f == g < last else 0.0), combined, f, g, 0)
                size = 1
                for condition in range(conditions):
                    for k in range(count - 1, -1, -1):
                        added = load(forms, f, g, condition * count + k)
                        for m in range(size):
                            store(load(combined, f, g, m) + added, combined, f, g, k * size + m)
                    size *= count
        _eliminate(combined, last, combinations, 1.0)

        least, total = load(combined, last, last, 0), floats(0)
        for m in range(combinations):
            least = -maximum(-least, -load(combined, last, last, m))
        for m in range(combinations):
            share = exp(0.5 * (least - load(combined, last, last, m)))
            store(share, shares, m, at)
            total += share
        store(log(total) - 0.5 * least, logs, at)

        # The last row now holds minus the mean of b, and the rest minus its covariance.
        scale = 1.0 / total
        for f in range(last + 1):
            for g in range(f + 1):
                for m in range(combinations):
                    if f < last:
                        square = load(combined, last, f, m) * load(combined, last, g, m)
                        moment = square - load(combined, f, g, m)
                    else:
                        moment = -load(combined, f, g, m) if g < last else floats(1)
                    store(moment * load(shares, m, at), combined, f, g, m)
                size = combinations
                for condition in range(conditions - 1, -1, -1):
                    size //= count
                    for k in range(count):
                        summed = floats(0)
                        for m in range(size):
                            moment = load(combined, f, g, k * size + m)
                            summed += moment
                            if k:
                                store(load(combined, f, g, m) + moment, combined, f, g, m)
                        store(summed * scale, forms, f, g, condition * count + k)
                        store(summed * scale, forms, g, f, condition * count + k)

        for slot in range(conditions * width):
            first, i = slot // width * count, slot % width
            by_mean = bend = by_shared = floats(0)
            for t in range(first, first + count):
                # By the heat equation, a gradient in a variance is a second derivative in the mean.
                bend += load(forms, last, last, t) * load(joint, width + i, width + i, t)
                for f in range(last + 1):
                    moment = floats(0)
                    for g in range(last + 1):
                        moment += load(slopes, i, g, t) * load(forms, f, g, t)
                    bend += moment * load(slopes, i, f, t)
                    if f == last:
                        by_mean += moment
                    elif f == families[i]:
                        by_shared += moment
            store(by_mean, gradients, 0, slot, at)
            store(bend * load(effects, 1, slot, at), gradients, 1, slot, at)
            store(by_shared, gradients, 2, slot, at)


@lean_kernel
def _load_on_families(
    joint: np.ndarray,
    of_term: np.ndarray,
    families: np.ndarray,
    slopes: np.ndarray,
    forms: np.ndarray,
) -> None:
    """The corner of `joint` is minus a form in (z - means, 1). Restate it in (b, 1)."""
    width, terms = len(families) - 1, joint.shape[2]
    for f in range(len(forms)):
        for t in range(terms):
            for i in range(width + 1):
                store(floats(0), slopes, i, f, t)
            for g in range(f + 1):
                store(floats(0), forms, f, g, t)
    for i in range(width + 1):
        f = families[i]
        for j in range(width + 1):
            g, row, column = families[j], width + max(i, j), width + min(i, j)
            for t in range(terms):
                slope = load(joint, row, column, t) * load(of_term, 2, j, t)
                store(load(slopes, i, g, t) + slope, slopes, i, g, t)
        for g in range(f + 1):
            for t in range(terms):
                change = load(slopes, i, g, t) * load(of_term, 2, i, t)
                store(load(forms, f, g, t) - change, forms, f, g, t)


@lean_kernel
def _eliminate(matrices: np.ndarray, pivots: int, count: int, sign: float) -> None:
    """Eliminate the first `pivots` rows, whose block is at least the identity matrix.

    Its log determinant, times `sign`, is added to the last entry. With a positive sign this is the
    sweep operator, which also leaves minus the block's inverse and the solution beside it.
    """
    last = len(matrices) - 1
    for p in range(pivots):
        for m in range(count):
            pivot = maximum(load(matrices, p, p, m), 1)
            store(-1.0 / pivot, matrices, p, p, m)
            store(load(matrices, last, last, m) + sign * log(pivot), matrices, last, last, m)
        first = 0 if sign > 0 else p + 1
        # From the last row up, since a row needs those before it as they were.
        for i in range(last, first - 1, -1):
            if i == p:
                continue
            row, column = max(i, p), min(i, p)
            for j in range(first, i + 1):
                if j == p:
                    continue
                above, left = max(j, p), min(j, p)
                for m in range(count):
                    factor = load(matrices, row, column, m) * load(matrices, p, p, m)
                    entry = load(matrices, i, j, m) + factor * load(matrices, above, left, m)
                    store(entry, matrices, i, j, m)
            for m in range(count * (sign > 0)):
                entry = -load(matrices, row, column, m) * load(matrices, p, p, m)
                store(entry, matrices, row, column, m)
