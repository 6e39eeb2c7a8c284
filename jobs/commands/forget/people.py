"""Working out whom the user means, and under which spellings their games are to go.

Nothing that is removed can be brought back. So a spelling goes only where `players` would give
its games to the same person, or where it is the typed name written in another way.
"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from plyscore.games.columns import with_columns
from plyscore.games.people import player_ids, typed_fide_id
from plyscore.jobs.commands.census import some_of
from plyscore.jobs.errors import CallError
from plyscore.jobs.scored.forgotten import (
    PLAYER_COLUMNS,
    Forgotten,
    Reach,
    key_of_id,
    keys_of_names,
    keys_of_typed,
    players_in_texts,
)
from plyscore.jobs.scored.record import GAMES, REJECTED
from plyscore.jobs.scored.removal import rejected_texts
from plyscore.jobs.scored.schema import SCORED_COLUMNS, scored_tables
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.threads import in_threads
from plyscore.strength.roster import Person, Roster, merged_spellings, spellings_in

logger = logging.getLogger(__name__)


def _spellings(typed: Sequence[str], games: pa.Table) -> pa.Table:
    # With no flags, the roster leaves out no game for being a variant.
    no_flags = pa.nulls(len(games), SCORED_COLUMNS.field("flags").type)
    return spellings_in(with_columns(games, {"flags": no_flags}), typed)


def _spellings_in_file(typed: Sequence[str], dataset: str, file: Location) -> list[pa.Table]:
    if dataset == GAMES:
        tables = list(scored_tables(file, [*PLAYER_COLUMNS, "pool"]))
    else:
        players = map(players_in_texts, rejected_texts(file))
        tables = [each.append_column("pool", pa.nulls(len(each), pa.string())) for each in players]
    return [_spellings(typed, pa.concat_tables(tables))] if tables else []


def read_roster(files: dict[str, list[Location]], typed: Sequence[str]) -> Roster:
    """Return the people of the files of both datasets."""
    spellings = _spellings(typed, SCORED_COLUMNS.empty_table())
    for dataset in (GAMES, REJECTED):
        for found in in_threads(partial(_spellings_in_file, typed, dataset), files[dataset]):
            spellings = merged_spellings([spellings, *found])
    return Roster.of(spellings)


class Request(NamedTuple):
    """What one typed name or id asks for."""

    typed: str
    spellings: list[Person]  # as the games have them
    reaches: dict[str, Reach]  # by key


class People:
    """The spellings of a roster, by their keys."""

    def __init__(self, roster: Roster, forgotten: Forgotten) -> None:
        self._forgotten = forgotten
        self._by_key = defaultdict[str, set[Person]](set)
        spellings = [Person.of(row) for row in roster.spellings.to_pylist()]
        self._name_keys = dict[Person, list[str]]()
        names = roster.spellings["player"]
        is_named = player_ids(names).is_valid().to_pylist()
        name_keys = keys_of_names(names.fill_null("").to_pylist())
        for spelling, has_name, keys in zip(spellings, is_named, name_keys, strict=True):
            self._name_keys[spelling] = keys if has_name else []
            for key in self._name_keys[spelling]:
                self._by_key[key].add(spelling)
            if spelling.fide_id:
                self._by_key[key_of_id(spelling.fide_id)].add(spelling)

    def request(self, typed: str) -> Request:
        """Return the spellings that a typed name or id stands for, and how far each key reaches.

        A key is a simplified name or an id, which all the ways of writing it share. Its reach is
        which of the games that have it are removed.

        A person with a FIDE id loses every game that has the id. Their names reach only games with
        no id, since a game with another id is a namesake's. Any other name reaches every game that
        has it. A person who was forgotten before loses only games with no id. Raise CallError if
        the text could mean several people.
        """
        if player_ids(pa.array([typed])).null_count:
            raise CallError(
                f"{typed!r} stands for nobody, or for anybody. Give a name or a FIDE id"
            )
        (name_or_id_keys,) = keys_of_typed([typed])
        found = self._with_any_of(name_or_id_keys)
        (was_forgotten,) = self._forgotten.are_listed([typed])
        if was_forgotten:
            # Its owner's games are gone, so any other id that has this name is a namesake's.
            without_id = [each for each in found if each.fide_id is None]
            namesakes = [each for each in found if each.fide_id]
            if namesakes and not typed_fide_id(typed):
                logger.warning(
                    "%s was forgotten before. To forget a namesake too, give the FIDE id: %s",
                    typed,
                    some_of(namesakes),
                )
            reaches = dict.fromkeys(name_or_id_keys, Reach.GAMES_WITH_NO_ID)
            return Request(typed, without_id, reaches)

        self._check_is_one_person(typed, found)
        fide_id = next((each.fide_id for each in found if each.fide_id), None)
        (name_keys,) = keys_of_names([typed])
        if not found:  # it may be a name or an id
            return Request(typed, [], dict.fromkeys(name_or_id_keys, Reach.EVERY_GAME))
        if fide_id is None:
            return Request(typed, found, dict.fromkeys(name_keys, Reach.EVERY_GAME))
        spellings = self._with_any_of([key_of_id(fide_id)])
        reaches = self._reaches_of_spellings(spellings)
        if typed_fide_id(typed) != fide_id:
            # The user asked for this very name, so it reaches games even if it is shared.
            reaches |= dict.fromkeys(name_keys, Reach.GAMES_WITH_NO_ID)
        reaches[key_of_id(fide_id)] = Reach.EVERY_GAME
        return Request(typed, sorted({*spellings, *found}, key=str), reaches)

    def _with_any_of(self, keys: Sequence[str]) -> list[Person]:
        return sorted({each for key in keys for each in self._by_key.get(key, ())}, key=str)

    def _check_is_one_person(self, typed: str, found: Sequence[Person]) -> None:
        by_id = {each.fide_id: each for each in found if each.fide_id}
        # "Li Wei" is a way to write both "Li, Wei" and "Wei, Li".
        by_surname = {tuple(self._name_keys[each]): each for each in found if "," in each.player}
        is_an_id = typed_fide_id(typed) in by_id
        if is_an_id:
            candidates = list({each.player_id: each for each in found}.values())
        else:
            candidates = max(list(by_id.values()), list(by_surname.values()), key=len)
        if len(candidates) > 1:
            raise CallError(
                f"{typed} is the name of {len(candidates)} players: {some_of(candidates)}. "
                'Give the FIDE id, as in "FIDE 1503014", or a spelling that only one of them has'
            )

    def _reaches_of_spellings(self, spellings: Sequence[Person]) -> dict[str, Reach]:
        """Return the reach of each key of one FIDE id's spellings. A shared key takes no game."""
        reaches = {}
        for spelling in spellings:
            for key in self._name_keys[spelling]:
                is_shared = any(each.fide_id != spelling.fide_id for each in self._by_key[key])
                reaches[key] = Reach.NO_GAME if is_shared else Reach.GAMES_WITH_NO_ID
        return reaches
