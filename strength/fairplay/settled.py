"""Telling which rating tags were not settled, and how high the rating may really have been."""

import numpy as np
import pyarrow as pa

from plyscore.games.columns import floats, mask_of, numbers, with_columns
from plyscore.games.jit import Array
from plyscore.games.pools import ratings_when_played, todays_ratings
from plyscore.strength.careers import Careers
from plyscore.strength.fairplay.field import COHORT
from plyscore.strength.fairplay.measures import lead_for

# These are changes of rating from one game to the next, in points.
_JUMP = 100
_LARGE_STEP = 20
_GAMES_TO_SETTLE = 12  # a new account on Lichess is provisional for about so many
_HIGHEST_HUMAN = 2900
_SDS = 2.0  # of the upper confidence bound


def _in_a_run_with_a_jump(careers: Careers, tags: Array) -> Array:
    """Return whether each game's rating is in a run of large steps that includes a jump.

    A career that starts with a jump is a new account's, whose first games are all unsettled.
    """
    game_numbers = np.arange(len(tags)) - careers.starts[careers.of_row]
    steps = np.abs(np.diff(careers.carried(tags), prepend=np.nan))
    steps[careers.starts] = 0
    is_large = steps >= _LARGE_STEP
    runs = np.cumsum(~is_large)  # each small or unknown step starts a new run
    is_jump = steps >= _JUMP
    is_new = careers.total(is_jump & (game_numbers <= 2))[careers.of_row] > 0
    is_in_a_jumps_run = np.isin(runs, runs[is_jump])
    return is_in_a_jumps_run | (is_new & (game_numbers < _GAMES_TO_SETTLE))


@np.errstate(invalid="ignore", divide="ignore")
def _highest_by_results(careers: Careers, rows: Array) -> Array:
    """Return an upper confidence bound on each career's rating, from its results in these rows."""
    points = floats(careers.sides["points"])
    opponents = todays_ratings(careers.sides, "opponent_elo")
    counted = rows & np.isfinite(points) & np.isfinite(opponents)
    games = careers.total(counted)
    share = careers.total(points * counted) / games
    # This is the top of Wilson's score interval.
    centre = share + _SDS**2 / (2 * games)
    reach = _SDS * np.sqrt(share * (1 - share) / games + _SDS**2 / (4 * games**2))
    highest_share = (centre + reach) / (1 + _SDS**2 / games)
    mean_opponent = careers.total(opponents * counted) / games
    return np.fmin(mean_opponent + lead_for(highest_share.clip(max=1)), _HIGHEST_HUMAN)


def with_judged_ratings(sides: pa.Table) -> pa.Table:
    """Return the sides with `unsettled`, and with `judged_elo`, the rating to judge each one by.

    That is the tag if it was settled. Otherwise it is the player's highest tag in that time class
    or, if the rating never settles afterwards, the highest that their results allow.
    """
    careers = Careers(sides, COHORT)
    # FIDE's raising of all low ratings must not pass for a jump in one player's.
    tags = todays_ratings(careers.sides, "elo")
    unsettled = mask_of(careers.sides["unsettled"]) | _in_a_run_with_a_jump(careers, tags)
    # The moves of a game with no tag were measured against no rating, so it is not given one.
    unsettled &= np.isfinite(tags)
    is_settled = ~unsettled & np.isfinite(tags)
    settles_later = careers.so_far(is_settled) < careers.total(is_settled)[careers.of_row]

    highest = np.fmax.reduceat(tags, careers.starts)[careers.of_row]
    by_results = _highest_by_results(careers, unsettled & ~settles_later)[careers.of_row]
    highest = np.where(settles_later, highest, np.maximum(highest, by_results))
    highest_then = ratings_when_played(careers.sides, highest).round()
    judged = numbers(np.where(unsettled, highest_then, floats(careers.sides["elo"])), pa.int16())
    return with_columns(careers.sides, {"unsettled": pa.array(unsettled), "judged_elo": judged})
