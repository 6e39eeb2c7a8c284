"""Choosing the training games that Maia reads, since reading all of them would take too long."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import mask_of
from plyscore.games.people import name_keys
from plyscore.ratingnet.training.counts import (
    KEY_RANGE,
    GameCounts,
    game_weights,
    has_clocks,
    is_analysed,
)

_CLOCKED_WEIGHT = 1.5


def games_for_maia(games: pa.Table, references: Collection[str], most: int) -> pa.Table:
    """Return at most `most` of the games, the most useful first.

    The reference games and those with the engine's moves come first. The rest are drawn by priority
    sampling, which favours small sources, games with clocks, and players who have few games. A
    game's draw follows from its id, so a larger `most` keeps the games of a smaller one.
    """
    counts = GameCounts.of(games)
    source_sizes = counts.source_games[counts.source_of(games)]
    weights = game_weights(counts.side_weights(games)) / np.sqrt(source_sizes)
    weights[has_clocks(games)] *= _CLOCKED_WEIGHT
    uniform_draws = (name_keys(games["game_id"]) + 1) / KEY_RANGE
    priorities = weights / uniform_draws

    is_reference = mask_of(pc.is_in(games["source"], pa.array(references, pa.string())))
    comes_later = ~(is_reference | is_analysed(games))
    order = np.lexsort([-priorities, comes_later])
    return games.take(order[:most])
