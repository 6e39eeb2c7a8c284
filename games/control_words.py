"""Read a time control that is written in words, such as "90 min for 40 moves + 30 sec per move".

Each word becomes one letter, so that one grammar serves every language:

    n40  a bare number        T5400  hours or minutes, in seconds     S30  seconds
    p    per, for             v      move                             r    the rest of the game
    i    increment            d      delay                            +    and, then
    f    from                 a      after                            x    player

A word that is not in the vocabulary makes the whole control unknown.
"""

import re
import unicodedata
from dataclasses import dataclass

DAY = 86400
_LONGEST_TEXT = 400
_LONGEST_INCREMENT = 180
_FEWEST_STAGE_MINUTES = 10  # American "40/2" means hours, so a small bare number is not trusted

_UNITS = {
    DAY: "day days tag tage tagen dia dias jour jours день дня днеи",
    3600: "h hr hrs hour hours std stunde stunden hora horas heure heures ч час часа часов",
    60: "' m mn min mins minute minutes minuten minuto minutos м мин минута минуты минут минуту",
    1: '" s sec secs second seconds sek sekunde sekunden seg segs segundo segundos seconde '
    "secondes с сек секунда секунды секунд секунду",
}
_WORDS = {
    "p": "/ per for in on at to until pro fur je bis por para en par pour на за до",
    "v": "move moves mv zug zuge zugen zuege jugada jugadas movimiento movimientos mov coup coups "
    "ход хода ходов ходу",
    "r": "g sd game rest remainder remaining end finish all ko partie ende restlichen resto "
    "partida final finalizar terminar reste fin finir партию партии конца окончания остаток",
    "i": "inc incr increment increments bonus added additional extra inkrement zuschlag "
    "zeitzuschlag zeitgutschrift incremento adicionales ajout добавление добавлением добавления",
    "d": "d delay bronstein verzogerung retardo demora delai задержка задержкои",
    "+": "+ , ; : & and then plus with followed und dann danach mit y con mas luego et puis avec "
    "и затем плюс",
    "f": "from starting beginning ab desde partir depuis с со начиная",
    "a": "after nach despues tras apres после",
    "x": "player side spieler jugador joueur игроку участнику",
    "": ". ( ) - the a an of by each every first next whole entire st th time fischer blitz rapid "
    "classical standard der die den dem das des zum ersten nachsten jeden de del el la las los "
    "cada toda primera primeras primeros le les du chaque toute premier premiers er каждыи "
    "каждому всю первого первые го",
}
_SECONDS_IN = {word: seconds for seconds, words in _UNITS.items() for word in words.split()}
_LETTER_OF = {word: letter for letter, words in _WORDS.items() for word in words.split()}
_QUOTES = str.maketrans("\u2019\u2018\u2032\u00b4`\u201d\u201c\u2033", "'''''\"\"\"")
_TOKEN = re.compile(r"[0-9]{1,6}(?:\.[0-9]{1,3})?(?![0-9])|[^\W\d_]+|\S")

_X = r"[0-9.]+"
_N = r"[1-9][0-9]{0,2}(?![0-9.])"
_FROM = rf"\+?(?P<since>[fa])[fp+]*(?:vn(?P<move>{_N})|n(?P<nth>{_N})v|v)"
_PER_MOVE = r"p?v(?!n)"
# The clauses of a control, in the order in which they are tried.
_CLAUSES = {
    "delay": rf"\+*(?:dp?[nS](?P<time>{_X})|[nS](?P<time2>{_X})d+)(?:{_PER_MOVE})?",
    "increment": rf"\+*(?P<said>i\+?)?(?P<unit>[nST])(?P<time>{_X})(?P<each>i?(?:{_PER_MOVE})?i?)"
    rf"(?:pn(?P<moves>{_N})v)?(?:{_FROM})?",
    "added": rf"\+*i?T(?P<time>{_X})i?(?:p?r+)?{_FROM}",
    "counted": rf"\+*[TS](?P<time>{_X})(?:pv?n(?P<moves>{_N})v?|n(?P<moves2>{_N})v)",
    "counted first": rf"\+*p?n(?P<moves>{_N})(?:v[p+]?|p)(?P<unit>[nST])(?P<time>{_X})",
    "last": rf"\+*[TS](?P<time>{_X})(?:p*r+v?)*",
    "last first": rf"\+*p?r+v?p?(?P<unit>[nT])(?P<time>{_X})",
}


@dataclass
class _Period:
    moves: int
    seconds: float
    increment: float | None = None


def _letters(text: str) -> str | None:
    """Return the control as the letters of the grammar, or None if a word is unknown."""
    text = unicodedata.normalize("NFKD", text.lower().translate(_QUOTES).replace("''", '"'))
    text = "".join(letter for letter in text if not unicodedata.combining(letter))
    text = re.sub(r"\b(?:d|l|jusqu)'", "", text)  # French elision, not minutes
    text = re.sub(r"(?<=\d),(?=\d\d? ?(?:h|st|ч))", ".", text)
    text = re.sub(r"\bс (?=добав|задерж)", "+", text)  # here the word means "with", not "from"
    text = re.sub(r"(?<=\d)-(?=[^\W\d])", " ", text)
    text = re.sub(r"\bmove one\b|(?<=from )the (?:start|beginning)\b", "move 1", text)
    letters, number = "", None
    for token in _TOKEN.findall(text):
        if number is not None and token in _SECONDS_IN:
            unit = _SECONDS_IN[token]
            letters += {1: "S", 3600: "H"}.get(unit, "T") + f"{float(number) * unit:.12g}"
            number = None
            continue
        letters += "" if number is None else f"n{number}"
        number = token if "0" <= token[0] <= "9" else None
        if number is None:
            if token not in _LETTER_OF:
                return None
            letters += _LETTER_OF[token]
    letters += "" if number is None else f"n{number}"
    letters = re.sub(rf"H({_X})(?:T({_X})|n([0-5]\d)(?![0-9.v]))?", _join_hours, letters)
    return re.sub("p?x", "", letters).strip("+")


def _join_hours(match: re.Match[str]) -> str:
    return f"T{float(match[1]) + float(match[2] or 0) + 60 * float(match[3] or 0):.12g}"


class _Reading:
    """The stages that the clauses read so far describe."""

    def __init__(self) -> None:
        self.periods: list[_Period] = []
        self.has_delay = False

    def take(self, kind: str, match: re.Match[str]) -> bool:
        """Apply one clause, and return whether it fits the stages before it."""
        found = {name.rstrip("2"): text for name, text in match.groupdict().items() if text}
        time, moves = float(found["time"]), int(found.get("moves", 0))
        first_move = int(found.get("move") or found.get("nth") or 1) + (found.get("since") == "a")
        is_bare = found.get("unit") == "n"
        if kind == "delay":
            self.has_delay |= time > 0
            return bool(self.periods)
        if kind == "increment":
            is_marked = "said" in found or "each" in found
            return self._is_increment(match, time, is_marked) and self._add_increment(
                time, moves, first_move if "since" in found else None
            )
        if kind == "added":
            return self._end_last_period(first_move - self._starts()[-1]) and self._add(0, time)
        if is_bare and moves and time < _FEWEST_STAGE_MINUTES:
            return False
        return self._add(moves, 60 * time if is_bare else time)

    def _starts(self) -> list[int]:
        """Return the number of the first move of each stage."""
        counts = [period.moves for period in self.periods]
        return [1 + sum(counts[:index]) for index in range(max(len(counts), 1))]

    def _add(self, moves: int, seconds: float) -> bool:
        if self.periods and not self.periods[-1].moves:
            return False
        self.periods.append(_Period(moves, seconds))
        return True

    def _end_last_period(self, moves: int) -> bool:
        if not self.periods or moves < 1 or self.periods[-1].moves not in (0, moves):
            return False
        self.periods[-1].moves = moves
        return True

    def _is_increment(self, match: re.Match[str], time: float, is_marked: bool) -> bool:
        if not self.periods or time > _LONGEST_INCREMENT:
            return False
        if match["unit"] == "T":
            return "v" in match["each"]
        if match["unit"] == "n" and self.periods[-1].moves:
            return is_marked and not match["each"].startswith("v")  # it may be the next stage
        return is_marked or match[0].startswith("+")  # "2 min 30 sec" may be one length of time

    def _add_increment(self, seconds: float, moves: int, first_move: int | None) -> bool:
        starts = self._starts()
        if self.periods[-1].increment is not None or first_move not in (None, *starts):
            return False
        if moves and not self._end_last_period(moves):
            return False
        for period, start in zip(self.periods, starts, strict=True):
            if period.increment is None:
                period.increment = seconds if start >= (first_move or 1) else 0
        return True


def read_control_words(text: str) -> tuple[list[tuple[int, float, float]], bool]:
    """Return each stage's moves, seconds and increment, and whether the clock has a delay.

    There are no stages unless every word of the text is understood.
    """
    letters = _letters(text) if len(text) <= _LONGEST_TEXT else None
    if not letters:
        return [], False
    daily = re.fullmatch(rf"T({_X})(?:p?v)?", letters)
    if daily and float(daily[1]) >= DAY:
        return [(1, float(daily[1]), 0)], False
    reading = _Reading()
    while letters:
        for kind, clause in _CLAUSES.items():
            if (match := re.match(clause, letters)) and reading.take(kind, match):
                letters = letters[match.end() :]
                break
        else:
            return [], False
    stages, increment = [], 0.0
    for period in reading.periods:
        increment = increment if period.increment is None else period.increment
        stages.append((period.moves, period.seconds, increment))
    return stages, reading.has_delay
