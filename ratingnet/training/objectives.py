"""What the networks' losses have in common."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from plyscore.games.jit import Array
from plyscore.ratingnet.sequences import Batch


class Objective(nn.Module):
    """A network with any layers that are used only in training. Calling it gives a batch's loss."""

    # These parameters learn by Muon, which orthogonalises each step and so needs fewer of them.
    MUON_MATRICES: tuple[str, ...] = ()

    def errors(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the estimates minus the true ratings, and the network's own sds for them."""
        raise NotImplementedError

    def before_step(self) -> None:
        """Amend the gradients, before the optimisers use them."""

    def after_step(self) -> None:
        """Amend the weights, after the optimisers have changed them."""

    def finish(self, validation: Iterable[Batch]) -> None:
        """Put anything that was learned outside the network into it."""


class SourceScales(nn.Module):
    """A learned line for each source, from the network's ratings to that source's.

    The reference sources define the network's scale, so theirs has no shift and no stretch.
    """

    is_fitted: Tensor

    def __init__(self, is_reference: Array) -> None:
        super().__init__()
        self.register_buffer("is_fitted", torch.tensor(~is_reference[:, None]).float())
        self.scales = nn.Parameter(torch.zeros(len(is_reference), 2))

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the shift and the stretch for each example, each as examples x 1."""
        of_sources = self.scales * self.is_fitted
        shift, log_stretch = of_sources[batch["source"]].split(1, dim=1)
        return shift, log_stretch.exp()
