"""The data that the pages' scripts draw for one person and pool, in the report or in a case."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from plyscore.games.columns import floats, numbers
from plyscore.jobs.commands.sweep.cases import Case
from plyscore.jobs.commands.sweep.comparisons import comparisons
from plyscore.jobs.commands.sweep.findings import Findings
from plyscore.jobs.commands.sweep.library import OpenedGame, is_match
from plyscore.jobs.commands.sweep.selection import EVENT_NAME, ROUND_NAME
from plyscore.jobs.commands.sweep.verdict_words import meaning, reasons, verdict
from plyscore.jobs.commands.sweep.words import Player, is_notable
from plyscore.jobs.views.annotations import Game
from plyscore.jobs.views.game import game_view
from plyscore.jobs.views.phrases import counted
from plyscore.strength.calibration.references import TIMING
from plyscore.strength.fairplay.table import NO_ENGINE

_OF_A_GAME = [
    *("game_number", "time_class", "colour", "elo", "unsettled", "opponent_elo", "points"),
    *("judged_moves", "top1", "expected_top1", "loss", "expected_loss"),
]


def matches_sentence(opened: OpenedGame) -> str:
    """Say how many of the player's moves in a game matched the engine."""
    moves = opened.judged_moves
    if not moves:
        return "No engine judged a move of the player's in this game."
    kind = "the engine's first choice" if moves[0]["best_move"] else "about as good as the engine's"
    matches = sum(map(is_match, moves))
    return (
        f"Of {counted(len(moves), 'judged move')}, {matches} {'was' if matches == 1 else 'were'} "
        f"{kind}."
    )


def _with_own_event_name(opened: OpenedGame) -> Game:
    """Return the game with its event called as in the rest of the case, and so with no opponent."""
    names = dict.fromkeys(["Event", "BroadcastName"], opened.side[EVENT_NAME])
    tags = dict(opened.game["tags"] or []) | names
    return opened.game | {"tags": list(tags.items())}


class GameViews:
    """The games of one page that can be played through."""

    def __init__(self, hides_opponents: bool) -> None:
        self.hides_opponents = hides_opponents
        self.views = list[dict[str, Any]]()

    def add(self, games: Sequence[OpenedGame]) -> dict[int, int]:
        """Add one player's games, and return the place of each by its `game_number`."""
        places = {}
        for opened in games:
            places[opened.side["game_number"]] = len(self.views)
            game = _with_own_event_name(opened) if self.hides_opponents else opened.game
            view = game_view(game, opened.annotations, opened.side["colour"], self.hides_opponents)
            view["number"] = opened.side["game_number"]
            view["matches"] = [move["ply"] for move in opened.judged_moves if is_match(move)]
            view["aboutMatches"] = matches_sentence(opened)
            self.views.append(view)
        return places


def _levels(games: pa.Table) -> list[float | None]:
    """Round each level once, so that the table and the chart agree on which ones stand out."""
    rounded = np.floor(10 * floats(games["z_level"]) + 0.5) / 10
    return numbers(rounded, pa.float64()).to_pylist()


def _sides(games: pa.Table, places: dict[int, int], hides_opponents: bool) -> dict[str, list[Any]]:
    sides = {name: games[name].to_pylist() for name in _OF_A_GAME}
    if not hides_opponents:
        sides["opponent"] = games["opponent"].to_pylist()
    sides["level"] = _levels(games)
    sides["event"] = games[EVENT_NAME].to_pylist()
    sides["round"] = games[ROUND_NAME].to_pylist()
    sides["date"] = games["played_at"].cast(pa.date32()).cast(pa.string()).to_pylist()
    sides["view"] = [places.get(number) for number in sides["game_number"]]
    return sides


def player_view(
    findings: Findings,
    player: Player,
    case: Case,
    shown: Case,
    places: dict[int, int],
    hides_opponents: bool,
) -> dict[str, Any]:
    """`case` has all the player's games. `places` is from `GameViews.add`."""
    return {
        "verdict": verdict(findings, player),
        "meaning": list(meaning(findings, player)),
        "reasons": list(reasons(player)),
        "comparisons": list(comparisons(player, case)),
        "hasEngine": player["stage"] != NO_ENGINE,
        "hasOddTimes": any(is_notable(player[f"z_{name}"]) for name in TIMING),
        "leftOut": len(case.games) - len(shown.games),
        "sides": _sides(shown.games, places, hides_opponents),
    }
