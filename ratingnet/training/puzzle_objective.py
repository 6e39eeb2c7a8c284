"""The puzzle network's loss."""

import torch
from torch import Tensor

from plyscore.games.jit import Array
from plyscore.ratingnet.puzzles.network import PuzzleNetwork
from plyscore.ratingnet.sequences import Batch
from plyscore.ratingnet.training.objectives import Objective, SourceScales

_POLICY_WEIGHT = 0.3


class PuzzleObjective(Objective):
    """The squared error of the rating, plus the cross-entropy of picking each turn's solution."""

    def __init__(self, network: PuzzleNetwork, is_reference: Array) -> None:
        super().__init__()
        self.network = network
        self.scales = SourceScales(is_reference)

    def forward(self, batch: Batch) -> Tensor:
        ratings, log_probabilities = self.network(batch)
        squared_error = (self._errors(ratings, batch) ** 2).mean()
        cross_entropy = -log_probabilities.mean()
        return squared_error + _POLICY_WEIGHT * cross_entropy

    def errors(self, batch: Batch) -> tuple[Tensor, Tensor]:
        ratings, _ = self.network(batch)
        errors = self._errors(ratings, batch)
        return errors, torch.ones_like(errors)

    def _errors(self, ratings: Tensor, batch: Batch) -> Tensor:
        """Return the errors on the scale of each puzzle's source, as puzzles x 1."""
        shift, stretch = self.scales(batch)
        return ratings[:, None] * stretch + shift - batch["ratings"]
