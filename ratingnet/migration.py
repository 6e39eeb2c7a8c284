"""Bringing the stored weights of the `default` network from format version 1 to the present one.

The migrated network gives the same ratings, on Lichess's scale. Every input and output that was
added since gets weights of 0.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from plyscore.games import POOLS
from plyscore.games.facts.moves import NUMBERS
from plyscore.ratingnet.beliefs import EVIDENCE_WIDTH
from plyscore.ratingnet.default.book import Book
from plyscore.ratingnet.default.context import CLASS_OF_CONTROL
from plyscore.ratingnet.default.features import CLOCK_FEATURES, FEATURES_OF_ONE_BOOK
from plyscore.ratingnet.grid import GRID_POINTS

State = dict[str, Tensor]

_MASTERS_BOOK_AT = NUMBERS + CLOCK_FEATURES + FEATURES_OF_ONE_BOOK
_AGREEMENT_FEATURES = 2
_LEAD_OUTPUTS = 2
_GRID_IN_SDS = torch.linspace(-5.5, 5.5, GRID_POINTS)


def _with_new_inputs(values: Tensor, blank: float) -> Tensor:
    """Insert columns for the masters' book, and at the end for the agreement with the engine."""
    before, after = values.tensor_split([_MASTERS_BOOK_AT], dim=-1)
    before = pad(before, (0, FEATURES_OF_ONE_BOOK), value=blank)
    after = pad(after, (0, _AGREEMENT_FEATURES), value=blank)
    return torch.cat([before, after], dim=-1)


def _prior_on_a_grid(normals: Tensor) -> Tensor:
    """Convert normal priors to priors on a grid, in which the skill is the rating.

    `normals` has each time control's mean level, sd of the level and sd of the lead.
    """
    # A control that was added later takes the prior of its time class.
    classes_of_new_controls = CLASS_OF_CONTROL[len(normals) :]
    normals = torch.cat([normals, normals[classes_of_new_controls]])
    mean, level_sd, lead_sd = normals.split(1, dim=1)
    player_sd = torch.hypot(level_sd, lead_sd)
    ratings = mean + player_sd * _GRID_IN_SDS

    def log_weights(sd: Tensor) -> Tensor:
        return -(((ratings - mean) / sd) ** 2) / 2

    skills = ratings
    rows = ratings, skills, log_weights(level_sd), log_weights(player_sd), lead_sd**2
    prior = torch.stack(torch.broadcast_tensors(*rows), dim=1)
    return prior.expand(len(POOLS), *prior.shape)


def _book_without_masters(state: State) -> State:
    with_amateurs = state["book_popularity"]
    with_masters = torch.zeros_like(with_amateurs)
    popularity = torch.stack([with_amateurs, with_masters], dim=1)
    book = Book.padded(state["book_keys"].numpy(), popularity.numpy(), state["book_labels"].numpy())
    return {f"book_{name}": torch.from_numpy(values) for name, values in book._asdict().items()}


def from_version_1(state: State) -> State:
    """Return the weights of format version 1 in the present format."""
    changed = {
        "reader.read.weight": _with_new_inputs(state["reader.read.weight"], blank=0),
        "reader.scale": _with_new_inputs(state["reader.scale"], blank=1),
        # A side's own moves said nothing about its lead, so those outputs are new rows.
        "own.weight": pad(state["own.weight"], (0, 0, 0, _LEAD_OUTPUTS)),
        "own.bias": pad(state["own.bias"], (0, _LEAD_OUTPUTS)),
        "centipawn": torch.zeros(2, EVIDENCE_WIDTH),
        "prior": _prior_on_a_grid(state["prior"]),
        "rescales_by_date": torch.tensor(True),
    }
    return state | _book_without_masters(state) | changed
