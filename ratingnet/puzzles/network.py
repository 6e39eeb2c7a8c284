"""The puzzle network. A puzzle is hard when its solution looks worse than the other moves."""

import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn.functional import relu
from torch.nn.utils.rnn import pack_padded_sequence

from plyscore.games.board.replay import Replay
from plyscore.games.facts.moves import LABEL_VALUES, NUMBERS
from plyscore.ratingnet.puzzles.choices import (
    FIRST_ALTERNATIVE,
    OPPONENT_MOVE,
    ROWS,
    SOLUTION,
    solver_choices,
)
from plyscore.ratingnet.sequences import Batch, Sequences, at_last_ply

# Each head is a softmax over the legal moves. Only the first is trained to find the solution.
_POLICY_HEADS = 4
_TRAINED_HEAD = 0
_ILLEGAL_LOGIT = -1e4
_USUAL_CHOICES = 20


class PuzzleNetwork(nn.Module):
    """Rates a puzzle from the legal moves at each of the solver's turns.

    1. `glance` embeds every legal move, and `appeal` gives its logit in each policy head.
    2. `study` embeds the opponent's move together with the solution, in more detail.
    3. `turn` combines these with how likely the solution looks, into one vector for the turn.
    4. `line` is a bidirectional GRU over the turns, and `head` gives the standardised rating.

    These names are the keys of stored weights.
    """

    ROUNDED: tuple[str, ...] = ()  # No parameter is stored in bfloat16.
    centre: Tensor
    scale: Tensor

    def __init__(self, move_width: int = 48, width: int = 128, dropout: float = 0.0) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(NUMBERS, dtype=torch.int8))
        self.register_buffer("scale", torch.ones(NUMBERS))
        self.glance = nn.Linear(NUMBERS, move_width)
        self.study = nn.Linear(2 * NUMBERS, width)
        self.glance_labels = nn.EmbeddingBag(LABEL_VALUES, move_width, mode="sum")
        self.study_labels = nn.EmbeddingBag(2 * LABEL_VALUES, width, mode="sum")
        nn.init.normal_(self.glance_labels.weight, std=0.03)
        nn.init.normal_(self.study_labels.weight, std=0.03)
        self.appeal = nn.Sequential(
            nn.Linear(move_width, move_width), nn.ReLU(), nn.Linear(move_width, _POLICY_HEADS)
        )
        self.turn = nn.Linear(width + 2 * move_width + 2 * _POLICY_HEADS + 1, width)
        self.line = nn.GRU(width, width // 2, batch_first=True, bidirectional=True)
        self.head = nn.Sequential(nn.Linear(3 * width, width), nn.ReLU(), nn.Linear(width, 1))
        self.dropout = nn.Dropout(dropout)

    def inputs(self, puzzles: pa.Table) -> Sequences:
        """Return the network's inputs. Where a game's have plies, these have the solver's turns."""
        replay = Replay.of(puzzles)
        turns = replay.plies // 2
        return Sequences.of(turns, solver_choices(replay)._asdict(), per_game={})

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the standardised ratings, and each turn's log probability of the solution."""
        played = batch["played"]
        turns, log_probabilities = self._encode_turns(
            batch["numbers"][played], batch["labels"][played], batch["filled"][played]
        )
        padded = turns.new_zeros((*played.shape, turns.shape[1]))  # puzzles x turns x width
        padded[played] = turns

        lengths = batch["plies"].cpu()
        packed = pack_padded_sequence(padded, lengths, batch_first=True, enforce_sorted=False)
        _, final_states = self.line(packed)  # directions x puzzles x half the width
        both_directions = final_states.transpose(0, 1).flatten(1)
        largest = padded.amax(dim=1)
        first_and_last = padded[:, 0] + at_last_ply(padded, batch)
        summary = torch.cat([both_directions, largest, first_and_last], dim=1)
        return self.head(self.dropout(summary))[:, 0], log_probabilities

    def _encode_turns(
        self, numbers: Tensor, labels: Tensor, filled: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return each turn's vector, and its log probability of the solution, from its Choices."""
        embeddings, logits = self._glance_at_moves(numbers, labels, filled)
        log_probabilities = logits.log_softmax(dim=1)[:, SOLUTION]  # turns x heads

        # The wrong moves are averaged, each weighted by how tempting it looks.
        temptations = logits[:, None, FIRST_ALTERNATIVE:, _TRAINED_HEAD].softmax(dim=-1)
        alternatives = temptations @ embeddings[:, FIRST_ALTERNATIVE:]

        # The plain factors only bring each input to a size of about 1.
        inputs = [
            self._study_solution(numbers, labels),
            embeddings[:, SOLUTION],
            alternatives[:, 0],
            log_probabilities / 2,
            2 * log_probabilities.exp(),
            filled[:, None] / _USUAL_CHOICES,
        ]
        return relu(self.turn(torch.cat(inputs, dim=1))), log_probabilities[:, _TRAINED_HEAD]

    def _glance_at_moves(
        self, numbers: Tensor, labels: Tensor, filled: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the embeddings (turns x ROWS x units) and the logits (turns x ROWS x heads).

        Only the rows that hold one of the solver's legal moves are computed.
        """
        rows = torch.arange(ROWS, device=filled.device)
        is_legal = (rows != OPPONENT_MOVE) & (rows < filled[:, None])
        of_numbers = self.glance(self._scaled(numbers[is_legal]))
        of_labels = self.glance_labels(labels[is_legal].long())
        of_legal_moves = relu(of_numbers + of_labels)
        legal_logits = self.appeal(of_legal_moves)

        embeddings = of_legal_moves.new_zeros((*is_legal.shape, of_legal_moves.shape[1]))
        embeddings[is_legal] = of_legal_moves
        logits = of_legal_moves.new_full((*is_legal.shape, _POLICY_HEADS), _ILLEGAL_LOGIT)
        logits[is_legal] = legal_logits
        return embeddings, logits

    def _study_solution(self, numbers: Tensor, labels: Tensor) -> Tensor:
        """Return an embedding of each turn's two moves: the opponent's, and the solution."""
        both_numbers = self._scaled(numbers[:, [OPPONENT_MOVE, SOLUTION]]).flatten(1)
        # The solution's labels use the second half of the table.
        opponents_labels = labels[:, OPPONENT_MOVE].long()
        solutions_labels = labels[:, SOLUTION].long() + LABEL_VALUES
        both_labels = torch.cat([opponents_labels, solutions_labels], dim=1)
        return self.dropout(relu(self.study(both_numbers) + self.study_labels(both_labels)))

    def _scaled(self, numbers: Tensor) -> Tensor:
        return (numbers - self.centre) * self.scale
