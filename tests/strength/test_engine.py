import chess
import chess.engine
import pytest

from games.parse import read_games
from strength.analysis import Analyser
from strength.budgets import Budget
from strength.engine import EngineError, Line, engine_name, find_stockfish, last_report
from tests.support import SAMPLE, random_game

GAMES = read_games(SAMPLE.read_bytes())


@pytest.fixture(scope="module")
def analyse():
    return Analyser(find_stockfish(), Budget(1000))


def script(folder, body):
    (path := folder / "engine").write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


def test_scores_are_those_that_python_chess_gets(analyse):
    (game,), board = analyse(GAMES[:1]).to_pylist(), chess.Board()
    with chess.engine.SimpleEngine.popen_uci(find_stockfish()) as engine:
        engine.analyse(board, chess.engine.Limit(nodes=1000))
        for move, score, mate in list(
            zip(game["moves"], game["evals"], game["mates"], strict=True)
        )[:-1]:
            board.push_uci(move)
            expected = engine.analyse(board, chess.engine.Limit(nodes=1000))["score"].white()
            assert (score, mate) == (expected.score(), expected.mate())
    assert (game["start_eval"], game["mates"][-1], game["best_moves"][-1]) == (15, 0, "d1d8")


def test_a_game_does_not_depend_on_the_one_before(analyse):
    assert analyse(GAMES[:2])[1:].equals(analyse(GAMES[1:2]))


def test_set_positions_chess960_and_stalemate(analyse):
    shuffled = random_game(3, 40, chess.Board.from_chess960_pos(3))
    black_first = '[FEN "7K/8/6q1/8/8/8/8/k7 b KQkq - 0 1"]\n\n1... Qf7 *'
    chess960, stalemate = analyse(read_games(f"{shuffled}\n\n{black_first}")).to_pylist()
    board = shuffled.board()
    for played, best in zip(chess960["moves"], chess960["best_moves"], strict=True):
        assert board.is_legal(chess.Move.from_uci(best))
        board.push_uci(played)
    assert (stalemate["start_mate"] or stalemate["start_eval"]) < 0
    assert stalemate["evals"] == [0]


def test_several_lines():
    (game,) = Analyser(find_stockfish(), Budget(3000, lines=3))(
        read_games("e4 f6 Qh5+ g6 *")
    ).to_pylist()
    assert [len(set(moves)) for moves in game["line_moves"]] == [3, 3, 3, 1]
    assert [moves[0] for moves in game["line_moves"]] == game["best_moves"]


def test_a_game_that_kills_the_engine_is_set_aside_alone(tmp_path, analyse):
    until_a3 = 'while read line; do case "$line" in *a2a3*) exit;; esac; echo "$line"; done'
    dies_at_a3 = f"{until_a3} | {find_stockfish()}"
    games = read_games("1. e4 e5 *\n\n1. a3 e5 *\n\n1. d4 d5 *")
    result = Analyser(script(tmp_path, dies_at_a3), Budget(1000))(games)
    assert result["reason"].to_pylist() == [None, "engine_failed", None]
    assert result["evals"][2] == analyse(games)["evals"][2]


def test_the_last_report_counts_even_as_a_bound():
    output = [
        "info depth 6 seldepth 3 multipv 1 score cp 211 nodes 291 pv f3h4 e7e5",
        "info depth 7 seldepth 5 multipv 1 score cp 73 upperbound nodes 1000 pv d1b3",
    ]
    assert last_report(output) == (7, [Line("d1b3", 73, False)])


@pytest.mark.parametrize(
    ("body", "said"),
    [("echo hello", "does not answer"), ("echo id name Stockfish 14", "old scale")],
)
def test_unfit_engines(tmp_path, body, said):
    with pytest.raises(EngineError, match=said):
        engine_name(script(tmp_path, body))
