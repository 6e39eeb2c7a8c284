"""Read one game's movetext into its legal moves and their notes, or find what is wrong."""

import math
from typing import NamedTuple

import numpy as np

from plyscore.games.board.rules import BOARD_SIZE, NO_MOVE, TURN, copy_board, legal_moves, play
from plyscore.games.faults import MAX_PLIES
from plyscore.games.jit import Array, inline_kernel, kernel
from plyscore.games.pgn.characters import ZERO, is_letter, read_integer
from plyscore.games.pgn.commands import read_comment
from plyscore.games.pgn.evals import CLOCK, ELAPSED, NOTE_FIELDS, settle_evals
from plyscore.games.pgn.notation import (
    AMBIGUOUS,
    ANNOTATION,
    KINGSIDE,
    LONGEST_WORD,
    LOWER_CASTLING,
    LOWER_PIECE,
    NULL_MOVE,
    QUEENSIDE,
    UNKNOWN,
    UPPER_FILE,
    UPPER_PIECE,
    is_bishop_move,
    read_word,
    resolve,
)
from plyscore.games.pgn.tokens import (
    CLOSE,
    COMMENT,
    END,
    GLYPH,
    NO_RESULT,
    NUMBER,
    OPEN,
    PENALTY,
    RESULT,
    next_token,
    read_result,
)

(
    LEGAL,
    NO_MOVES,
    ILLEGAL_MOVE,
    AMBIGUOUS_MOVE,
    UNKNOWN_MOVE,
    PASSED_MOVE,
    MISSING_MOVES,
    AFTER_RESULT,
    OPEN_COMMENT,
    OPEN_VARIATION,
    TOO_LONG,
) = range(11)

# These are the fields of a game's report. A fault comes with its ply and the span of its word.
STATUS, PLY, WORD_START, WORD_STOP, RESULT_TOKEN, ENDED_BY_MOVE, REPORT_FIELDS = range(7)
# These are the fields stored for each written move.
_AS_WRITTEN, _CASELESS, _START, _STOP, _NUMBER, _STYLE, _WORD_FIELDS = range(7)
_MOST_STEPS = 32 * MAX_PLIES  # limits the search for a second reading


class Scratch(NamedTuple):
    """The working memory that `read_mainline` reuses for every game."""

    letters: Array
    words: Array
    trial: Array
    boards: Array  # holds the current board, one for each fork, and then the final position
    forks: Array


def new_scratch() -> Scratch:
    return Scratch(
        letters=np.empty(LONGEST_WORD, np.uint8),
        words=np.empty((MAX_PLIES + 1, _WORD_FIELDS), np.int64),
        trial=np.empty(MAX_PLIES + 1, np.int16),
        boards=np.empty((MAX_PLIES + 2, BOARD_SIZE), np.int64),
        forks=np.empty((MAX_PLIES + 2, 2), np.int64),
    )


@inline_kernel
def _keep_word(text: Array, start: int, stop: int, word: Array, letters: Array) -> int:
    word[_AS_WRITTEN], word[_CASELESS], word[_STYLE] = read_word(text[start:stop], letters)
    word[_START], word[_STOP] = start, stop
    return word[_AS_WRITTEN]


@kernel
def _collect_words(text: Array, notes: Array, scratch: Scratch) -> tuple[int, int, int, bool]:
    """Store the main line's words, and the notes that their comments give.

    Return a status, the number of words, the result, and whether there is a result token or "*".
    """
    at = plies = depth = number = 0
    closed = False
    result = NO_RESULT
    while True:
        kind, start, at = next_token(text, at)
        if kind == END:
            return (OPEN_VARIATION if depth else LEGAL), plies, result, closed
        if kind == COMMENT:
            at = read_comment(text, at, notes[max(plies - 1, 0)], plies > 0 and depth == 0)
            if at < 0:
                return OPEN_COMMENT, plies, result, closed
        elif kind == OPEN or depth:
            depth += (kind == OPEN) - (kind == CLOSE)
        elif kind == NUMBER:
            number = read_integer(text, start)[0]
        elif kind == RESULT:
            result, closed = max(read_result(text, start)[0], result), True
        elif kind != GLYPH:
            word = scratch.words[plies]
            if _keep_word(text, start, at, word, scratch.letters) == ANNOTATION:
                continue
            if result != NO_RESULT or plies == MAX_PLIES:
                return (TOO_LONG if plies == MAX_PLIES else AFTER_RESULT), plies, result, closed
            word[_NUMBER], number, closed = number, 0, False
            for field in range(NOTE_FIELDS):
                notes[plies, field] = math.nan
            plies += 1


@inline_kernel
def _options(board: Array, word: Array, style: int) -> tuple[int, int]:
    """Return the one or two legal moves that a word can mean in text of this style."""
    first = resolve(board, word[_AS_WRITTEN])
    needs = LOWER_PIECE if is_bishop_move(word[_CASELESS]) else UPPER_FILE
    if word[_CASELESS] == UNKNOWN or not style & needs:
        return first, NO_MOVE
    second = resolve(board, word[_CASELESS])
    if AMBIGUOUS in (first, second):
        return AMBIGUOUS, NO_MOVE
    return (second, NO_MOVE) if first in (NO_MOVE, second) else (first, second)


@kernel
def _first_difference(moves: Array, trial: Array) -> int:
    ply = 0
    while moves[ply] == trial[ply]:
        ply += 1
    return ply


@kernel
def _only_reading(start: Array, style: int, moves: Array, scratch: Scratch) -> tuple[int, int]:
    """Fill `moves` with the only reading in which every move is legal.

    Return a status, and the ply that it refers to.
    """
    boards, forks, trial = scratch.boards, scratch.forks, scratch.trial
    board = boards[0]
    copy_board(start, board)
    status, furthest = ILLEGAL_MOVE, -1
    ply = depth = 0
    for _ in range(_MOST_STEPS):
        move = NO_MOVE
        if ply == len(moves):
            if status == LEGAL:
                return AMBIGUOUS_MOVE, _first_difference(moves, trial)
            status, furthest = LEGAL, ply
            for index in range(ply):
                moves[index] = trial[index]
            copy_board(board, boards[-1])
        else:
            move, other = _options(board, scratch.words[ply], style)
            if other >= 0:
                depth += 1
                copy_board(board, boards[depth])
                forks[depth, 0], forks[depth, 1] = ply, other
            if move < 0 and ply > furthest:
                status, furthest = (AMBIGUOUS_MOVE if move == AMBIGUOUS else ILLEGAL_MOVE), ply
        if move < 0:
            if depth == 0:
                return status, furthest
            copy_board(boards[depth], board)
            ply, move = forks[depth, 0], forks[depth, 1]
            depth -= 1
        trial[ply] = move
        play(board, move)
        ply += 1
    return AMBIGUOUS_MOVE, forks[1, 0]


@kernel
def _resolve_words(start: Array, moves: Array, scratch: Scratch) -> tuple[int, int]:
    """Turn the stored words into moves, going by the game's use of capitals.

    Return a status, and the ply that it refers to.
    """
    style = 0
    for ply in range(len(moves)):
        style |= scratch.words[ply, _STYLE]
    if style & LOWER_CASTLING and not style & UPPER_PIECE:
        style |= LOWER_PIECE
    status, ply = _only_reading(start, style, moves, scratch)
    if status == ILLEGAL_MOVE and style == 0:  # nothing shows whether capitals are in use
        status, ply = _only_reading(start, LOWER_PIECE, moves, scratch)
    if status == ILLEGAL_MOVE:
        pattern = scratch.words[ply, _AS_WRITTEN]
        status = (
            PASSED_MOVE if pattern == NULL_MOVE else UNKNOWN_MOVE if pattern == UNKNOWN else status
        )
    return status, ply


@kernel
def _numbering_gap(words: Array, black_starts: int, set_up: bool) -> int:
    """Return the ply from which the move numbers stay out of step, or -1.

    The moves around a lost line of text are often legal, so the numbers are the only sign of it. A
    single wrong number does not count.
    """
    first, gap = (-1 if set_up else 1), -1
    for ply in range(len(words)):
        is_whites = (ply + black_starts) % 2 == 0
        if words[ply, _NUMBER] and is_whites:
            implied_first = words[ply, _NUMBER] - (ply + black_starts) // 2
            first = max(implied_first, 0) if first < 0 else first
            if implied_first == first:
                gap = -1
            elif gap < 0:
                gap = ply
    return gap


@kernel
def _ends_with_zeros(text: Array, words: Array, notes: Array) -> bool:
    """Return whether the last word is a bare "0-0", which may be castling or a double forfeit."""
    if len(words) == 0 or words[-1, _AS_WRITTEN] != KINGSIDE:
        return False
    is_timed = not (math.isnan(notes[-1, CLOCK]) and math.isnan(notes[-1, ELAPSED]))
    return text[words[-1, _START]] == text[words[-1, _STOP] - 1] == ZERO and not is_timed


@kernel
def _zeros_are_no_move(text: Array, words: Array, black_starts: int) -> bool:
    """Return whether the game writes its moves in a way that the closing "0-0" does not follow."""
    last = len(words) - 1
    if last >= 2 and (last + black_starts) % 2 == 0 and words[last - 2, _NUMBER]:
        return True
    for ply in range(last):
        castles = words[ply, _AS_WRITTEN] in (KINGSIDE, QUEENSIDE)
        if castles and is_letter(text[words[ply, _START]]):
            return True
    return False


@kernel
def read_mainline(
    text: Array,
    start: Array,
    set_up: bool,
    tagged_penalty: bool,
    moves: Array,
    notes: Array,
    report: Array,
    scratch: Scratch,
) -> int:
    """Read movetext into `moves`, `notes` and `report`, and return the number of plies kept.

    `tagged_penalty` says that the Result tag is a penalty result, such as "0-0".
    """
    ending, plies, report[RESULT_TOKEN], closed = _collect_words(text, notes, scratch)
    status, ply = _resolve_words(start, moves[:plies], scratch)
    words = scratch.words[:plies]
    if ending == LEGAL and not closed and _ends_with_zeros(text, words, notes[:plies]):
        if words[-1, _NUMBER]:  # with a number of its own, it is a move if it can be one
            is_result = tagged_penalty and status != LEGAL
        else:
            is_result = tagged_penalty or _zeros_are_no_move(text, words, start[TURN])
        if is_result:
            plies, report[RESULT_TOKEN] = plies - 1, PENALTY
            status, ply = _resolve_words(start, moves[:plies], scratch)
    settle_evals(text, notes[:plies])
    if ending in (OPEN_COMMENT, OPEN_VARIATION) or (status == LEGAL and ending != LEGAL):
        status, ply = ending, plies
    elif status == LEGAL:
        ply = _numbering_gap(scratch.words[:plies], start[TURN], set_up)
        status = NO_MOVES if plies == 0 else MISSING_MOVES if ply >= 0 else LEGAL
    word = scratch.words[max(ply, 0)]
    report[STATUS], report[PLY] = status, ply
    report[WORD_START], report[WORD_STOP] = word[_START], word[_STOP]
    report[ENDED_BY_MOVE] = (
        legal_moves(scratch.boards[-1], scratch.trial[:1]) == 0 if status == LEGAL else 0
    )
    return plies if status == LEGAL else 0
