import pandas as pd
import pytest

import weberfit as wf
from weberfit.report.verdicts import best_family, best_of


@pytest.mark.parametrize(
    ("lead", "says"),
    [(5, "with noise fit better"), (-5, "without noise fit better"), (0.1, "not clearly")],
)
def test_the_words_on_named_models_follow_the_evidence(lead, says):
    table = pd.DataFrame({"noisy": [lead - 50] * 20, "noise-free": -50})
    contest = wf.compare_models(table).contests[None]
    assert says in best_family(contest)
    assert ("the best is" in best_of(contest)) == (abs(lead) == 5)
