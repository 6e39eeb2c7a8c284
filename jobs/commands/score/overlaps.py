"""Finding the games that new input files share with files that have left the input.

This tells a new version of a file wherever it lies and however it is packed. Comparing all the
games would be slow, so the start of each new file is first searched for two landmarks of each
earlier one: the first and the last of its games in OUT.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import mask_of, milliseconds, offsets_of, per_ply
from plyscore.games.jit import Array
from plyscore.games.schema import MILLISECONDS_IN_A_DAY
from plyscore.jobs.inputs.finding import InputFile
from plyscore.jobs.inputs.splits import ReadOptions, SplitReader, plan_splits
from plyscore.jobs.scored.forgotten import Forgotten
from plyscore.jobs.scored.schema import with_declared_types
from plyscore.jobs.storage.locations import Location, side_by_side
from plyscore.jobs.storage.tables import SHORT_READ_AHEAD, open_parquet, parquet_tables
from plyscore.strength.repeats import has_link

_GAMES_SEARCHED = 1_000_000  # for landmarks, in all the large files together
_MOST_SEARCHED_IN_A_FILE = 100_000
_KEY_COLUMNS = ("game_id", "white", "black", "moves")
_COMPARED_COLUMNS = (
    "result",
    "played_at",
    "white_elo",
    "black_elo",
    "clocks",
    "evals",
    "engine_nodes",
)

# A new copy of a game loses nothing if it has the same result, and none of these is lower.
_DETAILS = ("plies", "white_rated", "black_rated", "clocks", "evals", "day", "minus_day")
_KEYED_GAMES = pa.schema(
    {"source": pa.string(), "key": pa.int64(), "result": pa.string()}
    | dict.fromkeys(_DETAILS, pa.float64())
)

Pair = tuple[str, str]  # the sources of a new file and of an earlier one


class Overlap(NamedTuple):
    """How many different games two files have."""

    earlier: int
    new: int
    shared: int
    unchanged: int  # shared, with the same result and no less detail

    @property
    def loses_nothing(self) -> bool:
        return self.unchanged == self.earlier

    @property
    def is_most_of_either(self) -> bool:
        return 2 * self.shared > min(self.earlier, self.new)


def _keys(games: pa.Table) -> pa.Array:
    """Hash each game's link, or else its players and moves.

    An id without a link also stands for the date, which two releases may read differently.
    """
    moves = pc.binary_join(games["moves"], " ")
    play = pc.binary_join_element_wise(
        games["white"], games["black"], moves, "\n", null_handling="replace"
    )
    texts = pc.if_else(has_link(games), games["game_id"], play).cast(pa.binary()).to_pylist()
    digests = b"".join(hashlib.blake2b(text, digest_size=8).digest() for text in texts)
    return pa.array(np.frombuffer(digests, "<i8"))


def _values_known(games: pa.Table, column: str) -> Array:
    """Count each game's plies that have a value, but for the last, which scoring may fill in."""
    plies = pc.list_value_length(games["moves"]).to_numpy()
    is_known = ~np.isnan(per_ply(games[column], plies))
    known_before = np.append(0, is_known.cumsum())
    offsets = offsets_of(plies)
    first_plies = offsets[:-1]
    last_plies = np.maximum(offsets[1:] - 1, first_plies)
    return known_before[last_plies] - known_before[first_plies]


def _keyed(games: pa.Table, evals: Array) -> pa.Table:
    """`evals` counts the scores that each game has from its own %eval comments."""
    days = milliseconds(games["played_at"]) // MILLISECONDS_IN_A_DAY
    # Without a link, only the day tells two games with the same players and moves apart.
    needs_its_day = ~has_link(games) & ~np.isnan(days)
    columns = {
        "source": games["source"],
        "key": _keys(games),
        "result": games["result"].fill_null("*"),
        "plies": pc.list_value_length(games["moves"]),
        "white_rated": games["white_elo"].is_valid(),
        "black_rated": games["black_elo"].is_valid(),
        "clocks": _values_known(games, "clocks"),
        "evals": evals,
        # If neither the day nor its negative is lower, the day is the same.
        "day": np.where(needs_its_day, days, -np.inf),
        "minus_day": np.where(needs_its_day, -days, -np.inf),
    }
    return pa.table(columns).cast(_KEYED_GAMES)


def _stored_games(part: Location, columns: Sequence[str]) -> Iterator[pa.Table]:
    for games in parquet_tables(part, columns):
        yield with_declared_types(games, part)


def _ends_of_sources(sources: pa.Array, part: Location) -> dict[str, tuple[int, int]]:
    """Return the first and the last row of each of these sources that a file has."""
    with open_parquet(part, SHORT_READ_AHEAD) as parquet:
        rows = with_declared_types(parquet.read(["source"], use_threads=False), part)
    rows = rows.append_column("row", pa.array(np.arange(len(rows))))
    theirs = rows.filter(pc.is_in(rows["source"], sources))
    ends = theirs.group_by("source").aggregate([("row", "min"), ("row", "max")])
    return {each["source"]: (each["row_min"], each["row_max"]) for each in ends.to_pylist()}


class StoredGames(NamedTuple):
    """The scored games of an OUT."""

    parts: Sequence[Location]  # in the order in which they were written
    forgotten: Forgotten  # their games are not there, so they must not count in a new file either

    def _ends(self, sources: Collection[str]) -> dict[Location, dict[str, tuple[int, int]]]:
        if not sources:
            return {}
        find = partial(_ends_of_sources, pa.array(list(sources), pa.string()))
        found = zip(self.parts, side_by_side(find, self.parts), strict=True)
        return {part: ends for part, ends in found if ends}

    def landmarks(self, sources: Collection[str]) -> dict[str, list[int]]:
        """Return the keys of each source's first and last game. One with no game is left out."""
        firsts = dict[str, tuple[Location, int]]()  # the file and the row, by source
        lasts = dict[str, tuple[Location, int]]()
        for part, ends in self._ends(sources).items():
            for source, (first, last) in ends.items():
                firsts.setdefault(source, (part, first))
                lasts[source] = part, last
        wanted_rows = defaultdict[Location, list[int]](list)
        for part, row in [*firsts.values(), *lasts.values()]:
            wanted_rows[part].append(row)
        keys = dict[tuple[Location, int], int]()
        for part, rows in wanted_rows.items():
            games = pa.concat_tables(_stored_games(part, _KEY_COLUMNS)).take(rows)
            for row, key in zip(rows, _keys(games).to_pylist(), strict=True):
                keys[part, row] = key
        return {source: [keys[firsts[source]], keys[lasts[source]]] for source in firsts}

    def keyed(self, sources: Collection[str]) -> Iterator[pa.Table]:
        is_wanted = pc.field("source").isin(list(sources))
        for part in self._ends(sources):
            for games in _stored_games(part, ["source", *_KEY_COLUMNS, *_COMPARED_COLUMNS]):
                wanted = games.filter(is_wanted)
                is_embedded = mask_of(wanted["engine_nodes"].is_null())
                yield _keyed(wanted, evals=np.where(is_embedded, _values_known(wanted, "evals"), 0))


def _input_games(
    files: Sequence[InputFile],
    forgotten: Forgotten,
    encoding: str | None,
    only_starts: bool = False,
) -> Iterator[pa.Table]:
    """Yield the files' keyed games in order. Small files are always read whole."""
    large_files = sum(not file.is_small for file in files)
    most_games = min(_GAMES_SEARCHED // max(large_files, 1), _MOST_SEARCHED_IN_A_FILE)
    for split in plan_splits(files, in_ranges=[False] * len(files)):
        reader = SplitReader(split, ReadOptions(encoding=encoding))
        for games in reader:
            readable = games.filter(games["reason"].is_null())
            kept = forgotten.without_their_games(readable)
            yield _keyed(kept, evals=_values_known(kept, "embedded_evals"))
            if only_starts and not split.files[0].is_small and reader.games_read >= most_games:
                break


def pairs_by_landmarks(
    files: Sequence[InputFile],
    landmarks: dict[str, list[int]],
    forgotten: Forgotten,
    encoding: str | None,
) -> dict[Pair, bool]:
    """Pair each file with the sources whose landmarks it has, and tell if the two begin alike.

    `landmarks` has the keys of each earlier source's first and last game. A pair is in the result
    if the file has either of them, and its value is true if the file also starts with the first.
    """
    sources_by_key = defaultdict[int, list[str]](list)
    for source, keys in landmarks.items():
        for key in keys:
            sources_by_key[key].append(source)
    if not sources_by_key:
        return {}
    first_keys = dict[str, int]()
    pairs = dict[Pair, bool]()
    is_landmark = pc.field("key").isin(list(sources_by_key))
    for games in _input_games(files, forgotten, encoding, only_starts=True):
        firsts = games.group_by("source", use_threads=False).aggregate([("key", "first")])
        for first in firsts.to_pylist():
            first_keys.setdefault(first["source"], first["key_first"])
        for game in games.filter(is_landmark).to_pylist():
            new = game["source"]
            for earlier in sources_by_key[game["key"]]:
                pairs[new, earlier] = first_keys[new] == landmarks[earlier][0]
    return pairs


def _distinct(tables: Iterator[pa.Table], name: str) -> pa.Table:
    """Return a row for each game of each source, with the source in the column `name`.

    The result and the details have `name` before theirs, and are the highest of the game's copies.
    """
    games = pa.concat_tables([_KEYED_GAMES.empty_table(), *tables])
    compared = ["result", *_DETAILS]
    distinct = games.group_by(["source", "key"]).aggregate([(each, "max") for each in compared])
    new_names = {f"{each}_max": f"{name}_{each}" for each in compared}
    return distinct.rename_columns({"source": name} | new_names)


def _is_unchanged(shared: pa.Table) -> pa.ChunkedArray:
    is_unchanged = pc.equal(shared["new_result"], shared["earlier_result"])
    for detail in _DETAILS:
        is_kept = pc.greater_equal(shared[f"new_{detail}"], shared[f"earlier_{detail}"])
        is_unchanged = pc.and_(is_unchanged, is_kept)
    return is_unchanged


def _counts(sources: pa.ChunkedArray) -> dict[str, int]:
    return {each["values"]: each["counts"] for each in sources.value_counts().to_pylist()}


def overlaps(
    files: Sequence[InputFile], sources: Collection[str], stored: StoredGames, encoding: str | None
) -> dict[Pair, Overlap]:
    """Compare all the games of these files with those that OUT has from these sources."""
    if not files:
        return {}
    new = _distinct(_input_games(files, stored.forgotten, encoding), "new")
    earlier = _distinct(stored.keyed(sources), "earlier")
    shared = new.join(earlier, "key", join_type="inner")
    by_pair = shared.append_column("unchanged", _is_unchanged(shared)).group_by(["new", "earlier"])
    new_counts = _counts(new["new"])
    earlier_counts = _counts(earlier["earlier"])
    return {
        (pair["new"], pair["earlier"]): Overlap(
            earlier=earlier_counts[pair["earlier"]],
            new=new_counts[pair["new"]],
            shared=pair["key_count"],
            unchanged=pair["unchanged_sum"],
        )
        for pair in by_pair.aggregate([("key", "count"), ("unchanged", "sum")]).to_pylist()
    }
