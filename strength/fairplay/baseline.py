"""Choosing the honest players that each side is compared with, and computing its z-scores."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games import LICHESS, POOL_NAMES
from plyscore.games.columns import mask_of
from plyscore.games.jit import Array
from plyscore.strength.calibration.trend import CENTRE, Observed
from plyscore.strength.calibration.versions import FARTHEST_BUDGET, Setting, Version
from plyscore.strength.engine.budgets import OFF
from plyscore.strength.fairplay.measures import (
    MEASURES,
    NETWORK,
    OF_DIFFICULTY,
    OF_LINES,
    STYLE,
    TIMING,
)
from plyscore.strength.fairplay.reference import LARGEST_Z, Covariances, Norm, Reference, observed

# These are standard errors of a norm, in its own sds. Without them, a long history would turn a
# flaw in the reference into a flag.
_SE_OF_NEAR_ENGINE, _SE_OF_FAR_ENGINE, _SE_OF_NO_RATING = 0.1, 0.2, 0.4
_POINTS_PER_SE = 800  # the error grows beyond the ratings that the norm was fitted on
_OF_SCORES = *OF_DIFFICULTY, *OF_LINES, NETWORK
SWEPT_PLAYERS = "the swept players"

# The number of sides for each measure and origin of its norm. The origin is "" if none suited.
NormsUsed = Counter[tuple[str, str]]


class Source(NamedTuple):
    """A reference, with the games that it was fitted on and its name for the notes."""

    reference: Reference
    pool: str | None
    engine: Setting
    origin: str


class ZScores(NamedTuple):
    """Each side's distance from honest players. Every array is sides by MEASURES."""

    values: Array  # NaN where there is no measure or norm
    comparable: Array  # whether the norm suits the player's pool, rating and time class
    uncertainties: Array  # the norm's standard error, in its own sds


def _origin(version: Version) -> str:
    players = " ".join(filter(None, ["honest", POOL_NAMES.get(version.pool or ""), "players"]))
    engine = f", made with {version.engine}" if version.engine.nodes else ""
    return f"{players} (calibration {version.version}{engine})"


def _closest_first(sources: Sequence[Source], engine: Setting) -> list[Source]:
    """Return the sources in order of closeness to the engine, and otherwise as they are."""

    def remoteness(source: Source) -> tuple[bool, float, float]:
        theirs = source.engine
        return (
            not theirs.has_budget_of(engine),
            theirs.distance(engine),
            theirs.releases_apart(engine),
        )

    return sorted(sources, key=remoteness)


def _engine_error(theirs: Setting, ours: Setting) -> float:
    if theirs == ours:
        return 0
    return _SE_OF_NEAR_ENGINE if theirs.distance(ours) <= FARTHEST_BUDGET else _SE_OF_FAR_ENGINE


def _covers(norm: Norm, observations: Observed) -> Array:
    """Return whether the norm was fitted on players of each row's time class."""
    names, places = observations.classes
    return np.array([name in norm.players for name in names], bool)[places]


class Baseline(NamedTuple):
    """The references that a sweep can use, and how its games were scored."""

    sources: list[Source]  # the latest first
    engine: Setting
    model: str
    rated_with: Setting  # the setting whose scores the network saw

    @classmethod
    def of(cls, versions: Sequence[Version], engine: Setting, model: str) -> Self:
        sources = [
            Source(each.reference, each.pool, each.engine, _origin(each))
            for each in reversed(versions)
            if each.reference
        ]
        return cls(sources, engine, model, engine)

    def with_population(self, pool: str | None, reference: Reference) -> Self:
        """Return a baseline that falls back on the swept players where no other norm suits."""
        added = Source(reference, pool, self.engine, SWEPT_PLAYERS)
        return self._replace(sources=[*self.sources, added])

    def _sources(self, measure: str) -> list[Source]:
        """Return the sources that have a norm for a measure, the best first."""
        sources = [each for each in self.sources if measure in each.reference.measures]
        if measure == NETWORK:
            sources = [each for each in sources if each.reference.model == self.model]
        sources = _closest_first(sources, self.rated_with if measure == NETWORK else self.engine)
        return sorted(sources, key=lambda each: each.origin == SWEPT_PLAYERS)

    def covariances(self, pool: str | None) -> Covariances:
        sources = self._sources(STYLE if self.engine.name == OFF else OF_DIFFICULTY[0])
        best = next((each for each in sources if each.pool == pool), sources[0])
        return best.reference.covariances()

    def z_scores(self, sides: pa.Table, pool: str | None) -> tuple[ZScores, NormsUsed]:
        """Return the z-scores of one pool's sides against the best norms, and the norms used."""
        shape, used = (len(sides), len(MEASURES)), NormsUsed()
        z_scores = ZScores(np.full(shape, np.nan), np.zeros(shape, bool), np.zeros(shape))
        saw_scores = mask_of(sides["eligible_plies"].is_valid()) & (self.rated_with.name != OFF)
        for column, (measure, observations) in enumerate(observed(sides).items()):
            left, of_measure = (
                np.isfinite(observations.values),
                ZScores(*(a[:, column] for a in z_scores)),
            )
            for source in (each for each in self._sources(measure) if each.pool == pool):
                norm = source.reference.norms[measure]
                rows = left & np.isfinite(observations.ratings) & _covers(norm, observations)
                if measure == NETWORK and source.origin != SWEPT_PLAYERS:
                    rows &= saw_scores == (source.engine.name != OFF)
                if rows.any():
                    _fill(of_measure, rows, norm, observations, self._error(measure, source))
                    used[measure, source.origin], left = int(rows.sum()), left & ~rows
            if left.any():
                self._fill_unrated(of_measure, left, measure, observations, sides["rating_scale"])
                used[measure, ""] = int(left.sum())
        return z_scores, used

    def _error(self, measure: str, source: Source) -> float:
        if measure not in _OF_SCORES or source.engine.name == OFF:
            return 0
        return _engine_error(source.engine, self.rated_with if measure == NETWORK else self.engine)

    def _fill_unrated(
        self, z_scores: ZScores, rows: Array, measure: str, observations: Observed, scales: pa.Array
    ) -> None:
        """Give the rows that no norm suits the z-scores of a Lichess player of average rating.

        Only those for move times are comparable with other players'.
        """
        if source := next((each for each in self._sources(measure) if each.pool == LICHESS), None):
            if measure == NETWORK:  # ratings vary more from game to game on some scales
                rows = rows & mask_of(pc.equal(scales, LICHESS))
            norm, ratings = source.reference.norms[measure], np.full(len(rows), CENTRE)
            _fill(z_scores, rows, norm, observations._replace(ratings=ratings), _SE_OF_NO_RATING)
            z_scores.comparable[rows] = _covers(norm, observations)[rows] & (measure in TIMING)


def _fill(z_scores: ZScores, rows: Array, norm: Norm, observations: Observed, error: float) -> None:
    some = observations.rows(rows)
    beyond = (some.ratings - some.ratings.clip(*norm.ratings)) / _POINTS_PER_SE
    z_scores.values[rows] = norm.trend.z_scores(some).clip(-LARGEST_Z, LARGEST_Z)
    z_scores.comparable[rows], z_scores.uncertainties[rows] = True, np.hypot(beyond, error)
