"""What the networks' losses have in common, and the loss of the puzzle network."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from plyscore.games.jit import Array
from plyscore.ratingnet.puzzles.network import PuzzleNetwork
from plyscore.ratingnet.sequences import Batch


class Objective(nn.Module):
    """A network with any layers that are used only in training. Calling it gives a batch's loss."""

    def errors(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the estimates minus the true ratings, and the network's own sds for them."""
        raise NotImplementedError

    def finish(self, validation: Iterable[Batch]) -> None:
        """Put anything that was learned outside the network into it."""


class SourceScales(nn.Module):
    """A learned shift and stretch of each source's ratings, relative to the reference sources."""

    is_fitted: Tensor

    def __init__(self, is_reference: Array) -> None:
        super().__init__()
        self.register_buffer("is_fitted", torch.tensor(~is_reference[:, None]).float())
        self.scales = nn.Parameter(torch.zeros(len(self.is_fitted), 2))

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        shift, log_stretch = (self.scales * self.is_fitted)[batch["source"]].T
        return shift[:, None], log_stretch[:, None].exp()


class PuzzleObjective(Objective):
    """The squared error of the rating, plus a loss on picking the solution from the legal moves."""

    def __init__(self, network: PuzzleNetwork, is_reference: Array) -> None:
        super().__init__()
        self.network, self.scales = network, SourceScales(is_reference)

    def _errors(self, ratings: Tensor, batch: Batch) -> Tensor:
        shift, stretch = self.scales(batch)
        return ratings[:, None] * stretch + shift - batch["ratings"]

    def errors(self, batch: Batch) -> tuple[Tensor, Tensor]:
        errors = self._errors(self.network(batch)[0], batch)
        return errors, torch.ones_like(errors)

    def forward(self, batch: Batch) -> Tensor:
        ratings, log_probabilities = self.network(batch)
        return (self._errors(ratings, batch) ** 2).mean() - 0.3 * log_probabilities.mean()
