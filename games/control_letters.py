"""Translate a time control that is written in words into a string of letters.

Each word becomes one letter, so that one grammar in `control_words` serves every language:

    n40  a bare number        T5400  hours or minutes, in seconds     S30  seconds
    p    per, for             v      move                             r    the rest of the game
    i    increment            d      delay                            +    and, then
    f    from                 a      after

So "90 min for 40 moves + 30 sec per move" becomes "T5400pn40v+S30pv". Two more letters are used
only on the way: H for hours, and x for "player".
"""

import re
import unicodedata
from itertools import pairwise

DAY = 86400
_HOUR = 3600
_MINUTE = 60
_SECOND = 1

# All these words are written without their accents.
_UNITS = {
    DAY: "day days tag tage tagen dia dias jour jours день дня днеи",
    _HOUR: "h hr hrs hour hours std stunde stunden hora horas heure heures ч час часа часов",
    _MINUTE: "' m mn min mins minute minutes minuten minuto minutos "
    "м мин минута минуты минут минуту",
    _SECOND: '" s sec secs second seconds sek sekunde sekunden seg segs segundo segundos seconde '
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
    # These words add nothing, and so become no letter.
    "": ". ( ) - the a an of by each every first next whole entire st th time fischer blitz rapid "
    "classical standard der die den dem das des zum ersten nachsten jeden de del el la las los "
    "cada toda primera primeras primeros le les du chaque toute premier premiers er каждыи "
    "каждому всю первого первые го",
}
_SECONDS_IN = {word: seconds for seconds, words in _UNITS.items() for word in words.split()}
_LETTER_OF = {word: letter for letter, words in _WORDS.items() for word in words.split()}
_LETTER_OF_UNIT = {DAY: "T", _HOUR: "H", _MINUTE: "T", _SECOND: "S"}

# Word processors put curly quotes and primes in place of ' for minutes and " for seconds.
_PLAIN_QUOTES = str.maketrans("\u2019\u2018\u2032\u00b4`\u201d\u201c\u2033", "'''''\"\"\"")
# These rewrite what could not be read one word at a time. They are applied in order.
_REWRITES = [
    (r"\b(?:d|l|jusqu)'", ""),  # The apostrophe of a French elision does not mean minutes.
    (r"(?<=\d),(?=\d\d? ?(?:h|st|ч))", "."),  # "1,5 Std." has a decimal comma.
    (r"\bс (?=добав|задерж)", "+"),  # Here the Russian word means "with", and not "from".
    (r"(?<=\d)-(?=[^\W\d])", " "),  # This is the hyphen in "a 10-second increment".
    (r"\b\d:\d\d\b", "?"),  # "G/1:30" may have hours or minutes, so it is made unreadable.
    (r"\bmove one\b|(?<=from )the (?:start|beginning)\b", "move 1"),
]
# A token is a number, a word, or any other single character but a space.
_TOKEN = re.compile(r"[0-9]{1,6}(?:\.[0-9]{1,3})?(?![0-9])|[^\W\d_]+|\S")
# Hours may be followed by minutes, with their unit as in "1 hour 45 minutes" or bare as in "1h30".
_HOURS_AND_MINUTES = re.compile(
    r"H(?P<hours>[0-9.]+)(?:T(?P<minutes>[0-9.]+)|n(?P<bare_minutes>[0-5]\d)(?![0-9.v]))?"
)


def without_accents(text: str) -> str:
    decomposed = unicodedata.normalize("NFKD", text)
    return "".join(letter for letter in decomposed if not unicodedata.combining(letter))


def _tokens(text: str) -> list[str]:
    text = text.lower().translate(_PLAIN_QUOTES).replace("''", '"')
    text = without_accents(text)
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return _TOKEN.findall(text)


def _is_number(token: str) -> bool:
    return bool(re.match("[0-9]", token))


def _as_one_time(match: re.Match[str]) -> str:
    """Return a match of _HOURS_AND_MINUTES as one time. H and T already hold seconds."""
    seconds = float(match["hours"])
    if match["minutes"]:
        seconds += float(match["minutes"])
    if match["bare_minutes"]:
        seconds += _MINUTE * float(match["bare_minutes"])
    return f"T{seconds:.12g}"


def as_letters(text: str) -> str | None:
    """Return the letters of a time control, or None if any of its words is unknown."""
    translations: list[str] = []
    for previous, token in pairwise(["", *_tokens(text)]):
        if _is_number(token):
            translations.append(f"n{token}")
        elif _is_number(previous) and token in _SECONDS_IN:
            # The number before this unit proves to be a length of time, and not a bare number.
            unit = _SECONDS_IN[token]
            translations[-1] = f"{_LETTER_OF_UNIT[unit]}{float(previous) * unit:.12g}"
        elif token in _LETTER_OF:
            translations.append(_LETTER_OF[token])
        else:
            return None
    letters = _HOURS_AND_MINUTES.sub(_as_one_time, "".join(translations))
    letters = re.sub("p?x", "", letters)  # "Per player" goes without saying.
    return letters.strip("+")
