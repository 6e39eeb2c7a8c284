"""Fast inference for the paper's network.

Batch norm is folded into the convolutions, games are not padded, and a CPU encodes a repeated
position once.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, leaky_relu_, linear
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torch.nn.utils.rnn import PackedSequence

from plyscore.games.columns import offsets_of
from plyscore.games.jit import Array
from plyscore.ratingnet.estimates import Estimates
from plyscore.ratingnet.hardware import plies_per_batch
from plyscore.ratingnet.paper.lstm import run_lstm
from plyscore.ratingnet.paper.network import SLOPE, PaperNetwork, as_matrix, board_planes
from plyscore.ratingnet.paper.sparse import SparseConvolution
from plyscore.ratingnet.paper.winograd import WinogradConvolution
from plyscore.ratingnet.sequences import Sequences
from plyscore.ratingnet.tensors import linear_without_bias

_CPU_BOARDS_AT_ONCE = 512  # The activations of so many boards stay in the cache.


class _GpuEncoder:
    """Turns bitboards into the convolutions' output. The last two run as matrix products."""

    def __init__(self, convolutions: list[nn.Conv2d], device: torch.device) -> None:
        first, second, third, fourth = convolutions
        self._convolutions = [first.to(device), second.to(device)]
        self._third = [values.to(device) for values in as_matrix(third, side=2)]
        self._fourth = [values.to(device) for values in as_matrix(fourth, side=1)]

    def __call__(self, pieces: Tensor) -> Tensor:
        boards = board_planes(pieces).to(torch.float32, memory_format=torch.channels_last)
        for convolution in self._convolutions:
            boards = avg_pool2d(leaky_relu_(convolution(boards), SLOPE), 2)
        four_squares = boards.permute(0, 2, 3, 1).flatten(1)
        four_squares = leaky_relu_(linear(four_squares, *self._third), SLOPE)
        one_square = four_squares.unflatten(1, (4, -1)).mean(1)
        return leaky_relu_(linear(one_square, *self._fourth), SLOPE)


def _distinct_rows(rows: Array) -> tuple[Array, Array]:
    """Return the index of one copy of each distinct row, and each row's place among those."""
    # It is much faster to sort each row as one string of bytes than as several numbers.
    bytes_per_row = rows.itemsize * rows.shape[1]
    strings = rows.view(np.dtype((np.void, bytes_per_row))).ravel()
    _, firsts, places = np.unique(strings, return_index=True, return_inverse=True)
    return firsts, places


class _CpuEncoder:
    """Turns bitboards into the convolutions' output, each by the method that suits its board."""

    def __init__(self, convolutions: list[nn.Conv2d]) -> None:
        first, second, third, fourth = convolutions
        self._first = SparseConvolution(first)
        self._second = WinogradConvolution(second, side=4)
        self._third = WinogradConvolution(third, side=2)
        self._fourth_weight, self._fourth_bias = as_matrix(fourth, side=1)

    def __call__(self, pieces: Tensor) -> Tensor:
        firsts, places = _distinct_rows(pieces.numpy())
        parts = pieces[firsts].split(_CPU_BOARDS_AT_ONCE)
        one_square = torch.cat([self._down_to_one_square(part) for part in parts])
        encoded = linear_without_bias(one_square, self._fourth_weight).add_(self._fourth_bias)
        return leaky_relu_(encoded, SLOPE).index_select(0, torch.from_numpy(places))

    def _down_to_one_square(self, pieces: Tensor) -> Tensor:
        four_by_four = torch.from_numpy(self._first(pieces.numpy()))
        two_by_two = self._second(four_by_four)
        return self._third(two_by_two)[0, 0]


def _packed_order(first_plies: Array, lengths: Array) -> tuple[Array, Array]:
    """Return the places of all first plies, then all second plies and so on, and their counts.

    The games must be sorted from longest to shortest.
    """
    ply_numbers = np.arange(lengths[0])[:, None]
    is_played = ply_numbers < lengths  # plies x games
    places = first_plies + ply_numbers
    return places[is_played], is_played.sum(axis=1)


class FastPaperNetwork:
    """Runs the paper's network in float32, since 16 bits cannot hold a clock to the second."""

    @torch.no_grad()
    def __init__(self, network: PaperNetwork, device: torch.device) -> None:
        network.eval()
        folded = [fuse_conv_bn_eval(convolution, norm) for convolution, norm in network.stages()]
        self._encode = _GpuEncoder(folded, device) if device.type == "cuda" else _CpuEncoder(folded)
        self._network = network.to(device)
        self._device = device

    @torch.inference_mode()
    @torch.backends.cudnn.flags(enabled=True, allow_tf32=False)  # TF32 is as coarse as float16.
    def __call__(self, inputs: Sequences) -> Estimates:
        inputs = inputs.to(self._device)
        offsets = offsets_of(inputs.plies)
        ratings = torch.empty((len(inputs), 2), device=self._device)
        for games in inputs.by_length(plies_per_batch(self._device)):
            order, games_by_ply = _packed_order(offsets[games], inputs.plies[games])
            places = torch.from_numpy(order).to(self._device)
            boards = self._encode(inputs.per_ply["pieces"][places])
            clocks = inputs.per_ply["clocks"][places, None]
            hidden = self._run_lstm(torch.cat([boards, clocks], dim=1), games_by_ply)
            ratings[places] = self._network.head(hidden)

        trajectories = ratings.cpu().numpy()
        whole = trajectories[offsets[1:] - 1]
        # This network states no sd, so its intervals are in standardised ratings.
        return Estimates(trajectories, whole, sd=np.ones_like(whole))

    def _run_lstm(self, packed: Tensor, games_by_ply: Array) -> Tensor:
        if not packed.is_cuda:
            return run_lstm(self._network.lstm, packed, games_by_ply)
        outputs, _ = self._network.lstm(PackedSequence(packed, torch.from_numpy(games_by_ply)))
        return outputs.data
