"""Checking and parsing the rows of a puzzle file, and the stage that rates them."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import torch

from plyscore.games.columns import mask_of, numbers, with_columns
from plyscore.games.faults import Fault
from plyscore.games.formats.entries import Entry
from plyscore.games.jit import Array
from plyscore.games.parse import parse_games
from plyscore.ratingnet.beliefs import in_points
from plyscore.ratingnet.models import Model
from plyscore.ratingnet.sequences import Sequences

MOST_PUZZLE_PLIES = 64
_TURNS_PER_BATCH = 1024
# These only keep other text out of the PGN. The game reader checks the position and the moves.
_FEN = re.compile(r"[\w/ -]{15,100}", re.ASCII)
_UCI = re.compile(r"([a-h][1-8]){2}[qrbn]?")
_GAME_WITHOUT_MOVES = b"*"


def _fault(fen: str, moves: list[str]) -> Fault | None:
    """Return what is wrong with the form of a puzzle, or None."""
    if not _FEN.fullmatch(fen):
        return Fault("bad_position", f"{fen[:100]!r} is not a FEN")
    for move in moves:
        if not _UCI.fullmatch(move):
            return Fault("unknown_move", f"{move[:20]!r} is not a UCI move")
    plies = len(moves)
    if plies % 2 == 1 or not 2 <= plies <= MOST_PUZZLE_PLIES:
        wanted = f"an even number up to {MOST_PUZZLE_PLIES}: a move to set it up, then the solution"
        return Fault("bad_record", f"it has {plies} plies, and a puzzle needs {wanted}")
    return None


def _as_a_game(fen: str | None, line: str | None) -> Entry:
    """Return a puzzle as the PGN of a game from a set position."""
    fen = " ".join((fen or "").split())
    moves = (line or "").lower().split()
    fault = _fault(fen, moves)
    if fault:
        return Entry(_GAME_WITHOUT_MOVES, fault)
    movetext = " ".join(moves)
    return Entry(f'[FEN "{fen}"]\n\n{movetext} *'.encode())


def parse_puzzles(rows: pa.Table) -> pa.Table:
    """Return the rows with their moves, parsed from `fen` and `line`.

    A bad row gets a `reason` and a `detail` instead.
    """
    puzzles = rows.select(["fen", "line"]).to_pylist()
    games = parse_games([_as_a_game(puzzle["fen"], puzzle["line"]) for puzzle in puzzles])
    parsed = games.select(["start_fen", "moves", "plies", "flags", "reason", "detail"])
    return with_columns(rows, parsed)


@torch.inference_mode()
def puzzle_ratings(network: torch.nn.Module, device: str, inputs: Sequences) -> Array:
    """Return each puzzle's standardised rating, from a network that is on the device."""
    inputs = inputs.to(device)
    ratings = np.empty(len(inputs.plies))
    for puzzles in inputs.by_length(_TURNS_PER_BATCH):
        of_the_batch, _ = network(inputs.batch(puzzles))
        ratings[puzzles] = of_the_batch.cpu().numpy()
    return ratings


class PuzzleRater:
    """A stage that adds `estimate`. It is null for a bad row, which has a `reason` and `detail`."""

    def __init__(self, model: Model, estimate: Callable[[Sequences], Array]) -> None:
        self._network = model.network
        self._estimate = estimate

    def __call__(self, rows: pa.Table) -> pa.Table:
        puzzles = parse_puzzles(rows)
        is_valid = mask_of(puzzles["reason"].is_null())
        ratings = np.full(len(rows), np.nan)
        if is_valid.any():
            inputs = self._network.inputs(puzzles.filter(is_valid))
            ratings[is_valid] = self._estimate(inputs)
        estimates = numbers(in_points(ratings).round(), pa.float32())
        without_moves = puzzles.drop_columns(["moves", "start_fen", "fen", "line"])
        return with_columns(without_moves, {"estimate": estimates})
