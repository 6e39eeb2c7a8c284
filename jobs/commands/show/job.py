"""The `show` job: find one game, score it, and search it deeply for mistakes."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool

import pyarrow as pa

from plyscore.games.columns import with_columns
from plyscore.games.schema import REJECTION_COLUMNS
from plyscore.jobs.commands.score.rescoring import choose_scoring
from plyscore.jobs.commands.show.finding import Wanted, find_in_file, find_in_run
from plyscore.jobs.commands.show.page_file import check_page, write_page
from plyscore.jobs.commands.show.tables import show_moves
from plyscore.jobs.compiling import compile_once
from plyscore.jobs.errors import CallError, JobError
from plyscore.jobs.execution.in_process import ENGINES_HERE
from plyscore.jobs.inputs.splits import ReadOptions
from plyscore.jobs.scored.reader import Run
from plyscore.jobs.scoring.calibrations import DEFAULT
from plyscore.jobs.scoring.choices import ChosenModel, Scoring
from plyscore.jobs.scoring.maia import maia_at_hand
from plyscore.jobs.scoring.stages import score_in_process
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.views.annotations import Annotations, Game, scores_source
from plyscore.jobs.views.estimates import show_games
from plyscore.jobs.views.game import game_view
from plyscore.jobs.views.terminal import emit, say
from plyscore.strength.calibration.versions import Setting
from plyscore.strength.engine.budgets import EMBEDDED, OFF
from plyscore.strength.engine.process import EngineError, engine_name, find_stockfish
from plyscore.strength.engine.review import Played, Review, Reviewer

logger = logging.getLogger(__name__)

_IN_THE_SUMMARY = ("elo", "rating", "rating_low", "rating_high", "strength")


def _refuse_if_rejected(games: pa.Table, number: int) -> None:
    reason = games["reason"][0].as_py()
    if reason:
        raise JobError(f"game {number} cannot be scored ({reason}): {games['detail'][0]}")


def _scored(game: pa.Table, number: int, scoring: Scoring) -> pa.Table:
    warnings = [scoring.engine_warning, *scoring.pool_warnings(game["pool"].to_pylist())]
    for warning in filter(None, warnings):
        logger.warning(warning)
    (game,) = score_in_process([game], scoring, engines=1)
    _refuse_if_rejected(game, number)
    return game


def _annotations(game: Game, engine: Setting, review: tuple[Review, str] | None) -> Annotations:
    """`engine` made the game's estimates. A review comes with its own engine's name."""
    if not review:
        return Annotations.stored(game, engine)
    annotations = Annotations.reviewed(*review)
    of_the_estimates = f"The other estimates were made with {scores_source(engine)}."
    return annotations._replace(source=f"{annotations.source} {of_the_estimates}")


def _summary(game: Game, annotations: Annotations) -> dict[str, object]:
    summary = {}
    for colour, accuracy in annotations.accuracies(game).items():
        summary[colour] = game[colour]
        for name in _IN_THE_SUMMARY:
            summary[f"{colour}_{name}"] = game[f"{colour}_{name}"]
        summary[f"{colour}_accuracy"] = accuracy
    return summary | {"game_id": game["game_id"], "rating_scale": game["rating_scale"]}


def _page(game: Game, annotations: Annotations) -> bytes:
    from plyscore.jobs.views.pages import render_with_charts  # Jinja is slow to import

    return render_with_charts("game.html", game_view(game, annotations))


@dataclass(frozen=True)
class ShowJob:
    options: ReadOptions
    scale: str | None
    engine: str | None
    nodes: int | None
    model: str | None
    calibration: str | None
    stockfish: str | None
    maia: str | None

    def run(self, file: str, which: str, out: str | None) -> None:
        location = Location.of(file)
        wanted = Wanted.read(which)
        page = Location.of(out) if out else None
        if page:
            check_page(page, location)
        run = Run.at(location, allow_unfinished=True)
        scoring = self._scoring(run)
        maia = (scoring and scoring.model.maia) or maia_at_hand(self.maia)
        compile_once()
        number, row = self._find(wanted, location, run)

        with self._reviewing(row.to_pylist()[0]) as wait_for_review:
            if scoring:
                row = _scored(row, number, scoring)
            (game,) = row.to_pylist()
            # The accuracy is printed with the mistakes, since it comes from the same search.
            show_games([game], number, with_accuracy=False)
            review = wait_for_review()
        scored_by = scoring or run
        assert scored_by
        annotations = _annotations(game, scored_by.setting, review)
        if maia and annotations.marks_mistakes:
            from plyscore.jobs.commands.show.missed_moves import with_finders  # It imports torch.

            annotations = with_finders(annotations, row, maia)
        show_moves(game, annotations)

        if page:
            write_page(page, _page(game, annotations), location)
        is_json = emit("summary", out=page and str(page), **_summary(game, annotations))
        if page and not is_json:
            say(f"Page: {page}")

    def _find(self, wanted: Wanted, location: Location, run: Run | None) -> tuple[int, pa.Table]:
        """Return the game's number and its row."""
        if run:
            number, row = find_in_run(run, wanted)
            return number, with_columns(row, {}, REJECTION_COLUMNS)
        number, row = find_in_file(location, wanted, self.options)
        _refuse_if_rejected(row, number)
        return number, row

    def _scoring(self, run: Run | None) -> Scoring | None:
        """Return how to score the game, or None if scored output is to be shown as it is."""
        if not run:
            return self._chosen_scoring([], self.engine).on_scale(self.scale)
        if self.options.pool or self.scale:
            raise CallError(
                f"{run.location} is scored already. Give --pool or --scale to plyscore score"
            )
        # For scored output, off and embedded only leave out the search for mistakes.
        keeps_engine = self.engine in (None, OFF, EMBEDDED) and self.nodes is None
        if keeps_engine and not self.model and not self.calibration:
            return None
        logger.warning(
            "The estimates are made again, with --model %s and --calibration %s.",
            self.model or DEFAULT,
            self.calibration or DEFAULT,
        )
        engine = None if keeps_engine else self.engine
        if not engine and self.nodes and not run.setting.nodes:
            engine = "standard"  # --nodes asks for Stockfish, which the run did not use
        return self._chosen_scoring([run], engine).on_scale(run.record.scale)

    def _chosen_scoring(self, runs: list[Run], engine: str | None) -> Scoring:
        model = ChosenModel.for_scoring(self.model or DEFAULT, self.maia)
        calibration = self.calibration or DEFAULT
        return choose_scoring(runs, engine, self.nodes, model, calibration, self.stockfish)

    @contextlib.contextmanager
    def _reviewing(self, game: Game) -> Iterator[Callable[[], tuple[Review, str] | None]]:
        """Start the search for mistakes. Give a function that waits for it and names its engine."""
        path = self._reviewing_stockfish() if game["plies"] else None
        if not path:
            yield lambda: None
            return
        try:
            with Reviewer(path, ENGINES_HERE) as reviewer, ThreadPool(1) as beside:
                review = beside.apply_async(reviewer.review, [Played.of(game), self.nodes or 0])
                yield lambda: (review.get(), engine_name(path))
        except EngineError as error:
            raise JobError(f"{error}. --engine off shows the game without it") from error

    def _reviewing_stockfish(self) -> str | None:
        if self.engine in (OFF, EMBEDDED):
            return None
        try:
            return find_stockfish(self.stockfish)
        except EngineError as error:  # scored output can be shown without it
            logger.warning("The game was not searched for mistakes. %s.", error)
            return None
