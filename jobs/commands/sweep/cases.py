"""One person's games, as the pages show them, and fetching the scored rows of such games."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import mask_of, offsets_of, whole
from plyscore.jobs.commands.grouping import PLACE_COLUMNS
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.scored.schema import SCORED_COLUMNS, upgraded
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import parquet_rows
from plyscore.strength.fairplay.table import places_in

_UNUSUAL_GAMES = 5


class Case(NamedTuple):
    """The games of one person and pool, in the order of play, as their last stage measured them."""

    games: pa.Table

    @property
    def unusual(self) -> pa.Table:
        judged = self.games.filter(self.games["z_level"].is_valid())
        return judged.sort_by([("z_level", "descending")])[:_UNUSUAL_GAMES]

    def shown(self, most: int) -> "Case":
        """Return the latest games, and the most unusual ones however old they are."""
        is_unusual = mask_of(pc.is_in(self.games["game_id"], whole(self.unusual["game_id"])))
        is_latest = np.arange(len(self.games)) >= len(self.games) - most
        return Case(self.games.filter(is_unusual | is_latest))


def cases_of(players: pa.Table, games: pa.Table) -> list[Case]:
    """Return a case for each row of `players`."""
    owners = places_in(players, games).fill_null(len(players)).to_numpy()
    games = games.take(np.argsort(owners, kind="stable"))
    starts = offsets_of(np.bincount(owners, minlength=len(players) + 1))
    return [Case(games[starts[at] : starts[at + 1]]) for at in range(len(players))]


def _read_rows(task: tuple[int, Location, list[int]]) -> tuple[int, pa.Table]:
    number, file, rows = task
    return number, upgraded(parquet_rows(file, rows)).cast(SCORED_COLUMNS)


def fetch_games(sides: pa.Table, scored: Scored, executor: Executor) -> pa.Table:
    """Return the scored row of each side's game."""
    places = np.column_stack([sides[name].to_numpy() for name in PLACE_COLUMNS])
    wanted, of_each_side = np.unique(places, axis=0, return_inverse=True)
    files = scored.files
    tasks = [
        (number, files[number].file.location, wanted[wanted[:, 0] == number, 1].tolist())
        for number in np.unique(wanted[:, 0]).tolist()
    ]
    by_file = dict(executor.map(_read_rows, tasks))
    tables = [SCORED_COLUMNS.empty_table(), *(by_file[number] for number in sorted(by_file))]
    return pa.concat_tables(tables).take(of_each_side)
