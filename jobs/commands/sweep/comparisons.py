"""The table that sets a player's figures beside an honest player's."""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow.compute as pc

from plyscore.jobs.commands.sweep.cases import Case
from plyscore.jobs.commands.sweep.library import OpenedCase
from plyscore.jobs.commands.sweep.words import Player, half_up, percent
from plyscore.jobs.views.phrases import counted
from plyscore.strength.fairplay import single_game
from plyscore.strength.fairplay.measures import CHOICES, LOSS, POINTS
from plyscore.strength.fairplay.performance import Performance

_SDS_IN_RANGE = 1.96  # so that it holds 19 honest players in 20
_LEAST_GAMES_FOR_POINTS = 3  # the points of fewer are too far from normal for such a range
_LABELS = {
    "top1": "Judged moves that were the engine's first choice",
    "top2": "Its first or second choice",
    "top3": "Its first, second or third choice",
    LOSS: "Loss in a move, in hundredths of a pawn",
}
_BETTER = "better"
_WORSE = "worse"
# An honest player's performance rating may be no further above their own, or it is not shown.
_WIDEST_PERFORMANCE = 400


class Compared(NamedTuple):
    """A row of the table."""

    label: str
    observed: str
    expected: str
    honest_range: str
    remark: str


def figure_text(name: str, value: float) -> str:
    if name in CHOICES:
        return percent(value)
    return f"{half_up(value, 1):.1f}" if name == POINTS else f"{half_up(value):.0f}"


class _Figure(NamedTuple):
    name: str
    observed: float
    expected: float
    low: float  # of the honest range
    high: float

    @property
    def remark(self) -> str:
        """A figure that is shown as one end of the range counts as inside it."""
        ends = [figure_text(self.name, end) for end in (self.low, self.high)]
        if self.low <= self.observed <= self.high or figure_text(self.name, self.observed) in ends:
            return ""
        is_better = self.observed < self.low if self.name == LOSS else self.observed > self.high
        return _BETTER if is_better else _WORSE

    def row(self, label: str) -> Compared:
        values = (self.observed, self.expected, self.low, self.high)
        observed, expected, low, high = (figure_text(self.name, value) for value in values)
        return Compared(label, observed, expected, f"{low} to {high}", self.remark)


def _figure(player: Player, name: str, most: float) -> _Figure | None:
    if player[name] is None:
        return None
    expected = player[f"expected_{name}"]
    reach = _SDS_IN_RANGE * player[f"{name}_sd"]
    low = max(expected - reach, 0)
    high = min(expected + reach, most)
    return _Figure(name, player[name], expected, low, high)


def _games_with_results(case: Case) -> int:
    """Count the games whose results the verdict used."""
    return pc.count(case.games["z_results"]).as_py()


def _figures(player: Player, case: Case) -> dict[str, _Figure]:
    most = {}
    # The honest range assumes a normal distribution, which a few moves are far from having.
    if player["judged_moves"] >= single_game.LEAST_MOVES:
        most = dict.fromkeys(CHOICES, 1.0) | {LOSS: float("inf")}
    games_with_results = _games_with_results(case)
    if games_with_results >= _LEAST_GAMES_FOR_POINTS:
        most[POINTS] = games_with_results
    figures = {name: _figure(player, name, most[name]) for name in most}
    return {name: figure for name, figure in figures.items() if figure}


def comparisons(player: Player, case: Case) -> Iterator[Compared]:
    """`case` has all the player's games."""
    compared = _games_with_results(case)
    points = f"Points in {counted(compared, 'game')}"
    if compared < player["games"]:
        points = f"Points in the {counted(compared, 'game')} whose result could be compared"
    for name, figure in _figures(player, case).items():
        yield figure.row(points if name == POINTS else _LABELS[name])


def _to_tens(rating: float) -> str:
    return f"{10 * half_up(rating / 10):.0f}"


def _performance_row(
    label: str, figure: _Figure, scale: Performance, own_rating: int
) -> Compared | None:
    """Return a figure as a rating, unless the games are too few for that to mean much.

    A few games can put the rating anywhere, so none is given beyond the honest range.
    """
    low, high = sorted([scale.rating_for(figure.low), scale.rating_for(figure.high)])
    if high >= scale.ratings[-1] or high - own_rating > _WIDEST_PERFORMANCE:
        return None
    rating = min(max(scale.rating_for(figure.observed), low), high)
    bottom_of_the_scale = scale.ratings[0]
    if figure.remark == _BETTER:
        observed = f"over {_to_tens(high)}"
    elif figure.remark == _WORSE or rating <= bottom_of_the_scale:
        observed = f"{_to_tens(low)} or less"
    else:
        observed = _to_tens(rating)
    start = "up" if low <= bottom_of_the_scale else _to_tens(low)
    return Compared(label, observed, str(own_rating), f"{start} to {_to_tens(high)}", figure.remark)


def performances(opened: OpenedCase, case: Case) -> list[Compared]:
    """Express the loss and the points as ratings, beside the one that the player was judged at."""
    own_rating = opened.player["judged_elo"]
    if not own_rating:
        return []
    figures = _figures(opened.player, case)
    rows = []
    if LOSS in figures and len(opened.evidence):
        loss = figures[LOSS]
        scale = Performance.of_moves(opened.as_judged, opened.case.games, own_rating, loss.expected)
        rows.append(_performance_row("Performance rating from the loss", loss, scale, own_rating))
    if POINTS in figures:
        points = figures[POINTS]
        compared = case.games.filter(case.games["z_results"].is_valid())
        # The other games may have been judged at a far higher rating, for being unsettled.
        rating_then = round(pc.mean(compared["judged_elo"]).as_py())
        scale = Performance.of_results(compared, rating_then, points.expected)
        label = "Performance rating from the points"
        rows.append(_performance_row(label, points, scale, rating_then))
    return [row for row in rows if row]
