"""The paper's network for inference: folded layers, no padding and lower precision."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, leaky_relu_, linear
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torch.nn.utils.rnn import PackedSequence

from games.columns import offsets_of
from games.jit import Array
from ratingnet.beliefs import Estimates
from ratingnet.hardware import plies_per_batch
from ratingnet.paper.cell import advance
from ratingnet.paper.first_stage import first_stage
from ratingnet.paper.network import MEMORY_WIDTH, SLOPE, PaperNetwork, as_matrix, board_planes

_CPU_BOARDS_AT_ONCE = 1024  # their activations stay in the cache


def _time_major(firsts: Array, plies: Array) -> tuple[Array, Array]:
    """For games from longest to shortest: every first ply, then every second, and their counts."""
    steps = np.arange(plies[0])[:, None]
    return (firsts + steps)[steps < plies], (steps < plies).sum(1)


class FastPaperNetwork:
    @torch.no_grad()
    def __init__(self, network: PaperNetwork, device: torch.device) -> None:
        first, second, third, fourth = (
            fuse_conv_bn_eval(*stage) for stage in network.eval().stages()
        )
        # A CPU's bfloat16 would move this network's ratings by up to 8 points.
        self._device, self._kind = device, torch.float16 if device.type == "cuda" else torch.float32
        self._first = first.to(device, self._kind)
        self._second = second.to(device, self._kind).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._third, self._fourth = (
            [values.to(device, self._kind) for values in as_matrix(*stage)]
            for stage in ((third, 2), (fourth, 1))
        )
        self._network = network.to(device)

    @torch.inference_mode()
    def __call__(self, games: pa.Table) -> Estimates:
        inputs = self._network.inputs(games).to(self._device)
        offsets = offsets_of(inputs.plies)
        trajectories = torch.empty((offsets[-1], 2), device=self._device)
        for chosen in inputs.by_length(plies_per_batch(self._device) * 2):
            order, counts = _time_major(offsets[chosen], inputs.plies[chosen])
            plies = torch.from_numpy(order).to(self._device)
            pieces = inputs.per_ply["pieces"][plies]
            parts = [pieces] if pieces.is_cuda else pieces.split(_CPU_BOARDS_AT_ONCE)
            boards = torch.cat([self._see(part) for part in parts])
            steps = torch.cat([boards.float(), inputs.per_ply["clocks"][plies, None]], 1)
            trajectories[plies] = self._network.head(self._remember(steps, counts))
        values = trajectories.cpu().numpy()
        whole = values[offsets[1:] - 1]
        unknown = np.full_like(whole, np.nan)
        return Estimates(values, whole, np.ones_like(whole), unknown, unknown)

    def _see(self, pieces: Tensor) -> Tensor:
        if pieces.is_cuda:
            planes = board_planes(pieces).to(self._kind, memory_format=torch.channels_last)
            boards = avg_pool2d(leaky_relu_(self._first(planes), SLOPE), 2)
        else:
            weights = (values.detach().numpy() for values in self._first.parameters())
            boards = torch.from_numpy(first_stage(pieces.numpy(), *weights)).permute(0, 3, 1, 2)
        boards = avg_pool2d(leaky_relu_(self._second(boards.to(self._kind)), SLOPE), 2)
        boards = leaky_relu_(linear(boards.permute(0, 2, 3, 1).flatten(1), *self._third), SLOPE)
        boards = avg_pool2d(boards.view(len(boards), 2, 2, -1).permute(0, 3, 1, 2), 2)
        return leaky_relu_(linear(boards.flatten(1), *self._fourth), SLOPE)

    def _remember(self, steps: Tensor, counts: Array) -> Tensor:
        lstm = self._network.lstm
        if steps.is_cuda:
            with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                return lstm(PackedSequence(steps, torch.from_numpy(counts)))[0].data
        spans = list(pairwise(offsets_of(counts).tolist()))
        for layer in range(lstm.num_layers):
            forwards = _direction(steps, spans, *lstm.all_weights[2 * layer])
            backwards = _direction(steps, spans[::-1], *lstm.all_weights[2 * layer + 1])
            steps = torch.cat([forwards, backwards], 1)
        return steps


def _direction(steps: Tensor, spans: list[tuple[int, int]], *weights: Tensor) -> Tensor:
    from_input, from_memory, *biases = weights
    gates, from_memory = (
        linear(steps, from_input, biases[0] + biases[1]),
        from_memory.T.contiguous(),
    )
    cells, latest = torch.zeros((2, max(stop - start for start, stop in spans), MEMORY_WIDTH))
    memories = torch.empty((len(steps), MEMORY_WIDTH))
    for start, stop in spans:
        now, memory = gates[start:stop], latest[: stop - start]
        advance(now.addmm_(memory, from_memory).numpy(), cells.numpy(), memory.numpy())
        memories[start:stop] = memory
    return memories
