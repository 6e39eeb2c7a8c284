"""Positions as Maia reads them, and where each legal move is among its outputs.

Maia always sees the board from the side of the player to move, so Black's ranks are mirrored.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from plyscore.games.board.bitboards import count
from plyscore.games.board.codes import NO_MOVE, origin_of, promotion_of, target_of
from plyscore.games.board.replay import Replay, pieces_of
from plyscore.games.board.rules import (
    BISHOP,
    BLACK,
    BOARD_SIZE,
    CASTLING,
    PAWN,
    PIECE_TYPES,
    QUEEN,
    ROOK,
    TURN,
    copy_board,
    king_square,
    legal_moves,
    occupied_squares,
    play,
    relative_rank,
)
from plyscore.games.board.squares import file_of, rank_of, square_at
from plyscore.games.jit import Array, inline_kernel, kernel

HISTORY = 8  # Maia reads this many positions, the newest first.
HALFMOVE_PLANE = 109
POLICY_PLANES = 80
_MOST_LEGAL_MOVES = 218
_EVERY_SQUARE = -1  # as a bitboard
# These are the corners of the mover's long and short castling, and then of the opponent's.
_CORNERS = np.array([0, 7, 56, 63])

# The policy has a plane for each kind of step, in which a move is at the square that it leaves.
# A step is some files to the right and some ranks forward.
_DIRECTIONS = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]
_SLIDES = [(files * far, ranks * far) for files, ranks in _DIRECTIONS for far in range(1, 8)]
_JUMPS = [(1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1), (-1, 2)]
_LONGEST_STEP = 7
_PLANE_OF_STEP = np.zeros((2 * _LONGEST_STEP + 1, 2 * _LONGEST_STEP + 1), np.int64)
_PLANE_OF_STEP[tuple(np.transpose(_SLIDES + _JUMPS) + _LONGEST_STEP)] = range(64)
# Promotions follow, with three planes for each of left, straight on and right. A promotion to a
# knight counts as a plain step.
_FIRST_PROMOTION_PLANE = 64
_PLACE_OF_PROMOTION = np.full(PIECE_TYPES, -1)
_PLACE_OF_PROMOTION[[ROOK, BISHOP, QUEEN]] = range(3)


@inline_kernel
def _policy_index(board: Array, move: int) -> int:
    """Return the index of a legal move in a policy that is flattened from squares x planes."""
    side = board[TURN]
    origin = origin_of(move)
    target = target_of(move)
    origin_rank = relative_rank(rank_of(origin), side)
    ranks = relative_rank(rank_of(target), side) - origin_rank
    files = file_of(target) - file_of(origin)

    is_castling = origin == king_square(board, side) and abs(files) == 2
    if is_castling:  # For Maia, the king moves to its rook.
        rook_file = 7 if files > 0 else 0
        files = rook_file - file_of(origin)

    place_of_promotion = _PLACE_OF_PROMOTION[promotion_of(move)]
    if place_of_promotion >= 0:
        plane = _FIRST_PROMOTION_PLANE + 3 * (files + 1) + place_of_promotion
    else:
        plane = _PLANE_OF_STEP[files + _LONGEST_STEP, ranks + _LONGEST_STEP]
    return square_at(file_of(origin), origin_rank) * POLICY_PLANES + plane


@kernel
def _write_choices(boards: Array, codes: Array, policy_indices: Array) -> None:
    for position in range(len(boards)):
        board = boards[position]
        for choice in range(legal_moves(board, codes[position])):
            policy_indices[position, choice] = _policy_index(board, codes[position, choice])


@inline_kernel
def _is_irreversible(before: Array, after: Array) -> bool:
    """Return whether the move between two boards was a capture or a pawn's."""
    is_capture = count(occupied_squares(after)) < count(occupied_squares(before))
    return is_capture or before[PAWN] != after[PAWN]


@inline_kernel
def _is_same_position(first: Array, second: Array) -> bool:
    """Compare the pieces, the turn and the castling rights."""
    differences = 0
    for field in range(CASTLING + 1):
        differences |= first[field] ^ second[field]
    return differences == 0


@kernel
def _write_positions(
    starts: Array, codes: Array, offsets: Array, boards: Array, halfmoves: Array, repeats: Array
) -> None:
    """Write every position of every game. `halfmoves` and `repeats` must start as zeros."""
    for game in range(len(starts)):
        position = offsets[game] + game
        copy_board(starts[game], boards[position])
        for ply in range(offsets[game], offsets[game + 1]):
            position += 1
            before = boards[position - 1]
            board = boards[position]
            copy_board(before, board)
            play(board, codes[ply])
            if not _is_irreversible(before, board):
                halfmoves[position] = halfmoves[position - 1] + 1
            for plies_ago in range(2, halfmoves[position] + 1, 2):
                if _is_same_position(board, boards[position - plies_ago]):
                    repeats[position] = True
                    break


class Choices(NamedTuple):
    """The legal moves of some positions, as positions x moves. NO_MOVE fills each row."""

    codes: Array
    policy_indices: Array


def _filled(flags: Array) -> Array:
    """Return a full bitboard for each true flag, and an empty one for each other."""
    return np.where(flags, _EVERY_SQUARE, 0)


@dataclass(frozen=True)
class Positions:
    """Every position of some games of standard chess. A game has one more than it has plies."""

    boards: Array
    plies_played: Array  # before each position, in its own game
    halfmoves: Array  # the plies since the last capture or pawn's move
    repeats: Array  # whether the position has been on the board before

    @classmethod
    def of(cls, replay: Replay) -> Self:
        positions = len(replay.codes) + len(replay.starts)
        boards = np.empty((positions, BOARD_SIZE), np.int64)
        halfmoves = np.zeros(positions, np.int64)
        repeats = np.zeros(positions, bool)
        _write_positions(replay.starts, replay.codes, replay.offsets, boards, halfmoves, repeats)
        first_positions = replay.last_positions - replay.plies
        plies_played = np.arange(positions) - np.repeat(first_positions, replay.plies + 1)
        return cls(boards, plies_played, halfmoves, repeats)

    def choices(self, rows: Array) -> Choices:
        """Return the legal moves of some of the positions."""
        codes = np.full((len(rows), _MOST_LEGAL_MOVES), NO_MOVE, np.int16)
        policy_indices = np.zeros(codes.shape, np.int64)
        _write_choices(self.boards[rows], codes, policy_indices)
        most_moves = max((codes != NO_MOVE).sum(axis=1).max(), 1)
        return Choices(codes[:, :most_moves], policy_indices[:, :most_moves])

    def planes(self, rows: Array) -> Array:
        """Return Maia's 112 input planes for some of the positions, each as a bitboard.

        There are 104 of history, 4 of castling rights, and one that is full if Black moves. Then
        come the HALFMOVE_PLANE, an empty plane and a full one. The HALFMOVE_PLANE is full here,
        and must still be multiplied by the position's `halfmoves`.
        """
        black_moves = self.boards[rows, TURN] == BLACK
        rooks = self.boards[rows, CASTLING]
        rooks = np.where(black_moves, rooks.byteswap(), rooks)  # This mirrors the ranks.
        may_castle = (rooks[:, None] >> _CORNERS) & 1
        halfmoves_zeros_and_ones = np.tile([_EVERY_SQUARE, 0, _EVERY_SQUARE], (len(rows), 1))
        return np.column_stack(
            [
                self._history(rows, black_moves),
                _filled(may_castle),
                _filled(black_moves),
                halfmoves_zeros_and_ones,
            ]
        )

    def _history(self, rows: Array, black_moves: Array) -> Array:
        """Return 13 planes for each recent position: both sides' pieces, and if it is a repeat."""
        plies_ago = np.arange(HISTORY)
        is_in_the_game = plies_ago <= self.plies_played[rows, None]
        recent = np.where(is_in_the_game, rows[:, None] - plies_ago, 0)

        whites_view = pieces_of(self.boards[recent.ravel()]).reshape(*recent.shape, -1)
        # A bitboard has a byte for each rank, so swapping its bytes mirrors it.
        blacks_view = np.roll(whites_view, PIECE_TYPES, axis=-1).byteswap()
        pieces = np.where(black_moves[:, None, None], blacks_view, whites_view)

        planes = np.dstack([pieces, _filled(self.repeats[recent])])
        planes[~is_in_the_game] = 0
        return planes.reshape(len(rows), -1)
