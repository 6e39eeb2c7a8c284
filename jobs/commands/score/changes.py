"""Comparing the input with the ledger, to find the files that are new, moved, repaired or gone.

A file's rows give way only to a file that has all their games, or on --replace.
"""

import logging
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from plyscore.games.formats.text import BYTE_ORDER_MARKS, TextDecoder
from plyscore.jobs.commands.score.overlaps import StoredGames
from plyscore.jobs.commands.score.versions import (
    Earlier,
    Relation,
    earlier_versions,
    with_landmarks,
)
from plyscore.jobs.errors import CallError
from plyscore.jobs.inputs.finding import InputFile, holds_games, with_fingerprints, without_copies
from plyscore.jobs.scored.ledger import LedgerEntry, path_of, query_of, source_of_several_files
from plyscore.jobs.storage.fingerprints import LARGEST_READ_WHOLE
from plyscore.jobs.storage.locations import Location

logger = logging.getLogger(__name__)


def identified(files: Sequence[InputFile], ledger: Iterable[LedgerEntry]) -> list[InputFile]:
    """Give each file its fingerprint. One that the ledger shows to be untouched is not read."""
    stored_fingerprints = {
        (
            entry.path,
            entry.query,
            entry.size,
            entry.version,
            entry.status_changed,
        ): entry.fingerprint
        for entry in ledger
        if entry.version
    }

    def recalled(file: InputFile) -> InputFile:
        state = (*_place_of(file), file.size, file.info.version, file.info.status_changed)
        return file._replace(fingerprint=file.fingerprint or stored_fingerprints.get(state))

    return with_fingerprints([recalled(file) for file in files])


def _place_of(file: InputFile) -> tuple[str, str]:
    """Return the `path` and the `query` that the ledger would store."""
    return path_of(file.location), query_of(file.location)


class Matches(NamedTuple):
    known: dict[str, InputFile]  # by the source of their entries in the ledger
    unknown: list[InputFile]


def match_files(files: Sequence[InputFile], ledger: Sequence[LedgerEntry]) -> Matches:
    """Find each file's entry in the ledger, by its content and wherever it now lies.

    Of several copies of one file, the one at the entry's own place is preferred. The others are
    neither known nor unknown.
    """
    by_content = {entry.fingerprint: entry for entry in ledger if entry.fingerprint}
    by_name_and_size = defaultdict[tuple[str, int], list[LedgerEntry]](list)
    for entry in ledger:
        if not entry.fingerprint:  # format version 1 knew a file by its path, size and time alone
            by_name_and_size[Location(entry.path).name, entry.size].append(entry)

    def entry_of(file: InputFile) -> LedgerEntry | None:
        if file.fingerprint in by_content:
            return by_content[file.fingerprint]
        path = path_of(file.location)
        for namesake in by_name_and_size.get((Location(path).name, file.size), []):
            if namesake.path == path or namesake.version == file.info.version:
                return namesake
        return None

    matches = Matches({}, [])
    for file in files:
        found = entry_of(file)
        if not found:
            matches.unknown.append(file)
        elif found.source not in matches.known or found.is_at(file.location):
            matches.known[found.source] = file
    return matches


def _replace_option(file: InputFile) -> str:
    return f"--replace {shlex.quote(str(file.location))}"


@dataclass
class Changes:
    """What a command must do to bring a run up to date with its input."""

    ledger: list[LedgerEntry] = field(default_factory=list)  # as it stands before anything else
    replaced: list[LedgerEntry] = field(default_factory=list)  # files whose rows are to go
    to_score: list[InputFile] = field(default_factory=list)


class _Comparison:
    """Decides, file by file, what is to be scored and whose rows it replaces."""

    def __init__(self, forced: Collection[Location], encoding: str | None) -> None:
        self._forced = {path_of(location) for location in forced}
        self._encoding = encoding and TextDecoder(encoding).encoding
        self._matched = dict[str, InputFile]()  # by the source of its entry
        self._replaced = dict[str, LedgerEntry]()  # by source
        self._to_score = dict[Location, InputFile]()

    def changes(
        self, files: Sequence[InputFile], ledger: Sequence[LedgerEntry], stored: StoredGames
    ) -> Changes:
        """Compare the input with the ledger, in four steps.

        1. Match the files whose content the ledger knows.
        2. Let each other file take the place of the missing ones whose games it has, every one.
        3. Take each file that is still unknown, even if it has replaced another, as a change to
           the one that was in its place, or else as new.
        4. Bring the entries up to date, which also finds the known files that must be scored again.
        """
        self._matched, unknown = match_files(files, ledger)
        unknown = without_copies(unknown)
        # A known file that is given to --replace may also have the games of missing files.
        examined = [*unknown, *filter(self._is_forced, self._matched.values())]
        entries = {entry.source: entry for entry in ledger}
        # The other entries are the Parquet files of rescored runs, which no input file can replace.
        archives = [entry for entry in ledger if entry.is_archive]
        missing = [entry for entry in archives if entry.source not in self._matched]
        versions = dict[Location, list[Earlier]]()
        if examined and missing:
            # A file's landmarks are its first and last scored games. Its later versions are found
            # by looking for those.
            missing = with_landmarks(missing, stored)
            entries |= {entry.source: entry for entry in missing}
            versions = earlier_versions(examined, missing, stored, self._encoding)

        # This comes first, because a file that has moved leaves its old name free for another.
        for file in examined:
            self._take_lossless(file, versions.get(file.location, []))

        # That step may have found that an unknown file is the very file of an entry.
        recognised = {file.location for file in self._matched.values()}
        still_unknown = [file for file in unknown if file.location not in recognised]
        by_place = {(entry.path, entry.query): entry for entry in missing}
        for file in still_unknown:
            here = by_place.get(_place_of(file))
            its_versions = versions.get(file.location, [])
            if here and not self._is_taken(here):
                self._take_changed(file, here, its_versions)
            else:
                self._take_new(file, its_versions)
        updated = [self._updated(entry) for entry in entries.values()]
        return Changes(updated, list(self._replaced.values()), list(self._to_score.values()))

    def _is_forced(self, file: InputFile) -> bool:
        return path_of(file.location) in self._forced

    def _is_taken(self, entry: LedgerEntry) -> bool:
        return entry.source in self._matched or entry.source in self._replaced

    def _score_in_place_of(self, entry: LedgerEntry, file: InputFile) -> None:
        if entry.outcome.has_games:
            rows = "its earlier rows" if entry.source == file.source else entry.source
            logger.warning("%s is scored in place of %s.", file.location, rows)
        self._replaced[entry.source] = entry
        self._to_score[file.location] = file

    def _take_lossless(self, file: InputFile, versions: list[Earlier]) -> None:
        """Let a file take the place of the earlier versions whose games it has, every one."""
        free = [version for version in versions if not self._is_taken(version.entry)]
        is_the_same_file = len(free) == 1 and free[0].relation is Relation.SAME
        if is_the_same_file and not self._is_forced(file):
            self._matched[free[0].entry.source] = file
            return
        for entry, relation in free:
            if relation in (Relation.SAME, Relation.CONTINUES):
                self._score_in_place_of(entry, file)

    def _take_changed(self, file: InputFile, here: LedgerEntry, versions: list[Earlier]) -> None:
        """`here` is the file that was last in this one's place."""
        is_forced = self._is_forced(file)
        needs_games = here.outcome.has_games and not is_forced
        if needs_games and not holds_games(file.location, self._encoding):
            logger.warning("%s has changed, but holds no game. Its rows are kept.", file.location)
            return
        has_scored_games = bool(here.landmarks)
        if has_scored_games and not is_forced:
            raise self._refusal_of_changed(file, here, versions)
        self._score_in_place_of(here, file)
        # The file may also be a version of one that had another name.
        self._take_new(file, versions)

    def _refusal_of_changed(
        self, file: InputFile, here: LedgerEntry, versions: list[Earlier]
    ) -> CallError:
        """Name every file whose rows --replace would take away."""
        others = [
            entry.source
            for entry, relation in versions
            if relation is Relation.EDITED and entry is not here and not self._is_taken(entry)
        ]
        if others:
            return CallError(
                f"{file.location} has changed since it was scored, and is now another version of "
                f"{', '.join(others)}. To put it in the place of all those rows and of its own "
                f"earlier ones, add {_replace_option(file)}. To keep its own, rename it"
            )
        return CallError(
            f"{file.location} has changed since it was scored. To add its games beside the "
            f"earlier ones, rename it. To put them in their place, add {_replace_option(file)}"
        )

    def _take_new(self, file: InputFile, versions: list[Earlier]) -> None:
        is_forced = self._is_forced(file)
        for entry, relation in versions:
            if self._is_taken(entry):
                continue
            # --replace also settles a doubtful case, unless the file has replaced another.
            has_replaced_another = file.location in self._to_score
            if is_forced and (relation is Relation.EDITED or not has_replaced_another):
                self._score_in_place_of(entry, file)
            elif relation is Relation.EDITED:
                raise CallError(
                    f"{file.location} is another version of {entry.source}, but lacks or changes "
                    f"some of its games. To put it in that file's place, add "
                    f"{_replace_option(file)}. To keep the earlier rows, give only the new games"
                )
        if is_forced and file.location not in self._to_score:
            logger.warning("%s has no earlier rows to replace, so it is added.", file.location)
        self._to_score[file.location] = file

    def _take_known(self, entry: LedgerEntry, file: InputFile) -> None:
        """Score a file that the ledger knows again, if need be, or say that it may have changed."""
        was_hashed_whole = bool(entry.fingerprint) and entry.size <= LARGEST_READ_WHOLE
        has_new_time = entry.version != file.info.version
        may_have_changed_unseen = has_new_time and not was_hashed_whole
        # UTF-8, which is stored as None, and text with a byte-order mark ignore --encoding.
        usable_encodings = (None, *BYTE_ORDER_MARKS, self._encoding)
        has_other_encoding = self._encoding and entry.outcome.encoding not in usable_encodings
        may_differ = has_other_encoding or may_have_changed_unseen
        # A user repeats a stopped command with its --replace. The stopped work is finished before
        # this comparison, but `is_being_replaced` stays set until the command ends. It shows that
        # the option has been obeyed, and that the file need not be scored once more.
        is_replaced_already = entry.is_being_replaced and not may_differ
        is_forced = self._is_forced(file) and not is_replaced_already
        replaces_another_file = file.location in self._to_score
        if entry.is_unfinished or is_forced or replaces_another_file:
            self._score_in_place_of(entry, file)
        elif has_other_encoding:
            raise CallError(
                f"{file.location} was scored as {entry.outcome.encoding} text. To read it again as "
                f"{self._encoding}, add {_replace_option(file)}. To keep its rows, leave it out"
            )
        elif may_have_changed_unseen:
            logger.warning(
                "%s has a new time or ETag, but its size%s unchanged, so it is not scored again. "
                "If its games have changed, add %s",
                file.location,
                " and the sampled parts of its content are" if entry.fingerprint else " is",
                _replace_option(file),
            )

    def _updated(self, entry: LedgerEntry) -> LedgerEntry:
        file = self._matched.get(entry.source)
        if file:
            self._take_known(entry, file)
            return entry.seen_as(file)
        if entry.is_partial and not entry.is_gone and entry.source not in self._replaced:
            logger.warning(
                "%s was only partly scored, and is no longer in the input. Its scored games "
                "are kept, and the whole file will replace them if it comes back.",
                entry.source,
            )
            return replace(entry, is_gone=True)
        return entry


def _with_own_sources(files: Iterable[InputFile], taken: set[str]) -> Iterator[InputFile]:
    """Number a file whose name is in use, as for a web address that differs only in its query."""
    for file in files:
        source = file.source
        number = 1
        while source in taken:
            number += 1
            source = f"{file.source}#{number}"
        taken.add(source)
        yield file._replace(source=source)


def find_changes(
    files: Sequence[InputFile],
    ledger: Sequence[LedgerEntry],
    stored: StoredGames,
    forced: Collection[Location] = (),
    encoding: str | None = None,
) -> Changes:
    """Compare identified files with a ledger. The `forced` ones are scored again in any case."""
    shared_source = source_of_several_files(ledger)  # Releases up to 0.2.0 could rescore these.
    if shared_source:
        raise CallError(
            f"this OUT has the rows of different files under the name {shared_source}, so no "
            "file can safely be added or replaced. Choose another --out for new files"
        )
    changes = _Comparison(forced, encoding).changes(files, ledger, stored)
    taken = {entry.source for entry in ledger} - {entry.source for entry in changes.replaced}
    in_order = sorted(changes.to_score, key=lambda file: file.location.url)
    return replace(changes, to_score=list(_with_own_sources(in_order, taken)))
