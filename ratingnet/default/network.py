"""The default network: its inputs, its layers, and the wrapper that runs it for inference."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from plyscore.games import POOLS
from plyscore.games.board.replay import Replay
from plyscore.games.columns import floats
from plyscore.games.facts.moves import LABEL_VALUES, NUMBERS, move_facts
from plyscore.games.jit import Array
from plyscore.games.pools import scale_numbers
from plyscore.games.scores import agreement_with_engine, scores_around
from plyscore.ratingnet import beliefs
from plyscore.ratingnet.beliefs import PRIOR_ROWS, Estimates
from plyscore.ratingnet.default import context, features, layers
from plyscore.ratingnet.default.book import BOOK_LABELS, BOOK_SIZE, Book
from plyscore.ratingnet.default.fused import PRIOR_MOVES
from plyscore.ratingnet.default.layers import product
from plyscore.ratingnet.default.pruning import without_unused_units
from plyscore.ratingnet.grid import GRID_POINTS
from plyscore.ratingnet.hardware import low_precision, plies_per_batch
from plyscore.ratingnet.sequences import Batch, Sequences, after_each_ply, at_last_move, at_last_ply

_FEATURES = features.CLOCK_FEATURES + features.BOOK_FEATURES + features.SCORE_FEATURES


class Evidence(NamedTuple):
    """The network's output, in the form that `ratingnet.beliefs` combines with a prior."""

    so_far: Tensor  # games x plies x colours x 4
    whole: Tensor  # games x colours x 4, knowing how the game ended
    own: Tensor  # games x moves x colours x 4, after 0, 1, 2... of one side's moves
    hidden: Tensor  # games x plies x width: the encoder's last hidden layer


def _features(batch: Batch) -> Tensor:
    """Return the clock, book and score features, with a column for each ply."""
    rows = features.clock_features(batch["seconds"], batch["base_increment"])
    rows += features.book_features(batch["popularity"])
    if "scores" in batch:
        rows += features.score_features(batch["scores"], batch["shallowness"], batch["agreement"])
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
        self.dropout = dropout

    def _dropped_out(self, hidden: Tensor, games: int) -> Tensor:
        """Drop the same units at every ply of a game, or the running means would undo it."""
        if not self.training:
            return hidden
        kept = nn.functional.dropout(hidden.new_ones((games, 1, hidden.shape[1])), self.dropout)
        return (hidden.unflatten(0, (games, -1)) * kept).flatten(0, 1)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return each ply's hidden layer, and its embedding before the activation."""
        numbers, shape = batch["numbers"].flatten(0, 1), batch["played"].shape
        inputs = layers.joined_inputs(numbers, self.centre, _features(batch), self.scale.dtype)
        read = product(inputs, (self.read.weight * self.scale)[:, : inputs.shape[1]])
        hidden = layers.relu_with_rows(read, self.read.bias, _labels(batch), self.labels.weight)
        hidden = self._dropped_out(hidden, shape[0])
        hidden = layers.relu_plus(product(hidden, self.mix.weight), self.mix.bias, hidden)
        embeddings = self.mark(self._dropped_out(hidden, shape[0]))
        return hidden.unflatten(0, shape), embeddings.unflatten(0, shape)


class CausalNetwork(nn.Module):
    """The default model. Its evidence at each ply depends only on the moves so far.

    The names of its layers and buffers are the keys of stored weights, and cannot change.
    """

    ROUNDED = ("reader.",)  # stored in bfloat16, so that running them in it changes no weight
    prior: Tensor
    rescales_by_date: Tensor  # true for weights that learned from today's centipawns alone

    def __init__(
        self,
        width: int = 160,
        embedding: int = 64,
        summary: int = 48,
        head: int = 48,
        dropout: float = 0,
    ) -> None:
        super().__init__()
        self.register_buffer(
            "prior", torch.ones(len(POOLS), context.CONTROLS, PRIOR_ROWS, GRID_POINTS)
        )
        self.register_buffer("rescales_by_date", torch.tensor(False))
        self.register_buffer("book_keys", torch.zeros(BOOK_SIZE, dtype=torch.int64))
        self.register_buffer("book_popularity", torch.zeros((BOOK_SIZE, 2), dtype=torch.int8))
        self.register_buffer("book_labels", torch.zeros(BOOK_SIZE, dtype=torch.int16))
        self.reader = MoveEncoder(width, embedding, dropout)
        self.summarise, self.count = (
            nn.Linear(embedding, summary),
            nn.Linear(2, summary, bias=False),
        )
        self.own = nn.Linear(summary, 4)
        self.as_player, self.as_opponent = (
            nn.Linear(summary, head),
            nn.Linear(summary, head, bias=False),
        )
        self.joint = nn.Linear(head, 4)
        self.endings = nn.Embedding(2 * context.RESULTS * context.CAUSES, head)
        nn.init.normal_(self.endings.weight, std=0.1)
        self.last_move, self.ending = nn.Linear(embedding, 2 * head), nn.Linear(head, 4)
        self.centipawn = nn.Parameter(torch.zeros(2, 4))

    def inputs(self, games: pa.Table, is_lean: bool = False) -> Sequences:
        """Return the network's inputs for a table from `network_columns`.

        Lean inputs leave out the engine's part if no game has scores.
        """
        replay = Replay.of(games)
        facts = move_facts(replay)
        book = Book(*(self.get_buffer(f"book_{name}").cpu().numpy() for name in Book._fields))
        popularity, opening = book.look_up(facts.opening_keys, replay.offsets)
        per_game = context.controls(games) | context.endings(games)
        per_ply = {
            "numbers": facts.numbers,
            "labels": facts.labels,
            "popularity": popularity,
            "opening": opening,
            "seconds": context.whole_seconds(games, replay, per_game["base_increment"]),
        }
        if not is_lean or games["evals"].null_count < len(games):
            per_ply |= self._engine_inputs(games, replay)
        per_game["shallowness"] = features.shallowness(floats(games["engine_nodes"]))
        per_game["centipawn"] = floats(games["centipawn_scale"])
        per_game["scale"] = scale_numbers(games["rating_scale"])
        return Sequences.of(replay.plies, per_ply, per_game)

    def _engine_inputs(self, games: pa.Table, replay: Replay) -> dict[str, Array]:
        scores = np.stack(scores_around(games, replay), 1, dtype=np.float32)
        if self.rescales_by_date:
            scores /= np.repeat(floats(games["centipawn_by_date"]), replay.plies)[:, None]
        return {"scores": scores, "agreement": agreement_with_engine(games, replay)}

    def forward(self, batch: Batch) -> Evidence:
        hidden, embeddings = self.reader(batch)
        summaries = self._summaries(embeddings)
        roles = product(summaries, torch.cat([self.as_player.weight, self.as_opponent.weight]))
        so_far = (
            layers.evidence_by_ply(roles, self.as_player.bias, self.joint.weight) + self.joint.bias
        )
        views = layers.views(at_last_move(roles, batch), self.as_player.bias)
        last = views, relu(at_last_ply(embeddings, batch)).float()
        whole = at_last_ply(so_far, batch) + self._from_ending(batch, *last)
        whole = whole + self._from_centipawn(batch)[:, None]
        own = product(summaries, self.own.weight) + self.own.bias
        return Evidence(so_far, whole, own, hidden)

    def _summaries(self, embeddings: Tensor) -> Tensor:
        """Return a summary of each colour's play after 0, 1, 2... of its moves."""
        means = layers.running_means(embeddings)
        moves = torch.arange(means.shape[1], device=embeddings.device)[:, None, None]
        progress = torch.cat([moves / (moves + PRIOR_MOVES), moves / (moves + 30)], -1)
        bias = (self.summarise.bias + self.count(progress)).repeat(1, 2, 1)
        return product(means, self.summarise.weight).add_(bias).relu_()

    def _from_centipawn(self, batch: Batch) -> Tensor:
        """Allow for the size of a site's centipawn, which only the whole game shows well."""
        size = batch["centipawn"].log().where(batch["shallowness"] == 0, torch.nan)
        return torch.stack([size * 0 + 1, size], 1).nan_to_num(0.0) @ self.centipawn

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
    """Runs the default network in batches and in low precision."""

    def __init__(self, network: CausalNetwork, device: torch.device) -> None:
        state = without_unused_units(network.state_dict())
        (embedding, width), (head, summary) = (
            state[f"{n}.weight"].shape for n in ("reader.mark", "as_player")
        )
        self._network, self._device = CausalNetwork(width, embedding, summary, head), device
        self._network.load_state_dict(state)
        self._network.eval().to(device).reader.to(low_precision(device))

    @torch.inference_mode()
    def __call__(self, inputs: Sequences) -> Estimates:
        inputs = inputs.to(self._device)
        by_ply = torch.empty((2, len(inputs) + 1, 2), device=self._device)
        whole = torch.empty((len(inputs.plies), 1, 2, 4), device=self._device)
        priors = self._network.prior[inputs.per_game["scale"], inputs.per_game["control"]]
        for chosen in inputs.by_length(plies_per_batch(self._device)):
            batch = inputs.batch(chosen)
            evidence, prior = self._network(batch), priors[batch["rows"]]
            # The padding goes to a spare last row.
            places = torch.where(batch["played"], batch["places"], -1)
            by_ply[0, places] = beliefs.joint_posterior(evidence.so_far, prior).mean
            by_ply[1, places] = after_each_ply(beliefs.own_ratings(evidence.own, prior))
            whole[batch["rows"], 0] = evidence.whole
        rating, unshrunk = (
            f(whole, priors) for f in (beliefs.joint_posterior, beliefs.without_prior)
        )
        mean, variance = beliefs.rating_prior(priors)
        estimates = (
            *(by_ply[0, :-1], rating.mean[:, 0], rating.variance[:, 0].sqrt()),
            *(by_ply[1, :-1], unshrunk.mean[:, 0], unshrunk.variance[:, 0].sqrt()),
            torch.stack([mean, variance.sqrt()], 1),
        )
        return Estimates(*(values.cpu().numpy() for values in estimates))
