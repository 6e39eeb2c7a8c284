"""The `evaluate` job: rate games or puzzles whose ratings are known, and report the errors."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from plyscore.games.columns import floats, in_pieces
from plyscore.jobs.commands.corpus import Corpus, Piece, read_piece
from plyscore.jobs.commands.puzzles import rate_puzzles
from plyscore.jobs.commands.score.shards import ShardSizes
from plyscore.jobs.errors import CallError, JobError, explained
from plyscore.jobs.execution.layout import Stages
from plyscore.jobs.execution.workers import Workers
from plyscore.jobs.scored.reader import ScoredFile
from plyscore.jobs.scoring.choices import Scoring, find_model
from plyscore.jobs.scoring.stages import QualityStage, RatingStage
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.views import plots
from plyscore.jobs.views.terminal import progress, say, show_table
from plyscore.ratingnet.catalogue import PUZZLES, ModelFile
from plyscore.ratingnet.evaluation import Figures, Outcomes, error_figures, game_figures
from plyscore.ratingnet.training.selection import rated_human_games
from plyscore.strength.engine.budgets import EMBEDDED, OFF


def _with_error(figure: Figures | None, layout: str = ",.0f") -> str | None:
    if figure is None:
        return None
    error = "" if figure["se"] is None else f" ± {figure['se']:{layout}}"
    return f"{figure['value']:{layout}}{error}"


def show_errors(groups: dict[str, Figures], heading: str, noun: str) -> None:
    """The paper's two tables."""
    absolute, squared = [], []
    for name, figures in groups.items():
        label = name, f"{figures['count']:,}"
        share = _with_error(figures["share"], ".3f")
        absolute.append(
            [*label, _with_error(figures["mae"]), _with_error(figures["mean_mae"]), share]
        )
        squared.append([*label, _with_error(figures["mse"]), _with_error(figures["mean_mse"])])
    headings = [heading, noun, "Model", "Guessing the mean"]
    show_table("Mean absolute error (MAE)", [*headings, "Share"], absolute)
    show_table("Mean squared error (MSE)", headings, squared)


def show_game_figures(figures: Figures) -> None:
    show_errors(figures["by_time_class"], "Time class", "Games")
    if coverage := figures["interval_coverage"]:
        rows = (
            [name, f"{held['count']:,}", _with_error(held, ".1%")]
            for name, held in coverage.items()
        )
        show_table("The 80% interval", ["Plies", "Games", "Holds the true rating"], rows)
    for key, heading in [("bias_by_true_rating", "True rating"), ("bias_by_estimate", "Estimate")]:
        rows = (
            [name, f"{band['sides']:,}", f"{band['bias']:+.0f}"]
            for name, band in figures[key].items()
        )
        show_table(f"Bias by {heading.lower()}", [heading, "Sides", "Bias"], rows)
    say("Estimates run from {:.0f} to {:.0f}".format(*figures["range_of_estimates"]))
    if figures["gap_correlation"] is not None:
        say(f"Correlation of the predicted and the true gap: {figures['gap_correlation']:.2f}")
    if figures["own_moves_gap_correlation"] is not None:
        say(
            f"From each side's own moves: MAE {_with_error(figures['own_moves']['mae'])}, "
            f"gap correlation {figures['own_moves_gap_correlation']:.2f}"
        )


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
