"""Which of the scored games a sweep judges: those of some days or events, or one reported game.

Choosing only reads, so a wrong call fails before anything in OUT has changed.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.replay import has_flag
from plyscore.games.columns import mask_of, whole, with_columns
from plyscore.games.jit import Array
from plyscore.games.names import letters, simplified
from plyscore.games.people import player_ids_of
from plyscore.games.schema import COLOURS
from plyscore.jobs.commands.census import Census, some_of
from plyscore.jobs.commands.grouping import files_by_task, placed_games
from plyscore.jobs.commands.score.filters import Filters
from plyscore.jobs.errors import CallError
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.scored.reader import Scored, ScoredFile
from plyscore.jobs.views.phrases import in_a_row
from plyscore.strength.roster import READ_COLUMNS as ROSTER_COLUMNS
from plyscore.strength.rounds import stated_events_and_rounds
from plyscore.strength.sides import standard_games

# Sides have an `event` and a `round` that only put them in order. These are the ones to show.
EVENT_NAME = "event_name"
ROUND_NAME = "round_name"
EVENT_COLUMNS = ["event", "round", "tags"]  # from which they are made


def with_event_names(games: pa.Table) -> pa.Table:
    events, rounds = stated_events_and_rounds(games)
    return with_columns(games, {EVENT_NAME: events, ROUND_NAME: rounds})


def _is_in(column: pa.ChunkedArray, texts: Sequence[str]) -> Array:
    return mask_of(pc.is_in(column, pa.array(texts, pa.string())))


@dataclass(frozen=True)
class Selection:
    """The default is every game."""

    days: Filters = Filters()  # noqa: RUF009 (it is frozen)
    events: tuple[str, ...] = ()  # their names, as the games spell them
    event_tags: tuple[str, ...] = ()  # their Event tags; a broadcast has one for each game
    game_id: str | None = None  # of a reported game

    @property
    def is_filtered(self) -> bool:
        return bool(self.days or self.events)

    def passes(self, rows: pa.Table) -> Array:
        """Return whether each game or side is of these days and events."""
        passes = self.days.passes(rows)
        if self.events:
            passes &= _is_in(rows[EVENT_NAME], self.events)
        return passes

    def is_judged(self, rows: pa.Table) -> Array:
        """A reported game is judged alone, but the other games still show its field."""
        if self.game_id:
            return _is_in(rows["game_id"], [self.game_id])
        return self.passes(rows)

    def keeps_copy(self, games: pa.Table) -> Array:
        """Mark the copies of a game to keep, since another may have other tags or another id."""
        if self.game_id:
            return self.is_judged(games)
        is_kept = self.days.passes(games)
        if self.events:
            is_kept &= _is_in(games["event"], self.event_tags)
        return is_kept

    def __str__(self) -> str:
        """Return words to follow "games", such as "in Reykjavik Open from 2025-04-09"."""
        words = []
        if self.events:
            words.append(f"in {in_a_row(self.events)}")
        if self.days.since:
            words.append(f"from {self.days.since}")
        if self.days.until:
            words.append(f"up to {self.days.until}")
        return " ".join(words)


class _Event(NamedTuple):
    name: str
    tag: str


def _events_in(days: Filters, files: Sequence[ScoredFile]) -> Counter[_Event]:
    """Count the games of each event in these days."""
    counts = Counter[_Event]()
    for _, games in placed_games(files, ["played_at", *EVENT_COLUMNS]):
        games = with_event_names(games.filter(days.passes(games)))
        games = games.filter(games[EVENT_NAME].is_valid())
        totals = games.group_by([EVENT_NAME, "event"]).aggregate([([], "count_all")])
        for row in totals.to_pylist():
            counts[_Event(row[EVENT_NAME], row["event"])] += row["count_all"]
    return counts


def _spellings_of(typed: str, names: Sequence[str], days: Filters) -> list[str]:
    """Return the spellings of the one event that has the typed name, or else all of its words."""
    typed_array = pa.array([typed])
    names_array = pa.array(names, pa.string())
    name_letters = letters(names_array)
    is_meant = mask_of(pc.equal(name_letters, letters(typed_array)[0]))
    if not is_meant.any():
        wanted = _words_of(typed_array)[0]
        is_meant = np.array([wanted <= words for words in _words_of(names_array)], bool)

    spellings = names_array.filter(is_meant).to_pylist()
    if not spellings:
        games = f"game {Selection(days)}".strip()
        advice = f"The events are {some_of(names)}" if names else "None has an Event tag"
        raise CallError(f"no {games} is in an event called {typed}. {advice}")
    if len(name_letters.filter(is_meant).unique()) > 1:
        raise CallError(
            f"--event {typed} fits several events: {some_of(spellings)}. Give a whole name, "
            "and repeat --event for each that you want"
        )
    return spellings


def _words_of(names: pa.Array) -> list[set[str]]:
    return [set(name.replace(",", " ").split()) for name in simplified(names).to_pylist()]


def selection_of(
    days: Filters, typed_events: Sequence[str], scored: Scored, executor: Executor
) -> Selection:
    """Find the events that the user typed. Raise CallError if one is unknown or in doubt."""
    if not typed_events:
        return Selection(days)
    counts = Counter[_Event]()
    for some in executor.map(partial(_events_in, days), files_by_task(scored)):
        counts.update(some)
    largest_first = sorted(counts, key=lambda event: (-counts[event], event))
    names = list(dict.fromkeys(event.name for event in largest_first))
    chosen = {name for typed in typed_events for name in _spellings_of(typed, names, days)}
    tags = {event.tag for event in counts if event.name in chosen}
    return Selection(days, tuple(sorted(chosen)), tuple(sorted(tags)))


@dataclass(frozen=True)
class Tally:
    """What a selection takes of the scored games."""

    games: int = 0
    undated: int = 0  # the games that a choice of days left out for having no date
    named_who_played: frozenset[str] = frozenset()  # by `player_id`

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.games + other.games,
            self.undated + other.undated,
            self.named_who_played | other.named_who_played,
        )


def sweepable(games: pa.Table) -> pa.Table:
    """Return the standard games between people."""
    games = standard_games(games)
    return games.filter(~has_flag(games, "bot"))


def _named_among(games: pa.Table, census: Census) -> frozenset[str]:
    if not census.named:
        return frozenset()
    games = census.identified(sweepable(games))
    ids = pa.concat_arrays([whole(player_ids_of(games, colour)) for colour in COLOURS])
    return frozenset(ids.filter(_is_in(ids, census.named_ids)).to_pylist())


def _tally_in(selection: Selection, census: Census, files: Sequence[ScoredFile]) -> Tally:
    columns = ["played_at", *ROSTER_COLUMNS]
    if selection.events:
        columns += EVENT_COLUMNS
    on_any_day = replace(selection, days=Filters())
    tally = Tally()
    for _, games in placed_games(files, columns):
        if selection.events:
            games = with_event_names(games)
        games = games.filter(on_any_day.passes(games))
        chosen = games.filter(selection.passes(games))
        undated = games["played_at"].null_count if selection.days else 0
        tally += Tally(len(chosen), undated, _named_among(chosen, census))
    return tally


def tally_of(selection: Selection, census: Census, scored: Scored, executor: Executor) -> Tally:
    """Count the games that pass the filters. Raise CallError if there are none."""
    if not selection.is_filtered:
        return Tally(scored.games, named_who_played=frozenset(census.named_ids))
    tallies = executor.map(partial(_tally_in, selection, census), files_by_task(scored))
    tally = sum(tallies, Tally())
    if not tally.games:
        undated = f", and {tally.undated:,} have no date" if tally.undated else ""
        raise CallError(f"no scored game was played {selection}{undated}. Check the dates")
    return tally
