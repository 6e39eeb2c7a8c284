"""The columns that this package reads from a table of games, and those that it adds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import map_distinct, with_columns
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

# The extremes of the training games, in seconds. Beyond them a network's output means nothing.
LONGEST_BASE, LONGEST_INCREMENT, LONGEST_CLOCK, LONGEST_MOVE = 10_800, 180, 23_400, 3_600
SHORTEST_CONTROL = 15  # base + 40 x increment

_SHOWN = ["plies", "moves", "start_fen", "flags", "clocks", "move_times", "time_control"]
_SHOWN += ["time_class", "result", "mates", "start_eval", "start_mate", "best_moves"]
_SHOWN += ["engine_nodes", "centipawn_scale", "rating_scale"]


def _as_in_training(games: pa.Table) -> dict[str, pa.Array]:
    """Return the times to show. No training game over the board had clocks or its own control."""
    if not (at_a_board := is_over_the_board(games)).any():
        return {}
    classes = assumed_time_classes(games)
    usual = map_distinct(classes, USUAL_OVER_THE_BOARD.get, pa.string())
    controls = pc.coalesce(pc.if_else(at_a_board, usual, None), games["time_control"])
    online = pa.array(np.arange(len(games)), mask=at_a_board)
    times = {name: games[name].take(online) for name in ("clocks", "move_times")}
    return times | {"time_class": classes, "time_control": controls}


def network_columns(games: pa.Table, *others: str) -> pa.Table:
    """Return the columns that a network may see, and `others`.

    A network never sees ratings, titles or names, or a score that a later one has corrected.
    """
    derived = {
        "termination": pc.map_lookup(games["tags"], "Termination", "last"),
        "centipawn_by_date": pa.array(centipawn_scale_by_date(games)),
        "evals": pc.coalesce(games["raw_evals"], games["evals"]),
    }
    return with_columns(games.select([*_SHOWN, *others]), derived | _as_in_training(games))
