"""Give each game an id, and find the rating pool that its link or tags name."""

import hashlib

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games import CHESSCOM, FIDE
from plyscore.games.jit import Array
from plyscore.games.pgn.tags import Tags

_LINK_TAGS = ("Link", "Site", "GameURL", "LichessURL")
_HOST = r"^(?i:(?:https?://)?(?:[a-z]+\.)?"
_GAME_LINKS = {
    "lichess": _HOST + r"lichess\.org)/(?P<id>[A-Za-z0-9]{8})(?:[\w-]{4})?"
    r"(?:/white|/black|/)?(?:[#?].*)?$",
    "chesscom": _HOST + r"chess\.com)/(?:[a-z]{2}(?:-[A-Za-z]{2})?/)?(?:analysis/)?"
    r"(?:game/|(?:game/)?(?P<kind>live|daily|computer)(?:/game/|/|#g=))(?P<id>\d+)\b",
}
_CHESSCOM_SITE = r"^\s*(https?://)?(www\.)?chess\.com/?( (iphone|android))?\s*$"
# These pages have eight-letter addresses, as games do.
_LICHESS_PAGES = pa.array(["analysis", "training", "practice", "streamer", "timeline", "features"])


def _link_ids(links: pa.Array, pool: str) -> pa.Array:
    if not pc.any(pc.match_substring(links, "chess", ignore_case=True)).as_py():
        return pa.nulls(len(links), pa.string())
    parts = pc.extract_regex(links, _GAME_LINKS[pool]).flatten()
    if pool == "chesscom":  # a short link names no kind, and leads to a live game
        parts[0] = pc.if_else(pc.equal(parts[0], ""), "live", parts[0])
    ids = pc.binary_join_element_wise(pool, *parts, ":")
    return pc.if_else(pc.is_in(parts[-1], _LICHESS_PAGES), None, ids)


def ids_of_links(links: pa.Array) -> pa.Array:
    """Return the game id in each Lichess or chess.com link, and null for other text."""
    return pc.coalesce(*(_link_ids(links, pool) for pool in _GAME_LINKS))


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
    return tags.matches("[1-9]", "WhiteFideId", "BlackFideId")


def pools(tags: Tags, ids: pa.Array, otherwise: str | None) -> pa.Array:
    """Return the pool of each game's ratings: from its link, or its tags, or else `otherwise`.

    FIDE ids come before the Site, because relays and online events give FIDE ratings with them.
    """
    linked = pc.list_element(pc.split_pattern(ids, ":"), 0)
    if not linked.null_count:
        return linked
    implied = pc.if_else(
        tags.matches(_CHESSCOM_SITE, "Site"), CHESSCOM, pa.scalar(otherwise, pa.string())
    )
    return pc.coalesce(linked, pc.if_else(has_fide_id(tags), FIDE, implied))


def game_ids(linked: pa.Array, content: list[pa.Array]) -> pa.Array:
    """Return each game's linked id, or a hash of its `content` columns if it has none."""
    unlinked = linked.is_null()
    columns = [column.filter(unlinked).cast(pa.string()) for column in content]
    keys = pc.binary_join_element_wise(*columns, "\n", null_handling="replace").cast(pa.binary())
    hashes = [hashlib.blake2b(key, digest_size=12).hexdigest() for key in keys.to_pylist()]
    return pc.replace_with_mask(linked, unlinked, pa.array(hashes, pa.string()))
