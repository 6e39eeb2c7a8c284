"""How far the player's page can be believed, on test players: its bands and its weak spots."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import floats, mask_of, with_columns
from plyscore.games.parse import read_games
from plyscore.games.pools import todays_ratings
from plyscore.jobs.scoring.choices import Scoring
from plyscore.jobs.scoring.stages import score_in_process
from plyscore.strength.history.move_losses import move_losses
from plyscore.strength.history.rolling import WINDOW
from plyscore.strength.history.table import histories
from plyscore.strength.history.weak_spots import Losses, parts_of
from tests.bench.player_errors_fit import careers_in
from tests.bench.ratings import as_tournament_players, scored
from tests.support import shared_pgn

# Each set has its engine setting, and the games that mark a player as one of its own. The others
# are their opponents, whom the network may have been trained on.
_SETS = [
    ("test/players", "embedded", 10),
    ("test/players", "off", 10),
    ("chesscom/test/accounts", "off", 101),
    ("chesscom/test/titled", "off", 10),
    ("fide/test/players", "off", 10),
]
_MOST_ANALYSED_HISTORIES = 60
_MADE_UP_PLAYERS = 200


def history_rows(games, least_games, evidence_of=None):
    """Return the rows of the players who have so many games, with the `truth` of each."""
    careers = careers_in(games, evidence_of)
    history = with_columns(histories(careers), {"pool": careers.sides["pool"]})
    rows = history.to_pandas().assign(
        history=careers.of_row, truth=todays_ratings(history, "site_rating")
    )
    rows = rows[rows.groupby("player_id").games.transform("size") >= least_games]
    return rows[rows.groupby("history").games.transform("max") >= WINDOW]


def _coverage(rows, name, weigh=np.ones_like):
    """A history's length adds no weight. `weigh` gives its weight from its mean true rating."""
    rows = rows[rows[name].notna()]
    errors = rows[name] - rows.truth
    figures = {
        "error": errors.abs(),
        "bias": errors,
        "stated": rows[f"{name}_se"],
        "within one": 100 * (errors.abs() <= rows[f"{name}_se"]),
        "within two": 100 * (errors.abs() <= 2 * rows[f"{name}_se"]),
    }
    of_histories = pd.DataFrame(figures).groupby(rows.history).mean()
    weights = weigh(rows.groupby("history").truth.mean().to_numpy())
    means = ", ".join(
        f"{key} {np.average(values, weights=weights):.0f}" for key, values in of_histories.items()
    )
    return f"{len(of_histories)} histories, {means}"


def _lines(title, rows):
    stages = {"1": rows.games == 1, "3": rows.games == 3, f"{WINDOW}+": rows.games >= WINDOW}
    for name in ("rating", "strength"):
        if rows[name].notna().any():
            for games, is_chosen in stages.items():
                yield f"{title}, {name} after {games}: {_coverage(rows[is_chosen], name)}"
                if title.startswith("fide"):  # the test players are mostly masters
                    yield f"  weighted: {_coverage(rows[is_chosen], name, as_tournament_players)}"


def _analysed(source, rows):
    """Return the rows of some histories' last games, when Stockfish scores only those."""
    some = rows[rows.history.isin(rows.history.unique()[:_MOST_ANALYSED_HISTORIES])]
    last = some.groupby("history").tail(WINDOW)
    games = read_games(shared_pgn(source), source.split("/")[0])
    games = games.filter(pc.is_in(games["game_id"], pa.array(last.game_id, pa.string())))
    scoring = Scoring.of("quick")
    games = pa.concat_tables(score_in_process([games], scoring))
    analysed = history_rows(games, WINDOW, scoring.calibration.evidence)
    return analysed[analysed.player_id.isin(last.player_id)]


def bands(_folder):
    for source, engine, least_games in _SETS:
        evidence_of = None if engine == "off" else Scoring.of(engine).calibration.evidence
        rows = history_rows(scored(source, engine), least_games, evidence_of)
        yield from _lines(f"{source}, {engine}", rows)
        if source in ("chesscom/test/accounts", "fide/test/players"):
            yield from _lines(f"{source}, quick", _analysed(source, rows))
    rows = history_rows(scored("test/players", "embedded", "large"), WINDOW)
    yield from _lines("test/players, embedded, large", rows)


def _moves_of_sides(games):
    """Return the moves of every side, with `game` numbering the sides."""
    games = games.filter(games["evals"].is_valid())
    halves = []
    for half, colour in enumerate(("white", "black")):
        moves = move_losses(games, pa.repeat(colour, len(games)), floats(games[f"{colour}_elo"]))
        halves.append(with_columns(moves, {"game": pc.add(moves["game"], half * len(games))}))
    return pa.concat_tables(halves)


def _with_a_weak_middlegame(moves):
    factors = np.where(mask_of(pc.equal(moves["phase"], "middlegame")), 1.5, 1)
    return with_columns(moves, {"loss": floats(moves["loss"]) * factors})


def weak_spots(_folder):
    """A made-up player has the games of many people, and so has no weak spot of their own."""
    random = np.random.default_rng(0)
    for source, engine in [("test/players", "embedded"), ("test/clocked", "quick")]:
        moves = _moves_of_sides(scored(source, engine))
        ratios = [f"all {Losses.of(moves, np.ones(len(moves), bool)).ratio:.2f}"]
        ratios += [f"{part.name} {part.losses.ratio:.2f}" for part in parts_of(moves)]
        yield f"{source}, {engine}, loss over expected loss: {'; '.join(ratios)}"

        sides = moves["game"].to_numpy()
        for games in (10, 30, 100, 300):
            falsely_found = 0
            rightly_found = 0
            for _ in range(_MADE_UP_PLAYERS):
                chosen = random.choice(np.unique(sides), games, replace=False)
                theirs = moves.filter(np.isin(sides, chosen))
                falsely_found += any(part.stands_out for part in parts_of(theirs))
                parts = parts_of(_with_a_weak_middlegame(theirs))
                rightly_found += any(part.stands_out for part in parts if part.name == "Middlegame")
            falsely = f"{falsely_found / _MADE_UP_PLAYERS:.1%}"
            rightly = f"{rightly_found / _MADE_UP_PLAYERS:.0%}"
            yield f"  {games} games: a false finding {falsely}, the weak middlegame {rightly}"
