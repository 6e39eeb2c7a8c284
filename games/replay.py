"""Playing through the games of a table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from games.board import (
    BOARD_SIZE,
    COLOURS,
    KING,
    TURN,
    copy_board,
    in_check,
    legal_moves,
    play,
)
from games.columns import distinct, offsets_of, whole
from games.jit import Array, kernel
from games.uci import move_codes

CHECKMATE, STALEMATE, FORCED, FREE = range(-1, 3)
_ON_BOTH_BACK_RANKS = [files << 56 | files for files in (0x42, 0x24, 0x81, 0x08, 0x10)]
USUAL_START = np.array(
    [
        0xFF << 48 | 0xFF00,
        *_ON_BOTH_BACK_RANKS,
        0xFFFF,
        0xFFFF << 48,
        0,
        0x81 << 56 | 0x81,
        2**64 - 1,
        0,
    ],
    np.uint64,
).view(np.int64)


def _start_board(fen: str | None, chess960: bool) -> Array:
    if fen is None and not chess960:
        return USUAL_START
    from games.start import compiled_board  # python-chess is slow to import

    return compiled_board(fen, chess960)


def has_flag(games: pa.Table, flag: str) -> Array:
    flags = whole(games["flags"])
    found = np.zeros(len(games), bool)
    found[pc.list_parent_indices(flags).filter(pc.equal(flags.flatten(), flag)).to_numpy()] = True
    return found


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
    """Start boards, and the moves of all games in one array that `offsets` divides."""

    starts: Array
    codes: Array
    offsets: Array

    @classmethod
    def of(cls, games: pa.Table) -> "Replay":
        fens, places = distinct(whole(games["start_fen"]))
        keys, places = np.unique(2 * places + has_flag(games, "chess960"), return_inverse=True)
        boards = [_start_board(fens[key // 2], bool(key % 2)) for key in keys]
        starts = np.array(boards, np.int64).reshape(-1, BOARD_SIZE)[places]
        codes = move_codes(whole(games["moves"]).flatten())
        return cls(starts, codes, offsets_of(games["plies"].to_numpy()))

    @property
    def plies(self) -> Array:
        return np.diff(self.offsets)

    @property
    def last_positions(self) -> Array:
        """Each game's place in an array with a value for every position."""
        return self.offsets[1:] + np.arange(len(self.starts))

    def ply_numbers(self) -> Array:
        """From 0 in each game."""
        return np.arange(len(self.codes)) - np.repeat(self.offsets[:-1], self.plies)

    def movers(self) -> Array:
        """WHITE or BLACK for each ply."""
        first = np.repeat(self.starts[:, TURN] - self.offsets[:-1], self.plies)
        return (first + np.arange(len(self.codes))) % 2

    def pieces(self) -> Array:
        """After each ply, twelve bitboards: White's P N B R Q K, then Black's."""
        out = np.empty((len(self.codes), 12), np.int64)
        _write_pieces(self.starts, self.codes, self.offsets, np.empty(BOARD_SIZE, np.int64), out)
        return out

    @cached_property
    def freedom(self) -> Array:
        """CHECKMATE, STALEMATE, FORCED or FREE for each position: one more a game than plies."""
        out = np.empty(len(self.codes) + len(self.starts), np.int8)
        scratch = np.empty(BOARD_SIZE, np.int64), np.empty(2, np.int16)
        _write_freedom(self.starts, self.codes, self.offsets, *scratch, out)
        return out
