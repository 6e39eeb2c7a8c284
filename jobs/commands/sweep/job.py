"""The `sweep` job: screen everyone, analyse the top players again, and report."""

from dataclasses import dataclass, replace

import pyarrow as pa

from plyscore.jobs.commands.sweep.cases import (
    LEAST_CASES,
    MOST_CASES,
    cases_of,
    fetch_games,
    keys_of,
)
from plyscore.jobs.commands.sweep.findings import Findings
from plyscore.jobs.commands.sweep.report import FILES, report_files
from plyscore.jobs.commands.sweep.screening import PLAYER_GAMES, screen_everyone
from plyscore.jobs.commands.sweep.second_stage import second_stage
from plyscore.jobs.errors import CallError
from plyscore.jobs.execution.executors import Executors
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.scoring.calibrations import PAWNBOOK, find_versions
from plyscore.jobs.scoring.choices import Scoring
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.ownership import owned_output
from plyscore.strength.calibration.versions import Setting, Version, shipped_versions
from plyscore.strength.fairplay.baseline import Baseline
from plyscore.strength.fairplay.table import ranked, with_second_stage

_MOST_DEEP_BY_DEFAULT = 20


@dataclass(frozen=True)
class SweepJob:
    out: Location
    deep: int | None = None  # None takes the players whom the first stage flags
    calibration: str = "default"
    nodes: int | None = None
    stockfish: str | None = None
    address: str | None = None

    def run(self, scored: Scored) -> Findings:
        engine, model = scored.common_engine(), scored.common_model_version()
        baseline = Baseline.of(versions := self._versions(), engine, model)
        deep_scoring = self._deep_scoring(versions, engine)
        most_deep = _MOST_DEEP_BY_DEFAULT if self.deep is None else self.deep
        with owned_output(self.out, "sweep") as out, Executors(self.address) as executors:
            out.check_datasets(PLAYER_GAMES)
            out.check_free(FILES)
            out.record([], complete=False)
            executor = executors.for_scored_bytes(scored.size)
            screening = screen_everyone(scored, baseline, most_deep + MOST_CASES, out, executor)
            players = screening.players
            top = self._top(players) if deep_scoring else players[:0]

            # The second stage can move each top player out of the report, and so let another in.
            flagged = len(players.filter(players["flagged"]))
            leaders = players[: len(top) + min(max(flagged, LEAST_CASES), MOST_CASES)]
            cases = cases_of(leaders, screening.leaders_games)
            sides = [case.unusual for case in cases.values()]
            sides += [cases[key].latest for key in keys_of(top)]
            games, deep = fetch_games(sides, scored, executor), None
            if deep_scoring and len(top):
                closer = Baseline.of(versions, deep_scoring.setting, model, rated_with=engine)
                deep = second_stage(top, cases, games, deep_scoring, closer, out, executors)

            players = with_second_stage(players, deep.screened.players if deep else top)
            findings = Findings(*ranked(players), engine, screening.norms_used, deep)
            for name, data in (files := report_files(findings, cases, games)).items():
                out.write(name, data)
            written = [*files, *screening.files]
            out.record(written, complete=True, inputs=scored.locations, **findings.record())
            out.discard_unrecorded()
            out.clear_work("sweep")
        return findings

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

    def _deep_scoring(self, versions: list[Version], engine: Setting) -> Scoring | None:
        """Choose the second stage's analysis, unless it is not wanted or the games have had it."""
        if self.deep == 0:
            return None
        try:
            second = Scoring.of("deep", self.nodes, stockfish=self.stockfish)
        except CallError as error:
            raise CallError(f"{error}. --deep 0 sweeps without Stockfish") from None
        if not any(v.reference and v.engine.has_budget_of(second.setting) for v in versions):
            raise CallError(
                f"no reference was made with {second.setting}. Score honest games with --engine "
                "deep and these --nodes, calibrate on them, and give that as --calibration"
            )
        has_had = engine.lines == second.setting.lines and (engine.nodes or 0) >= (
            second.setting.nodes or 0
        )
        return None if has_had else replace(second, keeps_scale=True)

    def _top(self, players: pa.Table) -> pa.Table:
        if self.deep is None:
            return players.filter(players["flagged"])[:_MOST_DEEP_BY_DEFAULT]
        return players[: self.deep]
