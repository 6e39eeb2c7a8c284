"""The loss of each network. An objective holds the network and any layers used only in training."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import huber_loss

from plyscore.games.jit import Array
from plyscore.ratingnet import beliefs
from plyscore.ratingnet.beliefs import Belief
from plyscore.ratingnet.default.features import advantage
from plyscore.ratingnet.default.network import CausalNetwork, Evidence
from plyscore.ratingnet.facts.moves import NUMBERS
from plyscore.ratingnet.paper.network import PaperNetwork
from plyscore.ratingnet.puzzles.network import PuzzleNetwork
from plyscore.ratingnet.sequences import Batch, at_last_ply
from plyscore.ratingnet.training.augmentation import augmented
from plyscore.ratingnet.training.statistics import TrainingStatistics

_LEAD_WEIGHT, _ENGINE_WEIGHT = 0.5, 1.5


class SourceScales(nn.Module):
    """A learned shift and stretch of each source's ratings, relative to the reference sources."""

    is_fitted: Tensor

    def __init__(self, is_reference: Array) -> None:
        super().__init__()
        self.register_buffer("is_fitted", torch.tensor(~is_reference[:, None]).float())
        self.scales = nn.Parameter(torch.zeros(len(self.is_fitted), 2))

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        shift, log_stretch = (self.scales * self.is_fitted)[batch["source"]].T
        return shift[:, None], log_stretch[:, None].exp()


def negative_log_likelihood(belief: Belief, truth: Tensor) -> Tensor:
    """Return the negative log-likelihood of the truth, with Huber's heavier tails."""
    errors = (belief.mean - truth) * belief.variance.rsqrt()
    return huber_loss(errors, errors.detach() * 0, "none", 2.0) + belief.variance.log() / 2


def _game_means(values: Tensor, counted: Tensor) -> Tensor:
    return (values * counted).sum(1) / counted.sum(1).clamp(min=1)


def _joint_loss(evidence: Evidence, prior: Tensor, ratings: Tensor) -> Tensor:
    """Return the loss on both ratings after each ply, and last that for the whole game."""
    stages = torch.cat([evidence.so_far, evidence.whole[:, None]], 1)
    level, lead = beliefs.level_and_lead(stages, prior[:, None])
    white, black = ratings[:, :1], ratings[:, 1:]
    return negative_log_likelihood(
        level, (white + black) / 2
    ) + _LEAD_WEIGHT * negative_log_likelihood(lead, (white - black) / 2)


def _own_loss(evidence: Tensor, prior: Tensor, ratings: Tensor) -> Tensor:
    """Return the loss on each side's rating from its own moves.

    Half of it is given the opponent's rating, which rewards only what sets the two players apart.
    """
    given_opponent = negative_log_likelihood(
        beliefs.posterior_given_opponent(evidence, prior, ratings.flip(1)), ratings
    )
    return (
        negative_log_likelihood(beliefs.own_posterior(evidence, prior), ratings) + given_opponent
    ) / 2


class CausalObjective(nn.Module):
    """The default network's loss, with each subpopulation under its own prior."""

    priors: Tensor

    def __init__(self, network: CausalNetwork, statistics: TrainingStatistics) -> None:
        super().__init__()
        self.network, self.scales = network, SourceScales(statistics.is_reference)
        self.register_buffer("priors", torch.tensor(statistics.priors).float())
        self.score_head = nn.Linear(network.reader.mix.out_features, 4)

    def _on_reference_scale(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        shift, stretch = self.scales(batch)
        prior = self.priors[batch["subpopulation"], batch["control"]] - nn.functional.pad(
            shift, (0, 2)
        )
        return (batch["ratings"] - shift) / stretch, prior / stretch, stretch

    def errors(self, batch: Batch) -> Tensor:
        ratings, prior, stretch = self._on_reference_scale(batch)
        return (beliefs.joint_posterior(self.network(batch).whole, prior).mean - ratings) * stretch

    def forward(self, batch: Batch) -> Tensor:
        shown = augmented(batch)
        evidence = self.network(shown)
        ratings, prior, stretch = self._on_reference_scale(shown)
        # Without this, a source could make its errors look small by stretching its scale.
        rescaling = stretch.log()

        joint = _joint_loss(evidence, prior, ratings) + (1 + _LEAD_WEIGHT) * rescaling
        joint = _game_means(joint[:, :-1], batch["played"]) + joint[:, -1]
        own = _own_loss(evidence.own, prior, ratings) + rescaling
        own = (own * batch["side_weights"] ** 0.6).mean(1)

        loss = (joint * batch["weight"] + own * batch["weight"].sqrt()).mean()
        return loss + _ENGINE_WEIGHT * self._engine_loss(evidence.hidden, batch, shown)

    def _engine_loss(self, hidden: Tensor, batch: Batch, shown: Batch) -> Tensor:
        """Return the loss on predicting masked scores, which helps when there is no engine."""
        before, after = advantage(batch["scores"]).unbind(-1)
        drop = (before - after).clamp(min=0)
        truth = torch.stack([2 * before, 2 * after, 5 * drop, 3 * drop.sqrt()], -1)
        counted = ~truth.isnan() & shown["scores"][..., 1:].isnan() & batch["played"][..., None]
        errors = (self.score_head(hidden) - truth.nan_to_num(0.0)) ** 2
        return (errors * counted).sum() / counted.sum().clamp(min=1)


def adapt_to(network: CausalNetwork, statistics: TrainingStatistics) -> None:
    """Give a new network its opening book, and the centre and scale of its inputs."""
    for name, values in statistics.book._asdict().items():
        network.get_buffer(f"book_{name}").copy_(torch.tensor(values))
    network.reader.centre.copy_(torch.tensor(statistics.number_means.round()))
    # The scales are powers of two, so that folding them into the weights rounds nothing.
    scale = 2 ** -np.log2(statistics.number_sds.clip(0.3)).round()
    network.reader.scale[:NUMBERS] = torch.tensor(scale)


class PaperObjective(nn.Module):
    """The paper's L1 loss at the last ply, plus a small loss at every ply."""

    def __init__(self, network: PaperNetwork, statistics: TrainingStatistics) -> None:
        super().__init__()
        self.network, self.scales = network, SourceScales(statistics.is_reference)

    def _errors_by_ply(self, batch: Batch) -> Tensor:
        shift, stretch = self.scales(batch)
        return self.network(batch) * stretch[:, None] + (shift - batch["ratings"])[:, None]

    def errors(self, batch: Batch) -> Tensor:
        return at_last_ply(self._errors_by_ply(batch), batch)

    def forward(self, batch: Batch) -> Tensor:
        errors = self._errors_by_ply(batch).abs().mean(-1)
        loss = at_last_ply(errors, batch) + 0.2 * _game_means(errors, batch["played"])
        return (loss * batch["weight"]).mean()


class PuzzleObjective(nn.Module):
    """The squared error of the rating, plus a loss on picking the solution from the legal moves."""

    def __init__(self, network: PuzzleNetwork, is_reference: Array) -> None:
        super().__init__()
        self.network, self.scales = network, SourceScales(is_reference)

    def _errors(self, ratings: Tensor, batch: Batch) -> Tensor:
        shift, stretch = self.scales(batch)
        return ratings[:, None] * stretch + shift - batch["ratings"]

    def errors(self, batch: Batch) -> Tensor:
        return self._errors(self.network(batch)[0], batch)

    def forward(self, batch: Batch) -> Tensor:
        ratings, log_probabilities = self.network(batch)
        return (self._errors(ratings, batch) ** 2).mean() - 0.3 * log_probabilities.mean()


Objective = CausalObjective | PaperObjective | PuzzleObjective
