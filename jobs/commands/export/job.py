"""The `export` job: choose the games, leave out repeats, and write their rows in parts."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from plyscore.games.columns import regrouped
from plyscore.jobs.commands.export.rows import FlatTable
from plyscore.jobs.commands.export.selection import (
    ChosenGames,
    choose_games,
    read_without_repeats,
    without_repeats,
)
from plyscore.jobs.commands.score.filters import Filters
from plyscore.jobs.compiling import compile_once
from plyscore.jobs.execution.executors import Executors
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.ownership import OutputFolder, ReservedFile, owned_output
from plyscore.jobs.storage.records import part_name
from plyscore.jobs.storage.threads import in_threads
from plyscore.jobs.views.terminal import progress

logger = logging.getLogger(__name__)

_COMMAND = "export"
# Their moves take under 3 GiB to export. With fewer, Ray would spend much of the time starting.
_MOST_GAMES_IN_MEMORY = 400_000
_GAMES_IN_A_PART = 25_000  # when they are in memory. On Ray, each file of games gives one part


class Summary(NamedTuple):
    rows: int
    games: int
    repeated_games: int


class _Part(NamedTuple):
    """The games of one file of the table."""

    games: int
    read: Callable[[], Iterable[pa.Table]]


class _Task(NamedTuple):
    part: _Part
    file: ReservedFile
    receipt: Location  # it is written after the file, and holds the number of rows


def _write_part(table: FlatTable, filters: Filters, task: _Task) -> tuple[int, int]:
    """Write a part, unless a stopped try did, and return its numbers of games and of rows."""
    receipt = task.receipt.read_if_present()
    if receipt and task.file.location.info():
        return task.part.games, int(receipt)
    row_count = 0

    def counted_tables() -> Iterator[pa.Table]:
        nonlocal row_count
        for rows in table.tables(task.part.read(), filters):
            row_count += len(rows)
            yield rows

    task.file.write_parquet(counted_tables())
    task.receipt.write(str(row_count).encode())
    return task.part.games, row_count


def _parts_in_memory(tables: Sequence[pa.Table]) -> list[_Part]:
    parts = regrouped(tables, _GAMES_IN_A_PART)
    return [_Part(len(games), partial(list, [games])) for games in parts]


def _parts_in_files(chosen: Sequence[ChosenGames], columns: Sequence[str]) -> list[_Part]:
    return [_Part(games.size, partial(games.tables, columns)) for games in chosen if games.size]


def _count_passing(chosen: Sequence[ChosenGames]) -> int:
    """Count the chosen games, and warn if there are none, as after a misspelt name."""
    passing = sum(games.size for games in chosen)
    if not passing:
        logger.warning("No game passed the filters.")
    return passing


def rows_in_memory(scored: Scored, table: FlatTable, filters: Filters) -> pa.Table:
    """Return the rows that the command would write."""
    compile_once()
    chosen = choose_games(scored, filters)
    _count_passing(chosen)
    games = read_without_repeats(chosen, table.read_columns)

    def rows_of(part: _Part) -> pa.Table:
        return pa.concat_tables(table.tables(part.read(), filters))

    return pa.concat_tables([table.empty(), *in_threads(rows_of, _parts_in_memory(games))])


@dataclass(frozen=True)
class ExportJob:
    out: Location
    table: FlatTable
    filters: Filters
    address: str | None = None

    def run(self, scored: Scored) -> Summary:
        compile_once()
        with owned_output(self.out, _COMMAND) as out, Executors(self.address) as executors:
            out.check_datasets(self.table.name)
            out.provenance = scored.provenance
            cluster = executors.for_scored_bytes(scored.size) if self.address else None
            chosen = choose_games(scored, self.filters, cluster)
            passing = _count_passing(chosen)

            fits_in_memory = not cluster and passing <= _MOST_GAMES_IN_MEMORY
            work_key = scored.digest(self.table.name, self.filters.record(), fits_in_memory)
            work = self._begin(out, work_key)
            map_tasks: Callable[..., Iterator[tuple[int, int]]]
            if fits_in_memory:
                parts = _parts_in_memory(read_without_repeats(chosen, self.table.read_columns))
                map_tasks = in_threads
            else:
                executor = executors.for_scored_bytes(scored.size)
                distinct = without_repeats(scored, chosen, work / "traces", executor)
                parts = _parts_in_files(distinct, self.table.read_columns)
                map_tasks = executor.map

            # A file with no rows still lets readers find the columns.
            names, rows = self._write_parts(out, work, parts or [_Part(0, list)], map_tasks)
            games = sum(part.games for part in parts)
            summary = Summary(rows, games, repeated_games=passing - games)
            about = {"complete": True, "inputs": scored.locations, "filters": self.filters.record()}
            self._record(out, names, about | summary._asdict())
            out.discard_unrecorded()
            out.clear_work(_COMMAND)
        return summary

    def _begin(self, out: OutputFolder, work_key: str) -> Location:
        """Remove the table's earlier files, unless a stopped try of this same export wrote them."""
        unfinished = {"complete": False, "work": work_key}
        if _recorded_tables(out).get(self.table.name) != unfinished:
            out.clear_work(_COMMAND)
            self._record(out, [], unfinished)
            out.discard_unrecorded()
        return out.work_folder(_COMMAND, work_key)

    def _write_parts(
        self,
        out: OutputFolder,
        work: Location,
        parts: Sequence[_Part],
        map_tasks: Callable[..., Iterator[tuple[int, int]]],
    ) -> tuple[list[str], int]:
        """Return the names of the files, and the number of their rows."""
        names = [part_name(self.table.name, number) for number in range(len(parts))]
        receipts = [work / f"written-{number:06}" for number in range(len(parts))]
        tasks = list(map(_Task, parts, out.reserve(names), receipts))
        all_games = sum(part.games for part in parts)
        games_done = 0
        rows_done = 0
        with progress("games") as show:
            for games, rows in map_tasks(partial(_write_part, self.table, self.filters), tasks):
                games_done += games
                rows_done += rows
                show(games_done, all_games)
        return names, rows_done

    def _record(self, out: OutputFolder, names: Sequence[str], about: dict[str, Any]) -> None:
        """Record this table's files and what is known of it. The other table stays as it is."""
        others = {name for name in out.recorded if name.endswith(".parquet")}
        others = {name for name in others if not name.startswith(f"{self.table.name}/")}
        tables = _recorded_tables(out) | {self.table.name: about}
        is_complete = all(table["complete"] for table in tables.values())
        out.record([*others, *names], complete=is_complete, tables=tables)


def _recorded_tables(out: OutputFolder) -> dict[str, dict[str, Any]]:
    return json.loads(out.read_record() or b"{}").get("tables", {})
