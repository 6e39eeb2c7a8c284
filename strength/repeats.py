"""Telling which records are copies of one game.

Records with one `game_id` are one game, and records with two different links are two. Other
records are one game if they have the same moves, and their tags agree as `_is_same_game` asks.

Each record leaves a *trace*: the few columns that are compared, under a `key` that is a hash of
its moves. A record with a link leaves another under a hash of that link, since a game may have
been saved before its end. Copies share a key, so each key's traces can be compared apart.
"""

import re
import zlib
from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.replay import has_flag
from plyscore.games.columns import (
    in_slices,
    mask_of,
    numbered,
    offsets_of,
    string_bytes,
    whole,
    with_columns,
)
from plyscore.games.jit import Array
from plyscore.games.names import fit, index_keys, simplified
from plyscore.games.people import FIDE_ID_COLUMNS, player_ids
from plyscore.games.schema import COLOURS

KEY = "key"
_COMPARED = ["game_id", *COLOURS, *FIDE_ID_COLUMNS, "result", "played_at", "round", "time_class"]
_COMPARED += ["plies", "start_fen"]
# These say which copy to keep, and `moves` is read too where it must be compared.
READ_COLUMNS = [*_COMPARED, "flags", "white_eligible_plies", "event"]

_LONG_GAME = 40  # plies; a well-known draw or trap is seldom as long
_DAY = 86_400_000  # milliseconds
_FIRST_LINK_KEY = 2**32  # above every key of moves
# Two programs may play one game a million times, so a record is held against only so many.
_MOST_COMPARED = 200
_RECORDS_AT_ONCE = 10_000


def has_link(games: pa.Table) -> Array:
    return mask_of(pc.match_substring(games["game_id"], ":"))


def _hashes(data: Array, bounds: Array) -> Array:
    """Hash the bytes between each two bounds. A collision only has two games compared."""
    view = data.data
    hashes = (zlib.crc32(view[start:stop]) for start, stop in pairwise(bounds.tolist()))
    return np.fromiter(hashes, np.int64, len(bounds) - 1)


def _keys_of_moves(moves: pa.Array) -> Array:
    data, bounds = string_bytes(moves.flatten())
    return _hashes(data, bounds[offsets_of(pc.list_value_length(moves).to_numpy())])


def _merits(games: pa.Table, is_favoured: Array) -> Array:
    """Return a number for each record. Of a game's copies, the one with the highest is kept."""
    has_ids = [mask_of(games[name].is_valid()) for name in FIDE_ID_COLUMNS]
    most_important_first = [
        is_favoured,
        mask_of(games["white_eligible_plies"].is_valid()),
        has_link(games),
        np.logical_or(*has_ids),
        ~has_flag(games, "no_clocks"),
        mask_of(games["played_at"].is_valid()),
    ]
    return np.packbits(np.column_stack(most_important_first), axis=1)[:, 0]


def traces_of(games: pa.Table, is_favoured: Array, carried: Sequence[str]) -> pa.Table:
    """Return the traces of some records, with the `carried` columns, which give the input's order.

    Moves are compared only if the table has them. Where every record has a link, they need not be.
    """
    traces = games.select([*_COMPARED, *carried])
    traces = with_columns(traces, {"merit": _merits(games, is_favoured)})
    linked = traces.filter(has_link(traces))
    link_keys = _FIRST_LINK_KEY + _hashes(*string_bytes(whole(linked["game_id"])))
    by_link = with_columns(linked, {KEY: link_keys})
    if "moves" not in games.column_names:
        return by_link
    by_moves = with_columns(traces, {KEY: _keys_of_moves(whole(games["moves"]))})
    return pa.concat_tables([by_link, by_moves])


class _Player(NamedTuple):
    name: str | None  # simplified, or None for a placeholder
    fide_id: int | None


class _Record(NamedTuple):
    key: int
    has_link: bool
    players: tuple[_Player, ...]
    result: str | None
    moment: int | None  # in milliseconds; a date with no time is midnight
    round: tuple[int, ...]  # such as the round and the board
    time_class: str | None
    plies: int
    start_fen: str | None


def _players(traces: pa.Table, colour: str) -> list[_Player]:
    names = whole(traces[colour])
    names = pc.if_else(player_ids(names).is_valid(), simplified(names), None)
    return list(map(_Player, names.to_pylist(), traces[f"{colour}_fide_id"].to_pylist()))


def _round_numbers(text: str | None) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"[0-9]{1,9}", text or "")))


def _records(traces: pa.Table) -> list[_Record]:
    columns = [
        traces[KEY].to_pylist(),
        has_link(traces).tolist(),
        zip(*(_players(traces, colour) for colour in COLOURS), strict=True),
        traces["result"].to_pylist(),
        traces["played_at"].cast(pa.int64()).to_pylist(),
        map(_round_numbers, traces["round"].to_pylist()),
        traces["time_class"].to_pylist(),
        traces["plies"].to_pylist(),
        traces["start_fen"].to_pylist(),
    ]
    return list(map(_Record, *columns))


def _differ(first: object, second: object) -> bool:
    """Return whether two values are both stated, and are not the same."""
    return first is not None and second is not None and first != second


def _is_same_player(first: _Player, second: _Player) -> bool:
    if first.fide_id and second.fide_id:
        return first.fide_id == second.fide_id
    if first.name is None or second.name is None:
        return False
    return fit(first.name, second.name)


def _is_same_day(first: int, second: int) -> bool:
    """A time is in UTC, but a bare date is local, and so may be a day before or after it."""
    days_apart = abs(first // _DAY - second // _DAY)
    has_time = bool(first % _DAY or second % _DAY)
    return days_apart <= 1 if has_time else days_apart == 0


def _is_same_game(first: _Record, second: _Record) -> bool:
    """Return whether two records with the same moves and different ids are of one game.

    Nobody plays a long game twice in a day, so one player in common is enough, however the other
    is spelt. A short game may well be played again, so all that both records say must agree.
    """
    pairs = list(zip(first.players, second.players, strict=True))
    if (
        (first.has_link and second.has_link)
        or (first.plies, first.start_fen) != (second.plies, second.start_fen)
        or _differ(first.result, second.result)
        or any(_differ(one.fide_id, other.fide_id) for one, other in pairs)
    ):
        return False
    same_players = [_is_same_player(*pair) for pair in pairs]
    same_round = [one == other for one, other in zip(first.round, second.round, strict=False)]
    if not any(same_players) or not all(same_round[:1]):
        return False
    if first.moment is None or second.moment is None:
        return first.plies >= _LONG_GAME
    if not _is_same_day(first.moment, second.moment):
        return False
    if first.plies >= _LONG_GAME:
        return True
    has_times = first.moment % _DAY and second.moment % _DAY
    is_unnamed = [one.name is None or other.name is None for one, other in pairs]
    return (
        all(same or unnamed for same, unnamed in zip(same_players, is_unnamed, strict=True))
        and all(same_round)
        and not (has_times and first.moment != second.moment)
        and not _differ(first.time_class, second.time_class)
    )


def _player_keys(record: _Record) -> set[tuple[str, object]]:
    """Return keys of which two records share one if they have a player in common."""
    keys = set[tuple[str, object]]()
    for colour, player in zip(COLOURS, record.players, strict=True):
        if player.fide_id:
            keys.add((colour, player.fide_id))
        if player.name is not None:
            keys.update((colour, key) for key in index_keys(player.name))
    return keys


def _game_numbers(traces: pa.Table) -> Array:
    """Number traces that are sorted by key and time, so that the copies of a game share a number.

    A record joins the earliest game whose every copy it agrees with.
    """
    numbers = list[int]()
    copies_of = defaultdict[int, list[_Record]](list)
    games_of = defaultdict[object, deque[int]](lambda: deque(maxlen=_MOST_COMPARED))
    last_key = None
    for record in (each for some in in_slices(traces, _RECORDS_AT_ONCE) for each in _records(some)):
        if record.key != last_key:
            copies_of.clear()
            games_of.clear()
            last_key = record.key
        player_keys = _player_keys(record)
        candidates = sorted({game for key in player_keys for game in games_of[key]})
        agreeing = (
            game for game in candidates if all(_is_same_game(record, c) for c in copies_of[game])
        )
        number = next(agreeing, len(numbers))
        numbers.append(number)
        copies_of[number].append(record)
        for key in player_keys:
            games_of[key].append(number)
    return np.array(numbers, np.int64)


def _is_first(groups: Array) -> Array:
    is_first = np.zeros(len(groups), bool)
    is_first[np.unique(groups, return_index=True)[1]] = True
    return is_first


def repeats_among(traces: pa.Table, carried: Sequence[str]) -> pa.Table:
    """Return the `carried` columns of each copy but the best. A record may be there twice.

    The table must have all the traces of its keys.
    """
    keys = numbered(traces[KEY])
    traces = traces.filter(np.bincount(keys)[keys] > 1)
    best_first = [("merit", "descending"), ("plies", "descending")]
    traces = traces.sort_by([*best_first, *((name, "ascending") for name in carried)])
    is_repeat = ~_is_first(numbered(traces[KEY], traces["game_id"]))

    keys = numbered(traces[KEY])
    has_others = np.bincount(keys, ~is_repeat)[keys] > 1
    has_unlinked = np.bincount(keys, ~has_link(traces))[keys] > 0
    rows = np.flatnonzero(~is_repeat & has_others & has_unlinked)
    doubtful = traces.take(rows)
    order = pc.sort_indices(doubtful, [(KEY, "ascending"), ("played_at", "ascending")]).to_numpy()
    games = np.empty(len(rows), np.int64)
    games[order] = _game_numbers(doubtful.take(order))
    is_repeat[rows] = ~_is_first(games)
    return traces.select(carried).filter(is_repeat)
