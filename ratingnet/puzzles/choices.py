"""The facts about every move that a puzzle's solver could play.

A puzzle's line alternates the opponent's moves with the solver's, and starts with the opponent's.
A turn is one such pair.
"""

from typing import NamedTuple

import numpy as np

from plyscore.games.board.replay import Replay
from plyscore.games.board.rules import BOARD_SIZE, copy_board, legal_moves
from plyscore.games.facts.moves import LABELS, NUMBERS, Scratch, go_to, new_scratch, write_move
from plyscore.games.jit import Array, kernel

# A turn has a row for the opponent's move, one for the solution, and then as many of the solver's
# other legal moves as fit.
OPPONENT_MOVE = 0
SOLUTION = 1
FIRST_ALTERNATIVE = 2
ROWS = 56

_MOST_LEGAL_MOVES = 256


class Choices(NamedTuple):
    """The facts about the moves of some turns."""

    numbers: Array  # turns x ROWS x NUMBERS
    labels: Array  # turns x ROWS x LABELS
    filled: Array  # how many rows each turn has


@kernel
def _write_turn(
    line: Array,
    opponents_ply: int,
    numbers: Array,
    labels: Array,
    saved_board: Array,
    legal: Array,
    scratch: Scratch,
) -> int:
    """Write the rows of one turn, and return their number.

    `scratch` starts before the opponent's move, and ends after the solution. `saved_board` and
    `legal` are buffers.
    """
    write_move(line, opponents_ply, numbers[OPPONENT_MOVE], labels[OPPONENT_MOVE], scratch)
    copy_board(scratch.board, saved_board)

    # `write_move` plays the line's own move, so each alternative is put in the solution's place.
    ply = opponents_ply + 1
    solution = line[ply]
    count = legal_moves(saved_board, legal)
    row = FIRST_ALTERNATIVE
    for move in legal[:count]:
        if move != solution and row < ROWS:
            line[ply] = move
            write_move(line, ply, numbers[row], labels[row], scratch)
            go_to(saved_board, ply, scratch)
            row += 1

    line[ply] = solution
    write_move(line, ply, numbers[SOLUTION], labels[SOLUTION], scratch)
    return row


@kernel
def _write_puzzles(
    starts: Array,
    codes: Array,
    offsets: Array,
    out: Choices,
    saved_board: Array,
    legal: Array,
    scratch: Scratch,
) -> None:
    turn = 0
    for puzzle in range(len(starts)):
        line = codes[offsets[puzzle] : offsets[puzzle + 1]]
        go_to(starts[puzzle], 0, scratch)
        for ply in range(0, len(line) - 1, 2):
            numbers = out.numbers[turn]
            labels = out.labels[turn]
            out.filled[turn] = _write_turn(line, ply, numbers, labels, saved_board, legal, scratch)
            turn += 1


def solver_choices(replay: Replay) -> Choices:
    """Return the facts about the legal moves at each of the solver's turns."""
    turns = (replay.plies // 2).sum()
    out = Choices(
        numbers=np.zeros((turns, ROWS, NUMBERS), np.int8),
        labels=np.zeros((turns, ROWS, LABELS), np.int16),
        filled=np.zeros(turns, np.int64),
    )
    codes = replay.codes.copy()  # The kernel writes to them.
    saved_board = np.empty(BOARD_SIZE, np.int64)
    legal = np.empty(_MOST_LEGAL_MOVES, np.int16)
    _write_puzzles(replay.starts, codes, replay.offsets, out, saved_board, legal, new_scratch())
    return out
