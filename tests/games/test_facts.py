import chess
import numpy as np
import pyarrow as pa

from plyscore.games.board.replay import Replay
from plyscore.games.facts import moves
from plyscore.games.facts.position import BEST_GAIN, MATE_THREAT, MATERIAL, SIDE_FACTS
from plyscore.games.parse import read_games
from plyscore.ratingnet.puzzles.choices import OPPONENT_MOVE, SOLUTION, solver_choices
from plyscore.ratingnet.puzzles.rater import parse_puzzles
from tests.support import random_game


def facts(text):
    return moves.move_facts(Replay.of(read_games(text)))


def test_material_and_checks_agree_with_python_chess():
    for seed in range(10):
        game = random_game(seed)
        for node, row in zip(game.mainline(), facts(str(game)).numbers, strict=True):
            board = node.board()
            mover = not board.turn
            counts = [len(board.pieces(piece, mover)) for piece in range(chess.PAWN, chess.KING)]
            assert row[: len(counts)].tolist() == counts
            assert row[MATERIAL] == np.dot(counts, [1, 3, 3, 5, 9])
            assert row[moves._CHECK] == board.is_check()


def test_a_hung_queen_is_the_opponents_to_take():
    hangs_queen, misses_it = facts("1. e4 d5 2. Qg4 a6 *").numbers[2:]
    opponents_facts = hangs_queen[SIDE_FACTS:]
    assert opponents_facts[BEST_GAIN] == 9
    assert misses_it[moves._MISSED] == 9


def test_only_the_queens_move_threatens_the_scholars_mate():
    numbers = facts("1. e4 e5 2. Bc4 Nc6 3. Qh5 *").numbers
    assert numbers[:, MATE_THREAT].tolist() == [0, 0, 0, 0, 1]


def test_transpositions_have_one_opening_key():
    first, second = facts("1. d4 e6 2. c4 *\n\n1. c4 e6 2. d4 *").opening_keys
    is_same_position = first[:3] == second[:3]
    assert is_same_position.tolist() == [False, False, True]


def test_a_solvers_choices_are_the_legal_moves():
    line = "e2e4 e7e5 g1f3 b8c6"
    puzzles = parse_puzzles(pa.table({"fen": [chess.STARTING_FEN], "line": [line]}))
    choices = solver_choices(Replay.of(puzzles))
    # Each turn has a row for the opponent's move, and one for each of the solver's legal moves.
    assert choices.filled.tolist() == [1 + 20, 1 + 29]

    played = choices.numbers[:, [OPPONENT_MOVE, SOLUTION]].reshape(4, -1)
    assert played.tolist() == facts(line + " *").numbers.tolist()

    another_second_move = facts("e4 e5 Nf3 Qg5 *").numbers[-1]
    assert another_second_move.tolist() in choices.numbers[1].tolist()
