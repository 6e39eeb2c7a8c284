"""Order games by their Round tags, for when their dates and times are equal."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import (
    empty_as_null,
    first_rows,
    floats,
    map_distinct,
    mask_of,
    numbered,
    whole,
)
from plyscore.games.jit import Array

ROUND_COLUMNS = ("event", "round")
# A round has up to three parts, as in "3", "Rd. 3.12" or "3-1-2".
_ROUND_TAG = re.compile(
    r"(?:round|rd?)?[. ]*(\d{1,5})(?:[.-](\d{1,5}))?(?:[.-](\d{1,5}))?[.?]*", re.IGNORECASE
)
_PART_LIMIT = 10**5  # Each part is smaller than this.
# A Lichess broadcast may give each game an Event such as "Round 3: A - B".
_BROADCAST_EVENT = r"(?i)^(?:round|game) (?P<round>\d[\d.]*).*:.* [-\x{2013}] "
_BROADCAST_LINK = r"lichess\.org/broadcast/(?P<name>[^/]+)/"


def _round_key(text: str) -> int | None:
    """Return a number that sorts as the round does, so that "3.10" comes after "3.9"."""
    match = _ROUND_TAG.fullmatch(text.strip())
    if not match:
        return None
    first, second, third = map(int, match.groups(default="0"))
    return (first * _PART_LIMIT + second) * _PART_LIMIT + third


def _tag(tags: pa.Array, name: str) -> pa.Array:
    return pc.map_lookup(tags, name, "last")


def _round_keys(texts: pa.Array) -> pa.Array:
    return map_distinct(empty_as_null(texts), _round_key, pa.int64())


def _extracted(texts: pa.Array, pattern: str) -> pa.Array:
    """Return what the pattern's one group matches. Each distinct text is searched once."""
    encoded = texts.dictionary_encode()
    (found,) = pc.extract_regex(encoded.dictionary, pattern).flatten()
    return found.take(encoded.indices)


def _allowing_for_broadcasts(events: pa.Array, tags: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Return the events with each broadcast under its own name, and the broadcasts' rounds."""
    broadcast_rounds = _extracted(events, _BROADCAST_EVENT)
    if broadcast_rounds.null_count < len(tags):
        # Such an Event names only the round, so the broadcast's name stands for the event.
        names_in_links = _extracted(_tag(tags, "Site"), _BROADCAST_LINK)
        broadcast_names = pc.coalesce(_tag(tags, "BroadcastName"), names_in_links)
        events = pc.if_else(broadcast_rounds.is_valid(), broadcast_names, events)
    return events, broadcast_rounds


def stated_events_and_rounds(games: pa.Table) -> tuple[pa.Array, pa.Array]:
    """Return each game's event and round as text, for people to read."""
    events, broadcast_rounds = _allowing_for_broadcasts(whole(games["event"]), whole(games["tags"]))
    return events, pc.coalesce(whole(games["round"]), broadcast_rounds)


def events_and_rounds(games: pa.Table) -> dict[str, pa.Array]:
    """Return the ROUND_COLUMNS of each game. Both are null if the game has no usable round."""
    tags = whole(games["tags"])
    events, broadcast_rounds = _allowing_for_broadcasts(_tag(tags, "Event"), tags)
    tagged_rounds = _round_keys(_tag(tags, "Round"))
    rounds = pc.coalesce(tagged_rounds, _round_keys(broadcast_rounds))
    return {"event": pc.if_else(rounds.is_valid(), events, None), "round": rounds}


def _has_ambiguous_rounds(sides: pa.Table, events: Array) -> Array:
    """Return whether, in each row's event, the player has two opponents in any one round.

    That suggests two events with one name, which sorting by round would interleave.
    """
    rounds = numbered(pa.array(events), sides["round"])
    pairings = numbered(pa.array(rounds), sides["opponent"])
    opponents_in_round = np.bincount(rounds[first_rows(pairings)])
    ambiguous_events = events[opponents_in_round[rounds] > 1]
    return np.isin(events, ambiguous_events)


def sorted_by_round(sides: pa.Table, order: Array, ties: Array) -> Array:
    """Return `order`, a list of rows, with each run of tied rows sorted by event and round.

    `ties` numbers the runs along `order`. Events come in the order in which they first appear.
    A row with no usable round keeps its place.
    """
    has_round = mask_of(sides["round"].is_valid())[order]
    rows = order[has_round]
    sides = sides.select([*ROUND_COLUMNS, "opponent"]).take(rows)
    # An event gets a new number in each run, so sorting by event never moves a row out of its run.
    events = numbered(pa.array(ties[has_round]), sides["event"])
    # The sort is stable, so an event keeps its order if all its rounds are given as 0.
    rounds = np.where(_has_ambiguous_rounds(sides, events), 0, floats(sides["round"]))
    new_order = order.copy()
    new_order[has_round] = rows[np.lexsort([rounds, events])]
    return new_order
