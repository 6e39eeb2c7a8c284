"""Fast inference for the paper's network.

Batch norm is folded into the convolutions, games are not padded, and a CPU encodes a repeated
position once.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, leaky_relu_, linear
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torch.nn.utils.rnn import PackedSequence

from plyscore.games.columns import offsets_of
from plyscore.games.jit import Array
from plyscore.ratingnet.beliefs import Estimates
from plyscore.ratingnet.default.layers import product
from plyscore.ratingnet.hardware import plies_per_batch
from plyscore.ratingnet.paper.kernels import FirstStage, lstm_step
from plyscore.ratingnet.paper.network import (
    LSTM_WIDTH,
    SLOPE,
    PaperNetwork,
    as_matrix,
    board_planes,
)
from plyscore.ratingnet.paper.winograd import SmallConvolution
from plyscore.ratingnet.sequences import Sequences

_CPU_BOARDS_AT_ONCE = 512  # their activations stay in the cache

# Takes the bitboards of some positions, and returns the convolutions' output for each.
BoardEncoder = Callable[[Tensor], Tensor]


def _gpu_encoder(convolutions: list[nn.Conv2d], device: torch.device) -> BoardEncoder:
    first, second = (layer.to(device) for layer in convolutions[:2])
    third, fourth = (
        [values.to(device) for values in as_matrix(*stage)]
        for stage in zip(convolutions[2:], (2, 1), strict=True)
    )

    def encode(pieces: Tensor) -> Tensor:
        boards = board_planes(pieces).to(torch.float32, memory_format=torch.channels_last)
        for convolution in (first, second):
            boards = avg_pool2d(leaky_relu_(convolution(boards), SLOPE), 2)
        boards = leaky_relu_(linear(boards.permute(0, 2, 3, 1).flatten(1), *third), SLOPE)
        return leaky_relu_(linear(boards.unflatten(1, (4, -1)).mean(1), *fourth), SLOPE)

    return encode


def _cpu_encoder(convolutions: list[nn.Conv2d]) -> BoardEncoder:
    first = FirstStage(*(values.detach().numpy() for values in convolutions[0].parameters()))
    second, third = SmallConvolution(convolutions[1], 4), SmallConvolution(convolutions[2], 2)
    weight, bias = as_matrix(convolutions[3], 1)

    def encode(pieces: Tensor) -> Tensor:
        rows = pieces.numpy().view(f"V{8 * pieces.shape[1]}").ravel()
        _, firsts, places = np.unique(rows, return_index=True, return_inverse=True)
        parts = pieces[firsts].split(_CPU_BOARDS_AT_ONCE)
        boards = torch.cat([third(second(torch.from_numpy(first(p.numpy()))))[0, 0] for p in parts])
        encoded = leaky_relu_(product(boards, weight).add_(bias), SLOPE)
        return encoded.index_select(0, torch.from_numpy(places))

    return encode


def _time_major(firsts: Array, plies: Array) -> tuple[Array, Array]:
    """Return the places of all first plies, then all second plies and so on, and their counts.

    The games must be sorted from longest to shortest.
    """
    steps = np.arange(plies[0])[:, None]
    return (firsts + steps)[steps < plies], (steps < plies).sum(1)


class FastPaperNetwork:
    """Runs the paper's network in float32, since 16 bits move its ratings by several points."""

    @torch.no_grad()
    def __init__(self, network: PaperNetwork, device: torch.device) -> None:
        folded = [fuse_conv_bn_eval(*stage) for stage in network.eval().stages()]
        on_gpu = device.type == "cuda"
        self._encode = _gpu_encoder(folded, device) if on_gpu else _cpu_encoder(folded)
        self._network, self._device = network.to(device), device

    @torch.inference_mode()
    @torch.backends.cudnn.flags(enabled=True, allow_tf32=False)  # TF32 is as coarse as float16
    def __call__(self, inputs: Sequences) -> Estimates:
        inputs = inputs.to(self._device)
        offsets = offsets_of(inputs.plies)
        trajectories = torch.empty((offsets[-1], 2), device=self._device)
        for chosen in inputs.by_length(plies_per_batch(self._device)):
            order, counts = _time_major(offsets[chosen], inputs.plies[chosen])
            plies = torch.from_numpy(order).to(self._device)
            boards = self._encode(inputs.per_ply["pieces"][plies])
            steps = torch.cat([boards, inputs.per_ply["clocks"][plies, None]], 1)
            trajectories[plies] = self._network.head(self._run_lstm(steps, counts))
        values = trajectories.cpu().numpy()
        whole = values[offsets[1:] - 1]
        return Estimates(values, whole, np.ones_like(whole))

    def _run_lstm(self, steps: Tensor, counts: Array) -> Tensor:
        lstm = self._network.lstm
        if steps.is_cuda:
            return lstm(PackedSequence(steps, torch.from_numpy(counts)))[0].data
        spans = list(pairwise(offsets_of(counts).tolist()))
        for layer in range(lstm.num_layers):
            forwards = _lstm_direction(steps, spans, *lstm.all_weights[2 * layer])
            backwards = _lstm_direction(steps, spans[::-1], *lstm.all_weights[2 * layer + 1])
            steps = torch.cat([forwards, backwards], 1)
        return steps


def _lstm_direction(steps: Tensor, spans: list[tuple[int, int]], *weights: Tensor) -> Tensor:
    from_input, from_hidden, *biases = weights
    gates, from_hidden = product(steps, from_input).numpy(), from_hidden.T.contiguous()
    bias, games = (biases[0] + biases[1]).numpy(), max(stop - start for start, stop in spans)
    cells, latest = np.zeros((2, games, LSTM_WIDTH), np.float32)
    outputs = np.empty((len(steps), LSTM_WIDTH), np.float32)
    for start, stop in spans:
        recurrent = torch.from_numpy(latest[: stop - start]) @ from_hidden
        lstm_step(recurrent.numpy(), gates[start:stop], bias, cells, latest)
        outputs[start:stop] = latest[: stop - start]
    return torch.from_numpy(outputs)
