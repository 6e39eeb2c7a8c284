"""What can be shown of the GPU paths without a GPU."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch

from plyscore import score_games
from plyscore.games.columns import floats
from plyscore.jobs.errors import CallError
from plyscore.jobs.execution import devices
from plyscore.ratingnet import beliefs
from plyscore.ratingnet.catalogue import ModelFile
from plyscore.ratingnet.hardware import runs_kernels
from plyscore.ratingnet.models import load_model
from plyscore.ratingnet.schema import network_columns
from tests.leagues import scored
from tests.support import ROOT, assert_same_scores, games_in, plyscore, rated_pgn

# Each network says where it ran. A CPU stands in for the GPU, which Ray only counts.
SHARING = """
import time, ray
from plyscore.jobs.execution import gpus, private_ray, ray_session
from plyscore.jobs.execution.ray_executor import live_machines

def start(device):
    def compute(seconds):
        time.sleep(seconds[device == "gpu"])
        return device[0]
    return compute

def devices(compute, *seconds, count=8):
    return "".join(compute(seconds) for _ in range(count))

def with_a_gpu(address, **options):
    ray_session._start(address, num_gpus=1, **options)

with private_ray.private_ray(with_a_gpu):
    (machine,), real = live_machines(), gpus.usable_gpu
    print(gpus.settled_device([machine], "auto"))
    for find_gpu, is_required in [(lambda: "gpu", False), (lambda: "gpu", True), (real, True)]:
        gpus.usable_gpu = find_gpu
        with gpus.shared_gpus([machine.id], is_required) as shared:
            ray.get((actor := shared.gpus[0].actor).is_usable.remote())
            ray.wait([(compute := shared(start))._is_usable])
            print(devices(compute, 0.3, 0, count=3))
            if not is_required:
                print(devices(compute, 0.3, 0.6, count=4), devices(compute, 0.3, 0, count=1))
                ray.get([actor.take_place.remote() for _ in range(3)])
                print(devices(compute, 0.1, 0, count=2))
                ray.kill(actor)
                print(devices(compute, 0, 0))
"""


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
    monkeypatch.setattr(devices, "_SECONDS_WORTH_A_GPU", 0)
    assert runs_kernels("cpu") and not runs_kernels("cuda")
    assert_same_scores(score_games(rated_pgn(3), engine="off"), scored(rated_pgn(3), engine="off"))
    with pytest.raises(CallError, match="GPU that this torch can use"):
        score_games(rated_pgn(3), engine="off", device="cuda")


def test_only_a_long_job_in_this_process_starts_a_gpu(monkeypatch):
    monkeypatch.setattr(devices, "usable_gpu", lambda: "cuda")
    compute = devices.placement_here("auto")(lambda device: lambda _: device)
    assert compute([]) == "cpu"
    monkeypatch.setattr(devices, "_SECONDS_WORTH_A_GPU", 0)
    assert compute([]) == "cuda"


def test_the_default_network_keeps_to_the_device_of_its_inputs():
    network = load_model(ModelFile.shipped("default")).network
    sent = network.inputs(network_columns(scored(rated_pgn(3))))
    inputs = pickle.loads(pickle.dumps(sent))
    assert all(inputs.per_ply[name].equal(sent.per_ply[name]) for name in ("numbers", "labels"))
    with torch.inference_mode():
        batch = inputs.to("meta").batch(np.arange(3))
        evidence, prior = network.to("meta")(batch), network.prior[batch["scale"], batch["control"]]
        ratings = beliefs.joint_posterior(evidence.so_far, prior).mean
        assert ratings.is_meta and ratings.shape == (*batch["played"].shape, 2)
        assert beliefs.own_ratings(evidence.own, prior).is_meta


@pytest.mark.slow
def test_a_worker_never_waits_for_a_gpu_that_is_slow_full_lost_or_unusable(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "99")
    done = subprocess.run([sys.executable, "-c", SHARING], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.split() == ["cpu", "cgg", "cccc", "g", "cc", "c" * 8, "ggg", "ccc"], (
        done.stderr
    )
    assert done.stderr.count("torch cannot use") == 1


@pytest.mark.skipif(not devices.usable_gpu(), reason="needs a GPU")
def test_cuda_through_the_commands(tmp_path):
    (source := tmp_path / "in.pgn").write_text(text := rated_pgn(300))
    on_cuda = "--device", "cuda", "--address", "local"
    plyscore("score", source, "--out", tmp_path / "scored", "--engine", "off", *on_cuda)
    ours, expected = games_in(tmp_path / "scored"), score_games(text, engine="off", device="cpu")
    assert floats(ours["white_rating"]) == pytest.approx(floats(expected["white_rating"]), abs=4)
    for model in ("default", "paper"):
        options = "--model", model, "--epochs", 1, *on_cuda
        plyscore("train", source, "--out", tmp_path / model, *options)
        assert len(score_games(text, engine="off", model=tmp_path / model / "model.safetensors"))
