"""What made a Parquet file. The file's metadata says so, so that a copy of it still does."""

import json
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from typing import Any, NamedTuple, Self

from plyscore.jobs.storage.fingerprints import digest

METADATA_KEY = "plyscore"

Description = Mapping[str, Any]


def _each_once(descriptions: Iterable[Description | None]) -> tuple[Description, ...]:
    distinct = list[Description]()
    for description in descriptions:
        if description and description not in distinct:
            distinct.append(description)
    return tuple(distinct)


def _in_short(calibration: Description) -> Description:
    """Put a digest in place of a calibration's numbers, since its name is only a path."""
    return {
        "name": calibration["name"],
        "version": calibration.get("version"),
        "digest": digest(json.dumps(calibration, sort_keys=True)),
    }


class Provenance(NamedTuple):
    """A file may come from several runs, so it may have several of each."""

    models: tuple[Description, ...] = ()
    engines: tuple[Description, ...] = ()
    calibrations: tuple[Description, ...] = ()

    @classmethod
    def of(
        cls,
        models: Iterable[Description] = (),
        engines: Iterable[Description | None] = (),
        calibrations: Iterable[Description | None] = (),
    ) -> Self:
        """Take each as run.json describes it."""
        short_calibrations = (_in_short(each) for each in calibrations if each)
        return cls(_each_once(models), _each_once(engines), _each_once(short_calibrations))

    def __or__(self, other: "Provenance") -> "Provenance":
        """Return what went into either."""
        return Provenance(
            _each_once([*self.models, *other.models]),
            _each_once([*self.engines, *other.engines]),
            _each_once([*self.calibrations, *other.calibrations]),
        )

    def metadata(self) -> dict[str, str]:
        described = {"version": version("plyscore")} | self._asdict()
        return {METADATA_KEY: json.dumps(described)}
