"""The fair-play measures of one side in one game. A higher value is more like assisted play."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.replay import Replay, move_codes
from plyscore.games.columns import floats, mask_of, per_ply, whole, with_columns
from plyscore.games.jit import Array, kernel
from plyscore.games.schema import COLOURS
from plyscore.games.scores import scores_around
from plyscore.strength.quality.moves import LEAST_KNOWN_SHARE, cp_loss, scaled_error
from plyscore.strength.sides import SideSums

# The usual correlation between two games of one player, for a sample too small to show it.
USUAL_PERSISTENCE = {"strength": 0.05, "network": 0.2}
USUAL_PERSISTENCE |= dict.fromkeys(("flawless", "top1", "top2", "top3", "finds", "runs"), 0.03)
USUAL_PERSISTENCE |= {"even_times": 0.4, "blind_times": 0.2}
MEASURES = tuple(USUAL_PERSISTENCE)
NETWORK, TIMING = "network", ("even_times", "blind_times")
MEASURE_COLUMNS = [f"{name}_{part}" for name in MEASURES for part in ("value", "count")]
READ_COLUMNS = ["plies", "moves", "start_fen", "flags", "centipawn_scale", "clocks", "move_times"]
READ_COLUMNS += ["pool", "rating_scale", "start_eval", "start_mate", "evals", "mates", "eligible"]
READ_COLUMNS += ["best_moves", "line_moves", *(f"{colour}_own_rating" for colour in COLOURS)]

OPENING_PLIES, UNDECIDED = 10, 400
FLAWLESS_LOSS, CHANCE_LOSS = 15, 70  # centipawns
_LINES = 3
_LEAST_MOVES, _LEAST_CHANCES, _LEAST_TIMED = 6, 2, 10
_TIME_TROUBLE = 0.12  # of the first clock


class Moves(NamedTuple):
    """What the measures need to know about each ply.

    Scores are the mover's, in today's centipawns. NaN means unknown.
    """

    sides: SideSums
    ply_numbers: Array  # from 0 in each game
    in_opening: Array
    takes_back: Array  # the move takes the piece that has just moved
    is_obvious: Array  # the engine's move takes back (or the played one, with no engine move)
    eligible: Array
    before: Array
    loss: Array
    among_best: Array  # row n says whether each move is among the engine's first n + 1 choices
    seconds: Array  # NaN in time trouble

    @classmethod
    def of(cls, games: pa.Table) -> Self:
        replay = Replay.of(games)
        plies, numbers = replay.plies, replay.ply_numbers()
        before, after = np.array(scores_around(games, replay)) / np.repeat(
            floats(games["centipawn_scale"]), plies
        )
        choices = _engine_choices(games, plies)
        best = np.where(choices[0] < 0, replay.codes, choices[0])
        among = np.logical_or.accumulate(choices == replay.codes)
        last_targets = np.where(numbers > 0, np.roll(_target(replay.codes), 1), -1)
        return cls(
            SideSums.of(replay),
            numbers,
            (numbers < OPENING_PLIES) & np.repeat(mask_of(games["start_fen"].is_null()), plies),
            _target(replay.codes) == last_targets,
            _target(best) == last_targets,
            per_ply(games["eligible"], plies) == 1,
            before,
            cp_loss(before, after),
            np.where(choices < 0, np.nan, among),
            _unhurried_seconds(games, replay),
        )

    @property
    def judged(self) -> Array:
        """Whether the mover had a real choice at each ply."""
        return (
            self.eligible & ~self.in_opening & ~self.is_obvious & (np.abs(self.before) <= UNDECIDED)
        )

    @property
    def chances(self) -> Array:
        """Whether each ply is judged and follows an error by the opponent."""
        return self.judged & (self.ply_numbers > 0) & (np.roll(self.loss, 1) >= CHANCE_LOSS)


def _target(codes: Array) -> Array:
    return codes >> 6 & 63


def _engine_choices(games: pa.Table, plies: Array) -> Array:
    """Return the engine's choices as move codes, lines by plies, with -1 for unknown.

    In a position with fewer moves than lines, the last move is repeated.
    """
    choices = np.full((_LINES, plies.sum()), -1, np.int16)
    best, lines = whole(games["best_moves"]), whole(games["line_moves"])
    choices[0, np.repeat(mask_of(best.is_valid()), plies)] = move_codes(best.flatten())
    if lines.null_count < len(lines):
        lengths = pc.list_value_length(lines.flatten()).to_numpy()
        places = np.cumsum(lengths) - lengths + np.minimum(np.arange(_LINES)[:, None], lengths - 1)
        codes = move_codes(lines.flatten().flatten())
        choices[:, np.repeat(mask_of(lines.is_valid()), plies)] = codes[places]
    return choices


def _unhurried_seconds(games: pa.Table, replay: Replay) -> Array:
    clocks, seconds = (per_ply(games[name], replay.plies) for name in ("clocks", "move_times"))
    first = np.repeat(np.append(clocks, np.nan)[replay.offsets[:-1]], replay.plies)
    return np.where(clocks < _TIME_TROUBLE * first, np.nan, seconds)


@kernel
def _write_longest_runs(sides: Array, good: Array, running: Array, longest: Array) -> None:
    for move in range(len(sides)):
        side = sides[move]
        running[side] = running[side] + 1 if good[move] else 0
        longest[side] = max(longest[side], running[side])


def _at_least(least: int, values: Array, counts: Array) -> tuple[Array, Array]:
    return np.where(counts >= least, values, np.nan), counts


def _share(
    sides: SideSums, hits: Array, counted: Array, least: int = _LEAST_MOVES
) -> tuple[Array, Array]:
    counts = sides.size(counted)
    return _at_least(least, sides.total(hits, counted) / counts, counts)


def _of_scores(moves: Moves) -> dict[str, tuple[Array, Array]]:
    sides, judged, flawless = moves.sides, moves.judged, moves.loss <= FLAWLESS_LOSS
    errors, counts = _share(sides, scaled_error(moves.loss), moves.eligible & ~moves.in_opening)
    runs = np.zeros((2, sides.sides))
    _write_longest_runs(sides.of_ply[judged], flawless[judged], *runs)
    measures = {
        "strength": (-np.sqrt(errors), counts),  # the root makes it nearly normal
        "flawless": _share(sides, flawless, judged),
        "finds": _share(sides, flawless, moves.chances, _LEAST_CHANCES),
        "runs": _at_least(_LEAST_MOVES, np.log(runs[1] + 1), sides.size(judged)),
    }
    for lines, among in enumerate(moves.among_best, 1):
        measures[f"top{lines}"] = _share(sides, among, judged & ~np.isnan(among))
    covered = sides.mean(~np.isnan(moves.loss), np.ones_like(judged)) >= LEAST_KNOWN_SHARE
    return {name: (np.where(covered, v, np.nan), n) for name, (v, n) in measures.items()}


def _of_times(moves: Moves) -> dict[str, tuple[Array, Array]]:
    sides, known = moves.sides, ~np.isnan(moves.seconds)
    times, timed = np.log1p(np.maximum(moves.seconds, 0)), known & ~moves.in_opening
    easy, counts = known & (moves.in_opening | moves.takes_back), sides.size(timed)
    gap = sides.mean(times, timed & ~easy) - sides.mean(times, easy)
    return {
        "even_times": _at_least(_LEAST_TIMED, -sides.sample_sd(times, timed), counts),
        "blind_times": _at_least(_LEAST_TIMED, -gap, counts),
    }


@np.errstate(invalid="ignore", divide="ignore")
def with_measures(games: pa.Table, moves: Moves | None = None) -> pa.Table:
    """Return the games with each side's MEASURE_COLUMNS: a value and its number of moves."""
    moves = moves or Moves.of(games)
    own_ratings = np.concatenate([floats(games[f"{colour}_own_rating"]) for colour in COLOURS])
    # A norm for a pool's ratings says nothing about ratings on another scale.
    own_ratings[np.tile(mask_of(pc.not_equal(games["pool"], games["rating_scale"])), 2)] = np.nan
    measures = _of_scores(moves) | _of_times(moves)
    measures[NETWORK] = _at_least(
        _LEAST_TIMED, own_ratings, moves.sides.size(np.ones_like(moves.eligible))
    )
    columns = {}
    for name, pair in measures.items():
        for part, values in zip(("value", "count"), pair, strict=True):
            for colour, half in zip(COLOURS, np.split(values, 2), strict=True):
                columns[f"{colour}_{name}_{part}"] = pa.array(
                    half.astype(np.float32), from_pandas=True
                )
    return with_columns(games, columns)
