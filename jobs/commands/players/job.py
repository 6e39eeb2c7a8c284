"""The `players` job: group by player, follow each one's games, and write the histories."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.people import folded, player_ids
from plyscore.jobs.commands.grouping import PlayerGroups
from plyscore.jobs.errors import CallError
from plyscore.jobs.execution.workers import Workers
from plyscore.jobs.scored.reader import Run, Scored
from plyscore.jobs.scoring.calibrations import Calibration
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.results import PLAYERS_FILE, Results
from plyscore.jobs.storage.scratch import Scratch
from plyscore.jobs.storage.tables import parquet_bytes, write_tables
from plyscore.jobs.views.terminal import caution
from plyscore.strength.calibration.scales import Scale
from plyscore.strength.careers import Careers
from plyscore.strength.engine.budgets import OFF
from plyscore.strength.history.table import READ_COLUMNS, histories, history_sides, latest

MOST_PLAYERS_SHOWN = 20


class _Part(NamedTuple):
    players: pa.Table
    asked: pa.Table  # the history of --player
    excluded: set[str]


@dataclass
class Summary:
    rows: int = 0
    busiest: list[pa.Table] = field(default_factory=list)
    asked: list[pa.Table] = field(default_factory=list)
    excluded: set[str] = field(default_factory=set)

    def passing(self, parts: Iterable[_Part]) -> Iterable[pa.Table]:
        for part in parts:
            self.rows += len(part.players)
            order = [("games", "descending"), ("player", "ascending")]
            self.busiest = [
                pa.concat_tables([*self.busiest, part.players]).sort_by(order)[:MOST_PLAYERS_SHOWN]
            ]
            self.asked.append(part.asked)
            self.excluded |= part.excluded
            yield part.players


def _scale_of(run: Run, given: str | None) -> Scale | None:
    if run.setting.name == OFF:
        return None
    if not given:
        return Calibration.from_record(run.record.calibration or {}).scale
    calibration = Calibration.choose(given, run.setting)
    caution(calibration.caution(run.setting))
    return calibration.scale


def _sides(scales: list[Scale | None], excluded: pa.Array, run: int, games: pa.Table) -> pa.Table:
    return history_sides(games, scales[run], excluded)


def _follow(groups: PlayerGroups, results: Results, player: str | None, group: int) -> _Part:
    history = histories(careers := Careers(groups.read(group)))
    results.write(f"history/part-{group:06}.parquet", parquet_bytes(history))
    asked = pc.is_in(player_ids(history["player"]), folded(pa.array([player or ""])))
    excluded = history["game_id"].filter(history["excluded"]).to_pylist()
    return _Part(latest(careers, history), history.filter(asked), set(excluded))


@dataclass(frozen=True)
class PlayersJob:
    out: Location
    calibration: str | None = None
    excluded: Sequence[str] = ()
    player: str | None = None
    address: str | None = None

    def run(self, scored: Scored) -> Summary:
        scales = [_scale_of(run, self.calibration) for run in scored.runs]
        if len({scale.method for scale in scales if scale}) > 1:
            raise CallError(
                "only some of the runs have pawnbook's scale: choose one with --calibration"
            )
        results = Results(self.out, "players", (PLAYERS_FILE, "history/"))
        scratch = Scratch(self.out, "players", scored.digest(scales, self.excluded))
        make, summary = partial(_sides, scales, pa.array(self.excluded, pa.string())), Summary()
        with results.claimed(scratch) as record, Workers(self.address) as workers:
            mapper = workers.for_bytes(scored.size)
            groups = PlayerGroups.make(scored, READ_COLUMNS, make, scratch, mapper)
            results.clear()
            parts = mapper(partial(_follow, groups, results, self.player), range(groups.count))
            write_tables(self.out / PLAYERS_FILE, summary.passing(parts))
            record |= {"inputs": scored.locations, "calibration": self.calibration}
            record["excluded_games"] = len(summary.excluded)
        return summary
