"""Drawing the batches of one epoch of training."""

import math
from collections.abc import Iterator

import numpy as np

from plyscore.games.jit import Array
from plyscore.ratingnet.sequences import Batch, Sequences
from plyscore.ratingnet.training.recipes import Recipe

_BATCHES_SORTED_TOGETHER = 32  # A larger number saves padding, but makes batches less random.


def _systematic_sample(weights: Array, count: int, random: np.random.Generator) -> Array:
    """Draw `count` indices in proportion to their weights, in a random order.

    The draws are evenly spaced along the cumulative weights, so that no index is repeated more than
    its weight requires.
    """
    points = (np.arange(count) + random.random()) / count * weights.sum()
    indices = np.searchsorted(weights.cumsum(), points)
    indices = indices.clip(max=len(weights) - 1)  # Rounding can put a point past the last index.
    return random.permutation(indices)


def drawn_batches(
    examples: Sequences, sampling_weights: Array, recipe: Recipe, random: np.random.Generator
) -> Iterator[Batch]:
    """Yield one epoch of games, drawn by weight, in batches of games of similar length."""
    batches = math.ceil(len(sampling_weights) / recipe.batch_size)
    drawn = _systematic_sample(sampling_weights, batches * recipe.batch_size, random)

    sorted_together = recipe.batch_size * _BATCHES_SORTED_TOGETHER
    for start in range(0, len(drawn), sorted_together):
        games = drawn[start : start + sorted_together]
        shortest_first = games[np.argsort(examples.plies[games], kind="stable")]
        for of_a_batch in random.permutation(shortest_first.reshape(-1, recipe.batch_size)):
            most_plies = recipe.most_plies
            if recipe.trims:
                most_plies = min(most_plies, int(examples.plies[of_a_batch].min()))
            yield examples.batch(of_a_batch, most_plies)
