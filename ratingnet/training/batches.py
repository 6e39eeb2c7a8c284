"""Drawing training batches from a stream of tables."""

import math
from collections.abc import Iterator

import numpy as np

from games.jit import Array
from ratingnet.sequences import Batch, Sequences
from ratingnet.training.recipes import Recipe

_BATCHES_SORTED_TOGETHER = 12  # more wastes less on padding, and makes batches less alike


def drawn_batches(
    examples: Sequences, chances: Array, recipe: Recipe, random: np.random.Generator
) -> Iterator[Batch]:
    """As many games as there are examples, drawn by `chances`, in batches of like length."""
    count = math.ceil(len(chances) / recipe.batch_size) * recipe.batch_size
    # Evenly spaced draws, so that no game comes up more often than it must.
    points = (np.arange(count) + random.random()) / count * chances.sum()
    drawn = random.permutation(np.searchsorted(chances.cumsum(), points).clip(max=len(chances) - 1))
    span = recipe.batch_size * _BATCHES_SORTED_TOGETHER
    for games in np.split(drawn, range(span, count, span)):
        by_length = games[np.argsort(examples.plies[games], kind="stable")]
        for chosen in random.permutation(by_length.reshape(-1, recipe.batch_size)):
            yield examples.batch(chosen, recipe.most_plies)
