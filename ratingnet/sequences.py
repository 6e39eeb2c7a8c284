"""A network's inputs for many games, and the padded batches that are cut from them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from plyscore.games.columns import offsets_of
from plyscore.games.jit import Array

Batch = dict[str, Tensor]


def as_tensors(arrays: dict[str, Array]) -> Batch:
    """Return the arrays as tensors, with all floats as float32."""
    tensors = {
        name: torch.from_numpy(np.require(a, None, ["C", "W"])) for name, a in arrays.items()
    }
    return {name: t.float() if t.is_floating_point() else t for name, t in tensors.items()}


@dataclass(frozen=True)
class Sequences:
    """A network's inputs. Each `per_ply` tensor holds the games' plies, one game after another."""

    plies: Array
    per_ply: Batch
    per_game: Batch

    @classmethod
    def of(cls, plies: Array, per_ply: dict[str, Array], per_game: dict[str, Array]) -> "Sequences":
        places = {"plies": plies.astype(np.int64), "first_ply": offsets_of(plies)[:-1]}
        return cls(plies, as_tensors(per_ply), as_tensors(per_game | places))

    def __len__(self) -> int:
        return int(self.plies.sum())

    def labelled(self, per_game: dict[str, Array], **per_ply: Array) -> "Sequences":
        """Return these sequences with more values for each game, and for each ply."""
        return Sequences(
            self.plies, self.per_ply | as_tensors(per_ply), self.per_game | as_tensors(per_game)
        )

    def to(self, device: torch.device | str) -> "Sequences":
        per_ply, per_game = (
            {k: v.to(device) for k, v in d.items()} for d in (self.per_ply, self.per_game)
        )
        return Sequences(self.plies, per_ply, per_game)

    def batch(self, games: Array, most_plies: int | None = None) -> Batch:
        """Return some games as tensors of games by plies.

        Each game is padded by repeating its last ply. `played` is false for the padding.
        """
        longest = min(int(self.plies[games].max()), most_plies or 1 << 30)
        device = self.per_game["plies"].device
        rows = torch.from_numpy(games)
        rows = rows.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else rows
        batch = {name: values.index_select(0, rows) for name, values in self.per_game.items()}
        batch["plies"] = batch["plies"].clamp(max=longest)
        steps, last = (
            torch.arange(longest + longest % 2, device=device),
            batch["plies"][:, None] - 1,
        )
        places = batch["first_ply"][:, None] + torch.minimum(steps, last)
        for name, values in self.per_ply.items():
            batch[name] = values.index_select(0, places.flatten()).unflatten(0, places.shape)
        return batch | {"played": steps <= last, "rows": rows, "places": places}

    def by_length(self, plies_per_batch: int) -> Iterator[Array]:
        """Yield groups of games of similar length, so that batches need little padding."""
        order = np.argsort(-self.plies, kind="stable")
        while len(order):
            size = max(plies_per_batch // int(self.plies[order[0]]), 1)
            yield order[:size]
            order = order[size:]


def at_last_ply(values: Tensor, batch: Batch) -> Tensor:
    """Return each game's values at its last ply."""
    return values[torch.arange(len(values), device=values.device), batch["plies"] - 1]


def at_last_move(values: Tensor, batch: Batch) -> Tensor:
    """Return each colour's values after its last move, from those after 0, 1, 2... moves."""
    games, colours = (torch.arange(size, device=values.device) for size in (len(values), 2))
    return values[games[:, None], (batch["plies"][:, None] + 1 - colours) // 2, colours]


def after_each_ply(values: Tensor) -> Tensor:
    """Return each colour's values after each ply, from those after 0, 1, 2... of its moves."""
    white, black = values.repeat_interleave(2, 1).unbind(2)
    return torch.stack([white[:, 2:], black[:, 1:-1]], 2)


def game_means(values: Tensor, counted: Tensor) -> Tensor:
    """Return the mean of each game's counted values."""
    return (values * counted).sum(1) / counted.sum(1).clamp(min=1)
