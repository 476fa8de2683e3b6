import io
import re
import sys
import time

import pytest

from weberfit.runtime import progress
from weberfit.runtime.progress import logged, progress_bar, unless_silenced


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


class Clock:
    """It moves only when told to, and then waits for the board to have looked at it."""

    def __init__(self):
        self.now, self.looks = 100.0, 0

    def monotonic(self):
        self.looks += 1
        return self.now

    def wait(self, seconds):
        self.now += seconds
        enough, end = self.looks + 10, time.monotonic() + 60
        while self.looks < enough:
            assert time.monotonic() < end
            time.sleep(0.001)


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(progress, "time", clock := Clock())
    monkeypatch.setattr(progress, "SECONDS_BEFORE_LINE", 5.0)
    monkeypatch.setattr(progress, "_TICK", 0.0005)
    monkeypatch.setattr(progress, "_board", progress._Board())
    monkeypatch.setenv("TERM", "xterm")
    return clock


def test_a_log_gets_plain_lines_ever_more_rarely(clock, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    with logged("Working"), progress_bar("Fitting", 2000) as advance:
        for _ in range(40):
            advance(50)
            clock.wait(5)
    assert capsys.readouterr() == (
        "",
        "[0:05] Fitting, 50 of 2,000.\n[0:15] Fitting, 150 of 2,000.\n"
        "[0:35] Fitting, 350 of 2,000.\n[1:15] Fitting, 750 of 2,000.\n"
        "[2:15] Fitting, 1,350 of 2,000.\n[3:15] Fitting, 1,950 of 2,000.\n",
    )


@pytest.mark.parametrize("kind", [io.StringIO, Terminal, Notebook])
def test_quick_work_is_silent(clock, monkeypatch, kind):
    monkeypatch.setattr(sys, "stderr", stream := kind())
    with progress_bar("Fitting", 3):
        clock.wait(0.4)
    assert stream.getvalue() == ""


@pytest.mark.parametrize(("pause", "printed"), [(0.5, "[0:06] Second.\n"), (10, "")])
def test_short_stages_in_a_row_are_one_wait(clock, capsys, pause, printed):
    for label in "First", "Second":
        with progress_bar(label, 1):
            clock.wait(3)
        clock.now += pause
    assert capsys.readouterr().err == printed


def test_a_part_is_named_with_the_count_of_its_whole(clock, capsys):
    with progress_bar("Fitting", 4), progress_bar(unless_silenced("Compiling"), 0):
        clock.wait(6)
    assert capsys.readouterr().err == "[0:06] Fitting, 0 of 4. Compiling.\n"


def test_parts_of_silenced_work_are_silent(clock):
    assert unless_silenced("Compiling") == "Compiling"
    with progress_bar(None, 4):
        assert unless_silenced("Compiling") is None


def test_a_notebook_gets_one_line_that_is_wiped(clock, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := Notebook())
    with progress_bar("Fitting", 3):
        clock.wait(1)
    assert stream.getvalue() == f"\r[0:01] Fitting, 0 of 3.\r{' ' * 23}\r"


def test_a_terminal_gets_bars_and_piped_results_stay_piped(clock, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := Terminal())
    monkeypatch.setattr(sys, "stdout", results := io.StringIO())
    with logged("Working"):
        with progress_bar("Playing [/mine]", 3) as advance:
            advance(2)
            clock.wait(1)
            print("a result")
        assert sys.stderr is stream
        clock.wait(10)
    assert re.search(r"Playing \[/mine\].*2 of 3", stream.getvalue())
    assert ("Working" in stream.getvalue(), results.getvalue()) == (False, "a result\n")


def test_a_closed_log_does_not_stop_the_work(clock, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := io.StringIO())
    stream.close()
    with progress_bar("Fitting", 3), progress_bar("Compiling", 0):
        clock.wait(6)
    assert not progress._board.works
