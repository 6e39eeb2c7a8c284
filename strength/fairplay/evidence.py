"""What to expect of an honest player at each judged move, and its weight as evidence of help."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from plyscore.games.board.replay import move_names
from plyscore.games.columns import whole
from plyscore.games.jit import Array
from plyscore.games.people import player_ids
from plyscore.games.schema import COLOURS
from plyscore.strength.fairplay.move_inputs import (
    ENGINES_MOVE,
    NO_LOSS,
    difficulty_inputs,
    outcomes,
)
from plyscore.strength.fairplay.move_model import move_model
from plyscore.strength.fairplay.moves import Moves

USUAL_LOSSES = np.array([0, 3, 20, 47, 103, 211, 300])  # of each outcome, in capped centipawns
# With help, an outcome's chance goes with the honest chance to this power, times its factor. Both
# were fitted to Ethereal's moves in training games.
_HELPED_POWER = 0.8
_HELPED_FACTORS = np.exp([0, -0.35, -0.69, -0.84, -1.11, -1.9, -3.02])
_HELPED_SHARE = 0.3  # of a suspect's moves
_NEVER = 1e-9


def _normalised(weights: Array) -> Array:
    return weights / weights.sum(1, keepdims=True)


class Expectations(NamedTuple):
    """Each judged move's outcome, and an honest player's chance of every outcome there.

    A site's scores do not name the engine's move, so any move with no loss counts as it.
    """

    outcomes: Array
    chances: Array

    @classmethod
    def of(cls, games: pa.Table, moves: Moves) -> Self:
        odds = move_model().difficulty(difficulty_inputs(games, moves))
        chances = _normalised(np.exp(odds - odds.max(1, keepdims=True)))
        unnamed, found = moves.best[moves.judged] < 0, outcomes(moves)[moves.judged]
        chances[unnamed, ENGINES_MOVE] += chances[unnamed, NO_LOSS]
        chances[unnamed, NO_LOSS] = 0
        return cls(np.where(unnamed & (found == NO_LOSS), ENGINES_MOVE, found), chances + _NEVER)

    def log_ratios(self) -> Array:
        """Return the log of how much likelier each outcome is for a player who has some help."""
        helped = _normalised(self.chances**_HELPED_POWER * _HELPED_FACTORS)
        return np.log1p(_HELPED_SHARE * (helped / self.chances - 1))

    def observed(self, values: Array) -> Array:
        """Return the value of each move's own outcome, given a value for every outcome."""
        return np.broadcast_to(values, self.chances.shape)[
            np.arange(len(self.outcomes)), self.outcomes
        ]

    def expected(self, values: Array) -> Array:
        return np.einsum("ij,ij->i", self.chances, np.broadcast_to(values, self.chances.shape))


def move_evidence(games: pa.Table) -> pa.Table:
    """Return a row for each judged move, with its expected loss and its weight as evidence."""
    moves = Moves.of(games)
    expectations, judged = Expectations.of(games, moves), moves.judged
    sides, best = moves.sides.of_ply[judged], moves.best[judged]
    names = pa.concat_arrays([whole(games[colour]) for colour in COLOURS])
    fide_ids = pa.concat_arrays([whole(games[f"{colour}_fide_id"]) for colour in COLOURS])
    return pa.table(
        {
            "player_id": player_ids(names, fide_ids).take(sides),
            "game_id": games["game_id"].take(sides % max(len(games), 1)),
            "ply": moves.ply_numbers[judged] + 1,
            "move": move_names(moves.replay.codes[judged]),
            "best_move": move_names(best.clip(0)).take(
                pa.array(np.arange(len(best)), mask=best < 0)
            ),
            "chance": expectations.chances[:, ENGINES_MOVE].round(3),
            "loss": moves.loss[judged].round(),
            "expected_loss": expectations.expected(USUAL_LOSSES).round(1),
            "evidence": expectations.observed(expectations.log_ratios()).round(3),
        }
    )
