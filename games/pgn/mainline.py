"""Read one game's movetext into its legal moves and their notes, or find what is wrong."""

import math
from typing import NamedTuple

import numpy as np

from plyscore.games.board.rules import TURN, WHITE, legal_moves
from plyscore.games.faults import MAX_PLIES
from plyscore.games.jit import Array, inline_kernel, kernel
from plyscore.games.pgn.characters import ZERO, is_letter
from plyscore.games.pgn.evals import CLOCK, ELAPSED, settle_evals
from plyscore.games.pgn.notation import LONGEST_WORD
from plyscore.games.pgn.patterns import KINGSIDE, QUEENSIDE
from plyscore.games.pgn.search import Search, new_search, resolve_words
from plyscore.games.pgn.statuses import LEGAL, MISSING_MOVES, NO_MOVES, OPEN_COMMENT, OPEN_VARIATION
from plyscore.games.pgn.tokens import PENALTY
from plyscore.games.pgn.words import (
    AS_WRITTEN,
    MOVE_NUMBER,
    NO_NUMBER,
    START,
    STOP,
    WORD_FIELDS,
    collect_words,
)

# These are the fields of a game's report.
STATUS = 0
PLY = 1  # A fault was found at this ply.
WORD_START = 2  # This and the next are the span of the word at that ply.
WORD_STOP = 3
RESULT_TOKEN = 4  # This is the result that closes the movetext.
ENDED_BY_MOVE = 5  # This is 1 if the last move gave checkmate or stalemate.
REPORT_FIELDS = 6

_NO_GAP = -1
_NOT_YET_KNOWN = -1


class Scratch(NamedTuple):
    """The working memory that `read_mainline` reuses for every game."""

    letters: Array
    words: Array
    search: Search
    one_move: Array


def new_scratch() -> Scratch:
    return Scratch(
        letters=np.empty(LONGEST_WORD, np.uint8),
        words=np.empty((MAX_PLIES + 1, WORD_FIELDS), np.int64),
        search=new_search(),
        one_move=np.empty(1, np.int16),
    )


@inline_kernel
def _is_whites(ply: int, first_mover: int) -> bool:
    return (first_mover + ply) % 2 == WHITE


@kernel
def _numbering_gap(words: Array, first_mover: int, is_set_up: bool) -> int:
    """Return the ply from which White's move numbers stay out of step to the end, or _NO_GAP.

    The moves around a lost line of text are often legal, so the numbers are the only sign of it. A
    wrong number does not count if a right one follows it.
    """
    # A game from a set-up position may start at any number, so the first one written is believed.
    first_number = _NOT_YET_KNOWN if is_set_up else 1
    gap = _NO_GAP
    for ply in range(len(words)):
        number = words[ply, MOVE_NUMBER]
        if number == NO_NUMBER or not _is_whites(ply, first_mover):
            continue
        earlier_moves = (first_mover + ply) // 2
        if first_number == _NOT_YET_KNOWN:
            first_number = max(number - earlier_moves, 0)
        if number == first_number + earlier_moves:
            gap = _NO_GAP
        elif gap == _NO_GAP:
            gap = ply
    return gap


@kernel
def _ends_with_zeros(text: Array, words: Array, notes: Array) -> bool:
    """Return whether the last word is "0-0", with no mark or time to show that it is a move."""
    if len(words) == 0 or words[-1, AS_WRITTEN] != KINGSIDE:
        return False
    first_byte = text[words[-1, START]]
    last_byte = text[words[-1, STOP] - 1]
    is_untimed = math.isnan(notes[-1, CLOCK]) and math.isnan(notes[-1, ELAPSED])
    return first_byte == ZERO and last_byte == ZERO and is_untimed


@kernel
def _zeros_are_result(
    text: Array, words: Array, first_mover: int, is_legal: bool, has_penalty_tag: bool
) -> bool:
    """Return whether a closing "0-0" is a double forfeit, and not castling.

    `is_legal` says whether the game is legal with it as a move.
    """
    last = len(words) - 1
    if words[last, MOVE_NUMBER] != NO_NUMBER:
        # With a number of its own, it is a move if it can be one.
        return has_penalty_tag and not is_legal
    if has_penalty_tag:
        return True
    # It is no move if it would be White's, and lacks the number that White's last move had.
    if last >= 2 and _is_whites(last, first_mover) and words[last - 2, MOVE_NUMBER] != NO_NUMBER:
        return True
    # Nor is it one if the game writes castling with letters.
    for ply in range(last):
        is_castling = words[ply, AS_WRITTEN] in (KINGSIDE, QUEENSIDE)
        if is_castling and is_letter(text[words[ply, START]]):
            return True
    return False


@inline_kernel
def _write_fault(status: int, ply: int, words: Array, report: Array) -> None:
    report[STATUS] = status
    report[PLY] = ply
    report[WORD_START] = words[ply, START]
    report[WORD_STOP] = words[ply, STOP]


@kernel
def read_mainline(
    text: Array,
    start: Array,
    is_set_up: bool,
    has_penalty_tag: bool,
    moves: Array,
    notes: Array,
    report: Array,
    scratch: Scratch,
) -> int:
    """Read movetext into `moves`, `notes` and `report`, and return the number of plies kept.

    `start` is the starting board, and `is_set_up` says that it came from a FEN. `has_penalty_tag`
    says that the Result tag is a penalty result, such as "0-0". `report` must start as zeros.
    """
    first_mover = start[TURN]
    movetext = collect_words(text, scratch.words, notes, scratch.letters)
    report[RESULT_TOKEN] = movetext.result
    plies = movetext.plies
    words = scratch.words[:plies]
    status, ply = resolve_words(start, words, moves[:plies], scratch.search)

    lacks_result = movetext.status == LEGAL and not movetext.is_terminated
    if (
        lacks_result
        and _ends_with_zeros(text, words, notes[:plies])
        and _zeros_are_result(text, words, first_mover, status == LEGAL, has_penalty_tag)
    ):
        report[RESULT_TOKEN] = PENALTY
        plies -= 1
        words = words[:plies]
        status, ply = resolve_words(start, words, moves[:plies], scratch.search)

    # The earliest fault is reported, unless a bracket is left open, which may be the cause of it.
    # Move numbers that are out of step count only in a game with no other fault.
    gap = _numbering_gap(words, first_mover, is_set_up)
    if movetext.status in (OPEN_COMMENT, OPEN_VARIATION):
        _write_fault(movetext.status, plies, scratch.words, report)
    elif status != LEGAL:
        _write_fault(status, ply, scratch.words, report)
    elif movetext.status != LEGAL:
        _write_fault(movetext.status, plies, scratch.words, report)
    elif plies == 0:
        report[STATUS] = NO_MOVES
    elif gap != _NO_GAP:
        _write_fault(MISSING_MOVES, gap, scratch.words, report)
    else:
        settle_evals(text, notes[:plies])
        report[STATUS] = LEGAL
        report[ENDED_BY_MOVE] = legal_moves(scratch.search.final_board, scratch.one_move) == 0
        return plies
    return 0
