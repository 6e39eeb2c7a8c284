"""Finding the files that INPUT arguments name, and telling copies of one file apart from others."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from plyscore.games.faults import DamagedFileError
from plyscore.games.formats.containers import may_hold_games
from plyscore.games.formats.files import read_entries
from plyscore.games.formats.text import TextDecoder
from plyscore.jobs.compiling import compile_once
from plyscore.jobs.errors import CallError, checking_the_call
from plyscore.jobs.storage.fingerprints import digest, fingerprint, fingerprint_of_bytes, measure
from plyscore.jobs.storage.listing import FileInfo
from plyscore.jobs.storage.locations import Location, read_all, side_by_side
from plyscore.jobs.storage.records import OwnOutputs

SMALL_FILE_BYTES = 1 << 20
_SMALL_FILES_AT_ONCE = 256


class InputFile(NamedTuple):
    location: Location
    info: FileInfo
    source: str  # what the `source` column calls it
    fingerprint: str | None = None  # of its content, once that has been read
    is_scored: bool = False  # whether it is a Parquet file that `score` wrote

    @classmethod
    def of(cls, location: Location, info: FileInfo) -> "InputFile":
        if info.size is not None:
            return cls(location, info, str(location))
        size, content = measure(location)
        return cls(location, info._replace(size=size), str(location), content)

    @property
    def size(self) -> int:
        return self.info.size or 0

    def readable_at(self) -> Location:
        """Return the copy of a streamed URL if this machine can reach it, or else the file."""
        copy = Location(self.info.copy)
        return copy if self.info.copy and copy.info() else self.location

    @property
    def is_small(self) -> bool:
        return self.size <= SMALL_FILE_BYTES


class Inputs(NamedTuple):
    files: list[InputFile]
    skipped: int  # files that are empty, or whose names show that they are not chess


def digest_of(files: Sequence[InputFile]) -> str:
    return digest([(str(file.location), file.size, file.info.version) for file in files])


def holds_games(location: Location, encoding: str | None = None) -> bool:
    compile_once()
    with location.open() as file, contextlib.suppress(DamagedFileError):
        return next(read_entries(file, decoder=TextDecoder(encoding)), None) is not None
    return True  # the run reports the damage, after it has read the other files


def _files_named(given: Location) -> Iterator[tuple[Location, FileInfo, bool]]:
    """Yield each file that an argument names, and whether its name allows that it holds games."""
    for location, info in given.matches().items():
        is_wanted = location == given or may_hold_games(location.name)
        if info.kind == "other":
            raise CallError(f"{given} is not a file or folder. Save it to a file first")
        if info.kind == "file":
            yield location, info, is_wanted
        elif is_wanted:
            for file, about in location.files().items():
                yield file, about, all(map(may_hold_games, file.relative_to(location).split("/")))


@checking_the_call()
def find_inputs(
    arguments: Sequence[str], holds_content: Callable[[Location], bool] = holds_games
) -> Inputs:
    """Return the files in the order of their names. Our own outputs count only if named outright.

    A file that is named outright must pass `holds_content`.
    """
    infos, skipped, outputs = dict[Location, FileInfo](), set[Location](), OwnOutputs()
    for given in map(Location.of, arguments):
        named = list(_files_named(given))
        found = [each for each in named if each[0] == given or each[0] not in outputs]
        if named and not found:
            raise CallError(
                f"{given} holds only plyscore's own output. To read scored output, give the folder "
                "that has its run.json to a command, or to open_scored"
            )
        if not any(is_wanted for _, _, is_wanted in found):
            raise CallError(f"{given} has no files of games. Check the path")
        if found[0][0] == given and not holds_content(given):
            raise CallError(
                f"{given} holds no chess game. Give PGN, or games in JSON, CSV or Parquet"
            )
        infos |= {at: info for at, info, is_wanted in found if is_wanted and info.size != 0}
        skipped |= {at for at, _, _ in found}
    files = [InputFile.of(at, infos[at]) for at in sorted(infos, key=lambda at: at.url)]
    return Inputs(files, len(skipped - infos.keys()))


def with_fingerprints(files: Sequence[InputFile]) -> list[InputFile]:
    """Read the fingerprint of each file that lacks one."""
    unknown = [file for file in files if not file.fingerprint]
    small, found = (file.location for file in unknown if file.is_small), dict[Location, str]()
    while some := list(islice(small, _SMALL_FILES_AT_ONCE)):
        found.update(zip(some, map(fingerprint_of_bytes, read_all(some)), strict=True))

    def read(file: InputFile) -> tuple[Location, str]:
        return file.location, fingerprint(file.location, file.size)

    large = [file for file in unknown if not file.is_small]
    found.update(map(read, (file for file in large if file.location.is_http)))  # one at a time
    found.update(side_by_side(read, (file for file in large if not file.location.is_http)))
    return [file._replace(fingerprint=file.fingerprint or found[file.location]) for file in files]


def without_copies(files: Sequence[InputFile]) -> list[InputFile]:
    """Keep the first of the files that have the same content. Only those of one size are read."""
    sizes = Counter(file.size for file in files)
    alike = with_fingerprints([file for file in files if sizes[file.size] > 1])
    firsts = {file.fingerprint: file.location for file in reversed(alike)}
    copies = {file.location for file in alike} - set(firsts.values())
    return [file for file in files if file.location not in copies]
