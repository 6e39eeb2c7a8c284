"""Convert a table's engine scores to flat arrays with a value for each ply."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.codes import NO_MOVE
from plyscore.games.board.replay import Replay, move_codes
from plyscore.games.board.rules import WHITE
from plyscore.games.columns import floats, mask_of, milliseconds, per_ply, whole
from plyscore.games.jit import Array

# Lichess's scores grew with each Stockfish until version 15.1 reset the scale. Each figure is the
# median score for an extra pawn in that period's games, divided by the same for Stockfish 15.1.
_PERIOD_STARTS = np.array(["2019-07", "2021-07", "2023-01"], "datetime64[ms]").astype(float)
LARGEST_CENTIPAWN = 1.58
_PERIOD_SCALES = np.array([1.0, 1.3, LARGEST_CENTIPAWN, 1.0])


def centipawn_scale_by_date(games: pa.Table) -> Array:
    """Return how many centipawns equal one of today's, if each game was analysed when played.

    This labels training games, and serves stored weights and output that relied on it. It is 1
    except for older games whose scores come from %eval comments.
    """
    moments = milliseconds(games["played_at"])
    # NaN sorts last, so a game with no date falls in today's period.
    periods = np.searchsorted(_PERIOD_STARTS, moments, side="right")
    has_embedded_scores = mask_of(games["engine_nodes"].is_null())
    return np.where(has_embedded_scores, _PERIOD_SCALES[periods], 1.0)


def _centipawns(evals: Array, mates: Array) -> Array:
    """Return the evals, with an infinity of the mate's sign wherever there is a mate."""
    return np.where(np.isnan(mates), evals, np.copysign(np.inf, mates))


def scores_around(games: pa.Table, replay: Replay) -> tuple[Array, Array]:
    """Return the score before and after each ply, from the mover's side.

    Scores are in centipawns. A mate is infinite, and a missing score is NaN.
    """
    # The table's scores are from White's side.
    movers_sign = np.where(replay.movers() == WHITE, 1, -1)
    evals = per_ply(games["evals"], replay.plies)
    mates = per_ply(games["mates"], replay.plies)
    mates = np.where(mates == 0, movers_sign, mates)  # A mate in 0 means that this move mated.
    after = _centipawns(evals, mates)

    # The score before a ply is that after the previous one, except at the start of a game.
    before = np.roll(after, 1)
    at_start = _centipawns(floats(games["start_eval"]), floats(games["start_mate"]))
    has_plies = replay.plies > 0
    first_plies = replay.offsets[:-1][has_plies]
    before[first_plies] = at_start[has_plies]
    return movers_sign * before, movers_sign * after


def engines_moves(games: pa.Table, replay: Replay) -> Array:
    """Return the code of the engine's move at each ply, or NO_MOVE."""
    has_best_moves = mask_of(games["best_moves"].is_valid())
    names = whole(pc.list_flatten(games["best_moves"]))
    is_known = np.repeat(has_best_moves, replay.plies)
    is_known[is_known] = mask_of(names.is_valid())
    codes = np.full(len(replay.codes), NO_MOVE)
    codes[is_known] = move_codes(names.drop_null())
    return codes


def agreement_with_engine(games: pa.Table, replay: Replay) -> Array:
    """Return 1 for each move that is the engine's own, -1 for another, and 0 if that is unknown."""
    agreement = np.zeros(len(replay.codes), np.int8)
    has_best_moves = mask_of(games["best_moves"].is_valid())
    if has_best_moves.any():
        played = pc.list_flatten(games["moves"].filter(has_best_moves))
        best = pc.list_flatten(games["best_moves"].filter(has_best_moves))
        is_best = mask_of(pc.equal(played, best))
        agreement[np.repeat(has_best_moves, replay.plies)] = np.where(is_best, 1, -1)
    return agreement
