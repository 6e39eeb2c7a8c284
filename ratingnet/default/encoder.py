"""The first part of the default network, which encodes each move by itself."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from plyscore.games.facts.moves import LABEL_VALUES, NUMBERS
from plyscore.ratingnet.default import features, layers
from plyscore.ratingnet.default.book import BOOK_LABELS
from plyscore.ratingnet.default.maia_features import MAIA_FEATURES, maia_features
from plyscore.ratingnet.hardware import training_precision
from plyscore.ratingnet.sequences import Batch
from plyscore.ratingnet.tensors import linear_without_bias

INPUTS_WITHOUT_MAIA = (
    NUMBERS + features.CLOCK_FEATURES + features.BOOK_FEATURES + features.SCORE_FEATURES
)
# One embedding table holds the labels of moves, then those of times, then those of openings.
_FIRST_TIME_LABEL = LABEL_VALUES
_FIRST_BOOK_LABEL = _FIRST_TIME_LABEL + features.TIME_LABELS
_ALL_LABELS = _FIRST_BOOK_LABEL + BOOK_LABELS


def _features(batch: Batch, reads_maia: bool) -> Tensor:
    """Return a row for each feature, with a column for each ply of the batch."""
    rows = features.clock_features(batch["seconds"], batch["base_increment"])
    rows += features.book_features(batch["popularity"])
    if reads_maia:
        rows += maia_features(batch["maia"])
    if "scores" in batch:
        rows += features.score_features(batch["scores"], batch["shallowness"], batch["agreement"])
    stacked = torch.stack(torch.broadcast_tensors(*rows))
    return stacked.nan_to_num_(0.0).flatten(1)


def _labels(batch: Batch) -> Tensor:
    """Return a row for each ply of the batch, with its indices in the embedding table."""
    of_time = _FIRST_TIME_LABEL + features.time_labels(batch["seconds"], batch["base_increment"])
    of_opening = _FIRST_BOOK_LABEL + batch["opening"]
    columns = [batch["labels"].int(), of_time[..., None].int(), of_opening[..., None].int()]
    return torch.cat(columns, dim=-1).flatten(0, 1)


class MoveEncoder(nn.Module):
    """A residual perceptron that embeds each move's facts, clock and score as a vector.

        inputs = (the move's numbers - centre, and its features) * scale
        first = relu(read(inputs) + the sum of the embeddings of the move's labels)
        hidden = first + relu(mix(first))
        embedding = mark(hidden)

    This is nearly all the network's work. The layers' names are the keys of stored weights.
    """

    centre: Tensor
    scale: Tensor

    def __init__(self, width: int, embedding: int, reads_maia: bool, dropout: float) -> None:
        super().__init__()
        self.reads_maia = reads_maia
        inputs = INPUTS_WITHOUT_MAIA + (MAIA_FEATURES if reads_maia else 0)
        self.register_buffer("centre", torch.zeros(NUMBERS, dtype=torch.int8))
        self.register_buffer("scale", torch.ones(inputs))
        self.read = nn.Linear(inputs, width)
        self.labels = nn.Embedding(_ALL_LABELS, width)
        nn.init.normal_(self.labels.weight, std=0.03)
        self.mix = nn.Linear(width, width)
        self.mark = nn.Linear(width, embedding)
        self.dropout = dropout

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the hidden layer and the embeddings, each as games x plies x units."""
        games, plies = batch["played"].shape
        numbers = batch["numbers"].flatten(0, 1)
        dtype = training_precision(numbers.device) if self.training else self.scale.dtype
        inputs = layers.joined_inputs(
            numbers, self.centre, _features(batch, self.reads_maia), dtype
        )

        # It is cheaper to scale the weights than the inputs. A batch without scores lacks the
        # last inputs, which would all be 0.
        scaled_weight = (self.read.weight * self.scale)[:, : inputs.shape[1]]
        first = linear_without_bias(inputs, scaled_weight.to(dtype))
        first = layers.relu_with_labels(first, self.read.bias, _labels(batch), self.labels.weight)
        first = self._dropped_out(first, games).to(dtype)

        mixed = linear_without_bias(first, self.mix.weight.to(dtype))
        hidden = layers.relu_with_residual(mixed, self.mix.bias.to(dtype), first)
        kept = self._dropped_out(hidden, games)
        embeddings = linear(kept, self.mark.weight.to(dtype), self.mark.bias.to(dtype))
        return hidden.unflatten(0, (games, plies)), embeddings.unflatten(0, (games, plies))

    def _dropped_out(self, values: Tensor, games: int) -> Tensor:
        """Drop the same units at every ply of a game, or the running means would undo it."""
        if not (self.training and self.dropout):
            return values
        units = values.shape[1]
        mask = nn.functional.dropout(values.new_ones((games, 1, units)), self.dropout)
        by_game = values.unflatten(0, (games, -1))
        return (by_game * mask).flatten(0, 1)
