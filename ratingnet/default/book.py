"""An opening book that records how popular each position is with amateurs and with masters."""

from typing import NamedTuple

import numpy as np

from plyscore.games.facts.moves import BOOK_PLIES
from plyscore.games.jit import Array

BOOK_SIZE = 1 << 16
NAMED_POSITIONS = 1024  # this many of the commonest positions have labels of their own
UNNAMED, BOOK_LABELS = 1, NAMED_POSITIONS + 2
_LEAST_GAMES = 8  # with fewer, a training game would make its own opening look popular


def _shares(places: Array, weights: Array, positions: int) -> Array:
    """Return the weighted share of the games that reach each position."""
    of_ply = np.repeat(weights, BOOK_PLIES)
    is_common = np.bincount(places, of_ply > 0, positions) >= _LEAST_GAMES
    return is_common * np.bincount(places, of_ply, positions) / (weights.sum() or 1)


class Book(NamedTuple):
    """BOOK_SIZE positions, sorted by key. Unused entries have the key 0."""

    keys: Array
    popularity: Array  # with amateurs and with masters: 0 to 127, on a logarithmic scale
    labels: Array  # 0 out of the book

    @classmethod
    def of(cls, opening_keys: Array, weights: Array, by_masters: Array) -> "Book":
        """Build a book from each game's opening positions and weight."""
        keys, places = np.unique(opening_keys.ravel(), return_inverse=True)
        groups = weights * ~by_masters, weights * by_masters
        shares = np.stack([_shares(places, each, len(keys)) * (keys != 0) for each in groups], 1)
        votes = shares @ [3, 1]
        best = np.argsort(-votes, kind="stable")[: min(BOOK_SIZE, np.count_nonzero(votes))]
        with np.errstate(divide="ignore"):
            popularity = (127 + 10 * np.log(shares[best])).clip(1) * (shares[best] > 0)
        ranks = np.arange(len(best))
        labels = np.where(ranks < NAMED_POSITIONS, ranks + 2, UNNAMED)
        return cls.padded(keys[best], popularity.astype(np.int8), labels.astype(np.int16))

    @classmethod
    def padded(cls, *columns: Array) -> "Book":
        """Return a book from columns of any length and order."""
        unused = (np.zeros((BOOK_SIZE - len(c), *c.shape[1:]), c.dtype) for c in columns)
        whole = list(map(np.concatenate, zip(columns, unused, strict=True)))
        order = np.argsort(whole[0], kind="stable")
        return cls(*(column[order] for column in whole))

    def look_up(self, opening_keys: Array, offsets: Array) -> tuple[Array, Array]:
        """Return the popularity and the label of each ply's position."""
        places = np.searchsorted(self.keys, opening_keys).clip(max=BOOK_SIZE - 1)
        found = (self.keys[places] == opening_keys) & (opening_keys != 0)
        plies, entries = (offsets[:-1, None] + np.arange(BOOK_PLIES))[found], places[found]
        popularity, labels = np.zeros((offsets[-1], 2), np.int8), np.zeros(offsets[-1], np.int16)
        popularity[plies], labels[plies] = self.popularity[entries], self.labels[entries]
        return popularity, labels
