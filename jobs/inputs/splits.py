"""Dividing the input into splits, and reading a split as tables of games.

A split is what one task reads: several small files, one large file, or a byte range of one.
"""

import contextlib
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import BinaryIO, NamedTuple, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import with_columns
from plyscore.games.faults import DamagedFileError
from plyscore.games.formats.entries import Entry
from plyscore.games.formats.files import can_split, read_entries
from plyscore.games.formats.ranges import ByteRange
from plyscore.games.formats.text import TextDecoder
from plyscore.games.jit import Array
from plyscore.games.parse import Headers, in_batches, parse_batch
from plyscore.games.schema import GAME_COLUMNS, PARSED_COLUMNS, REJECTION_COLUMNS
from plyscore.games.stored import read_as_today
from plyscore.jobs.errors import JobError
from plyscore.jobs.inputs.finding import InputFile
from plyscore.jobs.storage.locations import read_all
from plyscore.jobs.storage.tables import parquet_tables
from plyscore.strength.schema import EVALUATION_COLUMNS

RANGE_BYTES = 32 << 20
_MOST_SMALL_BYTES, _MOST_SMALL_FILES = 8 << 20, 4096  # in one split
_INDEXES_PER_RANGE = 1 << 32  # a range cannot know how many games came before it
_RESCORED_COLUMNS = pa.schema([*GAME_COLUMNS, *EVALUATION_COLUMNS, *REJECTION_COLUMNS])
_OF_A_REJECTED_GAME: dict[str, object] = {"plies": 0, "moves": [], "flags": []}


class Split(NamedTuple):
    number: int
    files: list[InputFile]
    byte_range: ByteRange | None = None

    @property
    def size(self) -> int:
        if self.byte_range:
            return len(self.byte_range.offsets)
        return sum(file.size for file in self.files)


class ReadOptions(NamedTuple):
    pool: str | None = None  # for games whose link names none
    encoding: str | None = None  # for text that is not UTF-8


class Wanted(Protocol):
    """A choice of games. It is false if it chooses them all."""

    def may_pass(self, headers: Headers) -> Array: ...

    def passes(self, games: pa.Table) -> Array: ...


def is_read_in_ranges(file: InputFile) -> bool:
    if file.size <= RANGE_BYTES or file.is_scored or not file.info.has_ranges:
        return False
    with file.location.open() as opened:
        return can_split(opened)


def plan_splits(files: Sequence[InputFile], in_ranges: Sequence[bool] | None = None) -> list[Split]:
    """Divide files into splits. The same files always give the same splits, on any cluster."""
    splits, room = list[Split](), 0
    for file, is_ranged in zip(files, in_ranges or map(is_read_in_ranges, files), strict=True):
        if is_ranged:
            for index in range(-(-file.size // RANGE_BYTES)):
                splits.append(Split(len(splits), [file], ByteRange(index, RANGE_BYTES, file.size)))
        elif file.size > room or not file.is_small or len(splits[-1].files) == _MOST_SMALL_FILES:
            splits.append(Split(len(splits), [file]))
            room = _MOST_SMALL_BYTES
        else:
            splits[-1].files.append(file)
        room = room - file.size if file.is_small and not is_ranged else 0
    return splits


def _changed(file: InputFile) -> JobError:
    return JobError(f"{file.location} changed while it was read. Run the same command again")


class SplitReader:
    """Iterate once over the tables of a split. The attributes say what has been met so far."""

    def __init__(self, split: Split, options: ReadOptions, wanted: Wanted | None = None) -> None:
        self._split, self._options, self._wanted = split, options, wanted
        self._is_scored = split.files[0].is_scored
        self.columns = _RESCORED_COLUMNS if self._is_scored else PARSED_COLUMNS
        self.bytes_read = self.games_read = 0
        self.filtered = Counter[str]()  # these four are by `source`
        self.damage: dict[str, str] = {}
        self.encodings: dict[str, str] = {}
        self.without_games: set[str] = set()

    def __iter__(self) -> Iterator[pa.Table]:
        for games in self._scored_tables() if self._is_scored else self._parsed_tables():
            self.games_read += len(games)
            if self._wanted and len(games) and not (passes := self._wanted.passes(games)).all():
                self.filtered.update(games["source"].filter(~passes).fill_null("").to_pylist())
                games = games.filter(passes)
            yield games

    def whole(self) -> Iterator[pa.Table]:
        """Iterate, and fail on damage, since results from part of a file would pass for whole."""
        yield from self
        for source, cause in self.damage.items():
            raise JobError(f"{source} is damaged: {cause}. Replace it, or leave it out")

    def _parsed_tables(self) -> Iterator[pa.Table]:
        """Parse no move of a game that its tags rule out."""
        for batch in in_batches(self._entries()):
            if self._wanted:
                headers = Headers([entry for entry, _, _ in batch], self._options.pool)
                may_pass = self._wanted.may_pass(headers)
                self.filtered.update(each[1] or "" for each in compress(batch, ~may_pass))
                self.games_read += len(batch) - int(may_pass.sum())
                batch = list(compress(batch, may_pass))
            yield parse_batch(batch, self._options.pool)

    def _scored_tables(self) -> Iterator[pa.Table]:
        for file in self._split.files:
            self.bytes_read += file.size
            for rows in parquet_tables(file.location, self.columns.names):
                if "plies" in rows.column_names:
                    # The pool comes first, because it decides an older row's time class.
                    pools = pc.coalesce(rows["pool"], pa.scalar(self._options.pool, pa.string()))
                    games = read_as_today(with_columns(rows, {"pool": pools}))
                else:
                    blanks = {
                        name: pa.repeat(pa.scalar(value, self.columns.field(name).type), len(rows))
                        for name, value in _OF_A_REJECTED_GAME.items()
                    }
                    games = with_columns(rows, blanks)
                games = with_columns(games, games, self.columns)
                yield games.select(self.columns.names).cast(self.columns)

    def _opened(self) -> Iterator[contextlib.AbstractContextManager[BinaryIO]]:
        files = self._split.files
        places = [file.readable_at() for file in files]
        if not files[0].is_small:
            planned = files[0].info.version
            if planned and places[0] == files[0].location:
                info = places[0].info()
                if info and info.version != planned:
                    raise _changed(files[0])
            yield places[0].open()
            return
        for file, data in zip(files, read_all(places), strict=True):
            if file.info.version and len(data) != file.size:
                raise _changed(file)
            yield io.BytesIO(data)

    def _entries(self) -> Iterator[tuple[Entry, str, int]]:
        for file, opening in zip(self._split.files, self._opened(), strict=True):
            with opening as opened:
                yield from self._entries_of(file, opened)
        self.bytes_read = self._split.size

    def _entries_of(self, file: InputFile, opened: BinaryIO) -> Iterator[tuple[Entry, str, int]]:
        byte_range, decoder, count = self._split.byte_range, TextDecoder(self._options.encoding), 0
        first_index = byte_range.index * _INDEXES_PER_RANGE if byte_range else 0
        before, size = (
            -byte_range.offsets.start if byte_range else self.bytes_read,
            self._split.size,
        )
        try:
            for count, entry in enumerate(read_entries(opened, byte_range, decoder), 1):
                if count % 256 == 0:
                    self.bytes_read = min(before + opened.tell(), size)
                yield entry, file.source, first_index + count - 1
        except DamagedFileError as error:
            self.damage[file.source] = str(error)
        else:
            if not count and not first_index:
                self.without_games.add(file.source)
        if decoder.used and count:
            self.encodings[file.source] = decoder.used
        self.bytes_read = min(before + file.size, size)


def read_whole(split: Split, options: ReadOptions) -> Iterator[pa.Table]:
    return SplitReader(split, options).whole()


def check_some_are_readable(tables: Iterable[pa.Table]) -> None:
    """Fail if there are games and all are rejected. It stops at the first that is not."""
    example = None
    for games in filter(len, tables):
        if games["reason"].null_count:
            return
        example = example or games.select(["source", "reason", "detail"])[:1].to_pylist()[0]
    if example:
        raise JobError(
            "every game of the input was rejected. The first is in {source} ({reason}): "
            "{detail}".format(**example)
        )
