"""Products for few games at a time, with units in the lanes and the sums in vector registers.

Matrices are float32, and `at` is a lane's first column.
"""

from typing import NamedTuple

import numpy as np

from weberfit.runtime.compiled.compiling import inlined, lean_kernel
from weberfit.runtime.compiled.lanes import WIDTH, Floats, floats, load, store

Triple = tuple[Floats, Floats, Floats]

_ROWS_IN_CACHE = 128

# Six lanes of sums leave just enough of AVX2's registers for their factors.
BAND = 6


class Span(NamedTuple):
    """The indices from `start` up to `stop`."""

    start: int
    stop: int


class Terms(NamedTuple):
    """What a product sums over: an even span, which comes again `repeats` times in all."""

    start: int
    stop: int
    repeats: int
    stride: int


@inlined
def _add_row(
    sums: tuple, factor: np.float32, matrix: np.ndarray, k: int, at: int, lanes: int
) -> tuple:
    a, b, c, d = sums
    a += factor * load(matrix, k, at)
    if lanes > 1:
        b += factor * load(matrix, k, at + WIDTH)
    if lanes > 2:
        c += factor * load(matrix, k, at + 2 * WIDTH)
    if lanes > 3:
        d += factor * load(matrix, k, at + 3 * WIDTH)
    return a, b, c, d


@inlined
def _tile(
    result: np.ndarray,
    to: int,
    vectors: np.ndarray,
    rows: Span,
    matrix: np.ndarray,
    terms: Terms,
    at: int,
    lanes: int,
) -> None:
    """`multiply` for up to four lanes of columns. Callers make `lanes` a constant."""
    for row in range(rows.start, rows.stop):
        # Two sums give the processor enough independent additions to hide their latency.
        even = odd = (floats(0), floats(0), floats(0), floats(0))
        for repeat in range(terms.repeats):
            for pair in range((terms.stop - terms.start) >> 1):
                k = terms.start + repeat * terms.stride + 2 * pair
                even = _add_row(even, vectors[np.uintp(row), np.uintp(k)], matrix, k, at, lanes)
                odd = _add_row(
                    odd, vectors[np.uintp(row), np.uintp(k + 1)], matrix, k + 1, at, lanes
                )
        target = to + row - rows.start
        store(even[0] + odd[0], result, target, at)
        if lanes > 1:
            store(even[1] + odd[1], result, target, at + WIDTH)
        if lanes > 2:
            store(even[2] + odd[2], result, target, at + 2 * WIDTH)
        if lanes > 3:
            store(even[3] + odd[3], result, target, at + 3 * WIDTH)


@lean_kernel
def multiply(
    result: np.ndarray,
    to: int,
    vectors: np.ndarray,
    rows: Span,
    matrix: np.ndarray,
    terms: Terms,
    columns: Span,
) -> None:
    """Write `vectors[rows, terms] @ matrix[terms, columns]` in `result`, from the row `to` on."""
    at = columns.start
    while at < columns.stop:
        left = (columns.stop - at) // WIDTH
        # Narrow tiles wait on their own sums, so the last ones are evened out.
        lanes = 3 if left in (5, 6, 9) else min(left, 4)
        if lanes == 4:
            _tile(result, to, vectors, rows, matrix, terms, at, 4)
        elif lanes == 3:
            _tile(result, to, vectors, rows, matrix, terms, at, 3)
        elif lanes == 2:
            _tile(result, to, vectors, rows, matrix, terms, at, 2)
        else:
            _tile(result, to, vectors, rows, matrix, terms, at, 1)
        at += lanes * WIDTH


@inlined
def _load_down(matrix: np.ndarray, row: int, at: int) -> Triple:
    return load(matrix, row, at), load(matrix, row + 1, at), load(matrix, row + 2, at)


@inlined
def _store_down(tile: Triple, matrix: np.ndarray, row: int, at: int) -> None:
    store(tile[0], matrix, row, at)
    store(tile[1], matrix, row + 1, at)
    store(tile[2], matrix, row + 2, at)


@inlined
def add_scaled(sums: Triple, factor: Floats, other: Triple) -> Triple:
    """`sums + factor * other`."""
    return sums[0] + factor * other[0], sums[1] + factor * other[1], sums[2] + factor * other[2]


@inlined
def _factors(matrix: np.ndarray, row: int, k: int) -> tuple[np.float32, np.float32, np.float32]:
    i, j = np.uintp(row), np.uintp(k)
    return matrix[i, j], matrix[i, j + np.uintp(1)], matrix[i, j + np.uintp(2)]


@lean_kernel
def add_outer_products(
    result: np.ndarray, left: np.ndarray, right: np.ndarray, sources: Span, columns: Span
) -> None:
    """`result[sources, columns] += left[:len(right), sources].T @ right[:, columns]`.

    The sources are taken in whole `BAND`s.
    """
    for start in range(0, len(right), _ROWS_IN_CACHE):
        stop = min(start + _ROWS_IN_CACHE, len(right))
        for at in range(columns.start, columns.stop, WIDTH):
            for k in range(sources.start, sources.stop, BAND):
                upper, lower = _load_down(result, k, at), _load_down(result, k + 3, at)
                for row in range(start, stop):
                    lanes = load(right, row, at)
                    upper = add_scaled(upper, lanes, _factors(left, row, k))
                    lower = add_scaled(lower, lanes, _factors(left, row, k + 3))
                _store_down(upper, result, k, at)
                _store_down(lower, result, k + 3, at)


@inlined
def clear(matrix: np.ndarray) -> None:
    """Fill a matrix of whole lanes with zeros."""
    for at in range(0, matrix.size, WIDTH):
        store(floats(0), matrix, 0, at)
