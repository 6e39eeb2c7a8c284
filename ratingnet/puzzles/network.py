"""A puzzle is hard when its solution looks worse than the other moves, turn after turn."""

import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from plyscore.games.board.replay import Replay
from plyscore.ratingnet.facts.moves import LABEL_VALUES, NUMBERS
from plyscore.ratingnet.puzzles.choices import PROMPT, ROWS, SOLUTION, solver_choices
from plyscore.ratingnet.sequences import Batch, Sequences, at_last_ply

_TASTES = 4  # ways of ranking the moves; the first is taught to find the solution
_NEVER = -1e4


class PuzzleNetwork(nn.Module):
    ROUNDED: tuple[str, ...] = ()
    centre: Tensor
    scale: Tensor

    def __init__(self, glance: int = 48, width: int = 128, dropout: float = 0.0) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(NUMBERS, dtype=torch.int8))
        self.register_buffer("scale", torch.ones(NUMBERS))
        self.glance, self.study = nn.Linear(NUMBERS, glance), nn.Linear(2 * NUMBERS, width)
        self.glance_labels = nn.EmbeddingBag(LABEL_VALUES, glance, mode="sum")
        self.study_labels = nn.EmbeddingBag(2 * LABEL_VALUES, width, mode="sum")
        for labels in (self.glance_labels, self.study_labels):
            nn.init.normal_(labels.weight, std=0.03)
        self.appeal = nn.Sequential(
            nn.Linear(glance, glance), nn.ReLU(), nn.Linear(glance, _TASTES)
        )
        self.turn = nn.Linear(width + 2 * glance + 2 * _TASTES + 1, width)
        self.line = nn.GRU(width, width // 2, batch_first=True, bidirectional=True)
        self.head = nn.Sequential(nn.Linear(3 * width, width), nn.ReLU(), nn.Linear(width, 1))
        self.dropout = nn.Dropout(dropout)

    def inputs(self, puzzles: pa.Table) -> Sequences:
        """A step of these sequences is one of the solver's turns."""
        replay = Replay.of(puzzles)
        return Sequences.of(replay.plies // 2, solver_choices(replay)._asdict(), {})

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The standardised rating, and at each turn the log chance of finding the solution."""
        played = batch["played"]
        turns, chances = self._turns(
            *(batch[name][played] for name in ("numbers", "labels", "filled"))
        )
        steps = turns.new_zeros((*played.shape, turns.shape[1]))
        steps[played] = turns
        packed = nn.utils.rnn.pack_padded_sequence(steps, batch["plies"].cpu(), True, False)
        ends = self.line(packed)[1].transpose(0, 1).flatten(1)
        summary = torch.cat([ends, steps.amax(1), steps[:, 0] + at_last_ply(steps, batch)], 1)
        return self.head(self.dropout(summary))[:, 0], chances

    def _turns(self, numbers: Tensor, labels: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        places = torch.arange(ROWS, device=rows.device)
        legal = (places != PROMPT) & (places < rows[:, None])
        seen = self.glance(self._scaled(numbers[legal])) + self.glance_labels(labels[legal].long())
        seen = relu(seen)
        glances = seen.new_zeros((*legal.shape, seen.shape[1]))
        appeal = seen.new_full((*legal.shape, _TASTES), _NEVER)
        glances[legal], appeal[legal] = seen, self.appeal(seen)
        chances = appeal.log_softmax(1)[:, SOLUTION]
        rivals = appeal[:, None, SOLUTION + 1 :, 0].softmax(-1) @ glances[:, SOLUTION + 1 :]

        pair = labels[:, PROMPT].long(), labels[:, SOLUTION].long() + LABEL_VALUES
        studied = self.study(self._scaled(numbers[:, [PROMPT, SOLUTION]]).flatten(1))
        studied = self.dropout(relu(studied + self.study_labels(torch.cat(pair, 1))))
        judged = [
            glances[:, SOLUTION],
            rivals[:, 0],
            chances / 2,
            2 * chances.exp(),
            rows[:, None] / 20,
        ]
        return relu(self.turn(torch.cat([studied, *judged], 1))), chances[:, 0]

    def _scaled(self, numbers: Tensor) -> Tensor:
        return (numbers - self.centre) * self.scale
