"""Analysing chosen games of a sweep with Stockfish, and judging their players again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import in_slices, numbered, with_columns
from plyscore.games.schema import REJECTION_COLUMNS
from plyscore.jobs.commands.census import Census
from plyscore.jobs.commands.grouping import PLACE_COLUMNS
from plyscore.jobs.commands.sweep.cases import fetch_games
from plyscore.jobs.execution.executors import Executors
from plyscore.jobs.execution.layout import Workload
from plyscore.jobs.execution.pipeline import Pipeline, Shard, engine_and_other_stages
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.scoring.choices import Scoring
from plyscore.jobs.scoring.stages import scoring_stages
from plyscore.jobs.storage.fingerprints import digest
from plyscore.jobs.storage.locations import Location, read_all
from plyscore.jobs.storage.ownership import OutputFolder
from plyscore.jobs.storage.tables import ipc_bytes, ipc_table
from plyscore.jobs.views.terminal import emit, progress, warn
from plyscore.strength.calibration.versions import Setting
from plyscore.strength.fairplay.table import Fields, Screened, swept_sides

_GAMES_PER_SPLIT, _GAMES_IN_MEMORY = 256, 50_000
_PGN_BYTES_PER_PLY = 6  # of PGN, since a Workload is measured in bytes of input
_GAME_SECONDS_PER_NODE = 2.7e-4  # on the machine of the manual's timings


class EngineStage(NamedTuple):
    """What Stockfish showed about some players."""

    engine: Setting
    games: int  # that were analysed
    fields: Fields
    screened: Screened


def count_games(sides: pa.Table) -> int:
    return len(sides["game_id"].unique())


def _shards(games: Sequence[tuple[Location, bytes]]) -> Iterator[Shard[Location]]:
    return (
        Shard(with_columns(ipc_table(data), {}, REJECTION_COLUMNS), file) for file, data in games
    )


def _save(shard: Shard[Location]) -> None:
    shard.label.write(ipc_bytes(shard.table))


def _side_keys(sides: pa.Table) -> pa.Array:
    return pc.binary_join_element_wise(sides["game_id"], sides["colour"], "\n").combine_chunks()


@dataclass(frozen=True)
class Analysis:
    """Each game is kept under OUT/_work as it is done, for a stopped or a wider sweep."""

    scoring: Scoring
    scored: Scored
    census: Census
    out: OutputFolder
    executors: Executors

    def announce(self, games: int) -> None:
        """Say what analysing so many games will cost."""
        minutes, engine = (
            games * self.scoring.nodes * _GAME_SECONDS_PER_NODE / 60,
            self.scoring.setting,
        )
        cost = (
            f"{minutes / 60:,.0f} core-hours"
            if minutes > 180
            else f"{max(minutes, 0.1):.1f} core-minutes"
        )
        if not emit("cost", games=games, engine=engine.model_dump(), core_hours=minutes / 60):
            warn(f"Analysing up to {games:,} games with {engine}. That takes about {cost}.")

    def games(self, sides: pa.Table) -> pa.Table:
        """Return the games of these sides as analysed, without any that the engine fails on."""
        games = fetch_games([sides], self.scored, self.executors.for_scored_bytes(self.scored.size))
        folder = self.out.work_folder("deep", digest(self.scoring.record()))
        files, done = [folder / digest(game) for game in games.to_pylist()], folder.files()
        if rows := [row for row, file in enumerate(files) if file not in done]:
            self._analyse(games.take(rows), [files[row] for row in rows])
        if not files:
            return games
        again = pa.concat_tables(map(ipc_table, read_all(files))).combine_chunks()
        return again.filter(again["reason"].is_null()).select(games.column_names).cast(games.schema)

    def _analyse(self, games: pa.Table, files: Sequence[Location]) -> None:
        left = [(file, bytes(ipc_bytes(games.take([row])))) for row, file in enumerate(files)]
        splits = [left[at : at + _GAMES_PER_SPLIT] for at in range(0, len(left), _GAMES_PER_SPLIT)]
        size = _PGN_BYTES_PER_PLY * pc.sum(games["plies"]).as_py()
        workload = Workload(len(splits), size, self.scoring.nodes)
        # The network's ratings stay those of the first stage, which its reference was made with.
        pipeline = Pipeline(
            _shards, engine_and_other_stages(scoring_stages(self.scoring))[0], _save
        )
        saved = self.executors.for_workload(workload).run(pipeline, splits, workload, "cpu")
        with progress("games analysed") as show:
            for count, _ in enumerate(saved, 1):
                show(count, len(files))

    def sides(self, wanted: pa.Table, with_opponents: bool = False) -> pa.Table:
        """Return these sides with their measures from this analysis, and with PLACE_COLUMNS."""
        places = wanted.take(np.unique(numbered(wanted["game_id"]), return_index=True)[1])
        parts = []
        for some in list(in_slices(places, _GAMES_IN_MEMORY)) or [places]:
            sides = swept_sides(self.census.identified(self.games(some)))
            rows = pc.index_in(sides["game_id"], some["game_id"].combine_chunks())
            parts.append(with_columns(sides, some.select(PLACE_COLUMNS).take(rows)))
        sides = with_columns(
            joined := pa.concat_tables(parts), {"run": np.zeros(len(joined), np.int32)}
        )
        rows = pc.index_in(_side_keys(sides), _side_keys(wanted))
        names = pc.coalesce(wanted["player"].take(rows), sides["player"])
        sides = with_columns(sides, {"player": names})
        return sides if with_opponents else sides.filter(rows.is_valid())
