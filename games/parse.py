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
from plyscore.games.faults import CUT_OFF, NO_GAME, DamagedFileError
from plyscore.games.flags import flag_lists, has_bot, is_unrated
from plyscore.games.formats.entries import Entry, make_entry
from plyscore.games.formats.files import read_entries
from plyscore.games.formats.tables import MOVETEXT, table_entries
from plyscore.games.formats.text import TextDecoder
from plyscore.games.jit import Array
from plyscore.games.pgn.evals import EVAL, MATE
from plyscore.games.pgn.mainline import RESULT_TOKEN
from plyscore.games.pgn.moves import Moves, read_moves
from plyscore.games.pgn.tags import Tags, read_tags
from plyscore.games.pgn.tokens import PENALTY
from plyscore.games.provisional import provisional_ratings, white_points
from plyscore.games.rejections import rejection_columns
from plyscore.games.schema import COLOURS, PARSED_COLUMNS
from plyscore.games.venue import Venues

_TABLE_GAMES, _TABLE_BYTES = 2048, 8 << 20


Placed = tuple[Entry, str | None, int]  # with its source, and its index there


class Headers:
    """What the tags alone say about some entries. Each part is worked out only on demand."""

    def __init__(self, entries: Sequence[Entry], pool: str | None) -> None:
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
    def dates(self) -> headers.Dates:
        return headers.Dates(self.tags, self.venues)

    @cached_property
    def played_at(self) -> pa.Array:
        return self.dates.played_at()

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, column: str) -> pa.Array:
        """Return `white`, `black`, `played_at`, or `game_id` where a link gives it."""
        if column in COLOURS:
            return self.tags[column.title()]
        return self.played_at if column == "played_at" else self.linked_ids


def _flags(
    tags: Tags,
    linked: pa.Array,
    moves: Moves,
    times: Times,
    result: pa.Array,
    result_conflict: Array,
    provisional: Array,
) -> pa.Array:
    chess960 = moves.starts[:, CHESS960] != 0
    return flag_lists(
        {
            "berserk": times.berserk,
            "no_clocks": ~any_known(times.clocks, moves.offsets),
            "bot": has_bot(tags, linked),
            "unrated": is_unrated(tags, moves.plies, result, moves.start_fens),
            "chess960": chess960,
            "from_position": mask_of(moves.start_fens.is_valid()) & ~chess960,
            "result_conflict": result_conflict,
            "ambiguous_time_control": times.ambiguous,
            "provisional": np.logical_or(*provisional),
        }
    )


def _ply_columns(moves: Moves, times: Times) -> dict[str, pa.Array]:
    """Return the columns with a value for each ply. A game with no values gets a null list."""
    values = {
        "clocks": times.clocks,
        "move_times": times.spent,
        "embedded_evals": moves.notes[:, EVAL],
        "embedded_mates": moves.notes[:, MATE],
    }
    return {
        name: lists(
            numbers(plies, PARSED_COLUMNS.field(name).type.value_type),
            moves.offsets,
            any_known(plies, moves.offsets),
        )
        for name, plies in values.items()
    }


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
    texts, tags, linked = head.texts, head.tags, head.linked_ids
    tagged_results = headers.tagged_results(tags)
    faults = {row: entry.fault for row, entry in enumerate(entries) if entry.fault}
    moves = read_moves(texts, tags, head.movetext_starts, tagged_results == PENALTY, faults)
    result, result_conflict = headers.results(tagged_results, moves.reports[:, RESULT_TOKEN])
    times = read_times(tags, head.venues, head.played_at, result, moves)
    white_elo, black_elo = headers.ratings(tags, "White"), headers.ratings(tags, "Black")
    lead = floats(white_elo) - floats(black_elo)
    provisional = provisional_ratings(tags.__getitem__, lead, white_points(result))
    columns = {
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
        "moves": lists(move_names(moves.codes), moves.offsets),
        "start_fen": moves.start_fens,
        "flags": _flags(tags, linked, moves, times, result, result_conflict, provisional),
        "text": texts,
        **headers.ids_and_events(tags),
        **_ply_columns(moves, times),
        **rejection_columns(moves.faults, len(entries)),
    }
    columns["game_id"] = linked
    if linked.null_count:
        content = [columns[name] for name in ("white", "black", "result", "start_fen")]
        content += [head.dates.identifying().cast(pa.int64()), tags["Site"], tags["Round"]]
        content += [pc.if_else(moves.plies > 0, pc.binary_join(columns["moves"], " "), texts)]
        columns["game_id"] = identity.game_ids(linked, content)
    return pa.table(columns).select(PARSED_COLUMNS.names).cast(PARSED_COLUMNS)


def in_batches(placed: Iterable[Placed]) -> Iterator[list[Placed]]:
    """Gather entries into lists of bounded size."""
    held, size = list[Placed](), 0
    for each in placed:
        held.append(each)
        size += len(each[0].text)
        if len(held) == _TABLE_GAMES or size >= _TABLE_BYTES:
            yield held
            held, size = [], 0
    if held:
        yield held


def parse_batch(batch: Sequence[Placed], pool: str | None) -> pa.Table:
    entries, sources, indexes = zip(*batch, strict=True) if batch else ((), (), ())
    return parse_games(entries, sources, indexes, pool)


def parsed_tables(placed: Iterable[Placed], pool: str | None) -> Iterator[pa.Table]:
    """Parse entries into tables of bounded size."""
    return (parse_batch(batch, pool) for batch in in_batches(placed))


def entries_in(data: str | bytes, encoding: str | None = None) -> Iterator[Entry]:
    """Yield the entries in some text, or in the bytes of a file of any supported format."""
    file = io.BytesIO(data.encode(errors="replace") if isinstance(data, str) else data)
    return read_entries(file, decoder=TextDecoder(encoding))


def read_games(data: str | bytes, pool: str | None = None, encoding: str | None = None) -> pa.Table:
    """Return a table of the games in some text, or in the bytes of a file.

    `encoding` is used for text that is not valid UTF-8. Rejected games have a `reason`.
    """
    return parse_games(list(entries_in(data, encoding)), pool=pool)


def _entries_of_cell(cell: bytes, encoding: str | None) -> Iterator[Entry]:
    """Yield the entries in one cell. There is always at least one, so that no row vanishes."""
    entry = None
    try:
        for entry in entries_in(cell, encoding):
            yield entry
    except DamagedFileError as error:
        if not (entry and entry.fault):
            yield Entry(b"", CUT_OFF._replace(detail=str(error)))
    else:
        if not entry:
            yield make_entry(cell.decode(errors="replace").encode(), NO_GAME)


def games_in_rows(
    rows: pa.Table, column: str, pool: str | None, encoding: str | None = None
) -> Iterator[pa.Table]:
    """Parse the games in one column of a table. `source_index` is the row of each game.

    If the column is named `movetext`, the other columns are read as tags.
    """
    if column.lower() == MOVETEXT:
        placed = ((entry, None, row) for row, entry in table_entries(rows, column))
        return parsed_tables(placed, pool)
    cells = enumerate(rows[column].cast(pa.large_binary()).fill_null(b"").to_pylist())
    return parsed_tables(
        ((e, None, row) for row, cell in cells for e in _entries_of_cell(cell, encoding)), pool
    )
