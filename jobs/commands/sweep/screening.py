"""The first stage of a sweep: everyone, from the scored output."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import numbered
from plyscore.jobs.commands.grouping import PlayerGroups
from plyscore.jobs.commands.samples import in_pool, sample_of
from plyscore.jobs.execution.workers import Mapper
from plyscore.jobs.scored.reader import Scored, ScoredFile
from plyscore.jobs.scored.schema import SCORED_COLUMNS
from plyscore.jobs.storage.results import Results
from plyscore.jobs.storage.scratch import Scratch
from plyscore.jobs.storage.tables import parquet_bytes, parquet_table
from plyscore.strength.calibration.sampling import Design
from plyscore.strength.fairplay.baseline import Baseline, NormsUsed
from plyscore.strength.fairplay.reference import fit_reference
from plyscore.strength.fairplay.table import READ_COLUMNS, screen, swept_sides

PLAYER_GAMES = "player_games/"
LEAST_POPULATION = 100  # players; among fewer, a few cheats would pass for the norm
_LEAST_POPULATION_SIDES = 1_000
_POPULATION = Design(per_stratum=1_000)


def _sides(_run: int, games: pa.Table) -> pa.Table:
    return swept_sides(games)


def _part(group: int) -> str:
    return f"{PLAYER_GAMES}part-{group:06}.parquet"


def _screen_group(
    groups: PlayerGroups, baseline: Baseline, results: Results, group: int
) -> tuple[pa.Table, NormsUsed]:
    players, games, norms_used = screen(groups.read(group), baseline)
    results.write(_part(group), parquet_bytes(games))
    return players.append_column("group", pa.repeat(group, len(players))), norms_used


def _games_of(results: Results, names: pa.Array, group: int) -> pa.Table:
    games = parquet_table((results.root / _part(group)).read())
    return games.filter(pc.is_in(games["player"], names))


def _games_among(game_ids: pa.Array, part: ScoredFile) -> list[pa.Table]:
    return part.games_among(game_ids)


@dataclass(frozen=True)
class Screening:
    scored: Scored
    results: Results
    mapper: Mapper

    def run(self, baseline: Baseline, scratch: Scratch) -> tuple[pa.Table, NormsUsed]:
        """Writes the players' games. Returns the players, and the norms that were used."""
        groups = PlayerGroups.make(self.scored, READ_COLUMNS, _sides, scratch, self.mapper)
        sample = sample_of(groups, _POPULATION, self.mapper)
        for pool in sample["pool"].unique().to_pylist():
            crowd = in_pool(sample, pool)
            is_enough = len(crowd["player_id"].unique()) >= LEAST_POPULATION
            if (
                is_enough
                and len(crowd) >= _LEAST_POPULATION_SIDES
                and (reference := fit_reference(crowd, ""))
            ):
                baseline = baseline.with_population(pool, reference)
        self.results.clear()
        screened = partial(_screen_group, groups, baseline, self.results)
        tables, used = zip(*self.mapper(screened, range(groups.count)), strict=True)
        return pa.concat_tables(tables), sum(used, NormsUsed())

    def games_of(self, players: pa.Table) -> list[pa.Table]:
        """Each one's rows of `player_games`, in order of play."""
        read = partial(_games_of, self.results, players["player"].combine_chunks())
        parts = list(self.mapper(read, players["group"].unique().to_pylist()))
        games = pa.concat_tables(parts) if parts else None
        return [_rows_of(games, player) for player in players.to_pylist()]

    def scored_games(self, game_ids: list[str]) -> pa.Table:
        """One row for each."""
        read = partial(_games_among, pa.array(game_ids, pa.string()))
        parts = self.mapper(read, self.scored.files if game_ids else [])
        games = pa.concat_tables(
            [SCORED_COLUMNS.empty_table(), *(t for part in parts for t in part)]
        )
        games = games.sort_by([("source", "ascending"), ("source_index", "ascending")])
        return games.take(np.unique(numbered(games["game_id"]), return_index=True)[1])


def _rows_of(table: pa.Table, player: dict[str, object]) -> pa.Table:
    in_class = pc.is_in(table["time_class"], pa.array([player["time_class"]], pa.string()))
    return table.filter(pc.and_(pc.equal(table["player"], player["player"]), in_class))
