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
from plyscore.strength.fairplay.moves import CHOICES_KNOWN, UNDECIDED, Moves

# A move's outcome is 0 if it is the engine's own, and otherwise the band of its loss, from 1.
ENGINES_MOVE = 0
NO_LOSS = 1
LOSS_BANDS = np.array([10, 30, 70, 150, 300])  # centipawns
OUTCOMES = len(LOSS_BANDS) + 2
_USUAL_RATINGS = np.array([1500, 1200, 2100])  # for a player with none, in the order of POOLS
# The ranges of the training games. The nodes are those of one line.
RATINGS = (400, 3200)
_NODES = (400, 5_000)


class Inputs(NamedTuple):
    """A network's inputs, with a row for each move."""

    facts: Array  # small whole numbers about the board
    context: Array  # floats about the player, the clock and the score
    labels: Array  # rows of an embedding table

    def numbers(self) -> Array:
        return np.concatenate([self.facts, self.context], axis=1, dtype=np.float32)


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
    in_pool = pools == np.arange(len(POOLS))[:, None]
    ratings = np.concatenate([todays_ratings(games, f"{colour}_elo") for colour in COLOURS])
    ratings = np.where(np.isnan(ratings), _USUAL_RATINGS[pools], ratings)
    level = (ratings.clip(*RATINGS) - 1800) / 500

    has_lines = mask_of(games["line_moves"].is_valid())
    nodes_of_a_line = floats(games["engine_nodes"]) / np.where(has_lines, CHOICES_KNOWN, 1)
    depth = np.log(nodes_of_a_line.clip(*_NODES) / 2_400)
    slowness = (np.log(durations(games)) - 6.5) / 1.5
    of_the_game = np.tile([slowness, depth, np.isnan(depth), has_lines], 2)
    return np.nan_to_num([level, *in_pool, *(in_pool * level), *of_the_game]).T


def _of_each_move(moves: Moves, plies: Array) -> Array:
    """Return the score, the clock and the stage of the game, each scaled to be about 1 in size."""
    before = moves.before[plies].clip(-UNDECIDED, UNDECIDED)
    score = np.arcsinh(before / 100)
    is_dead_level = np.abs(before) < 5
    opponents_loss = np.nan_to_num(moves.loss[plies - 1]).clip(max=1000)
    of_the_score = [score, np.abs(score), is_dead_level, np.log1p(opponents_loss / 50)]

    clocks = moves.clocks[plies]
    of_the_clock = [np.isnan(clocks), (np.log1p(clocks.clip(0, 3600)) - 5) / 1.5]

    best = moves.best[plies]
    was_best_before = (best >= 0) & (best == moves.best[plies - 2])
    stage = np.log1p(moves.ply_numbers[plies]) * 2 - 7
    return np.nan_to_num([*of_the_score, *of_the_clock, was_best_before, stage]).T


def difficulty_inputs(games: pa.Table, moves: Moves) -> Inputs:
    """Describe each judged position and the engine's move in it, but not the move played."""
    plies = np.flatnonzero(moves.judged)
    of_the_position = moves.facts.numbers[plies - 1]
    best = other_move_facts(moves.replay, np.where(moves.judged, moves.best, -1))
    facts = np.concatenate([of_the_position, best.numbers[plies, CHANGES:]], axis=1)

    of_the_side = _of_each_side(games)[moves.sides.of_ply[plies]]
    context = np.concatenate([of_the_side, _of_each_move(moves, plies)], axis=1, dtype=np.float32)
    return Inputs(facts, np.ascontiguousarray(context), best.labels[plies])


def style_inputs(facts: MoveFacts, plies: Array) -> Inputs:
    """Describe some moves with no help from an engine."""
    labels = facts.labels[plies]
    no_context = np.empty((len(labels), 0), np.float32)
    return Inputs(facts.numbers[plies], no_context, labels)
