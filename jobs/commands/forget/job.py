"""The `forget` job: find the people, have the writer remove them, and say what is left to do."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from plyscore.jobs.commands.census import some_of
from plyscore.jobs.commands.forget.leftovers import (
    names_that_fit,
    other_commands_in,
    paths_with_a_surname,
    similar_names,
    tags_that_name,
)
from plyscore.jobs.commands.forget.people import People, Request, read_roster
from plyscore.jobs.compiling import compile_once
from plyscore.jobs.errors import CallError
from plyscore.jobs.scored.forgotten import Forgotten, Reach, keys_of_names
from plyscore.jobs.scored.reader import dataset_files, required_record
from plyscore.jobs.scored.record import GAMES, REJECTED, Record
from plyscore.jobs.scored.removal import Removal, Tally
from plyscore.jobs.scored.writer import ScoredWriter
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.ownership import owned_output
from plyscore.jobs.storage.threads import in_threads
from plyscore.strength.roster import Roster

logger = logging.getLogger(__name__)

Files = dict[str, list[Location]]  # by dataset


class Summary(NamedTuple):
    spellings: list[str]  # those that the games had
    games: int
    rejected_texts: int


def _files_of(out: Location, record: Record) -> Files:
    files = dataset_files(out, record)
    return {dataset: [file.location for file in files[dataset]] for dataset in files}


def _rows_of(forgotten: Forgotten, files: Files) -> Tally:
    removals = list[Removal]()
    for dataset, locations in files.items():
        removals += in_threads(partial(Removal.of_people, forgotten, dataset), locations)
    return Tally.total(removal.removed for removal in removals)


def _has_other_traces(request: Request, writer: ScoredWriter, files: Files) -> bool:
    """Tell whether somebody who is in no game's tags is in a filter, a path or a broken text."""
    person = Forgotten().with_keys(request.reaches)
    texts = [*writer.record.settings.get("players", []), *(entry.path for entry in writer.ledger)]
    if any(person.are_named_in(texts)):
        return True
    return _rows_of(person, {REJECTED: files[REJECTED]}).rows > 0


@dataclass(frozen=True)
class ForgetJob:
    out: Location
    names: Sequence[str]  # each must be found, in case it is mistyped
    listed: Sequence[str]  # a list may well have people who have no game here
    is_dry_run: bool = False

    def run(self) -> Summary:
        required_record(self.out)  # so that a wrong folder is left untouched
        compile_once()
        with owned_output(self.out, "score") as out:
            writer = ScoredWriter.open(out, required_record(self.out))
            earlier = writer.record.forgotten
            files = _files_of(self.out, writer.record)
            typed = list(dict.fromkeys([*self.names, *self.listed]))
            roster = read_roster(files, typed)
            people = People(roster, earlier)
            requests = [people.request(text) for text in typed]
            self._check_are_found(requests, roster, writer, files)

            reaches = _keys_of_fitting_filters(requests, writer.record) | _all_reaches(requests)
            forgotten = earlier.with_keys(reaches)
            if self.is_dry_run:
                removed = _rows_of(forgotten, files)
            else:
                removed = writer.forget(forgotten)
                self._warn_of_other_data(requests, writer)
        self._warn_of_similar_names(requests, roster)
        spellings = {str(spelling) for request in requests for spelling in request.spellings}
        return Summary(sorted(spellings), removed.scored, removed.rejected.total())

    def _check_are_found(
        self, requests: Sequence[Request], roster: Roster, writer: ScoredWriter, files: Files
    ) -> None:
        are_listed = writer.record.forgotten.are_listed([request.typed for request in requests])
        absent = [
            request
            for request, is_listed in zip(requests, are_listed, strict=True)
            if not request.spellings and not is_listed
        ]
        names = [request.typed for request in absent]
        suggestions = roster.fitting(names)
        for request in absent:
            similar = suggestions[request.typed]
            is_insisted_on = request.typed in self.names
            if is_insisted_on and (similar or not _has_other_traces(request, writer, files)):
                advice = f"The games have {some_of(similar)}" if similar else "Check the spelling"
                raise CallError(
                    f"no game in {self.out} is by {request.typed}. {advice}. To keep out somebody "
                    "who has no game here yet, name them in --players-from"
                )
            if similar:
                logger.warning(
                    "The games of %s were kept, and may be those of %s. To remove them too, give "
                    "that spelling to --player.",
                    some_of(similar),
                    request.typed,
                )
        if absent:
            logger.warning(
                "No game's tags name these players, who will be kept out: %s", some_of(names)
            )

    def _warn_of_other_data(self, requests: Sequence[Request], writer: ScoredWriter) -> None:
        people = Forgotten().with_keys(_all_reaches(requests))
        paths = writer.record.forgotten.masked([entry.path for entry in writer.ledger])
        telling_paths = paths_with_a_surname(paths, _names_of(requests))
        if telling_paths:
            logger.warning("These files' names were kept in OUT: %s.", some_of(telling_paths))
        tags = tags_that_name(people, _files_of(self.out, writer.record)[GAMES])
        if tags:
            counts = ", ".join(f"{tag} in {count:,}" for tag, count in tags.most_common())
            logger.warning("Other people's games were kept, with the name in a tag: %s.", counts)
        commands = other_commands_in(self.out)
        if commands:
            logger.warning(
                "%s also holds output of %s, which was not changed.", self.out, ", ".join(commands)
            )

    def _warn_of_similar_names(self, requests: Sequence[Request], roster: Roster) -> None:
        spellings = [spelling for request in requests for spelling in request.spellings]
        removed = {spelling.player for spelling in spellings if spelling.fide_id is None}
        kept = [name for name in similar_names(roster, _names_of(requests)) if name not in removed]
        if kept:
            logger.warning(
                "Games with no FIDE id were kept under these names, which may or may not be the "
                "same person's: %s. To remove them too, give those names to --player.",
                "; ".join(kept),
            )


def _names_of(requests: Sequence[Request]) -> list[str]:
    """Return what was typed, and how the games spell it."""
    spellings = [spelling.player for request in requests for spelling in request.spellings]
    return [*(request.typed for request in requests), *spellings]


def _keys_of_fitting_filters(requests: Sequence[Request], record: Record) -> dict[str, Reach]:
    """`score --player` takes any name that fits, so the record may have one that no game has."""
    filters = pa.array(record.settings.get("players") or [], pa.string())
    fitting = names_that_fit(filters, _names_of(requests))
    return {key: Reach.NO_GAME for keys in keys_of_names(fitting) for key in keys}


def _all_reaches(requests: Sequence[Request]) -> dict[str, Reach]:
    reaches = dict[str, Reach]()
    for request in requests:
        for key, reach in request.reaches.items():
            reaches[key] = max(reach, reaches.get(key, reach))
    return reaches
