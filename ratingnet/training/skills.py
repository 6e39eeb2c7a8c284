"""The curves that lead from each pool's ratings to the skill that all pools share."""

import numpy as np
import torch
from torch import Tensor, nn

from plyscore.games import POOLS
from plyscore.ratingnet.beliefs import standardised
from plyscore.ratingnet.default.context import CLASS_OF_CONTROL, CLASSES
from plyscore.ratingnet.sequences import Batch
from plyscore.ratingnet.training.priors import GRID
from plyscore.ratingnet.training.statistics import TrainingStatistics

# A curve is a linear spline. Its basis has a constant, the rating, and a hinge at each knot.
_KNOTS = standardised(np.array([800, 1300, 1800, 2300, 2700]))
_HINGES = (GRID - _KNOTS[:, None]).clip(min=0)
_BASIS = np.stack([np.ones_like(GRID), GRID, *_HINGES])  # terms x GRID_POINTS
_LINE_TERMS = 2  # The first two terms make a straight line: a shift and a stretch.

# These weigh the squares of the coefficients in the loss.
_CURVE_PENALTY = 0.01
_SOURCE_SHIFT_PENALTY = 0.03
_SOURCE_STRETCH_PENALTY = 0.2


class Skills(nn.Module):
    """The skill that goes with each rating of the grid, which is learned as

        skill = start + the scale's spline + the time class's line + the source's line

    `start` is scales x time controls x GRID_POINTS. The first scale defines the skill, so it has no
    spline. The reference sources define their pool, so they have no line.
    """

    start: Tensor
    terms: Tensor
    is_free_scale: Tensor
    is_free_source: Tensor
    time_class: Tensor

    def __init__(self, start: Tensor, statistics: TrainingStatistics) -> None:
        super().__init__()
        first_scale = next(iter(statistics.scales))
        is_free_scale = torch.tensor([pool != first_scale for pool in POOLS])
        is_free_source = torch.tensor(~statistics.is_reference)
        self.register_buffer("start", start.float().clone())
        self.register_buffer("terms", torch.tensor(_BASIS).float())
        self.register_buffer("is_free_scale", is_free_scale[:, None, None].float())
        self.register_buffer("is_free_source", is_free_source[:, None].float())
        self.register_buffer("time_class", torch.tensor(CLASS_OF_CONTROL))

        self.of_scale = nn.Parameter(torch.zeros(len(POOLS), 1, len(_BASIS)))
        self.of_class = nn.Parameter(torch.zeros(len(POOLS), CLASSES, _LINE_TERMS))
        self.of_source = nn.Parameter(torch.zeros(len(is_free_source), _LINE_TERMS))

    def of_references(self) -> Tensor:
        """Return the skills in the reference sources, as scales x time controls x GRID_POINTS."""
        splines = (self.of_scale * self.is_free_scale) @ self.terms
        lines = self.of_class[:, self.time_class] @ self.terms[:_LINE_TERMS]
        return self.start + splines + lines

    def forward(self, batch: Batch) -> Tensor:
        """Return the skills for each game of a batch, as games x GRID_POINTS."""
        source_lines = (self.of_source * self.is_free_source) @ self.terms[:_LINE_TERMS]
        of_references = self.of_references()[batch["scale"], batch["control"]]
        return of_references + source_lines[batch["source"]]

    def shift_classes(self, scale: int, shifts: Tensor) -> None:
        """Add a constant to the skills of each time class of one scale."""
        self.of_class[scale, :, 0] += shifts

    def penalty(self) -> Tensor:
        """Return a ridge penalty, which keeps a scale straight where it has few games.

        It also keeps sources near their pool, or one would take over a whole time class's slope.
        Only a scale's own shift is free.
        """
        scale_slopes = self.of_scale[..., 1:]
        curves = scale_slopes.square().sum() + self.of_class.square().sum()
        source_shifts, source_stretches = self.of_source.square().sum(dim=0)
        return (
            _CURVE_PENALTY * curves
            + _SOURCE_SHIFT_PENALTY * source_shifts
            + _SOURCE_STRETCH_PENALTY * source_stretches
        )
