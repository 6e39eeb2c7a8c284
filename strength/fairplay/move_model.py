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


@float_kernel
def _add_rows(hidden: Array, labels: Array, table: Array) -> None:
    for move in range(len(hidden)):
        for label in labels[move]:
            for unit in range(hidden.shape[1]):
                hidden[move, unit] += table[label, unit]


class Network(NamedTuple):
    read: Array
    read_bias: Array
    labels: Array
    write: Array
    write_bias: Array

    def __call__(self, inputs: Inputs) -> Array:
        hidden = inputs.numbers @ self.read + self.read_bias
        _add_rows(hidden, inputs.labels, self.labels)
        return np.maximum(hidden, 0, out=hidden) @ self.write + self.write_bias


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
