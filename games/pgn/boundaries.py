"""Find where each game starts and ends in PGN text.

The text arrives in blocks. Throughout, `final` means that no more of it follows.
"""

import re
from typing import NamedTuple

from plyscore.games.jit import Array, inline_kernel, kernel
from plyscore.games.pgn.characters import ONE, as_text, has_empty_line, line_breaks, line_end
from plyscore.games.pgn.comment_ends import comment_end
from plyscore.games.pgn.numerals import read_integer
from plyscore.games.pgn.tag_pairs import opens_unquoted_tag, tag_end
from plyscore.games.pgn.tag_section import header_end
from plyscore.games.pgn.tokens import (
    COMMENT,
    END,
    NUMBER,
    OPEN,
    RESULT,
    TAG,
    WORD,
    depth_after,
    looks_like_move,
    move_follows,
    next_token,
    opens_first_move,
)

# `find_games` starts a game at a tag after a result whatever came before, so a file can be cut
# there. The exception is when a closing brace shows that both are quoted in a comment. So an
# opening brace, or another such place, must come before any closing brace does.
_RESULT_ENDING_A_LINE = rb"\s(?:1-0|0-1|1/2-1/2|\*)[ \t]{0,9}[\r\n]{1,9}"
_BEFORE_A_TAG = rb'(?=\[[A-Za-z]{1,40} ")'
_BETWEEN_GAMES = _RESULT_ENDING_A_LINE + _BEFORE_A_TAG
_OUTSIDE_A_COMMENT = rb"(?=[^{}]*?(?:\{|%b))" % _BETWEEN_GAMES
SAFE_CUT = re.compile(_BETWEEN_GAMES + _OUTSIDE_A_COMMENT)

# A title may name an opening by a few moves. With more than this, the line holds a game.
_MOST_MOVES_IN_A_TITLE = 5
_BYTES_OF_A_NUMBERED_MOVE = 32  # with room to spare for spaces
_NO_GAME = -1
# This much of the start of a token is enough to show its kind.
_TOKEN_OPENING_BYTES = 100


@kernel
def _game_in_line(line: Array) -> int:
    """Return where tags or a game's moves start in a line of prose, or _NO_GAME."""
    first_move = _NO_GAME
    moves = 0
    at = 0
    while True:
        token = next_token(line, at)
        at = token.stop
        if token.kind == END:
            return _NO_GAME
        if token.kind == TAG:
            return token.start
        if first_move == _NO_GAME:
            if opens_first_move(line, token.start):
                first_move = token.start
        elif looks_like_move(line, token):
            moves += 1
            if moves > _MOST_MOVES_IN_A_TITLE:
                return first_move


@kernel
def _game_start(text: Array, at: int, final: bool) -> int:
    """Skip titles and remarks. Return the start of the next game, or the end of the text."""
    while True:
        token = next_token(text, at)
        at = token.stop
        if token.kind in (END, TAG) or opens_unquoted_tag(text, token.start):
            return token.start

        # A game with no tags starts as "1. e4", "e4 e5", "e4 {a comment}" or "e4 1-0" does.
        is_move = looks_like_move(text, token)
        if (is_move or token.kind == NUMBER) and move_follows(text, at):
            return token.start
        if is_move and next_token(text, at).kind in (COMMENT, RESULT):
            return token.start

        if token.kind == COMMENT:
            has_tags = False
            at, _ = comment_end(text, at, has_tags, final)
        elif token.kind in (WORD, NUMBER, OPEN):  # The rest of this line is prose.
            at = line_end(text, token.start)
            offset = _game_in_line(text[token.start : at])
            if offset != _NO_GAME:
                return token.start + offset


@kernel
def _moves_go_on(text: Array, result_stop: int) -> bool:
    """Return whether more moves of the same game follow a result on its line."""
    token = next_token(text, result_stop)
    if token.kind != NUMBER or line_breaks(text, result_stop, token.start):
        return False
    move_number, _ = read_integer(text, token.start)
    return move_number > 1 and move_follows(text, token.stop)


@kernel
def _shows_what_follows(text: Array, result_stop: int) -> bool:
    """Return whether the text goes far enough past a result for `_moves_go_on` to be sure."""
    if len(text) - result_stop >= _BYTES_OF_A_NUMBERED_MOVE:
        return True
    return line_breaks(text, result_stop, len(text)) > 0


@inline_kernel
def _starts_next_game(
    text: Array, previous_stop: int, start: int, has_tags: bool, has_numbers: bool, depth: int
) -> bool:
    """Return whether the token at `start` begins a new game, though this one had no result.

    `has_tags` and `has_numbers` describe this game, and `depth` counts its open variations.
    """
    is_bare_moves = not (has_tags or has_numbers)
    if is_bare_moves and has_empty_line(text, previous_stop, start):
        return True
    # Any other new game opens with a first move. Testing for its "1" here saves most tokens a call.
    if text[start] != ONE or not opens_first_move(text, start):
        return False
    # A variation may open with a first move too, and a game with tags is seldom followed by one
    # without. Either of these calls for a wider gap, and both together rule a new game out.
    in_variation = depth > 0
    if has_tags and in_variation:
        return False
    if has_tags or in_variation:
        return has_empty_line(text, previous_stop, start)
    return line_breaks(text, previous_stop, start) > 0


@kernel
def _movetext_end(text: Array, at: int, has_tags: bool, final: bool) -> tuple[int, bool]:
    """Return where movetext ends, and whether that is certain even if more text follows.

    It ends at a result outside any variation, or before the next game's tags or first move. An end
    at the very end of the text is not certain, since the token there may be cut short.
    """
    depth = 0
    words = 0
    has_numbers = False
    while True:
        token = next_token(text, at)
        if token.kind == END:
            return at, False
        if token.kind == TAG:
            return at, True
        # Until both sides have moved, a "1." may still be this game's own.
        if words > 1 and _starts_next_game(text, at, token.start, has_tags, has_numbers, depth):
            return at, True

        at = token.stop
        depth = depth_after(token, depth)
        if token.kind == WORD:
            words += 1
        elif token.kind == NUMBER:
            has_numbers = True
        elif token.kind == COMMENT:
            at, is_closed = comment_end(text, at, has_tags, final)
            if not is_closed:  # It runs into the next game, or to the end of the text.
                return at, at < len(text)
        elif token.kind == RESULT and depth == 0 and not _moves_go_on(text, at):
            return at, _shows_what_follows(text, at)


@kernel
def find_games(text: Array, final: bool, spans: Array) -> tuple[int, int]:
    """Write the start and end of each complete game to `spans`.

    Return the number of games, and where an unfinished game starts. `spans` needs a row for every
    three bytes of text, as a game can be as short as "e4*".
    """
    count = 0
    start = _game_start(text, 0, final)
    while start < len(text):
        stop, is_complete = header_end(text, start, final)
        if not is_complete:
            has_tags = stop > start
            stop, is_complete = _movetext_end(text, stop, has_tags, final)
        if not (is_complete or final):
            break
        if count == len(spans):  # Kernels do not check their indexes.
            raise IndexError("the text has more games than there is room for")
        spans[count, 0] = start
        spans[count, 1] = stop
        count += 1
        start = _game_start(text, stop, final)
    return count, start


class _Progress(NamedTuple):
    """What `find_games` knows of a game as it comes to one of its tokens."""

    previous_stop: int  # The token before it ends here.
    token_start: int
    depth: int  # This many variations are open.
    has_moves: bool
    has_numbers: bool


@kernel
def _scan_to(game: Array, limit: int) -> _Progress:
    """Scan an unfinished game up to the first token, tag or comment that ends after `limit`."""
    final = False
    movetext_start, _ = header_end(game, 0, final)
    has_tags = movetext_start > 0
    at = 0
    depth = 0
    has_moves = False
    has_numbers = False
    while True:
        token = next_token(game, at)
        stop = token.stop
        if token.kind == TAG:
            stop = tag_end(game, token.start)
        elif token.kind == COMMENT:
            stop, _ = comment_end(game, token.stop, has_tags, final)
        if token.kind == END or stop > limit:
            return _Progress(at, token.start, depth, has_moves, has_numbers)
        if token.start >= movetext_start:
            depth = depth_after(token, depth)
            has_numbers |= token.kind == NUMBER
            has_moves |= looks_like_move(game, token)
        at = stop


def _made_up_start(game: bytes, progress: _Progress, most_depth: int) -> bytes:
    """Return a short text that brings `find_games` to the same state as the game's real start."""
    has_tags = game.startswith(b"[")
    text = b""
    if has_tags:
        text += b'[Site ""]'
        for name in (b"Event", b"White"):  # A repeat of one of these tags starts the next game.
            if game.find(b"[%b " % name, 0, progress.previous_stop) >= 0:
                text += b' [%b ""]' % name
    if progress.has_moves or not has_tags:
        text += b" 1. e4 e5" if progress.has_numbers else b" e4 e5"
    open_variations = b" (" * min(progress.depth, most_depth)
    return text + open_variations + b" "


def shorten_game(game: bytes, kept: int) -> bytes:
    """Return a short stand-in for an unfinished game, which `find_games` ends at the same place.

    It has at least the last `kept` bytes of the game. The text before them is made up, and leaves
    the scanner in the same state: in a header, a tag, a comment or a variation.
    """
    limit = len(game) - kept
    progress = _scan_to(as_text(game), limit)
    start = _made_up_start(game, progress, most_depth=kept)
    earliest = limit - kept  # A token that starts before this is too long to keep whole.
    if progress.token_start >= earliest:
        return start + game[max(progress.previous_stop, earliest) :]
    # A long token lies across the limit. Only its middle is left out, and the byte before it is
    # kept, since a "%" counts only at the start of a line.
    opening_start = max(progress.token_start - 1, progress.previous_stop)
    opening = game[opening_start : progress.token_start + _TOKEN_OPENING_BYTES]
    tail_start = limit - kept // 2  # This is inside the token, and well past its opening.
    return start + opening + game[tail_start:]
