"""Find where a comment ends, in text that holds many games.

A comment whose closing brace is missing must not swallow the games after it. A comment may also
quote a whole game, and that must not be taken for the next game.
"""

from plyscore.games.jit import Array, inline_kernel, kernel
from plyscore.games.pgn.characters import (
    LEFT_BRACE,
    LEFT_BRACKET,
    RIGHT_BRACE,
    byte_at,
    is_line_break,
    skip_space,
)
from plyscore.games.pgn.tag_pairs import opens_tag, tag_end
from plyscore.games.pgn.tokens import opens_first_move


@kernel
def _skip_tags(text: Array, at: int) -> int:
    while at < len(text) and opens_tag(text, at):
        at = skip_space(text, tag_end(text, at))
    return at


@inline_kernel
def _next_brace_or_game(text: Array, at: int, has_tags: bool) -> int:
    """Return the offset of the next brace or game, or the end of the text.

    A game starts at a tag. If the current game has no tags, one also starts at a line that opens
    with a first move.
    """
    while at < len(text):
        code = text[at]
        if code in (LEFT_BRACE, RIGHT_BRACE):
            break
        if code == LEFT_BRACKET and opens_tag(text, at):
            break
        if not has_tags and is_line_break(byte_at(text, at - 1)) and opens_first_move(text, at):
            break
        at += 1
    return at


@kernel
def comment_end(text: Array, at: int, has_tags: bool, final: bool) -> tuple[int, bool]:
    """Return where the comment that goes on at `at` ends, and whether it is closed.

    `has_tags` says whether the comment's game has tags. `final` means that no more text follows.
    """
    at = _next_brace_or_game(text, at, has_tags)
    while byte_at(text, at) == LEFT_BRACE:
        at = _next_brace_or_game(text, at + 1, has_tags)
    if at == len(text):
        return at, False
    if text[at] == RIGHT_BRACE:
        return at + 1, True

    # A game starts inside the comment. It is only quoted if a closing brace comes next.
    inner_game = at
    after_tags = _skip_tags(text, inner_game)
    inner_has_tags = after_tags > inner_game
    past_its_start = after_tags if inner_has_tags else inner_game + 1
    ahead = _next_brace_or_game(text, past_its_start, inner_has_tags)
    if byte_at(text, ahead) == RIGHT_BRACE:
        return ahead + 1, True
    if ahead == len(text) and not final:  # The brace may yet come, in the text that follows.
        return ahead, False
    return inner_game, False
