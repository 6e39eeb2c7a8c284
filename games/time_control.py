"""Read the TimeControl tag, and sort controls into time classes."""

import math
import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from plyscore.games.control_letters import DAY
from plyscore.games.control_words import read_control_words

CORRESPONDENCE = "correspondence"
TIME_CLASSES = ("ultrabullet", "bullet", "blitz", "rapid", "classical", CORRESPONDENCE)
MOST_STAGES = 4

_NUMBER = r"\d{1,9}(?:\.\d{1,9})?"
# PGN writes a stage as "40/5400+30", and joins several with colons.
_PGN_STAGE = re.compile(
    rf"(?:(?P<moves>\d{{1,4}})/)?(?P<seconds>{_NUMBER})(?:\+(?P<increment>{_NUMBER}))?"
)
# chess.com's pages show a control as "15 | 10".
_WITH_A_BAR = re.compile(rf"(?P<minutes>{_NUMBER})(?:min|m)?\|(?P<increment>{_NUMBER})(?:sec|s)?")
# These bases and increments are common online, in seconds.
_USUAL_ONLINE = {(15, 0), (30, 0), (60, 0), (60, 1), (60, 2), (120, 0), (120, 1), (120, 2)}


class Stage(NamedTuple):
    """One period of a time control."""

    moves: int  # 0 means the rest of the game.
    seconds: float
    increment: float


Stages = tuple[Stage, ...]


class Control(NamedTuple):
    """A time control. It has no stages if it is unknown."""

    stages: Stages = ()
    states_units: bool = False  # This is false for bare numbers, which may have meant minutes.
    has_delay: bool = False


class Minutes(IntEnum):
    """How likely it is that a control's bare numbers are minutes, and not PGN's seconds."""

    NO = 0
    UNLIKELY = 1  # An example is 60+0, which is common online.
    POSSIBLE = 2  # An example is 25+5.
    LIKELY = 3  # Examples are 90+30 and 3+2.


class RatingLists(NamedTuple):
    """How a pool divides its games among its rating lists, which are its time classes.

    A game is in the first class whose seconds in `ends` exceed its time for so many `moves`.
    """

    moves: int
    ends: dict[str, float]

    def nearest(self, name: str) -> str:
        """Return the list on which this pool rates the games that others would call `name`."""
        if name == CORRESPONDENCE:
            return name
        place = TIME_CLASSES.index(name)
        return min(self.ends, key=lambda own: abs(TIME_CLASSES.index(own) - place))


# A class that ends here includes games of exactly ten minutes.
_OVER_TEN_MINUTES = math.nextafter(600, math.inf)
LICHESS_LISTS = RatingLists(
    40, {"ultrabullet": 30, "bullet": 180, "blitz": 480, "rapid": 1500, "classical": DAY}
)
CHESSCOM_LISTS = RatingLists(40, {"bullet": 180, "blitz": 600, "rapid": DAY})
# chess.com rated 10+0 as blitz until September 2020.
EARLIER_CHESSCOM_LISTS = RatingLists(40, CHESSCOM_LISTS.ends | {"blitz": _OVER_TEN_MINUTES})
FIDE_LISTS = RatingLists(60, {"blitz": _OVER_TEN_MINUTES, "rapid": 3600, "classical": DAY})


def duration(stages: Stages, moves: int = 40) -> float:
    """Return the seconds that each player has for the first so many moves."""
    seconds = moves * stages[0].increment
    earlier_moves = 0
    for stage in stages:
        if earlier_moves < moves:
            seconds += stage.seconds
        earlier_moves += stage.moves
    return seconds


def _pgn_stages(text: str) -> Stages:
    """Return the stages of a control in PGN's own form, or none if it is in another."""
    stages = []
    for part in text.split(":", MOST_STAGES):
        match = _PGN_STAGE.fullmatch(part)
        if not match:
            return ()
        moves = int(match["moves"] or 0)
        increment = float(match["increment"] or 0)
        stages.append(Stage(moves, float(match["seconds"]), increment))
    return tuple(stages)


def _written_control(text: str) -> Control:
    compact = re.sub(r"\s", "", text).lower()
    match = _WITH_A_BAR.fullmatch(compact)
    if match:
        stage = Stage(0, 60 * float(match["minutes"]), float(match["increment"]))
        return Control((stage,), states_units=True)
    stages = _pgn_stages(compact)
    if stages:
        return Control(stages)
    in_words, has_delay = read_control_words(text)
    stages = tuple(Stage(*fields) for fields in in_words)
    return Control(stages, states_units=True, has_delay=has_delay)


@lru_cache(maxsize=4096)
def read_control(text: str | None) -> Control:
    """Read a TimeControl tag. A control that gives under a second in all is unknown."""
    control = _written_control(text or "")
    stages = control.stages
    if not 0 < len(stages) <= MOST_STAGES:
        return Control()
    reaches_last_stage = all(stage.moves > 0 for stage in stages[:-1])
    if not reaches_last_stage or duration(stages) < 1:
        return Control()
    return control


def read_time_control(text: str | None) -> Stages:
    """Return the stages of a TimeControl tag. There are none if it is not understood."""
    return read_control(text).stages


def in_minutes(stages: Stages) -> Stages:
    """Return the stages that are meant if the times are minutes, as they are in "90+30"."""
    return tuple(stage._replace(seconds=60 * stage.seconds) for stage in stages)


def chance_of_minutes(control: Control) -> Minutes:
    """Judge from a control's numbers alone whether its writer meant minutes."""
    if control.states_units or not control.stages:
        return Minutes.NO
    moves, base, increment = control.stages[0]
    is_for_engines = increment % 1 > 0  # Only engines play with a fraction of a second.
    if base == 0 or is_for_engines:
        return Minutes.NO
    is_tiny = base <= 10  # An example is 3+2.
    is_short_for_increment = base <= 90 and increment >= 10  # An example is 90+30.
    is_short_for_moves = base <= 150 and moves >= 20  # An example is 40/120.
    if is_tiny or is_short_for_increment or is_short_for_moves:
        return Minutes.LIKELY
    if (base, increment) in _USUAL_ONLINE:
        return Minutes.UNLIKELY
    # Organisers choose a round number of minutes, and at most about two and a half hours. The
    # limit is higher with a long increment, as few would play 180+30 in seconds.
    is_round = base <= 25 or base % 5 == 0
    most_minutes = 180 if increment >= 30 else 150
    return Minutes.POSSIBLE if is_round and base <= most_minutes else Minutes.NO


def time_class(stages: Stages, lists: RatingLists = LICHESS_LISTS) -> str | None:
    """Return the name of a control's class, such as "blitz", or None if it has no stages."""
    if not stages:
        return None
    seconds = duration(stages, lists.moves)
    for name, end in lists.ends.items():
        if seconds < end:
            return name
    return CORRESPONDENCE
