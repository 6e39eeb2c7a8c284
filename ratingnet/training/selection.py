"""Selecting the games that can be used to train or evaluate a network."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import distinct, floats, mask_of, whole, with_columns
from plyscore.games.jit import Array
from plyscore.games.people import between_people, player_ids
from plyscore.games.pools import own_scales, todays_ratings, why_no_scale
from plyscore.games.provisional import expected_points
from plyscore.games.schema import COLOURS
from plyscore.ratingnet.schema import network_columns

LEAST_EXAMPLES = 100

# A source is mislabelled if its slope is this many standard errors below the least slope.
_LEAST_SLOPE = 0.3
_STANDARD_ERRORS = 4
_SD_OF_A_RESULT = 0.5  # A decisive game gives 0 or 1 point.


def ratings_of(games: pa.Table, kind: str = "elo") -> Array:
    """Return the rating tags, or one kind of estimate, as games x colours."""
    return np.stack([floats(games[f"{colour}_{kind}"]) for colour in COLOURS], axis=1)


def true_ratings(games: pa.Table) -> Array:
    """Return the rating tags as games x colours, as they would be on their scale today."""
    return np.stack([todays_ratings(games, f"{colour}_elo") for colour in COLOURS], axis=1)


def rated_human_games(games: pa.Table) -> pa.Table:
    """Return the rated games between people that have both ratings and the usual start."""
    has_usual_start = mask_of(games["start_fen"].is_null())
    has_moves = games["plies"].to_numpy() > 0
    has_both_ratings = ~np.isnan(ratings_of(games)).any(axis=1)
    return games.filter(has_usual_start & has_moves & has_both_ratings & between_people(games))


def training_table(games: pa.Table) -> pa.Table:
    """Return the rows and columns that training uses."""
    games = rated_human_games(games)
    ratings = {f"{colour}_elo": todays_ratings(games, f"{colour}_elo") for colour in COLOURS}
    games = with_columns(games, ratings | {"rating_scale": own_scales(games["pool"])})
    return network_columns(games, "game_id", "source", "pool", *COLOURS, *ratings)


def _scale_fault(games: pa.Table) -> str | None:
    """Return why the games of one scale cannot teach it, or None if they can."""
    if len(games) < LEAST_EXAMPLES:
        return f"it has {len(games)} games, and needs {LEAST_EXAMPLES}"
    players = pa.chunked_array(player_ids(games[colour]) for colour in COLOURS)
    return why_no_scale(ratings_of(games), players, len(games))


def scale_faults(games: pa.Table) -> dict[str, str | None]:
    """Return each scale of the games, the commonest first, with any reason not to learn it."""
    scales, scale_of_game = distinct(whole(games["rating_scale"]))
    commonest_first = np.argsort(-np.bincount(scale_of_game), kind="stable")
    return {
        scales[index]: _scale_fault(games.filter(scale_of_game == index))
        for index in commonest_first
    }


def mislabelled_sources(games: pa.Table) -> list[str]:
    """Return the sources in which the higher-rated player clearly does not win more often.

    Their rating tags must belong to other games. In each source's decisive games, White's points
    are regressed on the points that Elo's formula expects, both measured from a half. With true
    tags, the slope is about 1.
    """
    white, black = ratings_of(games).T
    won = mask_of(pc.equal(games["result"], "1-0"))
    lost = mask_of(pc.equal(games["result"], "0-1"))
    expected = np.where(won | lost, expected_points(white - black) - 0.5, 0)
    observed = np.where(won, 0.5, -0.5)

    sources, source_of_game = distinct(whole(games["source"]))
    sum_of_products = np.bincount(source_of_game, weights=expected * observed)
    sum_of_squares = np.bincount(source_of_game, weights=expected**2)
    with np.errstate(divide="ignore", invalid="ignore"):  # A source may have no decisive game.
        slopes = sum_of_products / sum_of_squares
        standard_errors = _SD_OF_A_RESULT / np.sqrt(sum_of_squares)
    is_too_flat = slopes + _STANDARD_ERRORS * standard_errors < _LEAST_SLOPE
    return [sources[index] for index in np.flatnonzero(is_too_flat)]
