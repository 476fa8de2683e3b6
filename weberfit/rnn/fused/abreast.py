"""A network's step in 16 sequences abreast, one in each lane, so that no size wastes any.

In a row of activity, source or column k of the matrix has its 16 lanes at `k * WIDTH`.
"""

import numpy as np

from weberfit.rnn.draws import aligned_zeros
from weberfit.rnn.fused.cells import Activity, Cell, Place, fire
from weberfit.rnn.fused.matrix import Matrix, odd_lanes, packed
from weberfit.rnn.fused.tiles import MANY_REGISTERS, Span, Triple, add_scaled, span
from weberfit.rnn.settings import Settings
from weberfit.rnn.weights import Weights
from weberfit.runtime.compiled.compiling import inlined, lean_kernel
from weberfit.runtime.compiled.lanes import WIDTH, Floats, floats, load, store, total

# Products run over the edges in whole tiles, by up to this many columns.
OVERRUN = 5
# Without many registers, a tile of more than six lanes of sums would spill into memory.
TILE_SOURCES = 3 if MANY_REGISTERS else 2
_ROWS_IN_CACHE = 56


def matrix_of(weights: Weights, settings: Settings) -> Matrix:
    """The weights as `step` takes them."""
    return packed(weights, settings)


def lane_rows(rows: int, columns: int) -> np.ndarray:
    """Zeros with a lane for each column, and room for products to run over."""
    return aligned_zeros(rows, odd_lanes((columns + OVERRUN) * WIDTH))


def empty_activity(settings: Settings, rows: int) -> Activity:
    """Rows of zero activity and inputs, each with its constant 1."""
    units, sources = settings.units, settings.units + settings.inputs
    states = lane_rows(rows, sources + 1)
    states[:, sources * WIDTH : (sources + 1) * WIDTH] = 1
    memory = aligned_zeros(rows, units * WIDTH if settings.cell == "lstm" else 0)
    gates = lane_rows(rows, units if settings.cell == "elman" else 4 * units)
    return Activity(states, memory, gates, units * WIDTH, gates, units * WIDTH)


@inlined
def _add_pair(sums: tuple, lanes: Floats, weights: np.ndarray, k: int, column: int) -> tuple:
    row = np.uintp(k)
    first, second = weights[row, np.uintp(column)], weights[row, np.uintp(column + 1)]
    return sums[0] + first * lanes, sums[1] + second * lanes


@inlined
def _store_pair(sums: tuple, result: np.ndarray, row: int, column: int) -> None:
    store(sums[0], result, row, column * WIDTH)
    store(sums[1], result, row, (column + 1) * WIDTH)


@inlined
def _tile(
    result: np.ndarray,
    to: int,
    vectors: np.ndarray,
    row: int,
    weights: np.ndarray,
    sources: Span,
    column: int,
    size: int,
) -> None:
    """`multiply` for four, six or eight columns. Callers make `size` a constant."""
    a = b = c = d = (floats(0), floats(0))
    for k in range(sources.start, sources.stop):
        lanes = load(vectors, row, k * WIDTH)
        a = _add_pair(a, lanes, weights, k, column)
        b = _add_pair(b, lanes, weights, k, column + 2)
        if size >= 6:
            c = _add_pair(c, lanes, weights, k, column + 4)
        if size == 8:
            d = _add_pair(d, lanes, weights, k, column + 6)
    _store_pair(a, result, to, column)
    _store_pair(b, result, to, column + 2)
    if size >= 6:
        _store_pair(c, result, to, column + 4)
    if size == 8:
        _store_pair(d, result, to, column + 6)


@lean_kernel
def multiply(
    result: np.ndarray,
    to: int,
    vectors: np.ndarray,
    row: int,
    weights: np.ndarray,
    sources: Span,
    columns: Span,
) -> None:
    """`result[to, columns] = vectors[row, sources] @ weights[sources, columns]`, in each lane."""
    column = columns.start
    while column < columns.stop:
        left = columns.stop - column
        if not MANY_REGISTERS and (left <= 4 or 6 < left <= 8):
            _tile(result, to, vectors, row, weights, sources, column, np.intp(4))
            column += 4
        elif not MANY_REGISTERS or left <= 6 or 8 < left <= 12:
            _tile(result, to, vectors, row, weights, sources, column, np.intp(6))
            column += 6
        else:
            _tile(result, to, vectors, row, weights, sources, column, np.intp(8))
            column += 8


@inlined
def _three(rows: np.ndarray, at: int) -> Triple:
    return load(rows, 0, at), load(rows, 0, at + WIDTH), load(rows, 0, at + 2 * WIDTH)


@inlined
def _add_totals(sums: Triple, result: np.ndarray, row: int, column: int) -> None:
    own = np.uintp(row)
    result[own, np.uintp(column)] += total(sums[0])
    result[own, np.uintp(column + 1)] += total(sums[1])
    result[own, np.uintp(column + 2)] += total(sums[2])


@inlined
def _add_tile(
    result: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    rows: Span,
    k: int,
    column: int,
    size: int,
) -> None:
    """`add_outer_products` for `TILE_SOURCES` sources and `size` columns, a constant 3 or 6."""
    a = b = c = d = e = f = (floats(0), floats(0), floats(0))
    i, j = rows.start * left.shape[1] + k * WIDTH, rows.start * right.shape[1] + column * WIDTH
    # Unlike a counted loop, this one is not unrolled, which would spill the sums.
    while i < rows.stop * left.shape[1]:
        (x, y, z), lanes = _three(left, i), _three(right, j)
        a, b = add_scaled(a, x, lanes), add_scaled(b, y, lanes)
        if TILE_SOURCES == 3:
            c = add_scaled(c, z, lanes)
        if size == 6:
            lanes = _three(right, j + 3 * WIDTH)
            d, e, f = add_scaled(d, x, lanes), add_scaled(e, y, lanes), add_scaled(f, z, lanes)
        i, j = i + left.shape[1], j + right.shape[1]
    _add_totals(a, result, k, column)
    _add_totals(b, result, k + 1, column)
    if TILE_SOURCES == 3:
        _add_totals(c, result, k + 2, column)
    if size == 6:
        _add_totals(d, result, k, column + 3)
        _add_totals(e, result, k + 1, column + 3)
        _add_totals(f, result, k + 2, column + 3)


@lean_kernel
def add_outer_products(
    result: np.ndarray, left: np.ndarray, right: np.ndarray, sources: Span, columns: Span
) -> None:
    """`result[sources, columns] += left[:, sources].T @ right[:, columns]`, summed over the lanes.

    It takes the rows that `right` has, `TILE_SOURCES` sources at a time, and columns in threes.
    """
    for start in range(0, len(right), _ROWS_IN_CACHE):
        rows = Span(start, min(start + _ROWS_IN_CACHE, len(right)))
        for column in range(columns.start, columns.stop, 6 if MANY_REGISTERS else 3):
            for k in range(sources.start, sources.stop, TILE_SOURCES):
                if MANY_REGISTERS and column + 3 < columns.stop:
                    _add_tile(result, left, right, rows, k, column, np.intp(6))
                else:
                    _add_tile(result, left, right, rows, k, column, np.intp(3))


@inlined
def step(
    cell: Cell, matrix: Matrix, activity: Activity, noise: np.ndarray, row: int, next_row: int
) -> None:
    """From a row's state and inputs, write the next state in another. `noise` has a lane a unit."""
    drives, states, weights = activity.drives, activity.states, matrix.values
    sources, driven = matrix.units + matrix.inputs + 1, matrix.gates * matrix.units
    multiply(drives, row, states, row, weights, span(0, sources), span(0, driven))
    if matrix.blocks > matrix.gates:
        last = span(driven, driven + matrix.units)
        multiply(drives, row, states, row, weights, span(matrix.units, sources), last)
    for at in range(0, activity.width, WIDTH):
        _, noisy = fire(cell, activity, load(noise, at), Place(row, next_row, at, 0))
        store(noisy, states, next_row, at)


@inlined
def logit(matrix: Matrix, activity: Activity, row: int, arm: int) -> Floats:
    """An arm's logit, from a row's state."""
    result = floats(0)
    for unit in range(matrix.units):
        weight = matrix.values[np.uintp(matrix.output + arm), np.uintp(unit)]
        result += weight * load(activity.states, row, unit * WIDTH)
    return result
