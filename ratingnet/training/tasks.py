"""What differs between training on games and on puzzles."""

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
from plyscore.ratingnet.training.survey import Survey

_HELD_OUT_PLAYERS, _HELD_OUT_PUZZLES = 0.06, 0.04
_REFERENCE_PUZZLE_CHANCE = 2


@dataclass(frozen=True)
class GameTask:
    survey: Survey

    @classmethod
    def of(cls, sample: pa.Table, references: Collection[str]) -> "GameTask":
        return cls(Survey.of(sample, references))

    def held_out(self, games: pa.Table) -> Array:
        return self.survey.census.held_out(games, _HELD_OUT_PLAYERS)

    def is_reference(self, games: pa.Table) -> Array:
        return self.survey.is_reference[self.survey.census.source_of(games)]

    def objective(self, network: Network, is_new: bool) -> objectives.Objective:
        if isinstance(network, PaperNetwork):
            return objectives.PaperObjective(network, self.survey)
        assert isinstance(network, CausalNetwork)
        network.prior.copy_(torch.tensor(self.survey.population))
        if is_new:
            objectives.adapt_to(network, self.survey)
        return objectives.CausalObjective(network, self.survey)

    def examples(self, network: Network, games: pa.Table) -> Sequences:
        return network.inputs(games).labelled(self.survey.labels(games))

    def chances(self, games: pa.Table) -> Array:
        return self.survey.chances(games)

    def interval(self, model: Model, validation: pa.Table) -> Interval | None:
        estimates = estimator(model, "cpu")(validation)
        misses = (standardised(ratings_of(validation)) - estimates.whole) / estimates.sd
        return Interval.fit(validation["plies"].to_numpy(), misses)


@dataclass(frozen=True)
class PuzzleTask:
    """Source 0 is the reference, and source 1 is all other files."""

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

    def chances(self, puzzles: pa.Table) -> Array:
        return np.where(self.is_reference(puzzles), _REFERENCE_PUZZLE_CHANCE, 1)

    def interval(self, model: Model, validation: pa.Table) -> None:
        return None


Task = GameTask | PuzzleTask
