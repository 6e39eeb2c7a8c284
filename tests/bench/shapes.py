"""`score --engine embedded` on inputs that are unlike a Lichess dump."""

import itertools
import json
import random
import re

import chess
import fsspec
import pyarrow.parquet as pq

from tests import servers
from tests.bench.data import clocked_games, pgn_file
from tests.bench.timing import plyscore_seconds
from tests.support import random_game

_GAMES = 20_000
_REMARK = "Réti’s idea — the knight is bound for f5, and Black has no counterplay on the c-file. "


def _long_games():
    """As engine matches are written: hundreds of plies, each with its search's figures."""
    games = [random_game(seed, 900) for seed in range(100)]
    for node in (node for game in games for node in game.mainline()):
        node.comments = ["d=31, sd=54, mt=5231, tl=880123, s=41234567, n=215698234, wv=0.31"]
    texts = [f"{game.accept(chess.pgn.StringExporter())}\n\n" for game in games]
    return itertools.islice(itertools.cycle(texts), _GAMES // 8)


def _annotated_games():
    """Every move has prose, and nested variations."""
    notes = f"}} $1 {{{_REMARK}}} (1. a4 {{{_REMARK}}} (1. h4 h5 $2) 1... a5 2. b4 axb4)\n"
    return (re.sub(r"}\s*", lambda _: notes, game) for game in clocked_games(_GAMES))


def _set_positions():
    """No two start alike, as in a file of studies or from an opening book."""
    rng = random.Random(0)
    for _ in range(_GAMES // 40):
        board = chess.Board()
        for _ in range(40):
            if moves := list(board.legal_moves):
                fen, move = board.fen(), board.san_and_push(rng.choice(moves))
                yield f'[FEN "{fen}"]\n\n{move} {{[%eval 0.1]}} *\n\n'


def _timed(name, source, folder):
    out = folder / "out"
    took = plyscore_seconds("score", source, "--out", out, "--overwrite", "--engine", "embedded")
    record = json.loads((out / "run.json").read_text())
    plies = pq.read_table(out / "games", columns=["plies"])["plies"].to_numpy().sum()
    size = f"{record['counts']['scored']:,} games, {plies:,} plies"
    return f"{name}: {took:.1f} s for {size}, {record['inputs']['bytes'] >> 20} MiB"


def shapes(folder):
    for name, games in [
        ("usual", clocked_games(_GAMES)),
        ("long engine games", _long_games()),
        ("heavily annotated", _annotated_games()),
        ("set positions", _set_positions()),
    ]:
        yield _timed(name, pgn_file(folder, games), folder)
    files = {f"{number}.pgn": game.encode() for number, game in enumerate(clocked_games(_GAMES))}
    (many := folder / "many").mkdir()
    for name, data in files.items():
        (many / name).write_bytes(data)
    yield _timed("a file for each game", many, folder)
    with servers.s3():
        bucket, some = servers.new_bucket(), itertools.islice(files.items(), _GAMES // 10)
        s3 = fsspec.filesystem("s3", skip_instance_cache=True)
        s3.pipe({f"{bucket}/{name}": data for name, data in some})
        yield _timed("a file for each game, on S3", bucket, folder)
