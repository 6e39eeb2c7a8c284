"""Selecting the games that can be used to train or evaluate a network."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import distinct, floats, mask_of, whole, with_columns
from plyscore.games.jit import Array
from plyscore.games.people import between_people, name_keys, player_ids
from plyscore.games.pools import own_scales, todays_ratings, why_no_scale
from plyscore.games.provisional import expected_points
from plyscore.games.schema import COLOURS
from plyscore.ratingnet.schema import network_columns

LEAST_EXAMPLES = 100


def ratings_of(games: pa.Table, kind: str = "elo") -> Array:
    """Return the rating tags, or one kind of estimate, as games by colours."""
    return np.stack([floats(games[f"{colour}_{kind}"]) for colour in COLOURS], 1)


def true_ratings(games: pa.Table) -> Array:
    """Return the rating tags as games by colours, as they would be on their scale today."""
    return np.stack([todays_ratings(games, f"{colour}_elo") for colour in COLOURS], 1)


def rated_human_games(games: pa.Table) -> pa.Table:
    """Return the rated games between people that have both ratings and the usual start."""
    usable = mask_of(games["start_fen"].is_null()) & (games["plies"].to_numpy() > 0)
    usable &= between_people(games)
    return games.filter(usable & ~np.isnan(ratings_of(games)).any(1))


def player_keys(games: pa.Table) -> Array:
    """Return a key for each side's player. A side with no name gets a key of its own."""
    keys = []
    for colour in COLOURS:
        stand_in = pc.binary_join_element_wise(games["game_id"], colour, ":")
        keys.append(name_keys(pc.coalesce(pc.utf8_lower(games[colour]), stand_in)))
    return np.stack(keys, 1)


def training_table(games: pa.Table) -> pa.Table:
    """Return the rows and columns that training uses."""
    games = rated_human_games(games)
    tags = {f"{colour}_elo": todays_ratings(games, f"{colour}_elo") for colour in COLOURS}
    games = with_columns(games, tags | {"rating_scale": own_scales(games["pool"])})
    return network_columns(games, "game_id", "source", "pool", *COLOURS, *tags)


def scale_faults(games: pa.Table) -> dict[str, str | None]:
    """Return each scale of the games, the commonest first, with any reason not to learn it."""
    faults, (scales, places) = dict[str, str | None](), distinct(whole(games["rating_scale"]))
    for place in np.argsort(-np.bincount(places), kind="stable"):
        some = games.filter(places == place)
        players = pa.chunked_array(player_ids(some[colour]) for colour in COLOURS)
        too_few = f"it has {len(some)} games, and needs {LEAST_EXAMPLES}"
        is_enough = len(some) >= LEAST_EXAMPLES
        faults[scales[place]] = (
            why_no_scale(ratings_of(some), players, len(some)) if is_enough else too_few
        )
    return faults


def mislabelled_sources(games: pa.Table) -> list[str]:
    """Return the sources in which the higher-rated player clearly does not win more often.

    Their rating tags must belong to other games.
    """
    ratings, (sources, places) = ratings_of(games), distinct(whole(games["source"]))
    expected = expected_points(ratings[:, 0] - ratings[:, 1]) - 0.5
    won, lost = (mask_of(pc.equal(games["result"], result)) for result in ("1-0", "0-1"))
    # Sums for the slope of the score on Elo's expectation, which should be about 1.
    agreement = np.bincount(places, expected * (won * 0.5 - lost * 0.5))
    information = np.bincount(places, expected**2 * (won | lost))
    surely_flat = agreement + 4 * 0.5 * np.sqrt(information) < 0.3 * information
    return [source for source, flat in zip(sources, surely_flat, strict=True) if flat]
