"""The facts about every move that a puzzle's solver could play."""

from typing import NamedTuple

import numpy as np

from plyscore.games.board.replay import Replay
from plyscore.games.board.rules import BOARD_SIZE, copy_board, legal_moves
from plyscore.games.columns import offsets_of
from plyscore.games.facts.moves import LABELS, NUMBERS, Scratch, go_to, new_scratch, write_move
from plyscore.games.jit import Array, kernel

# The rows of a turn: the opponent's move, the solution, then as many other moves as fit.
OPPONENT_MOVE, SOLUTION, ROWS = 0, 1, 56
_MOST_LEGAL_MOVES = 256


class Choices(NamedTuple):
    numbers: Array  # turns x ROWS x NUMBERS
    labels: Array  # turns x ROWS x LABELS
    filled: Array  # how many rows each turn has


@kernel
def _write_turn(
    line: Array,
    ply: int,
    numbers: Array,
    labels: Array,
    board: Array,
    legal: Array,
    scratch: Scratch,
) -> int:
    """Write the rows of one turn, and return their number.

    `scratch` starts before the opponent's move at `ply`, and ends after the solution.
    """
    write_move(line, ply, numbers[OPPONENT_MOVE], labels[OPPONENT_MOVE], scratch)
    copy_board(scratch.board, board)
    solution, row = line[ply + 1], SOLUTION + 1
    for move in legal[: legal_moves(board, legal)]:
        if move != solution and row < ROWS:
            line[ply + 1] = move
            write_move(line, ply + 1, numbers[row], labels[row], scratch)
            go_to(board, ply + 1, scratch)
            row += 1
    line[ply + 1] = solution
    write_move(line, ply + 1, numbers[SOLUTION], labels[SOLUTION], scratch)
    return row


@kernel
def _write_puzzles(
    starts: Array,
    codes: Array,
    offsets: Array,
    out: Choices,
    board: Array,
    legal: Array,
    scratch: Scratch,
) -> None:
    turn = 0
    for puzzle in range(len(starts)):
        line = codes[offsets[puzzle] : offsets[puzzle + 1]]
        go_to(starts[puzzle], 0, scratch)
        for ply in range(0, len(line) - 1, 2):
            numbers, labels = out.numbers[turn], out.labels[turn]
            out.filled[turn] = _write_turn(line, ply, numbers, labels, board, legal, scratch)
            turn += 1


def solver_choices(replay: Replay) -> Choices:
    """Return the facts about the legal moves at each of the solver's turns."""
    turns = offsets_of(replay.plies // 2)[-1]
    out = Choices(
        np.zeros((turns, ROWS, NUMBERS), np.int8),
        np.zeros((turns, ROWS, LABELS), np.int16),
        np.zeros(turns, np.int64),
    )
    spare = np.empty(BOARD_SIZE, np.int64), np.empty(_MOST_LEGAL_MOVES, np.int16), new_scratch()
    _write_puzzles(replay.starts, replay.codes.copy(), replay.offsets, out, *spare)
    return out
