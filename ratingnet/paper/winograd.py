"""A 3x3 convolution of a small board on a CPU, with few multiplications (Toom, Cook, Winograd).

Convolving is multiplying polynomials, and that can be done on their values at a few points:

1. Transform the squares, and the 3x3 weights, to values at those points.
2. At each point, multiply the channels by the filters. This is nearly all the work.
3. Transform the products back to squares.

Step 2 has 36 points for a 4x4 board and 9 for a 2x2 one. A direct convolution would multiply the
channels by the filters 144 and 36 times.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from plyscore.ratingnet.paper.pooling import pool_boards

_TAPS = 3  # the weights along one axis


class _Transforms(NamedTuple):
    """The matrices that lead to the points and back, along one axis of the board."""

    of_squares: Tensor  # points x squares
    of_taps: Tensor  # points x taps
    back: Tensor  # squares x points


# Two squares x0, x1 and the taps w0, w1, w2 need only three products:
#     p0 = (x0 + x1) w1,  p1 = x0 (w0 - w1),  p2 = x1 (w2 - w1)
# The results are p0 + p2 and p0 + p1.
_FOR_TWO_SQUARES = _Transforms(
    of_squares=torch.tensor([[1, 1], [1, 0], [0, 1]], dtype=torch.float64),
    of_taps=torch.tensor([[0, 1, 0], [1, -1, 0], [0, -1, 1]], dtype=torch.float64),
    back=torch.tensor([[1, 0, 1], [1, 1, 0]], dtype=torch.float64),
)


def _vandermonde(points: int, terms: int) -> Tensor:
    """Return the matrix that turns a polynomial's coefficients into its values at some points.

    The polynomial is homogeneous in a sine and a cosine. Its points lie evenly around a half
    circle, which keeps rounding errors small.
    """
    angles = torch.arange(points, dtype=torch.float64)[:, None] * torch.pi / points
    rising_powers = torch.arange(terms)
    falling_powers = rising_powers.flip(0)
    return angles.sin() ** rising_powers * angles.cos() ** falling_powers


def _transforms(side: int) -> _Transforms:
    if side == 2:
        return _FOR_TWO_SQUARES
    points = side + _TAPS - 1  # as many as the product has coefficients
    interpolation = _vandermonde(points, points).inverse()
    return _Transforms(
        of_squares=_vandermonde(points, side),
        of_taps=_vandermonde(points, _TAPS).flip(1),  # torch's convolution does not mirror them.
        back=interpolation[1:-1],  # The first and last coefficients lie off the board.
    )


def _along_both_axes(transform: Tensor) -> Tensor:
    """Return the matrix that applies a transform to the rows and columns of a flattened board."""
    return torch.kron(transform.contiguous(), transform.contiguous())


class WinogradConvolution:
    """A convolution of boards with `side` squares a side, its activation and its 2x2 average."""

    def __init__(self, convolution: nn.Conv2d, side: int) -> None:
        assert convolution.bias is not None
        of_squares, of_taps, back = map(_along_both_axes, _transforms(side))
        # The letters stand for points, taps, output channels and input channels.
        weights = torch.einsum("pt,oit->pio", of_taps, convolution.weight.flatten(2).double())
        self._to_points = of_squares.float()
        self._weights = weights.float().contiguous()
        self._to_squares = back.float()
        self._bias = convolution.bias.detach().numpy()

    def __call__(self, boards: Tensor) -> Tensor:
        """Turn rows x columns x boards x channels into half as many rows and columns of filters."""
        side, _, count, channels = boards.shape
        by_square = boards.view(side * side, count * channels)
        by_point = (self._to_points @ by_square).view(-1, count, channels)
        products = by_point.bmm(self._weights)  # points x boards x filters
        filters = products.shape[-1]
        convolved = (self._to_squares @ products.flatten(1)).view(side, side, count, filters)
        pooled = torch.empty((side // 2, side // 2, count, filters))
        pool_boards(convolved.numpy(), self._bias, pooled.numpy())
        return pooled
