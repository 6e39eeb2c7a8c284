"""Which honest players each side is compared with, and how far it is from them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from plyscore.games.columns import distinct, mask_of, whole
from plyscore.games.jit import Array
from plyscore.strength.calibration.trend import CENTRE, Observed
from plyscore.strength.calibration.versions import Setting, Version
from plyscore.strength.engine.budgets import OFF
from plyscore.strength.fairplay.measures import MEASURES, NETWORK, TIMING
from plyscore.strength.fairplay.reference import LARGEST_Z, Norm, Reference, observed

# Standard errors of a norm, in its own sds. They keep a long history from making a case of a flaw
# in the reference.
_DOUBT_OF_OTHER_STOCKFISH, _DOUBT_OF_NO_RATING = 0.25, 0.4
_POINTS_PER_SD_OF_DOUBT = 800  # beyond the ratings that it was fitted on
_DOUBT_OF_ONE_PLAYER = 1.5  # over the root of their number; the slopes are unsure as well


# The number of sides, by measure and the origin of their norm. That is "" where there was none.
NormsUsed = Counter[tuple[str, str]]


class Source(NamedTuple):
    norm: Norm
    pool: str | None
    origin: str
    doubt: float = 0.0
    is_fit: bool = True  # else it only shows how a player's games differ from each other
    analysed: bool | None = None  # the games that it is for, if the measure hangs on that


class Standing(NamedTuple):
    """Arrays of sides by MEASURES."""

    z_scores: Array  # NaN where there is no measure or norm
    anchored: Array  # whether the norm is that of the player's own rating
    doubts: Array


def _closest_first(versions: Sequence[Version], engine: Setting) -> list[Version]:
    """Among equals, the latest."""

    def remoteness(version: Version) -> tuple[bool, float, float]:
        theirs = version.engine
        return (
            not theirs.has_budget_of(engine),
            theirs.distance(engine),
            theirs.releases_apart(engine),
        )

    return sorted(versions, key=remoteness, reverse=True)[::-1]


def _sources(
    measure: str, versions: Sequence[Version], engine: Setting, model: str
) -> Iterator[Source]:
    for version in versions[::-1] if measure in TIMING else _closest_first(versions, engine):
        reference = version.reference
        if (
            reference
            and measure in reference.norms
            and (measure != NETWORK or reference.model == model)
        ):
            is_blind = version.engine.name == OFF  # as the network is in a game with no %eval
            is_other = measure not in TIMING and not is_blind and version.engine.name != engine.name
            yield Source(
                reference.norms[measure],
                version.pool,
                f"version {version.version} ({version.engine})",
                is_other * _DOUBT_OF_OTHER_STOCKFISH,
                measure in TIMING or is_blind or version.engine.has_budget_of(engine),
                not is_blind if measure == NETWORK else None,
            )


def _speaks_for(norm: Norm, seen: Observed) -> Array:
    """How many players of each row's time class the norm rests on."""
    return np.array([norm.players.get(str(name), 0) for name in seen.classes.names], int)[
        seen.classes.places
    ]


def _doubts(source: Source, seen: Observed) -> Array:
    beyond = (
        np.abs(seen.ratings - seen.ratings.clip(*source.norm.ratings)) / _POINTS_PER_SD_OF_DOUBT
    )
    return np.sqrt(
        source.doubt**2 + beyond**2 + _DOUBT_OF_ONE_PLAYER**2 / _speaks_for(source.norm, seen)
    )


class Baseline(NamedTuple):
    sources: dict[str, list[Source]]  # for each measure, the best first
    in_one_game: Array
    between_games: Array

    @classmethod
    def of(
        cls,
        versions: Sequence[Version],
        engine: Setting,
        model: str,
        rated_with: Setting | None = None,
    ) -> Self:
        """`rated_with` is the setting that the network saw, if that was another."""
        sources = {
            measure: list(
                _sources(
                    measure,
                    versions,
                    rated_with if rated_with and measure == NETWORK else engine,
                    model,
                )
            )
            for measure in MEASURES
        }
        reference = next(v.reference for v in _closest_first(versions, engine) if v.reference)
        return cls(sources, *reference.covariances())

    def with_population(self, pool: str | None, reference: Reference) -> Self:
        """The swept players stand in wherever no reference speaks."""
        added = {
            name: [Source(norm, pool, "the swept players")]
            for name, norm in reference.norms.items()
        }
        return self._replace(
            sources={name: own + added.get(name, []) for name, own in self.sources.items()}
        )

    def standing(self, sides: pa.Table) -> tuple[Standing, NormsUsed]:
        shape, used = (len(sides), len(MEASURES)), NormsUsed()
        standing = Standing(np.full(shape, np.nan), np.zeros(shape, bool), np.zeros(shape))
        pools, places = distinct(whole(sides["pool"]))
        for column, measure in enumerate(MEASURES):
            seen = observed(sides, measure)
            left = np.isfinite(seen.values)
            for source in self.sources[measure]:
                of_pool = np.array([pool == source.pool for pool in pools], bool)[places]
                rows = (
                    left
                    & of_pool
                    & np.isfinite(seen.ratings)
                    & (_speaks_for(source.norm, seen) > 0)
                )
                if source.analysed is not None:
                    rows &= mask_of(sides["eligible_plies"].is_valid()) == source.analysed
                if source.is_fit and rows.any():
                    standing.z_scores[rows, column] = source.norm.trend.z_scores(seen.rows(rows))
                    standing.doubts[rows, column] = _doubts(source, seen.rows(rows))
                    standing.anchored[rows, column], left = True, left & ~rows
                    used[measure, source.origin] += int(rows.sum())
            self._fill_unrated(standing, column, seen, left)
            used += Counter({(measure, ""): int(left.sum())})
        return standing._replace(z_scores=standing.z_scores.clip(-LARGEST_Z, LARGEST_Z)), used

    def _fill_unrated(self, standing: Standing, column: int, seen: Observed, rows: Array) -> None:
        """With no rating to go by, all are taken as average. Only move times allow that."""
        measure = MEASURES[column]
        if source := next(iter(self.sources[measure]), None):
            seen = seen._replace(ratings=np.full(len(rows), CENTRE))
            standing.z_scores[rows, column] = source.norm.trend.z_scores(seen.rows(rows))
            if measure in TIMING:
                rows = rows & (_speaks_for(source.norm, seen) > 0)
                standing.anchored[rows, column], standing.doubts[rows, column] = (
                    True,
                    _DOUBT_OF_NO_RATING,
                )
