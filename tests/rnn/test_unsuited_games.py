"""The paper's analyses refuse more arms, offers and missing feedback; networks, other arms."""

import numpy as np
import pytest

import weberfit as wf
from weberfit import analysis, reproduce, rnn
from weberfit.analysis.networks.entrants import comparable_trials
from weberfit.reproduce.findling2024.figures import figure

pytest.importorskip("torch")
pytest.importorskip("safetensors")

FAULTS = "4 arms", "not on offer", "without feedback"


@pytest.fixture(scope="module")
def untrained():
    return rnn.train("bandit", 2, updates=0)


@pytest.fixture(scope="module", params=FAULTS)
def study(request):
    """Simulated trials that networks cannot play, and the words for why."""
    fault = request.param
    table = wf.simulate(participants=3, trials=20, arms=4 if fault == "4 arms" else 2).trials.table
    odd = table["trial"] == 20
    if fault == "not on offer":
        table = table.assign(offered=np.where(odd, table["choice"].astype(str), "0|1"))
    elif fault == "without feedback":
        table = table.assign(
            feedback=np.where(odd, "none", "partial"), reward=table["reward"].mask(odd)
        )
    return wf.read_trials(table), fault


@pytest.mark.parametrize("task", ["daw", "three-armed-reversal", "selection"])
def test_tasks(task, untrained, cli, tmp_path):
    for door in untrained.play, untrained.record:
        with pytest.raises(wf.WeberfitError, match="have 2 arms"):
            door(task)
    untrained.save(tmp_path / "networks")
    status, printed = cli(
        "rnn", "play", tmp_path / "networks", "--task", task, "--out", tmp_path / "out"
    )
    assert (status, "have 2 arms" in printed) == (1, True)
    assert not (tmp_path / "out").exists()


def test_studies_in_python(study, tmp_path):
    trials, fault = study
    doors = (
        analysis.reversal_curves,
        analysis.learning_rates,
        lambda data: reproduce.weber_fractions(data, tmp_path, quick=True),
        lambda data: figure("humans", tmp_path, humans=data, quick=True),
    )
    for door in doors:
        with pytest.raises(wf.WeberfitError, match=f"only two arms.*{fault}"):
            door(trials)
    assert not any(tmp_path.iterdir())


def test_studies_on_the_command_line(study, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trials, fault = study
    trials.to_csv("study.csv")
    names = "humans", "all", "weber-fractions"
    for command in (f"reproduce {n} --quick --humans" for n in names):
        status, printed = cli(*command.split(), "study.csv", "--out", "out")
        assert status == 1 and "only two arms" in printed and fault in printed
    assert not (tmp_path / "out").exists()


def test_networks_play_such_studies_with_a_warning_unless_the_arms_differ(study, untrained):
    trials, fault = study
    if fault == "4 arms":
        for door in untrained.play, lambda yoke: analysis.compare_networks({"a": untrained}, yoke):
            with pytest.raises(wf.WeberfitError, match="have 2 arms, and the games have 4"):
                door(yoke=trials)
        return
    comparable_trials(trials, {"mine": untrained}, notes := [])
    for own in notes, untrained.play(yoke=trials).notes:
        assert any("no input for" in note for note in own)


def test_a_data_file_is_no_task(cli, tmp_path):
    status, printed = cli("rnn", "train", "--task", "four.csv", "--out", tmp_path / "out")
    assert status == 1 and "--schedule" in printed


def test_a_missed_trial_is_no_missing_feedback(untrained):
    table = wf.simulate(participants=2, trials=20).trials.table.copy()
    table.loc[5, ["choice", "reward"]] = np.nan
    assert untrained.play(yoke=table).table["choice"].isna().sum() == 1
