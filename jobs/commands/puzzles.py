"""The `puzzles` job."""

import logging
from collections.abc import Iterator, Sequence

import pyarrow as pa

from plyscore.jobs.commands.corpus import Corpus, Reader
from plyscore.jobs.errors import JobError
from plyscore.jobs.execution.executors import Executors
from plyscore.jobs.execution.pipeline import Pipeline, Shard, table_of, unlabelled
from plyscore.jobs.scoring.choices import ChosenModel
from plyscore.jobs.scoring.stages import network_stage
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.ownership import owned_output
from plyscore.jobs.storage.provenance import Provenance
from plyscore.jobs.views.terminal import emit, progress, say
from plyscore.ratingnet.catalogue import PUZZLES, ModelFile

logger = logging.getLogger(__name__)

_FILES = _RATED, _REJECTED = "puzzles.parquet", "rejected-puzzles.parquet"
_MOST_ROWS_NAMED = 10


def _shards(read: Reader) -> Iterator[Shard[None]]:
    return unlabelled(read())


def rate_puzzles(
    corpus: Corpus, model: ModelFile, device: str, address: str | None
) -> tuple[pa.Table, pa.Table]:
    """Return the rows that got an `estimate` and the bad rows, both in the order of the input."""
    stage = network_stage(ChosenModel(PUZZLES, model))
    pipeline = Pipeline(_shards, [stage], table_of)
    tables, done, workload = [], 0, corpus.workload()
    with Executors(address) as executors, progress("puzzles") as show:
        for table in executors.for_workload(workload).run(
            pipeline, corpus.readers, workload, device
        ):
            tables.append(table)
            show(done := done + len(table), None)
    rows = pa.concat_tables(tables).sort_by([("source", "ascending"), ("line_number", "ascending")])
    bad = rows.filter(rows["reason"].is_valid())
    bad = bad.select(["source", "line_number", "puzzle_id", "reason", "detail"])
    for row in bad[:_MOST_ROWS_NAMED].to_pylist():
        logger.warning("Skipped %(source)s line %(line_number)d (%(puzzle_id)s): %(detail)s", row)
    if len(bad) == len(rows):
        raise JobError("no row of the input is a puzzle that can be rated")
    return rows.filter(rows["reason"].is_null()), bad


def write_puzzle_ratings(
    arguments: Sequence[str], root: Location, model: str, device: str, address: str | None
) -> None:
    chosen, corpus = ChosenModel.find(model).checked(for_puzzles=True), Corpus.of_puzzles(arguments)
    with owned_output(root, "puzzles") as out:
        out.check_free(_FILES)
        rated, bad = rate_puzzles(corpus, chosen.file, device, address)
        ratings = pa.table({"puzzle_id": rated["puzzle_id"], "rating": rated["estimate"]})
        out.provenance = Provenance.of(models=[chosen.record()])
        out.write_parquet(_REJECTED, [bad])
        out.write_parquet(_RATED, [ratings])
        summary = {"model": chosen.record(), "rated": len(rated), "rejected": len(bad)}
        out.record(_FILES, **summary)
        out.discard_unrecorded()
    if not emit("summary", out=str(root), **summary):
        say(f"Rated {len(rated):,} puzzles: {root / _RATED}")
        if len(bad):
            say(f"Skipped {len(bad):,} bad rows: {root / _REJECTED}")
