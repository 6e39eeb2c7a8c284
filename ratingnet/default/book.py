"""An opening book that records how popular each position is."""

from typing import NamedTuple

import numpy as np

from plyscore.games.jit import Array
from plyscore.ratingnet.facts.moves import BOOK_PLIES

BOOK_SIZE = 1 << 15
NAMED_POSITIONS = 1024  # this many of the commonest positions have labels of their own
BOOK_LABELS = NAMED_POSITIONS + 2
_LEAST_GAMES = 8  # with fewer, a training game would make its own opening look popular


class Book(NamedTuple):
    """BOOK_SIZE positions, sorted by key. Unused entries have the key 0."""

    keys: Array
    popularity: Array  # 0 to 127, on a logarithmic scale
    labels: Array  # 0 out of the book, 1 for an unnamed position

    @classmethod
    def of(cls, opening_keys: Array, weights: Array) -> "Book":
        """Build a book from each game's opening positions and weight."""
        keys, places, games = np.unique(opening_keys, return_inverse=True, return_counts=True)
        votes = np.bincount(places.ravel(), np.repeat(weights, BOOK_PLIES))
        votes[(keys == 0) | (games < _LEAST_GAMES)] = 0
        best = np.argsort(-votes, kind="stable")[: min(BOOK_SIZE, np.count_nonzero(votes))]
        columns = np.zeros((3, BOOK_SIZE), np.int64)
        columns[0, : len(best)] = keys[best]
        columns[1, : len(best)] = (127 + 10 * np.log(votes[best] / weights.sum())).clip(1)
        ranks = np.arange(len(best))
        columns[2, : len(best)] = np.where(ranks < NAMED_POSITIONS, ranks + 2, 1)
        keys, popularity, labels = columns[:, np.argsort(columns[0], kind="stable")]
        return cls(keys, popularity.astype(np.int8), labels.astype(np.int16))

    def look_up(self, opening_keys: Array, offsets: Array) -> tuple[Array, Array]:
        """Return the popularity and the label of each ply's position."""
        places = np.searchsorted(self.keys, opening_keys).clip(max=BOOK_SIZE - 1)
        found = (self.keys[places] == opening_keys) & (opening_keys != 0)
        plies = (offsets[:-1, None] + np.arange(BOOK_PLIES))[found]
        popularity, labels = np.zeros(offsets[-1], np.int8), np.zeros(offsets[-1], np.int16)
        popularity[plies], labels[plies] = (
            self.popularity[places[found]],
            self.labels[places[found]],
        )
        return popularity, labels
