"""The `evaluate` job: rate games or puzzles whose ratings are known, and report the errors."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import pyarrow.compute as pc

from plyscore.games.columns import floats, in_slices, mask_of
from plyscore.jobs.commands.corpus import Corpus, Reader
from plyscore.jobs.commands.puzzles import rate_puzzles
from plyscore.jobs.commands.score.shards import ShardSizes
from plyscore.jobs.errors import CallError
from plyscore.jobs.execution.executors import Executors
from plyscore.jobs.execution.pipeline import Pipeline, Shard, unlabelled
from plyscore.jobs.inputs.splits import ReadOptions
from plyscore.jobs.scoring.choices import ChosenModel, Scoring
from plyscore.jobs.scoring.stages import scoring_stages
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.ownership import owned_output
from plyscore.jobs.views import plots
from plyscore.jobs.views.terminal import emit, progress, say, show_table
from plyscore.ratingnet.catalogue import PUZZLES
from plyscore.ratingnet.evaluation import Figures, Outcomes, error_figures, game_figures
from plyscore.ratingnet.training.selection import rated_human_games
from plyscore.strength.engine.budgets import EMBEDDED, OFF

logger = logging.getLogger(__name__)

_PLOTS = _BY_PLY, _AGAINST_TRUE = "error-by-ply.png", "predicted-against-true.png"


def _with_error(figure: Figures | None, layout: str = ",.0f") -> str | None:
    if figure is None:
        return None
    error = "" if figure["se"] is None else f" ± {figure['se']:{layout}}"
    return f"{figure['value']:{layout}}{error}"


def _show_errors(groups: dict[str, Figures], heading: str, noun: str) -> None:
    """Print the absolute and the squared errors, as the paper's two tables have them."""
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


def _show_game_figures(figures: Figures) -> None:
    say(f"On the scale {figures['rating_scale']}:")
    _show_errors(figures["by_time_class"], "Time class", "Games")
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


def _rated_games(shard_games: int, read: Reader) -> Iterator[Shard[None]]:
    for games in map(rated_human_games, read()):
        yield from unlabelled(in_slices(games, shard_games))


def _outcomes(shard: Shard[None]) -> tuple[Outcomes, Counter[str]]:
    """Also count the games of each pool that the model has no scale for."""
    games = shard.table.filter(shard.table["reason"].is_null())
    is_foreign = mask_of(pc.not_equal(games["pool"], games["rating_scale"]))
    return Outcomes.of(games.filter(~is_foreign)), Counter(
        games["pool"].filter(is_foreign).to_pylist()
    )


@dataclass(frozen=True)
class EvaluateJob:
    out: Location
    model: ChosenModel
    engine: str | None
    nodes: int | None = None
    stockfish: str | None = None
    device: str = "auto"
    address: str | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    allow_unfinished: bool = False

    def run(self, arguments: Sequence[str]) -> None:
        with owned_output(self.out, "evaluate") as out:
            out.check_free(_PLOTS)
            evaluate = self._puzzles if self.model.kind == PUZZLES else self._games
            figures, pictures = evaluate(arguments)
            for name, picture in pictures.items():
                out.write(name, picture)
            summary = {"model": self.model.record(), "engine": self.engine, **figures}
            out.record(pictures, **summary)
            out.discard_unrecorded()
        if not emit("summary", out=str(self.out), **summary):
            say(f"Figures and plots: {self.out}")

    def _games(self, arguments: Sequence[str]) -> tuple[Figures, dict[str, bytes]]:
        scoring = Scoring.of(self.engine or OFF, self.nodes, self.model, stockfish=self.stockfish)
        scoring = replace(scoring, keeps_scores=self.engine in (None, EMBEDDED))
        read = partial(_rated_games, ShardSizes.of(scoring).unsaved)
        pipeline = Pipeline(read, scoring_stages(scoring), _outcomes)
        corpus = Corpus.of_games(arguments, self.reading, self.allow_unfinished)
        workload, results, done = corpus.workload(scoring.nodes), [], 0
        foreign = Counter[str]()
        with Executors(self.address) as executors, progress("games") as show:
            executor = executors.for_workload(workload)
            for result, pools in executor.run(pipeline, corpus.readers, workload, self.device):
                results.append(result)
                foreign += pools
                show(done := done + len(result.plies), None)
        if foreign and not done:
            raise CallError(
                f"--model {self.model.file.name} has no scale for the pool {min(foreign)}"
            )
        for pool, count in foreign.items():
            logger.warning(
                "Leaving out %d games of the pool %s: the model has no such scale.", count, pool
            )
        if not done:
            raise CallError("the input has no rated game between people with both their ratings")
        by_scale = Outcomes.joined(results).by_scale()
        figures: Figures
        figures, *others = (
            game_figures(each) | {"rating_scale": name} for name, each in by_scale.items()
        )
        for each in (figures, *others):
            _show_game_figures(each)
        outcomes, scale = by_scale[figures["rating_scale"]], figures["rating_scale"]
        error_of_mean = figures["by_time_class"]["all"]["mean_mae"]["value"]
        return figures | {"other_scales": others}, {
            _BY_PLY: plots.error_by_ply(figures["mae_by_ply"], error_of_mean, scale),
            _AGAINST_TRUE: plots.predicted_against_true(outcomes.truth, outcomes.rating, scale),
        }

    def _puzzles(self, arguments: Sequence[str]) -> tuple[Figures, dict[str, bytes]]:
        corpus = Corpus.of_puzzles(arguments)
        rows = rate_puzzles(corpus, self.model.file, self.device, self.address)[0]
        rows = rows.filter(rows["rating"].is_valid())
        if not len(rows):
            raise CallError("no puzzle of the input has a Rating to compare with")
        truth, ratings = floats(rows["rating"]), floats(rows["estimate"])
        figures = {"all": error_figures(truth, ratings, truth.mean())}
        _show_errors(figures, "", "Puzzles")
        return figures, {
            _AGAINST_TRUE: plots.predicted_against_true(truth, ratings, "lichess puzzles")
        }
