"""Find the files that INPUT arguments name, and tell copies of one file apart from others."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from plyscore.games.faults import DamagedFileError
from plyscore.games.formats.containers import may_hold_games
from plyscore.games.formats.files import is_packed, read_entries
from plyscore.games.formats.text import TextDecoder
from plyscore.jobs.compiling import compile_once
from plyscore.jobs.errors import CallError, checking_the_call
from plyscore.jobs.storage.fingerprints import digest, fingerprint, fingerprint_of_bytes, measure
from plyscore.jobs.storage.listing import FileInfo
from plyscore.jobs.storage.locations import Location, read_all, side_by_side
from plyscore.jobs.storage.records import OwnOutputs

SMALL_FILE_BYTES = 1 << 20
_SMALL_FILES_AT_ONCE = 256
_USUAL_COMPRESSION = 5  # zstd makes real PGN four to six times smaller.


class InputFile(NamedTuple):
    location: Location
    info: FileInfo
    source: str  # What the `source` column calls the file.
    fingerprint: str | None = None  # A hash of its content, once that has been read.
    is_scored_output: bool = False  # Whether it is a Parquet file that `score` wrote.

    @classmethod
    def of(cls, location: Location, info: FileInfo) -> "InputFile":
        if info.size is not None:
            return cls(location, info, str(location))
        # The server gave no size, so the file must be read, which gives its fingerprint too.
        size, content_hash = measure(location)
        return cls(location, info._replace(size=size), str(location), content_hash)

    @property
    def size(self) -> int:
        return self.info.size or 0

    def readable_at(self) -> Location:
        """Return the copy of a streamed URL if this machine can reach it, or else the file."""
        if self.info.copy:
            copy = Location(self.info.copy)
            if copy.info():
                return copy
        return self.location

    @property
    def is_small(self) -> bool:
        return self.size <= SMALL_FILE_BYTES


class Inputs(NamedTuple):
    files: list[InputFile]
    skipped: int  # The files that are empty, or whose names show that they are not chess.


def digest_of(files: Sequence[InputFile]) -> str:
    """Return a hash of the files' names, sizes and versions."""
    return digest([(str(file.location), file.size, file.info.version) for file in files])


def expansion_of(files: Sequence[InputFile]) -> int:
    """Estimate how many times as large the files would be as plain text, from the largest one."""
    largest = max(files, key=lambda file: file.size, default=None)
    if largest is None:
        return 1
    with largest.readable_at().open() as file:
        return _USUAL_COMPRESSION if is_packed(file) else 1


def holds_games(location: Location, encoding: str | None = None) -> bool:
    compile_once()
    with location.open() as file:
        entries = read_entries(file, decoder=TextDecoder(encoding))
        try:
            return next(entries, None) is not None
        except DamagedFileError:
            return True  # The run reports the damage, after it has read the other files.


class _Found(NamedTuple):
    location: Location
    info: FileInfo
    is_wanted: bool  # Whether its name, and those of its folders, allow that it holds games.


def _files_named(given: Location) -> Iterator[_Found]:
    """Yield each file that an argument names: itself, its folder's files, or its glob's matches."""
    for location, info in given.matches().items():
        if info.kind == "other":
            raise CallError(f"{given} is not a file or folder. Save it to a file first")
        is_wanted = location == given or may_hold_games(location.name)
        if info.kind == "file":
            yield _Found(location, info, is_wanted)
        elif is_wanted:
            for file, file_info in location.files().items():
                names = file.relative_to(location).split("/")
                yield _Found(file, file_info, all(may_hold_games(name) for name in names))


def _checked_files(
    given: Location, own_outputs: OwnOutputs, holds_content: Callable[[Location], bool]
) -> list[_Found]:
    """Return the files that one argument names, and fail if none of them can hold games."""
    named = list(_files_named(given))
    found = [file for file in named if file.location == given or file.location not in own_outputs]
    if named and not found:
        raise CallError(
            f"{given} holds only plyscore's own output. To read scored output, give the folder "
            "that has its run.json to a command, or to open_scored"
        )
    if not any(file.is_wanted for file in found):
        raise CallError(f"{given} has no files of games. Check the path")
    is_named_outright = found[0].location == given
    if is_named_outright and not holds_content(given):
        raise CallError(f"{given} holds no chess game. Give PGN, or games in JSON, CSV or Parquet")
    return found


@checking_the_call()
def find_inputs(
    arguments: Sequence[str], holds_content: Callable[[Location], bool] = holds_games
) -> Inputs:
    """Return the files in the order of their names. Our own outputs count only if named outright.

    A file that is named outright must pass `holds_content`.
    """
    own_outputs = OwnOutputs()
    seen: set[Location] = set()
    kept: dict[Location, FileInfo] = {}
    for argument in arguments:
        for file in _checked_files(Location.of(argument), own_outputs, holds_content):
            seen.add(file.location)
            if file.is_wanted and file.info.size != 0:
                kept[file.location] = file.info
    locations = sorted(kept, key=lambda location: location.url)
    files = [InputFile.of(location, kept[location]) for location in locations]
    return Inputs(files, skipped=len(seen) - len(kept))


def _fingerprints_of_small(files: Sequence[InputFile]) -> dict[Location, str]:
    fingerprints = {}
    for start in range(0, len(files), _SMALL_FILES_AT_ONCE):
        locations = [file.location for file in files[start : start + _SMALL_FILES_AT_ONCE]]
        for location, content in zip(locations, read_all(locations), strict=True):
            fingerprints[location] = fingerprint_of_bytes(content)
    return fingerprints


def _fingerprints_of_large(files: Sequence[InputFile]) -> dict[Location, str]:
    """Read files side by side, except those on web servers, which are asked for one at a time."""

    def read(file: InputFile) -> tuple[Location, str]:
        return file.location, fingerprint(file.location, file.size)

    on_web_servers = [read(file) for file in files if file.location.is_http]
    elsewhere = side_by_side(read, [file for file in files if not file.location.is_http])
    return dict(on_web_servers + elsewhere)


def with_fingerprints(files: Sequence[InputFile]) -> list[InputFile]:
    """Read the fingerprint of each file that lacks one."""
    unknown = [file for file in files if not file.fingerprint]
    found = _fingerprints_of_small([file for file in unknown if file.is_small])
    found |= _fingerprints_of_large([file for file in unknown if not file.is_small])
    return [file._replace(fingerprint=file.fingerprint or found[file.location]) for file in files]


def without_copies(files: Sequence[InputFile]) -> list[InputFile]:
    """Keep the first of the files that have the same content. Only those of one size are read."""
    files_of_size = Counter(file.size for file in files)
    may_be_copies = [file for file in files if files_of_size[file.size] > 1]
    first_with_content: dict[str | None, Location] = {}
    for file in with_fingerprints(may_be_copies):
        first_with_content.setdefault(file.fingerprint, file.location)
    copies = {file.location for file in may_be_copies} - set(first_with_content.values())
    return [file for file in files if file.location not in copies]
