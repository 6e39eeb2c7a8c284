"""Scoring games in this process, with the stages that a cluster runs."""

import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from os import PathLike, fspath
from typing import Literal, NamedTuple, Self, TypedDict, Unpack

import pyarrow as pa

from plyscore.games import POOLS
from plyscore.games.faults import DamagedFileError
from plyscore.games.parse import entries_in, parsed_tables
from plyscore.jobs.compiling import compile_once
from plyscore.jobs.errors import CalibrationWarning, CallError, JobError, RejectedGameWarning
from plyscore.jobs.execution.layout import DEVICES
from plyscore.jobs.inputs.finding import find_inputs, holds_games, without_copies
from plyscore.jobs.inputs.option_files import check_encoding
from plyscore.jobs.inputs.splits import ReadOptions, plan_splits, read_whole
from plyscore.jobs.scored.schema import (
    SCORED_COLUMNS,
    scored_and_rejected,
)
from plyscore.jobs.scoring.choices import Scoring
from plyscore.jobs.scoring.stages import score_in_process
from plyscore.jobs.storage.downloads import fetching_once

Path = str | PathLike[str]


class Options(TypedDict, total=False):
    """The options that the scoring functions share with `plyscore score`."""

    engine: Literal["standard", "quick", "deep", "embedded", "off"]
    nodes: int | None
    model: Path
    calibration: Path
    device: Literal["auto", "cpu", "cuda"]
    stockfish: Path | None
    pool: Literal["lichess", "chesscom", "fide"] | None
    scale: Literal["lichess", "chesscom", "fide"] | None
    encoding: str | None


class CheckedOptions(NamedTuple):
    scoring: Scoring
    device: str
    reading: ReadOptions

    @classmethod
    def of(
        cls,
        engine: str = "standard",
        nodes: int | None = None,
        model: Path = "default",
        calibration: Path = "default",
        device: str = "auto",
        stockfish: Path | None = None,
        pool: str | None = None,
        scale: str | None = None,
        encoding: str | None = None,
    ) -> Self:
        """Call this from the user's function itself, so that a warning names the user's line."""
        for option, name in {"pool": pool, "scale": scale}.items():
            if name and name not in POOLS:
                raise CallError(f"{option} {name!r} is not one of {', '.join(POOLS)}")
        if device not in DEVICES:
            raise CallError(f"device {device!r} is not one of {', '.join(DEVICES)}")
        check_encoding(encoding)
        program = fspath(stockfish) if stockfish else None
        scoring = Scoring.of(engine, nodes, fspath(model), fspath(calibration), program).on_scale(
            scale
        )
        if scoring.engine_warning:
            warnings.warn(scoring.engine_warning, CalibrationWarning, stacklevel=3)
        compile_once()
        return cls(scoring, device, ReadOptions(pool, encoding))


def score_games(
    text: str | bytes, *, engines: int | None = None, **options: Unpack[Options]
) -> pa.Table:
    """Return the rows that `plyscore score` would write to `games/`, in the order of the text.

    `text` is PGN, or the bytes of a file in any supported format. `engines` is how many Stockfishes
    to run at once. Each rejected game gives a RejectedGameWarning.
    """
    if not isinstance(text, str | bytes):
        raise TypeError(f"score_games takes text or bytes, not {type(text).__name__}")
    checked = CheckedOptions.of(**options)
    scored, rejected = _score(_tables_in(text, checked.reading), checked, engines)
    if text.strip() and not len(scored) and not rejected:
        raise CallError("the text holds no chess game. For a path, use score_files")
    return scored


def score_files(
    inputs: Path | Iterable[Path], *, engines: int | None = None, **options: Unpack[Options]
) -> pa.Table:
    """Do as `score_games` does, for files, folders, globs or URLs. All rows must fit in memory.

    If every game is rejected it raises JobError, as the command fails.
    """
    checked = CheckedOptions.of(**options)
    paths = [fspath(path) for path in ([inputs] if isinstance(inputs, str | PathLike) else inputs)]
    with fetching_once():
        found = find_inputs(paths, partial(holds_games, encoding=checked.reading.encoding))
        splits = plan_splits(without_copies(found.files))
        tables = (table for split in splits for table in read_whole(split, checked.reading))
        scored, rejected = _score(tables, checked, engines)
    if paths and not len(scored) and not rejected:
        raise CallError(
            "no file of the input holds a chess game. For scored output, use open_scored"
        )
    if rejected and not len(scored):
        raise JobError("every game of the input was rejected. The warnings give the reasons")
    return scored


def _tables_in(text: str | bytes, options: ReadOptions) -> Iterator[pa.Table]:
    try:
        entries = enumerate(entries_in(text, options.encoding))
        yield from parsed_tables(((entry, None, index) for index, entry in entries), options.pool)
    except DamagedFileError as error:
        raise JobError(f"the text is damaged: {error}") from error


def _score(
    tables: Iterable[pa.Table], options: CheckedOptions, engines: int | None
) -> tuple[pa.Table, int]:
    """Return the scored games and the number of rejected ones, and warn the user's caller."""
    kept, left_out = [SCORED_COLUMNS.empty_table()], []
    for games in score_in_process(tables, options.scoring, options.device, engines):
        scored, rejected = scored_and_rejected(games)
        kept.append(scored)
        left_out += rejected.drop_columns("text").to_pylist()
    for game in left_out:
        source, index = game["source"], game["source_index"]
        name = f"source_index {index} of {source}" if source else f"game {index + 1}"
        message = f"{name} is left out ({game['reason']}): {game['detail']}"
        warnings.warn(message, RejectedGameWarning, stacklevel=3)
    scored = pa.concat_tables(kept).combine_chunks()
    for message in options.scoring.pool_warnings(scored["pool"].unique().to_pylist()):
        warnings.warn(message, CalibrationWarning, stacklevel=3)
    return scored, len(left_out)
