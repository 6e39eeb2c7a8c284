"""The `sweep` job: screen everyone, give Stockfish those who are in doubt, and report."""

import math
import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from plyscore.jobs.commands.personal_pages import earlier_pages
from plyscore.jobs.commands.score.filters import Filters, check_days
from plyscore.jobs.commands.sweep.confirming import Confirmer
from plyscore.jobs.commands.sweep.findings import Findings
from plyscore.jobs.commands.sweep.inheritance import Inheritance, copy_searches
from plyscore.jobs.commands.sweep.library import GameLibrary
from plyscore.jobs.commands.sweep.previous import Previous
from plyscore.jobs.commands.sweep.report import CASES, FILES, write_report
from plyscore.jobs.commands.sweep.scope import Scope
from plyscore.jobs.commands.sweep.screening import screen_everyone
from plyscore.jobs.commands.sweep.searching import Searcher
from plyscore.jobs.commands.sweep.stages import Stages
from plyscore.jobs.commands.sweep.summary import record_of
from plyscore.jobs.commands.sweep.withdrawn_cases import withdrawn_cases
from plyscore.jobs.errors import CallError, without_url_secrets
from plyscore.jobs.execution.executors import Executors
from plyscore.jobs.execution.in_process import ENGINES_HERE
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.scoring.calibrations import PAWNBOOK, find_versions
from plyscore.jobs.storage.file_names import PLAYER_GAMES
from plyscore.jobs.storage.fingerprints import digest
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.ownership import OutputFolder, owned_output
from plyscore.jobs.storage.provenance import Provenance
from plyscore.jobs.views.terminal import warn
from plyscore.strength.calibration.versions import FARTHEST_BUDGET, Version, shipped_versions
from plyscore.strength.engine.judge import JUDGE_NODES
from plyscore.strength.engine.process import EngineError, engine_name, find_stockfish
from plyscore.strength.engine.review import DEEP_ENOUGH, Reviewer
from plyscore.strength.fairplay.baseline import Baseline
from plyscore.strength.fairplay.choosing import NODES_A_CORE_HOUR, NODES_OF_A_STANDARD_GAME, depths
from plyscore.strength.fairplay.verdicts import Verdicts

_DEFAULT_HOURS = 1
_DEFAULT_SHARE = 0.03  # of the games, at `standard`
_LEAST_GAMES_FOR_A_SHARE = 200
_MOST_DEEP = 10_000
_LEAST_NODES = JUDGE_NODES[0] // FARTHEST_BUDGET
_MOST_NODES = JUDGE_NODES[-1] * FARTHEST_BUDGET


class _Stockfish(NamedTuple):
    path: str
    name: str


@dataclass(frozen=True)
class SweepJob:
    """The options of a sweep. Making one raises CallError if they are wrong or do not agree."""

    out: Location
    named: Sequence[str] = ()  # with none here or in `listed`, everyone is judged
    listed: Sequence[str] = ()
    among: int | None = None  # the people from whom the named ones were picked
    hours: float | None = None  # the budget, or else
    share: float | None = None  # the share of the games whose analysis would cost as much
    deep: int | None = None  # the number of players who get the deepest search
    nodes: int | None = None  # of the deepest search
    calibration: str = "default"
    stockfish: str | None = None
    address: str | None = None
    since: date | None = None
    until: date | None = None
    events: Sequence[str] = ()
    game: str | None = None  # the id, link or number of one reported game
    previous: Location | None = None  # the OUT of an earlier sweep

    def __post_init__(self) -> None:
        self._check_the_budget()
        self._check_the_choice_of_games()

    def _check_the_budget(self) -> None:
        if self.share is not None and not 0 < self.share <= 1:
            raise CallError("--analyse must be above 0 and at most 1, such as 0.05")
        if self.hours is not None and not 0 <= self.hours < math.inf:
            raise CallError("--budget must be 0 or more core-hours, such as 0.5")
        if self.hours is not None and self.share is not None:
            raise CallError("--budget and --analyse both set the budget. Give one of them")
        if self.deep is not None and not 0 <= self.deep <= _MOST_DEEP:
            raise CallError(f"--deep must be a number of players from 0 to {_MOST_DEEP:,}")
        if self.deep == 0 and (self.hours or self.share):
            raise CallError(
                "--deep 0 runs no Stockfish, so it has no use for --budget or --analyse"
            )
        if self.nodes is not None and not _LEAST_NODES <= self.nodes <= _MOST_NODES:
            raise CallError(
                f"honest players were not measured with a search near {self.nodes:,} nodes. "
                f"Give --nodes from {_LEAST_NODES:,} to {_MOST_NODES:,}"
            )

    def _check_the_choice_of_games(self) -> None:
        if self.among is not None and self.among < 1:
            raise CallError("--among must be a number of people, from 1")
        if self.among and not self.named and not self.listed:
            raise CallError("--among is for use with --player or --players-from")
        check_days(self.since, self.until)
        if not all(any(map(str.isalnum, event)) for event in self.events):
            raise CallError("--event has no letter or digit. Give the event's name")
        if self.game is None:
            return
        needless = {
            "--since": self.since,
            "--until": self.until,
            "--event": self.events,
            "--among": self.among,
            "--deep": self.deep,
        }
        for option, value in needless.items():
            if value:
                raise CallError(f"--game looks at one game, so it has no use for {option}")

    def run(self, scored: Scored) -> Findings:
        baseline = Baseline(self._versions(), scored.common_engine(), scored.common_model_version())
        stockfish = self._stockfish()
        previous = self._previous(scored)
        with ExitStack() as stack:
            executors = stack.enter_context(Executors(self.address))
            executor = executors.for_scored_bytes(scored.size)
            scope = Scope.of(
                scored,
                executor,
                names=self.named,
                listed=self.listed,
                days=Filters(since=self.since, until=self.until),
                events=self.events,
                game=self.game,
                previous=previous,
            )
            scope.census.warn()
            out = stack.enter_context(owned_output(self.out, "sweep"))
            out.provenance = scored.provenance | self._own_provenance(baseline, stockfish)
            earlier_cases = _begin(out, previous)

            players, screening = screen_everyone(scored, baseline, scope, out, executor)
            verdicts = Verdicts.of(players, self.among or 0)
            stages = None
            confirmer = None
            if stockfish:
                name = stockfish.name
                stages = Stages(
                    searcher=Searcher(self.stockfish, name, scored, out, executors),
                    screening=screening,
                    depths=depths(self.nodes or JUDGE_NODES[-1]),
                    budget=self._budget(scope.tally.games),
                    inheritance=Inheritance(out, self.previous, name),
                )
                verdicts = stages.run(verdicts, bool(scope.census.named), self.deep)
                reviewer = stack.enter_context(Reviewer(stockfish.path, ENGINES_HERE))
                answers = out.work_folder("deep", digest("first choices", name, DEEP_ENOUGH))
                confirmer = Confirmer(reviewer, answers)

            findings = Findings.of(verdicts, scope, screening, stages)
            library = GameLibrary(scored, executor, findings, confirmer)
            written = write_report(findings, library, self._case_command(scored, findings), out)
            files = {*written, *screening.files, *earlier_cases, *withdrawn_cases(out)}
            record = record_of(findings)
            if previous:
                record |= previous.kept_when_finished(scope.census)
            out.record(files, complete=True, inputs=scored.locations, **record)
            if stages:
                stages.inheritance.hand_on()
            out.discard_unrecorded()
            out.clear_work("sweep")
        kept_cases = earlier_cases - set(written)
        if kept_cases:
            count = len(kept_cases)
            warn(f"Case files of earlier sweeps, which this one kept as they were: {count:,}.")
        return findings

    def _previous(self, scored: Scored) -> Previous | None:
        if not self.previous:
            return None
        people = [*self.named, *self.listed]
        question = scored.digest(people, self.since, self.until, list(self.events), self.game)
        return Previous.read(self.previous, self.out, question)

    def _own_provenance(self, baseline: Baseline, stockfish: _Stockfish | None) -> Provenance:
        """Return what the sweep adds to the scored output's: its references and its engine."""
        versions = [version.model_dump(mode="json") for version in baseline.versions]
        references = {"name": without_url_secrets(self.calibration), "versions": versions}
        engine = {"name": stockfish.name} if stockfish else None
        return Provenance.of(engines=[engine], calibrations=[references])

    def _budget(self, games: int) -> float:
        """Return the nodes that Stockfish may search."""
        if self.hours is not None:
            return self.hours * NODES_A_CORE_HOUR
        if self.share is not None:
            return max(self.share * games, _LEAST_GAMES_FOR_A_SHARE) * NODES_OF_A_STANDARD_GAME
        by_games = _DEFAULT_SHARE * games * NODES_OF_A_STANDARD_GAME
        return max(_DEFAULT_HOURS * NODES_A_CORE_HOUR, by_games)

    def _stockfish(self) -> _Stockfish | None:
        """Return a Stockfish that works, or None if none is wanted."""
        # The top players of --deep are searched whatever the budget.
        if self.deep == 0 or (self.hours == 0 and self.deep is None):
            return None
        try:
            path = find_stockfish(self.stockfish)
            return _Stockfish(path, engine_name(path))
        except EngineError as error:
            raise CallError(f"{error}. --deep 0 sweeps without Stockfish") from None

    def _versions(self) -> list[Version]:
        """Return the references. A file's come after the shipped ones, and so are preferred."""
        if self.calibration == PAWNBOOK:
            raise CallError("pawnbook has no honest reference. Leave out --calibration")
        given = find_versions(self.calibration)
        if not any(version.reference for version in given):
            raise CallError(
                f"--calibration {self.calibration} has no reference. Calibrate on more games"
            )
        # The shipped references fill any gaps in a file's, but must not be listed twice.
        return given if given == shipped_versions() else [*shipped_versions(), *given]

    def _case_command(self, scored: Scored, findings: Findings) -> str:
        """Return the command that makes a case from the same games, up to the player's name."""
        words = ["plyscore", "sweep", *scored.locations, "--out", f"{self.out}-case"]
        options = {
            "--since": self.since,
            "--until": self.until,
            "--nodes": self.nodes,
            "--stockfish": self.stockfish,
            "--calibration": None if self.calibration == "default" else self.calibration,
            "--previous": self.out if findings.stages else None,  # for its searches
        }
        for option, value in options.items():
            if value:
                words += [option, str(value)]
        words += [f"--event={event}" for event in findings.scope.selection.events]
        if not all(run.record.complete for run in scored.runs):
            words.append("--allow-unfinished")
        words += ["--among", str(max(findings.threshold.players, 1)), "--player="]
        return shlex.join(map(without_url_secrets, words))


def _begin(out: OutputFolder, previous: Previous | None) -> set[str]:
    """Mark OUT as unfinished, and return the earlier case files, which it keeps."""
    out.check_datasets(PLAYER_GAMES)
    out.check_free(FILES)
    earlier_cases = earlier_pages(out, CASES) | withdrawn_cases(out)
    if not previous:
        out.record(earlier_cases, complete=False)
        return earlier_cases
    out.record(earlier_cases, complete=False, **previous.kept_flags())
    copy_searches(previous.folder, out)
    return earlier_cases
