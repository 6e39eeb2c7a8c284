import numpy as np
import pytest

from plyscore.games.board.fen import compiled_board
from plyscore.games.board.rules import USUAL_START, legal_moves, play

# The standard positions and counts of the Chess Programming Wiki.
PERFT = [
    ("rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1", False, 4, 197_281),
    ("r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1", False, 4, 4_085_603),
    ("8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - - 0 1", False, 5, 674_624),
    ("r3k2r/Pppp1ppp/1b3nbN/nP6/BBP1P3/q4N2/Pp1P2PP/R2Q1RK1 w kq - 0 1", False, 4, 422_333),
    ("rnbq1k1r/pp1Pbppp/2p5/8/2B5/8/PPP1NnPP/RNBQK2R w KQ - 1 8", False, 4, 2_103_487),
    ("r4rk1/1pp1qppp/p1np1n2/2b1p1B1/2B1P1b1/P1NP1N2/1PP1QPPP/R4RK1 w - - 0 10", False, 3, 89_890),
    ("bqnb1rkr/pp3ppp/3ppn2/2p5/5P2/P2P4/NPP1P1PP/BQ1BNRKR w HFhf - 2 9", True, 4, 326_672),
    ("2nnrbkr/p1qppppp/8/1ppb4/6PP/3PP3/PPP2P2/BQNNRBKR w HEhe - 1 9", True, 4, 667_366),
]


def perft(board, depth):
    """Return the number of ways in which `depth` legal plies can be played."""
    moves = np.empty(256, np.int16)
    count = legal_moves(board, moves)
    if depth == 1:
        return count
    total = 0
    for move in moves[:count]:
        after = board.copy()
        play(after, move)
        total += perft(after, depth - 1)
    return total


@pytest.mark.parametrize(("fen", "chess960", "depth", "count"), PERFT)
def test_perft(fen, chess960, depth, count):
    assert perft(compiled_board(fen, chess960), depth) == count


def test_the_usual_start_agrees_with_python_chess():
    assert USUAL_START.tolist() == compiled_board(None, False).tolist()
