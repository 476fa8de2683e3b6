"""`FILE.py:NAME` in every command that takes a model."""

import runpy
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import pandas as pd
import pytest

import weberfit as wf
from weberfit.cli import main
from weberfit.cli.own_models import named_model, named_models

SOURCE = """
from pathlib import Path

import weberfit as wf

SHARE = 0.5


def rule(p, memory, trial):
    return wf.update(
        wf.arm(trial.reward, p.alpha, weber=p.zeta), wf.arm(0.5, SHARE * p.alpha, weber=p.zeta)
    )


mine = wf.Model("halved", rule, ["alpha", "zeta"])
quiet = wf.model(mine, name="quiet", zeta=0)
with Path(__file__).with_suffix(".runs").open("a") as runs:
    runs.write("x")
if __name__ == "__main__":
    raise SystemExit("This is for scripts.")
"""
QUICK = "--precision", "0.3", "--no-report"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder with models.py, a simulated study, and its fits under built-in and own models."""
    home = tmp_path_factory.mktemp("own")
    (home / "models.py").write_text(SOURCE)
    wf.simulate(participants=8, trials=30).save(home / "study.csv")
    models = f"exact,{home / 'models.py'}:mine,{home / 'models.py'}:quiet"
    arguments = "fit", home / "study.csv", "--models", models, "--jobs", 2, "--out", home / "fits"
    with pytest.raises(SystemExit, match="0"):
        main([*map(str, arguments), *QUICK])
    assert (home / "models.runs").read_text() == "x"
    return home


@pytest.fixture
def at_home(home, monkeypatch):
    monkeypatch.chdir(home)


@pytest.mark.usefixtures("at_home")
class TestCommands:
    def test_fit_gives_what_python_does(self):
        mine = runpy.run_path("models.py")["mine"]
        saved = wf.load("fits", [mine])
        assert saved.models == ["exact", "halved", "quiet"]
        direct = wf.fit("study.csv", mine, precision=0.3, jobs=1)
        assert saved.log_evidence()["halved"].equals(direct.log_evidence()["halved"])

    def test_another_process_reuses_kept_fits_until_the_rule_changes(self, tmp_path):
        def fit(source):
            (tmp_path / "moved.py").write_text(source)
            command = "fit", "study.csv", "--models", f"{tmp_path / 'moved.py'}:quiet", *QUICK
            command = sys.executable, "-m", "weberfit", *command, "--out", tmp_path / "out"
            printed = subprocess.run(command, capture_output=True, text=True, check=True).stderr
            return "8 of 8 found done" in printed, wf.load(tmp_path / "out").log_evidence()

        (_, first), (reused, second) = fit(SOURCE), fit("# A comment.\n" + SOURCE)
        assert reused
        assert first.equals(second)
        reused, third = fit(SOURCE.replace("SHARE = 0.5", "SHARE = 0.1"))
        assert not reused
        assert not first.equals(third)

    def test_simulate(self, cli, tmp_path):
        command = "simulate", "--model", "models.py:halved", "--participants", 3
        status, printed = cli(*command, "--out", tmp_path / "a.csv")
        assert (status, "3 simulated halved learners" in printed) == (0, True)
        expected = wf.simulate(named_model("models.py:mine"), participants=3).trials.table
        assert pd.read_csv(tmp_path / "a.csv")["choice"].tolist() == expected["choice"].tolist()

    @pytest.mark.parametrize("design", [["fits"], ["study.csv"], ["--trials", 20]])
    def test_recover(self, cli, tmp_path, design):
        command = "recover", *design, "--models", "exact,models.py:quiet", "--participants", 4
        status, printed = cli(*command, "--no-report", "--out", tmp_path)
        assert (status, "quiet" in printed) == (0, True), printed

    def test_power(self, cli, tmp_path):
        command = "power", "--model", "models.py:quiet", "--parameter", "alpha", "--players", 20
        for _ in range(2):  # The second run is the same study.
            status, printed = cli(*command, "--difference", 0.2, "--trials", 20, "--out", tmp_path)
            assert status == 0, printed
        assert {*pd.read_csv(tmp_path / "assumed.csv")["parameter"]} == {"alpha", "tau"}

    @pytest.mark.parametrize("command", [["reliability"], ["population", "--quick", "--no-report"]])
    def test_commands_on_one_fitted_model(self, cli, tmp_path, command):
        status, printed = cli(*command, "fits", "--model", "models.py:quiet", "--out", tmp_path)
        assert (status, "alpha" in printed) == (0, True), printed

    def test_compare(self, cli, tmp_path):
        command = "compare", "fits", "--no-report", "--out", tmp_path
        assert cli(*command)[0] == 0
        status, printed = cli(*command, "--other-priors")
        assert (status, "keep no code" in printed) == (1, True)
        families = "--family", "noisy=models.py:mine", "--family", "free=exact,quiet"
        status, printed = cli(*command, *families, "--other-priors", "--models", "models.py:quiet")
        assert status == 0, printed
        assert (tmp_path / "families.csv").exists()
        assert cli(*command, "--models", "exact,models.py:mine,quiet")[0] == 0
        assert cli(*command, "--models", "exact,models.py:mine")[0] == 0
        assert len(pd.read_csv(tmp_path / "comparison.csv")) == 2

    def test_an_edited_rule_is_refused_for_saved_fits(self, cli, tmp_path):
        (tmp_path / "m.py").write_text(SOURCE.replace("SHARE = 0.5", "SHARE = 0.1"))
        model = "--model", f"{tmp_path / 'm.py'}:mine"
        status, printed = cli("reliability", "fits", *model, "--out", tmp_path / "out")
        assert (status, "has changed" in printed) == (1, True)


def test_a_file_that_results_name_is_never_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.py").write_text(SOURCE)
    trials = wf.simulate(participants=3, trials=20).trials
    exact = wf.model("exact")
    for folder, spec in ("named", None), ("specified", "m.py:mine"):
        wf.fit(trials, replace(exact, name="m.py:mine", spec=spec)).save(folder)
        cli("reliability", folder, "--out", "out")
        cli("recover", folder, "--out", "out")
    with pytest.raises(wf.WeberfitError):
        wf.load("specified")
    assert not (tmp_path / "m.runs").exists()


@pytest.mark.parametrize(
    "file", [r"C:\x\m.py", r"C:\Program Files (x86)\a+b=c~\M.PY", "Smith, J/m.py", "numpy.py"]
)
def test_awkward_paths(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Elsewhere than on Windows these are odd names in this folder, which are read the same way.
    file = file.replace("C:", str(tmp_path), 1) if sys.platform == "win32" else file
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text("\ufeff# Größe\nimport numpy\nnumpy.pi\n" + SOURCE, "utf-8")
    arguments = ["exact", f"{file}:mine"] if "," in file else [f"exact, {file}:mine"]
    first, second = named_models(arguments)
    assert (first, second.name) == ("exact", "halved")


def test_each_file_imports_its_own_neighbours(tmp_path):
    for folder, share in ("a", 0.25), ("b", 0.75):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "shares_of_mine.py").write_text(f"SHARE = {share}")
        source = SOURCE.replace("SHARE = 0.5", "from shares_of_mine import SHARE")
        (tmp_path / folder / "m.py").write_text(source)
    models = named_models([f"{tmp_path / folder / 'm.py'}:mine" for folder in "ab"])
    assert [model.rule.__globals__["SHARE"] for model in models] == [0.25, 0.75]


def test_a_files_model_is_sent_to_workers(home):
    model, trials = named_model(f"{home / 'models.py'}:quiet"), home / "study.csv"
    with ProcessPoolExecutor(1, get_context("spawn")) as workers:
        there = wf.fit(trials, model, precision=0.3, executor=workers)
    assert there.log_evidence()["quiet"].equals(wf.load(home / "fits").log_evidence()["quiet"])


@pytest.mark.parametrize(
    ("source", "named", "words"),
    [
        (SOURCE, "absent.py:mine", ["Cannot read the model file absent.py"]),
        (SOURCE, "m.py", ["m.py:NAME", "'mine', 'quiet'"]),
        (SOURCE, "m.py:", ["m.py:NAME"]),
        (SOURCE, "m.py:mien", ["no model 'mien'", "'mine', 'quiet'"]),
        (SOURCE, "m.py:rule", ["is a function", "'mine'"]),
        (SOURCE + "twin = wf.model(mine)", "m.py:halved", ["several models", "'twin'"]),
        ("", "m.py:mine", ["weberfit.Model("]),
        ("x = 1\ny = x / 0", "m.py:mine", ["line 2", "ZeroDivisionError"]),
        ("x = 1\n\ndef rule(:", "m.py:mine", ["line 3", "SyntaxError"]),
        ("import sys\nsys.exit(0)", "m.py:mine", ["line 2", "SystemExit"]),
        ("import absent_package", "m.py:mine", ["line 1", "absent_package"]),
        ("import weberfit\nweberfit.model('webre')", "m.py:mine", ["line 2", "no model 'webre'"]),
    ],
)
def test_faults_are_named(cli, home, tmp_path, monkeypatch, source, named, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.py").write_text(source)
    status, printed = cli("fit", home / "study.csv", "--models", f"exact,{named}", "--out", "out")
    assert status == 1
    assert all(part in printed for part in words), printed
    assert not (tmp_path / "out").exists()
