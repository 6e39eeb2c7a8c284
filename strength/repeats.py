"""Find which records are copies of one game.

Records with one `game_id` are one game, and records with two different links are two. Other
records are one game if they have the same moves, and their tags agree as `is_same_game` asks.

Each record leaves a *trace*: the few columns that are compared, under a `key` that is a hash of
its moves. A record with a link leaves another under a hash of that link, since a game may have
been saved before its end. Copies share a key, so each key's traces can be compared apart.
"""

import re
import zlib
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games import CHESSCOM, LICHESS
from plyscore.games.board.replay import has_flag
from plyscore.games.columns import (
    count_in_group,
    first_rows,
    in_slices,
    mask_of,
    numbered,
    offsets_of,
    string_bytes,
    whole,
    with_columns,
)
from plyscore.games.jit import Array
from plyscore.games.names import could_be_account, index_keys, simplified
from plyscore.games.people import FIDE_ID_COLUMNS, player_ids
from plyscore.games.schema import COLOURS
from plyscore.strength.same_game import Player, PlayerKey, Record, is_same_game, player_keys

KEY = "key"
_COMPARED = [
    "game_id",
    *COLOURS,
    *FIDE_ID_COLUMNS,
    "result",
    "played_at",
    "round",
    "time_class",
    "plies",
    "start_fen",
    "pool",
]
# The flags and the eligible plies say which copy to keep, and a sweep of one event favours the copy
# that names it. `moves` is read too where it must be compared.
READ_COLUMNS = [*_COMPARED, "flags", "white_eligible_plies", "event"]

_FIRST_LINK_KEY = 2**32  # A hash has 32 bits, so no key of moves is as large as this.
# Two programs may play one game a million times, so a record is compared with only the latest few.
_MOST_COMPARED = 200
_RECORDS_AT_ONCE = 10_000


def has_link(games: pa.Table) -> Array:
    """Return whether each game's id came from a link. Only such an id has a colon."""
    return mask_of(pc.match_substring(games["game_id"], ":"))


def _hashes(data: Array, bounds: Array) -> Array:
    """Hash the bytes between each two bounds. A collision only has two games compared."""
    view = data.data
    hashes = (zlib.crc32(view[start:stop]) for start, stop in pairwise(bounds.tolist()))
    return np.fromiter(hashes, np.int64, count=len(bounds) - 1)


def _keys_of_moves(moves: pa.Array) -> Array:
    data, move_bounds = string_bytes(moves.flatten())
    first_moves = offsets_of(pc.list_value_length(moves).to_numpy())
    return _hashes(data, move_bounds[first_moves])


def _keys_of_links(game_ids: pa.Array) -> Array:
    data, bounds = string_bytes(game_ids)
    return _FIRST_LINK_KEY + _hashes(data, bounds)


def _merits(games: pa.Table, is_favoured: Array) -> Array:
    """Return a number for each record. Of a game's copies, the one with the highest is kept."""
    is_analysed = mask_of(games["white_eligible_plies"].is_valid())
    has_fide_id = mask_of(pc.coalesce(games["white_fide_id"], games["black_fide_id"]).is_valid())
    has_clocks = ~has_flag(games, "no_clocks")
    has_date = mask_of(games["played_at"].is_valid())
    # Each quality is one bit of the number, so it outweighs all those that follow it.
    qualities = [is_favoured, is_analysed, has_link(games), has_fide_id, has_clocks, has_date]
    return np.packbits(np.column_stack(qualities), axis=1)[:, 0]


def favours_none(games: pa.Table) -> Array:
    """Return the `is_favoured` of a command that has no reason to prefer any copy."""
    return np.zeros(len(games), bool)


def traces_of(games: pa.Table, is_favoured: Array, carried: Sequence[str]) -> pa.Table:
    """Return the traces of some records, with the `carried` columns, which give the input's order.

    Moves are compared only if the table has them. Where every record has a link, they need not be.
    """
    traces = games.select([*_COMPARED, *carried])
    traces = with_columns(traces, {"merit": _merits(games, is_favoured)})
    linked = traces.filter(has_link(traces))
    by_link = with_columns(linked, {KEY: _keys_of_links(whole(linked["game_id"]))})
    if "moves" not in games.column_names:
        return by_link
    by_moves = with_columns(traces, {KEY: _keys_of_moves(whole(games["moves"]))})
    return pa.concat_tables([by_link, by_moves])


def _players(traces: pa.Table, colour: str) -> list[Player]:
    names = whole(traces[colour])
    is_placeholder = player_ids(names).is_null()
    simple_names = pc.if_else(is_placeholder, None, simplified(names))
    fide_ids = traces[f"{colour}_fide_id"]
    return list(map(Player, simple_names.to_pylist(), fide_ids.to_pylist()))


def _round_numbers(text: str | None) -> tuple[int, ...]:
    return tuple(int(digits) for digits in re.findall(r"[0-9]{1,9}", text or ""))


def _keys_and_records(traces: pa.Table) -> Iterator[tuple[int, Record]]:
    """Yield each trace's key and record. Only a slice of the table is converted at a time."""
    for some in in_slices(traces, _RECORDS_AT_ONCE):
        records = map(
            Record,
            has_link(some).tolist(),
            zip(_players(some, "white"), _players(some, "black"), strict=True),
            some["result"].to_pylist(),
            some["played_at"].cast(pa.int64()).to_pylist(),
            map(_round_numbers, some["round"].to_pylist()),
            some["time_class"].to_pylist(),
            some["plies"].to_pylist(),
            some["start_fen"].to_pylist(),
        )
        yield from zip(some[KEY].to_pylist(), records, strict=True)


def _game_numbers_of_one_key(records: Iterable[Record], first_row: int) -> list[int]:
    """Return the game of each record. A game's number is the row of its first record.

    A record joins the earliest game whose every copy it agrees with, or else starts a new game.
    Only games with a player in common need to be tried.
    """
    numbers = []
    copies_of_game: dict[int, list[Record]] = defaultdict(list)
    games_of_player: dict[PlayerKey, deque[int]] = defaultdict(lambda: deque(maxlen=_MOST_COMPARED))
    for row, record in enumerate(records, first_row):
        players = player_keys(record)
        candidates = {game for player in players for game in games_of_player[player]}
        number = row
        for candidate in sorted(candidates):
            if all(is_same_game(record, copy) for copy in copies_of_game[candidate]):
                number = candidate
                break
        numbers.append(number)
        copies_of_game[number].append(record)
        for player in players:
            games_of_player[player].append(number)
    return numbers


def _game_numbers(traces: pa.Table) -> Array:
    """Return a number for each trace, which the copies of one game share."""
    order = pc.sort_indices(traces, [(KEY, "ascending"), ("played_at", "ascending")]).to_numpy()
    sorted_numbers: list[int] = []
    for _, pairs in groupby(_keys_and_records(traces.take(order)), key=itemgetter(0)):
        records = (record for _, record in pairs)
        sorted_numbers += _game_numbers_of_one_key(records, first_row=len(sorted_numbers))
    numbers = np.empty(len(traces), np.int64)
    numbers[order] = sorted_numbers
    return numbers


def _follows_another_of_its_group(groups: Array) -> Array:
    follows = np.ones(len(groups), bool)
    follows[first_rows(groups)] = False
    return follows


def _may_share_a_player(traces: pa.Table, keys: Array) -> Array:
    """Return whether another trace of each one's key may have one of its players.

    On a site, two different account names are two people. That rules out most records at once.
    """
    are_accounts = mask_of(pc.is_in(traces["pool"], pa.array([LICHESS, CHESSCOM])))
    shares_a_name = np.zeros(len(traces), bool)
    for colour in COLOURS:
        has_no_id = mask_of(traces[f"{colour}_fide_id"].is_null())
        are_accounts = are_accounts & has_no_id & could_be_account(traces[colour])
        names = pc.ascii_lower(traces[colour])
        shares_a_name |= count_in_group(numbered(traces[KEY], names)) > 1
    has_personal_names = count_in_group(keys, counted=~are_accounts) > 0
    return shares_a_name | has_personal_names


def _keys_of_names(names: pa.Array) -> pa.Array:
    """Return a list of each name's `index_keys`, which is null for a null name."""
    encoded = names.dictionary_encode()
    simple_names = simplified(encoded.dictionary).to_pylist()
    keys = [list(set(index_keys(name))) for name in simple_names]
    return pa.array(keys, pa.list_(pa.string())).take(encoded.indices)


def _shares_a_player_key(traces: pa.Table) -> Array:
    """Return whether another trace of each one's key may have one of its `player_keys`."""
    keys = whole(traces[KEY])
    shares = np.zeros(len(traces), bool)
    for colour in COLOURS:
        fide_ids = traces[f"{colour}_fide_id"]
        shares |= mask_of(fide_ids.is_valid()) & (count_in_group(numbered(keys, fide_ids)) > 1)

        name_keys = _keys_of_names(whole(traces[colour]))
        rows = pc.list_parent_indices(name_keys).to_numpy()
        is_shared = count_in_group(numbered(keys.take(rows), name_keys.flatten())) > 1
        shares[rows[is_shared]] = True
    return shares


def repeats_among(traces: pa.Table, carried: Sequence[str]) -> pa.Table:
    """Return the `carried` columns of each copy but the best. A record may be there twice.

    The table must have all the traces of its keys.
    """
    shares_its_key = count_in_group(numbered(traces[KEY])) > 1
    best_first = [("merit", "descending"), ("plies", "descending")]
    input_order = [(name, "ascending") for name in carried]
    traces = traces.filter(shares_its_key).sort_by(best_first + input_order)

    # Records with one id are one game.
    is_repeat = _follows_another_of_its_group(numbered(traces[KEY], traces["game_id"]))

    # Records with different ids can be one game too, but not if they all have links.
    keys = numbered(traces[KEY])
    has_several_ids = count_in_group(keys, counted=~is_repeat) > 1
    has_unlinked_record = count_in_group(keys, counted=~has_link(traces)) > 0
    may_be_copy = has_several_ids & has_unlinked_record & _may_share_a_player(traces, keys)
    doubtful = np.flatnonzero(~is_repeat & may_be_copy)
    # Comparing is slow, so records that would meet no other are left out first.
    doubtful = doubtful[_shares_a_player_key(traces.take(doubtful))]
    is_repeat[doubtful] = _follows_another_of_its_group(_game_numbers(traces.take(doubtful)))
    return traces.select(carried).filter(is_repeat)
