"""The default network's input features for clocks, openings and engine scores.

An unknown feature is NaN here, and the network reads it as 0.
"""

import numpy as np
import torch
from torch import Tensor

from plyscore.games.jit import Array

CLOCK_FEATURES, SCORE_FEATURES, BOOK_FEATURES = 14, 16, 6
TIME_LABELS = 16 * 8
SCORE_CLAMP = 1500  # centipawns
_SHALLOW_NODES, _DEEP_NODES = 1_000, 70_000


def _log(seconds: Tensor) -> Tensor:
    return torch.log1p(seconds) / 3


def earlier(values: Tensor, plies: int, otherwise: float = torch.nan) -> Tensor:
    """Return each game's values from `plies` plies earlier."""
    return torch.cat([torch.full_like(values[:, :plies], otherwise), values[:, :-plies]], 1)


def clock_features(seconds: Tensor, base_increment: Tensor) -> list[Tensor]:
    """Return the features of the mover's clock.

    The opponent's clock is not used, so that their habits stay out of this side's evidence.
    """
    left, spent = seconds.movedim(-1, 0).contiguous()
    base, increment = base_increment[:, :1], base_increment[:, 1:]
    usual_seconds = (base + 40 * increment) / 40
    plies, log_spent = torch.arange(left.shape[1], device=left.device), 2 * _log(spent)
    features = [left * 0 + 1, _log(left) - 1.5, 3 / (3 + left), (left / (base + 1)).clamp(max=2)]
    features += [spent * 0 + 1, log_spent, earlier(log_spent, 2)]
    features += [torch.log1p(spent / usual_seconds), (spent / (left + spent + 1)).sqrt()]
    features += [base * 0 + 1, 2 * _log(usual_seconds) - 1, _log(increment) * 2]
    return [*features, _log(plies) * 3 - 3, plies.clamp(max=200) / 60]


def time_labels(seconds: Tensor, base_increment: Tensor) -> Tensor:
    """Return a label for the seconds spent and the speed of the game, where 0 means unknown."""
    # The offsets keep whole seconds away from the steps, where devices might round differently.
    spent = (2.6 * torch.log1p(seconds[..., 1]) + 1.3).nan_to_num(0.0).clamp(max=15).long()
    speed = torch.log2((base_increment[:, :1] + 40 * base_increment[:, 1:] + 0.5) / 22).clamp(1, 7)
    return 16 * speed.nan_to_num(0.0).long() + spent


def book_features(popularity: Tensor) -> list[Tensor]:
    """Return how popular the opening was before and after each move, with each kind of player."""
    features = []
    for after in (popularity / 64).unbind(-1):
        before = earlier(after, 1, 2.0)
        features += [after, (before > 0).float(), 3 * (before - after)]
    return features


def shallowness(nodes: Array) -> Array:
    """Return 1 for the cheapest search, down to 0 for a deep one or for embedded scores (NaN)."""
    return np.nan_to_num(np.log(_DEEP_NODES / nodes) / np.log(_DEEP_NODES / _SHALLOW_NODES)).clip(
        0, 1
    )


def advantage(scores: Tensor) -> Tensor:
    """Return the scores on the scale of winning chances, from -1 to 1."""
    return torch.tanh(scores.clamp(-SCORE_CLAMP, SCORE_CLAMP) / 543)


def score_features(scores: Tensor, shallow: Tensor, agreement: Tensor) -> list[Tensor]:
    """Return the features of the mover's scores before and after each move.

    `agreement` is 1 for the engine's own move, -1 for another, and 0 if that is unknown.
    """
    scores = scores.movedim(-1, 0).contiguous()
    mates = torch.where(scores.isinf(), scores.sign(), 0)
    advantages, clamped = advantage(scores), scores.clamp(-SCORE_CLAMP, SCORE_CLAMP)
    loss, drop = clamped[0] - clamped[1], advantages[0] - advantages[1]
    features = [loss * 0 + 1, loss * 0 + shallow[:, None], 4 * drop, 4 * earlier(drop, 2)]
    features += [torch.asinh(loss / 40) / 2, torch.tanh(loss / 60), torch.tanh(loss / 60).abs()]
    features += [*2 * advantages, *torch.tanh(clamped / 150), *mates, 2 * advantages[0].abs()]
    return [*features, loss * 0 + agreement, (agreement > 0) * torch.tanh(loss / 60)]
