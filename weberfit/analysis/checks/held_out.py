"""How well a model predicts each of a person's blocks from their others.

A block whose score one set of draws does not settle is refitted without it.
"""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from weberfit.analysis.tables import parts
from weberfit.fitting.evidence.estimate import Evidence
from weberfit.fitting.evidence.held_out import held_out_scores
from weberfit.fitting.evidence.precision import precision_for
from weberfit.fitting.filter.likelihood import Likelihood
from weberfit.fitting.participant_data import ParticipantData
from weberfit.fitting.replay import Refit
from weberfit.fitting.setups import Setup
from weberfit.fitting.single import Fit, fit_one
from weberfit.runtime.seeds import generator
from weberfit.simulators.models.parameters import Role, parameter


def held_out_blocks(
    data: ParticipantData, setup: Setup, fit: Fit, seed: int, precision: float | None
) -> dict[str, np.ndarray]:
    """Columns with an entry for each block that has a free choice; `row` is where it starts."""
    likelihood = data.likelihood(setup)
    blocks = likelihood.trials["first"].ravel().cumsum() - 1
    scored = np.bincount(blocks, ~likelihood.trials["forced"].ravel()).astype(int)
    likelihood, blocks = _only(likelihood, scored[blocks] > 0), blocks[scored[blocks] > 0]
    numbers, starts = np.unique(blocks, return_index=True)

    # That of a difference between two log evidences.
    tolerance = precision_for(precision, fit.n_trials) * math.sqrt(2)
    scores, errors = np.array([[fit.log_evidence], [fit.log_evidence_se]])
    unsettled = np.zeros(1, bool)
    if len(numbers) > 1:
        rng = generator(seed, fit.participant, fit.model, "held out")
        space = setup.space(likelihood.parameter_index.names)
        scores, errors = held_out_scores(likelihood, space, _in_both_modes(fit), tolerance, rng)
        unsettled = ~(errors <= tolerance)
    for place in np.flatnonzero(unsettled):
        rest = _only(likelihood, blocks != numbers[place])
        group = data.group._replace(participant=f"{fit.participant} without {place}")
        refit = fit_one(group, setup, rest, seed, precision)
        scores[place] = fit.log_evidence - refit.log_evidence
        errors[place] = math.hypot(fit.log_evidence_se, refit.log_evidence_se)
    return {
        "row": likelihood.rows[starts],
        "n_trials": scored[numbers],
        "log_score": scores,
        "log_score_se": errors,
        "refitted": unsettled,
    }


def compare_held_out(blocks: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Each model's summed score, over the blocks that every model has a score for."""
    whose = [*by, "participant", "block"]
    scores = blocks.dropna(subset="log_score")
    everyone = scores.groupby(whose)["model"].transform("size") == scores["model"].nunique()
    # One person's blocks share draws, so adding their errors gives an upper bound.
    people = scores[everyone].groupby([*by, "model", "participant"], sort=False)
    people = people[["n_trials", "log_score", "log_score_se"]].sum().reset_index()
    rows = []
    for labels, own in parts(people, by):
        wide = own.pivot(index="participant", columns="model", values="log_score")
        gaps = wide.sub(wide[wide.sum().idxmax()], axis=0)
        for model, part in own.groupby("model", sort=False):
            total = part["log_score"].sum()
            rows.append(
                labels
                | {
                    "model": model,
                    "log_score": total,
                    "monte_carlo_se": math.hypot(*part["log_score_se"]),
                    "p_choice": math.exp(total / part["n_trials"].sum()),
                    "difference": gaps[model].sum(),
                    "difference_se": gaps[model].std() * math.sqrt(len(gaps)),
                }
            )
    return pd.DataFrame(rows)


def swappable_rates(fit: Fit | Refit) -> list[int]:
    """The places of two rates that a fit reports in order, because they could swap."""
    rates = [at for at, name in enumerate(fit.parameters) if parameter(name).role is Role.RATE]
    return rates if fit.ordered else []


def _only(likelihood: Likelihood, kept: np.ndarray) -> Likelihood:
    return replace(likelihood, rows=likelihood.rows[kept], trials=likelihood.trials[kept])


def _in_both_modes(fit: Fit) -> Evidence:
    """The fit, with rates that it reports in order exchanged again in every other draw."""
    values, rates = fit.draws.astype(float), swappable_rates(fit)
    values[::2, rates] = values[::2, rates[::-1]]
    return Evidence(
        values, fit.weights, fit.log_evidence, fit.log_evidence_se, fit.ess, fit.particles
    )
