"""python -m tests.bench.network [GAMES]: the network stage against eager PyTorch, on one device.

It needs only torch, numba and pyarrow, so the games are random and the weights untrained.
"""

import copy
import sys
import time

import numpy as np
import pyarrow as pa
import torch

from plyscore.games.board.replay import USUAL_START, move_names
from plyscore.games.board.rules import legal_moves, play
from plyscore.games.columns import with_columns
from plyscore.games.schema import GAME_COLUMNS
from plyscore.ratingnet.default.network import CausalNetwork, FastCausalNetwork
from plyscore.ratingnet.paper.fast import FastPaperNetwork
from plyscore.ratingnet.paper.network import PaperNetwork
from plyscore.ratingnet.schema import network_columns
from plyscore.strength.schema import EVALUATION_COLUMNS

_EAGER_BATCH = 32


def _random_moves(rng):
    board, choices, codes = USUAL_START.copy(), np.empty(256, np.int16), []
    for _ in range(rng.integers(30, 120)):
        if count := legal_moves(board, choices):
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


@torch.no_grad()  # in inference mode the module would take our kernels
def _eager(network, device, games):
    inputs = network.inputs(games).to(device)
    for rows in np.array_split(np.arange(len(games)), -(-len(games) // _EAGER_BATCH)):
        network(inputs.batch(rows))
    if device.type == "cuda":
        torch.cuda.synchronize()


def _rate(run, games):
    run(games[:64])
    start = time.perf_counter()
    run(games)
    return len(games) / (time.perf_counter() - start)


def network(_folder=None, count=None):
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.set_num_threads(1)
    games = random_games(count or (8192 if device.type == "cuda" else 1024))
    for name, make, make_fast in [
        ("default", CausalNetwork, FastCausalNetwork),
        ("paper", PaperNetwork, FastPaperNetwork),
    ]:
        plain = make().eval().to(device)
        ours = _rate(make_fast(copy.deepcopy(plain), device), games)
        eager = _rate(lambda some, plain=plain: _eager(plain, device, some), games)
        yield f"{name}, {device}: {ours:,.0f} games/s, eager {eager:,.0f}: {ours / eager:.1f} times"


if __name__ == "__main__":
    print(*network(count=int(sys.argv[1]) if sys.argv[1:] else None), sep="\n")
