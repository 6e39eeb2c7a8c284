"""RatingNet as Omori and Tadepalli define it (arXiv 2409.11506), with their module names."""

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, leaky_relu, linear, pad
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from plyscore.games.board.replay import Replay
from plyscore.games.columns import per_ply
from plyscore.games.jit import Array
from plyscore.ratingnet.hardware import low_precision
from plyscore.ratingnet.schema import LONGEST_CLOCK
from plyscore.ratingnet.sequences import Batch, Sequences

# The paper standardises clocks with these seconds.
CLOCK_MEAN = 273.0
CLOCK_SD = 380.0

PLANES = 12  # one for each kind of piece of each colour
FIRST_FILTERS = 32
BOARD_WIDTH = 256
LSTM_WIDTH = 64
LSTM_LAYERS = 3
SLOPE = 0.01  # of the leaky ReLU, below 0

_LARGEST_SIDE_AS_A_MATRIX = 4


def board_planes(pieces: Tensor) -> Tensor:
    """Return bitboards (... x 12) as planes of 0 and 1 (... x 12 x 8 x 8), eighth rank first."""
    # Each byte of a bitboard is a rank, and each bit of that byte is a file.
    ranks = pieces.contiguous().view(torch.uint8).unflatten(-1, (PLANES, 8))
    eighth_rank_first = ranks.flip(-1)
    files = torch.arange(8, dtype=torch.uint8, device=pieces.device)
    return (eighth_rank_first[..., None] >> files) & 1


def as_matrix(convolution: nn.Conv2d, side: int) -> tuple[Tensor, Tensor]:
    """Return the weight and bias of a linear layer that equals a 3x3 convolution on a small board.

    This saves multiplying the padding. Its inputs and outputs are flattened from rows x columns x
    channels.
    """
    assert convolution.bias is not None
    device = convolution.bias.device
    outputs = torch.arange(side, device=device)[:, None, None]
    inputs = torch.arange(side, device=device)[:, None]
    tap_offsets = torch.arange(-1, 2, device=device)
    # Along one axis, this is 1 where an output square reads an input square through a tap.
    reads = (outputs + tap_offsets == inputs).float()
    # R, C and O are the output's row, column and channel, and r, c and i are the input's. The taps'
    # row and column are y and x.
    matrix = torch.einsum("Rry,Ccx,Oiyx->RCOrci", reads, reads, convolution.weight)
    weight = matrix.flatten(3).flatten(0, 2).contiguous()
    return weight, convolution.bias.repeat(side * side)


def _convolve(convolution: nn.Conv2d, boards: Tensor) -> Tensor:
    """Apply a convolution. In training on a CPU, a small board's runs as a matrix product.

    A CPU computes the gradients of a matrix product several times faster.
    """
    side = boards.shape[-1]
    if side > _LARGEST_SIDE_AS_A_MATRIX or boards.is_cuda or not convolution.training:
        return convolution(boards)
    channels_last = boards.permute(0, 2, 3, 1).flatten(1)
    weight, bias = as_matrix(convolution, side)
    dtype = low_precision(boards.device)
    convolved = linear(channels_last.to(dtype), weight.to(dtype), bias.to(dtype)).float()
    return convolved.view(len(boards), side, side, -1).permute(0, 3, 1, 2)


class PaperNetwork(nn.Module):
    """Four convolutions over each position, and a bidirectional LSTM over the game.

    Each convolution is 3x3, and is followed by batch norm and a leaky ReLU. A 2x2 average after
    each of the first three takes the board from 8x8 down to one square of BOARD_WIDTH channels.
    Those and the mover's clock are the LSTM's input at each ply. Two linear layers turn its output
    into White's and Black's standardised ratings.
    """

    ROUNDED: tuple[str, ...] = ()  # No parameter is stored in bfloat16.

    def __init__(self, uses_clocks: bool = True, dropout: float = 0.5) -> None:
        super().__init__()
        self.uses_clocks = uses_clocks
        self.conv1 = nn.Conv2d(PLANES, FIRST_FILTERS, kernel_size=3, padding=1)
        self.bn1 = nn.BatchNorm2d(FIRST_FILTERS)
        self.conv2 = nn.Conv2d(FIRST_FILTERS, 64, kernel_size=3, padding=1)
        self.bn2 = nn.BatchNorm2d(64)
        self.conv3 = nn.Conv2d(64, 128, kernel_size=3, padding=1)
        self.bn3 = nn.BatchNorm2d(128)
        self.conv4 = nn.Conv2d(128, BOARD_WIDTH, kernel_size=3, padding=1)
        self.bn4 = nn.BatchNorm2d(BOARD_WIDTH)
        self.lstm = nn.LSTM(
            BOARD_WIDTH + 1, LSTM_WIDTH, LSTM_LAYERS, batch_first=True, bidirectional=True
        )
        self.fc1 = nn.Linear(2 * LSTM_WIDTH, 32)
        self.fc2 = nn.Linear(32, 2)
        self.dropout = nn.Dropout(dropout)

    def stages(self) -> list[tuple[nn.Conv2d, nn.BatchNorm2d]]:
        """Return each convolution with its batch norm."""
        return [
            (self.conv1, self.bn1),
            (self.conv2, self.bn2),
            (self.conv3, self.bn3),
            (self.conv4, self.bn4),
        ]

    def inputs(self, games: pa.Table) -> Sequences:
        """Return the bitboards and the clock after every ply."""
        replay = Replay.of(games)
        of_plies = {"pieces": replay.pieces(), "clocks": self._clocks(games, replay.plies)}
        return Sequences.of(replay.plies, of_plies, per_game={})

    def _clocks(self, games: pa.Table, plies: Array) -> Array:
        """Return the standardised clock at each ply, or 0 where it is unknown or unused."""
        if not self.uses_clocks:
            return np.zeros(plies.sum(), np.float32)
        seconds = per_ply(games["clocks"], plies).clip(0, LONGEST_CLOCK)
        return np.nan_to_num((seconds - CLOCK_MEAN) / CLOCK_SD).astype(np.float32)

    def forward(self, batch: Batch) -> Tensor:
        """Return White's and Black's standardised ratings, as games x plies x colours."""
        return self.head(self.sequence(self.boards(batch), batch))

    def boards(self, batch: Batch) -> Tensor:
        """Return the convolutions' output after every ply, as games x plies x BOARD_WIDTH."""
        played = batch["played"]
        boards = board_planes(batch["pieces"][played]).to(self.fc1.weight.dtype)
        boards = boards.contiguous(memory_format=torch.channels_last)
        for convolution, norm in self.stages():
            boards = leaky_relu(norm(_convolve(convolution, boards)), SLOPE)
            if boards.shape[-1] > 1:
                boards = avg_pool2d(boards, 2)
        padded = boards.new_zeros((*played.shape, BOARD_WIDTH))
        padded[played] = self.dropout(boards.flatten(1))
        return padded

    def sequence(self, boards: Tensor, batch: Batch) -> Tensor:
        """Return the LSTM's output, as games x plies x (2 * LSTM_WIDTH). It is 0 in the padding."""
        inputs = torch.cat([boards, batch["clocks"][..., None]], dim=-1)
        padded_length = inputs.shape[1]
        lengths = batch["plies"].cpu()
        length = int(lengths[0])
        if (lengths == length).all():
            # Games of one length need no packing. A CPU trains far faster so, and without oneDNN.
            with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
                outputs, _ = self.lstm(inputs[:, :length])
            return pad(outputs, (0, 0, 0, padded_length - length))
        packed = pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False)
        packed_outputs, _ = self.lstm(packed)
        outputs, _ = pad_packed_sequence(
            packed_outputs, batch_first=True, total_length=padded_length
        )
        return outputs

    def head(self, hidden: Tensor) -> Tensor:
        """Turn the LSTM's output into White's and Black's standardised ratings."""
        return self.fc2(self.dropout(leaky_relu(self.fc1(hidden), SLOPE)))
