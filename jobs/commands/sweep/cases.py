"""The games of the top players, which are fetched for Stockfish and for the report."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from plyscore.games.columns import offsets_of
from plyscore.jobs.commands.grouping import PLACE_COLUMNS
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.scored.schema import SCORED_COLUMNS, upgraded
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import parquet_rows
from plyscore.strength.fairplay.ranking import places_in

LEAST_CASES, MOST_CASES = 20, 100  # in the report
_UNUSUAL_GAMES = 5
MOST_GAMES_ANALYSED = 40  # of one player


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
    def latest(self) -> "Case":
        """The games for Stockfish's verdict. Taking the most unusual ones would bias it."""
        judged = self.judged
        return Case(judged[max(len(judged) - MOST_GAMES_ANALYSED, 0) :])


def cases_of(players: pa.Table, games: pa.Table) -> list[Case]:
    """Return a case for each row of `players`."""
    owners = places_in(players, games).fill_null(len(players)).to_numpy()
    games = games.take(np.argsort(owners, kind="stable"))
    starts = offsets_of(np.bincount(owners, minlength=len(players) + 1))
    return [Case(games[starts[at] : starts[at + 1]]) for at in range(len(players))]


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
