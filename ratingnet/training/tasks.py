"""The parts of training that differ between games and puzzles."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from plyscore.games.columns import floats, mask_of
from plyscore.games.jit import Array
from plyscore.games.people import name_keys
from plyscore.ratingnet.beliefs import Interval, standardised
from plyscore.ratingnet.default.network import CausalNetwork
from plyscore.ratingnet.models import Model, Network
from plyscore.ratingnet.paper.network import PaperNetwork
from plyscore.ratingnet.puzzles.network import PuzzleNetwork
from plyscore.ratingnet.rater import estimator
from plyscore.ratingnet.sequences import Sequences
from plyscore.ratingnet.training import objectives
from plyscore.ratingnet.training.selection import ratings_of
from plyscore.ratingnet.training.statistics import TrainingStatistics

_HELD_OUT_PLAYERS, _HELD_OUT_PUZZLES = 0.06, 0.04
_REFERENCE_PUZZLE_WEIGHT = 2


@dataclass(frozen=True)
class GameTask:
    """The split, examples, objective and interval for training on games."""

    statistics: TrainingStatistics

    @classmethod
    def of(cls, sample: pa.Table, references: Collection[str]) -> "GameTask":
        return cls(TrainingStatistics.of(sample, references))

    def held_out(self, games: pa.Table) -> Array:
        return self.statistics.counts.held_out(games, _HELD_OUT_PLAYERS)

    def is_reference(self, games: pa.Table) -> Array:
        return self.statistics.is_reference[self.statistics.counts.source_of(games)]

    def objective(self, network: Network, is_new: bool) -> objectives.Objective:
        if isinstance(network, PaperNetwork):
            return objectives.PaperObjective(network, self.statistics)
        assert isinstance(network, CausalNetwork)
        network.prior.copy_(torch.tensor(self.statistics.population))
        if is_new:
            objectives.adapt_to(network, self.statistics)
        return objectives.CausalObjective(network, self.statistics)

    def examples(self, network: Network, games: pa.Table) -> Sequences:
        return network.inputs(games).labelled(self.statistics.labels(games))

    def sampling_weights(self, games: pa.Table) -> Array:
        return self.statistics.sampling_weights(games)

    def interval(self, model: Model, validation: pa.Table) -> Interval | None:
        estimates = estimator(model, "cpu")(validation)
        errors = (standardised(ratings_of(validation)) - estimates.whole) / estimates.sd
        return Interval.fit(validation["plies"].to_numpy(), errors)


@dataclass(frozen=True)
class PuzzleTask:
    """The split, examples and objective for training on puzzles.

    The reference files are source 0, and all other files are source 1.
    """

    references: list[str]
    number_means: Array
    number_sds: Array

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

    def objective(self, network: Network, is_new: bool) -> objectives.Objective:
        assert isinstance(network, PuzzleNetwork)
        if is_new:
            network.centre.copy_(torch.tensor(self.number_means.round()))
            network.scale.copy_(torch.tensor(1 / self.number_sds.clip(0.5)))
        return objectives.PuzzleObjective(network, np.array([True, False]))

    def examples(self, network: Network, puzzles: pa.Table) -> Sequences:
        ratings = standardised(floats(puzzles["rating"]))[:, None]
        return network.inputs(puzzles).labelled(
            {"ratings": ratings, "source": 1 - self.is_reference(puzzles)}
        )

    def sampling_weights(self, puzzles: pa.Table) -> Array:
        return np.where(self.is_reference(puzzles), _REFERENCE_PUZZLE_WEIGHT, 1)

    def interval(self, model: Model, validation: pa.Table) -> None:
        return None


Task = GameTask | PuzzleTask
