"""The games of the top players, which are fetched for Stockfish and for the report."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import mask_of, numbered, offsets_of, whole, with_columns
from plyscore.jobs.commands.grouping import PLACE_COLUMNS
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.scored.schema import SCORED_COLUMNS, upgraded
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import parquet_rows
from plyscore.strength.fairplay.ranking import places_in

STAGE, DEEP_STAGE = "stage", 2  # the column of the stage that measured a side: 1 is triage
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

    def shown(self, most: int) -> "Case":
        """Return the latest games, and the most unusual ones however old they are."""
        unusual = mask_of(pc.is_in(self.games["game_id"], whole(self.unusual["game_id"])))
        return Case(self.games.filter(unusual | (np.arange(len(unusual)) >= len(unusual) - most)))


def deepest_sides(stages: Sequence[pa.Table]) -> pa.Table:
    """Return the sides of the first stage, each as the last stage that has it measured it."""
    sides = pa.concat_tables(
        with_columns(table, {STAGE: np.full(len(table), n)}) for n, table in enumerate(stages)
    )
    copies = numbered(sides["game_id"], sides["colour"])
    return sides.take(len(sides) - 1 - np.unique(copies[::-1], return_index=True)[1])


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
