"""One look for every plot, safe for colour-blind readers, with no pyplot state."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from string import ascii_uppercase
from typing import Any, ParamSpec, TypeVar

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe & Ito's palette.
BLUE, VERMILION, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, YELLOW = "#E69F00", "#56B4E9", "#F0E442"
INK, GREY, PALE = "#1f2328", "#7a7f87", "#e4e7eb"
COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, GREY, YELLOW)
COLOUR_MAP = "cividis"

PANEL = (4.2, 2.8)
MANY_MARKS = 500  # above this, pass rasterized=True so that a page stays small

_MODEL_COLOURS = {"exact": GREY, "white": ORANGE, "weber": BLUE, "mixed": GREEN}
_MODEL_COLOURS |= {"noise-free": GREY, "noisy": BLUE}
_SETTINGS: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.titlesize": "medium",
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "font.size": 9,
    "image.cmap": COLOUR_MAP,
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "svg.fonttype": "none",
    "svg.hashsalt": "weberfit",
    "text.usetex": False,
    "text.parse_math": True,  # which turns the \$ of `plain` back into $
}

_NO_LAYOUT: dict[Any, Any] = {"figure.autolayout": False, "figure.constrained_layout.use": False}

_P = ParamSpec("_P")
_R = TypeVar("_R")


@contextmanager
def style() -> Iterator[None]:
    """Draw in the house style, and restore the user's own settings afterwards."""
    with matplotlib.rc_context(_SETTINGS):
        yield


def styled(plot: Callable[_P, _R]) -> Callable[_P, _R]:
    """Decorate a plot function, so that it draws in the house style."""

    @wraps(plot)
    def draw(*arguments: _P.args, **keywords: _P.kwargs) -> _R:
        with style():
            return plot(*arguments, **keywords)

    return draw


@styled
def panels(count: int, columns: int = 2, size: tuple[float, float] = PANEL) -> list[Axes]:
    """Axes of `size` inches each, in reading order on one new figure."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure((size[0] * columns, size[1] * rows), layout="constrained")
    return [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


@contextmanager
def laid_out(ax: Axes) -> Iterator[Any]:
    """Yield these axes' figure to be saved. Each `savefig` would lay it out and draw it twice."""
    figure: Any = ax.figure
    engine = figure.get_layout_engine()
    with style(), matplotlib.rc_context(_NO_LAYOUT):
        if engine:
            engine.execute(figure)
        figure.set_layout_engine(None)
        try:
            yield figure
        finally:
            figure.set_layout_engine(engine)


def axes(ax: Axes | None = None, size: tuple[float, float] = PANEL) -> Axes:
    """The user's axes, or new ones on a figure of their own."""
    return panels(1, size=size)[0] if ax is None else ax


def rows_size(rows: int, each: float = 0.26) -> tuple[float, float]:
    """The size of a panel with this many labelled rows."""
    return 6, 0.8 + each * rows


def label_rows(ax: Axes, places: Any, labels: Sequence[str]) -> None:
    """Name the rows of a plot, from the top down."""
    ax.set_yticks(places, labels)
    ax.set_ylim(max(places) + 0.6, min(places) - 0.6)
    ax.tick_params(axis="y", length=0)


def spread_out(count: int, start: float = 0) -> np.ndarray:
    """Places in 0..1 that keep dots apart, the same on every run: steps of the golden ratio."""
    return (np.arange(count) * 0.618 + start) % 1


def lettered(axes: Sequence[Axes], *titles: str) -> None:
    """Title the panels of one figure A, B, C and so on."""
    for ax, letter, title in zip(axes, ascii_uppercase, titles, strict=False):
        ax.set_title(f"{letter}  {title}")


def one_legend_below(axes: Sequence[Axes]) -> None:
    """Replace the panels' legends with one for the whole figure."""
    entries: dict[str, Any] = {}
    for ax in axes:
        if (legend := ax.get_legend()) is not None:
            entries |= {
                label: handle for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
            }
            legend.remove()
    axes[0].figure.legend(entries.values(), entries, loc="outside lower center", ncols=len(entries))


def legend_above(ax: Axes) -> None:
    """A legend that covers no data, with each label once."""
    entries = {label: own for own, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
    ax.legend(entries.values(), entries, ncols=4, handletextpad=0.2, **place)


def plain(text: object, longest: int = 36) -> str:
    """Users' text as a label: never mathtext, never hidden from a legend, and not too long."""
    shown = re.sub(r"[\x00-\x1f\x7f\ufffe\uffff]", " ", str(text))
    if len(shown) > longest:
        shown = f"{shown[: longest - longest // 3 - 1]}…{shown[-(longest // 3) :]}"
    return re.sub("^_", " _", shown.replace("$", r"\$"))


def model_colours(models: Sequence[str]) -> list[str]:
    """A colour for each model; exact, white, weber and mixed always have their own."""
    taken = {_MODEL_COLOURS.get(name) for name in models}
    spare = [colour for colour in COLOURS if colour not in taken]
    others = [name for name in models if name not in _MODEL_COLOURS]
    return [_MODEL_COLOURS.get(name) or spare[others.index(name) % len(spare)] for name in models]
