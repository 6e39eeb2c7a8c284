"""What to expect of an honest player at each judged move, and its weight as evidence of help."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from scipy.special import softmax

from plyscore.games.board.replay import move_names
from plyscore.games.jit import Array
from plyscore.games.schema import COLOURS
from plyscore.strength.engine.judge import SEARCHES
from plyscore.strength.fairplay.judge_model import HelpedPlay, judge_model
from plyscore.strength.fairplay.move_inputs import (
    ENGINES_MOVE,
    NO_LOSS,
    difficulty_inputs,
    outcomes,
)
from plyscore.strength.fairplay.move_model import move_model
from plyscore.strength.fairplay.moves import Moves

USUAL_LOSSES = np.array([0, 3, 20, 47, 103, 211, 300])  # of each outcome, in capped centipawns
_HELPED_SHARE = 0.3  # of a suspect's moves
_NEVER = 1e-9
# These two are for a game's own scores, and the judge's model has its own. The first was fitted to
# the moves that another engine, Ethereal, chose in training games. The second was counted in the
# training games that have several lines.
_HELPED = HelpedPlay(power=0.8, log_factors=[0, -0.35, -0.69, -0.84, -1.11, -1.9, -3.02])
_AMONG_CHOICES: list[list[float]] = [
    [1, 0, 0, 0, 0, 0, 0],
    [1, 0.49, 0.39, 0.27, 0.16, 0.08, 0.08],
    [1, 0.69, 0.60, 0.46, 0.32, 0.18, 0.16],
]


class Expectations(NamedTuple):
    """Each judged move's outcome, and an honest player's chance of every outcome there."""

    outcomes: Array
    chances: Array
    helped: HelpedPlay
    among_choices: list[list[float]]  # each outcome's share that is among the first 1, 2 and 3

    @classmethod
    def of(cls, games: pa.Table, moves: Moves) -> Self:
        found = outcomes(moves)
        if SEARCHES.name in games.column_names:
            model = judge_model()
            chances = model.chances(games, moves)
            return cls(found, chances + _NEVER, model.helped, model.among_choices)

        chances = softmax(move_model().difficulty(difficulty_inputs(games, moves)), axis=1)
        # A site's scores do not name the engine's move, so any move with no loss counts as it.
        is_unnamed = moves.best[moves.judged] < 0
        chances[is_unnamed, ENGINES_MOVE] += chances[is_unnamed, NO_LOSS]
        chances[is_unnamed, NO_LOSS] = 0
        found[is_unnamed & (found == NO_LOSS)] = ENGINES_MOVE
        return cls(found, chances + _NEVER, _HELPED, _AMONG_CHOICES)

    def log_ratios(self) -> Array:
        """Return the log of how much likelier each outcome is for a player who has some help.

        Such a player has help in _HELPED_SHARE of their moves, and plays the rest honestly. So the
        likelihood ratio is 1 - share + share * (the chance with help / the honest chance).
        """
        ratios = self.helped.chances(self.chances) / self.chances
        return np.log1p(_HELPED_SHARE * (ratios - 1))

    def observed(self, values: Array) -> Array:
        """Return the value of each move's own outcome, given a value for every outcome."""
        rows = np.arange(len(self.outcomes))
        return np.broadcast_to(values, self.chances.shape)[rows, self.outcomes]

    def expected(self, values: Array) -> Array:
        return np.einsum("ij,ij->i", self.chances, np.broadcast_to(values, self.chances.shape))


def move_evidence(games: pa.Table) -> pa.Table:
    """Return a row for each judged move. `row` is the place of its game in `games`."""
    moves = Moves.of(games)
    expectations = Expectations.of(games, moves)
    colours, rows = np.divmod(moves.sides.of_ply[moves.judged], max(len(games), 1))
    best = moves.best[moves.judged]
    known_best = pa.array(np.arange(len(best)), mask=best < 0)
    return pa.table(
        {
            "row": rows,
            "colour": pa.array(COLOURS).take(colours),
            "game_id": games["game_id"].take(rows),
            "ply": moves.ply_numbers[moves.judged] + 1,
            "move": move_names(moves.replay.codes[moves.judged]),
            "best_move": move_names(best.clip(0)).take(known_best),
            "chance": expectations.chances[:, ENGINES_MOVE].astype(float).round(3),
            # Rounded up, a loss stays in its band of LOSS_BANDS.
            "loss": np.ceil(moves.loss[moves.judged]),
            "expected_loss": expectations.expected(USUAL_LOSSES).round(1),
            "evidence": expectations.observed(expectations.log_ratios()).round(3),
        }
    )
