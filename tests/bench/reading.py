"""The reader alone, on one core."""

import io
import json
import time

import chess
import pyarrow as pa
import pyarrow.parquet as pq

from plyscore.games.parse import read_games
from plyscore.jobs.inputs.finding import find_inputs
from plyscore.jobs.inputs.splits import ReadOptions, SplitReader, plan_splits
from tests.bench.data import clocked_games, pgn_file
from tests.support import oracle_games


def _seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _games_a_second(path):
    """The best of three passes, as `score` reads."""
    splits = plan_splits(find_inputs([str(path)]).files)
    count = sum(
        table["reason"].null_count
        for split in splits
        for table in SplitReader(split, ReadOptions())
    )
    return count / min(
        _seconds(lambda: [list(SplitReader(s, ReadOptions())) for s in splits]) for _ in range(3)
    )


def reader(folder):
    ours, text = (
        _games_a_second(pgn_file(folder, clocked_games(30_000))),
        "".join(clocked_games(1000)),
    )
    theirs = 1000 / min(_seconds(lambda: oracle_games(text)) for _ in range(3))
    yield f"reader: {ours:,.0f} games/s, python-chess {theirs:,.0f}: {ours / theirs:.1f} times"


def _lichess_record(game):
    board = chess.Board()
    return {
        "id": game["game_id"][:8],
        "rated": True,
        "createdAt": 1_700_000_000_000,
        "players": {
            c: {"user": {"name": game[c]}, "rating": game[f"{c}_elo"]} for c in ("white", "black")
        },
        "moves": " ".join(board.san_and_push(chess.Move.from_uci(move)) for move in game["moves"]),
        "clocks": [round(100 * (clock or 0)) for clock in game["clocks"] or []],
        "clock": {"initial": 180, "increment": 0},
    }


def formats(folder):
    games = read_games("".join(clocked_games(1000))).to_pylist()
    tags = [dict(game["tags"]) | {"movetext": game["text"].partition("\n\n")[2]} for game in games]
    pq.write_table(pa.Table.from_pylist(tags * 20), table := io.BytesIO())
    files = {
        "PGN": "".join(clocked_games(1000)).encode() * 20,
        "Lichess NDJSON": "".join(
            json.dumps(_lichess_record(game)) + "\n" for game in games
        ).encode()
        * 20,
        "chess.com JSON": json.dumps(
            {"games": [{"rules": "chess", "pgn": g["text"]} for g in games] * 20}
        ).encode(),
        "Parquet": table.getvalue(),
    }
    speeds = {}
    for name, data in files.items():
        (folder / "games").write_bytes(data)
        speeds[name] = _games_a_second(folder / "games")
        ratio = speeds["PGN"] / speeds[name]
        yield f"{name}: {speeds[name]:,.0f} games/s, {ratio:.1f} times PGN's time"
