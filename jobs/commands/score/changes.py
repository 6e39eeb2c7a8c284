"""Comparing the input with the ledger, to find the files that are new, moved, repaired or gone."""

import itertools
import logging
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from plyscore.games.formats.text import TextDecoder
from plyscore.jobs.errors import CallError, JobError
from plyscore.jobs.inputs.finding import InputFile, holds_games, with_fingerprints, without_copies
from plyscore.jobs.scored.ledger import LedgerEntry, path_of, query_of
from plyscore.jobs.storage.fingerprints import LARGEST_READ_WHOLE, fingerprint
from plyscore.jobs.storage.locations import Location

logger = logging.getLogger(__name__)


def identified(files: Sequence[InputFile], ledger: Iterable[LedgerEntry]) -> list[InputFile]:
    """Give each file its fingerprint. One that the ledger shows to be untouched is not read."""
    known = {
        (e.path, e.query, e.size, e.version, e.status_changed): e.fingerprint
        for e in ledger
        if e.version
    }

    def recalled(file: InputFile) -> InputFile:
        place, info = (path_of(file.location), query_of(file.location)), file.info
        stored = known.get((*place, file.size, info.version, info.status_changed))
        return file._replace(fingerprint=file.fingerprint or stored)

    return with_fingerprints(list(map(recalled, files)))


def match_files(
    files: Sequence[InputFile], ledger: Sequence[LedgerEntry]
) -> tuple[dict[str, InputFile], list[InputFile]]:
    """Return the files that the ledger knows by their entry's source, and the others."""
    by_content = {entry.fingerprint: entry for entry in ledger if entry.fingerprint}
    by_name = dict[tuple[str, int], list[LedgerEntry]]()
    for entry in ledger:
        if not entry.fingerprint:  # format version 1 knew a file by its path, size and time alone
            by_name.setdefault((Location(entry.path).name, entry.size), []).append(entry)
    matched, unknown = dict[str, InputFile](), list[InputFile]()
    for file in files:
        path = path_of(file.location)
        alike = by_name.get((Location(path).name, file.size), ())
        named = (e for e in alike if e.path == path or e.version == file.info.version)
        if not (found := by_content.get(file.fingerprint or "") or next(named, None)):
            unknown.append(file)
        elif found.source not in matched or found.is_at(file.location):
            matched[found.source] = file
    return matched, unknown


def is_still_there(entry: LedgerEntry, files: Iterable[InputFile]) -> bool:
    """Tell whether a file that is not in the input may still be where it was, as it was."""
    if any(path_of(file.location) == entry.path for file in files):
        return False  # another file has taken its place
    try:
        info = Location(entry.path).info()
    except JobError:
        return True
    return bool(info and info.size != 0)


def _replace_option(file: InputFile) -> str:
    return f"--replace {shlex.quote(str(file.location))}"


@dataclass
class Changes:
    """What a command must do to bring a run up to date with its input."""

    ledger: list[LedgerEntry] = field(default_factory=list)  # as it stands before anything else
    replaced: list[LedgerEntry] = field(default_factory=list)  # files whose rows are to go
    to_score: list[InputFile] = field(default_factory=list)


class _Comparison:
    def __init__(
        self, ledger: Sequence[LedgerEntry], forced: Collection[Location], encoding: str | None
    ) -> None:
        self._ledger, self._encoding = ledger, encoding and TextDecoder(encoding).encoding
        self._forced = {path_of(location) for location in forced}
        self.changes, self._replaced = Changes(), set[str]()

    def compare(self, files: Sequence[InputFile]) -> None:
        matched, unknown = match_files(files, self._ledger)
        missing = [e for e in self._ledger if e.source not in matched and not e.is_scored]
        by_path, partial = dict[str, list[LedgerEntry]](), [e for e in missing if e.is_partial]
        for entry in missing:
            by_path.setdefault(entry.path, []).append(entry)
        for file in without_copies(unknown):
            self._take_unknown(file, [*by_path.get(path_of(file.location), ()), *partial])
        for entry in self._ledger:
            if entry.source in matched:
                self._take_known(entry, matched[entry.source])
            elif entry.is_partial and not entry.is_gone and entry.source not in self._replaced:
                logger.warning(
                    "%s was only partly scored, and is no longer in the input. Its scored games "
                    "are kept, and the whole file will replace them if it comes back.",
                    entry.source,
                )
                self.changes.ledger.append(replace(entry, is_gone=True))
            else:
                self.changes.ledger.append(entry)

    def _score_again(self, entry: LedgerEntry, file: InputFile) -> None:
        if entry.outcome.has_games:
            logger.warning("%s is scored again, in place of its earlier rows.", file.location)
        self._replaced.add(entry.source)
        self.changes.replaced.append(entry)
        self.changes.to_score.append(file)

    def _take_known(self, entry: LedgerEntry, file: InputFile) -> None:
        self.changes.ledger.append(entry.seen_as(file))
        was_sampled = not entry.fingerprint or entry.size > LARGEST_READ_WHOLE
        if entry.is_unfinished or path_of(file.location) in self._forced:
            self._score_again(entry, file)
        elif self._encoding and entry.outcome.encoding not in (None, "utf-16", self._encoding):
            raise CallError(
                f"{file.location} was scored as {entry.outcome.encoding} text. To read it again as "
                f"{self._encoding}, add {_replace_option(file)}. To keep its rows, leave it out"
            )
        elif was_sampled and entry.version != file.info.version:
            logger.warning(
                "%s has a new time or ETag, but its size%s unchanged, so it is not scored again. "
                "If its games have changed, add %s",
                file.location,
                " and the sampled parts of its content are" if entry.fingerprint else " is",
                _replace_option(file),
            )

    def _take_unknown(self, file: InputFile, candidates: list[LedgerEntry]) -> None:
        """`candidates` are the files, no longer in the input, that this may be a new version of."""
        candidates = [entry for entry in candidates if entry.source not in self._replaced]
        here = next((entry for entry in candidates if entry.is_at(file.location)), None)
        is_forced = path_of(file.location) in self._forced
        if here and (here.is_partial or not here.outcome.has_games or is_forced):
            self._score_again(here, file)
        elif start := next((entry for entry in candidates if _continues(file, entry)), None):
            self._score_again(start, file)
        elif not here:
            self.changes.to_score.append(file)
        elif holds_games(file.location, self._encoding):
            raise CallError(
                f"{file.location} has changed since it was scored. To add its games beside the "
                f"earlier ones, rename it. To put them in their place, add {_replace_option(file)}"
            )
        else:
            logger.warning("%s has changed, but holds no game. Its rows are kept.", file.location)


def _continues(file: InputFile, entry: LedgerEntry) -> bool:
    """Tell whether the file starts with all that was scored before, as after a cut-off upload."""
    is_longer = bool(entry.fingerprint) and file.size > entry.size
    return is_longer and fingerprint(file.location, entry.size) == entry.fingerprint


def _with_own_sources(files: Iterable[InputFile], taken: set[str]) -> Iterator[InputFile]:
    """Number a file whose name is in use, as for a web address that differs only in its query."""
    for file in files:
        numbered = (f"{file.source}#{number}" for number in itertools.count(2))
        source = next(
            name for name in itertools.chain([file.source], numbered) if name not in taken
        )
        taken.add(source)
        yield file._replace(source=source)


def find_changes(
    files: Sequence[InputFile],
    ledger: Sequence[LedgerEntry],
    forced: Collection[Location] = (),
    encoding: str | None = None,
) -> Changes:
    """Compare identified files with a ledger. The `forced` ones are scored again in any case."""
    (comparison := _Comparison(ledger, forced, encoding)).compare(files)
    changes = comparison.changes
    taken = {entry.source for entry in ledger} - {entry.source for entry in changes.replaced}
    in_order = sorted(changes.to_score, key=lambda file: file.location.url)
    return replace(changes, to_score=list(_with_own_sources(in_order, taken)))
