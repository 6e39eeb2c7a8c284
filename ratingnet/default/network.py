"""The default network: its inputs, its layers, and the wrapper that runs it for inference."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from plyscore.games.board.replay import Replay
from plyscore.games.columns import floats
from plyscore.games.scores import scores_around
from plyscore.ratingnet.beliefs import Estimates, joint_posterior, own_posterior, rating_prior
from plyscore.ratingnet.default import context, features, layers
from plyscore.ratingnet.default.book import BOOK_LABELS, BOOK_SIZE, Book
from plyscore.ratingnet.default.fused import PRIOR_MOVES
from plyscore.ratingnet.default.layers import product
from plyscore.ratingnet.facts.moves import LABEL_VALUES, NUMBERS, move_facts
from plyscore.ratingnet.hardware import low_precision, plies_per_batch
from plyscore.ratingnet.sequences import Batch, Sequences, at_last_move, at_last_ply

_FEATURES = features.CLOCK_FEATURES + features.BOOK_FEATURES + features.SCORE_FEATURES


class Evidence(NamedTuple):
    """The network's output, in the form that `ratingnet.beliefs` combines with a prior."""

    so_far: Tensor  # games x plies x colours x 4
    whole: Tensor  # games x colours x 4, knowing how the game ended
    own: Tensor  # games x colours x 2, from all of one side's moves
    hidden: Tensor  # games x plies x width: the encoder's last hidden layer


def _features(batch: Batch) -> Tensor:
    """Return the clock, book and score features, with a column for each ply.

    Inference on a CPU leaves out the score features when no game has scores.
    """
    rows = features.clock_features(batch["seconds"], batch["base_increment"])
    rows += features.book_features(batch["popularity"])
    if not (layers.is_cpu_inference(batch["scores"]) and batch["scores"].isnan().all()):
        rows += features.score_features(batch["scores"], batch["shallowness"])
    return torch.stack(torch.broadcast_tensors(*rows)).nan_to_num_(0.0).flatten(1)


def _labels(batch: Batch) -> Tensor:
    timed = LABEL_VALUES + features.time_labels(batch["seconds"], batch["base_increment"])
    opening = LABEL_VALUES + features.TIME_LABELS + batch["opening"]
    labels = [batch["labels"].int(), timed[..., None].int(), opening[..., None].int()]
    return torch.cat(labels, -1).flatten(0, 1)


class MoveEncoder(nn.Module):
    """Encodes each move's facts, clock and score as a vector. This is nearly all the work."""

    centre: Tensor
    scale: Tensor

    def __init__(self, width: int, embedding: int, dropout: float) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(NUMBERS, dtype=torch.int8))
        self.register_buffer("scale", torch.ones(NUMBERS + _FEATURES))
        self.read = nn.Linear(NUMBERS + _FEATURES, width)
        self.labels = nn.Embedding(LABEL_VALUES + features.TIME_LABELS + BOOK_LABELS, width)
        nn.init.normal_(self.labels.weight, std=0.03)
        self.mix, self.mark = nn.Linear(width, width), nn.Linear(width, embedding)
        self.dropout = nn.Dropout(dropout)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return each ply's hidden layer, and its embedding before the activation."""
        numbers, shape = batch["numbers"].flatten(0, 1), batch["played"].shape
        inputs = layers.joined_inputs(numbers, self.centre, _features(batch), self.scale.dtype)
        read = product(inputs, (self.read.weight * self.scale)[:, : inputs.shape[1]])
        hidden = layers.relu_with_rows(read, self.read.bias, _labels(batch), self.labels.weight)
        hidden = self.dropout(hidden)
        hidden = layers.relu_plus(product(hidden, self.mix.weight), self.mix.bias, hidden)
        return hidden.unflatten(0, shape), self.mark(self.dropout(hidden)).unflatten(0, shape)


class CausalNetwork(nn.Module):
    """The default model. Its evidence at each ply depends only on the moves so far.

    The names of its layers and buffers are the keys of stored weights, and cannot change.
    """

    ROUNDED = ("reader.",)  # stored in bfloat16, so that running them in it changes no weight
    prior: Tensor

    def __init__(
        self, width: int = 160, embedding: int = 64, head: int = 48, dropout: float = 0
    ) -> None:
        super().__init__()
        self.register_buffer("prior", torch.ones(context.CONTROLS, 3))
        for name, kind in zip(Book._fields, (torch.int64, torch.int8, torch.int16), strict=True):
            self.register_buffer(f"book_{name}", torch.zeros(BOOK_SIZE, dtype=kind))
        self.reader = MoveEncoder(width, embedding, dropout)
        self.summarise, self.count = nn.Linear(embedding, head), nn.Linear(2, head, bias=False)
        self.own = nn.Linear(head, 2)
        self.as_player, self.as_opponent = nn.Linear(head, head), nn.Linear(head, head, bias=False)
        self.joint = nn.Linear(head, 4)
        self.endings = nn.Embedding(2 * context.RESULTS * context.CAUSES, head)
        nn.init.normal_(self.endings.weight, std=0.1)
        self.last_move, self.ending = nn.Linear(embedding, 2 * head), nn.Linear(head, 4)

    def inputs(self, games: pa.Table) -> Sequences:
        """Return the network's inputs for a table from `network_columns`."""
        replay = Replay.of(games)
        facts = move_facts(replay)
        book = Book(*(self.get_buffer(f"book_{name}").cpu().numpy() for name in Book._fields))
        popularity, opening = book.look_up(facts.opening_keys, replay.offsets)
        scales = np.repeat(floats(games["centipawn_scale"]).astype(np.float32), replay.plies)
        per_game = context.controls(games) | context.endings(games)
        per_ply = {
            "numbers": facts.numbers,
            "labels": facts.labels,
            "popularity": popularity,
            "opening": opening,
            "seconds": context.whole_seconds(games, replay, per_game["base_increment"]),
            "scores": np.stack(scores_around(games, replay), 1, dtype=np.float32) / scales[:, None],
        }
        per_game["shallowness"] = features.shallowness(floats(games["engine_nodes"]))
        return Sequences.of(replay.plies, per_ply, per_game)

    def forward(self, batch: Batch) -> Evidence:
        hidden, embeddings = self.reader(batch)
        summaries = self._summaries(embeddings)
        roles = product(summaries, torch.cat([self.as_player.weight, self.as_opponent.weight]))
        views = layers.views_by_ply(roles, self.as_player.bias)
        last = at_last_ply(views, batch), relu(at_last_ply(embeddings, batch)).float()
        so_far = product(views.relu_(), self.joint.weight) + self.joint.bias
        whole = at_last_ply(so_far, batch) + self._from_ending(batch, *last)
        return Evidence(so_far, whole, self.own(at_last_move(summaries, batch)), hidden)

    def _summaries(self, embeddings: Tensor) -> Tensor:
        """Return a summary of each colour's play after 0, 1, 2... of its moves."""
        means = layers.running_means(embeddings)
        moves = torch.arange(means.shape[1], device=embeddings.device)[:, None, None]
        progress = torch.cat([moves / (moves + PRIOR_MOVES), moves / (moves + 30)], -1)
        bias = (self.summarise.bias + self.count(progress)).repeat(1, 2, 1)
        return product(means, self.summarise.weight).add_(bias).relu_()

    def _from_ending(self, batch: Batch, views: Tensor, embeddings: Tensor) -> Tensor:
        colours = torch.arange(2, device=views.device)
        moved_last = (batch["plies"][:, None] + colours) % 2
        ending = self.endings(
            (batch["results"] * context.CAUSES + batch["cause"][:, None]) * 2 + moved_last
        )
        by_mover, by_other = self.last_move(embeddings)[:, None].chunk(2, -1)
        return self.ending(
            relu(views + ending + torch.where(moved_last[..., None] == 1, by_mover, by_other))
        )


class FastCausalNetwork:
    """Runs the default network on a table of games, in batches and in low precision."""

    def __init__(self, network: CausalNetwork, device: torch.device) -> None:
        self._network, self._device = network.eval().to(device), device
        network.reader.to(low_precision(device))

    @torch.inference_mode()
    def __call__(self, games: pa.Table) -> Estimates:
        inputs = self._network.inputs(games).to(self._device)
        trajectories = torch.empty((int(inputs.plies.sum()) + 1, 2), device=self._device)
        by_game = torch.empty((4, len(games), 2), device=self._device)
        for chosen in inputs.by_length(plies_per_batch(self._device)):
            batch = inputs.batch(chosen)
            evidence, prior = self._network(batch), self._network.prior[batch["control"]]
            # The padding goes to a spare last row.
            places = torch.where(batch["played"], batch["places"], -1)
            trajectories[places] = joint_posterior(evidence.so_far, prior[:, None]).mean
            whole = joint_posterior(evidence.whole, prior)
            own = own_posterior(evidence.own, prior)
            mean, variance = rating_prior(prior)
            by_game[:, batch["rows"]] = torch.stack(
                [
                    whole.mean,
                    whole.variance.sqrt(),
                    own.mean,
                    torch.stack([mean, variance.sqrt()], 1),
                ]
            )
        return Estimates(trajectories[:-1].cpu().numpy(), *by_game.cpu().numpy())
