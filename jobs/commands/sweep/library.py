"""The games behind the top players' rows, at the deepest analysis, with their telling moves."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.schema import COLOURS
from plyscore.jobs.commands.sweep.analysis import Analysis
from plyscore.jobs.commands.sweep.cases import STAGE, Case, fetch_games
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.scored.schema import SCORED_COLUMNS
from plyscore.jobs.views.annotations import Annotations, Game, is_deeply_scored
from plyscore.strength.calibration.versions import Setting
from plyscore.strength.engine.review import DEEP_ENOUGH, Played, Reviewer
from plyscore.strength.fairplay.evidence import move_evidence
from plyscore.strength.fairplay.move_inputs import LOSS_BANDS

HARD = 0.25  # the most that an honest player's chance of a telling move can be
_MOST_TO_CONFIRM = 24  # moves of one player in one time class


class OpenedGames(NamedTuple):
    """A case's rows, with each one's game."""

    case: Case
    games: list[Game]
    engines: list[Setting]
    annotations: list[Annotations]

    def each(self) -> Iterator[tuple[dict[str, Any], Game, Annotations]]:
        return zip(self.case.games.to_pylist(), self.games, self.annotations, strict=True)

    def table(self, rows: Sequence[int]) -> pa.Table:
        return pa.Table.from_pylist([self.games[row] for row in rows], SCORED_COLUMNS)

    def hard_positions(self) -> list[dict[str, Any]]:
        """Return the player's moves in hard positions, each with its `row` and if it `is_found`."""
        sides = self.case.games.to_pylist()
        rows = {s["game_id"]: row for row, s in enumerate(sides) if s["expected_loss"] is not None}
        moves = move_evidence(self.table(list(rows.values()))).filter(pc.field("chance") <= HARD)
        return [
            move | {"row": row, "is_found": _is_found(move)}
            for move in moves.sort_by([("chance", "ascending")]).to_pylist()
            if sides[row := rows[move["game_id"]]]["colour"] == COLOURS[1 - move["ply"] % 2]
        ]


def _is_found(move: dict[str, Any]) -> bool:
    return move["move"] == move["best_move"] if move["best_move"] else move["loss"] <= LOSS_BANDS[0]


@dataclass(frozen=True)
class GameLibrary:
    scored: Scored
    executor: Executor
    engine: Setting
    analyses: Sequence[Analysis | None]  # those of the later stages
    reviewer: Reviewer | None
    # An honest player's chance of each confirmed move, by game and colour, and then by ply.
    _telling: dict[tuple[str, str], dict[int, float]] = field(default_factory=dict)

    def _fetched(self, sides: pa.Table) -> dict[tuple[int, str], tuple[Game, Setting]]:
        found = dict[tuple[int, str], tuple[Game, Setting]]()
        for stage, analysis in enumerate([None, *self.analyses]):
            if len(some := sides.filter(pc.field(STAGE) == stage)):
                games = (
                    analysis.games(some)
                    if analysis
                    else fetch_games([some], self.scored, self.executor)
                )
                engine = analysis.scoring.setting if analysis else self.engine
                found |= {(stage, game["game_id"]): (game, engine) for game in games.to_pylist()}
        return found

    def _annotations(self, game: Game, engine: Setting, colour: str) -> Annotations:
        annotations = Annotations.stored(game, engine)
        if not (telling := self._telling.get((game["game_id"], colour))):
            return annotations
        source = annotations.source
        if not annotations.marks_mistakes:
            source += f" Stockfish confirmed each move marked ! at {DEEP_ENOUGH:,} nodes."
        return annotations._replace(telling=telling, source=source)

    def opened(self, cases: Sequence[Case]) -> list[OpenedGames]:
        fetched = self._fetched(pa.concat_tables(case.games for case in cases)) if cases else {}
        opened = []
        for case in cases:
            sides = case.games.select([STAGE, "game_id", "colour"]).to_pylist()
            found = [(*fetched[side[STAGE], side["game_id"]], side["colour"]) for side in sides]
            games, engines = [each[0] for each in found], [each[1] for each in found]
            opened.append(
                OpenedGames(case, games, engines, [self._annotations(*each) for each in found])
            )
        return opened

    def _confirm(self, opened: OpenedGames) -> None:
        """Note the hard moves that were found, if the scores are deep or a deep search agrees."""
        found = [move for move in opened.hard_positions() if move["is_found"]]
        sure = [move for move in found if is_deeply_scored(opened.games[move["row"]])]
        if self.reviewer:
            doubtful = [move for move in found if move not in sure][:_MOST_TO_CONFIRM]
            asked = [(Played.of(opened.games[move["row"]]), move["ply"] - 1) for move in doubtful]
            sure += itertools.compress(doubtful, self.reviewer.are_first_choices(asked))
        for move in sure:
            side = move["game_id"], COLOURS[1 - move["ply"] % 2]
            self._telling.setdefault(side, {})[move["ply"] - 1] = move["chance"]

    def with_telling_moves(self, cases: Sequence[OpenedGames]) -> Iterator[OpenedGames]:
        """Find these games' telling moves. They are also marked whenever a game is opened again."""
        for opened in cases:
            self._confirm(opened)
            colours = opened.case.games["colour"].to_pylist()
            yield opened._replace(
                annotations=list(map(self._annotations, opened.games, opened.engines, colours))
            )
