"""Telling how each new input file is related to the files that have left the input."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from plyscore.jobs.commands.score.overlaps import (
    Overlap,
    Pair,
    StoredGames,
    overlaps,
    pairs_by_landmarks,
)
from plyscore.jobs.errors import JobError
from plyscore.jobs.inputs.finding import InputFile
from plyscore.jobs.scored.ledger import LedgerEntry, path_of
from plyscore.jobs.storage.fingerprints import fingerprint
from plyscore.jobs.storage.locations import Location


class Relation(Enum):
    SAME = auto()  # the very file, from a ledger that kept no fingerprints
    CONTINUES = auto()  # it has all the earlier file's games, so replacing them loses nothing
    EDITED = auto()  # it is plainly another version, but lacks or changes some of the games
    OVERLAPS = auto()  # it has most of the games, but may be another export


class Earlier(NamedTuple):
    entry: LedgerEntry
    relation: Relation


def is_still_there(entry: LedgerEntry, files: Iterable[InputFile]) -> bool:
    """Tell whether a file that is not in the input may still be where it was, as it was."""
    if any(path_of(file.location) == entry.path for file in files):
        return False  # another file has taken its place
    try:
        info = Location(entry.path).info()
    except JobError:
        return True
    return bool(info and info.size != 0)


def with_landmarks(entries: Sequence[LedgerEntry], stored: StoredGames) -> list[LedgerEntry]:
    """Give each entry its landmarks. The ledger keeps them, so OUT is searched only once."""
    lacking = [entry for entry in entries if entry.landmarks is None]
    found = stored.landmarks([entry.source for entry in lacking if entry.may_have_rows])
    return [
        replace(entry, landmarks=found.get(entry.source, [])) if entry.landmarks is None else entry
        for entry in entries
    ]


def _name(path: str) -> str:
    return Location(path).name


def _starts_with(file: InputFile, entry: LedgerEntry) -> bool:
    """Tell whether the file starts with all the bytes that were scored before."""
    is_longer = bool(entry.fingerprint) and file.size > entry.size
    return is_longer and fingerprint(file.location, entry.size) == entry.fingerprint


def _is_known_only_by_size(file: InputFile, entry: LedgerEntry) -> bool:
    return not entry.fingerprint and not entry.is_partial and entry.size == file.size


def _relation_by_games(
    file: InputFile, entry: LedgerEntry, overlap: Overlap, begins_alike: bool
) -> Relation | None:
    if overlap.loses_nothing:
        return Relation.SAME if _is_known_only_by_size(file, entry) else Relation.CONTINUES
    if entry.outcome.damage and entry.size == file.size and begins_alike:
        return Relation.CONTINUES  # wrong bytes were put right, with the games that they garbled
    if not overlap.is_most_of_either:
        return None
    has_its_name = _name(path_of(file.location)) == _name(entry.path)
    has_all_its_games = overlap.shared == overlap.earlier
    may_stand_for_it = begins_alike or has_all_its_games
    if has_its_name or (may_stand_for_it and not is_still_there(entry, [file])):
        return Relation.EDITED
    return Relation.OVERLAPS


def _pairs_by_place(
    files: dict[str, InputFile], missing: Sequence[LedgerEntry]
) -> tuple[set[Pair], set[Pair]]:
    """Return the pairs in which the file may be the entry's own, and in which it may continue it.

    The first are alike in name and size, where the entry has no fingerprint to tell.
    """
    by_path = defaultdict[str, list[LedgerEntry]](list)
    by_name_and_size = defaultdict[tuple[str, int], list[LedgerEntry]](list)
    for entry in missing:
        by_path[entry.path].append(entry)
        if not entry.fingerprint:
            by_name_and_size[_name(entry.path), entry.size].append(entry)
    partly_scored = [entry for entry in missing if entry.is_partial]

    namesakes = set[Pair]()
    may_continue = set[Pair]()
    for number, file in files.items():
        path = path_of(file.location)
        for entry in by_name_and_size[_name(path), file.size]:
            namesakes.add((number, entry.source))
        for entry in [*by_path[path], *partly_scored]:
            may_continue.add((number, entry.source))
    return namesakes, may_continue


def earlier_versions(
    files: Sequence[InputFile],
    missing: Sequence[LedgerEntry],
    stored: StoredGames,
    encoding: str | None,
) -> dict[Location, list[Earlier]]:
    """Return the `missing` entries that each file is a version of, and how it is related to them.

    The entries are those of files that have left the input, and must have their landmarks: the keys
    of their first and last scored games. A file is paired with an entry if it has one of those
    games, or by its name or place. A pair's relation is told from sizes and bytes where that is
    possible, and otherwise by comparing all their games.
    """
    # A source is a file's name in the scored rows, and two web addresses may share one. So each
    # file gets a number as its source, and a pair is a file's number and an entry's source.
    numbered = {str(number): file._replace(source=str(number)) for number, file in enumerate(files)}
    entries = {entry.source: entry for entry in missing}
    landmarks = {entry.source: entry.landmarks or [] for entry in missing}
    # This has every pair that shares a landmark. Its value says if their first game is the same.
    # The games of forgotten people are passed over, since the scored rows no longer have them.
    begins_alike = pairs_by_landmarks(
        list(numbered.values()), landmarks, stored.forgotten, encoding
    )
    namesakes, may_continue = _pairs_by_place(numbered, missing)
    may_share_games = begins_alike.keys() | namesakes

    # Two kinds of file are known without reading all their games: one with the size and first game
    # of an entry that has no fingerprint, and one that starts with all the earlier file's bytes.
    relations = dict[Pair, Relation | None]()
    for number, source in may_share_games | may_continue:
        file = numbered[number]
        if begins_alike.get((number, source)) and _is_known_only_by_size(file, entries[source]):
            relations[number, source] = Relation.SAME
        elif _starts_with(file, entries[source]):
            relations[number, source] = Relation.CONTINUES

    to_compare = may_share_games - relations.keys()
    compared_files = [numbered[number] for number in sorted({number for number, _ in to_compare})]
    compared_sources = {source for _, source in to_compare}
    for pair, overlap in overlaps(compared_files, compared_sources, stored, encoding).items():
        if pair in to_compare:
            number, source = pair
            relations[pair] = _relation_by_games(
                numbered[number], entries[source], overlap, begins_alike.get(pair, False)
            )

    versions = defaultdict[Location, list[Earlier]](list)
    for (number, source), relation in sorted(relations.items()):
        if relation:
            versions[numbered[number].location].append(Earlier(entries[source], relation))
    return versions
