"""Find the tags of a game's header, and where the header ends.

Throughout, `final` means that no more text follows.
"""

from plyscore.games.jit import Array, kernel
from plyscore.games.pgn.characters import DOT, as_text, has_empty_line, starts_with
from plyscore.games.pgn.comment_ends import comment_end
from plyscore.games.pgn.tag_pairs import opens_unquoted_tag, tag_end, tag_name, tag_value
from plyscore.games.pgn.tokens import (
    COMMENT,
    END,
    NUMBER,
    RESULT,
    TAG,
    looks_like_move,
    next_token,
)

NO_TAG = -1

_EVENT = as_text(b"event")
_WHITE = as_text(b"white")
_NOWHERE = -1


@kernel
def next_tag(text: Array, at: int, final: bool) -> int:
    """Return the start of the header's next tag, or NO_TAG if the movetext starts first.

    Comments and stray words between tags are skipped.
    """
    while True:
        token = next_token(text, at)
        at = token.stop
        if token.kind in (END, RESULT):
            return NO_TAG
        if token.kind == TAG:
            return token.start
        is_dotted_number = token.kind == NUMBER and text[token.stop - 1] == DOT
        if is_dotted_number or looks_like_move(text, token):
            return NO_TAG
        if opens_unquoted_tag(text, token.start):
            return token.start
        if token.kind == COMMENT:
            has_tags = True
            at, is_closed = comment_end(text, at, has_tags, final)
            if not is_closed:
                return NO_TAG


@kernel
def _spells(text: Array, start: int, stop: int, name: Array) -> bool:
    """Return whether a span holds just this name, in either case."""
    return stop - start == len(name) and starts_with(text, start, name)


@kernel
def _heads_a_block(text: Array, previous_end: int, tag: int) -> bool:
    """Return whether a tag has an empty line above it and another tag directly below it."""
    if not has_empty_line(text, previous_end, tag):
        return False
    end = tag_end(text, tag)
    following = next_token(text, end)
    return following.kind == TAG and not has_empty_line(text, end, following.start)


@kernel
def header_end(text: Array, start: int, final: bool) -> tuple[int, bool]:
    """Return where the header at `start` ends, and whether the next game's header follows at once.

    That happens when a game has no moves, or is cut off. Three things show a new header:

    - an Event tag comes again, after other tags;
    - an Event tag heads a new block of tags;
    - a White tag comes again, with an empty line between the two. The header ends at that line.
    """
    end = start  # This is the end of the last tag that is known to belong to the header.
    event_end = _NOWHERE
    has_white = False
    gap_after_white = _NOWHERE
    while True:
        tag = next_tag(text, end, final)
        if tag == NO_TAG:
            return end, False
        name_start, name_stop = tag_name(text, tag)
        _, _, this_end = tag_value(text, name_stop)
        if has_white and has_empty_line(text, end, tag):
            gap_after_white = end

        if _spells(text, name_start, name_stop, _EVENT):
            comes_again = event_end != _NOWHERE and event_end < end
            is_first_tag = end == start
            if comes_again or (not is_first_tag and _heads_a_block(text, end, tag)):
                return end, True
            event_end = this_end
        elif _spells(text, name_start, name_stop, _WHITE):
            if gap_after_white != _NOWHERE:
                return gap_after_white, True
            has_white = True
        end = this_end
