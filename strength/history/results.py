"""Ratings from results alone: Elo by pawnbook's rules, and Glickman's Glicko-2."""

import math

from plyscore.games.jit import Array, kernel

_PROVISIONAL_GAMES, _ESTABLISHED_RATING, _WIDEST_GAP, _FLOOR = 15, 2100, 400, 100


@kernel
def next_elo(rating: float, games_before: int, opponent: float, points: float) -> float:
    """Return the Elo rating after one game, in which the player scored `points`."""
    gap = min(max(opponent - rating, -_WIDEST_GAP), _WIDEST_GAP)
    factor = 40 if games_before < _PROVISIONAL_GAMES else 20 if rating < _ESTABLISHED_RATING else 10
    change = math.floor(factor * (points - 1 / (1 + 10 ** (gap / 400))) + 0.5)
    return max(rating + change, _FLOOR)


@kernel
def write_elos(starts: Array, included: Array, opponents: Array, points: Array, out: Array) -> None:
    """Write the Elo rating after each game.

    `starts` has the starting rating at each player's first game, and NaN at the others.
    `included` is true where that rating already includes the game's result.
    """
    rating, games = 0.0, 0
    for game in range(len(out)):
        if not math.isnan(starts[game]):
            rating, games = starts[game], 0
        if not included[game]:
            rating = next_elo(rating, games, opponents[game], points[game])
        out[game] = rating
        games += 1


FIRST_RD, FIRST_VOLATILITY, TAU = 350.0, 0.06, 0.5
OPPONENT_RD = 60.0  # rating tags give no RD, and this is usual for an active account
_POINTS_PER_UNIT, _TOLERANCE = 173.7178, 1e-6


@kernel
def _volatility_equation(x: float, delta_squared: float, variance: float, before: float) -> float:
    power = math.exp(x)
    return (
        power * (delta_squared - variance - power) / (2 * (variance + power) ** 2)
        - (x - before) / TAU**2
    )


@kernel
def _next_volatility(volatility: float, delta_squared: float, variance: float) -> float:
    """Solve for the new volatility by the Illinois method. `variance` is phi squared plus v."""
    before = a = 2 * math.log(volatility)
    b = math.log(delta_squared - variance) if delta_squared > variance else a - TAU
    while (
        delta_squared <= variance and _volatility_equation(b, delta_squared, variance, before) < 0
    ):
        b -= TAU
    at_a = _volatility_equation(a, delta_squared, variance, before)
    at_b = _volatility_equation(b, delta_squared, variance, before)
    while abs(b - a) > _TOLERANCE:
        c = a + (a - b) * at_a / (at_b - at_a)
        at_c = _volatility_equation(c, delta_squared, variance, before)
        a, at_a = (b, at_b) if at_c * at_b <= 0 else (a, at_a / 2)
        b, at_b = c, at_c
    return math.exp(a / 2)


@kernel
def after_period(
    rating: float, rd: float, volatility: float, opponents: Array, rds: Array, points: Array
) -> tuple[float, float, float]:
    """Return the Glicko-2 rating, RD and volatility after the games of one rating period."""
    information = gain = 0.0
    for game in range(len(points)):
        weight = 1 / math.sqrt(1 + 3 * (rds[game] / _POINTS_PER_UNIT / math.pi) ** 2)
        expected = 1 / (1 + math.exp(weight * (opponents[game] - rating) / _POINTS_PER_UNIT))
        information += weight**2 * expected * (1 - expected)
        gain += weight * (points[game] - expected)
    variance = (rd / _POINTS_PER_UNIT) ** 2
    volatility = _next_volatility(volatility, (gain / information) ** 2, variance + 1 / information)
    variance = 1 / (1 / (variance + volatility**2) + information)
    return (
        rating + _POINTS_PER_UNIT * variance * gain,
        _POINTS_PER_UNIT * math.sqrt(variance),
        volatility,
    )


@kernel
def write_glickos(
    starts: Array, included: Array, opponents: Array, rds: Array, points: Array, out: Array
) -> None:
    """Write the Glicko-2 rating, RD and volatility after each game into a row of `out`.

    Each game is a rating period. `starts` and `included` are as for `write_elos`.
    """
    state = 0.0, 0.0, 0.0
    for game in range(len(out)):
        if not math.isnan(starts[game]):
            state = starts[game], FIRST_RD, FIRST_VOLATILITY
        now = slice(game, game + 1)
        state = after_period(state[0], state[1], state[2], opponents[now], rds[now], points[now])
        if included[game]:
            state = starts[game], state[1], state[2]  # the game still narrows the RD
        out[game, 0], out[game, 1], out[game, 2] = state
