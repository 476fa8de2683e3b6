"""Weights as named arrays, and the built-in network's before training."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from weberfit.rnn.settings import GATES

Weights = dict[str, np.ndarray]


def initial_weights(
    inputs: int, units: int, rng: np.random.Generator, cell: str = "elman", arms: int = 2
) -> Weights:
    """Xavier-uniform W and U for each gate, and output columns of norm 0.01.

    The only bias is 1, on a gate that keeps the past.
    """
    gates = GATES[cell]

    def xavier(rows: int) -> np.ndarray:
        return rng.uniform(-1, 1, (rows, len(gates) * units)) * np.sqrt(6 / (rows + units))

    output = rng.standard_normal((units, arms))
    weights = {
        "recurrent": xavier(units),
        "input": xavier(inputs),
        "bias": np.repeat([gate == "keep" for gate in gates], units),
        "output": 0.01 * output / np.linalg.norm(output, axis=0),
    }
    return {name: value.astype(np.float32) for name, value in weights.items()}


def weights_at(stacks: Weights, place: int) -> Weights:
    """The weights of the agent at this place in the stacks."""
    return {name: stack[place] for name, stack in stacks.items()}


def stacked(agents: Sequence[Weights]) -> Weights:
    """Several agents' weights, with the agents along the first axis."""
    return {name: np.stack([weights[name] for weights in agents]) for name in agents[0]}


def shapes_of(arrays: Mapping[str, Any]) -> dict[str, tuple[int, ...]]:
    """The shapes of arrays or tensors, by name."""
    return {name: tuple(array.shape) for name, array in arrays.items()}


def built_in_shapes(
    inputs: int, units: int, cell: str = "elman", arms: int = 2
) -> dict[str, tuple[int, ...]]:
    """The shapes of a built-in network's weights."""
    columns = len(GATES[cell]) * units
    return {
        "recurrent": (units, columns),
        "input": (inputs, columns),
        "bias": (columns,),
        "output": (units, arms),
    }
