"""The stage that adds a model's ratings to a table of games."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import torch

from plyscore.games.columns import lists, mask_of, numbers, offsets_of, with_columns
from plyscore.games.schema import COLOURS
from plyscore.ratingnet.beliefs import RATING_SD, Estimates, in_points
from plyscore.ratingnet.catalogue import ModelError
from plyscore.ratingnet.default.network import CausalNetwork, FastCausalNetwork
from plyscore.ratingnet.models import Model
from plyscore.ratingnet.paper.fast import FastPaperNetwork
from plyscore.ratingnet.paper.network import PaperNetwork
from plyscore.ratingnet.schema import RATING_COLUMNS, network_columns


def estimator(model: Model, device: str) -> Callable[[pa.Table], Estimates]:
    """Return the function that runs a game model quickly on the device."""
    if isinstance(model.network, CausalNetwork):
        return FastCausalNetwork(model.network, torch.device(device))
    if isinstance(model.network, PaperNetwork):
        return FastPaperNetwork(model.network, torch.device(device))
    raise ModelError("this model rates puzzles, not games: use it with plyscore puzzles")


class Rater:
    """A stage that adds RATING_COLUMNS.

    They are null for games from a set position, which no model was trained on.
    """

    def __init__(self, model: Model, device: str = "cpu") -> None:
        self._estimate, self._interval = estimator(model, device), model.interval
        self._most_games = 1 << 30

    def _within_memory(self, games: pa.Table) -> Estimates:
        """Return the estimates, halving the number of games at once whenever a GPU runs out."""
        parts, done = [], 0
        while done < len(games):
            some = games.slice(done, self._most_games)
            try:
                parts.append(self._estimate(some))
                done += len(some)
            except torch.OutOfMemoryError:
                if len(some) == 1:
                    raise
                self._most_games = len(some) // 2
        return Estimates(*map(np.concatenate, zip(*parts, strict=True)))

    def __call__(self, games: pa.Table) -> pa.Table:
        plies = games["plies"].to_numpy()
        known = mask_of(games["start_fen"].is_null()) & (plies > 0)
        if not known.any():
            return with_columns(games, {}, RATING_COLUMNS)
        shown = network_columns(games)
        estimates = self._within_memory(shown if known.all() else shown.filter(known))
        values = {"rating": estimates.whole, "own_rating": estimates.own}
        if self._interval:
            ends = self._interval.around(estimates.whole, estimates.sd, plies[known])
            values["rating_low"], values["rating_high"] = ends

        columns, offsets = {}, offsets_of(plies * known)
        rows = pa.array(np.cumsum(known) - 1, mask=~known)
        for side, colour in enumerate(COLOURS):
            trajectory = pa.array(in_points(estimates.trajectories[:, side]).round())
            columns[f"{colour}_trajectory"] = lists(trajectory, offsets, known)
            for name, both in values.items():
                points = numbers(in_points(both[:, side]).round(), pa.float32())
                columns[f"{colour}_{name}"] = points.take(rows)
        mean, sd = estimates.prior.T
        for name, prior in {
            "prior_rating": in_points(mean),
            "prior_rating_sd": sd * RATING_SD,
        }.items():
            columns[name] = numbers(prior.round(), pa.float32()).take(rows)
        return with_columns(games, columns, RATING_COLUMNS)
