"""Two of torch's operations, made quicker for inference on a CPU."""

import numpy as np
import torch
from torch import Tensor

from games.jit import Array, float_kernel


def _is_cpu_inference(values: Tensor) -> bool:
    return values.is_cpu and torch.is_inference_mode_enabled()


@float_kernel
def _add_rows(labels: Array, table: Array, sums: Array) -> None:
    for ply in range(len(labels)):
        total = sums[ply]
        for label in labels[ply]:
            row = table[label]
            for at in range(len(total)):
                total[at] += row[at]


def summed_rows(labels: Tensor, table: Tensor) -> Tensor:
    """For each row of `labels`, the sum of the rows of `table` that it names."""
    if not _is_cpu_inference(table):
        return torch.nn.functional.embedding_bag(labels, table, mode="sum")
    sums = np.zeros((len(labels), table.shape[1]), np.float32)
    _add_rows(labels.numpy(), table.detach().float().numpy(), sums)
    return torch.from_numpy(sums).to(table.dtype)


def relu_in_place(values: Tensor) -> Tensor:
    if values.dtype == torch.bfloat16 and _is_cpu_inference(values):
        values.view(torch.int16).clamp_min_(0)  # a negative float's bits are a negative integer
        return values
    return values.relu_()
