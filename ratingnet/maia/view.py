"""Maia's view of each move: how likely it was at several ratings, and how open the choice was.

Two networks are run, those for 1100 and 1900. For any other rating, the log chances are taken from
the straight line through theirs, and normalised again.
"""

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from plyscore.games.board.codes import NO_MOVE
from plyscore.games.board.replay import Replay
from plyscore.games.columns import lists, offsets_of
from plyscore.games.jit import Array
from plyscore.games.scores import engines_moves
from plyscore.ratingnet.maia.files import RATINGS
from plyscore.ratingnet.maia.network import ILLEGAL, Maia, Opinions
from plyscore.ratingnet.maia.positions import Positions
from plyscore.ratingnet.maia.stored import (
    AFTER,
    BEFORE,
    RATINGS_OF_ENGINES,
    RATINGS_OF_PLAYED,
    VIEW_WIDTH,
)

# Maia is costly, so it reads only these plies. The opening book knows the earlier ones, and the
# networks disagree less about the later ones.
# They count from 0, so the first is White's third move.
FIRST_PLY = 4
END_PLY = 100

_MIDDLE_RATING = 1500
_SIGNS_FOR_THE_OPPONENT = [-1, -1, 1]


def log_chances_at(opinions: Opinions, *ratings: float) -> Tensor:
    """Return each move's log chance, as ratings x positions x moves."""
    low, high = opinions.log_chances
    low_rating, high_rating = RATINGS
    shares = (low.new_tensor(ratings) - low_rating) / (high_rating - low_rating)
    logits = low + shares[:, None, None] * (high - low)
    return logits.masked_fill(opinions.codes == NO_MOVE, ILLEGAL).log_softmax(-1)


def of_moves(by_choice: Tensor, opinions: Opinions, codes: Array) -> Tensor:
    """Return the values (... x positions x moves) for one move in each position.

    They are NaN where the code is not that of a legal move.
    """
    wanted = torch.tensor(codes, device=by_choice.device)[:, None]
    is_wanted = (opinions.codes == wanted) & (wanted != NO_MOVE)
    values = (by_choice * is_wanted).sum(-1)
    return torch.where(is_wanted.any(-1), values, torch.nan)


def _disagreement(opinions: Opinions, chances: Tensor) -> Tensor:
    low, high = opinions.log_chances
    log_ratios = high - low
    mean = (chances * log_ratios).sum(-1, keepdim=True)
    return (chances * (log_ratios - mean) ** 2).sum(-1).sqrt()


def _view_before_moves(opinions: Opinions, played: Array, engines: Array) -> Array:
    """Return the rows of some positions, up to the end of BEFORE."""
    chances = opinions.log_chances.exp()
    (middle_chances,) = log_chances_at(opinions, _MIDDLE_RATING).exp()
    chance_of_played = of_moves(middle_chances, opinions, played)
    wins, draws, losses = opinions.outcomes.unbind(-1)
    columns = [
        *of_moves(log_chances_at(opinions, *RATINGS_OF_PLAYED), opinions, played),
        *of_moves(log_chances_at(opinions, *RATINGS_OF_ENGINES), opinions, engines),
        *-(chances * opinions.log_chances).sum(-1),
        *chances.amax(-1),
        (opinions.codes != NO_MOVE).sum(-1),
        (middle_chances > chance_of_played[:, None]).sum(-1),
        _disagreement(opinions, middle_chances),
        *(wins - losses),
        draws.mean(0),
    ]
    return torch.stack(columns, dim=1).cpu().numpy()


def view_of(games: pa.Table, maia: Maia) -> Array:
    """Return a row for each ply of some games. It is NaN where Maia does not read the ply."""
    replay = Replay.of(games)
    positions = Positions.of(replay)
    has_move = np.ones(len(positions.boards), bool)
    has_move[replay.last_positions] = False
    played = np.full(len(has_move), NO_MOVE)
    played[has_move] = replay.codes
    engines = np.full(len(has_move), NO_MOVE)
    engines[has_move] = engines_moves(games, replay)

    # The position at END_PLY is read only for its outcomes, which are those after the last move.
    is_read = (positions.plies_played >= FIRST_PLY) & (positions.plies_played <= END_PLY)
    read = np.flatnonzero(is_read)
    by_position = np.full((len(has_move), VIEW_WIDTH), np.nan, np.float16)
    for start in range(0, len(read), maia.batch_size):
        rows = read[start : start + maia.batch_size]
        opinions = maia.opinions(positions, rows)
        by_position[rows, : BEFORE.stop] = _view_before_moves(opinions, played[rows], engines[rows])

    by_position[:-1, AFTER] = by_position[1:, BEFORE] * _SIGNS_FOR_THE_OPPONENT
    by_position[~is_read | (positions.plies_played == END_PLY)] = np.nan
    return by_position[has_move]


def view_column(games: pa.Table, maia: Maia) -> pa.Array:
    """Return the VIEW_COLUMN of some games, which has each game's rows in one list."""
    offsets = offsets_of(games["plies"].to_numpy()) * VIEW_WIDTH
    return lists(pa.array(view_of(games, maia).ravel()), offsets)
