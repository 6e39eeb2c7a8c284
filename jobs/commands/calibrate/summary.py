"""What `calibrate` prints."""

from plyscore.jobs.commands.calibrate.alarm import in_words
from plyscore.jobs.commands.calibrate.job import Calibrated
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.records import calibration_names
from plyscore.jobs.views.terminal import emit, say
from plyscore.strength.calibration.drift_intervals import CONFIDENCE
from plyscore.strength.calibration.versions import MODEL_FILE, Drift, HeldOut
from plyscore.strength.fairplay.reference import LEAST_SIDES


def _show_errors(errors: HeldOut) -> None:
    say(f"  held-out error {errors.mae:.0f}; guessing the mean gives {errors.mae_of_mean:.0f}")
    say(f"  one SE holds {errors.within_se:.0%} of true ratings")


def _show_drift(drift: Drift) -> None:
    size = f"{drift.mean:+.0f} on average, or {drift.mean_absolute:.0f} ignoring the sign"
    say(f"  drift from version {drift.from_version}: {size}")
    for name, of_class in drift.by_time_class.items():
        without_players = f"{of_class.like_for_like:+.0f} without the change in who plays"
        say(f"    {name}: {of_class.mean:+.0f}, or {without_players}")


def show_summary(result: Calibrated, out: Location) -> None:
    version = result.version
    figures = version.model_dump(mode="json", exclude={"scale", "reference"})
    if emit("summary", out=str(out), is_new=result.is_new, **figures):
        return
    if not result.is_new:
        say(f"Nothing to add: version {version.version} was fitted to the same sample.")
        return

    pool = version.pool or "unknown"
    sides = version.samples.sides
    say(f"Version {version.version}: {version.engine}, pool {pool}, {sides:,} sides")
    if version.held_out:
        _show_errors(version.held_out)
    if version.drift:
        _show_drift(version.drift)
    if result.intervals:
        say(f"  unshrunk drift, or how much higher the same play is rated ({CONFIDENCE:.0%} sure):")
    for name, interval in result.intervals.items():
        say(f"    {name}: {in_words(interval)}")
    if not version.reference:
        say(f"  it has no reference for sweep, which needs {LEAST_SIDES} sides")
    _, page = calibration_names(version.version)
    say(f"Calibration: {out / MODEL_FILE}")
    say(f"Plots: {out / page}")
