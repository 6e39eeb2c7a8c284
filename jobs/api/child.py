"""Running a command in a child process, and following the events of its --json.

A command may start a private Ray, which takes over its process's signals, logs and environment,
and cannot share it with another Ray. So none of that happens in the caller's own process.
"""

import json
import os
import pathlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from numbers import Real
from typing import IO, Any

import plyscore
from plyscore.jobs.api.arguments import in_python_terms, warn_caller
from plyscore.jobs.api.progress import ProgressBar
from plyscore.jobs.errors import CallError, DriftError, JobError, JobWarning, without_secrets

Event = dict[str, Any]

_PROGRAM = [sys.executable, "-P", "-m", "plyscore.jobs.cli.from_python"]
_SWITCHES = {"allow_unfinished"}  # the options that take no value
_ERRORS = {error.exit_status: error for error in (CallError, DriftError)}


class Repeated(list[Any]):
    """The values of an option that may be given more than once."""


def _text(name: str, value: object) -> str:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, date):
        return f"{value:%Y-%m-%d}"
    if isinstance(value, str | Real):
        return str(value)
    raise TypeError(f"`{name}` cannot be of the type {type(value).__name__}")


def command_line(
    command: str, inputs: Sequence[object], options: Mapping[str, object]
) -> list[str]:
    """Return a command's arguments. An option whose value is None is left out."""
    words = [command, "--json"]
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if name in _SWITCHES:
            if value:
                words.append(flag)
        elif isinstance(value, Repeated):
            words += [f"{flag}={_text(name, each)}" for each in value]
        elif value is not None:
            words.append(f"{flag}={_text(name, value)}")
    # What follows "--" is an input, even if it begins with a dash.
    return [*words, "--", *(_text("an input", each) for each in inputs)]


def _environment() -> dict[str, str]:
    """Return variables with which the child finds this plyscore, however this process did."""
    package_parent = str(pathlib.Path(plyscore.__file__).parent.parent)
    paths = [package_parent, os.environ.get("PYTHONPATH", "")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


def _events_in(lines: IO[bytes]) -> Iterator[Event]:
    """Yield the command's events, and pass over whatever a library has printed between them."""
    return (json.loads(line) for line in lines if line.startswith(b'{"time":'))


def _follow(lines: IO[bytes], options: Mapping[str, object], bar: ProgressBar) -> dict[str, Event]:
    """Pass on warnings and progress as they come, and return the last event of each kind."""
    latest = {}
    for event in _events_in(lines):
        kind = event.pop("event")
        del event["time"]
        latest[kind] = event
        if kind == "warning":
            warn_caller(in_python_terms(event["text"], options), JobWarning)
        elif kind == "progress":
            bar.show(event["done"], event["expected"], event["of"])
        elif kind == "cost":
            bar.say(f"Searching {event['games']:,} games: {event['core_hours']:.2g} core-hours")
    return latest


def _failure(status: int, events: Mapping[str, Event], stderr: IO[bytes]) -> JobError:
    error_class = _ERRORS.get(status, JobError)
    if "error" in events:
        return error_class(events["error"]["text"])
    # A value of the wrong kind is refused before there are events, and a killed process has none.
    stderr.seek(0)
    lines = without_secrets(stderr.read().decode(errors="replace")).strip().splitlines()
    last_line = lines[-1].removeprefix("Error: ") if lines else "It gave no reason"
    if error_class is CallError:
        return CallError(last_line)
    return JobError(f"plyscore's process ended with the status {status}. {last_line}")


def run_command(
    command: str, inputs: Sequence[object], options: Mapping[str, object], progress: bool = False
) -> dict[str, Event]:
    """Return the command's last event of each kind, or raise its error."""
    arguments = json.dumps(command_line(command, inputs, options)).encode()
    pipe = subprocess.PIPE
    with (
        ProgressBar(progress) as bar,
        tempfile.TemporaryFile() as stderr,
        subprocess.Popen(
            _PROGRAM, stdin=pipe, stdout=pipe, stderr=stderr, env=_environment()
        ) as child,
    ):
        assert child.stdin and child.stdout
        try:
            with child.stdin:
                child.stdin.write(arguments)
            events = _follow(child.stdout, options, bar)
            status = child.wait()
        except BaseException:
            # As after Ctrl-C, the command ends its workers and keeps its finished work.
            child.terminate()
            child.stdout.read()
            child.wait()
            raise
        if status:
            raise _failure(status, events, stderr)
    return events
