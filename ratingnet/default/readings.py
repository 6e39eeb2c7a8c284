"""Clocks and engine scores as a network's inputs. What is unknown is NaN, and is read as 0."""

import numpy as np
import torch
from torch import Tensor

from plyscore.games.jit import Array

CLOCK_READINGS, SCORE_READINGS, BOOK_READINGS = 14, 14, 3
TIME_LABELS = 16 * 8
SCORE_CLAMP = 1500  # centipawns
_SHALLOW_NODES, _DEEP_NODES = 1_000, 70_000


def _log(seconds: Tensor) -> Tensor:
    return torch.log1p(seconds) / 3


def earlier(values: Tensor, plies: int, otherwise: float = torch.nan) -> Tensor:
    """What each game had some plies before."""
    return torch.cat([torch.full_like(values[:, :plies], otherwise), values[:, :-plies]], 1)


def clock_readings(seconds: Tensor, allowance: Tensor) -> list[Tensor]:
    """Of the mover's clock alone, so that the opponent's habits stay out of a side's evidence."""
    left, spent = seconds.movedim(-1, 0).contiguous()
    base, increment = allowance[:, :1], allowance[:, 1:]
    fair_share = (base + 40 * increment) / 40
    plies, log_spent = torch.arange(left.shape[1], device=left.device), 2 * _log(spent)
    readings = [left * 0 + 1, _log(left) - 1.5, 3 / (3 + left), (left / (base + 1)).clamp(max=2)]
    readings += [spent * 0 + 1, log_spent, earlier(log_spent, 2)]
    readings += [torch.log1p(spent / fair_share), (spent / (left + spent + 1)).sqrt()]
    readings += [base * 0 + 1, 2 * _log(fair_share) - 1, _log(increment) * 2]
    return [*readings, _log(plies) * 3 - 3, plies.clamp(max=200) / 60]


def time_labels(seconds: Tensor, allowance: Tensor) -> Tensor:
    """One of TIME_LABELS: the seconds spent, by the speed of the game. 0 stands for unknown."""
    # The offsets keep whole seconds away from the steps, where devices might round differently.
    spent = (2.6 * torch.log1p(seconds[..., 1]) + 1.3).nan_to_num(0.0).clamp(max=15).long()
    speed = torch.log2((allowance[:, :1] + 40 * allowance[:, 1:] + 0.5) / 22).clamp(1, 7)
    return 16 * speed.nan_to_num(0.0).long() + spent


def book_readings(popularity: Tensor) -> list[Tensor]:
    after = popularity / 64
    before = earlier(after, 1, 2.0)
    return [after, (before > 0).float(), 3 * (before - after)]


def shallowness(nodes: Array) -> Array:
    """1 for the cheapest search, and 0 for a deep one or a site's own (NaN nodes)."""
    return np.nan_to_num(np.log(_DEEP_NODES / nodes) / np.log(_DEEP_NODES / _SHALLOW_NODES)).clip(
        0, 1
    )


def advantage(scores: Tensor) -> Tensor:
    """From -1 to 1, on the scale of winning chances."""
    return torch.tanh(scores.clamp(-SCORE_CLAMP, SCORE_CLAMP) / 543)


def score_readings(scores: Tensor, shallow: Tensor) -> list[Tensor]:
    """From the mover's scores before and after the move."""
    scores = scores.movedim(-1, 0).contiguous()
    mates = torch.where(scores.isinf(), scores.sign(), 0)
    chances, clamped = advantage(scores), scores.clamp(-SCORE_CLAMP, SCORE_CLAMP)
    loss, drop = clamped[0] - clamped[1], chances[0] - chances[1]
    readings = [loss * 0 + 1, loss * 0 + shallow[:, None], 4 * drop, 4 * earlier(drop, 2)]
    readings += [torch.asinh(loss / 40) / 2, torch.tanh(loss / 60), torch.tanh(loss / 60).abs()]
    return [*readings, *2 * chances, *torch.tanh(clamped / 150), *mates, 2 * chances[0].abs()]
