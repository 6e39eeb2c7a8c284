"""Opening the output of `plyscore score`."""

from os import PathLike, fspath
from typing import Any, NamedTuple

import pyarrow.dataset as ds

from plyscore.games import LICHESS
from plyscore.jobs.scored.reader import Run
from plyscore.jobs.scored.schema import FIRST_WITH_SCALES, REJECTED_COLUMNS, SCORED_COLUMNS
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import parquet_dataset


class ScoredOutput(NamedTuple):
    """What `plyscore score` wrote. The datasets read nothing until they are asked for rows."""

    games: ds.Dataset
    rejected: ds.Dataset
    run: dict[str, Any]  # the content of run.json


def open_scored(out: str | PathLike[str], *, allow_unfinished: bool = False) -> ScoredOutput:
    """Open a folder or URL. A run that is unfinished, or has lost a file, raises CallError."""
    run = Run.required(Location.of(fspath(out)), allow_unfinished)
    lacking = {"rating_scale": LICHESS} if run.record.format_version < FIRST_WITH_SCALES else {}
    return ScoredOutput(
        parquet_dataset([file.location for file in run.files], SCORED_COLUMNS, **lacking),
        parquet_dataset([file.location for file in run.rejected], REJECTED_COLUMNS),
        run.record.model_dump(mode="json"),
    )
