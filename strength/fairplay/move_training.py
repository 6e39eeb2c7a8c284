"""Fitting the move model: `python -m plyscore.strength.fairplay.move_training PARQUET...`.

The files hold scored games of honest players, some with Stockfish and some with embedded scores.
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy
import torch
from torch import Tensor, nn

from plyscore.games.columns import in_slices
from plyscore.games.facts.moves import LABEL_VALUES, other_move_facts
from plyscore.games.jit import Array
from plyscore.games.people import between_people, name_keys
from plyscore.strength.fairplay.move_inputs import (
    ENGINES_MOVE,
    NO_LOSS,
    OUTCOMES,
    difficulty_inputs,
    outcomes,
    style_inputs,
)
from plyscore.strength.fairplay.move_model import WEIGHTS_FILE, Network
from plyscore.strength.fairplay.moves import Moves

_WIDTH = 48
_BATCH = 512
_STEPS = 8_000
_LEARNING_RATE = 4e-3
_WEIGHT_DECAY = 0.3
_DROPOUT = 0.1
_HELD_OUT_SHARE = 0.1
_GAMES_AT_ONCE = 2_000


class Examples(NamedTuple):
    numbers: Array
    labels: Array
    targets: Array
    has_engine_move: Array

    def rows(self, chosen: Array) -> "Examples":
        return Examples._make(part[chosen] for part in self)


def difficulty_examples(games: pa.Table) -> Examples:
    moves = Moves.of(games)
    inputs = difficulty_inputs(games, moves)
    return Examples(inputs.numbers(), inputs.labels, outcomes(moves), moves.best[moves.judged] >= 0)


def style_examples(games: pa.Table) -> Examples:
    """Pair each person's move, with a target of 0, with the engine's in the same position."""
    moves = Moves.of(games)
    plies = np.flatnonzero(~moves.in_opening & (moves.best >= 0))
    persons = style_inputs(moves.facts, plies)
    engines = style_inputs(other_move_facts(moves.replay, moves.best), plies)
    return Examples(
        numbers=np.concatenate([persons.numbers(), engines.numbers()]),
        labels=np.concatenate([persons.labels, engines.labels]),
        targets=np.repeat([0, 1], len(plies)),
        has_engine_move=np.ones(2 * len(plies), bool),
    )


class _Trainee(nn.Module):
    """A `Network` as a torch module, whose inputs are standardised by those of a `sample`."""

    def __init__(self, sample: Array, outputs: int) -> None:
        super().__init__()
        self.centre = torch.tensor(sample.mean(axis=0))
        self.spread = torch.tensor(sample.std(axis=0).clip(0.5))
        self.read = nn.Linear(sample.shape[1], _WIDTH)
        self.write = nn.Linear(_WIDTH, outputs)
        self.labels = nn.Parameter(torch.zeros(LABEL_VALUES, _WIDTH))

    def forward(self, batch: Examples) -> Tensor:
        """Return the batch's cross-entropy."""
        numbers, labels, targets, has_engine_move = map(torch.from_numpy, batch)
        hidden = self.read((numbers - self.centre) / self.spread)
        hidden = hidden + nn.functional.embedding_bag(labels.int(), self.labels, mode="mean")
        odds = self.write(nn.functional.dropout(hidden.relu(), _DROPOUT, self.training))

        # A site's scores do not name the engine's move, which then counts as one with no loss.
        is_unnamed = ~has_engine_move[:, None]
        outcome = torch.arange(odds.shape[1])
        of_either = odds[:, [ENGINES_MOVE, NO_LOSS]].logsumexp(1, keepdim=True)
        odds = torch.where(is_unnamed & (outcome == NO_LOSS), of_either, odds)
        odds = odds.masked_fill(is_unnamed & (outcome == ENGINES_MOVE), -torch.inf)
        return nn.functional.cross_entropy(odds, targets)

    @torch.no_grad()
    def folded(self, labels_per_move: int) -> Network:
        """Return the network, with the standardising and the embeddings' mean folded in."""
        read = self.read.weight / self.spread
        read_bias = self.read.bias - read @ self.centre
        labels = self.labels / labels_per_move
        parts = (read.T, read_bias, labels, self.write.weight.T, self.write.bias)
        return Network._make(part.contiguous().numpy() for part in parts)


def _all_examples(games: pa.Table, examples_of: Callable[[pa.Table], Examples]) -> Examples:
    pieces = [examples_of(some) for some in in_slices(games, _GAMES_AT_ONCE)]
    return Examples._make(np.concatenate(parts) for parts in zip(*pieces, strict=True))


def _print_losses(trainee: _Trainee, validation: Examples) -> None:
    for kind in np.unique(validation.has_engine_move):
        some = validation.rows(validation.has_engine_move == kind)
        _, counts = np.unique(some.targets, return_counts=True)
        shares = counts / len(some.targets)
        entropy = -shares @ np.log(shares)
        loss = trainee.eval()(some).item()
        print(f"{len(some.targets):,} held-out moves: loss {loss:.4f}, guessing {entropy:.4f}")


def fit(games: pa.Table, examples_of: Callable[[pa.Table], Examples], outputs: int) -> Network:
    """Train a network, and print its held-out loss.

    Moves with and without the engine's choice are two kinds, and each fills half of every batch.
    """
    is_held_out = name_keys(games["game_id"]) < _HELD_OUT_SHARE * 2**32
    training = _all_examples(games.filter(~is_held_out), examples_of)
    kinds = [np.flatnonzero(training.has_engine_move == kind) for kind in (True, False)]
    kinds = [rows for rows in kinds if len(rows)]

    random = np.random.default_rng(0)
    torch.manual_seed(0)
    trainee = _Trainee(training.numbers[random.choice(kinds[0], 20_000)], outputs)
    optimiser = torch.optim.AdamW(
        trainee.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True
    )
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, _STEPS)
    for _ in range(_STEPS):
        rows = np.concatenate([random.choice(each, _BATCH // len(kinds)) for each in kinds])
        optimiser.zero_grad()
        trainee(training.rows(rows)).backward()
        optimiser.step()
        schedule.step()
    _print_losses(trainee, _all_examples(games.filter(is_held_out), examples_of))
    return trainee.folded(training.labels.shape[1])


def _write_weights(files: Sequence[str]) -> None:
    games = pa.concat_tables(map(pq.read_table, files))
    games = games.filter(between_people(games))
    networks = {
        "difficulty": fit(games, difficulty_examples, OUTCOMES),
        "style": fit(games.filter(games["best_moves"].is_valid()), style_examples, 2),
    }
    arrays = {
        f"{name}.{part}": values.astype(np.float16)
        for name, network in networks.items()
        for part, values in network._asdict().items()
    }
    Path(__file__).with_name(WEIGHTS_FILE).write_bytes(safetensors.numpy.save(arrays))


if __name__ == "__main__":
    _write_weights(sys.argv[1:])
