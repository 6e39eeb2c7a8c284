"""Bringing the stored weights of the `default` network from format version 1 to the present one.

The migrated network gives the same ratings, on Lichess's scale.
"""

import torch
from torch import Tensor

from plyscore.games import POOLS
from plyscore.games.facts.moves import NUMBERS
from plyscore.ratingnet.default.book import Book
from plyscore.ratingnet.default.context import CLASS_OF_CONTROL
from plyscore.ratingnet.default.features import CLOCK_FEATURES
from plyscore.ratingnet.grid import GRID_POINTS

State = dict[str, Tensor]
_MASTERS_BOOK_AT = NUMBERS + CLOCK_FEATURES + 3
_SDS = torch.linspace(-5.5, 5.5, GRID_POINTS)


def _with_new_inputs(values: Tensor, blank: float) -> Tensor:
    """Insert the masters' book, and after the scores the agreement with the engine."""
    before, after = values.tensor_split([_MASTERS_BOOK_AT], -1)
    pad = torch.nn.functional.pad
    return torch.cat([pad(before, (0, 3), value=blank), pad(after, (0, 2), value=blank)], -1)


def _on_a_grid(normal: Tensor) -> Tensor:
    """Convert each time control's mean level, sd of the level and sd of the lead."""
    normal = torch.cat([normal, normal[CLASS_OF_CONTROL[len(normal) :]]])  # for a newer control
    mean, level_sd, lead_sd = normal.T[..., None]
    player_sd = torch.hypot(level_sd, lead_sd)
    ratings = mean + player_sd * _SDS
    weights = (-(((ratings - mean) / sd) ** 2) / 2 for sd in (level_sd, player_sd))
    rows = torch.broadcast_tensors(ratings, ratings, *weights, lead_sd**2)
    return torch.stack(rows, 1).expand(len(POOLS), -1, -1, -1)


def from_version_1(state: State) -> State:
    keys, popularity, labels = (state[f"book_{name}"] for name in Book._fields)
    popularity = torch.stack([popularity, torch.zeros_like(popularity)], 1)
    book = Book.padded(keys.numpy(), popularity.numpy(), labels.numpy())
    changed = {f"book_{name}": torch.from_numpy(values) for name, values in book._asdict().items()}
    changed |= {
        "reader.read.weight": _with_new_inputs(state["reader.read.weight"], 0),
        "reader.scale": _with_new_inputs(state["reader.scale"], 1),
        # A side's own moves said nothing about its lead.
        "own.weight": torch.nn.functional.pad(state["own.weight"], (0, 0, 0, 2)),
        "own.bias": torch.nn.functional.pad(state["own.bias"], (0, 2)),
        "centipawn": torch.zeros(2, 4),
        "prior": _on_a_grid(state["prior"]),
        "rescales_by_date": torch.tensor(True),
    }
    return state | changed
