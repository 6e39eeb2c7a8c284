"""RatingNet as Omori and Tadepalli define it (arXiv 2409.11506), with their module names."""

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from plyscore.games.board.replay import Replay
from plyscore.games.columns import per_ply
from plyscore.ratingnet.hardware import low_precision
from plyscore.ratingnet.schema import LONGEST_CLOCK
from plyscore.ratingnet.sequences import Batch, Sequences

CLOCK_MEAN, CLOCK_SD = 273.0, 380.0
SLOPE = 0.01
BOARD_WIDTH, LSTM_WIDTH = 256, 64


def board_planes(pieces: Tensor) -> Tensor:
    """Return bitboards (... x 12) as planes of 0 and 1 (... x 12 x 8 x 8), eighth rank first."""
    ranks = pieces.contiguous().view(torch.uint8).unflatten(-1, (12, 8)).flip(-1)
    return ranks[..., None] >> torch.arange(8, dtype=torch.uint8, device=pieces.device) & 1


def as_matrix(convolution: nn.Conv2d, side: int) -> tuple[Tensor, Tensor]:
    """Return the weight and bias of a linear layer that equals a convolution on a small board.

    This saves multiplying the padding. Inputs and outputs are in channels-last order.
    """
    assert convolution.bias is not None
    places = torch.arange(side, device=convolution.bias.device)
    taps = (places[:, None, None] + torch.arange(-1, 2).to(places) == places[:, None]).float()
    matrix = torch.einsum("rsa,cdb,oiab->rcosdi", taps, taps, convolution.weight)
    return matrix.flatten(3).flatten(0, 2).contiguous(), convolution.bias.repeat(side * side)


def _convolve(convolution: nn.Conv2d, boards: Tensor) -> Tensor:
    side = boards.shape[-1]
    if side > 4 or boards.is_cuda or not convolution.training:
        return convolution(boards)
    # A CPU computes the gradients of a matrix product several times faster.
    given = boards.permute(0, 2, 3, 1).flatten(1), *as_matrix(convolution, side)
    flat = nn.functional.linear(*(each.to(low_precision(boards.device)) for each in given)).float()
    return flat.view(len(boards), side, side, -1).permute(0, 3, 1, 2)


class PaperNetwork(nn.Module):
    """Four convolutions over each position, and a bidirectional LSTM over the game."""

    ROUNDED: tuple[str, ...] = ()

    def __init__(self, uses_clocks: bool = True, dropout: float = 0.5) -> None:
        super().__init__()
        self.uses_clocks = uses_clocks
        self.conv1, self.bn1 = nn.Conv2d(12, 32, 3, padding=1), nn.BatchNorm2d(32)
        self.conv2, self.bn2 = nn.Conv2d(32, 64, 3, padding=1), nn.BatchNorm2d(64)
        self.conv3, self.bn3 = nn.Conv2d(64, 128, 3, padding=1), nn.BatchNorm2d(128)
        self.conv4, self.bn4 = nn.Conv2d(128, BOARD_WIDTH, 3, padding=1), nn.BatchNorm2d(256)
        self.lstm = nn.LSTM(BOARD_WIDTH + 1, LSTM_WIDTH, 3, batch_first=True, bidirectional=True)
        self.fc1, self.fc2 = nn.Linear(2 * LSTM_WIDTH, 32), nn.Linear(32, 2)
        self.dropout = nn.Dropout(dropout)

    def stages(self) -> list[tuple[nn.Conv2d, nn.BatchNorm2d]]:
        convolutions = self.conv1, self.conv2, self.conv3, self.conv4
        return list(zip(convolutions, (self.bn1, self.bn2, self.bn3, self.bn4), strict=True))

    def clocks(self, games: pa.Table, replay: Replay) -> np.ndarray:
        """Return the standardised clock at each ply, or 0 where it is unknown or unused."""
        clocks = (
            per_ply(games["clocks"], replay.plies).clip(0, LONGEST_CLOCK) - CLOCK_MEAN
        ) / CLOCK_SD
        return np.nan_to_num(clocks * self.uses_clocks).astype(np.float32)

    def inputs(self, games: pa.Table) -> Sequences:
        replay = Replay.of(games)
        per_ply = {"pieces": replay.pieces(), "clocks": self.clocks(games, replay)}
        return Sequences.of(replay.plies, per_ply, {})

    def boards(self, batch: Batch) -> Tensor:
        """Return the convolutions' output for the position after every ply."""
        played = batch["played"]
        boards = board_planes(batch["pieces"][played]).to(self.fc1.weight.dtype)
        boards = boards.contiguous(memory_format=torch.channels_last)
        for convolution, norm in self.stages():
            boards = nn.functional.leaky_relu(norm(_convolve(convolution, boards)), SLOPE)
            boards = nn.functional.avg_pool2d(boards, 2) if boards.shape[-1] > 1 else boards
        steps = boards.new_zeros((*played.shape, BOARD_WIDTH))
        steps[played] = self.dropout(boards.flatten(1))
        return steps

    def sequence(self, boards: Tensor, batch: Batch) -> Tensor:
        """Return the LSTM's output at every ply."""
        steps = torch.cat([boards, batch["clocks"][..., None]], -1)
        plies = int(batch["plies"][0])
        if (batch["plies"] == plies).all():  # a CPU trains far faster unpacked, and without oneDNN
            with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
                hidden = self.lstm(steps[:, :plies])[0]
            return nn.functional.pad(hidden, (0, 0, 0, steps.shape[1] - plies))
        packed = pack_padded_sequence(steps, batch["plies"].cpu(), True, enforce_sorted=False)
        return pad_packed_sequence(self.lstm(packed)[0], True, total_length=steps.shape[1])[0]

    def forward(self, batch: Batch) -> Tensor:
        """Return White's and Black's standardised ratings at every ply."""
        return self.head(self.sequence(self.boards(batch), batch))

    def head(self, hidden: Tensor) -> Tensor:
        return self.fc2(self.dropout(nn.functional.leaky_relu(self.fc1(hidden), SLOPE)))
