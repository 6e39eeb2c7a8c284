"""Collect the written moves of a game's main line, and the notes that their comments give."""

import math
from typing import NamedTuple

from plyscore.games.faults import MAX_PLIES
from plyscore.games.jit import Array, inline_kernel, kernel
from plyscore.games.pgn.commands import NEVER_CLOSED, read_comment
from plyscore.games.pgn.evals import NOTE_FIELDS
from plyscore.games.pgn.notation import read_word
from plyscore.games.pgn.numerals import read_integer
from plyscore.games.pgn.patterns import ANNOTATION
from plyscore.games.pgn.statuses import AFTER_RESULT, LEGAL, OPEN_COMMENT, OPEN_VARIATION, TOO_LONG
from plyscore.games.pgn.tokens import (
    COMMENT,
    END,
    GLYPH,
    NO_RESULT,
    NUMBER,
    OPEN,
    RESULT,
    Token,
    depth_after,
    next_token,
    read_result,
)

# A table of words has a row for each ply. Its first three fields are the word's `Readings`.
AS_WRITTEN = 0
OTHER_CASE = 1
CLUES = 2
START = 3  # This and the next are the word's span in the text.
STOP = 4
MOVE_NUMBER = 5  # This is the number that is written just before the word, or NO_NUMBER.
WORD_FIELDS = 6

NO_NUMBER = 0


class Movetext(NamedTuple):
    """What a game's movetext shows before any of its moves is tried on a board."""

    status: int  # This is LEGAL, or the fault at which collecting stopped.
    plies: int
    result: int
    is_terminated: bool  # A result or "*" follows the last word.


@inline_kernel
def _store_word(text: Array, token: Token, word: Array, letters: Array) -> None:
    readings = read_word(text[token.start : token.stop], letters)
    word[AS_WRITTEN] = readings.as_written
    word[OTHER_CASE] = readings.other_case
    word[CLUES] = readings.clues
    word[START] = token.start
    word[STOP] = token.stop


@kernel
def collect_words(text: Array, words: Array, notes: Array, letters: Array) -> Movetext:
    """Fill a row of `words` and of `notes` for each ply of the main line.

    A word that is one too many, or comes after the result, is left in the row after the last ply.
    `letters` is scratch space for `read_word`.
    """
    at = 0
    plies = 0
    depth = 0
    move_number = NO_NUMBER
    result = NO_RESULT
    is_terminated = False
    while True:
        token = next_token(text, at)
        at = token.stop
        if token.kind == END:
            status = OPEN_VARIATION if depth > 0 else LEGAL
            return Movetext(status, plies, result, is_terminated)
        if token.kind == COMMENT:
            follows_a_ply = plies > 0 and depth == 0
            # Before the first ply, row 0 is passed only as a stand-in, and is not written to.
            last_ply = max(plies - 1, 0)
            at = read_comment(text, at, notes[last_ply], follows_a_ply)
            if at == NEVER_CLOSED:
                return Movetext(OPEN_COMMENT, plies, result, is_terminated)
        elif token.kind == OPEN or depth > 0:  # All that is in a variation is skipped.
            depth = depth_after(token, depth)
        elif token.kind == NUMBER:
            move_number, _ = read_integer(text, token.start)
        elif token.kind == RESULT:
            written_result, _ = read_result(text, token.start)
            result = max(result, written_result)  # "*" is NO_RESULT, which any result outranks.
            is_terminated = True
        elif token.kind != GLYPH:  # This is a word, or a stray bracket that will be no move.
            _store_word(text, token, words[plies], letters)
            if words[plies, AS_WRITTEN] == ANNOTATION:
                continue
            if plies == MAX_PLIES:
                return Movetext(TOO_LONG, plies, result, is_terminated)
            if result != NO_RESULT:
                return Movetext(AFTER_RESULT, plies, result, is_terminated)
            words[plies, MOVE_NUMBER] = move_number
            for field in range(NOTE_FIELDS):
                notes[plies, field] = math.nan
            plies += 1
            move_number = NO_NUMBER
            is_terminated = False
