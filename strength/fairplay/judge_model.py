"""The judge's model: how likely each outcome is for an honest player, by the judge's search.

It is a multinomial logistic regression on top of the move model. The move model knows the position
and the player. This adds how hard the search found its move, how deep it went, and which release of
Stockfish made it. `python -m tests.bench.judge_fit` fits it.
"""

from functools import cache
from importlib.resources import files

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import log_softmax, softmax

from plyscore.games import CHESSCOM, FIDE
from plyscore.games.board.replay import move_codes
from plyscore.games.columns import floats, mask_of, whole
from plyscore.games.jit import Array
from plyscore.games.pools import durations, todays_ratings
from plyscore.strength.calibration.trend import Stored
from plyscore.strength.engine.judge import JUDGE_NODES, SEARCHES, SHORT_LINES
from plyscore.strength.fairplay.move_inputs import RATINGS, difficulty_inputs
from plyscore.strength.fairplay.move_model import move_model
from plyscore.strength.fairplay.moves import UNDECIDED, Moves, first_of_each

MODEL_FILE = "judge-model.json"
RELEASE = "engine_release"  # the column with the number of the Stockfish that searched
RELEASES = (15.1, 17.1)  # those of the training games; any other counts as the nearest
_LEAST_EFFECT = 0.05  # help never lowers a level, though a line would at last say so


class HelpedPlay(Stored, frozen=True):
    """With help, an outcome's chance goes with the honest chance to a power, times a factor."""

    power: float
    log_factors: list[float]

    def chances(self, honest: Array) -> Array:
        return softmax(self.power * np.log(honest) + self.log_factors, axis=1)


class HelpEffect(Stored, frozen=True):
    """How far help in every move raises a game's z-score, for each root of its judged moves.

    It is a linear regression on the rating and the search's depth, fitted to simulated help.
    """

    weights: list[float]

    @staticmethod
    def terms(ratings: Array, nodes: Array | int) -> Array:
        return np.column_stack(np.broadcast_arrays(1, _level(ratings), _depth(nodes)))

    def of_games(self, moves: Array, ratings: Array, nodes: int) -> Array:
        return np.sqrt(moves) * (self.terms(ratings, nodes) @ self.weights).clip(_LEAST_EFFECT)


class JudgeModel(Stored, frozen=True):
    weights: dict[str, list[float]]  # for each input, on the log odds of each outcome
    helped: HelpedPlay
    help_effect: HelpEffect
    among_choices: list[list[float]]  # each outcome's share that is among the first 1, 2 and 3
    game_sd: float  # of an honest game's z-score, since a game's moves are not independent
    persistence: float  # the correlation between two games of one player
    time_classes: dict[str, list[str]]  # those that the training games had, in each pool

    def chances(self, games: pa.Table, moves: Moves) -> Array:
        base, inputs = judge_inputs(games, moves)
        correction = sum(np.outer(values, self.weights[name]) for name, values in inputs.items())
        return softmax(base + correction, axis=1)

    def covers(self, sides: pa.Table) -> Array:
        """Return whether each side is of a pool and time class that the model was fitted on."""
        covered = np.zeros(len(sides), bool)
        for pool, names in self.time_classes.items():
            in_class = mask_of(pc.is_in(sides["time_class"], pa.array(names)))
            covered |= mask_of(pc.equal(sides["pool"], pool)) & in_class
        return covered


@cache
def judge_model() -> JudgeModel:
    return JudgeModel.model_validate_json((files(__package__) / MODEL_FILE).read_bytes())


def _level(ratings: Array) -> Array:
    return (ratings.clip(*RATINGS) - 2000) / 500


def _depth(nodes: Array | int) -> Array:
    return np.log(np.minimum(nodes, JUDGE_NODES[-1]) / JUDGE_NODES[1])


def _of_the_games(games: pa.Table) -> dict[str, Array]:
    """Return the regression's inputs that are the same for all the moves of a row.

    Each row is one side, and has that player's rating in both tags. The plain numbers only centre
    an input and bring it to a size of about 1. The stored weights depend on them.
    """
    level = _level(todays_ratings(games, "white_elo"))
    depth = _depth(np.maximum(floats(games["engine_nodes"]), JUDGE_NODES[0]))
    newness = np.interp(floats(games[RELEASE]), RELEASES, [-0.5, 0.5])
    slowness = np.nan_to_num(np.log(durations(games)) - 7) / 1.5
    is_fide = mask_of(pc.equal(games["pool"], FIDE))
    is_chesscom = mask_of(pc.equal(games["pool"], CHESSCOM))
    return {
        "constant": np.ones(len(games)),
        "level": level,
        "level squared": level**2,
        "depth": depth,
        "depth by level": depth * level,
        "newness": newness,
        "newness by depth": newness * depth,
        "newness by level": newness * level,
        "slowness": slowness,
        "slowness by depth": slowness * depth,
        "fide": is_fide,
        "fide by level": is_fide * level,
        "chesscom": is_chesscom,
        "chesscom by level": is_chesscom * level,
    }


def _of_the_searches(searches: pa.Array) -> dict[str, Array]:
    """Return the regression's inputs that say how hard each search found its move.

    A gap is how far the short search's second or third choice is behind its first. "short first"
    and "short any" say whether the best move was its first choice, or any of them.
    """
    places = first_of_each(searches.field("short_moves"), SHORT_LINES)
    short_moves = move_codes(searches.field("short_moves").flatten())[places]
    short_scores = floats(searches.field("short_scores").flatten())[places]
    is_best = short_moves == move_codes(searches.field("best_move"))
    score = floats(searches.field("best_score"))
    first_gap, second_gap = np.log1p((short_scores[0] - short_scores[1:]).clip(0, 500) / 30)
    return {
        "agreement": floats(searches.field("agreement")) - 0.5,
        "last change": floats(searches.field("last_change")) - 0.5,
        "short first": is_best[0],
        "short any": is_best.any(axis=0),
        "first gap": first_gap,
        "first gap if first": first_gap * is_best[0],
        "second gap": second_gap,
        "second gap if any": second_gap * is_best.any(axis=0),
        "found deeper": np.log1p((score - short_scores[0]).clip(0, 500) / 50),
        "large lead": np.log(np.maximum(score / UNDECIDED, 1)),
        "imbalance": np.arcsinh(np.abs(score) / 100),
        "early": np.exp(-(floats(searches.field("ply")) - 20) / 10),
    }


def judge_inputs(games: pa.Table, moves: Moves) -> tuple[Array, dict[str, Array]]:
    """Return the move model's log chances at each judged move, and the regression's inputs."""
    base = log_softmax(move_model().difficulty(difficulty_inputs(games, moves)), axis=1)
    searches = whole(games[SEARCHES.name])
    owners = pc.list_parent_indices(searches).to_numpy()
    inputs = {name: values[owners] for name, values in _of_the_games(games).items()}
    inputs |= _of_the_searches(searches.flatten())
    for name in ("agreement", "first gap", "early", "large lead"):
        inputs[f"{name} by level"] = inputs[name] * inputs["level"]
    inputs["agreement by depth"] = inputs["agreement"] * inputs["depth"]
    centred = base - base.mean(axis=1, keepdims=True)
    inputs |= {f"odds {outcome}": odds for outcome, odds in enumerate(centred.T)}
    return base, inputs
