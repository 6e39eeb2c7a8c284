"""Games to test with, and running the command."""

import io
import random
import signal
import struct
import subprocess
import sys
from functools import cache
from pathlib import Path

import chess
import chess.pgn
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from plyscore.games.columns import with_columns
from plyscore.games.formats.containers import decompress, zstd
from plyscore.jobs.cli.main import app
from plyscore.jobs.scored.schema import SCORED_COLUMNS
from plyscore.ratingnet.schema import RATING_COLUMNS

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
MAIA = SHARED / "maia"
SAMPLE = ROOT / "docs" / "sample.pgn"
RELEASED = ROOT / "tests" / "released" / "version-1"
PLYSCORE = str(Path(sys.executable).parent / "plyscore")

needs_shared = pytest.mark.skipif(not (SHARED / "games").is_dir(), reason="needs ../shared")
needs_maia = pytest.mark.skipif(not MAIA.is_dir(), reason="needs ../shared/maia")


def shared_pgn(name):
    return b"".join(decompress(iter([(SHARED / "games" / f"{name}.pgn.zst").read_bytes()])))


def random_game(seed, most_plies=120, board=None, **tags):
    """Legal moves, with a taste for castling, promotions and en passant."""
    rng = random.Random(seed)
    board = board or chess.Board()
    for _ in range(rng.randint(most_plies // 3, most_plies)):
        moves = list(board.legal_moves)
        if moves:
            rare = [
                m for m in moves if m.promotion or board.is_castling(m) or board.is_en_passant(m)
            ]
            board.push(rng.choice(rare if rare and rng.random() < 0.5 else moves))
    game = chess.pgn.Game.from_board(board)
    game.headers.update({"Site": f"https://lichess.org/{seed:08}", **tags})
    return game


@cache
def rated_pgn(count, most_plies=40):
    """Random games in which stronger players move faster, so that there is something to learn."""
    texts = []
    for seed in range(count):
        rng = random.Random(seed)
        rating = rng.randint(900, 2300)
        tags = {"White": f"w{seed}", "Black": f"b{seed}", "TimeControl": "300+0"}
        tags |= {"WhiteElo": str(rating), "BlackElo": str(rating + rng.randint(-40, 40))}
        tags |= {"Date": f"2024.01.{seed % 28 + 1:02}", "Result": rng.choice(["1-0", "0-1"])}
        game = random_game(seed, most_plies, **tags)
        for ply, node in enumerate(game.mainline()):
            node.set_clock(300 - ply // 2 * ((2500 - rating) // 200))
        texts.append(f"{game}\n\n")
    return "".join(texts)


def puzzles_csv(count):
    """The ends of random games, as puzzles whose longer lines are rated higher."""
    rows = []
    for seed in range(count):
        game = random_game(seed, 40)
        plies = 6 if seed % 2 else 2
        moves = uci_moves(game)
        fen = list(game.mainline())[-plies - 1].board().fen() if len(moves) > plies else ""
        rows.append(f"{seed},{fen},{' '.join(moves[-plies:])},{600 + 250 * plies}")
    return "\n".join(rows)


def on_lichess(games):
    """The games with the scales that the first stage of scoring would add."""
    added = {"rating_scale": pa.repeat("lichess", len(games))}
    return with_columns(games, added | {"centipawn_scale": pa.repeat(1.0, len(games))})


def oracle_games(text):
    file = io.StringIO(text)
    return list(iter(lambda: chess.pgn.read_game(file), None))


def uci_moves(game):
    return [move.uci() for move in game.mainline_moves()]


def as_lichess_frames(data, frame_bytes):
    """zstd frames that end anywhere, each after a skippable frame that gives its length."""
    frames = (zstd.compress(data[at : at + frame_bytes]) for at in range(0, len(data), frame_bytes))
    return b"".join(struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame for frame in frames)


def plyscore(*arguments, status=0, timeout=500, **options):
    command = [PLYSCORE, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def as_in_a_terminal(*arguments):
    """A running command that hears Ctrl-C, even if the tests were started deaf to it."""
    return subprocess.Popen(
        [PLYSCORE, *arguments],
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def in_process(*arguments):
    """The command, without the cost of a new interpreter. Its errors are raised, and a status
    that it exits with is returned."""
    return app([*map(str, arguments)], standalone_mode=False)


def games_in(out):
    return pq.read_table(out / "games").sort_by(
        [("source", "ascending"), ("source_index", "ascending")]
    )


def assert_same_scores(games, expected, names=SCORED_COLUMNS.names):
    for name in set(names) - {"source", "source_index"}:
        for value, wanted in zip(games[name].to_pylist(), expected[name].to_pylist(), strict=True):
            assert value == (
                pytest.approx(wanted, abs=2) if name in RATING_COLUMNS.names else wanted
            ), name
