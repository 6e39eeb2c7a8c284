"""The evidence about the top players, which is fetched once for the second stage and the report."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import pyarrow as pa

from plyscore.jobs.commands.grouping import PLACE_COLUMNS
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.scored.schema import SCORED_COLUMNS, upgraded
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import parquet_rows

LEAST_CASES, MOST_CASES = 20, 100  # in the report
_UNUSUAL_GAMES = 5
_MOST_GAMES_ANALYSED_AGAIN = 40

PlayerKey = tuple[str, str | None]  # a name and a time class


def keys_of(rows: pa.Table) -> list[PlayerKey]:
    return list(zip(rows["player"].to_pylist(), rows["time_class"].to_pylist(), strict=True))


class Case(NamedTuple):
    """One player's rows of `player_games` in one time class, in the order of play."""

    games: pa.Table

    @property
    def judged(self) -> pa.Table:
        return self.games.filter(self.games["z_level"].is_valid())

    @property
    def unusual(self) -> pa.Table:
        return self.judged.sort_by([("z_level", "descending")])[:_UNUSUAL_GAMES]

    @property
    def latest(self) -> pa.Table:
        """Return the second stage's games. Taking the most unusual ones would bias it."""
        return self.games[max(len(self.games) - _MOST_GAMES_ANALYSED_AGAIN, 0) :]


def cases_of(players: pa.Table, games: pa.Table) -> dict[PlayerKey, Case]:
    rows = defaultdict[PlayerKey, list[int]](list)
    for row, key in enumerate(keys_of(games)):
        rows[key].append(row)
    return {key: Case(games.take(rows[key])) for key in keys_of(players)}


def _read_rows(task: tuple[Location, list[int]]) -> pa.Table:
    return upgraded(parquet_rows(*task)).cast(SCORED_COLUMNS)


def fetch_games(sides: Iterable[pa.Table], scored: Scored, executor: Executor) -> pa.Table:
    """Return the scored row of each game that these sides are from, in the order of the input."""
    places: dict[str, Any] = {}
    for table in sides:
        for side in table.select(["game_id", *PLACE_COLUMNS]).to_pylist():
            places.setdefault(side.pop("game_id"), side.values())
    rows, files = defaultdict[int, list[int]](list), scored.files
    for file, row in places.values():
        rows[file].append(row)
    tables = executor.map(_read_rows, [(files[n].file.location, some) for n, some in rows.items()])
    games = pa.concat_tables([SCORED_COLUMNS.empty_table(), *tables])
    return games.sort_by([(name, "ascending") for name in ("source", "source_index", "game_id")])
