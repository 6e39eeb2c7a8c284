"""Ratings from results alone: Elo by pawnbook's rules, and Glickman's Glicko-2.

The names of Glicko-2's steps are those of Glickman's "Example of the Glicko-2 system".
"""

import math

from plyscore.games.jit import Array, kernel

_PROVISIONAL_GAMES = 15
_ESTABLISHED_RATING = 2100
_WIDEST_GAP = 400
_LOWEST_ELO = 100

FIRST_RD = 350.0
FIRST_VOLATILITY = 0.06
TAU = 0.5  # limits how fast the volatility changes
OPPONENT_RD = 60.0  # rating tags give no RD, and this is usual for an active account
_POINTS_PER_UNIT = 173.7178  # Glicko-2 works on a scale of its own
_TOLERANCE = 1e-6


@kernel
def _k_factor(rating: float, games_before: int) -> int:
    if games_before < _PROVISIONAL_GAMES:
        return 40
    return 20 if rating < _ESTABLISHED_RATING else 10


@kernel
def next_elo(rating: float, games_before: int, opponent: float, points: float) -> float:
    """Return the Elo rating after one game, in which the player scored `points`."""
    gap = min(max(opponent - rating, -_WIDEST_GAP), _WIDEST_GAP)
    expected = 1 / (1 + 10 ** (gap / 400))
    change = _k_factor(rating, games_before) * (points - expected)
    return max(rating + math.floor(change + 0.5), _LOWEST_ELO)


@kernel
def write_elos(starts: Array, included: Array, opponents: Array, points: Array, out: Array) -> None:
    """Write the Elo rating after each game.

    `starts` has the starting rating at each player's first game, and NaN at the others.
    `included` is true where that rating already includes the game's result.
    """
    rating = 0.0
    games_before = 0
    for game in range(len(out)):
        if not math.isnan(starts[game]):
            rating = starts[game]
            games_before = 0
        if not included[game]:
            rating = next_elo(rating, games_before, opponents[game], points[game])
        out[game] = rating
        games_before += 1


@kernel
def _volatility_equation(x: float, delta_squared: float, variance: float, before: float) -> float:
    """Return Glickman's f(x), which is 0 where x is the log of the new volatility's square."""
    power = math.exp(x)
    from_the_results = power * (delta_squared - variance - power) / (2 * (variance + power) ** 2)
    return from_the_results - (x - before) / TAU**2


@kernel
def _next_volatility(volatility: float, delta_squared: float, variance: float) -> float:
    """Solve for the new volatility by the Illinois method. `variance` is phi squared plus v."""
    before = 2 * math.log(volatility)
    # The root is kept between a and b.
    a = before
    if delta_squared > variance:
        b = math.log(delta_squared - variance)
    else:
        b = a - TAU
        while _volatility_equation(b, delta_squared, variance, before) < 0:
            b -= TAU
    at_a = _volatility_equation(a, delta_squared, variance, before)
    at_b = _volatility_equation(b, delta_squared, variance, before)
    while abs(b - a) > _TOLERANCE:
        c = a + (a - b) * at_a / (at_b - at_a)
        at_c = _volatility_equation(c, delta_squared, variance, before)
        if at_c * at_b <= 0:
            a = b
            at_a = at_b
        else:
            at_a /= 2
        b = c
        at_b = at_c
    return math.exp(a / 2)


@kernel
def after_period(
    rating: float, rd: float, volatility: float, opponents: Array, rds: Array, points: Array
) -> tuple[float, float, float]:
    """Return the Glicko-2 rating, RD and volatility after the games of one rating period."""
    information = 0.0  # this is 1 / v
    surprise = 0.0
    for game in range(len(points)):
        g = 1 / math.sqrt(1 + 3 * (rds[game] / _POINTS_PER_UNIT / math.pi) ** 2)
        expected = 1 / (1 + math.exp(g * (opponents[game] - rating) / _POINTS_PER_UNIT))
        information += g**2 * expected * (1 - expected)
        surprise += g * (points[game] - expected)
    delta = surprise / information
    phi_squared = (rd / _POINTS_PER_UNIT) ** 2
    new_volatility = _next_volatility(volatility, delta**2, phi_squared + 1 / information)
    new_phi_squared = 1 / (1 / (phi_squared + new_volatility**2) + information)
    new_rating = rating + _POINTS_PER_UNIT * new_phi_squared * surprise
    return new_rating, _POINTS_PER_UNIT * math.sqrt(new_phi_squared), new_volatility


@kernel
def write_glickos(
    starts: Array, included: Array, opponents: Array, rds: Array, points: Array, out: Array
) -> None:
    """Write the Glicko-2 rating, RD and volatility after each game into a row of `out`.

    Each game is a rating period. `starts` and `included` are as for `write_elos`.
    """
    rating = 0.0
    rd = FIRST_RD
    volatility = FIRST_VOLATILITY
    for game in range(len(out)):
        if not math.isnan(starts[game]):
            rating = starts[game]
            rd = FIRST_RD
            volatility = FIRST_VOLATILITY
        period = slice(game, game + 1)
        rating, rd, volatility = after_period(
            rating, rd, volatility, opponents[period], rds[period], points[period]
        )
        if included[game]:
            # The tag already has this result, so the game only narrows the RD.
            rating = starts[game]
        out[game, 0] = rating
        out[game, 1] = rd
        out[game, 2] = volatility
