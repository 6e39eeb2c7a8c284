"""The tables of the `players` command: each player's ratings after every game."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.replay import has_flag
from plyscore.games.columns import floats, mask_of, numbers, with_columns
from plyscore.games.jit import Array
from plyscore.games.people import player_ids_of
from plyscore.strength.calibration.scales import SIDE_COLUMNS, Evidence
from plyscore.strength.careers import Careers
from plyscore.strength.history.network import PRIOR_COLUMNS, RATING_COLUMNS, rolling_ratings
from plyscore.strength.history.results import OPPONENT_RD, write_elos, write_glickos
from plyscore.strength.history.rolling import at_every_row, rolling
from plyscore.strength.history.site_ratings import (
    change_columns,
    in_latest_pool,
    site_ratings,
    tag_includes_result,
)
from plyscore.strength.sides import PERSON, game_columns, named, sides_of

UNTAGGED_START = 1500
HISTORY_KEYS = ("time_class", "rating_scale")  # a player has a history for each value of these
_OF_EACH_SIDE = (*SIDE_COLUMNS, *RATING_COLUMNS)
READ_COLUMNS = [*game_columns(_OF_EACH_SIDE), *PRIOR_COLUMNS]

VALUE_COLUMNS = pa.schema(
    {
        "rating": pa.int32(),
        "rating_se": pa.int32(),
        "strength": pa.int32(),
        "strength_se": pa.int32(),
        "game_elo": pa.int32(),
        "glicko": pa.float64(),
        "glicko_rd": pa.float64(),
        "glicko_volatility": pa.float64(),
        "site_rating": pa.int32(),
    }
)
_OF_THE_GAME = ["game_id", "played_at", "colour", "opponent", "elo", "opponent_elo", "points"]

# Gives each side's evidence on its strength, and the persistence of that evidence's errors.
StrengthEvidence = Callable[[pa.Table], tuple[Evidence, Array]]


def _no_evidence(sides: pa.Table) -> tuple[Evidence, Array]:
    unknown = np.full(len(sides), np.nan)
    return Evidence(unknown, unknown, unknown, unknown), unknown


def history_sides(
    games: pa.Table,
    evidence_of: StrengthEvidence | None,
    excluded: pa.Array,
    kept: Sequence[str] = (),
) -> pa.Table:
    """Return the sides of named players, with what `histories` needs and the `kept` columns."""
    exclusions = {
        "unrated": has_flag(games, "unrated"),
        "excluded": pc.is_in(games["game_id"], excluded),
        "against_self": pc.equal(player_ids_of(games, "white"), player_ids_of(games, "black")),
    }
    games = with_columns(games, exclusions | change_columns(games))
    of_each_side = [*_OF_EACH_SIDE, "rating_change"]
    sides = named(sides_of(games, of_each_side, [*PRIOR_COLUMNS, *exclusions, *kept]))

    evidence, persistence = (evidence_of or _no_evidence)(sides)
    added = {
        **evidence._asdict(),
        "persistence": persistence,
        "time_class": sides["assumed_class"],
        "is_analysed": sides["eligible_plies"].is_valid(),
    }
    return with_columns(sides.drop_columns(list(SIDE_COLUMNS)), added)


def changes_nothing(sides: pa.Table) -> Array:
    """Return whether each game was excluded, or was unrated, as forfeits and simuls are."""
    return mask_of(sides["unrated"]) | mask_of(sides["excluded"])


def _counts_for_results(careers: Careers) -> Array:
    sides = careers.sides
    is_known = mask_of(sides["points"].is_valid()) & mask_of(sides["opponent_elo"].is_valid())
    is_contest = ~mask_of(sides["against_self"]) & ~changes_nothing(sides)
    counts = is_known & is_contest & in_latest_pool(careers)
    # UNTAGGED_START could be far out, so a player who has any tag starts from the first.
    is_tagged = counts & mask_of(sides["elo"].is_valid())
    has_no_tag = careers.total(is_tagged)[careers.of_row] == 0
    return counts & (has_no_tag | (careers.so_far(is_tagged) > 0))


def _from_results(careers: Careers) -> dict[str, Array]:
    """Return the Elo and the Glicko-2 rating after each game."""
    rows = np.flatnonzero(_counts_for_results(careers))
    tags = floats(careers.sides["elo"])[rows]
    opponents = floats(careers.sides["opponent_elo"])[rows]
    points = floats(careers.sides["points"])[rows]
    is_first = np.diff(careers.of_row[rows], prepend=-1) > 0
    starts = np.where(is_first, np.nan_to_num(tags, nan=UNTAGGED_START), np.nan)
    included = is_first & ~np.isnan(tags) & tag_includes_result(careers.sides)[rows]

    elos = np.empty(len(rows))
    write_elos(starts, included, opponents, points, elos)
    glickos = np.empty((len(rows), 3))
    write_glickos(starts, included, opponents, np.full(len(rows), OPPONENT_RD), points, glickos)

    return {
        "game_elo": at_every_row(careers, rows, elos),
        "glicko": at_every_row(careers, rows, glickos[:, 0]),
        "glicko_rd": at_every_row(careers, rows, glickos[:, 1]),
        "glicko_volatility": at_every_row(careers, rows, glickos[:, 2]),
    }


def _from_moves(careers: Careers) -> dict[str, Array]:
    """Return the network's rating and the strength after each game, with their errors."""
    sides = careers.sides
    is_left_out = changes_nothing(sides)
    rating, rating_se = rolling_ratings(careers, is_left_out)
    evidence = Evidence._make(floats(sides[name]) for name in Evidence._fields)
    persistence = floats(sides["persistence"])
    strength, strength_se = rolling(careers, evidence.without(is_left_out), persistence)
    return {
        "rating": rating,
        "rating_se": rating_se,
        "strength": strength,
        "strength_se": strength_se,
    }


def histories(careers: Careers) -> pa.Table:
    """Return a row for each side in the careers, with the player's ratings after that game.

    `games` is the number of games so far that are not excluded.
    """
    sides = careers.sides
    columns = {name: sides[name] for name in (*PERSON, *HISTORY_KEYS)}
    columns["games"] = pa.array(careers.so_far(~mask_of(sides["excluded"])), pa.int64())
    columns |= {name: sides[name] for name in (*_OF_THE_GAME, "excluded")}
    values = _from_moves(careers) | _from_results(careers) | {"site_rating": site_ratings(careers)}
    columns |= {field.name: numbers(values[field.name], field.type) for field in VALUE_COLUMNS}
    return pa.table(columns)


def latest(careers: Careers, history: pa.Table) -> pa.Table:
    """Return the last row of each career, with the columns of players.parquet."""
    columns = ["player", "fide_id", *HISTORY_KEYS, "games", *VALUE_COLUMNS.names]
    return history.select(columns).take(careers.lasts)
