import numpy as np
import pandas as pd
import pytest

import weberfit as wf

THREE = ["exact", "white", "weber"]


def players(model, parameters=None, count=30, **design):
    design = {"blocks": 3, "trials": 56} | design
    return wf.simulate(model, parameters, participants=count, **design).trials


@pytest.mark.parametrize(
    ("model", "parameters"), [("exact+frozen", {}), ("exact+repeat", {"repeat": 1, "tau": 0.1})]
)
def test_the_noise_free_family_wins_for_players_of_a_named_rule(model, parameters):
    fits = wf.fit(players(model, parameters), verdict=False)
    assert fits.compare().contests[None].leader != "exact"
    assert fits.rivals.families.winners == {None: "noise-free"}
    assert fits.rivals.best_rules == {None: model}
    before, after = fits.rivals.zeta()["median"]
    assert after < before


def test_the_noisy_family_wins_for_weber_players():
    assert wf.fit(players("weber"), verdict=False).rivals.families.winners == {None: "noisy"}


@pytest.mark.parametrize("task", ["daw", "selection"])
@pytest.mark.parametrize(
    ("model", "family"), [("exact+frozen", "noise-free"), ("weber+frozen", "noisy")]
)
def test_noise_is_told_from_a_rule_on_more_arms(task, model, family):
    given = {"tau": 0.05} | ({"zeta": 0.5} if family == "noisy" else {})
    trials = wf.simulate(model, given, participants=8, task=task, blocks=1, trials=150).trials
    rivals = wf.fit(trials, precision=0.5).rivals
    assert rivals.families.contests[None].leader == family
    assert "frozen" in rivals.best_rules[None]


@pytest.fixture(scope="module")
def mixed():
    """Textbook learners on partial feedback, and perseverators on complete feedback."""
    partial = players("exact+frozen", count=5, blocks=2).table
    complete = players("exact+repeat", {"repeat": 2}, 5, blocks=2, feedback="complete").table
    table = pd.concat([partial, complete.assign(block=complete["block"] + 2)])
    return wf.fit(table, by="feedback")


def test_each_condition_has_its_own_rules(mixed):
    fitted = mixed.rivals.fits.summary().groupby("feedback")["model"].unique()
    assert list(fitted["complete"]) == ["exact+repeat", "weber+repeat"]
    assert len(fitted["partial"]) == 6
    assert fitted["partial"][-1] == "weber+frozen"
    assert mixed.rivals.families.left_out.empty
    assert list(mixed.rivals.table) == ["feedback", "family", "frequency", "protected_exceedance"]


def test_the_three_models_are_as_without_rivals(mixed):
    plain = wf.fit(mixed.trials, THREE, by="feedback")
    assert plain.rivals is None
    assert plain.each == mixed.each
    assert plain.compare().table.equals(mixed.compare().table)


def test_rivals_are_saved_and_loaded(mixed, tmp_path):
    mixed.save(tmp_path)
    loaded = wf.load(tmp_path)
    assert loaded == mixed
    assert loaded.rivals.table.equals(mixed.rivals.table)
    assert set(pd.read_csv(tmp_path / "fits.csv")["model"]) == set(THREE)
    assert np.allclose(
        pd.read_csv(tmp_path / "rivals.csv")["frequency"], mixed.rivals.table["frequency"]
    )


def test_the_other_preset_keeps_own_priors_and_equals_a_fresh_fit():
    trials = players("weber", count=2, blocks=2, trials=30)
    changes = {"zeta": "beta(2, 5)", "repeat": "norm(0, 3)"}
    fits = wf.fit(trials, priors=changes, vary={"alpha": "block"})
    assert fits.rivals.fits.setup("exact+repeat").priors["repeat"].sd == pytest.approx(3)
    assert "alpha[2]" in fits.rivals.fits.setup("exact+decay").free
    fresh = wf.fit(trials, priors=wf.Priors("findling", **changes), vary={"alpha": "block"})
    assert fits.with_priors() == fresh
    assert fresh.with_priors() == fits
