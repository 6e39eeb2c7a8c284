"""Parse entries into one Arrow table of games."""

import io
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games import headers, identity
from plyscore.games.board.replay import move_names
from plyscore.games.board.rules import CHESS960
from plyscore.games.clocks import Times, read_times
from plyscore.games.columns import any_known, floats, lists, mask_of, numbers
from plyscore.games.dates import Dates
from plyscore.games.faults import CUT_OFF, NO_GAME, DamagedFileError
from plyscore.games.flags import flag_lists, has_bot, is_unrated
from plyscore.games.formats.entries import Entry, make_entry
from plyscore.games.formats.files import read_entries
from plyscore.games.formats.table_columns import MOVETEXT
from plyscore.games.formats.tables import table_entries
from plyscore.games.formats.text import TextDecoder
from plyscore.games.jit import Array
from plyscore.games.pgn.evals import EVAL, MATE
from plyscore.games.pgn.mainline import RESULT_TOKEN
from plyscore.games.pgn.moves import Moves, read_moves
from plyscore.games.pgn.tags import read_tags
from plyscore.games.pgn.tokens import PENALTY
from plyscore.games.provisional import provisional_ratings, white_points
from plyscore.games.rejections import rejection_columns
from plyscore.games.schema import COLOURS, PARSED_COLUMNS
from plyscore.games.venue import Venues

_MOST_GAMES_IN_A_BATCH = 2048
_MOST_BYTES_IN_A_BATCH = 8 << 20

Placed = tuple[Entry, str | None, int]  # An entry, its source, and its index in that source.


class Headers:
    """What the tags alone say about some entries. Each part is worked out only on demand."""

    def __init__(self, entries: Sequence[Entry], pool: str | None) -> None:
        # An entry is already valid UTF-8, so its bytes need only be viewed as text.
        self.texts = pa.array([entry.text for entry in entries], pa.binary()).view(pa.string())
        self.tags, self.movetext_starts = read_tags(self.texts)
        self._pool = pool

    @cached_property
    def linked_ids(self) -> pa.Array:
        return identity.linked_ids(self.tags)

    @cached_property
    def venues(self) -> Venues:
        return Venues(self.tags, self.linked_ids, self._pool)

    @cached_property
    def dates(self) -> Dates:
        return Dates(self.tags, self.venues)

    @cached_property
    def played_at(self) -> pa.Array:
        return self.dates.played_at()

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, column: str) -> pa.Array:
        """Return `white`, `black`, `played_at`, or `game_id` where a link gives it."""
        if column in COLOURS:
            return self.tags[column.title()]
        if column == "played_at":
            return self.played_at
        if column == "game_id":
            return self.linked_ids
        raise KeyError(column)


def _flags(
    head: Headers,
    moves: Moves,
    times: Times,
    result: pa.Array,
    result_conflict: Array,
    whites_lead: Array,
) -> pa.Array:
    tags = head.tags
    is_chess960 = moves.starts[:, CHESS960] != 0
    white_is_provisional, black_is_provisional = provisional_ratings(
        lambda name: tags[name], whites_lead, white_points(result)
    )
    return flag_lists(
        {
            "berserk": times.berserk,
            "no_clocks": ~any_known(times.clocks, moves.offsets),
            "bot": has_bot(tags, head.linked_ids),
            "unrated": is_unrated(tags, moves.plies, result, moves.start_fens),
            "chess960": is_chess960,
            "from_position": mask_of(moves.start_fens.is_valid()) & ~is_chess960,
            "result_conflict": result_conflict,
            "ambiguous_time_control": times.ambiguous,
            "provisional": white_is_provisional | black_is_provisional,
        }
    )


def _ply_columns(moves: Moves, times: Times) -> dict[str, pa.Array]:
    """Return the columns with a value for each ply. A game with no values gets a null list."""
    values_by_name = {
        "clocks": times.clocks,
        "move_times": times.spent,
        "embedded_evals": moves.notes[:, EVAL],
        "embedded_mates": moves.notes[:, MATE],
    }
    columns = {}
    for name, values in values_by_name.items():
        value_type = PARSED_COLUMNS.field(name).type.value_type
        has_values = any_known(values, moves.offsets)
        columns[name] = lists(numbers(values, value_type), moves.offsets, has_values)
    return columns


def _game_ids(head: Headers, moves: Moves, move_lists: pa.Array, result: pa.Array) -> pa.Array:
    """Return each game's id, which comes from its link or else from its content.

    Stored games must keep their ids, so the content and its order can never change.
    """
    if not head.linked_ids.null_count:
        return head.linked_ids
    moves_or_text = pc.if_else(moves.plies > 0, pc.binary_join(move_lists, " "), head.texts)
    content = [
        head.tags["White"],
        head.tags["Black"],
        result,
        moves.start_fens,
        head.dates.identifying().cast(pa.int64()),
        head.tags["Site"],
        head.tags["Round"],
        moves_or_text,
    ]
    return identity.game_ids(head.linked_ids, content)


def parse_games(
    entries: Sequence[Entry],
    sources: Sequence[str | None] | None = None,
    indexes: Sequence[int] | None = None,
    pool: str | None = None,
) -> pa.Table:
    """Return a table of PARSED_COLUMNS with one row for each entry.

    `pool` is the rating pool of the games whose link and tags do not name one.
    """
    if not entries:
        return PARSED_COLUMNS.empty_table()
    head = Headers(entries, pool)
    tags = head.tags
    tagged_results = headers.tagged_results(tags)
    is_penalty = tagged_results == PENALTY
    faults = {row: entry.fault for row, entry in enumerate(entries) if entry.fault}
    moves = read_moves(head.texts, tags, head.movetext_starts, is_penalty, faults)
    move_lists = lists(move_names(moves.codes), moves.offsets)
    result, result_conflict = headers.results(tagged_results, moves.reports[:, RESULT_TOKEN])
    times = read_times(tags, head.venues, head.played_at, result, moves)
    white_elo = headers.ratings(tags, "White")
    black_elo = headers.ratings(tags, "Black")
    whites_lead = floats(white_elo) - floats(black_elo)
    columns = {
        "game_id": _game_ids(head, moves, move_lists, result),
        "source": pa.array(sources or [None] * len(entries), pa.string()),
        "source_index": pa.array(indexes or np.arange(len(entries)), pa.int64()),
        "white": tags["White"],
        "black": tags["Black"],
        "white_elo": white_elo,
        "black_elo": black_elo,
        "result": result,
        "played_at": head.played_at,
        "time_control": tags["TimeControl"],
        "time_class": times.time_class,
        "tags": tags.as_map(),
        "pool": head.venues.pools,
        "plies": pa.array(moves.plies, pa.int16()),
        "moves": move_lists,
        "start_fen": moves.start_fens,
        "flags": _flags(head, moves, times, result, result_conflict, whites_lead),
        "text": head.texts,
        **headers.ids_and_events(tags),
        **_ply_columns(moves, times),
        **rejection_columns(moves.faults, len(entries)),
    }
    return pa.table(columns).select(PARSED_COLUMNS.names).cast(PARSED_COLUMNS)


def in_batches(placed: Iterable[Placed]) -> Iterator[list[Placed]]:
    """Gather entries into lists of bounded size."""
    batch: list[Placed] = []
    batch_bytes = 0
    for entry, source, index in placed:
        batch.append((entry, source, index))
        batch_bytes += len(entry.text)
        if len(batch) == _MOST_GAMES_IN_A_BATCH or batch_bytes >= _MOST_BYTES_IN_A_BATCH:
            yield batch
            batch = []
            batch_bytes = 0
    if batch:
        yield batch


def parse_batch(batch: Sequence[Placed], pool: str | None) -> pa.Table:
    if not batch:
        return PARSED_COLUMNS.empty_table()
    entries, sources, indexes = zip(*batch, strict=True)
    return parse_games(entries, sources, indexes, pool)


def parsed_tables(placed: Iterable[Placed], pool: str | None) -> Iterator[pa.Table]:
    """Parse entries into tables of bounded size."""
    return (parse_batch(batch, pool) for batch in in_batches(placed))


def entries_in(data: str | bytes, encoding: str | None = None) -> Iterator[Entry]:
    """Yield the entries in some text, or in the bytes of a file of any supported format."""
    if isinstance(data, str):
        data = data.encode(errors="replace")
    return read_entries(io.BytesIO(data), decoder=TextDecoder(encoding))


def read_games(data: str | bytes, pool: str | None = None, encoding: str | None = None) -> pa.Table:
    """Return a table of the games in some text, or in the bytes of a file.

    `encoding` is used for text that is not valid UTF-8. Rejected games have a `reason`.
    """
    return parse_games(list(entries_in(data, encoding)), pool=pool)


def _entries_of_cell(cell: bytes, encoding: str | None) -> Iterator[Entry]:
    """Yield the entries in one cell. There is always at least one, so that no row vanishes."""
    last_entry = None
    try:
        for entry in entries_in(cell, encoding):
            last_entry = entry
            yield entry
    except DamagedFileError as error:
        damage_is_shown = last_entry is not None and last_entry.fault is not None
        if not damage_is_shown:
            yield Entry(b"", CUT_OFF._replace(detail=str(error)))
        return
    if last_entry is None:
        valid_utf8 = cell.decode(errors="replace").encode()
        yield make_entry(valid_utf8, NO_GAME)


def _entries_of_cells(cells: pa.ChunkedArray, encoding: str | None) -> Iterator[tuple[int, Entry]]:
    """Yield the entries in a column of whole files or texts, each with the index of its row."""
    contents = cells.cast(pa.large_binary()).fill_null(b"").to_pylist()
    for row, content in enumerate(contents):
        for entry in _entries_of_cell(content, encoding):
            yield row, entry


def games_in_rows(
    rows: pa.Table, column: str, pool: str | None, encoding: str | None = None
) -> Iterator[pa.Table]:
    """Parse the games in one column of a table. `source_index` is the row of each game.

    If the column is named `movetext`, the other columns are read as tags.
    """
    if column.lower() == MOVETEXT:
        entries = table_entries(rows, column)
    else:
        entries = _entries_of_cells(rows[column], encoding)
    placed = ((entry, None, row) for row, entry in entries)
    return parsed_tables(placed, pool)
