"""The losses of the paper's network: on true ratings, and on what a teacher says at every ply."""

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from plyscore.games.board.replay import Replay
from plyscore.games.columns import mask_of, per_ply, with_columns
from plyscore.games.facts.moves import move_facts
from plyscore.games.facts.position import SIDE_FACTS
from plyscore.games.jit import Array
from plyscore.ratingnet.models import Model
from plyscore.ratingnet.paper.network import (
    BOARD_WIDTH,
    CLOCK_MEAN,
    CLOCK_SD,
    LSTM_WIDTH,
    PaperNetwork,
)
from plyscore.ratingnet.rater import estimator, lean_inputs
from plyscore.ratingnet.sequences import Batch, at_last_ply, game_means
from plyscore.ratingnet.training.objectives import Objective, SourceScales
from plyscore.ratingnet.training.statistics import TrainingStatistics

_CLOCK_UNITS = 24  # of each direction of the first LSTM layer
_USUAL_BASES = np.array([60, 60, 120, 180, 180, 180, 300, 300, 600])
_FACTS_WEIGHT, _HINTS_WEIGHT = 0.3, 0.3


@torch.no_grad()
def _prepare_to_learn(network: PaperNetwork) -> None:
    """Start some LSTM units with long memories, and some as switches at usual clock readings.

    A second is 1/380 of the clock input, so ordinary weights take very long to notice the pace.
    """
    _, forget, cell, _ = (slice(n * LSTM_WIDTH, (n + 1) * LSTM_WIDTH) for n in range(4))
    for name, bias in network.lstm.named_parameters():
        if name.startswith("bias_hh"):
            bias[forget] = torch.empty(LSTM_WIDTH).uniform_(0, 4)
            bias[:LSTM_WIDTH] = -bias[forget] / 2
    for from_input, _, bias, _ in network.lstm.all_weights[:2] if network.uses_clocks else []:
        bases = torch.tensor(np.resize(_USUAL_BASES, _CLOCK_UNITS))
        seconds = bases * torch.empty(_CLOCK_UNITS).uniform_(0.6, 1)
        steepness = CLOCK_SD / (0.2 * bases)
        from_input[cell][:_CLOCK_UNITS] *= 0.1
        from_input[cell][:_CLOCK_UNITS, -1] = steepness
        bias[cell][:_CLOCK_UNITS] = -steepness * (seconds - CLOCK_MEAN) / CLOCK_SD


def teachers_labels(teacher: Model, games: pa.Table, uses_clocks: bool) -> dict[str, Array]:
    """Return labels for every ply, from a default model that sees no more than its student."""
    timed = mask_of(games["clocks"].is_valid()) & uses_clocks
    rows = pa.array(np.arange(len(games)), mask=~timed)
    times = games.select(["clocks", "move_times", "time_control", "time_class"]).take(rows)
    shown = with_columns(
        games, times, games.select(["evals", "mates", "start_eval", "centipawn_scale"]).schema
    )
    shown = with_columns(shown, {"rating_scale": pa.repeat(teacher.scales[0], len(games))})
    estimates = estimator(teacher)(lean_inputs(teacher.network, shown))
    assert estimates.own_trajectories is not None
    replay = Replay.of(games)
    facts = move_facts(replay).numbers[:, : 2 * SIDE_FACTS].reshape(-1, 2, SIDE_FACTS)
    log_seconds = np.log1p(per_ply(shown["move_times"], replay.plies).clip(0))
    return {
        "taught": estimates.trajectories,
        "facts": np.where(replay.movers()[:, None, None], facts[:, ::-1], facts),
        "hints": np.column_stack([estimates.own_trajectories, log_seconds / 2]),
    }


class PaperObjective(Objective):
    """The paper's L1 loss at the last ply, plus a small loss at every ply."""

    def __init__(self, network: PaperNetwork, statistics: TrainingStatistics) -> None:
        super().__init__()
        self.network, self.scales = network, SourceScales(statistics.is_reference)

    def _errors_by_ply(self, batch: Batch) -> Tensor:
        shift, stretch = self.scales(batch)
        return self.network(batch) * stretch[:, None] + (shift - batch["ratings"])[:, None]

    def errors(self, batch: Batch) -> tuple[Tensor, Tensor]:
        errors = at_last_ply(self._errors_by_ply(batch), batch)
        return errors, torch.ones_like(errors)

    def forward(self, batch: Batch) -> Tensor:
        errors = self._errors_by_ply(batch).abs().mean(-1)
        return (at_last_ply(errors, batch) + 0.2 * game_means(errors, batch["played"])).mean()


def _step_errors(errors: Tensor) -> Tensor:
    """Return the error in each ply's change of some trajectories, which shrinks as a game goes on.

    A trajectory's errors pile up, and only its steps say which move was misjudged.
    """
    plies = torch.arange(errors.shape[1], device=errors.device)
    return errors.diff(dim=1, prepend=errors[:, :1]).abs().mean(-1) * (plies + 8) / 4


class TaughtObjective(PaperObjective):
    """The loss on a teacher's trajectories, and on facts that the network should notice."""

    centre: Tensor
    spread: Tensor

    def __init__(self, network: PaperNetwork, statistics: TrainingStatistics, is_new: bool) -> None:
        super().__init__(network, statistics)
        self.scales.requires_grad_(False)
        if is_new:
            _prepare_to_learn(network)
        self.register_buffer("centre", torch.tensor(statistics.number_means[:SIDE_FACTS]).float())
        self.register_buffer("spread", torch.tensor(statistics.number_sds[:SIDE_FACTS]).float())
        self.facts, self.hints = (
            nn.Linear(BOARD_WIDTH, 2 * SIDE_FACTS),
            nn.Linear(2 * LSTM_WIDTH, 3),
        )

    def forward(self, batch: Batch) -> Tensor:
        played, boards = batch["played"], self.network.boards(batch)
        hidden = self.network.sequence(boards, batch)
        misses = self.network.head(hidden) - batch["taught"]
        errors = misses.abs().mean(-1)
        facts = ((batch["facts"] - self.centre) / self.spread.clamp(min=0.5)).flatten(2)
        known = ~batch["hints"].isnan()
        hints = (self.hints(hidden) - batch["hints"].nan_to_num(0.0)) * known
        loss = errors + _FACTS_WEIGHT * (self.facts(boards) - facts).square().mean(-1)
        loss = loss + _HINTS_WEIGHT * hints.abs().mean(-1)
        loss = loss + _step_errors(torch.cat([misses, hints[..., :2]], -1))
        return (game_means(loss, played) + 0.3 * at_last_ply(errors, batch)).mean()
