"""What the workers of `score` do with a shard."""

from collections.abc import Iterator

from plyscore.jobs.commands.score.shards import Done, Receipt, Shard, ShardCutter
from plyscore.jobs.inputs.finding import Unit
from plyscore.jobs.scored.checkpoints import Checkpoints
from plyscore.jobs.scoring.choices import Scoring
from plyscore.jobs.scoring.stages import QualityStage, RatingStage


def cut(work: tuple[ShardCutter, Unit, Done]) -> Iterator[Shard]:
    cutter, unit, done = work
    return cutter.cut(unit, done)


class Analyse:
    def __init__(self, scoring: Scoring) -> None:
        self._stage = QualityStage(scoring)

    def __call__(self, shard: Shard) -> Shard:
        with shard.receipt.timing("engine"):
            return shard._replace(games=self._stage(shard.games))


class RateAndCommit:
    def __init__(self, scoring: Scoring, checkpoints: Checkpoints, device: str) -> None:
        # With no Stockfish to run, move quality is too little work for actors of its own.
        self._analyse = None if scoring.budget else Analyse(scoring)
        self._stage, self._checkpoints = RatingStage(scoring, device), checkpoints

    def __call__(self, shard: Shard) -> Receipt:
        games, receipt = self._analyse(shard) if self._analyse else shard
        with receipt.timing("network"):
            games = self._stage(games)
        receipt.lacked_cuda = self._stage.lacks_cuda
        return self._checkpoints.commit(Shard(games, receipt))
