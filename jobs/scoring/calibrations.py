"""Finding the calibration that --calibration names: default, pawnbook, or a file."""

import re
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from plyscore.games.columns import mask_of
from plyscore.games.jit import Array
from plyscore.jobs.errors import CallError, checking_the_call
from plyscore.jobs.inputs.option_files import read_option_file
from plyscore.jobs.storage.locations import Location
from plyscore.strength.calibration.scales import PawnbookScale, Scale
from plyscore.strength.calibration.versions import (
    MODEL_FILE,
    CalibrationError,
    Setting,
    Version,
    nearest_scale,
    read_versions,
    shipped_versions,
)
from plyscore.strength.engine.budgets import OFF

DEFAULT, PAWNBOOK, _FILE = "default", "pawnbook", "file"
_SHIPPED_POOL, _UNKNOWN_POOL = "lichess", "unknown"


@checking_the_call()
def find_versions(given: str) -> list[Version]:
    """Return the versions of a calibration, or the one version that NAME@VERSION pins."""
    name, number = given, None
    if match := re.fullmatch(r"(.+)@(\d{1,9})", given):
        name, number = match[1], int(match[2])
    if name == DEFAULT:
        versions = shipped_versions()
    else:
        inside = Location.of(name) / MODEL_FILE
        location = inside if "?" not in name and inside.info() else Location.of(name)
        try:
            data = read_option_file("--calibration", location, (DEFAULT, PAWNBOOK))
            versions = read_versions(data)
        except CalibrationError as error:
            raise CallError(f"cannot use --calibration {location}: {error}") from error
    if number is None:
        return versions
    if chosen := [version for version in versions if version.version == number]:
        return chosen
    numbers = ", ".join(str(version.version) for version in versions)
    raise CallError(f"--calibration has no version {number}. It has {numbers}")


class Calibration(BaseModel, frozen=True):
    """A strength scale, and where it came from."""

    name: str
    version: int | None = None
    fitted_with: Setting | None = None
    scale: Scale = PawnbookScale()
    # A file's scale is for this pool's games alone. The others give one scale for every game.
    pool: str | None = None

    @classmethod
    def choose(cls, given: str, engine: Setting) -> Self:
        if given == PAWNBOOK:
            return cls(name=PAWNBOOK)
        versions, is_default = find_versions(given), given == DEFAULT
        if engine.name == OFF:
            return cls(name=DEFAULT)  # there is no move quality to apply it to
        try:
            chosen = nearest_scale(versions, engine, at_any_distance=is_default)
        except CalibrationError as error:
            raise CallError(f"cannot use --calibration {given}: {error}") from error
        assert chosen.scale
        return cls(
            name=DEFAULT if is_default else _FILE,
            version=chosen.version,
            fitted_with=chosen.engine,
            scale=chosen.scale,
            pool=None if is_default else chosen.pool or _UNKNOWN_POOL,
        )

    def record(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def covers(self, pools: pa.ChunkedArray) -> Array:
        """Return whether the scale may be applied to each game. A game of no known pool passes."""
        if not self.pool:
            return np.ones(len(pools), bool)
        return ~mask_of(pc.not_equal(pools, self.pool))

    def engine_warning(self, engine: Setting) -> str | None:
        if self.fitted_with in (None, engine):
            return None
        return (
            f"Strength is on a scale that was fitted with {self.fitted_with}, but this run has "
            f"{engine}. That can shift it. plyscore calibrate can fit a scale for this setting."
        )

    def pool_warnings(self, pools: Iterable[str | None]) -> list[str]:
        """Say what the scale does with the games of each pool that it was not fitted on."""
        own, found = self.pool or _SHIPPED_POOL, set(pools)
        others = sorted(pool for pool in found if pool and pool != own)
        if not self.pool:
            return [
                f"Some games are of the pool {pool}, but the shipped models and calibration give "
                f"Lichess ratings. Do not compare those with the games' own rating tags."
                for pool in others
            ]
        fitted = f"The calibration was fitted on games of the pool {own}"
        warnings = [f"{fitted}, so games of the pool {pool} get no strength." for pool in others]
        if None in found and own != _UNKNOWN_POOL:
            warnings.append(
                f"{fitted}. Games of no known pool get a strength on that pool's scale."
            )
        return warnings
