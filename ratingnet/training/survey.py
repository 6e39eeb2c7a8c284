"""What a sample of the training games says about their sources, players and openings."""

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

# A source's games with and without clocks or scores may be different crowds.
CROWDS_PER_SOURCE = 4
_LEAST_SOURCE_GAMES = 500  # smaller sources are pooled as source 0
_USUAL_PLAYER_GAMES = 20
_MOST_HELD_OUT_GAMES = 200  # or one account could take a whole source with it
_GAMES_OF_DOUBT = 40  # a crowd this size is halfway between its own figures and the wider ones
_LEAST_SD = 0.08


def _moments(values: Array, weights: Array, places: Array, wider: Array) -> Array:
    sums = np.stack([np.bincount(places, weights * row, len(wider)) for row in values.T], 1)
    games = np.bincount(places, weights, len(wider))[:, None]
    return (sums + _GAMES_OF_DOUBT * wider) / (games + _GAMES_OF_DOUBT)


def _priors(ratings: Array, control: Array, weights: Array) -> Array:
    """For each time control, in the columns that `ratingnet.beliefs` names."""
    level, lead = ratings.mean(1), (ratings[:, 0] - ratings[:, 1]) / 2
    values = np.stack([level, level**2, lead**2], 1)
    overall = _moments(values, weights, control * 0, np.array([[0, 1, 0.04]]))
    by_class = _moments(values, weights, CLASS_OF_CONTROL[control], overall.repeat(CONTROLS, 0))
    by_control = _moments(values, weights, control, by_class[CLASS_OF_CONTROL])
    by_control[UNKNOWN_CONTROL] = overall
    mean, square, lead_square = by_control.T
    return np.stack([mean, *np.sqrt([square - mean**2, lead_square]).clip(_LEAST_SD)], 1)


@dataclass(frozen=True)
class Census:
    """How many games each source and each busy player has."""

    sources: pa.Array
    source_games: Array
    busy_players: Array
    player_games: Array

    @classmethod
    def of(cls, games: pa.Table) -> "Census":
        counts = games.group_by("source").aggregate([([], "count_all")]).sort_by("source")
        large = counts.filter(pc.field("count_all") >= _LEAST_SOURCE_GAMES)
        sizes = large["count_all"].to_numpy()
        players, played = np.unique(np.append(player_keys(games), 2**32), return_counts=True)
        busy = (played > _USUAL_PLAYER_GAMES) | (players == 2**32)  # that one ends every search
        source_games = np.append(max(len(games) - sizes.sum(), _LEAST_SOURCE_GAMES), sizes)
        return cls(large["source"].combine_chunks(), source_games, players[busy], played[busy])

    def source_of(self, games: pa.Table) -> Array:
        return pc.index_in(games["source"], self.sources).fill_null(-1).to_numpy().astype(int) + 1

    def crowd_of(self, games: pa.Table) -> Array:
        clocked, scored = (mask_of(games[name].is_valid()) for name in ("clocks", "evals"))
        return CROWDS_PER_SOURCE * self.source_of(games) + 2 * clocked + scored

    def _games_of(self, keys: Array) -> Array:
        places = np.searchsorted(self.busy_players, keys)
        return np.where(self.busy_players[places] == keys, self.player_games[places], 1)

    def side_weights(self, games: pa.Table) -> Array:
        """Less for a busy player, whose habits the network would otherwise learn by heart."""
        return (_USUAL_PLAYER_GAMES / self._games_of(player_keys(games))).clip(max=1)

    def held_out(self, games: pa.Table, share_of_players: float) -> Array:
        """The games of players who are never trained on."""
        keys = player_keys(games)
        chosen = (keys < share_of_players * 2**32) & (self._games_of(keys) <= _MOST_HELD_OUT_GAMES)
        return chosen[:, 0] | chosen[:, 1]


def _facts(games: pa.Table) -> tuple[Array, Array]:
    """Every game's opening, and the numbers of some plies."""
    keys, numbers, odd_step = [], [], len(games) // 5000 * 2 + 1
    for start in range(0, len(games), 5000):
        facts = move_facts(Replay.of(games.slice(start, 5000)))
        keys.append(facts.opening_keys)
        numbers.append(facts.numbers[::odd_step].copy())
    return np.concatenate(keys), np.concatenate(numbers)


def game_weights(side_weights: Array) -> Array:
    return side_weights.min(1) ** 0.2


@dataclass(frozen=True)
class Survey:
    census: Census
    is_reference: Array  # for each source
    priors: Array  # crowds x controls x 3
    population: Array  # the reference sources' prior
    book: Book
    number_means: Array
    number_sds: Array

    @classmethod
    def of(cls, games: pa.Table, references: Collection[str]) -> "Survey":
        """`references` are the sources that stand for the population. With none, all do."""
        census = Census.of(games)
        source, crowd = census.source_of(games), census.crowd_of(games)
        referred = mask_of(pc.is_in(games["source"], pa.array(references, pa.string())))
        is_reference = np.bincount(source, referred, len(census.source_games)) > 0
        is_reference |= not referred.any()

        ratings, control = standardised(ratings_of(games)), controls(games)["control"]
        weights = game_weights(side_weights := census.side_weights(games))
        crowds = [crowd == number for number in range(CROWDS_PER_SOURCE * len(is_reference))]
        priors = np.stack([_priors(ratings[rows], control[rows], weights[rows]) for rows in crowds])
        population = _priors(ratings, control, weights * is_reference[source])

        opening_keys, numbers = _facts(games)
        book = Book.of(opening_keys, side_weights.min(1) / np.sqrt(census.source_games[source]))
        return cls(census, is_reference, priors, population, book, numbers.mean(0), numbers.std(0))

    def labels(self, games: pa.Table) -> dict[str, Array]:
        """What a loss needs to know about each game."""
        side_weights = self.census.side_weights(games)
        return {
            "ratings": standardised(ratings_of(games)),
            "source": self.census.source_of(games),
            "crowd": self.census.crowd_of(games),
            "side_weights": side_weights,
            "weight": game_weights(side_weights),
        }

    def chances(self, games: pa.Table) -> Array:
        """How often to draw each game: more for small sources, and for games with clocks."""
        sizes = self.census.source_games[self.census.source_of(games)]
        return sizes**-0.15 * np.where(mask_of(games["clocks"].is_valid()), 2, 1)
