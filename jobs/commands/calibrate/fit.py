"""Fitting the next version of a calibration to a sample."""

import hashlib
import logging
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from plyscore.games.columns import floats
from plyscore.games.pools import Population
from plyscore.jobs.scoring.calibrations import PAWNBOOK
from plyscore.strength.calibration.drift import drift_from, version_to_compare
from plyscore.strength.calibration.fitting import (
    check_enough,
    check_teaches_scale,
    fit_pawnbook,
    fit_scale,
    sides_for_a_scale,
)
from plyscore.strength.calibration.sampling import commonest_pool
from plyscore.strength.calibration.scales import Scale
from plyscore.strength.calibration.validation import (
    HeldOutEstimates,
    held_out_errors,
    held_out_estimates,
)
from plyscore.strength.calibration.versions import (
    REFERENCE_ONLY,
    CalibrationError,
    HeldOut,
    SampleCounts,
    Setting,
    Version,
)
from plyscore.strength.fairplay.move_model import move_model
from plyscore.strength.fairplay.reference import LEAST_SIDES, fit_reference

logger = logging.getLogger(__name__)

_LARGEST_SHARE = 0.99  # of the error of guessing the mean; luck alone can gain 1%


def _identifying_bytes(sides: pa.Table) -> bytes:
    game_ids = ascii(sides["game_id"].to_pylist()).encode()
    figures = [np.nan_to_num(floats(sides[name])) for name in ("elo", "weight", "ase", "ase_sd")]
    return game_ids + np.concatenate(figures).tobytes()


class Fit(NamedTuple):
    """All that decides a new version."""

    method: str
    engine: Setting
    model: str  # the network's version
    seed: int
    sample: pa.Table
    population: pa.Table | Population | None  # who plays, where `sample` is not typical
    inputs: Sequence[str]

    def digest(self) -> str:
        """Return a name that is the same whenever the fit would be."""
        settings = [self.method, (self.engine, self.model), move_model().version]
        digest = hashlib.sha256(ascii(settings).encode())
        if isinstance(self.population, Population):
            digest.update(ascii(self.population).encode())
        digest.update(_identifying_bytes(self.sample))
        if isinstance(self.population, pa.Table):
            digest.update(_identifying_bytes(self.population))
        return digest.hexdigest()[:16]

    def next_version(self, earlier: list[Version]) -> tuple[Version, HeldOutEstimates | None]:
        """Return the new version, and its estimates for held-out players if it has a scale."""
        pool = commonest_pool(self.sample)
        sides = self.sample
        scale = None
        estimates = None
        errors = None
        drift = None
        if self.method != REFERENCE_ONLY:
            sides = sides_for_a_scale(self.sample)
            scale, estimates = self._scale(sides)
            errors = self._checked_errors(sides, estimates)
            compared = version_to_compare(earlier, pool, self.engine)
            if compared:
                drift = drift_from(compared, scale, sides)

        reference = fit_reference(self.sample, self.model)
        if not scale and not reference:
            raise CalibrationError(f"a reference needs {LEAST_SIDES} sides of rated people")
        version = Version(
            version=max((old.version for old in earlier), default=0) + 1,
            fitted_on=datetime.now(UTC).date(),
            pool=pool,
            engine=self.engine,
            inputs=tuple(self.inputs),
            samples=self._counts(sides),
            held_out=errors,
            drift=drift,
            scale=scale,
            reference=reference,
        )
        return version, estimates

    def _counts(self, sides: pa.Table) -> SampleCounts:
        time_classes = sides["time_class"].fill_null("unknown").sort()
        return SampleCounts(
            digest=self.digest(),
            seed=self.seed,
            sides=len(sides),
            players=len(sides["player_id"].unique()),
            drawn_from=round(floats(sides["weight"]).sum()),
            by_time_class=Counter(time_classes.to_pylist()),
        )

    def _scale(self, sides: pa.Table) -> tuple[Scale, HeldOutEstimates]:
        check_enough(sides)
        if self.method == PAWNBOOK:
            return fit_pawnbook(sides), held_out_estimates(sides, fit_pawnbook)
        check_teaches_scale(sides)
        fit = partial(fit_scale, population=self.population)
        return fit(sides), held_out_estimates(sides, fit)

    def _checked_errors(self, sides: pa.Table, estimates: HeldOutEstimates) -> HeldOut:
        """Return the held-out errors, and refuse a scale that does not beat guessing the mean."""
        stated_population = self.population if isinstance(self.population, Population) else None
        errors = held_out_errors(sides, estimates, stated_population)
        if errors.mae >= _LARGEST_SHARE * errors.mae_of_mean:
            verdict = (
                "the fit is worse than guessing the mean, or no better: on held-out players it "
                f"misses by {errors.mae:.0f} points, and the mean by {errors.mae_of_mean:.0f}"
            )
            if self.method != PAWNBOOK:
                raise CalibrationError(verdict)
            logger.warning("pawnbook's refit does not check this, but %s.", verdict)
        return errors
