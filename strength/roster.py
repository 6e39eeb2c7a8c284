"""Who is who among the spellings and FIDE ids of an input.

A person is a FIDE id. A name with no id joins an id if it fits just that one, and is otherwise a
person of its own.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games import CHESSCOM, LICHESS
from plyscore.games.board.replay import has_flag
from plyscore.games.columns import distinct, mask_of, numbered, whole, with_columns
from plyscore.games.names import NameIndex, could_be_account, letters, simplified
from plyscore.games.people import FIDE_ID_COLUMNS, folded, is_among, player_ids, typed_fide_id
from plyscore.games.schema import COLOURS
from plyscore.strength.sides import standard_games

READ_COLUMNS = [*COLOURS, *FIDE_ID_COLUMNS, "pool", "flags"]
_SPELLING = ["player", "fide_id", "has_bot"]
_SITES = pa.array([LICHESS, CHESSCOM])

Joins = Mapping[str, int]  # the FIDE id of each folded name that has joined one


class Person(NamedTuple):
    player_id: str
    player: str
    fide_id: int | None

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Self:
        """Return the person of a row that has the PERSON columns."""
        return cls(row["player_id"], row["player"] or row["player_id"], row["fide_id"])

    def __str__(self) -> str:
        return self.player if self.fide_id is None else f"{self.player} (FIDE id {self.fide_id})"


def merged_spellings(tables: Sequence[pa.Table]) -> pa.Table:
    """Join tables of spellings into one that has each row once."""
    return pa.concat_tables(tables).group_by(_SPELLING, use_threads=False).aggregate([])


def spellings_in(games: pa.Table, typed: Sequence[str]) -> pa.Table:
    """Return each way in which these games name somebody, with whether the game had a bot.

    A site's account has one spelling and needs no roster, so it is left out unless it was `typed`.
    That keeps the roster of a whole site empty.
    """
    games = standard_games(games)
    is_online = mask_of(pc.is_in(games["pool"], _SITES))
    has_bot = has_flag(games, "bot")
    halves = []
    for colour in COLOURS:
        names, fide_ids = games[colour], games[f"{colour}_fide_id"]
        is_account = is_online & mask_of(fide_ids.is_null()) & could_be_account(names)
        is_wanted = ~is_account | is_among(names, typed) if typed else ~is_account
        half = pa.table({"player": names, "fide_id": fide_ids, "has_bot": has_bot})
        halves.append(half.filter(is_wanted))
    spellings = merged_spellings(halves)
    return spellings.filter(player_ids(spellings["player"], spellings["fide_id"]).is_valid())


def joined_ids(names: pa.Array, fide_ids: pa.Array, joins: Joins) -> pa.Array:
    """Return the FIDE ids, with those that the names have joined in place of null."""
    spellings, places = distinct(folded(whole(names)))
    joined = pa.array([joins.get(spelling) for spelling in spellings], pa.int64())
    return pc.coalesce(whole(fide_ids), joined.take(places))


def _run_together(name: str) -> str:
    return name.replace(",", "").replace(" ", "")


class _Candidates:
    """Finds the ids that a name could belong to. All its names are simplified."""

    def __init__(self, names: Sequence[str], fide_ids: Sequence[int | None]) -> None:
        self._index = NameIndex(names)
        self._ids_of = defaultdict[str, list[int]](list)
        for name, fide_id in zip(names, fide_ids, strict=True):
            if fide_id is not None:
                self._ids_of[name].append(fide_id)

    def of(self, name: str) -> dict[int, bool]:
        """Return each id that a name fits, with whether the fit is close enough to join it.

        An id's own spelling is close. "Tansy, Theo" is close to "Tansy,T" only if there is no
        "Tansy, Tom". If that same id is also spelt "Tansy, Tom", it does not fit at all.
        """
        fitting = self._index.fitting(name)
        candidates = dict[int, bool]()
        for spelling in fitting & self._ids_of.keys():
            if _run_together(spelling) == _run_together(name):
                candidates |= dict.fromkeys(self._ids_of[spelling], True)
                continue
            fitting_spelling = self._index.fitting(spelling)
            rivals = fitting_spelling - fitting
            ruled_out = {fide_id for rival in rivals for fide_id in self._ids_of.get(rival, ())}
            for fide_id in set(self._ids_of[spelling]) - ruled_out:
                candidates[fide_id] = candidates.get(fide_id) or fitting_spelling == fitting
        return candidates


def _joins_and_doubts(spellings: pa.Table) -> tuple[Joins, list[str]]:
    """Return the names with no id that join one, and those that fit one but cannot join it."""
    spellings = spellings.filter(player_ids(spellings["player"]).is_valid())
    names = whole(spellings["player"])
    has_id = mask_of(spellings["fide_id"].is_valid())
    # An account's games with no id are not in the roster, but they may exist.
    is_loose = ~has_id | could_be_account(names)
    if not has_id.any() or not is_loose.any():
        return {}, []
    candidates = _Candidates(simplified(names).to_pylist(), spellings["fide_id"].to_pylist())
    loose_names = names.filter(is_loose).unique()
    forms = (
        each.to_pylist() for each in (loose_names, folded(loose_names), simplified(loose_names))
    )
    joins = dict[str, int]()
    doubts = dict[str, str]()
    for name, key, simple in zip(*forms, strict=True):
        found = candidates.of(simple)
        if len(found) == 1 and all(found.values()):
            (joins[key],) = found
        elif found:
            doubts[key] = name
    return joins, [name for key, name in doubts.items() if key not in joins]


class Roster(NamedTuple):
    """The people of an input, other than the sites' accounts."""

    spellings: pa.Table  # with the `player_id` and the `fide_id` that each has after joining
    joins: Joins
    joined: list[Person]  # each name that came with no id, and has joined one
    unsure: list[str]  # the names with no id that fit one, but could be somebody else's too

    @classmethod
    def of(cls, spellings: pa.Table) -> Self:
        spellings = spellings.sort_by([("player", "ascending"), ("fide_id", "ascending")])
        joins, unsure = _joins_and_doubts(spellings)
        fide_ids = joined_ids(spellings["player"], spellings["fide_id"], joins)
        has_joined = mask_of(spellings["fide_id"].is_null()) & mask_of(fide_ids.is_valid())
        people = {"fide_id": fide_ids, "player_id": player_ids(spellings["player"], fide_ids)}
        spellings = with_columns(spellings, people)
        joined = dict.fromkeys(_as_people(spellings.filter(has_joined)))
        return cls(spellings, joins, list(joined), unsure)

    def people_called(self, typed: Sequence[str], with_bots: bool) -> dict[str, list[Person]]:
        """Return the people whom each typed id or spelling could mean.

        Accents and punctuation are ignored if nobody is spelt exactly so. Without `with_bots`,
        those who played only in games with a bot are not found.
        """
        if not typed:
            return {}
        rows = self.spellings if with_bots else self.spellings.filter(~pc.field("has_bot"))
        names, texts = whole(rows["player"]), pa.array(typed, pa.string())
        typed_ids = pa.array(map(typed_fide_id, typed), pa.int64())
        by_id = _matches(rows, rows["fide_id"], typed_ids)
        by_spelling = _matches(rows, folded(names), folded(texts))
        by_letters = _matches(rows, letters(names), letters(texts))
        people = {}
        for place, text in enumerate(typed):
            found = by_id[place] | by_spelling[place]
            if not found and not could_be_account(texts[place : place + 1])[0]:
                found = by_letters[place]
            people[text] = list(found.values())
        return people

    def fitting(self, typed: str) -> list[str]:
        """Return the spellings that fit a typed name, to suggest them."""
        names = self.spellings["player"].drop_null().unique()
        simple_names = simplified(names)
        (simple,) = simplified(pa.array([typed])).to_pylist()
        found = NameIndex(simple_names.to_pylist()).fitting(simple)
        return names.filter(pc.is_in(simple_names, pa.array(found, pa.string()))).to_pylist()

    def lookalikes(self) -> list[list[str]]:
        """Return the sets of people without ids whose names differ only by accents or punctuation.

        Each person is given by one of their spellings.
        """
        rows = self.spellings.filter(self.spellings["fide_id"].is_null())
        names = whole(rows["player"]).take(
            pc.index_in(rows["player_id"].unique(), rows["player_id"])
        )
        sets = numbered(letters(names))
        places = np.flatnonzero(np.bincount(sets)[sets] > 1)
        found = defaultdict[int, list[str]](list)
        for number, name in zip(sets[places], names.take(places).to_pylist(), strict=True):
            found[number].append(name)
        return list(found.values())


def _as_people(rows: pa.Table) -> list[Person]:
    return [Person.of(row) for row in rows.to_pylist()]


def _matches(rows: pa.Table, keys: pa.Array, wanted: pa.Array) -> list[dict[str, Person]]:
    """Return, for each wanted key, the people of the rows that have it, by their `player_id`."""
    is_wanted = pc.is_in(keys, wanted, skip_nulls=True)
    people = _as_people(rows.filter(is_wanted))
    found = defaultdict[object, dict[str, Person]](dict)
    for key, person in zip(keys.filter(is_wanted).to_pylist(), people, strict=True):
        found[key].setdefault(person.player_id, person)
    return [found[key] for key in wanted.to_pylist()]
