"""The games behind the top players' rows, with the evidence of each move and the telling ones."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import floats
from plyscore.jobs.commands.sweep.cases import Case, fetch_games
from plyscore.jobs.commands.sweep.confirming import Confirmer
from plyscore.jobs.commands.sweep.findings import Findings
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.views.annotations import Annotations, Game, has_site_analysis
from plyscore.strength.calibration.versions import Setting
from plyscore.strength.engine.judge import SEARCHES
from plyscore.strength.engine.process import Line
from plyscore.strength.engine.review import DEEP_ENOUGH, Played
from plyscore.strength.fairplay.evidence import move_evidence
from plyscore.strength.fairplay.move_inputs import LOSS_BANDS, at_ratings
from plyscore.strength.fairplay.search import as_searched
from plyscore.strength.fairplay.table import SEARCH

HARD = 0.25  # the most that an honest player's chance of a telling move can be
_MOST_TO_CONFIRM = 24  # moves of one person and pool

Player = dict[str, Any]  # a row of the verdicts


class OpenedGames(NamedTuple):
    """A player's case, with each side's game."""

    player: Player
    case: Case
    games: list[Game]
    as_judged: pa.Table  # the same games, with the scores and the ratings that the verdict used
    evidence: pa.Table  # the player's judged moves
    annotations: list[Annotations]

    def each(self) -> Iterator[tuple[dict[str, Any], Game, Annotations]]:
        return zip(self.case.games.to_pylist(), self.games, self.annotations, strict=True)

    def hard_positions(self) -> list[dict[str, Any]]:
        """Return the player's moves in hard positions, the hardest first."""
        moves = self.evidence.sort_by([("chance", "ascending")]).to_pylist()
        return [move | {"is_found": _is_found(move)} for move in moves if move["chance"] <= HARD]


def _is_found(move: dict[str, Any]) -> bool:
    return move["move"] == move["best_move"] if move["best_move"] else move["loss"] <= LOSS_BANDS[0]


def _searched_annotations(
    game: Game, searches: list[dict[str, Any]], judge: Setting
) -> Annotations:
    """Return the judge's scores around the moves that it searched, for a game with no others."""
    lines: list[Line | None] = [None] * (game["plies"] + 1)
    for search in searches:
        lines[search["ply"]] = Line(search["best_move"], search["best_score"], False)
        lines[search["ply"] + 1] = Line("", -search["played_score"], False)
    source = f"The scores around this player's judged moves are from {judge}. No mistake is marked."
    return Annotations(lines, [False] * game["plies"], False, source)


@dataclass(frozen=True)
class GameLibrary:
    scored: Scored
    executor: Executor
    findings: Findings
    confirmer: Confirmer | None
    # The confirmed moves of each game and colour, as rows of the evidence.
    _telling: dict[tuple[str, str], list[dict[str, Any]]] = field(default_factory=dict)

    def opened(
        self, players: Sequence[Player], cases: Sequence[Case], finds_telling_moves: bool = False
    ) -> Iterator[OpenedGames]:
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
            yield opened._replace(annotations=list(map(self._marked, opened.each())))

    def _open(self, player: Player, case: Case, table: pa.Table) -> OpenedGames:
        sides = case.games
        games = table.to_pylist()
        annotations = [Annotations.stored(game, self.findings.engine) for game in games]
        if self.findings.stages and player["stage"] == SEARCH:
            judge = self.findings.engine_of(player)
            searches = self.findings.stages.searcher.searches(sides, table, player["nodes"])
            table = as_searched(table, searches, judge)
            for row, found in enumerate(table[SEARCHES.name].to_pylist()):
                if found and not games[row]["evals"]:
                    annotations[row] = _searched_annotations(games[row], found, judge)
        table = at_ratings(table, floats(sides["judged_elo"]))
        evidence = move_evidence(table)
        theirs = sides.select(["colour", "z_level"]).take(evidence["row"])
        is_counted = pc.and_(
            pc.equal(evidence["colour"], theirs["colour"]), theirs["z_level"].is_valid()
        )
        return OpenedGames(player, case, games, table, evidence.filter(is_counted), annotations)

    def _confirm(self, opened: OpenedGames) -> None:
        """Note the hard moves that were found, if their scores are deep or a deep search agrees."""
        found = [move for move in opened.hard_positions() if move["is_found"]]
        is_deep = (self.findings.engine_of(opened.player).nodes or 0) >= DEEP_ENOUGH
        sure = [
            move
            for move in found
            if is_deep or (not move["best_move"] and has_site_analysis(opened.games[move["row"]]))
        ]
        if self.confirmer:
            doubtful = [move for move in found if move not in sure][:_MOST_TO_CONFIRM]
            asked = [(Played.of(opened.games[move["row"]]), move["ply"] - 1) for move in doubtful]
            sure += itertools.compress(doubtful, self.confirmer.are_first_choices(asked))
        for move in sure:
            self._telling.setdefault((move["game_id"], move["colour"]), []).append(move)

    def _marked(self, each: tuple[dict[str, Any], Game, Annotations]) -> Annotations:
        side, _, annotations = each
        if not (moves := self._telling.get((side["game_id"], side["colour"]))):
            return annotations
        lines = list(annotations.lines)
        for move in moves:  # the game's own scores may have preferred another
            if (line := lines[move["ply"] - 1]) and move["best_move"]:
                lines[move["ply"] - 1] = line._replace(move=move["best_move"])
        source = annotations.source
        if any(move["best_move"] for move in moves) or not annotations.marks_mistakes:
            source += f" Stockfish confirmed each move marked ! at {DEEP_ENOUGH:,} nodes or more."
        telling = {move["ply"] - 1: move["chance"] for move in moves}
        return annotations._replace(lines=lines, telling=telling, source=source)
