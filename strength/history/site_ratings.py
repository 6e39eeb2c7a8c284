"""The rating that the site or the federation gave each player after each game."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games import CHESSCOM
from plyscore.games.columns import floats, mask_of, numbers, ranks
from plyscore.games.jit import Array
from plyscore.games.provisional import rating_changes
from plyscore.games.schema import COLOURS
from plyscore.strength.careers import Careers


def change_columns(games: pa.Table) -> dict[str, pa.Array]:
    """Return each colour's `rating_change`, which Lichess gives in a tag of its own."""
    columns = {}
    for colour in COLOURS:
        written = pc.map_lookup(games["tags"], f"{colour.title()}RatingDiff", "last")
        columns[f"{colour}_rating_change"] = numbers(rating_changes(written), pa.int16())
    return columns


def tag_includes_result(sides: pa.Table) -> Array:
    """Return whether each rating tag is from after its game, as chess.com's are."""
    return mask_of(pc.equal(sides["pool"], CHESSCOM))


def in_latest_pool(careers: Careers) -> Array:
    """Return whether each game's tags can be of the pool in which its player last played."""
    pools = careers.sides["pool"]
    is_unknown = mask_of(pools.is_null())
    pool_numbers = np.where(is_unknown, np.nan, ranks(pools))
    latest_pool = careers.carried(pool_numbers)[careers.lasts]
    return is_unknown | (pool_numbers == latest_pool[careers.of_row])


def site_ratings(careers: Careers) -> Array:
    """Return the latest rating tag at each row, plus its game's change if that is given."""
    sides = careers.sides
    changes = np.where(tag_includes_result(sides), 0, np.nan_to_num(floats(sides["rating_change"])))
    after_the_game = floats(sides["elo"]) + changes
    return careers.carried(np.where(in_latest_pool(careers), after_the_game, np.nan))
