"""What `score` prints when it has finished."""

import pyarrow as pa

from plyscore.games.formats.text import DEFAULT_ENCODING
from plyscore.jobs.commands.repeats import count_repeats, show_repeats
from plyscore.jobs.errors import JobError
from plyscore.jobs.scored.reader import Run, Scored
from plyscore.jobs.scored.record import REJECTED, Record
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.views.estimates import show_games
from plyscore.jobs.views.terminal import emit, report_error, say, warn

_MOST_GAMES_SHOWN = 20
_NOT_IN_THE_JSON = {
    "format_version",
    "method_version",
    "settings",
    "sampler",
    "calibration",
    "progress",
    "forgotten",
}


def _show_counts(record: Record, encoding: str | None) -> None:
    counts = record.counts
    last_try = record.last_try
    kept_out = round(last_try.get("kept_out", 0))
    earlier = counts.scored + counts.rejected - round(last_try["games"])
    say(f"Scored {counts.scored:,} of {counts.read:,} games in {last_try['seconds']:,} s")
    reasons = ", ".join(f"{name} {count:,}" for name, count in record.rejected_by_reason.items())
    lines = [
        ("done by an earlier run", earlier, ""),
        ("left out by filters", counts.filtered, ""),
        ("games of forgotten players, which are not counted", kept_out, ""),
        ("rejected", counts.rejected, f" ({reasons})"),
        ("files skipped as not chess", counts.skipped_files, ""),
        ("files that were only partly scored, and are gone", len(record.partly_scored_files), ""),
    ]
    for name, count in record.encodings.items():
        is_default = name == DEFAULT_ENCODING and not encoding
        note = " (Windows-1252; if names look wrong, give --encoding)" if is_default else ""
        lines.append((f"files that were not UTF-8, and were read as {name}", count, note))
    for label, count, note in lines:
        if count > 0:
            say(f"  {label}: {count:,}{note}")


def show_summary(out: Location, record: Record, encoding: str | None) -> None:
    for source, cause in record.damaged_files.items():
        report_error(
            f"{source} is damaged: {cause}. The games before the damage were scored. "
            "Repair or remove the file, and run the command again"
        )
    if not record.complete and not record.damaged_files:
        warn(f"{out} is not complete, because the run that it was rescored from was not.")
    if record.counts.filtered == record.counts.read > 0:
        warn("No game passed the filters.")
    run = Run.required(out, allow_unfinished=True)
    repeats = count_repeats(Scored([run]))
    figures = record.model_dump(exclude=_NOT_IN_THE_JSON)
    if emit("summary", out=str(out), repeated_games=repeats, **figures):
        return
    if 0 < record.counts.scored <= _MOST_GAMES_SHOWN:
        show_games(pa.concat_tables(run.tables()).to_pylist())
    _show_counts(record, encoding)
    show_repeats(repeats)
    say(f"Output: {out}")


def check_some_were_scored(out: Location, record: Record, wholly_rejected: list[str]) -> None:
    """Fail if every game of OUT was rejected, or every game of the files that were last added."""
    if wholly_rejected:
        what, *others = wholly_rejected
        if others:
            what += f" and of {len(others):,} more"
    elif record.counts.are_all_rejected:
        what = "the input"
    else:
        return
    raise JobError(
        f"every game of {what} was rejected. {out / REJECTED} has each game's text and the reason. "
        "Correct the input or leave it out, and run the command again"
    )
