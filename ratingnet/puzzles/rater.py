"""The stage that rates rows of a puzzle file."""

import numpy as np
import pyarrow as pa
import torch

from games.columns import mask_of, numbers, with_columns
from ratingnet.beliefs import in_points
from ratingnet.models import Model
from ratingnet.puzzles.table import parse_puzzles

_TURNS_PER_BATCH = 1024


class PuzzleRater:
    """Adds `estimate`, which is null where `reason` and `detail` say what is wrong with a row."""

    def __init__(self, model: Model, device: str = "cpu") -> None:
        self._network, self._device = model.network.to(device), device

    @torch.inference_mode()
    def __call__(self, rows: pa.Table) -> pa.Table:
        puzzles = parse_puzzles(rows)
        sound = np.flatnonzero(mask_of(puzzles["reason"].is_null()))
        ratings = np.full(len(rows), np.nan)
        inputs = self._network.inputs(puzzles.take(sound)).to(self._device)
        for chosen in inputs.by_length(_TURNS_PER_BATCH):
            ratings[sound[chosen]] = self._network(inputs.batch(chosen))[0].cpu().numpy()
        estimates = numbers(in_points(ratings).round(), pa.float32())
        return with_columns(
            puzzles.drop_columns(["moves", "start_fen", "fen", "line"]), {"estimate": estimates}
        )
