"""Figures for each side of a game: tables with a row for each side, and sums over its plies."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.replay import Replay, has_flag
from plyscore.games.columns import mask_of, numbers, ranks, whole, with_columns
from plyscore.games.jit import Array
from plyscore.games.people import between_people, player_ids, player_ids_of
from plyscore.games.pools import assumed_time_classes
from plyscore.games.provisional import white_points
from plyscore.games.schema import COLOURS
from plyscore.strength.rounds import events_and_rounds

# `player_id` is the one key of a person. The other two are what users see of them.
PERSON = ["player_id", "player", "fide_id"]
_OF_THE_GAME = [
    "game_id",
    "source",
    "source_index",
    "played_at",
    "time_class",
    "pool",
    "rating_scale",
    "centipawn_scale",
]


def game_columns(of_each_side: Sequence[str]) -> list[str]:
    """Return the columns that `sides_of` reads, given the per-side names that are wanted."""
    names = ("fide_id", "elo", *of_each_side)
    prefixed = [f"{colour}_{name}" for colour in COLOURS for name in names]
    return [*_OF_THE_GAME, *COLOURS, "result", "flags", "tags", *prefixed]


def standard_games(games: pa.Table) -> pa.Table:
    """Leave out Chess960 and games from a set position, since they belong to other ratings."""
    is_variant = has_flag(games, "chess960") | has_flag(games, "from_position")
    return games.filter(~is_variant) if is_variant.any() else games


def sides_of(
    games: pa.Table, of_each_side: Sequence[str], of_the_game: Sequence[str] = ()
) -> pa.Table:
    """Return a row for each side of each standard game: all of White's, then all of Black's.

    The names in `of_each_side` lack the colour's prefix. `player_id` is null where nobody is named.
    """
    games = standard_games(games)
    shared = {name: games[name] for name in (*_OF_THE_GAME, *of_the_game)}
    shared["assumed_class"] = assumed_time_classes(games)
    shared["between_people"] = between_people(games)
    shared |= events_and_rounds(games)
    white_scores = numbers(white_points(games["result"]), pa.float64())
    points = {"white": white_scores, "black": pc.subtract(1.0, white_scores)}
    halves = []
    for colour, other in [("white", "black"), ("black", "white")]:
        own = {
            "player_id": player_ids_of(games, colour),
            "player": games[colour],
            "fide_id": games[f"{colour}_fide_id"],
            "colour": pa.repeat(colour, len(games)),
            "opponent": games[other],
            "opponent_elo": games[f"{other}_elo"],
            "points": points[colour],
        }
        own |= {name: games[f"{colour}_{name}"] for name in ("elo", *of_each_side)}
        halves.append(pa.table(own | shared))
    return pa.concat_tables(halves)


def named(sides: pa.Table) -> pa.Table:
    """Return the sides that have a named player."""
    return sides.filter(sides["player_id"].is_valid())


def is_of(rows: pa.Table, people: Sequence[str]) -> Array:
    """Return whether each row's `player_id` is one of these."""
    return mask_of(pc.is_in(rows["player_id"], pa.array(people, pa.string())))


def with_commonest_spellings(sides: pa.Table) -> pa.Table:
    """Return all the sides of some people, with each one's commonest spelling as `player`.

    Of spellings that are equally common, the longest says most. Somebody who has an id, and whom
    no game names, goes by that id.
    """
    spellings = sides.group_by(PERSON, use_threads=False).aggregate([([], "count_all")])
    is_placeholder = player_ids(spellings["player"]).is_null()
    goes_by_id = pc.and_(is_placeholder, spellings["fide_id"].is_valid())
    candidates = pa.table(
        {
            "player_id": spellings["player_id"],
            "player": pc.if_else(goes_by_id, spellings["player_id"], spellings["player"]),
            # With a count of 0, the id loses to any real name.
            "count": pc.if_else(goes_by_id, 0, spellings["count_all"]),
            "length": pc.utf8_length(spellings["player"]),
        }
    )
    best_first = [("count", "descending"), ("length", "descending"), ("player", "ascending")]
    candidates = candidates.sort_by(best_first)
    # `index_in` finds the first row of each person, which has their best spelling.
    best_rows = pc.index_in(sides["player_id"], whole(candidates["player_id"]))
    return with_columns(sides, {"player": candidates["player"].take(best_rows)})


def in_input_order(sides: pa.Table) -> pa.Table:
    """Return the sides by run, then by file name, then by their place in the file."""
    keys = [sides["run"], ranks(sides["source"]), sides["source_index"], ranks(sides["colour"])]
    return sides.take(np.lexsort(keys[::-1]))  # `lexsort` takes its main key last.


class SideSums(NamedTuple):
    """Sums and means of per-ply values for each side, over the plies that are `counted`.

    Each result has a value for White in every game, and then for Black in every game.
    """

    of_ply: Array  # The side that played each ply, as an index into the results.
    sides: int  # The number of sides, which is twice the number of games.

    @classmethod
    def of(cls, replay: Replay) -> Self:
        games = len(replay.plies)
        game_of_ply = np.repeat(np.arange(games), replay.plies)
        colour_of_ply = replay.movers()  # This is 0 for White and 1 for Black.
        return cls(of_ply=games * colour_of_ply + game_of_ply, sides=2 * games)

    def total(self, values: Array, counted: Array) -> Array:
        counted_values = np.where(counted, values, 0)
        return np.bincount(self.of_ply, counted_values, minlength=self.sides).astype(float)

    def size(self, counted: Array) -> Array:
        """Return how many of each side's plies are counted."""
        return np.bincount(self.of_ply, counted, minlength=self.sides).astype(float)

    def mean(self, values: Array, counted: Array) -> Array:
        return self.total(values, counted) / self.size(counted)

    def weighted_mean(self, values: Array, weights: Array, counted: Array) -> Array:
        return self.total(weights * values, counted) / self.total(weights, counted)

    def sample_sd(self, values: Array, counted: Array) -> Array:
        deviations = values - self.mean(values, counted)[self.of_ply]
        sum_of_squares = self.total(deviations**2, counted)
        degrees_of_freedom = self.size(counted) - 1
        return np.sqrt(sum_of_squares / degrees_of_freedom)
