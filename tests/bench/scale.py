"""Time and memory as the input grows."""

import sys
import tempfile

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from plyscore.games.columns import with_columns
from plyscore.jobs.scored.record import Counts, Record
from plyscore.jobs.storage.tables import joined_parquet_bytes
from tests.bench.data import analysed_games, pgn_file
from tests.bench.timing import plyscore_seconds, seconds_and_memory
from tests.support import PLYSCORE

_GAMES = 300_000
_COPIES = 10
COMMANDS = {
    "players": [PLYSCORE, "players"],
    "calibrate": [PLYSCORE, "calibrate"],
    "sweep --deep 0": [PLYSCORE, "sweep", "--deep", "0"],
    "sweep with a stand-in": [sys.executable, "-m", "tests.bench.stand_in", "sweep"],
}


def repeated(scored, out, copies):
    """Write scored output with copies of another's games, each under new names."""
    (out / "games").mkdir(parents=True)
    record, parts = Record.model_validate_json((scored / "run.json").read_text()), 0
    for file in sorted(scored.glob("games/*")):
        games = pq.read_table(file)
        for copy in range(copies):
            names = ("game_id", "white", "black")
            renamed = {n: pc.binary_join_element_wise(games[n], f"{copy}", "-") for n in names}
            batches = with_columns(games, renamed).to_batches(8192)
            data = joined_parquet_bytes(map(pa.table, batches))
            (out / "games" / f"part-{parts:06}.parquet").write_bytes(data)
            parts += 1
    record = record.replace(counts=Counts.of(record.counts.scored * copies, 0, 0))
    record = record.with_progress(parts={"games": parts, "rejected": 0})
    (out / "run.json").write_text(record.model_dump_json())
    return out


def measured(scored, names=COMMANDS):
    for name in names:
        with tempfile.TemporaryDirectory() as out:
            took, peak = seconds_and_memory(*COMMANDS[name], scored, "--out", out)
        yield f"{name}, {scored.name}: {took:.0f} s, {peak >> 20} MiB"


def scale(folder):
    path, small = pgn_file(folder, analysed_games(_GAMES)), folder / f"{_GAMES}"
    plyscore_seconds("score", path, "--out", small, "--engine", "embedded", "--pool", "lichess")
    yield from measured(small)
    yield from measured(repeated(small, folder / f"{_GAMES * _COPIES}", _COPIES))
