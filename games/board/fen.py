"""Read the position that a game starts from, and the rules that it is played by."""

import re
from functools import lru_cache
from typing import NamedTuple

import chess

from plyscore.games.board.rules import BLACK, NO_SQUARE, USUAL_START, WHITE, new_board
from plyscore.games.faults import Fault
from plyscore.games.jit import Array

# These are values of the Variant tag, in lower case and with only their letters and digits.
_STANDARD = {"", "standard", "standardchess", "chess", "normal", "classic", "classical", "orthodox"}
_SET_UP = {"fromposition", "setup", "odds", "oddschess"}
_CHESS960 = re.compile(r"(chess|schach)?960|fisc?herr?andom(chess)?(960)?|frc|wildfr|freestyle")
# These FICS variants shuffle or advance the pieces, and keep the ordinary rules.
_FICS_WILD = {"wild2", "wild3", "wild4", "wild8", "wild8a"}

_USUAL = chess.Board()
# A FEN may claim a right that its position rules out. The right is dropped, and the game is kept.
_STALE_RIGHTS = chess.STATUS_INVALID_CASTLING_RIGHTS | chess.STATUS_INVALID_EP_SQUARE


class Start(NamedTuple):
    """A game's starting position, or the fault that makes the game unplayable."""

    fen: str | None = None  # None means the usual position under the usual rules.
    chess960: bool = False
    fault: Fault | None = None
    board: Array = USUAL_START


@lru_cache(maxsize=4096)
def read_start(variant: str | None, fen: str | None) -> Start:
    """Read the Variant and FEN tags. The FEN in the result is safe to give to an engine."""
    name = re.sub(r"[\W_]", "", variant or "").lower()
    is_chess960 = bool(_CHESS960.fullmatch(name))
    is_fics_wild = name in _FICS_WILD
    needs_fen = is_fics_wild or name in _SET_UP
    if not (is_chess960 or needs_fen or name in _STANDARD):
        return Start(fault=Fault("variant", f"Variant {variant!r} is not chess or Chess960"))
    if fen is None and needs_fen:
        return Start(fault=Fault("bad_position", f"Variant {variant!r} needs a FEN tag"))
    try:
        board = _possible_board(
            fen or chess.STARTING_FEN, is_chess960, may_be_chess960=not is_fics_wild
        )
    except ValueError as error:
        return Start(fault=Fault("bad_position", f"FEN {fen!r} cannot be used: {error}"))
    if _is_usual(board):
        return Start()
    return Start(fen=board.fen(), chess960=board.chess960, board=_as_array(board))


def _possible_board(fen: str, is_chess960: bool, may_be_chess960: bool) -> chess.Board:
    """Return the position without stale rights. Raise ValueError if it is impossible."""
    # Only under the rules of Chess960 does python-chess keep every kind of right to castle.
    board = chess.Board(fen, chess960=True)
    board.chess960 = is_chess960 or (may_be_chess960 and _shows_chess960(board, fen))
    if board.ep_square is not None and not _can_capture_en_passant(board):
        board.ep_square = None
    faults = board.status() & ~_STALE_RIGHTS
    if faults:
        flags = str(chess.Status(faults).name)  # An example is "NO_WHITE_KING|TOO_MANY_KINGS".
        words = flags.lower().replace("_", " ").replace("|", ", ")
        raise ValueError(f"the position is impossible ({words})")
    return board


def _shows_chess960(board: chess.Board, fen: str) -> bool:
    """Return whether a FEN shows that its game is Chess960, though no tag says so."""
    if not board.has_chess960_castling_rights():
        return False
    fields = fen.split()
    castling_field = fields[2] if len(fields) > 2 else ""
    names_rook_files = bool(re.search("[a-hA-H]", castling_field))
    is_chess960_start = board.chess960_pos() is not None
    return names_rook_files or is_chess960_start


def _can_capture_en_passant(board: chess.Board) -> bool:
    is_square_wrong = board.status() & chess.STATUS_INVALID_EP_SQUARE
    return not is_square_wrong and board.has_legal_en_passant()


def _is_usual(board: chess.Board) -> bool:
    """Return whether this is the usual starting position under the usual rules."""
    # Comparing the occupied squares is quick, and settles it for most other positions.
    if board.chess960 or board.occupied != _USUAL.occupied:
        return False
    return board.epd() == _USUAL.epd()


@lru_cache(maxsize=4096)
def compiled_board(fen: str | None, chess960: bool) -> Array:
    """Return a position as the array that the kernels in `rules` use."""
    return _as_array(chess.Board(fen or chess.STARTING_FEN, chess960=chess960))


def _as_array(board: chess.Board) -> Array:
    return new_board(
        by_type=[board.pawns, board.knights, board.bishops, board.rooks, board.queens, board.kings],
        by_colour=[board.occupied_co[chess.WHITE], board.occupied_co[chess.BLACK]],
        castling_rooks=board.clean_castling_rights(),
        turn=WHITE if board.turn == chess.WHITE else BLACK,
        en_passant=board.ep_square or NO_SQUARE,
        chess960=board.chess960,
    )
