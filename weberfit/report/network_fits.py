"""The reports of `rnn fit` and `rnn noise`."""

from collections import Counter
from functools import partial
from typing import Any

import pandas as pd

from weberfit import plots
from weberfit.analysis.network_fits.noise import EXACT, NOISY, NetworkNoise
from weberfit.analysis.network_fits.readers import HELD_OUT, OWN, UNRELATED
from weberfit.analysis.network_fits.results import CHANCE, NETWORK, NetworkFits
from weberfit.analysis.tables import parts
from weberfit.datasets.trials import Trials
from weberfit.datasets.wording import counted
from weberfit.fitting.group_parameters import WIDE_POSTERIOR
from weberfit.fitting.status import Outcome
from weberfit.report.cautions import is_simulated
from weberfit.report.page import Block, Caution, Lead, Page, Section, Table, picture, readable
from weberfit.report.verdicts import where_labelled
from weberfit.rnn.settings import Settings
from weberfit.runtime.files.store import PathLike

_CLEAR = 2.0  # standard errors
_CELLS = {"elman": "Elman", "gru": "GRU", "lstm": "LSTM"}
_READ = {
    OWN: "{players} had the name of one of these networks, and were read by that one.",
    HELD_OUT: "{players} were each read by a network that predicts people and never saw them.",
    UNRELATED: "{players} were read by a network that was trained for reward, not to predict them.",
}
_MISFIT = (
    "Whatever a network gets wrong about a player can pass for noise, so neither the noise nor its "
    "lead shows that these players are noisy. Put simulated players without noise through the same "
    "steps, and compare."
)


def write_network_fits(
    fitted: NetworkFits, folder: PathLike, report: bool = True, overwrite: bool = False
) -> Section:
    """Write what `NetworkFits.save` does, with `report.html`. Returns the report's opening."""
    settings = fitted.networks.settings
    caption = (
        "loss is minus the log probability of a choice, in nats, as the mean over people. gap is a "
        "model's loss less the network's, and people better counts those whom it predicts better."
    )
    opening = Section(
        "Summary",
        [
            *_prediction(fitted),
            Table(readable(fitted.table), caption, file="prediction.csv"),
            *_cautions(fitted.trials, fitted.notes),
        ],
    )
    files = {}
    if report:
        shown = [partial(plots.prediction_gaps, fitted)]
        method = (
            f"People were dealt into {len(fitted.networks)} folds. For each fold, "
            f"{_a_network(settings)} was trained on the other folds, and some of those people "
            "decided when it stopped. It predicts each choice from the person's earlier trials. "
            "A learning model has the same "
            "information: the distribution of its parameters is learned from the other folds, and "
            "its score is the person's evidence under that prior."
        )
        sections = [
            opening,
            Section(
                "People", picture(shown, "A dot for each person, and the mean ± 2 SE.", (7, 3.2))
            ),
            Section("Method", [method]),
        ]
        files["report.html"] = Page("Networks trained on choices", sections).write
    fitted.save(folder, files, overwrite)
    return opening


def write_network_noise(
    found: NetworkNoise, folder: PathLike, report: bool = True, overwrite: bool = False
) -> Section:
    """Write what `NetworkNoise.save` does, with `report.html`. Returns the report's opening."""
    fits, relations = found.fits, Counter(found.readers["relation"])
    blocks: list[Block] = []
    for labels, players in parts(found.players.dropna(subset="lead"), fits.keys[1:]):
        rows = found.summary().loc[players.index]
        blocks += _noise(found, where_labelled(labels), players, rows)
    blocks += [Caution(_MISFIT)] * bool(relations.keys() - {OWN})
    blocks.append(
        " ".join(
            _READ[relation]
            .format(players=counted(count, "player"))
            .replace("were", "was" if count == 1 else "were")
            for relation, count in relations.items()
        )
    )
    if short := Counter(fit.outcome for fit in fits.each if fit.outcome is not Outcome.OK):
        counts = " and ".join(f"{outcome} for {count:,}" for outcome, count in short.items())
        blocks.append(
            Caution(
                f"Of {len(fits.each):,} fits, the status is {counts}. fits.csv and exact_fits.csv "
                "say whose, and why."
            )
        )
    opening = Section("Summary", [*blocks, *_cautions(fits.trials, found.notes)])
    files = {}
    if report:
        sections = [opening, *_noise_sections(found)]
        files["report.html"] = Page("Noise in a network's units", sections).write
    found.save(folder, files, overwrite)
    return opening


def _prediction(fitted: NetworkFits) -> list[Block]:
    table = fitted.table.set_index("model")
    network, chance, models = table.loc[NETWORK], table.loc[CHANCE], table.iloc[1:-1]
    blocks: list[Block] = [
        Lead(
            f"On people whom they never saw, the networks lose {network['loss']:.3f} ± "
            f"{network['loss_se']:.3f} nats a trial. Guessing loses {chance['loss']:.3f}."
        )
    ]
    if not chance["gap"] > _CLEAR * chance["gap_se"]:
        blocks.append(Caution("The networks do not clearly beat guessing."))
    if len(models):
        best = models.loc[models["loss"].idxmin()]
        text = (
            f"The best learning model, {best.name}, loses {abs(best['gap']):.3f} ± "
            f"{best['gap_se']:.3f} {'more' if best['gap'] > 0 else 'less'}."
        )
        if best["gap"] > _CLEAR * best["gap_se"]:
            blocks.append(Lead(f"{text} So it misses something that can be predicted."))
        elif -_CLEAR * best["gap_se"] < best["gap"] < 0:
            blocks.append(Lead(f"{text} The networks do no better, so they set no ceiling for it."))
        elif best["gap"] >= 0:
            blocks.append(Lead(f"{text} The networks find nothing that it clearly misses."))
        else:
            blocks.append(
                Caution(f"{text} So these networks are no ceiling; they may need more data.")
            )
    if absent := len(fitted.scores) - int(network["people"]):
        left = counted(absent, "participant")
        blocks.append(Caution(f"These figures leave out {left} without a score from every model."))
    return blocks


def _noise(found: NetworkNoise, where: str, players: pd.DataFrame, rows: Any) -> list[Block]:
    blocks: list[Block] = []
    above_chance = players[["exact", "noisy"]].max(axis=1) - players["chance"]
    if not above_chance.mean() > 0:
        blocks.append(
            Caution(
                f"{where}The networks predict no better than guessing, so their noise says nothing."
            )
        )
    sentences, lead = [], players["lead"]
    if "noise_mean" in rows:
        low, median, high = rows["noise_mean"].quantile([0.25, 0.5, 0.75])
        spread = f"a posterior SD of {rows['noise_sd'].median():.2f}"
        sentences.append(
            f"The median noise of {counted(len(rows), 'player')} is "
            f"{players['pooled_noise'].median():.2f}, when each is read in the light of the "
            f"others. Read alone, and so nearer to the prior, it is {median:.2f} (quartiles "
            f"{low:.2f} and {high:.2f}), typically with {spread}."
            if len(rows) > 1
            else f"The player's noise is {median:.2f}, with {spread}."
        )
    error = lead.sem() if len(lead) > 1 else players["lead_se"].iloc[0]
    sentences.append(
        f"With noise, the log evidence is {abs(lead.mean()):.1f} ± {error:.1f} nats a player "
        f"{'higher' if lead.mean() > 0 else 'lower'} than for the same networks without it, and it "
        f"is higher for {(lead > 0).sum():,} of {len(lead):,}."
    )
    blocks.append(Lead(where + " ".join(sentences)))
    prior = found.fits.setups[NOISY].priors["noise"]
    if "noise_sd" in rows and rows["noise_sd"].median() >= WIDE_POSTERIOR * prior.sd:
        blocks.append(
            Caution(f"{where}These data say little about the noise: it is mostly its prior.")
        )
    return blocks


def _noise_sections(found: NetworkNoise) -> list[Section]:
    fits, networks = found.fits, found.networks
    if not (fits.of(NOISY) and fits.of(EXACT)):
        return []
    setup = fits.setups[NOISY]
    estimates = [partial(plots.parameter, fits, NOISY, name) for name in setup.free]
    kind = (
        "times the size of each unit's update"
        if networks.perturbation.scaled_noise
        else "on each unit"
    )
    method = (
        f"The weights of {_a_network(networks.settings)} were frozen, and it was fed the player's "
        f"own choices and rewards. noise is the SD of Gaussian noise {kind}, and its prior is "
        f"{setup.priors['noise'].text}. gain multiplies the logits, and its prior is "
        f"{setup.priors['gain'].text}. A "
        "particle filter on the hidden state gives the likelihood, and importance sampling the "
        "evidence and the posterior. Noise is in the units of these networks."
    )
    return [
        Section(
            "Noise and gain",
            [
                *picture(estimates, "Posterior means and 95% intervals, over the prior's in grey."),
                Table(
                    readable(fits.parameters().loc[:, :"prior_sd"]),
                    "The median and quartiles of the players' posterior means.",
                    file="parameters.csv",
                ),
            ],
        ),
        Section(
            "With noise and without",
            [
                *picture(
                    [partial(plots.evidence, fits, EXACT)], "Each player's lead of noise.", (8.4, 3)
                ),
                Table(
                    readable(found.players),
                    "Log evidence in nats, of guessing and of the network without and with noise. "
                    "Pooled noise has the group's distribution in place of the prior.",
                    dict.fromkeys(("chance", "exact", "noisy", "lead", "lead se"), "z.2f"),
                    "players.csv",
                ),
            ],
        ),
        Section("Method", [method]),
    ]


def _a_network(settings: Settings) -> str:
    noise = f", trained with noise of {settings.noise:g}," if settings.noise else ""
    return f"a network of {settings.units} {_CELLS[settings.cell]} units{noise}"


def _cautions(trials: Trials, notes: tuple[str, ...]) -> list[Block]:
    simulated = ["These data are simulated. They say nothing about real people."] * is_simulated(
        trials
    )
    return [*map(Caution, [*notes, *simulated])]
