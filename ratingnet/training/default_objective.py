"""The loss of the default and large networks."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import huber_loss

from plyscore.games import POOLS
from plyscore.games.facts.moves import NUMBERS
from plyscore.ratingnet import beliefs
from plyscore.ratingnet.beliefs import RATING, SKILL, Belief
from plyscore.ratingnet.default.context import CLASSES
from plyscore.ratingnet.default.features import advantage
from plyscore.ratingnet.default.network import CausalNetwork, SampledEvidence
from plyscore.ratingnet.sequences import Batch
from plyscore.ratingnet.training.augmentation import augmented, scores_in_todays_centipawns
from plyscore.ratingnet.training.objectives import Objective
from plyscore.ratingnet.training.priors import GRID
from plyscore.ratingnet.training.skills import Skills
from plyscore.ratingnet.training.statistics import TrainingStatistics

TEACHERS_EVIDENCE = "teachers_evidence"

# These weigh the parts of the loss.
_LEAD_WEIGHT = 0.5
_ENGINE_WEIGHT = 1.5
_OWN_TRAJECTORY_WEIGHT = 0.5
_TEACHERS_WEIGHT = 0.7  # The true ratings get the rest.

_RANDOM_STAGES = 8  # The loss is taken at this many plies of a game, and at its end.

_HIDDEN_LAYERS = (
    "reader.read",
    "reader.mix",
    "reader.mark",
    "summarise",
    "as_player",
    "as_opponent",
)
_HUBER_SDS = 2.0  # Beyond this many sds, an error's loss grows only linearly.
_SCORE_TARGETS = 4
_LEAST_INPUT_SD = 0.3

# A time class's bias is shrunk towards 0 by the weight of this many games.
_SHRINKAGE_GAMES = 400
# Because of the prior, an estimate follows only about this share of a shift in the skills.
_SHARE_OF_A_SHIFT = 0.7


class _Truth(NamedTuple):
    """A true rating."""

    value: Tensor

    def loss(self, belief: Belief) -> Tensor:
        """Return the negative log-likelihood under a normal with Huber's heavier tails."""
        z_scores = (belief.mean - self.value) * belief.variance.rsqrt()
        zeros = torch.zeros_like(z_scores)
        misfit = huber_loss(z_scores, zeros, reduction="none", delta=_HUBER_SDS)
        return misfit + belief.variance.log() / 2


class _Taught(NamedTuple):
    """A teacher's belief about a rating."""

    belief: Belief

    def loss(self, belief: Belief) -> Tensor:
        """Return the cross-entropy of two normals.

        The teacher knows more about a game than its student does, so this has the same optimum as
        the truth's loss, with far less noise.
        """
        mean_squared_error = (belief.mean - self.belief.mean) ** 2 + self.belief.variance
        return (mean_squared_error / belief.variance + belief.variance.log()) / 2


class _Targets(NamedTuple):
    """The level and White's lead are games x 1. The others are games x 1 x colours."""

    level: _Truth | _Taught
    lead: _Truth | _Taught
    ratings: _Truth | _Taught
    leads: _Truth | _Taught


def _true_targets(batch: Batch) -> _Targets:
    white, black = batch["ratings"].split(1, dim=1)
    lead = (white - black) / 2
    return _Targets(
        level=_Truth((white + black) / 2),
        lead=_Truth(lead),
        ratings=_Truth(batch["ratings"][:, None]),
        leads=_Truth(torch.stack([lead, -lead], dim=-1)),
    )


def _taught_targets(batch: Batch, prior: Tensor) -> _Targets:
    evidence = batch[TEACHERS_EVIDENCE][:, None]
    level, lead = beliefs.level_and_lead(beliefs.of_both_colours(evidence), prior)
    leads = Belief(torch.stack([lead.mean, -lead.mean], dim=-1), lead.variance[..., None])
    return _Targets(
        level=_Taught(level),
        lead=_Taught(lead),
        ratings=_Taught(beliefs.joint_posterior(evidence, prior)),
        leads=_Taught(leads),
    )


def _random_stages(batch: Batch) -> Tensor:
    """Return numbers of plies as games x stages: one from each equal part of a game, and all."""
    plies = batch["plies"][:, None]
    parts = torch.arange(_RANDOM_STAGES, device=plies.device)
    shares = (parts + torch.rand(len(plies), _RANDOM_STAGES, device=plies.device)) / _RANDOM_STAGES
    drawn = (shares * plies).round().long()
    return torch.cat([drawn, plies], dim=1)


def _joint_loss(evidence: SampledEvidence, prior: Tensor, targets: _Targets) -> Tensor:
    """Return each game's loss on its level and lead: the mean over its stages, plus the whole's."""
    stages = torch.cat([evidence.so_far, evidence.whole[:, None]], dim=1)
    level, lead = beliefs.level_and_lead(beliefs.of_both_colours(stages), prior)
    by_stage = targets.level.loss(level) + _LEAD_WEIGHT * targets.lead.loss(lead)
    over_the_plies = by_stage[:, :-1].mean(dim=1)
    of_the_whole_game = by_stage[:, -1]
    return over_the_plies + of_the_whole_game


def _own_loss(evidence: SampledEvidence, prior: Tensor, targets: _Targets) -> Tensor:
    """Return the loss on the ratings from own moves, as games x colours."""
    rating, lead = beliefs.own_posterior(evidence.own, prior)
    by_stage = targets.ratings.loss(rating) + _LEAD_WEIGHT * targets.leads.loss(lead)
    over_the_moves = by_stage[:, :-1].mean(dim=1)
    after_the_last_move = by_stage[:, -1]
    return _OWN_TRAJECTORY_WEIGHT * over_the_moves + after_the_last_move


def _rating_loss(
    evidence: SampledEvidence, prior: Tensor, targets: _Targets, batch: Batch
) -> Tensor:
    own_loss = _own_loss(evidence, prior, targets) * batch["side_weights"]
    return _joint_loss(evidence, prior, targets).mean() + own_loss.mean()


def _score_targets(batch: Batch) -> Tensor:
    """Return what the engine says about each move, as games x plies x _SCORE_TARGETS.

    The plain factors only bring each target to a size of about 1.
    """
    before, after = advantage(scores_in_todays_centipawns(batch)).unbind(-1)
    lost = (before - after).clamp(min=0)
    return torch.stack([2 * before, 2 * after, 5 * lost, 3 * lost.sqrt()], dim=-1)


def _adapt_to(network: CausalNetwork, statistics: TrainingStatistics) -> None:
    """Give a new network its opening book, and the centre and scale of its inputs."""
    network.set_book(statistics.book)
    network.reader.centre.copy_(torch.tensor(statistics.number_means.round()))
    # The scales are powers of two, so that folding them into the weights rounds nothing.
    exponents = np.log2(statistics.number_sds.clip(min=_LEAST_INPUT_SD)).round()
    network.reader.scale[:NUMBERS] = torch.tensor(2**-exponents)


def _whole_game_posterior(network: CausalNetwork, batch: Batch, prior: Tensor) -> Belief:
    """Return both ratings from the whole game, as games x colours."""
    evidence = network.at_stages(batch, batch["plies"][:, None]).whole
    as_one_stage = beliefs.joint_posterior(evidence[:, None], prior)
    return Belief(as_one_stage.mean[:, 0], as_one_stage.variance[:, 0])


class CausalObjective(Objective):
    """A causal network's loss, on an augmented batch.

    It is the negative log-likelihood of the true ratings, under the network's posterior at random
    plies. Each game has the prior of its own subpopulation. An auxiliary loss on predicting hidden
    engine scores is added, and so is the penalty on the skills' curves.
    """

    MUON_MATRICES = tuple(f"network.{layer}.weight" for layer in _HIDDEN_LAYERS)
    priors: Tensor  # subpopulations x time controls x PRIOR_ROWS x GRID_POINTS

    def __init__(
        self, network: CausalNetwork, statistics: TrainingStatistics, is_new: bool
    ) -> None:
        super().__init__()
        if is_new:
            _adapt_to(network, statistics)
        self.network = network

        # Each skill starts as far from its rating as the network has it, which is 0 in a new one.
        grid = torch.tensor(GRID)
        first_skills = grid + network.prior[..., SKILL, :] - network.prior[..., RATING, :]
        self.skills = Skills(first_skills, statistics)

        network.rescales_by_date.fill_(False)
        network.prior[..., RATING, :] = grid
        for name, priors in statistics.scales.items():
            network.prior[POOLS.index(name)] = torch.tensor(priors.population)
        self.register_buffer("priors", torch.tensor(statistics.priors).float())

        # Only where the reference games are a sample of the population can they show a bias.
        self._sampled_scales = [
            POOLS.index(name) for name, priors in statistics.scales.items() if not priors.is_stated
        ]
        self.score_head = nn.Linear(network.reader.mix.out_features, _SCORE_TARGETS)

    def forward(self, batch: Batch) -> Tensor:
        shown = augmented(batch)
        evidence = self.network.at_stages(shown, _random_stages(batch))
        prior = self._training_priors(shown)
        rating_loss = _rating_loss(evidence, prior, _true_targets(batch), batch)
        if TEACHERS_EVIDENCE in batch:
            # Only the truth may move the skills. The teacher's targets depend on them, so under
            # this loss they would chase their own effect and drift.
            fixed_prior = prior.detach()
            targets = _taught_targets(batch, fixed_prior)
            taught_loss = _rating_loss(evidence, fixed_prior, targets, batch)
            rating_loss = rating_loss.lerp(taught_loss, _TEACHERS_WEIGHT)
        engine_loss = self._engine_loss(evidence.hidden, batch, shown)
        return rating_loss + _ENGINE_WEIGHT * engine_loss + self.skills.penalty()

    def errors(self, batch: Batch) -> tuple[Tensor, Tensor]:
        rating = _whole_game_posterior(self.network, batch, self._training_priors(batch))
        return rating.mean - batch["ratings"], rating.sd

    def _training_priors(self, batch: Batch) -> Tensor:
        """Return the prior of each game's subpopulation, with the skills as learned so far."""
        priors = self.priors[batch["subpopulation"], batch["control"]]
        return priors.select_scatter(self.skills(batch), dim=1, index=SKILL)

    def _engine_loss(self, hidden: Tensor, batch: Batch, shown: Batch) -> Tensor:
        """Return the mean squared error in predicting the scores that were hidden.

        This teaches the network to judge moves when there is no engine.
        """
        targets = _score_targets(batch)
        was_hidden = shown["scores"][..., 1:].isnan()
        counted = ~targets.isnan() & was_hidden & batch["played"][..., None]
        games = counted.flatten(1).any(dim=1)  # Few games count, so the others are left out first.
        errors = self.score_head(hidden[games].float()) - targets[games].nan_to_num(0.0)
        return (errors**2 * counted[games]).sum() / counted.sum().clamp(min=1)

    @torch.no_grad()
    def finish(self, validation: Iterable[Batch]) -> None:
        """Store the skills, after shifting each time class towards no bias on typical games.

        Those games are a small part of the training games, so training leaves them a little off.
        """
        self._store_skills()
        # Asking more skill of every rating lowers the estimates, so a shift has its bias's sign.
        shifts = self._biases(validation) / _SHARE_OF_A_SHIFT
        for scale in self._sampled_scales:
            self.skills.shift_classes(scale, shifts[scale])
        self._store_skills()

    def _store_skills(self) -> None:
        self.network.prior[..., SKILL, :] = self.skills.of_references()

    def _biases(self, batches: Iterable[Batch]) -> Tensor:
        """Return the shrunk mean error under the network's own priors, as scales x time classes."""
        error_sums = self.priors.new_zeros((len(POOLS), CLASSES))
        games = torch.zeros_like(error_sums)
        for batch in batches:
            prior = self.network.prior[batch["scale"], batch["control"]]
            rating = _whole_game_posterior(self.network, batch, prior)
            errors = (rating.mean - batch["ratings"]).mean(dim=1)
            cells = batch["scale"], self.skills.time_class[batch["control"]]
            error_sums.index_put_(cells, errors, accumulate=True)
            games.index_put_(cells, torch.ones_like(errors), accumulate=True)
        return error_sums / (games + _SHRINKAGE_GAMES)
