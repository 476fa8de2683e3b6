"""A learned rule: a base model, a correction of its choices, and a population of people."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from weberfit.datasets.trials import Trials
from weberfit.fitting.priors import Prior, Priors
from weberfit.fitting.setups import Setup, set_up_one
from weberfit.fitting.verdict.features import RewardScale
from weberfit.fitting.verdict.history import History
from weberfit.runtime.compiled.compiling import inlined
from weberfit.runtime.errors import WeberfitError
from weberfit.simulators.models.distributions import SCORES
from weberfit.simulators.models.family import model as find_model
from weberfit.simulators.models.model import Model
from weberfit.simulators.models.options import rescorla_wagner
from weberfit.simulators.models.parameters import Role, base_name, parameter
from weberfit.simulators.models.rules import Update, arm, update

FADING, UTILITY = "built-in fading", "built-in utility"  # not to be taken for a user's models
SCALINGS = 3
ZETA_SPREAD = 0.4  # of log zeta, at a score of 1
OWN_WEIGHT = 0.15  # of a personal term, at a score of 1

_USUAL_TAU = 0.1
_MOST_FREE = 24
# The value at each normal score. The population is learned, so these only say where it starts.
_SCALES = {
    "alpha": expit(SCORES),
    "alpha_negative": expit(SCORES),
    "alpha_unchosen": expit(SCORES - 1),
    "curvature": np.exp(0.5 * SCORES),
    "loss_aversion": expit(0.4 * SCORES),
    "level": 0.5 + 0.15 * SCORES,
    "tau": _USUAL_TAU * np.exp(0.7 * SCORES),
    "lapse": 0.001 + 0.999 * expit(SCORES - 5),
}
_BASES = ("weber", "weber+decay", "weber+kalman", "weber+frozen+asymmetric")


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
    usual_tau: float = _USUAL_TAU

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


def fading(p: Any, memory: Any, trial: Any) -> Update:
    """The paper's rule, in which an unseen arm fades to a level of its own at a rate of its own."""
    taught = rescorla_wagner(p, trial)
    unseen = arm(p.level, p.alpha_unchosen, weber=p.zeta)
    return update(taught.chosen, taught.unchosen if trial.complete else unseen)


def utility(p: Any, memory: Any, trial: Any) -> Update:
    """The paper's rule on an S-shaped utility of the rewards, in which losses may loom larger."""
    felt = _felt(p, trial.reward)
    other = _felt(p, trial.other_reward) if trial.complete else 1 - felt
    return update(arm(felt, p.alpha, weber=p.zeta), arm(other, p.alpha, weber=p.zeta))


@inlined
def _felt(p: Any, reward: float) -> float:
    gain = 2 * reward - 1
    bent = gain * p.curvature / (1 + (p.curvature - 1) * abs(gain))
    return 0.5 + bent * (p.loss_aversion if gain < 0 else 1 - p.loss_aversion)


def built_in(trials: Trials, model: str | Model, vary: Mapping[str, str]) -> Setup:
    """A model of ours as a base. Its noise is that of a zeta of 1, and says which arms have any."""
    scales = {name: _scale(name) for name in _SCALES}
    varied = {name: column for name, column in vary.items() if name not in ("zeta", "sigma")}
    noise = {"zeta": 1.0, "sigma": float(RewardScale.of([trials.arrays]).sd)}
    fixed = {name: noise[name] for name in find_model(model).parameters.keys() & noise.keys()}
    return set_up_one(
        trials, find_model(model, name=None, vary=None, **fixed), Priors(**scales), varied
    )


def base_models(trials: Trials, vary: Mapping[str, str]) -> list[Setup]:
    """Our models on which a correction may be learned, the paper's first."""
    free: tuple[str, ...]
    models: list[str | Model] = [f"{spec}+lapse" for spec in _BASES]
    if (~np.isnan(trials.arrays.reward) & ~trials.arrays.complete).any():
        free = "alpha", "alpha_unchosen", "level", "tau", "zeta", "lapse"
        models.append(Model(FADING, fading, dict.fromkeys(free), switches={"sigma": 0.0}))
    if not RewardScale.of([trials.arrays]).binary:
        free = "alpha", "curvature", "loss_aversion", "tau", "zeta", "lapse"
        models.append(Model(UTILITY, utility, dict.fromkeys(free)))
    return [built_in(trials, model, vary) for model in [*models, "white+lapse"]]


def white_error(base: Setup) -> float:
    """For our white base, the prediction error at which Weber noise is as large; else 0."""
    return float(base.priors["sigma"].table[0]) if base.spec and "sigma" in base.priors else 0.0


def own_bases(trials: Trials, own: Sequence[Setup]) -> list[Setup]:
    """Those of a user's models whose plan can be amended, with lapses and our scale for tau."""
    bases = []
    for setup in own:
        if not setup.model.reads_values and len(setup.free) <= _MOST_FREE:
            with suppress(WeberfitError):  # such as for a slope on zeta
                bases.append(_own_base(trials, setup))
    return bases


def _own_base(trials: Trials, setup: Setup) -> Setup:
    model: Model = setup.model
    noises = {name for name in model.parameters if parameter(name).role is Role.NOISE}
    given = {**model.parameters, "tau": None, "lapse": None} | dict.fromkeys(noises, 1.0)
    varied = {name: column for name, column in model.vary.items() if name not in noises}
    priors = {**setup.priors, "tau": _scale("tau"), "lapse": _scale("lapse")}
    kept = {name: prior for name, prior in priors.items() if "tau[" not in name}
    return Setup.of(replace(model, parameters=given, vary=varied), Priors(**kept), trials)


def _scale(name: str) -> Prior:
    return Prior(f"the scale of {name}", (False, False), _SCALES[name])
