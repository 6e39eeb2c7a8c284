"""python -m tests.bench.network [GAMES]: each network on a GPU against the CPU and eager PyTorch.

Without a GPU, it runs on the CPU. It needs only torch, numba and pyarrow, so the games are random.
The weights are the shipped ones if safetensors is installed, and else untrained. Maia, which is
nearly all the work of `large`, also needs protobuf and its files in ../shared.
"""

import copy
import math
import statistics
import sys
import timeit
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from plyscore.games.board.replay import USUAL_START, move_names
from plyscore.games.board.rules import legal_moves, play
from plyscore.games.columns import with_columns
from plyscore.games.schema import GAME_COLUMNS
from plyscore.jobs.execution.devices import WORKERS_PER_GPU
from plyscore.ratingnet.beliefs import RATING_SD
from plyscore.ratingnet.default.network import CausalNetwork, FastCausalNetwork, Shape
from plyscore.ratingnet.hardware import runs_kernels
from plyscore.ratingnet.paper.fast import FastPaperNetwork
from plyscore.ratingnet.paper.network import PaperNetwork
from plyscore.ratingnet.puzzles.network import PuzzleNetwork
from plyscore.ratingnet.schema import network_columns
from plyscore.strength.schema import EVALUATION_COLUMNS

_EAGER_BATCHES = 32, 1024  # the paper's size, and one that fills a GPU
_SHAPE_OF_DEFAULT = Shape(width=96, embedding=48, summary=40, head=40, reads_maia=False)
_MAIA = Path(__file__).parents[3] / "shared" / "maia"
_TOLERANCES = {"default": 6, "paper": 2}  # in points; the CPU has the default one in bfloat16


def _random_moves(rng):
    board = USUAL_START.copy()
    choices = np.empty(256, np.int16)
    codes = []
    for _ in range(rng.integers(30, 120)):
        count = legal_moves(board, choices)
        if count:
            codes.append(choices[rng.integers(count)])
            play(board, codes[-1])
    return move_names(np.array(codes)).to_pylist()


def random_games(count):
    rng = np.random.default_rng(0)
    common = {
        "flags": [],
        "tags": [],
        "time_control": "300+0",
        "time_class": "blitz",
        "result": "1-0",
    }
    rows = [
        common
        | {
            "moves": moves,
            "plies": len(moves),
            "clocks": [99.0] * len(moves),
            "move_times": [2.0] * len(moves),
        }
        for moves in (_random_moves(rng) for _ in range(count))
    ]
    games = pa.Table.from_pylist(rows, GAME_COLUMNS)
    scales = {"rating_scale": ["lichess"] * len(games), "centipawn_scale": [1.0] * len(games)}
    return network_columns(with_columns(with_columns(games, {}, EVALUATION_COLUMNS), scales))


def _weights(name, make):
    if not find_spec("safetensors"):
        return make().eval()
    from plyscore.ratingnet.catalogue import ModelFile
    from plyscore.ratingnet.models import load_model

    return load_model(ModelFile.shipped(name)).network


@torch.no_grad()  # in inference mode the module would take our kernels
def _eager(network, device, batch_size, inputs):
    inputs = inputs.to(device)
    games = len(inputs.plies)
    for rows in np.array_split(np.arange(games), math.ceil(games / batch_size)):
        network(inputs.batch(rows))
    if device.type == "cuda":
        torch.cuda.synchronize()


def _seconds(run, repeats):
    """Return the median time of a call, after one that warms up."""
    run()
    return statistics.median(timeit.repeat(run, number=1, repeat=repeats))


def _within(name, ours, on_the_cpu, points):
    gap = RATING_SD * np.abs(ours - on_the_cpu).max()
    assert gap <= points, f"{name} is up to {gap:.2f} points from the CPU's"
    return f"{name}: within {gap:.2f} points of the CPU's"


def _against_eager(name, network, make_fast, device, games):
    fast = make_fast(copy.deepcopy(network), device)
    plain = copy.deepcopy(network).to(device)
    inputs = network.inputs(games)
    repeats = 3 if device.type == "cuda" else 1

    def rate(run, given):
        return len(games) / _seconds(partial(run, given), repeats)

    ours = rate(fast, inputs)
    yield f"{name}: one core prepares the inputs of {rate(network.inputs, games):,.0f} games/s"
    for batch_size in _EAGER_BATCHES if device.type == "cuda" else _EAGER_BATCHES[:1]:
        eager = rate(partial(_eager, plain, device, batch_size), inputs)
        yield (
            f"{name}, {device}: {ours:,.0f} games/s, eager in batches of {batch_size} "
            f"{eager:,.0f}: {ours / eager:.1f} times"
        )


def _against_the_cpu(name, network, make_fast, device, games):
    inputs = network.inputs(games)
    on_device = partial(make_fast(copy.deepcopy(network), device), inputs)
    on_cpu = partial(make_fast(copy.deepcopy(network), torch.device("cpu")), inputs)
    yield _within(name, on_device().trajectories, on_cpu().trajectories, _TOLERANCES[name])

    preparing_seconds = _seconds(partial(network.inputs, games), repeats=1)
    device_seconds = _seconds(on_device, repeats=3)
    # A worker is held up either by its own two steps, or by the others that share the card.
    with_a_share = max(preparing_seconds + device_seconds, WORKERS_PER_GPU * device_seconds)
    speedup = (preparing_seconds + _seconds(on_cpu, repeats=1)) / with_a_share
    yield f"{name}: gpu_speedup={speedup:.1f}, for ratingnet/costs.py"


def _gradients(name, network, device, games):
    """The module itself, as training and the puzzles' rater run it."""
    inputs = network.inputs(games[:32])
    outputs = []
    for where in (device, "cpu"):
        module = copy.deepcopy(network).to(where)
        with torch.backends.cudnn.flags(enabled=False):  # cuDNN has no gradients in eval mode
            output = module(inputs.to(where).batch(np.arange(len(inputs.plies))))
            if isinstance(output, tuple):
                output = output[0]
            output.sum().backward()
        assert all(p.grad.isfinite().all() for p in module.parameters() if p.grad is not None)
        outputs.append(output.detach().cpu().numpy())
    return _within(f"{name} in training", *outputs, _TOLERANCES["paper"])


def _maia(device, games):
    from plyscore.ratingnet.maia.files import RATINGS, file_name
    from plyscore.ratingnet.maia.network import Maia
    from plyscore.ratingnet.maia.stored import PLAYED
    from plyscore.ratingnet.maia.view import view_of

    files = [(_MAIA / file_name(rating)).read_bytes() for rating in RATINGS]
    few_games = games[:32]
    on_cpu = Maia(files, torch.device("cpu"))
    cpu_rate = len(few_games) / _seconds(partial(view_of, few_games, on_cpu), repeats=1)
    yield f"Maia, cpu: {cpu_rate:,.1f} games/s"
    if device.type == "cpu":
        return
    on_device = Maia(files, device)
    gaps = np.abs(view_of(few_games, on_device) - view_of(few_games, on_cpu))[:, PLAYED]
    assert np.nanmean(gaps) < 0.05, "Maia's log chances are far from the CPU's"
    rate = len(games) / _seconds(partial(view_of, games, on_device), repeats=3)
    yield f"Maia, {device}: {rate:,.0f} games/s with the card to itself"
    yield f"large: gpu_speedup={rate / WORKERS_PER_GPU / cpu_rate:.1f} at least"


def network(_folder=None, count=None):
    """With a count of games, a CPU goes through the GPU's comparisons too, to test this file."""
    has_gpu = runs_kernels("cuda")
    device = torch.device("cuda" if has_gpu else "cpu")
    compares = has_gpu or count is not None
    torch.set_num_threads(1)
    if has_gpu:
        yield f"{torch.cuda.get_device_name()}, torch {torch.__version__}"
    games = random_games(count or (8192 if has_gpu else 1024))
    for name, make, make_fast in [
        ("default", partial(CausalNetwork, _SHAPE_OF_DEFAULT), FastCausalNetwork),
        ("paper", PaperNetwork, FastPaperNetwork),
        ("puzzles", PuzzleNetwork, None),
    ]:
        weights = _weights(name, make)
        if make_fast:
            yield from _against_eager(name, weights, make_fast, device, games)
        if make_fast and compares:
            yield from _against_the_cpu(name, weights, make_fast, device, games[:2048])
        if compares:
            yield _gradients(name, weights, device, games)
    if _MAIA.is_dir() and find_spec("google") and find_spec("google.protobuf"):
        yield from _maia(device, games[:2048])


if __name__ == "__main__":
    for line in network(count=int(sys.argv[1]) if sys.argv[1:] else None):
        print(line, flush=True)
