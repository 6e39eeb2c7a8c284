"""The earlier sweep that --previous names, and whom it flagged."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from plyscore.games.people import player_ids
from plyscore.jobs.commands.census import Census
from plyscore.jobs.errors import CallError, checking_the_call
from plyscore.jobs.storage.file_names import PLAYERS_FILE
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.records import RECORD_FILES
from plyscore.jobs.storage.tables import parquet_tables
from plyscore.strength.roster import Person
from plyscore.strength.sides import is_of

# A sweep replaces its OUT's verdicts, so its record keeps the earlier flags for when it is resumed
# or run again. The question is a digest of its games and of the options that choose among them.
_KEPT_FLAGS = "flagged_in_previous"
_QUESTION = "question"


class Flag(NamedTuple):
    """A flagged row of an earlier sweep. Old releases stored no FIDE id."""

    player: str
    fide_id: int | None
    pool: str | None

    @property
    def typed_id(self) -> str:
        return f"FIDE {self.fide_id}"

    @property
    def person(self) -> Person:
        """The person as the earlier sweep knew them, which decided the name of their case."""
        player_id = player_ids(pa.array([self.player]))[0].as_py()
        return Person(player_id, self.player, self.fide_id)

    def player_id(self, census: Census) -> str | None:
        """Return who this is in today's games, or None if they are absent or in doubt."""
        if self.fide_id and census.sought[self.typed_id]:
            return census.sought[self.typed_id][0].player_id
        by_name = census.sought[self.player]
        without_id = [person for person in by_name if person.fide_id is None]
        # Somebody with another id is a namesake. Games may have gained ids since, though.
        people = without_id if without_id or self.fide_id else by_name
        return people[0].player_id if len(people) == 1 else None


def _record_in(folder: Location) -> dict[str, Any] | None:
    data = (folder / RECORD_FILES["sweep"]).read_if_present()
    try:
        record = json.loads(data or "null")
    except ValueError:
        return None
    is_ours = isinstance(record, dict) and record.get("command") == "sweep"
    return record if is_ours else None


def _flags_in(folder: Location) -> list[Flag]:
    flags = list[Flag]()
    for players in parquet_tables(folder / PLAYERS_FILE, [*Flag._fields, "flagged"]):
        for row in players.filter(players["flagged"]).to_pylist():
            flags.append(Flag(row["player"], row.get("fide_id"), row.get("pool")))
    return list(dict.fromkeys(flags))


class Previous(NamedTuple):
    folder: Location
    flags: Sequence[Flag]
    question: str  # a hash of today's games and filters, which tells a repeated command

    @classmethod
    @checking_the_call()
    def read(cls, folder: Location, out: Location, question: str) -> Self:
        """Open a sweep of any release. OUT itself may have none yet, as in the first week."""
        record = _record_in(folder)
        if record is None:
            if folder == out:
                return cls(folder, [], question)
            raise CallError(
                f"--previous {folder} is not the OUT of a sweep, as it has no "
                f"{RECORD_FILES['sweep']} from one. Check the path"
            )
        is_finished = record.get("complete")
        is_this_sweep_again = not is_finished or record.get(_QUESTION) == question
        if folder == out and is_this_sweep_again and _KEPT_FLAGS in record:
            return cls(folder, [Flag(*flag) for flag in record[_KEPT_FLAGS]], question)
        if is_finished:
            return cls(folder, _flags_in(folder), question)
        raise CallError(f"--previous {folder} is an unfinished sweep. Finish it first")

    def kept_flags(self) -> dict[str, Any]:
        """Return what the record of an unfinished sweep must hold, so that it can be resumed."""
        return {_KEPT_FLAGS: self.flags}

    def kept_when_finished(self, census: Census) -> dict[str, Any]:
        """Return the same for a finished sweep, without anybody who has left the games since."""
        present = [flag for flag in self.flags if flag.player_id(census)]
        return {_KEPT_FLAGS: present, _QUESTION: self.question}

    @property
    def typed_forms(self) -> list[str]:
        """The names and ids of the flagged people, for a census to look up."""
        names = [flag.player for flag in self.flags]
        return names + [flag.typed_id for flag in self.flags if flag.fide_id]

    def has_flagged(self, players: pa.Table, census: Census) -> pa.Array:
        """Return whether this sweep flagged the person and pool of each of today's verdicts."""
        earlier = {(flag.player_id(census), flag.pool) for flag in self.flags}
        has_flagged = np.zeros(len(players), bool)
        earlier_ids = [player_id for player_id, _ in earlier if player_id]
        for row in np.flatnonzero(is_of(players, earlier_ids)):
            player_id = players["player_id"][row].as_py()
            pool = players["pool"][row].as_py()
            # A flag with no pool stands for any, as its games may have been given one since.
            has_flagged[row] = (player_id, pool) in earlier or (player_id, None) in earlier
        return pa.array(has_flagged)
