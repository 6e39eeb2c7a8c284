"""Maia's inputs against python-chess, its network against plain PyTorch, and its view of moves."""

import gzip
import struct

import chess
import numpy as np
import pyarrow as pa
import pytest
import torch
from torch.nn.functional import batch_norm, conv2d, linear, relu

from plyscore.games.board.codes import NO_MOVE
from plyscore.games.board.replay import Replay, move_names
from plyscore.games.columns import per_ply, with_columns
from plyscore.games.parse import read_games
from plyscore.ratingnet.maia import stored
from plyscore.ratingnet.maia.files import RATINGS, file_name
from plyscore.ratingnet.maia.network import Maia
from plyscore.ratingnet.maia.positions import HALFMOVE_PLANE, Positions
from plyscore.ratingnet.maia.view import END_PLY, FIRST_PLY, view_of
from plyscore.strength.quality.centipawns import with_embedded_scores
from plyscore.strength.schema import EVALUATION_COLUMNS
from tests.ratingnet.common import DEVICES
from tests.support import MAIA, needs_maia, random_game, shared_pgn

REPEATS = "1. Nf3 Nf6 2. Ng1 Ng8 3. Nf3 Nf6 4. Rg1 Ng8 5. Rh1 Nf6 6. Ng1 Ng8 *"
PROMOTIONS = "1. a4 h5 2. a5 h4 3. a6 h3 4. axb7 hxg2 5. bxa8=N gxh1=R *"
CASTLING = "1. e4 d5 2. Nf3 Nc6 3. Bc4 Be6 4. d3 Qd7 5. O-O O-O-O *"
DIRECTIONS = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]
JUMPS = [(1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1), (-1, 2)]


def games_of(*texts):
    games = read_games("\n\n".join(f'[Event "?"]\n\n{text}' for text in texts))
    return with_columns(games, {}, EVALUATION_COLUMNS)


def movetext(seed, most_plies):
    return chess.Board().variation_san(random_game(seed, most_plies).mainline_moves()) + " *"


GAMES = games_of(REPEATS, PROMOTIONS, CASTLING, movetext(1, 330), movetext(2, 60))


def boards_of(games):
    for moves in games["moves"].to_pylist():
        board = chess.Board()
        yield board.copy()
        for move in moves:
            board.push_uci(move)
            yield board.copy()


def oracle_planes(board):
    mover = board.turn
    planes = np.zeros((112, 64))
    earlier = board.copy()
    for first in range(0, 104, 13):
        for square, piece in earlier.piece_map().items():
            plane = first + piece.piece_type - 1 + (0 if piece.color == mover else 6)
            planes[plane, square if mover else chess.square_mirror(square)] = 1
        planes[first + 12] = earlier.is_repetition(2)
        if not earlier.move_stack:
            break
        earlier.pop()
    for plane, side in ((104, mover), (106, not mover)):
        planes[plane] = board.has_queenside_castling_rights(side)
        planes[plane + 1] = board.has_kingside_castling_rights(side)
    planes[108] = mover == chess.BLACK
    planes[109] = board.halfmove_clock
    planes[111] = 1
    return planes.reshape(112, 8, 8)


def oracle_output(board, move):
    """The plane and the square of a move."""
    origin, target = move.from_square, move.to_square
    if board.is_castling(move):
        target = chess.square(7 if board.is_kingside_castling(move) else 0, origin // 8)
    if board.turn == chess.BLACK:
        origin, target = chess.square_mirror(origin), chess.square_mirror(target)
    files, ranks = target % 8 - origin % 8, target // 8 - origin // 8
    promotions = [chess.ROOK, chess.BISHOP, chess.QUEEN]
    if move.promotion in promotions:
        return 64 + 3 * (files + 1) + promotions.index(move.promotion), origin
    if (files, ranks) in JUMPS:
        return 56 + JUMPS.index((files, ranks)), origin
    steps = max(abs(files), abs(ranks))
    return 7 * DIRECTIONS.index((files // steps, ranks // steps)) + steps - 1, origin


def test_the_planes_and_the_legal_moves_are_those_of_python_chess():
    positions = Positions.of(Replay.of(GAMES))
    rows = np.arange(len(positions.boards))
    bits = np.unpackbits(positions.planes(rows).view(np.uint8), axis=1, bitorder="little")
    planes = bits.reshape(-1, 112, 8, 8).astype(int)
    planes[:, HALFMOVE_PLANE] *= positions.halfmoves[:, None, None]
    choices = positions.choices(rows)
    assert positions.repeats.sum() >= 3
    for row, board in zip(rows, boards_of(GAMES), strict=True):
        assert (planes[row] == oracle_planes(board)).all(), board.fen()
        is_legal = choices.codes[row] != NO_MOVE
        names = move_names(choices.codes[row][is_legal]).to_pylist()
        outputs = [(index % 80, index // 80) for index in choices.policy_indices[row][is_legal]]
        expected = {move.uci(): oracle_output(board, move) for move in board.legal_moves}
        assert dict(zip(names, outputs, strict=True)) == expected


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def encoded(value):
    """A protocol buffer of a tensor, or of a dict from field numbers to values or lists of them."""
    if isinstance(value, torch.Tensor):
        least, greatest = value.min().item(), value.max().item()
        steps = ((value - least) / (greatest - least) * 0xFFFF).round().numpy().astype("<u2")
        ends = b"\x0d" + struct.pack("<f", least) + b"\x15" + struct.pack("<f", greatest)
        return ends + b"\x1a" + varint(steps.nbytes) + steps.tobytes()
    message = b""
    for number, field in value.items():
        for part in map(encoded, field if isinstance(field, list) else [field]):
            message += varint(number << 3 | 2) + varint(len(part)) + part
    return message


def random_weights(seed):
    """A network in Maia's form, with two blocks, by the field numbers of its file."""
    torch.manual_seed(seed)

    def weight(*shape):
        return torch.randn(shape) * np.prod(shape[1:]) ** -0.5

    def bias(size):
        return torch.randn(size) / 4

    def convolution(inputs, outputs=64, size=3):
        statistics = {3: bias(outputs), 4: torch.rand(outputs) + 0.5}
        affine = {5: torch.rand(outputs) + 0.5, 6: bias(outputs)}
        return {1: weight(outputs, inputs, size, size)} | statistics | affine

    def block():
        excitation = {1: weight(8, 64), 2: bias(8), 3: weight(128, 8), 4: bias(128)}
        return {1: convolution(64), 2: convolution(64), 3: excitation}

    policy = {11: convolution(64), 3: {1: 3 * weight(80, 64, 3, 3), 2: bias(80)}}
    value = {6: convolution(64, 32, 1), 7: weight(128, 2048), 8: bias(128)}
    value |= {9: weight(3, 128), 10: bias(3)}
    return {1: convolution(112), 2: [block(), block()]} | policy | value


def plain_network(weights, inputs):
    def normalised(planes, layer):
        convolved = conv2d(planes, layer[1], padding="same")
        return batch_norm(convolved, layer[3], layer[4], layer[5], layer[6])

    planes = relu(normalised(inputs, weights[1]))
    for block in weights[2]:
        residual = normalised(relu(normalised(planes, block[1])), block[2])
        excitation = block[3]
        squeezed = relu(linear(residual.mean((2, 3)), excitation[1], excitation[2]))
        gates, shifts = linear(squeezed, excitation[3], excitation[4])[..., None, None].chunk(2, 1)
        planes = relu(planes + residual * gates.sigmoid() + shifts)
    hidden = relu(normalised(planes, weights[11]))
    policy = conv2d(hidden, weights[3][1], weights[3][2], padding="same")
    value = relu(linear(relu(normalised(planes, weights[6])).flatten(1), weights[7], weights[8]))
    return policy.flatten(2), linear(value, weights[9], weights[10]).softmax(-1)


def made_up_maia(device="cpu"):
    files = [gzip.compress(encoded({10: random_weights(seed)}), 1) for seed in (0, 1)]
    return Maia(files, torch.device(device))


@pytest.mark.parametrize("device", DEVICES)
def test_a_file_runs_as_in_plain_pytorch(device):
    games = GAMES[:3]
    boards = list(boards_of(games))
    opinions = made_up_maia(device).opinions(Positions.of(Replay.of(games)), np.arange(len(boards)))
    inputs = torch.tensor(np.array([oracle_planes(board) for board in boards])).float()
    policies, outcomes = plain_network(random_weights(1), inputs)
    assert opinions.outcomes[1].cpu() == pytest.approx(outcomes, abs=0.03)
    for row, board in enumerate(boards):
        codes = opinions.codes[row].cpu().numpy()
        moves = map(chess.Move.from_uci, move_names(codes[codes != NO_MOVE]).to_pylist())
        logits = torch.stack([policies[row][oracle_output(board, move)] for move in moves])
        chances = opinions.log_chances[1, row, : len(logits)].exp().cpu()
        assert chances == pytest.approx(logits.softmax(0), abs=0.03)


def test_a_plys_view_depends_on_no_later_move_and_no_other_game():
    maia = made_up_maia()
    long_game = GAMES[3:4]
    (moves,) = long_game["moves"].to_pylist()
    assert len(moves) > END_PLY
    alone = view_of(long_game, maia)
    is_read = ~np.isnan(alone[:, stored.PLAYED]).any(axis=1)
    assert np.flatnonzero(is_read).tolist() == list(range(FIRST_PLY, END_PLY))
    assert np.isnan(alone[~is_read]).all()
    assert np.isfinite(alone[is_read][:, stored.ENGINES.stop :]).all()

    cut_among_others = view_of(games_of("1. e4 *", f"{' '.join(moves[:21])} *", CASTLING), maia)
    np.testing.assert_allclose(cut_among_others[1:22], alone[:21], atol=0.05)


def test_the_engines_move_has_a_chance_only_where_it_is_known():
    games = games_of(CASTLING, CASTLING)
    (moves, _) = games["moves"].to_pylist()
    best_moves = pa.array([None, [*moves[:-1], "e8d8"]])
    view = view_of(with_columns(games, {"best_moves": best_moves}), made_up_maia())
    unsearched, searched = view[FIRST_PLY:10], view[10 + FIRST_PLY :]
    assert np.isnan(unsearched[:, stored.ENGINES]).all()
    of_played = searched[:, stored.PLAYED][:, [1, 3, 4]]
    is_same = (searched[:, stored.ENGINES] == of_played).all(axis=1)
    assert is_same.tolist() == [True] * 5 + [False]
    assert np.isfinite(searched[:, stored.ENGINES]).all()


@needs_maia
def test_the_real_networks_predict_peoples_moves_and_agree_with_the_engine():
    games = with_embedded_scores(read_games(shared_pgn("train/analysed-clocked"))[:30])
    evals = per_ply(games["evals"], games["plies"].to_numpy())
    maia = Maia(
        [(MAIA / file_name(rating)).read_bytes() for rating in RATINGS], torch.device("cpu")
    )
    view = view_of(games, maia).astype(float)
    is_read = ~np.isnan(view[:, 0])
    assert (view[is_read, stored.LIKELIER_MOVES] == 0).mean() > 0.45

    for_the_mover = np.tanh(evals / 400) * (1 - 2 * Replay.of(games).movers())
    is_compared = is_read & ~np.isnan(evals)
    expected_results = view[is_compared, stored.AFTER.start + 1]
    assert np.corrcoef(expected_results, for_the_mover[is_compared])[0, 1] > 0.7
