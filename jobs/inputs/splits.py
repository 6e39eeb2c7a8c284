"""Divide the input into splits, and read a split as tables of games.

A split is what one task reads: several small files, one large file, or a byte range of one.
"""

import contextlib
import io
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import BinaryIO, NamedTuple, Protocol

import pyarrow as pa

from plyscore.games.faults import DamagedFileError
from plyscore.games.formats.files import can_split, read_entries
from plyscore.games.formats.ranges import ByteRange
from plyscore.games.formats.text import TextDecoder
from plyscore.games.jit import Array
from plyscore.games.parse import Headers, Placed, in_batches, parse_batch
from plyscore.games.schema import PARSED_COLUMNS
from plyscore.jobs.errors import JobError
from plyscore.jobs.inputs.finding import InputFile, expansion_of
from plyscore.jobs.inputs.scored_files import RESCORED_COLUMNS, read_scored_file
from plyscore.jobs.storage.locations import read_all

RANGE_BYTES = 32 << 20
# These limit the small files that share one split.
_MOST_SMALL_BYTES = 8 << 20
_MOST_SMALL_FILES = 4096
# A range cannot know how many games came before it, so each has its own run of `source_index`.
_INDEXES_PER_RANGE = 1 << 32
_GAMES_BETWEEN_PROGRESS_UPDATES = 256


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
    pool: str | None = None  # This is for games whose link names none.
    encoding: str | None = None  # This is for text that is not UTF-8.


class Wanted(Protocol):
    """A choice of games. It is false if it chooses them all."""

    def may_pass(self, headers: Headers) -> Array:
        """Return False for each game that its tags alone rule out."""

    def passes(self, games: pa.Table) -> Array:
        """Return whether each parsed game is chosen."""


def is_read_in_ranges(file: InputFile) -> bool:
    if file.size <= RANGE_BYTES or file.is_scored_output or not file.info.has_ranges:
        return False
    with file.location.open() as opened:
        return can_split(opened)


def plan_splits(files: Sequence[InputFile], in_ranges: Sequence[bool] | None = None) -> list[Split]:
    """Divide files into splits. The same files always give the same splits, on any cluster."""
    if not in_ranges:
        in_ranges = [is_read_in_ranges(file) for file in files]
    splits: list[Split] = []
    bundle: list[InputFile] = []  # The files of the last split, while small files may still join.
    bundle_bytes = 0
    for file, is_ranged in zip(files, in_ranges, strict=True):
        if is_ranged:
            bundle = []
            for index in range(math.ceil(file.size / RANGE_BYTES)):
                byte_range = ByteRange(index, RANGE_BYTES, file.size)
                splits.append(Split(len(splits), [file], byte_range))
        elif not file.is_small:
            bundle = []
            splits.append(Split(len(splits), [file]))
        elif 0 < len(bundle) < _MOST_SMALL_FILES and bundle_bytes + file.size <= _MOST_SMALL_BYTES:
            bundle.append(file)  # The last split holds this very list, and so gains the file.
            bundle_bytes += file.size
        else:
            bundle = [file]
            bundle_bytes = file.size
            splits.append(Split(len(splits), bundle))
    return splits


def text_bytes(splits: Sequence[Split]) -> int:
    """Estimate the size of some splits as plain text."""
    files = [file for split in splits for file in split.files]
    return sum(split.size for split in splits) * expansion_of(files)


def _changed(file: InputFile) -> JobError:
    return JobError(f"{file.location} changed while it was read. Run the same command again")


def _open_large(file: InputFile) -> contextlib.AbstractContextManager[BinaryIO]:
    """Open a file, and fail if it is no longer the version that was planned."""
    location = file.readable_at()
    is_our_copy = location != file.location
    if file.info.version and not is_our_copy:
        info_now = location.info()
        if info_now and info_now.version != file.info.version:
            raise _changed(file)
    return location.open()


def _open_small(files: Sequence[InputFile]) -> Iterator[BinaryIO]:
    """Fetch files all at once, and yield each unless its size is not the one that was planned."""
    contents = read_all([file.readable_at() for file in files])
    for file, content in zip(files, contents, strict=True):
        if file.info.version and len(content) != file.size:
            raise _changed(file)
        yield io.BytesIO(content)


class SplitReader:
    """Iterate once over the tables of a split. The attributes say what has been met so far."""

    def __init__(self, split: Split, options: ReadOptions, wanted: Wanted | None = None) -> None:
        self._split = split
        self._size = split.size
        self._options = options
        self._wanted = wanted
        self._is_scored_output = split.files[0].is_scored_output
        self.columns = RESCORED_COLUMNS if self._is_scored_output else PARSED_COLUMNS
        self.bytes_read = 0
        self.games_read = 0  # This includes the games that were not wanted.
        # These four are by `source`.
        self.filtered: Counter[str] = Counter()
        self.damage: dict[str, str] = {}
        self.encodings: dict[str, str] = {}
        self.without_games: set[str] = set()

    def __iter__(self) -> Iterator[pa.Table]:
        tables = self._scored_tables() if self._is_scored_output else self._parsed_tables()
        for games in tables:
            self.games_read += len(games)
            yield self._wanted_games(games)

    def whole(self) -> Iterator[pa.Table]:
        """Iterate, and fail on damage, since results from part of a file would pass for whole."""
        yield from self
        for source, cause in self.damage.items():
            raise JobError(f"{source} is damaged: {cause}. Replace it, or leave it out")

    def _wanted_games(self, games: pa.Table) -> pa.Table:
        if not self._wanted or not len(games):
            return games
        passes = self._wanted.passes(games)
        if passes.all():
            return games
        sources_left_out = games["source"].filter(~passes).fill_null("")
        self.filtered.update(sources_left_out.to_pylist())
        return games.filter(passes)

    def _scored_tables(self) -> Iterator[pa.Table]:
        for file in self._split.files:
            self.bytes_read += file.size
            yield from read_scored_file(file.location, self._options.pool)

    def _parsed_tables(self) -> Iterator[pa.Table]:
        for batch in in_batches(self._entries()):
            yield parse_batch(self._worth_parsing(batch), self._options.pool)

    def _worth_parsing(self, batch: list[Placed]) -> list[Placed]:
        """Leave out the games that their tags rule out, so that their moves are never parsed."""
        if not self._wanted:
            return batch
        headers = Headers([entry for entry, _, _ in batch], self._options.pool)
        may_pass = self._wanted.may_pass(headers)
        sources_left_out = [source or "" for _, source, _ in compress(batch, ~may_pass)]
        self.filtered.update(sources_left_out)
        self.games_read += len(sources_left_out)
        return list(compress(batch, may_pass))

    def _entries(self) -> Iterator[Placed]:
        files = self._split.files
        if files[0].is_small:
            for file, opened in zip(files, _open_small(files), strict=True):
                yield from self._entries_of(file, opened)
        else:
            (file,) = files
            with _open_large(file) as opened:
                yield from self._entries_of(file, opened)
        self.bytes_read = self._size

    def _entries_of(self, file: InputFile, opened: BinaryIO) -> Iterator[Placed]:
        """Yield the entries of one file, or of the split's range of it, and note what is met."""
        byte_range = self._split.byte_range
        first_index = byte_range.index * _INDEXES_PER_RANGE if byte_range else 0
        first_offset = byte_range.offsets.start if byte_range else 0
        bytes_of_earlier_files = self.bytes_read

        def note_progress(offset: int) -> None:
            # A range is read a little past its end, to finish its last game.
            self.bytes_read = min(bytes_of_earlier_files + offset - first_offset, self._size)

        decoder = TextDecoder(self._options.encoding)
        count = 0
        try:
            for entry in read_entries(opened, byte_range, decoder):
                index = first_index + count
                count += 1
                if count % _GAMES_BETWEEN_PROGRESS_UPDATES == 0:
                    note_progress(opened.tell())
                yield entry, file.source, index
        except DamagedFileError as error:
            self.damage[file.source] = str(error)
        else:
            # A later range may be empty although its file has games.
            if count == 0 and first_offset == 0:
                self.without_games.add(file.source)
        if decoder.used and count > 0:
            self.encodings[file.source] = decoder.used
        note_progress(file.size)


def read_whole(split: Split, options: ReadOptions) -> Iterator[pa.Table]:
    """Yield the tables of a split, and fail if any of its files is damaged."""
    return SplitReader(split, options).whole()


def check_some_are_readable(tables: Iterable[pa.Table]) -> None:
    """Fail if there are games and all are rejected. It stops at the first that is not."""
    first_rejected = None
    for games in tables:
        has_readable_game = games["reason"].null_count > 0
        if has_readable_game:
            return
        if first_rejected is None and len(games):
            (first_rejected,) = games.select(["source", "reason", "detail"])[:1].to_pylist()
    if first_rejected is not None:
        raise JobError(
            f"every game of the input was rejected. The first is in {first_rejected['source']} "
            f"({first_rejected['reason']}): {first_rejected['detail']}"
        )
