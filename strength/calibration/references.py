"""The part of strength-model.json that describes honest play. `fairplay.reference` fits it."""

from typing import Self

import numpy as np
from pydantic import PositiveInt, model_validator

from plyscore.strength.calibration.trend import Stored, Trend

# The names of the measures. `fairplay.measures` defines them.
HARD_MOVES = "hard_moves"
NETWORK = "network"
STYLE = "engine_style"
RESULTS = "results"
TIMING = ("even_times", "blind_times")
MEASURES = (HARD_MOVES, NETWORK, STYLE, RESULTS, *TIMING)
# A reference from an earlier release may have norms for these too.
_RETIRED_MEASURES = ("flawless", "finds", "runs", "strength", "top1", "top2", "top3")

# The usual correlation between two games of one player, for a sample too small to show it.
USUAL_PERSISTENCE = {
    HARD_MOVES: 0.03,
    NETWORK: 0.15,
    STYLE: 0.04,
    RESULTS: 0.02,
    "even_times": 0.4,
    "blind_times": 0.2,
}


class Norm(Stored, frozen=True):
    """How honest players score on one measure."""

    trend: Trend
    ratings: tuple[int, int]  # the sample's 1st and 99th percentiles
    players: dict[str, PositiveInt]  # how many there were in each time class that had enough


class Reference(Stored, frozen=True):
    """The norms for one pool and engine setting.

    The matrices hold the covariances of the norms' z-scores, in the order of `norms`.
    """

    model: str  # the network's version
    move_model: str | None = None  # its version; format version 1 was made without one
    norms: dict[str, Norm]
    in_one_game: list[list[float]]
    between_games: list[list[float]]  # of one player

    @model_validator(mode="after")
    def _check_complete(self) -> Self:
        square = (len(self.norms), len(self.norms))
        are_square = np.shape(self.in_one_game) == np.shape(self.between_games) == square
        unknown = self.norms.keys() - {*MEASURES, *_RETIRED_MEASURES}
        if unknown or not are_square:
            raise ValueError(
                "the reference has an unknown measure, or covariances of the wrong size"
            )
        return self

    def persistence(self, measure: str) -> float:
        """Return the correlation between two games of one player.

        A sample can understate it, so the usual figure is a floor.
        """
        place = list(self.norms).index(measure)
        return max(self.between_games[place][place], USUAL_PERSISTENCE[measure])
