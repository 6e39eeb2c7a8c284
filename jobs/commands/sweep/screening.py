"""The first stage of a sweep, which judges everyone, or those named, from the scored output."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.people import has_game_of
from plyscore.jobs.commands.census import Census
from plyscore.jobs.commands.grouping import PLACE_COLUMNS, PlayerGroup
from plyscore.jobs.commands.samples import in_pool, sample_of
from plyscore.jobs.commands.sweep.player_list import PlayerList, store_players
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.ownership import OutputFolder, ReservedFile
from plyscore.jobs.storage.records import part_name
from plyscore.jobs.storage.tables import parquet_bytes
from plyscore.strength.calibration.sampling import SampleDesign
from plyscore.strength.fairplay.baseline import Baseline, NormsUsed
from plyscore.strength.fairplay.measures import MEASURE_COLUMNS
from plyscore.strength.fairplay.move_model import move_model
from plyscore.strength.fairplay.ranking import places_in, ranked
from plyscore.strength.fairplay.reference import fit_reference
from plyscore.strength.fairplay.table import (
    READ_COLUMNS,
    Fields,
    Screened,
    fit_fields,
    screen,
    swept_sides,
    with_unsettled,
)
from plyscore.strength.sides import is_of

PLAYER_GAMES = "player_games"
LEAST_POPULATION = 100  # players; among fewer, a few cheats would look normal
_LEAST_POPULATION_SIDES = 1_000
_POPULATION = SampleDesign(per_stratum=1_000)
_GAMES_FOR_THE_FIELD = 20_000  # besides those of the named players


class Screening(NamedTuple):
    players: PlayerList
    leaders_games: pa.Table  # the top players' rows of `player_games`, with PLACE_COLUMNS
    sample: pa.Table  # of the sides that show the field
    baseline: Baseline
    fields: Fields
    norms_used: NormsUsed
    files: list[str]  # the files of `player_games`
    repeats: int


def of_others(sides: pa.Table, named: Sequence[str]) -> pa.Table:
    return sides.filter(~is_of(sides, named)) if named else sides


def most_suspect(players: pa.Table, count: int) -> pa.Table:
    """Return the players whom triage should look at first."""
    has_verdict = players.append_column("has_verdict", players["not_judged"].is_null())
    order = [("has_verdict", "descending"), ("suspicion", "descending"), ("player_id", "ascending")]
    return players.take(pc.sort_indices(has_verdict, order)[:count])


def _sides(named: Sequence[str], step: int, _run: int, games: pa.Table) -> pa.Table:
    if step > 1:
        has_named = has_game_of(games, named)
        games = games.filter(has_named | (games["scored_row"].to_numpy() % step == 0))
    return swept_sides(games, carried=PLACE_COLUMNS)


def _settled(named: Sequence[str], sides: pa.Table) -> pa.Table:
    sides = with_unsettled(of_others(sides, named))
    return sides.filter(pc.invert(sides["unsettled"]))


def _leaders(players: pa.Table, games: pa.Table, count: int) -> tuple[pa.Table, pa.Table]:
    """Return the players who are first by rank or by suspicion, and their games."""
    first = ranked(players)[0][:count].select(players.column_names)
    both = pa.concat_tables([first, most_suspect(players, count)])
    top = players.filter(places_in(both, players).is_valid())
    return top, games.filter(places_in(top, games).is_valid())


def _screen_group(
    baseline: Baseline,
    fields: Fields,
    named: Sequence[str],
    leaders: int,
    task: tuple[PlayerGroup, ReservedFile, Location],
) -> Screened:
    """Write the group's games and store its players. Return only those at its own top."""
    group, games_file, players_file = task
    sides = group.read()
    sides = sides.filter(is_of(sides, named)) if named else sides
    players, games, norms_used = screen(with_unsettled(sides), baseline, fields, PLACE_COLUMNS)
    games_file.write(parquet_bytes(games.drop_columns(["player_id", *PLACE_COLUMNS])))
    store_players(players, players_file)
    if not named:
        players, games = _leaders(players, games, leaders)
    return Screened(players, games, norms_used)


def _with_population(baseline: Baseline, sample: pa.Table) -> Baseline:
    """Where no reference fits a pool, make one from its swept players if there are enough."""
    for pool in sample["pool"].unique().to_pylist():
        sides = in_pool(sample, pool)
        has_players = len(sides["player_id"].unique()) >= LEAST_POPULATION
        is_enough = has_players and len(sides) >= _LEAST_POPULATION_SIDES
        if is_enough and (reference := fit_reference(sides, baseline.model)):
            baseline = baseline.with_population(pool, reference)
    return baseline


def screen_everyone(
    scored: Scored,
    baseline: Baseline,
    census: Census,
    among: int,
    leaders: int,
    out: OutputFolder,
    executor: Executor,
) -> Screening:
    """Write `player_games`, and keep the games of the first `leaders` players for what follows."""
    named = census.named_ids
    step = scored.games // _GAMES_FOR_THE_FIELD + 1 if named else 1
    key = scored.digest(PLACE_COLUMNS, MEASURE_COLUMNS, move_model().version, named)
    folder = out.work_folder("sweep", key)
    make = partial(_sides, named, step)
    groups, repeats = census.group_by_player(scored, READ_COLUMNS, make, folder, executor)
    sample = sample_of(groups, _POPULATION, executor, partial(_settled, named))
    baseline = _with_population(baseline, sample)
    fields = fit_fields(sample, baseline)
    out.discard_unrecorded()
    parts = [part_name(PLAYER_GAMES, group.number) for group in groups]
    stored = [folder / f"players-{group.number:06}" for group in groups]
    tasks = list(zip(groups, out.reserve(parts), stored, strict=True))
    best, games, norms_used = list[pa.Table](), list[pa.Table](), NormsUsed()
    for group in executor.map(partial(_screen_group, baseline, fields, named, leaders), tasks):
        norms_used += group.norms_used
        best, games = [*best, group.players], [*games, group.games]
        if not named:
            top, theirs = _leaders(pa.concat_tables(best), pa.concat_tables(games), leaders)
            best, games = [top], [theirs]
    players = PlayerList.of(stored, among)
    return Screening(
        players, pa.concat_tables(games), sample, baseline, fields, norms_used, parts, repeats
    )
