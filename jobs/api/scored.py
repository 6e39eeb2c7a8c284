"""Opening the output of `plyscore score`, as it is stored or as flat tables."""

from collections.abc import Iterable
from os import fspath
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.dataset as ds

from plyscore.games import LICHESS
from plyscore.jobs.api.arguments import Day, Path, Player, public
from plyscore.jobs.api.options import checked_filters
from plyscore.jobs.commands.export.job import rows_in_memory
from plyscore.jobs.commands.export.rows import MOVES, SIDES
from plyscore.jobs.scored.reader import Run, Scored
from plyscore.jobs.scored.schema import FIRST_WITH_SCALES, REJECTED_COLUMNS, SCORED_COLUMNS
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import parquet_dataset


class _Stored(NamedTuple):
    games: ds.Dataset
    rejected: ds.Dataset
    run: dict[str, Any]  # the content of run.json


class ScoredOutput(_Stored):
    """What `plyscore score` wrote, which unpacks as `games, rejected, run`.

    The two datasets read nothing until they are asked for rows.
    """

    _scored: Scored

    @public
    def sides(
        self,
        *,
        player: Player | Iterable[Player] | None = None,
        players_from: Path | None = None,
        time_class: str | Iterable[str] | None = None,
        since: Day | None = None,
        until: Day | None = None,
        sample: float | None = None,
        seed: int = 0,
    ) -> pa.Table:
        """Return a row for each side of each game, as `plyscore export --table sides` writes."""
        filters = checked_filters(player, players_from, time_class, since, until, sample, seed)
        return rows_in_memory(self._scored, SIDES, filters)

    @public
    def moves(
        self,
        *,
        player: Player | Iterable[Player] | None = None,
        players_from: Path | None = None,
        time_class: str | Iterable[str] | None = None,
        since: Day | None = None,
        until: Day | None = None,
        sample: float | None = None,
        seed: int = 0,
    ) -> pa.Table:
        """Return a row for each move of each game, as `plyscore export --table moves` writes."""
        filters = checked_filters(player, players_from, time_class, since, until, sample, seed)
        return rows_in_memory(self._scored, MOVES, filters)


@public
def open_scored(out: Path, *, allow_unfinished: bool = False) -> ScoredOutput:
    """Open a folder or URL. A run that is unfinished, or has lost a file, raises CallError."""
    run = Run.required(Location.of(fspath(out)), allow_unfinished)
    lacking = {"rating_scale": LICHESS} if run.record.format_version < FIRST_WITH_SCALES else {}
    output = ScoredOutput(
        parquet_dataset([file.location for file in run.files], SCORED_COLUMNS, **lacking),
        parquet_dataset([file.location for file in run.rejected], REJECTED_COLUMNS),
        run.record.stored(),
    )
    output._scored = Scored([run])
    return output
