"""Scoring games in this process, with the stages that a cluster runs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from os import PathLike, fspath
from typing import Any

import pyarrow as pa

from plyscore.games.faults import DamagedFileError
from plyscore.games.parse import entries_in, parsed_tables
from plyscore.jobs.api.arguments import (
    Day,
    Device,
    Engine,
    Path,
    Paths,
    Player,
    Pool,
    TimeClass,
    public,
    warn_caller,
)
from plyscore.jobs.api.options import CheckedOptions, checked_filters
from plyscore.jobs.api.progress import ProgressBar
from plyscore.jobs.commands.score.filters import Filters
from plyscore.jobs.errors import (
    CalibrationWarning,
    CallError,
    JobError,
    JobWarning,
    RejectedGameWarning,
)
from plyscore.jobs.inputs.finding import find_inputs, holds_games, without_copies
from plyscore.jobs.inputs.splits import ReadOptions, Split, SplitReader, plan_splits
from plyscore.jobs.scored.schema import SCORED_COLUMNS, scored_and_rejected
from plyscore.jobs.scoring.stages import score_in_process
from plyscore.jobs.storage.downloads import fetching_once


@public
def score_games(
    text: str | bytes,
    *,
    engine: Engine = "standard",
    nodes: int | None = None,
    stockfish: Path | None = None,
    engines: int | None = None,
    model: Path = "default",
    maia: Path | None = None,
    calibration: Path = "default",
    device: Device = "auto",
    pool: Pool | None = None,
    scale: Pool | None = None,
    encoding: str | None = None,
) -> pa.Table:
    """Return the rows that `plyscore score` would write to `games/`, in the order of the text.

    Each rejected game gives a RejectedGameWarning.

    Args:
        text: PGN, or the bytes of a file in any supported format.
        engine: Where the scores of positions come from.
        nodes: How many nodes Stockfish searches in a usual position.
        stockfish: The Stockfish to run. By default it is found in STOCKFISH_PATH or PATH.
        engines: How many Stockfishes to run at once. By default each CPU has one, up to 8.
        model: The name of a shipped model, or a file from `plyscore train`.
        maia: The folder with Maia's files, for a large model. By default it is MAIA_PATH, or
            else they are fetched once.
        calibration: The strength scale: "default", "pawnbook", or a file from `calibrate`.
        device: Where the network runs.
        pool: Whose ratings are in the tags, for games that have no link or FIDE id to say so.
        scale: Put every estimate on this pool's scale. By default each game has its own pool's.
        encoding: How to read text that is not UTF-8. By default it is Windows-1252.
    """
    if not isinstance(text, str | bytes):
        raise TypeError(f"score_games takes text or bytes, not {type(text).__name__}")
    options = CheckedOptions.of(
        engine, nodes, stockfish, model, maia, calibration, device, pool, scale, encoding
    )
    scored, rejected = _score(_tables_in(text, options.reading), options, engines)
    _warn_of(scored, rejected, options)
    if text.strip() and not len(scored) and not rejected:
        raise CallError("the text holds no chess game. For a path, use score_files")
    return scored


@public
def score_files(
    inputs: Paths,
    *,
    engine: Engine = "standard",
    nodes: int | None = None,
    stockfish: Path | None = None,
    engines: int | None = None,
    model: Path = "default",
    maia: Path | None = None,
    calibration: Path = "default",
    device: Device = "auto",
    pool: Pool | None = None,
    scale: Pool | None = None,
    encoding: str | None = None,
    player: Player | Iterable[Player] | None = None,
    players_from: Path | None = None,
    time_class: TimeClass | Iterable[TimeClass] | None = None,
    since: Day | None = None,
    until: Day | None = None,
    sample: float | None = None,
    seed: int = 0,
    progress: bool = False,
) -> pa.Table:
    """Do as `score_games` does, for the games in files. All their rows must fit in memory.

    If every game is rejected it raises JobError, as the command fails. The parameters from `engine`
    to `encoding` are those of `score_games`.

    Args:
        inputs: A file, folder, glob or URL, or several.
        player: Score only the games of the players with these names or FIDE ids.
        players_from: A file of such names or ids.
        time_class: Score only the games of these time classes.
        since: The first day to score, in UTC.
        until: The last day to score.
        sample: Score only this share of the games.
        seed: The seed that chooses the sample.
        progress: Whether to show a progress bar on stderr.
    """
    options = CheckedOptions.of(
        engine, nodes, stockfish, model, maia, calibration, device, pool, scale, encoding
    )
    filters = checked_filters(player, players_from, time_class, since, until, sample, seed)
    listed = [inputs] if isinstance(inputs, str | PathLike) else inputs
    paths = [fspath(path) for path in listed]
    with fetching_once(), ProgressBar(progress) as bar:
        found = find_inputs(paths, partial(holds_games, encoding=encoding))
        splits = plan_splits(without_copies(found.files))
        reading = _Reading(splits, options.reading, filters, bar)
        scored, rejected = _score(reading.tables(), options, engines, reading.count_done)
    _warn_of(scored, rejected, options)

    if paths and not reading.games_read:
        raise CallError(
            "no file of the input holds a chess game. For scored output, use open_scored"
        )
    if rejected and not len(scored):
        raise JobError("every game of the input was rejected. The warnings give the reasons")
    if paths and not len(scored):
        warn_caller(f"None of the {reading.games_read:,} games passed the filters.", JobWarning)
    return scored


class _Reading:
    """Reads the games that pass the filters, and keeps the progress bar up to date."""

    def __init__(
        self, splits: Sequence[Split], options: ReadOptions, filters: Filters, bar: ProgressBar
    ) -> None:
        self._readers = [SplitReader(split, options, filters) for split in splits]
        self._all_bytes = sum(split.size for split in splits)
        self._bar = bar
        self._games_passed = 0
        self._games_done = 0

    @property
    def games_read(self) -> int:
        return sum(reader.games_read for reader in self._readers)

    def tables(self) -> Iterator[pa.Table]:
        for reader in self._readers:
            for games in reader.whole():
                self._games_passed += len(games)
                self._show()
                yield games
        self._show()

    def count_done(self, games: int) -> None:
        self._games_done += games
        self._show()

    def _show(self) -> None:
        # The bytes that are still unread are taken to be like the others.
        bytes_read = sum(reader.bytes_read for reader in self._readers)
        expected = self._games_passed * self._all_bytes // bytes_read if bytes_read else None
        self._bar.show(self._games_done, expected, "games")


def _tables_in(text: str | bytes, options: ReadOptions) -> Iterator[pa.Table]:
    try:
        entries = entries_in(text, options.encoding)
        without_source = ((entry, None, index) for index, entry in enumerate(entries))
        yield from parsed_tables(without_source, options.pool)
    except DamagedFileError as error:
        raise JobError(f"the text is damaged: {error}") from error


def _score(
    tables: Iterable[pa.Table],
    options: CheckedOptions,
    engines: int | None,
    count_done: Callable[[int], None] | None = None,
) -> tuple[pa.Table, list[dict[str, Any]]]:
    """Return the scored games, and the rows of the rejected ones without their text."""
    scored_tables = [SCORED_COLUMNS.empty_table()]
    rejected_rows = []
    for games in score_in_process(tables, options.scoring, options.device, engines):
        scored, rejected = scored_and_rejected(games)
        scored_tables.append(scored)
        rejected_rows += rejected.drop_columns("text").to_pylist()
        if count_done:
            count_done(len(games))
    return pa.concat_tables(scored_tables).combine_chunks(), rejected_rows


def _warn_of(scored: pa.Table, rejected: list[dict[str, Any]], options: CheckedOptions) -> None:
    for game in rejected:
        if game["source"]:
            name = f"source_index {game['source_index']} of {game['source']}"
        else:
            name = f"game {game['source_index'] + 1}"
        warn_caller(f"{name} is left out ({game['reason']}): {game['detail']}", RejectedGameWarning)
    pools = scored["pool"].unique().to_pylist()
    for message in options.scoring.pool_warnings(pools):
        warn_caller(message, CalibrationWarning)
