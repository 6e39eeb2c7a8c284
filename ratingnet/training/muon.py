"""The Muon optimiser (Jordan and others, 2024), which orthogonalises each matrix's momentum.

torch has one too, but it works in bfloat16, which on Arm takes longer than the rest of a step.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.95
_NEWTON_SCHULZ_STEPS = 5
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
# Adam's steps have about this root mean square. With the same, one learning rate suits both.
_SIZE_OF_A_STEP = 0.2


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Return the matrix with all its singular values moved near 1, by Newton-Schulz iteration."""
    rows, columns = matrix.shape
    if rows > columns:  # The Gram matrix of the shorter side is cheaper.
        return _orthogonalised(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * (gram @ gram)) @ matrix
    return matrix


class Muon(torch.optim.Optimizer):
    """Muon with Nesterov's momentum and decoupled weight decay. Set each group's `lr` first."""

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for matrix in group["params"]:
                momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
                momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
                # A convolution's weights count as a matrix with a row for each filter.
                direction = _orthogonalised(matrix.grad.lerp(momentum, _MOMENTUM).flatten(1))
                scale = _SIZE_OF_A_STEP * math.sqrt(max(direction.shape))
                matrix *= 1 - group["lr"] * group["weight_decay"]
                matrix -= group["lr"] * scale * direction.view_as(matrix)
