"""All of an agent's weights in one matrix, as the kernels hold them.

Its rows are the sources of a drive: the units, the inputs and a constant 1. After some padding, a
row for each arm holds the output weights. Its columns are the blocks of `cells.Activity.drives`.
"""

from typing import NamedTuple

import numpy as np

from weberfit.rnn.draws import aligned_zeros, padded
from weberfit.rnn.fused.tiles import BAND
from weberfit.rnn.settings import GATES, Settings
from weberfit.rnn.weights import Weights
from weberfit.runtime.compiled.compiling import inlined
from weberfit.runtime.compiled.lanes import WIDTH


class Matrix(NamedTuple):
    """The weights, and where they lie."""

    values: np.ndarray  # float32
    units: int
    inputs: int
    arms: int
    gates: int  # the leading blocks, of a column a unit, which the units drive
    blocks: int  # a GRU has one more, for what drives its new value past the reset gate
    output: int  # the row of arm 0


def packed(weights: Weights, settings: Settings) -> Matrix:
    """The matrix of these weights."""
    gates = len(GATES[settings.cell])
    blocks = gates + (settings.cell == "gru")
    output = padded(settings.units + settings.inputs + 1, BAND)
    # Products run over the edges in whole tiles.
    values = aligned_zeros(output + settings.arms + 2, odd_lanes(blocks * settings.units + 7))
    sizes = settings.units, settings.inputs, settings.arms
    matrix = Matrix(values, *sizes, gates, blocks, output)
    for name, place in _places(matrix).items():
        values[place] = weights[name]
    return matrix


def unpacked(matrix: Matrix, values: np.ndarray) -> Weights:
    """The named parts of an array that is laid out like the matrix."""
    return {name: np.ascontiguousarray(values[place]) for name, place in _places(matrix).items()}


def trained_places(matrix: Matrix) -> np.ndarray:
    """An array like the matrix, with 1 for each weight and 0 for the padding."""
    mask = aligned_zeros(*matrix.values.shape)
    for place in _places(matrix).values():
        mask[place] = 1
    return mask


def odd_lanes(columns: int) -> int:
    """A row length that holds these columns. An odd number of cache lines in a row keeps the
    rows of a column from evicting each other."""
    return WIDTH * (-(-columns // WIDTH) | 1)


@inlined
def transpose(result: np.ndarray, matrix: Matrix) -> None:
    """Write the transpose of the recurrent weights."""
    for target in range(np.uintp(matrix.gates * matrix.units)):
        for source in range(np.uintp(matrix.units)):
            result[target, source] = matrix.values[source, target]


def _places(matrix: Matrix) -> dict[str, tuple]:
    units, sources = np.arange(matrix.units), matrix.units + matrix.inputs
    by_block = np.arange(matrix.blocks)[:, None] * matrix.units + units
    inner = by_block[: matrix.gates].ravel()
    outer = by_block[[*range(matrix.gates - 1), -1]].ravel()
    return {
        "recurrent": (slice(matrix.units), inner),
        "input": (slice(matrix.units, sources), outer),
        "bias": (sources, outer),
        "output": (matrix.output + np.arange(matrix.arms), units[:, None]),
    }
