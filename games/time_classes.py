"""Find each game's time class, which names the rating list of its pool that it counts for."""

import re
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import map_distinct, mask_of, milliseconds, whole
from plyscore.games.control_letters import without_accents
from plyscore.games.controls import Controls
from plyscore.games.jit import Array
from plyscore.games.pgn.tags import Tags
from plyscore.games.time_control import (
    CHESSCOM_LISTS,
    CORRESPONDENCE,
    EARLIER_CHESSCOM_LISTS,
    FIDE_LISTS,
    LICHESS_LISTS,
    TIME_CLASSES,
    RatingLists,
    time_class,
)
from plyscore.games.venue import Venues

# chess.com changed its lists on this day.
_CHESSCOM_CHANGE = np.datetime64("2020-09-10", "ms").astype(float)
# The first of these comes from a JSON record, and the others from a table's columns.
_CLASS_TAGS = ("TimeClass", "time_class", "perf", "speed")
_SERVERS_NAMES = {name: name for name in TIME_CLASSES} | {
    "daily": CORRESPONDENCE,
    "lightning": "bullet",
    "standard": "classical",
}
_SERVERS_EVENTS = [
    # Lichess writes "Rated Blitz game". Its "Standard" is the variant, and not a class.
    re.compile(r"(?:rated|casual) (?!standard)(?P<name>\w+) (?:game|tournament)\b"),
    # Lichess also writes "Blitz simul", followed by a link.
    re.compile(r"(?P<name>\w+) (?:swiss|simul) https?:"),
    # FICS writes "FICS rated standard game".
    re.compile(r"f?ics (?:un)?rated (?P<name>\w+) (?:game|match)\b"),
]
# These are matched without accents. "Semi" makes a word for blitz into one for rapid, and the
# Spanish and Portuguese plural "rapidas" means blitz.
_EVENT_WORDS = {
    "bullet": r"bullet(?!in)|\bпуля",
    "blitz": r"blitz|relampago|\blampo|\brapidas\b|snelscha|\blyn(sjakk|skak)|blixt|b[lł]yskaw"
    r"|bleskov|brzopotez|villam(sakk|verseny)|titled tue|speed chess|armageddon|блиц|бліц",
    "rapid": r"semi[- ]?(lampo|r?rapid\w*)|(?<![a-z])rapid(?!s\b| city)|schnell|quick-?play"
    r"|\bactivo\b|hurtig|snabb|szybk|ubrzan|рапид|рапід|быстр",
    "classical": r"\bclassical\b",
    CORRESPONDENCE: r"\bcorr\b|correspond|fernschach|\biccf\b",
}
# The group that matches is named after the class.
_EVENT_WORD = re.compile("|".join(f"(?P<{name}>{words})" for name, words in _EVENT_WORDS.items()))
# ChessBase adds "(blitz)", "(rapid)" or "(corr)" to these unless the event was classical.
_CLASSICAL_EVENT_TYPE = r"^(team-?)?(swiss|tourn|match|k\.o\.|schev)?$"
# The longest first clocks of FIDE's usual blitz and rapid controls, which are 10+0 and 30+0.
_LONGEST_BLITZ_CLOCK = 600
_LONGEST_RAPID_CLOCK = 1800


def _class_of_name(name: str) -> str | None:
    return _SERVERS_NAMES.get(name.lower())


@lru_cache(maxsize=8192)
def _class_of_servers_event(event: str) -> str | None:
    for pattern in _SERVERS_EVENTS:
        match = pattern.match(event.lower())
        if match:
            return _class_of_name(match["name"])
    return None


@lru_cache(maxsize=8192)
def _class_of_event_words(event: str) -> str | None:
    """Return the class that an event's name mentions last, as in "Rapid & Blitz | Rapid Open"."""
    plain = without_accents(event.lower())
    mentioned = [match.lastgroup for match in _EVENT_WORD.finditer(plain)]
    return mentioned[-1] if mentioned else None


def _where(games: Array, name: str) -> pa.Array:
    """Return a column with this class for the games of a mask, and null for the others."""
    return pc.if_else(games, name, pa.scalar(None, pa.string()))


def _said_by_server(tags: Tags, venues: Venues) -> pa.Array:
    by_tags = [map_distinct(tags[name], _class_of_name, pa.string()) for name in _CLASS_TAGS]
    by_event = map_distinct(tags["Event"], _class_of_servers_event, pa.string())
    return pc.coalesce(*by_tags, by_event, _where(venues.daily, CORRESPONDENCE))


def _said_by_event(tags: Tags) -> pa.Array:
    names = ("EventType", "Event", "StudyName", "BroadcastName")
    by_tags = [map_distinct(tags[name], _class_of_event_words, pa.string()) for name in names]
    return pc.coalesce(*by_tags)


def _by_formula(controls: Controls, lists: RatingLists) -> pa.Array:
    classes = [time_class(control.stages, lists) for control in controls.distinct]
    return pa.array(classes, pa.string()).take(controls.places)


def _by_control(controls: Controls, venues: Venues, played_at: pa.Array) -> pa.Array:
    """Return each control's class by the formula of its game's pool, or else by Lichess's."""
    is_early = milliseconds(played_at) < _CHESSCOM_CHANGE
    classes = _by_formula(controls, LICHESS_LISTS)
    for games, lists in (
        (venues.chesscom & ~is_early, CHESSCOM_LISTS),
        (venues.chesscom & is_early, EARLIER_CHESSCOM_LISTS),
        (venues.fide, FIDE_LISTS),
    ):
        if games.any():
            classes = pc.if_else(games, _by_formula(controls, lists), classes)
    return classes


def _without_control(tags: Tags, venues: Venues, first_clocks: Array) -> pa.Array:
    """Return the classes of games whose control is missing or not understood.

    The first of these rules that applies to a game gives its class.
    """
    is_untimed = mask_of(pc.equal(tags["TimeControl"], "-")) & venues.lichess
    return pc.coalesce(
        _where(is_untimed, CORRESPONDENCE),
        _said_by_event(tags),
        _where(venues.fide & (first_clocks <= _LONGEST_BLITZ_CLOCK), "blitz"),
        _where(venues.fide & (first_clocks <= _LONGEST_RAPID_CLOCK), "rapid"),
        _where(venues.fide | tags.matches(_CLASSICAL_EVENT_TYPE, "EventType"), "classical"),
    )


def _on_lists(classes: pa.Array, games: Array, lists: RatingLists) -> pa.Array:
    """Return the classes, with those of some games moved to the nearest of these lists."""
    if not games.any():
        return classes
    nearest = map_distinct(classes, lists.nearest, pa.string())
    return pc.if_else(games, nearest, classes)


def time_classes(
    tags: Tags, venues: Venues, played_at: pa.Array, first_clocks: Array, controls: Controls
) -> pa.Array:
    """Return each game's class: the server's word, or its pool's formula, or the event's name.

    `controls` come from `Controls.settled`. A game whose control proved ambiguous gets no guess.
    """
    classes = pc.coalesce(_said_by_server(tags, venues), _by_control(controls, venues, played_at))
    if classes.null_count:
        has_control = Controls.as_written(tags["TimeControl"]).known
        guesses = pc.if_else(has_control, None, _without_control(tags, venues, first_clocks))
        classes = pc.coalesce(classes, guesses)
    classes = _on_lists(classes, venues.chesscom, CHESSCOM_LISTS)
    return _on_lists(classes, venues.fide, FIDE_LISTS)


def with_board_guesses(games: pa.Table, at_a_board: Array) -> pa.Array:
    """Return the games' classes, with a guess for each game at a board that has none.

    The guess goes by the event's name, or else reads the control as minutes, or else is classical.
    """
    classes = whole(games["time_class"])
    unknown = at_a_board & mask_of(classes.is_null())
    if not unknown.any():
        return classes
    tags = Tags.from_map(games["tags"])
    in_minutes = Controls.as_written(tags["TimeControl"]).in_minutes(unknown)
    guesses = pc.coalesce(_said_by_event(tags), _by_formula(in_minutes, FIDE_LISTS), "classical")
    classes = pc.if_else(unknown, guesses, classes)
    return _on_lists(classes, unknown, FIDE_LISTS)
