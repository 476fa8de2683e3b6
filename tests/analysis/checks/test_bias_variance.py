from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import weberfit as wf
from tests.artists import line, marked, same, title, uprights
from weberfit.analysis.checks.agreement import SHARES, Agreement
from weberfit.analysis.checks.bias_share import group_share
from weberfit.analysis.checks.bias_variance import FILES, _pooled, _same_on_every_play
from weberfit.datasets.repeats import find_repeats, source_cells

TRUE = {"alpha": 0.4, "tau": 0.03, "zeta": 0.5}


def plain_players(share, people=20, plays=2, games=3, trials=60, arms=2, zeta=0.5, tau=0.03):
    """Weber learners in plain NumPy, with partial feedback. Each play rotates the arms."""
    rng, shape = np.random.default_rng(1), (people, games, arms)
    rewards, tables = rng.integers(1, 100, (trials, *shape)), []
    common = rng.standard_normal(rewards.shape)
    for play in range(plays):
        values = np.full(shape, 0.5)
        for t in range(trials):
            choice = (values / tau + rng.gumbel(size=shape)).argmax(axis=-1)[..., None]
            paid = np.take_along_axis(np.roll(rewards[t], play, -1), choice, -1)
            delta = np.where(np.arange(arms) == choice, paid / 100, 1 - paid / 100) - values
            noise = share**0.5 * np.roll(common[t], play, -1)
            noise += (1 - share) ** 0.5 * rng.standard_normal(shape)
            values += 0.4 * delta + zeta * abs(delta) * noise
            person, game = np.indices(shape[:2]).reshape(2, -1)
            place = {"participant": person, "block": play * games + game + 1, "trial": t + 1}
            tables.append(pd.DataFrame(place | {"choice": choice.ravel(), "reward": paid.ravel()}))
    return pd.concat(tables).sort_values(["participant", "block", "trial"], ignore_index=True)


def fitted(table, models="weber", priors=TRUE | {"zeta": "uniform(0.45, 0.1)"}, arms=2, **more):
    trials = wf.read_trials(table, arms=arms, reward_range=(0, 100), feedback="partial")
    return wf.fit(trials, models, priors=priors, precision=1, jobs=1, progress=False, **more)


def split_of(table, **settings):
    return wf.analysis.bias_and_variance(fitted(table, **settings), jobs=1)


@pytest.fixture(scope="module")
def by_day():
    days = {"<b>$one": plain_players(0.2, 6, games=1), "two": plain_players(0.9, 6, games=1)}
    days["three"] = plain_players(0, 6, plays=1, games=1)
    tables = [
        own.assign(day=day, block=own["block"] + 2 * number)
        for number, (day, own) in enumerate(days.items())
    ]
    return fitted(pd.concat(tables), by="day")


@pytest.mark.parametrize(
    ("share", "design"), [(0.1, {}), (0.8, {}), (0.6, {"arms": 3, "plays": 3, "games": 2})]
)
def test_a_planted_share_is_recovered(share, design):
    row = split_of(plain_players(share, **design), arms=design.get("arms", 2)).table.iloc[0]
    assert row["finding"] == "within" and abs(row["share"] - share) < 0.1


def test_only_choices_that_were_free_in_both_plays_are_compared():
    table, rng = plain_players(0.5, people=1, games=1), np.random.default_rng(0)
    forced, missed = rng.random((2, 120)) < 0.1
    choices = table["choice"].mask(forced | missed).to_numpy().reshape(2, 60)
    table = table.assign(forced=forced & ~missed)
    table.loc[missed, ["choice", "reward"]] = np.nan
    sums = choices.sum(axis=0)[~np.isnan(choices).any(axis=0)]
    (person,) = split_of(table, priors=TRUE).people.itertuples()
    assert (person.trials, person.observed) == (len(sums), (sums == 1).mean())


def test_unrecorded_rewards_are_the_same_on_every_play():
    trials = wf.read_trials(plain_players(0, people=2, games=1), reward_range=(0, 100))
    sources = source_cells(find_repeats(trials), len(trials), 2)
    rewards = _same_on_every_play(trials, sources, 0).script.rewards
    same(rewards[np.arange(240), trials.arrays.choice], trials.arrays.reward)
    plays = rewards.reshape(2, 2, 60, 2)
    assert (plays[:, 0] == plays[:, 1, :, ::-1]).all()


def test_pooling_gives_the_posteriors_of_a_normal_population(by_day):
    # Each person's measure has error 1, and the true values are Normal(1, 0.7²).
    rng = np.random.default_rng(0)
    measures, grid = rng.normal(1, np.hypot(1, 0.7), 1000), np.linspace(-4, 5, 60)
    setup = replace(by_day.setup("weber"), priors=wf.Priors(repeat="norm(0, 1)").changes)
    weights = np.exp(-(grid**2 + (measures[:, None] - grid) ** 2) / 2)
    one = replace(by_day.each[0], parameters=("repeat",), draws=grid[:, None])
    each = [replace(one, weights=own / own.sum()) for own in weights]
    means = [fit.weights @ grid for fit in _pooled(each, setup)]
    slope = 1 - 1 / measures.var()
    same(means, measures.mean() + slope * (measures - measures.mean()), tolerance=0.06)


def made_up_group(observed, room=0.2, spread=0.01, people=10):
    simulated = (0.7 + room * SHARES)[:, None] + [-0.03, 0.03]
    each = observed + spread * np.resize([-1, 1], people)
    return group_share([Agreement(100, own, simulated) for own in each])[0]


def test_the_share_and_its_error_on_a_straight_line():
    found, error = made_up_group(0.75), 0.01 / 3 / 0.2
    same(found[2:6], [0.25, error, 0.25 - 2.262 * error, 0.25 + 2.262 * error], tolerance=1e-4)
    # Too few people to give their own spread take that of the simulated players.
    assert made_up_group(0.8, people=1, spread=0).share_se == pytest.approx(0.03 / 0.2)


@pytest.mark.parametrize(
    ("observed", "settings", "finding", "share"),
    [
        (0.95, {}, "above", 1),
        (0.903, {}, "within", 1),
        (0.6, {}, "below", 0),
        (0.702, {"room": 0.005, "spread": 0.001}, "unknown", np.nan),
        (0.72, {"room": 0.04, "spread": 0.05}, "unknown", np.nan),
        (0.8, {"room": 0}, "above", np.nan),
    ],
)
def test_shares_that_cannot_be_are_named(observed, settings, finding, share):
    found = made_up_group(observed, **settings)
    assert (found.finding, found.share) == (finding, pytest.approx(share, nan_ok=True))


@pytest.mark.parametrize(
    ("players", "zeta", "words"),
    [
        ({"share": 1, "tau": 1e-4}, "uniform(0.1, 0.01)", "more than weber allows"),
        ({"share": 0, "zeta": 3}, "uniform(0.3, 0.01)", "less than weber allows"),
        ({"share": 0, "zeta": 0}, "uniform(0, 0.01)", "too small for its share of bias"),
    ],
)
def test_the_summary_says_when_there_is_no_share(players, zeta, words, tmp_path):
    fits = fitted(plain_players(people=6, games=2, **players), priors=TRUE | {"zeta": zeta})
    summary = " ".join(repr(wf.write_results(fits, tmp_path, report=False, jobs=1)).split())
    assert words in summary and "of the fitted noise is bias" not in summary


def test_results_have_each_condition_with_repeats(by_day, tmp_path):
    wf.write_results(by_day, tmp_path, jobs=1)
    table = pd.read_csv(tmp_path / FILES[0])
    assert [*table["day"]] == ["<b>$one", "two"] and table["share"].is_monotonic_increasing
    same(table["share"], wf.analysis.bias_and_variance(tmp_path, jobs=2).table["share"])
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "With day = &lt;b&gt;$one: On repeated blocks, 6 participants" in page
    assert "the model is weber" in page


def test_the_plots_show_the_tables(by_day):
    split = wf.analysis.bias_and_variance(by_day, jobs=1)
    row, people = split.table.iloc[1], split.people[6:].sort_values("all_variance")
    ax = wf.plots.agreement_by_share(split, "two")
    same(line(ax, "weber").get_xydata()[[0, -1]], [(0, row.all_variance), (1, row.all_bias)])
    same(marked(ax, "o"), [(row.share, row.observed)])
    ax = wf.plots.agreement_by_person(split, "two")
    same(np.array(uprights(ax.collections[0]))[:, 1:], people[["all_variance", "all_bias"]])
    same(line(ax, "observed").get_ydata(), people["observed"])
    assert title(ax) == "day: two"


def test_the_best_model_is_split_if_it_has_noise(by_day):
    fits = fitted(by_day.trials.table, "exact,white,weber", by="day")
    vars(fits)["best_models"] = {"<b>$one": "exact", "two": "white", "three": "white"}
    split = wf.analysis.bias_and_variance(fits, jobs=1)
    assert [*split.table["model"]] == ["weber", "white"]
    assert "is weber, although the best-supported one is exact" in split.notes[0]
    assert {*wf.analysis.bias_and_variance(fits, "white", jobs=1).table["model"]} == {"white"}
    with pytest.raises(wf.WeberfitError, match="exact has no fitted learning noise"):
        wf.analysis.bias_and_variance(fits, "exact")


@pytest.mark.parametrize(
    ("plays", "settings", "message"),
    [
        (1, {}, "Nobody played the same"),
        (2, {"by": "block"}, "only across values of 'block'"),
        (2, {"models": "exact", "priors": "default"}, "No fitted model has learning noise"),
    ],
)
def test_without_a_split_the_fits_are_still_written(plays, settings, message, tmp_path):
    fits = fitted(plain_players(0, people=2, games=2, plays=plays), **settings)
    with pytest.raises(wf.WeberfitError, match=message):
        wf.analysis.bias_and_variance(fits)
    summary = " ".join(repr(wf.write_results(fits, tmp_path, report=False)).split())
    assert (message in summary) == ("repeated" in summary) == (plays == 2)
    assert (tmp_path / "fits.csv").exists() and not (tmp_path / FILES[0]).exists()
