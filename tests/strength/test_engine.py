import statistics
import sys

import chess
import chess.engine
import numpy as np
import pytest

from plyscore.games.parse import read_games
from plyscore.strength.engine.analysis import Analyser, use_embedded
from plyscore.strength.engine.budgets import Budget
from plyscore.strength.engine.openings import known_opening
from plyscore.strength.engine.process import (
    Engine,
    EngineError,
    Line,
    engine_name,
    find_stockfish,
    last_report,
)
from plyscore.strength.engine.reconciling import reconciled
from tests.bench.engine import ase_of
from tests.support import SAMPLE, needs_shared, random_game, shared_pgn

GAMES = read_games(SAMPLE.read_bytes())


@pytest.fixture(scope="module")
def analyse():
    return Analyser(find_stockfish(), Budget(1000))


def script(folder, body):
    (path := folder / "engine").write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


def test_a_search_gives_the_scores_that_python_chess_gets():
    ours, board = Engine(find_stockfish(), lines=1), chess.Board()
    ours.new_game(chess960=False)
    with chess.engine.SimpleEngine.popen_uci(find_stockfish()) as theirs:
        for move in GAMES["moves"][0].as_py()[:-1]:
            board.push_uci(move)
            (line,) = ours.search(" ".join(["startpos moves", *map(str, board.move_stack)]), 1000)
            expected = theirs.analyse(board, chess.engine.Limit(nodes=1000))["score"].relative
            assert line.score == (expected.mate() if line.is_mate else expected.score())


def test_scores_are_whites_and_follow_a_deeper_search(analyse):
    (game,), board, misses = analyse(GAMES[:1]).to_pylist(), chess.Board(), []
    with chess.engine.SimpleEngine.popen_uci(find_stockfish()) as engine:
        for move, score in zip(game["moves"][:24], game["evals"], strict=False):
            board.push_uci(move)
            deep = engine.analyse(board, chess.engine.Limit(nodes=10_000))["score"].white()
            misses.append(abs(score - deep.score()))
    assert statistics.median(misses) < 50
    assert (game["start_eval"], game["mates"][-1], game["best_moves"][-1]) == (15, 0, "d1d8")


def test_neighbouring_scores_correct_each_other():
    def scores(lines, played, settled=0):
        return [line.score for line in reconciled(lines, played, settled)]

    best, reply = Line("e2e4", 40, False), Line("e7e5", 40, False)
    assert scores([best, reply], ["d2d4"]) == [40, 40]  # a real loss
    assert sum(scores([best, reply], ["e2e4"])) == pytest.approx(0.3 * 80, abs=1)
    gain = scores([best, reply._replace(score=-140)], ["d2d4"])
    assert -15 < sum(gain) <= 0 and gain[0] > 90
    assert scores([best, reply], ["e2e4"], settled=1)[0] == 40
    assert scores([best, Line("e7e5", -3, True)], ["e2e4"])[1] == -3
    assert scores([best, Line("", 0, False)], ["e2e4"])[1] == 0


def test_the_table_of_openings():
    board = chess.Board()
    lines = known_opening(moves := ["e2e4", "e7e5", "g1f3", "b8c6", "h2h4", "h7h5", "a2a4"])
    assert 5 <= len(lines) < 8
    for line, move in zip(lines, moves, strict=False):
        assert board.is_legal(chess.Move.from_uci(line.move)) and abs(line.score) < 120
        board.push_uci(move)


@needs_shared
@pytest.mark.slow
def test_mean_ase_does_not_drift_with_the_budget():
    games = read_games(shared_pgn("train/analysed-clocked"))[:16]
    passes = [Analyser(find_stockfish(), Budget(nodes))(games) for nodes in (100, 2_000)]
    fewest, more, deep = (np.nanmean(ase_of(scored)) for scored in (*passes, use_embedded(games)))
    assert [fewest, more] == pytest.approx([deep, deep], abs=0.03)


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
    games = read_games("1. e4 a5 2. h4 *\n\n1. a3 a5 2. h4 *\n\n1. d4 a5 2. h4 *")
    result = Analyser(script(tmp_path, dies_at_a3), Budget(1000))(games)
    assert result["reason"].to_pylist() == [None, "engine_failed", None]
    assert result["evals"][2] == analyse(games)["evals"][2]


@pytest.mark.parametrize("hang", ["sleep 600", "while :; do :; done"])
def test_a_hung_engine_is_replaced(tmp_path, analyse, monkeypatch, hang):
    monkeypatch.setattr("plyscore.strength.engine.process.TIMEOUT_SECONDS", 0.6)
    once = f"*h2h4*) mkdir {tmp_path}/hung 2>/dev/null && {hang};;"
    hangs = (
        f'while read line; do case "$line" in {once} esac; echo "$line"; done | {find_stockfish()}'
    )
    games = read_games("1. e4 a5 2. h4 *")
    assert Analyser(script(tmp_path, hangs), Budget(1000))(games).equals(analyse(games))
    assert (tmp_path / "hung").exists()


def test_an_engine_that_gets_little_cpu_time_has_not_hung(tmp_path, monkeypatch):
    """The engine is silent for twice its limit, and works for a tenth of that time."""
    monkeypatch.setattr("plyscore.strength.engine.process.TIMEOUT_SECONDS", 1)
    (tmp_path / "starved.py").write_text(
        "import time\n"
        "for turn in range(20):\n"
        "    while time.process_time() < turn / 100: pass\n"
        "    time.sleep(0.1)\n"
    )
    delay = f"go*) {sys.executable} -S {tmp_path}/starved.py;;"
    relay = f'while read line; do case "$line" in {delay} esac; echo "$line"; done'
    engine = Engine(script(tmp_path, f"{relay} | {find_stockfish()}"), lines=1)
    assert engine.search("startpos", 200) == Engine(find_stockfish(), 1).search("startpos", 200)


def test_an_engine_that_can_search_nothing_fails_the_run(tmp_path):
    until_go = 'while read line; do case "$line" in go*) exit;; esac; echo "$line"; done'
    body = f"{until_go} | {find_stockfish()}"
    with pytest.raises(EngineError, match="stopped"):
        Analyser(script(tmp_path, body), Budget(1000))(GAMES)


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
