"""The `puzzles` job: rate the rows of puzzle files, and set the bad rows aside."""

import logging
from collections.abc import Iterator, Sequence

import pyarrow as pa

from plyscore.jobs.commands.corpus import Corpus, Reader
from plyscore.jobs.errors import JobError
from plyscore.jobs.execution.executors import Executors
from plyscore.jobs.execution.layout import BYTES_PER_GAME, Workload
from plyscore.jobs.execution.pipeline import Pipeline, Shard, table_of, unlabelled
from plyscore.jobs.scoring.choices import ChosenModel
from plyscore.jobs.scoring.stages import network_stage
from plyscore.jobs.storage.file_names import RATED_PUZZLES_FILE, REJECTED_PUZZLES_FILE
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.ownership import owned_output
from plyscore.jobs.storage.provenance import Provenance
from plyscore.jobs.views.terminal import emit, progress, say
from plyscore.ratingnet.catalogue import PUZZLES, ModelFile

logger = logging.getLogger(__name__)

_FILES = (RATED_PUZZLES_FILE, REJECTED_PUZZLES_FILE)
_REJECTED_COLUMNS = ["source", "line_number", "puzzle_id", "reason", "detail"]
_MOST_ROWS_NAMED = 10
_BYTES_PER_PUZZLE = 150


def _shards(read: Reader) -> Iterator[Shard[None]]:
    return unlabelled(read())


def _run_network(corpus: Corpus, model: ModelFile, device: str, address: str | None) -> pa.Table:
    """Return every row of the input, in its order, with an `estimate` or a `reason`."""
    stage = network_stage(ChosenModel(PUZZLES, model))
    pipeline = Pipeline(_shards, [stage], table_of)
    # A puzzle costs about as much as a game, though its row is far shorter.
    puzzles = corpus.text_bytes() // _BYTES_PER_PUZZLE
    workload = Workload(len(corpus.readers), puzzles * BYTES_PER_GAME)
    tables = []
    rows_done = 0
    with Executors(address) as executors, progress("puzzles") as show_progress:
        executor = executors.for_workload(workload)
        for table in executor.run(pipeline, corpus.readers, workload, device):
            tables.append(table)
            rows_done += len(table)
            show_progress(rows_done, None)
    return pa.concat_tables(tables).sort_by([("source", "ascending"), ("line_number", "ascending")])


def rate_puzzles(
    corpus: Corpus, model: ModelFile, device: str, address: str | None
) -> tuple[pa.Table, pa.Table]:
    """Return the rows that got an `estimate` and the bad rows, both in the order of the input."""
    rows = _run_network(corpus, model, device, address)
    rated = rows.filter(rows["reason"].is_null())
    rejected = rows.filter(rows["reason"].is_valid()).select(_REJECTED_COLUMNS)
    for row in rejected[:_MOST_ROWS_NAMED].to_pylist():
        logger.warning("Skipped %(source)s line %(line_number)d (%(puzzle_id)s): %(detail)s", row)
    if not len(rated):
        raise JobError("no row of the input is a puzzle that can be rated")
    return rated, rejected


def write_puzzle_ratings(
    arguments: Sequence[str], root: Location, model: str, device: str, address: str | None
) -> None:
    """Rate the puzzles in some files, write the results under `root`, and say what was done."""
    chosen = ChosenModel.find(model).checked(for_puzzles=True)
    corpus = Corpus.of_puzzles(arguments)
    with owned_output(root, "puzzles") as out:
        out.check_free(_FILES)
        rated, rejected = rate_puzzles(corpus, chosen.file, device, address)
        ratings = pa.table({"puzzle_id": rated["puzzle_id"], "rating": rated["estimate"]})
        out.provenance = Provenance.of(models=[chosen.record()])
        out.write_parquet(REJECTED_PUZZLES_FILE, [rejected])
        out.write_parquet(RATED_PUZZLES_FILE, [ratings])
        summary = {"model": chosen.record(), "rated": len(rated), "rejected": len(rejected)}
        out.record(_FILES, **summary)
        out.discard_unrecorded()

    was_shown_as_json = emit("summary", out=str(root), **summary)
    if not was_shown_as_json:
        say(f"Rated {len(rated):,} puzzles: {root / RATED_PUZZLES_FILE}")
        if len(rejected):
            say(f"Skipped {len(rejected):,} bad rows: {root / REJECTED_PUZZLES_FILE}")
