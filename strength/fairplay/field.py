"""Allowing for a whole field that plays above or below the reference, as a serious league does.

A field is the swept players of one pool and time class. Its shift is a line in the rating, which a
robust Bayesian regression fits to the players' mean z-scores.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import ndtri

from plyscore.games.columns import first_rows, floats, numbered
from plyscore.games.jit import Array
from plyscore.strength.careers import Careers
from plyscore.strength.fairplay.signals import Signal, career_z

COHORT = ["pool", "time_class"]
LARGEST_SHIFT = 0.6  # in one game's sds, since a list of suspects could be any distance away
# The covariance of honest fields' lines: the shift at the mean rating, and for 1,000 points more.
_PRIOR = np.diag([0.25, 0.25]) ** 2
_OUTLIER = 4.0  # a player with this z-score has no weight
_ITERATIONS = 5
_HIGHEST_USUAL = 3.0  # a higher z-score has no part in the spread
_LEAST_GAMES_FOR_SPREAD = 5
_PRIOR_PLAYERS_FOR_SPREAD = 30
_SPREAD_LIMITS = (0.85, 1.2)

Cohort = tuple[str | None, str | None]


class Field(NamedTuple):
    """How one signal is shifted in one field. The default is a field that nobody has measured."""

    mean_rating: float = 0
    line: Array = np.zeros(2)
    covariance: Array = _PRIOR * [1, 0]  # of the line; with no mean rating, it can have no slope
    spread: float = 1  # the sd of the players' z-scores, before it is allowed for
    largest_shift: float = LARGEST_SHIFT

    def terms(self, ratings: Array) -> Array:
        """Return the regression's design matrix: a constant, and the rating in thousands."""
        above_mean = np.nan_to_num(ratings - self.mean_rating) / 1000
        return np.column_stack([np.ones(len(ratings)), above_mean])

    def shifts(self, ratings: Array) -> Array:
        return (self.terms(ratings) @ self.line).clip(-self.largest_shift, self.largest_shift)

    def variances(self, ratings: Array) -> Array:
        """Return the posterior variance of the shift at each rating."""
        terms = self.terms(ratings)
        return (terms @ self.covariance * terms).sum(axis=1)


Fields = dict[Cohort, Field]


def cohorts(sides: pa.Table) -> Iterator[tuple[Cohort, Array]]:
    """Yield each pool and time class, with a mask of its sides."""
    numbers = numbered(*sides.select(COHORT).columns)
    for number, first in enumerate(first_rows(numbers)):
        pool, time_class = (sides[name][first].as_py() for name in COHORT)
        yield (pool, time_class), numbers == number


def in_field(
    signal: Signal, sides: pa.Table, fields: Fields, gain: int = 0
) -> tuple[Signal, Array]:
    """Return the signal as it is within each side's field, and the shifts that were taken out.

    Each player counts as rated higher by `gain`.
    """
    ratings = floats(sides["judged_elo"]) + gain
    shifts = np.zeros(len(sides))
    variances = np.zeros(len(sides))
    spreads = np.zeros(len(sides))
    for cohort, rows in cohorts(sides):
        field = fields.get(cohort, Field())
        shifts[rows] = field.shifts(ratings[rows])
        variances[rows] = field.variances(ratings[rows])
        spreads[rows] = field.spread
    uncertainty = np.sqrt(signal.uncertainty**2 + variances)
    within_field = signal.shifted(-shifts)._replace(uncertainty=uncertainty, spread=spreads)
    return within_field, shifts


def _spread(z_scores: Array) -> float:
    """Return the sd of the z-scores from their lower quantiles, which cheats hardly move."""
    if not len(z_scores):
        return 1
    quantiles = [0.1, 0.7]
    sd = np.ptp(np.quantile(z_scores, quantiles)) / np.ptp(ndtri(quantiles))
    shrunk = np.average([sd, 1], weights=[len(z_scores), _PRIOR_PLAYERS_FOR_SPREAD])
    return float(np.clip(shrunk, *_SPREAD_LIMITS))


@np.errstate(invalid="ignore", divide="ignore")
def _fit_field(careers: Careers, signal: Signal, largest_shift: float) -> Field:
    """Fit a field to the sides for which the signal is known.

    Each player's mean z-score is regressed on their mean rating, with a normal prior on the line.
    A player is one row however many games they have, so hand-picked suspects are outnumbered by
    their opponents. A player far from the line gets less weight, so that a few cheats do not hide
    each other. The method is iteratively reweighted least squares with Tukey's biweights.
    """
    known = np.isfinite(signal.z)
    games = careers.total(known)
    has_games = games > 0

    def players_means(values: Array) -> Array:
        return (careers.total(np.where(known, values, 0)) / games)[has_games]

    ratings = floats(careers.sides["judged_elo"])
    persistence = players_means(signal.persistence)
    # With a persistence of r, the mean of n games has the variance r + (1 - r) / n. All players are
    # given the average of that, so that a busy one counts no more than another.
    variance_of_a_mean = np.mean(persistence + (1 - persistence) / games[has_games])
    players_ratings = players_means(ratings)
    field = Field(players_ratings.mean(), largest_shift=largest_shift)
    terms = field.terms(players_ratings)
    for _ in range(_ITERATIONS):
        uncertainty = np.sqrt(signal.uncertainty**2 + field.variances(ratings))
        adjusted = signal.shifted(-field.shifts(ratings))._replace(uncertainty=uncertainty)
        z_scores = career_z(careers, adjusted)[has_games]
        biweights = (1 - (z_scores / _OUTLIER) ** 2).clip(0) ** 2
        weighted_terms = terms.T * biweights / variance_of_a_mean
        # These are the posterior covariance and mean of a Bayesian linear regression.
        covariance = np.linalg.inv(weighted_terms @ terms + np.linalg.inv(_PRIOR))
        line = covariance @ weighted_terms @ players_means(signal.z)
        field = field._replace(line=line, covariance=covariance)
    shows_spread = (z_scores < _HIGHEST_USUAL) & (games[has_games] >= _LEAST_GAMES_FOR_SPREAD)
    return field._replace(spread=_spread(z_scores[shows_spread]))


def fit_fields(careers: Careers, signal: Signal, largest_shift: float = LARGEST_SHIFT) -> Fields:
    """Return the field of each pool and time class, from a fair sample of their sides."""
    fields = {}
    for cohort, rows in cohorts(careers.sides):
        z = np.where(rows, signal.z, np.nan)
        if np.isfinite(z).any():
            fields[cohort] = _fit_field(careers, signal._replace(z=z), largest_shift)
    return fields
