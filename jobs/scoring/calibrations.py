"""Finding the calibration that --calibration names: default, pawnbook, or a file."""

import re
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from plyscore.games import LICHESS
from plyscore.games.columns import first_rows, numbered
from plyscore.games.jit import Array
from plyscore.jobs.errors import CallError, checking_the_call
from plyscore.jobs.inputs.option_files import read_option_file
from plyscore.jobs.storage.locations import Location
from plyscore.strength.calibration.scales import Evidence, PawnbookScale, Scale
from plyscore.strength.calibration.versions import (
    MODEL_FILE,
    CalibrationError,
    Setting,
    Version,
    nearest_scales,
    read_versions,
    shipped_versions,
)
from plyscore.strength.engine.budgets import OFF

DEFAULT = "default"
PAWNBOOK = "pawnbook"
_FILE = "file"
_UNKNOWN_POOL = "unknown"


def _all_versions(name: str) -> list[Version]:
    """`name` is DEFAULT, a calibration's file, or the folder that holds that file."""
    if name == DEFAULT:
        return shipped_versions()
    location = Location.of(name)
    may_be_folder = "?" not in name  # a URL with a query names one file
    if may_be_folder and (location / MODEL_FILE).info():
        location /= MODEL_FILE
    try:
        return read_versions(read_option_file("--calibration", location, (DEFAULT, PAWNBOOK)))
    except CalibrationError as error:
        raise CallError(f"cannot use --calibration {location}: {error}") from error


@checking_the_call()
def find_versions(given: str) -> list[Version]:
    """Return the versions of a calibration, or the one version that NAME@VERSION pins."""
    pinned = re.fullmatch(r"(?P<name>.+)@(?P<number>\d{1,9})", given)
    if not pinned:
        return _all_versions(given)
    versions = _all_versions(pinned["name"])
    number = int(pinned["number"])
    chosen = [version for version in versions if version.version == number]
    if not chosen:
        numbers = ", ".join(str(version.version) for version in versions)
        raise CallError(f"--calibration has no version {number}. It has {numbers}")
    return chosen


class Calibration(BaseModel, frozen=True):
    """A strength scale and where it came from, with those of any other pools."""

    name: str
    version: int | None = None
    fitted_with: Setting | None = None
    scale: Scale = PawnbookScale()
    pool: str | None = None  # pawnbook's formula has none, and is applied to every game
    other_pools: list["Calibration"] = []

    @classmethod
    def choose(cls, given: str, engine: Setting) -> Self:
        if given == PAWNBOOK:
            return cls(name=PAWNBOOK)
        versions = find_versions(given)
        is_default = given == DEFAULT
        if engine.name == OFF:
            return cls(name=DEFAULT)  # there is no move quality to apply it to
        try:
            chosen = nearest_scales(versions, engine, at_any_distance=is_default)
        except CalibrationError as error:
            raise CallError(f"cannot use --calibration {given}: {error}") from error
        first, *others = (
            cls(
                name=DEFAULT if is_default else _FILE,
                version=each.version,
                fitted_with=each.engine,
                scale=each.scale,
                pool=each.pool or _UNKNOWN_POOL,
            )
            for each in chosen
            if each.scale
        )
        return first.model_copy(update={"other_pools": others})

    @classmethod
    def recorded(cls, record: dict[str, Any]) -> Self:
        """Before format version 3, the shipped scale was recorded with no pool."""
        found = cls.model_validate(record)
        is_old = found.name == DEFAULT and not found.pool
        return found.model_copy(update={"pool": LICHESS}) if is_old else found

    def record(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def _by_pool(self) -> dict[str | None, "Calibration"]:
        return {each.pool: each for each in (self, *self.other_pools)}

    def _for_game(self, pool: str | None, rating_scale: str) -> "Calibration | None":
        """A scale that was fitted on games of no known pool is for such games alone."""
        by_pool = self._by_pool()
        for_no_known_pool = None if pool else by_pool.get(_UNKNOWN_POOL)
        for_every_game = by_pool.get(None)  # Such is pawnbook's formula.
        return by_pool.get(rating_scale) or for_no_known_pool or for_every_game

    def _applied(
        self, sides: pa.Table, width: int, apply: Callable[[Scale, pa.Table], Any]
    ) -> Array:
        """Give each side the `width` values that `apply` returns for its own scale, or NaN."""
        values = np.full((width, len(sides)), np.nan)
        kinds = sides.select(["pool", "rating_scale"])
        kind_numbers = numbered(*kinds.columns)
        for number, kind in enumerate(kinds.take(first_rows(kind_numbers)).to_pylist()):
            calibration = self._for_game(**kind)
            if calibration:
                rows = kind_numbers == number
                some = sides if rows.all() else sides.filter(rows)
                values[:, rows] = apply(calibration.scale, some)
        return values

    def estimate(self, sides: pa.Table) -> tuple[Array, Array]:
        """Return each side's strength and its error on its `rating_scale`, or NaN without one."""
        strength, error = self._applied(sides, 2, lambda scale, some: scale.estimate(some))
        return strength, error

    def evidence(self, sides: pa.Table) -> tuple[Evidence, Array]:
        """Return each side's evidence on its `rating_scale`, and that scale's persistence."""

        def with_persistence(scale: Scale, some: pa.Table) -> list[Array]:
            return [*scale.evidence(some), np.full(len(some), scale.persistence)]

        *evidence, persistence = self._applied(sides, len(Evidence._fields) + 1, with_persistence)
        return Evidence(*evidence), persistence

    def engine_warning(self, engine: Setting) -> str | None:
        if self.fitted_with in (None, engine):
            return None
        return (
            f"Strength is on a scale that was fitted with {self.fitted_with}, but this run has "
            f"{engine}. That can shift it. plyscore calibrate can fit a scale for this setting."
        )

    def scale_warning(self, pool: str | None, rating_scale: str, engine: Setting) -> str | None:
        """Say if such games get no strength, or one that the first warning does not cover."""
        found = self._for_game(pool, rating_scale)
        if not found:
            pools = ", ".join(map(str, self._by_pool()))
            return (
                f"The calibration was fitted on games of the pool {pools}, so games that are "
                f"rated on the scale {rating_scale} get no strength."
            )
        return None if found.fitted_with == self.fitted_with else found.engine_warning(engine)
