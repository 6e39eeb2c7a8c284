"""The default network. It marks each move, and rates the players from their marks so far."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad, relu

from games.columns import floats
from games.replay import Replay
from games.scores import scores_around
from ratingnet import context, readings
from ratingnet.book import BOOK_LABELS, BOOK_SIZE, Book
from ratingnet.facts.moves import LABEL_VALUES, NUMBERS, move_facts
from ratingnet.layers import relu_in_place, summed_rows
from ratingnet.sequences import Batch, Sequences, at_last_ply

_READINGS = readings.CLOCK_READINGS + readings.BOOK_READINGS + readings.SCORE_READINGS


class Evidence(NamedTuple):
    """In the form that `ratingnet.beliefs` takes."""

    so_far: Tensor  # games x plies x colours x 4
    whole: Tensor  # games x colours x 4, knowing how the game ended
    own: Tensor  # games x moves x colours x 2, from one side's moves
    sight: Tensor  # games x plies x width: what the marks were made from


class MoveReader(nn.Module):
    """The facts of each move, its clock and its score become a vector. Nearly all the work."""

    centre: Tensor
    scale: Tensor

    def __init__(self, width: int, marks: int, dropout: float) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(NUMBERS, dtype=torch.int8))
        self.register_buffer("scale", torch.ones(NUMBERS + _READINGS))
        self.read = nn.Linear(NUMBERS + _READINGS, width)
        self.labels = nn.Embedding(LABEL_VALUES + readings.TIME_LABELS + BOOK_LABELS, width)
        nn.init.normal_(self.labels.weight, std=0.03)
        self.mix, self.mark = nn.Linear(width, width), nn.Linear(width, marks)
        self.dropout = nn.Dropout(dropout)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        parts = [
            batch["numbers"] - self.centre,
            readings.clock_readings(batch["seconds"], batch["allowance"]),
            readings.book_readings(batch["popularity"]),
            readings.score_readings(batch["scores"], batch["shallowness"]),
        ]
        timed = LABEL_VALUES + readings.time_labels(batch["seconds"], batch["allowance"])
        opening = LABEL_VALUES + readings.TIME_LABELS + batch["opening"]
        labels = torch.cat(
            [batch["labels"].long(), timed[..., None], opening[..., None].long()], -1
        )
        inputs = torch.cat([values.to(self.scale.dtype) for values in parts], -1).flatten(0, 1)
        sight = summed_rows(labels.flatten(0, 1), self.labels.weight)
        weight = self.read.weight * self.scale
        sight = self.dropout(relu_in_place(sight + linear(inputs, weight, self.read.bias)))
        sight = sight + relu_in_place(self.mix(sight))
        marks = relu_in_place(self.mark(self.dropout(sight)))
        return sight.unflatten(0, timed.shape), marks.unflatten(0, timed.shape)


def _by_ply(by_move: Tensor) -> tuple[Tensor, Tensor]:
    """White's and Black's latest value after each move's two plies, from 0, 1, 2... own moves."""
    white, black = by_move.unbind(2)
    return white[:, 1:, None], black.unfold(1, 2, 1).transpose(2, 3)


class CausalNetwork(nn.Module):
    ROUNDED = ("reader.",)  # stored in bfloat16, so that running them in it changes no weight
    prior: Tensor

    def __init__(
        self, width: int = 160, marks: int = 64, head: int = 48, dropout: float = 0
    ) -> None:
        super().__init__()
        self.register_buffer("prior", torch.ones(context.CONTROLS, 3))
        for name, kind in zip(Book._fields, (torch.int64, torch.int8, torch.int16), strict=True):
            self.register_buffer(f"book_{name}", torch.zeros(BOOK_SIZE, dtype=kind))
        self.reader = MoveReader(width, marks, dropout)
        self.summarise, self.count = nn.Linear(marks, head), nn.Linear(2, head, bias=False)
        self.own = nn.Linear(head, 2)
        self.as_player, self.as_opponent = nn.Linear(head, head), nn.Linear(head, head, bias=False)
        self.joint = nn.Linear(head, 4)
        self.endings = nn.Embedding(2 * context.RESULTS * context.CAUSES, head)
        nn.init.normal_(self.endings.weight, std=0.1)
        self.last_move, self.ending = nn.Linear(marks, 2 * head), nn.Linear(head, 4)

    def inputs(self, games: pa.Table) -> Sequences:
        replay = Replay.of(games)
        facts = move_facts(replay)
        book = Book(*(self.get_buffer(f"book_{name}").cpu().numpy() for name in Book._fields))
        popularity, opening = book.look_up(facts.opening_keys, replay.offsets)
        scales = np.repeat(floats(games["centipawn_scale"]).astype(np.float32), replay.plies)
        per_ply = {
            "numbers": facts.numbers,
            "labels": facts.labels,
            "popularity": popularity,
            "opening": opening,
            "seconds": context.whole_seconds(games, replay),
            "scores": np.stack(scores_around(games, replay), 1, dtype=np.float32) / scales[:, None],
        }
        per_game = context.controls(games) | context.endings(games)
        per_game["shallowness"] = readings.shallowness(floats(games["engine_nodes"]))
        return Sequences.of(replay.plies, per_ply, per_game)

    def forward(self, batch: Batch) -> Evidence:
        sight, marks = self.reader(batch)
        marks = marks.float()
        summaries = self._summaries(marks)
        player, opponent = _by_ply(self.as_player(summaries)), _by_ply(self.as_opponent(summaries))
        views = torch.stack([player[0] + opponent[1], player[1] + opponent[0]], 3).flatten(1, 2)
        so_far = self.joint(relu(views))
        last = (at_last_ply(values, batch) for values in (views, marks))
        whole = at_last_ply(so_far, batch) + self._from_ending(batch, *last)
        return Evidence(so_far, whole, self.own(summaries), sight)

    def _summaries(self, marks: Tensor) -> Tensor:
        """Of each colour, after 0, 1, 2... of its moves."""
        by_move = pad(marks.unflatten(1, (-1, 2)), (0, 0, 0, 0, 1, 0))
        moves = torch.arange(by_move.shape[1], device=marks.device)[:, None, None]
        # Marks count as if they followed a few blank ones, so that first impressions are weak.
        means = by_move.cumsum(1) / (moves + 6)
        progress = torch.cat([moves / (moves + 6), moves / (moves + 30)], -1)
        return relu(self.summarise(means) + self.count(progress))

    def _from_ending(self, batch: Batch, views: Tensor, marks: Tensor) -> Tensor:
        colours = torch.arange(2, device=views.device)
        moved_last = (batch["plies"][:, None] + colours) % 2
        ending = self.endings(
            (batch["results"] * context.CAUSES + batch["cause"][:, None]) * 2 + moved_last
        )
        by_mover, by_other = self.last_move(marks)[:, None].chunk(2, -1)
        return self.ending(
            relu(views + ending + torch.where(moved_last[..., None] == 1, by_mover, by_other))
        )
