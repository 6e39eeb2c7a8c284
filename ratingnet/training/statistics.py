"""What training measures in advance: the priors, the opening book, and how to weigh the games."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games import POOLS
from plyscore.games.board.replay import Replay
from plyscore.games.columns import floats, mask_of
from plyscore.games.facts.moves import move_facts
from plyscore.games.jit import Array
from plyscore.games.pools import LOWEST_RATINGS, Population
from plyscore.ratingnet.beliefs import standardised
from plyscore.ratingnet.default.book import Book
from plyscore.ratingnet.default.context import controls
from plyscore.ratingnet.training.counts import (
    GameCounts,
    game_weights,
    has_clocks,
    has_view,
    is_analysed,
)
from plyscore.ratingnet.training.population import population_priors
from plyscore.ratingnet.training.priors import density, fit_priors
from plyscore.ratingnet.training.selection import ratings_of

_MASTERS_LEVEL = standardised(2200.0)
_GAMES_AT_ONCE = 5000

# A game is drawn more often if its source is small, or if it has what few games have.
_SOURCE_SIZE_EXPONENT = -0.08
_CLOCKED_WEIGHT = 1.3
_ANALYSED_WEIGHT = 1.3
_VIEWED_WEIGHT = 2
_LARGEST_IMPORTANCE_WEIGHT = 2

# A side's weight in the loss is a power of its own weight, over a power of its game's. The division
# partly makes up for the game being drawn less often.
_SIDE_EXPONENT = 0.6
_GAME_EXPONENT = 0.5


class _Sample(NamedTuple):
    """The columns of some games that priors are fitted to."""

    ratings: Array  # games x colours, standardised
    weights: Array
    control: Array

    def priors(self, rows: Array) -> Array:
        return fit_priors(self.ratings[rows], self.weights[rows], self.control[rows])


class ScalePriors(NamedTuple):
    """One scale's priors: those that the model scores with, and those of all its training games."""

    population: Array
    training: Array
    is_stated: bool  # If not, the reference games are a sample of the population.

    def importance_weights(self, ratings: Array) -> Array:
        """Return weights that move the training games halfway towards the population.

        They are the square roots of the density ratios, with a cap.
        """
        ratios = density(self.population, ratings) / density(self.training, ratings)
        return np.sqrt(ratios).clip(max=_LARGEST_IMPORTANCE_WEIGHT)


def _is_on_scale(games: pa.Table, scale: str) -> Array:
    return mask_of(pc.equal(games["rating_scale"], scale))


def _is_typical(games: pa.Table, references: Collection[str]) -> Array:
    """Return whether each game is from a reference source, or is on a scale that has none."""
    is_typical = mask_of(pc.is_in(games["source"], pa.array(references, pa.string()))).copy()
    for scale in POOLS:
        on_scale = _is_on_scale(games, scale)
        if not is_typical[on_scale].any():
            is_typical[on_scale] = True
    return is_typical


def _priors_of_scales(
    games: pa.Table, sample: _Sample, is_typical: Array, populations: Mapping[str, Population]
) -> dict[str, ScalePriors]:
    """Return the priors of each scale that has games."""
    scales = {}
    for scale in POOLS:
        on_scale = _is_on_scale(games, scale)
        if not on_scale.any():
            continue
        training = sample.priors(on_scale)
        population = population_priors(
            typical=sample.priors(on_scale & is_typical),
            of_the_pool=training,
            control=sample.control[on_scale],
            stated=populations.get(scale),
            lowest=LOWEST_RATINGS[scale],
        )
        scales[scale] = ScalePriors(population, training, is_stated=scale in populations)
    return scales


def _importance_weights(scales: Mapping[str, ScalePriors], games: pa.Table) -> Array:
    """Return each game's importance weight on its own scale, or 0 if that is not learned."""
    ratings = standardised(ratings_of(games))
    weights = np.zeros(len(games))
    for scale, priors in scales.items():
        on_scale = _is_on_scale(games, scale)
        weights[on_scale] = priors.importance_weights(ratings[on_scale])
    return weights


def _openings_and_numbers(games: pa.Table) -> tuple[Array, Array]:
    """Return every game's opening keys, and the numeric facts of a sample of plies."""
    step = 2 * (len(games) // _GAMES_AT_ONCE) + 1  # It is odd, so that both colours are sampled.
    opening_keys = []
    numbers = []
    for start in range(0, len(games), _GAMES_AT_ONCE):
        facts = move_facts(Replay.of(games.slice(start, _GAMES_AT_ONCE)))
        opening_keys.append(facts.opening_keys)
        numbers.append(facts.numbers[::step].copy())  # A view would keep every ply in memory.
    return np.concatenate(opening_keys), np.concatenate(numbers)


@dataclass(frozen=True)
class TrainingStatistics:
    """What training needs to know in advance, measured on a sample of the games."""

    counts: GameCounts
    is_reference: Array  # for each source
    scales: dict[str, ScalePriors]  # in the order of POOLS
    priors: Array  # for each subpopulation and time control
    book: Book
    number_means: Array  # of each numeric fact about a move
    number_sds: Array

    @classmethod
    def of(
        cls, games: pa.Table, references: Collection[str], populations: Mapping[str, Population]
    ) -> "TrainingStatistics":
        """Measure a sample of games.

        `references` are the sources that represent their pool. In a pool with none, all sources do.
        `populations` states who plays in some pools, in place of what their references show.
        """
        counts = GameCounts.of(games)
        source = counts.source_of(games)
        side_weights = counts.side_weights(games)
        ratings = standardised(ratings_of(games))
        sample = _Sample(ratings, game_weights(side_weights), controls(games)["control"])

        is_typical = _is_typical(games, references)
        is_reference = np.zeros(len(counts.source_games), bool)
        is_reference[source[is_typical]] = True
        scales = _priors_of_scales(games, sample, is_typical, populations)

        # A subpopulation's prior must describe its games as often as training draws them.
        as_drawn = sample._replace(weights=sample.weights * _importance_weights(scales, games))
        subpopulation = counts.subpopulation_of(games)
        priors = [as_drawn.priors(subpopulation == each) for each in range(counts.subpopulations)]

        # Neither a busy player nor a large source should decide which openings look popular.
        book_weights = side_weights.min(axis=1) / np.sqrt(counts.source_games[source])
        by_masters = ratings.mean(axis=1) >= _MASTERS_LEVEL
        opening_keys, numbers = _openings_and_numbers(games)
        return cls(
            counts=counts,
            is_reference=is_reference,
            scales=scales,
            priors=np.stack(priors),
            book=Book.of(opening_keys, book_weights, by_masters),
            number_means=numbers.mean(axis=0),
            number_sds=numbers.std(axis=0),
        )

    def labels(self, games: pa.Table) -> dict[str, Array]:
        """Return what a loss needs to know about each game."""
        of_sides = self.counts.side_weights(games)
        of_games = game_weights(of_sides)[:, None]
        return {
            "ratings": standardised(ratings_of(games)),
            "source": self.counts.source_of(games),
            "subpopulation": self.counts.subpopulation_of(games),
            "side_weights": of_sides**_SIDE_EXPONENT / of_games**_GAME_EXPONENT,
            "centipawn_by_date": floats(games["centipawn_by_date"]),
        }

    def sampling_weights(self, games: pa.Table) -> Array:
        """Return how often to draw each game.

        Small sources get more, and so do games with clocks, our own scores or Maia's view, and
        ratings that the training games lack. Busy players get less.
        """
        source_sizes = self.counts.source_games[self.counts.source_of(games)]
        weights = source_sizes**_SOURCE_SIZE_EXPONENT
        weights[has_clocks(games)] *= _CLOCKED_WEIGHT
        weights[is_analysed(games)] *= _ANALYSED_WEIGHT
        weights[has_view(games)] *= _VIEWED_WEIGHT
        weights *= game_weights(self.counts.side_weights(games))
        weights *= _importance_weights(self.scales, games)
        return weights
