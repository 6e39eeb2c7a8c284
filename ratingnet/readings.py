"""Clocks and engine scores as a network's inputs. What is unknown (NaN) becomes 0, with a mark."""

import torch
from torch import Tensor

CLOCK_READINGS, SCORE_READINGS = 14, 12
TIME_LABELS = 16 * 8
_CLAMP = 1500  # centipawns


def _log(seconds: Tensor) -> Tensor:
    return torch.log1p(seconds) / 3


def _own_previous(values: Tensor) -> Tensor:
    return torch.cat([torch.full_like(values[:, :2], torch.nan), values[:, :-2]], 1)


def _stack(readings: list[Tensor]) -> Tensor:
    return torch.stack(torch.broadcast_tensors(*readings), -1).nan_to_num(0.0)


def clock_readings(seconds: Tensor, allowance: Tensor) -> Tensor:
    """Of the mover's clock alone, so that the opponent's habits stay out of a side's evidence."""
    left, spent = seconds.unbind(-1)
    base, increment = allowance[:, :1], allowance[:, 1:]
    fair_share = (base + 40 * increment) / 40
    plies = torch.arange(left.shape[1], device=left.device)
    readings = [left * 0 + 1, _log(left) - 1.5, 3 / (3 + left), (left / (base + 1)).clamp(max=2)]
    readings += [spent * 0 + 1, 2 * _log(spent), 2 * _log(_own_previous(spent))]
    readings += [torch.log1p(spent / fair_share), (spent / (left + spent + 1)).sqrt()]
    readings += [base * 0 + 1, 2 * _log(fair_share) - 1, _log(increment) * 2]
    return _stack([*readings, _log(plies) * 3 - 3, plies.clamp(max=200) / 60])


def time_labels(seconds: Tensor, allowance: Tensor) -> Tensor:
    """One of TIME_LABELS: the seconds spent, by the speed of the game. 0 stands for unknown."""
    # The offsets keep whole seconds away from the steps, where devices might round differently.
    spent = (2.6 * torch.log1p(seconds[..., 1]) + 1.3).nan_to_num(0.0).clamp(max=15).long()
    speed = torch.log2((allowance[:, :1] + 40 * allowance[:, 1:] + 0.5) / 22).clamp(1, 7)
    return 16 * speed.nan_to_num(0.0).long() + spent


def advantage(scores: Tensor) -> Tensor:
    """From -1 to 1, on the scale of winning chances."""
    return torch.tanh(scores.clamp(-_CLAMP, _CLAMP) / 543)


def score_readings(scores: Tensor) -> Tensor:
    """From the mover's scores before and after the move."""
    mates = torch.where(scores.isinf(), scores.sign(), 0)
    chances, clamped = advantage(scores), scores.clamp(-_CLAMP, _CLAMP)
    loss, drop = clamped[..., 0] - clamped[..., 1], chances[..., 0] - chances[..., 1]
    readings = [loss * 0 + 1, 4 * drop, torch.asinh(loss / 40) / 2, torch.tanh(loss / 60)]
    readings += [*(2 * chances).unbind(-1), *torch.tanh(clamped / 150).unbind(-1), *mates.unbind(-1)]
    return _stack([*readings, 2 * chances[..., 0].abs(), 4 * _own_previous(drop)])
