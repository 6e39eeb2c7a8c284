"""SAN and FEN, against python-chess."""

import chess
import pytest

from plyscore.games.board.replay import Replay
from plyscore.games.board.writing import written_plies
from plyscore.games.parse import read_games
from tests.support import SAMPLE, oracle_games, random_game

SET_POSITIONS = [
    "3k4/8/8/Q2Q4/8/Q2Q4/8/4K3 b - - 97 1234",  # queens that need a file, a rank or both
    "4k3/PPP5/8/8/8/8/5ppp/2K5 w - - 0 60",
    "r3k2r/8/8/8/8/8/8/R3K2R b Kq - 5 20",
    "4k3/8/8/3pP3/8/8/8/4K3 w - d6 0 9",
]
BY_HAND = [
    ("4k3/2p5/8/KP5r/8/8/8/8 b - - 0 1", "c5 Ka4"),  # the capture en passant would be illegal
    ("4k3/8/8/b7/8/2N5/8/4K1N1 w - - 0 1", "Ne2"),  # the other knight is pinned
    ("4rkr1/4p1p1/8/8/8/8/8/4K2R w K - 0 1", "O-O#"),
    ("1r1k1r1r/8/8/8/8/8/8/RR1K3R w HBfb - 0 1", "Rh2 Rh7"),  # rooks outside the castling ones
]


def played(fen, sans):
    board = chess.Board(fen, chess960="B" in fen.split()[2])
    for san in sans.split():
        board.push_san(san)
    return chess.pgn.Game.from_board(board)


GAMES = {
    "real": lambda: oracle_games(SAMPLE.read_text()),
    "random": lambda: [random_game(seed, 300) for seed in range(25)],
    "chess960": lambda: [
        random_game(seed, 90, chess.Board.from_chess960_pos(seed * 23)) for seed in range(40)
    ],
    "set positions": lambda: [
        random_game(seed, 30, chess.Board(fen)) for fen in SET_POSITIONS for seed in range(10)
    ],
    "by hand": lambda: [played(*case) for case in BY_HAND],
}


@pytest.mark.parametrize("make_games", GAMES.values(), ids=GAMES)
def test_each_ply_is_written_as_python_chess_writes_it(make_games):
    games = make_games()
    expected = []
    for game in games:
        board = game.board()
        for move in game.mainline_moves():
            expected.append((board.fullmove_number, board.san(move), board.fen()))
            board.push(move)
    table = read_games("\n\n".join(map(str, games)))
    columns = written_plies(table, Replay.of(table)).values()
    assert list(zip(*(column.to_pylist() for column in columns), strict=True)) == expected
