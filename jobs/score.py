"""The `score` job: read, analyse, rate and commit."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

from jobs.display import progress
from jobs.errors import JobError
from jobs.filters import Filters
from jobs.inputs import Inputs, Unit, digest_of, find_inputs, plan_units
from jobs.layout import Step, Work, lay_out
from jobs.output import FORMAT_VERSION, Output
from jobs.ray_session import check_device, ray_session
from jobs.scoring import Scoring
from jobs.shards import Receipt, Shard, ShardCutter, ShardSizes
from jobs.stages import QualityStage, RatingStage
from jobs.tally import Tally
from jobs.warm_up import compile_once


class _Analyse:
    def __init__(self, scoring: Scoring) -> None:
        self._stage = QualityStage(scoring)

    def __call__(self, shard: Shard) -> Shard:
        with shard.receipt.timing("engine"):
            return shard._replace(games=self._stage(shard.games))


class _RateAndCommit:
    def __init__(self, scoring: Scoring, device: str, output: Output) -> None:
        # With no Stockfish to run, move quality is too little work for actors of its own.
        self._analyse = None if scoring.budget else _Analyse(scoring)
        self._stage, self._output = RatingStage(scoring, device), output

    def __call__(self, shard: Shard) -> Receipt:
        games, receipt = self._analyse(shard) if self._analyse else shard
        with receipt.timing("network"):
            games = self._stage(games)
        return self._output.commit(Shard(games, receipt))


def _cut(cutter: ShardCutter, work: tuple[Unit, set[int]]) -> Iterator[Shard]:
    return cutter.cut(*work)


@dataclass(frozen=True)
class ScoreJob:
    output: Output
    scoring: Scoring
    filters: Filters
    pool: str | None = None
    device: str = "auto"
    address: str | None = None

    def run(self, arguments: Sequence[str], overwrite: bool) -> dict[str, Any]:
        """Returns what run.json says."""
        start = time.monotonic()
        check_device(self.device, self.address)
        inputs = find_inputs(arguments, self.output.holds)
        units, identity = plan_units(inputs.files), self._identity(inputs)
        tally = Tally(units, inputs.skipped)
        for receipt in self.output.begin(identity, overwrite):
            tally.add(receipt)
        earlier = tally.games
        if left := tally.unfinished():
            compile_once()
            with progress("games", earlier) as show, ray_session(self.address):
                for receipt in self._receipts(left, len(units)):
                    tally.add(receipt)
                    show(tally.games, tally.expected_games())
        record = identity | tally.record()
        record["last_try"] = {
            "games": tally.games - earlier,
            "seconds": round(time.monotonic() - start, 1),
        }
        self.output.finish(record)
        if not record["counts"]["read"] and not tally.damage:
            raise JobError("no file of the input holds a chess game: check the path")
        return record

    def _identity(self, inputs: Inputs) -> dict[str, Any]:
        size = sum(file.size for file in inputs.files)
        return {
            "format_version": FORMAT_VERSION,
            "plyscore": version("plyscore"),
            "inputs": {
                "files": len(inputs.files),
                "bytes": size,
                "digest": digest_of(inputs.files),
            },
            "settings": asdict(self.filters) | {"pool": self.pool},
            **self.scoring.record(),
        }

    def _receipts(self, left: list[tuple[Unit, set[int]]], all_units: int) -> Iterator[Receipt]:
        import ray

        from jobs.pipeline import stream

        budget = self.scoring.budget
        work = Work(len(left), sum(unit.size for unit, _ in left), bool(budget), bool(self.filters))
        readers, engines, raters = lay_out(ray.cluster_resources(), self.device, work)
        cutter = ShardCutter(
            ShardSizes.of(budget, all_units), self.filters, self.pool, bool(budget)
        )
        steps = [Step(partial(_Analyse, self.scoring), engines)] if engines else []
        steps.append(
            Step(partial(_RateAndCommit, self.scoring, raters.device, self.output), raters)
        )
        return stream(left, partial(_cut, cutter), readers, steps)
