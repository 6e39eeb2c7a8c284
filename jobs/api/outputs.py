"""Opening what `plyscore score` wrote."""

from os import fspath
from typing import Any, NamedTuple

import pyarrow.dataset as ds

from plyscore.jobs.api.options import Path
from plyscore.jobs.scored.reader import Run
from plyscore.jobs.scored.schema import REJECTED_COLUMNS, SCORED_COLUMNS
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import parquet_dataset


class ScoredOutput(NamedTuple):
    """The datasets read nothing until they are asked for rows."""

    games: ds.Dataset
    rejected: ds.Dataset
    run: dict[str, Any]  # run.json


def open_scored(out: Path, *, allow_unfinished: bool = False) -> ScoredOutput:
    """`out` is a folder or URL. A run that is unfinished or has lost a file raises CallError."""
    run = Run.required(Location.of(fspath(out)), allow_unfinished)
    return ScoredOutput(
        parquet_dataset([file.location for file in run.files], SCORED_COLUMNS),
        parquet_dataset([file.location for file in run.rejected], REJECTED_COLUMNS),
        run.record.model_dump(mode="json"),
    )
