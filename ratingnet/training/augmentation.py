"""Hiding and blurring a batch's inputs, so that the network does not lean on any of them."""

import torch
from torch import Tensor

from plyscore.ratingnet.default.context import UNKNOWN_CAUSE, UNKNOWN_CONTROL
from plyscore.ratingnet.default.readings import SCORE_CLAMP, earlier
from plyscore.ratingnet.sequences import Batch

# How much of an error is left some plies on, for the mover then. This and the sizes below were
# matched to Stockfish 15.1 at 1,000 and 5,000 nodes against Lichess's evaluations.
_LASTING_ERROR = {1: -0.4, 2: 0.35, 3: -0.25, 4: 0.25}


def _some_games(batch: Batch, share: float) -> Tensor:
    return torch.rand(len(batch["plies"]), device=batch["plies"].device) < share


def _hidden(values: Tensor, games: Tensor, blank: float = torch.nan) -> Tensor:
    return values.masked_fill(games.view(-1, *[1] * (values.ndim - 1)), blank)


def _as_if_shallow(scores: Tensor, shallowness: Tensor) -> Tensor:
    """Deep scores with the errors of a short search: noise, and mistakes that it sees late."""
    before, after = torch.asinh(scores.clamp(-SCORE_CLAMP, SCORE_CLAMP) / 150).unbind(-1)
    noise = torch.randn_like(after) * torch.exp(0.5 * torch.randn_like(after))
    noise = noise + sum(share * earlier(noise, lag, 0.0) for lag, share in _LASTING_ERROR.items())
    shallowness = shallowness[:, None]
    unseen = (torch.rand_like(after) < 0.45 * shallowness) * (before - after).nan_to_num(0.0)
    levelled = (1 - 0.12 * shallowness) * (after + unseen * torch.rand_like(after))
    tempo = 0.021 * shallowness.sqrt()  # it favours whoever is to move
    blurred = 150 * torch.sinh(levelled - tempo + 0.125 * shallowness**1.6 * noise)
    sees_mate = scores[..., 1].isinf() & (torch.rand_like(after) > 0.65 * shallowness)
    after = torch.where(sees_mate, scores[..., 1], blurred)
    return torch.stack([torch.cat([scores[:, :1, 0], -after[:, :-1]], 1), after], -1)


def disguised(batch: Batch) -> Batch:
    blurred = _some_games(batch, 0.5) & (batch["shallowness"] == 0)
    added = torch.rand_like(batch["shallowness"]) * blurred
    scores = torch.where(
        blurred[:, None, None], _as_if_shallow(batch["scores"], added), batch["scores"]
    )
    scores = (
        scores * torch.exp(0.1 * torch.randn_like(added))[:, None, None]
    )  # engines' pawns differ
    no_control, no_result = _some_games(batch, 0.06), _some_games(batch, 0.05)
    return batch | {
        "scores": _hidden(scores, _some_games(batch, 0.4)),
        "shallowness": batch["shallowness"] + added,
        "seconds": _hidden(batch["seconds"], _some_games(batch, 0.15)),
        "allowance": _hidden(batch["allowance"], no_control),
        "control": _hidden(batch["control"], no_control, UNKNOWN_CONTROL),
        "results": _hidden(batch["results"], no_result, 0),
        "cause": _hidden(batch["cause"], _some_games(batch, 0.2), UNKNOWN_CAUSE),
    }
