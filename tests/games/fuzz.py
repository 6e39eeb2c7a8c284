"""Read mutated games between whole ones: python -m tests.games.fuzz ROUNDS [SEED].

Set NUMBA_BOUNDSCHECK=1, and NUMBA_CACHE_DIR to a folder of its own.
"""

import random
import re
import sys
from pathlib import Path

import chess

from plyscore.games.board.replay import Replay, has_flag
from plyscore.games.parse import read_games

_INPUTS = Path(__file__).parent / "inputs" / "files"
_GAMES_IN_A_ROUND = 50

_SINGLE_BYTES = b'{}()[]";%$.=+#-x\n\r\\\0 0189abhKQNO\xe2\xff'
_INSERTIONS = [
    *(bytes([byte]) for byte in _SINGLE_BYTES),
    b"[%clk ",
    b"[%eval #",
    b"[%emt 1:",
    b"1-0",
    b"O-O-O",
    b"9" * 30,
    "♘…½".encode(),
    b'[FEN "',
]
# This whole game stands between the mutated ones, and must always be read.
_GUARD = b'\n\n[Event "Guard"]\n[Site "?"]\n[White "Guard"]\n\n1. e4 e5 2. Nf3 1-0\n\n'


def _example_games():
    games = []
    for file in sorted(_INPUTS.glob("*.pgn")):
        games += re.split(rb"(?=\[Event )", file.read_bytes())
    return [game for game in games if game]


def _mutated(game, rng):
    """Return a game with a few insertions and replacements, and sometimes without its end."""
    game = bytearray(game)
    for _ in range(rng.randint(1, 5)):
        at = rng.randrange(len(game))
        insertion = rng.choice(_INSERTIONS)
        replaced = rng.choice([0, 0, 1, 3, 20])
        game[at : at + replaced] = insertion
    if rng.random() < 0.3:
        game = game[: rng.randint(1, len(game))]
    return bytes(game)


def _is_guard(row):
    return row["white"] == "Guard" and row["plies"] == 3


def _check_none_is_lost(games, mutants):
    """Check the games of a text that has two guards before and after each of `mutants`."""
    rows = games.select(["white", "plies"]).to_pylist()
    guards = [index for index, row in enumerate(rows) if _is_guard(row)]
    assert len(guards) == 2 * (len(mutants) + 1), "a game took its neighbour with it"
    for number, mutant in enumerate(mutants):
        guard_before = guards[2 * number + 1]
        guard_after = guards[2 * number + 2]
        whole_tags = re.findall(rb'^\[\w+ "[^"\n]*"\]', mutant, re.MULTILINE)
        if len(whole_tags) > 1:
            assert guard_after > guard_before + 1, f"a game vanished: {mutant!r}"


def _check_legal_or_rejected(games):
    rows = games.select(["start_fen", "moves", "plies", "reason"]).to_pylist()
    for row, chess960 in zip(rows, has_flag(games, "chess960"), strict=True):
        is_rejected = bool(row["reason"])
        assert is_rejected == (row["plies"] == 0)
        board = chess.Board(row["start_fen"] or chess.STARTING_FEN, chess960=chess960)
        for move in row["moves"]:
            board.push_uci(move)  # This raises an error if the move is illegal.


def fuzz(rounds, seed=0):
    rng = random.Random(seed)
    examples = _example_games()
    for _ in range(rounds):
        mutants = [_mutated(rng.choice(examples), rng) for _ in range(_GAMES_IN_A_ROUND)]
        # Guards come in pairs, as one alone between "{" and "}" is a game that a comment quotes.
        two_guards = 2 * _GUARD
        games = read_games(two_guards + two_guards.join(mutants) + two_guards)
        _check_none_is_lost(games, mutants)
        _check_legal_or_rejected(games)
        assert len(Replay.of(games).position_states) >= len(games)
        # With nothing after it, a game shows whether a kernel reads past the end of the text.
        read_games(mutants[0])


if __name__ == "__main__":
    fuzz(*map(int, sys.argv[1:]))
