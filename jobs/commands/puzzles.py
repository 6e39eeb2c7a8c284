"""The `puzzles` job."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from plyscore.jobs.commands.corpus import Corpus, read_piece
from plyscore.jobs.errors import CallError, JobError, explained
from plyscore.jobs.execution.layout import Stage, Stages
from plyscore.jobs.execution.workers import Workers
from plyscore.jobs.scoring.choices import choose_model
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import parquet_bytes, parquet_table
from plyscore.jobs.views.terminal import progress, say
from plyscore.ratingnet.catalogue import ModelFile

_RATED, _REJECTED = "puzzles.parquet", "rejected-puzzles.parquet"
_MOST_ROWS_NAMED = 10


def _rating_stage(model: ModelFile, device: str) -> Stage:
    from plyscore.ratingnet.models import load_model
    from plyscore.ratingnet.puzzles.rater import PuzzleRater

    return PuzzleRater(load_model(model), device)


def rate_puzzles(
    arguments: Sequence[str], model: ModelFile, device: str, address: str | None
) -> tuple[pa.Table, pa.Table]:
    """The rows that have an `estimate`, and the bad rows, which are reported. Both are in order."""
    corpus, tables, done = Corpus.of_puzzles(arguments), [], 0
    stages = Stages(read_piece, None, partial(_rating_stage, model))
    with Workers(address) as workers, progress("puzzles") as show:
        for table in workers.stream(corpus.pieces, corpus.work(), stages, device):
            tables.append(table)
            show(done := done + len(table), None)
    rows = pa.concat_tables(tables).sort_by([("source", "ascending"), ("line_number", "ascending")])
    bad = rows.filter(rows["reason"].is_valid()).select(
        ["source", "line_number", "puzzle_id", "reason", "detail"]
    )
    for row in bad[:_MOST_ROWS_NAMED].to_pylist():
        say(
            "Skipped {source} line {line_number} ({puzzle_id}): {detail}".format(**row), stderr=True
        )
    if len(bad) == len(rows):
        raise JobError("no row is a puzzle that can be rated")
    return rows.filter(rows["reason"].is_null()), bad


def write_puzzle_ratings(
    arguments: Sequence[str], out: Location, model: str, device: str, address: str | None
) -> None:
    _, weights = choose_model(model, for_puzzles=True)
    with explained(f"write to {out}"):
        earlier = out / _RATED
        if earlier.info() and parquet_table(earlier.read()).column_names != ["puzzle_id", "rating"]:
            raise CallError(f"{out / _RATED} is not from plyscore puzzles: choose another --out")
    rated, bad = rate_puzzles(arguments, weights, device, address)
    ratings = pa.table({"puzzle_id": rated["puzzle_id"], "rating": rated["estimate"]})
    with explained(f"write to {out}", JobError):
        (out / _REJECTED).write(parquet_bytes(bad))
        (out / _RATED).write(parquet_bytes(ratings))
    say(f"Rated {len(rated):,} puzzles: {out / _RATED}")
    if len(bad):
        say(f"Skipped {len(bad):,} bad rows: {out / _REJECTED}")
