"""How many training games each source and each player has, and what follows from that."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games import POOLS
from plyscore.games.columns import mask_of
from plyscore.games.jit import Array
from plyscore.games.people import name_keys
from plyscore.games.pools import scale_numbers
from plyscore.games.schema import COLOURS
from plyscore.ratingnet.maia.stored import VIEW_COLUMN

KEY_RANGE = 2**32  # Every key from `name_keys` is below this.

# A source's games with and without clocks, %eval or Maia's view may come from different kinds of
# player. So each combination, on each scale, is a subpopulation with a prior of its own.
_SUBPOPULATIONS_PER_SCALE = 8
_SUBPOPULATIONS_PER_SOURCE = _SUBPOPULATIONS_PER_SCALE * len(POOLS)

_LEAST_SOURCE_GAMES = 500  # Smaller sources are merged into source 0.
_USUAL_PLAYER_GAMES = 20  # A player with more is busy.
_MOST_HELD_OUT_GAMES = 200  # Otherwise, holding out one account could remove a whole source.
_GAME_WEIGHT_EXPONENT = 0.2


def has_clocks(games: pa.Table) -> Array:
    """Return whether each game has clocks."""
    return mask_of(games["clocks"].is_valid())


def is_analysed(games: pa.Table) -> Array:
    """Return whether each game's scores are from our own Stockfish, and not from %eval."""
    return mask_of(games["engine_nodes"].is_valid())


def has_view(games: pa.Table) -> Array:
    """Return whether each game has Maia's view."""
    if VIEW_COLUMN not in games.column_names:
        return np.zeros(len(games), bool)
    return mask_of(games[VIEW_COLUMN].is_valid())


def _player_keys(games: pa.Table) -> Array:
    """Return a key for each side's player, as games x colours. A nameless side gets its own."""
    keys = []
    for colour in COLOURS:
        stand_ins = pc.binary_join_element_wise(games["game_id"], colour, ":")
        names = pc.coalesce(pc.utf8_lower(games[colour]), stand_ins)
        keys.append(name_keys(names))
    return np.stack(keys, axis=1)


def game_weights(side_weights: Array) -> Array:
    """Return each game's weight, which is a little lower if either of its players is busy."""
    return side_weights.min(axis=1) ** _GAME_WEIGHT_EXPONENT


@dataclass(frozen=True)
class GameCounts:
    """The number of games of each source, and of each busy player."""

    sources: pa.Array  # the names of sources 1, 2, 3...
    source_games: Array  # for sources 0, 1, 2...
    busy_players: Array  # their keys, sorted
    player_games: Array

    @classmethod
    def of(cls, games: pa.Table) -> "GameCounts":
        """Count a sample of the training games."""
        by_source = games.group_by("source").aggregate([([], "count_all")]).sort_by("source")
        large = by_source.filter(pc.field("count_all") >= _LEAST_SOURCE_GAMES)
        large_sizes = large["count_all"].to_numpy()
        merged_size = max(len(games) - large_sizes.sum(), _LEAST_SOURCE_GAMES)

        players, player_games = np.unique(_player_keys(games), return_counts=True)
        is_busy = player_games > _USUAL_PLAYER_GAMES
        return cls(
            sources=large["source"].combine_chunks(),
            source_games=np.append(merged_size, large_sizes),
            busy_players=players[is_busy],
            player_games=player_games[is_busy],
        )

    @property
    def subpopulations(self) -> int:
        """The number of subpopulations, including those with no games."""
        return _SUBPOPULATIONS_PER_SOURCE * len(self.source_games)

    def source_of(self, games: pa.Table) -> Array:
        """Return the number of each game's source."""
        places = pc.index_in(games["source"], self.sources)
        return pc.add(places, 1).fill_null(0).to_numpy().astype(int)

    def subpopulation_of(self, games: pa.Table) -> Array:
        """Return a number for each game's source and scale, and the inputs that it has."""
        has_embedded_scores = mask_of(games["evals"].is_valid()) & ~is_analysed(games)
        return (
            _SUBPOPULATIONS_PER_SOURCE * self.source_of(games)
            + _SUBPOPULATIONS_PER_SCALE * scale_numbers(games["rating_scale"])
            + 4 * has_view(games)
            + 2 * has_clocks(games)
            + has_embedded_scores
        )

    def side_weights(self, games: pa.Table) -> Array:
        """Return each side's weight, as games x colours.

        It is lower for a busy player, whose habits the network would otherwise memorise.
        """
        player_games = self._games_of(_player_keys(games))
        return (_USUAL_PLAYER_GAMES / player_games).clip(max=1)

    def held_out(self, games: pa.Table, share_of_players: float) -> Array:
        """Return whether each game has a player who is kept out of training."""
        keys = _player_keys(games)
        is_drawn = keys < share_of_players * KEY_RANGE
        can_be_spared = self._games_of(keys) <= _MOST_HELD_OUT_GAMES
        white, black = (is_drawn & can_be_spared).T
        return white | black

    def _games_of(self, keys: Array) -> Array:
        """Return each player's number of games, or 1 for a player who is not busy."""
        is_busy = np.isin(keys, self.busy_players)
        games = np.ones(keys.shape, int)
        games[is_busy] = self.player_games[np.searchsorted(self.busy_players, keys[is_busy])]
        return games
