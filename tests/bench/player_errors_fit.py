"""Fitting the error that belongs to a player: `python -m tests.bench.player_errors_fit`.

It uses the players of the training games whom `train` held out. The network knows the others too
well: it errs far less on an account that it was trained on.
"""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa

from plyscore.games.columns import in_slices, numbered, with_columns
from plyscore.games.parse import read_games
from plyscore.games.schema import COLOURS
from plyscore.jobs.scoring.choices import Scoring
from plyscore.jobs.scoring.stages import score_in_process
from plyscore.ratingnet.training.selection import rated_human_games
from plyscore.ratingnet.training.statistics import GameCounts
from plyscore.ratingnet.training.tasks import SHARE_OF_PLAYERS_HELD_OUT
from plyscore.strength.careers import Careers
from plyscore.strength.history import network
from plyscore.strength.history.table import HISTORY_KEYS, history_sides
from tests.support import shared_pgn

_SOURCES = {
    "lichess": [
        "train/random-clocked",
        "train/random-2024",
        "train/analysed-clocked",
        "train/rapid-analysed",
        "train/slow-clocked",
        "train/accounts-clocked",
        "train/one-account-clocked",
        "train/older-unclocked",
    ],
    "chesscom": ["chesscom/train/accounts", "chesscom/train/titled"],
    "fide": ["fide/train/classical", "fide/train/rapid", "fide/train/blitz"],
}
# These games do not say which list they are of, and may carry the ratings of another.
_NOT_FITTED_ON = {"fide/train/rapid", "fide/train/blitz"}
# This prior has a second peak for masters, so a pull to its mean would not describe them.
_WITHOUT_A_SLOPE = {"chesscom"}


def careers_in(scored, evidence_of=None):
    sides = history_sides(scored, evidence_of, pa.array([], pa.string()))
    return Careers(with_columns(sides, {"run": np.zeros(len(sides))}), HISTORY_KEYS)


def _training_games(source, pool):
    games = read_games(shared_pgn(source), pool)
    games = rated_human_games(games.filter(games["reason"].is_null()))
    return with_columns(games, {"source": pa.repeat(source, len(games))})


def _held_out_names(games, counts):
    names = set()
    for colour in COLOURS:
        # A game is held out if either player is, so ask about one player at a time.
        alone = with_columns(games, dict.fromkeys(COLOURS, games[colour]))
        names.update(
            games[colour].filter(counts.held_out(alone, SHARE_OF_PLAYERS_HELD_OUT)).to_pylist()
        )
    return pa.array(sorted(filter(None, names)))


def _held_out_careers(games, counts):
    games = games.filter(counts.held_out(games, SHARE_OF_PLAYERS_HELD_OUT))
    scored = pa.concat_tables(score_in_process(in_slices(games, 2_000), Scoring.of("embedded")))
    sides = careers_in(scored).sides
    sides = sides.filter(pa.compute.is_in(sides["player"], _held_out_names(games, counts)))
    # The games of a match would share the opponent's error too, so each pair counts once.
    pairs = numbered(sides["player"], sides["opponent"])
    _, first_meetings = np.unique(pairs, return_index=True)
    return Careers(sides.take(first_meetings), HISTORY_KEYS)


def fitted():
    games = {
        source: _training_games(source, pool) for pool in _SOURCES for source in _SOURCES[pool]
    }
    counts = GameCounts.of(pa.concat_tables(games.values()))
    errors = {}
    for pool, sources in _SOURCES.items():
        of_the_pool = pa.concat_tables(
            games[each] for each in sources if each not in _NOT_FITTED_ON
        )
        careers = _held_out_careers(of_the_pool, counts)
        slope = 1.0 if pool in _WITHOUT_A_SLOPE else network.fit_slope(careers)
        errors[pool] = network.fit_player_error(careers, slope)._asdict()
    return errors


if __name__ == "__main__":
    file = Path(network.__file__).with_name(network.PLAYER_ERRORS_FILE)
    file.write_text(json.dumps(fitted(), indent=1) + "\n")
    print(file.read_text())
