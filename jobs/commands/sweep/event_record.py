"""A person's record event by event, for their case file."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from statistics import fmean
from typing import Any, NamedTuple

import pyarrow as pa

from plyscore.games.columns import map_distinct, whole, with_columns
from plyscore.games.names import letters
from plyscore.jobs.commands.sweep.comparisons import figure_text
from plyscore.jobs.commands.sweep.selection import EVENT_NAME, ROUND_NAME
from plyscore.jobs.commands.sweep.words import Player, half_up, span_of
from plyscore.strength.fairplay.measures import LOSS

NO_EVENT = "No event named"
_LONGEST_BREAK = timedelta(days=120)  # after a longer one, the same name is another event
_MOST_GAMES_OF_AN_EVENT = 30  # with no rounds; more are a site's usual play
_MOST_ROWS = 30
_MOST_SPELLINGS_OF_A_NAME = 3
_NAME_WORD = re.compile(r"\w{2,}")  # So and Yu are surnames, but an initial is not.
_COMPOUND = re.compile(r"[\w'’-]{2,}")  # It may be one name, or two that a hyphen joins.
_OF_THE_MOVES = ("top1", LOSS)

Side = dict[str, Any]  # a player's row for one game
PlainForms = dict[str, str]  # by the word as it was written


class EventRow(NamedTuple):
    """The figures of the moves are "" for games that no engine judged."""

    event: str
    dates: str
    games: int
    rating: str
    points: str
    is_swept: bool
    extra_points: str = ""  # beyond those expected
    judged_moves: str = ""
    top1: str = ""  # this and the loss have the expected figure in brackets
    loss: str = ""
    level: str = ""


def _words_in(text: str) -> list[str]:
    return _COMPOUND.findall(text) + _NAME_WORD.findall(text)


def _plain_forms(texts: Iterable[str]) -> PlainForms:
    """Return each word without its case, accents or punctuation, as names are often typed so.

    A call to `letters` is slow however few its words, so one call takes them all.
    """
    words = list({word for text in texts for word in _words_in(text)})
    return dict(zip(words, letters(pa.array(words, pa.string())).to_pylist(), strict=True))


def _plain_words(text: str, plain: PlainForms) -> set[str]:
    return {plain[word] for word in _words_in(text)} - {""}


def _masked(title: str, hidden_words: set[str], own_words: set[str], plain: PlainForms) -> str:
    """Return a title with dots for the hidden words, apart from those that are the player's own."""

    def masked_word(word: re.Match[str]) -> str:
        return "…" if plain[word[0]] in hidden_words - own_words else word[0]

    def masked_compound(compound: re.Match[str]) -> str:
        if plain[compound[0]] in hidden_words | own_words:
            return masked_word(compound)
        return _NAME_WORD.sub(masked_word, compound[0])

    return _COMPOUND.sub(masked_compound, title)


def without_opponents(player: Player, games: pa.Table) -> pa.Table:
    """Return the games with the opponent's name taken out of the name of any match.

    A match is an event with one opponent, whose name has a word of the player's own.
    """
    pairs = games.group_by([EVENT_NAME, "opponent"], use_threads=False).aggregate([])
    opponents = defaultdict[str, list[str]](list)
    for pair in pairs.to_pylist():
        opponents[pair[EVENT_NAME]].append(pair["opponent"] or "")
    only_opponent = {
        event: " ".join(spellings)
        for event, spellings in opponents.items()
        if event and len(spellings) <= _MOST_SPELLINGS_OF_A_NAME
    }
    plain = _plain_forms([player["player"], *only_opponent.keys(), *only_opponent.values()])
    own_words = _plain_words(player["player"], plain)

    def without_opponent(event: str) -> str:
        if event not in only_opponent or own_words.isdisjoint(_plain_words(event, plain)):
            return event
        return _masked(event, _plain_words(only_opponent[event], plain), own_words, plain)

    events = map_distinct(whole(games[EVENT_NAME]), without_opponent, pa.string())
    return with_columns(games, {EVENT_NAME: events})


def _by_month(sides: Sequence[Side]) -> list[list[Side]]:
    months = defaultdict[str, list[Side]](list)
    for side in sides:
        months[f"{side['played_at']:%Y-%m}" if side["played_at"] else ""].append(side)
    return list(months.values())


def _between_breaks(sides: Sequence[Side]) -> list[list[Side]]:
    parts: list[list[Side]] = [[]]
    last_day = None
    for side in sides:
        day = side["played_at"]
        if day and last_day and day - last_day > _LONGEST_BREAK:
            parts.append([])
        parts[-1].append(side)
        last_day = day or last_day
    return parts


def _events(sides: Sequence[Side]) -> Iterator[list[Side]]:
    """Divide games that are in order of play into events.

    One name may stand for a yearly event, or for all of a site's games, which go by the month.
    """
    by_name = defaultdict[str, list[Side]](list)
    for side in sides:
        by_name[" ".join((side[EVENT_NAME] or "").casefold().split())].append(side)
    for named_alike in by_name.values():
        for part in _between_breaks(named_alike):
            has_rounds = any(side[ROUND_NAME] for side in part)
            if has_rounds or len(part) <= _MOST_GAMES_OF_AN_EVENT:
                yield part
            else:
                yield from _by_month(part)


def _known(sides: Sequence[Side], name: str) -> list[Any]:
    return [side[name] for side in sides if side[name] is not None]


def _signed(value: float) -> str:
    rounded = half_up(value, 1)
    return f"{rounded:+.1f}" if rounded else "0.0"


def _results_row(event: str, sides: Sequence[Side], is_swept: bool) -> EventRow:
    ratings = _known(sides, "elo")
    lowest_and_highest = sorted({min(ratings), max(ratings)}) if ratings else []
    points = _known(sides, "points")
    return EventRow(
        event=event,
        dates=span_of(_known(sides, "played_at")),
        games=len(sides),
        rating=" to ".join(map(str, lowest_and_highest)),
        points=f"{sum(points):g} of {len(points):,}" if points else "",
        is_swept=is_swept,
    )


def _figures_of(sides: Sequence[Side]) -> dict[str, Any]:
    """Return the figures of some games, under the names that a whole verdict has for them.

    Points are summed over the games whose results were compared, which are those with a
    `z_results`. The figures of the moves are means over all the judged moves.
    """
    compared = [side for side in sides if side["z_results"] is not None]
    figures: dict[str, Any] = {"judged_moves": sum(side["judged_moves"] for side in sides)}
    for name in ("points", "expected_points"):
        figures[name] = sum(side[name] for side in compared) if compared else None
    for name in _OF_THE_MOVES:
        judged = [side for side in sides if side["judged_moves"] and side[name] is not None]
        weights = [side["judged_moves"] for side in judged]
        for column in (name, f"expected_{name}"):
            values = [side[column] for side in judged]
            figures[column] = fmean(values, weights) if judged else None
    return figures


def _swept_row(event: str, sides: Sequence[Side], figures: dict[str, Any]) -> EventRow:
    texts: dict[str, Any] = {}
    if figures["points"] is not None:
        texts["extra_points"] = _signed(figures["points"] - half_up(figures["expected_points"], 1))
    if figures["judged_moves"]:
        texts["judged_moves"] = f"{figures['judged_moves']:,}"
    for name in _OF_THE_MOVES:
        if figures[name] is not None:
            expected = figure_text(name, figures[f"expected_{name}"])
            texts[name] = f"{figure_text(name, figures[name])} ({expected})"
    levels = _known(sides, "z_level")
    if levels:
        texts["level"] = f"{half_up(fmean(levels), 1):.1f}"
    return _results_row(event, sides, is_swept=True)._replace(**texts)


def _named_events(sides: Sequence[Side]) -> list[tuple[str, list[Side]]]:
    """Return the latest events by name, after one entry for all that there is no room for."""
    sides = [side | {"place": place} for place, side in enumerate(sides)]
    events = sorted(_events(sides), key=lambda event: event[0]["place"])
    named = [(event[0][EVENT_NAME] or NO_EVENT, event) for event in events]
    if len(named) <= _MOST_ROWS:
        return named
    earlier = events[: -_MOST_ROWS + 1]
    together = [side for event in earlier for side in event]
    return [(f"{len(earlier):,} earlier events", together), *named[len(earlier) :]]


def event_record(player: Player, swept: pa.Table, others: pa.Table) -> list[EventRow]:
    """Return a row for each swept event, their total, and the events that were not swept.

    The total has the verdict's own figures, so that no rounding can set it apart from them.
    """
    sides = swept.to_pylist()
    events = _named_events(sides)
    if len(events) == 1:
        rows = [_swept_row(events[0][0], sides, player)]
    else:
        rows = [_swept_row(name, event, _figures_of(event)) for name, event in events]
        rows.append(_swept_row("All swept games", sides, player))
    other_sides = others.sort_by("played_at").to_pylist()
    for name, event in _named_events(other_sides):
        rows.append(_results_row(name, event, is_swept=False))
    return rows
