"""The two flat tables, and how their rows are made from scored games."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.replay import Replay
from plyscore.games.board.rules import WHITE
from plyscore.games.board.writing import written_plies
from plyscore.games.columns import mask_of, numbers, regrouped, whole
from plyscore.games.jit import Array
from plyscore.games.openings import NEEDED_FOR_OPENINGS, openings
from plyscore.games.phases import phase_names, ply_phases
from plyscore.games.provisional import white_points
from plyscore.games.schema import COLOURS
from plyscore.jobs.commands.score.filters import Filters
from plyscore.jobs.scored.schema import SCORED_COLUMNS

# Each of these names stands for a `white_` and a `black_` column.
_OF_A_PLAYER = ["fide_id", "elo"]
_ESTIMATES = [
    field.name.removeprefix("white_")
    for field in SCORED_COLUMNS
    if field.name.startswith("white_")
    and field.name.removeprefix("white_") not in _OF_A_PLAYER
    and not pa.types.is_list(field.type)
]
_TRAJECTORIES = ["trajectory", "own_trajectory"]

_GAME_COLUMNS_OF_A_SIDE = [
    "result",
    "played_at",
    "event",
    "round",
    "time_control",
    "time_class",
    "pool",
    "plies",
    "start_fen",
    "flags",
    "source",
    "source_index",
    "rating_scale",
    "prior_rating",
    "prior_rating_sd",
    "engine_nodes",
    "centipawn_scale",
]
_GAME_COLUMNS_OF_A_MOVE = ["played_at", "time_class", "rating_scale", "centipawn_scale"]
# The lists that become a column of moves as they are, by that column's name.
_LISTS_OF_PLIES = {
    "clock": "clocks",
    "move_time": "move_times",
    "eval": "evals",
    "mate": "mates",
    "best_move": "best_moves",
    "cp_loss": "cp_loss",
    "eligible": "eligible",
}


def _of_both_colours(names: Iterable[str]) -> list[str]:
    return [f"{colour}_{name}" for name in names for colour in COLOURS]


def _alternating(for_white: pa.Array, for_black: pa.Array) -> pa.Array:
    """Return White's value in the first game, then Black's, and so on through the games."""
    games = len(for_white)
    order = np.arange(2 * games).reshape(2, games).T.ravel()
    return pa.concat_arrays([whole(for_white), whole(for_black)]).take(order)


def _players(games: pa.Table) -> pa.Table:
    """Return who played, in two rows for each game."""
    colours = [pa.repeat(colour, len(games)) for colour in COLOURS]
    own = {
        "game_id": _alternating(games["game_id"], games["game_id"]),
        "colour": _alternating(*colours),
        "player": _alternating(games["white"], games["black"]),
    }
    opposite = {"opponent": _alternating(games["black"], games["white"])}
    for name in _OF_A_PLAYER:
        own[name] = _alternating(games[f"white_{name}"], games[f"black_{name}"])
        opposite[f"opponent_{name}"] = _alternating(games[f"black_{name}"], games[f"white_{name}"])
    return pa.table(own | opposite)


def _columns_of(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    return dict(zip(table.column_names, table.columns, strict=True))


def _sides(games: pa.Table) -> pa.Table:
    game_of_side = np.repeat(np.arange(len(games)), 2)
    whites_points = numbers(white_points(games["result"]), pa.float64())
    columns = _columns_of(_players(games))
    columns["points"] = _alternating(whites_points, pc.subtract(1.0, whites_points))
    columns |= _columns_of(openings(games).take(game_of_side))
    columns |= _columns_of(games.select(_GAME_COLUMNS_OF_A_SIDE).take(game_of_side))
    for name in _ESTIMATES:
        columns[name] = _alternating(games[f"white_{name}"], games[f"black_{name}"])
    columns["opponent_rating"] = _alternating(games["black_rating"], games["white_rating"])
    return pa.table(columns)


def _flattened(lists: pa.ChunkedArray, plies: Array) -> pa.Array:
    """Return a value for each ply. A game whose list is null gets a null for each of its plies."""
    values = whole(lists).flatten()
    if not lists.null_count:
        return values
    has_value = np.repeat(mask_of(lists.is_valid()), plies)
    return values.take(pa.array(np.cumsum(has_value) - 1, mask=~has_value))


def _before_each_ply(at_start: pa.ChunkedArray, after: pa.Array, replay: Replay) -> pa.Array:
    """Return the value after the previous ply, or the game's own at its start."""
    places = np.arange(len(after)) - 1
    games_with_moves = np.flatnonzero(replay.plies)
    # The games' starting values are put after the plies' values, so a first ply looks past those.
    places[replay.offsets[games_with_moves]] = len(after) + games_with_moves
    return pa.concat_arrays([after, whole(at_start)]).take(places)


def _ratings_after_each_ply(games: pa.Table, replay: Replay) -> dict[str, pa.Array]:
    by_white = replay.movers() == WHITE
    white, black = (_flattened(games[f"{colour}_trajectory"], replay.plies) for colour in COLOURS)
    own = [_flattened(games[f"{colour}_own_trajectory"], replay.plies) for colour in COLOURS]
    return {
        "rating": pc.if_else(by_white, white, black),
        "own_rating": pc.if_else(by_white, *own),
        "opponent_rating": pc.if_else(by_white, black, white),
    }


def _moves(games: pa.Table) -> pa.Table:
    replay = Replay.of(games)
    game_of_ply = np.repeat(np.arange(len(games)), replay.plies)
    side_of_ply = 2 * game_of_ply + replay.movers()
    players = _players(games).drop_columns(["opponent", "opponent_fide_id"])
    columns = _columns_of(players.take(side_of_ply))
    columns["ply"] = pa.array(replay.ply_numbers() + 1, pa.int16())
    columns |= written_plies(games, replay)
    columns["uci"] = _flattened(games["moves"], replay.plies)
    columns["phase"] = phase_names(ply_phases(replay))
    for name, stored_name in _LISTS_OF_PLIES.items():
        columns[name] = _flattened(games[stored_name], replay.plies)
    for name in ("eval", "mate"):
        columns[f"{name}_before"] = _before_each_ply(games[f"start_{name}"], columns[name], replay)
    columns |= _ratings_after_each_ply(games, replay)
    columns |= _columns_of(games.select(_GAME_COLUMNS_OF_A_MOVE).take(game_of_ply))
    return pa.table(columns)


class FlatTable(NamedTuple):
    name: str
    read_columns: list[str]
    rows_of: Callable[[pa.Table], pa.Table]
    games_at_once: int  # their rows make one row group

    def empty(self) -> pa.Table:
        return self.rows_of(SCORED_COLUMNS.empty_table())

    def tables(self, games: Iterable[pa.Table], filters: Filters) -> Iterator[pa.Table]:
        """Yield at least one table of rows. Where players are named, only theirs are kept."""
        yield self.empty()
        for some_games in regrouped(games, self.games_at_once):
            rows = self.rows_of(some_games.combine_chunks())
            if filters.players:
                rows = rows.filter(filters.is_a_player(rows["player"], rows["fide_id"]))
            yield rows


_FOR_PLAYERS = ["game_id", *COLOURS, *_of_both_colours(_OF_A_PLAYER)]
SIDES = FlatTable(
    "sides",
    [*_FOR_PLAYERS, *NEEDED_FOR_OPENINGS, *_GAME_COLUMNS_OF_A_SIDE, *_of_both_colours(_ESTIMATES)],
    _sides,
    games_at_once=16_384,
)
MOVES = FlatTable(
    "moves",
    [
        *_FOR_PLAYERS,
        *("plies", "moves", "start_fen", "flags", "start_eval", "start_mate"),
        *_GAME_COLUMNS_OF_A_MOVE,
        *_LISTS_OF_PLIES.values(),
        *_of_both_colours(_TRAJECTORIES),
    ],
    _moves,
    games_at_once=2048,
)
FLAT_TABLES = {table.name: table for table in (SIDES, MOVES)}
