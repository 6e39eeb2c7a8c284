"""The `players` job: group the games by player, follow each player, and write the histories."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from plyscore.jobs.commands.census import Census
from plyscore.jobs.commands.fetching import fetch_games
from plyscore.jobs.commands.grouping import PLACE_COLUMNS, PlayerGroup
from plyscore.jobs.commands.personal_pages import earlier_pages, page_name
from plyscore.jobs.commands.players.losses import FetchGames
from plyscore.jobs.commands.players.page import player_page, with_page_columns
from plyscore.jobs.errors import CallError, without_url_secrets
from plyscore.jobs.execution.executors import Executors
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.scored.reader import Run, Scored
from plyscore.jobs.scoring.calibrations import Calibration
from plyscore.jobs.storage.file_names import HISTORY, PLAYERS_FILE
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.ownership import OutputFolder, ReservedFile, owned_output
from plyscore.jobs.storage.provenance import Provenance
from plyscore.jobs.storage.records import part_name
from plyscore.strength.careers import Careers
from plyscore.strength.engine.budgets import OFF
from plyscore.strength.history.table import (
    HISTORY_KEYS,
    READ_COLUMNS,
    histories,
    history_sides,
    latest,
)
from plyscore.strength.roster import Person
from plyscore.strength.sides import is_of

logger = logging.getLogger(__name__)

_PAGES = "pages"
_LATEST_PAGE = "player.html"  # a copy of the page that was written last
_EARLIER_PAGE = f"{_PAGES}/earlier.html"
_MOST_PLAYERS_SHOWN = 20
_SIDES_VERSION = 2  # of the columns under OUT/_work, which a stopped run may have left
_BUSIEST_FIRST = [("games", "descending"), ("player", "ascending"), ("fide_id", "ascending")]


class _Origin(NamedTuple):
    """Where some games come from, which decides the calibration that they get."""

    run: int
    pool: str | None
    rating_scale: str


class _Followed(NamedTuple):
    """What one group of players adds to the result."""

    players: pa.Table
    asked: pa.Table  # the history of --player, with what their page needs
    excluded: set[str]
    origins: set[_Origin]


@dataclass
class Summary:
    repeats: int
    rows: int = 0
    person: Person | None = None  # of --player
    page: str | None = None
    busiest: pa.Table | None = None
    asked: list[pa.Table] = field(default_factory=list)
    excluded: set[str] = field(default_factory=set)
    origins: set[_Origin] = field(default_factory=set)

    def noting(self, groups: Iterable[_Followed]) -> Iterator[pa.Table]:
        """Yield each group's players, and note what the terminal will show."""
        for group in groups:
            self.rows += len(group.players)
            candidates = group.players
            if self.busiest:
                candidates = pa.concat_tables([self.busiest, candidates])
            self.busiest = candidates.sort_by(_BUSIEST_FIRST)[:_MOST_PLAYERS_SHOWN]
            self.asked.append(group.asked)
            self.excluded |= group.excluded
            self.origins |= group.origins
            yield group.players


def _calibration_of(run: Run, given: str | None) -> Calibration | None:
    if run.setting.name == OFF:
        return None
    if not given:
        return Calibration.recorded(run.record.calibration or {})
    calibration = Calibration.choose(given, run.setting)
    warning = calibration.engine_warning(run.setting)
    if warning:
        logger.warning(warning)
    return calibration


def _warn_of_scales(
    scored: Scored, calibrations: list[Calibration | None], origins: set[_Origin]
) -> None:
    warnings = set()
    for run, pool, rating_scale in origins:
        calibration = calibrations[run]
        if calibration:
            warnings.add(calibration.scale_warning(pool, rating_scale, scored.runs[run].setting))
    for warning in sorted(filter(None, warnings)):
        logger.warning(warning)


def _sides(
    calibrations: list[Calibration | None], excluded: pa.Array, run: int, games: pa.Table
) -> pa.Table:
    calibration = calibrations[run]
    evidence_of = calibration.evidence if calibration else None
    return history_sides(games, evidence_of, excluded, kept=PLACE_COLUMNS)


def _follow(named: Sequence[str], task: tuple[PlayerGroup, ReservedFile]) -> _Followed:
    group, file = task
    careers = Careers(group.read(), HISTORY_KEYS)
    history = histories(careers)
    file.write_parquet([history.drop_columns("player_id")])

    origins = careers.sides.group_by(list(_Origin._fields), use_threads=False).aggregate([])
    return _Followed(
        players=latest(careers, history),
        asked=with_page_columns(history, careers.sides).filter(is_of(history, named)),
        excluded=set(history["game_id"].filter(history["excluded"]).to_pylist()),
        origins={_Origin(**origin) for origin in origins.to_pylist()},
    )


def _keep_pages(out: OutputFolder) -> set[str]:
    """Return the pages of earlier runs, which this one must not lose."""
    pages = earlier_pages(out, _PAGES)
    if _LATEST_PAGE not in out.recorded:
        return pages
    # An earlier release wrote this file alone, so it may be the only copy of somebody's page.
    page = None if pages else (out.root / _LATEST_PAGE).read_if_present()
    if page:
        out.write(_EARLIER_PAGE, page)
        pages.add(_EARLIER_PAGE)
    return {*pages, _LATEST_PAGE}


def _write_page(summary: Summary, out: OutputFolder, fetch: FetchGames) -> list[str]:
    """Write the page of --player, if there is one. Note it, and return the files' names."""
    history = pa.concat_tables(summary.asked)
    if not len(history):
        return []
    summary.person = Person.of(history[:1].to_pylist()[0])
    summary.page = page_name(_PAGES, summary.person)
    page = player_page(summary.person, history, fetch)
    names = [summary.page, _LATEST_PAGE]
    for name in names:
        out.write(name, page)
    return names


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
        with owned_output(self.out, "players") as out, Executors(self.address) as executors:
            used = Provenance.of(calibrations=[each.record() for each in calibrations if each])
            out.provenance = scored.provenance._replace(calibrations=used.calibrations)
            out.check_datasets(HISTORY)
            out.check_free([PLAYERS_FILE, _LATEST_PAGE] if self.player else [PLAYERS_FILE])
            executor = executors.for_scored_bytes(scored.size)
            census = Census.take(scored, executor, [] if self.player is None else [self.player])
            census.warn()
            summary = self._write(scored, census, calibrations, out, executor)
        _warn_of_scales(scored, calibrations, summary.origins)
        return summary

    def _write(
        self,
        scored: Scored,
        census: Census,
        calibrations: list[Calibration | None],
        out: OutputFolder,
        executor: Executor,
    ) -> Summary:
        pages = _keep_pages(out)
        out.record(pages, complete=False)
        make = partial(_sides, calibrations, pa.array(self.excluded, pa.string()))
        folder = out.work_folder("players", scored.digest(calibrations, _SIDES_VERSION))
        groups, repeats = census.group_by_player(
            scored, READ_COLUMNS, make, folder, executor, self.excluded
        )
        out.discard_unrecorded()
        parts = [part_name(HISTORY, group.number) for group in groups]
        tasks = list(zip(groups, out.reserve(parts), strict=True))
        followed = executor.map(partial(_follow, census.named_ids), tasks)
        summary = Summary(repeats)
        out.write_parquet(PLAYERS_FILE, summary.noting(followed))
        fetch = partial(fetch_games, scored=scored, executor=executor)
        pages.update(_write_page(summary, out, fetch))
        out.record(
            [PLAYERS_FILE, *parts, *pages],
            complete=True,
            inputs=scored.locations,
            calibration=self.calibration and without_url_secrets(self.calibration),
            excluded_games=len(summary.excluded),
            repeated_games=repeats,
        )
        out.discard_unrecorded()
        out.clear_work("players")
        return summary
