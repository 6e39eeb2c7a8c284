"""Game Elo, by pawnbook's rules."""

import math

from games.jit import Array, kernel

_PROVISIONAL_GAMES, _ESTABLISHED_RATING, _WIDEST_GAP, _FLOOR = 15, 2100, 400, 100


@kernel
def next_elo(rating: float, games_before: int, opponent: float, points: float) -> float:
    gap = min(max(opponent - rating, -_WIDEST_GAP), _WIDEST_GAP)
    factor = 40 if games_before < _PROVISIONAL_GAMES else 20 if rating < _ESTABLISHED_RATING else 10
    change = math.floor(factor * (points - 1 / (1 + 10 ** (gap / 400))) + 0.5)
    return max(rating + change, _FLOOR)


@kernel
def write_elos(starts: Array, opponents: Array, points: Array, out: Array) -> None:
    """`starts` has the starting rating at each player's first game, and NaN at the others."""
    rating, games = 0.0, 0
    for game in range(len(out)):
        if not math.isnan(starts[game]):
            rating, games = starts[game], 0
        out[game] = rating = next_elo(rating, games, opponents[game], points[game])
        games += 1
