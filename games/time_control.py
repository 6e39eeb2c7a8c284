"""Read the TimeControl tag, and sort controls into time classes."""

import math
import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from plyscore.games.control_words import DAY, read_control_words

CORRESPONDENCE = "correspondence"
TIME_CLASSES = ("ultrabullet", "bullet", "blitz", "rapid", "classical", CORRESPONDENCE)
MOST_STAGES = 4

_NUMBER = r"(\d{1,9}(?:\.\d{1,9})?)"
_STAGE = re.compile(rf"(?:(\d{{1,4}})/)?{_NUMBER}(?:\+{_NUMBER})?")
_MINUTES_BAR_SECONDS = re.compile(rf"{_NUMBER}(?:min|m)?\|{_NUMBER}(?:sec|s)?")
_USUAL_ONLINE = {(15, 0), (30, 0), (60, 0), (60, 1), (60, 2), (120, 0), (120, 1), (120, 2)}


class Stage(NamedTuple):
    """One period of a time control."""

    moves: int  # 0 means the rest of the game
    seconds: float
    increment: float


Stages = tuple[Stage, ...]


class Control(NamedTuple):
    """A time control. It has no stages if it is unknown."""

    stages: Stages = ()
    states_units: bool = False
    has_delay: bool = False


class Minutes(IntEnum):
    """How likely it is that a control's bare numbers are minutes, and not PGN's seconds."""

    NO = 0
    UNLIKELY = 1  # such as 60+0, which is common online
    POSSIBLE = 2  # such as 25+5
    LIKELY = 3  # such as 90+30 or 3+2


class RatingLists(NamedTuple):
    """How a pool divides its games among its rating lists, which are its time classes.

    A class ends where the time for so many `moves` reaches its seconds in `ends`.
    """

    moves: int
    ends: dict[str, float]

    def nearest(self, name: str) -> str:
        """Return the list on which this pool rates the games that others would call `name`."""
        if name == CORRESPONDENCE:
            return name
        place = TIME_CLASSES.index(name)
        return min(self.ends, key=lambda own: abs(TIME_CLASSES.index(own) - place))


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


def _written_control(text: str) -> Control:
    compact = re.sub(r"\s", "", text).lower()
    if match := _MINUTES_BAR_SECONDS.fullmatch(compact):
        return Control((Stage(0, 60 * float(match[1]), float(match[2])),), states_units=True)
    matches = [_STAGE.fullmatch(stage) for stage in compact.split(":", MOST_STAGES)]
    if all(matches):
        return Control(
            tuple(Stage(int(m[1] or 0), float(m[2]), float(m[3] or 0)) for m in matches if m)
        )
    stages, has_delay = read_control_words(text)
    return Control(tuple(map(Stage._make, stages)), states_units=True, has_delay=has_delay)


@lru_cache(maxsize=4096)
def read_control(text: str | None) -> Control:
    """Read a TimeControl tag. A control that gives under a second in all is unknown."""
    control = _written_control(text or "")
    stages = control.stages
    well_formed = 0 < len(stages) <= MOST_STAGES and all(stage.moves for stage in stages[:-1])
    return control if well_formed and duration(stages) >= 1 else Control()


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
    if not base or increment % 1:  # only engines play with a fraction of a second
        return Minutes.NO
    if base <= 10 or (base <= 90 and increment >= 10) or (moves >= 20 and base <= 150):
        return Minutes.LIKELY
    if (base, increment) in _USUAL_ONLINE:
        return Minutes.UNLIKELY
    is_round = base <= 25 or base % 5 == 0
    return (
        Minutes.POSSIBLE if is_round and base <= (180 if increment >= 30 else 150) else Minutes.NO
    )


def time_class(stages: Stages, lists: RatingLists = LICHESS_LISTS) -> str | None:
    """Return the name of a control's class, such as "blitz", or None if it has no stages."""
    if not stages:
        return None
    seconds = duration(stages, lists.moves)
    return next((name for name, end in lists.ends.items() if seconds < end), CORRESPONDENCE)
