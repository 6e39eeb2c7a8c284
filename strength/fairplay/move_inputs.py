"""The inputs of the two small networks that judge moves, and the outcomes that one predicts."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games import POOLS
from plyscore.games.columns import floats, mask_of, whole, with_columns
from plyscore.games.facts.moves import CHANGES, MoveFacts, other_move_facts
from plyscore.games.jit import Array
from plyscore.games.pools import durations, scale_numbers, todays_ratings
from plyscore.games.schema import COLOURS
from plyscore.strength.fairplay.moves import UNDECIDED, Moves

# A move's outcome is 0 if it is the engine's own, and otherwise the band of its loss, from 1.
ENGINES_MOVE, NO_LOSS = 0, 1
LOSS_BANDS = np.array([10, 30, 70, 150, 300])  # centipawns
OUTCOMES = len(LOSS_BANDS) + 2
_USUAL_RATINGS = np.array([1500, 1200, 2100])  # for a player with none, in the order of POOLS
# The ranges of the training games. The nodes are those of one line.
RATINGS = (400, 3200)
_NODES = (400, 5_000)


class Inputs(NamedTuple):
    """A network's inputs, with a row for each move."""

    numbers: Array
    labels: Array  # rows of an embedding table


def outcomes(moves: Moves) -> Array:
    """Return the outcome of each judged move."""
    bands = np.searchsorted(LOSS_BANDS, moves.loss[moves.judged]) + NO_LOSS
    is_engines = (moves.best == moves.replay.codes)[moves.judged]
    return np.where(is_engines, ENGINES_MOVE, bands)


def at_ratings(games: pa.Table, ratings: Array) -> pa.Table:
    """Return the games as if both players of each had the given rating."""
    return with_columns(games, {f"{colour}_elo": pa.array(ratings) for colour in COLOURS})


def _of_each_side(games: pa.Table) -> Array:
    """Return what is known of each side before the game: its pool, rating, time and engine."""
    pools = np.tile(scale_numbers(whole(pc.coalesce(games["pool"], games["rating_scale"]))), 2)
    ratings = np.concatenate([todays_ratings(games, f"{colour}_elo") for colour in COLOURS])
    ratings = np.where(np.isnan(ratings), _USUAL_RATINGS[pools], ratings).clip(*RATINGS)
    level, in_pool = (ratings - 1800) / 500, pools == np.arange(len(POOLS))[:, None]
    has_lines = mask_of(games["line_moves"].is_valid())
    nodes = (floats(games["engine_nodes"]) / np.where(has_lines, 3, 1)).clip(*_NODES)
    slowness = (np.log(durations(games)) - 6.5) / 1.5
    of_the_game = slowness, np.log(nodes / 2_400), np.isnan(nodes), has_lines
    return np.nan_to_num([level, *in_pool, *(in_pool * level), *np.tile(of_the_game, 2)]).T


def _of_each_move(moves: Moves, plies: Array) -> Array:
    before = moves.before[plies].clip(-UNDECIDED, UNDECIDED)
    clocks, best = moves.clocks[plies], moves.best[plies]
    gift = np.nan_to_num(moves.loss[plies - 1]).clip(max=1000)
    score, numbers = np.arcsinh(before / 100), moves.ply_numbers[plies]
    of_the_score = score, np.abs(score), np.abs(before) < 5, np.log1p(gift / 50)
    of_the_clock = np.isnan(clocks), (np.log1p(clocks.clip(0, 3600)) - 5) / 1.5
    was_best_before = (best >= 0) & (best == moves.best[plies - 2])
    stage = np.log1p(numbers) * 2 - 7
    return np.nan_to_num([*of_the_score, *of_the_clock, was_best_before, stage]).T


def difficulty_inputs(games: pa.Table, moves: Moves) -> Inputs:
    """Describe each judged position and the engine's move in it, but not the move played."""
    plies = np.flatnonzero(moves.judged)
    best = other_move_facts(moves.replay, np.where(moves.judged, moves.best, -1))
    context = _of_each_side(games)[moves.sides.of_ply[plies]], _of_each_move(moves, plies)
    facts = moves.facts.numbers[plies - 1], best.numbers[plies, CHANGES:]
    return Inputs(np.concatenate([*facts, *context], 1, dtype=np.float32), best.labels[plies])


def style_inputs(facts: MoveFacts, plies: Array) -> Inputs:
    """Describe some moves with no help from an engine."""
    return Inputs(facts.numbers[plies].astype(np.float32), facts.labels[plies])
