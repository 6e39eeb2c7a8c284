"""The `evaluate` job: rate games or puzzles whose ratings are known, and report the errors."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import floats, in_slices, mask_of, with_columns
from plyscore.jobs.commands.corpus import Corpus, Reader
from plyscore.jobs.commands.evaluate.tables import show_errors, show_game_figures
from plyscore.jobs.commands.puzzles import rate_puzzles
from plyscore.jobs.commands.score.rescoring import check_keep_evals
from plyscore.jobs.commands.score.shards import ShardSizes
from plyscore.jobs.errors import CallError
from plyscore.jobs.execution.executors import Executors
from plyscore.jobs.execution.pipeline import Pipeline, Shard, unlabelled
from plyscore.jobs.inputs.splits import ReadOptions
from plyscore.jobs.scoring.choices import ChosenModel, Scoring
from plyscore.jobs.scoring.stages import scoring_stages
from plyscore.jobs.storage.file_names import AGAINST_TRUE_PLOT, BY_PLY_PLOT
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.ownership import owned_output
from plyscore.jobs.views import plots
from plyscore.jobs.views.terminal import emit, progress, say
from plyscore.ratingnet.catalogue import PUZZLES
from plyscore.ratingnet.evaluation import Figures, Outcomes, error_figures, game_figures
from plyscore.ratingnet.training.selection import rated_human_games
from plyscore.strength.engine.budgets import EMBEDDED, OFF
from plyscore.strength.repeats import favours_none, repeats_among, traces_of

logger = logging.getLogger(__name__)


Plots = dict[str, bytes]  # by the name of the file


def _rated_games(shard_games: int, read: Reader) -> Iterator[Shard[None]]:
    """Yield the games to evaluate, with the rejected ones so that they can be counted."""
    for games in read():
        is_rejected = mask_of(games["reason"].is_valid())
        rated = rated_human_games(games.filter(~is_rejected))
        wanted = pa.concat_tables([rated, games.filter(is_rejected)])
        yield from unlabelled(in_slices(wanted, shard_games))


class _Evaluated(NamedTuple):
    """What one shard gives."""

    outcomes: Outcomes
    traces: pa.Table  # They tell which games are repeats. Each has its outcome's `row`.
    without_a_scale: Counter[str]  # the games of each pool that the model has no scale for
    rejected: int

    @property
    def games(self) -> int:
        return len(self.outcomes.truth)


def _evaluated(shard: Shard[None]) -> _Evaluated:
    readable = shard.table.filter(shard.table["reason"].is_null())
    lacks_scale = mask_of(pc.not_equal(readable["pool"], readable["rating_scale"]))
    games = readable.filter(~lacks_scale)
    numbered_games = with_columns(games, {"row": np.arange(len(games))})
    return _Evaluated(
        outcomes=Outcomes.of(games),
        traces=traces_of(numbered_games, favours_none(games), carried=["row"]),
        without_a_scale=Counter(readable["pool"].filter(lacks_scale).to_pylist()),
        rejected=len(shard.table) - len(readable),
    )


def _without_repeats(parts: Sequence[_Evaluated]) -> Outcomes:
    """A game that counted twice would make the standard errors too small."""
    outcomes = Outcomes.joined([part.outcomes for part in parts])
    traces = []
    first_row = 0
    for part in parts:
        traces.append(with_columns(part.traces, {"row": pc.add(part.traces["row"], first_row)}))
        first_row += part.games
    repeats = repeats_among(pa.concat_tables(traces), carried=["row"])["row"].unique().to_numpy()
    if len(repeats):
        logger.warning("Games that repeat others, and are left out: %d", len(repeats))
    return Outcomes._make(np.delete(field, repeats, axis=0) for field in outcomes)


def _game_plots(outcomes: Outcomes, figures: Figures) -> Plots:
    scale = figures["rating_scale"]
    error_of_mean = figures["by_time_class"]["all"]["mean_mae"]["value"]
    return {
        BY_PLY_PLOT: plots.error_by_ply(figures["mae_by_ply"], error_of_mean, scale),
        AGAINST_TRUE_PLOT: plots.predicted_against_true(outcomes.truth, outcomes.rating, scale),
    }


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
            out.check_free([BY_PLY_PLOT, AGAINST_TRUE_PLOT])
            evaluate = self._puzzles if self.model.kind == PUZZLES else self._games
            figures, pictures = evaluate(arguments)
            for name, picture in pictures.items():
                out.write(name, picture)
            summary = {"model": self.model.record(), "engine": self.engine, **figures}
            out.record(pictures, **summary)
            out.discard_unrecorded()
        if not emit("summary", out=str(self.out), **summary):
            say(f"Figures and plots: {self.out}")

    def _games(self, arguments: Sequence[str]) -> tuple[Figures, Plots]:
        """The commonest scale gives the main figures and the plots."""
        by_scale = self._rate_games(arguments).by_scale()
        figures_by_scale = []
        for scale, outcomes in by_scale.items():
            figures = game_figures(outcomes) | {"rating_scale": scale}
            show_game_figures(figures)
            figures_by_scale.append(figures)
        commonest, *others = figures_by_scale
        pictures = _game_plots(by_scale[commonest["rating_scale"]], commonest)
        return commonest | {"other_scales": others}, pictures

    def _rate_games(self, arguments: Sequence[str]) -> Outcomes:
        if self.nodes and not self.engine:
            raise CallError("--nodes needs Stockfish. Add --engine standard")
        scoring = Scoring.of(self.engine or OFF, self.nodes, self.model, stockfish=self.stockfish)
        scoring = replace(scoring, keeps_scores=self.engine in (None, EMBEDDED))
        read = partial(_rated_games, ShardSizes.of(scoring).unsaved)
        pipeline = Pipeline(read, scoring_stages(scoring), _evaluated)
        corpus = Corpus.of_games(arguments, self.reading, self.allow_unfinished)
        if self.engine == EMBEDDED:
            check_keep_evals(corpus.runs)
        workload = scoring.workload(len(corpus.readers), corpus.text_bytes())

        parts = []
        games_rated = 0
        left_out = Counter[str]()
        with Executors(self.address) as executors, progress("games") as show:
            executor = executors.for_workload(workload)
            for part in executor.run(pipeline, corpus.readers, workload, self.device):
                parts.append(part)
                left_out += part.without_a_scale
                games_rated += part.games
                show(games_rated, None)

        if left_out and not games_rated:
            raise CallError(
                f"--model {self.model.file.name} has no scale for the pool {min(left_out)}"
            )
        if not games_rated:
            raise CallError("the input has no rated game between people with both their ratings")
        for pool, count in left_out.items():
            logger.warning(
                "Leaving out %d games of the pool %s: the model has no such scale.", count, pool
            )
        rejected = sum(part.rejected for part in parts)
        if rejected:
            logger.warning("Rejected games, whose reasons plyscore score lists: %d", rejected)
        return _without_repeats(parts)

    def _puzzles(self, arguments: Sequence[str]) -> tuple[Figures, Plots]:
        corpus = Corpus.of_puzzles(arguments)
        puzzles, _ = rate_puzzles(corpus, self.model.file, self.device, self.address)
        puzzles = puzzles.filter(puzzles["rating"].is_valid())
        if not len(puzzles):
            raise CallError("no puzzle of the input has a Rating to compare with")
        truth = floats(puzzles["rating"])
        estimates = floats(puzzles["estimate"])
        figures = {"all": error_figures(truth, estimates, truth.mean())}
        show_errors(figures, "", "Puzzles")
        picture = plots.predicted_against_true(truth, estimates, "lichess puzzles")
        return figures, {AGAINST_TRUE_PLOT: picture}
