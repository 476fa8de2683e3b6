"""Products for few games at a time, with units in the lanes and the sums in vector registers.

Matrices are float32, and `at` is a lane's first column.
"""

from typing import NamedTuple

import numpy as np
from numba.core.codegen import get_host_cpu_features

from weberfit.runtime.compiled.compiling import inlined, lean_kernel
from weberfit.runtime.compiled.lanes import WIDTH, Floats, floats, load, store

Triple = tuple[Floats, Floats, Floats]

_ROWS_IN_CACHE = 128
# The lanes in the next tile, by how many are left.
_FIRST_TILE = np.array([0, 1, 2, 3, 4, 3, 6, 4, 8, 6, 6, 8, 8, 6, 8])

# Six lanes of sums leave just enough of AVX2's registers for their factors.
BAND = 6
MANY_REGISTERS = "+avx512f" in get_host_cpu_features()


class Span(NamedTuple):
    """The indices from `start` up to `stop`."""

    start: int
    stop: int


class Product(NamedTuple):
    """`vectors[row] @ matrix`, to be written in `result[to]`."""

    result: np.ndarray
    to: int
    vectors: np.ndarray
    row: int
    matrix: np.ndarray


class Terms(NamedTuple):
    """What a product sums over: an even number of indices, from `start` on."""

    start: int
    length: int
    # -1 takes the matrix from its end. Successive products take turns, so that each starts on
    # the part of a large matrix that the last one left in the cache.
    direction: int


@inlined
def span(start: int, stop: int) -> Span:
    """A `Span` of one type, whether or not its ends are constants."""
    return Span(np.intp(start), np.intp(stop))  # type: ignore[arg-type]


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
def _store_row(sums: tuple, result: np.ndarray, row: int, at: int, lanes: int) -> None:
    store(sums[0], result, row, at)
    if lanes > 1:
        store(sums[1], result, row, at + WIDTH)
    if lanes > 2:
        store(sums[2], result, row, at + 2 * WIDTH)
    if lanes > 3:
        store(sums[3], result, row, at + 3 * WIDTH)


@inlined
def _tile(product: Product, terms: Terms, at: int, lanes: int, double: bool) -> None:
    """`multiply` for these lanes of columns, or for twice as many. `lanes` is a constant.

    Two sets of sums give the processor enough independent additions to hide their latency. They
    take the two halves of a double tile, or else the even and the odd terms.
    """
    result, to, vectors, row, matrix = product
    down, right = (0, lanes * WIDTH) if double else (1, 0)
    k = terms.start if terms.direction > 0 else terms.start + terms.length - 1 - down
    a = b = (floats(0), floats(0), floats(0), floats(0))
    # Unlike a counted loop, this one is not unrolled, which would cost more than it saves.
    while terms.start <= k < terms.start + terms.length:
        a = _add_row(a, vectors[np.uintp(row), np.uintp(k)], matrix, k, at, lanes)
        factor = vectors[np.uintp(row), np.uintp(k + down)]
        b = _add_row(b, factor, matrix, k + down, at + right, lanes)
        k += terms.direction << down
    if double:
        _store_row(b, result, to, at + right, lanes)
    else:
        a = a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]
    _store_row(a, result, to, at, lanes)


@inlined
def multiply(product: Product, terms: Terms, columns: Span) -> None:
    """Write these columns of a product."""
    left = (columns.stop - columns.start) // WIDTH
    while left > 0:
        # Narrow tiles wait on their own sums, so the last ones are evened out.
        size = _FIRST_TILE[min(left, len(_FIRST_TILE) - 1)]
        at, double = columns.stop - left * WIDTH, size > 4
        if terms.direction < 0:
            at = columns.start + (left - size) * WIDTH
        if size == 4 or size == 8:
            _tile(product, terms, at, np.intp(4), double)
        elif size == 3 or size == 6:
            _tile(product, terms, at, np.intp(3), double)
        elif size == 2:
            _tile(product, terms, at, np.intp(2), double)
        else:
            _tile(product, terms, at, np.intp(1), double)
        left -= size


@inlined
def add_scaled(sums: Triple, factor: Floats, other: Triple) -> Triple:
    """`sums + factor * other`."""
    return sums[0] + factor * other[0], sums[1] + factor * other[1], sums[2] + factor * other[2]


@inlined
def _add_down(sums: Triple, matrix: np.ndarray, row: int, at: int) -> None:
    store(load(matrix, row, at) + sums[0], matrix, row, at)
    store(load(matrix, row + 1, at) + sums[1], matrix, row + 1, at)
    store(load(matrix, row + 2, at) + sums[2], matrix, row + 2, at)


@inlined
def _factors(matrix: np.ndarray, row: int, k: int) -> tuple[np.float32, np.float32, np.float32]:
    i, j = np.uintp(row), np.uintp(k)
    return matrix[i, j], matrix[i, j + np.uintp(1)], matrix[i, j + np.uintp(2)]


@inlined
def _add_band(
    result: np.ndarray, left: np.ndarray, right: np.ndarray, rows: Span, k: int, at: int, lanes: int
) -> None:
    """`add_outer_products` for a band and one or two lanes. Callers make `lanes` a constant."""
    a = b = c = d = (floats(0), floats(0), floats(0))
    for row in range(rows.start, rows.stop):
        upper, lower, first = (
            _factors(left, row, k),
            _factors(left, row, k + 3),
            load(right, row, at),
        )
        a, b = add_scaled(a, first, upper), add_scaled(b, first, lower)
        if lanes > 1:
            second = load(right, row, at + WIDTH)
            c, d = add_scaled(c, second, upper), add_scaled(d, second, lower)
    _add_down(a, result, k, at)
    _add_down(b, result, k + 3, at)
    if lanes > 1:
        _add_down(c, result, k, at + WIDTH)
        _add_down(d, result, k + 3, at + WIDTH)


@lean_kernel
def add_outer_products(
    result: np.ndarray, left: np.ndarray, right: np.ndarray, sources: Span, columns: Span
) -> None:
    """`result[sources, columns] += left[:len(right), sources].T @ right[:, columns]`.

    The sources are taken in whole `BAND`s.
    """
    for start in range(0, len(right), _ROWS_IN_CACHE):
        rows = Span(start, min(start + _ROWS_IN_CACHE, len(right)))
        for at in range(columns.start, columns.stop, 2 * WIDTH if MANY_REGISTERS else WIDTH):
            for k in range(sources.start, sources.stop, BAND):
                if MANY_REGISTERS and at + WIDTH < columns.stop:
                    _add_band(result, left, right, rows, k, at, np.intp(2))
                else:
                    _add_band(result, left, right, rows, k, at, np.intp(1))


@inlined
def clear(matrix: np.ndarray) -> None:
    """Fill a matrix of whole lanes with zeros."""
    for at in range(0, matrix.size, WIDTH):
        store(floats(0), matrix, 0, at)
