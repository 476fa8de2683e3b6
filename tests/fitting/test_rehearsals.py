"""A rehearsal that fails, or calls other kernels than the work does, would pass unnoticed."""

from unittest import mock

import numba
import pytest

import weberfit as wf
from weberfit.fitting import rehearsals
from weberfit.fitting.evidence import proposals
from weberfit.fitting.filter import likelihood, smoother
from weberfit.fitting.filter.likelihood import Filter
from weberfit.fitting.setups import set_up
from weberfit.fitting.verdict import moments
from weberfit.runtime.jobs import helpers
from weberfit.simulators import playing


@pytest.fixture(scope="module")
def trials():
    return wf.simulate(participants=2, trials=30, seed=1).trials


@pytest.fixture
def calls(monkeypatch):
    """Note each kernel's argument types, as (kernel, types)."""
    found = set()

    def noting(kernel):
        def call(*arguments):
            found.add((kernel, tuple(map(numba.typeof, arguments))))
            return kernel(*arguments)

        return call

    for module, name in [(likelihood, "_score_pair"), (proposals, "_fit"), (playing, "_play")]:
        monkeypatch.setattr(module, name, noting(getattr(module, name)))
    for module, name in [(likelihood, "_scorer"), (smoother, "_smoother")]:
        make = getattr(module, name)
        monkeypatch.setattr(module, name, lambda slots, make=make: noting(make(slots)))
    return found


@pytest.mark.parametrize("arms", [2, 4])
def test_a_fit_calls_the_kernels_that_were_rehearsed(calls, arms):
    trials = wf.simulate(participants=1, trials=20, arms=arms, seed=1).trials
    calls.clear()
    rehearsals._compile_filter(trials, set_up(trials, "exact")[0])
    rehearsals._sampling(trials, arms)
    rehearsed = {*calls}
    calls.clear()
    wf.fit(trials, "weber", jobs=1)
    assert (calls, len(calls)) == (rehearsed, 2)


def test_so_do_trajectories(calls, trials):
    fits = wf.fit(trials, "weber", jobs=1)
    fits.trajectories()
    needed = {*calls}
    calls.clear()
    rehearsals._smoothing(rehearsals._first_person(trials), 2)
    assert len(calls) == 1 and calls < needed


def test_the_verdicts_stages_can_be_rehearsed_on_one_person(calls, trials):
    for work in rehearsals._options, rehearsals._doubles, rehearsals._learning:
        work(rehearsals._first_person(trials), 2)
    assert [kernel.__name__ for kernel, _ in calls] == ["_play"]
    assert moments.run_moments.signatures and moments.information_rows.signatures


@pytest.mark.parametrize("model", ["weber+alpha~phase", "exact+alpha~pupil", "weber+carry"])
def test_a_first_fit_gives_the_numbers_of_any_other(trials, model, tmp_path, monkeypatch):
    """The first person had no free choice, and the rehearsal meets only a part of each column."""
    table = trials.table
    table = table.assign(
        forced=table["participant"] == trials.participants[0],
        phase=(table.index // 20).astype(str),
        pupil=(table.index * 0.37) % 1,
    )
    trials = wf.read_trials(table, reward_range=(0, 100))
    usual = wf.fit(trials, model, precision=1, jobs=1)
    monkeypatch.setattr(helpers, "cache_folder", lambda: tmp_path)
    with mock.patch.object(Filter, "compile", autospec=True, side_effect=Filter.compile) as early:
        assert wf.fit(trials, model, precision=1, jobs=2) == usual
    assert early.call_count == 1
