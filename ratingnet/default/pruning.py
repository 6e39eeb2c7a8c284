"""Finding the units of a trained default network that nothing reads, so that inference skips them.

Weight decay leaves a fifth or so of the units in the later layers unused.
"""

import torch
from torch import Tensor

State = dict[str, Tensor]
_UNUSED = 1e-3  # the length of a unit's outgoing weights, which is usually about 0.5
_STEP = 4  # a width is a multiple of this, for vector instructions
# For each layer: the weights that read its units, and those that have a row for each unit.
_EMBEDDING = ("summarise.weight", "last_move.weight"), ("reader.mark.weight", "reader.mark.bias")
_SUMMARY = (
    ("as_player.weight", "as_opponent.weight", "own.weight"),
    ("summarise.weight", "summarise.bias", "count.weight"),
)
_VIEW = (
    ("joint.weight", "ending.weight"),
    ("as_player.weight", "as_player.bias", "as_opponent.weight"),
)


def _keep_used(state: State, readers: tuple[str, ...], writers: tuple[str, ...]) -> Tensor:
    use = torch.cat([state[name] for name in readers]).norm(dim=0)
    width = _STEP * max(-(-int((use > _UNUSED).sum()) // _STEP), 1)
    kept = use.argsort(descending=True)[:width].sort().values
    state |= {name: state[name][:, kept] for name in readers}
    state |= {name: state[name][kept] for name in writers}
    return kept


def without_unused_units(state: State) -> State:
    state = dict(state)
    _keep_used(state, *_EMBEDDING)
    _keep_used(state, *_SUMMARY)
    views = _keep_used(state, *_VIEW)
    state["endings.weight"] = state["endings.weight"][:, views]
    for name in ("last_move.weight", "last_move.bias"):  # these have a half for each side
        state[name] = state[name].unflatten(0, (2, -1))[:, views].flatten(0, 1)
    return state
