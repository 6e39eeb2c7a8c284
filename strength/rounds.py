"""Ordering games by their Round tags, for when their dates and times are equal."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import floats, map_distinct, mask_of, numbered, whole
from plyscore.games.jit import Array

ROUND_COLUMNS = ("event", "round")
_PART_LIMIT = 10**5  # each of a round's three parts is smaller
_ROUND_TAG = re.compile(
    r"(?:round|rd?)?[. ]*(\d{1,5})(?:[.-](\d{1,5}))?(?:[.-](\d{1,5}))?[.?]*", re.IGNORECASE
)
# A Lichess broadcast may give each game an Event such as "Round 3: A - B".
_BROADCAST_EVENT = r"(?i)^(?:round|game) (?P<round>\d[\d.]*).*:"
_BROADCAST_LINK = r"lichess\.org/broadcast/(?P<name>[^/]+)/"


def _round_key(text: str) -> int | None:
    """Return a number that sorts as the round does, so that "3.10" comes after "3.9"."""
    if not (match := _ROUND_TAG.fullmatch(text.strip())):
        return None
    first, second, third = map(int, match.groups("0"))
    return (first * _PART_LIMIT + second) * _PART_LIMIT + third


def _tag(tags: pa.Array, name: str) -> pa.Array:
    return pc.map_lookup(tags, name, "last")


def _round_keys(texts: pa.Array) -> pa.Array:
    return map_distinct(pc.if_else(pc.equal(texts, ""), None, texts), _round_key, pa.int64())


def _extracted(texts: pa.Array, pattern: str) -> pa.Array:
    """Return what the pattern's one group matches. Each distinct text is searched once."""
    encoded = texts.dictionary_encode()
    return pc.extract_regex(encoded.dictionary, pattern).flatten()[0].take(encoded.indices)


def _allowing_for_broadcasts(events: pa.Array, tags: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Return the events with each broadcast under its own name, and the broadcasts' rounds."""
    broadcast_rounds = _extracted(events, _BROADCAST_EVENT)
    if broadcast_rounds.null_count < len(tags):
        linked = _extracted(_tag(tags, "Site"), _BROADCAST_LINK)
        broadcasts = pc.coalesce(_tag(tags, "BroadcastName"), linked)
        events = pc.if_else(broadcast_rounds.is_valid(), broadcasts, events)
    return events, broadcast_rounds


def stated_events_and_rounds(games: pa.Table) -> tuple[pa.Array, pa.Array]:
    """Return each game's event and round as text, for people to read."""
    events, broadcast_rounds = _allowing_for_broadcasts(whole(games["event"]), whole(games["tags"]))
    return events, pc.coalesce(whole(games["round"]), broadcast_rounds)


def events_and_rounds(games: pa.Table) -> dict[str, pa.Array]:
    """Return the ROUND_COLUMNS of each game. Both are null if the game has no usable round."""
    tags = whole(games["tags"])
    events, broadcast_rounds = _allowing_for_broadcasts(_tag(tags, "Event"), tags)
    rounds = pc.coalesce(_round_keys(_tag(tags, "Round")), _round_keys(broadcast_rounds))
    return {"event": pc.if_else(rounds.is_valid(), events, None), "round": rounds}


def sorted_by_round(sides: pa.Table, order: Array, ties: Array) -> Array:
    """Return `order`, a list of rows, with each run of tied rows sorted by event and round.

    `ties` numbers the runs along `order`. Events come in the order in which they first appear.
    A row with no usable round keeps its place.
    """
    has_round = mask_of(sides["round"].is_valid())[order]
    rows, order = order[has_round], order.copy()
    sides = sides.select([*ROUND_COLUMNS, "opponent"]).take(rows)
    events = numbered(pa.array(ties[has_round]), sides["event"])
    # Two opponents in one round suggest two events with one name, which sorting would interleave.
    rounds = numbered(pa.array(events), sides["round"])
    pairings = numbered(pa.array(rounds), sides["opponent"])
    opponents = np.bincount(rounds[np.unique(pairings, return_index=True)[1]])
    is_ambiguous = np.isin(events, events[opponents[rounds] > 1])
    keys = np.where(is_ambiguous, 0, floats(sides["round"]))
    order[has_round] = rows[np.lexsort([keys, events])]
    return order
