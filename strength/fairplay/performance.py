"""Performance ratings: the rating at which an honest player would do what a player did."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import floats, mask_of
from plyscore.games.jit import Array
from plyscore.games.provisional import expected_points
from plyscore.games.schema import COLOURS
from plyscore.strength.fairplay.evidence import USUAL_LOSSES, Expectations
from plyscore.strength.fairplay.measures import LEAD_SHARE, lead_for
from plyscore.strength.fairplay.move_inputs import RATINGS, at_ratings
from plyscore.strength.fairplay.moves import Moves

_RATINGS = np.arange(RATINGS[0], RATINGS[1] + 1, 200)
_GAINS = np.arange(-800, 801, 25)  # FIDE counts a perfect score as 800 points above the opponents


class Performance(NamedTuple):
    """The figure to expect of an honest player at each of some ratings, in the same games.

    Each curve is scaled to give the player's expected figure at their own rating. So it may be made
    from only some of the games that the figure is from.
    """

    ratings: Array
    figures: Array

    @classmethod
    def of_moves(cls, games: pa.Table, sides: pa.Table, rating: float, expected: float) -> Self:
        """Return the mean loss to expect at each rating. `sides` has the player's row per game."""
        moves = Moves.of(games)
        is_white = mask_of(pc.equal(sides["colour"], COLOURS[0]))
        is_theirs = np.append(is_white, ~is_white)[moves.sides.of_ply[moves.judged]]
        losses = []
        for other_rating in _RATINGS:
            rated = at_ratings(games, np.full(len(games), other_rating))
            losses.append(Expectations.of(rated, moves).expected(USUAL_LOSSES)[is_theirs].mean())
        curve = np.minimum.accumulate(losses)  # It must never rise, so that it can be inverted.
        return cls(_RATINGS, curve * expected / np.interp(rating, _RATINGS, curve))

    @classmethod
    def of_results(cls, sides: pa.Table, rating: float, expected: float) -> Self:
        """Return the points to expect at each rating, against the same opponents."""
        shares = floats(sides["expected_points"].drop_null()).clip(0.001, 0.999)
        leads = lead_for(shares) + LEAD_SHARE * _GAINS[:, None]
        return cls(rating + _GAINS, expected_points(leads).sum(axis=1) * expected / shares.sum())

    def rating_for(self, figure: float) -> float:
        """Return the rating that gives this figure, or the nearest end of the ratings."""
        if self.figures[0] < self.figures[-1]:
            return float(np.interp(figure, self.figures, self.ratings))
        return float(np.interp(figure, self.figures[::-1], self.ratings[::-1]))
