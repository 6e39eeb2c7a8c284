"""The tables of the `players` command: each player's ratings after every game."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.replay import has_flag
from plyscore.games.columns import floats, mask_of, numbers, ranks, with_columns
from plyscore.games.jit import Array
from plyscore.games.people import player_ids_of
from plyscore.games.schema import COLOURS
from plyscore.strength.calibration.scales import SIDE_COLUMNS, Evidence
from plyscore.strength.careers import Careers
from plyscore.strength.history.results import OPPONENT_RD, write_elos, write_glickos
from plyscore.strength.history.rolling import RATING_COLUMNS, network_evidence, rolling
from plyscore.strength.sides import PERSON, game_columns, named, sides_of

UNTAGGED_START = 1500
APART = ("time_class", "rating_scale")  # a player has a history for each value of these
_OF_EACH_SIDE = (*SIDE_COLUMNS, *RATING_COLUMNS)
_PRIOR = ("prior_rating", "prior_rating_sd")
READ_COLUMNS = [*game_columns(_OF_EACH_SIDE), *_PRIOR]

VALUE_COLUMNS = pa.schema(
    dict.fromkeys(("rating", "rating_se", "strength", "strength_se", "game_elo"), pa.int32())
    | dict.fromkeys(("glicko", "glicko_rd", "glicko_volatility"), pa.float64())
)
_OF_THE_GAME = ["game_id", "played_at", "colour", "opponent", "elo", "opponent_elo", "points"]

# Gives each side's evidence on its strength, and the persistence of that evidence's errors.
StrengthEvidence = Callable[[pa.Table], tuple[Evidence, Array]]


def history_sides(
    games: pa.Table, evidence_of: StrengthEvidence | None, excluded: pa.Array
) -> pa.Table:
    """Return the sides of named players, with the columns that `histories` needs."""
    exclusions = {
        "unrated": has_flag(games, "unrated"),
        "excluded": pc.is_in(games["game_id"], excluded),
        "against_self": pc.equal(*(player_ids_of(games, colour) for colour in COLOURS)),
    }
    sides = named(sides_of(with_columns(games, exclusions), _OF_EACH_SIDE, [*_PRIOR, *exclusions]))
    unknown = np.full(len(sides), np.nan)
    evidence, persistence = (
        evidence_of(sides) if evidence_of else (Evidence(*[unknown] * 4), unknown)
    )
    added = evidence._asdict() | {"persistence": persistence, "time_class": sides["assumed_class"]}
    return with_columns(sides.drop_columns(list(set(SIDE_COLUMNS) - {"eligible_plies"})), added)


def _from_results(careers: Careers, counted: Array) -> Array:
    """Return four arrays: the Elo, Glicko, RD and volatility after each game."""
    elo, opponents, points = (floats(careers.sides[n]) for n in ("elo", "opponent_elo", "points"))
    rows = np.flatnonzero(counted)
    is_first = np.diff(careers.of_row[rows], prepend=-1) > 0
    starts = np.where(is_first, np.nan_to_num(elo[rows], nan=UNTAGGED_START), np.nan)
    # chess.com writes the ratings from after the game.
    included = (
        is_first & (mask_of(pc.equal(careers.sides["pool"], "chesscom")) & ~np.isnan(elo))[rows]
    )
    elos, glickos = np.empty(len(rows)), np.empty((len(rows), 3))
    write_elos(starts, included, opponents[rows], points[rows], elos)
    write_glickos(
        starts, included, opponents[rows], np.full(len(rows), OPPONENT_RD), points[rows], glickos
    )
    values = np.full((4, len(counted)), np.nan)
    values[:, rows] = elos, *glickos.T
    return np.array([careers.carried(row) for row in values])


def _in_latest_pool(careers: Careers) -> Array:
    """Return whether each game's tags can be of the pool in which its player last played."""
    pools = careers.sides["pool"]
    numbers = np.where(mask_of(pools.is_valid()), ranks(pools), np.nan)
    return np.isnan(numbers) | (numbers == careers.carried(numbers)[careers.lasts][careers.of_row])


def _changes_nothing(sides: pa.Table) -> Array:
    """Return whether each game was excluded, or was unrated, as forfeits and simuls are."""
    return mask_of(sides["unrated"]) | mask_of(sides["excluded"])


def _counts_for_results(sides: pa.Table) -> Array:
    known = mask_of(pc.and_(sides["points"].is_valid(), sides["opponent_elo"].is_valid()))
    return known & ~mask_of(sides["against_self"]) & ~_changes_nothing(sides)


def _from_moves(careers: Careers) -> list[Array]:
    """Return the network's rolling rating, its error, the rolling strength and its error."""
    sides = careers.sides
    is_left_out = _changes_nothing(sides)
    values = list[Array]()
    of_strength = Evidence(*(floats(sides[name]) for name in Evidence._fields))
    for evidence, persistence in (
        network_evidence(sides),
        (of_strength, floats(sides["persistence"])),
    ):
        kept = evidence._replace(weighted=np.where(is_left_out, np.nan, evidence.weighted))
        values += rolling(careers, kept, persistence)
    values[1][np.isnan(careers.carried(floats(sides["rating_low"])))] = np.nan
    return values


def histories(careers: Careers) -> pa.Table:
    """Return a row for each side in the careers, with the player's ratings after that game.

    `games` is the number of games so far that are not excluded.
    """
    sides = careers.sides
    counted = _counts_for_results(sides) & _in_latest_pool(careers)
    values = [*_from_moves(careers), *_from_results(careers, counted)]
    columns = {
        **{name: sides[name] for name in (*PERSON, *APART)},
        "games": pa.array(careers.so_far(~mask_of(sides["excluded"])), pa.int64()),
    }
    columns |= {name: sides[name] for name in (*_OF_THE_GAME, "excluded")}
    columns |= {
        field.name: numbers(v, field.type) for field, v in zip(VALUE_COLUMNS, values, strict=True)
    }
    return pa.table(columns)


def latest(careers: Careers, history: pa.Table) -> pa.Table:
    """Return the last row of each career, with the columns of players.parquet."""
    columns = ["player", "fide_id", *APART, "games", *VALUE_COLUMNS.names]
    return history.select(columns).take(careers.lasts)
