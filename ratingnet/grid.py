"""Posterior means on a grid of ratings: in torch, and in a kernel for inference on a CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from plyscore.games.jit import Array, float_kernel
from plyscore.ratingnet.hardware import is_cpu_inference

GRID_POINTS = 24
_HALF, _ONE, _SIXTH, _STEP, _LEAST_LOG = np.array([1 / 2, 1, 1 / 6, 1 / 64, -24], np.float32)


@float_kernel
def _exp(x: np.float32) -> np.float32:
    """Return exp(x) for x up to 0, to within 0.000002. Unlike the library's, it vectorises."""
    y = max(x, _LEAST_LOG) * _STEP
    power = _ONE + y * (_ONE + y * (_HALF + y * _SIXTH))
    for _ in range(6):
        power *= power
    return power


@float_kernel
def _log_weight(weighted: Any, precision: Any, skill: Any, log_prior: Any) -> np.float32:
    return log_prior + skill * (weighted - _HALF * precision * skill)


@float_kernel
def _write_sums(weighted: Array, precision: Array, grid: Array, work: Array, sums: Array) -> None:
    """Sum one game's weights, and the weights times each value. The inner loops vectorise."""
    largest, weights = work[0], work[1]
    largest[:], sums[:] = -1e30, 0
    for point in grid:
        skill, log_prior = point[0], point[1]
        for at in range(len(weighted)):
            largest[at] = max(
                largest[at], _log_weight(weighted[at], precision[at], skill, log_prior)
            )
    for point in grid:
        skill, log_prior = point[0], point[1]
        for at in range(len(weighted)):
            weights[at] = _exp(
                _log_weight(weighted[at], precision[at], skill, log_prior) - largest[at]
            )
        for kind in range(len(sums)):
            value, row = point[2 + kind], sums[kind]
            for at in range(len(weighted)):
                row[at] += weights[at] * value


@float_kernel
def _write_all_sums(
    weighted: Array, precision: Array, grids: Array, work: Array, sums: Array
) -> None:
    for game in range(len(grids)):
        _write_sums(weighted[game], precision[game], grids[game], work, sums[game])


def posterior_means(
    weighted: Tensor, precision: Tensor, skills: Tensor, logs: Tensor, values: tuple[Tensor, ...]
) -> tuple[Tensor, ...]:
    """Return the posterior mean of each of the `values`.

    The first two arguments are a normal likelihood for the skill, as games x stages. The others are
    games x GRID_POINTS, and `logs` has the prior's log weights.
    """
    if is_cpu_inference(weighted):
        grids = torch.stack([skills, logs, torch.ones_like(logs), *values], -1)
        games, stages = weighted.shape
        arrays = (
            weighted,
            precision,
            grids,
            torch.empty((2, stages)),
            torch.empty((games, 1 + len(values), stages)),
        )
        _write_all_sums(*(each.contiguous().numpy() for each in arrays))
        return (arrays[-1][:, 1:] / arrays[-1][:, :1]).unbind(1)
    terms = torch.stack([skills, -(skills**2) / 2, logs], 1)
    log_weights = torch.stack([weighted, precision, torch.ones_like(weighted)], -1) @ terms
    return (log_weights.softmax(-1) @ torch.stack(values, -1)).unbind(-1)
