"""Work out from their names what the columns of a table of games hold, and turn them into tags.

Names are compared as `column_key` writes them. In each list of keys, the first one present wins.
"""

import re
from collections.abc import Callable, Collection, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import map_distinct, mask_of
from plyscore.games.formats.json_games import DRAWN_WITHOUT_WINNER, TERMINATIONS
from plyscore.games.formats.moments import read_moment

Columns = dict[str, pa.Array]
Conversion = Callable[[str], str | None]

MOVETEXT = "movetext"
_MOVES_KEYS = [
    MOVETEXT,
    "pgn",
    "pgntext",
    "gamepgn",
    "fullpgn",
    "moves",
    "an",
    "san",
    "movessan",
    "sanmoves",
    "movelist",
    "movesuci",
    "ucimoves",
    "uci",
]
_RESULT_OF_WINNER = {"white": "1-0", "black": "0-1", "draw": "1/2-1/2"}
# These say that somebody won, but not who.
_ONE_PLAYERS_SCORES = pa.array(["1", "0", "1.0", "0.0", "win", "won", "loss", "lost", "lose"])


def _player_aliases(colour: str) -> dict[str, list[str]]:
    side = colour.lower()
    return {
        colour: [
            f"{side}username",
            f"{side}name",
            f"{side}player",
            f"player{side}",
            f"{side}id",
            f"players{side}username",
        ],
        f"{colour}Elo": [f"{side}rating", f"rating{side}", f"elo{side}", f"players{side}rating"],
        f"{colour}Title": [f"players{side}usertitle"],
        f"{colour}RatingDiff": [f"players{side}ratingdiff"],
        f"{colour}FideId": [],
        f"{colour}Provisional": [f"players{side}provisional"],
    }


# Each of these tags comes from a column of its own name, or else from one of its aliases.
_ALIASES: dict[str, list[str]] = {
    **_player_aliases("White"),
    **_player_aliases("Black"),
    "Event": [],
    "Site": [],
    "Round": [],
    "Rated": [],
    "UTCDate": [],
    "UTCTime": [],
    "Date": ["dateplayed", "gamedate"],
    "Result": ["winner"],
    "TimeControl": ["incrementcode", "timeincrement"],
    "Termination": ["victorystatus"],
    "Variant": ["rules"],
    "FEN": ["initialfen", "startfen"],
    "Link": ["url", "gameurl", "gamelink"],
}


def column_key(name: str) -> str:
    """Return a column's name without the case, spaces and punctuation that vary between files."""
    return re.sub(r"[\W_]", "", name).lower()


def moves_columns(names: Iterable[str]) -> list[str]:
    """Return the columns whose names say that they hold moves or PGN, the best first."""
    name_of_key = {column_key(name): name for name in names}
    return [name_of_key[key] for key in _MOVES_KEYS if key in name_of_key]


def is_other_table(names: Iterable[str]) -> bool:
    """Return whether these are the columns of a puzzle table or of plyscore's own output."""
    keys = set(map(column_key, names))
    return "puzzleid" in keys or {"source", "sourceindex"} <= keys


def _result_of_winner(winner: str) -> str:
    return _RESULT_OF_WINNER.get(winner.lower(), winner)


def _result_if_drawn(status: str) -> str | None:
    return _RESULT_OF_WINNER["draw"] if status in DRAWN_WITHOUT_WINNER else None


def _control_in_seconds(control_in_minutes: str) -> str | None:
    pattern = r"(?P<minutes>\d{1,4}(?:\.\d+)?) ?\+ ?(?P<increment>\d{1,4})"
    match = re.fullmatch(pattern, control_in_minutes)
    if not match:
        return None
    seconds = 60 * float(match["minutes"])
    return f"{seconds:g}+{match['increment']}"


def _termination(status: str) -> str | None:
    by_key = {column_key(name): termination for name, termination in TERMINATIONS.items()}
    return by_key.get(column_key(status))


def _lichess_link(game_id: str) -> str | None:
    return f"https://lichess.org/{game_id}" if re.fullmatch("[A-Za-z0-9]{8}", game_id) else None


def _utc_date(text: str) -> str | None:
    moment = read_moment(text)
    return moment.strftime("%Y.%m.%d") if moment else None


def _utc_time(text: str) -> str | None:
    moment = read_moment(text)
    return moment.strftime("%H:%M:%S") if moment else None


# These columns write their values differently from the tags that they become.
_CONVERSIONS: dict[str, Conversion] = {
    "winner": _result_of_winner,
    "result": _result_of_winner,
    "incrementcode": _control_in_seconds,
    "timeincrement": _control_in_seconds,
    "victorystatus": _termination,
}
# A table is of Lichess games if it has all of one of these sets of columns. They are those of
# Kaggle's table, of its renamed copies, and of the API's records.
_LICHESS_COLUMNS = (
    {"incrementcode"},
    {"timeincrement", "victorystatus"},
    {"timeincrement", "whiteid"},
    {"createdat", "speed", "perf"},
)
# Only such a table gives these tags, from these columns. Elsewhere "id" could be anything.
_LICHESS_TAGS = {
    "Site": (["id", "gameid"], _lichess_link),
    "Termination": (["status"], _termination),
    "UTCDate": (["createdat", "starttime"], _utc_date),
    "UTCTime": (["createdat", "starttime"], _utc_time),
}


def _first_present(keys: list[str], present: Collection[str]) -> str | None:
    return next((key for key in keys if key in present), None)


def _converted(texts: pa.Array, convert: Conversion) -> pa.Array:
    return map_distinct(pc.utf8_trim_whitespace(texts), convert, pa.string())


def _tag_of_each_name(names: Iterable[str]) -> dict[str, str]:
    """Return the tag that each column becomes, for those that become one of _ALIASES."""
    name_of_key = {column_key(name): name for name in names}
    tag_of_name = {}
    for tag, aliases in _ALIASES.items():
        key = _first_present([tag.lower(), *aliases], name_of_key)
        if key:
            tag_of_name[name_of_key[key]] = tag
    return tag_of_name


def _add_lichess_tags(tags: Columns, columns_by_key: Columns) -> None:
    for tag, (keys, convert) in _LICHESS_TAGS.items():
        key = _first_present(keys, columns_by_key)
        if key and tag not in tags:
            tags[tag] = _converted(columns_by_key[key], convert)
    if "status" in columns_by_key and "Result" in tags:
        # The API names no winner of a draw, so only the status shows that it was one.
        draws = _converted(columns_by_key["status"], _result_if_drawn)
        tags["Result"] = pc.coalesce(tags["Result"], draws)


def _results_by_colour(tags: Columns) -> pa.Array:
    """Return the Result tags, with a winner's name turned into a result.

    A column of one player's scores would give only its draws, which would mislead more than no
    results at all. So it gives none.
    """
    results = tags["Result"]
    for colour in ("White", "Black"):
        if colour in tags:
            has_won = mask_of(pc.equal(results, tags[colour]))
            results = pc.if_else(has_won, _RESULT_OF_WINNER[colour.lower()], results)
    has_one_players_scores = mask_of(pc.is_in(pc.utf8_lower(results), _ONE_PLAYERS_SCORES)).any()
    has_winners = mask_of(pc.is_in(results, pa.array(["1-0", "0-1"]))).any()
    if has_one_players_scores and not has_winners:
        return pa.nulls(len(results), pa.string())
    return results


def as_tags(columns: Columns) -> Columns:
    """Return columns of text under the names of their tags, and written as those tags are.

    A column that is not known keeps its own name, or is left out if no tag can have that name.
    """
    tag_of_name = _tag_of_each_name(columns)
    tags = {}
    for name, texts in columns.items():
        if name in tag_of_name:
            convert = _CONVERSIONS.get(column_key(name))
            tags[tag_of_name[name]] = _converted(texts, convert) if convert else texts
        elif re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
            tags[name] = texts

    if "Result" in tags:
        tags["Result"] = _results_by_colour(tags)
    by_key = {column_key(name): texts for name, texts in columns.items()}
    if any(keys <= by_key.keys() for keys in _LICHESS_COLUMNS):
        _add_lichess_tags(tags, by_key)
    if "TimeControl" not in tags and "clockinitial" in by_key and "clockincrement" in by_key:
        tags["TimeControl"] = pc.binary_join_element_wise(
            by_key["clockinitial"], by_key["clockincrement"], "+"
        )
    return tags
