"""Find where each game starts and ends in PGN text."""

import re

from plyscore.games.jit import Array, inline_kernel, kernel
from plyscore.games.pgn.characters import (
    DOT,
    as_text,
    byte_at,
    character,
    is_digit,
    is_line_break,
    line_breaks,
    line_end,
    read_integer,
    skip_space,
    starts_with,
)
from plyscore.games.pgn.tokens import (
    CLOSE,
    COMMENT,
    END,
    LEFT_BRACE,
    LEFT_BRACKET,
    NUMBER,
    ONE,
    OPEN,
    RESULT,
    RIGHT_BRACE,
    TAG,
    WORD,
    looks_like_move,
    move_follows,
    next_token,
    opens_tag,
    opens_unquoted_tag,
    tag_name,
    tag_value,
)

# `find_games` starts a game at a tag after a result whatever came before, so a file can be cut
# there. The exception is when a closing brace shows that both are quoted in a comment.
_TAG_AFTER_RESULT = rb'\s(?:1-0|0-1|1/2-1/2|\*)[ \t]{0,9}[\r\n]{1,9}(?=\[[A-Za-z]{1,40} ")'
SAFE_CUT = re.compile(_TAG_AFTER_RESULT + rb"(?=[^{}]*?(?:\{|%b))" % _TAG_AFTER_RESULT)

_EVENT, _WHITE = as_text(b"event"), as_text(b"white")
_MOVES_IN_A_TITLE = 5


@kernel
def _opens_first_move(text: Array, at: int) -> bool:
    """Return whether "1." and a move start at `at`."""
    if text[at] != ONE or is_digit(byte_at(text, at + 1)):
        return False
    kind, _, stop = next_token(text, at)
    return kind == NUMBER and stop - at <= 2 and move_follows(text, stop)


@kernel
def _skip_tags(text: Array, at: int) -> int:
    while at < len(text) and opens_tag(text, at):
        at = skip_space(text, tag_value(text, tag_name(text, at)[1])[2])
    return at


@inline_kernel
def _next_brace_or_game(text: Array, at: int, tagged: bool) -> int:
    while at < len(text):
        code = text[at]
        if code in (LEFT_BRACE, RIGHT_BRACE) or (code == LEFT_BRACKET and opens_tag(text, at)):
            break
        if not tagged and is_line_break(byte_at(text, at - 1)) and _opens_first_move(text, at):
            break
        at += 1
    return at


@kernel
def _comment_end(text: Array, at: int, tagged: bool, final: bool) -> tuple[int, bool]:
    """Return where a comment ends, and whether it is closed.

    A new game inside a comment ends it, unless a later closing brace shows that the game is only
    quoted.
    """
    at = _next_brace_or_game(text, at, tagged)
    while byte_at(text, at) == LEFT_BRACE:
        at = _next_brace_or_game(text, at + 1, tagged)
    if at == len(text):
        return at, False
    if text[at] == RIGHT_BRACE:
        return at + 1, True
    after_tags = _skip_tags(text, at)
    ahead = _next_brace_or_game(text, max(after_tags, at + 1), after_tags > at)
    if byte_at(text, ahead) == RIGHT_BRACE:
        return ahead + 1, True
    return (at if final or ahead < len(text) else ahead), False


@kernel
def _game_in_line(line: Array) -> int:
    """Return where tags or a game's moves start in a line of prose, or -1 if they do not."""
    first_move, moves = -1, 0
    kind, start, stop = next_token(line, 0)
    while kind not in (END, TAG):
        if first_move < 0 and kind == NUMBER and _opens_first_move(line, start):
            first_move = start
        moves += first_move >= 0 and kind == WORD and looks_like_move(line, start, stop)
        if moves > _MOVES_IN_A_TITLE:
            return first_move
        kind, start, stop = next_token(line, stop)
    return start if kind == TAG else -1


@kernel
def _game_start(text: Array, at: int, final: bool) -> int:
    """Skip titles and remarks. Return the start of the next game, or the end of the text."""
    while True:
        kind, start, at = next_token(text, at)
        if kind in (END, TAG) or opens_unquoted_tag(text, start):
            return start
        is_move = kind == WORD and looks_like_move(text, start, at)
        if (is_move or kind == NUMBER) and move_follows(text, at):
            return start
        if is_move and next_token(text, at)[0] in (COMMENT, RESULT):
            return start
        if kind == COMMENT:
            at = _comment_end(text, at, False, final)[0]
        elif kind in (WORD, NUMBER, OPEN):
            at = line_end(text, start)
            inside = _game_in_line(text[start:at])
            if inside >= 0:
                return start + inside


@kernel
def _next_header_tag(text: Array, at: int, final: bool) -> int:
    """Return the start of the next tag, or -1 if a move or a result comes first."""
    while True:
        kind, start, at = next_token(text, at)
        if kind in (END, RESULT) or (kind == WORD and looks_like_move(text, start, at)):
            return -1
        if kind == TAG or opens_unquoted_tag(text, start):
            return start
        if kind == COMMENT:
            at, closed = _comment_end(text, at, True, final)
            if not closed:
                return -1
        elif kind == NUMBER and character(text, at - 1)[0] == DOT:
            return -1


@kernel
def next_tag(text: Array, at: int) -> int:
    """Return the start of the next tag in the header of one complete game, or -1."""
    return _next_header_tag(text, at, True)


@kernel
def _is_named(text: Array, start: int, stop: int, name: Array) -> bool:
    return stop - start == len(name) and starts_with(text, start, name)


@kernel
def _heads_a_block(text: Array, previous_end: int, tag: int) -> bool:
    """Return whether a tag has an empty line above it and another tag directly below it."""
    stop = tag_value(text, tag_name(text, tag)[1])[2]
    kind, following, _ = next_token(text, stop)
    is_close = kind == TAG and line_breaks(text, stop, following) < 2
    return is_close and line_breaks(text, previous_end, tag) > 1


@kernel
def _header_end(text: Array, at: int, final: bool) -> tuple[int, bool]:
    """Return where a header ends, and whether the next game's header follows at once.

    A repeated Event or White tag shows that a new header has begun.
    """
    first, first_event, before_gap = at, -1, -1
    has_white = False
    tag = _next_header_tag(text, at, final)
    while tag >= 0:
        start, stop = tag_name(text, tag)
        if has_white and line_breaks(text, at, tag) > 1:
            before_gap = at
        is_event, is_white = (
            _is_named(text, start, stop, _EVENT),
            _is_named(text, start, stop, _WHITE),
        )
        if is_event and (0 <= first_event < at or (at > first and _heads_a_block(text, at, tag))):
            return at, True
        if is_white and has_white and before_gap >= 0:
            return before_gap, True
        at = tag_value(text, stop)[2]
        first_event = at if is_event else first_event
        has_white |= is_white
        tag = _next_header_tag(text, at, final)
    return at, False


@kernel
def _moves_go_on(text: Array, at: int) -> bool:
    """Return whether more moves of the same game follow a result on its line."""
    kind, start, stop = next_token(text, at)
    if line_breaks(text, at, start):
        return False
    return kind == NUMBER and read_integer(text, start)[0] > 1 and move_follows(text, stop)


@kernel
def _movetext_end(text: Array, at: int, tagged: bool, final: bool) -> tuple[int, bool]:
    """Return where movetext ends, and whether that is certain even if more text follows."""
    depth = words = 0
    numbered = False
    while True:
        kind, start, stop = next_token(text, at)
        if kind in (END, TAG):
            return at, kind == TAG
        if words > 1 and (text[start] == ONE or not numbered):
            gap = line_breaks(text, at, start)
            restarts = _opens_first_move(text, start) or (gap > 1 and not (tagged or numbered))
            if restarts and gap > (tagged or depth > 0) and not (tagged and depth > 0):
                return at, True
        at = stop
        if kind == COMMENT:
            at, closed = _comment_end(text, at, tagged, final)
            if not closed:
                return at, at < len(text)
        elif kind == RESULT and depth == 0 and not _moves_go_on(text, at):
            return at, at < len(text)
        depth = max(depth + (kind == OPEN) - (kind == CLOSE), 0)
        words += kind == WORD
        numbered |= kind == NUMBER


@kernel
def find_games(text: Array, final: bool, spans: Array) -> tuple[int, int]:
    """Write the start and end of each complete game to `spans`.

    Return the number of games, and where an unfinished game starts. `final` means that no more text
    follows.
    """
    count = 0
    start = _game_start(text, 0, final)
    while start < len(text):
        stop, certain = _header_end(text, start, final)
        if not certain:
            stop, certain = _movetext_end(text, stop, stop > start, final)
        if not (certain or final):
            break
        spans[count, 0], spans[count, 1] = start, stop
        count += 1
        start = _game_start(text, stop, final)
    return count, start


@kernel
def _scan_to(game: Array, limit: int) -> tuple[int, int, int, bool, bool]:
    """Scan an unfinished game up to the first token that ends after `limit`.

    Return where the token before it ends, where it starts, the depth of variations there, and
    whether moves and move numbers have come before it.
    """
    header_end = _header_end(game, 0, False)[0]
    at = depth = 0
    has_moves = numbered = False
    while True:
        kind, start, stop = next_token(game, at)
        if kind == TAG:
            stop = tag_value(game, tag_name(game, start)[1])[2]
        elif kind == COMMENT:
            stop = _comment_end(game, stop, header_end > 0, False)[0]
        if kind == END or stop > limit:
            return at, start, depth, has_moves, numbered
        if start >= header_end:
            depth = max(depth + (kind == OPEN) - (kind == CLOSE), 0)
            numbered |= kind == NUMBER
            has_moves |= kind == WORD and looks_like_move(game, start, stop)
        at = stop


def shorten_game(game: bytes, kept: int) -> bytes:
    """Return a short stand-in for an unfinished game, which `find_games` ends at the same place.

    It has at least the last `kept` bytes of the game. The text before them is made up, and leaves
    the scanner in the same state: in a header, a tag, a comment or a variation.
    """
    limit = len(game) - kept
    cut, token, depth, has_moves, numbered = _scan_to(as_text(game), limit)
    start = b""
    if is_tagged := game.startswith(b"["):
        # A repeat of one of these tags starts the next game.
        seen = [name for name in (b"Event", b"White") if game.find(b"[%b " % name, 0, cut) >= 0]
        start = b" ".join(b'[%b ""]' % name for name in [b"Site", *seen])
    if has_moves or not is_tagged:
        start += b" 1." * numbered + b" e4 e5"
    start += b" (" * min(depth, kept)
    if token >= limit - kept:
        return start + b" " + game[max(cut, limit - kept) :]
    # The opening of a long token shows what kind it is.
    return start + b" " + game[max(token - 1, cut) : token + 100] + game[limit - kept // 2 :]
