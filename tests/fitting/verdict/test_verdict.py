"""Whole verdicts, on players from the benchmark's simulators, which share no code with ours."""

import numpy as np
import pandas as pd
import pytest

import weberfit as wf
from benchmarks._players import cohort, play
from benchmarks._players_transfer import transfer_cohort
from weberfit.fitting.verdict import judging, tasks
from weberfit.fitting.verdict.bases import base_models
from weberfit.fitting.verdict.sample import Sample, Work
from weberfit.runtime.jobs.runner import Runner

COLUMNS = ["verdict", "model", "lead", "lead_se", "zeta", "zeta_lo", "zeta_hi"]


def verdict_of(table, seed=0, **options):
    return judging.judge(Work(wf.read_trials(table), seed, Runner(jobs=1)), **options)


def test_weber_noise_is_found_at_its_size_and_in_each_person():
    table, zetas = cohort("weber-kernel", "lab", 7, 40), play("weber-kernel", "lab", 7, 40).zeta
    verdict = verdict_of(table)
    found, people = verdict.findings[None], verdict.people
    assert (found.verdict, found.noise, found.with_noise) == ("noisy", "weber", True)
    assert found.zeta_lo < zetas.mean() < found.zeta_hi < found.zeta_lo + 0.2
    assert people["participant"].tolist() == table["participant"].unique().tolist()
    assert people["zeta_mean"].mean() == pytest.approx(found.zeta)
    assert found.closest == "kernel"
    assert people["lead"].mean() == pytest.approx(found.lead)
    assert np.corrcoef(people["zeta_mean"], zetas.ravel())[0, 1] > 0.5
    assert people["zeta_lo"].lt(zetas.ravel()).mean() > 0.8
    assert people["zeta_hi"].gt(zetas.ravel()).mean() > 0.8


@pytest.mark.parametrize("name", ["weber-pearce-hall", "weber-change-points"])
def test_a_rate_that_follows_surprise_does_not_hide_the_noise(name):
    table = cohort(name, "lab", 7, 40)
    found = verdict_of(table).findings[None]
    assert (found.verdict, found.base) == ("noisy", "built-in surprise")
    assert found.zeta == pytest.approx(table.attrs["zeta"], abs=0.07)


def test_adapting_to_each_pairs_range_does_not_hide_the_noise():
    table, truth = transfer_cohort(7, 24, adapting=True, noisy=True)
    found = verdict_of(wf.read_trials(table, reward_range=(-1, 1))).findings[None]
    assert (found.verdict, found.base) == ("noisy", "built-in adapting")
    assert found.zeta_lo < truth < found.zeta_hi


def test_the_interval_spans_the_bases_that_count_as_close(monkeypatch):
    """Bases in which unseen values decay need less noise for the same choices."""
    table, found = cohort("weber", "online", 7, 100), []
    for nats in 0, np.inf:
        monkeypatch.setattr(judging, "_CLOSE", nats)
        found.append(verdict_of(table).findings[None])
    alone, spanning = found
    assert (spanning.base, spanning.zeta) == (alone.base, pytest.approx(alone.zeta, abs=0.01))
    assert spanning.zeta_lo < alone.zeta_lo - 0.03 and spanning.zeta_hi > alone.zeta_hi - 0.01


def test_choices_that_scatter_with_the_rewards_are_not_called_noisy_learning():
    """Recalling past trials at random makes Weber noise fit, but nothing of it lasts."""
    found = verdict_of(cohort("episodic", "online", 2, 198)).findings[None]
    assert found.zeta > 0.15
    assert (found.verdict, found.zeta_lo) == ("unsettled", 0)


@pytest.fixture(scope="module")
def sticky(tmp_path_factory):
    """Noise-free players with a slow choice kernel, fitted by default and saved."""
    table, folder = cohort("choice-kernel", "lab", 7, 20), tmp_path_factory.mktemp("sticky")
    fits = wf.fit(table, precision=0.5, keep=folder, jobs=2)
    fits.save(folder)
    return table, fits, folder


def test_a_wrong_rule_is_shown_and_not_called_noise(sticky):
    _, fits, _ = sticky
    found = fits.verdict.findings[None]
    assert (found.verdict, found.closest) == ("noise-free", "kernel")
    assert found.zeta_lo < 0.1
    assert found.model == fits.best_models[None]
    assert found.model.startswith("exact")
    named = wf.fit(fits.trials, "exact,exact+kernel").log_evidence().mean()
    assert found.closest_gain == pytest.approx(named["exact+kernel"] - named["exact"], abs=1.5)
    added = fits.verdict.correction.set_index(["event", "lag"])["correction"]
    assert (added["choice"].iloc[:4] > 0).all()


def test_the_verdict_is_saved_and_leaves_no_kept_work(sticky):
    _, fits, folder = sticky
    assert wf.load(folder).verdict == fits.verdict
    assert [*pd.read_csv(folder / "verdict.csv")][:7] == COLUMNS
    assert len(pd.read_csv(folder / "net_zeta.csv")) == 20
    assert not [*folder.rglob("*.done")]


def test_a_saved_verdict_is_not_learned_again_unless_the_data_change(sticky, monkeypatch):
    table, fits, folder = sticky
    monkeypatch.setattr(judging, "_tested", lambda *_: pytest.fail("learned", pytrace=False))
    assert wf.fit(table, precision=0.5, keep=folder).verdict == fits.verdict
    changed = table.assign(reward=table["reward"].mask(table.index == 5, 50))
    changed = changed.drop(columns=["reward_0", "reward_1"])
    known = {own.key: own for own in fits.verdict.findings.values()}
    with pytest.raises(pytest.fail.Exception, match="learned"):
        verdict_of(changed, known=known)


def test_the_order_of_the_people_and_the_cores_change_nothing(sticky):
    table, fits, _ = sticky
    backwards = table.sort_values("participant", ascending=False, kind="stable")
    found = verdict_of(backwards).table.drop(columns="model")
    pd.testing.assert_frame_equal(found, fits.verdict.table.drop(columns="model"))


def cued(p, memory, trial):
    rate = p.alpha * trial.attention
    return wf.update(wf.arm(trial.reward, rate), wf.arm(1 - trial.reward, rate))


def test_a_users_model_explains_what_no_history_could():
    """Learning that comes and goes with a column looks noisy to a rule that cannot read it."""
    model = wf.Model("cued", cued, ["alpha"], columns=["attention"])
    table = cohort("rescorla-wagner", "lab", 7, 12)
    table["attention"] = np.random.default_rng(0).random(len(table)) < 0.5
    schedule = wf.read_trials(table.astype({"attention": float}))
    trials = wf.simulate(model, {"alpha": 0.9, "tau": 0.04}, schedule=schedule, seed=1).trials
    assert verdict_of(trials).findings[None].zeta_lo > 0.1
    fits = wf.fit(trials, model, verdict=True, precision=0.5)
    found = fits.verdict.findings[None]
    assert fits.models == ["exact", "white", "weber", "cued"]
    assert (found.verdict, found.model, found.base) == ("noise-free", "cued", "cued")
    assert fits.rivals.families.contests[None].leader == "noise-free"


def test_too_few_data_say_how_many_more_people_would_do():
    fits = wf.fit(cohort("weber", "online", 7, 3), precision=0.5)
    [row] = fits.verdict.table.to_dict("records")
    assert (row["verdict"], row["n"], row["more"]) == ("unsettled", 3, 19)  # 22 x 142 choices
    assert np.isnan(row["zeta"])
    assert fits.verdict.people.empty


def test_guessers_are_at_chance_whatever_the_others_do():
    table, rng = cohort("weber", "online", 7, 26), np.random.default_rng(0)
    guessing = table["participant"].isin(table["participant"].unique()[3:])
    table["choice"] = table["choice"].mask(guessing, rng.integers(2, size=len(table)))
    table["reward"] = table["reward_1"].where(table["choice"] == 1, table["reward_0"])
    verdict = verdict_of(table.assign(lead=np.where(guessing, "coin", "mind")), by="lead")
    found = verdict.table.set_index("by_lead")
    assert found["verdict"].to_dict() == {"mind": "unsettled", "coin": "chance"}
    assert np.isfinite(found.loc["coin", ["lead", "zeta_lo", "zeta_hi"]].astype(float)).all()


def test_named_models_have_no_verdict_unless_it_is_asked_for():
    table = cohort("weber", "online", 7, 2)
    assert wf.fit(table, "exact").verdict is None
    assert wf.fit(table, verdict=False, precision=0.5).verdict is None
    with pytest.raises(wf.WeberfitError, match="built-in model's name"):
        wf.fit(table, wf.Model("exact+decay", cued, ["alpha"]), verdict=True)


def test_the_search_settles_on_long_sessions_of_people_who_stick_or_alternate(shared):
    """Whatever its base, a learned rule that has settled beats a named one."""
    trials = wf.read_trials(shared / "data" / "clinical" / "trials.csv")
    people = [group for group in trials.groups("group") if group.condition == "Depression"]
    sample = Sample(Work(trials, 0, Runner(jobs=1)), people[:10])
    plain = wf.fit(
        trials.table.iloc[np.concatenate([own.rows for own in people[:10]])], "exact+repeat"
    )
    for base in base_models(trials, {})[:3]:
        [lesson] = tasks.try_base(sample.members(base), base, sample.basis, 0)
        assert lesson.bound > plain.log_evidence().to_numpy().sum()
