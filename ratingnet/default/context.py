"""What the default network is told about a game as a whole: its time control, and how it ended."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import first_rows, mask_of, numbered, whole
from plyscore.games.controls import controls_of
from plyscore.games.jit import Array
from plyscore.games.time_control import (
    CORRESPONDENCE,
    TIME_CLASSES,
    Stages,
    read_time_control,
    time_class,
)
from plyscore.ratingnet.schema import LONGEST_BASE, LONGEST_INCREMENT, SHORTEST_CONTROL

USUAL_MOVES = 40  # A time control is measured by the time that it gives for this many moves.

# A game's `control` is the index of its prior. The first priors are for an unknown control and for
# each time class. The others are for common controls, each of which attracts different players.
_CLASSES = [None, *TIME_CLASSES]
_COMMON_CONTROLS: list[tuple[float, float]] = [
    (30, 0),
    (60, 0),
    (120, 0),
    (120, 1),
    (180, 0),
    (180, 2),
    (300, 0),
    (300, 3),
    (600, 0),
    (600, 5),
    (900, 10),
    (180, 1),
]
UNKNOWN_CONTROL = 0
CLASSES = len(_CLASSES)
CONTROLS = CLASSES + len(_COMMON_CONTROLS)


def _class_index(stages: Stages) -> int:
    """Return the index of a control's class by Lichess's rule, which every pool's priors use."""
    return _CLASSES.index(time_class(stages))


_CLASS_OF_COMMON_CONTROL = [
    _class_index(read_time_control(f"{base}+{increment}")) for base, increment in _COMMON_CONTROLS
]
CLASS_OF_CONTROL = np.array([*range(CLASSES), *_CLASS_OF_COMMON_CONTROL])

# A result's index is for one colour: unknown, a win, a draw or a loss.
_RESULTS_FOR_WHITE = pa.array([None, "1-0", "1/2-1/2", "0-1"], pa.string())
_RESULT_OF_THE_OPPONENT = np.array([0, 3, 2, 1], np.int64)
UNKNOWN_RESULT = 0
RESULTS = len(_RESULTS_FOR_WHITE)

# These are the causes of a game's end.
UNKNOWN_CAUSE = 0
_ON_TIME = 1
_OTHER_CAUSE = 2
CAUSES = 3
_TERMINATION_ON_TIME = r"^time\b|\bon time$|timeout"


def _control(stages: Stages, class_name: str | None) -> tuple[float, float, int]:
    """Return one time control's base and increment, and the index of its prior."""
    if not stages or class_name in (None, CORRESPONDENCE):
        return np.nan, np.nan, _CLASSES.index(class_name)
    _, base, increment = stages[0]
    if (base, increment) in _COMMON_CONTROLS:
        return base, increment, CLASSES + _COMMON_CONTROLS.index((base, increment))
    shortest_base = SHORTEST_CONTROL - USUAL_MOVES * increment
    base = min(max(base, shortest_base), LONGEST_BASE)
    return base, min(increment, LONGEST_INCREMENT), _class_index(stages)


def controls(games: pa.Table) -> dict[str, Array]:
    """Return each game's `base_increment` in seconds, and its `control`, the index of its prior.

    The seconds are clamped to the range of the training games.
    """
    time_controls = controls_of(games)
    classes = whole(games["time_class"])
    # Games with the same control and class form a group, and only its first game is worked out.
    groups = numbered(pa.array(time_controls.places), classes)
    of_groups = []
    for game in first_rows(groups):
        stages = time_controls.distinct[time_controls.places[game]].stages
        of_groups.append(_control(stages, classes[game].as_py()))
    of_games = np.array(of_groups).reshape(-1, 3)[groups]
    return {"base_increment": of_games[:, :2], "control": of_games[:, 2].astype(np.int64)}


def endings(games: pa.Table) -> dict[str, Array]:
    """Return each game's `results` for White and for Black, and the `cause` of its end."""
    for_white = pc.index_in(games["result"], _RESULTS_FOR_WHITE).to_numpy().astype(np.int64)
    for_black = _RESULT_OF_THE_OPPONENT[for_white]

    termination = games["termination"]
    on_time = pc.match_substring_regex(termination, _TERMINATION_ON_TIME, ignore_case=True)
    cause = np.where(mask_of(termination.is_valid()), _OTHER_CAUSE, UNKNOWN_CAUSE)
    cause[mask_of(on_time)] = _ON_TIME
    return {"results": np.stack([for_white, for_black], axis=1), "cause": cause}
