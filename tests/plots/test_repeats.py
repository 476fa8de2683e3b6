import pandas as pd

import weberfit as wf
from tests.artists import band, line, marked, same, uprights
from weberfit.analysis.checks.bias_variance import NoiseSplit
from weberfit.plots.style import INK

SPLIT = NoiseSplit(
    table=pd.DataFrame([{"model": "weber", "share": 0.4, "observed": 0.74, "observed_se": 0.01}]),
    people=pd.DataFrame(
        {"observed": [0.9, 0.6], "all_variance": [0.8, 0.55], "all_bias": [0.95, 0.7]}
    ).assign(model="weber"),
    blocks=pd.DataFrame(),
    curves=pd.DataFrame({"share": [0, 1], "agreement": [0.7, 0.8]}),
    by=[],
    notes=(),
)


def test_the_share_is_marked_where_the_agreements_meet():
    ax = wf.plots.agreement_by_share(SPLIT)
    same(line(ax, "weber").get_xydata(), [(0, 0.7), (1, 0.8)])
    same(band(ax, INK), [(0, 0.73, 0.75), (1, 0.73, 0.75)])
    same(marked(ax, "o"), [(0.4, 0.74)])


def test_people_are_sorted_by_their_simulated_agreement():
    ax = wf.plots.agreement_by_person(SPLIT)
    same(uprights(ax.collections[0]), [(0, 0.55, 0.7), (1, 0.8, 0.95)])
    same(line(ax, "observed").get_ydata(), [0.6, 0.9])
