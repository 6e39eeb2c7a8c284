"""The scores that a game is shown with, and which of them are deep enough to judge a move by."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from plyscore.games import LICHESS
from plyscore.games.schema import COLOURS
from plyscore.strength.calibration.versions import Setting
from plyscore.strength.engine.budgets import OFF
from plyscore.strength.engine.process import Line
from plyscore.strength.engine.review import DEEP_ENOUGH, Played, Review, scores_of_moves
from plyscore.strength.quality.moves import accuracies_in_game

Game = dict[str, Any]  # A row of scored output.

ANNOTATOR = "plyscore"


def scores_source(engine: Setting) -> str:
    """Name an engine setting, to follow "games with"."""
    if engine.nodes:
        return f"scores from {engine}"
    return "no engine scores" if engine.name == OFF else "their own embedded scores"


def has_site_analysis(game: Game) -> bool:
    """Lichess searches a million nodes or more. Other embedded scores can be of any depth."""
    annotator = dict(game["tags"] or []).get("Annotator") or LICHESS
    is_embedded = bool(game["evals"]) and not game["engine_nodes"]
    return is_embedded and game["pool"] == LICHESS and LICHESS in annotator.lower()


def is_deeply_scored(game: Game) -> bool:
    return (game["engine_nodes"] or 0) >= DEEP_ENOUGH or has_site_analysis(game)


def _white_starts(game: Game) -> bool:
    return Played.of(game).board().turn


def _stored_lines(game: Game) -> list[Line | None]:
    """Return the best line in each position. The stored scores are White's, and not the mover's."""
    unknown = [None] * game["plies"]
    best_moves = [*(game["best_moves"] or unknown), None]
    evals = [game["start_eval"], *(game["evals"] or unknown)]
    mates = [game["start_mate"], *(game["mates"] or unknown)]
    sign = 1 if _white_starts(game) else -1
    lines = list[Line | None]()
    for move, centipawns, mate in zip(best_moves, evals, mates, strict=True):
        is_mate = mate is not None
        score = mate if is_mate else centipawns
        lines.append(None if score is None else Line(move or "", sign * score, is_mate))
        sign = -sign
    return lines


def _stored_source(game: Game, engine: Setting) -> str:
    if not game["evals"]:
        return "The game has no engine scores, so no move is marked as a mistake."
    if has_site_analysis(game):
        return (
            "The scores and the marks of mistakes are from Lichess's own analysis. As on Lichess, "
            "a move that allows or misses a forced mate is also marked."
        )
    if is_deeply_scored(game):
        return f"The scores and the marks of mistakes are from {engine}."
    if game["engine_nodes"]:
        return f"The scores are from {engine}, which is too shallow to mark mistakes by."
    return "The scores came with the game. Their depth is unknown, so no mistake is marked."


class Finders(NamedTuple):
    """The share of Lichess players of a rating who would play some move, by Maia's prediction."""

    share: float
    rating: int

    def __str__(self) -> str:
        share = "under 1%" if self.share < 0.01 else f"{min(self.share, 0.99):.0%}"
        return f"{share} of players rated {self.rating}"


class Annotations(NamedTuple):
    """One search's view of a game. Its scores, marks and accuracies are all shown from here."""

    lines: Sequence[Line | None]  # for each position, with the mover's score
    confirmed: Sequence[bool]  # whether each move may be marked, and the engine's choice quoted
    marks_mistakes: bool
    source: str  # names the engine and its depth
    telling: Mapping[int, float] = {}  # an honest player's chance of some moves, by ply from 0
    is_from_lichess: bool = False
    finders: Mapping[int, Finders] = {}  # of the moves that some mistakes missed, by ply from 0

    @classmethod
    def stored(cls, game: Game, engine: Setting) -> Self:
        """Take the scores that the game already has."""
        is_deep = is_deeply_scored(game)
        return cls(
            lines=_stored_lines(game),
            confirmed=[is_deep] * game["plies"],
            marks_mistakes=is_deep,
            source=_stored_source(game, engine),
            is_from_lichess=has_site_analysis(game),
        )

    @classmethod
    def reviewed(cls, review: Review, engine_name: str) -> Self:
        source = (
            f"The scores and the accuracy are from {engine_name} at {review.nodes:,} nodes a "
            f"position, and each mark was confirmed at {review.deep_nodes:,}."
        )
        return cls(review.lines, review.confirmed, marks_mistakes=True, source=source)

    def accuracies(self, game: Game) -> dict[str, float | None]:
        """Return each colour's accuracy by these scores, or None if too few moves have one."""
        first_mover = 0 if _white_starts(game) else 1
        movers = (first_mover + np.arange(game["plies"])) % 2
        before, after = scores_of_moves(self.lines)
        accuracies = accuracies_in_game(movers, before, after)
        return {
            colour: None if np.isnan(accuracy) else float(accuracy)
            for colour, accuracy in zip(COLOURS, accuracies, strict=True)
        }
