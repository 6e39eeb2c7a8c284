"""`export`: moves a second, and one player's rows from a large output."""

import psutil
import pyarrow.dataset as ds

from plyscore import open_scored
from tests.bench.data import analysed_games, pgn_file
from tests.bench.scale import repeated
from tests.bench.timing import plyscore_seconds

_GAMES = 300_000
_COPIES = 10


def moves_a_second(scored, out):
    for place, options in {"in process": [], "on Ray": ["--address", "local"]}.items():
        took = plyscore_seconds("export", scored, "--table", "moves", "--out", out, *options)
        moves = ds.dataset(out / "moves").count_rows()
        yield f"export, {place}: {moves:,} moves in {took:.1f} s, {moves / took:,.0f} a second"


def one_player(scored, out):
    """The player is the one with the most games as White in the first file."""
    first_file = min(scored.glob("games/*"))
    player = ds.dataset(first_file).to_table(["white"]).to_pandas().white.mode()[0]
    all_bytes = sum(file.stat().st_size for file in scored.glob("games/*"))
    for table in ("sides", "moves"):
        options = ["--table", table, "--player", player, "--out", out]
        took = plyscore_seconds("export", scored, *options)
        read_rows = getattr(open_scored(scored), table)
        read_rows(player=player)  # so that no import is counted below
        bytes_before = psutil.Process().io_counters().read_chars
        rows = len(read_rows(player=player))
        share = (psutil.Process().io_counters().read_chars - bytes_before) / all_bytes
        yield f"export, one player's {rows:,} {table}: {took:.1f} s, {share:.1%} of the bytes"


def export(folder):
    path = pgn_file(folder, analysed_games(_GAMES))
    small = folder / "small"
    plyscore_seconds("score", path, "--out", small, "--engine", "embedded", "--pool", "lichess")
    yield from moves_a_second(small, folder / "flat")
    yield from one_player(repeated(small, folder / "large", _COPIES), folder / "flat")
