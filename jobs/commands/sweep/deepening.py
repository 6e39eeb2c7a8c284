"""The second stage of a sweep: some games again, with several lines."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from plyscore.games.columns import with_columns
from plyscore.games.people import player_ids
from plyscore.games.schema import REJECTION_COLUMNS
from plyscore.jobs.commands.sweep.screening import Screening
from plyscore.jobs.digests import digest
from plyscore.jobs.errors import JobError, explained
from plyscore.jobs.execution.workers import Workers
from plyscore.jobs.scoring.choices import Scoring
from plyscore.jobs.scoring.stages import QualityStage
from plyscore.jobs.storage.locations import Location, read_all
from plyscore.jobs.storage.scratch import Scratch, ipc_bytes, ipc_table
from plyscore.jobs.views.terminal import progress
from plyscore.strength.calibration.versions import Setting
from plyscore.strength.fairplay.baseline import Baseline
from plyscore.strength.fairplay.table import Screened, screen, swept_sides

MOST_GAMES = 40  # of one player: the latest, since the worst would be no fair sample
_MOST_GAMES_WITHOUT_RAY = 4


class Deepened(NamedTuple):
    engine: Setting
    games: pa.Table  # as `score` would give them
    screened: Screened


def _analyse(scoring: Scoring, task: tuple[Location, bytes]) -> None:
    location, game = task
    analysed = QualityStage(scoring)(with_columns(ipc_table(game), {}, REJECTION_COLUMNS))
    with explained(f"write to {location}", JobError):
        location.write(ipc_bytes(analysed))


def _analysed_again(games: pa.Table, scoring: Scoring, out: Location, workers: Workers) -> pa.Table:
    """Each game is kept under OUT/_work as it is done, for a stopped or a wider sweep.

    One that the engine fails on is left out.
    """
    scratch = Scratch(out, "deep", digest(scoring.record()))
    rows = [bytes(ipc_bytes(games.take([row]))) for row in range(len(games))]
    files = [scratch / digest(game) for game in games.to_pylist()]
    with explained(f"read {out}", JobError):
        done = scratch.files()
    left = [task for task in zip(files, rows, strict=True) if task[0] not in done]
    mapper, earlier = workers.mapper(len(left) <= _MOST_GAMES_WITHOUT_RAY), len(files) - len(left)
    with progress("games analysed again", earlier) as show:
        for count, _ in enumerate(mapper(partial(_analyse, scoring), left), earlier + 1):
            show(count, len(files))
    with explained(f"read {out}", JobError):
        again = pa.concat_tables(map(ipc_table, read_all(files))).combine_chunks()
    return again.filter(again["reason"].is_null()).select(games.column_names).cast(games.schema)


def _screen_again(
    top: pa.Table, careers: list[pa.Table], games: pa.Table, baseline: Baseline
) -> Screened:
    """With a row for each of the top players, in their order."""
    sides, keys = swept_sides(games), ["game_id", "colour"]
    wanted = {tuple(row.values()) for career in careers for row in career.select(keys).to_pylist()}
    sides = sides.filter(
        np.array([tuple(row.values()) in wanted for row in sides.select(keys).to_pylist()], bool)
    )
    again = screen(with_columns(sides, {"run": np.zeros(len(sides), np.int32)}), baseline)
    places = {key: at for at, key in enumerate(_keys(again.players))}
    rows = pa.array([places.get(key) for key in _keys(top)], pa.int64())
    return again._replace(players=again.players.take(rows))


def _keys(players: pa.Table) -> list[tuple[Any, Any]]:
    return list(
        zip(
            player_ids(players["player"]).to_pylist(),
            players["time_class"].to_pylist(),
            strict=True,
        )
    )


def deepen(
    top: pa.Table, screening: Screening, scoring: Scoring, baseline: Baseline, workers: Workers
) -> Deepened:
    careers = [games[max(len(games) - MOST_GAMES, 0) :] for games in screening.games_of(top)]
    games = screening.scored_games(
        [game for games in careers for game in games["game_id"].to_pylist()]
    )
    games = _analysed_again(games, scoring, screening.results.root, workers)
    return Deepened(scoring.setting, games, _screen_again(top, careers, games, baseline))
