import io
from functools import cache

import chess
import numpy as np
import pytest
import torch
from torch.nn.functional import avg_pool2d, leaky_relu

from plyscore.games.parse import read_games
from plyscore.ratingnet.catalogue import ModelError, ModelFile
from plyscore.ratingnet.models import load_model
from plyscore.ratingnet.paper.network import PaperNetwork
from plyscore.ratingnet.rater import Rater, estimator
from plyscore.strength.engine.analysis import use_embedded
from tests.ratingnet.common import DEVICES, MIXED_PGN, shipped
from tests.support import on_lichess

GAMES = use_embedded(on_lichess(read_games(MIXED_PGN)))

# The paper standardises with these figures.
RATING_MEAN = 1514
RATING_SD = 366
CLOCK_MEAN = 273
CLOCK_SD = 380


def planes(board):
    values = np.zeros((12, 8, 8), np.float32)
    for square, piece in board.piece_map().items():
        first_plane = 0 if piece.color == chess.WHITE else 6
        plane = first_plane + piece.piece_type - chess.PAWN
        values[plane, 7 - chess.square_rank(square), chess.square_file(square)] = 1
    return torch.from_numpy(values)


@torch.no_grad()
def as_described(network, game):
    """One game's ratings by the paper's description, with none of our input code."""
    board = chess.Board()
    positions = []
    for move in game["moves"]:
        board.push_uci(move)
        positions.append(planes(board))

    values = torch.stack(positions)
    for stage in range(1, 5):
        convolution = getattr(network, f"conv{stage}")
        norm = getattr(network, f"bn{stage}")
        values = leaky_relu(norm(convolution(values)), 0.01)
        if stage < 4:
            values = avg_pool2d(values, 2)

    clocks = torch.zeros(len(values), 1)
    if network.uses_clocks and game["clocks"]:
        clocks = (torch.tensor(game["clocks"])[:, None] - CLOCK_MEAN) / CLOCK_SD
    hidden, _ = network.lstm(torch.cat([values.flatten(1), clocks], dim=1))
    ratings = network.fc2(leaky_relu(network.fc1(hidden), 0.01))
    return ratings.numpy() * RATING_SD + RATING_MEAN


@cache
def described_ratings(name):
    network = shipped(name).network
    return [as_described(network, game) for game in GAMES.to_pylist()]


def checkpoint(contents):
    file = io.BytesIO()
    torch.save(contents, file)
    return ModelFile("model.pth", file.getvalue())


def test_the_papers_number_of_parameters():
    assert sum(values.numel() for values in PaperNetwork().parameters()) == 760_194


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["paper", "paper-noclock"])
def test_the_fast_path_is_within_two_points(name, device):
    model = shipped(name)
    games = Rater(model, estimator(model, device))(GAMES).to_pylist()
    for game, expected in zip(games, described_ratings(name), strict=True):
        trajectories = np.transpose([game["white_trajectory"], game["black_trajectory"]])
        assert np.abs(trajectories - expected).max() <= 2
        assert [game["white_rating"], game["black_rating"]] == pytest.approx(expected[-1], abs=2)


def test_the_module_that_is_trained_is_the_one_described(monkeypatch):
    monkeypatch.setattr("plyscore.ratingnet.paper.network.low_precision", lambda _: torch.float32)
    network = shipped("paper").network
    for convolution, _ in network.stages():
        convolution.train()  # Only in training does it run as a matrix product.
    batch = network.inputs(GAMES).batch(np.arange(len(GAMES)))
    with torch.no_grad():
        outputs = network(batch).numpy() * RATING_SD + RATING_MEAN
    for padded, expected in zip(outputs, described_ratings("paper"), strict=True):
        assert padded[: len(expected)] == pytest.approx(expected, abs=0.05)


def test_the_authors_checkpoint():
    model = shipped("paper")
    file = checkpoint({"model_state_dict": model.network.state_dict(), "params": {"lr": 1e-4}})
    theirs = Rater(load_model(file))(GAMES)
    ours = Rater(model)(GAMES)
    assert theirs["white_trajectory"].equals(ours["white_trajectory"])
    assert theirs["white_rating_low"].null_count == len(GAMES)


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    with pytest.raises(ModelError):
        load_model(checkpoint({"model_state_dict": Trap()}))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "data", [b"", b"not a model at all", ModelFile.shipped("paper").data[:5000]], ids=len
)
def test_other_files_are_refused(data):
    with pytest.raises(ModelError, match="not a model"):
        load_model(ModelFile("file", data))
