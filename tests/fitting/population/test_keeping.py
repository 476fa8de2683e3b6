import pytest

from weberfit.fitting import participant_data
from weberfit.fitting.population import draws, study
from weberfit.runtime.files.store import KEPT


def test_a_stopped_population_filters_nothing_again(cli, cohort, monkeypatch, tmp_path):
    for seed, name in enumerate("ab"):
        cohort(participants=4, seed=seed, trials=30)[0].save(tmp_path / name)
    command = "population", tmp_path / "a", tmp_path / "b", "--quick", "--no-report", "--out"
    assert cli(*command, tmp_path / "whole")[0] == 0

    def stop_at_the_end(approximation, *rest, finish=study._finish):
        if "repeat" in approximation.sample.parameters:
            raise KeyboardInterrupt
        return finish(approximation, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(study, "_finish", stop_at_the_end)
        assert cli(*command, tmp_path / "out")[0] != 0
    assert len(list((tmp_path / "out" / KEPT).glob("population-draws*"))) >= 2

    for module, name in (draws, "Sampler"), (participant_data, "fit_one"):
        monkeypatch.setattr(module, name, lambda *job: pytest.fail("filtered again"))
    status, printed = cli(*command, tmp_path / "out")
    assert (status, "found done" in printed) == (0, True), printed
    for name in "population.csv", "individuals.csv", "population_with_repeat.csv":
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    assert not (tmp_path / "out" / KEPT).exists()
