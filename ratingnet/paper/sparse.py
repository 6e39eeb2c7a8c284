"""The first convolution of the paper's network on a CPU, which visits only occupied squares.

Its input is 0 nearly everywhere, and 1 where a piece stands. So each piece simply adds its plane's
3x3 weights, mirrored, to the nine squares around it.

The sums are one flat array of rows x columns x filters, with the eighth rank first. The board has a
margin of one square all round, so that no square is a special case.
"""

import numpy as np
from torch import nn

from plyscore.games.board.bitboards import lowest
from plyscore.games.jit import Array, float_kernel
from plyscore.ratingnet.paper.network import FIRST_FILTERS, PLANES
from plyscore.ratingnet.paper.pooling import pool_block

_SIDE_WITH_MARGINS = 10
_POOLED_SIDE = 4
# These are lengths in the flat array of sums.
_ONE_SQUARE = FIRST_FILTERS
_THREE_SQUARES = 3 * _ONE_SQUARE
_ONE_ROW = _SIDE_WITH_MARGINS * _ONE_SQUARE


@float_kernel
def _add_to_three_squares(sums: Array, weights: Array) -> None:
    for index in range(_THREE_SQUARES):
        sums[index] += weights[index]


@float_kernel
def _convolve(bitboards: Array, weights: Array, sums: Array) -> None:
    """Write the sums for one position, which has a bitboard for each plane."""
    for index in range(len(sums)):
        sums[index] = 0
    for plane in range(PLANES):
        squares = bitboards[plane]
        while squares:
            square = lowest(squares)
            squares &= squares - 1  # This clears the lowest bit.
            row = 7 - square // 8
            column = square % 8
            # Because of the margin, this is the square above the piece and to its left.
            corner = row * _ONE_ROW + column * _ONE_SQUARE
            for rows_down in range(3):
                start = corner + rows_down * _ONE_ROW
                _add_to_three_squares(sums[start:], weights[plane, rows_down])


@float_kernel
def _write_boards(pieces: Array, weights: Array, bias: Array, sums: Array, out: Array) -> None:
    for board in range(len(pieces)):
        _convolve(pieces[board], weights, sums)
        for row in range(_POOLED_SIDE):
            for column in range(_POOLED_SIDE):
                # Each + 1 skips the margin.
                corner = (2 * row + 1) * _ONE_ROW + (2 * column + 1) * _ONE_SQUARE
                upper = sums[corner:]
                lower = sums[corner + _ONE_ROW :]
                pooled = out[row, column, board]
                pool_block(upper, upper[_ONE_SQUARE:], lower, lower[_ONE_SQUARE:], bias, pooled)


class SparseConvolution:
    """The first convolution, its activation and its 2x2 average."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        assert convolution.bias is not None
        mirrored = convolution.weight.detach().flip(2, 3)
        filters_last = mirrored.permute(1, 2, 3, 0).contiguous()  # planes x 3 x 3 x filters
        self._weights = filters_last.reshape(PLANES, 3, _THREE_SQUARES).numpy()
        self._bias = convolution.bias.detach().numpy()

    def __call__(self, pieces: Array) -> Array:
        """Turn bitboards (boards x PLANES) into 4 rows x 4 columns x boards x filters."""
        sums = np.empty(_SIDE_WITH_MARGINS * _ONE_ROW, np.float32)
        out = np.empty((_POOLED_SIDE, _POOLED_SIDE, len(pieces), FIRST_FILTERS), np.float32)
        _write_boards(pieces, self._weights, self._bias, sums, out)
        return out
