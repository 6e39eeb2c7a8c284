"""Performance ratings: the rating at which an honest player would do what a player did."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import floats, mask_of, with_columns
from plyscore.games.jit import Array
from plyscore.games.provisional import expected_points
from plyscore.games.schema import COLOURS
from plyscore.strength.fairplay.evidence import USUAL_LOSSES, Expectations
from plyscore.strength.fairplay.moves import Moves

_RATINGS = np.arange(400, 3201, 200)  # the range of the move model's training games
_GAINS = np.arange(-800, 801, 25)  # FIDE counts a perfect score as 800 points above the opponents


class Performance(NamedTuple):
    """The figure to expect of an honest player at each of some ratings, in the same games."""

    ratings: Array
    figures: Array

    @classmethod
    def of_moves(cls, games: pa.Table, sides: pa.Table, expected_loss: float) -> Self:
        """`sides` has the player's row for each game. Their own rating gives `expected_loss`."""
        moves = Moves.of(games)
        is_white = mask_of(pc.equal(sides["colour"], COLOURS[0]))
        is_theirs = np.append(is_white, ~is_white)[moves.sides.of_ply[moves.judged]]
        losses = []
        for rating in _RATINGS:
            tags = {f"{colour}_elo": np.full(len(games), rating) for colour in COLOURS}
            expectations = Expectations.of(with_columns(games, tags), moves)
            losses.append(expectations.expected(USUAL_LOSSES)[is_theirs].mean())
        curve = np.minimum.accumulate(losses)
        at_own_rating = np.interp(floats(sides["elo"]).mean(), _RATINGS, curve)
        return cls(_RATINGS, curve * expected_loss / at_own_rating)

    @classmethod
    def of_results(cls, sides: pa.Table) -> Self:
        expected = floats(sides["expected_points"]).clip(0.001, 0.999)
        leads = 400 * np.log10(expected / (1 - expected)) + _GAINS[:, None]
        return cls(floats(sides["elo"]).mean() + _GAINS, expected_points(leads).sum(1))

    def rating_for(self, figure: float) -> float:
        """Return the rating that gives this figure, or the nearest end of the ratings."""
        order = slice(None, None, 1 if self.figures[0] < self.figures[-1] else -1)
        return float(np.interp(figure, self.figures[order], self.ratings[order]))
