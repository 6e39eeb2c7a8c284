"""Which files of a folder are plyscore's: those that a command's record there names."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from plyscore.jobs.errors import CallError, StorageError
from plyscore.jobs.storage.file_names import DATA_FILES
from plyscore.jobs.storage.lease import WORK
from plyscore.jobs.storage.locations import Location

RECORD_FILES = {
    "score": "run.json",
    "players": "players.json",
    "sweep": "sweep.json",
    "calibrate": "strength-model.json",
    "train": "training.json",
    "evaluate": "evaluation.json",
    "puzzles": "puzzles.json",
    "export": "export.json",
}
LEDGER_FILE = "_inputs/files.json"
WORK_FOLDER = re.compile(r"(?P<kind>[a-z]+)-[0-9a-f]{16}(-\d+)?")
_IN_WORK = re.compile(rf"/{WORK}/({WORK_FOLDER.pattern}/|lease/|reserved-\w+\.json$)")


class ForeignRecordError(CallError):
    """A file has the name of a command's record, but plyscore did not write it."""


def part_name(dataset: str, number: int | None) -> str:
    """Name a file of a dataset. The one with no number gives an empty dataset its columns."""
    label = "empty" if number is None else f"{number:06}"
    return f"{dataset}/part-{label}.parquet"


def work_kind(work: Location, inside: Location) -> str | None:
    """Return the kind of the work folder that is, or holds, a place inside OUT/_work."""
    top_folder, _, _ = inside.relative_to(work).partition("/")
    match = WORK_FOLDER.fullmatch(top_folder)
    return match["kind"] if match else None


def calibration_names(version: int) -> tuple[str, str]:
    """Name the sample and the page of a calibration's version."""
    return f"samples/version-{version}.parquet", f"version-{version}.html"


def _parts_present(out: Location, dataset: str) -> Iterator[str]:
    """Yield a dataset's files from the first until one is missing."""
    present = (out / dataset).files()
    names = (part_name(dataset, number) for number in itertools.count())
    return itertools.takewhile(lambda name: out / name in present, names)


def _scored_names(out: Location, record: dict[str, Any]) -> Iterator[str]:
    progress = record["progress"]
    for dataset, count in progress["parts"].items():
        removed = progress.get("removed_parts", {}).get(dataset, ())
        numbers = set(range(count)) - set(removed)
        # None names the one file that an empty dataset has.
        yield from (part_name(dataset, number) for number in (None, *numbers))
        if record["format_version"] == 1 and not record["complete"]:
            yield from _parts_present(out, dataset)  # it wrote files before it counted them
    if record["format_version"] == 1:
        yield from (f"_inputs/batch-{number:06}.json" for number in range(progress["batch"] + 1))
    else:
        yield LEDGER_FILE


def _names_of_version_1(out: Location, command: str, record: dict[str, Any]) -> list[str]:
    """Return the files of a record from before records listed them."""
    match command, record:
        case "players", {"command": "players"}:
            return ["players.parquet", *_parts_present(out, "history")]
        case "sweep", {"command": "sweep"}:
            names = ["players.parquet", "players.csv", "report.html", "games.pgn"]
            return [*names, "deep_games.parquet", *_parts_present(out, "player_games")]
        case "train", {"model": _, "seed": _, "inputs": _}:
            return ["model.safetensors", f"{WORK}/checkpoint.pt"]
        case "evaluate", {"model": {"version": _}, "engine": _}:
            return ["error-by-ply.png", "predicted-against-true.png"]
    raise ValueError("this is no record")


def names_in(out: Location, command: str, data: bytes) -> set[str]:
    """Return the files that a record names, itself among them, relative to `out`."""
    try:
        record = json.loads(data)
        if command == "score":
            names = list(_scored_names(out, record))
        elif command == "calibrate":
            versions = [each["version"] for each in record["versions"]]
            names = [name for version in versions for name in calibration_names(version)]
        elif "files" in record and record["command"] == command:
            names = record["files"]
        else:
            names = _names_of_version_1(out, command, record)
        if any(name.startswith("/") or ".." in name.split("/") for name in names):
            raise ValueError("a name leads out of the folder")
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ForeignRecordError(
            f"{out / RECORD_FILES[command]} is not a record of plyscore {command}. "
            "Choose another --out"
        ) from error
    return {*names, RECORD_FILES[command]}


def reservations_file(out: Location, command: str) -> Location:
    """Locate the list of files that a command may have written, but has not yet recorded."""
    return out / WORK / f"reserved-{command}.json"


def recorded_names(out: Location, command: str) -> set[str]:
    data = (out / RECORD_FILES[command]).read_if_present()
    if data is not None:
        return names_in(out, command, data)
    pair = set(DATA_FILES["puzzles"])  # format version 1 kept no record
    if command == "puzzles" and all((out / name).info() for name in pair):
        return pair
    return set()


def reserved_names(out: Location, command: str) -> set[str]:
    return set(json.loads(reservations_file(out, command).read_if_present() or b"[]"))


def _possible_names(command: str) -> re.Pattern[str]:
    """Match a URL that may be a command's output. Only then is its record worth looking for."""
    names = [RECORD_FILES[command], *DATA_FILES[command]]
    alternatives = "|".join(re.escape(name).replace(r"\*", "[^/]+") for name in names)
    return re.compile(rf"/({alternatives})$")


class OwnOutputs:
    """Recognises the outputs of any plyscore command, so that they are not taken for input."""

    def __init__(self) -> None:
        self._names = cache(self._read_names)
        self._patterns = {command: _possible_names(command) for command in RECORD_FILES}

    @staticmethod
    def _read_names(out: Location, command: str) -> set[str]:
        with contextlib.suppress(ForeignRecordError, StorageError):
            return recorded_names(out, command) | reserved_names(out, command)
        return set()

    def __contains__(self, file: Location) -> bool:
        if _IN_WORK.search(file.url):
            return True
        for command, pattern in self._patterns.items():
            match = pattern.search(file.url)
            if match and match[1] in self._names(Location(file.url[: match.start()]), command):
                return True
        return False
