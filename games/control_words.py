"""Read a time control that is written in words, such as "90 min for 40 moves + 30 sec per move".

The words are first translated into letters, which `control_letters` explains. The letters are then
read from left to right as a series of clauses, each of which adds a stage, an increment or a delay.
A word or a clause that is not understood makes the whole control unknown.
"""

import re
from dataclasses import dataclass

from plyscore.games.control_letters import DAY, as_letters

_LONGEST_TEXT = 400
_LONGEST_INCREMENT = 180
_FEWEST_STAGE_MINUTES = 10  # American "40/2" means hours, so a small bare number is not trusted.

Clause = dict[str, str]  # The named groups of a clause's pattern that matched some letters.


@dataclass
class _Stage:
    moves: int  # 0 means the rest of the game.
    seconds: float
    increment: float | None = None  # None means that no clause has given one yet.


def _first_move(clause: Clause) -> int | None:
    """Return the move from which a clause applies, or None if it does not say."""
    if "from_or_after" not in clause:
        return None
    move = int(clause.get("move") or clause.get("nth_move") or 1)
    return move + 1 if clause["from_or_after"] == "a" else move


class _Reading:
    """The control that the clauses read so far describe.

    Each `add_` method applies a clause, or returns False if it does not fit the stages before it.
    """

    def __init__(self) -> None:
        self._stages: list[_Stage] = []
        self.has_delay = False

    def stages(self) -> list[tuple[int, float, float]]:
        """Return each stage's moves, seconds and increment. An increment lasts until the next."""
        stages = []
        increment = 0.0
        for stage in self._stages:
            if stage.increment is not None:
                increment = stage.increment
            stages.append((stage.moves, stage.seconds, increment))
        return stages

    def add_delay(self, clause: Clause) -> bool:
        if float(clause["time"]) > 0:
            self.has_delay = True
        return bool(self._stages)

    def add_stage(self, clause: Clause) -> bool:
        if self._stages and not self._stages[-1].moves:
            return False  # The stage before this one lasts to the end of the game.
        moves = int(clause.get("moves", 0))
        seconds = float(clause["time"])
        if clause["unit"] == "n":
            minutes = float(clause["time"])
            if moves and minutes < _FEWEST_STAGE_MINUTES:
                return False
            seconds = 60 * minutes
        self._stages.append(_Stage(moves, seconds))
        return True

    def add_stage_from_move(self, clause: Clause) -> bool:
        """Add a stage that says where it starts, and so where the stage before it ends."""
        first_move = _first_move(clause)
        if not self._stages or first_move is None:
            return False
        if not self._end_last_stage(moves=first_move - self._first_moves()[-1]):
            return False
        return self.add_stage(clause)

    def add_increment(self, clause: Clause) -> bool:
        """Give an increment to the stages that have none, from the move that the clause names."""
        if not self._stages or self._stages[-1].increment is not None:
            return False
        if not self._means_an_increment(clause):
            return False
        first_move = _first_move(clause) or 1
        first_moves = self._first_moves()
        if first_move not in first_moves:
            return False  # An increment can begin only where a stage does.
        # In "90 min + 30 sec for 40 moves", the count of moves belongs to the stage.
        if "moves" in clause and not self._end_last_stage(int(clause["moves"])):
            return False
        for stage, start in zip(self._stages, first_moves, strict=True):
            if stage.increment is None:
                stage.increment = float(clause["time"]) if start >= first_move else 0
        return True

    def _means_an_increment(self, clause: Clause) -> bool:
        """Return whether a time is surely an increment, and not more time or the next stage."""
        if float(clause["time"]) > _LONGEST_INCREMENT:
            return False
        label_after = clause.get("label_after", "")
        is_labelled = "label_before" in clause or bool(label_after)
        if clause["unit"] == "T":
            return "v" in label_after  # Minutes are an increment only if they are "per move".
        if clause["unit"] == "n" and self._stages[-1].moves:
            # Another stage must follow, so this may be its "+ 30" minutes or its "20 moves".
            return is_labelled and not label_after.startswith("v")
        # With neither a label nor a plus, "2 min 30 sec" may be one length of time.
        return is_labelled or "plus" in clause

    def _first_moves(self) -> list[int]:
        """Return the number of the first move of each stage."""
        first_moves = []
        move = 1
        for stage in self._stages:
            first_moves.append(move)
            move += stage.moves
        return first_moves

    def _end_last_stage(self, moves: int) -> bool:
        """Let the last stage have so many moves, or return False if it has another count."""
        last = self._stages[-1]
        if moves < 1 or last.moves not in (0, moves):
            return False
        last.moves = moves
        return True


_PLUS = r"(?P<plus>\+*)"  # Any clause may start with "and" or "then".
_TIME = r"(?P<time>[0-9.]+)"
_COUNT = r"[1-9][0-9]{0,2}(?![0-9.])"
_MOVES = rf"n(?P<moves>{_COUNT})"
_PER_MOVE = r"p?v(?!n)"  # A number after "move" would make it "move 41".
# This is "from move 41", "after 40 moves" or "from the first move".
_FROM_MOVE = rf"\+?(?P<from_or_after>[fa])[fp+]*(?:vn(?P<move>{_COUNT})|n(?P<nth_move>{_COUNT})v|v)"
_INCREMENT = (
    rf"(?P<label_before>i\+?)?(?P<unit>[nST]){_TIME}(?P<label_after>i?(?:{_PER_MOVE})?i?)"
    rf"(?:p{_MOVES}v)?(?:{_FROM_MOVE})?"
)
# These are the clauses, in the order in which they are tried. Each has an example above it.
_CLAUSES = [
    # "delay 5 sec"
    (rf"dp?[nS]{_TIME}(?:{_PER_MOVE})?", _Reading.add_delay),
    # "5 sec delay"
    (rf"[nS]{_TIME}d+(?:{_PER_MOVE})?", _Reading.add_delay),
    # "increment 30 sec per move from move 1"
    (_INCREMENT, _Reading.add_increment),
    # "30 min after move 40"
    (rf"i?(?P<unit>T){_TIME}i?(?:p?r+)?{_FROM_MOVE}", _Reading.add_stage_from_move),
    # "90 min for 40 moves"
    (rf"(?P<unit>[TS]){_TIME}pv?{_MOVES}v?", _Reading.add_stage),
    # "90 min 40 moves"
    (rf"(?P<unit>[TS]){_TIME}{_MOVES}v", _Reading.add_stage),
    # "40 moves in 90 min", or "40/90"
    (rf"p?{_MOVES}(?:v[p+]?|p)(?P<unit>[nST]){_TIME}", _Reading.add_stage),
    # "30 min for the rest of the game", or just "30 min"
    (rf"(?P<unit>[TS]){_TIME}(?:p*r+v?)*", _Reading.add_stage),
    # "all moves in 30 min", or "G/30"
    (rf"p?r+v?p?(?P<unit>[nT]){_TIME}", _Reading.add_stage),
]


def _read_first_clause(letters: str, reading: _Reading) -> str | None:
    """Add the first clause to the reading. Return the letters after it, or None if none fits."""
    for pattern, add in _CLAUSES:
        match = re.match(_PLUS + pattern, letters)
        if match:
            clause = {name: text for name, text in match.groupdict().items() if text}
            if add(reading, clause):
                return letters[match.end() :]
    return None


def read_control_words(text: str) -> tuple[list[tuple[int, float, float]], bool]:
    """Return each stage's moves, seconds and increment, and whether the clock has a delay.

    There are no stages unless every word of the text is understood.
    """
    letters = as_letters(text) if len(text) <= _LONGEST_TEXT else None
    if not letters:
        return [], False
    # "3 days" and "3 days per move" are both a stage of one move, which repeats.
    lone_time = re.fullmatch(rf"T{_TIME}(?:p?v)?", letters)
    if lone_time and float(lone_time["time"]) >= DAY:
        return [(1, float(lone_time["time"]), 0)], False
    reading = _Reading()
    while letters:
        letters = _read_first_clause(letters, reading)
        if letters is None:
            return [], False
    return reading.stages(), reading.has_delay
