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

TABLE_NODES = 20_000
_POSITIONS, _MOST_PLIES = 5_000, 16
_FILE = Path(__file__).with_name("openings.parquet")


@cache
def _table() -> dict[str, Line]:
    columns = pq.ParquetFile(_FILE).read().to_pydict()
    return dict(zip(columns.pop("moves"), map(Line, *columns.values()), strict=True))


def known_opening(moves: Sequence[str]) -> list[Line]:
    """Return the best line for each of a game's first positions, as far as the table goes."""
    lines = list[Line]()
    while len(lines) <= len(moves) and (line := _table().get(" ".join(moves[: len(lines)]))):
        lines.append(line)
    return lines


def _commonest(games: Iterable[list[str]]) -> list[str]:
    """Return the commonest openings, sorted so that each search can reuse the hash table."""
    counts = Counter(
        " ".join(moves[:plies]) for moves in games for plies in range(min(len(moves), _MOST_PLIES))
    )
    return sorted(moves for moves, _ in counts.most_common(_POSITIONS))


def _write_table(files: Sequence[str]) -> None:
    games = pa.concat_tables(read_games(Path(file).read_bytes()) for file in files)
    openings = _commonest(games["moves"].filter(games["start_fen"].is_null()).to_pylist())
    engine = Engine(find_stockfish(), lines=1)
    lines = [engine.search(f"startpos moves {moves}", TABLE_NODES)[0] for moves in openings]
    rows = [{"moves": moves} | line._asdict() for moves, line in zip(openings, lines, strict=True)]
    pq.write_table(pa.Table.from_pylist(rows), _FILE, compression="zstd")


if __name__ == "__main__":
    _write_table(sys.argv[1:])
