"""The columns that this package reads from a table of games, and those that it adds."""

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import with_columns
from plyscore.games.schema import COLOURS
from plyscore.games.scores import centipawn_scale

_OF_EACH_SIDE = {
    "rating": pa.float32(),
    "rating_low": pa.float32(),
    "rating_high": pa.float32(),
    "own_rating": pa.float32(),
    "trajectory": pa.list_(pa.float32()),
}
RATING_COLUMNS = pa.schema(
    {f"{colour}_{name}": kind for name, kind in _OF_EACH_SIDE.items() for colour in COLOURS}
    | {"prior_rating": pa.float32(), "prior_rating_sd": pa.float32()}
)

# The extremes of the training games, in seconds. Beyond them a network's output means nothing.
LONGEST_BASE, LONGEST_INCREMENT, LONGEST_CLOCK, LONGEST_MOVE = 10_800, 180, 23_400, 3_600
SHORTEST_CONTROL = 15  # base + 40 x increment

_SHOWN = ["plies", "moves", "start_fen", "flags", "clocks", "move_times", "time_control"]
_SHOWN += ["time_class", "result", "evals", "mates", "start_eval", "start_mate", "engine_nodes"]


def network_columns(games: pa.Table, *others: str) -> pa.Table:
    """Return the columns that a network may see, and `others`.

    A network never sees ratings, titles or names.
    """
    termination = pc.map_lookup(games["tags"], "Termination", "last")
    derived = {"termination": termination, "centipawn_scale": pa.array(centipawn_scale(games))}
    return with_columns(games.select([*_SHOWN, *others]), derived)
