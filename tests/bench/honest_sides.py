"""Searching honest players' training games, for the fit of the judge's move model.

`python -m tests.bench.honest_sides FOLDER STOCKFISH` writes a file for every few players and each
depth. It takes many hours, can be stopped at any time, and goes on where it stopped. Several
copies may run at once. Every pool, time class and level comes early, so any beginning can be used.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from plyscore.games.parse import read_games
from plyscore.games.schema import COLOURS
from plyscore.strength.engine.judge import JUDGE_NODES, PREPARED_PLIES, Judge
from plyscore.strength.engine.process import engine_name
from tests.support import shared_pgn

# How many of every 40 players come from each file. The league is partly in `older-unclocked`.
_SHARES = {
    "fide/train/classical": 13,
    "fide/train/rapid": 2,
    "fide/train/blitz": 1,
    "chesscom/train/titled": 3,
    "chesscom/train/accounts": 6,
    "train/rapid-analysed": 4,
    "train/slow-clocked": 4,
    "train/accounts-clocked": 3,
    "train/random-2024": 2,
    "train/random-clocked": 2,
}
_GAMES_OF_A_PLAYER = 4
_BAND_WIDTH = 300
_ROUNDS = 150
_PLAYERS_IN_A_FILE = 8
# A cheaper depth searches this many times more players than the deepest.
_PLAYERS_BY_DEPTH = (4, 2, 1)


def _sides_of(source):
    games = read_games(shared_pgn(source))
    columns = ["source_index", "moves", "plies", "flags", "start_fen", "time_class"]
    halves = [
        games.select([*columns, colour, f"{colour}_elo"])
        .rename_columns([*columns, "player", "elo"])
        .to_pandas()
        .assign(colour=colour, source=source)
        for colour in COLOURS
    ]
    sides = pd.concat(halves, ignore_index=True)
    is_usual = sides["flags"].map({"bot", "unrated", "provisional", "berserk"}.isdisjoint)
    is_long = sides.plies > PREPARED_PLIES + 10
    sides = sides[is_usual & is_long & sides.elo.notna() & sides.start_fen.isna()]
    unnamed = sides.player.isna() | (sides.player == "?")
    return sides.assign(player=sides.player.mask(unnamed, "side " + sides.index.astype(str)))


def _players_of(source):
    """Yield each player's sides, taking the time classes and the rating bands in turn."""
    sides = _sides_of(source).sample(frac=1, random_state=0).fillna({"time_class": ""})
    sides = sides.groupby(["player", "time_class"]).head(_GAMES_OF_A_PLAYER)
    careers = sides.groupby(["player", "time_class"], sort=False)
    players = careers.elo.agg(["mean", "size"]).reset_index().sample(frac=1, random_state=1)
    players = players.sort_values("size", ascending=False, kind="stable")
    strata = players.groupby([players.time_class, players["mean"] // _BAND_WIDTH])
    # A rare stratum gets fewer turns than a common one, but more than its share.
    turns = (strata.cumcount() + 0.5) / np.cbrt(strata["size"].transform("size"))
    for row in players.loc[turns.sort_values(kind="stable").index].itertuples():
        yield careers.get_group((row.player, row.time_class))


def _write_sample(file):
    order = np.random.default_rng(0).permutation(np.repeat(*zip(*_SHARES.items(), strict=True)))
    chosen = {
        source: iter(list(itertools.islice(_players_of(source), share * _ROUNDS)))
        for source, share in _SHARES.items()
    }
    players = [
        next(chosen[source]).assign(batch=number // _PLAYERS_IN_A_FILE)
        for number, source in enumerate(np.tile(order, _ROUNDS))
    ]
    columns = ["batch", "source", "source_index", "colour", "player", "elo", "moves"]
    pq.write_table(pa.Table.from_pandas(pd.concat(players)[columns], preserve_index=False), file)


def search_sample(folder, stockfish):
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "sample.lock"):
        if not (folder / "sample.parquet").exists():
            _write_sample(folder / "sample.parquet")
    sample = pq.read_table(folder / "sample.parquet")
    batches = sample["batch"].to_numpy()
    steps = sorted(
        (batch / more, nodes, batch)
        for batch in np.unique(batches)
        for nodes, more in zip(JUDGE_NODES, _PLAYERS_BY_DEPTH, strict=True)
    )
    engine = engine_name(stockfish)
    judges = {nodes: Judge(stockfish, nodes) for nodes in JUDGE_NODES}
    for _, nodes, batch in steps:
        file = folder / engine / f"{nodes}" / f"{batch:04}.parquet"
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(file.with_suffix(".lock"), timeout=0):
                if not file.exists():
                    sides = judges[nodes](sample.filter(batches == batch))
                    pq.write_table(sides.drop_columns("moves"), file.with_suffix(".draft"))
                    file.with_suffix(".draft").rename(file)
        except Timeout:
            continue


if __name__ == "__main__":
    search_sample(Path(sys.argv[1]), sys.argv[2])
