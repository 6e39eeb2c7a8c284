"""The TimeControl tag and the time classes."""

import re
from functools import lru_cache
from typing import NamedTuple

CORRESPONDENCE = "correspondence"
# Each class, with the base + 40 x increment at which the next one begins.
_CLASS_ENDS = {"ultrabullet": 30, "bullet": 180, "blitz": 480, "rapid": 1500, "classical": 86400}
TIME_CLASSES = (*_CLASS_ENDS, CORRESPONDENCE)
MOST_STAGES = 4

_NUMBER = r"(\d{1,9}(?:\.\d{1,9})?)"
_STAGE = re.compile(rf"(?:(\d{{1,4}})/)?{_NUMBER}(?:\+{_NUMBER})?")
_WITH_UNITS = re.compile(
    rf"(?:g/{_NUMBER}|{_NUMBER}(?:min(?:ute)?s?\.?|m|['\u2019\u2032]|(?=\|)))"
    rf"(?:[+|]{_NUMBER}(?:sec(?:ond)?s?\.?|s|''|[\"\u201d\u2033])?)?"
)
_DAYS = re.compile(r"(\d{1,3})days?(?:permove)?")


class Stage(NamedTuple):
    moves: int  # 0 for the rest of the game
    seconds: float
    increment: float


Stages = tuple[Stage, ...]


@lru_cache(maxsize=4096)
def read_time_control(text: str | None) -> Stages:
    """The stages of a control. There are none if the text is not understood."""
    text = re.sub(r"\s", "", text or "").lower()
    if match := _WITH_UNITS.fullmatch(text):
        return (Stage(0, 60 * float(match[1] or match[2]), float(match[3] or 0)),)
    if match := _DAYS.fullmatch(text):
        return (Stage(1, 86400 * int(match[1]), 0),)
    matches = [_STAGE.fullmatch(stage) for stage in text.split(":", MOST_STAGES - 1)]
    stages = tuple(Stage(int(m[1] or 0), float(m[2]), float(m[3] or 0)) for m in matches if m)
    well_formed = len(stages) == len(matches) and all(stage.moves for stage in stages[:-1])
    return stages if well_formed and stages[0].seconds + stages[0].increment else ()


def in_minutes(stages: Stages) -> Stages:
    """The control if its writer meant minutes, as people do with "90+30"."""
    return tuple(stage._replace(seconds=60 * stage.seconds) for stage in stages)


def may_be_minutes(stages: Stages) -> bool:
    """Whether a control is common in minutes and nearly unheard of in the standard's seconds."""
    if not stages or not stages[0].seconds or stages[0].increment % 1:
        return False
    moves, seconds, increment = stages[0]
    return seconds <= 10 or (seconds <= 90 and increment >= 10) or (moves >= 20 and seconds <= 150)


def time_class(stages: Stages) -> str | None:
    if not stages:
        return None
    duration = stages[0].seconds + 40 * stages[0].increment
    return next((name for name, end in _CLASS_ENDS.items() if duration < end), CORRESPONDENCE)
