"""Fitting the judge's model: `python -m tests.bench.judge_fit FOLDER STOCKFISH...`.

FOLDER has the searches of `honest_sides`, by each of these engines. The first engine's deepest
moves also stand for help, as every engine judges them at every depth.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.optimize import minimize
from scipy.special import log_softmax

from plyscore.games.columns import floats, whole, with_columns
from plyscore.games.parse import read_games
from plyscore.games.people import name_keys
from plyscore.games.pools import assumed_time_classes
from plyscore.games.schema import COLOURS
from plyscore.strength.calibration.trend import persistence
from plyscore.strength.calibration.versions import Setting
from plyscore.strength.engine.judge import JUDGE_NODES, SEARCHES
from plyscore.strength.engine.process import Engine, engine_name
from plyscore.strength.fairplay import judge_model
from plyscore.strength.fairplay.evidence import Expectations
from plyscore.strength.fairplay.judge_model import HelpedPlay, HelpEffect, JudgeModel, judge_inputs
from plyscore.strength.fairplay.measures import of_scores
from plyscore.strength.fairplay.move_inputs import OUTCOMES, at_ratings, outcomes
from plyscore.strength.fairplay.moves import Moves
from plyscore.strength.fairplay.search import as_searched
from plyscore.strength.fairplay.signals import LARGEST_Z
from tests.bench.cheats import outcome_of
from tests.support import shared_pgn

_FOLDS = 5
_RIDGE = 30
_HELPED_SIDES = 55
_LEAST_PERSISTENCE = 0.06  # as in the references of the first stage, which had more players
_LEAST_SIDES_OF_A_CLASS = 10


def _games_of(source, sample):
    pool = source.split("/")[0] if source.startswith(("chesscom", "fide")) else "lichess"
    games = read_games(shared_pgn(source), pool)
    games = games.take(np.unique(sample.source_index[sample.source == source]))
    games = with_columns(games, {"source": pa.repeat(source, len(games))})
    games = with_columns(games, {"rating_scale": games["pool"]})
    if pool == "fide":  # only the file's name says which list these are of
        return with_columns(games, {"time_class": pa.repeat(Path(source).name, len(games))})
    return with_columns(games, {"time_class": assumed_time_classes(games)})


def _sample_games(folder):
    if not (file := folder / "games.parquet").exists():
        sample = pd.read_parquet(folder / "sample.parquet", columns=["source", "source_index"])
        tables = [_games_of(source, sample) for source in sample.source.unique()]
        pq.write_table(pa.concat_tables(tables), file)
    return pq.read_table(file)


def _keys(table):
    return pd.MultiIndex.from_frame(table.select(["source", "source_index"]).to_pandas())


def searched_sides(folder, engine):
    """Return a row for each side that was searched with this setting, with its game."""
    files = sorted((folder / engine.name / str(engine.nodes)).glob("*.parquet"))
    sides = pa.concat_tables(map(pq.read_table, files))
    games = _sample_games(folder)
    games = games.take(_keys(games).get_indexer(_keys(sides)))
    games = as_searched(games, whole(sides[SEARCHES.name]), engine)
    games = at_ratings(games, floats(sides["elo"]))
    return with_columns(games, sides.select(["player", "colour"]))


def _with_help(side, helpers_side, stockfish, nodes):
    """Return the outcome of each of the side's searches, had the helper's move been played."""
    helpers_moves = {search["ply"]: search["best_move"] for search in helpers_side["searches"]}
    return [
        outcome_of(move, search, side["moves"], stockfish, nodes)
        if (move := helpers_moves.get(search["ply"]))
        else -1
        for search in side["searches"]
    ]


def helped_outcomes(folder, stockfish, engine, helper):
    """Return the outcomes of the first sides' judged moves with help, or -1 where it has none."""
    file = folder / engine.name / f"helped-{engine.nodes}.npy"
    if not file.exists():
        judge = Engine(stockfish, 1)
        ours, theirs = (searched_sides(folder, each)[:_HELPED_SIDES] for each in (engine, helper))
        pairs = zip(ours.to_pylist(), theirs.to_pylist(), strict=True)
        np.save(file, [n for pair in pairs for n in _with_help(*pair, judge, engine.nodes)])
        judge.stop()
    return np.load(file)


def _fit_weights(base, inputs, found):
    """Fit a multinomial logistic regression with an offset, by penalised maximum likelihood."""
    targets = np.eye(OUTCOMES)[found]

    def loss_and_gradient(flat):
        weights = flat.reshape(-1, OUTCOMES)
        logs = log_softmax(base + inputs @ weights, axis=1)
        loss = -(logs * targets).sum() + _RIDGE / 2 * (weights[1:] ** 2).sum()
        gradient = inputs.T @ (np.exp(logs) - targets)
        gradient[1:] += _RIDGE * weights[1:]  # the first input is the constant
        return loss / len(found), gradient.ravel() / len(found)

    start = np.zeros(inputs.shape[1] * OUTCOMES)
    fit = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", tol=1e-7)
    return fit.x.reshape(-1, OUTCOMES)


def _fit_helped(chances, found):
    def play(terms):
        return HelpedPlay(power=round(terms[0], 6), log_factors=[0, *terms[1:].round(6)])

    def loss(terms):
        return -np.log(play(terms).chances(chances)[np.arange(len(found)), found]).mean()

    bounds = [(0, 1)] + [(-5, 0)] * (OUTCOMES - 1)
    fit = minimize(loss, np.zeros(OUTCOMES), bounds=bounds, options={"eps": 1e-4})
    return play(fit.x.round(2))


def _fit_help_effect(sides):
    sides = sides.dropna(subset="helped_z")
    terms = HelpEffect.terms(sides.white_elo.to_numpy(), sides.engine_nodes.to_numpy())
    terms *= np.sqrt(sides.moves.to_numpy())[:, None]
    weights, *_ = np.linalg.lstsq(terms, sides.helped_z)
    return HelpEffect(weights=weights.round(3).tolist())


def _time_classes(games):
    counts = games.select(["pool", "time_class"]).to_pandas().value_counts()
    common = counts[counts >= _LEAST_SIDES_OF_A_CLASS].reset_index()
    return {pool: sorted(rows.time_class) for pool, rows in common.groupby("pool")}


def fit(folder, stockfishes):
    """Return the model, and each side's z-score from a fit that left its player out."""
    paths = {
        Setting(name=engine_name(path), nodes=nodes, lines=1): path
        for path in stockfishes
        for nodes in JUDGE_NODES
    }
    tables = {engine: searched_sides(folder, engine) for engine in paths}
    games = pa.concat_tables(tables.values()).combine_chunks()
    moves = Moves.of(games)
    base, named_inputs = judge_inputs(games, moves)
    inputs = np.column_stack(list(named_inputs.values()))
    found = outcomes(moves)
    rows = moves.sides.of_ply[moves.judged] % len(games)

    folds = (name_keys(games["player"]) % _FOLDS)[rows]
    chances = np.zeros_like(base, float)
    for fold in range(_FOLDS):
        is_out = folds == fold
        weights = _fit_weights(base[~is_out], inputs[~is_out], found[~is_out])
        chances[is_out] = np.exp(log_softmax(base[is_out] + inputs[is_out] @ weights, axis=1))
    held_out_loss = -np.log(chances[np.arange(len(found)), found]).mean()
    base_loss = -base[np.arange(len(found)), found].mean()
    print(f"{len(found):,} moves: log loss {held_out_loss:.4f}, the move model's {base_loss:.4f}")

    helper = list(paths)[len(JUDGE_NODES) - 1]
    with_help = np.full(len(found), -1)
    first_rows = np.cumsum([0, *map(len, tables.values())])
    for engine, first_row in zip(paths, first_rows, strict=False):
        if engine != helper:
            some = helped_outcomes(folder, paths[engine], engine, helper)
            with_help[np.searchsorted(rows, first_row) + np.arange(len(some))] = some
    helped = _fit_helped(chances[with_help >= 0], with_help[with_help >= 0])

    among = moves.among_choices()
    among_choices = [[row[found == n].mean().round(2) for n in range(OUTCOMES)] for row in among]
    own_rows = np.arange(len(games)) + len(games) * (np.array(games["colour"]) == COLOURS[1])

    def z_scores(of_the_moves):
        measures = of_scores(moves, Expectations(of_the_moves, chances, helped, among_choices))
        return measures["hard_moves_value"][own_rows]

    z = z_scores(found)
    game_sd = np.nanstd(z)
    sides = games.select(["player", "pool", "time_class", "white_elo", "engine_nodes"]).to_pandas()
    sides["release"] = floats(games[judge_model.RELEASE])
    sides["moves"] = np.bincount(rows, minlength=len(games))
    sides["z"] = (z / game_sd).clip(-LARGEST_Z, LARGEST_Z)
    is_helped = np.isin(np.arange(len(games)), rows[with_help >= 0])
    helped_z = z_scores(np.where(with_help >= 0, with_help, found)) / game_sd
    sides["helped_z"] = np.where(is_helped, helped_z, np.nan)
    careers = sides.groupby(["player", "engine_nodes", "release"]).ngroup().to_numpy()
    correlation = persistence(sides[["z"]].to_numpy(), careers, _LEAST_PERSISTENCE).item()
    weights = _fit_weights(base, inputs, found).round(4)
    model = JudgeModel(
        weights=dict(zip(named_inputs, weights.tolist(), strict=True)),
        helped=helped,
        help_effect=_fit_help_effect(sides),
        among_choices=among_choices,
        game_sd=round(game_sd, 3),
        persistence=round(max(correlation, _LEAST_PERSISTENCE), 3),
        time_classes=_time_classes(games),
    )
    return model, sides


if __name__ == "__main__":
    model, sides = fit(Path(sys.argv[1]), sys.argv[2:])
    file = Path(judge_model.__file__).with_name(judge_model.MODEL_FILE)
    file.write_text(model.model_dump_json(indent=1) + "\n")
    sides["band"] = np.digitize(sides.white_elo, [1400, 1800, 2300, 2600])
    for keys in (["release", "engine_nodes"], ["pool", "time_class"], ["engine_nodes", "band"]):
        figures = sides.groupby(keys).agg({"z": ["count", "mean", "std"], "helped_z": "mean"})
        print(figures.round(2))
