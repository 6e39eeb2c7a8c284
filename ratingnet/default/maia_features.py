"""The large network's input features from Maia's view of each move.

As in `features`, each is games x plies, an unknown one is NaN, and the plain factors only bring a
feature to a size of about 1. Stored weights depend on the factors, and on the order.
"""

import torch
from torch import Tensor

from plyscore.ratingnet.maia import stored
from plyscore.ratingnet.tensors import is_known

MAIA_FEATURES = 32
_LEAST_LOG_CHANCE = -12


def _of_the_move_played(log_chances: Tensor) -> list[Tensor]:
    lowest, low, middle, high, highest = log_chances
    # The log ratios are the evidence on the rating, so they get the most weight.
    log_ratio = high - low
    return [
        is_known(middle),
        middle / 2 + 0.8,
        3 * low.exp() - 1,
        3 * high.exp() - 1,
        2 * log_ratio,
        2 * torch.tanh(2 * log_ratio),
        2 * (low - lowest),
        3 * (middle - low),
        2 * (highest - high),
        8 * (high.exp() - low.exp()),
    ]


def _of_the_engines_move(log_chances: Tensor) -> list[Tensor]:
    low, high, highest = log_chances
    return [is_known(high), high / 2 + 0.8, 3 * high.exp() - 1, high - low, highest - high]


def _of_the_choice(numbers: Tensor) -> list[Tensor]:
    low_entropy, high_entropy = numbers[stored.ENTROPIES]
    low_likeliest, high_likeliest = numbers[stored.LIKELIEST]
    likelier_moves = numbers[stored.LIKELIER_MOVES]
    return [
        low_entropy - 1.5,
        high_entropy - 1.5,
        3 * (high_entropy - low_entropy),
        3 * low_likeliest - 1.5,
        3 * high_likeliest - 1.5,
        numbers[stored.LEGAL_MOVES].log() - 3,
        likelier_moves.log1p() - 0.7,
        2 * likelier_moves.clamp(max=1) - 1,
        3 * numbers[stored.DISAGREEMENT] - 2,
    ]


def _of_the_outcome(before: Tensor, after: Tensor) -> list[Tensor]:
    """Maia's networks also predict the result, which stands in for an engine's score."""
    low_before, high_before, draw_before = before
    low_after, high_after, _ = after
    high_loss = high_before - high_after
    return [
        2 * high_before,
        2 * high_after,
        2 * high_before.abs() - 1,
        8 * draw_before - 0.5,
        6 * high_loss,
        torch.tanh(20 * high_loss),
        6 * (low_before - low_after),
        6 * (high_after - low_after),
    ]


def maia_features(rows: Tensor) -> list[Tensor]:
    """Return the features of Maia's view, which is games x plies x VIEW_WIDTH."""
    numbers = rows.movedim(-1, 0).contiguous()
    return [
        *_of_the_move_played(numbers[stored.PLAYED].clamp(min=_LEAST_LOG_CHANCE)),
        *_of_the_engines_move(numbers[stored.ENGINES].clamp(min=_LEAST_LOG_CHANCE)),
        *_of_the_choice(numbers),
        *_of_the_outcome(numbers[stored.BEFORE], numbers[stored.AFTER]),
    ]
