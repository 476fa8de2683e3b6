"""Weights as named arrays, and the built-in network's before training."""

from collections.abc import Sequence

import numpy as np

Weights = dict[str, np.ndarray]


def initial_weights(inputs: int, units: int, rng: np.random.Generator) -> Weights:
    """Xavier-uniform W and U, no bias, and output columns of norm 0.01."""

    def xavier(rows: int) -> np.ndarray:
        return rng.uniform(-1, 1, (rows, units)) * np.sqrt(6 / (rows + units))

    output = rng.standard_normal((units, 2))
    weights = {
        "recurrent": xavier(units),
        "input": xavier(inputs),
        "bias": np.zeros(units),
        "output": 0.01 * output / np.linalg.norm(output, axis=0),
    }
    return {name: value.astype(np.float32) for name, value in weights.items()}


def member(population: Weights, place: int) -> Weights:
    """One agent's share of a population's weights."""
    return {name: stack[place] for name, stack in population.items()}


def stacked(each: Sequence[Weights]) -> Weights:
    """Several agents' weights, with the agents along the first axis."""
    return {name: np.stack([weights[name] for weights in each]) for name in each[0]}
