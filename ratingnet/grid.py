"""Bayes' rule on a grid of ratings: in torch, and in a kernel for inference on a CPU.

Each point of a game's grid has a skill and a prior weight. Given a normal likelihood for the skill,

    log weight = log prior + skill * precision * mean - skill**2 * precision / 2

up to a constant. The posterior is the softmax of these log weights over the grid.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from plyscore.games.jit import Array, float_kernel
from plyscore.ratingnet.hardware import is_cpu_inference
from plyscore.ratingnet.tensors import kernel_arrays

GRID_POINTS = 24

# A kernel's grid has a row for each point, with these columns.
_SKILL = 0
_LOG_PRIOR = 1
_FIRST_VALUE = 2

# These are float32, because a plain number would make a kernel compute in float64.
_ONE = np.float32(1)
_HALF = np.float32(1 / 2)
_SIXTH = np.float32(1 / 6)
_SQUARINGS = 6
_REDUCTION = np.float32(1 / 2**_SQUARINGS)
_LEAST_EXPONENT = np.float32(-24)
_BELOW_ANY_LOG_WEIGHT = -1e30  # Kernels with fast arithmetic may not use infinity.


class Likelihood(NamedTuple):
    """A normal likelihood, in its natural parameters."""

    weighted_mean: Tensor  # the precision times the mean
    precision: Tensor  # one over the variance


@float_kernel
def _exp(x: np.float32) -> np.float32:
    """Return exp(x) for x up to 0, to within 0.000002. Unlike the library's, it vectorises.

    It takes four terms of the Taylor series of exp(x / 64), and squares their sum six times.
    """
    small = max(x, _LEAST_EXPONENT) * _REDUCTION
    power = _ONE + small * (_ONE + small * (_HALF + small * _SIXTH))
    for _ in range(_SQUARINGS):
        power *= power
    return power


@float_kernel
def _log_weight(weighted_mean: Any, precision: Any, skill: Any, log_prior: Any) -> np.float32:
    return log_prior + skill * (weighted_mean - _HALF * precision * skill)


@float_kernel
def _write_game_sums(
    weighted_means: Array, precisions: Array, grid: Array, scratch: Array, sums: Array
) -> None:
    """Sum each value times its posterior weight over one game's grid, into values x stages.

    The weights are scaled so that a stage's largest is 1. The inner loops go over the stages, so
    that they vectorise.
    """
    stages = len(weighted_means)
    largest = scratch[0]
    weights = scratch[1]

    largest[:] = _BELOW_ANY_LOG_WEIGHT
    for point in grid:
        skill = point[_SKILL]
        log_prior = point[_LOG_PRIOR]
        for stage in range(stages):
            log_weight = _log_weight(weighted_means[stage], precisions[stage], skill, log_prior)
            largest[stage] = max(largest[stage], log_weight)

    sums[:] = 0
    for point in grid:
        skill = point[_SKILL]
        log_prior = point[_LOG_PRIOR]
        for stage in range(stages):
            log_weight = _log_weight(weighted_means[stage], precisions[stage], skill, log_prior)
            weights[stage] = _exp(log_weight - largest[stage])
        for index in range(len(sums)):
            value = point[_FIRST_VALUE + index]
            totals = sums[index]
            for stage in range(stages):
                totals[stage] += weights[stage] * value


@float_kernel
def _write_sums(
    weighted_means: Array, precisions: Array, grids: Array, scratch: Array, sums: Array
) -> None:
    for game in range(len(grids)):
        _write_game_sums(weighted_means[game], precisions[game], grids[game], scratch, sums[game])


def _means_by_kernel(
    likelihood: Likelihood, skills: Tensor, log_priors: Tensor, values: Sequence[Tensor]
) -> tuple[Tensor, ...]:
    games, stages = likelihood.precision.shape
    # The first value is 1 at every point, so its weighted sum is the total weight.
    grids = torch.stack([skills, log_priors, torch.ones_like(skills), *values], dim=-1)
    scratch = torch.empty((2, stages))
    sums = torch.empty((games, 1 + len(values), stages))
    weighted_means = likelihood.weighted_mean.contiguous()
    precisions = likelihood.precision.contiguous()
    _write_sums(*kernel_arrays(weighted_means, precisions, grids, scratch, sums))
    total_weights = sums[:, :1]
    return (sums[:, 1:] / total_weights).unbind(1)


def _means_by_torch(
    likelihood: Likelihood, skills: Tensor, log_priors: Tensor, values: Sequence[Tensor]
) -> tuple[Tensor, ...]:
    # A log weight is a sum of three products, so one matrix product gives them all.
    weighted_mean, precision = likelihood
    of_points = torch.stack([skills, -(skills**2) / 2, log_priors], dim=1)
    of_stages = torch.stack([weighted_mean, precision, torch.ones_like(precision)], dim=-1)
    posterior = (of_stages @ of_points).softmax(-1)  # games x stages x points
    return (posterior @ torch.stack(list(values), dim=-1)).unbind(-1)


def posterior_means(
    likelihood: Likelihood, skills: Tensor, log_priors: Tensor, values: Sequence[Tensor]
) -> tuple[Tensor, ...]:
    """Return the posterior mean of each of the `values`, as games x stages.

    The likelihood is games x stages, where a stage is any moment of a game, such as a ply. The
    skills, the log priors and each of the values are games x GRID_POINTS.
    """
    if is_cpu_inference(likelihood.weighted_mean):
        return _means_by_kernel(likelihood, skills, log_priors, values)
    return _means_by_torch(likelihood, skills, log_priors, values)
