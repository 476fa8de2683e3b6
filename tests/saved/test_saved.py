"""What each release saved opens whole. Its own CSV files say what it held."""

import json
import shutil
import tarfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import weberfit as wf
from tests.saved import write
from weberfit.runtime.files.spreadsheets import write_csv
from weberfit.runtime.files.store import KEPT, earlier_results
from weberfit.runtime.jobs.journal import Journal

RELEASES = ["0.1.0", "0.2.0"]
FITS_FORMATS = {"0.1.0": 1, "0.2.0": 2}
since_0_2 = pytest.mark.parametrize("old", RELEASES[1:], indirect=True)


@pytest.fixture(scope="module", params=RELEASES)
def old(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / request.param
    with tarfile.open(Path(__file__).with_name(f"{request.param}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def assert_holds(tmp_path):
    """Today's table has every column of the old file, with the same values."""

    def compare(table, file):
        write_csv(table, tmp_path / "today.csv")
        today, then = pd.read_csv(tmp_path / "today.csv"), pd.read_csv(file)
        assert len(then)
        pd.testing.assert_frame_equal(today[then.columns], then, rtol=1e-5, check_dtype=False)

    return compare


def test_trials(old, assert_holds):
    trials = wf.read_trials(old / "trials.parquet")
    assert_holds(trials.table.astype({"forced": int}), old / "trials.csv")
    assert trials.reward_range == (0, 100)
    assert trials.excluded["participant"].tolist() == ["simulated-4"]
    assert trials.source_rows.tolist() == list(range(120))
    assert trials.notes[0].startswith("Read 160 trials")
    again = wf.read_trials(old / "trials.csv")
    assert again.table["half"].tolist() == trials.table["half"].tolist()
    for name, array in vars(trials.arrays).items():
        np.testing.assert_array_equal(getattr(again.arrays, name), array)


@pytest.mark.parametrize("name", ["fits", "own-fits"])
def test_fits(old, name, assert_holds):
    fits = wf.load(old / name)
    assert_holds(fits.summary(), old / name / "fits.csv")
    assert_holds(fits.parameters(), old / name / "parameters.csv")
    assert_holds(fits.compare().table, old / name / "comparison.csv")
    assert_holds(fits.compare().probabilities, old / name / "model_probabilities.csv")
    assert fits.versions["weberfit"] == old.name
    with xr.open_datatree(old / name / "posterior.nc") as tree:
        assert tree.attrs["format_version"] == FITS_FORMATS[old.name]
    assert len(fits.trials) == 40


def test_fits_keep_their_rivals_and_can_be_saved_again(old, assert_holds, tmp_path):
    fits = wf.load(old / "fits")
    assert_holds(fits.rivals.table, old / "fits" / "rivals.csv")
    assert_holds(fits.rivals.fits.summary(), old / "fits" / "rival_fits.csv")
    assert fits.trajectories("weber")["value_0"].notna().all()
    fits.save(tmp_path / "again")
    assert wf.load(tmp_path / "again") == fits


def test_fits_from_before_the_verdict_claim_none_and_can_get_one(old, tmp_path):
    folder = shutil.copytree(old / "fits", tmp_path / "fits")
    then = wf.load(folder)
    assert (then.verdict, then.noise_verdicts) == (None, {None: "unsettled"})
    assert wf.load(old / "own-fits").noise_verdicts == {"early": None, "=late": None}
    summary = wf.write_results(then, tmp_path / "report", report=False)
    assert "There is no verdict on noise" in " ".join(str(summary).split())
    wf.fit(then.trials, priors={"alpha": 0.5, "tau": 0.1}, keep=folder).save(folder)
    assert wf.load(folder).verdict.table["n"].tolist() == [1]


def test_a_users_rule_is_still_recognised(old):
    fits = wf.load(old / "own-fits", models=[write.OWN_MODEL])
    assert {*fits.trajectories()["half"]} == {"early", "=late"}


@since_0_2
def test_a_rule_with_helpers_is_recognised_until_it_changes(old, tmp_path, monkeypatch):
    fits = wf.load(old / "keyed", write.helped_model())
    again = wf.fit(fits.trials, write.helped_model(), priors={"alpha": 0.5, "tau": 0.1})
    pd.testing.assert_frame_equal(again.summary(), fits.summary(), rtol=1e-5)
    assert fits.setups["helped"].source_hash == again.setups["helped"].source_hash
    with pytest.raises(wf.WeberfitError, match="has changed"):
        wf.load(old / "keyed", write.helped_model(forgetting=0.3))
    monkeypatch.setattr(write, "GAINS", np.array([0.5, 0.8]))
    with pytest.raises(wf.WeberfitError, match="has changed"):
        wf.load(old / "keyed", write.helped_model())


def test_an_old_folder_knows_its_study_and_loses_no_fit(old, tmp_path):
    folder = shutil.copytree(old / "fits", tmp_path / "fits")
    with pytest.raises(wf.WeberfitError, match="another study"):
        wf.fit(wf.simulate(participants=1, trials=10).trials, "exact").save(folder)
    wf.fit(old / "trials.parquet", "exact", keep=folder).save(folder)
    assert [wf.load(earlier) for earlier in earlier_results(folder)] == [wf.load(old / "fits")]


@since_0_2
def test_kept_work_is_read_whole_and_never_taken_for_that_of_other_code(old, tmp_path, capsys):
    folder = shutil.copytree(old / "unfinished", tmp_path / "unfinished")
    (file,) = (folder / KEPT).iterdir()
    keys = [line.split()[0] for line in file.read_text().splitlines()]
    kept = Journal(folder, file.name.partition("-v1-")[0]).find(keys)
    trials = wf.load(old / "keyed").trials
    fits = wf.fit(trials, "exact", priors={"alpha": 0.5}, keep=folder)
    fits.save(folder)
    assert "found done" not in capsys.readouterr().err
    assert file.exists()
    evidence = {fit["participant"]: fit["log_evidence"] for fit in kept.values()}
    assert evidence == pytest.approx(fits.log_evidence()["exact"].to_dict(), abs=0.1)


def test_population(old, assert_holds):
    population = wf.population.load(old / "population")
    for suffix, one in ("", population), ("_with_repeat", population.with_repeat):
        tables = {"population": one.summary, "groups": one.groups, "individuals": one.individuals}
        for name, table in tables.items():
            assert_holds(table(), old / "population" / f"{name}{suffix}.csv")
        with xr.open_datatree(old / "population" / f"posterior{suffix}.nc") as tree:
            assert list(one.notes) == json.loads(tree.attrs["notes"])
            for group in "posterior", "log_likelihood", "sample_stats":
                assert one.draws[group].equals(tree[group].to_dataset())


def test_networks(old, assert_holds):
    pytest.importorskip("torch", reason="needs the rnn extra")
    from safetensors.numpy import load_file

    networks = wf.rnn.load(old / "networks")
    details = json.loads((old / "networks" / "settings.json").read_text())
    assert details["settings"].items() <= asdict(networks.settings).items()
    assert (networks.agents, networks.perturbation.noise) == ((2, 5), 0.25)
    assert_holds(networks.learning_curves(), old / "networks" / "learning_curves.csv")
    saved = load_file(old / "networks" / "networks.safetensors")
    for name in "recurrent", "input", "bias", "output":
        np.testing.assert_array_equal(getattr(networks.module(5), name).detach(), saved[name][1])
    assert len(networks.play("reversal", games=1)) == 100


def test_an_old_folder_knows_its_networks_settings(old, tmp_path):
    pytest.importorskip("torch", reason="needs the rnn extra")
    folder = shutil.copytree(old / "networks", tmp_path / "networks")
    with pytest.raises(wf.WeberfitError, match=r"noise is 0\.5"):
        wf.rnn.train(agents=2, units=4, updates=3).save(folder)
    with pytest.raises(wf.WeberfitError, match="here it is gru"):
        wf.rnn.train(agents=5, units=4, noise=0.5, updates=3, cell="gru", learning_rate=1e-4).save(
            folder
        )
    wf.rnn.train(agents=5, units=4, noise=0.5, updates=3, learning_rate=1e-4).save(folder)
    assert len(wf.rnn.load(folder)) == 5


@since_0_2
def test_controllers(old, assert_holds, tmp_path):
    pytest.importorskip("torch", reason="needs the rnn extra")
    from safetensors.numpy import load_file

    folder = shutil.copytree(old / "controllers", tmp_path / "controllers")
    controllers = wf.rnn.controller.load(folder)
    assert_holds(controllers.training_trials(), folder / "training_trials.csv")
    assert controllers.network.start_sd == 0.1
    controllers.save(folder)
    then, now = (load_file(place / "networks.safetensors") for place in (old / folder.name, folder))
    np.testing.assert_equal(now, then)
