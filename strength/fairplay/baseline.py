"""Choosing the honest players that each side is compared with, and computing its z-scores."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games import LICHESS
from plyscore.games.columns import distinct, mask_of, whole
from plyscore.games.jit import Array
from plyscore.strength.calibration.trend import CENTRE, Observed
from plyscore.strength.calibration.versions import Setting, Version
from plyscore.strength.engine.budgets import OFF
from plyscore.strength.fairplay.measures import MEASURES, NETWORK, TIMING
from plyscore.strength.fairplay.reference import LARGEST_Z, Norm, Reference, observed

# These are standard errors of a norm, in its own sds. Without them, a long history would turn a
# flaw in the reference into a flag.
_SE_OF_OTHER_STOCKFISH, _SE_OF_NO_RATING = 0.25, 0.4
_POINTS_PER_SE = 800  # the error grows beyond the ratings that the norm was fitted on
_SE_OF_ONE_PLAYER = 1.5  # divided by the root of the number of players; it covers the slopes too


# The number of sides for each measure and origin of its norm. The origin is "" if none suited.
NormsUsed = Counter[tuple[str, str]]


class NormChoice(NamedTuple):
    """A norm, with where it came from and the games that it may be used for."""

    norm: Norm
    pool: str | None
    origin: str
    uncertainty: float = 0.0
    is_applicable: bool = True  # if not, it only compares a player's games with each other
    analysed: bool | None = None  # whether it is for games with scores, or None if for all


class ZScores(NamedTuple):
    """Each side's distance from honest players. Every array is sides by MEASURES."""

    values: Array  # NaN where there is no measure or norm
    comparable: Array  # whether the norm suits the player's pool, rating and time class
    uncertainties: Array  # the norm's standard error, in its own sds


def _closest_first(versions: Sequence[Version], engine: Setting) -> list[Version]:
    """Return the versions in order of closeness to the engine, and then the latest first."""

    def remoteness(version: Version) -> tuple[bool, float, float]:
        theirs = version.engine
        return (
            not theirs.has_budget_of(engine),
            theirs.distance(engine),
            theirs.releases_apart(engine),
        )

    return sorted(versions, key=remoteness, reverse=True)[::-1]


def _norm_choices(
    measure: str, versions: Sequence[Version], engine: Setting, model: str
) -> Iterator[NormChoice]:
    for version in versions[::-1] if measure in TIMING else _closest_first(versions, engine):
        reference = version.reference
        if (
            reference
            and measure in reference.norms
            and (measure != NETWORK or reference.model == model)
        ):
            has_no_engine = version.engine.name == OFF  # so it suits games with no %eval
            is_other = (
                measure not in TIMING and not has_no_engine and version.engine.name != engine.name
            )
            yield NormChoice(
                reference.norms[measure],
                version.pool,
                f"version {version.version} ({version.engine})",
                is_other * _SE_OF_OTHER_STOCKFISH,
                measure in TIMING or has_no_engine or version.engine.has_budget_of(engine),
                not has_no_engine if measure == NETWORK else None,
            )


def _reference_players(norm: Norm, observations: Observed) -> Array:
    """Return how many players of each row's time class the norm was fitted on."""
    return np.array([norm.players.get(str(name), 0) for name in observations.classes.names], int)[
        observations.classes.places
    ]


def _uncertainties(choice: NormChoice, observations: Observed) -> Array:
    beyond = (
        np.abs(observations.ratings - observations.ratings.clip(*choice.norm.ratings))
        / _POINTS_PER_SE
    )
    return np.sqrt(
        choice.uncertainty**2
        + beyond**2
        + _SE_OF_ONE_PLAYER**2 / _reference_players(choice.norm, observations)
    )


class Baseline(NamedTuple):
    """The norms that a sweep can use, and the covariances of their z-scores."""

    norms: dict[str, list[NormChoice]]  # for each measure, the best first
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
        """Return the baseline for games that were scored with this engine and model.

        `rated_with` is the setting whose scores the network saw, if that differs from `engine`.
        """
        norms = {
            measure: list(
                _norm_choices(
                    measure,
                    versions,
                    rated_with if rated_with and measure == NETWORK else engine,
                    model,
                )
            )
            for measure in MEASURES
        }
        reference = next(v.reference for v in _closest_first(versions, engine) if v.reference)
        return cls(norms, *reference.covariances())

    def with_population(self, pool: str | None, reference: Reference) -> Self:
        """Return a baseline that falls back on the swept players where no other norm suits."""
        added = {
            name: [NormChoice(norm, pool, "the swept players")]
            for name, norm in reference.norms.items()
        }
        return self._replace(
            norms={name: own + added.get(name, []) for name, own in self.norms.items()}
        )

    def z_scores(self, sides: pa.Table) -> tuple[ZScores, NormsUsed]:
        """Return each side's z-scores against the best norm that suits, and the norms used."""
        shape, used = (len(sides), len(MEASURES)), NormsUsed()
        z_scores = ZScores(np.full(shape, np.nan), np.zeros(shape, bool), np.zeros(shape))
        pools, places = distinct(whole(sides["pool"]))
        for column, measure in enumerate(MEASURES):
            observations = observed(sides, measure)
            left = np.isfinite(observations.values)
            for choice in self.norms[measure]:
                of_pool = np.array([pool == choice.pool for pool in pools], bool)[places]
                rows = (
                    left
                    & of_pool
                    & np.isfinite(observations.ratings)
                    & (_reference_players(choice.norm, observations) > 0)
                )
                if choice.analysed is not None:
                    rows &= mask_of(sides["eligible_plies"].is_valid()) == choice.analysed
                if choice.is_applicable and rows.any():
                    z_scores.values[rows, column] = choice.norm.trend.z_scores(
                        observations.rows(rows)
                    )
                    z_scores.uncertainties[rows, column] = _uncertainties(
                        choice, observations.rows(rows)
                    )
                    z_scores.comparable[rows, column], left = True, left & ~rows
                    used[measure, choice.origin] += int(rows.sum())
            self._fill_unrated(z_scores, column, observations, left, sides["rating_scale"])
            used += Counter({(measure, ""): int(left.sum())})
        return z_scores._replace(values=z_scores.values.clip(-LARGEST_Z, LARGEST_Z)), used

    def _fill_unrated(
        self, z_scores: ZScores, column: int, observations: Observed, rows: Array, scales: pa.Array
    ) -> None:
        """Give the rows that no norm suits the z-scores of a player of average rating.

        Only those for move times are comparable with other players'.
        """
        measure = MEASURES[column]
        if choice := next(iter(self.norms[measure]), None):
            if measure == NETWORK:  # ratings vary more from game to game on some scales
                rows = rows & mask_of(pc.equal(scales, choice.pool or LICHESS))
            observations = observations._replace(ratings=np.full(len(rows), CENTRE))
            z_scores.values[rows, column] = choice.norm.trend.z_scores(observations.rows(rows))
            if measure in TIMING:
                rows = rows & (_reference_players(choice.norm, observations) > 0)
                z_scores.comparable[rows, column], z_scores.uncertainties[rows, column] = (
                    True,
                    _SE_OF_NO_RATING,
                )
