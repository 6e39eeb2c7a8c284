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
_FEN = re.compile(r"[\w/ -]{15,100}", re.ASCII)
_UCI = re.compile(r"([a-h][1-8]){2}[qrbn]?")


def _fault(fen: str, moves: list[str]) -> Fault | None:
    if not _FEN.fullmatch(fen):
        return Fault("bad_position", f"{fen[:100]!r} is not a FEN")
    if unknown := [move for move in moves if not _UCI.fullmatch(move)]:
        return Fault("unknown_move", f"{unknown[0][:20]!r} is not a UCI move")
    if not 2 <= len(moves) <= MOST_PUZZLE_PLIES or len(moves) % 2:
        wanted = f"an even number up to {MOST_PUZZLE_PLIES}: a move to set it up, then the solution"
        return Fault("bad_record", f"it has {len(moves)} plies, and a puzzle needs {wanted}")
    return None


def _entry(fen: str | None, line: str | None) -> Entry:
    fen, moves = " ".join((fen or "").split()), (line or "").lower().split()
    fault = _fault(fen, moves)
    return Entry(b"*" if fault else f'[FEN "{fen}"]\n\n{" ".join(moves)} *'.encode(), fault)


def parse_puzzles(rows: pa.Table) -> pa.Table:
    """Return the rows with their moves, parsed from `fen` and `line`.

    A bad row gets a `reason` and a `detail` instead.
    """
    games = parse_games(list(map(_entry, rows["fen"].to_pylist(), rows["line"].to_pylist())))
    return with_columns(
        rows, games.select(["start_fen", "moves", "plies", "flags", "reason", "detail"])
    )


_TURNS_PER_BATCH = 1024


@torch.inference_mode()
def puzzle_ratings(network: torch.nn.Module, device: str, inputs: Sequences) -> Array:
    """Return each puzzle's standardised rating, from a network that is on the device."""
    ratings, inputs = np.empty(len(inputs.plies)), inputs.to(device)
    for chosen in inputs.by_length(_TURNS_PER_BATCH):
        ratings[chosen] = network(inputs.batch(chosen))[0].cpu().numpy()
    return ratings


class PuzzleRater:
    """A stage that adds `estimate`. It is null for a bad row, which has a `reason` and `detail`."""

    def __init__(self, model: Model, estimate: Callable[[Sequences], Array]) -> None:
        self._network, self._estimate = model.network, estimate

    def __call__(self, rows: pa.Table) -> pa.Table:
        puzzles = parse_puzzles(rows)
        valid = np.flatnonzero(mask_of(puzzles["reason"].is_null()))
        ratings = np.full(len(rows), np.nan)
        if len(valid):
            ratings[valid] = self._estimate(self._network.inputs(puzzles.take(valid)))
        estimates = numbers(in_points(ratings).round(), pa.float32())
        return with_columns(
            puzzles.drop_columns(["moves", "start_fen", "fen", "line"]), {"estimate": estimates}
        )
