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
    path = folder / "engine"
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


def faulty_stockfish(folder, on_command, action):
    """A Stockfish behind a script, which runs `action` before any command that fits a pattern."""
    check = f'case "$line" in {on_command}) {action};; esac'
    relay = f'while read line; do {check}; echo "$line"; done'
    return script(folder, f"{relay} | {find_stockfish()}")


def test_a_search_gives_the_scores_that_python_chess_gets():
    ours = Engine(find_stockfish(), lines=1)
    ours.new_game(chess960=False)
    board = chess.Board()
    all_but_the_mate = GAMES["moves"][0].as_py()[:-1]
    with chess.engine.SimpleEngine.popen_uci(find_stockfish()) as theirs:
        for move in all_but_the_mate:
            board.push_uci(move)
            moves_so_far = " ".join(map(str, board.move_stack))
            (line,) = ours.search(f"startpos moves {moves_so_far}", 1000)
            expected = theirs.analyse(board, chess.engine.Limit(nodes=1000))["score"].relative
            assert line.score == (expected.mate() if line.is_mate else expected.score())


def test_scores_are_whites_and_follow_a_deeper_search(analyse):
    (game,) = analyse(GAMES[:1]).to_pylist()
    board = chess.Board()
    differences = []
    with chess.engine.SimpleEngine.popen_uci(find_stockfish()) as engine:
        for move, score in zip(game["moves"][:24], game["evals"], strict=False):
            board.push_uci(move)
            deep = engine.analyse(board, chess.engine.Limit(nodes=10_000))["score"].white()
            differences.append(abs(score - deep.score()))
    assert statistics.median(differences) < 50
    assert game["start_eval"] == 15
    assert game["mates"][-1] == 0
    assert game["best_moves"][-1] == "d1d8"


def test_neighbouring_scores_correct_each_other():
    def scores_around(played, reply, settled=0):
        """The engine likes e4, at +40. The score after the move is the opponent's."""
        lines = reconciled([Line("e2e4", 40, is_mate=False), reply], [played], settled)
        return [line.score for line in lines]

    after_a_loss = Line("e7e5", 40, is_mate=False)
    assert scores_around("d2d4", after_a_loss) == [40, 40]  # Another move may really lose 80.
    before, after = scores_around("e2e4", after_a_loss)
    assert before + after == pytest.approx(0.3 * 80, abs=1)

    after_a_gain = Line("e7e5", -140, is_mate=False)
    before, after = scores_around("d2d4", after_a_gain)
    assert -15 < before + after <= 0
    assert before > 90

    mate = Line("e7e5", -3, is_mate=True)
    stalemate = Line("", 0, is_mate=False)
    assert scores_around("e2e4", after_a_loss, settled=1)[0] == 40
    assert scores_around("e2e4", mate)[1] == -3
    assert scores_around("e2e4", stalemate)[1] == 0


def test_the_table_of_openings():
    moves = ["e2e4", "e7e5", "g1f3", "b8c6", "h2h4", "h7h5", "a2a4"]
    lines = known_opening(moves)
    assert 5 <= len(lines) < 8
    board = chess.Board()
    for line, move in zip(lines, moves, strict=False):
        assert board.is_legal(chess.Move.from_uci(line.move))
        assert abs(line.score) < 120
        board.push_uci(move)


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize(("nodes", "count"), [(100, 16), (2_000, 6)])
def test_mean_ase_does_not_drift_with_the_budget(nodes, count):
    games = read_games(shared_pgn("train/analysed-clocked"))[:count]
    ours = ase_of(Analyser(find_stockfish(), Budget(nodes))(games))
    of_deep_analysis = ase_of(use_embedded(games))
    assert np.nanmean(ours) == pytest.approx(np.nanmean(of_deep_analysis), abs=0.03)


def test_a_game_does_not_depend_on_the_one_before(analyse):
    after_another = analyse(GAMES[:2])[1:]
    alone = analyse(GAMES[1:2])
    assert after_another.equals(alone)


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
    analyser = Analyser(find_stockfish(), Budget(3000, lines=3))
    (game,) = analyser(read_games("e4 f6 Qh5+ g6 *")).to_pylist()
    assert [len(set(moves)) for moves in game["line_moves"]] == [3, 3, 3, 1]
    assert [moves[0] for moves in game["line_moves"]] == game["best_moves"]


def test_a_game_that_kills_the_engine_is_set_aside_alone(tmp_path, analyse):
    dies_at_a3 = faulty_stockfish(tmp_path, on_command="*a2a3*", action="exit")
    games = read_games("1. e4 a5 2. h4 *\n\n1. a3 a5 2. h4 *\n\n1. d4 a5 2. h4 *")
    result = Analyser(dies_at_a3, Budget(1000))(games)
    assert result["reason"].to_pylist() == [None, "engine_failed", None]
    assert result["evals"][2] == analyse(games)["evals"][2]


@pytest.mark.parametrize("hang", ["sleep 600", "while :; do :; done"])
def test_a_hung_engine_is_replaced(tmp_path, analyse, monkeypatch, hang):
    monkeypatch.setattr("plyscore.strength.engine.process.TIMEOUT_SECONDS", 2)
    only_once = f"mkdir {tmp_path}/hung 2>/dev/null"  # This fails if the folder is there.
    hangs = faulty_stockfish(tmp_path, on_command="*h2h4*", action=f"{only_once} && {hang}")
    games = read_games("1. e4 a5 2. h4 *")
    assert Analyser(hangs, Budget(1000))(games).equals(analyse(games))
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
    delay = f"{sys.executable} -S {tmp_path}/starved.py"
    starved = Engine(faulty_stockfish(tmp_path, on_command="go*", action=delay), lines=1)
    usual = Engine(find_stockfish(), lines=1)
    assert starved.search("startpos", 200) == usual.search("startpos", 200)


def test_an_engine_that_can_search_nothing_fails_the_run(tmp_path):
    dies_at_once = faulty_stockfish(tmp_path, on_command="go*", action="exit")
    with pytest.raises(EngineError, match="stopped"):
        Analyser(dies_at_once, Budget(1000))(GAMES)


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
