"""The parts of training that differ between games and puzzles."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from plyscore.games import LICHESS
from plyscore.games.columns import floats, mask_of
from plyscore.games.jit import Array
from plyscore.games.people import name_keys
from plyscore.ratingnet.beliefs import standardised
from plyscore.ratingnet.catalogue import ModelFile
from plyscore.ratingnet.default.network import CausalNetwork
from plyscore.ratingnet.models import Network, load_model
from plyscore.ratingnet.paper.network import PaperNetwork
from plyscore.ratingnet.puzzles.network import PuzzleNetwork
from plyscore.ratingnet.sequences import Sequences
from plyscore.ratingnet.training.default_objective import CausalObjective
from plyscore.ratingnet.training.objectives import Objective, PuzzleObjective
from plyscore.ratingnet.training.paper_objective import (
    PaperObjective,
    TaughtObjective,
    teachers_labels,
)
from plyscore.ratingnet.training.statistics import TrainingStatistics, game_weights

_HELD_OUT_PLAYERS, _HELD_OUT_PUZZLES = 0.04, 0.04
_REFERENCE_PUZZLE_WEIGHT, _TAUGHT_CLOCKED_WEIGHT = 2, 3


@dataclass(frozen=True)
class GameTask:
    """The split, examples and objective for training on games."""

    statistics: TrainingStatistics
    teacher: ModelFile | None = None

    @property
    def scales(self) -> tuple[str, ...]:
        """The scales that the model learns. A taught model has its teacher's first scale."""
        return (
            load_model(self.teacher).scales[:1] if self.teacher else tuple(self.statistics.scales)
        )

    def held_out(self, games: pa.Table) -> Array:
        return self.statistics.counts.held_out(games, _HELD_OUT_PLAYERS)

    def is_reference(self, games: pa.Table) -> Array:
        on_a_scale = mask_of(pc.is_in(games["rating_scale"], pa.array(self.scales)))
        return self.statistics.is_reference[self.statistics.counts.source_of(games)] & on_a_scale

    def objective(self, network: Network, is_new: bool) -> Objective:
        if isinstance(network, CausalNetwork):
            return CausalObjective(network, self.statistics, is_new)
        assert isinstance(network, PaperNetwork)
        if self.teacher:
            return TaughtObjective(network, self.statistics, is_new)
        return PaperObjective(network, self.statistics)

    def examples(self, network: Network, games: pa.Table) -> Sequences:
        taught = {}
        if self.teacher and isinstance(network, PaperNetwork):
            taught = teachers_labels(load_model(self.teacher), games, network.uses_clocks)
        return network.inputs(games).labelled(self.statistics.labels(games), **taught)

    def sampling_weights(self, games: pa.Table) -> Array:
        if not self.teacher:
            return self.statistics.sampling_weights(games)
        # A teacher's labels are as good in any pool or source, and games with clocks are few.
        weights = game_weights(self.statistics.counts.side_weights(games))
        return weights * np.where(mask_of(games["clocks"].is_valid()), _TAUGHT_CLOCKED_WEIGHT, 1)


@dataclass(frozen=True)
class PuzzleTask:
    """The split, examples and objective for training on puzzles.

    The reference files are source 0, and all other files are source 1.
    """

    references: list[str]
    number_means: Array
    number_sds: Array
    scales = (LICHESS,)

    @classmethod
    def of(cls, sample: pa.Table, references: Collection[str]) -> "PuzzleTask":
        numbers = (
            PuzzleNetwork().inputs(sample[:5000]).per_ply["numbers"][:, :3].flatten(0, 1).numpy()
        )
        return cls(list(references), numbers.mean(0), numbers.std(0))

    def held_out(self, puzzles: pa.Table) -> Array:
        return name_keys(puzzles["fen"]) < _HELD_OUT_PUZZLES * 2**32

    def is_reference(self, puzzles: pa.Table) -> Array:
        named = pc.is_in(puzzles["source"], pa.array(self.references, pa.string()))
        return mask_of(named) | (not self.references)

    def objective(self, network: Network, is_new: bool) -> Objective:
        assert isinstance(network, PuzzleNetwork)
        if is_new:
            network.centre.copy_(torch.tensor(self.number_means.round()))
            network.scale.copy_(torch.tensor(1 / self.number_sds.clip(0.5)))
        return PuzzleObjective(network, np.array([True, False]))

    def examples(self, network: Network, puzzles: pa.Table) -> Sequences:
        ratings = standardised(floats(puzzles["rating"]))[:, None]
        return network.inputs(puzzles).labelled(
            {"ratings": ratings, "source": 1 - self.is_reference(puzzles)}
        )

    def sampling_weights(self, puzzles: pa.Table) -> Array:
        return np.where(self.is_reference(puzzles), _REFERENCE_PUZZLE_WEIGHT, 1)


Task = GameTask | PuzzleTask
