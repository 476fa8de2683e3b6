"""How precise an evidence is by default, and what a finer one costs for long data."""

import math

from weberfit.runtime.errors import WeberfitError

USUAL_PRECISION, USUAL_TRIALS = 0.1, 1000
LONG_TRIALS = 3000  # with more, a model with noise is fitted by `long_data`

# Measured on human-like Weber learners: particle steps for the search, and for the error.
_STEPS_A_TRIAL, _STEPS_A_SQUARED_TRIAL = 25_000, 0.05
_SECONDS_A_STEP, _MOST_SECONDS = 1e-8, 3600


def precision_for(asked: float | None, trials: int) -> float:
    """The default grows with the root of the trials, so that cost need not outgrow them."""
    return asked or USUAL_PRECISION * math.sqrt(max(trials / USUAL_TRIALS, 1))


def usual_steps(trials: int, precision: float) -> float:
    """About the particle steps that a fit of long data takes."""
    return _STEPS_A_TRIAL * trials + _STEPS_A_SQUARED_TRIAL * (trials / precision) ** 2


def is_out_of_reach(asked: float | None, trials: int) -> bool:
    """Whether long data would take too long at this precision, under a model with noise."""
    steps = usual_steps(trials, precision_for(asked, trials))
    return trials > LONG_TRIALS and steps * _SECONDS_A_STEP > _MOST_SECONDS


def out_of_reach(asked: float, trials: int, participant: str) -> WeberfitError:
    """The refusal of such a precision, with its cost and one that would do."""
    hours = usual_steps(trials, asked) * _SECONDS_A_STEP / 3600
    left = _MOST_SECONDS / _SECONDS_A_STEP - _STEPS_A_TRIAL * trials
    finest = 1.1 * trials * math.sqrt(_STEPS_A_SQUARED_TRIAL / left)
    return WeberfitError(
        f"A precision of {asked:g} nat would take about {hours:,.1f} CPU-hours for each fit with "
        f"noise of the {trials:,} trials of {participant!r}. Ask for {finest:.2g} or more, or "
        f"leave the precision out, which gives {precision_for(None, trials):.2g}."
    )
