"""CPU kernels for the paper's network: the first convolution, downsampling and the LSTM step.

The first convolution visits only occupied squares. The LSTM approximates tanh, in which torch's own
spends most of its time.
"""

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
def _convolve(pieces: Array, taps: Array, total: Array) -> None:
    for index in range(len(total)):
        total[index] = 0
    for plane in range(12):
        squares = pieces[plane]
        while squares:
            square = lowest(squares)
            squares &= squares - 1
            corner = (7 - square // 8) * _ROW + square % 8 * FILTERS
            for row in range(3):
                _add(total[corner + row * _ROW :], taps[plane, row])


@float_kernel
def _write_boards(pieces: Array, taps: Array, bias: Array, total: Array, out: Array) -> None:
    for board in range(len(pieces)):
        _convolve(pieces[board], taps, total)
        for row in range(4):
            for column in range(4):
                at = (2 * row + 1) * _ROW + (2 * column + 1) * FILTERS
                upper, lower, averaged = total[at:], total[at + _ROW :], out[row, column, board]
                _activate_and_average(
                    upper, upper[FILTERS:], lower, lower[FILTERS:], bias, averaged
                )


class FirstStage:
    """The first convolution, its activation and its 2x2 average.

    The result is rows x columns x boards x filters.
    """

    def __init__(self, weight: Array, bias: Array) -> None:
        taps = np.ascontiguousarray(weight[:, :, ::-1, ::-1].transpose(1, 2, 3, 0))
        self._taps, self._bias = taps.reshape(12, 3, _REACH), bias

    def __call__(self, pieces: Array) -> Array:
        out = np.empty((4, 4, len(pieces), FILTERS), np.float32)
        _write_boards(pieces, self._taps, self._bias, np.empty(10 * _ROW, np.float32), out)
        return out


@float_kernel
def _activate_and_average(a: Array, b: Array, c: Array, d: Array, bias: Array, out: Array) -> None:
    slope, quarter = np.float32(SLOPE), np.float32(0.25)
    for at in range(len(out)):
        total = np.float32(0)
        for value in (a[at] + bias[at], b[at] + bias[at], c[at] + bias[at], d[at] + bias[at]):
            total += max(value, value * slope)
        out[at] = quarter * total


@float_kernel
def downsample_boards(boards: Array, bias: Array, out: Array) -> None:
    """Activate the boards, and average each 2x2 block of squares into `out`.

    Both arrays are rows x columns x boards x filters.
    """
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
                _activate_and_average(a[at], b[at], c[at], d[at], bias, out[row, column, at])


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
    """Return tanh(x) to within 0.00003."""
    x = min(max(x, -_LIMIT), _LIMIT)
    return x * _polynomial(_ABOVE, x * x) / _polynomial(_BELOW, x * x)


@float_kernel
def _sigmoid(x: np.float32) -> np.float32:
    return _HALF + _HALF * _tanh(_HALF * x)


@float_kernel
def _update(gates: Array, cell: Array, hidden: Array) -> None:
    width = len(cell)
    input_gate, forget_gate, candidate, output_gate = (
        gates,
        gates[width:],
        gates[2 * width :],
        gates[3 * width :],
    )
    for at in range(width):
        cell[at] = _sigmoid(forget_gate[at]) * cell[at] + _sigmoid(input_gate[at]) * _tanh(
            candidate[at]
        )
    for at in range(width):
        hidden[at] = _sigmoid(output_gate[at]) * _tanh(cell[at])


@float_kernel
def lstm_step(gates: Array, from_input: Array, bias: Array, cells: Array, hiddens: Array) -> None:
    """Advance each game's row of `cells` and `hiddens` by one ply.

    `gates` holds the recurrent part of each game's gates, and is overwritten.
    """
    for game in range(len(gates)):
        row, added = gates[game], from_input[game]
        for at in range(len(row)):
            row[at] += added[at] + bias[at]
        _update(row, cells[game], hiddens[game])
