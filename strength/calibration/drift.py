"""How far a new scale's strengths are from an earlier version's, on the same games."""

import numpy as np
import pyarrow as pa

from plyscore.games.columns import floats
from plyscore.games.jit import Array
from plyscore.strength.calibration.scales import FittedScale, Scale
from plyscore.strength.calibration.trend import LEAST_OF_A_CLASS, TimeClasses
from plyscore.strength.calibration.versions import ClassDrift, Drift, Setting, Version


def version_to_compare(
    versions: list[Version], pool: str | None, engine: Setting
) -> Version | None:
    """Return the pool's latest version with a scale. One with the same engine is preferred."""
    of_the_pool = [each for each in versions if each.pool == pool and each.scale]
    with_the_engine = [each for each in of_the_pool if each.engine == engine]
    candidates = with_the_engine or of_the_pool
    return candidates[-1] if candidates else None


def _with_prior_of(scale: Scale, other: Scale) -> Scale:
    if isinstance(scale, FittedScale) and isinstance(other, FittedScale):
        return scale.model_copy(update={"priors": other.priors, "tails": other.tails})
    return scale


def _was_fitted_on(version: Version, time_class: str) -> bool:
    if isinstance(version.scale, FittedScale):
        return time_class in version.scale.quality.time_classes
    return version.samples.by_time_class.get(time_class, 0) >= LEAST_OF_A_CLASS


def _mean(values: Array, weights: Array) -> float:
    return round(np.average(values, weights=weights), 1)


def drift_from(earlier: Version, scale: Scale, sample: pa.Table) -> Drift:
    """Compare a scale's strengths with those of an earlier version, which must have a scale."""
    assert earlier.scale
    new_strengths, _ = scale.estimate(sample)
    old_strengths, _ = earlier.scale.estimate(sample)
    old_strengths_with_new_prior, _ = _with_prior_of(earlier.scale, scale).estimate(sample)
    changes = new_strengths - old_strengths
    like_for_like_changes = new_strengths - old_strengths_with_new_prior

    weights = floats(sample["weight"])
    by_time_class = {}
    for name, rows in TimeClasses.of(sample["assumed_class"]).common().items():
        if _was_fitted_on(earlier, name):
            by_time_class[name] = ClassDrift(
                sides=int(rows.sum()),
                mean=_mean(changes[rows], weights[rows]),
                like_for_like=_mean(like_for_like_changes[rows], weights[rows]),
            )
    return Drift(
        from_version=earlier.version,
        mean=_mean(changes, weights),
        mean_absolute=_mean(np.abs(changes), weights),
        by_time_class=by_time_class,
    )
