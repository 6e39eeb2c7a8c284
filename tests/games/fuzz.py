"""Reads mutated games between whole ones: python -m tests.games.fuzz ROUNDS [SEED].

Set NUMBA_BOUNDSCHECK=1, and NUMBA_CACHE_DIR to a folder of its own.
"""

import random
import re
import sys
from pathlib import Path

import chess

from plyscore.games.board.replay import Replay, has_flag
from plyscore.games.parse import read_games

_PIECES = [*(bytes([byte]) for byte in b'{}()[]";%$.=+#-x\n\r\\\0 0189abhKQNO\xe2\xff')]
_PIECES += [
    b"[%clk ",
    b"[%eval #",
    b"[%emt 1:",
    b"1-0",
    b"O-O-O",
    b"9" * 30,
    "♘…½".encode(),
    b'[FEN "',
]
_GUARD = b'\n\n[Event "Guard"]\n[Site "?"]\n[White "Guard"]\n\n1. e4 e5 2. Nf3 1-0\n\n'


def _mutated(game, rng):
    game = bytearray(game)
    for _ in range(rng.randint(1, 5)):
        at = rng.randrange(len(game))
        game[at : at + rng.choice([0, 0, 1, 3, 20])] = rng.choice(_PIECES)
    return bytes(game[: rng.randint(1, len(game))] if rng.random() < 0.3 else game)


def _check_legal(games):
    rows = games.select(["start_fen", "moves"]).to_pylist()
    for row, chess960 in zip(rows, has_flag(games, "chess960"), strict=True):
        board = chess.Board(row["start_fen"] or chess.STARTING_FEN, chess960=chess960)
        for move in row["moves"]:
            board.push_uci(move)


def fuzz(rounds, seed=0):
    rng, files = random.Random(seed), sorted((Path(__file__).parent / "inputs/files").glob("*.pgn"))
    seeds = [
        game for file in files for game in re.split(rb"(?=\[Event )", file.read_bytes()) if game
    ]
    for _ in range(rounds):
        bodies = [_mutated(rng.choice(seeds), rng) for _ in range(50)]
        # Two guards, as one alone between "{" and "}" is a game that a comment quotes.
        games = read_games((2 * _GUARD).join([b"", *bodies, b""]))
        rows = games.select(["white", "plies", "reason"]).to_pylist()
        guards = [at for at, row in enumerate(rows) if (row["white"], row["plies"]) == ("Guard", 3)]
        assert len(guards) == 2 * len(bodies) + 2, "a game took its neighbour with it"
        for body, before, after in zip(bodies, guards[1::2], guards[2::2], strict=False):
            has_tags = len(re.findall(rb'^\[\w+ "[^"\n]*"\]', body, re.M)) > 1
            assert after > before + 1 or not has_tags, f"a game vanished: {body!r}"
        assert all(bool(row["plies"]) != bool(row["reason"]) for row in rows)
        assert len(Replay.of(games).position_states) >= len(games)
        _check_legal(games)
        read_games(bodies[0])  # with nothing after it, for reads past the end


if __name__ == "__main__":
    fuzz(*map(int, sys.argv[1:]))
