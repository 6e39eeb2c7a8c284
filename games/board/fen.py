"""Read the position that a game starts from, and the rules that it is played by."""

import re
from functools import lru_cache
from typing import NamedTuple

import chess
import numpy as np

from plyscore.games.board.rules import NO_SQUARE, USUAL_START
from plyscore.games.faults import Fault
from plyscore.games.jit import Array

_STANDARD = {"", "standard", "standardchess", "chess", "normal", "classic", "classical", "orthodox"}
_SET_UP = {"fromposition", "setup", "odds", "oddschess"}
# These FICS variants shuffle or advance the pieces, and keep the ordinary rules.
_FICS_WILD = {"wild2", "wild3", "wild4", "wild8", "wild8a"}
_CHESS960 = re.compile(r"(chess|schach)?960|fisc?herr?andom(chess)?(960)?|frc|wildfr|freestyle")
_USUAL = chess.Board()
_STALE = chess.STATUS_INVALID_CASTLING_RIGHTS | chess.STATUS_INVALID_EP_SQUARE


class Start(NamedTuple):
    """A game's starting position, or the fault that makes the game unplayable."""

    fen: str | None = None  # None means the usual position under the usual rules
    chess960: bool = False
    fault: Fault | None = None
    board: Array = USUAL_START


@lru_cache(maxsize=4096)
def read_start(variant: str | None, fen: str | None) -> Start:
    """Read the Variant and FEN tags. The FEN in the result is safe to give to an engine."""
    rules = re.sub(r"[\W_]", "", variant or "").lower()
    chess960 = bool(_CHESS960.fullmatch(rules))
    needs_fen = rules in _SET_UP or rules in _FICS_WILD
    if not (chess960 or needs_fen or rules in _STANDARD):
        return Start(fault=Fault("variant", f"Variant {variant!r} is not chess or Chess960"))
    if fen is None and needs_fen:
        return Start(fault=Fault("bad_position", f"Variant {variant!r} needs a FEN tag"))
    try:
        board = _possible_board(fen or chess.STARTING_FEN, chess960, rules not in _FICS_WILD)
    except ValueError as error:
        return Start(fault=Fault("bad_position", f"FEN {fen!r} cannot be used: {error}"))
    if not board.chess960 and board.occupied == _USUAL.occupied and board.epd() == _USUAL.epd():
        return Start()
    return Start(board.fen(), board.chess960, None, _compiled(board))


def _possible_board(fen: str, chess960: bool, may_be_chess960: bool) -> chess.Board:
    """Return the position without stale rights. Raise ValueError if it is impossible."""
    board = chess.Board(fen, chess960=True)
    rights = "".join(fen.split()[2:3])
    names_rook_files = bool(re.search("[a-hA-H]", rights)) and board.has_chess960_castling_rights()
    shuffled = board.chess960_pos() is not None and board.has_chess960_castling_rights()
    board.chess960 = chess960 or (may_be_chess960 and (names_rook_files or shuffled))
    if board.ep_square is not None and (
        board.status() & chess.STATUS_INVALID_EP_SQUARE or not board.has_legal_en_passant()
    ):
        board.ep_square = None
    if faults := board.status() & ~_STALE:
        names = str(chess.Status(faults).name).lower().replace("_", " ").replace("|", ", ")
        raise ValueError(f"the position is impossible ({names})")
    return board


@lru_cache(maxsize=4096)
def compiled_board(fen: str | None, chess960: bool) -> Array:
    """Return a position as the array that the kernels in `rules` use."""
    return _compiled(chess.Board(fen or chess.STARTING_FEN, chess960=chess960))


def _compiled(board: chess.Board) -> Array:
    fields = [board.pawns, board.knights, board.bishops, board.rooks, board.queens, board.kings]
    fields += [board.occupied_co[chess.WHITE], board.occupied_co[chess.BLACK]]
    fields += [int(board.turn == chess.BLACK), board.clean_castling_rights()]
    fields += [board.ep_square or NO_SQUARE % 2**64, int(board.chess960)]
    return np.array(fields, np.uint64).view(np.int64)
