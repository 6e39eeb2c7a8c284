"""A shipped table of scores for the commonest opening positions.

`python -m plyscore.strength.engine.openings GAMES...` rebuilds the table from files of games.
"""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from plyscore.games.parse import read_games
from plyscore.strength.engine.process import Engine, Line, find_stockfish

TABLE_NODES = 20_000  # the search that gave each score in the table
_POSITIONS = 5_000
_MOST_PLIES = 16
_FILE = Path(__file__).with_name("openings.parquet")


@cache
def _table() -> dict[str, Line]:
    """Return each position's best line. Its key is the moves that reach it, such as "e2e4 e7e5"."""
    rows = pq.ParquetFile(_FILE).read().to_pylist()
    return {row["moves"]: Line(row["move"], row["score"], row["is_mate"]) for row in rows}


def known_opening(moves: Sequence[str]) -> list[Line]:
    """Return the best line for each of a game's first positions, as far as the table goes."""
    lines = []
    for plies in range(len(moves) + 1):
        line = _table().get(" ".join(moves[:plies]))
        if line is None:
            break
        lines.append(line)
    return lines


def _commonest_openings(games: Iterable[list[str]]) -> list[str]:
    """Return the commonest openings, sorted so that each search can reuse the hash table."""
    counts = Counter[str]()
    for moves in games:
        for plies in range(min(len(moves), _MOST_PLIES)):
            counts[" ".join(moves[:plies])] += 1
    return sorted(opening for opening, _ in counts.most_common(_POSITIONS))


def _write_table(files: Sequence[str]) -> None:
    games = pa.concat_tables(read_games(Path(file).read_bytes()) for file in files)
    from_usual_start = games.filter(games["start_fen"].is_null())
    engine = Engine(find_stockfish(), lines=1)
    rows = []
    for opening in _commonest_openings(from_usual_start["moves"].to_pylist()):
        (best,) = engine.search(f"startpos moves {opening}", TABLE_NODES)
        rows.append({"moves": opening} | best._asdict())
    pq.write_table(pa.Table.from_pylist(rows), _FILE, compression="zstd")


if __name__ == "__main__":
    _write_table(sys.argv[1:])
