"""How far a new scale's strengths are from an earlier version's, on the same games."""

import numpy as np
import pyarrow as pa

from plyscore.games.columns import floats
from plyscore.games.jit import Array
from plyscore.strength.calibration.scales import FittedScale, Scale
from plyscore.strength.calibration.trend import LEAST_OF_A_CLASS, TimeClasses
from plyscore.strength.calibration.versions import ClassDrift, Drift, Version


def _with_prior_of(scale: Scale, other: Scale) -> Scale:
    if isinstance(scale, FittedScale) and isinstance(other, FittedScale):
        return scale.model_copy(update={"priors": other.priors, "tails": other.tails})
    return scale


def drift_from(earlier: list[Version], scale: Scale, sample: pa.Table) -> Drift | None:
    """Compare a scale with the last of the versions that has one."""
    if not (version := next((each for each in reversed(earlier) if each.scale), None)):
        return None
    assert version.scale
    weights, new = floats(sample["weight"]), scale.estimate(sample)[0]
    change = new - version.scale.estimate(sample)[0]
    alike = new - _with_prior_of(version.scale, scale).estimate(sample)[0]

    def mean(values: Array, rows: Array | slice = slice(None)) -> float:
        return round(np.average(values[rows], weights=weights[rows]), 1)

    by_time_class = {
        name: ClassDrift(
            sides=int(rows.sum()), mean=mean(change, rows), like_for_like=mean(alike, rows)
        )
        for name, rows in TimeClasses.of(sample["assumed_class"]).common().items()
        if _knows(version, name)
    }
    return Drift(
        from_version=version.version,
        mean=mean(change),
        mean_absolute=mean(np.abs(change)),
        by_time_class=by_time_class,
    )


def _knows(version: Version, time_class: str) -> bool:
    if isinstance(version.scale, FittedScale):
        return time_class in version.scale.quality.time_classes
    return version.samples.by_time_class.get(time_class, 0) >= LEAST_OF_A_CLASS
