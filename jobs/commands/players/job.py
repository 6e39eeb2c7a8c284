"""The `players` job: group the games by player, follow each player, and write the histories."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.people import folded, player_ids
from plyscore.jobs.commands.grouping import PlayerGroup, group_by_player
from plyscore.jobs.commands.players.page import player_page
from plyscore.jobs.errors import CallError
from plyscore.jobs.execution.executors import Executors
from plyscore.jobs.scored.reader import Run, Scored
from plyscore.jobs.scoring.calibrations import Calibration
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.ownership import ReservedFile, owned_output
from plyscore.jobs.storage.records import part_name
from plyscore.jobs.storage.tables import joined_parquet_bytes, parquet_bytes
from plyscore.strength.careers import Careers
from plyscore.strength.engine.budgets import OFF
from plyscore.strength.history.table import APART, READ_COLUMNS, histories, history_sides, latest

logger = logging.getLogger(__name__)

PLAYERS_FILE, PAGE_FILE, _HISTORY = "players.parquet", "player.html", "history"
_MOST_PLAYERS_SHOWN = 20


class _Followed(NamedTuple):
    """What one group of players adds to the result."""

    players: pa.Table
    asked: pa.Table  # the history of --player
    excluded: set[str]
    pools: set[tuple[Any, ...]]  # each run's number, with each pool and scale of its games


@dataclass
class Summary:
    rows: int = 0
    busiest: list[pa.Table] = field(default_factory=list)
    asked: list[pa.Table] = field(default_factory=list)
    excluded: set[str] = field(default_factory=set)
    pools: set[tuple[Any, ...]] = field(default_factory=set)

    def noting(self, groups: Iterable[_Followed]) -> Iterator[pa.Table]:
        """Yield each group's players, and note what the terminal will show."""
        for group in groups:
            self.rows += len(group.players)
            order = [("games", "descending"), ("player", "ascending")]
            busiest = pa.concat_tables([*self.busiest, group.players]).sort_by(order)
            self.busiest = [busiest[:_MOST_PLAYERS_SHOWN]]
            self.asked.append(group.asked)
            self.excluded |= group.excluded
            self.pools |= group.pools
            yield group.players


def _calibration_of(run: Run, given: str | None) -> Calibration | None:
    if run.setting.name == OFF:
        return None
    if not given:
        return Calibration.recorded(run.record.calibration or {})
    calibration = Calibration.choose(given, run.setting)
    if warning := calibration.engine_warning(run.setting):
        logger.warning(warning)
    return calibration


def _sides(
    calibrations: list[Calibration | None], excluded: pa.Array, run: int, games: pa.Table
) -> pa.Table:
    calibration = calibrations[run]
    return history_sides(games, calibration.evidence if calibration else None, excluded)


def _follow(player: str | None, task: tuple[PlayerGroup, ReservedFile]) -> _Followed:
    group, file = task
    history = histories(careers := Careers(sides := group.read(), APART))
    file.write(parquet_bytes(history))
    asked = pc.is_in(player_ids(history["player"]), folded(pa.array([player or ""])))
    excluded = history["game_id"].filter(history["excluded"]).to_pylist()
    kinds = sides.group_by(["run", "pool", "rating_scale"], use_threads=False).aggregate([])
    pools = {tuple(kind.values()) for kind in kinds.to_pylist()}
    return _Followed(latest(careers, history), history.filter(asked), set(excluded), pools)


@dataclass(frozen=True)
class PlayersJob:
    out: Location
    calibration: str | None = None
    excluded: Sequence[str] = ()
    player: str | None = None
    address: str | None = None

    def run(self, scored: Scored) -> Summary:
        calibrations = [_calibration_of(run, self.calibration) for run in scored.runs]
        if len({each.scale.method for each in calibrations if each}) > 1:
            raise CallError(
                "only some of the runs have pawnbook's scale. Choose one with --calibration"
            )
        make, summary = (
            partial(_sides, calibrations, pa.array(self.excluded, pa.string())),
            Summary(),
        )
        with owned_output(self.out, "players") as out, Executors(self.address) as executors:
            out.check_datasets(_HISTORY)
            out.check_free([PLAYERS_FILE, PAGE_FILE] if self.player else [PLAYERS_FILE])
            out.record([], complete=False)
            executor = executors.for_scored_bytes(scored.size)
            folder = out.work_folder("players", scored.digest(calibrations, self.excluded))
            groups = group_by_player(scored, READ_COLUMNS, make, folder, executor)
            out.discard_unrecorded()
            parts = [part_name(_HISTORY, group.number) for group in groups]
            tasks = list(zip(groups, out.reserve(parts), strict=True))
            followed = executor.map(partial(_follow, self.player), tasks)
            out.write(PLAYERS_FILE, joined_parquet_bytes(summary.noting(followed)))
            if len(history := pa.concat_tables(summary.asked)):
                out.write(PAGE_FILE, player_page(history))
                parts.append(PAGE_FILE)
            out.record(
                [PLAYERS_FILE, *parts],
                complete=True,
                inputs=scored.locations,
                calibration=self.calibration,
                excluded_games=len(summary.excluded),
            )
            out.discard_unrecorded()
            out.clear_work("players")
        warnings = {
            calibration.scale_warning(pool, scale, scored.runs[run].setting) or ""
            for run, pool, scale in summary.pools
            if (calibration := calibrations[run])
        }
        for warning in sorted(warnings - {""}):
            logger.warning(warning)
        return summary
