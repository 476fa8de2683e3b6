"""One person's evidence under a learned rule, from the particle filter itself."""

import math
from dataclasses import replace

import numpy as np

from weberfit.fitting.evidence.estimate import refine_evidence
from weberfit.fitting.evidence.proposals import Mixture
from weberfit.fitting.participant_data import ParticipantData
from weberfit.fitting.priors import Prior, Space
from weberfit.fitting.setups import Setup
from weberfit.fitting.verdict.bases import white_error
from weberfit.fitting.verdict.posteriors import places
from weberfit.fitting.verdict.rules import Rule
from weberfit.runtime.jobs.kinds import JobKind
from weberfit.runtime.seeds import generator
from weberfit.simulators.models.distributions import SCORES
from weberfit.simulators.models.plans import NO_AMENDMENT

_NORMAL = Prior("norm(0.0, 1.0)", (False, False), SCORES)
_EFFECTIVE_DRAWS, _PRECISION = 60, 0.15  # The errors average out over people.


class _Scores(Space):
    """A person's scores, rotated so that the population is standard normal."""

    def __init__(self, rule: Rule, base: Setup, names: tuple[str, ...]) -> None:
        super().__init__({f"score {place}": _NORMAL for place in range(len(rule.mean))})
        self._rule, self._base, self.root = rule, base, np.linalg.cholesky(rule.covariance)
        self._named = places(base, names)

    def with_fixed(self, values: np.ndarray) -> np.ndarray:
        everything = self._rule.values(self._base, self._rule.mean + values @ self.root.T)
        return np.hstack([everything[:, self._named], everything[:, len(self._base.priors) :]])


def _score(
    data: ParticipantData,
    base: Setup,
    rule: Rule,
    correction: tuple[np.ndarray, np.ndarray],
    posterior: tuple[np.ndarray, np.ndarray],
    seed: int,
) -> float:
    """The log evidence; NaN if the choices are all but impossible.

    `correction` is the rivals and terms of an `Amendment`. `posterior` is a guess at the mean and
    covariance of the scores.
    """
    amendment = NO_AMENDMENT._replace(
        rivals=correction[0], terms=correction[1], white=white_error(base)
    )
    likelihood = replace(data.likelihood(base), amendment=amendment)
    space = _Scores(rule, base, likelihood.parameter_index.names)
    centre = np.linalg.solve(space.root, posterior[0] - rule.mean)
    factor = np.linalg.solve(space.root, np.linalg.cholesky(posterior[1]))
    guess = Mixture(np.ones(1), centre[None], factor[None])
    proposal = Mixture.single(0 * centre, np.ones(len(centre))).mixed(guess, 0.97)
    # The same stream for every rule, so that much of the error cancels between them.
    rng = generator(seed, data.participant, "learned rule")
    found = refine_evidence(likelihood, space, proposal, _EFFECTIVE_DRAWS, _PRECISION, rng)
    # The log of an unbiased estimate falls short by half its variance.
    return found.log_evidence + found.error**2 / 2 if found.effective else math.nan


SCORING = JobKind("learned-evidence", _score)
