"""Replay the games of a table, whose moves are stored as their UCI names."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.codes import move_code
from plyscore.games.board.rules import (
    BISHOP,
    BLACK,
    BOARD_SIZE,
    COLOURS,
    KNIGHT,
    NO_PROMOTION,
    PIECE_TYPES,
    QUEEN,
    ROOK,
    TURN,
    USUAL_START,
    WHITE,
    copy_board,
    in_check,
    legal_moves,
    pieces,
    play,
)
from plyscore.games.board.squares import square_at
from plyscore.games.columns import distinct, offsets_of, string_bytes, whole
from plyscore.games.jit import Array, inline_kernel, kernel

# These are the states of a position. Apart from CHECKMATE, each counts its legal moves, up to two.
CHECKMATE = -1
STALEMATE = 0
FORCED = 1
FREE = 2

_FIRST_FILE = ord("a")
_FIRST_RANK = ord("1")
_PROMOTION_LETTERS = "nbrq"
_PROMOTION_OF_LETTER = np.full(256, NO_PROMOTION)
_PROMOTION_OF_LETTER[list(_PROMOTION_LETTERS.encode())] = [KNIGHT, BISHOP, ROOK, QUEEN]


@cache
def _names_by_code() -> pa.Array:
    """Return the UCI name of every code. As codes rise, the origin changes fastest."""
    squares = [file + rank for rank in "12345678" for file in "abcdefgh"]
    names = [
        origin + target + promotion
        for promotion in ["", *_PROMOTION_LETTERS]
        for target in squares
        for origin in squares
    ]
    return pa.array(names)


def move_names(codes: Array) -> pa.Array:
    """Return the UCI name of each move code."""
    return _names_by_code().take(codes)


@inline_kernel
def _named_square(text: Array, at: int) -> int:
    """Return the square whose name starts at `at`."""
    # The masks keep even a wrong name on the board, since kernels do not check their indexes.
    file = (text[at] - _FIRST_FILE) & 0b111
    rank = (text[at + 1] - _FIRST_RANK) & 0b111
    return square_at(file, rank)


@kernel
def _write_codes(text: Array, bounds: Array, codes: Array) -> None:
    for index in range(len(codes)):
        start = bounds[index]
        length = bounds[index + 1] - start
        origin = _named_square(text, start)
        target = _named_square(text, start + 2)
        promotion = _PROMOTION_OF_LETTER[text[start + 4]] if length > 4 else NO_PROMOTION
        codes[index] = move_code(origin, target, promotion)


def move_codes(names: pa.Array) -> Array:
    """Return the move code of each UCI name."""
    codes = np.empty(len(names), np.int16)
    if len(names):
        text, bounds = string_bytes(names)
        _write_codes(text, bounds, codes)
    return codes


def has_flag(games: pa.Table, flag: str) -> Array:
    """Return whether each game has this flag."""
    flags = whole(games["flags"])
    game_of_each_flag = pc.list_parent_indices(flags)
    flagged_games = game_of_each_flag.filter(pc.equal(flags.flatten(), flag))
    found = np.zeros(len(games), bool)
    found[flagged_games.to_numpy()] = True
    return found


def _start_board(fen: str | None, chess960: bool) -> Array:
    if fen is None and not chess960:
        return USUAL_START
    from plyscore.games.board.fen import compiled_board  # python-chess is slow to import.

    return compiled_board(fen, chess960)


def _start_boards(games: pa.Table) -> Array:
    """Return each game's starting board, reading each distinct FEN only once for each variant."""
    fens, fen_places = distinct(whole(games["start_fen"]))
    is_chess960 = has_flag(games, "chess960")
    starts = np.empty((len(games), BOARD_SIZE), np.int64)
    for chess960 in (False, True):
        in_variant = is_chess960 == chess960
        used_fens, places = np.unique(fen_places[in_variant], return_inverse=True)
        if len(used_fens):
            boards = np.array([_start_board(fens[place], chess960) for place in used_fens])
            starts[in_variant] = boards[places]
    return starts


def pieces_of(boards: Array) -> Array:
    """Return twelve bitboards for each board: White's P, N, B, R, Q and K, then Black's."""
    by_type = boards[:, :PIECE_TYPES]
    white_pieces = by_type & boards[:, [COLOURS + WHITE]]
    black_pieces = by_type & boards[:, [COLOURS + BLACK]]
    return np.hstack([white_pieces, black_pieces])


@kernel
def _write_pieces(starts: Array, codes: Array, offsets: Array, board: Array, out: Array) -> None:
    for game in range(len(starts)):
        copy_board(starts[game], board)
        for ply in range(offsets[game], offsets[game + 1]):
            play(board, codes[ply])
            for side in range(2):
                for piece in range(PIECE_TYPES):
                    out[ply, side * PIECE_TYPES + piece] = pieces(board, side, piece)


@kernel
def _state(board: Array, two_moves: Array) -> int:
    """Return CHECKMATE, STALEMATE, FORCED or FREE. `two_moves` is scratch space for two moves."""
    count = legal_moves(board, two_moves)
    if count == 0 and in_check(board):
        return CHECKMATE
    return count


@kernel
def _write_states(
    starts: Array, codes: Array, offsets: Array, board: Array, two_moves: Array, out: Array
) -> None:
    position = 0
    for game in range(len(starts)):
        copy_board(starts[game], board)
        out[position] = _state(board, two_moves)
        position += 1
        for ply in range(offsets[game], offsets[game + 1]):
            play(board, codes[ply])
            out[position] = _state(board, two_moves)
            position += 1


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
        return cls(
            starts=_start_boards(games),
            codes=move_codes(whole(games["moves"]).flatten()),
            offsets=offsets_of(games["plies"].to_numpy()),
        )

    @property
    def plies(self) -> Array:
        """The number of plies in each game."""
        return np.diff(self.offsets)

    @property
    def last_positions(self) -> Array:
        """The index of each game's final position in an array that has every position."""
        # Each earlier game adds one to the index, as it has one more position than it has plies.
        earlier_games = np.arange(len(self.starts))
        return self.offsets[1:] + earlier_games

    def ply_numbers(self) -> Array:
        """Return the number of each ply within its game, counting from 0."""
        game_starts = np.repeat(self.offsets[:-1], self.plies)
        return np.arange(len(self.codes)) - game_starts

    def movers(self) -> Array:
        """Return WHITE or BLACK for each ply."""
        first_movers = np.repeat(self.starts[:, TURN], self.plies)
        return (first_movers + self.ply_numbers()) % 2

    def pieces(self) -> Array:
        """Return twelve bitboards after each ply: White's P, N, B, R, Q and K, then Black's."""
        out = np.empty((len(self.codes), 2 * PIECE_TYPES), np.int64)
        board = np.empty(BOARD_SIZE, np.int64)
        _write_pieces(self.starts, self.codes, self.offsets, board, out)
        return out

    def pieces_before(self) -> Array:
        """Return the same twelve bitboards before each ply."""
        before = np.roll(self.pieces(), 1, axis=0)
        has_moves = self.plies > 0
        first_plies = self.offsets[:-1][has_moves]
        before[first_plies] = pieces_of(self.starts[has_moves])
        return before

    @cached_property
    def position_states(self) -> Array:
        """CHECKMATE, STALEMATE, FORCED or FREE for each position.

        FORCED means that there is one legal move. A game has one more position than it has plies.
        """
        out = np.empty(len(self.codes) + len(self.starts), np.int8)
        board = np.empty(BOARD_SIZE, np.int64)
        two_moves = np.empty(2, np.int16)
        _write_states(self.starts, self.codes, self.offsets, board, two_moves, out)
        return out
