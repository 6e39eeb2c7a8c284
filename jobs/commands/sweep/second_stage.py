"""The second stage of a sweep, which analyses the top players' games again with several lines."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import with_columns
from plyscore.games.people import player_ids
from plyscore.games.schema import REJECTION_COLUMNS
from plyscore.jobs.commands.sweep.cases import Case, PlayerKey, keys_of
from plyscore.jobs.execution.executors import Executors
from plyscore.jobs.execution.layout import Workload
from plyscore.jobs.execution.pipeline import Pipeline, Shard, engine_and_other_stages
from plyscore.jobs.scoring.choices import Scoring
from plyscore.jobs.scoring.stages import scoring_stages
from plyscore.jobs.storage.fingerprints import digest
from plyscore.jobs.storage.locations import Location, read_all
from plyscore.jobs.storage.ownership import OutputFolder
from plyscore.jobs.storage.tables import ipc_bytes, ipc_table
from plyscore.jobs.views.terminal import progress
from plyscore.strength.calibration.versions import Setting
from plyscore.strength.fairplay.baseline import Baseline
from plyscore.strength.fairplay.table import Screened, screen, swept_sides

_GAMES_PER_SPLIT = 256
_PGN_BYTES_PER_PLY = 6  # of PGN, since a Workload is measured in bytes of input


class SecondStage(NamedTuple):
    engine: Setting
    games: pa.Table  # as `score` would give them
    screened: Screened


def _shards(games: Sequence[tuple[Location, bytes]]) -> Iterator[Shard[Location]]:
    return (
        Shard(with_columns(ipc_table(data), {}, REJECTION_COLUMNS), file) for file, data in games
    )


def _save(shard: Shard[Location]) -> None:
    shard.label.write(ipc_bytes(shard.table))


def _analysed_again(
    games: pa.Table, scoring: Scoring, out: OutputFolder, executors: Executors
) -> pa.Table:
    """Analyse the games, and leave out any that the engine fails on.

    Each is kept under OUT/_work as it is done, for a stopped or a wider sweep.
    """
    folder = out.work_folder("deep", digest(scoring.record()))
    files, done = [folder / digest(game) for game in games.to_pylist()], folder.files()
    if rows := [row for row, file in enumerate(files) if file not in done]:
        left = [(files[row], bytes(ipc_bytes(games.take([row])))) for row in rows]
        splits = [left[at : at + _GAMES_PER_SPLIT] for at in range(0, len(left), _GAMES_PER_SPLIT)]
        size = _PGN_BYTES_PER_PLY * pc.sum(games["plies"].take(rows)).as_py()
        workload = Workload(len(splits), size, scoring.nodes)
        # The network's ratings stay those of the first stage, which its reference was made with.
        pipeline = Pipeline(_shards, engine_and_other_stages(scoring_stages(scoring))[0], _save)
        saved = executors.for_workload(workload).run(pipeline, splits, workload, "cpu")
        with progress("games analysed again", earlier := len(files) - len(left)) as show:
            for count, _ in enumerate(saved, earlier + 1):
                show(count, len(files))
    again = pa.concat_tables(map(ipc_table, read_all(files))).combine_chunks()
    return again.filter(again["reason"].is_null()).select(games.column_names).cast(games.schema)


def _side_keys(sides: pa.Table) -> list[tuple[str, str]]:
    return list(zip(sides["game_id"].to_pylist(), sides["colour"].to_pylist(), strict=True))


def _folded_keys(players: pa.Table) -> list[PlayerKey]:
    return keys_of(with_columns(players, {"player": player_ids(players["player"])}))


def _screened_again(
    top: pa.Table, wanted: pa.Table, games: pa.Table, baseline: Baseline
) -> Screened:
    """Judge the `wanted` sides of the games. The result has a row for each top player, in order."""
    sides, keys = swept_sides(games), set(_side_keys(wanted))
    sides = sides.filter(np.array([key in keys for key in _side_keys(sides)], bool))
    again = screen(with_columns(sides, {"run": np.zeros(len(sides), np.int32)}), baseline)
    places = {key: at for at, key in enumerate(_folded_keys(again.players))}
    rows = pa.array([places.get(key) for key in _folded_keys(top)], pa.int64())
    return again._replace(players=again.players.take(rows))


def second_stage(
    top: pa.Table,
    cases: dict[PlayerKey, Case],
    games: pa.Table,
    scoring: Scoring,
    baseline: Baseline,
    out: OutputFolder,
    executors: Executors,
) -> SecondStage:
    """Judge the `top` players again. `games` has the scored rows of their cases."""
    wanted = pa.concat_tables(cases[key].latest for key in keys_of(top))
    games = games.filter(pc.is_in(games["game_id"], wanted["game_id"].combine_chunks()))
    games = _analysed_again(games, scoring, out, executors)
    return SecondStage(scoring.setting, games, _screened_again(top, wanted, games, baseline))
