"""What --calibration names: default, pawnbook, or a file, perhaps with @VERSION."""

import re
from typing import Any, NamedTuple, Self

from pydantic import TypeAdapter

from plyscore.jobs.errors import CallError, explained
from plyscore.jobs.inputs.option_files import read_chosen_file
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

DEFAULT, PAWNBOOK = "default", "pawnbook"


def find_versions(given: str) -> list[Version]:
    name, number = given, None
    if match := re.fullmatch(r"(.+)@(\d{1,9})", given):
        name, number = match[1], int(match[2])
    if name == DEFAULT:
        versions = shipped_versions()
    else:
        with explained(f"read {Location.of(name)}"):
            inside = Location.of(name) / MODEL_FILE
            location = inside if inside.info() else Location.of(name)
        try:
            versions = read_versions(
                read_chosen_file("--calibration", location, (DEFAULT, PAWNBOOK))
            )
        except CalibrationError as error:
            raise CallError(f"cannot use --calibration {location}: {error}") from None
    if number is None:
        return versions
    if chosen := [version for version in versions if version.version == number]:
        return chosen
    numbers = ", ".join(str(version.version) for version in versions)
    raise CallError(f"--calibration has no version {number}: it has {numbers}")


class Calibration(NamedTuple):
    """A scale, and where it came from."""

    name: str
    version: int | None
    fitted_with: Setting | None
    scale: Scale

    @classmethod
    def choose(cls, given: str, engine: Setting) -> Self:
        if given == PAWNBOOK:
            return cls(PAWNBOOK, None, None, PawnbookScale())
        versions, is_default = find_versions(given), given == DEFAULT
        if engine.name == OFF:
            return cls(
                DEFAULT, None, None, PawnbookScale()
            )  # there is no move quality to apply it to
        try:
            version = nearest_scale(versions, engine, at_any_distance=is_default)
        except CalibrationError as error:
            raise CallError(f"cannot use --calibration {given}: {error}") from None
        assert version.scale
        return cls(
            DEFAULT if is_default else "file", version.version, version.engine, version.scale
        )

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        return TypeAdapter(cls).validate_python(record)

    def record(self) -> dict[str, Any]:
        fitted_with = self.fitted_with and self.fitted_with.model_dump()
        return self._asdict() | {
            "fitted_with": fitted_with,
            "scale": self.scale.model_dump(mode="json"),
        }

    def caution(self, engine: Setting) -> str | None:
        if self.fitted_with in (None, engine):
            return None
        return (
            f"Strength is on a scale that was fitted with {self.fitted_with}, and this run has "
            f"{engine}. That can shift it: plyscore calibrate fits a scale for this setting."
        )
