"""The data of a game's page."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import Any

import chess
import numpy as np

from plyscore.games import POOL_NAMES
from plyscore.games.identity import link_of
from plyscore.games.schema import COLOURS
from plyscore.jobs.views.annotations import Annotations, Game
from plyscore.jobs.views.estimates import ACCURACY, accuracy_text, estimates_of
from plyscore.jobs.views.moves import Ply, mistake_counts, plies_of
from plyscore.strength.engine.review import Played
from plyscore.strength.quality.moves import LEAST_ELIGIBLE, LEAST_KNOWN_SHARE

_MOST_PAWNS = 8  # so that a won game does not flatten the rest of the chart


def _band(game: Game, colour: str) -> list[int] | None:
    """Return half the width of the rating's 80% band at each ply.

    Only the final interval is stored, so the band narrows as if every ply told as much: its
    precision grows evenly from the prior's to the whole game's.
    """
    low = game[f"{colour}_rating_low"]
    high = game[f"{colour}_rating_high"]
    if low is None:
        return None
    at_the_end = max(high - low, 1) / 2
    of_the_prior = NormalDist().inv_cdf(0.9) * (game["prior_rating_sd"] or 0)
    at_the_start = max(of_the_prior, at_the_end)
    precisions = np.linspace(at_the_start**-2, at_the_end**-2, game["plies"] + 1)
    half_widths = precisions[1:] ** -0.5
    return half_widths.round().astype(int).tolist()


def _pawns(ply: Ply) -> float | None:
    """Return White's lead after the move, as it is drawn."""
    if not ply.line:
        return None
    is_checkmate = ply.line.is_mate and not ply.line.score
    if is_checkmate:
        return _MOST_PAWNS if ply.mover == "white" else -_MOST_PAWNS
    return min(max(ply.line.centipawns / 100, -_MOST_PAWNS), _MOST_PAWNS)


def _ply_view(ply: Ply) -> dict[str, Any]:
    """Empty values are left out, since a case file holds thousands of plies."""
    view = {
        "label": ply.label,
        "uci": ply.uci,
        "mover": ply.mover,
        "placement": ply.placement,
        "seconds": ply.seconds,
        "mark": ply.mark.text,
        "evaluation": ply.evaluation,
        "pawns": _pawns(ply),
        "comment": ply.comment,
    }
    return {name: value for name, value in view.items() if value not in (None, "")}


def _omissions(game: Game, accuracies: dict[str, float | None]) -> Iterator[str]:
    """Say why each empty column or panel is left out."""
    if game["start_fen"]:
        yield "plyscore does not rate Chess960 or games from a set position."
    if not game["evals"]:
        yield "A strength needs engine scores, and the estimates were made without any."
    elif any(game[f"{colour}_strength"] is None for colour in COLOURS):
        yield (
            f"A strength needs {LEAST_ELIGIBLE} scored moves in undecided positions, and a "
            "calibration for the game's scale."
        )
    if None in accuracies.values():
        yield f"An accuracy needs engine scores for {LEAST_KNOWN_SHARE:.0%} of a side's moves."
    if all(seconds is None for seconds in game["move_times"] or []):
        yield "The game has no clock times, so move times are not drawn."


def _event(game: Game) -> str:
    tags = {name: value for name, value in game["tags"] or [] if value and value.strip("?- ")}
    event = tags.get("Event", "")
    round_ = f"round {tags['Round']}" if "Round" in tags else ""
    return ", ".join(filter(None, [event, round_]))


def _facts(game: Game) -> list[str]:
    date = game["played_at"] and f"{game['played_at']:%Y-%m-%d}"
    event = _event(game)
    facts = [event, date, game["time_control"], game["result"], game["game_id"]]
    return [fact for fact in facts if fact]


def game_view(
    game: Game, annotations: Annotations, viewpoint: str = COLOURS[0], hides_opponent: bool = False
) -> dict[str, Any]:
    """Return the data that `showGame` in game.js draws, with one side at the bottom."""
    plies = plies_of(game, annotations)
    accuracies = annotations.accuracies(game)
    sides = {}
    for colour in COLOURS:
        figures = estimates_of(game, colour) | {ACCURACY: accuracy_text(accuracies[colour])}
        if annotations.marks_mistakes:
            figures |= mistake_counts(plies, colour)
        is_hidden = hides_opponent and colour != viewpoint
        sides[colour] = {
            "name": "Opponent" if is_hidden else game[colour] or "?",
            "elo": game[f"{colour}_elo"],
            "figures": list(figures.items()),
            "trajectory": game[f"{colour}_trajectory"],
            "own_trajectory": game[f"{colour}_own_trajectory"],
            "band": _band(game, colour),
        }
    start = Played.of(game).board()
    # On the chart, Black's move is half a step after White's.
    first_move = start.fullmove_number + (0 if start.turn == chess.WHITE else 0.5)
    return {
        "facts": _facts(game),
        "link": link_of(game["game_id"]),
        "scale": POOL_NAMES[game["rating_scale"]],
        "start": start.board_fen(),
        "firstMove": first_move,
        "viewpoint": viewpoint,
        "plies": [_ply_view(ply) for ply in plies],
        "sides": sides,
        "notes": [annotations.source, *_omissions(game, accuracies)],
    }
