"""The first stage of a sweep, which judges everyone from the scored output."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.jobs.commands.grouping import PLACE_COLUMNS, PlayerGroup, group_by_player
from plyscore.jobs.commands.samples import in_pool, sample_of
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.storage.ownership import OutputFolder, ReservedFile
from plyscore.jobs.storage.records import part_name
from plyscore.jobs.storage.tables import parquet_bytes
from plyscore.strength.calibration.sampling import SampleDesign
from plyscore.strength.fairplay.baseline import Baseline, NormsUsed
from plyscore.strength.fairplay.reference import fit_reference
from plyscore.strength.fairplay.table import READ_COLUMNS, Screened, ranked, screen, swept_sides

PLAYER_GAMES = "player_games"
LEAST_POPULATION = 100  # players; among fewer, a few cheats would look normal
_LEAST_POPULATION_SIDES = 1_000
_POPULATION = SampleDesign(per_stratum=1_000)


class Screening(NamedTuple):
    players: pa.Table  # everyone, in the order of their ranks
    leaders_games: pa.Table  # the top players' rows of `player_games`, with PLACE_COLUMNS
    norms_used: NormsUsed
    files: list[str]  # the files of `player_games`


def _sides(_run: int, games: pa.Table) -> pa.Table:
    return swept_sides(games, carried=PLACE_COLUMNS)


def _games_of(players: pa.Table, games: pa.Table) -> pa.Table:
    return games.filter(pc.is_in(games["player"], players["player"].combine_chunks()))


def _screen_group(
    baseline: Baseline, leaders: int, task: tuple[PlayerGroup, ReservedFile]
) -> Screened:
    """Write the group's games, and return only those of its own top players."""
    group, file = task
    players, games, norms_used = screen(group.read(), baseline, carried=PLACE_COLUMNS)
    file.write(parquet_bytes(games.drop_columns(list(PLACE_COLUMNS))))
    return Screened(players, _games_of(ranked(players)[0][:leaders], games), norms_used)


def _with_population(
    baseline: Baseline, groups: Sequence[PlayerGroup], executor: Executor
) -> Baseline:
    """Where no reference fits a pool, make one from its swept players if there are enough."""
    sample = sample_of(groups, _POPULATION, executor)
    for pool in sample["pool"].unique().to_pylist():
        sides = in_pool(sample, pool)
        has_players = len(sides["player_id"].unique()) >= LEAST_POPULATION
        is_enough = has_players and len(sides) >= _LEAST_POPULATION_SIDES
        if is_enough and (reference := fit_reference(sides, "")):
            baseline = baseline.with_population(pool, reference)
    return baseline


def screen_everyone(
    scored: Scored, baseline: Baseline, leaders: int, out: OutputFolder, executor: Executor
) -> Screening:
    """Write `player_games`, and keep the games of the first `leaders` players for what follows."""
    folder = out.work_folder("sweep", scored.digest(PLACE_COLUMNS))
    groups = group_by_player(scored, READ_COLUMNS, _sides, folder, executor)
    baseline = _with_population(baseline, groups, executor)
    out.discard_unrecorded()
    parts = [part_name(PLAYER_GAMES, group.number) for group in groups]
    tasks = list(zip(groups, out.reserve(parts), strict=True))
    everyone, norms_used = list[pa.Table](), NormsUsed()
    best, games = list[pa.Table](), list[pa.Table]()
    for group in executor.map(partial(_screen_group, baseline, leaders), tasks):
        everyone.append(group.players)
        norms_used += group.norms_used
        top = ranked(pa.concat_tables([*best, group.players]))[0][:leaders]
        best = [top.select(group.players.column_names)]
        games = [_games_of(top, pa.concat_tables([*games, group.games]))]
    return Screening(ranked(pa.concat_tables(everyone))[0], games[0], norms_used, parts)
