"""One person's games, as the pages show them."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from plyscore.games.columns import floats, mask_of, offsets_of
from plyscore.games.jit import Array
from plyscore.strength.fairplay.table import places_in

_UNUSUAL_GAMES = 5


class Case(NamedTuple):
    """The games of one person and pool, in the order of play, as their last stage measured them."""

    games: pa.Table

    @property
    def unusual_rows(self) -> Array:
        """The rows of the few games with the highest level, the highest first."""
        levels = floats(self.games["z_level"])
        count = min(np.isfinite(levels).sum(), _UNUSUAL_GAMES)
        return np.argsort(-levels, kind="stable")[:count]

    def shown(self, most: int) -> "Case":
        """Return so many games: the most unusual, the latest judged ones, and the latest others."""
        rows = np.arange(len(self.games))
        is_unusual = np.isin(rows, self.unusual_rows)
        is_judged = mask_of(self.games["z_level"].is_valid())
        least_wanted_first = np.lexsort([rows, is_judged, is_unusual])
        return Case(self.games.take(np.sort(least_wanted_first[-most:])))


def rows_by_player(players: pa.Table, games: pa.Table) -> list[pa.Table]:
    """Return the games of each row of `players`, in the order that they have."""
    owners = places_in(players, games).fill_null(len(players)).to_numpy()
    games = games.take(np.argsort(owners, kind="stable"))
    starts = offsets_of(np.bincount(owners, minlength=len(players) + 1))
    return [games[starts[at] : starts[at + 1]] for at in range(len(players))]


def cases_of(players: pa.Table, games: pa.Table) -> list[Case]:
    return [Case(theirs) for theirs in rows_by_player(players, games)]
