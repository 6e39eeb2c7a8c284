"""Running the first stage of a sweep on everyone, or on those named, a group at a time."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.jit import Array
from plyscore.games.people import has_game_of, name_keys
from plyscore.jobs.commands.census import Census
from plyscore.jobs.commands.grouping import PLACE_COLUMNS, PlayerGroup
from plyscore.jobs.commands.samples import sample_of
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.ownership import OutputFolder, ReservedFile
from plyscore.jobs.storage.records import part_name
from plyscore.jobs.storage.tables import ipc_bytes, ipc_table, parquet_bytes
from plyscore.strength.calibration.sampling import SampleDesign
from plyscore.strength.fairplay.baseline import Baseline
from plyscore.strength.fairplay.measures import MEASURE_COLUMNS
from plyscore.strength.fairplay.move_model import move_model
from plyscore.strength.fairplay.screen import READ_COLUMNS, Screen, swept_sides
from plyscore.strength.fairplay.settled import with_judged_ratings
from plyscore.strength.fairplay.table import CAREER, places_in
from plyscore.strength.sides import is_of

PLAYER_GAMES = "player_games"
MOST_LISTED = 1_000  # players in the report
# These are the columns of the games that users do not see.
_OF_THE_WORK = ["player_id", "promise", "results_persistence", *PLACE_COLUMNS]
_SAMPLE = SampleDesign(per_stratum=1_000)
_GAMES_FOR_THE_FIELD = 20_000  # besides those of the named players


def published(games: pa.Table) -> pa.Table:
    return games.drop_columns(_OF_THE_WORK)


def counts_of(column: pa.ChunkedArray) -> Counter[Any]:
    counts = pc.value_counts(column.drop_null()).to_pylist()
    return Counter({each["values"]: each["counts"] for each in counts})


def _read_games_of(task: tuple[Location, pa.Table]) -> pa.Table:
    file, players = task
    games = ipc_table(file.read())
    return games.filter(places_in(players, games).is_valid())


class Screening(NamedTuple):
    screen: Screen
    versions_used: set[int]  # their places in the baseline
    sample: pa.Table  # of the sides that show the field
    repeats: int
    files: list[str]  # those of `player_games`
    work_files: list[Location]  # the same rows with every column, for each group of people
    # Most of a site's players have too few games. Those whom the report has no room for wait in
    # files, and are counted by their obstacle.
    set_aside_files: list[Location]
    set_aside: Counter[str]

    def groups_of(self, players: pa.Table) -> Array:
        return name_keys(players["player_id"]) % len(self.work_files)

    def games_of(self, players: pa.Table, executor: Executor) -> pa.Table:
        """Return these players' games. Each person's are together, in the order of play."""
        groups = self.groups_of(players)
        tasks = [
            (self.work_files[group], players.select(CAREER).filter(groups == group))
            for group in np.unique(groups).tolist() or [0]
        ]
        return pa.concat_tables(executor.map(_read_games_of, tasks))


def _sides(named: Sequence[str], step: int, _run: int, games: pa.Table) -> pa.Table:
    if step > 1:
        is_for_the_field = games["scored_row"].to_numpy() % step == 0
        games = games.filter(has_game_of(games, named) | is_for_the_field)
    return swept_sides(games, carried=PLACE_COLUMNS)


def _showing_the_field(named: Sequence[str], sides: pa.Table) -> pa.Table:
    sides = with_judged_ratings(sides.filter(~is_of(sides, named)) if named else sides)
    return sides.filter(pc.invert(sides["unsettled"]))


class _Task(NamedTuple):
    group: PlayerGroup
    games_file: ReservedFile
    work_file: Location
    set_aside_file: Location


def _screen_group(
    screen: Screen, named: Sequence[str], most_not_judged: int, task: _Task
) -> tuple[pa.Table, set[int], Counter[str]]:
    """Return the group's players, the versions used, and the obstacles of those set aside."""
    sides = task.group.read()
    if named:
        sides = sides.filter(is_of(sides, named))
    (players, games), versions_used = screen.rows(sides, PLACE_COLUMNS)
    task.games_file.write(parquet_bytes(published(games)))
    task.work_file.write(ipc_bytes(games))

    not_judged = players.filter(players["not_judged"].is_valid()).sort_by([("score", "descending")])
    set_aside = not_judged[len(not_judged) if named else most_not_judged :]
    task.set_aside_file.write(ipc_bytes(set_aside))
    kept = [
        players.filter(players["not_judged"].is_null()),
        not_judged[: len(not_judged) - len(set_aside)],
    ]
    return (
        pa.concat_tables(kept).combine_chunks(),
        versions_used,
        counts_of(set_aside["not_judged"]),
    )


def screen_everyone(
    scored: Scored, baseline: Baseline, census: Census, out: OutputFolder, executor: Executor
) -> tuple[pa.Table, Screening]:
    """Write `player_games`, and return a row for each person and pool that is not set aside."""
    named = census.named_ids
    step = scored.games // _GAMES_FOR_THE_FIELD + 1 if named else 1
    key = scored.digest(READ_COLUMNS, MEASURE_COLUMNS, move_model().version, named)
    folder = out.work_folder("sweep", key)
    make = partial(_sides, named, step)
    groups, repeats = census.group_by_player(scored, READ_COLUMNS, make, folder, executor)
    sample = sample_of(groups, _SAMPLE, executor, partial(_showing_the_field, named))
    screen = Screen.fitted(baseline, sample)

    out.discard_unrecorded()
    files = [part_name(PLAYER_GAMES, group.number) for group in groups]
    work_files = [folder / f"screened-{group.number:06}" for group in groups]
    set_aside_files = [folder / f"set-aside-{group.number:06}" for group in groups]
    tasks = list(map(_Task, groups, out.reserve(files), work_files, set_aside_files))
    screen_group = partial(_screen_group, screen, named, math.ceil(MOST_LISTED / len(groups)))
    players, used, obstacles = zip(*executor.map(screen_group, tasks), strict=True)
    screening = Screening(
        screen=screen,
        versions_used=set().union(*used),
        sample=sample,
        repeats=repeats,
        files=files,
        work_files=work_files,
        set_aside_files=set_aside_files,
        set_aside=sum(obstacles, Counter[str]()),
    )
    return pa.concat_tables(players), screening
