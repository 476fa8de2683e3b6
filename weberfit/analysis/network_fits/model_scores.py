"""Learning models' scores on the people whom each network never saw, with the same information.

A network learns about people in general from the other folds, and about one person from their
earlier trials. So does a model here. Its parameters' distribution is learned from the other folds,
and its evidence under that prior is the product of its predictions, trial by trial.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from weberfit.datasets.trials import Trials
from weberfit.fitting.fits import Fits
from weberfit.fitting.pooling import Pool

# The paper's rule with and without noise, and the noise-free rules with perseveration.
_ALWAYS = "exact", "weber", "exact+kernel"
_WITH_UNSEEN_ARMS = "exact+decay+kernel", "exact+frozen+kernel"


def default_models(trials: Trials) -> list[str]:
    """The models that stand beside the networks unless others are named."""
    unseen = ~np.isnan(trials.arrays.reward) & ~trials.arrays.complete
    return [*_ALWAYS, *(_WITH_UNSEEN_ARMS if unseen.any() else ())]


def model_scores(fits: Fits, fold: Mapping[str, int]) -> pd.DataFrame:
    """Columns participant, model, n_trials and log_score, which is NaN where a fit failed."""
    found = {}
    for name, setup in fits.setups.items():
        each = fits.of(name)
        for number in set(fold.values()):
            pool = Pool.of([fit for fit in each if fold[fit.participant] != number], setup)
            for fit in each:
                if fold[fit.participant] == number:
                    found[fit.participant, name] = pool.reweighted(fit).log_evidence
    rows = [
        (fit.participant, fit.model, fit.n_trials, found.get((fit.participant, fit.model), np.nan))
        for fit in fits.each
    ]
    return pd.DataFrame(rows, columns=["participant", "model", "n_trials", "log_score"])
