"""The data of a game's page."""

import re
from collections.abc import Iterator
from statistics import NormalDist
from typing import Any

import numpy as np

from plyscore.games import POOL_NAMES
from plyscore.games.identity import link_of
from plyscore.games.schema import COLOURS
from plyscore.jobs.views.annotations import Annotations, Game
from plyscore.jobs.views.estimates import estimates_of
from plyscore.jobs.views.moves import Ply, mistake_counts, plies_of
from plyscore.strength.engine.review import Played
from plyscore.strength.quality.moves import LEAST_ELIGIBLE

_MOST_PAWNS = 8  # so that a won game does not flatten the rest of the chart


def _band(game: Game, colour: str) -> list[int] | None:
    """Return half the width of the rating's 80% band at each ply.

    Only the final interval is stored, so the band narrows as if every ply told as much.
    """
    low, high = game[f"{colour}_rating_low"], game[f"{colour}_rating_high"]
    if low is None:
        return None
    last = max(high - low, 1) / 2
    first = max(NormalDist().inv_cdf(0.9) * (game["prior_rating_sd"] or 0), last)
    return (
        (np.linspace(first**-2, last**-2, game["plies"] + 1)[1:] ** -0.5)
        .round()
        .astype(int)
        .tolist()
    )


def _pawns(ply: Ply) -> float | None:
    if not ply.line:
        return None
    if ply.line.is_mate and not ply.line.score:
        return _MOST_PAWNS if ply.mover == COLOURS[0] else -_MOST_PAWNS
    return min(max(ply.line.centipawns / 100, -_MOST_PAWNS), _MOST_PAWNS)


def _ply_view(ply: Ply) -> dict[str, Any]:
    view = {name: getattr(ply, name) for name in ("label", "uci", "mover", "placement", "seconds")}
    view |= {"mark": ply.mark.text, "evaluation": ply.evaluation, "pawns": _pawns(ply)}
    return {name: v for name, v in (view | {"comment": ply.comment}).items() if v not in (None, "")}


def _omissions(game: Game) -> Iterator[str]:
    """Say why each empty column or panel is left out."""
    if not game["plies"]:
        yield "The game has no moves, so there is nothing to estimate."
        return
    if game["start_fen"]:
        yield "The network does not rate Chess960 or games from a set position."
    if not game["evals"]:
        yield "Strength and accuracy need engine scores, and the game was scored without any."
    elif any(game[f"{colour}_strength"] is None for colour in COLOURS):
        yield (
            f"A strength needs {LEAST_ELIGIBLE} scored moves in undecided positions, and a "
            "calibration for the game's scale."
        )
    if all(seconds is None for seconds in game["move_times"] or []):
        yield "The game has no clock times, so move times are not drawn."


def _event(game: Game, hides_opponent: bool) -> str:
    tags = {name: value for name, value in game["tags"] or [] if value and value.strip("?- ")}
    event = tags.get("Event")
    words = {word for colour in COLOURS for word in re.findall(r"\w{3,}", game[colour] or "")}
    if hides_opponent and any(word.lower() in (event or "").lower() for word in words):
        event = tags.get("BroadcastName")
    return ", ".join(filter(None, [event, tags.get("Round") and f"round {tags['Round']}"]))


def game_view(
    game: Game, annotations: Annotations, viewpoint: str = COLOURS[0], hides_opponent: bool = False
) -> dict[str, Any]:
    """Return the data that `showGame` in game.js draws, with one side at the bottom."""
    plies, sides = plies_of(game, annotations), {}
    for colour in COLOURS:
        counts = mistake_counts(plies, colour) if annotations.marks_mistakes else {}
        sides[colour] = {
            "name": "Opponent" if hides_opponent and colour != viewpoint else game[colour] or "?",
            "figures": list((estimates_of(game, colour) | counts).items()),
            "band": _band(game, colour),
        } | {name: game[f"{colour}_{name}"] for name in ("elo", "trajectory", "own_trajectory")}
    date = game["played_at"] and f"{game['played_at']:%Y-%m-%d}"
    facts = _event(game, hides_opponent), date, game["time_control"], game["result"]
    start = Played.of(game).board()
    return {
        "facts": [*filter(None, facts), game["game_id"]],
        "link": link_of(game["game_id"]),
        "scale": POOL_NAMES[game["rating_scale"]],
        "start": start.board_fen(),
        "firstMove": start.fullmove_number + (not start.turn) / 2,
        "viewpoint": viewpoint,
        "plies": list(map(_ply_view, plies)),
        "sides": sides,
        "notes": [annotations.source, *_omissions(game)],
    }
