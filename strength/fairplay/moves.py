"""What the fair-play measures need to know about each move of some games."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.replay import Replay, move_codes
from plyscore.games.columns import floats, mask_of, per_ply, whole
from plyscore.games.facts.moves import MoveFacts, move_facts
from plyscore.games.jit import Array
from plyscore.games.scores import scores_around
from plyscore.strength.quality.moves import cp_loss
from plyscore.strength.sides import SideSums

OPENING_PLIES, UNDECIDED = 10, 400
_LINES = 3
_TIME_TROUBLE = 0.12  # of the first clock


class Moves(NamedTuple):
    """A value for each ply. Scores are the mover's, in today's centipawns. NaN means unknown."""

    replay: Replay
    facts: MoveFacts
    sides: SideSums
    ply_numbers: Array  # from 0 in each game
    in_opening: Array
    takes_back: Array  # the move takes the piece that has just moved
    judged: Array  # the mover had a real choice
    before: Array
    loss: Array
    best: Array  # the code of the engine's move, or -1
    among_best: Array  # row n says whether each move is among the engine's first n + 1 choices
    clocks: Array  # the mover's, before the move
    seconds: Array  # NaN in time trouble

    @classmethod
    def of(cls, games: pa.Table) -> Self:
        replay = Replay.of(games)
        plies, numbers = replay.plies, replay.ply_numbers()
        centipawns = np.repeat(floats(games["centipawn_scale"]), plies)
        before, after = np.array(scores_around(games, replay)) / centipawns
        choices = _engine_choices(games, plies)
        last_targets = np.where(numbers > 0, np.roll(_target(replay.codes), 1), -1)
        is_obvious = _target(np.where(choices[0] < 0, replay.codes, choices[0])) == last_targets
        # A set position has no opening, but its first move has no move before it either.
        opening = np.where(mask_of(games["start_fen"].is_null()), OPENING_PLIES, 1)
        in_opening = numbers < np.repeat(opening, plies)
        is_open = (per_ply(games["eligible"], plies) == 1) & (np.abs(before) <= UNDECIDED)
        clocks, seconds = (per_ply(games[name], plies) for name in ("clocks", "move_times"))
        first_clocks = np.repeat(np.append(clocks, np.nan)[replay.offsets[:-1]], plies)
        return cls(
            replay,
            move_facts(replay),
            SideSums.of(replay),
            numbers,
            in_opening,
            _target(replay.codes) == last_targets,
            is_open & ~in_opening & ~is_obvious,
            before,
            cp_loss(before, after),
            choices[0],
            np.where(choices < 0, np.nan, np.logical_or.accumulate(choices == replay.codes)),
            np.where(numbers > 1, np.roll(clocks, 2), np.nan),
            np.where(clocks < _TIME_TROUBLE * first_clocks, np.nan, seconds),
        )


def _target(codes: Array) -> Array:
    return codes >> 6 & 63


def _engine_choices(games: pa.Table, plies: Array) -> Array:
    """Return the engine's choices as move codes, lines by plies, with -1 for unknown.

    In a position with fewer moves than lines, the last move is repeated.
    """
    choices = np.full((_LINES, plies.sum()), -1, np.int16)
    best, lines = whole(games["best_moves"]), whole(games["line_moves"])
    choices[0, np.repeat(mask_of(best.is_valid()), plies)] = move_codes(best.flatten())
    if lines.null_count < len(lines):
        lengths = pc.list_value_length(lines.flatten()).to_numpy()
        places = np.cumsum(lengths) - lengths + np.minimum(np.arange(_LINES)[:, None], lengths - 1)
        codes = move_codes(lines.flatten().flatten())
        choices[:, np.repeat(mask_of(lines.is_valid()), plies)] = codes[places]
    return choices
