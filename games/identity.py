"""Give each game an id, and find the rating pool that its link or tags name."""

import hashlib

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games import CHESSCOM, FIDE, LICHESS
from plyscore.games.jit import Array
from plyscore.games.pgn.tags import Tags

_LINK_TAGS = ("Link", "Site", "GameURL", "LichessURL")
_BEFORE_DOMAIN = r"(?:https?://)?(?:[a-z]+\.)?"
_LICHESS_LINK = (
    rf"^(?i:{_BEFORE_DOMAIN}lichess\.org)/"
    r"(?P<id>[A-Za-z0-9]{8})"
    r"(?:[\w-]{4})?"  # A player's own link has four more characters.
    r"(?:/white|/black|/)?(?:[#?].*)?$"
)
_CHESSCOM_LINK = (
    rf"^(?i:{_BEFORE_DOMAIN}chess\.com)/"
    r"(?:[a-z]{2}(?:-[A-Za-z]{2})?/)?"  # The page may be in a language, such as "de" or "pt-BR".
    r"(?:analysis/)?"
    # The id follows "game/", "game/live/", "live/game/" or "live#g=".
    r"(?:game/|(?:game/)?(?P<kind>live|daily|computer)(?:/game/|/|#g=))"
    r"(?P<id>\d+)\b"
)
_CHESSCOM_SITE = r"^\s*(https?://)?(www\.)?chess\.com/?( (iphone|android))?\s*$"
# These pages have eight-letter addresses, as games do.
_LICHESS_PAGES = pa.array(["analysis", "training", "practice", "streamer", "timeline", "features"])


def _lichess_ids(links: pa.Array) -> pa.Array:
    (codes,) = pc.extract_regex(links, _LICHESS_LINK).flatten()
    codes = pc.if_else(pc.is_in(codes, _LICHESS_PAGES), None, codes)
    return pc.binary_join_element_wise(LICHESS, codes, ":")


def _chesscom_ids(links: pa.Array) -> pa.Array:
    kinds, numbers = pc.extract_regex(links, _CHESSCOM_LINK).flatten()
    # A short link names no kind, and leads to a live game.
    kinds = pc.if_else(pc.equal(kinds, ""), "live", kinds)
    return pc.binary_join_element_wise(CHESSCOM, kinds, numbers, ":")


def ids_of_links(links: pa.Array) -> pa.Array:
    """Return the game id in each Lichess or chess.com link, and null for other text."""
    # Both domains have "chess" in them, and looking for that is quicker than the full patterns.
    may_have_links = pc.any(pc.match_substring(links, "chess", ignore_case=True)).as_py()
    if not may_have_links:
        return pa.nulls(len(links), pa.string())
    return pc.coalesce(_lichess_ids(links), _chesscom_ids(links))


def link_of(game_id: str) -> str | None:
    """Return the page of a game whose id came from a link."""
    match game_id.split(":"):
        case "lichess", code:
            return f"https://lichess.org/{code}"
        case "chesscom", kind, number:
            return f"https://www.chess.com/game/{kind}/{number}"
    return None


def linked_ids(tags: Tags) -> pa.Array:
    """Return an id such as lichess:q7ZvsdUF for each game with its own link, or else null."""
    return pc.coalesce(*(ids_of_links(tags[name]) for name in _LINK_TAGS))


def has_fide_id(tags: Tags) -> Array:
    """Return whether either player has an id. ChessBase writes -1 for none, and others 0."""
    return tags.matches(r"^\s*0*[1-9]", "WhiteFideId", "BlackFideId")


def pools(tags: Tags, ids: pa.Array) -> pa.Array:
    """Return the pool of each game's ratings, from its linked id or else its tags, or null.

    FIDE ids come before the Site, because relays and online events give FIDE ratings with them.
    """
    by_link = pc.list_element(pc.split_pattern(ids, ":"), 0)  # An id starts with its pool.
    if not by_link.null_count:
        return by_link
    no_pool = pa.scalar(None, pa.string())
    by_fide_id = pc.if_else(has_fide_id(tags), FIDE, no_pool)
    by_site = pc.if_else(tags.matches(_CHESSCOM_SITE, "Site"), CHESSCOM, no_pool)
    return pc.coalesce(by_link, by_fide_id, by_site)


def game_ids(linked: pa.Array, content: list[pa.Array]) -> pa.Array:
    """Return each game's linked id, or a hash of its `content` columns if it has none."""
    is_unlinked = linked.is_null()
    texts = [column.filter(is_unlinked).cast(pa.string()) for column in content]
    joined = pc.binary_join_element_wise(*texts, "\n", null_handling="replace")
    keys = joined.cast(pa.binary()).to_pylist()
    hashes = [hashlib.blake2b(key, digest_size=12).hexdigest() for key in keys]
    return pc.replace_with_mask(linked, is_unlinked, pa.array(hashes, pa.string()))
