"""Replay the games of a table, and convert between UCI moves and the kernels' move codes."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.rules import (
    BLACK,
    BOARD_SIZE,
    COLOURS,
    KING,
    NO_PROMOTION,
    TURN,
    USUAL_START,
    WHITE,
    copy_board,
    in_check,
    legal_moves,
    make_move,
    play,
)
from plyscore.games.columns import distinct, offsets_of, string_bytes, whole
from plyscore.games.jit import Array, kernel

# Apart from CHECKMATE, these count the legal moves in a position, up to two.
CHECKMATE, STALEMATE, FORCED, FREE = range(-1, 3)

_PROMOTIONS = "nbrq"
_PROMOTION_CODES = np.zeros(256, np.int64)
_PROMOTION_CODES[list(_PROMOTIONS.encode())] = range(1, 5)


@cache
def _names() -> pa.Array:
    squares = [file + rank for rank in "12345678" for file in "abcdefgh"]
    return pa.array([o + t + p for p in ["", *_PROMOTIONS] for t in squares for o in squares])


def move_names(codes: Array) -> pa.Array:
    """Return the UCI name of each move code."""
    return _names().take(codes)


@kernel
def _square(text: Array, at: int) -> int:
    return (text[at] - 1 & 7) + 8 * (text[at + 1] - 1 & 7)


@kernel
def _encode(text: Array, bounds: Array, codes: Array) -> None:
    for index in range(len(codes)):
        at = bounds[index]
        promotion = _PROMOTION_CODES[text[at + 4]] if bounds[index + 1] > at + 4 else NO_PROMOTION
        codes[index] = make_move(_square(text, at), _square(text, at + 2), promotion)


def move_codes(names: pa.Array) -> Array:
    """Return the move code of each UCI name."""
    codes = np.empty(len(names), np.int16)
    if len(names):
        _encode(*string_bytes(names), codes)
    return codes


def _start_board(fen: str | None, chess960: bool) -> Array:
    if fen is None and not chess960:
        return USUAL_START
    from plyscore.games.board.fen import compiled_board  # python-chess is slow to import

    return compiled_board(fen, chess960)


def has_flag(games: pa.Table, flag: str) -> Array:
    """Return whether each game has this flag."""
    flags = whole(games["flags"])
    found = np.zeros(len(games), bool)
    found[pc.list_parent_indices(flags).filter(pc.equal(flags.flatten(), flag)).to_numpy()] = True
    return found


def pieces_of(boards: Array) -> Array:
    """Return twelve bitboards for each board: White's P, N, B, R, Q and K, then Black's."""
    by_type = boards[:, : KING + 1]
    return np.hstack([by_type & boards[:, [COLOURS + side]] for side in (WHITE, BLACK)])


@kernel
def _write_pieces(starts: Array, codes: Array, offsets: Array, board: Array, out: Array) -> None:
    for game in range(len(starts)):
        copy_board(starts[game], board)
        for ply in range(offsets[game], offsets[game + 1]):
            play(board, codes[ply])
            for plane in range(12):
                out[ply, plane] = board[plane % (KING + 1)] & board[COLOURS + plane // (KING + 1)]


@kernel
def _freedom(board: Array, two_moves: Array) -> int:
    """Return CHECKMATE, STALEMATE, FORCED or FREE for a position."""
    count = legal_moves(board, two_moves)
    return CHECKMATE if count == 0 and in_check(board) else count


@kernel
def _write_freedom(
    starts: Array, codes: Array, offsets: Array, board: Array, two_moves: Array, out: Array
) -> None:
    for game in range(len(starts)):
        copy_board(starts[game], board)
        for ply in range(offsets[game], offsets[game + 1]):
            out[ply + game] = _freedom(board, two_moves)
            play(board, codes[ply])
        out[offsets[game + 1] + game] = _freedom(board, two_moves)


@dataclass(frozen=True)
class Replay:
    """The starting boards and moves of a batch of games.

    `codes` holds the moves of all the games, and `offsets` says where each game starts in it.
    """

    starts: Array
    codes: Array
    offsets: Array

    @classmethod
    def of(cls, games: pa.Table) -> "Replay":
        """Return the replay of a table of parsed games."""
        fens, places = distinct(whole(games["start_fen"]))
        keys, places = np.unique(2 * places + has_flag(games, "chess960"), return_inverse=True)
        boards = [_start_board(fens[key // 2], bool(key % 2)) for key in keys]
        starts = np.array(boards, np.int64).reshape(-1, BOARD_SIZE)[places]
        codes = move_codes(whole(games["moves"]).flatten())
        return cls(starts, codes, offsets_of(games["plies"].to_numpy()))

    @property
    def plies(self) -> Array:
        """The number of plies in each game."""
        return np.diff(self.offsets)

    @property
    def last_positions(self) -> Array:
        """The index of each game's final position in an array that has every position."""
        return self.offsets[1:] + np.arange(len(self.starts))

    def ply_numbers(self) -> Array:
        """Return the number of each ply within its game, counting from 0."""
        return np.arange(len(self.codes)) - np.repeat(self.offsets[:-1], self.plies)

    def movers(self) -> Array:
        """Return WHITE or BLACK for each ply."""
        first = np.repeat(self.starts[:, TURN] - self.offsets[:-1], self.plies)
        return (first + np.arange(len(self.codes))) % 2

    def pieces(self) -> Array:
        """Return twelve bitboards after each ply: White's P, N, B, R, Q and K, then Black's."""
        out = np.empty((len(self.codes), 12), np.int64)
        _write_pieces(self.starts, self.codes, self.offsets, np.empty(BOARD_SIZE, np.int64), out)
        return out

    def pieces_before(self) -> Array:
        """Return the same twelve bitboards before each ply."""
        before = np.roll(self.pieces(), 1, axis=0)
        has_moves = self.plies > 0
        before[self.offsets[:-1][has_moves]] = pieces_of(self.starts[has_moves])
        return before

    @cached_property
    def position_states(self) -> Array:
        """CHECKMATE, STALEMATE, FORCED or FREE for each position.

        FORCED means that there is one legal move. A game has one more position than it has plies.
        """
        out = np.empty(len(self.codes) + len(self.starts), np.int8)
        scratch = np.empty(BOARD_SIZE, np.int64), np.empty(2, np.int16)
        _write_freedom(self.starts, self.codes, self.offsets, *scratch, out)
        return out
