"""CPU kernels for the step after a convolution: the bias, the leaky ReLU and the 2x2 average."""

import numpy as np

from plyscore.games.jit import Array, float_kernel
from plyscore.ratingnet.paper.network import SLOPE

# These are float32, because a plain number would make a kernel compute in float64.
_SLOPE = np.float32(SLOPE)
_QUARTER = np.float32(0.25)


@float_kernel
def _leaky_relu(value: np.float32) -> np.float32:
    return max(value, value * _SLOPE)


@float_kernel
def pool_block(
    upper_left: Array,
    upper_right: Array,
    lower_left: Array,
    lower_right: Array,
    bias: Array,
    out: Array,
) -> None:
    """Write the mean of four squares' activated values, for each channel of `out`."""
    for channel in range(len(out)):
        values = (
            upper_left[channel] + bias[channel],
            upper_right[channel] + bias[channel],
            lower_left[channel] + bias[channel],
            lower_right[channel] + bias[channel],
        )
        total = np.float32(0)
        for value in values:
            total += _leaky_relu(value)
        out[channel] = _QUARTER * total


@float_kernel
def pool_boards(boards: Array, bias: Array, out: Array) -> None:
    """Activate the boards, and average each 2x2 block of squares into `out`.

    Both arrays are rows x columns x boards x channels.
    """
    side = len(out)
    for row in range(side):
        for column in range(side):
            upper_left = boards[2 * row, 2 * column]
            upper_right = boards[2 * row, 2 * column + 1]
            lower_left = boards[2 * row + 1, 2 * column]
            lower_right = boards[2 * row + 1, 2 * column + 1]
            for board in range(len(upper_left)):
                pool_block(
                    upper_left[board],
                    upper_right[board],
                    lower_left[board],
                    lower_right[board],
                    bias,
                    out[row, column, board],
                )
