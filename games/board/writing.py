"""Write moves as SAN and positions as FEN, exactly as python-chess does.

Each `_write_` kernel writes into `text` from the index `at`, and returns the index after its text.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from plyscore.games.board.bitboards import (
    bit,
    contains,
    highest,
    lowest,
    span,
    whole_file,
    whole_rank,
)
from plyscore.games.board.codes import origin_of, promotion_of, target_of
from plyscore.games.board.replay import Replay
from plyscore.games.board.rules import (
    BLACK,
    BOARD_SIZE,
    CASTLING,
    EN_PASSANT,
    KING,
    NO_PROMOTION,
    NO_SQUARE,
    PAWN,
    QUEEN,
    ROOK,
    TURN,
    WHITE,
    back_rank,
    copy_board,
    in_check,
    king_square,
    legal_moves,
    occupied_by,
    occupied_squares,
    opponent,
    origins,
    own_squares,
    piece_at,
    pieces,
    play,
)
from plyscore.games.board.squares import file_of, rank_of, square_at
from plyscore.games.columns import distinct, whole
from plyscore.games.jit import Array, inline_kernel, kernel

_PIECE_LETTERS = np.frombuffer(b"PNBRQKpnbrqk", np.uint8).reshape(2, KING + 1)  # by side and type
_TURN_LETTERS = np.frombuffer(b"wb", np.uint8)
_FIRST_FILE_LETTERS = np.frombuffer(b"Aa", np.uint8)  # by side, for castling rights
_LETTER_A = ord("a")
_LETTER_O = ord("O")
_LETTER_X = ord("x")
_DIGIT_0 = ord("0")
_DIGIT_1 = ord("1")
_SPACE = ord(" ")
_DASH = ord("-")
_SLASH = ord("/")
_EQUALS = ord("=")
_PLUS = ord("+")
_HASH = ord("#")

_LARGEST_COUNTER = 10**9  # a FEN tag may have any number
_LONGEST_SAN = len("Qa1xb2+")
_LONGEST_FEN = 64 + 7 + len(" w KQkq e3") + 2 * len(f" {_LARGEST_COUNTER}")


@inline_kernel
def _write(text: Array, at: int, character: int) -> int:
    text[at] = character
    return at + 1


@inline_kernel
def _write_square(text: Array, at: int, square: int) -> int:
    at = _write(text, at, _LETTER_A + file_of(square))
    return _write(text, at, _DIGIT_1 + rank_of(square))


@kernel
def _write_number(text: Array, at: int, number: int) -> int:
    place_value = 1
    while 10 * place_value <= number:
        place_value *= 10
    while place_value:
        at = _write(text, at, _DIGIT_0 + number // place_value % 10)
        place_value //= 10
    return at


@kernel
def _write_castling(text: Array, at: int, is_kingside: bool) -> int:
    at = _write(text, at, _LETTER_O)
    for _ in range(1 if is_kingside else 2):
        at = _write(text, at, _DASH)
        at = _write(text, at, _LETTER_O)
    return at


@kernel
def _write_origin(text: Array, at: int, origin: int, rivals: int) -> int:
    """Write as much of a square as tells it from the `rivals`, which can make the same move."""
    shares_file = (rivals & whole_file(file_of(origin))) != 0
    shares_rank = (rivals & whole_rank(rank_of(origin))) != 0
    if rivals and (shares_rank or not shares_file):
        at = _write(text, at, _LETTER_A + file_of(origin))
    if shares_file:
        at = _write(text, at, _DIGIT_1 + rank_of(origin))
    return at


@kernel
def _write_move(text: Array, at: int, board: Array, move: int) -> int:
    """Write a move's SAN, without the sign for check or mate."""
    origin = origin_of(move)
    target = target_of(move)
    promotion = promotion_of(move)
    piece = piece_at(board, origin)
    if piece == KING and (own_squares(board) & bit(target) or abs(target - origin) == 2):
        return _write_castling(text, at, target > origin)

    if piece == PAWN:
        is_capture = file_of(origin) != file_of(target)
        if is_capture:
            at = _write(text, at, _LETTER_A + file_of(origin))
    else:
        is_capture = contains(occupied_squares(board), target)
        at = _write(text, at, _PIECE_LETTERS[WHITE, piece])
        rivals = origins(board, piece, target) & ~(1 << origin)
        at = _write_origin(text, at, origin, rivals)
    if is_capture:
        at = _write(text, at, _LETTER_X)
    at = _write_square(text, at, target)
    if promotion != NO_PROMOTION:
        at = _write(text, at, _EQUALS)
        at = _write(text, at, _PIECE_LETTERS[WHITE, promotion])
    return at


@kernel
def _write_placement(text: Array, at: int, board: Array) -> int:
    """Write a FEN's first field: the ranks from the eighth down, with digits for empty squares."""
    for rank in range(7, -1, -1):
        unwritten = occupied_squares(board) & whole_rank(rank)
        next_square = 8 * rank
        while unwritten:
            square = lowest(unwritten)
            unwritten ^= bit(square)
            if square > next_square:
                at = _write(text, at, _DIGIT_0 + square - next_square)
            side = BLACK if contains(occupied_by(board, BLACK), square) else WHITE
            at = _write(text, at, _PIECE_LETTERS[side, piece_at(board, square)])
            next_square = square + 1
        empty_squares = 8 * (rank + 1) - next_square
        if empty_squares:
            at = _write(text, at, _DIGIT_0 + empty_squares)
        if rank:
            at = _write(text, at, _SLASH)
    return at


@kernel
def _write_castling_rights(text: Array, at: int, board: Array) -> int:
    """Write X-FEN's rights, which name a rook's file only if another rook stands outside it."""
    if not board[CASTLING]:
        return _write(text, at, _DASH)
    for side in (WHITE, BLACK):
        unwritten = board[CASTLING] & back_rank(side)  # These rooks may still castle.
        while unwritten:
            rook = highest(unwritten)  # The kingside is written first.
            unwritten ^= bit(rook)
            is_kingside = rook > king_square(board, side)
            corner = square_at(7 if is_kingside else 0, rank_of(rook))
            outer_rooks = pieces(board, side, ROOK) & span(rook, corner) & ~bit(rook)
            if outer_rooks:
                at = _write(text, at, _FIRST_FILE_LETTERS[side] + file_of(rook))
            else:
                at = _write(text, at, _PIECE_LETTERS[side, KING if is_kingside else QUEEN])
    return at


@kernel
def _write_fen(text: Array, at: int, board: Array, halfmove_clock: int, move_number: int) -> int:
    at = _write_placement(text, at, board)
    at = _write(text, at, _SPACE)
    at = _write(text, at, _TURN_LETTERS[board[TURN]])
    at = _write(text, at, _SPACE)
    at = _write_castling_rights(text, at, board)
    at = _write(text, at, _SPACE)
    en_passant = board[EN_PASSANT]
    if en_passant != NO_SQUARE and origins(board, PAWN, en_passant):
        at = _write_square(text, at, en_passant)
    else:
        at = _write(text, at, _DASH)
    at = _write(text, at, _SPACE)
    at = _write_number(text, at, halfmove_clock)
    at = _write(text, at, _SPACE)
    return _write_number(text, at, move_number)


class _Strings(NamedTuple):
    """The buffers of an Arrow column of strings."""

    text: Array
    offsets: Array

    @classmethod
    def with_room(cls, count: int, longest: int) -> "_Strings":
        return cls(np.empty(count * longest, np.uint8), np.zeros(count + 1, np.int32))

    def column(self) -> pa.Array:
        text = pa.py_buffer(self.text[: self.offsets[-1]])
        return pa.StringArray.from_buffers(len(self.offsets) - 1, pa.py_buffer(self.offsets), text)


@kernel
def _write_games(
    starts: Array,
    codes: Array,
    offsets: Array,
    first_halfmove_clocks: Array,
    move_numbers: Array,
    board: Array,
    one_move: Array,
    sans: _Strings,
    fens: _Strings,
) -> None:
    """Replay the games, and write each ply's SAN and the FEN of the position before it.

    `board` and `one_move` are buffers. Room for one legal move is enough to tell check from mate.
    """
    for game in range(len(starts)):
        copy_board(starts[game], board)
        halfmove_clock = first_halfmove_clocks[game]
        for ply in range(offsets[game], offsets[game + 1]):
            move = codes[ply]
            fen_start = fens.offsets[ply]
            fen_end = _write_fen(fens.text, fen_start, board, halfmove_clock, move_numbers[ply])
            fens.offsets[ply + 1] = fen_end
            san_end = _write_move(sans.text, sans.offsets[ply], board, move)

            enemy = opponent(board[TURN])
            enemies_before = occupied_by(board, enemy)
            pawns_before = board[PAWN]
            play(board, move)
            changed_the_pawns = board[PAWN] != pawns_before
            is_capture = occupied_by(board, enemy) != enemies_before
            halfmove_clock = 0 if changed_the_pawns or is_capture else halfmove_clock + 1

            if in_check(board):
                is_mate = ply + 1 == offsets[game + 1] and not legal_moves(board, one_move)
                san_end = _write(sans.text, san_end, _HASH if is_mate else _PLUS)
            sans.offsets[ply + 1] = san_end


def _counters_of(fen: str | None) -> tuple[int, int]:
    """Return the halfmove clock and the move number of a starting position."""
    if fen is None:
        return 0, 1
    halfmove_clock, move_number = (min(int(text), _LARGEST_COUNTER) for text in fen.split()[-2:])
    return halfmove_clock, move_number


def written_plies(games: pa.Table, replay: Replay) -> dict[str, pa.Array]:
    """Return each ply's `move_number` and `san`, and the `fen` of the position before it."""
    start_fens, places = distinct(whole(games["start_fen"]))
    counters = np.array([_counters_of(fen) for fen in start_fens], np.int64).reshape(-1, 2)
    first_halfmove_clocks = counters[places, 0]
    first_move_numbers = counters[places, 1]
    plies_from_whites_turn = replay.ply_numbers() + np.repeat(replay.starts[:, TURN], replay.plies)
    move_numbers = np.repeat(first_move_numbers, replay.plies) + plies_from_whites_turn // 2

    sans = _Strings.with_room(len(replay.codes), _LONGEST_SAN)
    fens = _Strings.with_room(len(replay.codes), _LONGEST_FEN)
    board = np.empty(BOARD_SIZE, np.int64)
    one_move = np.empty(1, np.int16)
    _write_games(
        replay.starts,
        replay.codes,
        replay.offsets,
        first_halfmove_clocks,
        move_numbers,
        board,
        one_move,
        sans,
        fens,
    )
    return {
        "move_number": pa.array(move_numbers, pa.int32()),
        "san": sans.column(),
        "fen": fens.column(),
    }
