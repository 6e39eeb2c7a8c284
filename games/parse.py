"""Entries become one Arrow table of games."""

import io
import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from games import headers, identity
from games.board import CHESS960
from games.clocks import Times, read_times
from games.columns import any_known, lists, mask_of, numbers, offsets_of
from games.commands import EVAL, MATE
from games.entries import Entry
from games.formats import read_entries
from games.jit import Array
from games.mainline import RESULT_TOKEN
from games.moves import Moves, read_moves
from games.rejections import rejection_columns
from games.schema import PARSED_COLUMNS
from games.tags import Tags
from games.uci import move_names

_TABLE_GAMES, _TABLE_BYTES = 2048, 8 << 20


def _flag_lists(flags: dict[str, Array]) -> pa.Array:
    raised = np.stack(list(flags.values()), axis=1)
    return lists(pa.array(flags.keys()).take(raised.nonzero()[1]), offsets_of(raised.sum(axis=1)))


def _flags(tags: Tags, moves: Moves, times: Times, result_conflict: Array) -> pa.Array:
    chess960 = moves.starts[:, CHESS960] != 0
    return _flag_lists(
        {
            "berserk": times.berserk,
            "no_clocks": ~any_known(times.clocks, moves.offsets),
            "bot": headers.has_bot(tags),
            "unrated": headers.is_unrated(tags),
            "chess960": chess960,
            "from_position": mask_of(moves.start_fens.is_valid()) & ~chess960,
            "result_conflict": result_conflict,
            "ambiguous_time_control": times.ambiguous,
        }
    )


def _ply_columns(moves: Moves, times: Times) -> dict[str, pa.Array]:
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
    """One row of PARSED_COLUMNS for each entry. `pool` is for games whose link names none."""
    if not entries:
        return PARSED_COLUMNS.empty_table()
    texts = pa.array([entry.text for entry in entries], pa.binary()).view(pa.string())
    tags = Tags(texts)
    moves = read_moves(texts, tags, {row: e.fault for row, e in enumerate(entries) if e.fault})
    linked = identity.linked_ids(tags)
    pools = identity.pools(linked, pool)
    result, result_conflict = headers.results(tags, moves.reports[:, RESULT_TOKEN])
    times = read_times(tags, pools, result, moves)
    columns = {
        "source": pa.array(sources or [None] * len(entries), pa.string()),
        "source_index": pa.array(indexes or np.arange(len(entries)), pa.int64()),
        "white": tags["White"],
        "black": tags["Black"],
        "white_elo": headers.ratings(tags, "White"),
        "black_elo": headers.ratings(tags, "Black"),
        "result": result,
        "played_at": headers.played_at(tags),
        "time_control": tags["TimeControl"],
        "time_class": times.time_class,
        "tags": tags.as_map(),
        "pool": pools,
        "plies": pa.array(moves.plies, pa.int16()),
        "moves": lists(move_names(moves.codes), moves.offsets),
        "start_fen": moves.start_fens,
        "flags": _flags(tags, moves, times, result_conflict),
        "text": texts,
        **_ply_columns(moves, times),
        **rejection_columns(moves.faults, len(entries)),
    }
    content = [columns[name] for name in ("white", "black", "result", "start_fen")]
    content += [columns["played_at"].cast(pa.int64()), tags["Site"], tags["Round"]]
    content += [pc.if_else(moves.plies > 0, pc.binary_join(columns["moves"], " "), texts)]
    columns["game_id"] = identity.game_ids(linked, content)
    return pa.table(columns).select(PARSED_COLUMNS.names).cast(PARSED_COLUMNS)


def parsed_tables(
    placed: Iterable[tuple[Entry, str | None, int]], pool: str | None
) -> Iterator[pa.Table]:
    """Tables of bounded size, from entries with their sources and indexes."""
    held, size = list[tuple[Entry, str | None, int]](), 0
    for each in itertools.chain(placed, [None]):
        if each:
            held.append(each)
            size += len(each[0].text)
        if held and (not each or len(held) == _TABLE_GAMES or size >= _TABLE_BYTES):
            entries, sources, indexes = zip(*held, strict=True)
            yield parse_games(entries, sources, indexes, pool)
            held, size = [], 0


def entries_in(data: str | bytes) -> Iterator[Entry]:
    """Of some text, or of the bytes of a file of any supported format."""
    return read_entries(
        io.BytesIO(data.encode(errors="replace") if isinstance(data, str) else data)
    )


def read_games(data: str | bytes, pool: str | None = None) -> pa.Table:
    return parse_games(list(entries_in(data)), pool=pool)
