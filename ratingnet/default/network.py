"""The network of the default and large models, and the wrapper that runs it for inference."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from plyscore.games import POOLS
from plyscore.games.board.replay import Replay
from plyscore.games.columns import floats
from plyscore.games.facts.moves import move_facts
from plyscore.games.jit import Array
from plyscore.games.pools import scale_numbers
from plyscore.games.scores import agreement_with_engine, scores_around
from plyscore.ratingnet import beliefs
from plyscore.ratingnet.beliefs import EVIDENCE_WIDTH, PRIOR_ROWS
from plyscore.ratingnet.default import context, features, layers
from plyscore.ratingnet.default.book import BOOK_SIZE, Book
from plyscore.ratingnet.default.encoder import INPUTS_WITHOUT_MAIA, MoveEncoder
from plyscore.ratingnet.default.fused import PRIOR_MOVES
from plyscore.ratingnet.default.pruning import State, without_unused_units
from plyscore.ratingnet.default.seconds import whole_seconds
from plyscore.ratingnet.estimates import Estimates
from plyscore.ratingnet.grid import GRID_POINTS
from plyscore.ratingnet.hardware import low_precision, plies_per_batch
from plyscore.ratingnet.maia.stored import stored_view
from plyscore.ratingnet.sequences import Batch, Sequences, after_each_ply, at_last_move, at_last_ply
from plyscore.ratingnet.tensors import is_known, linear_without_bias

_MOVES_OF_A_LONG_GAME = 30


class Evidence(NamedTuple):
    """The network's output, in the form that `ratingnet.beliefs` combines with a prior."""

    so_far: Tensor  # games x plies x colours x 4
    whole: Tensor  # games x colours x 4, knowing how the game ended
    own: Tensor  # games x moves x colours x 4, after 0, 1, 2... of one side's moves


class SampledEvidence(NamedTuple):
    """The evidence at a few stages of each game, which is all that training needs."""

    so_far: Tensor  # games x stages x colours x 4
    whole: Tensor  # games x colours x 4
    own: Tensor  # games x stages x colours x 4
    hidden: Tensor  # games x plies x units: the encoder's hidden layer


class Shape(NamedTuple):
    """The number of units in each layer of a network, and whether it reads Maia's view."""

    width: int
    embedding: int
    summary: int
    head: int
    reads_maia: bool

    @classmethod
    def of(cls, state: State) -> Self:
        """Return the shape that some stored weights have."""
        width, inputs = state["reader.read.weight"].shape
        summary, embedding = state["summarise.weight"].shape
        head = len(state["as_player.weight"])
        return cls(width, embedding, summary, head, reads_maia=inputs > INPUTS_WITHOUT_MAIA)


class CausalNetwork(nn.Module):
    """The default and large models. The evidence at each ply depends only on the moves so far.

    `reader` embeds each move. Then, for each colour and at each moment of the game:

        mean = the running mean of the colour's activated embeddings
        summary = relu(summarise(mean) + count(how many moves it has made))
        own evidence = own(summary)
        head = as_player(summary) + as_opponent(the other colour's summary)
        evidence so far = joint(relu(head))

    The evidence of the whole game is the last evidence so far, plus

        ending(relu(the last head + endings(how it ended) + last_move(the last embedding)))

    and a term for the size of its centipawn. The names of the layers and buffers are the keys of
    stored weights, and cannot change.
    """

    # Parameters under these names are stored in bfloat16, so running them in it changes no weight.
    ROUNDED = ("reader.",)
    prior: Tensor  # scales x time controls x PRIOR_ROWS x GRID_POINTS
    rescales_by_date: Tensor  # true for weights that learned from today's centipawns alone

    def __init__(self, shape: Shape, dropout: float = 0) -> None:
        super().__init__()
        width, embedding, summary, head, reads_maia = shape
        prior = torch.ones(len(POOLS), context.CONTROLS, PRIOR_ROWS, GRID_POINTS)
        self.register_buffer("prior", prior)
        self.register_buffer("rescales_by_date", torch.tensor(False))
        self.register_buffer("book_keys", torch.zeros(BOOK_SIZE, dtype=torch.int64))
        self.register_buffer("book_popularity", torch.zeros((BOOK_SIZE, 2), dtype=torch.int8))
        self.register_buffer("book_labels", torch.zeros(BOOK_SIZE, dtype=torch.int16))

        self.reader = MoveEncoder(width, embedding, reads_maia, dropout)
        self.summarise = nn.Linear(embedding, summary)
        self.count = nn.Linear(2, summary, bias=False)
        self.own = nn.Linear(summary, EVIDENCE_WIDTH)

        self.as_player = nn.Linear(summary, head)
        self.as_opponent = nn.Linear(summary, head, bias=False)
        self.joint = nn.Linear(head, EVIDENCE_WIDTH)

        self.endings = nn.Embedding(context.RESULTS * context.CAUSES * 2, head)
        nn.init.normal_(self.endings.weight, std=0.1)
        self.last_move = nn.Linear(embedding, 2 * head)
        self.ending = nn.Linear(head, EVIDENCE_WIDTH)
        self.centipawn = nn.Parameter(torch.zeros(2, EVIDENCE_WIDTH))

    def book(self) -> Book:
        """Return the opening book that is stored with the weights."""
        return Book._make(self.get_buffer(f"book_{name}").cpu().numpy() for name in Book._fields)

    def set_book(self, book: Book) -> None:
        """Store an opening book with the weights."""
        for name, values in book._asdict().items():
            self.get_buffer(f"book_{name}").copy_(torch.tensor(values))

    def inputs(self, games: pa.Table, is_lean: bool = False) -> Sequences:
        """Return the network's inputs for a table from `network_columns`.

        Lean inputs leave out the engine's part if no game has scores.
        """
        per_game = context.controls(games) | context.endings(games)
        per_game["shallowness"] = features.shallowness(floats(games["engine_nodes"]))
        per_game["centipawn"] = floats(games["centipawn_scale"])
        per_game["scale"] = scale_numbers(games["rating_scale"])

        replay = Replay.of(games)
        facts = move_facts(replay)
        popularity, opening = self.book().look_up(facts.opening_keys, replay.offsets)
        per_ply = {
            "numbers": facts.numbers,
            "labels": facts.labels,
            "popularity": popularity,
            "opening": opening,
            "seconds": whole_seconds(games, replay, per_game["base_increment"]),
        }
        if self.reader.reads_maia:
            per_ply["maia"] = stored_view(games)
        has_scores = games["evals"].null_count < len(games)
        if has_scores or not is_lean:
            per_ply |= self._engine_inputs(games, replay)
        return Sequences.of(replay.plies, per_ply, per_game)

    def _engine_inputs(self, games: pa.Table, replay: Replay) -> dict[str, Array]:
        before, after = scores_around(games, replay)
        scores = np.stack([before, after], axis=1, dtype=np.float32)
        if self.rescales_by_date:
            scores /= np.repeat(floats(games["centipawn_by_date"]), replay.plies)[:, None]
        return {"scores": scores, "agreement": agreement_with_engine(games, replay)}

    def forward(self, batch: Batch) -> Evidence:
        _, embeddings = self.reader(batch)
        means = layers.running_means(embeddings)
        # A copy for each colour is faster to add than a broadcast.
        moves = torch.arange(means.shape[1], device=means.device)[:, None].repeat(1, 2)
        summaries = self._summaries(means, moves)
        roles = self._roles(summaries)
        so_far = layers.evidence_by_ply(roles, self.as_player.bias, self.joint.weight)
        so_far = so_far + self.joint.bias

        last_head = layers.paired(at_last_move(roles, batch), self.as_player.bias)
        whole = self._of_whole_game(batch, last_head, embeddings)
        own = linear_without_bias(summaries, self.own.weight) + self.own.bias
        return Evidence(so_far, whole, own)

    def at_stages(self, batch: Batch, plies_played: Tensor) -> SampledEvidence:
        """Return the evidence that `forward` gives after some numbers of plies (games x stages).

        Each game's last stage must be its end.
        """
        hidden, embeddings = self.reader(batch)
        ply_numbers = torch.arange(embeddings.shape[1], device=embeddings.device)
        colours = torch.arange(2, device=embeddings.device)[:, None]
        is_played = ply_numbers < plies_played[..., None, None]
        is_counted = is_played & (ply_numbers % 2 == colours)  # games x stages x colours x plies
        moves = is_counted.sum(-1)
        sums = is_counted.flatten(1, 2).float() @ relu(embeddings).float()
        means = sums.unflatten(1, (-1, 2)) / (moves[..., None] + PRIOR_MOVES)

        summaries = self._summaries(means, moves)
        heads = layers.paired(self._roles(summaries), self.as_player.bias)
        whole = self._of_whole_game(batch, heads[:, -1], embeddings)
        return SampledEvidence(self.joint(relu(heads)), whole, self.own(summaries), hidden)

    def _summaries(self, means: Tensor, moves: Tensor) -> Tensor:
        """Return a summary of each colour's play, from its running means after so many moves."""
        # Both measures of the number of moves rise from 0 towards 1: one quickly, and one slowly.
        quick_progress = moves / (moves + PRIOR_MOVES)
        slow_progress = moves / (moves + _MOVES_OF_A_LONG_GAME)
        progress = torch.stack([quick_progress, slow_progress], dim=-1)
        bias = self.summarise.bias + self.count(progress)
        return linear_without_bias(means, self.summarise.weight).add_(bias).relu_()

    def _roles(self, summaries: Tensor) -> Tensor:
        """Return each summary's units as the player, and then its units as the opponent."""
        role_weights = torch.cat([self.as_player.weight, self.as_opponent.weight])
        return linear_without_bias(summaries, role_weights)

    def _of_whole_game(self, batch: Batch, last_head: Tensor, embeddings: Tensor) -> Tensor:
        """Return the evidence that also knows how each game ended, as games x colours x 4."""
        last_embedding = relu(at_last_ply(embeddings, batch)).float()
        of_the_moves = self.joint(relu(last_head))
        of_the_ending = self._from_ending(batch, last_head, last_embedding)
        return of_the_moves + of_the_ending + self._from_centipawn(batch)[:, None]

    def _from_ending(self, batch: Batch, last_head: Tensor, last_embedding: Tensor) -> Tensor:
        """Return the evidence in how each game ended, as games x colours x 4."""
        colours = torch.arange(2, device=last_head.device)
        moved_last = (batch["plies"][:, None] + colours) % 2  # 1 for that colour, 0 for the other
        result_and_cause = batch["results"] * context.CAUSES + batch["cause"][:, None]
        of_ending = self.endings(result_and_cause * 2 + moved_last)

        for_its_mover, for_the_other = self.last_move(last_embedding)[:, None].chunk(2, dim=-1)
        of_last_move = torch.where(moved_last[..., None] == 1, for_its_mover, for_the_other)
        return self.ending(relu(last_head + of_ending + of_last_move))

    def _from_centipawn(self, batch: Batch) -> Tensor:
        """Return a correction for the size of a site's centipawn, as games x 4.

        Only the whole game shows that size well. A game without deep scores gets no correction.
        """
        is_deep = batch["shallowness"] == 0
        log_size = torch.where(is_deep, batch["centipawn"].log(), torch.nan)
        inputs = torch.stack([is_known(log_size), log_size.nan_to_num(0.0)], dim=1)
        return inputs @ self.centipawn


def _pruned(network: CausalNetwork) -> CausalNetwork:
    """Return a copy of a trained network without its unused units."""
    state = without_unused_units(network.state_dict())
    pruned = CausalNetwork(Shape.of(state))
    pruned.load_state_dict(state)
    return pruned


def _as_array(values: Tensor) -> Array:
    return values.cpu().numpy()


class FastCausalNetwork:
    """Runs a pruned copy of the default network in batches, with its encoder in low precision."""

    def __init__(self, network: CausalNetwork, device: torch.device) -> None:
        self._device = device
        self._network = _pruned(network).eval().to(device)
        self._network.reader.to(low_precision(device))

    @torch.inference_mode()
    def whole_evidence(self, games: pa.Table) -> Array:
        """Return only the evidence of each whole game, as games x colours x 4."""
        inputs = self._network.inputs(games).to(self._device)
        whole = torch.empty((len(games), 2, EVIDENCE_WIDTH), device=self._device)
        for rows in inputs.by_length(plies_per_batch(self._device)):
            batch = inputs.batch(rows)
            whole[batch["rows"]] = self._network.at_stages(batch, batch["plies"][:, None]).whole
        return _as_array(whole)

    @torch.inference_mode()
    def __call__(self, inputs: Sequences) -> Estimates:
        inputs = inputs.to(self._device)
        priors = self._network.prior[inputs.per_game["scale"], inputs.per_game["control"]]

        # The batches' padding is written to a spare last row, which is then left out.
        spare_row = len(inputs)
        trajectories = torch.empty((spare_row + 1, 2), device=self._device)
        own_trajectories = torch.empty_like(trajectories)
        whole = torch.empty((len(inputs.plies), 2, EVIDENCE_WIDTH), device=self._device)
        for games in inputs.by_length(plies_per_batch(self._device)):
            batch = inputs.batch(games)
            evidence = self._network(batch)
            prior = priors[batch["rows"]]
            places = torch.where(batch["played"], batch["places"], spare_row)
            trajectories[places] = beliefs.joint_posterior(evidence.so_far, prior).mean
            own_trajectories[places] = after_each_ply(beliefs.own_ratings(evidence.own, prior))
            whole[batch["rows"]] = evidence.whole

        as_one_stage = whole[:, None]
        rating = beliefs.joint_posterior(as_one_stage, priors)
        unshrunk = beliefs.without_prior(as_one_stage, priors)
        before_any_move = beliefs.rating_prior(priors)
        prior_columns = [before_any_move.mean, before_any_move.sd]
        return Estimates(
            trajectories=_as_array(trajectories[:spare_row]),
            whole=_as_array(rating.mean[:, 0]),
            sd=_as_array(rating.sd[:, 0]),
            own_trajectories=_as_array(own_trajectories[:spare_row]),
            unshrunk=_as_array(unshrunk.mean[:, 0]),
            unshrunk_sd=_as_array(unshrunk.sd[:, 0]),
            prior=_as_array(torch.stack(prior_columns, dim=1)),
        )
