"""Reading and writing strength-model.json, and choosing the version that suits a run."""

import json
import re
from collections.abc import Mapping
from datetime import date
from functools import cache
from importlib.resources import files
from typing import Annotated

from pydantic import Field, PositiveInt

from plyscore.games import POOLS
from plyscore.strength.calibration.references import Reference
from plyscore.strength.calibration.scales import Scale
from plyscore.strength.calibration.trend import Stored
from plyscore.strength.engine.budgets import OFF

FORMAT_VERSION = 2
MODEL_FILE = "strength-model.json"
REFERENCE_ONLY = "reference"  # the method of a version that has no scale
_SITE_NODES = 250_000  # a site's own evaluations count as this budget
FARTHEST_BUDGET = 4  # a scale suits budgets within this factor of its own


class CalibrationError(Exception):
    """A calibration cannot be made or read, or does not suit the run."""


class Setting(Stored, frozen=True):
    """The engine and budget that produced the scores of some games."""

    name: str  # Stockfish and its version, embedded or off
    nodes: PositiveInt | None = None
    lines: PositiveInt | None = None

    def __str__(self) -> str:
        if not self.nodes:
            return f"--engine {self.name}"
        lines = f" and {self.lines} lines" if self.lines != 1 else ""
        return f"{self.name} at {self.nodes:,} nodes{lines}"

    def has_budget_of(self, other: "Setting") -> bool:
        """Return whether the two settings search alike, whatever their Stockfish versions."""
        if (self.name == OFF) != (other.name == OFF):
            return False
        return self.nodes == other.nodes and self.lines == other.lines

    def _nodes_for_a_line(self) -> float:
        if not self.nodes:
            return _SITE_NODES
        return min(self.nodes / (self.lines or 1), _SITE_NODES)

    def distance(self, other: "Setting") -> float:
        """Return the ratio of the two settings' nodes for each line, as a number from 1 up."""
        fewer, more = sorted([self._nodes_for_a_line(), other._nodes_for_a_line()])
        return more / fewer

    @property
    def release(self) -> float:
        """Stockfish's version. A development build has none, and counts as later than any."""
        number = re.match(r"Stockfish (\d\d(\.\d+)?)\b", self.name)
        return float(number[1]) if number else 99

    def releases_apart(self, other: "Setting") -> float:
        return abs(self.release - other.release)


class SampleCounts(Stored, frozen=True):
    """The size and identity of the sample that a version was fitted to."""

    digest: str  # of the rows, the method and the population
    seed: int
    sides: int
    players: int
    drawn_from: int
    by_time_class: dict[str, int]


class HeldOut(Stored, frozen=True):
    """A scale's errors on held-out players, and the error of guessing the mean."""

    mae: float
    mae_of_mean: float
    within_se: float


class ClassDrift(Stored, frozen=True):
    """The mean drift on the same games of one time class."""

    sides: int
    mean: float
    like_for_like: float  # with one prior for both versions, so that who plays has no part in it


class Drift(Stored, frozen=True):
    """The new strengths minus those of an earlier version, on the new sample."""

    from_version: int
    mean: float
    mean_absolute: float
    by_time_class: Mapping[str, ClassDrift] = {}  # those that both versions were fitted on
    # Each class's unshrunk drift, and the two ends of its confidence interval.
    unshrunk: Mapping[str, tuple[float, float, float]] = {}


class Version(Stored, frozen=True):
    """One calibration in strength-model.json."""

    version: PositiveInt
    fitted_on: date
    pool: str | None
    engine: Setting
    inputs: tuple[str, ...] = ()  # the scored output that it was fitted on
    samples: SampleCounts
    held_out: HeldOut | None
    drift: Drift | None
    scale: Annotated[Scale, Field(discriminator="method")] | None
    reference: Reference | None  # for `sweep`

    @property
    def method(self) -> str:
        return self.scale.method if self.scale else REFERENCE_ONLY


class _Document(Stored, frozen=True):
    format_version: int = FORMAT_VERSION
    versions: list[Version]


def calibration_json(versions: list[Version]) -> bytes:
    return _Document(versions=versions).model_dump_json(indent=1).encode() + b"\n"


def read_versions(data: bytes) -> list[Version]:
    """Return the versions in a strength-model.json, or raise CalibrationError."""
    try:
        document = json.loads(data)
        if document["format_version"] > FORMAT_VERSION:
            raise CalibrationError(
                "it was written by a later plyscore: upgrade plyscore to read it"
            )
        return _Document.model_validate(document).versions
    except (ValueError, KeyError, TypeError):
        raise CalibrationError(f"it is not a {MODEL_FILE}") from None


@cache
def shipped_versions() -> list[Version]:
    return read_versions((files(__package__) / MODEL_FILE).read_bytes())


def nearest_scales(
    versions: list[Version], engine: Setting, at_any_distance: bool
) -> list[Version]:
    """Return, for each pool, its latest version whose scale was fitted nearest to this setting."""
    near = [
        version
        for version in versions
        if version.scale and (at_any_distance or version.engine.distance(engine) <= FARTHEST_BUDGET)
    ]
    if not near:
        raise CalibrationError(
            f"it has no strength scale fitted with a budget near that of {engine}"
        )

    def remoteness(version: Version) -> tuple[float, float]:
        return version.engine.distance(engine), version.engine.releases_apart(engine)

    nearest = []
    for pool in (*POOLS, None):
        latest_first = [version for version in reversed(near) if version.pool == pool]
        if latest_first:
            nearest.append(min(latest_first, key=remoteness))
    return nearest
