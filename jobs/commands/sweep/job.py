"""The `sweep` job: screen everyone, give Stockfish the most suspect players, and report."""

import shlex
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.jobs.commands.census import Census
from plyscore.jobs.commands.grouping import PLACE_COLUMNS
from plyscore.jobs.commands.personal_pages import earlier_pages
from plyscore.jobs.commands.sweep.analysis import Analysis, EngineStage, count_games
from plyscore.jobs.commands.sweep.cases import Case, cases_of
from plyscore.jobs.commands.sweep.findings import CASES, MOST_LISTED, Findings
from plyscore.jobs.commands.sweep.library import GameLibrary
from plyscore.jobs.commands.sweep.report import FILES, write_report
from plyscore.jobs.commands.sweep.screening import PLAYER_GAMES, Screening, screen_everyone
from plyscore.jobs.commands.sweep.triage import DEFAULT_SHARE, budget_for, most_suspects, triage
from plyscore.jobs.errors import CallError, without_url_secrets
from plyscore.jobs.execution.executors import Executors
from plyscore.jobs.execution.in_process import ENGINES_HERE
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.scoring.calibrations import PAWNBOOK, find_versions
from plyscore.jobs.scoring.choices import Scoring
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.ownership import owned_output
from plyscore.jobs.views.terminal import warn
from plyscore.strength.calibration.versions import (
    FARTHEST_BUDGET,
    Setting,
    Version,
    shipped_versions,
)
from plyscore.strength.engine.budgets import OFF
from plyscore.strength.engine.process import find_stockfish
from plyscore.strength.engine.review import Reviewer
from plyscore.strength.fairplay.baseline import Baseline
from plyscore.strength.fairplay.ranking import places_in, with_analysis, with_deep_analysis
from plyscore.strength.fairplay.table import Fields, screen

_MOST_DEEP_BY_DEFAULT = 20


def _deep_stage(
    cases: Sequence[Case], analysis: Analysis, baseline: Baseline, fields: Fields
) -> EngineStage:
    wanted = pa.concat_tables(case.latest.games for case in cases)
    analysis.announce(games := count_games(wanted))
    closer = baseline._replace(engine=analysis.scoring.setting)
    return EngineStage(
        closer.engine, games, fields, screen(analysis.sides(wanted), closer, fields, PLACE_COLUMNS)
    )


@dataclass(frozen=True)
class SweepJob:
    out: Location
    deep: int | None = None  # None takes the players who are flagged by then
    calibration: str = "default"
    nodes: int | None = None
    stockfish: str | None = None
    address: str | None = None
    named: Sequence[str] = ()  # with none here or in `listed`, everyone is judged
    listed: Sequence[str] = ()
    share: float | None = None  # of the games, that triage may analyse
    among: int = 0  # the people from whom the named ones were picked

    def run(self, scored: Scored) -> Findings:
        engine = scored.common_engine()
        baseline = Baseline.of(versions := self._versions(), engine, scored.common_model_version())
        scorings = self._triage_scoring(engine), self._deep_scoring(versions, engine)
        budget = budget_for(scored.games, self.share or DEFAULT_SHARE) if scorings[0] else 0
        leaders = most_suspects(budget) + (self.deep or _MOST_DEEP_BY_DEFAULT) + MOST_LISTED
        with owned_output(self.out, "sweep") as out, Executors(self.address) as executors:
            out.check_datasets(PLAYER_GAMES)
            out.check_free(FILES)
            executor = executors.for_scored_bytes(scored.size)
            census = Census.take(scored, executor, self.named, self.listed, with_bots=False)
            census.warn()
            earlier_cases = earlier_pages(out, CASES)
            out.record(earlier_cases, complete=False)
            screening = screen_everyone(
                scored, baseline, census, self.among, leaders, out, executor
            )
            standard, deep = (
                Analysis(each, scored, census, out, executors) if each else None
                for each in scorings
            )
            findings = self._judge(screening, census, standard, deep, budget, scored.games)
            with self._reviewer() as reviewer:
                library = GameLibrary(scored, executor, engine, (standard, deep), reviewer)
                command = self._case_command(scored, findings)
                written = write_report(findings, census, library, command, out)
            files = {*written, *screening.files, *earlier_cases}
            out.record(files, complete=True, inputs=scored.locations, **findings.record())
            out.discard_unrecorded()
            out.clear_work("sweep")
        if kept := len(earlier_cases - set(written)):
            warn(f"Case files of earlier sweeps, which this one kept as they were: {kept:,}.")
        return findings

    def _reviewer(self) -> AbstractContextManager[Reviewer | None]:
        if self.deep == 0:
            return nullcontext()
        return Reviewer(find_stockfish(self.stockfish), ENGINES_HERE)

    def _case_command(self, scored: Scored, findings: Findings) -> str:
        """Return the command that makes a case for someone else, up to their name."""
        words = ["plyscore", "sweep", *scored.locations, "--out", f"{self.out}-case"]
        words += ["--calibration", self.calibration] * (self.calibration != "default")
        words += ["--allow-unfinished"] * (not all(run.record.complete for run in scored.runs))
        words += ["--among", str(max(findings.threshold.players, 1)), "--player="]
        return shlex.join(map(without_url_secrets, words))

    def _judge(
        self,
        screening: Screening,
        census: Census,
        standard: Analysis | None,
        deep: Analysis | None,
        budget: int,
        games: int,
    ) -> Findings:
        """Run the stages that need Stockfish."""
        players, sides, fields = screening.players, screening.leaders_games, screening.fields
        baseline, triaged, deepened = screening.baseline, None, None
        if standard:
            closer = baseline._replace(engine=standard.scoring.setting)
            triaged = triage(screening, standard, closer, budget, census.named_ids)
        if triaged:
            analysed, theirs, _ = triaged.screened
            players = players.revised(partial(with_analysis, analysed=analysed))
            fields = triaged.fields
            sides = pa.concat_tables([sides.filter(places_in(analysed, sides).is_null()), theirs])
        if deep and len(top := self._top(players.brief)):
            deepened = _deep_stage(cases_of(top, sides), deep, baseline, fields)
            players = players.revised(partial(with_deep_analysis, deep=deepened.screened.players))
        return Findings(
            players,
            baseline.engine,
            games,
            screening,
            triaged,
            deepened,
            census.named_ids,
            census.absent,
        )

    def _versions(self) -> list[Version]:
        """Return the references. A file's come after the shipped ones, and so are preferred."""
        if self.calibration == PAWNBOOK:
            raise CallError("pawnbook has no honest reference. Leave out --calibration")
        given = find_versions(self.calibration)
        if not any(version.reference for version in given):
            raise CallError(
                f"--calibration {self.calibration} has no reference. Calibrate on more games"
            )
        return given if given == shipped_versions() else [*shipped_versions(), *given]

    def _scoring(self, setting: str, nodes: int | None = None) -> Scoring:
        try:
            return replace(Scoring.of(setting, nodes, stockfish=self.stockfish), keeps_scale=True)
        except CallError as error:
            raise CallError(f"{error}. --deep 0 sweeps without Stockfish") from None

    def _triage_scoring(self, engine: Setting) -> Scoring | None:
        is_wanted = engine.name == OFF and self.deep != 0
        if self.share and not is_wanted:
            raise CallError(
                "--analyse is for games scored with --engine off, and has no use with --deep 0"
            )
        return self._scoring("standard") if is_wanted else None

    def _deep_scoring(self, versions: list[Version], engine: Setting) -> Scoring | None:
        """Choose the deep stage's analysis, unless it is not wanted or the games have had it."""
        if self.deep == 0:
            return None
        setting = (deep := self._scoring("deep", self.nodes)).setting
        settings = (v.engine for v in versions if v.reference and v.engine.lines == setting.lines)
        if not any(each.distance(setting) <= FARTHEST_BUDGET for each in settings):
            raise CallError(
                f"no reference was made with {setting}, or near it. Score honest games with "
                "--engine deep and these --nodes, calibrate, and give that as --calibration"
            )
        has_had = engine.lines == setting.lines and (engine.nodes or 0) >= (setting.nodes or 0)
        return None if has_had else deep

    def _top(self, players: pa.Table) -> pa.Table:
        if self.deep is None and not self.named and not self.listed:
            return players.filter(players["flagged"])[:_MOST_DEEP_BY_DEFAULT]
        players = players[: self.deep or _MOST_DEEP_BY_DEFAULT]
        return players.filter(
            pc.and_(players["rank"].is_valid(), players["screen_score"].is_valid())
        )
