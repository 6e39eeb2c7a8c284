"""Finding the game that --game names, in a file or in scored output."""

import itertools
import logging
from collections.abc import Iterator
from typing import NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.faults import DamagedFileError
from plyscore.games.formats.entries import Entry
from plyscore.games.formats.files import read_entries
from plyscore.games.formats.text import TextDecoder
from plyscore.games.parse import parsed_tables
from plyscore.jobs.errors import CallError, JobError, checking_the_call
from plyscore.jobs.inputs.exclusions import game_ids_in
from plyscore.jobs.inputs.splits import ReadOptions
from plyscore.jobs.scored.reader import Run
from plyscore.jobs.scored.schema import upgraded
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import parquet_rows, parquet_tables

logger = logging.getLogger(__name__)

_MOST_DIGITS = 12  # a longer run of digits is an id


class Wanted(NamedTuple):
    """A game's number from 1, or else its id."""

    number: int | None
    game_id: str | None = None

    @classmethod
    def read(cls, text: str) -> Self:
        text = text.strip()
        if text.isdecimal() and len(text) <= _MOST_DIGITS:
            if int(text) > 0:
                return cls(number=int(text))
        else:
            ids = game_ids_in(text) or []
            if len(ids) == 1:
                return cls(number=None, game_id=ids[0])
        raise CallError(f"--game {text} is not a number from 1, a game_id or a link to a game")

    def row_in(self, games: pa.Table, before: int) -> int | None:
        """Return the game's row in a table that comes after so many games."""
        if self.number:
            row = self.number - 1 - before
        else:
            row = pc.index(games["game_id"], self.game_id).as_py()
        return row if 0 <= row < len(games) else None

    def missing(self, location: Location, count: int) -> CallError:
        if not count:
            return CallError(
                f"{location} holds no chess game. Give PGN, or games in JSON, CSV or Parquet"
            )
        if self.number:
            return CallError(f"--game {self.number} is past the end: {location} has {count:,}")
        return CallError(f"none of the {count:,} games in {location} has the id {self.game_id}")


def find_in_run(run: Run, wanted: Wanted) -> tuple[int, pa.Table]:
    """Return the game's number and its scored row."""
    count = 0
    for file in run.files:
        in_earlier_files = count
        for games in parquet_tables(file.location, ["game_id"]):
            row = wanted.row_in(games, count)
            if row is not None:
                row_in_file = count + row - in_earlier_files
                return count + row + 1, upgraded(parquet_rows(file.location, [row_in_file]))
            count += len(games)
    raise wanted.missing(run.location, count)


def _search(
    entries: Iterator[Entry], wanted: Wanted, pool: str | None
) -> tuple[int, pa.Table | None]:
    """Return the game's number and its row, or the number of games and None."""
    count = 0
    if wanted.number:
        # The games before it are only counted, which is far quicker than parsing them.
        count = sum(1 for _ in itertools.islice(entries, wanted.number - 1))
        entries = itertools.islice(entries, 1)
    for games in parsed_tables(((entry, "", 0) for entry in entries), pool):
        row = wanted.row_in(games, count)
        if row is not None:
            return count + row + 1, games.take([row])
        count += len(games)
    return count, None


def find_in_file(location: Location, wanted: Wanted, options: ReadOptions) -> tuple[int, pa.Table]:
    """Return the game's number and its parsed row."""
    decoder = TextDecoder(options.encoding)
    with checking_the_call(), location.open() as file:
        try:
            number, game = _search(read_entries(file, None, decoder), wanted, options.pool)
        except DamagedFileError as error:
            name = wanted.number or wanted.game_id
            raise JobError(f"{location} is damaged before game {name}: {error}") from error
    if game is None:
        raise wanted.missing(location, number)
    if decoder.used:
        logger.warning("The file is not UTF-8, and was read as %s.", decoder.used)
    return number, game
