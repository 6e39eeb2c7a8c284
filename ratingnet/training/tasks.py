"""The parts of training that differ between games and puzzles."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from plyscore.games import LICHESS
from plyscore.games.columns import floats, mask_of, with_columns
from plyscore.games.jit import Array
from plyscore.games.people import name_keys
from plyscore.ratingnet.beliefs import EVIDENCE_WIDTH, standardised
from plyscore.ratingnet.catalogue import ModelFile
from plyscore.ratingnet.default.network import CausalNetwork, FastCausalNetwork
from plyscore.ratingnet.models import Network, load_model
from plyscore.ratingnet.paper.network import PaperNetwork
from plyscore.ratingnet.puzzles.choices import FIRST_ALTERNATIVE
from plyscore.ratingnet.puzzles.network import PuzzleNetwork
from plyscore.ratingnet.sequences import Sequences
from plyscore.ratingnet.training.counts import KEY_RANGE, game_weights, has_clocks
from plyscore.ratingnet.training.default_objective import TEACHERS_EVIDENCE, CausalObjective
from plyscore.ratingnet.training.objectives import Objective
from plyscore.ratingnet.training.paper_objective import PaperObjective
from plyscore.ratingnet.training.puzzle_objective import PuzzleObjective
from plyscore.ratingnet.training.statistics import TrainingStatistics
from plyscore.ratingnet.training.teaching import TaughtObjective, teachers_labels

SHARE_OF_PLAYERS_HELD_OUT = 0.04
_TAUGHT_CLOCKED_WEIGHT = 3

_SHARE_OF_PUZZLES_HELD_OUT = 0.04
_REFERENCE_PUZZLE_WEIGHT = 2
_MOST_PUZZLES_MEASURED = 5000
_LEAST_PUZZLE_INPUT_SD = 0.5


@dataclass(frozen=True)
class GameTask:
    """The split, examples and objective for training on games."""

    statistics: TrainingStatistics

    @property
    def scales(self) -> tuple[str, ...]:
        """The scales that the model learns."""
        return tuple(self.statistics.scales)

    def held_out(self, games: pa.Table) -> Array:
        """Return whether each game is kept out of training."""
        return self.statistics.counts.held_out(games, SHARE_OF_PLAYERS_HELD_OUT)

    def is_reference(self, games: pa.Table) -> Array:
        """Return whether each game is from a reference source, on a scale that is learned."""
        sources = self.statistics.counts.source_of(games)
        is_on_a_scale = mask_of(pc.is_in(games["rating_scale"], pa.array(self.scales)))
        return self.statistics.is_reference[sources] & is_on_a_scale

    def objective(self, network: Network, is_new: bool) -> Objective:
        """Return the network's loss. A new network is also made ready for these games."""
        if isinstance(network, CausalNetwork):
            return CausalObjective(network, self.statistics, is_new)
        assert isinstance(network, PaperNetwork)
        return PaperObjective(network, self.statistics)

    def examples(self, network: Network, games: pa.Table) -> Sequences:
        """Return the network's inputs, with the labels that its loss needs."""
        return network.inputs(games).labelled(self.statistics.labels(games))

    def sampling_weights(self, games: pa.Table) -> Array:
        """Return how often to draw each game."""
        return self.statistics.sampling_weights(games)


@dataclass(frozen=True)
class TaughtCausalTask(GameTask):
    """Training a default or large model on true ratings, and on a teacher's belief about them."""

    teacher: ModelFile

    def with_evidence(self, games: pa.Table) -> pa.Table:
        """Add the teacher's evidence from each whole game, which every epoch then uses."""
        if not len(games):
            return games
        network = load_model(self.teacher).network
        assert isinstance(network, CausalNetwork)
        evidence = FastCausalNetwork(network, torch.device("cpu")).whole_evidence(games)
        column = pa.FixedSizeListArray.from_arrays(evidence.ravel(), 2 * EVIDENCE_WIDTH)
        return with_columns(games, {TEACHERS_EVIDENCE: column})

    def objective(self, network: Network, is_new: bool) -> Objective:
        teacher = load_model(self.teacher).network
        assert isinstance(network, CausalNetwork)
        assert isinstance(teacher, CausalNetwork)
        # The teacher's evidence is about its own measure of skill, so the student takes that over.
        network.prior.copy_(teacher.prior)
        return super().objective(network, is_new)

    def examples(self, network: Network, games: pa.Table) -> Sequences:
        examples = super().examples(network, games)
        if TEACHERS_EVIDENCE not in games.column_names:  # Validation games have none.
            return examples
        evidence = pc.list_flatten(games[TEACHERS_EVIDENCE]).to_numpy()
        return examples.labelled({TEACHERS_EVIDENCE: evidence.reshape(-1, 2, EVIDENCE_WIDTH)})


@dataclass(frozen=True)
class TaughtPaperTask(GameTask):
    """Training a paper model on a teacher's trajectories, which are on its first scale."""

    teacher: ModelFile

    @property
    def scales(self) -> tuple[str, ...]:
        return self.teacher.scales[:1]

    def objective(self, network: Network, is_new: bool) -> Objective:
        assert isinstance(network, PaperNetwork)
        return TaughtObjective(network, self.statistics, is_new)

    def examples(self, network: Network, games: pa.Table) -> Sequences:
        assert isinstance(network, PaperNetwork)
        per_ply = teachers_labels(load_model(self.teacher), games, network.uses_clocks)
        return super().examples(network, games).labelled({}, **per_ply)

    def sampling_weights(self, games: pa.Table) -> Array:
        # A teacher's labels are as good in any pool or source, and games with clocks are few.
        weights = game_weights(self.statistics.counts.side_weights(games))
        return weights * np.where(has_clocks(games), _TAUGHT_CLOCKED_WEIGHT, 1)


@dataclass(frozen=True)
class PuzzleTask:
    """The split, examples and objective for training on puzzles. Its methods are GameTask's.

    The reference files are source 0, and all other files are source 1.
    """

    references: list[str]
    number_means: Array  # of each numeric fact about a move
    number_sds: Array
    scales = (LICHESS,)

    @classmethod
    def of(cls, sample: pa.Table, references: Collection[str]) -> "PuzzleTask":
        """Measure the facts about the moves in a sample of puzzles."""
        by_turn = PuzzleNetwork().inputs(sample[:_MOST_PUZZLES_MEASURED]).per_ply["numbers"]
        # Nearly every turn has the opponent's move, the solution and one alternative.
        numbers = by_turn[:, : FIRST_ALTERNATIVE + 1].flatten(0, 1).numpy()
        return cls(list(references), numbers.mean(axis=0), numbers.std(axis=0))

    def held_out(self, puzzles: pa.Table) -> Array:
        return name_keys(puzzles["fen"]) < _SHARE_OF_PUZZLES_HELD_OUT * KEY_RANGE

    def is_reference(self, puzzles: pa.Table) -> Array:
        if not self.references:
            return np.ones(len(puzzles), bool)
        return mask_of(pc.is_in(puzzles["source"], pa.array(self.references, pa.string())))

    def objective(self, network: Network, is_new: bool) -> Objective:
        assert isinstance(network, PuzzleNetwork)
        if is_new:
            network.centre.copy_(torch.tensor(self.number_means.round()))
            network.scale.copy_(torch.tensor(1 / self.number_sds.clip(min=_LEAST_PUZZLE_INPUT_SD)))
        return PuzzleObjective(network, is_reference=np.array([True, False]))

    def examples(self, network: Network, puzzles: pa.Table) -> Sequences:
        labels = {
            "ratings": standardised(floats(puzzles["rating"]))[:, None],
            "source": np.where(self.is_reference(puzzles), 0, 1),
        }
        return network.inputs(puzzles).labelled(labels)

    def sampling_weights(self, puzzles: pa.Table) -> Array:
        return np.where(self.is_reference(puzzles), _REFERENCE_PUZZLE_WEIGHT, 1)


Task = GameTask | PuzzleTask
