"""Write the rows of a table as PGN, and read such tables from Parquet.

One column holds the moves or a whole PGN. The other columns become tags.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from plyscore.games.columns import map_distinct, mask_of, whole
from plyscore.games.faults import DamagedFileError
from plyscore.games.formats.entries import Entry, make_entry, pgn_entries
from plyscore.games.formats.json_games import DRAWN_WITHOUT_WINNER, TERMINATIONS
from plyscore.games.formats.moments import read_moment
from plyscore.games.formats.ranges import ByteRange

PARQUET_START, MOVETEXT = b"PAR1", "movetext"
STARTS_WITH_TAG = r'^\s*\[\s*[A-Za-z]\w*\s*"'

# Column names are compared as `column_key` writes them. In each list the first one present wins.
_MOVES_COLUMNS = (
    "movetext pgn pgntext gamepgn fullpgn moves an san movessan sanmoves movelist movesuci "
    "ucimoves uci"
)
_PLAYER_ALIASES = {
    "": "{0}username {0}name {0}player player{0} {0}id players{0}username",
    "Elo": "{0}rating rating{0} elo{0} players{0}rating",
    "Title": "players{0}usertitle",
    "FideId": "",
    "Provisional": "players{0}provisional",
}
_ALIASES = {
    **{
        colour + tag: names.format(colour.lower())
        for colour in ("White", "Black")
        for tag, names in _PLAYER_ALIASES.items()
    },
    **dict.fromkeys(["Event", "Site", "Round", "Rated", "UTCDate", "UTCTime"], ""),
    "Date": "dateplayed gamedate",
    "Result": "winner",
    "TimeControl": "incrementcode timeincrement",
    "Termination": "victorystatus",
    "Variant": "rules",
    "FEN": "initialfen startfen",
    "Link": "url gameurl gamelink",
}
_WINNERS = {"white": "1-0", "black": "0-1", "draw": "1/2-1/2"}


def column_key(name: str) -> str:
    """Return a column's name without the case, spaces and punctuation that vary between files."""
    return re.sub(r"[\W_]", "", name).lower()


def moves_columns(names: Iterable[str]) -> list[str]:
    """Return the columns whose names say that they hold moves or PGN, the best first."""
    by_key = {column_key(name): name for name in names}
    return [by_key[key] for key in _MOVES_COLUMNS.split() if key in by_key]


def is_other_table(names: Iterable[str]) -> bool:
    """Return whether these are the columns of a puzzle table or of plyscore's own output."""
    keys = set(map(column_key, names))
    return "puzzleid" in keys or {"source", "sourceindex"} <= keys


def _control_in_seconds(minutes_and_increment: str) -> str | None:
    match = re.fullmatch(r"(\d{1,4}(?:\.\d+)?) ?\+ ?(\d{1,4})", minutes_and_increment)
    return f"{60 * float(match[1]):g}+{match[2]}" if match else None


def _lichess_link(game_id: str) -> str | None:
    return f"https://lichess.org/{game_id}" if re.fullmatch("[A-Za-z0-9]{8}", game_id) else None


def _moment_reader(layout: str) -> Callable[[str], str | None]:
    def read(text: str) -> str | None:
        moment = read_moment(text)
        return moment.strftime(layout) if moment else None

    return read


def _termination(status: str) -> str | None:
    by_key = {column_key(name): termination for name, termination in TERMINATIONS.items()}
    return by_key.get(column_key(status))


def _draw(status: str) -> str | None:
    return _WINNERS["draw"] if status in DRAWN_WITHOUT_WINNER else None


# These columns write their values differently from the tags that they become.
_CONVERSIONS: dict[str, Callable[[str], str | None]] = {
    "winner": lambda text: _WINNERS.get(text.lower(), text),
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
# Only such a table gives these tags. Elsewhere "id" could be anything.
_LICHESS_TAGS = {
    "Site": ("id gameid", _lichess_link),
    "Termination": ("status", _termination),
    "UTCDate": ("createdat starttime", _moment_reader("%Y.%m.%d")),
    "UTCTime": ("createdat starttime", _moment_reader("%H:%M:%S")),
}


def _first_present(keys: str, present: Collection[str]) -> str | None:
    return next((key for key in keys.split() if key in present), None)


def _tag_columns(rows: pa.Table | pa.RecordBatch, moves: str) -> dict[str, pa.Array]:
    """Return the other columns as text, each under the name of its tag."""
    names = [name for name in _plain_columns(rows.schema) if name != moves]
    unwanted = moves_columns(names)
    texts = {name: whole(rows[name].cast(pa.string())) for name in names if name not in unwanted}
    by_key = {column_key(name): name for name in texts}
    tag_of = {}
    for tag, aliases in _ALIASES.items():
        if key := _first_present(f"{tag.lower()} {aliases}", by_key):
            tag_of[by_key[key]] = tag

    def converted(key: str, read: Callable[[str], str | None]) -> pa.Array:
        return map_distinct(pc.utf8_trim_whitespace(texts[by_key[key]]), read, pa.string())

    tags = {}
    for name, values in texts.items():
        if name in tag_of:
            read = _CONVERSIONS.get(key := column_key(name))
            tags[tag_of[name]] = converted(key, read) if read else values
        elif re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
            tags[name] = values
    if any(columns <= by_key.keys() for columns in _LICHESS_COLUMNS):
        for tag, (keys, read) in _LICHESS_TAGS.items():
            key = _first_present(keys, by_key)
            if key and tag not in tags:
                tags[tag] = converted(key, read)
        if "status" in by_key and "Result" in tags:  # the API names no winner of a draw
            tags["Result"] = pc.coalesce(tags["Result"], converted("status", _draw))
    if {"clockinitial", "clockincrement"} <= by_key.keys():
        clock = texts[by_key["clockinitial"]], texts[by_key["clockincrement"]]
        tags.setdefault("TimeControl", pc.binary_join_element_wise(*clock, "+"))
    return tags


def _tag_lines(name: str, text: pa.Array) -> pa.Array:
    for special, escaped in [("\\", "\\\\"), ('"', '\\"'), ("\n", " "), ("\r", " ")]:
        if pc.any(pc.match_substring(text, special)).as_py():
            text = pc.replace_substring(text, special, escaped)
    return pc.binary_join_element_wise(f'[{name} "', text, '"]\n', "")


def _plain_columns(schema: pa.Schema) -> list[str]:
    return [field.name for field in schema if not pa.types.is_nested(field.type)]


def table_entries(rows: pa.Table | pa.RecordBatch, moves: str) -> Iterator[tuple[int, Entry]]:
    """Yield at least one entry for each row, with the row's index.

    `moves` names the column that holds the moves or a whole PGN. A PGN's own tags win.
    """
    cells = whole(rows[moves].cast(pa.string()))
    is_pgn = mask_of(pc.match_substring_regex(cells, STARTS_WITH_TAG))
    tags = _tag_columns(rows, moves)
    if "FEN" in tags:  # beside a whole PGN, as in chess.com's exports, this is the final position
        tags["FEN"] = pc.if_else(is_pgn, None, tags["FEN"])
    lines = [_tag_lines(name, values) for name, values in tags.items()]
    gaps = pa.array(np.where(is_pgn, "", "\n"), pa.string())
    texts = pc.binary_join_element_wise(*lines, gaps, cells, "", null_handling="replace")
    for row, text in enumerate(texts.cast(pa.binary()).to_pylist()):
        games = list(pgn_entries([cells[row].as_py().encode()])) if is_pgn[row] else []
        if len(games) > 1:  # the other columns cannot describe them all
            yield from ((row, game) for game in games)
        else:
            yield row, make_entry(text)


def _row_group_entries(table: pq.ParquetFile, byte_range: ByteRange | None) -> Iterator[Entry]:
    schema = table.schema_arrow
    columns = _plain_columns(schema)
    # A column of numbers that is called "moves" only counts them.
    texts = [name for name in columns if not pa.types.is_primitive(schema.field(name).type)]
    if is_other_table(schema.names) or not (candidates := moves_columns(texts)):
        return
    for group in range(table.num_row_groups):
        offset = table.metadata.row_group(group).column(0).data_page_offset
        if byte_range is None or offset in byte_range.offsets:
            for batch in table.iter_batches(1024, [group], columns, use_threads=False):
                yield from (entry for _, entry in table_entries(batch, candidates[0]))


def parquet_entries(file: BinaryIO, byte_range: ByteRange | None) -> Iterator[Entry]:
    """Yield the games of a Parquet file, or those of the row groups that start in `byte_range`."""
    try:
        table = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        yield from _row_group_entries(table, byte_range)
    except (pa.ArrowInvalid, OSError) as error:
        if isinstance(error, OSError) and (type(error) is not OSError or error.errno):
            raise  # the storage failed, not the file
        raise DamagedFileError(f"corrupt Parquet ({str(error).splitlines()[0]})") from None
