"""The time control of each game, its clocks, and how it ended."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.replay import Replay
from plyscore.games.columns import mask_of, numbered, per_ply, whole
from plyscore.games.controls import controls_of
from plyscore.games.jit import Array, inline_kernel, kernel
from plyscore.games.time_control import (
    CORRESPONDENCE,
    TIME_CLASSES,
    Stages,
    read_time_control,
    time_class,
)
from plyscore.ratingnet.schema import (
    LONGEST_BASE,
    LONGEST_CLOCK,
    LONGEST_INCREMENT,
    LONGEST_MOVE,
    SHORTEST_CONTROL,
)

# Each of these attracts different players, so it has its own prior. Others use their time class's.
_COMMON_CONTROLS: list[tuple[float, float]] = [(30, 0), (60, 0), (120, 0), (120, 1), (180, 0)]
_COMMON_CONTROLS += [(180, 2), (300, 0), (300, 3), (600, 0), (600, 5), (900, 10), (180, 1)]
UNKNOWN_CONTROL = 0
_CLASSES = [None, *TIME_CLASSES]
CLASS_OF_CONTROL = np.array(
    [*range(len(_CLASSES))]
    + [_CLASSES.index(time_class(read_time_control(f"{b}+{i}"))) for b, i in _COMMON_CONTROLS]
)
CONTROLS = len(CLASS_OF_CONTROL)

_RESULTS = pa.array([None, "1-0", "1/2-1/2", "0-1"], pa.string())
RESULTS = len(_RESULTS)
UNKNOWN_CAUSE, _ON_TIME, _OTHER_CAUSE, CAUSES = range(4)
_MOST_OVERSPENDING = (
    4  # times what the control allows, as an opponent or a later stage can add time
)


def _control(stages: Stages, speed: str | None) -> tuple[float, float, int]:
    if not stages or speed in (None, CORRESPONDENCE):
        return np.nan, np.nan, _CLASSES.index(speed)
    _, base, increment = stages[0]
    if (base, increment) in _COMMON_CONTROLS:
        return base, increment, len(_CLASSES) + _COMMON_CONTROLS.index((base, increment))
    base = min(max(base, SHORTEST_CONTROL - 40 * increment), LONGEST_BASE)
    # The network learned its priors by Lichess's classes of the controls, in every pool.
    return base, min(increment, LONGEST_INCREMENT), _CLASSES.index(time_class(stages))


def controls(games: pa.Table) -> dict[str, Array]:
    """Return each game's `base_increment` in seconds, and its `control`, the index of its prior.

    The seconds are clamped to the range of the training games.
    """
    meant = controls_of(games)
    classes = whole(games["time_class"])
    kinds = numbered(pa.array(meant.places), classes)
    rows = [
        _control(meant.distinct[meant.places[game]].stages, classes[game].as_py())
        for game in np.unique(kinds, return_index=True)[1]
    ]
    table = np.array(rows).reshape(-1, 3)[kinds]
    return {"base_increment": table[:, :2], "control": table[:, 2].astype(np.int64)}


def endings(games: pa.Table) -> dict[str, Array]:
    """Return each game's result, and whether it ended on time."""
    termination = games["termination"]
    on_time = pc.match_substring_regex(termination, r"^time\b|\bon time$|timeout", ignore_case=True)
    cause = np.where(mask_of(termination.is_valid()), _OTHER_CAUSE, UNKNOWN_CAUSE)
    result = pc.index_in(games["result"], _RESULTS).to_numpy().astype(np.int64)
    return {
        "results": np.stack([result, -result % RESULTS], 1),  # as each colour sees it
        "cause": np.where(mask_of(on_time), _ON_TIME, cause),
    }


@inline_kernel
def _clipped(seconds: float, most: float) -> float:
    return np.minimum(np.maximum(seconds, 0.0), most)


@kernel
def _write_side(clocks: Array, spent: Array, base: float, increment: float, out: Array) -> None:
    """Write one side's seconds. Once it has spent far more than its control allows, they are NaN.

    No training game has such times. Cutting them down instead would make the player look fast.
    """
    total = previous_rounding = 0.0
    for move in range(len(clocks)):
        left = np.floor(clocks[move] + 0.5)
        rounding = 0.0 if np.isnan(left) else left - clocks[move]
        seconds = _clipped(np.floor(spent[move] + previous_rounding - rounding + 0.5), LONGEST_MOVE)
        total, previous_rounding = total + (0.0 if np.isnan(seconds) else seconds), rounding
        is_overspent = total > _MOST_OVERSPENDING * (base + increment * (move + 1))
        out[move, 0] = _clipped(left, LONGEST_CLOCK)
        out[move, 1] = np.nan if is_overspent else seconds


@kernel
def _write_seconds(
    clocks: Array, spent: Array, offsets: Array, controls: Array, out: Array
) -> None:
    for game in range(len(controls)):
        for first in range(offsets[game], offsets[game] + 2):
            own = slice(first, offsets[game + 1], 2)
            _write_side(clocks[own], spent[own], controls[game, 0], controls[game, 1], out[own])


def whole_seconds(games: pa.Table, replay: Replay, base_increment: Array) -> Array:
    """Return the seconds left and spent at each ply, within the range of the training games.

    They are rounded as in Lichess's PGN, since the network was trained on that and a time of 0
    seconds matters much to it.
    """
    clocks, spent = (per_ply(games[name], replay.plies) for name in ("clocks", "move_times"))
    out = np.empty((len(clocks), 2), np.float32)
    _write_seconds(clocks, spent, replay.offsets, np.ascontiguousarray(base_increment), out)
    return out
