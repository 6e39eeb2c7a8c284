"""Find the parts of a player's games in which they lose more than others of their rating.

A part is some of the player's moves, such as those of the endgame. Its ratio is its total loss over
the loss that is expected of others in the same positions. A part stands out if its ratio differs
from that of the player's remaining moves by more than chance. Comparing the two ratios cancels a
rating that is out of date, and an engine that is stricter than the move model expects.

The test is Student's t on the difference of two ratio estimators, with each game as one cluster of
moves. Bonferroni's correction allows for the number of parts that are tested.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import stdtr

from plyscore.games.columns import first_rows, floats, mask_of
from plyscore.games.jit import Array
from plyscore.games.phases import PHASES
from plyscore.games.schema import COLOURS
from plyscore.strength.history.move_losses import TIME_BANDS

PHASE = "Phase"
COLOUR = "Colour"
OPENING = "Opening"
TIME_LEFT = "Time left"

LEAST_GAMES = 5
LEAST_MOVES = 30
MOST_OPENINGS = 8
FALSE_FINDING_CHANCE = 0.05  # for all of a history's parts together
# The move model is itself off by about this share in each kind of part, on any number of games.
_BASELINE_ERRORS = {PHASE: 0.05, COLOUR: 0.05, OPENING: 0.1, TIME_LEFT: 0.1}


class Losses(NamedTuple):
    """The totals of some moves, with a value for each of the player's games."""

    moves: Array
    observed: Array
    expected: Array
    variance: Array

    @classmethod
    def of(cls, moves: pa.Table, is_chosen: Array) -> Self:
        game = moves["game"].to_numpy()

        def by_game(values: Array | float) -> Array:
            return np.bincount(game, np.where(is_chosen, values, 0))

        return cls(
            moves=by_game(1.0),
            observed=by_game(floats(moves["loss"])),
            expected=by_game(floats(moves["expected_loss"])),
            variance=by_game(floats(moves["variance"])),
        )

    @property
    def games(self) -> int:
        return int(np.count_nonzero(self.moves))

    @property
    def are_enough(self) -> bool:
        return bool(self.games >= LEAST_GAMES and self.moves.sum() >= LEAST_MOVES)

    @property
    def mean_loss(self) -> float:
        return self.observed.sum() / self.moves.sum()

    @property
    def mean_expected_loss(self) -> float:
        return self.expected.sum() / self.moves.sum()

    @property
    def ratio(self) -> float:
        return self.observed.sum() / self.expected.sum()

    def ratio_residuals(self) -> Array:
        """Return each game's share of the ratio's error, by Taylor linearisation."""
        return (self.observed - self.ratio * self.expected) / self.expected.sum()

    def ratio_variance_by_model(self) -> float:
        return self.variance.sum() / self.expected.sum() ** 2


class Part(NamedTuple):
    kind: str  # PHASE, COLOUR, OPENING or TIME_LEFT
    name: str
    losses: Losses
    rest: Losses  # the player's other moves
    stands_out: bool = False

    @property
    def can_be_tested(self) -> bool:
        return self.losses.are_enough and self.rest.are_enough

    @property
    def excess(self) -> float:
        """The part's ratio minus that of the rest. It is positive where the player does worse."""
        return self.losses.ratio - self.rest.ratio

    def p_value(self) -> float:
        """Return the two-sided chance of so large an excess, if the true one is 0."""
        games = min(self.losses.games, self.rest.games)
        residuals = self.losses.ratio_residuals() - self.rest.ratio_residuals()
        between_games = (residuals**2).sum() * games / (games - 1)
        # A few games can agree by luck, so the variance of independent moves is a floor.
        between_moves = self.losses.ratio_variance_by_model() + self.rest.ratio_variance_by_model()
        of_the_baseline = (_BASELINE_ERRORS[self.kind] * self.rest.ratio) ** 2
        t = self.excess / np.sqrt(max(between_games, between_moves) + of_the_baseline)
        return 2 * stdtr(games - 1, -abs(t))


def _has(moves: pa.Table, column: str, value: str) -> Array:
    return mask_of(pc.equal(moves[column], value))


def _commonest_openings(moves: pa.Table) -> list[tuple[str, str]]:
    """Return the openings that have the most games, each with the player's colour in it."""
    first_moves = first_rows(moves["game"].to_numpy())
    games = moves.select(["opening", "colour"]).take(first_moves).to_pylist()
    counts = Counter((game["opening"], game["colour"]) for game in games if game["opening"])
    return [opening for opening, _ in counts.most_common(MOST_OPENINGS)]


def _divisions(moves: pa.Table) -> Iterator[tuple[str, str, Array]]:
    """Yield each part's kind and name, and which moves it has."""
    for phase in PHASES:
        yield PHASE, phase.capitalize(), _has(moves, "phase", phase)
    for colour in COLOURS:
        yield COLOUR, colour.capitalize(), _has(moves, "colour", colour)
    for opening, colour in _commonest_openings(moves):
        is_in_part = _has(moves, "opening", opening) & _has(moves, "colour", colour)
        yield OPENING, f"{opening}, as {colour.capitalize()}", is_in_part
    for band in TIME_BANDS:
        yield TIME_LEFT, band, _has(moves, "time_left", band)


def parts_of(moves: pa.Table) -> list[Part]:
    """Return each part that has any of the moves, which are rows of `move_losses`."""
    parts = [
        Part(kind, name, Losses.of(moves, is_in_part), Losses.of(moves, ~is_in_part))
        for kind, name, is_in_part in _divisions(moves)
        if is_in_part.any()
    ]
    tests = sum(part.can_be_tested for part in parts)

    def stands_out(part: Part) -> bool:
        return part.can_be_tested and bool(part.p_value() < FALSE_FINDING_CHANCE / tests)

    return [part._replace(stands_out=stands_out(part)) for part in parts]
