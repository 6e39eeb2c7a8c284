import io

import chess
import numpy as np
import pytest
import torch
from torch import nn

from plyscore.games.parse import read_games
from plyscore.jobs.execution.devices import usable_gpu
from plyscore.ratingnet.catalogue import ModelError, ModelFile
from plyscore.ratingnet.models import load_model
from plyscore.ratingnet.paper.network import PaperNetwork
from plyscore.ratingnet.rater import Rater, estimator
from plyscore.strength.engine.analysis import use_embedded
from tests.support import SAMPLE, on_lichess, random_game, rated_pgn

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not usable_gpu(), reason="needs a GPU")),
]
GAMES = use_embedded(
    on_lichess(read_games(f"{SAMPLE.read_text()}\n{rated_pgn(12)}{random_game(5, 400)}\n\n1. e4 *"))
)


def planes(board):
    values = torch.zeros(12, 8, 8)
    for square, piece in board.piece_map().items():
        values[piece.piece_type - 1 + 6 * (not piece.color), 7 - square // 8, square % 8] = 1
    return values


@torch.no_grad()
def as_described(network, game):
    """The paper's description, one game at a time, with none of our input code."""
    board, positions = chess.Board(), []
    for move in game["moves"]:
        board.push_uci(move)
        positions.append(planes(board))
    values = torch.stack(positions)
    for stage in range(1, 5):
        values = getattr(network, f"bn{stage}")(getattr(network, f"conv{stage}")(values))
        values = nn.AvgPool2d(2 if stage < 4 else 1)(nn.LeakyReLU(0.01)(values))
    clocks = (network.uses_clocks and game["clocks"]) or [273] * len(values)
    steps = torch.cat([values.flatten(1), (torch.tensor(clocks)[:, None] - 273) / 380], 1)
    return (
        network.fc2(nn.LeakyReLU(0.01)(network.fc1(network.lstm(steps)[0]))) * 366 + 1514
    ).numpy()


def shipped(name="paper"):
    return load_model(ModelFile.shipped(name))


def checkpoint(contents):
    torch.save(contents, file := io.BytesIO())
    return ModelFile("model.pth", file.getvalue())


def test_the_papers_number_of_parameters():
    assert sum(values.numel() for values in PaperNetwork().parameters()) == 760_194


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["paper", "paper-noclock"])
def test_the_fast_path_is_within_two_points(name, device):
    network = shipped(name).network
    for game in Rater(shipped(name), estimator(shipped(name), device))(GAMES).to_pylist():
        expected = as_described(network, game)
        assert (
            np.abs(
                np.transpose([game["white_trajectory"], game["black_trajectory"]]) - expected
            ).max()
            <= 2
        )
        assert [game["white_rating"], game["black_rating"]] == pytest.approx(expected[-1], abs=2)


def test_the_module_that_is_trained_is_the_one_described(monkeypatch):
    monkeypatch.setattr("plyscore.ratingnet.paper.network.low_precision", lambda _: torch.float32)
    network = shipped().network
    for convolution, _ in network.stages():
        convolution.train()  # for the matrix products
    batch = network.inputs(GAMES).batch(np.arange(len(GAMES)))
    outputs = network(batch).detach().numpy() * 366 + 1514
    for game, output in zip(GAMES.to_pylist(), outputs, strict=True):
        assert output[: game["plies"]] == pytest.approx(as_described(network, game), abs=0.05)


def test_the_authors_checkpoint():
    file = checkpoint({"model_state_dict": shipped().network.state_dict(), "params": {"lr": 1e-4}})
    theirs, ours = Rater(load_model(file))(GAMES), Rater(shipped())(GAMES)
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
