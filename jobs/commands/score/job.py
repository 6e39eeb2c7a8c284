"""The `score` job: compare the input with OUT, then read, analyse, rate, checkpoint and publish."""

import contextlib
import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from plyscore.jobs.commands.score.changes import find_changes, identified, match_files
from plyscore.jobs.commands.score.filters import SAMPLER, Filters
from plyscore.jobs.commands.score.overlaps import StoredGames
from plyscore.jobs.commands.score.rescoring import (
    inherited_settings,
    rescoring_advice,
    rescoring_changes,
)
from plyscore.jobs.commands.score.shards import GameEstimate, ShardCutter, ShardSizes
from plyscore.jobs.commands.score.versions import is_still_there
from plyscore.jobs.errors import CallError, JobError, checking_the_call
from plyscore.jobs.execution.executors import Executors, check_device
from plyscore.jobs.execution.layout import Workload
from plyscore.jobs.execution.pipeline import Pipeline
from plyscore.jobs.execution.ray_session import STALL_MINUTES, is_private
from plyscore.jobs.inputs.finding import InputFile, Inputs, find_inputs, holds_games
from plyscore.jobs.inputs.splits import ReadOptions, Split, is_read_in_ranges, plan_splits
from plyscore.jobs.scored.ledger import LedgerEntry, path_of
from plyscore.jobs.scored.publishing import Publisher
from plyscore.jobs.scored.reader import Run
from plyscore.jobs.scored.record import GAMES, METHOD_VERSION, Receipt, Record
from plyscore.jobs.scored.writer import ScoredWriter
from plyscore.jobs.scoring.choices import Scoring
from plyscore.jobs.scoring.stages import scoring_stages
from plyscore.jobs.storage.listing import FileInfo
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.ownership import OutputFolder, owned_output
from plyscore.jobs.views.terminal import progress

logger = logging.getLogger(__name__)

_SLOWEST_MINUTES_PER_NODE = 1e-4  # of the budget, for a long game that is a shard by itself
_SIGNS_OF_LIFE_PER_STALL = 20


def inputs_of(arguments: Sequence[str], runs: Sequence[Run], options: ReadOptions) -> Inputs:
    if runs:
        return Inputs([file for run in runs for file in [*run.files, *run.rejected]], 0)
    return find_inputs(arguments, partial(holds_games, encoding=options.encoding))


def _chosen(settings: dict[str, Any]) -> dict[str, Any]:
    """Leave out the filters that are not set, which an earlier release may not have had."""
    return {name: value for name, value in settings.items() if value}


class Outcome(NamedTuple):
    record: Record
    wholly_rejected: list[str]  # the files of the input that were last added, if none gave a score


def _wholly_rejected(writer: ScoredWriter, files: Sequence[InputFile]) -> list[str]:
    """These fail every run until they are mended or left out, or other files give scores."""
    progress = writer.record.progress
    if not progress.latest_plan.are_all_rejected:
        return []
    latest = [entry for entry in writer.ledger if entry.plan == progress.plan - 1]
    with_games = [entry for entry in latest if entry.outcome.has_games]
    return [str(file.location) for file in match_files(files, with_games)[0].values()]


@dataclass(frozen=True)
class ScoreJob:
    out: Location
    scoring: Scoring
    filters: Filters
    options: ReadOptions
    model_option: str  # these two as they were typed, for messages
    calibration_option: str
    device: str = "auto"
    address: str | None = None
    stall_minutes: float | None = None
    overwrite: bool = False
    replaced: Sequence[Location] = ()
    _warnings: set[str] = field(default_factory=set)

    def run(self, arguments: Sequence[str], runs: Sequence[Run]) -> Outcome:
        """Score the archives that `arguments` name, or else the earlier `runs`."""
        start = time.monotonic()
        check_device(self.device, self.address)
        inputs = self._inputs(arguments, runs)
        if self.scoring.engine_warning:
            logger.warning(self.scoring.engine_warning)
        with (
            owned_output(self.out, "score") as out,
            Executors(self.address, self._patience()) as executors,
        ):
            writer = self._writer(out, runs)
            with checking_the_call():
                files = identified(inputs.files, writer.ledger)
            games = self._finish_earlier_plan(writer, files, executors)
            if runs:
                changes = rescoring_changes(files, writer.ledger, runs)
            else:
                stored = StoredGames(writer.parts(GAMES))
                changes = find_changes(
                    files, writer.ledger, stored, self.replaced, self.options.encoding
                )
            writer.update_ledger(changes.ledger)
            if changes.replaced:
                writer.remove_files(changes.replaced)
            if changes.to_score:
                splits = self._open_plan(writer, changes.to_score)
                games += self._score_plan(writer, splits, executors)
            if copies := len(files) - len({file.fingerprint for file in files}):
                logger.warning("Input files that are copies of others, and count once: %d", copies)
            seconds = round(time.monotonic() - start, 1)
            writer.finish(inputs.skipped, {"games": games, "seconds": seconds})
        if not writer.record.counts.read and not writer.record.damaged_files:
            raise JobError("no file of the input holds a chess game. Check the path")
        return Outcome(writer.record, _wholly_rejected(writer, files))

    def _open_plan(self, writer: ScoredWriter, files: Sequence[InputFile]) -> list[Split]:
        plan = writer.record.progress.plan
        forced = set(map(path_of, self.replaced))
        entries = [
            LedgerEntry.of(file, plan, is_read_in_ranges(file), path_of(file.location) in forced)
            for file in files
        ]
        writer.open_plan(entries)
        return plan_splits(files, [entry.in_ranges for entry in entries])

    def _patience(self) -> float:
        return self.stall_minutes or STALL_MINUTES + self.scoring.nodes * _SLOWEST_MINUTES_PER_NODE

    def _inputs(self, arguments: Sequence[str], runs: Sequence[Run]) -> Inputs:
        inputs = inputs_of(arguments, runs, self.options)
        archives = {path_of(file.location) for file in inputs.files if not file.is_scored}
        if stray := [location for location in self.replaced if path_of(location) not in archives]:
            raise CallError(f"--replace {stray[0]} is not one of the input's files of games")
        return inputs

    def _writer(self, out: OutputFolder, runs: Sequence[Run]) -> ScoredWriter:
        """Go on with the run in OUT, if it is the same one as this."""
        settings = inherited_settings(self.filters.record() | {"pool": self.options.pool}, runs)
        new = Record(
            method_version=METHOD_VERSION,
            settings=settings,
            sampler=SAMPLER,
            **self.scoring.record(),
        )
        earlier = Record.read(self.out)
        if not earlier or self.overwrite:
            return ScoredWriter.start(out, new)
        advice = "Choose another --out, or add --overwrite to discard its scores"
        for difference, is_same in {
            "other filters or another --pool": _chosen(earlier.settings) == _chosen(new.settings),
            "another engine or budget": earlier.engine == new.engine,
            "an unfinished --sample of an older kind": earlier.sampler == SAMPLER
            or earlier.complete
            or not self.filters.sample,
        }.items():
            if not is_same:
                raise CallError(f"{self.out} holds a run with {difference}. {advice}")
        if not runs:
            advice = rescoring_advice(
                self.out, earlier, self.model_option, self.calibration_option, new.scale
            )
        for difference, is_same in {
            "the format of another version of plyscore": earlier.format_version
            == new.format_version,
            "the numbers of another version of plyscore": earlier.method_version
            == new.method_version,
            "another model": earlier.model["version"] == new.model["version"],
            "another --scale": earlier.scale == new.scale,
            "another calibration": earlier.calibration == new.calibration,
        }.items():
            if not is_same:
                raise CallError(f"{self.out} holds a run with {difference}. {advice}")
        return ScoredWriter.resume(out, earlier.replace(sampler=SAMPLER, plyscore=new.plyscore))

    def _finish_earlier_plan(
        self, writer: ScoredWriter, files: Sequence[InputFile], executors: Executors
    ) -> int:
        """Finish a stopped plan, all but the splits of files that have since changed or gone."""
        if not (planned := writer.planned):
            return 0
        matched = match_files(files, planned)[0]
        splits = plan_splits(
            [
                matched[entry.source]._replace(source=entry.source)
                if entry.source in matched
                else InputFile(Location(entry.path), FileInfo("file", entry.size), entry.source)
                for entry in planned
            ],
            [entry.in_ranges for entry in planned],
        )
        left = [{f.source for f in split.files} for split in splits[writer.record.progress.split :]]
        needed = set[str]().union(*left)
        lost = [e for e in planned if e.source in needed - matched.keys() and not e.is_unfinished]
        for entry in lost:
            if entry.is_scored or is_still_there(entry, files):
                raise CallError(
                    f"{self.out} has not finished {entry.source}. Give it as INPUT again"
                    + (", or choose another --out" if entry.is_scored else "")
                )
        if sources := {entry.source for entry in lost}:
            writer.give_up_on(set[str]().union(*(each for each in left if each & sources)))
        return self._score_plan(writer, splits, executors)

    def _score_plan(self, writer: ScoredWriter, splits: list[Split], executors: Executors) -> int:
        """Return the number of games that this try has scored or rejected."""
        unfinished = {entry.source for entry in writer.planned if entry.is_unfinished}
        given_up = {split.number for split in splits if split.files[0].source in unfinished}
        publisher, record = Publisher(writer, given_up), writer.record
        games = GameEstimate(
            splits[record.progress.split :], record.counts.scored + record.counts.rejected
        )
        for receipt in filter(publisher.add, writer.checkpoints.receipts()):
            games.add(receipt)
        done_before = games.done
        with progress("games", done_before) as show:
            for receipt in filter(
                publisher.add, self._receipts(writer, publisher, splits, executors)
            ):
                games.add(receipt)
                publisher.advance(executors.submit)
                show(games.done, games.expected())
                for warning in set(self.scoring.pool_warnings(receipt.pools)) - self._warnings:
                    logger.warning(warning)
                    self._warnings.add(warning)
            publisher.finish(executors.submit)
        writer.close_plan()
        return games.done - done_before

    def _workload(self, publisher: Publisher, splits: list[Split]) -> Workload:
        sizes = [split.size for split, _ in publisher.unfinished(splits)]
        return Workload(len(sizes), sum(sizes), self.scoring.nodes, bool(self.filters))

    def _receipts(
        self, writer: ScoredWriter, publisher: Publisher, splits: list[Split], executors: Executors
    ) -> Iterator[Receipt]:
        """Score the unfinished shards, and lay the workers out again when they are too few."""
        pipeline = Pipeline(
            ShardCutter.shards, scoring_stages(self.scoring), writer.checkpoints.commit
        )
        if not is_private(self.address):
            for split, _ in publisher.unfinished(splits):
                split.files[:] = map(writer.checkpoints.with_shared_copy, split.files)
        while left := publisher.unfinished(splits):
            cutters = [
                ShardCutter(
                    split,
                    finished,
                    ShardSizes.of(self.scoring, len(splits) - split.number),
                    self.filters,
                    self.options,
                    keeps_text=bool(self.scoring.budget),
                    longest_silence=60 * self._patience() / _SIGNS_OF_LIFE_PER_STALL,
                )
                for split, finished in left
            ]
            executor = executors.for_a_try(workload := self._workload(publisher, splits))
            receipts = executor.run(pipeline, cutters, workload, self.device)
            with contextlib.closing(receipts):
                for receipt in receipts:
                    yield receipt
                    if executor.has_outgrown_layout():
                        break
                else:
                    if publisher.unfinished(splits):
                        raise JobError("the input changed while it was read. Run the command again")
