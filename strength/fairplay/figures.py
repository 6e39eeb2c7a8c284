"""What players did, beside what honest players of their field would have done in their place."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from plyscore.games.columns import floats, mask_of
from plyscore.games.jit import Array
from plyscore.strength.careers import Careers
from plyscore.strength.fairplay.measures import (
    CHOICES,
    FIGURES,
    LOSS,
    MEASURES,
    POINTS,
    RESULTS,
)
from plyscore.strength.fairplay.reference import Covariances

# For each figure, the measure whose lasting style, uncertainty and shift by the field it shares.
_MEASURE_OF = dict.fromkeys(CHOICES, "top1") | {LOSS: "strength", POINTS: RESULTS}


class Figure(NamedTuple):
    """A figure for each game or career, with an honest player's mean and sd."""

    observed: Array
    expected: Array
    sd: Array

    def columns(self, name: str) -> dict[str, Array]:
        return dict(zip((name, f"expected_{name}", f"{name}_sd"), self, strict=True))


PLAYER_FIGURES = [column for name in FIGURES for column in (name, f"expected_{name}", f"{name}_sd")]
PLAYER_FIGURES += ["judged_moves"]


def game_figures(sides: pa.Table, shifts: Array) -> dict[str, Figure]:
    """Return each side's figures. `shifts` are the field's, as sides by MEASURES."""
    figures, blank = {}, np.where(mask_of(sides["unsettled"]), np.nan, 0)
    for name in FIGURES:
        observed, expected, sd = (
            floats(sides[n]) for n in (name, f"expected_{name}", f"{name}_sd")
        )
        lift = shifts[:, MEASURES.index(_MEASURE_OF[name])] * sd
        expected = (expected - lift).clip(0) if name == LOSS else (expected + lift).clip(0, 1)
        figures[name] = Figure(observed, expected + blank, sd)
    return figures


@np.errstate(invalid="ignore", divide="ignore")
def career_figures(
    careers: Careers, of_games: dict[str, Figure], covariances: Covariances, uncertainties: Array
) -> dict[str, Array]:
    """Return the PLAYER_FIGURES. Points are a sum over games, and the others means over moves."""
    columns, total = dict[str, Array](), careers.total
    moves = floats(careers.sides["hard_moves_count"])
    for name, (observed, expected, sd) in of_games.items():
        at = MEASURES.index(_MEASURE_OF[name])
        weights = (1 if name == POINTS else moves) + 0 * (observed + expected)
        count, lasting = total(weights), covariances.between_games[at, at]
        variance = (1 - lasting) * total((weights * sd) ** 2) + lasting * total(weights * sd) ** 2
        variance += total(weights * sd * uncertainties[:, at]) ** 2
        sums = np.array([total(weights * observed), total(weights * expected), np.sqrt(variance)])
        figure = np.where(count > 0, sums if name == POINTS else sums / count, np.nan)
        columns |= Figure(*figure).columns(name)
        if name == LOSS:
            columns["judged_moves"] = count
    return columns
