"""The steps between Maia's convolutions, in torch and in kernels for a CPU.

On a CPU, torch's own steps would take a quarter of the time. The kernels rely on the channels-last
layout, in which each square's channels lie side by side.
"""

import numpy as np
import torch
from torch import Tensor

from plyscore.games.jit import Array, float_kernel
from plyscore.ratingnet.bfloat16 import load, store
from plyscore.ratingnet.tensors import kernel_arrays

_ZERO = np.float32(0)  # A plain 0.0 would make a kernel compute in float64.


def _by_square(planes: Tensor) -> Tensor:
    """Return a view of the planes as positions x squares x channels."""
    return planes.permute(0, 2, 3, 1).view(len(planes), 64, -1)


def activate(planes: Tensor) -> Tensor:
    """Apply a ReLU in place."""
    if planes.dtype != torch.bfloat16:
        return planes.relu_()
    # A negative float's bits are those of a negative integer, and integers need no conversion.
    planes.view(torch.int16).clamp_(min=0)
    return planes


@float_kernel
def _add_up_squares(values: Array, sums: Array) -> None:
    for position in range(len(values)):
        totals = sums[position]
        for square in range(values.shape[1]):
            channels = values[position, square]
            for channel in range(len(totals)):
                totals[channel] += load(channels[channel])


def mean_over_squares(planes: Tensor) -> Tensor:
    """Return each channel's mean, as positions x channels in float32."""
    if not planes.is_cpu:
        return planes.mean(dim=(2, 3), dtype=torch.float32)
    sums = torch.zeros(planes.shape[:2])
    _add_up_squares(*kernel_arrays(_by_square(planes), sums))
    return sums / 64


@float_kernel
def _add_gated(values: Array, residuals: Array, gates: Array, shifts: Array) -> None:
    for position in range(len(values)):
        gate = gates[position]
        shift = shifts[position]
        for square in range(values.shape[1]):
            channels = values[position, square]
            residual = residuals[position, square]
            for channel in range(len(channels)):
                gated = load(residual[channel]) * gate[channel] + shift[channel]
                store(channels, channel, max(load(channels[channel]) + gated, _ZERO))


def add_gated(planes: Tensor, residuals: Tensor, gates: Tensor, shifts: Tensor) -> None:
    """Replace the planes by relu(planes + residuals * gates + shifts).

    The gates and the shifts are positions x channels.
    """
    if not planes.is_cpu:
        planes.addcmul_(residuals, gates[..., None, None]).add_(shifts[..., None, None]).relu_()
        return
    by_square = _by_square(planes), _by_square(residuals)
    _add_gated(*kernel_arrays(*by_square, gates, shifts.contiguous()))
