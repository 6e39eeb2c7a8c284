"""The move model: how hard each position is for an honest player, and what engine moves look like.

It is two networks with one hidden layer each, which `move_training` fits.
"""

import hashlib
from functools import cache
from importlib.resources import files
from typing import NamedTuple, Self

import numpy as np
import safetensors.numpy

from plyscore.games.jit import Array, float_kernel
from plyscore.strength.fairplay.move_inputs import Inputs

WEIGHTS_FILE = "move-model.safetensors"


class Network(NamedTuple):
    """One hidden layer of rectified units. It reads numbers, and adds each label's embedding."""

    read: Array
    read_bias: Array
    labels: Array
    write: Array
    write_bias: Array

    def __call__(self, inputs: Inputs) -> Array:
        outputs = np.empty((len(inputs.labels), len(self.write_bias)), np.float32)
        by_output = np.ascontiguousarray(self.write.T)
        places = np.empty(len(self.read), np.int64)
        hidden = np.empty_like(self.read_bias)
        _forward(self, by_output, inputs, places, hidden, outputs)
        return outputs


@float_kernel
def _add_row(factor: float, row: Array, hidden: Array) -> None:
    for unit in range(len(hidden)):
        hidden[unit] += np.float32(factor) * row[unit]


@float_kernel
def _add_product(numbers: Array, weights: Array, places: Array, hidden: Array) -> None:
    """Add `numbers @ weights` to the hidden units. Most numbers are 0, and are skipped."""
    # The other numbers' places are listed first, as a branch for each would often be mispredicted.
    count = 0
    for place in range(len(numbers)):
        places[count] = place
        count += numbers[place] != 0
    # Four rows at a time read and write the hidden units a quarter as often.
    leftover = count % 4
    for at in range(leftover, count, 4):
        i, j, k, m = places[at], places[at + 1], places[at + 2], places[at + 3]
        a, b, c, d = numbers[i], numbers[j], numbers[k], numbers[m]
        for unit in range(len(hidden)):
            first_two = a * weights[i, unit] + b * weights[j, unit]
            hidden[unit] += first_two + c * weights[k, unit] + d * weights[m, unit]
    for place in places[:leftover]:
        _add_row(numbers[place], weights[place], hidden)


@float_kernel
def _forward(
    network: Network, by_output: Array, inputs: Inputs, places: Array, hidden: Array, outputs: Array
) -> None:
    """Write the outputs of each move. `places` and `hidden` are buffers to work in."""
    of_the_context = network.read[inputs.facts.shape[1] :]
    for move in range(len(outputs)):
        for unit in range(len(hidden)):
            hidden[unit] = network.read_bias[unit]
        _add_product(inputs.facts[move], network.read, places, hidden)
        _add_product(inputs.context[move], of_the_context, places, hidden)
        for label in inputs.labels[move]:
            _add_row(1, network.labels[label], hidden)
        for output in range(len(by_output)):
            total = network.write_bias[output]
            for unit in range(len(hidden)):
                total += max(hidden[unit], np.float32(0)) * by_output[output, unit]
            outputs[move, output] = total


class MoveModel(NamedTuple):
    difficulty: Network  # the log odds of each outcome of an honest player's move
    style: Network  # the log odds that a move is an engine's and not a person's
    version: str

    @classmethod
    def read(cls, data: bytes) -> Self:
        arrays = safetensors.numpy.load(data)
        difficulty, style = (
            Network._make(arrays[f"{name}.{part}"].astype(np.float32) for part in Network._fields)
            for name in ("difficulty", "style")
        )
        return cls(difficulty, style, hashlib.sha256(data).hexdigest()[:16])


@cache
def move_model() -> MoveModel:
    return MoveModel.read((files(__package__) / WEIGHTS_FILE).read_bytes())
