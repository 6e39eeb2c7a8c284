"""Running Maia's networks on positions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d, linear

from plyscore.games.board.codes import NO_MOVE
from plyscore.games.board.replay import Replay
from plyscore.games.jit import Array
from plyscore.ratingnet.hardware import low_precision
from plyscore.ratingnet.maia.layers import activate, add_gated, mean_over_squares
from plyscore.ratingnet.maia.positions import HALFMOVE_PLANE, Positions
from plyscore.ratingnet.maia.weights import Block, Layer, Weights, read_weights

# This is the logit of a move that is not legal. Unlike minus infinity, it can be multiplied by 0.
ILLEGAL = -1e4


class Opinions(NamedTuple):
    """What several networks expect in some positions."""

    codes: Tensor  # positions x moves: the legal moves, and then NO_MOVE
    log_chances: Tensor  # networks x positions x moves
    outcomes: Tensor  # networks x positions x the chances that the mover wins, draws and loses


def _placed(layer: Layer, device: torch.device) -> Layer:
    """Return a layer on the device. A convolution gets the fastest precision and memory layout."""
    is_convolution = layer.weight.ndim == 4
    if not is_convolution:
        return Layer(layer.weight.to(device), layer.bias.to(device))
    dtype = low_precision(device)
    weight = layer.weight.to(device, dtype, memory_format=torch.channels_last)
    return Layer(weight, layer.bias.to(device, dtype))


def _on_device(weights: Weights, device: torch.device) -> Weights:
    layers = weights._asdict()
    blocks = [
        Block._make(_placed(layer, device) for layer in each) for each in layers.pop("blocks")
    ]
    return Weights(blocks=blocks, **{name: _placed(layers[name], device) for name in layers})


def _convolved(planes: Tensor, layer: Layer) -> Tensor:
    padding = layer.weight.shape[-1] // 2
    return conv2d(planes, layer.weight, layer.bias, padding=padding)


def _apply_block(planes: Tensor, block: Block) -> None:
    """Apply a residual block with squeeze-and-excitation, in place."""
    hidden = activate(_convolved(planes, block.first))
    residuals = _convolved(hidden, block.second)
    squeezed = linear(mean_over_squares(residuals), *block.squeeze).relu_()
    gates, shifts = linear(squeezed, *block.excite).chunk(2, dim=1)
    add_gated(planes, residuals, gates.sigmoid(), shifts)


def _logits(inputs: Tensor, weights: Weights) -> tuple[Tensor, Tensor]:
    """Return one network's policy, flattened from squares x planes, and its three outcomes."""
    planes = activate(_convolved(inputs, weights.input))
    for block in weights.blocks:
        _apply_block(planes, block)

    policy_hidden = activate(_convolved(planes, weights.policy_hidden))
    policy = _convolved(policy_hidden, weights.policy).permute(0, 2, 3, 1).flatten(1)

    value_squares = activate(_convolved(planes, weights.value_squares)).flatten(1)
    value_hidden = linear(value_squares.float(), *weights.value_hidden).relu_()
    return policy, linear(value_hidden, *weights.value)


class Maia:
    """Some of Maia's networks, from the contents of their files."""

    def __init__(self, files: Sequence[bytes], device: torch.device) -> None:
        self.device = device
        self.batch_size = 4096 if device.type == "cuda" else 256
        self._networks = [_on_device(read_weights(file), device) for file in files]
        every_byte = np.arange(256, dtype=np.uint8)[:, None]
        bits_of_byte = np.unpackbits(every_byte, axis=1, bitorder="little")
        self._bits_of_byte = torch.tensor(bits_of_byte).to(device, low_precision(device))

    @torch.inference_mode()
    def opinions(self, positions: Positions, rows: Array) -> Opinions:
        """Return what each network expects in some positions, of which there should be a batch."""
        inputs = self._inputs(positions, rows)
        choices = positions.choices(rows)
        codes = torch.tensor(choices.codes, device=self.device)
        policy_indices = torch.tensor(choices.policy_indices, device=self.device)

        log_chances = []
        outcomes = []
        for weights in self._networks:
            policy, value = _logits(inputs, weights)
            logits = policy.gather(1, policy_indices).float()
            log_chances.append(logits.masked_fill(codes == NO_MOVE, ILLEGAL).log_softmax(-1))
            outcomes.append(value.softmax(-1))
        return Opinions(codes, torch.stack(log_chances), torch.stack(outcomes))

    def _inputs(self, positions: Positions, rows: Array) -> Tensor:
        """Return the input planes, as positions x planes x ranks x files."""
        ranks = positions.planes(rows).astype("<i8").view(np.uint8)
        ranks_here = torch.tensor(ranks, device=self.device).int().flatten()
        planes = self._bits_of_byte.index_select(0, ranks_here).view(len(rows), -1, 8, 8)
        halfmoves = torch.tensor(positions.halfmoves[rows], device=self.device)
        planes[:, HALFMOVE_PLANE] *= halfmoves[:, None, None]
        return planes.contiguous(memory_format=torch.channels_last)


def compile_for_maia(games: Replay) -> None:
    """Run each of this package's kernels, which can be done without Maia's files."""
    Positions.of(games).choices(rows=np.arange(2))
    dtype = low_precision(torch.device("cpu"))
    planes = torch.zeros((2, 64, 8, 8), dtype=dtype).contiguous(memory_format=torch.channels_last)
    means = mean_over_squares(planes)
    add_gated(planes, planes, means, means)
