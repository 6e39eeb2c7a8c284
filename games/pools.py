"""Allow for what differs between the rating pools: their scales, and how long games last."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games import CHESSCOM, FIDE, LICHESS, POOLS
from plyscore.games.columns import first_rows, floats, mask_of, milliseconds, numbered, whole
from plyscore.games.controls import controls_of
from plyscore.games.jit import Array
from plyscore.games.time_classes import with_board_guesses
from plyscore.games.time_control import (
    CORRESPONDENCE,
    LICHESS_LISTS,
    Stages,
    duration,
    read_time_control,
)

LOWEST_RATINGS = {LICHESS: 400, CHESSCOM: 100, FIDE: 1400}
# In March 2024 FIDE raised every rating under 2000 by 0.4 of its distance from 2000.
_FIDE_CHANGE = np.datetime64("2024-03", "ms").astype(float)
_FIDE_RAISED_BELOW = 2000
_FIDE_RAISED_BY_SHARE = 0.4

# These are the seconds for 40 moves in a usual game of each class online.
USUAL_DURATIONS = {"ultrabullet": 15, "bullet": 60, "blitz": 240, "rapid": 600, "classical": 2400}
USUAL_OVER_THE_BOARD = {"classical": "5400+30", "rapid": "900+10", "blitz": "180+2"}
# Durations are clipped to the range of the training games.
_SHORTEST_DURATION = 15
_LONGEST_DURATION = 7200

_LEAST_RATING_SD = 100


class Population(NamedTuple):
    """The mean and sd of the ratings of the players who will usually be rated."""

    mean: float
    sd: float


def own_scales(pools: pa.Array, scales: Sequence[str] = POOLS) -> pa.Array:
    """Return each game's own pool if it is one of `scales`, and otherwise the first of them."""
    has_own_scale = pc.is_in(pools, pa.array(scales))
    return whole(pc.if_else(has_own_scale, pools, scales[0]))


def scale_numbers(scales: pa.Array) -> Array:
    """Return the place of each scale in POOLS."""
    return pc.index_in(scales, pa.array(POOLS)).to_numpy().astype(np.int64)


def _is_on_fides_old_scale(games: pa.Table) -> Array:
    is_fide = mask_of(pc.equal(games["pool"], FIDE))
    return is_fide & (milliseconds(games["played_at"]) < _FIDE_CHANGE)


def todays_ratings(games: pa.Table, column: str) -> Array:
    """Return a column of rating tags as they would be on their pool's scale today."""
    ratings = floats(games[column])
    distance = np.maximum(_FIDE_RAISED_BELOW - ratings, 0)
    raised = ratings + np.round(_FIDE_RAISED_BY_SHARE * distance)
    return np.where(_is_on_fides_old_scale(games), raised, ratings)


def ratings_when_played(games: pa.Table, ratings: Array) -> Array:
    """Return today's ratings as they would have been on each game's date."""
    distance = np.maximum(_FIDE_RAISED_BELOW - ratings, 0)
    lowered = ratings - distance * _FIDE_RAISED_BY_SHARE / (1 - _FIDE_RAISED_BY_SHARE)
    return np.where(_is_on_fides_old_scale(games), lowered, ratings)


def why_no_scale(ratings: Array, players: pa.ChunkedArray, games: int) -> str | None:
    """Return why some games cannot teach a scale, or None if they can.

    `players` has a name for each time that someone plays in one of the `games`.
    """
    counts = pc.value_counts(players.drop_null()).field("counts").to_numpy()
    if counts.max(initial=0) > games / 2:
        return "one player is in most of the games, and a scale needs many players of all levels"
    sd = ratings.std()
    if sd < _LEAST_RATING_SD:
        return f"the ratings have an sd of {sd:.0f}, and a scale needs {_LEAST_RATING_SD} or more"
    return None


def is_over_the_board(games: pa.Table) -> Array:
    """Return whether each game is of FIDE's pool, or failing any pool is rated on FIDE's scale."""
    return mask_of(pc.equal(pc.coalesce(games["pool"], games["rating_scale"]), FIDE))


def assumed_time_classes(games: pa.Table) -> pa.Array:
    """Return the time classes, with a guess for games over the board that have none."""
    return with_board_guesses(games, is_over_the_board(games))


def _duration(stages: Stages, time_class: str | None, at_a_board: bool) -> float:
    if time_class == CORRESPONDENCE:
        return np.inf
    if at_a_board and time_class in USUAL_OVER_THE_BOARD:
        # The training games at a board state no control, so the usual one stands for them all.
        return duration(read_time_control(USUAL_OVER_THE_BOARD[time_class]))
    if stages:
        return duration(stages)
    return USUAL_DURATIONS.get(time_class or "", np.nan)


def durations(games: pa.Table) -> Array:
    """Return the seconds that each game allows for 40 moves, or NaN if nothing says."""
    classes = assumed_time_classes(games)
    at_a_board = is_over_the_board(games)
    # A control that gives no class is ambiguous, and most of those are in minutes.
    controls = controls_of(games).in_minutes(mask_of(classes.is_null()))
    # The duration is worked out once for each kind of game, of which there are few.
    kinds = numbered(pa.array(controls.places), classes, pa.array(at_a_board))
    seconds = []
    for game in first_rows(kinds):
        stages = controls.distinct[controls.places[game]].stages
        seconds.append(_duration(stages, classes[game].as_py(), at_a_board[game]))
    return np.clip(seconds, _SHORTEST_DURATION, _LONGEST_DURATION)[kinds]


def classes_by_duration(classes: pa.Array, seconds: Array) -> pa.Array:
    """Return the class that Lichess would give each game, from its own class and its `durations`.

    How people play depends on the time that they have, whichever list their pool rates it on. So
    this is the key for norms of play: chess.com's 5+5 is blitz there, and is played like rapid.
    """
    names = pa.array(LICHESS_LISTS.ends.keys())
    ends = list(LICHESS_LISTS.ends.values())
    by_duration = names.take(np.searchsorted(ends, np.nan_to_num(seconds), side="right"))
    # A correspondence game keeps its class, and a game with none stays without.
    is_timed = mask_of(pc.not_equal(classes, CORRESPONDENCE))
    return whole(pc.if_else(is_timed, by_duration, classes))
