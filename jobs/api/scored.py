"""Opening the output of `plyscore score`, as it is stored or as flat tables."""

from collections.abc import Iterable
from datetime import date
from os import PathLike, fspath
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.dataset as ds

from plyscore.games import LICHESS
from plyscore.jobs.commands.export.job import rows_in_memory
from plyscore.jobs.commands.export.rows import MOVES, SIDES
from plyscore.jobs.commands.score.filters import Filters
from plyscore.jobs.errors import CallError
from plyscore.jobs.inputs.player_lists import chosen_players
from plyscore.jobs.scored.reader import Run, Scored
from plyscore.jobs.scored.schema import FIRST_WITH_SCALES, REJECTED_COLUMNS, SCORED_COLUMNS
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import parquet_dataset

Players = str | int | Iterable[str | int]  # names or FIDE ids


def _texts(given: Players | None, option: str) -> list[str]:
    if given is None:
        return []
    values = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    texts = [str(value) for value in values]
    if not texts:
        raise CallError(f"{option} is empty. Leave it out to keep every game")
    return texts


def _filters(
    player: Players | None,
    players_from: str | PathLike[str] | None,
    time_class: str | Iterable[str] | None,
    since: date | str | None,
    until: date | str | None,
    sample: float | None,
    seed: int,
) -> Filters:
    players_file = None if players_from is None else fspath(players_from)
    players = chosen_players(_texts(player, "player"), players_file)
    return Filters.checked(sample, seed, players, _texts(time_class, "time_class"), since, until)


class _Stored(NamedTuple):
    games: ds.Dataset
    rejected: ds.Dataset
    run: dict[str, Any]  # the content of run.json


class ScoredOutput(_Stored):
    """What `plyscore score` wrote, which unpacks as `games, rejected, run`.

    The two datasets read nothing until they are asked for rows.
    """

    _scored: Scored

    def sides(
        self,
        *,
        player: Players | None = None,
        players_from: str | PathLike[str] | None = None,
        time_class: str | Iterable[str] | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
        sample: float | None = None,
        seed: int = 0,
    ) -> pa.Table:
        """Return a row for each side of each game, as `plyscore export --table sides` writes."""
        filters = _filters(player, players_from, time_class, since, until, sample, seed)
        return rows_in_memory(self._scored, SIDES, filters)

    def moves(
        self,
        *,
        player: Players | None = None,
        players_from: str | PathLike[str] | None = None,
        time_class: str | Iterable[str] | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
        sample: float | None = None,
        seed: int = 0,
    ) -> pa.Table:
        """Return a row for each move of each game, as `plyscore export --table moves` writes."""
        filters = _filters(player, players_from, time_class, since, until, sample, seed)
        return rows_in_memory(self._scored, MOVES, filters)


def open_scored(out: str | PathLike[str], *, allow_unfinished: bool = False) -> ScoredOutput:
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
