"""The default network's input features for clocks, openings and engine scores.

Each feature is a tensor that broadcasts to games x plies. An unknown one is NaN here, and the
network reads it as 0. The plain factors and offsets only bring a feature to a size of about 1.
Stored weights depend on them, and on the order of the features.
"""

import numpy as np
import torch
from torch import Tensor

from plyscore.games.jit import Array
from plyscore.ratingnet.default.context import USUAL_MOVES
from plyscore.ratingnet.default.seconds import SPENT
from plyscore.ratingnet.tensors import is_known

CLOCK_FEATURES = 14
FEATURES_OF_ONE_BOOK = 3
BOOK_FEATURES = 2 * FEATURES_OF_ONE_BOOK  # the amateurs', and then the masters'
SCORE_FEATURES = 16

_SPENT_BUCKETS = 16
_SPEED_BUCKETS = 8
TIME_LABELS = _SPEED_BUCKETS * _SPENT_BUCKETS

_POPULARITY_UNIT = 64
_POPULARITY_OF_THE_START = 2.0  # in those units

SCORE_CLAMP = 1500  # centipawns
_ADVANTAGE_UNIT = 543  # centipawns; with this unit, tanh follows Lichess's winning chances
_SHALLOW_NODES = 1_000
_DEEP_NODES = 70_000


def earlier(values: Tensor, plies: int, otherwise: float = torch.nan) -> Tensor:
    """Return each game's values from `plies` plies earlier, and `otherwise` before its start."""
    before_the_start = torch.full_like(values[:, :plies], otherwise)
    return torch.cat([before_the_start, values[:, :-plies]], dim=1)


def _log(values: Tensor) -> Tensor:
    """Return a logarithm that is 0 at 0, and about 1 at 20."""
    return torch.log1p(values) / 3


def clock_features(seconds: Tensor, base_increment: Tensor) -> list[Tensor]:
    """Return the features of the mover's clock, the time control and the ply's number.

    The opponent's clock is not used, so that their habits stay out of this side's evidence.
    """
    left, spent = seconds.movedim(-1, 0).contiguous()
    base, increment = base_increment.split(1, dim=1)
    usual_move_time = (base + USUAL_MOVES * increment) / USUAL_MOVES
    ply_numbers = torch.arange(left.shape[1], device=left.device)
    log_spent = 2 * _log(spent)
    return [
        is_known(left),
        _log(left) - 1.5,
        3 / (3 + left),  # time trouble, which rises to 1 in the last seconds
        (left / (base + 1)).clamp(max=2),
        is_known(spent),
        log_spent,
        earlier(log_spent, 2),  # the same side's previous move
        torch.log1p(spent / usual_move_time),
        (spent / (left + spent + 1)).sqrt(),  # the root of the share of the clock that was spent
        is_known(base),
        2 * _log(usual_move_time) - 1,
        2 * _log(increment),
        3 * _log(ply_numbers) - 3,
        ply_numbers.clamp(max=200) / 60,
    ]


def time_labels(seconds: Tensor, base_increment: Tensor) -> Tensor:
    """Return a label for each ply, which combines the game's speed with the seconds spent.

    Each of the two falls into a bucket on a logarithmic scale, where bucket 0 means unknown. The
    offsets keep whole seconds away from the buckets' edges, where devices might round differently.
    """
    log_spent = 2.6 * torch.log1p(seconds[..., SPENT]) + 1.3
    spent_bucket = log_spent.clamp(max=_SPENT_BUCKETS - 1).nan_to_num(0.0).long()

    base, increment = base_increment.split(1, dim=1)
    duration = base + USUAL_MOVES * increment
    log_duration = torch.log2((duration + 0.5) / 22)
    speed_bucket = log_duration.clamp(1, _SPEED_BUCKETS - 1).nan_to_num(0.0).long()
    return _SPENT_BUCKETS * speed_bucket + spent_bucket


def book_features(popularity: Tensor) -> list[Tensor]:
    """Return the features of each move's popularity, with amateurs and then with masters."""
    features = []
    for after in (popularity / _POPULARITY_UNIT).unbind(-1):
        before = earlier(after, 1, otherwise=_POPULARITY_OF_THE_START)
        was_in_the_book = (before > 0).float()
        rarity_of_the_move = 3 * (before - after)
        features += [after, was_in_the_book, rarity_of_the_move]
    return features


def shallowness(nodes: Array) -> Array:
    """Return 1 for the cheapest search, down to 0 for a deep one, on a logarithmic scale.

    Embedded scores, whose `nodes` are NaN, count as deep.
    """
    log_shortfall = np.log(_DEEP_NODES / nodes)
    largest_log_shortfall = np.log(_DEEP_NODES / _SHALLOW_NODES)
    return np.nan_to_num(log_shortfall / largest_log_shortfall).clip(0, 1)


def clamped(scores: Tensor) -> Tensor:
    """Return finite scores. A mate, which is infinite, becomes SCORE_CLAMP."""
    return scores.clamp(-SCORE_CLAMP, SCORE_CLAMP)


def advantage(scores: Tensor) -> Tensor:
    """Return the scores on the scale of winning chances, from -1 to 1."""
    return torch.tanh(clamped(scores) / _ADVANTAGE_UNIT)


def _mate_signs(scores: Tensor) -> Tensor:
    """Return 1 where the mover has a mate, -1 where the opponent has one, and otherwise 0."""
    return torch.where(scores.isinf(), scores.sign(), 0)


def score_features(scores: Tensor, shallowness: Tensor, agreement: Tensor) -> list[Tensor]:
    """Return the features of the mover's scores before and after each move (games x plies x 2).

    `agreement` is 1 for the engine's own move, -1 for another, and 0 if that is unknown.
    """
    scores = scores.movedim(-1, 0).contiguous()
    before, after = clamped(scores)
    advantage_before, advantage_after = advantage(scores)
    mate_before, mate_after = _mate_signs(scores)

    loss = before - after
    has_scores = is_known(loss)
    small_loss = torch.tanh(loss / 60)  # This tells small losses apart, and levels off at a pawn.
    advantage_lost = advantage_before - advantage_after
    return [
        has_scores,
        has_scores * shallowness[:, None],
        4 * advantage_lost,
        4 * earlier(advantage_lost, 2),  # the same side's previous move
        torch.asinh(loss / 40) / 2,
        small_loss,
        small_loss.abs(),
        2 * advantage_before,
        2 * advantage_after,
        torch.tanh(before / 150),
        torch.tanh(after / 150),
        mate_before,
        mate_after,
        2 * advantage_before.abs(),
        has_scores * agreement,
        (agreement > 0) * small_loss,  # What the engine's own move seems to lose is noise.
    ]
