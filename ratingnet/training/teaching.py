"""Knowledge distillation: the paper's network learns what a causal model says at every ply."""

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from plyscore.games.board.replay import Replay
from plyscore.games.board.rules import BLACK
from plyscore.games.columns import mask_of, per_ply, with_columns
from plyscore.games.facts.moves import move_facts
from plyscore.games.facts.position import SIDE_FACTS
from plyscore.games.jit import Array
from plyscore.ratingnet.models import Model
from plyscore.ratingnet.paper.network import BOARD_WIDTH, LSTM_LAYERS, LSTM_WIDTH, PaperNetwork
from plyscore.ratingnet.rater import estimator, lean_inputs
from plyscore.ratingnet.schema import null_where
from plyscore.ratingnet.sequences import Batch, at_last_ply, game_means
from plyscore.ratingnet.training.paper_objective import PaperObjective
from plyscore.ratingnet.training.statistics import TrainingStatistics
from plyscore.ratingnet.training.wiring import FORGET_GATE, INPUT_GATE, WiredUnits, by_gate

_TIME_COLUMNS = ["clocks", "move_times", "time_control", "time_class"]
_SCORE_COLUMNS = ["evals", "mates", "start_eval", "centipawn_scale"]
_HINTS = 3  # White's and Black's ratings from their own moves, and the move's time

# These weigh the parts of the loss.
_FACTS_WEIGHT = 0.3
_HINTS_WEIGHT = 0.3
_LAST_PLY_WEIGHT = 0.3
_LEAST_FACT_SD = 0.5

_LARGEST_FORGET_BIAS = 4  # With this bias, a cell remembers for about 50 plies.

_LSTM_MATRICES = tuple(
    f"lstm.weight_{inputs}_l{layer}{direction}"
    for inputs in ("ih", "hh")
    for layer in range(LSTM_LAYERS)
    for direction in ("", "_reverse")
)
_HIDDEN_MATRICES = ("conv1.weight", "conv2.weight", "conv3.weight", *_LSTM_MATRICES, "fc1.weight")


def _as_the_student_sees(games: pa.Table, uses_clocks: bool) -> pa.Table:
    """Return the games without scores, and without any times unless the student reads clocks."""
    sees_clocks = mask_of(games["clocks"].is_valid()) & uses_clocks
    times = {name: null_where(games[name], ~sees_clocks) for name in _TIME_COLUMNS}
    scores = {name: pa.nulls(len(games), games[name].type) for name in _SCORE_COLUMNS}
    return with_columns(games, times | scores)


def _facts_by_colour(replay: Replay) -> Array:
    """Return the facts about the position after each ply, as plies x colours x SIDE_FACTS."""
    numbers = move_facts(replay).numbers
    mover_first = numbers[:, : 2 * SIDE_FACTS].reshape(-1, 2, SIDE_FACTS)
    mover_last = mover_first[:, ::-1]
    black_moved = replay.movers() == BLACK
    return np.where(black_moved[:, None, None], mover_last, mover_first)


def teachers_labels(teacher: Model, games: pa.Table, uses_clocks: bool) -> dict[str, Array]:
    """Return labels for every ply, from a teacher that knows no more than its student."""
    shown = _as_the_student_sees(games, uses_clocks)
    shown = with_columns(shown, {"rating_scale": pa.repeat(teacher.scales[0], len(games))})
    estimates = estimator(teacher)(lean_inputs(teacher.network, shown))
    assert estimates.own_trajectories is not None

    replay = Replay.of(games)
    move_times = per_ply(shown["move_times"], replay.plies).clip(min=0)
    return {
        "taught": estimates.trajectories,
        "facts": _facts_by_colour(replay),
        "hints": np.column_stack([estimates.own_trajectories, np.log1p(move_times) / 2]),
    }


@torch.no_grad()
def _start_with_long_memories(lstm: nn.LSTM) -> None:
    """Give the units memories of many lengths. One that forgets slowly also takes in little."""
    for _, _, _, hidden_bias in lstm.all_weights:
        biases = by_gate(hidden_bias)
        biases[FORGET_GATE].uniform_(0, _LARGEST_FORGET_BIAS)
        biases[INPUT_GATE] = -biases[FORGET_GATE] / 2


def _step_loss(errors: Tensor) -> Tensor:
    """Return an L1 loss on each ply's step, from the errors of games x plies x trajectories.

    A trajectory's errors pile up, and only its steps say which move was misjudged. The steps shrink
    as a game goes on, so later ones are weighted up.
    """
    step_errors = errors.diff(dim=1, prepend=errors[:, :1])
    ply_numbers = torch.arange(errors.shape[1], device=errors.device)
    weights = (ply_numbers + 8) / 8
    return step_errors.abs().mean(dim=-1) * weights


class TaughtObjective(PaperObjective):
    """An L1 loss on a teacher's trajectories and on their steps, with two auxiliary losses.

    `facts` must read the facts about each position from the convolutions. `hints` must read the
    teacher's ratings from own moves, and the move's time, from the LSTM. Only validation uses the
    true ratings.
    """

    MUON_MATRICES = tuple(f"network.{name}" for name in _HIDDEN_MATRICES)
    centre: Tensor
    spread: Tensor

    def __init__(self, network: PaperNetwork, statistics: TrainingStatistics, is_new: bool) -> None:
        if is_new:
            _start_with_long_memories(network.lstm)
            WiredUnits(network.lstm).restore()
        super().__init__(network, statistics)
        self.scales.requires_grad_(False)
        self.register_buffer("centre", torch.tensor(statistics.number_means[:SIDE_FACTS]).float())
        self.register_buffer("spread", torch.tensor(statistics.number_sds[:SIDE_FACTS]).float())
        self.facts = nn.Linear(BOARD_WIDTH, 2 * SIDE_FACTS)
        self.hints = nn.Linear(2 * LSTM_WIDTH, _HINTS)

    def forward(self, batch: Batch) -> Tensor:
        boards = self.network.boards(batch)
        hidden = self.network.sequence(boards, batch)

        # Each of the following losses is games x plies.
        rating_errors = self.network.head(hidden) - batch["taught"]
        rating_loss = rating_errors.abs().mean(dim=-1)

        has_hint = ~batch["hints"].isnan()
        hint_errors = (self.hints(hidden) - batch["hints"].nan_to_num(0.0)) * has_hint
        hints_loss = hint_errors.abs().mean(dim=-1)

        true_facts = (batch["facts"] - self.centre) / self.spread.clamp(min=_LEAST_FACT_SD)
        facts_loss = (self.facts(boards) - true_facts.flatten(2)).square().mean(dim=-1)

        own_rating_errors = hint_errors[..., :2]
        step_loss = _step_loss(torch.cat([rating_errors, own_rating_errors], dim=-1))

        by_ply = rating_loss + _FACTS_WEIGHT * facts_loss + _HINTS_WEIGHT * hints_loss + step_loss
        over_the_plies = game_means(by_ply, batch["played"])
        return (over_the_plies + _LAST_PLY_WEIGHT * at_last_ply(rating_loss, batch)).mean()
