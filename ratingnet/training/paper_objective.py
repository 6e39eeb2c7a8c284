"""The loss of the paper's network on true ratings."""

import torch
from torch import Tensor

from plyscore.ratingnet.paper.network import PaperNetwork
from plyscore.ratingnet.sequences import Batch, at_last_ply, game_means
from plyscore.ratingnet.training.objectives import Objective, SourceScales
from plyscore.ratingnet.training.statistics import TrainingStatistics
from plyscore.ratingnet.training.wiring import WiredUnits

_TRAJECTORY_WEIGHT = 0.2


class PaperObjective(Objective):
    """The paper's L1 loss at the last ply, plus a small L1 loss at every ply."""

    def __init__(self, network: PaperNetwork, statistics: TrainingStatistics) -> None:
        super().__init__()
        self.network = network
        self.scales = SourceScales(statistics.is_reference)
        wired_units = WiredUnits(network.lstm)
        self._wired_units = wired_units if wired_units.are_present() else None

    def before_step(self) -> None:
        if self._wired_units:
            self._wired_units.clear_gradients()

    def after_step(self) -> None:
        if self._wired_units:
            self._wired_units.restore()

    def forward(self, batch: Batch) -> Tensor:
        by_ply = self._errors_by_ply(batch).abs().mean(dim=-1)
        at_the_end = at_last_ply(by_ply, batch)
        over_the_plies = game_means(by_ply, batch["played"])
        return (at_the_end + _TRAJECTORY_WEIGHT * over_the_plies).mean()

    def errors(self, batch: Batch) -> tuple[Tensor, Tensor]:
        errors = at_last_ply(self._errors_by_ply(batch), batch)
        return errors, torch.ones_like(errors)

    def _errors_by_ply(self, batch: Batch) -> Tensor:
        """Return the errors on the scale of each game's source, as games x plies x colours."""
        shift, stretch = self.scales(batch)
        stretched = self.network(batch) * stretch[:, None]
        targets = batch["ratings"] - shift
        return stretched - targets[:, None]
