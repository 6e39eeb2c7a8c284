"""The data that player.js draws for one person and pool, in the report or in a case."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from plyscore.jobs.commands.sweep.cases import Case
from plyscore.jobs.commands.sweep.words import NOTABLE, reasons, verdict
from plyscore.strength.calibration.references import TIMING
from plyscore.strength.fairplay.figures import Figure
from plyscore.strength.fairplay.threshold import Threshold

_OF_A_GAME = [
    "time_class",
    "colour",
    "elo",
    "unsettled",
    "opponent_elo",
    "points",
    "judged_moves",
    "z_level",
]
_OF_A_GAME += ["own_rating", "top1", "expected_top1", "loss", "expected_loss"]
_SDS_IN_RANGE = 1.96


class Wording(NamedTuple):
    label: str
    style: str
    most: float


_FIGURES = {
    "top1": Wording("Top 1: moves that were the engine's first choice", ".0%", 1),
    "top2": Wording("Top 2: its first or second choice", ".0%", 1),
    "top3": Wording("Top 3: its first, second or third choice", ".0%", 1),
    "loss": Wording("Loss: centipawns lost in a move", ".0f", 300),
    "points": Wording("Points", ".1f", 0),
}


class Compared(NamedTuple):
    """A row of the table of observed and expected figures."""

    label: str
    observed: str
    expected: str
    honest_range: str
    is_beyond: bool  # better than that range


def honest_range(figure: Figure) -> tuple[float, float]:
    """Return the range that holds 95% of honest players."""
    reach = _SDS_IN_RANGE * float(figure.sd)
    return max(float(figure.expected) - reach, 0), float(figure.expected) + reach


def figure_of(player: dict[str, Any], name: str) -> Figure | None:
    figure = Figure(player[name], player[f"expected_{name}"], player[f"{name}_sd"])
    return None if figure.observed is None else figure


def comparisons(player: dict[str, Any]) -> Iterator[Compared]:
    for name, (label, style, most) in _FIGURES.items():
        if figure := figure_of(player, name):
            (low, high), observed = honest_range(figure), float(figure.observed)
            high = min(high, most or player["games"])
            is_beyond = observed < low if name == "loss" else observed > high
            texts = (format(value, style) for value in (observed, figure.expected))
            yield Compared(
                label, next(texts), next(texts), f"{low:{style}} to {high:{style}}", is_beyond
            )


def player_view(
    player: dict[str, Any],
    case: Case,
    views: Mapping[tuple[str, str], int],
    threshold: Threshold,
    hides_opponents: bool = False,
) -> dict[str, Any]:
    """`views` has the place among the page's games of each side that can be opened."""
    sides = case.games
    names = _OF_A_GAME if hides_opponents else [*_OF_A_GAME, "opponent"]
    games = {name: sides[name].to_pylist() for name in names}
    games["date"] = [day and f"{day:%Y-%m-%d}" for day in sides["played_at"].to_pylist()]
    games["view"] = list(
        map(views.get, zip(sides["game_id"].to_pylist(), games["colour"], strict=True))
    )
    return {
        "verdict": verdict(player, threshold),
        "reasons": list(reasons(player)),
        "comparisons": list(comparisons(player)),
        "hasOddTimes": any((player[f"z_{name}"] or 0) >= NOTABLE for name in TIMING),
        "leftOut": player["games"] - len(sides),
        "sides": games,
    }
