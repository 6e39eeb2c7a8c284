"""Kernels that each do the work of several torch operations in one pass over memory.

Arrays of uint16 hold bfloat16, which numpy lacks. All others hold float32.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from plyscore.games.jit import Array, float_kernel

PRIOR_MOVES = 6  # a running mean starts with this many zeros, so that early moves count less
LABELS_OF_A_PLY = 6
_ZERO = np.float32(0)


def _get(value: Any) -> Any:
    """Return an element of either kind of array as a float32."""
    raise TypeError("only kernels can call this")


def _put(row: Array, at: int, value: Any) -> None:
    raise TypeError("only kernels can call this")


@overload(_get, inline="always")
def _get_for(value):  # type: ignore[no-untyped-def]
    if value == types.uint16:
        return lambda value: np.uint32(np.uint32(value) << np.uint32(16)).view(np.float32)
    return lambda value: np.float32(value)


@overload(_put, inline="always")
def _put_for(row, at, value):  # type: ignore[no-untyped-def]
    def as_it_is(row, at, value):  # type: ignore[no-untyped-def]
        row[at] = value

    def rounded(row, at, value):  # type: ignore[no-untyped-def]
        bits = np.uint32(np.float32(value).view(np.uint32) + np.uint32(0x8000))
        row[at] = np.uint16(bits >> np.uint32(16))

    return rounded if row.dtype == types.uint16 else as_it_is


@float_kernel
def write_inputs(numbers: Array, centre: Array, features: Array, out: Array) -> None:
    """Write each ply's centred numbers and then its features, which have a column for each ply."""
    for ply in range(len(out)):
        given, row, rest = numbers[ply], out[ply], out[ply][len(centre) :]
        for at in range(len(centre)):
            _put(row, at, _get(given[at]) - _get(centre[at]))
        for at in range(len(features)):
            _put(rest, at, features[at, ply])


@float_kernel
def add_rows_and_activate(values: Array, bias: Array, labels: Array, table: Array) -> None:
    for ply in range(len(values)):
        row, named = values[ply], labels[ply]
        a, b, c = table[named[0]], table[named[1]], table[named[2]]
        d, e, f = table[named[3]], table[named[4]], table[named[5]]
        for at in range(len(row)):
            total = _get(row[at]) + _get(bias[at]) + _get(a[at]) + _get(b[at]) + _get(c[at])
            _put(row, at, max(total + _get(d[at]) + _get(e[at]) + _get(f[at]), _ZERO))


@float_kernel
def activate_and_add(values: Array, bias: Array, others: Array) -> None:
    for ply in range(len(values)):
        row, other = values[ply], others[ply]
        for at in range(len(row)):
            _put(row, at, max(_get(row[at]) + _get(bias[at]), _ZERO) + _get(other[at]))


@float_kernel
def _write_mean(earlier: Array, embedding: Array, moves: int, out: Array) -> None:
    share = np.float32(1 / (moves + PRIOR_MOVES))
    for at in range(len(out)):
        out[at] = earlier[at] + share * (max(_get(embedding[at]), _ZERO) - earlier[at])


@float_kernel
def write_running_means(embeddings: Array, out: Array) -> None:
    """Write each colour's running mean. Each game's row of `out` starts with two plies of zeros."""
    for game in range(len(embeddings)):
        means = out[game]
        means[:2] = 0
        for ply in range(embeddings.shape[1]):
            _write_mean(means[ply], embeddings[game, ply], ply // 2 + 1, means[ply + 2])


@float_kernel
def _write_evidence(player: Array, opponent: Array, bias: Array, weight: Array, out: Array) -> None:
    as_opponent, (a, b, c, d) = opponent[len(bias) :], (weight[0], weight[1], weight[2], weight[3])
    first = second = third = fourth = _ZERO
    for at in range(len(bias)):
        view = max(player[at] + as_opponent[at] + bias[at], _ZERO)
        first, second = first + view * a[at], second + view * b[at]
        third, fourth = third + view * c[at], fourth + view * d[at]
    out[0], out[1], out[2], out[3] = first, second, third, fourth


@float_kernel
def write_evidence(roles: Array, bias: Array, weight: Array, out: Array) -> None:
    for game in range(len(out)):
        for ply in range(out.shape[1]):
            mover, other = roles[game, ply + 2], roles[game, ply + 1]
            _write_evidence(mover, other, bias, weight, out[game, ply, ply % 2])
            _write_evidence(other, mover, bias, weight, out[game, ply, 1 - ply % 2])
