"""A 3x3 convolution of a small board on a CPU, with few multiplications (Toom, Cook, Winograd).

Convolving is multiplying polynomials, and that can be done on their values at a few points. A 4x4
board takes 36 products of channels by filters in place of 144, and a 2x2 one 9 in place of 36.
"""

import torch
from torch import Tensor, nn

from plyscore.ratingnet.paper.kernels import downsample_boards


def _evaluation(points: int, terms: int) -> Tensor:
    """Return the matrix that turns a polynomial's coefficients into its values at some points.

    The points lie around a half circle, which keeps rounding errors small.
    """
    angles = torch.arange(points, dtype=torch.float64)[:, None] * torch.pi / points
    powers = torch.arange(terms)
    return angles.sin() ** powers * angles.cos() ** powers.flip(0)


def _transforms(side: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return the transforms along one axis: of the squares, of the taps, and of their products."""
    if side == 2:  # the two outer results are not needed, which saves a product
        squares, back = [[1, 1], [1, 0], [0, 1]], [[1, 0, 1], [1, 1, 0]]
        taps = [[0, 1, 0], [1, -1, 0], [0, -1, 1]]
        return tuple(torch.tensor(rows).double() for rows in (squares, taps, back))  # type: ignore[return-value]
    points = side + 2
    back_from_values = _evaluation(points, points).inverse()[1:-1]
    return _evaluation(points, side), _evaluation(points, 3).flip(1), back_from_values


class SmallConvolution:
    """A convolution, its activation and its 2x2 average.

    Boards are rows x columns x boards x channels.
    """

    def __init__(self, convolution: nn.Conv2d, side: int) -> None:
        assert convolution.bias is not None
        squares, taps, back = (
            torch.kron(each.contiguous(), each.contiguous()) for each in _transforms(side)
        )
        weight = torch.einsum("pt,oit->pio", taps, convolution.weight.flatten(2).double())
        self._squares, self._back = squares.float(), back.float()
        self._weight, self._bias = weight.float().contiguous(), convolution.bias.detach().numpy()

    def __call__(self, boards: Tensor) -> Tensor:
        side, _, count, channels = boards.shape
        values = (self._squares @ boards.view(side * side, -1)).view(-1, count, channels)
        sums = (self._back @ values.bmm(self._weight).flatten(1)).view(side, side, count, -1)
        averaged = torch.empty((side // 2, side // 2, *sums.shape[2:]))
        downsample_boards(sums.numpy(), self._bias, averaged.numpy())
        return averaged
