"""How far the marks of `show` agree with a much deeper search, and how long they take."""

import time

import chess.engine
import numpy as np

from plyscore import score_games
from plyscore.games.columns import floats
from plyscore.jobs.execution.in_process import ENGINES_HERE
from plyscore.jobs.views.annotations import Annotations
from plyscore.jobs.views.marks import MISTAKES
from plyscore.jobs.views.moves import plies_of
from plyscore.strength.engine.process import find_stockfish
from plyscore.strength.engine.review import Played, Reviewer
from plyscore.strength.engine.winning_chances import win_percent
from tests.support import shared_pgn

_GAMES = {"test/clocked": 12, "chesscom/test/titled": 4, "fide/test/events": 4}
_REFERENCE_NODES, _PLIES = 1_000_000, (30, 110)
_INACCURACY, _MISTAKE, _BLUNDER = (mark.least_drop for mark in MISTAKES)


def chosen_games():
    random = np.random.default_rng(0)
    for name, count in _GAMES.items():
        games = score_games(shared_pgn(name), engine="off", pool="lichess")
        plies = floats(games["plies"])
        usual = np.flatnonzero((_PLIES[0] <= plies) & (plies <= _PLIES[1]))
        yield from games.take(random.choice(usual, count, replace=False)).to_pylist()


def reference(game):
    """Return the mover's score and the best move in each position, by python-chess."""
    found, limit = [], chess.engine.Limit(nodes=_REFERENCE_NODES)
    with chess.engine.SimpleEngine.popen_uci(find_stockfish()) as engine:
        for ply in range(game["plies"] + 1):
            info = engine.analyse(Played.of(game).board(ply), limit)
            score = info["score"].relative.score(mate_score=10_000)
            found.append((score, info["pv"][0].uci() if "pv" in info else None))
    return found


def compared(games, references):
    ours, theirs, is_best, seconds = [], [], [], []
    for game, found in zip(games, references, strict=True):
        start = time.perf_counter()
        with Reviewer(find_stockfish(), ENGINES_HERE) as reviewer:
            review = reviewer.review(Played.of(game))
        seconds.append(time.perf_counter() - start)
        ours += [ply.drop for ply in plies_of(game, Annotations.reviewed(review, "Stockfish"))]
        scores, best = zip(*found, strict=True)
        chances = win_percent(np.array(scores, float))
        theirs += list(chances[:-1] + chances[1:] - 100)
        is_best += [move == choice for move, choice in zip(game["moves"], best, strict=False)]
    ours, theirs = np.array(ours), np.where(is_best, 0, theirs)

    def share(rows, among):
        return f"{rows[among].sum()} of {among.sum()}, {rows[among].mean():.0%}"

    yield f"Our ? and ?? that it marks too: {share(theirs >= _INACCURACY, ours >= _MISTAKE)}"
    yield f"Its blunders that we mark: {share(ours >= _INACCURACY, theirs >= _BLUNDER)}"
    yield f"Its blunders that we mark ? or ??: {share(ours >= _MISTAKE, theirs >= _BLUNDER)}"
    yield f"Our marks that are on its first choice: {share(np.array(is_best), ours >= _INACCURACY)}"
    yield f"Seconds for a game: median {np.median(seconds):.0f}, longest {max(seconds):.0f}"


def marks(_folder):
    """The reference takes about an hour."""
    games = list(chosen_games())
    return compared(games, map(reference, games))
