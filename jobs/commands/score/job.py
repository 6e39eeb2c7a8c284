"""The `score` job: plan, read, analyse, rate, checkpoint and publish."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial

from plyscore.jobs.commands.score.filters import Filters
from plyscore.jobs.commands.score.shards import Receipt, ShardCutter, ShardSizes
from plyscore.jobs.commands.score.steps import Analyse, RateAndCommit, cut
from plyscore.jobs.commands.score.tally import Tally
from plyscore.jobs.errors import JobError, explained
from plyscore.jobs.execution.layout import Stages, Work
from plyscore.jobs.execution.ray_session import STALL_MINUTES, check_device
from plyscore.jobs.execution.workers import Workers
from plyscore.jobs.inputs.finding import InputFile, Inputs, Unit, plan_units
from plyscore.jobs.scored.ledger import Ledger
from plyscore.jobs.scored.output import Output
from plyscore.jobs.scored.publishing import Publisher
from plyscore.jobs.scored.record import Record
from plyscore.jobs.scoring.choices import Scoring
from plyscore.jobs.storage.lease import leased
from plyscore.jobs.storage.locations import be_patient
from plyscore.jobs.views.terminal import progress, say

_SLOWEST_MINUTES_PER_NODE = 1e-4  # of the budget, for a long game that is a shard by itself


@dataclass(frozen=True)
class ScoreJob:
    output: Output
    scoring: Scoring
    filters: Filters
    pool: str | None = None
    device: str = "auto"
    address: str | None = None
    stall_minutes: float | None = None

    def run(self, inputs: Inputs, overwrite: bool) -> Record:
        start, ledger = time.monotonic(), Ledger(self.output.root)
        check_device(self.device, self.address)
        new = Record(settings=asdict(self.filters) | {"pool": self.pool}, **self.scoring.record())
        with leased(self.output.root) as lease, Workers(self.address, self._patience()) as workers:
            record = self.output.begin(new, overwrite)
            with explained(f"read {self.output.root}"):
                batches = ledger.unfinished(inputs.files, record.progress.batch)
            be_patient()
            games = 0
            for files in batches:
                self._open_batch(record, ledger, files)
                publisher = Publisher(self.output, record, lease, workers.submit)
                games += self._score(plan_units(files), publisher, record, workers)
                self._close_batch(record, files)
            record.complete = not record.damaged_files
            record.counts.skipped_files = inputs.skipped + record.progress.files_without_games
            record.last_try = {"games": games, "seconds": round(time.monotonic() - start, 1)}
            self.output.finish(record)
        if not record.counts.read and not record.damaged_files:
            raise JobError("no file of the input holds a chess game: check the path")
        return record

    def _patience(self) -> float:
        return self.stall_minutes or STALL_MINUTES + self.scoring.nodes * _SLOWEST_MINUTES_PER_NODE

    def _open_batch(self, record: Record, ledger: Ledger, files: list[InputFile]) -> None:
        record.complete = False
        self.output.write_record(record)
        with explained(f"write to {self.output.root}", JobError):
            ledger.add(record.progress.batch, files)

    def _close_batch(self, record: Record, files: list[InputFile]) -> None:
        record.inputs["files"] += len(files)
        record.inputs["bytes"] += sum(file.size for file in files)
        at = record.progress
        at.batch, at.unit, at.shard = at.batch + 1, 0, 0

    def _score(
        self, units: list[Unit], publisher: Publisher, record: Record, workers: Workers
    ) -> int:
        """Returns the number of games that this try has scored or rejected."""
        tally = Tally(units[record.progress.unit :], record.counts.scored + record.counts.rejected)
        with explained(f"read {self.output.root}", JobError):
            for receipt in filter(publisher.add, publisher.checkpoints.receipts()):
                tally.add(receipt)
        earlier, has_warned = tally.games, False
        with progress("games", earlier) as show:
            for receipt in filter(publisher.add, self._receipts(units, publisher, workers)):
                tally.add(receipt)
                publisher.advance()
                show(tally.games, tally.expected_games())
                if receipt.lacked_cuda and not has_warned:
                    say(
                        "A worker has a GPU that its torch cannot use: it rates on the CPU.",
                        stderr=True,
                    )
                    has_warned = True
            publisher.finish()
        return tally.games - earlier

    def _cutter(self, units_left: int) -> ShardCutter:
        sizes = ShardSizes.of(self.scoring, units_left)
        return ShardCutter(sizes, self.filters, self.pool, keeps_text=bool(self.scoring.budget))

    def _receipts(
        self, units: list[Unit], publisher: Publisher, workers: Workers
    ) -> Iterator[Receipt]:
        """The pools are laid out again whenever the cluster has outgrown them."""
        stages = Stages(
            cut,
            partial(Analyse, self.scoring) if self.scoring.budget else None,
            partial(RateAndCommit, self.scoring, publisher.checkpoints),
        )
        while left := publisher.unfinished(units):
            size = sum(unit.size for unit, _ in left)
            work = Work(len(left), size, self.scoring.nodes, bool(self.filters))
            items = [(self._cutter(len(units) - unit.number), unit, done) for unit, done in left]
            receipts = workers.stream(items, work, stages, self.device)
            outgrown = workers.growth(work)
            with contextlib.closing(receipts):
                for receipt in receipts:
                    yield receipt
                    if outgrown():
                        break
                else:
                    if publisher.unfinished(units):
                        raise JobError("the input changed while it was read: add --overwrite")
