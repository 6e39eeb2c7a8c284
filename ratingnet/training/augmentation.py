"""Masking a batch's inputs and adding noise, so that the network relies on none of them."""

import torch
from torch import Tensor

from plyscore.ratingnet.default.book import UNNAMED
from plyscore.ratingnet.default.context import UNKNOWN_CAUSE, UNKNOWN_CONTROL, UNKNOWN_RESULT
from plyscore.ratingnet.default.features import clamped, earlier
from plyscore.ratingnet.maia.stored import ENGINES
from plyscore.ratingnet.sequences import Batch

# Each input is hidden in this share of the games.
_WITHOUT_SCORES = 0.4
_WITHOUT_CONTROL = 0.06
_WITHOUT_RESULT = 0.05
_WITHOUT_NAMED_OPENINGS = 0.25
_WITHOUT_CLOCKS = 0.15
_WITHOUT_CAUSE = 0.2

# This share of the games with deep scores is made to look like the work of a short search.
_MADE_SHALLOW = 0.4

# A short search's errors are modelled on the scale asinh(centipawns / _SCORE_UNIT). The figures are
# for a shallowness of 1. They were matched to Stockfish 15.1 at 1,000 and 5,000 nodes, against
# Lichess's evaluations.
_SCORE_UNIT = 150
_NOISE_SD = 0.125
_NOISE_EXPONENT = 1.6  # The noise grows as this power of the shallowness.
_SD_OF_LOG_NOISE = 0.5
# This share of an error remains some plies later. Its sign alternates with the mover.
_ERROR_BY_LAG = {1: -0.4, 2: 0.35, 3: -0.25, 4: 0.25}
_CHANCE_OF_SEEING_A_LOSS_LATE = 0.45
_CHANCE_OF_MISSING_A_MATE = 0.65
_SHRINKAGE = 0.12
_TEMPO = 0.021  # A short search favours the side to move.

# Over the years, sites' centipawns have had sizes in this range, in today's centipawns.
_CENTIPAWN_SIZES = (0.95, 1.65)
_SD_OF_LOG_SIZE = 0.07


def _random_games(batch: Batch, share: float) -> Tensor:
    """Return a mask that is true for about this share of the games."""
    return torch.rand(len(batch["plies"]), device=batch["plies"].device) < share


def _masked(values: Tensor, games: Tensor, blank: float = torch.nan) -> Tensor:
    """Return the values with everything of some games replaced by `blank`."""
    other_dimensions = [1] * (values.ndim - 1)
    return values.masked_fill(games.view(-1, *other_dimensions), blank)


def _search_noise(like: Tensor) -> Tensor:
    """Return noise (games x plies) that has heavy tails, and lingers for a few plies."""
    normal = torch.randn_like(like)
    sds = torch.exp(_SD_OF_LOG_NOISE * torch.randn_like(like))
    fresh = normal * sds
    lingering = sum(
        share * earlier(fresh, lag, otherwise=0.0) for lag, share in _ERROR_BY_LAG.items()
    )
    return fresh + lingering


def _as_if_shallow(scores: Tensor, shallowness: Tensor) -> Tensor:
    """Return deep scores with the errors of a search of each game's `shallowness`.

    Scores are games x plies x 2: the mover's before each move, and after it.
    """
    shallowness = shallowness[:, None]
    before, after = torch.asinh(clamped(scores) / _SCORE_UNIT).unbind(-1)
    noise = _NOISE_SD * shallowness**_NOISE_EXPONENT * _search_noise(after)

    # A random part of some moves' loss shows only at the next ply.
    loss = (before - after).nan_to_num(0.0)
    is_seen_late = torch.rand_like(after) < _CHANCE_OF_SEEING_A_LOSS_LATE * shallowness
    unseen_loss = torch.where(is_seen_late, loss, 0.0) * torch.rand_like(after)

    shrunk = (1 - _SHRINKAGE * shallowness) * (after + unseen_loss)
    tempo = _TEMPO * shallowness.sqrt()
    noisy_after = _SCORE_UNIT * torch.sinh(shrunk - tempo + noise)

    deep_before, deep_after = scores.unbind(-1)
    would_see_a_mate = torch.rand_like(after) > _CHANCE_OF_MISSING_A_MATE * shallowness
    noisy_after = torch.where(deep_after.isinf() & would_see_a_mate, deep_after, noisy_after)

    # The score before a move is the opponent's score after the last one, with its sign reversed.
    noisy_before = torch.cat([deep_before[:, :1], -noisy_after[:, :-1]], dim=1)
    return torch.stack([noisy_before, noisy_after], dim=-1)


def scores_in_todays_centipawns(batch: Batch) -> Tensor:
    """Return the batch's scores, taking each game to have been analysed when it was played."""
    return batch["scores"] / batch["centipawn_by_date"][:, None, None]


def _from_random_engines(batch: Batch) -> Batch:
    """Return the batch with its scores as other engines and budgets might have given them."""
    scores = scores_in_todays_centipawns(batch)
    is_deep = batch["shallowness"] == 0
    is_made_shallow = _random_games(batch, _MADE_SHALLOW) & is_deep
    added_shallowness = torch.where(is_made_shallow, torch.rand_like(batch["shallowness"]), 0.0)
    shallow_scores = _as_if_shallow(scores, added_shallowness)
    scores = torch.where(is_made_shallow[:, None, None], shallow_scores, scores)

    # Sites' deep scores differ in the size of their centipawn, which the network must allow for.
    sizes_of_sites = torch.empty_like(added_shallowness).uniform_(*_CENTIPAWN_SIZES)
    sizes = torch.where(is_deep & ~is_made_shallow, sizes_of_sites, 1.0)
    sizes = sizes * torch.exp(_SD_OF_LOG_SIZE * torch.randn_like(sizes))
    return batch | {
        "scores": scores * sizes[:, None, None],
        "centipawn": batch["centipawn"] / batch["centipawn_by_date"] * sizes,
        "shallowness": batch["shallowness"] + added_shallowness,
    }


def _without_engines_move(view: Tensor, games: Tensor) -> Tensor:
    """Return Maia's view as it would be if no engine had searched some of the games."""
    view = view.clone()
    view[games, :, ENGINES] = torch.nan
    return view


def _with_random_gaps(batch: Batch) -> Batch:
    """Return the batch with each kind of input hidden in some of its games."""
    no_scores = _random_games(batch, _WITHOUT_SCORES)
    no_control = _random_games(batch, _WITHOUT_CONTROL)
    no_result = _random_games(batch, _WITHOUT_RESULT)
    no_named_openings = _random_games(batch, _WITHOUT_NAMED_OPENINGS)
    no_clocks = _random_games(batch, _WITHOUT_CLOCKS)
    no_cause = _random_games(batch, _WITHOUT_CAUSE)
    unnamed_openings = batch["opening"].clamp(max=UNNAMED)
    if "maia" in batch:
        batch = batch | {"maia": _without_engines_move(batch["maia"], no_scores)}
    return batch | {
        "scores": _masked(batch["scores"], no_scores),
        "centipawn": _masked(batch["centipawn"], no_scores),
        "base_increment": _masked(batch["base_increment"], no_control),
        "control": _masked(batch["control"], no_control, UNKNOWN_CONTROL),
        "results": _masked(batch["results"], no_result, UNKNOWN_RESULT),
        "opening": torch.where(no_named_openings[:, None], unnamed_openings, batch["opening"]),
        "seconds": _masked(batch["seconds"], no_clocks),
        "cause": _masked(batch["cause"], no_cause, UNKNOWN_CAUSE),
    }


def augmented(batch: Batch) -> Batch:
    """Return the batch with noisy scores, and with some inputs masked in random games."""
    return _with_random_gaps(_from_random_engines(batch))
