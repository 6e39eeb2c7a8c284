"""A convolution's bias, activation and 2x2 mean, in one pass on a CPU."""

import numpy as np

from games.jit import Array, float_kernel
from ratingnet.paper.network import SLOPE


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
