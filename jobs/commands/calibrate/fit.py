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

from plyscore.games.columns import floats, with_columns
from plyscore.games.jit import Array
from plyscore.games.pools import Population, todays_ratings
from plyscore.jobs.commands.samples import commonest_pool
from plyscore.jobs.scoring.calibrations import PAWNBOOK
from plyscore.strength.calibration.drift import drift_from
from plyscore.strength.calibration.fitting import (
    check_enough,
    check_teaches_scale,
    fit_pawnbook,
    fit_scale,
    held_out_errors,
    held_out_estimates,
    weighted_to,
)
from plyscore.strength.calibration.scales import Scale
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


class Fit(NamedTuple):
    method: str
    engine: Setting
    model: str
    seed: int
    sample: pa.Table
    everyone: pa.Table | Population | None  # stands for all players, where `sample` is not typical
    inputs: Sequence[str] = ()

    def counts(self) -> SampleCounts:
        digest, sample = (
            hashlib.sha256(
                ascii([self.method, (self.engine, self.model), move_model().version]).encode()
            ),
            self.sample,
        )
        if isinstance(self.everyone, Population):
            digest.update(ascii(self.everyone).encode())
        for table in (each for each in (sample, self.everyone) if isinstance(each, pa.Table)):
            digest.update(ascii(table["game_id"].to_pylist()).encode())
            for name in ("elo", "weight", "ase", "ase_sd"):
                digest.update(np.nan_to_num(floats(table[name])).tobytes())
        sample = sample if self.method == REFERENCE_ONLY else self._rated()
        return SampleCounts(
            digest=digest.hexdigest()[:16],
            seed=self.seed,
            sides=len(sample),
            players=len(sample["player_id"].unique()),
            drawn_from=round(floats(sample["weight"]).sum()),
            by_time_class=Counter(sample["time_class"].fill_null("unknown").sort().to_pylist()),
        )

    def next_version(
        self, earlier: list[Version], counts: SampleCounts
    ) -> tuple[Version, Array | None]:
        """Return the new version, and its estimates for held-out players if it has a scale."""
        scale = errors = estimates = drift = None
        pool = commonest_pool(self.sample)
        if self.method != REFERENCE_ONLY:
            scale, errors, estimates = self._scale(rated := self._rated())
            alike = [old for old in earlier if old.pool == pool]
            alike.sort(key=lambda old: old.engine == self.engine)
            drift = drift_from(alike, scale, rated)
        reference = fit_reference(self.sample, self.model)
        if not scale and not reference:
            raise CalibrationError(f"a reference needs {LEAST_SIDES} sides of rated people")
        version = Version(
            version=max((old.version for old in earlier), default=0) + 1,
            fitted_on=datetime.now(UTC).date(),
            pool=pool,
            engine=self.engine,
            inputs=tuple(self.inputs),
            samples=counts,
            held_out=errors,
            drift=drift,
            scale=scale,
            reference=reference,
        )
        return version, estimates

    def _rated(self) -> pa.Table:
        rated = self.sample.filter(self.sample["ase"].is_valid())
        return with_columns(rated, {"elo": todays_ratings(rated, "elo")})

    def _scale(self, rated: pa.Table) -> tuple[Scale, HeldOut, Array]:
        check_enough(rated)
        if self.method != PAWNBOOK:
            check_teaches_scale(rated)
        fit = (
            fit_pawnbook
            if self.method == PAWNBOOK
            else partial(fit_scale, population=self.everyone)
        )
        scale, estimates = fit(rated), held_out_estimates(rated, fit)
        if isinstance(self.everyone, Population):
            rated, estimates[2] = weighted_to(rated, self.everyone), self.everyone.mean
        errors = held_out_errors(rated, estimates)
        if errors.mae >= _LARGEST_SHARE * errors.mae_of_mean:
            verdict = (
                "the fit is worse than guessing the mean, or no better: on held-out players it "
                f"misses by {errors.mae:.0f} points, and the mean by {errors.mae_of_mean:.0f}"
            )
            if self.method != PAWNBOOK:
                raise CalibrationError(verdict)
            logger.warning("pawnbook's refit does not check this, but %s.", verdict)
        return scale, errors, estimates
