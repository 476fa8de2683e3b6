"""The base models: they do the learning and hold the noise, beneath a correction."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from weberfit.datasets.trials import Trials
from weberfit.fitting.priors import Prior, Priors
from weberfit.fitting.setups import Setup, set_up_one
from weberfit.fitting.verdict import base_rules
from weberfit.fitting.verdict.features import RewardScale
from weberfit.runtime.errors import WeberfitError
from weberfit.simulators.models.distributions import SCORES
from weberfit.simulators.models.family import model as find_model
from weberfit.simulators.models.model import Model
from weberfit.simulators.models.parameters import Role, parameter
from weberfit.simulators.models.rules import START_VALUE, Update, number_offers, per_arm, per_offer

USUAL_TAU = 0.1

_MOST_FREE = 24
# The value at each normal score. The population is learned, so these only say where it starts.
_SCALES = {
    "alpha": expit(SCORES),
    "alpha_negative": expit(SCORES),
    "alpha_unchosen": expit(SCORES - 1),
    "curvature": np.exp(0.5 * SCORES),
    "loss_aversion": expit(0.4 * SCORES),
    "threshold": 0.6 * np.exp(0.3 * SCORES),
    "attention": 2 * SCORES,
    "foresight": 0.15 * SCORES,
    "adaptation": expit(SCORES),
    "level": 0.5 + 0.15 * SCORES,
    "tau": USUAL_TAU * np.exp(0.7 * SCORES),
    "lapse": 0.001 + 0.999 * expit(SCORES - 5),
}
_NAMED = ("weber", "weber+decay", "weber+kalman", "weber+frozen+asymmetric")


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
    arrays, graded = trials.arrays, not RewardScale.of([trials.arrays]).binary
    taught, expected = ~np.isnan(arrays.reward), {"expected": per_arm(START_VALUE)}
    models: list[str | Model] = [f"{spec}+lapse" for spec in _NAMED]
    if (taught & ~arrays.complete).any():
        models.append(_model(base_rules.fading, "alpha_unchosen", "level"))
    if graded:
        models.append(_model(base_rules.utility, "curvature", "loss_aversion"))
    models.append(
        _model(base_rules.surprise, "threshold", "attention", surprise=per_arm(0), **expected)
    )
    models.append(_model(base_rules.trend, "foresight", **expected))
    if graded and len(number_offers(arrays.offered[taught])[0]) > 1:
        ends = dict.fromkeys(("lowest", "highest"), per_offer(START_VALUE))
        models.append(_model(base_rules.adapting, "adaptation", **ends))
    return [built_in(trials, model, vary) for model in [*models, "white+lapse"]]


def _model(rule: Callable[..., Update], *own: str, **memory: Any) -> Model:
    """Its name is not to be taken for a user's model."""
    free = dict.fromkeys(("alpha", *own, "tau", "zeta", "lapse"))
    return Model(f"built-in {rule.__name__}", rule, free, memory, switches={"sigma": 0.0})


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
