"""What each of a player's moves lost, and what a person of their rating loses in that position.

The second comes from the sweep's move model. It knows the position, the rating, the clock, the time
control and the engine's budget, but not the move that was played.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import per_ply
from plyscore.games.jit import Array
from plyscore.games.openings import openings
from plyscore.games.phases import phase_names, ply_phases
from plyscore.games.schema import COLOURS
from plyscore.strength.engine.judge import PREPARED_PLIES
from plyscore.strength.fairplay.evidence import USUAL_LOSSES, Expectations
from plyscore.strength.fairplay.move_inputs import ENGINES_MOVE, at_ratings
from plyscore.strength.fairplay.moves import UNDECIDED, Moves
from plyscore.strength.quality.moves import LARGEST_COUNTED_LOSS

FIRST_COUNTED_MOVE = 3  # the model is wrong about the first two
# Each band of time left starts above this share of the player's first clock.
TIME_BANDS = {
    "Over half": 0.5,
    "A quarter to a half": 0.25,
    "A tenth to a quarter": 0.1,
    "Under a tenth": -np.inf,
}


def _is_counted(games: pa.Table, moves: Moves) -> Array:
    """Return whether each ply is a real choice in an undecided position.

    These are the moves that the sweep judges, and the like among the early ones that it leaves out.
    """
    first_counted_ply = 2 * (FIRST_COUNTED_MOVE - 1)
    is_early = (moves.ply_numbers >= first_counted_ply) & (moves.ply_numbers < PREPARED_PLIES)
    is_eligible = per_ply(games["eligible"], moves.replay.plies) == 1
    is_undecided = np.abs(moves.before) <= UNDECIDED
    return moves.judged | (is_early & is_eligible & is_undecided & ~moves.takes_back)


def _time_bands(moves: Moves, plies: Array) -> pa.Array:
    """Return the band of the mover's time before each of these plies, or null with no clock."""
    games_first_ply = plies - moves.ply_numbers[plies]
    # The clock before the mover's second move is the first that they have.
    movers_second_ply = games_first_ply + 2 + moves.ply_numbers[plies] % 2
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = moves.clocks[plies] / moves.clocks[movers_second_ply]
    is_in_band = shares[:, None] > np.array(list(TIME_BANDS.values()))
    first_band = pa.array(is_in_band.argmax(axis=1), mask=~np.isfinite(shares))
    return pa.array(list(TIME_BANDS)).take(first_band)


def _opening_families(games: pa.Table) -> pa.Array:
    """Return each game's opening without its variation, since a variation has few games."""
    return pc.replace_substring_regex(openings(games)["opening"], r"\s*[:,].*", "")


def move_losses(games: pa.Table, colours: pa.Array, ratings: Array) -> pa.Table:
    """Return a row for each counted move of a player, given their colour and rating in each game.

    The games must be standard ones with engine scores. Losses are in centipawns, and capped.
    `variance` is that of the loss of a person of that rating.
    """
    games = at_ratings(games, ratings)
    moves = Moves.of(games)
    game_of_ply = np.repeat(np.arange(len(games)), moves.replay.plies)
    own_colour = pc.index_in(colours, pa.array(COLOURS)).to_numpy()
    is_own = moves.replay.movers() == own_colour[game_of_ply]
    moves = moves._replace(judged=is_own & _is_counted(games, moves))
    plies = np.flatnonzero(moves.judged)

    expectations = Expectations.of(games, moves)
    is_engines_move = expectations.outcomes == ENGINES_MOVE
    losses = np.where(is_engines_move, 0, np.minimum(moves.loss[plies], LARGEST_COUNTED_LOSS))
    expected = expectations.expected(USUAL_LOSSES)
    game = game_of_ply[plies]
    return pa.table(
        {
            "game": game,
            "loss": losses,
            "expected_loss": expected,
            "variance": expectations.expected(USUAL_LOSSES**2) - expected**2,
            "phase": phase_names(ply_phases(moves.replay)[plies]),
            "colour": colours.take(game),
            "opening": _opening_families(games).take(game),
            "time_left": _time_bands(moves, plies),
        }
    )
