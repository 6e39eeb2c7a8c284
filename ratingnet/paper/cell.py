"""One step of an LSTM on a CPU. torch's own spends most of its time in tanh."""

import numpy as np

from games.jit import Array, float_kernel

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
