from types import SimpleNamespace

import numpy as np
import pandas as pd

import weberfit as wf
from tests.artists import band, bars, line, marked, names, same, spans, strokes, texts, ticks
from weberfit.plots.style import BLUE, GREY


def test_learning_curves_show_the_median_between_the_quartiles():
    rewards = [0.1, 0.2, 0.3, 0.5, 1.0, 0.4, 0.5, 0.8, 0.9, 0.95]
    table = pd.DataFrame({"update": [10] * 5 + [20] * 5, "reward": rewards})
    ax = wf.plots.learning_curves(SimpleNamespace(learning_curves=table.copy), label="noisy")
    curve = line(ax, "noisy")
    same(curve.get_xydata(), [(10, 0.3), (20, 0.8)])
    same(band(ax, curve.get_color()), [(10, 0.2, 0.5), (20, 0.5, 0.9)])
    assert names(ax) == ("update", "mean reward (0 to 1)")


def test_network_fractions_give_each_group_a_row_in_all_three_panels():
    table = pd.DataFrame(
        {
            "protocol": ["own", "own", "published"],
            "group": ["noisy", "exact", "people"],
            "zeta": [0.4, 0.1, 0.37],
            "zeta_q1": [0.3, 0.05, 0.21],
            "zeta_q3": [0.5, 0.2, 0.52],
            "alpha": [0.6, 0.7, 0.8],
            "alpha_q1": [0.55, 0.65, 0.75],
            "alpha_q3": [0.62, 0.72, 0.82],
            "floor": [0.15, 0.12, np.nan],
            "frequency_exact": [0.1, 0.7, np.nan],
            "frequency_white": [0.3, 0.2, np.nan],
            "frequency_weber": [0.6, 0.1, np.nan],
            "winner": ["weber", "exact", "weber"],
        }
    )
    participants = pd.DataFrame(
        [("own", "exact", 0.08, 0.66), ("own", "noisy", 0.35, 0.58), ("own", "noisy", 0.45, 0.61)],
        columns=["protocol", "group", "zeta_mean", "alpha_mean"],
    )
    zeta, alpha, models = axes = wf.plots.network_fractions(table, participants)
    places = ticks(zeta.yaxis)
    assert list(places) == ["noisy (own)", "exact (own)", "people (published)"]
    rows = list(places.values())
    assert [ax.get_xlabel() for ax in axes] == [
        "Weber fraction",
        "learning rate",
        "model frequency",
    ]
    assert zeta.get_ylim() == alpha.get_ylim() == models.get_ylim()

    for ax, name, people in (
        (zeta, "zeta", [0.35, 0.45, 0.08]),
        (alpha, "alpha", [0.58, 0.61, 0.66]),
    ):
        same(marked(ax, "o").T, [table[name], rows])
        ends = zip(table[f"{name}_q1"], table[f"{name}_q3"], rows, strict=True)
        same(strokes(ax)[:3], [[(q1, row), (q3, row)] for q1, q3, row in ends])
        same(marked(ax, ".")[:, 0], people)
        same(marked(ax, ".")[:, 1], [rows[0], rows[0], rows[1]], 0.31)
        hollow = [own.get_markerfacecolor() == "w" for own in ax.lines if own.get_marker() == "o"]
        assert hollow == [False, False, True]
    same(marked(zeta, "|").T, [table["floor"], rows])

    stacked = {own.get_label(): np.transpose(bars(own)) for own in models.containers}
    same(stacked["exact"], [rows, [0, 0, 0], [0.1, 0.7, 0]])
    same(stacked["white"], [rows, [0.1, 0.7, 0], [0.3, 0.2, 0]])
    same(stacked["weber"], [rows, [0.4, 0.9, 0], [0.6, 0.1, 0]])
    assert (texts(models), models.texts[0].get_position()[1]) == (["weber wins"], rows[2])


def test_network_earnings_are_shares_of_each_scale_and_grey_at_chance():
    rows = [
        ("own", "people", 4.0, 3.0, 5.0, 100, False),
        ("own", "best", np.nan, np.nan, np.nan, np.nan, None),
        ("paper", "coins", 0.01, -0.02, 0.04, 1, True),
    ]
    figures = ["excess", "excess_lo", "excess_hi", "reward_span", "at_chance"]
    ax = wf.plots.network_earnings(pd.DataFrame(rows, columns=["protocol", "group", *figures]))
    assert ticks(ax.yaxis) == {"people (own)": 0, "coins (paper)": 1}
    same(marked(ax, "o", BLUE), [(0.04, 0)])
    same(marked(ax, "o", GREY), [(0.01, 1)])
    same(strokes(ax)[:2], [[(0.03, 0), (0.05, 0)], [(-0.02, 1), (0.04, 1)]])


def test_prediction_gaps_are_each_models_losses_less_the_networks():
    losses = {"network": [0.5, 0.3], "exact": [0.6, 0.6], "weber": [0.4, 0.4], "chance": [0.7] * 2}
    table = {"model": [*losses], "gap": [0, 0.2, 0, 0.3], "gap_se": [0, 0.1, 0.05, 0.1]}
    fitted = SimpleNamespace(losses=pd.DataFrame(losses), table=pd.DataFrame(table))
    ax = wf.plots.prediction_gaps(fitted)
    assert ticks(ax.yaxis) == {"exact": 0, "weber": 1}
    same(marked(ax, ".")[:, 0], [0.1, 0.3, -0.1, 0.1])
    same(marked(ax, ".")[:, 1], [0, 0, 1, 1], 0.31)
    same(marked(ax, "o"), [(0.2, 0), (0, 1)])
    same([spans(own)[0] for own in ax.collections], [(0, 0, 0.4), (1, -0.1, 0.1)])
