"""Finding the units of a trained default network that nothing reads, so that inference skips them.

Weight decay leaves a fifth or so of the units in the later layers unused.
"""

import math

import torch
from torch import Tensor

State = dict[str, Tensor]

# A unit is unused if the norm of its outgoing weights is below this. A usual norm is about 0.5.
_LEAST_NORM = 1e-3
_WIDTH_MULTIPLE = 4  # for vector instructions


def _prune_layer(state: State, incoming: list[str], outgoing: list[str]) -> Tensor:
    """Take one layer's unused units out of `state`, and return the indices of those that remain.

    The `incoming` tensors have a row for each unit, and the `outgoing` ones have a column for each.
    """
    norms = torch.cat([state[name] for name in outgoing]).norm(dim=0)
    used = int((norms > _LEAST_NORM).sum())
    width = _WIDTH_MULTIPLE * max(math.ceil(used / _WIDTH_MULTIPLE), 1)
    strongest = norms.argsort(descending=True)[:width]
    kept = strongest.sort().values
    for name in incoming:
        state[name] = state[name][kept]
    for name in outgoing:
        state[name] = state[name][:, kept]
    return kept


def without_unused_units(state: State) -> State:
    """Return the weights of a narrower network that gives the same results."""
    state = dict(state)
    _prune_layer(
        state,
        incoming=["reader.mark.weight", "reader.mark.bias"],
        outgoing=["summarise.weight", "last_move.weight"],
    )
    _prune_layer(
        state,
        incoming=["summarise.weight", "summarise.bias", "count.weight"],
        outgoing=["as_player.weight", "as_opponent.weight", "own.weight"],
    )
    head_units = _prune_layer(
        state,
        incoming=["as_player.weight", "as_player.bias", "as_opponent.weight"],
        outgoing=["joint.weight", "ending.weight"],
    )
    # Two more layers add to the head's units. `last_move` has a half for each side.
    state["endings.weight"] = state["endings.weight"][:, head_units]
    for name in ("last_move.weight", "last_move.bias"):
        halves = state[name].chunk(2)
        state[name] = torch.cat([half[head_units] for half in halves])
    return state
