"""Who played in some scored output, and each person's games with no repeats.

`players`, `sweep` and `calibrate` all start here. Taking the census only reads, so a wrong call
fails before anything in OUT has changed.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import mask_of, with_columns
from plyscore.games.jit import Array
from plyscore.games.people import has_game_of, name_keys
from plyscore.games.schema import COLOURS
from plyscore.jobs.commands.grouping import PlayerGroup, files_by_task, grouped, placed_games
from plyscore.jobs.commands.repeats import Favours, Repeats, find_repeats
from plyscore.jobs.errors import CallError
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.scored.reader import Scored, ScoredFile
from plyscore.jobs.storage.fingerprints import digest
from plyscore.jobs.storage.locations import Location
from plyscore.strength.repeats import has_link
from plyscore.strength.roster import (
    READ_COLUMNS,
    Joins,
    Person,
    Roster,
    joined_ids,
    merged_spellings,
    spellings_in,
)

logger = logging.getLogger(__name__)

_MOST_SHOWN = 5

# Takes the number of a run and some of its games, and returns their sides with a `player_id`.
MakeSides = Callable[[int, pa.Table], pa.Table]


def some_of(items: Sequence[object]) -> str:
    shown = "; ".join(map(str, items[:_MOST_SHOWN]))
    others = len(items) - _MOST_SHOWN
    return f"{shown} and {others:,} more" if others > 0 else shown


def _read_spellings(typed: Sequence[str], files: Sequence[ScoredFile]) -> tuple[pa.Table, bool]:
    """Return the spellings in some files, and whether any of their games has no link."""
    spellings = []
    has_unlinked = False
    for _, games in placed_games(files, [*READ_COLUMNS, "game_id"]):
        spellings.append(spellings_in(games, typed))
        has_unlinked |= not has_link(games).all()
    return merged_spellings(spellings), has_unlinked


def _notices(roster: Roster) -> Iterator[str]:
    if roster.joined:
        yield (
            "Games with no FIDE id were given to the only id that their name fits: "
            f"{some_of(roster.joined)}."
        )
    if roster.unsure:
        yield (
            "These names fit more than one person, so their games with no FIDE id were kept "
            f"apart: {some_of(roster.unsure)}. Add WhiteFideId and BlackFideId tags to join them."
        )
    lookalikes = [" and ".join(names) for names in roster.lookalikes()]
    if lookalikes:
        yield (
            "These names have no FIDE id and differ only by accents or punctuation, so they count "
            f"as different players: {some_of(lookalikes)}. If they are one person, spell them "
            "alike or add the id."
        )


def _nobody_called(roster: Roster, typed: Sequence[str], with_bots: bool) -> CallError:
    games = "standard game" if with_bots else "standard game between people"
    first = typed[0]
    similar = roster.fitting([first])[first]
    advice = f"The games have {some_of(similar)}" if similar else "Check the spelling or the id"
    return CallError(f"no {games} is by {some_of(typed)}. {advice}")


def _named_people(
    roster: Roster, names: Sequence[str], listed: Sequence[str], with_bots: bool
) -> tuple[list[Person], list[str]]:
    """Return the people who were asked for, and the listed names that no game has."""
    found = roster.people_called(list(dict.fromkeys([*names, *listed])), with_bots)
    for typed, people in found.items():
        if len(people) > 1:
            raise CallError(
                f"{typed} is the name of {len(people)} players: {some_of(people)}. "
                "Give the FIDE id, or a spelling that only one of them has"
            )
    named = {person.player_id: person for people in found.values() for person in people}
    absent = [typed for typed, people in found.items() if not people]
    # A list may have people who did not play, but one that finds nobody is a mistake.
    mistyped = [typed for typed in absent if typed in names] if named else absent
    if mistyped:
        raise _nobody_called(roster, mistyped, with_bots)
    return [named[key] for key in sorted(named)], absent


class Grouped(NamedTuple):
    groups: list[PlayerGroup]
    repeats: int  # the games that were left out as copies of others


def repeats_sentence(count: int) -> str:
    return f"Games left out as repeats of others: {count:,}."


class Census(NamedTuple):
    """Who is who in some scored output. It is small enough to send to every worker."""

    joins: Joins
    has_unlinked: bool
    named: list[Person]  # those who were asked for
    absent: list[str]  # the listed names that no game has
    notices: list[str]
    sought: Mapping[str, list[Person]]  # the people whom each sought name or id could mean

    @classmethod
    def take(
        cls,
        scored: Scored,
        executor: Executor,
        names: Sequence[str] = (),
        listed: Sequence[str] = (),
        with_bots: bool = True,
        sought: Sequence[str] = (),
    ) -> Self:
        """Read who played, and find the people whom the user named by a spelling or an id.

        Raise CallError if a name means several people, if one of `names` means nobody, or if
        nobody at all is found. A list may well have people who did not play. Without `with_bots`,
        a game with a bot does not show that somebody played. The `sought` names are only looked up.
        """
        spellings = list[pa.Table]()
        has_unlinked = False
        read = partial(_read_spellings, [*names, *listed, *sought])
        for some, is_any_unlinked in executor.map(read, files_by_task(scored)):
            spellings = [merged_spellings([*spellings, some])]
            has_unlinked |= is_any_unlinked
        roster = Roster.of(spellings[0])
        named, absent = _named_people(roster, names, listed, with_bots)
        found = roster.people_called(sought, with_bots)
        return cls(roster.joins, has_unlinked, named, absent, list(_notices(roster)), found)

    @property
    def named_ids(self) -> list[str]:
        return [person.player_id for person in self.named]

    def warn(self) -> None:
        for notice in self.notices:
            logger.warning(notice)

    def identified(self, games: pa.Table) -> pa.Table:
        """Return scored games with the FIDE ids that their names have joined."""
        if not self.joins:
            return games
        fide_ids = {
            f"{colour}_fide_id": joined_ids(games[colour], games[f"{colour}_fide_id"], self.joins)
            for colour in COLOURS
        }
        return with_columns(games, fide_ids)

    def group_by_player(
        self,
        scored: Scored,
        columns: Sequence[str],
        make: MakeSides,
        folder: Location,
        executor: Executor,
        excluded: Sequence[str] = (),
        is_chosen: Favours | None = None,
    ) -> Grouped:
        """Make the sides of each game once, from its `columns`, and divide them by person.

        Of a game's copies, one whose id is `excluded` is kept, so that the exclusion holds.
        So is one that `is_chosen`, which `folder` must then depend on.
        """
        folder /= digest(self.named_ids, excluded)
        favours = partial(self._favours, pa.array(excluded, pa.string()), is_chosen)
        repeats = find_repeats(scored, self.has_unlinked, favours, folder / "traces", executor)
        read = partial(self._sides_in, columns, make, repeats)
        files = grouped(scored, read, folder / "sides", executor)
        return Grouped([PlayerGroup(*each) for each in enumerate(files)], len(repeats))

    def _favours(self, excluded: pa.Array, is_chosen: Favours | None, games: pa.Table) -> Array:
        """Mark the copies to keep: excluded ones, and those that the command would judge."""
        is_excluded = mask_of(pc.is_in(games["game_id"], excluded))
        conditions = []
        if self.named:  # or they could lose a game to a copy that spells them otherwise
            conditions.append(has_game_of(self.identified(games), self.named_ids))
        if is_chosen:
            conditions.append(is_chosen(games))
        if not conditions:
            return is_excluded
        return is_excluded | np.all(conditions, axis=0)

    def _sides_in(
        self, columns: Sequence[str], make: MakeSides, repeats: Repeats, files: Sequence[ScoredFile]
    ) -> tuple[pa.Table, Array]:
        tables = []
        for run, games in placed_games(files, columns):
            sides = make(run, self.identified(repeats.removed_from(games)))
            tables.append(with_columns(sides, {"run": np.full(len(sides), run, np.int32)}))
        sides = pa.concat_tables(tables)
        return sides, name_keys(sides["player_id"])
