"""Tell from a game's tags where it was played: online or over the board, and in which pool."""

from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games import CHESSCOM, FIDE, LICHESS, identity
from plyscore.games.columns import mask_of
from plyscore.games.jit import Array
from plyscore.games.pgn.tags import Tags

_SERVER = (
    r"https?://|www\.|\.(com|org|net)\b|lichess|chess24|playchess|tornelo|internet|online"
    r"|\b(fics|icc|int)\b"
)
_SERVER_EVENT = r"^(\w+ )?(rated|casual|unrated) (.* )?(game|tournament)\b|^live chess"
_ARENA_EVENT = r"arena|^(rated|casual) .*tournament"
_LICHESS_NAME = r"lichess|^(rated|casual) |marathon|team battle"
# These pages show games that were played somewhere else.
_RELAY = r"lichess\.org/(broadcast|study)/|chess\.com/events/|livechesscloud"
_NO_PLACE = r"^([\s\p{P}]*|unknown|n/?a|none|site)$"


def _is_imported(tags: Tags, linked_ids: pa.Array) -> Array:
    """Return whether each game was played elsewhere, and has a link because Lichess imported it.

    Lichess gives an imported game no clock, as it does a correspondence game. But it keeps the
    game's own Event and Date, and changes no rating.
    """
    has_no_clock = tags.matches("^-$", "TimeControl")
    has_lichess_link = mask_of(pc.starts_with(linked_ids, f"{LICHESS}:"))
    candidates = has_no_clock & has_lichess_link
    if not candidates.any():
        return candidates
    has_own_date = tags.has("Date") & ~tags.has("UTCDate")
    is_lichess_event = tags.matches(f"{_SERVER_EVENT}|correspondence game", "Event")
    played_there = is_lichess_event | tags.has("WhiteRatingDiff")
    return candidates & (tags.has("Event") | has_own_date) & ~played_there


class Venues:
    """The evidence on where each game of a batch was played.

    `pools` has each game's rating pool, and every other attribute is a boolean array. Patterns are
    matched only on demand, because most archives never need them. For the same reason, a property
    returns early if what it has found so far decides every game.
    """

    def __init__(self, tags: Tags, linked_ids: pa.Array, pool: pa.Array | str | None) -> None:
        """`pool` is that of the games whose link and tags do not name one."""
        self._tags = tags
        is_imported = _is_imported(tags, linked_ids)
        own_ids = pc.if_else(is_imported, None, linked_ids)
        given_pools = pool if isinstance(pool, pa.Array) else pa.scalar(pool, pa.string())
        pools = pc.coalesce(identity.pools(tags, own_ids), given_pools)
        # A game that Lichess imported is not of its pool, even if that is the one given.
        is_wrongly_lichess = is_imported & mask_of(pc.equal(pools, LICHESS))
        self.pools = pc.if_else(is_wrongly_lichess, None, pools)
        self.lichess = mask_of(pc.equal(self.pools, LICHESS))
        self.chesscom = mask_of(pc.equal(self.pools, CHESSCOM))
        self.fide = mask_of(pc.equal(self.pools, FIDE))
        self.has_link = mask_of(own_ids.is_valid())
        self.daily = mask_of(pc.starts_with(own_ids, "chesscom:daily:"))

    @cached_property
    def arena(self) -> Array:
        """Whether the Event is a Lichess arena's."""
        return self._tags.matches(_ARENA_EVENT, "Event")

    @cached_property
    def server_event(self) -> Array:
        """Whether a server wrote the Event, as in "Rated bullet game"."""
        return self._tags.matches(_SERVER_EVENT, "Event")

    @cached_property
    def online(self) -> Array:
        """Whether the game's link, Site or Event shows a server."""
        on_server = self._tags.matches(_SERVER, "Site") & ~self._tags.matches(_RELAY, "Site")
        found = self.has_link | on_server
        if found.all():
            return found
        return found | self.server_event

    @cached_property
    def over_the_board(self) -> Array:
        """Whether FIDE's ids or pool, or a Site that is no server, point to a real board."""
        if self.online.all():
            return ~self.online
        tags = self._tags
        has_place = tags.has("Site") & ~tags.matches(_NO_PLACE, "Site")
        return (has_place | identity.has_fide_id(tags) | self.fide) & ~self.online

    @cached_property
    def allows_berserk(self) -> Array:
        """Whether the game may be from a Lichess arena, the only place with berserk."""
        if (self.has_link | self.chesscom).all():
            return self.lichess
        may_be_lichess = self.lichess | self.arena
        if not may_be_lichess.all():
            may_be_lichess |= self._tags.matches(_LICHESS_NAME, "Event", "Site")
        return may_be_lichess & ~self.chesscom & ~self.over_the_board

    @cached_property
    def study(self) -> Array:
        """Whether the game is a chapter of a Lichess study, and has no link of its own."""
        if self.has_link.all():
            return ~self.has_link
        tags = self._tags
        is_chapter = tags.matches(".", "StudyName", "ChapterName", "ChapterURL")
        is_chapter |= tags.matches(r"^(https?://)?lichess\.org/(study|@)/", "Site", "Annotator")
        return is_chapter & ~self.has_link

    @cached_property
    def broadcast(self) -> Array:
        """Whether the game is from a Lichess broadcast, whose rounds are studies."""
        tags = self._tags
        has_address = tags.matches(r"lichess\.org/broadcast/", "Site", "GameURL", "BroadcastURL")
        return has_address | tags.has("BroadcastName")
