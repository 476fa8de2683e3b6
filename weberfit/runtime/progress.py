"""Telling the user how long work goes: bars in a terminal, a line in a notebook, lines in a log.

Work of any thread is put on one board, which a thread of its own shows. So work is heard of even
if it cannot count its steps, and many short stages in a row count as one long wait.
"""

import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

SECONDS_BEFORE_BAR = 0.5
SECONDS_BEFORE_LINE = 5.0  # The wait for each further line is twice the last.

_MOST_BETWEEN_LINES, _TICK = 60.0, 0.1  # seconds
_LONGEST_PAUSE = 1.0  # seconds between two stages of one wait


@dataclass(eq=False)
class _Work:
    label: str | None
    steps: int
    has_bar: bool = True
    done: float = 0.0
    began: float = field(init=False)

    @property
    def count(self) -> str:
        return f"{int(self.done + 1e-6):,} of {self.steps:,}" * (self.steps > 1)


@contextmanager
def progress_bar(label: str | None, steps: int) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances some work, which is shown if it is labelled and takes long.

    Work of 0 or 1 `steps` shows only that it goes on. Bars may nest, also across threads.
    """
    work, counting = _Work(label, steps), threading.Lock()

    def advance(done: float) -> None:
        with counting:
            work.done += done

    with _board.showing(work):
        yield advance


def logged(label: str) -> AbstractContextManager[None]:
    """For a whole command, so that no part of it leaves a log silent. It gets no bar."""
    return _board.showing(_Work(label, 0, has_bar=False))


def unless_silenced(label: str) -> str | None:
    """The label for a part of some work, or None if the whole was asked to show nothing."""
    whole = [*_board.works]
    return None if whole and not any(work.label for work in whole) else label


class _Board:
    """The work that is under way, from the outermost inwards."""

    def __init__(self) -> None:
        self.works: list[_Work] = []
        self._lock = threading.RLock()
        self._over: threading.Event | None = None
        self._display: _Bars | _Line | _Log | None = None
        self._began = self._ended = -math.inf
        self._log = _Log()

    @contextmanager
    def showing(self, work: _Work) -> Iterator[None]:
        try:
            self._add(work)
            yield
        finally:
            self._remove(work)

    def _add(self, work: _Work) -> None:
        with self._lock:
            work.began = time.monotonic()
            self.works.append(work)
            if work.label and self._over is None:
                if work.began - self._ended > _LONGEST_PAUSE:
                    self._began, self._log = work.began, _Log()
                self._over = threading.Event()
                threading.Thread(target=self._watch, args=[self._over], daemon=True).start()

    def _remove(self, work: _Work) -> None:
        with self._lock:
            self.works = [other for other in self.works if other is not work]
            if self._over and not any(other.label for other in self.works):
                self._over.set()
                display, self._display, self._over = self._display, None, None
                self._ended = time.monotonic()
                if display:
                    with suppress(OSError):
                        display.close()
            elif work.label and self._display:
                self._show(self._display)  # before anything that follows is printed

    def _watch(self, over: threading.Event) -> None:
        while not over.wait(_TICK):
            if time.monotonic() - self._began >= SECONDS_BEFORE_BAR:
                # Importing rich takes a while, during which work must be free to end.
                display = self._display or self._suited()
                with self._lock:
                    if not over.is_set():
                        self._display = display
                        self._show(display)

    def _show(self, display: "_Bars | _Line | _Log") -> None:
        # A log that is closed or full is no reason to stop the work.
        with suppress(OSError, ValueError):
            labelled = [work for work in self.works if work.label]
            display.show(labelled, time.monotonic() - self._began)

    def _suited(self) -> "_Bars | _Line | _Log":
        if type(sys.stderr).__module__.startswith("ipykernel."):
            return _Line()
        if sys.stderr and not sys.stderr.closed and sys.stderr.isatty():
            from rich.console import Console

            console = Console(stderr=True, soft_wrap=True, force_jupyter=False)
            if console.is_interactive:
                return _Bars(console)
        return self._log


class _Bars:
    """For a terminal. They vanish when the work is done."""

    def __init__(self, console: Any) -> None:
        from rich import progress

        self._tasks: dict[_Work, Any] = {}
        self._progress = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[count]}"),
            progress.TimeRemainingColumn(),
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=bool(sys.stdout and sys.stdout.isatty()),
        )

    def show(self, works: Sequence[_Work], waited: float) -> None:
        ripe = time.monotonic() - SECONDS_BEFORE_BAR
        works = _telling([work for work in works if work.has_bar and work.began <= ripe])
        for work in self._tasks.keys() - {*works}:
            self._progress.remove_task(self._tasks.pop(work))
        for work in works:
            if work not in self._tasks:
                total = work.steps if work.count else None
                self._tasks[work] = self._progress.add_task(
                    str(work.label), total=total, completed=int(work.done), count=work.count
                )
            self._progress.update(self._tasks[work], completed=work.done, count=work.count)
        if works:
            self._progress.start()
            self._progress.refresh()
        else:
            self.close()

    def close(self) -> None:
        if self._progress.live.is_started:
            self._progress.stop()


class _Line:
    """For a notebook: one line that is written over, which needs no widgets."""

    def __init__(self) -> None:
        self._text = ""

    def show(self, works: Sequence[_Work], waited: float) -> None:
        self._write(_in_words(works, waited))

    def close(self) -> None:
        self._write("")

    def _write(self, text: str) -> None:
        if text != self._text:
            print(f"\r{text:{len(self._text)}}", end="\r" * (not text), file=sys.stderr, flush=True)
            self._text = text


class _Log:
    """For a file or a pipe: whole lines, ever more rarely."""

    def __init__(self) -> None:
        self._due = self._gap = SECONDS_BEFORE_LINE

    def show(self, works: Sequence[_Work], waited: float) -> None:
        if waited >= self._due and sys.stderr:
            self._gap = min(2 * self._gap, _MOST_BETWEEN_LINES)
            self._due = waited + self._gap
            print(f"{_in_words(works, waited)}\n", end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        pass


def _telling(works: Sequence[_Work]) -> list[_Work]:
    """Work that has no count gives way to its parts."""
    return [*(work for work in works[:-1] if work.count), *works[-1:]]


def _in_words(works: Sequence[_Work], waited: float) -> str:
    minutes, seconds = divmod(int(waited), 60)
    parts = (", ".join(filter(None, [work.label, work.count])) for work in _telling(works))
    return f"[{minutes}:{seconds:02}] {'. '.join(parts)}."


def _start_afresh() -> None:
    global _board
    _board = _Board()


_board = _Board()
if hasattr(os, "register_at_fork"):  # A forked process has neither the work nor the thread.
    os.register_at_fork(after_in_child=_start_afresh)
