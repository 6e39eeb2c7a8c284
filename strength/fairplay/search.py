"""The later stages of a sweep, which judge some people from the judge's search of their games."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import floats, mask_of, numbers, with_columns
from plyscore.games.jit import Array
from plyscore.games.schema import COLOURS
from plyscore.strength.calibration.references import HARD_MOVES
from plyscore.strength.calibration.versions import Setting
from plyscore.strength.careers import Careers
from plyscore.strength.engine.judge import JUDGE_NODES, PREPARED_PLIES, SEARCHES
from plyscore.strength.fairplay.baseline import SE_OF_NEAR_ENGINE
from plyscore.strength.fairplay.evidence import Expectations
from plyscore.strength.fairplay.field import Fields, in_field
from plyscore.strength.fairplay.judge_model import RELEASE, RELEASES, judge_model
from plyscore.strength.fairplay.measures import of_scores
from plyscore.strength.fairplay.move_inputs import at_ratings
from plyscore.strength.fairplay.moves import Moves
from plyscore.strength.fairplay.signals import Signal
from plyscore.strength.fairplay.table import GAINS, SEARCH, Rows, stage_rows

MOST_GAMES = 100  # of one person and pool, that are searched
# The model's standard error in one game's sds, with that of measuring the field at another depth.
_SE_OF_THE_MODEL = 0.1
_SIDES_AT_ONCE = 2_000  # so that the memory for their moves does not grow with the budget


def moves_after_opening(sides: pa.Table) -> Array:
    is_white = mask_of(pc.equal(sides["colour"], COLOURS[0]))
    return np.maximum(floats(sides["plies"]) + is_white - PREPARED_PLIES, 0) // 2


def searchable_positions(sides: pa.Table) -> Array:
    """Return how many positions of each side the judge could search."""
    is_covered = judge_model().covers(sides) & mask_of(sides["judged_elo"].is_valid())
    return moves_after_opening(sides) * is_covered


@np.errstate(invalid="ignore", divide="ignore")
def positions_to_search(careers: Careers) -> Array:
    """Return how many positions of each side the judge is given.

    Of a long history it gets the latest games, and as many again that are spread evenly over the
    rest. Taking the most unusual games would raise an honest player's score.
    """
    positions = searchable_positions(careers.sides)
    ordinals = careers.so_far(positions > 0)
    earlier_games = careers.total(positions > 0)[careers.of_row] - MOST_GAMES // 2
    share_taken = MOST_GAMES // 2 / earlier_games
    # A game is taken whenever the running count of games, times that share, passes a whole number.
    is_spread = np.ceil(ordinals * share_taken) > np.ceil((ordinals - 1) * share_taken)
    is_latest = ordinals > earlier_games
    return np.where(is_latest | is_spread, positions, 0)


def as_searched(games: pa.Table, searches: pa.Array, engine: Setting) -> pa.Table:
    """Return scored games with the judge's searches in place of their own scores."""
    columns = {
        SEARCHES.name: searches,
        "engine_nodes": np.full(len(games), engine.nodes),
        RELEASE: np.full(len(games), engine.release),
        "line_moves": pa.nulls(len(games)),
    }
    return with_columns(games, columns)


def _measures_of_slice(sides: pa.Table, games: pa.Table, gains: Sequence[int]) -> list[pa.Table]:
    moves = Moves.of(games)
    is_black = mask_of(pc.equal(sides["colour"], COLOURS[1]))
    own_rows = np.arange(len(sides)) + len(sides) * is_black
    measures = []
    for gain in gains:
        rated = at_ratings(games, floats(sides["judged_elo"]) + gain)
        columns = of_scores(moves, Expectations.of(rated, moves))
        own = {name: numbers(values[own_rows], pa.float64()) for name, values in columns.items()}
        measures.append(pa.table(own))
    return measures


def _measures(sides: pa.Table, games: pa.Table, gains: Sequence[int]) -> list[pa.Table]:
    """Return the sides' measures at each gain in rating. `games` has a row for each side."""
    slices = [
        _measures_of_slice(sides.slice(at, _SIDES_AT_ONCE), games.slice(at, _SIDES_AT_ONCE), gains)
        for at in range(0, max(len(sides), 1), _SIDES_AT_ONCE)
    ]
    return [pa.concat_tables(at_one_gain) for at_one_gain in zip(*slices, strict=True)]


def _level(measures: pa.Table, engine: Setting) -> Signal:
    model = judge_model()
    assert engine.nodes
    is_known = engine.release in RELEASES and JUDGE_NODES[0] <= engine.nodes <= JUDGE_NODES[-1]
    uncertainty = np.hypot(_SE_OF_THE_MODEL, 0 if is_known else SE_OF_NEAR_ENGINE)
    z = floats(measures[f"{HARD_MOVES}_value"]) / model.game_sd
    judged_moves = floats(measures[f"{HARD_MOVES}_count"])
    return Signal.of(z, judged_moves, model.persistence, uncertainty)


def searched_level(sides: pa.Table, games: pa.Table, engine: Setting) -> Signal:
    """Return the level of each side, with no allowance for its field."""
    return _level(_measures(sides, games, [0])[0], engine)


def searched_rows(careers: Careers, games: pa.Table, engine: Setting, fields: Fields) -> Rows:
    """Judge some careers. `games` has a row for each of their sides, from `as_searched`."""
    measures = _measures(careers.sides, games, GAINS)
    levels = []
    shifts = []
    for gain, at_this_gain in zip(GAINS, measures, strict=True):
        level, shift = in_field(_level(at_this_gain, engine), careers.sides, fields, gain)
        levels.append(level)
        shifts.append(shift)
    with_new_figures = with_columns(careers.sides, measures[0])
    sides = with_new_figures.select(careers.sides.column_names)
    assert engine.nodes
    players, judged_games = stage_rows(careers.with_sides(sides), levels, shifts[0], engine.nodes)
    nodes = np.full(len(players), engine.nodes, np.int32)
    columns = {
        "stage": pa.repeat(SEARCH, len(players)),
        "nodes": nodes,
        "depth": nodes,
        "priority": players["score"],
    }
    return Rows(with_columns(players, columns), judged_games)
