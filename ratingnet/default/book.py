"""An opening book that records how popular each position is with amateurs and with masters.

A game's opening keys are the hashes of its first BOOK_PLIES positions, with 0 past its end.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import mask_of
from plyscore.games.facts.moves import BOOK_PLIES
from plyscore.games.jit import Array

BOOK_SIZE = 1 << 16

# The commonest positions have labels of their own, and the book's others share one. A position
# that is out of the book has the label 0.
UNNAMED = 1
_FIRST_NAMED = 2
_NAMED_POSITIONS = 1024
BOOK_LABELS = _FIRST_NAMED + _NAMED_POSITIONS

_NO_POSITION = 0
_LEAST_GAMES = 8  # With fewer, a training game would make its own opening look popular.
_VOTES_OF_AMATEURS_AND_MASTERS = [3, 1]  # in the choice of the book's positions
_MOST_POPULAR = 127  # for a position that every game reaches
_POPULARITY_PER_LOG_SHARE = 10


def _shares(position_of_ply: Array, game_weights: Array, positions: int) -> Array:
    """Return the weighted share of the games that reach each position, or 0 if few do."""
    ply_weights = np.repeat(game_weights, BOOK_PLIES)
    games = np.bincount(position_of_ply, weights=ply_weights > 0, minlength=positions)
    weights = np.bincount(position_of_ply, weights=ply_weights, minlength=positions)
    total_weight = game_weights.sum() or 1
    return np.where(games >= _LEAST_GAMES, weights / total_weight, 0.0)


def _popularity(shares: Array) -> Array:
    """Return shares on a logarithmic scale from 1 to 127. A share of 0 gives 0."""
    with np.errstate(divide="ignore"):
        popularity = _MOST_POPULAR + _POPULARITY_PER_LOG_SHARE * np.log(shares)
    return np.where(shares > 0, popularity.clip(min=1), 0).astype(np.int8)


def _with_unused_entries(column: Array) -> Array:
    unused = np.zeros((BOOK_SIZE - len(column), *column.shape[1:]), column.dtype)
    return np.concatenate([column, unused])


class Book(NamedTuple):
    """BOOK_SIZE positions, sorted by key. Unused entries are all 0."""

    keys: Array
    popularity: Array  # positions x 2: with amateurs, and with masters
    labels: Array

    @classmethod
    def of(cls, opening_keys: Array, weights: Array, by_masters: Array) -> "Book":
        """Build a book from each game's opening keys and weight, and whether masters played it."""
        keys, position_of_ply = np.unique(opening_keys.ravel(), return_inverse=True)
        of_amateurs = _shares(position_of_ply, np.where(by_masters, 0, weights), len(keys))
        of_masters = _shares(position_of_ply, np.where(by_masters, weights, 0), len(keys))
        shares = np.stack([of_amateurs, of_masters], axis=1)
        shares[keys == _NO_POSITION] = 0

        votes = shares @ _VOTES_OF_AMATEURS_AND_MASTERS
        size = min(BOOK_SIZE, int(np.count_nonzero(votes)))
        chosen = np.argsort(-votes, kind="stable")[:size]
        ranks = np.arange(size)
        labels = np.where(ranks < _NAMED_POSITIONS, _FIRST_NAMED + ranks, UNNAMED)
        return cls.padded(keys[chosen], _popularity(shares[chosen]), labels.astype(np.int16))

    @classmethod
    def padded(cls, keys: Array, popularity: Array, labels: Array) -> "Book":
        """Return a book of up to BOOK_SIZE entries, which may be in any order."""
        keys, popularity, labels = map(_with_unused_entries, (keys, popularity, labels))
        order = np.argsort(keys, kind="stable")
        return cls(keys[order], popularity[order], labels[order])

    def look_up(self, opening_keys: Array, offsets: Array) -> tuple[Array, Array]:
        """Return the popularity and the label of the position after every ply of some games.

        `offsets` says where each game starts among the plies. Out of the book, both are 0.
        """
        entries = pc.index_in(opening_keys.ravel(), pa.array(self.keys))
        is_found = mask_of(entries.is_valid()) & (opening_keys.ravel() != _NO_POSITION)
        opening_plies = offsets[:-1, None] + np.arange(BOOK_PLIES)
        found_plies = opening_plies.ravel()[is_found]
        found_entries = entries.filter(is_found).to_numpy()

        all_plies = offsets[-1]
        popularity = np.zeros((all_plies, 2), np.int8)
        popularity[found_plies] = self.popularity[found_entries]
        labels = np.zeros(all_plies, np.int16)
        labels[found_plies] = self.labels[found_entries]
        return popularity, labels
