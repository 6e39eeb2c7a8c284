"""A network's inputs for many games, and the padded batches that are cut from them.

A ply is one side's turn. A tensor that goes by moves has each colour's value after 0, 1, 2... of
its own turns, as games x moves x colours, where there is one more move than half the plies.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from plyscore.games.columns import offsets_of
from plyscore.games.jit import Array

Batch = dict[str, Tensor]


def _as_tensors(arrays: dict[str, Array]) -> Batch:
    """Return the arrays as tensors, with all floats as float32."""
    tensors = {}
    for name, array in arrays.items():
        tensor = torch.from_numpy(np.require(array, requirements=["C_CONTIGUOUS", "WRITEABLE"]))
        tensors[name] = tensor.float() if tensor.is_floating_point() else tensor
    return tensors


def _on_device(tensors: Batch, device: torch.device | str) -> Batch:
    return {name: tensor.to(device) for name, tensor in tensors.items()}


@dataclass(frozen=True)
class Sequences:
    """A network's inputs. Each `per_ply` tensor holds the games' plies, one game after another."""

    plies: Array  # the length of each game
    per_ply: Batch
    per_game: Batch

    @classmethod
    def of(cls, plies: Array, per_ply: dict[str, Array], per_game: dict[str, Array]) -> "Sequences":
        """Return the sequences of some arrays, with each game's `plies` and `first_ply` added."""
        extents = {"plies": plies.astype(np.int64), "first_ply": offsets_of(plies)[:-1]}
        return cls(plies, _as_tensors(per_ply), _as_tensors(per_game | extents))

    def __len__(self) -> int:
        """Return the number of plies in all the games."""
        return int(self.plies.sum())

    def labelled(self, per_game: dict[str, Array], **per_ply: Array) -> "Sequences":
        """Return these sequences with more values for each game, and for each ply."""
        return Sequences(
            self.plies, self.per_ply | _as_tensors(per_ply), self.per_game | _as_tensors(per_game)
        )

    def to(self, device: torch.device | str) -> "Sequences":
        """Return these sequences on a device."""
        return Sequences(
            self.plies, _on_device(self.per_ply, device), _on_device(self.per_game, device)
        )

    def batch(self, games: Array, most_plies: int | None = None) -> Batch:
        """Return some games, each cut to `most_plies`, with the `per_ply` tensors as games x plies.

        All are padded to one even length, by repeating their last ply. The batch also holds:

        - `played` (games x plies), which is false for the padding
        - `places` (games x plies), the index of each ply in the `per_ply` tensors
        - `rows` (games), the index of each game in the `per_game` tensors
        """
        longest = int(self.plies[games].max())
        if most_plies:
            longest = min(longest, most_plies)
        padded_length = longest + longest % 2

        device = self.per_game["plies"].device
        rows = torch.from_numpy(games)
        if device.type == "cuda":
            rows = rows.pin_memory().to(device, non_blocking=True)
        batch = {name: values.index_select(0, rows) for name, values in self.per_game.items()}
        batch["plies"] = batch["plies"].clamp(max=longest)

        ply_numbers = torch.arange(padded_length, device=device)
        last_plies = batch["plies"][:, None] - 1
        places = batch["first_ply"][:, None] + torch.minimum(ply_numbers, last_plies)
        for name, values in self.per_ply.items():
            batch[name] = values.index_select(0, places.flatten()).unflatten(0, places.shape)
        return batch | {"played": ply_numbers <= last_plies, "rows": rows, "places": places}

    def by_length(self, plies_per_batch: int) -> Iterator[Array]:
        """Yield groups of games of similar length, so that batches need little padding.

        The longest games come first, both among the groups and within each.
        """
        remaining = np.argsort(-self.plies, kind="stable")
        while len(remaining):
            longest = int(self.plies[remaining[0]])
            size = max(plies_per_batch // longest, 1)
            yield remaining[:size]
            remaining = remaining[size:]


def at_last_ply(by_ply: Tensor, batch: Batch) -> Tensor:
    """Return each game's values at its last ply."""
    games = torch.arange(len(by_ply), device=by_ply.device)
    return by_ply[games, batch["plies"] - 1]


def at_last_move(by_move: Tensor, batch: Batch) -> Tensor:
    """Return each colour's values after its last move, as games x colours."""
    games = torch.arange(len(by_move), device=by_move.device)
    colours = torch.arange(2, device=by_move.device)
    # White is colour 0, and has made one more move than Black if the number of plies is odd.
    moves_made = (batch["plies"][:, None] + 1 - colours) // 2
    return by_move[games[:, None], moves_made, colours]


def after_each_ply(by_move: Tensor) -> Tensor:
    """Convert values that go by moves to each colour's latest ones, as games x plies x colours."""
    white, black = by_move.repeat_interleave(2, dim=1).unbind(2)
    # Both now go by 0, 0, 1, 1, 2, 2... moves. After the first plies, White has made 1, 1, 2, 2...
    # moves, and Black has made 0, 1, 1, 2...
    return torch.stack([white[:, 2:], black[:, 1:-1]], dim=2)


def game_means(values: Tensor, counted: Tensor) -> Tensor:
    """Return the mean of each game's counted values."""
    return (values * counted).sum(1) / counted.sum(1).clamp(min=1)
