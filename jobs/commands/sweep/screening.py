"""Running the first stage of a sweep on everyone, or on those named, a group at a time."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import mask_of, numbered, with_columns
from plyscore.games.jit import Array
from plyscore.games.people import has_game_of, name_keys
from plyscore.jobs.commands.grouping import PLACE_COLUMNS, PlayerGroup
from plyscore.jobs.commands.samples import sample_of
from plyscore.jobs.commands.sweep.scope import Scope
from plyscore.jobs.commands.sweep.selection import (
    EVENT_NAME,
    ROUND_NAME,
    Selection,
    with_event_names,
)
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.storage.file_names import PLAYER_GAMES
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.ownership import OutputFolder, ReservedFile
from plyscore.jobs.storage.records import part_name
from plyscore.jobs.storage.tables import ipc_bytes, ipc_table
from plyscore.strength.calibration.sampling import SampleDesign
from plyscore.strength.fairplay.baseline import Baseline
from plyscore.strength.fairplay.measures import MEASURE_COLUMNS
from plyscore.strength.fairplay.move_model import move_model
from plyscore.strength.fairplay.screen import READ_COLUMNS, Screen, swept_sides
from plyscore.strength.fairplay.settled import with_judged_ratings
from plyscore.strength.fairplay.table import CAREER, places_in
from plyscore.strength.fairplay.unmeasured import unmeasured_sides
from plyscore.strength.fairplay.verdicts import TOO_FEW_GAMES
from plyscore.strength.sides import is_of

MOST_LISTED = 1_000  # players in the report
# These are the columns of the games that users do not see.
_INTERNAL_COLUMNS = ["player_id", "promise", "results_persistence", *PLACE_COLUMNS]
_READ_COLUMNS = [*READ_COLUMNS, "event", "round"]
_CARRIED = [*PLACE_COLUMNS, EVENT_NAME, ROUND_NAME]
_OF_A_RESULT = [*CAREER, EVENT_NAME, ROUND_NAME, "played_at", "elo", "opponent", "points"]
_SAMPLE = SampleDesign(per_stratum=1_000)
_GAMES_FOR_THE_FIELD = 20_000  # besides those of the named players


def published(games: pa.Table) -> pa.Table:
    games = games.drop_columns(_INTERNAL_COLUMNS)
    return games.rename_columns({EVENT_NAME: "event", ROUND_NAME: "round"})


def counts_of(column: pa.ChunkedArray) -> Counter[Any]:
    counts = pc.value_counts(column.drop_null()).to_pylist()
    return Counter({each["values"]: each["counts"] for each in counts})


def _read_games_of(task: tuple[Location, pa.Table]) -> pa.Table:
    file, players = task
    games = ipc_table(file.read())
    return games.filter(places_in(players, games).is_valid())


def _read_other_sides(selection: Selection, task: tuple[PlayerGroup, pa.Table]) -> pa.Table:
    group, players = task
    sides = group.read()
    sides = sides.filter(places_in(players, sides).is_valid())
    return sides.filter(~selection.is_judged(sides)).select(_OF_A_RESULT)


class Screening(NamedTuple):
    screen: Screen
    versions_used: set[int]  # their places in the baseline
    sample: pa.Table  # of the sides that show the field
    repeats: int
    files: list[str]  # those of `player_games`
    groups: list[PlayerGroup]
    work_files: list[Location]  # the same rows with every column, for each group of people
    # Most of a site's players have too few games. Those whom the report has no room for wait in
    # files, and are counted by their obstacle.
    set_aside_files: list[Location]
    set_aside: Counter[str]

    def groups_of(self, players: pa.Table) -> Array:
        return name_keys(players["player_id"]) % len(self.work_files)

    def games_of(self, players: pa.Table, executor: Executor) -> pa.Table:
        """Return these players' games. Each person's are together, in the order of play."""
        tasks = [(self.work_files[number], some) for number, some in self._by_group(players)]
        return pa.concat_tables(executor.map(_read_games_of, tasks))

    def other_games_of(
        self, players: pa.Table, selection: Selection, executor: Executor
    ) -> pa.Table:
        """Return the results of these players' scored games that the selection left out."""
        tasks = [(self.groups[number], some) for number, some in self._by_group(players)]
        return pa.concat_tables(executor.map(partial(_read_other_sides, selection), tasks))

    def _by_group(self, players: pa.Table) -> Iterator[tuple[int, pa.Table]]:
        """Yield each group's number with its players. There is always one, even if it is empty."""
        numbers = self.groups_of(players)
        for number in np.unique(numbers).tolist() or [0]:
            yield number, players.select(CAREER).filter(numbers == number)


def _sides(
    named: Sequence[str], selection: Selection, step: int, _run: int, games: pa.Table
) -> pa.Table:
    """Return the sides of the named players' games, and of every `step`th other game."""
    if step > 1:
        is_for_the_field = games["scored_row"].to_numpy() % step == 0
        games = games.filter(has_game_of(games, named) | is_for_the_field)
    games = with_event_names(games)
    if not selection.is_filtered:
        return swept_sides(games, _CARRIED)
    passes = selection.passes(games)
    chosen = swept_sides(games.filter(passes), _CARRIED)
    others = unmeasured_sides(games.filter(~passes), _CARRIED)
    return pa.concat_tables([chosen, others], promote_options="default")


def _showing_the_field(named: Sequence[str], selection: Selection, sides: pa.Table) -> pa.Table:
    if named:
        sides = sides.filter(~is_of(sides, named))
    sides = with_judged_ratings(sides)
    is_settled = pc.invert(sides["unsettled"])
    return sides.filter(pc.and_(is_settled, selection.passes(sides)))


def _with_game_numbers(games: pa.Table) -> pa.Table:
    """Number each career's games from 1, so that every page and table calls a game the same."""
    careers = numbered(*games.select(CAREER).columns)
    first_rows = np.searchsorted(careers, careers)
    game_numbers = np.arange(len(games)) - first_rows + 1
    return with_columns(games, {"game_number": game_numbers.astype(np.int32)})


class _Task(NamedTuple):
    group: PlayerGroup
    games_file: ReservedFile
    work_file: Location
    set_aside_file: Location


def _screen_group(
    screen: Screen,
    named: Sequence[str],
    flagged_before: Sequence[str],
    selection: Selection,
    most_not_judged: int,
    task: _Task,
) -> tuple[pa.Table, set[int], Counter[str]]:
    """Return the group's players, the versions used, and the obstacles of those set aside."""
    sides = task.group.read()
    if named:
        sides = sides.filter(is_of(sides, named))
    (players, games), versions_used = screen.rows(sides, _CARRIED, selection.is_judged)
    games = _with_game_numbers(games)
    if selection.game_id:  # One game gives nobody a verdict, however long it is.
        obstacles = players["not_judged"].fill_null(TOO_FEW_GAMES)
        players = with_columns(players, {"not_judged": obstacles})
    task.games_file.write_parquet([published(games)])
    task.work_file.write(ipc_bytes(games))

    # An earlier flag's case must be written again, even if the player can no longer be judged.
    must_stay = mask_of(players["not_judged"].is_null()) | is_of(players, flagged_before)
    not_judged = players.filter(~must_stay).sort_by([("score", "descending")])
    count_kept = len(not_judged) if named else min(most_not_judged, len(not_judged))
    set_aside = not_judged[count_kept:]
    task.set_aside_file.write(ipc_bytes(set_aside))
    kept = pa.concat_tables([players.filter(must_stay), not_judged[:count_kept]]).combine_chunks()
    return kept, versions_used, counts_of(set_aside["not_judged"])


def screen_everyone(
    scored: Scored, baseline: Baseline, scope: Scope, out: OutputFolder, executor: Executor
) -> tuple[pa.Table, Screening]:
    """Write `player_games`, and return a row for each person and pool that is not set aside."""
    named = scope.census.named_ids
    selection = scope.selection
    step = scope.tally.games // _GAMES_FOR_THE_FIELD + 1 if named else 1
    key = scored.digest(_READ_COLUMNS, MEASURE_COLUMNS, move_model().version, named, selection)
    folder = out.work_folder("sweep", key)
    make = partial(_sides, named, selection, step)
    groups, repeats = scope.census.group_by_player(
        scored, _READ_COLUMNS, make, folder, executor, is_chosen=selection.keeps_copy
    )
    sample = sample_of(groups, _SAMPLE, executor, partial(_showing_the_field, named, selection))
    screen = Screen.fitted(baseline, sample)

    out.discard_unrecorded()
    files = [part_name(PLAYER_GAMES, group.number) for group in groups]
    work_files = [folder / f"screened-{group.number:06}" for group in groups]
    set_aside_files = [folder / f"set-aside-{group.number:06}" for group in groups]
    tasks = list(map(_Task, groups, out.reserve(files), work_files, set_aside_files))
    most_not_judged = math.ceil(MOST_LISTED / len(groups))
    screen_group = partial(
        _screen_group, screen, named, scope.flagged_before, selection, most_not_judged
    )
    players, used, obstacles = zip(*executor.map(screen_group, tasks), strict=True)
    screening = Screening(
        screen=screen,
        versions_used=set().union(*used),
        sample=sample,
        repeats=repeats,
        files=files,
        groups=groups,
        work_files=work_files,
        set_aside_files=set_aside_files,
        set_aside=sum(obstacles, Counter[str]()),
    )
    return pa.concat_tables(players), screening
