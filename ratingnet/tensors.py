"""Small operations on tensors that several networks use."""

import torch
from torch import Tensor

from plyscore.games.jit import Array


def linear_without_bias(values: Tensor, weight: Tensor) -> Tensor:
    """Apply a linear layer's weight. A CPU is faster when the transposed weight is contiguous."""
    return values @ weight.T.contiguous()


def is_known(values: Tensor) -> Tensor:
    """Return 1.0 for each value that is a number, and 0.0 for each NaN."""
    return (~values.isnan()).float()


def kernel_arrays(*tensors: Tensor) -> list[Array]:
    """Return arrays that share the tensors' memory. numpy lacks bfloat16, so it becomes uint16."""
    arrays = []
    for tensor in tensors:
        readable = tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor
        arrays.append(readable.detach().numpy())
    return arrays
