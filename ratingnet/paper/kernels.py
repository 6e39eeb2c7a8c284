"""One step of an LSTM on a CPU. torch's own spends most of its time in tanh."""

import numpy as np

from plyscore.games.board.bitboards import lowest
from plyscore.games.jit import Array, float_kernel
from plyscore.ratingnet.paper.network import SLOPE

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


@float_kernel
def pool_squares(a: Array, b: Array, c: Array, d: Array, bias: Array, out: Array) -> None:
    slope, quarter = np.float32(SLOPE), np.float32(0.25)
    for at in range(len(out)):
        total = np.float32(0)
        for value in (a[at] + bias[at], b[at] + bias[at], c[at] + bias[at], d[at] + bias[at]):
            total += max(value, value * slope)
        out[at] = quarter * total


@float_kernel
def pool_boards(boards: Array, bias: Array, out: Array) -> None:
    """Both arrays are rows x columns x boards x filters."""
    for row in range(len(out)):
        upper, lower = boards[2 * row], boards[2 * row + 1]
        for column in range(len(out)):
            a, b, c, d = (
                upper[2 * column],
                upper[2 * column + 1],
                lower[2 * column],
                lower[2 * column + 1],
            )
            for at in range(len(a)):
                pool_squares(a[at], b[at], c[at], d[at], bias, out[row, column, at])


_LIMIT = np.float32(5.7)  # where the fraction below meets tanh best
_HALF = np.float32(0.5)
# The ninth convergent of Lambert's continued fraction, as polynomials in x squared.
_ABOVE = np.array([34459425, 4729725, 135135, 990, 1], np.float32)
_BELOW = np.array([34459425, 16216200, 945945, 13860, 45], np.float32)


@float_kernel
def _polynomial(terms: Array, x: np.float32) -> np.float32:
    return terms[0] + x * (terms[1] + x * (terms[2] + x * (terms[3] + x * terms[4])))


@float_kernel
def _tanh(x: np.float32) -> np.float32:
    """To within 0.00003."""
    x = min(max(x, -_LIMIT), _LIMIT)
    return x * _polynomial(_ABOVE, x * x) / _polynomial(_BELOW, x * x)


@float_kernel
def _sigmoid(x: np.float32) -> np.float32:
    return _HALF + _HALF * _tanh(_HALF * x)


@float_kernel
def _update(gates: Array, cell: Array, memory: Array) -> None:
    width = len(cell)
    admit, keep, news, show = gates, gates[width:], gates[2 * width :], gates[3 * width :]
    for at in range(width):
        cell[at] = _sigmoid(keep[at]) * cell[at] + _sigmoid(admit[at]) * _tanh(news[at])
    for at in range(width):
        memory[at] = _sigmoid(show[at]) * _tanh(cell[at])


@float_kernel
def advance(gates: Array, from_input: Array, bias: Array, cells: Array, memories: Array) -> None:
    """Update a row of `cells` and of `memories` for each row of `gates`, the memory's share."""
    for game in range(len(gates)):
        row, added = gates[game], from_input[game]
        for at in range(len(row)):
            row[at] += added[at] + bias[at]
        _update(row, cells[game], memories[game])
