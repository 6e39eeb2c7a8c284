"""The columns that this package reads from a table of games, and those that it adds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import map_distinct, with_columns
from plyscore.games.jit import Array
from plyscore.games.pools import USUAL_OVER_THE_BOARD, assumed_time_classes, is_over_the_board
from plyscore.games.schema import COLOURS
from plyscore.games.scores import centipawn_scale_by_date

_OF_EACH_SIDE = {
    "rating": pa.float32(),
    "rating_low": pa.float32(),
    "rating_high": pa.float32(),
    "own_rating": pa.float32(),
    "unshrunk_rating": pa.float32(),
    "unshrunk_rating_se": pa.float32(),
    "trajectory": pa.list_(pa.float32()),
    "own_trajectory": pa.list_(pa.float32()),
}
SCALE_COLUMN = pa.field("rating_scale", pa.string())
RATING_COLUMNS = pa.schema(
    {f"{colour}_{name}": kind for name, kind in _OF_EACH_SIDE.items() for colour in COLOURS}
    | {"prior_rating": pa.float32(), "prior_rating_sd": pa.float32()}
)

# These are the extremes of the training games, in seconds. Beyond them, an estimate means nothing.
LONGEST_BASE = 10_800
LONGEST_INCREMENT = 180
LONGEST_CLOCK = 23_400
LONGEST_MOVE = 3_600
SHORTEST_CONTROL = 15  # base + 40 x increment

_SHOWN_COLUMNS = (
    "plies",
    "moves",
    "start_fen",
    "flags",
    "clocks",
    "move_times",
    "time_control",
    "time_class",
    "result",
    "mates",
    "start_eval",
    "start_mate",
    "best_moves",
    "engine_nodes",
    "centipawn_scale",
    "rating_scale",
)


def null_where(column: pa.ChunkedArray, is_hidden: Array) -> pa.ChunkedArray:
    """Return a column with null in some of its rows."""
    return column.take(pa.array(np.arange(len(column)), mask=is_hidden))


def _times_as_in_training(games: pa.Table) -> dict[str, pa.Array]:
    """Return the columns that must change for games over the board.

    No such training game had clocks, and each had the usual time control of its class.
    """
    at_a_board = is_over_the_board(games)
    if not at_a_board.any():
        return {}
    classes = assumed_time_classes(games)
    usual_controls = map_distinct(classes, USUAL_OVER_THE_BOARD.get, pa.string())
    board_controls = pc.if_else(at_a_board, usual_controls, None)
    return {
        "clocks": null_where(games["clocks"], at_a_board),
        "move_times": null_where(games["move_times"], at_a_board),
        "time_class": classes,
        "time_control": pc.coalesce(board_controls, games["time_control"]),
    }


def network_columns(games: pa.Table, *others: str) -> pa.Table:
    """Return the columns that a network may see, and `others`.

    A network never sees ratings, titles or names, or a score that a later one has corrected.
    """
    shown = games.select([*_SHOWN_COLUMNS, *others])
    derived = {
        "termination": pc.map_lookup(games["tags"], "Termination", "last"),
        "centipawn_by_date": pa.array(centipawn_scale_by_date(games)),
        "evals": pc.coalesce(games["raw_evals"], games["evals"]),
    }
    return with_columns(shown, derived | _times_as_in_training(games))
