"""Judging a new version's drift, and refusing the version if that is surely too large."""

import logging

import pyarrow as pa

from plyscore.games.columns import with_columns
from plyscore.jobs.errors import DriftError, JobError, StorageError
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.records import calibration_names
from plyscore.jobs.storage.tables import parquet_tables
from plyscore.jobs.views.terminal import emit
from plyscore.strength.calibration.drift_intervals import (
    LEAST_PLAYERS,
    DriftInterval,
    FittedTo,
    drift_intervals,
)
from plyscore.strength.calibration.fitting import sides_for_a_scale
from plyscore.strength.calibration.versions import CalibrationError, Version

logger = logging.getLogger(__name__)


def in_words(interval: DriftInterval) -> str:
    return f"{interval.unshrunk:+.0f} ({interval.low:+.0f} to {interval.high:+.0f})"


def _stored_sample(out: Location, version: Version) -> pa.Table:
    name, _ = calibration_names(version.version)
    sample = pa.concat_tables(parquet_tables(out / name))
    if "assumed_class" not in sample.column_names:  # format version 1 guessed no time class
        sample = with_columns(sample, {"assumed_class": sample["time_class"]})
    return sample


def _intervals(
    out: Location, old: Version, new: Version, sample: pa.Table
) -> dict[str, DriftInterval]:
    assert old.scale and new.scale
    old_sides = sides_for_a_scale(_stored_sample(out, old))
    new_sides = sides_for_a_scale(sample)
    intervals = drift_intervals(FittedTo(old.scale, old_sides), FittedTo(new.scale, new_sides))
    if not intervals:
        raise CalibrationError(f"no time class has {LEAST_PLAYERS} players in both samples")
    return intervals


def judge_drift(
    out: Location, earlier: list[Version], new: Version, sample: pa.Table, most_drift: float | None
) -> dict[str, DriftInterval]:
    """Return the interval of each time class, or raise DriftError if one is beyond `most_drift`.

    The drift is how many points higher the new version rates the same play than the earlier one.
    It is called unshrunk since, unlike one game's strength, it is not pulled towards the mean.

    With a limit, the alarm must not be off unnoticed. So an earlier version that gives no interval
    at all raises JobError, and a first version or a time class with too few players is warned of.
    """
    if not new.drift:
        if most_drift is not None:
            logger.warning("There is no earlier scale for this pool, so no drift was judged.")
        return {}
    old = next(each for each in earlier if each.version == new.drift.from_version)
    try:
        intervals = _intervals(out, old, new, sample)
    except (CalibrationError, StorageError) as error:
        cause = f"drift from version {old.version} has no interval: {error}"
        if most_drift is not None:
            advice = "To add the version anyway, leave out --most-drift"
            raise JobError(f"no calibration was made, as the {cause}. {advice}") from error
        logger.warning("The %s.", cause)
        return {}

    too_large = []
    if most_drift is not None:
        too_large = [name for name, each in intervals.items() if each.is_beyond(most_drift)]
        for name in sorted(new.drift.by_time_class.keys() - intervals.keys()):
            logger.warning("No drift was judged in %s, which has too few players.", name)
    emit(
        "drift",
        from_version=old.version,
        by_time_class={name: interval._asdict() for name, interval in intervals.items()},
        most_drift=most_drift,
        too_large=too_large,
    )
    if too_large:
        figures = ", ".join(f"{name} {in_words(intervals[name])}" for name in too_large)
        raise DriftError(
            f"no calibration was made, as the unshrunk drift from version {old.version} is surely "
            f"over {most_drift:g} points: {figures}. To accept it, leave out --most-drift"
        )
    return intervals


def with_intervals(version: Version, intervals: dict[str, DriftInterval]) -> Version:
    """Return the version with its drift's intervals, as they are stored."""
    if not version.drift:
        return version
    unshrunk = {name: tuple(interval) for name, interval in intervals.items()}
    drift = version.drift.model_copy(update={"unshrunk": unshrunk})
    return version.model_copy(update={"drift": drift})
