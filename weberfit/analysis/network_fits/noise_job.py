"""One player's fit under one network, as a pure job."""

from typing import Any

from weberfit.analysis.network_fits.filter import PARAMETERS, NetworkLikelihood
from weberfit.fitting.participant_data import as_result, has_numbers
from weberfit.fitting.setups import Setup
from weberfit.fitting.single import sample_fit
from weberfit.runtime.jobs.kinds import JobKind


def _fit(
    whose: tuple[str, str | None],
    likelihood: NetworkLikelihood,
    setup: Setup,
    seed: int,
    precision: float,
) -> dict[str, Any]:
    space = setup.space(PARAMETERS)
    return as_result(sample_fit((*whose, setup.name), likelihood, space, seed, precision))


READING_NOISE = JobKind("network-noise", _fit, has_numbers)
