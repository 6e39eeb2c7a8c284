"""The `show` job: find one game, score it, and search it deeply for mistakes."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool

import pyarrow as pa

from plyscore.games.columns import with_columns
from plyscore.games.schema import COLOURS, REJECTION_COLUMNS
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
from plyscore.jobs.scoring.choices import Scoring
from plyscore.jobs.scoring.stages import score_in_process
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.views.annotations import Annotations, Game
from plyscore.jobs.views.estimates import show_games
from plyscore.jobs.views.game import game_view
from plyscore.jobs.views.terminal import emit, say
from plyscore.strength.engine.budgets import EMBEDDED, OFF
from plyscore.strength.engine.process import EngineError, engine_name, find_stockfish
from plyscore.strength.engine.review import Played, Reviewer

logger = logging.getLogger(__name__)

_IN_THE_SUMMARY = ("", "_elo", "_rating", "_rating_low", "_rating_high", "_strength", "_accuracy")


def _refuse_if_rejected(games: pa.Table, number: int) -> None:
    if reason := games["reason"][0].as_py():
        raise JobError(f"game {number} cannot be scored ({reason}): {games['detail'][0]}")


def _scored(game: pa.Table, number: int, scoring: Scoring) -> pa.Table:
    warnings = [scoring.engine_warning, *scoring.pool_warnings(game["pool"].to_pylist())]
    for warning in filter(None, warnings):
        logger.warning(warning)
    (game,) = score_in_process([game], scoring, engines=1)
    _refuse_if_rejected(game, number)
    return game


@dataclass(frozen=True)
class ShowJob:
    options: ReadOptions
    scale: str | None
    engine: str | None
    nodes: int | None
    model: str
    calibration: str
    stockfish: str | None

    def run(self, file: str, which: str, out: str | None) -> None:
        location, wanted, page = Location.of(file), Wanted.read(which), out and Location.of(out)
        if page:
            check_page(page, location)
        scoring = self._scoring(run := Run.at(location, allow_unfinished=True))
        if scoring:
            compile_once()
        if run:
            number, row = find_in_run(run, wanted)
            row = with_columns(row, {}, REJECTION_COLUMNS)
        else:
            number, row = find_in_file(location, wanted, self.options)
        _refuse_if_rejected(row, number)
        with self._reviewing(row.to_pylist()[0]) as reviewed:
            (game,) = (_scored(row, number, scoring) if scoring else row).to_pylist()
            show_games([game], number)
            source = scoring or run
            assert source
            annotations = reviewed() or Annotations.stored(game, source.setting)
        show_moves(game, annotations)
        if page:
            from plyscore.jobs.views.pages import render_with_charts

            content = render_with_charts("game.html", game_view(game, annotations))
            write_page(page, content, location)
        figures = {side + end: game[side + end] for side in COLOURS for end in _IN_THE_SUMMARY}
        figures |= {name: game[name] for name in ("game_id", "rating_scale")}
        if not emit("summary", out=page and str(page), **figures) and page:
            say(f"Page: {page}")

    def _scoring(self, run: Run | None) -> Scoring | None:
        """Return how to score the game, or None if scored output is to be shown as it is."""
        choices = self.engine, self.nodes, self.model, self.calibration
        if not run:
            return choose_scoring([], *choices, self.stockfish).on_scale(self.scale)
        if self.options.pool or self.scale:
            raise CallError(
                f"{run.location} is scored already. Give --pool or --scale to plyscore score"
            )
        if choices == (None, None, DEFAULT, DEFAULT):
            return None
        engine = self.engine or ("standard" if self.nodes and not run.setting.nodes else None)
        return choose_scoring([run], engine, *choices[1:], self.stockfish).on_scale(
            run.record.scale
        )

    @contextlib.contextmanager
    def _reviewing(self, game: Game) -> Iterator[Callable[[], Annotations | None]]:
        """Start the search for mistakes, and give a function that waits for it."""
        if not game["plies"] or not (path := self._reviewing_stockfish()):
            yield lambda: None
            return
        try:
            with Reviewer(path, ENGINES_HERE) as reviewer, ThreadPool(1) as beside:
                review = beside.apply_async(reviewer.review, [Played.of(game), self.nodes or 0])
                yield lambda: Annotations.reviewed(review.get(), engine_name(path))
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
