"""What the user sees: messages, tables and a progress bar, or with --json lines of JSON."""

import contextlib
import json
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Column, Table

from plyscore.jobs.errors import without_url_secrets

_SECONDS_BETWEEN_LOG_LINES = 60
_SECONDS_BETWEEN_JSON_LINES = 5
_SECONDS_TO_FIRST_LOG_LINE = 30
_SECONDS_FOR_A_RATE = 10
_WIDTH_OF_A_LOG = 160
_speaks_json = False


def speak_json(is_wanted: bool) -> None:
    global _speaks_json
    _speaks_json = is_wanted


def emit(event: str, **fields: object) -> bool:
    """With --json, print one event and return True. Otherwise print nothing."""
    if _speaks_json:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        print(json.dumps({"time": now, "event": event} | fields, default=str), flush=True)
    return _speaks_json


def _console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _WIDTH_OF_A_LOG
    return console


def printable(value: object) -> str:
    """Blank out control characters, so that a name from a file cannot steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in str(value))


def in_words(seconds: float) -> str:
    """Return a duration such as "3.5 hours"."""
    units = {"days": 86_400, "hours": 3_600, "minutes": 60}
    for unit, length in units.items():
        if seconds >= 2 * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{seconds:.0f} seconds"


def say(text: str) -> None:
    """Print a line of a command's result."""
    if not emit("message", text=without_url_secrets(text)):
        _console().print(printable(without_url_secrets(text)), soft_wrap=True)


def warn(text: str) -> None:
    if not emit("warning", text=without_url_secrets(text)):
        _console(stderr=True).print(printable(without_url_secrets(text)), soft_wrap=True)


def report_error(text: str, **fields: object) -> None:
    """An error always reaches stderr, where a scheduler keeps it."""
    emit("error", text=text, **fields)
    _console(stderr=True).print(f"error: {printable(text)}", soft_wrap=True)


def show_detail(text: str) -> None:
    """Print a record of the log, which may have several lines."""
    print(*map(printable, text.splitlines()), sep="\n", file=sys.stderr, flush=True)


def show_table(
    title: str | None, headings: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    rows = list(rows)
    if emit("table", title=title, headings=headings, rows=rows):
        return
    shown = title and printable(title)
    # In a narrow terminal, a cell that is cut short could show another name or number.
    columns = [Column(heading, overflow="fold") for heading in headings]
    table = Table(*columns, title=shown, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*("" if value is None else printable(value) for value in row))
    _console().print(table)


class _Rate:
    """How much work is done in a second."""

    def __init__(self, done_before: int) -> None:
        self._start = (time.monotonic(), done_before)
        self._first_report: tuple[float, int] | None = None

    def at(self, now: float, done: int) -> float:
        self._first_report = self._first_report or (now, done)
        first_reported_at, _ = self._first_report
        # The workers' start would make the rate far too low, so it is left out as soon as can be.
        is_under_way = now > first_reported_at + _SECONDS_FOR_A_RATE
        since, done_by_then = self._first_report if is_under_way else self._start
        return (done - done_by_then) / (now - since)


@contextlib.contextmanager
def progress(noun: str, done_before: int = 0) -> Iterator[Callable[..., None]]:
    """Give a function that takes the work done and expected. A log gets lines in place of a bar."""
    console = _console(stderr=True)
    has_bar = console.is_terminal and not _speaks_json
    rates = _Rate(done_before)
    if _speaks_json:
        next_line_at = -math.inf
        interval = _SECONDS_BETWEEN_JSON_LINES
    else:
        next_line_at = time.monotonic() + _SECONDS_TO_FIRST_LOG_LINE
        interval = _SECONDS_BETWEEN_LOG_LINES
    columns = [BarColumn(20), TextColumn("{task.description}", markup=False)]
    with Progress(
        *columns, console=console, transient=True, refresh_per_second=2, disable=not has_bar
    ) as bar:
        task = bar.add_task("starting", total=None)

        def show(done: int, expected: int | None, note: str = "") -> None:
            nonlocal next_line_at
            now = time.monotonic()
            rate = rates.at(now, done)
            text = f"{done:,} {noun}, {rate:,.1f} a second"
            seconds_left = None
            if expected and rate:
                seconds_left = round(max(expected - done, 0) / rate)
                text += f", {timedelta(seconds=seconds_left)} left"
            text += note
            bar.update(task, completed=done, total=expected, description=text)
            if not has_bar and now >= next_line_at:
                figures = {"done": done, "expected": expected, "per_second": round(rate, 2)}
                if not emit("progress", of=noun, **figures, seconds_left=seconds_left):
                    console.print(text)
                next_line_at = now + interval

        yield show
