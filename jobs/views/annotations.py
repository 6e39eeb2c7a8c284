"""The scores that a game is shown with, and which of them are deep enough to judge a move by."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from plyscore.games import LICHESS
from plyscore.strength.calibration.versions import Setting
from plyscore.strength.engine.budgets import OFF
from plyscore.strength.engine.process import Line
from plyscore.strength.engine.review import DEEP_ENOUGH, Played, Review

Game = dict[str, Any]  # A row of scored output.

ANNOTATOR = "plyscore"
_SITE_ANALYSIS = "Lichess's own analysis"


def scores_source(engine: Setting) -> str:
    """Name an engine setting, to follow "games with"."""
    if engine.nodes:
        return f"scores from {engine}"
    return "no engine scores" if engine.name == OFF else "their own embedded scores"


def has_site_analysis(game: Game) -> bool:
    """Lichess searches a million nodes or more. Other embedded scores can be of any depth."""
    is_ours = dict(game["tags"] or []).get("Annotator") == ANNOTATOR
    is_embedded = bool(game["evals"]) and not game["engine_nodes"]
    return is_embedded and game["pool"] == LICHESS and not is_ours


def is_deeply_scored(game: Game) -> bool:
    return (game["engine_nodes"] or 0) >= DEEP_ENOUGH or has_site_analysis(game)


def _stored_lines(game: Game) -> list[Line | None]:
    unknown, lines = [None] * game["plies"], list[Line | None]()
    evals, mates = ([game[f"start_{n}"], *(game[f"{n}s"] or unknown)] for n in ("eval", "mate"))
    sign = 1 if Played.of(game).board().turn else -1
    for move, score, mate in zip([*(game["best_moves"] or unknown), ""], evals, mates, strict=True):
        value = score if mate is None else mate
        lines.append(None if value is None else Line(move or "", sign * value, mate is not None))
        sign = -sign
    return lines


class Annotations(NamedTuple):
    lines: Sequence[Line | None]  # for each position, with the mover's score
    confirmed: Sequence[bool]  # whether each move may be marked, and the engine's choice quoted
    marks_mistakes: bool
    source: str  # names the engine and its depth
    telling: Mapping[int, float] = {}  # an honest player's chance of some moves, by ply from 0

    @classmethod
    def stored(cls, game: Game, engine: Setting) -> Self:
        """Take the scores that the game already has."""
        is_deep = is_deeply_scored(game)
        if not game["evals"]:
            source = "The game has no engine scores, so no move is marked as a mistake."
        elif is_deep:
            name = engine if game["engine_nodes"] else _SITE_ANALYSIS
            source = f"The scores and the marks of mistakes are from {name}."
        elif game["engine_nodes"]:
            source = f"The scores are from {engine}, which is too shallow to mark mistakes by."
        else:
            source = (
                "The scores came with the game. Their depth is unknown, so no mistake is marked."
            )
        return cls(_stored_lines(game), [is_deep] * game["plies"], is_deep, source)

    @classmethod
    def reviewed(cls, review: Review, engine_name: str) -> Self:
        source = (
            f"The scores are from {engine_name} at {review.nodes:,} nodes a position, and each "
            f"mark was confirmed at {review.deep_nodes:,}."
        )
        return cls(review.lines, review.confirmed, True, source)
