"""How often the drift's interval holds the truth, between two halves of one set of real games."""

import numpy as np
import pyarrow as pa

from plyscore import score_games
from plyscore.games.columns import numbered, with_columns
from plyscore.strength.calibration.drift_intervals import FittedTo, drift_intervals
from plyscore.strength.calibration.fitting import fit_scale, sides_for_a_scale
from plyscore.strength.calibration.sampling import SampleDesign, draw, joined, with_anonymous_ids
from plyscore.strength.calibration.scales import SIDE_COLUMNS
from plyscore.strength.sides import sides_of
from tests.support import shared_pgn

_TRIALS = 100
_ACCOUNTS_IN_A_MONTH = 200


def _accounts(sides):
    """Number each side by the busier player of its game, whose archive the game came from."""
    players = numbered(sides["player_id"])
    whites, blacks = np.split(players, 2)
    games_played = np.bincount(players)
    busier = np.where(games_played[whites] >= games_played[blacks], whites, blacks)
    return np.tile(busier, 2)


def _other_players(rng, accounts):
    chosen = rng.choice(np.unique(accounts), (2, _ACCOUNTS_IN_A_MONTH), replace=False)
    return [np.isin(accounts, month) for month in chosen]


def _same_players(rng, accounts):
    chosen = rng.choice(np.unique(accounts), 2 * _ACCOUNTS_IN_A_MONTH, replace=False)
    is_chosen = np.isin(accounts, chosen)
    is_in_the_first = np.tile(rng.random(len(accounts) // 2) < 0.5, 2)
    return [is_chosen & is_in_the_first, is_chosen & ~is_in_the_first]


def _fitted(sides, design):
    sample = sides_for_a_scale(joined([draw(sides, design)], design))
    return FittedTo(fit_scale(sample), sample)


def coverage(games, trials=_TRIALS):
    sides = with_anonymous_ids(sides_of(games, SIDE_COLUMNS))
    sides = with_columns(sides, {"assumed_class": pa.repeat("rapid", len(sides))})
    accounts = _accounts(sides)
    is_rated = sides["elo"].is_valid().to_numpy()
    cases = {
        "other players": (_other_players, SampleDesign()),
        "the same players": (_same_players, SampleDesign()),
        "other players, 200 sides of a stratum": (_other_players, SampleDesign(per_stratum=200)),
    }
    for name, (split, design) in cases.items():
        rng = np.random.default_rng(0)
        intervals = []
        for _ in range(trials):
            old, new = (
                _fitted(sides.filter(rows & is_rated), design) for rows in split(rng, accounts)
            )
            intervals.append(drift_intervals(old, new)["rapid"])
        drifts, lows, highs = np.transpose(intervals)
        held = np.sum((lows <= 0) & (highs >= 0))
        yield (
            f"{name}: {held} of {trials} intervals hold 0. With {len(new.sides):,} sides, the "
            f"margin is {np.mean(highs - lows) / 2:.0f}, and the drift is {drifts.mean():+.0f} "
            f"with an sd of {drifts.std():.0f}"
        )


def drift(_folder):
    games = score_games(shared_pgn("train/rapid-analysed"), engine="embedded", pool="lichess")
    yield from coverage(games)
