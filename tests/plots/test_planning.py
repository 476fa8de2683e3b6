import numpy as np
import pandas as pd
import pytest

import weberfit as wf
from weberfit.analysis.planning.effects import WITHIN, Effect
from weberfit.analysis.planning.power_results import Power, Precision
from weberfit.analysis.planning.reliabilities import Reliability


def test_each_length_has_a_curve_and_a_dot_at_the_people_that_it_needs():
    # A paired t test of d = 0.5 needs 34 people for 80% power, and one of d = 1 needs 10.
    designs = {36: Precision(0.2, 0.01), 72: Precision(0.1, 0.01)}
    power = Power(Effect(WITHIN, "zeta", 0.1), "weber", designs, None, (20, 40), 0.05, (), None)
    short, short_dot, long, long_dot, _ = wf.plots.power_curve(power).lines
    assert [*short_dot.get_xdata(), *long_dot.get_xdata()] == [34, 10]
    assert np.interp(34, *short.get_data()) == pytest.approx(0.808, abs=0.002)
    assert long.get_label() == "72 trials a block"


def test_reliabilities_and_estimates_are_drawn_by_condition():
    labels = {"task": ["a", "$b$"], "parameter": "zeta"}
    numbers = {"reliability": [0.7, 0.2], "latent": [0.9, 0.5], "lo": 0.0, "hi": 1.0}
    table = pd.DataFrame(labels | numbers | {"latent_lo": 0.1, "latent_hi": 1.0})
    pairs = pd.DataFrame(labels | {"first": [0.1, 0.2], "second": [0.3, 0.4]})
    found = Reliability("test-retest", table, pairs, ("May", "June"), ["task"], (), None)
    ax = wf.plots.reliabilities(found)
    assert [list(line.get_xdata()) for line in ax.lines[:2]] == [[0.7, 0.2], [0.9, 0.5]]
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a: zeta", r"\$b\$: zeta"]
    ax = wf.plots.estimates_twice(found, "zeta", "$b$")
    assert ax.lines[0].get_xydata().tolist() == [[0.2, 0.4]]
    assert ax.get_ylabel() == "zeta in June"
