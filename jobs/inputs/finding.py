"""INPUT arguments become a list of files, and the files become units of reading."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from plyscore.games.faults import DamagedFileError
from plyscore.games.formats.containers import may_hold_games
from plyscore.games.formats.files import can_split, read_entries
from plyscore.games.formats.ranges import Part
from plyscore.jobs.digests import digest
from plyscore.jobs.errors import CallError, explained
from plyscore.jobs.storage.locations import Info, Location

PART_BYTES = 32 << 20
SMALL_FILE_BYTES = 1 << 20
_BUNDLE_BYTES, _BUNDLE_FILES = 8 << 20, 4096


class InputFile(NamedTuple):
    location: Location
    size: int
    stamp: str  # changes when the content does
    is_scored: bool = False  # Parquet that `score` wrote


class Unit(NamedTuple):
    """What one task reads: a bundle of small files, a large one, or a part of a large one."""

    number: int
    files: list[InputFile]
    part: Part | None = None

    @property
    def size(self) -> int:
        return len(self.part.offsets) if self.part else sum(file.size for file in self.files)


class Inputs(NamedTuple):
    files: list[InputFile]
    skipped: int  # by their names, as not chess


def digest_of(files: Sequence[InputFile]) -> str:
    return digest([(str(file.location), file.size, file.stamp) for file in files])


def input_file(location: Location, info: Info) -> InputFile:
    stamp = info.get("ETag") or info.get("etag") or info.get("mtime") or ""
    return InputFile(location, info.get("size") or 0, str(stamp))


def holds_games(location: Location) -> bool:
    with location.open() as file, contextlib.suppress(DamagedFileError):
        return next(read_entries(file), None) is not None
    return True  # damage is the run's to report, after the other files


def _in_folder(folder: Location) -> Iterator[tuple[Location, Info, bool]]:
    for location, info in folder.files().items():
        below = location.url.removeprefix(folder.url).split("/")
        yield location, info, all(map(may_hold_games, below))


def _expand(
    given: Location, holds_content: Callable[[Location], bool]
) -> Iterator[tuple[Location, Info, bool]]:
    """Each file, and whether its name allows that it holds games."""
    for location, info in given.named().items():
        is_wanted = location == given or may_hold_games(location.name)
        if info["type"] == "directory":
            yield from _in_folder(location) if is_wanted else ()
            continue
        if location == given and info["type"] != "file":
            raise CallError(f"{given} is not a file or folder: save it to a file first")
        if location == given and not holds_content(given):
            raise CallError(f"{given} holds no chess game: give PGN, or JSON or Parquet of games")
        yield location, info, is_wanted


def find_inputs(
    arguments: Sequence[str],
    is_output: Callable[[Location], bool] = lambda _: False,
    holds_content: Callable[[Location], bool] = holds_games,
) -> Inputs:
    """Files in the order of their names, each once however often it is named."""
    files, skipped = dict[Location, InputFile](), set[Location]()
    for given in map(Location.of, arguments):
        with explained(f"read {given}"):
            found = [entry for entry in _expand(given, holds_content) if not is_output(entry[0])]
        if not any(wanted for _, _, wanted in found):
            raise CallError(f"{given} has no files of games: check the path")
        files |= {at: input_file(at, info) for at, info, wanted in found if wanted}
        skipped |= {at for at, _, wanted in found if not wanted}
    return Inputs(sorted(files.values(), key=lambda f: f.location.url), len(skipped - files.keys()))


def _parts(file: InputFile, step: int) -> list[Part | None]:
    if file.size > step and not file.is_scored:
        with explained(f"read {file.location}"), file.location.open() as opened:
            if can_split(opened):
                return [Part(index, step, file.size) for index in range(-(-file.size // step))]
    return [None]


def is_small(file: InputFile) -> bool:
    return 0 < file.size <= SMALL_FILE_BYTES


def plan_units(files: Sequence[InputFile], part_bytes: int = PART_BYTES) -> list[Unit]:
    """The same files always give the same units, whatever the cluster."""
    units: list[Unit] = []
    room, store = 0, ""
    for file in files:
        protocol = file.location.protocol
        if not is_small(file) or file.size > part_bytes:
            parts = enumerate(_parts(file, part_bytes), len(units))
            units += [Unit(number, [file], part) for number, part in parts]
            room = 0
            continue
        if file.size > room or protocol != store or len(units[-1].files) == _BUNDLE_FILES:
            units.append(Unit(len(units), []))
            room, store = _BUNDLE_BYTES, protocol
        units[-1].files.append(file)
        room -= file.size
    return units
