"""One fit: one person's trials in one condition, under one model."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial, reduce
from operator import or_

import numpy as np

from weberfit.datasets.trials import Group
from weberfit.fitting.evidence.estimate import Evidence, estimate_evidence
from weberfit.fitting.evidence.long_data import estimate_long_evidence, is_long_and_noisy
from weberfit.fitting.evidence.precision import precision_for
from weberfit.fitting.evidence.sampler import Filterable
from weberfit.fitting.evidence.weights import resample
from weberfit.fitting.filter.likelihood import Likelihood
from weberfit.fitting.priors import Space
from weberfit.fitting.setups import Setup
from weberfit.fitting.status import UNSURE, Outcome, Status
from weberfit.runtime.errors import WeberfitError
from weberfit.runtime.seeds import generator
from weberfit.simulators.models.rules import START_VALUE

INTERVAL = (0.025, 0.975)
STATISTICS = ("mean", "sd", "lo", "hi")

_FEWEST_EFFECTIVE = 25
_MARGIN = 20.0  # nats; more than free parameters cost a player who only guesses


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fit's evidence and weighted posterior draws.

    Attributes:
        status: `ok`, `capped: ...` (less precise than asked, or of unsure error) or
            `failed: ...` (no numbers).
        n_trials: The choices that were scored.
        particles: What the filter needed; 0 for a model without noise.
        ordered: Whether two rates could swap, so that the higher is reported as `alpha`.
        draws: float32 (draws, parameters), the free parameters only.
        weights: Of the draws; they sum to 1.
    """

    participant: str
    condition: str | None
    model: str
    status: str
    n_trials: int
    log_evidence: float
    log_evidence_se: float
    ess: float
    particles: int
    ordered: bool
    parameters: tuple[str, ...]
    draws: np.ndarray
    weights: np.ndarray

    @property
    def outcome(self) -> Outcome:
        """The first word of `status`."""
        return Status.read(self.status).outcome

    @property
    def failed(self) -> bool:
        """Whether there are no numbers."""
        return self.outcome is Outcome.FAILED

    @cached_property
    def statistics(self) -> np.ndarray:
        """(parameters, STATISTICS): posterior mean, SD and central 95% interval."""
        found = np.empty((len(self.parameters), len(STATISTICS)))
        for row, values in zip(found, self.draws.T.astype(float), strict=True):
            mean, order = self.weights @ values, values.argsort()
            middles = self.weights[order].cumsum() - self.weights[order] / 2
            row[:2] = mean, math.sqrt(self.weights @ (values - mean) ** 2)
            row[2:] = np.interp(INTERVAL, middles, values[order])
        return found

    def resampled(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, parameters) equally weighted draws. Copies of a draw are neighbours."""
        return self.draws[resample(self.weights, count, rng)].astype(float)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Fit):
            return NotImplemented
        pairs = ((getattr(self, own.name), getattr(other, own.name)) for own in fields(self))
        return all(np.array_equal(a, b, equal_nan=isinstance(a, float)) for a, b in pairs)

    def __repr__(self) -> str:
        means = zip(self.parameters, self.statistics[:, 0], strict=True)
        return (
            f"<Fit {self.participant} {self.model}: {self.status}, log evidence "
            f"{self.log_evidence:.2f} ± {self.log_evidence_se:.2f}"
            f"{''.join(f', {name} {mean:.3g}' for name, mean in means)}>"
        )


def fit_one(
    group: Group, setup: Setup, likelihood: Likelihood, seed: int, precision: float | None
) -> Fit:
    """A pure job: its numbers depend on its arguments and on nothing else."""
    space = setup.space(likelihood.parameter_index.names)
    label = group.participant, group.condition, setup.name
    is_unsure = partial(_is_far_below_chance, likelihood=likelihood)
    rates = _swappable_rates(likelihood, space)

    def estimate(
        _: Filterable, space: Space, precision: float, rng: np.random.Generator
    ) -> Evidence:
        if is_long_and_noisy(likelihood, space):
            return estimate_long_evidence(likelihood, space, precision, rng, rates)
        return estimate_evidence(likelihood, space, precision, rng)

    fit = sample_fit(label, likelihood, space, seed, precision, is_unsure, estimate)
    if fit.failed or not rates:
        return fit
    fit.draws[:, rates] = -np.sort(-fit.draws[:, rates], axis=1)
    return replace(fit, ordered=True)


def sample_fit(
    label: tuple[str, str | None, str],
    likelihood: Filterable,
    space: Space,
    seed: int,
    precision: float | None,
    is_unsure: Callable[[Evidence], bool] | None = None,
    estimate: Callable[
        [Filterable, Space, float, np.random.Generator], Evidence
    ] = estimate_evidence,
) -> Fit:
    """The fit of any likelihood, under the `label` of a participant, a condition and a model."""
    try:
        if not likelihood.scored:
            raise WeberfitError("there is no free choice to score")
        rng = generator(seed, label[0], label[2])
        found = estimate(likelihood, space, precision_for(precision, likelihood.scored), rng)
        if not found.effective:
            raise WeberfitError("these choices are all but impossible under the model and priors")
        if found.effective < _FEWEST_EFFECTIVE:
            raise WeberfitError(f"stopped at {found.cap}, with too few draws to state an error")
    except (WeberfitError, MemoryError) as error:
        status = str(Status(Outcome.FAILED, str(error) or "out of memory"))
        nothing = (), np.empty((0, 0), np.float32), np.empty(0)
        return Fit(
            *label, status, likelihood.scored, math.nan, math.nan, math.nan, 0, False, *nothing
        )
    unsure = found.unsure or bool(is_unsure and is_unsure(found))
    reasons = [f"stopped at {found.cap}"] * bool(found.cap) + [UNSURE] * unsure
    return Fit(
        *label,
        status=str(Status(Outcome.CAPPED if reasons else Outcome.OK, "; ".join(reasons))),
        n_trials=likelihood.scored,
        log_evidence=found.log_evidence,
        log_evidence_se=found.error,
        ess=found.effective,
        particles=found.particles,
        ordered=False,
        parameters=space.free,
        draws=found.values.astype(np.float32),
        weights=found.weights,
    )


def _is_far_below_chance(found: Evidence, likelihood: Likelihood) -> bool:
    """Whether Weber noise may explain the choices better on paths that no particle found.

    The look-ahead holds particles more firmly before a transfer phase, so less is allowed there.
    """
    model, trials = likelihood.parameter_index.model, likelihood.trials
    if not found.particles or (model.spec and "zeta" not in model.parameters):
        return False
    chance = -np.log(trials["n_offered"][~trials["forced"]].astype(float)).sum()
    return bool(found.log_evidence < (3 if trials["feedback"].all() else 1) * chance - _MARGIN)


def _swappable_rates(likelihood: Likelihood, space: Space) -> list[int]:
    """Two rates that the data cannot tell apart, because the unseen arm mirrors the seen one."""
    model = likelihood.parameter_index.model
    options = {name for name, on in model.switches.items() if on}
    other = {"two_rates": "alpha_unchosen", "asymmetric": "alpha_negative"}.get("+".join(options))
    # A mirror image of one arm's value leaves choices as they are only within a fixed pair.
    trials = likelihood.trials
    offers = np.unique(trials["offered_"]).tolist()
    in_pairs = (trials["n_offered"] == 2).all() and sum(offers) == reduce(or_, offers, 0)
    mirrored = in_pairs and model.start == START_VALUE and not trials["complete"].any()
    if not (model.spec and other and mirrored) or {"alpha", other} & {*model.vary}:
        return []
    if {"alpha", other} <= {*space.free} and space.priors["alpha"] == space.priors[other]:
        return [space.free.index("alpha"), space.free.index(other)]
    return []
