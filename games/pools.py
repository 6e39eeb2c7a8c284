"""What differs between the rating pools: their scales, and games played over the board."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games import CHESSCOM, FIDE, LICHESS, POOLS
from plyscore.games.columns import floats, mask_of, numbered, whole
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
_FIDE_PIVOT, _FIDE_SHARE = 2000, 0.4

# The seconds for 40 moves in a usual game of each class online.
USUAL_DURATIONS = {"ultrabullet": 15, "bullet": 60, "blitz": 240, "rapid": 600, "classical": 2400}
USUAL_OVER_THE_BOARD = {"classical": "5400+30", "rapid": "900+10", "blitz": "180+2"}
_DURATIONS = 15, 7200  # the range of the training games

_LEAST_RATING_SD = 100


class Population(NamedTuple):
    """The mean and sd of the ratings of the players who will usually be rated."""

    mean: float
    sd: float


def own_scales(pools: pa.Array, scales: Sequence[str] = POOLS) -> pa.Array:
    """Return each game's own pool if it is one of `scales`, and otherwise the first of them."""
    return whole(pc.if_else(pc.is_in(pools, pa.array(scales)), pools, scales[0]))


def scale_numbers(scales: pa.Array) -> Array:
    """Return the place of each scale in POOLS."""
    return pc.index_in(scales, pa.array(POOLS)).to_numpy().astype(np.int64)


def todays_ratings(games: pa.Table, column: str) -> Array:
    """Return a column of rating tags as they would be on their pool's scale today."""
    ratings, moments = floats(games[column]), floats(games["played_at"].cast(pa.int64()))
    is_old = mask_of(pc.equal(games["pool"], FIDE)) & (moments < _FIDE_CHANGE)
    return ratings + is_old * np.round(_FIDE_SHARE * np.maximum(_FIDE_PIVOT - ratings, 0))


def why_no_scale(ratings: Array, players: pa.ChunkedArray, games: int) -> str | None:
    """Return why some games cannot teach a scale, or None if they can.

    `players` has a name for each time that someone plays in one of the `games`.
    """
    counts = pc.value_counts(players.drop_null()).field("counts").to_numpy()
    if counts.max(initial=0) > games / 2:
        return "one player is in most of the games, and a scale needs many players of all levels"
    if (sd := ratings.std()) < _LEAST_RATING_SD:
        return f"the ratings have an sd of {sd:.0f}, and a scale needs {_LEAST_RATING_SD} or more"
    return None


def is_over_the_board(games: pa.Table) -> Array:
    """Return whether each game is of FIDE's pool, or failing any pool is rated on FIDE's scale."""
    return mask_of(pc.equal(pc.coalesce(games["pool"], games["rating_scale"]), FIDE))


def assumed_time_classes(games: pa.Table) -> pa.Array:
    """Return the time classes, with a guess for games over the board that have none."""
    return with_board_guesses(games, is_over_the_board(games))


def _duration(stages: Stages, speed: str | None, at_a_board: bool) -> float:
    if at_a_board and speed in USUAL_OVER_THE_BOARD:  # training games there do not state theirs
        stages = read_time_control(USUAL_OVER_THE_BOARD[speed])
    if speed == CORRESPONDENCE:
        return np.inf
    return duration(stages) if stages else USUAL_DURATIONS.get(speed or "", np.nan)


def durations(games: pa.Table) -> Array:
    """Return the seconds that each game allows for 40 moves, or NaN if nothing says."""
    classes = assumed_time_classes(games)
    at_a_board = is_over_the_board(games)
    # A control that gives no class is ambiguous, and most of those are in minutes.
    controls = controls_of(games).in_minutes(mask_of(classes.is_null()))
    kinds = numbered(pa.array(controls.places), classes, pa.array(at_a_board))
    seconds = []
    for game in np.unique(kinds, return_index=True)[1]:
        stages = controls.distinct[controls.places[game]].stages
        seconds.append(_duration(stages, classes[game].as_py(), at_a_board[game]))
    return np.array(seconds).clip(*_DURATIONS)[kinds]


def classes_by_duration(classes: pa.Array, seconds: Array) -> pa.Array:
    """Return the class that Lichess would give each game, from its own class and its `durations`.

    How people play depends on the time that they have, whichever list their pool rates it on. So
    this is the key for norms of play: chess.com's 5+5 is blitz there, and is played like rapid.
    """
    places = np.searchsorted(list(LICHESS_LISTS.ends.values()), np.nan_to_num(seconds), "right")
    by_duration = pa.array(list(LICHESS_LISTS.ends)).take(places)
    is_timed = mask_of(pc.not_equal(classes, CORRESPONDENCE))
    return whole(pc.if_else(is_timed, by_duration, classes))
