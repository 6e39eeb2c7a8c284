"""Allowing for a whole field that plays above or below the reference, as a serious league does."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from plyscore.games.columns import floats
from plyscore.games.jit import Array
from plyscore.strength.careers import Careers
from plyscore.strength.fairplay.baseline import ZScores
from plyscore.strength.fairplay.measures import MEASURES, RESULTS, STYLE, TIMING
from plyscore.strength.fairplay.reference import Covariances
from plyscore.strength.fairplay.signals import Comparison, level_weights
from plyscore.strength.fairplay.threshold import LEAST_GAMES

# How much honest fields differ, in one game's sds: at their mean rating, and for 1,000 points.
_PRIOR = np.diag([0.25, 0.25]) ** 2
# A list of suspects could be any distance from the reference. Move times alone raise no flag.
_LARGEST_SHIFT = np.where(np.isin(MEASURES, TIMING), 1.5, 0.6)
_HIGHEST_USUAL = 3.0  # a higher level has no part in the spread
_SPREADS, _PLAYERS_FOR_SPREAD = (0.85, 1.2), 30  # the spread is shrunk to 1 by so many players
_OUTLIER, _ROUNDS = 4.0, 5  # a player with this level has no weight
_SHIFTED = np.array(MEASURES) != RESULTS  # a field's results are even, whatever its level


class Field(NamedTuple):
    """The shift of each measure among the swept players of one pool and time class."""

    rating: float = 0
    lines: Array = np.zeros((len(MEASURES), 2))  # the shift at that rating, and its slope
    covariances: Array = np.tile(_PRIOR * [1, 0], (len(MEASURES), 1, 1))
    spread: float = 1  # the sd of the players' levels, before it is allowed for

    @property
    def level(self) -> float:
        """The mean shift of the measures of play."""
        shifts = self.lines[:, 0].clip(-_LARGEST_SHIFT, _LARGEST_SHIFT)
        weights = level_weights(*(shifts[MEASURES.index(n)] != 0 for n in ("hard_moves", "top1")))
        return float(np.average(shifts, weights=weights))

    def terms(self, ratings: Array) -> Array:
        return np.column_stack([np.ones(len(ratings)), np.nan_to_num(ratings - self.rating) / 1000])

    def shifts(self, z_scores: ZScores, ratings: Array) -> Array:
        """Return how far each of these z-scores is raised by the field."""
        shifts = (self.terms(ratings) @ self.lines.T).clip(-_LARGEST_SHIFT, _LARGEST_SHIFT)
        return shifts * z_scores.comparable * _SHIFTED

    def applied(self, z_scores: ZScores, ratings: Array) -> ZScores:
        """Return the z-scores without the shift, and with what is unknown about it."""
        terms, rows = self.terms(ratings), z_scores.comparable * _SHIFTED
        variances = np.einsum("ri,mij,rj->rm", terms, self.covariances, terms, optimize=True)
        uncertainties = np.sqrt(z_scores.uncertainties**2 + variances * rows)
        return z_scores._replace(
            values=z_scores.values - self.shifts(z_scores, ratings), uncertainties=uncertainties
        )


def _spread(levels: Array) -> float:
    """Return the levels' sd from their lower quantiles, which cheats hardly move."""
    if not len(levels):
        return 1
    sd = np.ptp(np.quantile(levels, [0.1, 0.7])) / np.ptp(ndtri([0.1, 0.7]))
    return float(
        np.clip(np.average([sd, 1], weights=[len(levels), _PLAYERS_FOR_SPREAD]), *_SPREADS)
    )


@np.errstate(invalid="ignore", divide="ignore")
def fit_field(careers: Careers, z_scores: ZScores, covariances: Covariances) -> Field:
    """Fit a field to the careers of one pool and time class.

    Each person has one vote, so the opponents of some hand-picked suspects outweigh them. Players
    who stand out have less, so that a few cheats do not hide each other.
    """
    ratings, known = floats(careers.sides["elo"]), z_scores.comparable
    games = np.array([careers.total(column) for column in known.T])
    means = np.array([careers.total(column) for column in (z_scores.values * known).T]) / games
    own_ratings = careers.total(ratings) / careers.total(np.isfinite(ratings))
    if not (rated := np.isfinite(own_ratings) & games.any(0)).any():
        return Field()
    lasting = np.diag(covariances.between_games)[:, None]
    noise = np.nanmean(np.where(games > 0, lasting + (1 - lasting) / games, 1), 1, where=rated)
    field = Field(own_ratings[rated].mean())
    terms = field.terms(own_ratings)
    for _ in range(_ROUNDS):
        levels = Comparison(careers, field.applied(z_scores, ratings), covariances).level
        weights = (1 - (np.nan_to_num(levels) / _OUTLIER) ** 2).clip(0) ** 2 * rated
        weights = weights * (games > 0) / noise[:, None]
        precisions = np.einsum("mp,pi,pj->mij", weights, terms, terms) + np.linalg.inv(_PRIOR)
        posterior, sums = np.linalg.inv(precisions), (weights * np.nan_to_num(means)) @ terms
        field = field._replace(
            lines=np.einsum("mij,mj->mi", posterior, sums), covariances=posterior
        )
    is_judged = (levels < _HIGHEST_USUAL) & (games[MEASURES.index(STYLE)] >= LEAST_GAMES)
    return field._replace(spread=_spread(levels[is_judged]))
