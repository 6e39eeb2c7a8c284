"""The default network's loss, and the scales that are learned with it."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import huber_loss

from plyscore.games import POOLS
from plyscore.games.facts.moves import NUMBERS
from plyscore.ratingnet import beliefs
from plyscore.ratingnet.beliefs import RATING, SKILL, Belief, standardised
from plyscore.ratingnet.default.context import CLASS_OF_CONTROL
from plyscore.ratingnet.default.features import advantage
from plyscore.ratingnet.default.network import CausalNetwork, Evidence
from plyscore.ratingnet.sequences import Batch, at_last_move, game_means
from plyscore.ratingnet.training.augmentation import augmented
from plyscore.ratingnet.training.objectives import Objective
from plyscore.ratingnet.training.priors import GRID
from plyscore.ratingnet.training.statistics import TrainingStatistics

_LEAD_WEIGHT, _ENGINE_WEIGHT = 0.5, 1.5
_SCALE_STIFFNESS, _SHIFT_STIFFNESS, _STRETCH_STIFFNESS = 0.01, 0.03, 0.2
# A bias is shrunk by the weight of this many games. An estimate follows this share of a shift.
_UNBIASED_GAMES, _USUAL_SHRINKING = 400, 0.7
_BENDS = standardised(np.array([800, 1300, 1800, 2300, 2700]))


class Skills(nn.Module):
    """The skill that goes with each rating, learned for each scale, time class and source.

    The first scale defines the skill. Sources other than the references may differ from their pool.
    """

    start: Tensor
    terms: Tensor
    time_class: Tensor
    is_free_scale: Tensor
    is_free_source: Tensor

    def __init__(self, start: Tensor, statistics: TrainingStatistics) -> None:
        super().__init__()
        first = next(iter(statistics.scales))
        buffers = {
            "start": start,
            "terms": np.stack([GRID**0, GRID, *(GRID - _BENDS[:, None]).clip(0)]),
            "is_free_scale": np.array(POOLS)[:, None, None] != first,
            "is_free_source": ~statistics.is_reference[:, None],
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.as_tensor(values).float().clone())
        self.register_buffer("time_class", torch.tensor(CLASS_OF_CONTROL))
        self.of_scale = nn.Parameter(torch.zeros(len(POOLS), 1, len(self.terms)))
        self.of_class = nn.Parameter(torch.zeros(len(POOLS), CLASS_OF_CONTROL.max() + 1, 2))
        self.of_source = nn.Parameter(torch.zeros(len(statistics.is_reference), 2))

    def of_references(self) -> Tensor:
        """Return the skills as scales x time controls x ratings."""
        of_scale = self.of_scale * self.is_free_scale @ self.terms
        return self.start + of_scale + self.of_class[:, self.time_class] @ self.terms[:2]

    def forward(self, batch: Batch) -> Tensor:
        of_source = (self.of_source * self.is_free_source) @ self.terms[:2]
        return self.of_references()[batch["scale"], batch["control"]] + of_source[batch["source"]]

    def penalty(self) -> Tensor:
        """Return a loss that keeps a scale straight where it has few games.

        It also keeps sources near their pool, or one would take over a whole time class's slope.
        """
        bending = self.of_scale[..., 1:].square().sum() + self.of_class.square().sum()
        shifts, stretches = self.of_source.square().sum(0)
        return (
            _SCALE_STIFFNESS * bending + _SHIFT_STIFFNESS * shifts + _STRETCH_STIFFNESS * stretches
        )


def negative_log_likelihood(belief: Belief, truth: Tensor) -> Tensor:
    """Return the negative log-likelihood of the truth, with Huber's heavier tails."""
    errors = (belief.mean - truth) * belief.variance.rsqrt()
    return huber_loss(errors, errors.detach() * 0, "none", 2.0) + belief.variance.log() / 2


def _joint_loss(evidence: Evidence, prior: Tensor, batch: Batch) -> Tensor:
    """Return each game's loss on both ratings: the mean over its plies, plus the whole game's."""
    stages = torch.cat([evidence.so_far, evidence.whole[:, None]], 1)
    level, lead = beliefs.level_and_lead(beliefs.of_both_colours(stages), prior)
    white, black = batch["ratings"][:, :1], batch["ratings"][:, 1:]
    loss = negative_log_likelihood(level, (white + black) / 2)
    loss = loss + _LEAD_WEIGHT * negative_log_likelihood(lead, (white - black) / 2)
    return game_means(loss[:, :-1], batch["played"]) + loss[:, -1]


def _own_loss(evidence: Tensor, prior: Tensor, batch: Batch) -> Tensor:
    """Return each game's loss on the ratings from own moves: after every move, and the last."""
    ratings = batch["ratings"][:, None]
    rating, lead = beliefs.own_posterior(evidence, prior)
    loss = negative_log_likelihood(rating, ratings)
    loss = loss + _LEAD_WEIGHT * negative_log_likelihood(lead, (ratings - ratings.flip(-1)) / 2)
    so_far = game_means(loss[:, 1:], batch["played"].unflatten(1, (-1, 2))) + 0.02 * loss[:, 0]
    return ((so_far / 2 + at_last_move(loss, batch)) * batch["side_weights"]).mean(1)


def _adapt_to(network: CausalNetwork, statistics: TrainingStatistics) -> None:
    """Give a new network its opening book, and the centre and scale of its inputs."""
    for name, values in statistics.book._asdict().items():
        network.get_buffer(f"book_{name}").copy_(torch.tensor(values))
    network.reader.centre.copy_(torch.tensor(statistics.number_means.round()))
    # The scales are powers of two, so that folding them into the weights rounds nothing.
    scale = 2 ** -np.log2(statistics.number_sds.clip(0.3)).round()
    network.reader.scale[:NUMBERS] = torch.tensor(scale)


class CausalObjective(Objective):
    """The default network's loss, with each subpopulation under its own prior."""

    priors: Tensor

    def __init__(
        self, network: CausalNetwork, statistics: TrainingStatistics, is_new: bool
    ) -> None:
        super().__init__()
        if is_new:
            _adapt_to(network, statistics)
        start = torch.tensor(GRID) + network.prior[..., SKILL, :] - network.prior[..., RATING, :]
        self.network, self.skills = network, Skills(start, statistics)
        network.rescales_by_date.fill_(False)
        network.prior[..., RATING, :] = torch.tensor(GRID)
        for name, priors in statistics.scales.items():
            network.prior[POOLS.index(name)] = torch.tensor(priors.population)
        self.register_buffer("priors", torch.tensor(statistics.priors).float())
        self._sampled_scales = [
            POOLS.index(name) for name, each in statistics.scales.items() if not each.is_stated
        ]
        self.score_head = nn.Linear(network.reader.mix.out_features, 4)

    @torch.no_grad()
    def finish(self, validation: Iterable[Batch]) -> None:
        """Store the skills, after shifting each time class towards no bias on typical games.

        Those games are a small part of the training games, so training leaves them a little off.
        """
        self.network.prior[..., SKILL, :] = self.skills.of_references()
        errors, games = self.priors.new_zeros((2, *self.skills.of_class.shape[:2]))
        for batch in validation:
            prior = self.network.prior[batch["scale"], batch["control"]]
            whole = beliefs.joint_posterior(self.network(batch).whole[:, None], prior).mean[:, 0]
            cells = batch["scale"], self.skills.time_class[batch["control"]]
            errors.index_put_(cells, error := (whole - batch["ratings"]).mean(1), accumulate=True)
            games.index_put_(cells, torch.ones_like(error), accumulate=True)
        shifts = errors / (games + _UNBIASED_GAMES) / _USUAL_SHRINKING
        self.skills.of_class[self._sampled_scales, :, 0] += shifts[self._sampled_scales]
        self.network.prior[..., SKILL, :] = self.skills.of_references()

    def _priors(self, batch: Batch) -> Tensor:
        priors = self.priors[batch["subpopulation"], batch["control"]]
        return priors.select_scatter(self.skills(batch), 1, SKILL)

    def errors(self, batch: Batch) -> tuple[Tensor, Tensor]:
        whole = beliefs.joint_posterior(self.network(batch).whole[:, None], self._priors(batch))
        return whole.mean[:, 0] - batch["ratings"], whole.variance[:, 0].sqrt()

    def forward(self, batch: Batch) -> Tensor:
        shown = augmented(batch)
        evidence, prior = self.network(shown), self._priors(shown)
        loss = _joint_loss(evidence, prior, batch) + _own_loss(evidence.own, prior, batch)
        engine_loss = self._engine_loss(evidence.hidden, batch, shown)
        return loss.mean() + _ENGINE_WEIGHT * engine_loss + self.skills.penalty()

    def _engine_loss(self, hidden: Tensor, batch: Batch, shown: Batch) -> Tensor:
        """Return the loss on predicting masked scores, which helps when there is no engine."""
        before, after = advantage(
            batch["scores"] / batch["centipawn_by_date"][:, None, None]
        ).unbind(-1)
        drop = (before - after).clamp(min=0)
        truth = torch.stack([2 * before, 2 * after, 5 * drop, 3 * drop.sqrt()], -1)
        counted = ~truth.isnan() & shown["scores"][..., 1:].isnan() & batch["played"][..., None]
        errors = (self.score_head(hidden) - truth.nan_to_num(0.0)) ** 2
        return (errors * counted).sum() / counted.sum().clamp(min=1)
