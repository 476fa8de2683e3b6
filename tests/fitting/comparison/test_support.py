import numpy as np
import pandas as pd
import pytest

import weberfit as wf
from weberfit.fitting.comparison.support import best_supported, leading_model
from weberfit.fitting.model_notes import model_notes
from weberfit.fitting.single import Fit


def fits_of(evidence, condition=None):
    """Five people with the same log evidence for each model."""
    nothing = (), np.empty((0, 0)), np.empty(0)
    return [
        Fit(str(i), condition, name, "ok", 9, value, 0, 99, "exact" not in name, False, *nothing)
        for i in range(5)
        for name, value in evidence.items()
    ]


@pytest.mark.parametrize(("gap", "of_all"), [(-5, "weber"), (5, "exact+repeat")])
def test_the_best_model_is_of_the_family_that_the_verdict_favours(gap, of_all):
    each = fits_of({"exact": -90, "white": -60, "weber": -50, "exact+repeat": -50 + gap})
    assert best_supported(each, "noisy") == "weber"
    assert best_supported(each, "noise-free") == "exact+repeat"
    assert {best_supported(each, word) for word in ("unsettled", "chance", None)} == {of_all}


def test_one_model_for_all_conditions_is_judged_on_all_of_them():
    first, second = fits_of({"a": -50, "b": -52}, "x"), fits_of({"a": -59, "b": -50}, "y")
    assert leading_model(first) == "a"
    assert leading_model(first + second) == "b"


def test_a_model_whose_fits_failed_never_leads():
    assert leading_model(fits_of({"a": np.nan, "b": -52, "c": -50})) == "c"


@pytest.fixture(scope="module")
def mixed():
    """Noise-free textbook learners in one condition, and perseverators in the other."""
    design = {"participants": 5, "blocks": 2, "trials": 56}
    partial = wf.simulate("exact+frozen", **design).trials.table
    complete = wf.simulate("exact+repeat", {"repeat": 2}, feedback="complete", **design).trials
    table = pd.concat([partial, complete.table.assign(block=complete.table["block"] + 2)])
    return wf.fit(table, by="feedback", priors={"zeta": "beta(2, 3)"}, precision=0.3)


def test_each_condition_has_its_own_best_model(mixed):
    assert mixed.best_models == {"partial": "exact+frozen", "complete": "exact+repeat"}
    assert mixed.under().models[0] in mixed.best_models.values()


def test_a_rival_is_fitted_where_it_is_missing_just_as_if_it_had_been_named(mixed):
    assert {fit.condition for fit in mixed.of("weber+repeat")} == {"complete"}
    named = wf.fit(
        mixed.trials, "weber+repeat", by="feedback", priors={"zeta": "beta(2, 3)"}, precision=0.3
    )
    assert mixed.under("weber+repeat") == named
    assert np.isfinite(mixed.posterior("weber+repeat", 8).posterior["zeta"]).all()
    assert mixed.trajectories("exact+frozen")["value_0"].notna().all()


def test_an_unknown_model_is_refused_with_the_rivals_listed(mixed):
    with pytest.raises(wf.WeberfitError, match=r"'mixed' was not fitted.*weber\+repeat"):
        mixed.under("mixed")


def test_notes_name_the_model_and_a_better_one(mixed):
    assert model_notes(mixed, "exact+repeat") == [
        "With feedback = partial: the model is exact+repeat, although the best-supported one is "
        "exact+frozen.",
        "With feedback = complete: the model is exact+repeat, the best-supported one.",
    ]
    assert any("any figure about noise" in note for note in model_notes(mixed, "weber"))
