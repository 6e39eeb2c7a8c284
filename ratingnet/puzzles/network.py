"""The puzzle network. A puzzle is hard when its solution looks worse than the other moves."""

import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from plyscore.games.board.replay import Replay
from plyscore.games.facts.moves import LABEL_VALUES, NUMBERS
from plyscore.ratingnet.puzzles.choices import OPPONENT_MOVE, ROWS, SOLUTION, solver_choices
from plyscore.ratingnet.sequences import Batch, Sequences, at_last_ply

_POLICY_HEADS = 4  # each ranks the legal moves; the first is trained to find the solution
_ILLEGAL_LOGIT = -1e4


class PuzzleNetwork(nn.Module):
    """Rates a puzzle from the legal moves at each of the solver's turns.

    `glance` encodes every legal move, and `appeal` gives its logits. `study` encodes the opponent's
    move together with the solution. These names are the keys of stored weights.
    """

    ROUNDED: tuple[str, ...] = ()
    centre: Tensor
    scale: Tensor

    def __init__(self, move_width: int = 48, width: int = 128, dropout: float = 0.0) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(NUMBERS, dtype=torch.int8))
        self.register_buffer("scale", torch.ones(NUMBERS))
        self.glance, self.study = nn.Linear(NUMBERS, move_width), nn.Linear(2 * NUMBERS, width)
        self.glance_labels = nn.EmbeddingBag(LABEL_VALUES, move_width, mode="sum")
        self.study_labels = nn.EmbeddingBag(2 * LABEL_VALUES, width, mode="sum")
        for labels in (self.glance_labels, self.study_labels):
            nn.init.normal_(labels.weight, std=0.03)
        self.appeal = nn.Sequential(
            nn.Linear(move_width, move_width), nn.ReLU(), nn.Linear(move_width, _POLICY_HEADS)
        )
        self.turn = nn.Linear(width + 2 * move_width + 2 * _POLICY_HEADS + 1, width)
        self.line = nn.GRU(width, width // 2, batch_first=True, bidirectional=True)
        self.head = nn.Sequential(nn.Linear(3 * width, width), nn.ReLU(), nn.Linear(width, 1))
        self.dropout = nn.Dropout(dropout)

    def inputs(self, puzzles: pa.Table) -> Sequences:
        """Return the network's inputs, in which each step is one of the solver's turns."""
        replay = Replay.of(puzzles)
        return Sequences.of(replay.plies // 2, solver_choices(replay)._asdict(), {})

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the standardised ratings, and each turn's log probability of the solution."""
        played = batch["played"]
        turns, log_probabilities = self._turns(
            *(batch[name][played] for name in ("numbers", "labels", "filled"))
        )
        steps = turns.new_zeros((*played.shape, turns.shape[1]))
        steps[played] = turns
        packed = nn.utils.rnn.pack_padded_sequence(steps, batch["plies"].cpu(), True, False)
        ends = self.line(packed)[1].transpose(0, 1).flatten(1)
        summary = torch.cat([ends, steps.amax(1), steps[:, 0] + at_last_ply(steps, batch)], 1)
        return self.head(self.dropout(summary))[:, 0], log_probabilities

    def _turns(self, numbers: Tensor, labels: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        places = torch.arange(ROWS, device=rows.device)
        legal = (places != OPPONENT_MOVE) & (places < rows[:, None])
        encoded = self.glance(self._scaled(numbers[legal])) + self.glance_labels(
            labels[legal].long()
        )
        encoded = relu(encoded)
        embeddings = encoded.new_zeros((*legal.shape, encoded.shape[1]))
        logits = encoded.new_full((*legal.shape, _POLICY_HEADS), _ILLEGAL_LOGIT)
        embeddings[legal], logits[legal] = encoded, self.appeal(encoded)
        log_probabilities = logits.log_softmax(1)[:, SOLUTION]
        alternatives = (
            logits[:, None, SOLUTION + 1 :, 0].softmax(-1) @ embeddings[:, SOLUTION + 1 :]
        )

        pair = labels[:, OPPONENT_MOVE].long(), labels[:, SOLUTION].long() + LABEL_VALUES
        pair_embedding = self.study(self._scaled(numbers[:, [OPPONENT_MOVE, SOLUTION]]).flatten(1))
        pair_embedding = self.dropout(relu(pair_embedding + self.study_labels(torch.cat(pair, 1))))
        features = [
            embeddings[:, SOLUTION],
            alternatives[:, 0],
            log_probabilities / 2,
            2 * log_probabilities.exp(),
            rows[:, None] / 20,
        ]
        return relu(self.turn(torch.cat([pair_embedding, *features], 1))), log_probabilities[:, 0]

    def _scaled(self, numbers: Tensor) -> Tensor:
        return (numbers - self.centre) * self.scale
