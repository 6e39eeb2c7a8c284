"""Choosing the honest players that each side is compared with, and computing its z-scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import floats, mask_of, with_columns
from plyscore.games.jit import Array
from plyscore.strength.calibration.references import HARD_MOVES, NETWORK, USUAL_PERSISTENCE
from plyscore.strength.calibration.trend import Observed
from plyscore.strength.calibration.versions import FARTHEST_BUDGET, Setting, Version
from plyscore.strength.engine.budgets import OFF
from plyscore.strength.fairplay.reference import observed, usable_measures
from plyscore.strength.fairplay.signals import Signal

# These are standard errors of a norm, in its own sds. Without them, a long history would turn a
# flaw in the reference into a flag.
SE_OF_NEAR_ENGINE = 0.1
_SE_OF_FAR_ENGINE = 0.2
_POINTS_PER_SE = 800  # the error grows beyond the ratings that the norm was fitted on


class Compared(NamedTuple):
    signals: dict[str, Signal]  # for each measure
    versions_used: set[int]  # their places in the baseline


class Baseline(NamedTuple):
    """The calibrations whose references a sweep can use, and how its games were scored."""

    versions: Sequence[Version]  # of two that suit equally, the later is preferred
    engine: Setting
    model: str

    def _nearest_first(self, measure: str) -> list[int]:
        """Return the places of the versions that have a norm for a measure."""

        def has_norm(version: Version) -> bool:
            reference = version.reference
            if not reference or measure not in usable_measures(reference):
                return False
            return measure != NETWORK or reference.model == self.model

        def remoteness(place: int) -> tuple[bool, float, float, int]:
            theirs = self.versions[place].engine
            has_other_budget = not theirs.has_budget_of(self.engine)
            releases_apart = theirs.releases_apart(self.engine)
            return has_other_budget, theirs.distance(self.engine), releases_apart, -place

        places = [place for place, version in enumerate(self.versions) if has_norm(version)]
        return sorted(places, key=remoteness)

    def _engine_error(self, measure: str, theirs: Setting) -> float:
        if measure not in (HARD_MOVES, NETWORK) or theirs == self.engine or theirs.name == OFF:
            return 0
        is_near = theirs.distance(self.engine) <= FARTHEST_BUDGET
        return SE_OF_NEAR_ENGINE if is_near else _SE_OF_FAR_ENGINE

    def _compare_measure(
        self,
        measure: str,
        observations: Observed,
        in_pool: dict[str | None, Array],
        sides: pa.Table,
    ) -> tuple[Signal, set[int]]:
        """Return one measure's signal, and the places of the versions that gave it.

        Each side takes the norm of the nearest version that covers its pool and time class.
        """
        z = np.full(len(sides), np.nan)
        persistence = np.full(len(sides), USUAL_PERSISTENCE[measure])
        uncertainty = np.zeros(len(sides))
        versions_used = set()
        # A side has a count of eligible plies only if an engine has scored its moves.
        has_scores = mask_of(sides["eligible_plies"].is_valid())
        needs_a_norm = np.isfinite(observations.values) & np.isfinite(observations.ratings)
        for place in self._nearest_first(measure):
            version = self.versions[place]
            assert version.reference
            norm = version.reference.norms[measure]
            class_names, class_places = observations.classes
            covered_classes = norm.players.keys()  # These had enough players for a norm.
            is_covered = np.array([name in covered_classes for name in class_names], bool)
            rows = needs_a_norm & in_pool[version.pool] & is_covered[class_places]
            if measure == NETWORK:  # it rates a game differently if it sees scores
                rows &= has_scores == (version.engine.name != OFF)
            if not rows.any():
                continue
            some = observations.rows(rows)
            points_beyond = some.ratings - some.ratings.clip(*norm.ratings)
            engine_error = self._engine_error(measure, version.engine)
            z[rows] = norm.trend.z_scores(some)
            persistence[rows] = version.reference.persistence(measure)
            uncertainty[rows] = np.hypot(points_beyond / _POINTS_PER_SE, engine_error)
            versions_used.add(place)
            needs_a_norm &= ~rows
        moves = floats(sides[f"{measure}_count"])
        return Signal.of(z, moves, persistence, uncertainty), versions_used

    def compare(self, sides: pa.Table) -> Compared:
        """Compare each side with the nearest reference for its pool and time class.

        The side counts as rated `judged_elo`.
        """
        as_judged = {"elo": sides["judged_elo"], "unsettled": np.zeros(len(sides), bool)}
        # Unlike `equal`, `is_in` also matches an unknown pool with an unknown pool.
        in_pool = {
            pool: mask_of(pc.is_in(sides["pool"], pa.array([pool], pa.string())))
            for pool in {version.pool for version in self.versions}
        }
        compared = Compared({}, set())
        for measure, observations in observed(with_columns(sides, as_judged)).items():
            signal, versions_used = self._compare_measure(measure, observations, in_pool, sides)
            compared.signals[measure] = signal
            compared.versions_used.update(versions_used)
        return compared
