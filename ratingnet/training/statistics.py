"""Statistics of the training games: their sources, players, rating priors and openings."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.replay import Replay
from plyscore.games.columns import mask_of
from plyscore.games.jit import Array
from plyscore.ratingnet.beliefs import standardised
from plyscore.ratingnet.default.book import Book
from plyscore.ratingnet.default.context import CLASS_OF_CONTROL, CONTROLS, UNKNOWN_CONTROL, controls
from plyscore.ratingnet.facts.moves import move_facts
from plyscore.ratingnet.training.selection import player_keys, ratings_of

# A source's games with and without clocks or scores may come from different kinds of player.
SUBPOPULATIONS_PER_SOURCE = 4
_LEAST_SOURCE_GAMES = 500  # smaller sources are merged into source 0
_USUAL_PLAYER_GAMES = 20
_MOST_HELD_OUT_GAMES = 200  # otherwise holding out one account could remove a whole source
_PRIOR_GAMES = 40  # a group's figures are shrunk towards the wider ones by this weight
_LEAST_SD = 0.08


def _moments(values: Array, weights: Array, places: Array, wider: Array) -> Array:
    sums = np.stack([np.bincount(places, weights * row, len(wider)) for row in values.T], 1)
    games = np.bincount(places, weights, len(wider))[:, None]
    return (sums + _PRIOR_GAMES * wider) / (games + _PRIOR_GAMES)


def _priors(ratings: Array, control: Array, weights: Array) -> Array:
    """Return a prior for each time control, in the columns that `ratingnet.beliefs` names."""
    level, lead = ratings.mean(1), (ratings[:, 0] - ratings[:, 1]) / 2
    values = np.stack([level, level**2, lead**2], 1)
    overall = _moments(values, weights, control * 0, np.array([[0, 1, 0.04]]))
    by_class = _moments(values, weights, CLASS_OF_CONTROL[control], overall.repeat(CONTROLS, 0))
    by_control = _moments(values, weights, control, by_class[CLASS_OF_CONTROL])
    by_control[UNKNOWN_CONTROL] = overall
    mean, square, lead_square = by_control.T
    return np.stack([mean, *np.sqrt([square - mean**2, lead_square]).clip(_LEAST_SD)], 1)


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
        """Return a number for each game's source and whether it has clocks and scores."""
        clocked, scored = (mask_of(games[name].is_valid()) for name in ("clocks", "evals"))
        return SUBPOPULATIONS_PER_SOURCE * self.source_of(games) + 2 * clocked + scored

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


@dataclass(frozen=True)
class TrainingStatistics:
    """What training needs to know in advance, measured on a sample of the games."""

    counts: GameCounts
    is_reference: Array  # for each source
    priors: Array  # subpopulations x controls x 3
    population: Array  # the reference sources' prior
    book: Book
    number_means: Array
    number_sds: Array

    @classmethod
    def of(cls, games: pa.Table, references: Collection[str]) -> "TrainingStatistics":
        """Measure a sample of games.

        `references` are the sources that represent the population. If there are none, all sources
        do.
        """
        counts = GameCounts.of(games)
        source, subpopulation = counts.source_of(games), counts.subpopulation_of(games)
        referred = mask_of(pc.is_in(games["source"], pa.array(references, pa.string())))
        is_reference = np.bincount(source, referred, len(counts.source_games)) > 0
        is_reference |= not referred.any()

        ratings, control = standardised(ratings_of(games)), controls(games)["control"]
        weights = game_weights(side_weights := counts.side_weights(games))
        subpopulations = [
            subpopulation == number
            for number in range(SUBPOPULATIONS_PER_SOURCE * len(is_reference))
        ]
        priors = np.stack(
            [_priors(ratings[rows], control[rows], weights[rows]) for rows in subpopulations]
        )
        population = _priors(ratings, control, weights * is_reference[source])

        opening_keys, numbers = _facts(games)
        book = Book.of(opening_keys, side_weights.min(1) / np.sqrt(counts.source_games[source]))
        return cls(counts, is_reference, priors, population, book, numbers.mean(0), numbers.std(0))

    def labels(self, games: pa.Table) -> dict[str, Array]:
        """Return what a loss needs to know about each game."""
        side_weights = self.counts.side_weights(games)
        return {
            "ratings": standardised(ratings_of(games)),
            "source": self.counts.source_of(games),
            "subpopulation": self.counts.subpopulation_of(games),
            "side_weights": side_weights,
            "weight": game_weights(side_weights),
        }

    def sampling_weights(self, games: pa.Table) -> Array:
        """Return how often to draw each game. Small sources and games with clocks get more."""
        sizes = self.counts.source_games[self.counts.source_of(games)]
        return sizes**-0.15 * np.where(mask_of(games["clocks"].is_valid()), 2, 1)
