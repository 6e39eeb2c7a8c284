"""The `sweep` job: screen everyone, give Stockfish those who are in doubt, and report."""

import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from plyscore.jobs.commands.census import Census
from plyscore.jobs.commands.personal_pages import earlier_pages
from plyscore.jobs.commands.sweep.findings import CASES, Findings
from plyscore.jobs.commands.sweep.library import GameLibrary
from plyscore.jobs.commands.sweep.report import FILES, write_report
from plyscore.jobs.commands.sweep.screening import PLAYER_GAMES, screen_everyone
from plyscore.jobs.commands.sweep.searching import Searcher
from plyscore.jobs.commands.sweep.stages import Stages
from plyscore.jobs.errors import CallError, without_url_secrets
from plyscore.jobs.execution.executors import Executors
from plyscore.jobs.execution.in_process import ENGINES_HERE
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.scoring.calibrations import PAWNBOOK, find_versions
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.ownership import owned_output
from plyscore.jobs.views.terminal import warn
from plyscore.strength.calibration.versions import FARTHEST_BUDGET, Version, shipped_versions
from plyscore.strength.engine.judge import JUDGE_NODES
from plyscore.strength.engine.process import EngineError, engine_name, find_stockfish
from plyscore.strength.engine.review import Reviewer
from plyscore.strength.fairplay.baseline import Baseline
from plyscore.strength.fairplay.choosing import NODES_A_CORE_HOUR, NODES_OF_A_STANDARD_GAME, depths
from plyscore.strength.fairplay.verdicts import Verdicts

_DEFAULT_HOURS = 1
_DEFAULT_SHARE = 0.03  # of the games, at `standard`
_LEAST_GAMES_FOR_A_SHARE = 200


@dataclass(frozen=True)
class SweepJob:
    out: Location
    named: Sequence[str] = ()  # with none here or in `listed`, everyone is judged
    listed: Sequence[str] = ()
    among: int = 0  # the people from whom the named ones were picked
    hours: float | None = None  # the budget, or else
    share: float | None = None  # the share of the games whose analysis would cost as much
    deep: int | None = None  # the number of players who get the deepest search
    nodes: int | None = None  # of the deepest search
    calibration: str = "default"
    stockfish: str | None = None
    address: str | None = None

    def run(self, scored: Scored) -> Findings:
        baseline = Baseline(self._versions(), scored.common_engine(), scored.common_model_version())
        deepest = self._deepest()
        stockfish = self._stockfish()
        with ExitStack() as stack:
            executors = stack.enter_context(Executors(self.address))
            executor = executors.for_scored_bytes(scored.size)
            census = Census.take(scored, executor, self.named, self.listed, with_bots=False)
            census.warn()
            out = stack.enter_context(owned_output(self.out, "sweep"))
            out.check_datasets(PLAYER_GAMES)
            out.check_free(FILES)
            earlier_cases = earlier_pages(out, CASES)
            out.record(earlier_cases, complete=False)

            players, screening = screen_everyone(scored, baseline, census, out, executor)
            verdicts = Verdicts.of(players, self.among)
            stages = reviewer = None
            if stockfish:
                searcher = Searcher(self.stockfish, engine_name(stockfish), scored, out, executors)
                stages = Stages(searcher, screening, depths(deepest), self._budget(scored.games))
                verdicts = stages.run(verdicts, bool(census.named), self.deep)
                reviewer = stack.enter_context(Reviewer(stockfish, ENGINES_HERE))

            findings = Findings.of(verdicts, scored.games, census, screening, stages)
            library = GameLibrary(scored, executor, findings, reviewer)
            written = write_report(findings, library, self._case_command(scored, findings), out)
            files = {*written, *screening.files, *earlier_cases}
            out.record(files, complete=True, inputs=scored.locations, **findings.record())
            out.discard_unrecorded()
            out.clear_work("sweep")
        if kept := len(earlier_cases - set(written)):
            warn(f"Case files of earlier sweeps, which this one kept as they were: {kept:,}.")
        return findings

    def _budget(self, games: int) -> float:
        """Return the nodes that Stockfish may search."""
        if self.hours is not None:
            return self.hours * NODES_A_CORE_HOUR
        if self.share is not None:
            return max(self.share * games, _LEAST_GAMES_FOR_A_SHARE) * NODES_OF_A_STANDARD_GAME
        by_games = _DEFAULT_SHARE * games * NODES_OF_A_STANDARD_GAME
        return max(_DEFAULT_HOURS * NODES_A_CORE_HOUR, by_games)

    def _deepest(self) -> int:
        least = JUDGE_NODES[0] // FARTHEST_BUDGET
        most = JUDGE_NODES[-1] * FARTHEST_BUDGET
        if self.nodes is not None and not least <= self.nodes <= most:
            raise CallError(
                f"honest players were not measured with a search near {self.nodes:,} nodes. "
                f"Give --nodes from {least:,} to {most:,}"
            )
        return self.nodes or JUDGE_NODES[-1]

    def _stockfish(self) -> str | None:
        """Return the path of a Stockfish that works, or None if none is wanted."""
        if 0 in (self.deep, self.hours):
            return None
        try:
            path = find_stockfish(self.stockfish)
            engine_name(path)
        except EngineError as error:
            raise CallError(f"{error}. --deep 0 sweeps without Stockfish") from None
        return path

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

    def _case_command(self, scored: Scored, findings: Findings) -> str:
        """Return the command that makes a case for someone else, up to their name."""
        words = ["plyscore", "sweep", *scored.locations, "--out", f"{self.out}-case"]
        if self.calibration != "default":
            words += ["--calibration", self.calibration]
        if not all(run.record.complete for run in scored.runs):
            words.append("--allow-unfinished")
        words += ["--among", str(max(findings.threshold.players, 1)), "--player="]
        return shlex.join(map(without_url_secrets, words))
