"""Each network's loss. An objective holds the network and whatever only training needs."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import huber_loss

from plyscore.games.jit import Array
from plyscore.ratingnet import beliefs
from plyscore.ratingnet.beliefs import Belief
from plyscore.ratingnet.default.network import CausalNetwork, Evidence
from plyscore.ratingnet.default.readings import advantage
from plyscore.ratingnet.facts.moves import NUMBERS
from plyscore.ratingnet.paper.network import PaperNetwork
from plyscore.ratingnet.puzzles.network import PuzzleNetwork
from plyscore.ratingnet.sequences import Batch, at_last_ply
from plyscore.ratingnet.training.augmentation import disguised
from plyscore.ratingnet.training.survey import Survey

_LEAD_WEIGHT, _ENGINE_WEIGHT = 0.5, 1.5


class SourceScales(nn.Module):
    """How each source's ratings are shifted and stretched from the reference's."""

    free: Tensor

    def __init__(self, is_reference: Array) -> None:
        super().__init__()
        self.register_buffer("free", torch.tensor(~is_reference[:, None]).float())
        self.scales = nn.Parameter(torch.zeros(len(self.free), 2))

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        shift, log_stretch = (self.scales * self.free)[batch["source"]].T
        return shift[:, None], log_stretch[:, None].exp()


def surprise(belief: Belief, truth: Tensor) -> Tensor:
    """The negative log density of a normal distribution with heavier tails."""
    errors = (belief.mean - truth) * belief.variance.rsqrt()
    return huber_loss(errors, errors.detach() * 0, "none", 2.0) + belief.variance.log() / 2


def _game_means(values: Tensor, counted: Tensor) -> Tensor:
    return (values * counted).sum(1) / counted.sum(1).clamp(min=1)


def _joint_surprise(evidence: Evidence, prior: Tensor, ratings: Tensor) -> Tensor:
    """After each ply, and last for the whole game."""
    stages = torch.cat([evidence.so_far, evidence.whole[:, None]], 1)
    level, lead = beliefs.level_and_lead(stages, prior[:, None])
    white, black = ratings[:, :1], ratings[:, 1:]
    return surprise(level, (white + black) / 2) + _LEAD_WEIGHT * surprise(lead, (white - black) / 2)


def _own_surprise(evidence: Tensor, prior: Tensor, ratings: Tensor) -> Tensor:
    """Once told the opponent's rating, so that only what sets the two apart is rewarded."""
    apart = surprise(beliefs.given_opponent(evidence, prior, ratings.flip(1)), ratings)
    return (surprise(beliefs.about_each(evidence, prior), ratings) + apart) / 2


class CausalObjective(nn.Module):
    priors: Tensor

    def __init__(self, network: CausalNetwork, survey: Survey) -> None:
        super().__init__()
        self.network, self.scales = network, SourceScales(survey.is_reference)
        self.register_buffer("priors", torch.tensor(survey.priors).float())
        self.second_sight = nn.Linear(network.reader.mix.out_features, 4)

    def _on_reference_scale(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        shift, stretch = self.scales(batch)
        prior = self.priors[batch["crowd"], batch["control"]] - nn.functional.pad(shift, (0, 2))
        return (batch["ratings"] - shift) / stretch, prior / stretch, stretch

    def errors(self, batch: Batch) -> Tensor:
        ratings, prior, stretch = self._on_reference_scale(batch)
        return (beliefs.about_both(self.network(batch).whole, prior).mean - ratings) * stretch

    def forward(self, batch: Batch) -> Tensor:
        shown = disguised(batch)
        evidence = self.network(shown)
        ratings, prior, stretch = self._on_reference_scale(shown)
        # Without this, a source could make its errors look small by stretching its scale.
        rescaling = stretch.log()

        joint = _joint_surprise(evidence, prior, ratings) + (1 + _LEAD_WEIGHT) * rescaling
        joint = _game_means(joint[:, :-1], batch["played"]) + joint[:, -1]
        own = _own_surprise(evidence.own, prior, ratings) + rescaling
        own = (own * batch["side_weights"] ** 0.6).mean(1)

        loss = (joint * batch["weight"] + own * batch["weight"].sqrt()).mean()
        return loss + _ENGINE_WEIGHT * self._engine_loss(evidence.sight, batch, shown)

    def _engine_loss(self, sight: Tensor, batch: Batch, shown: Batch) -> Tensor:
        """Guessing hidden scores gives the network some of the engine's sight without it."""
        before, after = advantage(batch["scores"]).unbind(-1)
        drop = (before - after).clamp(min=0)
        truth = torch.stack([2 * before, 2 * after, 5 * drop, 3 * drop.sqrt()], -1)
        counted = ~truth.isnan() & shown["scores"][..., 1:].isnan() & batch["played"][..., None]
        errors = (self.second_sight(sight) - truth.nan_to_num(0.0)) ** 2
        return (errors * counted).sum() / counted.sum().clamp(min=1)


def adapt_to(network: CausalNetwork, survey: Survey) -> None:
    """Give a new network the survey's opening book and the spread of its inputs."""
    for name, values in survey.book._asdict().items():
        network.get_buffer(f"book_{name}").copy_(torch.tensor(values))
    network.reader.centre.copy_(torch.tensor(survey.number_means.round()))
    # Powers of two, so that folding them into the weights rounds nothing.
    scale = 2 ** -np.log2(survey.number_sds.clip(0.3)).round()
    network.reader.scale[:NUMBERS] = torch.tensor(scale)


class PaperObjective(nn.Module):
    """The paper's L1 loss on the last ply, and a little at the others, which it left untrained."""

    def __init__(self, network: PaperNetwork, survey: Survey) -> None:
        super().__init__()
        self.network, self.scales = network, SourceScales(survey.is_reference)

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
    """Squared error, and learning to pick the solution from the legal moves."""

    def __init__(self, network: PuzzleNetwork, is_reference: Array) -> None:
        super().__init__()
        self.network, self.scales = network, SourceScales(is_reference)

    def _errors(self, ratings: Tensor, batch: Batch) -> Tensor:
        shift, stretch = self.scales(batch)
        return ratings[:, None] * stretch + shift - batch["ratings"]

    def errors(self, batch: Batch) -> Tensor:
        return self._errors(self.network(batch)[0], batch)

    def forward(self, batch: Batch) -> Tensor:
        ratings, log_chances = self.network(batch)
        return (self._errors(ratings, batch) ** 2).mean() - 0.3 * log_chances.mean()


Objective = CausalObjective | PaperObjective | PuzzleObjective
