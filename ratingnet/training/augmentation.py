"""Masking a batch's inputs and adding noise, so that the network relies on none of them."""

import torch
from torch import Tensor

from plyscore.ratingnet.default.book import UNNAMED
from plyscore.ratingnet.default.context import UNKNOWN_CAUSE, UNKNOWN_CONTROL
from plyscore.ratingnet.default.features import SCORE_CLAMP, earlier
from plyscore.ratingnet.sequences import Batch

# The share of a score's error that remains some plies later, for the mover then. This and the sizes
# below were matched to Stockfish 15.1 at 1,000 and 5,000 nodes against Lichess's evaluations.
_ERROR_BY_LAG = {1: -0.4, 2: 0.35, 3: -0.25, 4: 0.25}

_CENTIPAWN_SIZES = (0.95, 1.65)  # of sites' scores over the years, in today's centipawns


def _some_games(batch: Batch, share: float) -> Tensor:
    return torch.rand(len(batch["plies"]), device=batch["plies"].device) < share


def _masked(values: Tensor, games: Tensor, blank: float = torch.nan) -> Tensor:
    return values.masked_fill(games.view(-1, *[1] * (values.ndim - 1)), blank)


def _as_if_shallow(scores: Tensor, shallowness: Tensor) -> Tensor:
    """Return deep scores with a short search's errors added: noise, and mistakes seen late."""
    before, after = torch.asinh(scores.clamp(-SCORE_CLAMP, SCORE_CLAMP) / 150).unbind(-1)
    noise = torch.randn_like(after) * torch.exp(0.5 * torch.randn_like(after))
    noise = noise + sum(share * earlier(noise, lag, 0.0) for lag, share in _ERROR_BY_LAG.items())
    shallowness = shallowness[:, None]
    unseen = (torch.rand_like(after) < 0.45 * shallowness) * (before - after).nan_to_num(0.0)
    levelled = (1 - 0.12 * shallowness) * (after + unseen * torch.rand_like(after))
    tempo = 0.021 * shallowness.sqrt()  # a short search favours the side to move
    noisy = 150 * torch.sinh(levelled - tempo + 0.125 * shallowness**1.6 * noise)
    sees_mate = scores[..., 1].isinf() & (torch.rand_like(after) > 0.65 * shallowness)
    after = torch.where(sees_mate, scores[..., 1], noisy)
    return torch.stack([torch.cat([scores[:, :1, 0], -after[:, :-1]], 1), after], -1)


def augmented(batch: Batch) -> Batch:
    """Return the batch with noisy scores, and with some inputs masked in random games."""
    todays = batch["scores"] / batch["centipawn_by_date"][:, None, None]
    is_deep = batch["shallowness"] == 0
    noisy = _some_games(batch, 0.4) & is_deep
    added = torch.rand_like(batch["shallowness"]) * noisy
    scores = torch.where(noisy[:, None, None], _as_if_shallow(todays, added), todays)
    # Engines differ in the size of their centipawn, which the network must tell from the game.
    sizes = torch.empty_like(added).uniform_(*_CENTIPAWN_SIZES).where(is_deep & ~noisy, 1.0)
    sizes, no_scores = sizes * torch.exp(0.07 * torch.randn_like(added)), _some_games(batch, 0.4)
    unnamed = batch["opening"].clamp(max=UNNAMED)
    no_control, no_result = _some_games(batch, 0.06), _some_games(batch, 0.05)
    return batch | {
        "scores": _masked(scores * sizes[:, None, None], no_scores),
        "centipawn": _masked(batch["centipawn"] / batch["centipawn_by_date"] * sizes, no_scores),
        "opening": torch.where(_some_games(batch, 0.25)[:, None], unnamed, batch["opening"]),
        "shallowness": batch["shallowness"] + added,
        "seconds": _masked(batch["seconds"], _some_games(batch, 0.15)),
        "base_increment": _masked(batch["base_increment"], no_control),
        "control": _masked(batch["control"], no_control, UNKNOWN_CONTROL),
        "results": _masked(batch["results"], no_result, 0),
        "cause": _masked(batch["cause"], _some_games(batch, 0.2), UNKNOWN_CAUSE),
    }
