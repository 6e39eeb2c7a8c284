"""The first convolution on a CPU. Its input is at most 32 ones, so it is a sum of table rows."""

import numpy as np

from games.bitboards import lowest
from games.jit import Array, float_kernel
from ratingnet.paper.pooling import pool_squares

FILTERS = 32
_ROW = 10 * FILTERS  # the board has a margin, so that no square is a special case
_REACH = 3 * FILTERS


@float_kernel
def _add(total: Array, values: Array) -> None:
    for index in range(_REACH):
        total[index] += values[index]


@float_kernel
def _convolve(pieces: Array, stamps: Array, total: Array) -> None:
    for index in range(len(total)):
        total[index] = 0
    for plane in range(12):
        squares = pieces[plane]
        while squares:
            square = lowest(squares)
            squares &= squares - 1
            corner = (7 - square // 8) * _ROW + square % 8 * FILTERS
            for row in range(3):
                _add(total[corner + row * _ROW :], stamps[plane, row])


@float_kernel
def _write_boards(pieces: Array, stamps: Array, bias: Array, total: Array, out: Array) -> None:
    for board in range(len(pieces)):
        _convolve(pieces[board], stamps, total)
        for row in range(4):
            for column in range(4):
                at = (2 * row + 1) * _ROW + (2 * column + 1) * FILTERS
                upper, lower, pooled = total[at:], total[at + _ROW :], out[row, column, board]
                pool_squares(upper, upper[FILTERS:], lower, lower[FILTERS:], bias, pooled)


class FirstStage:
    """Convolution, activation and pooling. It gives rows x columns x boards x filters."""

    def __init__(self, weight: Array, bias: Array) -> None:
        stamps = np.ascontiguousarray(weight[:, :, ::-1, ::-1].transpose(1, 2, 3, 0))
        self._stamps, self._bias = stamps.reshape(12, 3, _REACH), bias

    def __call__(self, pieces: Array) -> Array:
        out = np.empty((4, 4, len(pieces), FILTERS), np.float32)
        _write_boards(pieces, self._stamps, self._bias, np.empty(10 * _ROW, np.float32), out)
        return out
