"""The games behind the top players' rows, with the evidence of each move and the telling ones."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import floats, mask_of
from plyscore.jobs.commands.fetching import fetch_games
from plyscore.jobs.commands.sweep.cases import Case
from plyscore.jobs.commands.sweep.confirming import Confirmer
from plyscore.jobs.commands.sweep.findings import Findings
from plyscore.jobs.commands.sweep.searching import Searcher
from plyscore.jobs.commands.sweep.words import Player, judge_words
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.views.annotations import Annotations, Game, has_site_analysis
from plyscore.strength.calibration.versions import Setting
from plyscore.strength.engine.judge import LARGEST_SCORE
from plyscore.strength.engine.process import Line
from plyscore.strength.engine.review import DEEP_ENOUGH, Played
from plyscore.strength.fairplay.evidence import move_evidence
from plyscore.strength.fairplay.move_inputs import LOSS_BANDS, at_ratings
from plyscore.strength.fairplay.search import as_searched
from plyscore.strength.fairplay.table import SEARCH

HARD = 0.25  # the most that an honest player's chance of a telling move can be
_MOST_TO_CONFIRM = 24  # moves of one person and pool

Move = dict[str, Any]  # a row of the evidence


def is_match(move: Move) -> bool:
    """A site's analysis names no best move, so any move that loses next to nothing matches it."""
    if move["best_move"]:
        return move["move"] == move["best_move"]
    return bool(move["loss"] <= LOSS_BANDS[0])


class OpenedGame(NamedTuple):
    side: dict[str, Any]  # the player's row for it
    game: Game
    annotations: Annotations
    judged_moves: list[Move]  # the player's

    @property
    def hard_positions(self) -> list[Move]:
        return [move for move in self.judged_moves if move["chance"] <= HARD]


class OpenedCase(NamedTuple):
    player: Player
    case: Case
    games: list[OpenedGame]  # one for each row of the case
    as_judged: pa.Table  # the same games, with the scores and the ratings that the verdict used
    evidence: pa.Table  # the player's judged moves in them

    @property
    def hard_positions(self) -> list[Move]:
        """The player's moves in hard positions, the hardest first."""
        moves = (move for game in self.games for move in game.hard_positions)
        return sorted(moves, key=lambda move: move["chance"])


def _searched_annotations(
    game: Game, searches: list[dict[str, Any]], judge: Setting
) -> Annotations:
    """Return the judge's scores around the moves that it searched, for a game with no others."""
    lines: list[Line | None] = [None] * (game["plies"] + 1)
    for search in searches:
        lines[search["ply"]] = Line(search["best_move"], search["best_score"], False)
        if abs(search["played_score"]) < LARGEST_SCORE:  # Otherwise it may stand for a mate.
            lines[search["ply"] + 1] = Line("", -search["played_score"], False)
    source = (
        f"The scores around this player's judged moves are from {judge_words(judge)}. "
        "No mistake is marked."
    )
    return Annotations(lines, [False] * game["plies"], False, source)


def _searches_of(searcher: Searcher, sides: pa.Table, games: pa.Table, nodes: int) -> pa.Array:
    """Return the stored searches of the sides that have a level, and null for the others."""
    is_judged = mask_of(sides["z_level"].is_valid())
    searches = searcher.searches(sides.filter(is_judged), games.filter(is_judged), nodes)
    return searches.take(pa.array(np.cumsum(is_judged) - 1, mask=~is_judged))


def _players_evidence(sides: pa.Table, as_judged: pa.Table) -> pa.Table:
    evidence = move_evidence(as_judged)
    own_sides = sides.select(["colour", "z_level"]).take(evidence["row"])
    is_own_move = pc.equal(evidence["colour"], own_sides["colour"])
    return evidence.filter(pc.and_(is_own_move, own_sides["z_level"].is_valid()))


@dataclass(frozen=True)
class GameLibrary:
    scored: Scored
    executor: Executor
    findings: Findings
    confirmer: Confirmer | None
    # The confirmed moves of each game and colour.
    _telling: dict[tuple[str, str], list[Move]] = field(default_factory=dict)

    @property
    def most_moves_to_check(self) -> int:
        """The number of a player's hard moves that a deep search may be asked about."""
        return _MOST_TO_CONFIRM if self.confirmer else 0

    def opened(
        self, players: Sequence[Player], cases: Sequence[Case], finds_telling_moves: bool = False
    ) -> Iterator[OpenedCase]:
        """Fetch the games of these cases. Telling moves that were found before are marked too."""
        if not cases:
            return
        sides = pa.concat_tables(case.games for case in cases)
        games = fetch_games(sides, self.scored, self.executor)
        start = 0
        for player, case in zip(players, cases, strict=True):
            opened = self._open(player, case, games.slice(start, len(case.games)))
            start += len(case.games)
            if finds_telling_moves:
                self._confirm(opened)
            yield opened._replace(games=[self._with_telling_moves(each) for each in opened.games])

    def _open(self, player: Player, case: Case, table: pa.Table) -> OpenedCase:
        """Work out the evidence of a case's moves again, from what the player's verdict used.

        `table` has the scored row of each of the case's games.
        """
        sides = case.games
        games = table.to_pylist()
        annotations = [Annotations.stored(game, self.findings.engine) for game in games]
        if self.findings.stages and player["stage"] == SEARCH:
            judge = self.findings.engine_of(player)
            searches = _searches_of(self.findings.stages.searcher, sides, table, player["nodes"])
            table = as_searched(table, searches, judge)
            for row, found in enumerate(searches.to_pylist()):
                if found and not games[row]["evals"]:
                    annotations[row] = _searched_annotations(games[row], found, judge)

        as_judged = at_ratings(table, floats(sides["judged_elo"]))
        evidence = _players_evidence(sides, as_judged)
        moves_of_each: list[list[Move]] = [[] for _ in games]
        for move in evidence.to_pylist():
            moves_of_each[move["row"]].append(move)
        opened = list(map(OpenedGame, sides.to_pylist(), games, annotations, moves_of_each))
        return OpenedCase(player, case, opened, as_judged, evidence)

    def _confirm(self, opened: OpenedCase) -> None:
        """Note the hard moves that were found, if their scores are deep or a deep search agrees."""
        judge_is_deep = (self.findings.engine_of(opened.player).nodes or 0) >= DEEP_ENOUGH
        sure = []
        doubtful = []
        for move in filter(is_match, opened.hard_positions):
            game = opened.games[move["row"]].game
            if judge_is_deep or (not move["best_move"] and has_site_analysis(game)):
                sure.append(move)
            else:
                doubtful.append(move)
        if self.confirmer:
            asked = [
                (Played.of(opened.games[move["row"]].game), move["ply"] - 1)
                for move in doubtful[:_MOST_TO_CONFIRM]
            ]
            sure += itertools.compress(doubtful, self.confirmer.are_first_choices(asked))
        for move in sure:
            self._telling.setdefault((move["game_id"], move["colour"]), []).append(move)

    def _with_telling_moves(self, opened: OpenedGame) -> OpenedGame:
        """Return a game with its confirmed hard moves marked, and a note on what confirmed them."""
        moves = self._telling.get((opened.side["game_id"], opened.side["colour"]))
        if not moves:
            return opened
        annotations = opened.annotations
        lines = list(annotations.lines)
        for move in moves:
            line = lines[move["ply"] - 1]
            if line and move["best_move"]:  # The game's own scores may have preferred another.
                lines[move["ply"] - 1] = line._replace(move=move["best_move"])
        source = annotations.source
        if any(move["best_move"] for move in moves) or not annotations.marks_mistakes:
            source += (
                " Stockfish confirmed each move marked ! by looking at "
                f"{DEEP_ENOUGH:,} positions or more."
            )
        telling = {move["ply"] - 1: move["chance"] for move in moves}
        annotations = annotations._replace(lines=lines, telling=telling, source=source)
        return opened._replace(annotations=annotations)
