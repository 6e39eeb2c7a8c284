"""Name each game's opening, from its tags or else from its moves.

The names are those of Lichess's chess-openings (github.com/lichess-org/chess-openings, CC0).
`python -m plyscore.games.openings TSV...` rebuilds the table from files with that project's
columns `eco`, `name` and `epd`.
"""

import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from plyscore.games.board.replay import Replay, pieces_of
from plyscore.games.board.rules import TURN
from plyscore.games.columns import mask_of, whole
from plyscore.games.jit import Array
from plyscore.games.pgn.tags import Tags

NEEDED_FOR_OPENINGS = ("tags", "moves", "start_fen", "flags")

_FILE = Path(__file__).with_name("openings.parquet")
_MOST_PLIES = 40  # no named line is longer
_ECO_CODE = r"^(?P<code>[A-E][0-9]{2})"


def openings(games: pa.Table) -> pa.Table:
    """Return each game's `opening` and `eco`.

    Each comes from its tag, or else from the last named position that the game reached. Only a
    game from the usual start is named from its moves.
    """
    tags = Tags.from_map(games["tags"])
    names = tags["Opening"]
    codes = pc.struct_field(pc.extract_regex(tags["ECO"], _ECO_CODE), "code")
    lacks_a_tag = mask_of(pc.or_(names.is_null(), codes.is_null()))
    to_name = np.flatnonzero(lacks_a_tag & mask_of(games["start_fen"].is_null()))

    entries = np.full(len(games), -1)
    entries[to_name] = _last_named_entries(games.select(["moves", "start_fen", "flags"]), to_name)
    found = _named_positions().select(["name", "eco"]).take(pa.array(entries, mask=entries < 0))
    return pa.table(
        {"opening": pc.coalesce(names, found["name"]), "eco": pc.coalesce(codes, found["eco"])}
    )


def _last_named_entries(games: pa.Table, rows: Array) -> Array:
    """Return the table's entry for the last named position of each of these games, or -1."""
    chosen = games.take(rows)
    first_moves = pc.list_slice(whole(chosen["moves"]), 0, _MOST_PLIES)
    shortened = chosen.drop_columns("moves").append_column("moves", first_moves)
    replay = Replay.of(shortened.append_column("plies", pc.list_value_length(first_moves)))

    positions = _positions(replay.pieces(), turns=1 - replay.movers())
    entry_of_ply = pc.index_in(positions, _named_positions()["position"]).fill_null(-1).to_numpy()
    named_plies = np.flatnonzero(entry_of_ply >= 0)
    game_of_ply = np.repeat(np.arange(len(rows)), replay.plies)
    last_named_ply = np.full(len(rows), -1)
    np.maximum.at(last_named_ply, game_of_ply[named_plies], named_plies)

    is_named = last_named_ply >= 0
    entries = np.full(len(rows), -1)
    entries[is_named] = entry_of_ply[last_named_ply[is_named]]
    return entries


def _positions(pieces: Array, turns: Array) -> pa.Array:
    """Return each position's bitboards and side to move as one value, which Arrow can look up."""
    fields = np.column_stack([pieces, turns]).astype("<i8", order="C", copy=False)
    kind = pa.binary(fields.shape[1] * fields.itemsize)
    return pa.Array.from_buffers(kind, len(fields), [None, pa.py_buffer(fields)])


@cache
def _named_positions() -> pa.Table:
    return pq.ParquetFile(_FILE).read()


def _write_table(files: Sequence[str]) -> None:
    from pyarrow import csv

    from plyscore.games.board.fen import compiled_board

    as_tsv = csv.ParseOptions(delimiter="\t")
    tables = [csv.read_csv(file, parse_options=as_tsv) for file in files]
    table = pa.concat_tables(tables).select(["eco", "name", "epd"])
    boards = np.stack([compiled_board(epd, False) for epd in table["epd"].to_pylist()])
    table = table.append_column("position", _positions(pieces_of(boards), boards[:, TURN]))
    pq.write_table(table, _FILE, compression="zstd", use_dictionary=False)


if __name__ == "__main__":
    _write_table(sys.argv[1:])
