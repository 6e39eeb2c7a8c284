"""The `score` job: compare the input with OUT, then read, analyse, rate, checkpoint and publish."""

import contextlib
import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from plyscore.jobs.commands.score.changes import Changes, find_changes, identified, match_files
from plyscore.jobs.commands.score.continuing import START_AGAIN, continued, rescoring_advice
from plyscore.jobs.commands.score.estimate import GameEstimate
from plyscore.jobs.commands.score.filters import SAMPLER, Filters
from plyscore.jobs.commands.score.overlaps import StoredGames
from plyscore.jobs.commands.score.rescoring import (
    inherited_settings,
    rescoring_changes,
    with_forgotten_of,
)
from plyscore.jobs.commands.score.shards import ShardCutter, ShardSizes
from plyscore.jobs.commands.score.stopped_plans import take_up_plan
from plyscore.jobs.errors import CallError, JobError, checking_the_call
from plyscore.jobs.execution.executors import Executors, check_device
from plyscore.jobs.execution.pipeline import Pipeline
from plyscore.jobs.execution.ray_session import STALL_MINUTES, is_private
from plyscore.jobs.inputs.finding import InputFile, Inputs, find_inputs, holds_games
from plyscore.jobs.inputs.splits import (
    ReadOptions,
    Split,
    is_read_in_ranges,
    plan_splits,
    text_bytes,
)
from plyscore.jobs.scored.forgotten import Forgotten
from plyscore.jobs.scored.ledger import LedgerEntry, path_of
from plyscore.jobs.scored.publishing import FinishedShards, Publisher
from plyscore.jobs.scored.reader import Run
from plyscore.jobs.scored.record import GAMES, METHOD_VERSION, Receipt, Record, masked_settings
from plyscore.jobs.scored.writer import ScoredWriter
from plyscore.jobs.scoring.choices import Scoring
from plyscore.jobs.scoring.stages import scoring_stages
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
    return [str(file.location) for file in match_files(files, with_games).known.values()]


def _with_masked_sources(files: Sequence[InputFile], forgotten: Forgotten) -> list[InputFile]:
    sources = forgotten.masked([file.source for file in files])
    return [file._replace(source=source) for file, source in zip(files, sources, strict=True)]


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
    _warnings: set[str] = field(default_factory=set)  # those that have been given

    def run(self, arguments: Sequence[str], runs: Sequence[Run]) -> Outcome:
        """Score the archives that `arguments` name, or else the earlier `runs`.

        A plan is the list of files that one command takes on. A stopped command's plan is finished
        first, so that the input is then compared with a settled OUT. The rows of forgotten people
        and of replaced files are removed next, and the files that are left to score make a new
        plan.
        """
        start = time.monotonic()
        check_device(self.device, self.address)
        inputs = self._inputs(arguments, runs)
        if self.scoring.engine_warning:
            logger.warning(self.scoring.engine_warning)
        with (
            owned_output(self.out, "score") as out,
            Executors(self.address, self._minutes_to_stall()) as executors,
        ):
            writer = self._writer(out, runs)
            forgotten = with_forgotten_of(runs, writer.record.forgotten)
            writer.recall_paths([path_of(file.location) for file in inputs.files])
            with checking_the_call():
                files = identified(_with_masked_sources(inputs.files, forgotten), writer.ledger)

            done = Counter(games=0)
            if writer.planned:
                splits = take_up_plan(self.out, writer, files)
                done.update(self._score_plan(writer, splits, executors))
            changes = self._changes(writer, files, runs)
            writer.update_ledger(changes.ledger)
            if forgotten != writer.record.forgotten:
                writer.forget(forgotten)
            if changes.replaced:
                writer.remove_files(changes.replaced)
            if changes.to_score:
                splits = self._open_plan(writer, changes.to_score)
                done.update(self._score_plan(writer, splits, executors))

            copies = len(files) - len({file.fingerprint for file in files})
            if copies:
                logger.warning("Input files that are copies of others, and count once: %d", copies)
            seconds = round(time.monotonic() - start, 1)
            writer.finish(inputs.skipped, last_try={**done, "seconds": seconds})

        record = writer.record
        if not (record.counts.read or record.damaged_files or record.forgotten):
            raise JobError("no file of the input holds a chess game. Check the path")
        return Outcome(record, _wholly_rejected(writer, files))

    def _minutes_to_stall(self) -> float:
        return self.stall_minutes or STALL_MINUTES + self.scoring.nodes * _SLOWEST_MINUTES_PER_NODE

    def _inputs(self, arguments: Sequence[str], runs: Sequence[Run]) -> Inputs:
        inputs = inputs_of(arguments, runs, self.options)
        archives = {path_of(file.location) for file in inputs.files if not file.is_scored_output}
        for location in self.replaced:
            if path_of(location) not in archives:
                raise CallError(f"--replace {location} is not one of the input's files of games")
        return inputs

    def _writer(self, out: OutputFolder, runs: Sequence[Run]) -> ScoredWriter:
        """Go on with the run in OUT, if it is the same one as this."""
        earlier = Record.read(self.out)
        forgotten = with_forgotten_of(runs, earlier.forgotten if earlier else Forgotten())
        given = masked_settings(self.filters.record() | {"pool": self.options.pool}, forgotten)
        new = Record(
            method_version=METHOD_VERSION,
            settings=inherited_settings(given, runs),
            sampler=SAMPLER,
            **self.scoring.record(),
        ).with_forgotten(forgotten)
        if not earlier or self.overwrite:
            return ScoredWriter.start(out, new, earlier)
        advice = START_AGAIN
        if not runs:
            advice = rescoring_advice(
                self.out, earlier, self.model_option, self.calibration_option, new.scale
            )
        return ScoredWriter.resume(out, continued(self.out, earlier, new, advice))

    def _changes(
        self, writer: ScoredWriter, files: Sequence[InputFile], runs: Sequence[Run]
    ) -> Changes:
        if runs:
            return rescoring_changes(files, writer.ledger, runs)
        stored = StoredGames(writer.parts(GAMES), writer.record.forgotten)
        return find_changes(files, writer.ledger, stored, self.replaced, self.options.encoding)

    def _open_plan(self, writer: ScoredWriter, files: Sequence[InputFile]) -> list[Split]:
        plan = writer.record.progress.plan
        forced = set(map(path_of, self.replaced))
        entries = [
            LedgerEntry.of(file, plan, is_read_in_ranges(file), path_of(file.location) in forced)
            for file in files
        ]
        writer.open_plan(entries)
        return plan_splits(files, [entry.in_ranges for entry in entries])

    def _score_plan(
        self, writer: ScoredWriter, splits: list[Split], executors: Executors
    ) -> Counter[str]:
        """Count the `games` that this try has scored or rejected, and any that it `kept_out`."""
        unfinished = {entry.source for entry in writer.planned if entry.is_unfinished}
        given_up = {split.number for split in splits if split.files[0].source in unfinished}
        publisher = Publisher(writer, given_up)
        published_games = writer.record.counts.scored + writer.record.counts.rejected
        estimate = GameEstimate(splits[writer.record.progress.split :], published_games)
        for receipt in writer.checkpoints.receipts():
            if publisher.add(receipt):
                estimate.add(receipt)

        done = Counter[str]()
        with progress("games", estimate.done) as show:
            for receipt in self._receipts(writer, publisher, splits, executors):
                if not publisher.add(receipt):
                    continue
                done += Counter(games=receipt.games, kept_out=receipt.kept_out)
                estimate.add(receipt)
                publisher.advance(executors.submit)
                show(estimate.done, estimate.expected())
                self._warn_once(self.scoring.pool_warnings(receipt.pools))
            publisher.finish(executors.submit)
        writer.close_plan()
        return done

    def _warn_once(self, warnings: Sequence[str]) -> None:
        for warning in warnings:
            if warning not in self._warnings:
                logger.warning(warning)
                self._warnings.add(warning)

    def _cutter(
        self, split: Split, finished: FinishedShards, all_splits: int, forgotten: Forgotten
    ) -> ShardCutter:
        return ShardCutter(
            split,
            finished,
            ShardSizes.of(self.scoring, splits_left=all_splits - split.number),
            self.filters,
            self.options,
            keeps_text=bool(self.scoring.budget),
            longest_silence=60 * self._minutes_to_stall() / _SIGNS_OF_LIFE_PER_STALL,
            forgotten=forgotten,
        )

    def _receipts(
        self, writer: ScoredWriter, publisher: Publisher, splits: list[Split], executors: Executors
    ) -> Iterator[Receipt]:
        """Score the unfinished shards, and yield the receipt of each.

        If the cluster grows far beyond what the workers were laid out for, the pipeline is stopped
        and started again on the shards that are left. The caller must add each receipt to
        `publisher`, which is how this knows what is left.
        """
        stages = scoring_stages(self.scoring)
        pipeline = Pipeline(ShardCutter.shards, stages, writer.checkpoints.commit)
        left = publisher.unfinished(splits)
        if not is_private(self.address):  # Other machines cannot read this one's downloads.
            for split, _ in left:
                split.files[:] = map(writer.checkpoints.with_shared_copy, split.files)
        while left:
            cutters = [
                self._cutter(split, finished, len(splits), writer.record.forgotten)
                for split, finished in left
            ]
            size = text_bytes([split for split, _ in left])
            workload = self.scoring.workload(len(left), size, bool(self.filters))
            executor = executors.for_workload(workload)
            has_outgrown_layout = False
            receipts = executor.run(pipeline, cutters, workload, self.device)
            with contextlib.closing(receipts):
                for receipt in receipts:
                    yield receipt
                    has_outgrown_layout = executor.has_outgrown_layout()
                    if has_outgrown_layout:
                        break
            left = publisher.unfinished(splits)
            # A pipeline that ran to its end leaves shards only if a file no longer cuts as it did.
            if left and not has_outgrown_layout:
                raise JobError("the input changed while it was read. Run the command again")
