"""How many players of the mover's level would have found each move that was missed."""

import numpy as np
import pyarrow as pa
import torch

from plyscore.games import LICHESS
from plyscore.games.board.replay import Replay, has_flag, move_codes
from plyscore.jobs.views.annotations import Annotations, Finders, Game
from plyscore.jobs.views.moves import plies_of
from plyscore.ratingnet.maia.files import RATINGS, MaiaFiles
from plyscore.ratingnet.maia.network import Maia
from plyscore.ratingnet.maia.positions import Positions
from plyscore.ratingnet.maia.view import log_chances_at, of_moves

_USUAL_RATING = 1500
_SOURCE = (
    "How many would find a move is predicted by Maia, which knows Lichess players from 1100 to "
    "1900 and does not see the clock."
)


def _level(game: Game, colour: str) -> int:
    """Return the nearest hundred to a side's rating, within the range that Maia knows.

    Maia's ratings are Lichess's. Another pool's stands in for one, and the text names the level.
    """
    tag = game[f"{colour}_elo"]
    estimate = game[f"{colour}_rating"]
    is_on_lichess = game["pool"] == LICHESS
    rating = (tag or estimate) if is_on_lichess else (estimate or tag)
    lowest, highest = RATINGS
    return int(np.clip(round(rating or _USUAL_RATING, -2), lowest, highest))


def with_finders(annotations: Annotations, row: pa.Table, files: MaiaFiles) -> Annotations:
    """Add the finders of the engine's move at each mistake. `row` is a table of the one game."""
    if has_flag(row, "chess960").any():  # Maia knows only the usual way of castling.
        return annotations
    (game,) = row.to_pylist()
    maia = Maia(files, torch.device("cpu"))
    positions = Positions.of(Replay.of(row))
    finders = {}
    for at, ply in enumerate(plies_of(game, annotations)):
        line = annotations.lines[at]
        if not (ply.mistake and ply.best and line):
            continue
        rating = _level(game, ply.mover)
        opinions = maia.opinions(positions, rows=np.array([at]))
        missed = move_codes(pa.array([line.move]))
        share = of_moves(log_chances_at(opinions, rating), opinions, missed).exp().item()
        finders[at] = Finders(share, rating)
    if not finders:
        return annotations
    return annotations._replace(finders=finders, source=f"{annotations.source} {_SOURCE}")
