"""Work out who is who among the spellings and FIDE ids of an input.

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
from plyscore.games.columns import count_in_group, distinct, mask_of, numbered, whole, with_columns
from plyscore.games.names import NameIndex, could_be_account, fit, letters, simplified
from plyscore.games.people import FIDE_ID_COLUMNS, folded, is_among, player_ids, typed_fide_id
from plyscore.games.schema import COLOURS
from plyscore.strength.sides import standard_games

READ_COLUMNS = [*COLOURS, *FIDE_ID_COLUMNS, "pool", "flags"]
_SPELLING_COLUMNS = ["player", "fide_id", "has_bot", "is_account", "namesakes_id"]
_SITES = pa.array([LICHESS, CHESSCOM])

Joins = Mapping[str, int]  # The FIDE id of each folded name that has joined one.


class Person(NamedTuple):
    player_id: str
    player: str
    fide_id: int | None

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Self:
        """Return the person of a row that has the PERSON columns."""
        return cls(row["player_id"], row["player"] or row["player_id"], row["fide_id"])

    def __str__(self) -> str:
        if self.fide_id is None:
            return self.player
        return f"{self.player} (FIDE id {self.fide_id})"


def merged_spellings(tables: Sequence[pa.Table]) -> pa.Table:
    """Join tables of spellings into one that has each row once."""
    return pa.concat_tables(tables).group_by(_SPELLING_COLUMNS, use_threads=False).aggregate([])


def _namesakes_ids(games: pa.Table, colour: str, other_colour: str) -> pa.Array:
    """Return the opponent's id where a player has none but fits the opponent's name, else null."""
    opponents_ids = whole(games[f"{other_colour}_fide_id"])
    lacks_id = mask_of(games[f"{colour}_fide_id"].is_null())
    is_namesake = lacks_id & mask_of(opponents_ids.is_valid())
    pairs = games.select([colour, other_colour]).filter(is_namesake)
    names, opponents = (simplified(whole(each).fill_null("")).to_pylist() for each in pairs.columns)
    is_namesake[is_namesake] = list(map(fit, names, opponents))
    return pc.if_else(is_namesake, opponents_ids, None)


def spellings_in(games: pa.Table, typed: Sequence[str]) -> pa.Table:
    """Return each way in which these games name somebody, with whether the game had a bot.

    A site's account has one spelling and needs no roster, so it is left out unless it was `typed`.
    That keeps the roster of a whole site empty.
    """
    games = standard_games(games)
    is_online = mask_of(pc.is_in(games["pool"], _SITES))
    has_bot = has_flag(games, "bot")
    halves = []
    for colour, other_colour in (COLOURS, COLOURS[::-1]):
        names = games[colour]
        fide_ids = games[f"{colour}_fide_id"]
        is_account = is_online & mask_of(fide_ids.is_null()) & could_be_account(names)
        is_wanted = ~is_account
        if typed:
            is_wanted |= is_among(names, typed)
        half = {
            "player": names,
            "fide_id": fide_ids,
            "has_bot": has_bot,
            "is_account": is_account,
            "namesakes_id": _namesakes_ids(games, colour, other_colour),
        }
        halves.append(pa.table(half).filter(is_wanted))
    spellings = merged_spellings(halves)
    names_somebody = player_ids(spellings["player"], spellings["fide_id"]).is_valid()
    return spellings.filter(names_somebody)


def joined_ids(names: pa.Array, fide_ids: pa.Array, joins: Joins) -> pa.Array:
    """Return the FIDE ids, with those that the names have joined in place of null."""
    spellings, places = distinct(folded(whole(names)))
    joined = pa.array([joins.get(spelling) for spelling in spellings], pa.int64())
    return pc.coalesce(whole(fide_ids), joined.take(places))


def _without_separators(name: str) -> str:
    return name.replace(",", "").replace(" ", "")


class _IdFinder:
    """Finds the ids that a name could belong to. All its names are simplified."""

    def __init__(self, names: Sequence[str], fide_ids: Sequence[int | None]) -> None:
        self._index = NameIndex(names)
        self._ids_of: dict[str, set[int]] = defaultdict(set)
        for name, fide_id in zip(names, fide_ids, strict=True):
            if fide_id is not None:
                self._ids_of[name].add(fide_id)

    def ids_of(self, name: str) -> tuple[set[int], set[int]]:
        """Return the ids that a name fits, and those of them that it fits closely.

        A name is close to a spelling that has the same letters, or that fits all the same names.
        So "Tansy, Theo" is close to "Tansy,T" only if there is no "Tansy, Tom". If the id of
        "Tansy,T" is itself also spelt "Tansy, Tom", then "Tansy, Theo" does not fit that id at all.
        """
        fitting_ids: set[int] = set()
        close_ids: set[int] = set()
        fitting_the_name = self._index.fitting(name)
        for spelling in fitting_the_name & self._ids_of.keys():
            ids = self._ids_of[spelling]
            if _without_separators(spelling) == _without_separators(name):
                is_close = True
            else:
                fitting_the_spelling = self._index.fitting(spelling)
                is_close = fitting_the_spelling == fitting_the_name
                # In the example, "Tansy, Tom" is a rival: it fits the spelling, but not the name.
                for rival in fitting_the_spelling - fitting_the_name:
                    ids = ids - self._ids_of.get(rival, set())
            fitting_ids |= ids
            if is_close:
                close_ids |= ids
        return fitting_ids, close_ids


def _joins_and_doubts(spellings: pa.Table) -> tuple[Joins, list[str]]:
    """Return the names with no id that join one, and those that fit one but cannot join it.

    A name joins an id if it fits no other, and fits that one closely, unless it has played against
    that id, as a relative may. A site's account is not a person's name, however alike they look.
    """
    is_real_name = player_ids(spellings["player"]).is_valid()
    spellings = spellings.filter(is_real_name).filter(~pc.field("is_account"))
    names = whole(spellings["player"])
    has_id = mask_of(spellings["fide_id"].is_valid())
    # An account's games with no id are not in the roster, but they may exist.
    may_lack_id = ~has_id | could_be_account(names)
    if not has_id.any() or not may_lack_id.any():
        return {}, []
    finder = _IdFinder(simplified(names).to_pylist(), spellings["fide_id"].to_pylist())
    seeking_id = names.filter(may_lack_id).unique()
    rivals = spellings.filter(spellings["namesakes_id"].is_valid())
    rival_names = folded(whole(rivals["player"])).to_pylist()
    have_played = set(zip(rival_names, rivals["namesakes_id"].to_pylist(), strict=True))
    joins: dict[str, int] = {}
    doubts: dict[str, str] = {}
    for name, folded_name, simple_name in zip(
        seeking_id.to_pylist(),
        folded(seeking_id).to_pylist(),
        simplified(seeking_id).to_pylist(),
        strict=True,
    ):
        fitting_ids, close_ids = finder.ids_of(simple_name)
        is_an_opponent = any((folded_name, each) in have_played for each in close_ids)
        if len(fitting_ids) == 1 and close_ids and not is_an_opponent:
            joins[folded_name] = close_ids.pop()
        elif fitting_ids:
            doubts[folded_name] = name
    unsure = [name for folded_name, name in doubts.items() if folded_name not in joins]
    return joins, unsure


class Roster(NamedTuple):
    """The people of an input, other than the sites' accounts."""

    spellings: pa.Table  # Each has the `player_id` and the `fide_id` that it has after joining.
    joins: Joins
    joined: list[Person]  # The names that came with no id, and have joined one.
    unsure: list[str]  # The names with no id that fit one, but could be somebody else's too.

    @classmethod
    def of(cls, spellings: pa.Table) -> Self:
        spellings = spellings.sort_by([("player", "ascending"), ("fide_id", "ascending")])
        joins, unsure = _joins_and_doubts(spellings)
        fide_ids = joined_ids(spellings["player"], spellings["fide_id"], joins)
        has_joined = mask_of(spellings["fide_id"].is_null()) & mask_of(fide_ids.is_valid())
        people = {"fide_id": fide_ids, "player_id": player_ids(spellings["player"], fide_ids)}
        spellings = with_columns(spellings, people)
        joined = _as_people(spellings.filter(has_joined))
        distinct_joined = list(dict.fromkeys(joined))
        return cls(spellings, joins, distinct_joined, unsure)

    def people_called(self, typed: Sequence[str], with_bots: bool) -> dict[str, list[Person]]:
        """Return the people whom each typed id or spelling could mean.

        Accents and punctuation are ignored if nobody is spelt exactly so. Without `with_bots`,
        those who played only in games with a bot are not found.
        """
        if not typed:
            return {}
        rows = self.spellings if with_bots else self.spellings.filter(~pc.field("has_bot"))
        names = whole(rows["player"])
        texts = pa.array(typed, pa.string())
        typed_ids = pa.array(map(typed_fide_id, typed), pa.int64())
        by_id = _matches(rows, rows["fide_id"], typed_ids)
        by_spelling = _matches(rows, folded(names), folded(texts))
        by_letters = _matches(rows, letters(names), letters(texts))
        may_be_account = could_be_account(texts)  # An account's name must be spelt exactly.
        people = {}
        for place, text in enumerate(typed):
            found = by_id[place] | by_spelling[place]
            if not found and not may_be_account[place]:
                found = by_letters[place]
            people[text] = list(found.values())
        return people

    def fitting(self, typed: Sequence[str]) -> dict[str, list[str]]:
        """Return the spellings that fit each typed name, to suggest them."""
        if not typed:
            return {}
        names = self.spellings["player"].drop_null().unique()
        spellings_of: dict[str, list[str]] = defaultdict(list)
        for name, simple_name in zip(names.to_pylist(), simplified(names).to_pylist(), strict=True):
            spellings_of[simple_name].append(name)
        index = NameIndex(list(spellings_of))
        simple_texts = simplified(pa.array(typed, pa.string())).to_pylist()
        suggestions = {}
        for text, simple_text in zip(typed, simple_texts, strict=True):
            fitting = index.fitting(simple_text)
            suggestions[text] = sorted(name for each in fitting for name in spellings_of[each])
        return suggestions

    def lookalikes(self) -> list[list[str]]:
        """Return the sets of people without ids whose names differ only by accents or punctuation.

        Each person is given by one of their spellings.
        """
        rows = self.spellings.filter(self.spellings["fide_id"].is_null())
        first_row_of_each_person = pc.index_in(rows["player_id"].unique(), rows["player_id"])
        names = whole(rows["player"]).take(first_row_of_each_person)
        groups = numbered(letters(names))
        alike = np.flatnonzero(count_in_group(groups) > 1)
        names_by_group: dict[int, list[str]] = defaultdict(list)
        for group, name in zip(groups[alike], names.take(alike).to_pylist(), strict=True):
            names_by_group[group].append(name)
        return list(names_by_group.values())


def _as_people(rows: pa.Table) -> list[Person]:
    return [Person.of(row) for row in rows.to_pylist()]


def _matches(rows: pa.Table, keys: pa.Array, wanted: pa.Array) -> list[dict[str, Person]]:
    """Return, for each wanted key, the people of the rows that have it, by their `player_id`."""
    is_wanted = pc.is_in(keys, wanted, skip_nulls=True)
    people = _as_people(rows.filter(is_wanted))
    found: dict[object, dict[str, Person]] = defaultdict(dict)
    for key, person in zip(keys.filter(is_wanted).to_pylist(), people, strict=True):
        found[key].setdefault(person.player_id, person)
    return [found[key] for key in wanted.to_pylist()]
