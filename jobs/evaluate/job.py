"""The `evaluate` job: rate games or puzzles whose ratings are known, and report the errors."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from games.columns import floats, in_pieces
from jobs.errors import CallError, JobError, explained
from jobs.evaluate.tables import show_errors, show_game_figures
from jobs.execution.layout import Stages
from jobs.execution.workers import Workers
from jobs.files.corpus import Corpus, Piece, read_piece
from jobs.files.scored import ScoredFile
from jobs.files.storage import Location
from jobs.models import find_model
from jobs.puzzles import rate_puzzles
from jobs.score.shards import ShardSizes
from jobs.scoring import Scoring
from jobs.stages import QualityStage, RatingStage
from jobs.views import plots
from jobs.views.terminal import progress, say
from ratingnet.catalogue import PUZZLES, ModelFile
from ratingnet.evaluation import Figures, Outcomes, error_figures, game_figures
from ratingnet.training.selection import rated_human_games
from strength.budgets import EMBEDDED, OFF


def _read_rated(scoring: Scoring, keeps_scores: bool, piece: Piece) -> Iterator[pa.Table]:
    """Tables that have their scores, unless Stockfish is to give them."""
    for games in map(rated_human_games, read_piece(piece)):
        if not scoring.budget and not (keeps_scores and isinstance(piece, ScoredFile)):
            games = QualityStage(scoring)(games)
        yield from in_pieces(games, ShardSizes.of(scoring).piece)


class _Judge:
    def __init__(self, scoring: Scoring, device: str) -> None:
        self._rate = RatingStage(scoring, device)

    def __call__(self, games: pa.Table) -> Outcomes:
        return Outcomes.of(self._rate(games.filter(games["reason"].is_null())))


@dataclass(frozen=True)
class EvaluateJob:
    out: Location
    model: str
    engine: str | None
    nodes: int | None = None
    stockfish: str | None = None
    device: str = "auto"
    address: str | None = None
    allow_unfinished: bool = False

    def run(self, arguments: Sequence[str]) -> None:
        kind, model = find_model(self.model)
        figures, pictures = (
            self._puzzles(arguments, model) if kind == PUZZLES else self._games(arguments)
        )
        record = {
            "model": {"name": model.name, "version": model.version},
            "engine": self.engine,
            **figures,
        }
        with explained(f"write to {self.out}", JobError):
            (self.out / "evaluation.json").write(json.dumps(record, indent=2).encode())
            for name, picture in pictures.items():
                (self.out / f"{name}.png").write(picture)
        say(f"Figures and plots: {self.out}")

    def _games(self, arguments: Sequence[str]) -> tuple[Figures, dict[str, bytes]]:
        scoring = Scoring.of(self.engine or OFF, self.nodes, self.model, stockfish=self.stockfish)
        read = partial(_read_rated, scoring, self.engine in (None, EMBEDDED))
        analyse = partial(QualityStage, scoring) if scoring.budget else None
        stages = Stages(read, analyse, partial(_Judge, scoring))
        corpus, parts, done = Corpus.of_games(arguments, self.allow_unfinished), [], 0
        with Workers(self.address) as workers, progress("games") as show:
            work = corpus.work(scoring.nodes)
            for part in workers.stream(corpus.pieces, work, stages, self.device):
                parts.append(part)
                show(done := done + len(part.plies), None)
        if not done:
            raise CallError("no game of the input is a rated game of people with both ratings")
        outcomes = Outcomes.joined(parts)
        show_game_figures(figures := game_figures(outcomes))
        error_of_mean = figures["by_time_class"]["all"]["mean_mae"]["value"]
        return figures, {
            "error-by-ply": plots.error_by_ply(figures["mae_by_ply"], error_of_mean),
            "predicted-against-true": plots.predicted_against_true(outcomes.truth, outcomes.rating),
        }

    def _puzzles(
        self, arguments: Sequence[str], model: ModelFile
    ) -> tuple[Figures, dict[str, bytes]]:
        rows = rate_puzzles(arguments, model, self.device, self.address)[0]
        rows = rows.filter(rows["rating"].is_valid())
        if not len(rows):
            raise CallError("no puzzle of the input has a Rating to compare with")
        truth, ratings = floats(rows["rating"]), floats(rows["estimate"])
        figures = {"all": error_figures(truth, ratings, truth.mean())}
        show_errors(figures, "", "Puzzles")
        return figures, {"predicted-against-true": plots.predicted_against_true(truth, ratings)}
