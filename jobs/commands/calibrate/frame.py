"""Sampling scored output in two passes, so that only the games of the sample are measured.

The first pass makes the sampling frame: a list of every side, with the few columns that the draw
needs. The second pass goes back for the games that were drawn.
"""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import in_slices, mask_of, whole, with_columns
from plyscore.games.jit import Array
from plyscore.games.people import FIDE_ID_COLUMNS, between_people, player_ids_of
from plyscore.games.schema import COLOURS
from plyscore.jobs.commands.census import Census, repeats_sentence
from plyscore.jobs.commands.grouping import PLACE_COLUMNS, PlayerGroup, files_by_task, placed_games
from plyscore.jobs.commands.samples import sample_of
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.scored.reader import Scored, ScoredFile
from plyscore.jobs.storage.ownership import OutputFolder
from plyscore.strength.calibration.sampling import SampleDesign, with_anonymous_ids
from plyscore.strength.calibration.scales import SIDE_COLUMNS
from plyscore.strength.fairplay import measures
from plyscore.strength.sides import PERSON, game_columns, sides_of, standard_games

logger = logging.getLogger(__name__)

_FRAME_COLUMNS = [
    *COLOURS,
    *FIDE_ID_COLUMNS,
    "white_elo",
    "black_elo",
    "game_id",
    "pool",
    "time_class",
    "flags",
    "eligible",  # it is null where `evals` is, and is quicker to read
]
_GAMES_MEASURED_AT_ONCE = 4096

Describe = Callable[[pa.Table], pa.Table]  # turns games into their sides, with PLACE_COLUMNS


def _listed_sides(_run: int, games: pa.Table) -> pa.Table:
    """Return the frame's rows for some games."""
    games = standard_games(games)
    of_the_game = {name: games[name] for name in ("game_id", "pool", "time_class", *PLACE_COLUMNS)}
    of_the_game["between_people"] = between_people(games)
    of_the_game["has_scores"] = games["eligible"].is_valid()
    halves = []
    for colour in COLOURS:
        of_the_side = {
            "player_id": player_ids_of(games, colour),
            "player": games[colour],
            "fide_id": games[f"{colour}_fide_id"],
            "colour": pa.repeat(colour, len(games)),
            "elo": games[f"{colour}_elo"],
        }
        halves.append(pa.table(of_the_side | of_the_game))
    return with_anonymous_ids(pa.concat_tables(halves))


def _having_scores(sides: pa.Table) -> pa.Table:
    return sides.filter(sides["has_scores"])


def _stored_sides(games: pa.Table) -> pa.Table:
    return sides_of(games, SIDE_COLUMNS, PLACE_COLUMNS)


def _measured_sides(games: pa.Table) -> pa.Table:
    columns = [*SIDE_COLUMNS, *measures.MEASURE_COLUMNS]
    return sides_of(measures.with_measures(games), columns, PLACE_COLUMNS)


def _game_keys(rows: pa.Table) -> Array:
    """Return one number for each row's place in the scored output."""
    files = rows["scored_file"].to_numpy().astype(np.int64)
    return files * 2**31 + rows["scored_row"].to_numpy()


def _side_keys(sides: pa.Table) -> pa.Array:
    is_black = mask_of(pc.equal(sides["colour"], "black"))
    return pa.array(2 * _game_keys(sides) + is_black)


class _Task(NamedTuple):
    files: list[ScoredFile]
    wanted: Array  # the keys of the games to fetch from them


def _fetch(columns: Sequence[str], describe: Describe, task: _Task) -> pa.Table:
    """Return both sides of each of a task's games."""
    found = []
    for _, games in placed_games(task.files, columns):
        is_wanted = np.isin(_game_keys(games), task.wanted)
        found.append(games.select([*columns, *PLACE_COLUMNS]).filter(is_wanted))
    games = pa.concat_tables(found)
    if not len(games):
        return describe(games)
    return pa.concat_tables(map(describe, in_slices(games, _GAMES_MEASURED_AT_ONCE)))


class SamplingFrame(NamedTuple):
    """Every side of some scored output, without repeated games, and grouped by player."""

    scored: Scored
    groups: list[PlayerGroup]
    executor: Executor

    @classmethod
    def of(cls, scored: Scored, out: OutputFolder, executor: Executor) -> Self:
        census = Census.take(scored, executor)
        census.warn()
        folder = out.work_folder("calibrate", scored.digest(_FRAME_COLUMNS))
        groups, repeats = census.group_by_player(
            scored, _FRAME_COLUMNS, _listed_sides, folder, executor
        )
        if repeats:
            logger.warning(repeats_sentence(repeats))
        return cls(scored, groups, executor)

    def draw(self, design: SampleDesign, needs_scores: bool) -> pa.Table:
        """Draw from the games that have an engine's scores if `needs_scores`, and else from all."""
        select = _having_scores if needs_scores else None
        return sample_of(self.groups, design, self.executor, select)

    def with_stored_figures(self, drawn: pa.Table) -> pa.Table:
        """Return drawn sides with what `score` stored of them."""
        return self._described(drawn, game_columns(SIDE_COLUMNS), _stored_sides)

    def with_measures(self, drawn: pa.Table) -> pa.Table:
        """Return drawn sides with the sweep's measures too, which take long to work out."""
        columns = list(dict.fromkeys([*game_columns(SIDE_COLUMNS), *measures.READ_COLUMNS]))
        return self._described(drawn, columns, _measured_sides)

    def _described(self, drawn: pa.Table, columns: Sequence[str], describe: Describe) -> pa.Table:
        fetch = partial(_fetch, columns, describe)
        fetched = pa.concat_tables(self.executor.map(fetch, self._tasks(drawn)))
        rows = pc.index_in(_side_keys(drawn), _side_keys(fetched))
        sides = fetched.take(whole(rows)).drop_columns([*PLACE_COLUMNS, "between_people"])
        # Only the frame, which has all of a person's games, knows who they are.
        return with_columns(sides, drawn.select([*PERSON, "band", "weight"]))

    def _tasks(self, drawn: pa.Table) -> list[_Task]:
        """Return the tasks that fetch the drawn sides' games. Files with none are not read."""
        game_keys = _game_keys(drawn)
        file_numbers = drawn["scored_file"].to_numpy()
        tasks = []
        for files in files_by_task(self.scored):
            is_here = np.isin(file_numbers, [file.number for file in files])
            if is_here.any():
                tasks.append(_Task(files, np.unique(game_keys[is_here])))
        # An empty sample must still get its columns.
        return tasks or [_Task([], game_keys)]
