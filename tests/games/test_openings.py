"""Openings and phases, against python-chess and against Lichess's own tags."""

import chess
import pyarrow as pa
import pyarrow.parquet as pq

from plyscore.games.board.replay import Replay
from plyscore.games.openings import openings
from plyscore.games.parse import read_games
from plyscore.games.phases import phase_names, ply_phases
from tests.support import ROOT, SAMPLE, SHARED, needs_shared, oracle_games, random_game

NAJDORF = {"opening": "Sicilian Defense: Najdorf Variation", "eco": "B90"}
NAJDORF_MOVES = "1. e4 c5 2. Nf3 d6 3. d4 cxd4 4. Nxd4 Nf6 5. Nc3 a6"
ENDING = "4k3/8/8/8/8/8/4P3/R3K3 b - - 0 40"


def opening_of(text):
    (row,) = openings(read_games(text)).to_pylist()
    return row


def test_a_game_is_named_after_the_last_named_position_in_any_order_of_moves():
    assert opening_of(f"{NAJDORF_MOVES} *") == NAJDORF
    assert opening_of(f"{NAJDORF_MOVES} 6. Kd2 Kd7 *") == NAJDORF
    assert opening_of("1. Nf3 d6 2. d4 Nf6 3. Nc3 c5 4. e4 cxd4 5. Nxd4 a6 *") == NAJDORF


def test_each_tag_comes_before_the_moves_unless_it_is_unknown():
    assert opening_of(f'[Opening "Mine"]\n\n{NAJDORF_MOVES} *') == NAJDORF | {"opening": "Mine"}
    assert opening_of(f'[ECO "B99a"]\n\n{NAJDORF_MOVES} *') == NAJDORF | {"eco": "B99"}
    assert opening_of(f'[Opening "?"]\n[ECO "000"]\n\n{NAJDORF_MOVES} *') == NAJDORF


def test_a_game_from_a_set_position_has_no_name():
    assert opening_of(f'[FEN "{ENDING}"]\n\n40... Kd7 *') == {"opening": None, "eco": None}


def test_no_games_have_no_openings_and_no_phases():
    none = read_games("1. e4 *").slice(0, 0)
    assert len(openings(none)) == len(ply_phases(Replay.of(none))) == 0


def test_names_are_those_that_python_chess_looks_up():
    table = pq.read_table(ROOT / "games" / "openings.parquet").to_pydict()
    name_of = dict(zip(table["epd"], table["name"], strict=True))
    games = [*oracle_games(SAMPLE.read_text()), *map(random_game, range(30))]
    expected = []
    for game in games:
        game.headers.pop("Opening", None)
        names = [name_of.get(node.board().epd()) for node in list(game.mainline())[:40]]
        expected.append([name for name in names if name][-1])
    found = openings(read_games("\n\n".join(map(str, games))))
    assert found["opening"].to_pylist() == expected


@needs_shared
def test_names_from_the_moves_are_those_that_lichess_gave():
    games = read_games((SHARED / "wild/files/lichess-study/wcc2023.pgn").read_bytes())
    no_tags = pa.array([[]] * len(games), games["tags"].type)
    untagged = games.drop_columns("tags").append_column("tags", no_tags)
    assert openings(untagged).to_pylist() == openings(games).to_pylist()


def plain_phases(game):
    board = game.board()
    phase = "opening"
    for ply, move in enumerate(game.mainline_moves()):
        pieces = chess.popcount(board.occupied & ~board.pawns & ~board.kings)
        white_at_home = chess.popcount(board.occupied_co[chess.WHITE] & chess.BB_RANK_1)
        black_at_home = chess.popcount(board.occupied_co[chess.BLACK] & chess.BB_RANK_8)
        if phase == "opening" and (pieces <= 10 or min(white_at_home, black_at_home) < 4):
            phase = "middlegame"
        if phase == "opening" and ply >= 30:
            phase = "middlegame"
        if pieces <= 6:
            phase = "endgame"
        yield phase
        board.push(move)


def test_phases_are_those_of_a_plain_loop():
    games = [*oracle_games(SAMPLE.read_text()), random_game(0, board=chess.Board(ENDING))]
    games += [random_game(seed, 300) for seed in range(20)]
    replay = Replay.of(read_games("\n\n".join(map(str, games))))
    expected = [phase for game in games for phase in plain_phases(game)]
    assert phase_names(ply_phases(replay)).to_pylist() == expected
    assert set(expected) == {"opening", "middlegame", "endgame"}
