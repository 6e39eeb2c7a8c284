"""Statistics of the training games: their sources, players, rating priors and openings."""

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
from plyscore.games.pools import LOWEST_RATINGS, Population, scale_numbers
from plyscore.ratingnet.beliefs import standardised
from plyscore.ratingnet.default.book import Book
from plyscore.ratingnet.default.context import controls
from plyscore.ratingnet.training.priors import density, fit_priors, population_priors
from plyscore.ratingnet.training.selection import player_keys, ratings_of

# A source's games with and without clocks or scores may come from different kinds of player.
SUBPOPULATIONS_PER_SOURCE = 4 * len(POOLS)
_LEAST_SOURCE_GAMES = 500  # smaller sources are merged into source 0
_USUAL_PLAYER_GAMES = 20
_MOST_HELD_OUT_GAMES = 200  # otherwise holding out one account could remove a whole source
_MASTER = standardised(np.array(2200))
_ANALYSED_WEIGHT = 1.3  # games with Stockfish's own scores are few


def _analysed(games: pa.Table) -> Array:
    return mask_of(games["engine_nodes"].is_valid())


@dataclass(frozen=True)
class GameCounts:
    """The number of games of each source, and of each player who has many."""

    sources: pa.Array
    source_games: Array
    busy_players: Array
    player_games: Array

    @classmethod
    def of(cls, games: pa.Table) -> "GameCounts":
        counts = games.group_by("source").aggregate([([], "count_all")]).sort_by("source")
        large = counts.filter(pc.field("count_all") >= _LEAST_SOURCE_GAMES)
        sizes = large["count_all"].to_numpy()
        players, played = np.unique(np.append(player_keys(games), 2**32), return_counts=True)
        busy = (played > _USUAL_PLAYER_GAMES) | (players == 2**32)  # a sentinel for searchsorted
        source_games = np.append(max(len(games) - sizes.sum(), _LEAST_SOURCE_GAMES), sizes)
        return cls(large["source"].combine_chunks(), source_games, players[busy], played[busy])

    def source_of(self, games: pa.Table) -> Array:
        return pc.index_in(games["source"], self.sources).fill_null(-1).to_numpy().astype(int) + 1

    def subpopulation_of(self, games: pa.Table) -> Array:
        """Return a number for each game's source, scale, and whether it has clocks and %eval."""
        clocked, scored = (mask_of(games[name].is_valid()) for name in ("clocks", "evals"))
        kind = 4 * scale_numbers(games["rating_scale"]) + 2 * clocked + (scored & ~_analysed(games))
        return SUBPOPULATIONS_PER_SOURCE * self.source_of(games) + kind

    def _games_of(self, keys: Array) -> Array:
        places = np.searchsorted(self.busy_players, keys)
        return np.where(self.busy_players[places] == keys, self.player_games[places], 1)

    def side_weights(self, games: pa.Table) -> Array:
        """Return each side's weight.

        It is lower for a player with many games, whose habits the network would otherwise memorise.
        """
        return (_USUAL_PLAYER_GAMES / self._games_of(player_keys(games))).clip(max=1)

    def held_out(self, games: pa.Table, share_of_players: float) -> Array:
        """Return whether each game has a player who is kept out of training."""
        keys = player_keys(games)
        chosen = (keys < share_of_players * 2**32) & (self._games_of(keys) <= _MOST_HELD_OUT_GAMES)
        return chosen[:, 0] | chosen[:, 1]


def _facts(games: pa.Table) -> tuple[Array, Array]:
    """Return every game's opening keys, and the numeric facts of a sample of plies."""
    keys, numbers, odd_step = [], [], len(games) // 5000 * 2 + 1
    for start in range(0, len(games), 5000):
        facts = move_facts(Replay.of(games.slice(start, 5000)))
        keys.append(facts.opening_keys)
        numbers.append(facts.numbers[::odd_step].copy())
    return np.concatenate(keys), np.concatenate(numbers)


def game_weights(side_weights: Array) -> Array:
    return side_weights.min(1) ** 0.2


class ScalePriors(NamedTuple):
    """One scale's priors: those that the model scores with, and those of all its training games."""

    population: Array
    training: Array
    is_stated: bool  # if not, the reference games are a sample of the population

    def balance(self, ratings: Array) -> Array:
        """Return weights that move the training games halfway towards the population."""
        return np.sqrt(density(self.population, ratings) / density(self.training, ratings)).clip(
            max=2
        )


def _balance(scales: Mapping[str, ScalePriors], games: pa.Table) -> Array:
    ratings, weights = standardised(ratings_of(games)), np.zeros(len(games))
    for name, priors in scales.items():
        rows = mask_of(pc.equal(games["rating_scale"], name))
        weights[rows] = priors.balance(ratings[rows])
    return weights


@dataclass(frozen=True)
class TrainingStatistics:
    """What training needs to know in advance, measured on a sample of the games."""

    counts: GameCounts
    is_reference: Array  # for each source
    scales: dict[str, ScalePriors]  # in the order of POOLS
    priors: Array  # for each subpopulation and time control
    book: Book
    number_means: Array
    number_sds: Array

    @classmethod
    def of(
        cls, games: pa.Table, references: Collection[str], populations: Mapping[str, Population]
    ) -> "TrainingStatistics":
        """Measure a sample of games.

        `references` are the sources that represent their pool. In a pool with none, all sources do.
        """
        counts = GameCounts.of(games)
        source, subpopulation = counts.source_of(games), counts.subpopulation_of(games)
        ratings, control = standardised(ratings_of(games)), controls(games)["control"]
        weights = game_weights(side_weights := counts.side_weights(games))

        def priors_of(rows: Array, factors: Array | float = 1) -> Array:
            return fit_priors(ratings[rows], (weights * factors)[rows], control[rows])

        referred = mask_of(pc.is_in(games["source"], pa.array(references, pa.string())))
        scales, is_reference = {}, np.zeros(len(counts.source_games), bool)
        for name in POOLS:
            if (rows := mask_of(pc.equal(games["rating_scale"], name))).any():
                typical = rows & referred if (rows & referred).any() else rows
                is_reference[source[typical]], training = True, priors_of(rows)
                population = population_priors(
                    priors_of(typical),
                    training,
                    control[rows],
                    populations.get(name),
                    LOWEST_RATINGS[name],
                )
                scales[name] = ScalePriors(population, training, name in populations)
        balance, subpopulations = (
            _balance(scales, games),
            SUBPOPULATIONS_PER_SOURCE * len(is_reference),
        )
        priors = np.stack([priors_of(subpopulation == n, balance) for n in range(subpopulations)])

        opening_keys, numbers = _facts(games)
        votes = side_weights.min(1) / np.sqrt(counts.source_games[source])
        book = Book.of(opening_keys, votes, ratings.mean(1) >= _MASTER)
        return cls(counts, is_reference, scales, priors, book, numbers.mean(0), numbers.std(0))

    def labels(self, games: pa.Table) -> dict[str, Array]:
        """Return what a loss needs to know about each game."""
        side_weights = self.counts.side_weights(games)
        return {
            "ratings": standardised(ratings_of(games)),
            "source": self.counts.source_of(games),
            "subpopulation": self.counts.subpopulation_of(games),
            "side_weights": side_weights**0.6 / game_weights(side_weights)[:, None] ** 0.5,
            "centipawn_by_date": floats(games["centipawn_by_date"]),
        }

    def sampling_weights(self, games: pa.Table) -> Array:
        """Return how often to draw each game.

        Small sources, games with clocks and ratings that the training games lack get more. Busy
        players get less.
        """
        weights = self.counts.source_games[self.counts.source_of(games)] ** -0.08
        weights *= np.where(mask_of(games["clocks"].is_valid()), 1.3, 1)
        weights *= np.where(_analysed(games), _ANALYSED_WEIGHT, 1)
        return (
            weights * game_weights(self.counts.side_weights(games)) * _balance(self.scales, games)
        )
