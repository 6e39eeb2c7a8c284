"""The GPU paths on one machine. Only the last test needs a GPU."""

import numpy as np
import pyarrow as pa
import pytest
import torch

from plyscore import score_games
from plyscore.games.columns import floats
from plyscore.games.parse import read_games
from plyscore.jobs.errors import CallError
from plyscore.jobs.execution import devices
from plyscore.jobs.scoring import stages
from plyscore.jobs.scoring.choices import Scoring
from plyscore.ratingnet import beliefs
from plyscore.ratingnet.catalogue import ModelFile
from plyscore.ratingnet.hardware import runs_kernels
from plyscore.ratingnet.models import load_model
from plyscore.ratingnet.schema import network_columns
from tests.leagues import scored
from tests.support import assert_same_scores, games_in, plyscore, rated_pgn


@pytest.fixture
def unusable_card(monkeypatch):
    """A torch that counts a card, and has no kernel for it."""
    ones = torch.ones

    def without_a_kernel(*size, device=None, **options):
        if device == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available")
        return ones(*size, device=device, **options)

    monkeypatch.setattr(torch, "ones", without_a_kernel)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    devices.usable_gpu.cache_clear()
    yield
    devices.usable_gpu.cache_clear()


def test_a_card_that_torch_cannot_use_stops_nothing(unusable_card, monkeypatch):
    monkeypatch.setattr(devices, "_SECONDS_TO_START_GPUS", 0)  # so that the rule wants a GPU
    assert runs_kernels("cpu") and not runs_kernels("cuda")
    games = score_games(rated_pgn(3), engine="off")
    assert devices.usable_gpu.cache_info().misses == 1
    assert_same_scores(games, scored(rated_pgn(3), engine="off"))
    with pytest.raises(CallError, match="GPU that this torch can use"):
        score_games(rated_pgn(3), engine="off", device="cuda")


@pytest.mark.parametrize(
    ("model", "games", "device"),
    [("paper", 1_000, "cpu"), ("paper", 20_000, "cuda"), ("default", 20_000, "cpu")],
)
def test_only_a_long_job_in_this_process_starts_a_gpu(monkeypatch, model, games, device):
    def start_network(_, device):
        return lambda games: games.append_column("device", pa.repeat(device, len(games)))

    monkeypatch.setattr(devices, "usable_gpu", lambda: "cuda")
    monkeypatch.setattr(stages, "start_network", start_network)
    tables = [read_games("1. e4 *\n\n" * 1_000)] * (games // 1_000)
    scoring = Scoring.of("off", model=model)
    rated = pa.concat_tables(stages.score_in_process(iter(tables), scoring, "auto"))
    assert rated["device"].to_pylist() == [device] * games


def test_the_default_network_keeps_to_the_device_of_its_inputs():
    network = load_model(ModelFile.shipped("default")).network
    inputs = network.inputs(network_columns(scored(rated_pgn(3))))
    with torch.inference_mode():
        batch = inputs.to("meta").batch(np.arange(3))
        evidence = network.to("meta")(batch)
        prior = network.prior[batch["scale"], batch["control"]]
        ratings = beliefs.joint_posterior(evidence.so_far, prior).mean
        assert ratings.is_meta and ratings.shape == (*batch["played"].shape, 2)
        assert beliefs.own_ratings(evidence.own, prior).is_meta


@pytest.mark.skipif(not devices.usable_gpu(), reason="needs a GPU")
@pytest.mark.parametrize("model", ["default", "paper"])
def test_cuda_through_the_commands(tmp_path, model):
    text = rated_pgn(300) * 3  # enough for several actors to share the card
    source = tmp_path / "in.pgn"
    source.write_text(text)
    expected = floats(score_games(text, engine="off", model=model, device="cpu")["white_rating"])
    on_cuda = "--model", model, "--device", "cuda"
    for name, where in {"here": [], "on-ray": ["--address", "local"]}.items():
        plyscore("score", source, "--out", tmp_path / name, "--engine", "off", *on_cuda, *where)
        assert floats(games_in(tmp_path / name)["white_rating"]) == pytest.approx(expected, abs=4)
    plyscore("train", source, "--out", tmp_path / "trained", "--epochs", 1, *on_cuda)
    trained = tmp_path / "trained" / "model.safetensors"
    assert len(score_games(text, engine="off", model=trained)) == len(expected)
