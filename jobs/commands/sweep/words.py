"""A sweep's words for its statuses, signals and numbers. Its readers may know no statistics."""

import math
from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

from plyscore.games import POOL_NAMES
from plyscore.jobs.views.phrases import counted, in_a_row
from plyscore.strength.calibration.versions import Setting
from plyscore.strength.engine.budgets import OFF
from plyscore.strength.fairplay.verdicts import (
    FLAGGED,
    NO_POOL,
    NO_RATING,
    NO_REFERENCE,
    NOT_FLAGGED,
    NOT_JUDGED,
    SCREENED,
    TOO_FEW_GAMES,
)

Player = dict[str, Any]  # a row of the verdicts

NOTABLE = 2.0  # a z-score that stands out, once it is rounded as the pages show it
_RAREST_MEASURED = 0.001  # the tail beyond it is only assumed


class SignalWords(NamedTuple):
    heading: str
    when_high: str


SIGNALS = {
    "level": SignalWords("Moves", "The moves are better than honest players' of this rating"),
    "results": SignalWords("Results", "The results are better than the ratings lead one to expect"),
    "two_levels": SignalWords("Two levels", "Some games are played far better than the others"),
    "change": SignalWords("Change", "The play is better from one game on"),
    "even_times": SignalWords("Even times", "The moves take an unusually even time"),
    "blind_times": SignalWords(
        "Easy moves", "Opening moves and recaptures take as long as other moves"
    ),
}
STATUSES = {
    FLAGGED: "flagged",
    NOT_FLAGGED: "not flagged",
    SCREENED: "only screened",
    NOT_JUDGED: "not judged",
}


class ObstacleWords(NamedTuple):
    """Why a player could not be judged."""

    in_short: str
    cause: str  # follows "because"
    advice: str  # for whoever runs the sweep


OBSTACLES = {
    NO_POOL: ObstacleWords(
        "unknown rating list",
        "the games do not say which rating list they use",
        "To name it and keep the engine's scores, run plyscore score SCORED --out NEW --pool POOL.",
    ),
    NO_REFERENCE: ObstacleWords(
        "nobody to compare with",
        "plyscore knows no honest games of that kind to compare with",
        "Calibrate on some, and give the result as --calibration.",
    ),
    NO_RATING: ObstacleWords(
        "no rating", "their games have no ratings", "Add WhiteElo and BlackElo tags."
    ),
    TOO_FEW_GAMES: ObstacleWords(
        "too few moves",
        "they have too few moves to judge",
        "It takes about three full games.",
    ),
}


def half_up(value: float, digits: int = 0) -> float:
    """Round as the pages' scripts do, so that one figure is never shown as two."""
    return math.floor(value * 10**digits + 0.5) / 10**digits


def percent(share: float) -> str:
    return f"{half_up(100 * share):.0f}%"


def is_notable(z: float | None) -> bool:
    return z is not None and half_up(z, 1) >= NOTABLE


def how_many_of(share: float, noun: str, rarest: float = _RAREST_MEASURED) -> str:
    """Return a share as words such as "about 1 honest game in 30"."""
    if share <= rarest:
        return f"fewer than 1 {noun} in {1 / rarest:,.0f}"
    if share >= 0.2:
        return f"about {counted(min(round(10 * share), 9), noun)} in 10"
    # Rounding up would make the play look rarer than it is.
    odds = math.floor(round(1 / share, 6))
    step = 10 if odds >= 100 else 1
    return f"about 1 {noun} in {odds - odds % step:,}"


def core_time(hours: float) -> str:
    if hours > 3:
        return f"{hours:,.0f} core-hours"
    return f"{max(60 * hours, 0.1):.1f} core-minutes"


def span_of(days: Sequence[date]) -> str:
    """Return the first and the last of some days, or "" if there are none."""
    ends = {f"{day:%Y-%m-%d}" for day in (min(days), max(days))} if days else set()
    return " to ".join(sorted(ends))


def kind_of_games(pool: str | None, *time_classes: str | None) -> str:
    """Return words such as "Lichess blitz and rapid games"."""
    known = [name for name in time_classes if name]
    words = [POOL_NAMES.get(pool or ""), in_a_row(known) if known else None, "games"]
    return " ".join(filter(None, words))


def judge_words(engine: Setting) -> str:
    """Name what judged some moves, to follow "judged by"."""
    assert engine.name != OFF
    if not engine.nodes:
        return "the engine analysis that came with the games"
    return f"the engine {engine.name}, looking at {engine.nodes:,} positions for each move"
