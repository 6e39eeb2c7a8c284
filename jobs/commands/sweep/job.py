"""The `sweep` job: screen everyone, analyse the top players again, and report."""

from dataclasses import dataclass

import pyarrow as pa

from plyscore.jobs.commands.sweep.deepening import deepen
from plyscore.jobs.commands.sweep.findings import Findings
from plyscore.jobs.commands.sweep.report import FILES, write_report
from plyscore.jobs.commands.sweep.screening import PLAYER_GAMES, Screening
from plyscore.jobs.errors import CallError
from plyscore.jobs.execution.workers import Workers
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.scoring.calibrations import PAWNBOOK, find_versions
from plyscore.jobs.scoring.choices import Scoring
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.results import PLAYERS_FILE, Results
from plyscore.jobs.storage.scratch import Scratch
from plyscore.strength.calibration.versions import Setting, Version, shipped_versions
from plyscore.strength.fairplay.baseline import Baseline
from plyscore.strength.fairplay.table import ranked, with_second_stage

_MOST_DEEP_BY_DEFAULT = 20


@dataclass(frozen=True)
class SweepJob:
    out: Location
    deep: int | None = None  # None takes those whom the screen flags
    calibration: str = "default"
    nodes: int | None = None
    stockfish: str | None = None
    address: str | None = None

    def run(self, scored: Scored) -> Findings:
        engine, model, versions = scored.one_engine(), scored.one_model(), self._versions()
        baseline = Baseline.of(versions, engine, model)
        second = self._second_stage(versions, engine)
        results = Results(self.out, "sweep", (PLAYERS_FILE, PLAYER_GAMES, *FILES))
        scratch = Scratch(self.out, "sweep", scored.digest())
        with results.claimed(scratch) as record, Workers(self.address) as workers:
            screening = Screening(scored, results, workers.for_bytes(scored.size))
            players, norms_used = screening.run(baseline, scratch)
            top = self._top(players := ranked(players)[0])
            deep = None
            if second and len(top):
                closer = Baseline.of(versions, second.setting, model, rated_with=engine)
                deep = deepen(top, screening, second, closer, workers)
            players = with_second_stage(players, deep.screened.players if deep else top[:0])
            findings = Findings(*ranked(players), engine, norms_used, deep)
            write_report(findings, screening)
            record |= {"inputs": scored.locations} | findings.record()
        return findings

    def _versions(self) -> list[Version]:
        """A file's versions come after ours, and so are preferred."""
        if self.calibration == PAWNBOOK:
            raise CallError("pawnbook has no honest reference: leave out --calibration")
        given = find_versions(self.calibration)
        if not any(version.reference for version in given):
            raise CallError(
                f"--calibration {self.calibration} has no reference: calibrate on more games"
            )
        return given if given == shipped_versions() else [*shipped_versions(), *given]

    def _second_stage(self, versions: list[Version], engine: Setting) -> Scoring | None:
        """None if there is to be none, or if the games have already had as much."""
        if self.deep == 0:
            return None
        try:
            second = Scoring.of("deep", self.nodes, stockfish=self.stockfish)
        except CallError as error:
            raise CallError(f"{error}. --deep 0 sweeps without Stockfish") from None
        if not any(v.reference and v.engine.has_budget_of(second.setting) for v in versions):
            raise CallError(
                f"no reference was made with {second.setting}: score honest games with --engine "
                "deep and these --nodes, calibrate on them, and give that as --calibration"
            )
        has_had = engine.lines == second.setting.lines and (engine.nodes or 0) >= (
            second.setting.nodes or 0
        )
        return None if has_had else second

    def _top(self, players: pa.Table) -> pa.Table:
        if self.deep is None:
            return players.filter(players["flagged"])[:_MOST_DEEP_BY_DEFAULT]
        return players[: self.deep]
