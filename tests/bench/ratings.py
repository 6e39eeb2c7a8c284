"""The models' errors on the test games of each pool."""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa

from plyscore import score_games
from plyscore.ratingnet.training.selection import rated_human_games, ratings_of, true_ratings
from tests.support import MAIA, shared_pgn

_MOST_GAMES_OF_AN_OPPONENT = 100
_FIDE_MEAN, _FIDE_SD = 2150, 300


@cache
def scored(name, engine="off", model="default"):
    pool = name.split("/")[0].replace("test", "lichess")
    games = score_games(shared_pgn(name), engine=engine, model=model, pool=pool, maia=MAIA)
    return rated_human_games(games)


def fide_games(model="default"):
    return pa.concat_tables(
        scored(f"fide/test/{name}", model=model) for name in ("players", "events")
    )


def opponents(games):
    """Weigh only the opponents in some accounts' archives."""
    names = pd.Series(games["white"].to_pylist() + games["black"].to_pylist())
    is_rare = names.map(names.value_counts()) <= _MOST_GAMES_OF_AN_OPPONENT
    return is_rare.to_numpy().reshape(2, -1).T * 1.0


def as_tournament_players(truth):
    """Weigh each band of 100 points as it is among all recorded tournament games."""
    bands = (truth // 100).astype(int)
    density = np.exp(-(((100 * bands + 50 - _FIDE_MEAN) / _FIDE_SD) ** 2) / 2)
    return density / np.bincount(bands.ravel())[bands]


def one_game(games, weights=None):
    truth, rating = true_ratings(games), ratings_of(games, "rating")
    held = (ratings_of(games, "rating_low") <= truth) & (truth <= ratings_of(games, "rating_high"))
    is_uneven = np.abs(np.diff(truth))[:, 0] > 400
    agrees = np.diff(ratings_of(games, "own_rating")) * np.diff(truth) > 0

    def mean(values):
        return np.average(values, weights=weights)

    return {
        "games": len(games),
        "error": mean(np.abs(rating - truth)),
        "guessing": mean(np.abs(truth - mean(truth))),
        "bias": mean(rating - truth),
        "interval": 100 * mean(held),
        "interval to ply 20": 100 * held[games["plies"].to_numpy() <= 20].mean(),
        "uneven games": is_uneven.sum(),
        "stronger side found": 100 * agrees[is_uneven].sum() / max(is_uneven.sum(), 1),
    }


def _of_a_causal_model(model):
    for engine in ("off", "embedded"):
        yield f"Lichess rapid, {engine}", one_game(scored("test/players", engine, model))
    accounts = scored("chesscom/test/accounts", model=model)
    yield "chess.com amateurs", one_game(accounts, opponents(accounts))
    yield "chess.com titled", one_game(scored("chesscom/test/titled", model=model))
    fide = fide_games(model)
    yield "FIDE", one_game(fide, as_tournament_players(true_ratings(fide)))
    for engine in ("off", "standard"):
        yield f"Lichess, {engine}", one_game(scored("test/clocked", engine, model))


def _figures():
    for model in ("paper", "paper-noclock"):
        yield f"{model}, Lichess", one_game(scored("test/clocked", model=model))
    for model in ("default", "large"):
        for name, figures in _of_a_causal_model(model):
            yield f"{model}, {name}", figures


def ratings(_folder):
    for name, figures in _figures():
        yield f"{name}: " + ", ".join(f"{key} {value:.4g}" for key, value in figures.items())
