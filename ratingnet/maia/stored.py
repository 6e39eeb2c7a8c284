"""The layout of Maia's view of each move, and the column of a table that holds it."""

import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import mask_of
from plyscore.games.jit import Array

# Each ply has a row of these numbers. Stored weights depend on their order.
PLAYED = slice(0, 5)  # the log chance of the move played, at each of RATINGS_OF_PLAYED
ENGINES = slice(5, 8)  # that of the engine's move, at each of RATINGS_OF_ENGINES
ENTROPIES = slice(8, 10)  # of each network's chances
LIKELIEST = slice(10, 12)  # the highest chance that each network gives to a move
LEGAL_MOVES = 12
LIKELIER_MOVES = 13  # how many moves were likelier than the one played, at the middle rating
DISAGREEMENT = 14  # the sd of the log ratio of the two networks' chances
BEFORE = slice(15, 18)  # each network's chance of a win minus a loss, then the chance of a draw
AFTER = slice(18, 21)  # the same after the move, still for its mover
VIEW_WIDTH = 21
VIEW_VERSION = 1  # Raise it with any change to the rows, so that cached views are made again.

VIEW_COLUMN = "maia_view"
RATINGS_OF_PLAYED = (500, 1100, 1500, 1900, 2500)
RATINGS_OF_ENGINES = (1100, 1900, 2500)


def stored_view(games: pa.Table) -> Array:
    """Return a row for each ply from the VIEW_COLUMN. It is NaN for a game that has no view."""
    plies = games["plies"].to_numpy()
    has_view = np.repeat(mask_of(games[VIEW_COLUMN].is_valid()), plies)
    view = np.full((len(has_view), VIEW_WIDTH), np.nan, np.float16)
    view[has_view] = pc.list_flatten(games[VIEW_COLUMN]).to_numpy().reshape(-1, VIEW_WIDTH)
    return view


def view_keys(games: pa.Table) -> pa.Array:
    """Return a key for each game, from all that its view depends on."""
    played = pc.binary_join(games["moves"], " ")
    engines = pc.binary_join(games["best_moves"], " ").fill_null("")
    texts = pc.binary_join_element_wise(played, engines, "/").cast(pa.binary()).to_pylist()
    keys = [hashlib.blake2b(text, digest_size=16).digest() for text in texts]
    return pa.array(keys, pa.binary())
