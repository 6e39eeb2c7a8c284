"""Compare the reader with python-chess."""

import csv
import logging

import chess
import pytest

from plyscore.games.parse import read_games
from tests.support import SHARED, needs_shared, oracle_games, random_game, shared_pgn, uci_moves


def read_back(games):
    return read_games("\n\n".join(map(str, games)))


def test_random_games():
    games = [random_game(seed, 300) for seed in range(150)]
    assert read_back(games)["moves"].to_pylist() == [uci_moves(game) for game in games]


def test_random_chess960_games():
    games = [random_game(seed, 100, chess.Board.from_chess960_pos(seed * 7)) for seed in range(100)]
    table = read_back(games)
    assert table["moves"].to_pylist() == [uci_moves(game) for game in games]
    assert all("chess960" in flags for flags in table["flags"].to_pylist())


def test_lower_case_is_read_rightly_or_rejected():
    games = [random_game(seed, 80) for seed in range(300)]
    texts = [chess.Board().variation_san(game.mainline_moves()).lower() + " *" for game in games]
    rows = read_games("\n\n".join(texts)).to_pylist()
    for game, row in zip(games, rows, strict=True):
        assert row["moves"] == uci_moves(game) or row["reason"] == "ambiguous_move"
    assert sum(bool(row["reason"]) for row in rows) < 10


@needs_shared
@pytest.mark.parametrize("name", ["train/random-clocked", "train/analysed-clocked"])
def test_real_games(name):
    start_of_file = shared_pgn(name).decode()[:1_500_000]
    text, _, _cut_off_game = start_of_file.rpartition("[Event ")
    for game, row in zip(oracle_games(text), read_games(text).to_pylist(), strict=True):
        nodes = list(game.mainline())
        assert row["moves"] == uci_moves(game)
        unknown = [None] * len(nodes)
        assert (row["clocks"] or unknown) == [node.clock() for node in nodes]
        scores = [node.eval() and node.eval().white().score() for node in nodes]
        assert (row["embedded_evals"] or unknown) == scores
        assert row["white"] == game.headers["White"] or game.headers["White"] == "?"


def wild_files():
    manifest = SHARED / "wild" / "manifest.tsv"
    if not manifest.exists():
        return []
    rows = csv.DictReader(manifest.read_text().splitlines(), delimiter="\t")
    return [(row["file"], int(row["games"])) for row in rows]


@needs_shared
@pytest.mark.parametrize(("name", "count"), wild_files())
def test_wild_files(name, count, caplog):
    caplog.set_level(logging.CRITICAL, "chess.pgn")
    rows = read_games((SHARED / "wild" / "files" / name).read_bytes()).to_pylist()
    assert len(rows) == count
    for row in rows[:40]:
        oracle = oracle_games(row["text"])
        if row["reason"] or len(oracle) != 1 or oracle[0].errors:
            continue
        has_null_move = not all(oracle[0].mainline_moves())
        if not has_null_move:
            assert row["moves"] == uci_moves(oracle[0])
