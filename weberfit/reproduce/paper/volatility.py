"""Figs. 5A-C and S6: stable against volatile bandits, and whether learning rates adapt."""

from collections.abc import Mapping

import pandas as pd

from weberfit.analysis.estimates import difference, mean, paired_difference
from weberfit.analysis.rates import learning_rates
from weberfit.datasets.trials import Trials
from weberfit.plots.groups import mean_dots
from weberfit.plots.style import ORANGE, lettered, panels, styled
from weberfit.report.page import Picture, Table
from weberfit.reproduce.claims import Claim, above, near
from weberfit.reproduce.paper.bench import (
    ACCURACY_TOLERANCE,
    BANDS,
    EXACT,
    KNOCKED_OUT,
    LOOKS,
    NOISY,
    SOURCE,
    Bench,
    accuracy,
    each,
    pick,
)
from weberfit.reproduce.results import Reproduction
from weberfit.rnn.population import Population
from weberfit.simulators.cohort import simulate

TASKS = "stable", "volatile"
FIXED = "fixed-rate control"
RATES = {"rate_by_game": "one fit a game", "rate_pooled": "games pooled"}
_TRAININGS = {"fixed bandits": "bandit", "volatile bandits": "volatile"}


def reproduce(bench: Bench) -> Reproduction:
    """Accuracy and fitted learning rates, with a learner whose rate cannot adapt."""

    def trained_on(task: str) -> pd.DataFrame:
        found = each("group", bench.groups(task), lambda it: measure(bench, it))
        control = _fixed_rate_control(bench, found[found["group"] == NOISY])
        return pd.concat([found, control.assign(group=FIXED)], ignore_index=True)

    table = each("trained_on", _TRAININGS, trained_on)
    notes = [
        bench.note("bandit", f"{bench.size.games} games of each task"),
        "Learning rates are maximum-likelihood fits with beta up to 100. The paper does not say "
        "whether it fitted each game or all at once, so both are shown.",
        f"The {FIXED} is a simulated exact learner for each noisy agent, with that agent's pooled "
        "alpha and beta averaged over the two tasks. A rise in its fitted rate is the fit's bias.",
    ]
    return Reproduction(
        "volatility",
        "Adaptation to volatility",
        f"{SOURCE}, Figs. 5A-C and S6",
        _claims(*(table[table["trained_on"] == name] for name in _TRAININGS)),
        {"volatility": _picture(table)},
        {"agents": table},
        [Table(_readings(table), "Fitted learning rates, as means over agents.")],
        notes,
    )


def measure(bench: Bench, networks: Population) -> pd.DataFrame:
    """Each agent's accuracy and learning rates in each task."""
    played = {task: bench.play(networks, task) for task in TASKS}
    return each("task", played, accuracy).merge(_rates(bench, played))


def rise(table: pd.DataFrame, rate: str, **where: str) -> pd.Series:
    """Each agent's learning rate in the volatile task, minus that in the stable one."""
    return pick(table, rate, task="volatile", **where) - pick(table, rate, task="stable", **where)


def _rates(bench: Bench, played: Mapping[str, Trials]) -> pd.DataFrame:
    def fitted(trials: Trials) -> pd.DataFrame:
        pooled = learning_rates(trials, jobs=bench.jobs).set_index("participant")
        games = pick(learning_rates(trials, each_block=True, jobs=bench.jobs), "alpha")
        found = {
            "rate_by_game": games,
            "rate_pooled": pooled["alpha"],
            "beta_pooled": pooled["beta"],
        }
        return pd.DataFrame(found).reset_index()

    return each("task", played, fitted)


def _fixed_rate_control(bench: Bench, agents: pd.DataFrame) -> pd.DataFrame:
    alpha, beta = (pick(agents, name).to_numpy() for name in ("rate_pooled", "beta_pooled"))
    truth, games = {"alpha": alpha, "tau": 1 / beta}, bench.size.games
    played = {
        task: simulate(
            "exact", truth, task=task, participants=len(alpha), blocks=games, seed=bench.seed
        ).trials
        for task in TASKS
    }
    return _rates(bench, played)


def _claims(fixed: pd.DataFrame, volatile: pd.DataFrame) -> list[Claim]:
    zero_shot, trained = (
        {
            name: pick(it, "accuracy", group=name, task="volatile")
            for name in (NOISY, KNOCKED_OUT, EXACT)
        }
        for it in (fixed, volatile)
    )
    by_game = {name: rise(fixed, "rate_by_game", group=name) for name in (NOISY, EXACT, FIXED)}
    gap, games, pooled = "volatile - stable rate, ", *RATES.values()
    return [
        Claim(
            "5B",
            "Noisy networks beat exact ones under volatility",
            "accuracy, noisy - exact",
            difference(zero_shot[NOISY], zero_shot[EXACT]),
            above(),
        ),
        Claim(
            "5C",
            "Their learning rate rises with volatility",
            gap + games,
            paired_difference(by_game[NOISY], 0),
            above(),
            "p < 0.001",
        ),
        Claim(
            "5C",
            "Control: by more than that of a learner whose rate is fixed",
            "that rise, noisy - control",
            difference(by_game[NOISY], by_game[FIXED]),
            above(),
        ),
        Claim(
            "5C",
            "Control: also in one fit to all games",
            gap + pooled,
            paired_difference(rise(fixed, "rate_pooled", group=NOISY), 0),
            above(),
        ),
        Claim(
            "5C",
            "Exact networks' rate does not rise",
            gap + games,
            paired_difference(by_game[EXACT], 0),
            near(0, 0.01),
            "not significant",
        ),
        Claim(
            "S6",
            "Trained on volatile bandits, both kinds do as well",
            "accuracy, noisy - exact",
            difference(trained[NOISY], trained[EXACT]),
            near(0, ACCURACY_TOLERANCE),
        ),
        *(
            Claim(
                "S6",
                f"Then the rate of {name} networks rises",
                gap + reading,
                paired_difference(rise(volatile, rate, group=name), 0),
                above(),
            )
            for name in (NOISY, EXACT)
            for rate, reading in RATES.items()
        ),
        Claim(
            "S6",
            "Then knocking the noise out helps",
            "accuracy, knocked out - noisy",
            paired_difference(trained[KNOCKED_OUT], trained[NOISY]),
            above(),
        ),
    ]


def _readings(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "trained on": trained_on,
            "group": group,
            "fit": reading,
            **{task: pick(own, rate, task=task).mean() for task in TASKS},
            "rise": str(mean(rise(own, rate))),
        }
        for (trained_on, group), own in table.groupby(["trained_on", "group"], sort=False)
        for rate, reading in RATES.items()
    )


@styled
def _picture(table: pd.DataFrame) -> Picture:
    axes, looks = panels(6, 3, (3.5, 2.9)), LOOKS | {FIXED: {"color": ORANGE, "marker": "s"}}
    labels = {"accuracy": "accuracy"} | {rate: f"learning rate, {it}" for rate, it in RATES.items()}
    places = [(trained_on, value) for trained_on in _TRAININGS for value in labels]
    for ax, (trained_on, value) in zip(axes, places, strict=True):
        rows = table[(table["trained_on"] == trained_on) & table[value].notna()]
        mean_dots(rows, "task", value, "group", ax, looks).set_ylabel(labels[value])
        if value in RATES:
            ax.set_ylim(0, 1.3 * rows[value].max())
            ax.legend(fontsize="small", ncols=2, loc="upper center", columnspacing=0.5)
    lettered(axes, *(f"Trained on {trained_on}" for trained_on, _ in places))
    return Picture(axes[0], f"Stable and volatile bandits. Dots are agents. {BANDS}")
