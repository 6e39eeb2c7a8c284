"""What the user sees: one progress bar, tables and a summary."""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Table

from plyscore.jobs.errors import without_secrets

if TYPE_CHECKING:
    from plyscore.jobs.scored.record import Record

_SECONDS_BETWEEN_LOG_LINES = 60
_WIDTH_OF_A_LOG = 160


def _console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _WIDTH_OF_A_LOG
    return console


def printable(value: object) -> str:
    """A name from a file must not be able to steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in str(value))


def say(text: str, stderr: bool = False) -> None:
    _console(stderr).print(printable(without_secrets(text)), soft_wrap=True)


def caution(text: str | None) -> None:
    if text:
        say(text, stderr=True)


def show_table(
    title: str | None, headings: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    table = Table(*headings, title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*("" if value is None else printable(value) for value in row))
    _console().print(table)


@contextlib.contextmanager
def progress(noun: str, done_before: int = 0) -> Iterator[Callable[..., None]]:
    """Gives a function of the work done and expected. A log gets a line a minute, not a bar."""
    console, start = _console(stderr=True), time.monotonic()
    columns = BarColumn(20), TextColumn("{task.description}", markup=False)
    logged = start
    with Progress(
        *columns,
        console=console,
        transient=True,
        refresh_per_second=2,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("starting", total=None)

        def show(done: int, expected: int | None, note: str = "") -> None:
            nonlocal logged
            now = time.monotonic()
            rate = (done - done_before) / (now - start)
            text = f"{done:,} {noun}, {rate:,.1f} a second"
            if expected and rate:
                text += f", {timedelta(seconds=round(max(expected - done, 0) / rate))} left"
            bar.update(task, completed=done, total=expected, description=text + note)
            if not console.is_terminal and now - logged >= _SECONDS_BETWEEN_LOG_LINES:
                console.print(text + note)
                logged = now

        yield show


def _side(game: dict[str, Any], colour: str) -> list[object]:
    rating, low, high = (game[f"{colour}_rating{end}"] for end in ("", "_low", "_high"))
    interval = f" ({low:.0f}-{high:.0f})" if low is not None else ""
    accuracy = game[f"{colour}_accuracy"]
    return [
        game[colour],
        game[f"{colour}_elo"],
        None if rating is None else f"{rating:.0f}{interval}",
        game[f"{colour}_strength"],
        None if accuracy is None else f"{accuracy:.0f}%",
    ]


def show_games(games: list[dict[str, Any]], first: int = 1) -> None:
    rows = []
    for number, game in enumerate(games, first):
        rows += [[number, *_side(game, "white")], [None, *_side(game, "black")]]
    show_table(None, ["Game", "Player", "Elo", "Rating (80%)", "Strength", "Accuracy"], rows)


def show_summary(record: "Record", root: str) -> None:
    counts, last_try = record.counts, record.last_try
    earlier = counts.scored + counts.rejected - round(last_try["games"])
    say(f"Scored {counts.scored:,} of {counts.read:,} games in {last_try['seconds']:,} s")
    reasons = ", ".join(f"{name} {n:,}" for name, n in record.rejected_by_reason.items())
    for label, count, note in [
        ("done by an earlier run", earlier, ""),
        ("left out by filters", counts.filtered, ""),
        ("rejected", counts.rejected, f" ({reasons})"),
        ("files skipped as not chess", counts.skipped_files, ""),
    ]:
        if count:
            say(f"  {label}: {count:,}{note}")
    say(f"Output: {root}")
