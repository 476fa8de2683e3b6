import sys

import pytest

from weberfit.runtime.jobs import helpers
from weberfit.runtime.jobs.helpers import Rehearsal, rehearsing

ORDERS = """
from pathlib import Path

def note(given, name):
    Path(given, name).touch()

def fail(given):
    raise ValueError("not for the user's eyes")
"""


@pytest.fixture
def orders(tmp_path, monkeypatch):
    """A module that only this process's path leads to, and an empty cache."""
    (tmp_path / "rehearsal_orders.py").write_text(ORDERS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("WEBERFIT_CACHE", str(tmp_path / "cache"))
    yield __import__("rehearsal_orders")
    del sys.modules["rehearsal_orders"]


def test_helpers_share_out_new_rehearsals_and_end_with_the_work(orders, tmp_path, until):
    wanted = [Rehearsal(orders.note, (name,)) for name in "abc"]
    with rehearsing(wanted, lambda: tmp_path, 3) as helped:
        processes = [*helpers._running]
        until(lambda: all((tmp_path / name).exists() for name in "abc"))
        with rehearsing([Rehearsal(orders.note, ("d",))], lambda: tmp_path, 3) as inner:
            assert inner == []  # There is no core left.
    assert (helped, len(processes), helpers._running) == (wanted, 2, set())
    assert all(process.returncode is not None for process in processes)
    with rehearsing(wanted, lambda: tmp_path, 3) as helped:
        assert (helped, helpers._running) == ([], set())


def test_stopped_work_is_helped_again(orders, tmp_path):
    for _ in range(2):
        wanted = [Rehearsal(orders.note, ("a",))]
        with pytest.raises(KeyboardInterrupt), rehearsing(wanted, lambda: tmp_path, 2) as helped:
            raise KeyboardInterrupt
        assert helped == wanted


def test_a_helper_that_fails_or_cannot_start_goes_unnoticed(orders, capfd, monkeypatch):
    with rehearsing([Rehearsal(orders.fail, ())], int, 2):
        assert [process.wait() for process in helpers._running] == [1]
    monkeypatch.setattr(sys, "executable", "no such program")
    with rehearsing([Rehearsal(orders.note, ("a",))], int, 2):
        assert not helpers._running
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("jobs", "cache"), [(1, "cache"), (2, "rehearsal_orders.py/cache")])
def test_there_is_none_without_a_spare_core_or_a_cache(orders, tmp_path, monkeypatch, jobs, cache):
    monkeypatch.setenv("WEBERFIT_CACHE", str(tmp_path / cache))
    with rehearsing([Rehearsal(orders.note, ("a",))], lambda: tmp_path, jobs) as helped:
        assert (helped, helpers._running) == ([], set())
