"""Networks that were trained on people's choices, with their scores on people they never saw."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from weberfit.analysis.network_fits import folds
from weberfit.analysis.network_fits.sequences import chance_scores
from weberfit.analysis.tables import as_text
from weberfit.datasets.trials import Trials
from weberfit.rnn import saving
from weberfit.rnn.population import Population
from weberfit.rnn.settings import Settings
from weberfit.runtime.files.store import Content, PathLike
from weberfit.runtime.files.studies import Study

NETWORK, CHANCE = "network", "chance"
_TABLES = "scores.csv", "model_scores.csv", "prediction.csv"
FILES = *saving.FILES, folds.FILE, *_TABLES


@dataclass(frozen=True, repr=False)
class NetworkFits:
    """Networks trained on choices, one for each fold of people. `fit_networks` makes it.

    Attributes:
        networks: A `Population`, whose agent k never saw the people of fold k.
        folds: `folds.fold` has each participant's.
        scores: Each person's summed `log_score` under the network that never saw them.
        model_scores: The same under each learning model.
        relabel: Whether they were trained on relabelled arms too.
        notes: What a reader should know of the training and the fits.
    """

    trials: Trials
    networks: Population
    folds: folds.Folds
    scores: pd.DataFrame
    model_scores: pd.DataFrame
    relabel: bool
    notes: tuple[str, ...] = ()

    @cached_property
    def losses(self) -> pd.DataFrame:
        """Nats a trial, by participant, for the network, each model and chance.

        It has the people whom all of those have scored.
        """
        own = self.scores.set_index("participant")
        columns = {NETWORK: own["log_score"]}
        for name, part in self.model_scores.groupby("model", sort=False):
            if part["log_score"].notna().any():
                columns[str(name)] = part.set_index("participant")["log_score"]
        chance = np.add.reduceat(chance_scores(self.trials.arrays), self.trials.person_starts)
        table = pd.DataFrame(columns, own.index).assign(**{CHANCE: chance})
        return -table.div(own["n_trials"], axis=0).dropna()

    @property
    def table(self) -> pd.DataFrame:
        """Means over people, as `prediction.csv`. `gap` is a loss less the network's."""
        losses = self.losses
        gaps = losses.sub(losses[NETWORK], axis=0)
        columns = {
            "people": losses.count(),
            "loss": losses.mean(),
            "loss_se": losses.sem(),
            "gap": gaps.mean(),
            "gap_se": gaps.sem(),
            "people_better": (gaps < 0).sum(),
        }
        return pd.DataFrame(columns).rename_axis("model").reset_index()

    def save(
        self, folder: PathLike, extras: Mapping[str, Content] | None = None, overwrite: bool = False
    ) -> None:
        """Write the scores and the networks, which `rnn.load` and `network_noise` read back.

        A folder with those of other people or settings is refused, unless `overwrite` is true.
        """
        files = dict(zip(_TABLES, (self.scores, self.model_scores, self.table), strict=True))
        extras = {**files, folds.FILE: self.folds.as_text(), **(extras or {})}
        study = study_of(self.trials, self.networks.settings, self.relabel)
        self.networks.save(folder, overwrite, extras=extras, study=study)

    def __repr__(self) -> str:
        return as_text(self.table)


def study_of(trials: Trials, settings: Settings, relabel: bool) -> Study:
    """Networks of one recipe on the same people are one study."""
    return Study.of(trials, **asdict(settings), relabel=bool(relabel))
