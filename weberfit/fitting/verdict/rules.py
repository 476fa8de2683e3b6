"""A learned rule: a base model, a correction of its choices, and a population of people."""

from typing import NamedTuple

import numpy as np

from weberfit.fitting.setups import Setup
from weberfit.fitting.verdict.bases import USUAL_TAU
from weberfit.fitting.verdict.history import History
from weberfit.simulators.models.parameters import base_name

SCALINGS = 3
ZETA_SPREAD = 0.4  # of log zeta, at a score of 1
OWN_WEIGHT = 0.15  # of a personal term, at a score of 1


class Rule(NamedTuple):
    """All that is learned from a group.

    A person has normal scores: one for zeta, one for each free parameter of the base model, and one
    for each personal term.

    Attributes:
        zeta: The median person's; 0 for the noise-free version.
        weights: (SCALINGS, features). A feature enters as it is, over tau, and over tau times the
            person's first score less `centre`. That score is usually their learning rate's.
        spreads: (SCALINGS, families), the prior SD of those weights.
        personal: The features on which each person also has a weight of their own.
        mean, covariance: Of the scores across people.
        usual_tau: The unit of tau in those scalings. It follows the base, whose values may be on
            any scale, so that the weights' prior costs all bases alike.
    """

    zeta: float
    weights: np.ndarray
    spreads: np.ndarray
    personal: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray
    centre: float = 0.0
    usual_tau: float = USUAL_TAU

    def centred(self, base: Setup) -> "Rule":
        """With the scalings measured from the median person."""
        sharpness = self.values(base, self.mean[None])[0, len(base.priors) + 2]
        return self._replace(
            centre=float(self.mean[1]), usual_tau=float(self.usual_tau / sharpness)
        )

    def values(self, base: Setup, scores: np.ndarray) -> np.ndarray:
        """(draws, scores) as the base model's parameters, then the weights of an `Amendment`."""
        space, first_own = base.space(list(base.priors)), 1 + len(base.free)
        named = space.with_fixed(space.values(scores[:, 1:first_own]))
        is_tau = [base_name(name) == "tau" for name in space.names]
        sharpness = self.usual_tau / named[:, is_tau].mean(axis=1)
        zeta = self.zeta * np.exp(ZETA_SPREAD * scores[:, 0])
        scalings = np.ones(len(scores)), sharpness, sharpness * (scores[:, 1] - self.centre)
        return np.column_stack([named, zeta, *scalings, OWN_WEIGHT * scores[:, first_own:]])

    def terms(self, history: History) -> np.ndarray:
        """Those of an `Amendment`."""
        own = np.eye(self.weights.shape[1], dtype=np.float32)[self.personal]
        mixing = np.concatenate([self.weights, own], dtype=np.float32).T
        flat = history.contrasts.reshape(history.rivals.size, -1) @ mixing
        return flat.reshape(*history.rivals.shape, -1)
