"""The stage that adds a model's ratings to a table of games."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from plyscore.games.columns import lists, mask_of, numbers, offsets_of, with_columns
from plyscore.games.jit import Array
from plyscore.games.schema import COLOURS
from plyscore.ratingnet.beliefs import RATING_SD, Estimates, in_points
from plyscore.ratingnet.default.network import CausalNetwork, FastCausalNetwork
from plyscore.ratingnet.models import Model, Network
from plyscore.ratingnet.paper.fast import FastPaperNetwork
from plyscore.ratingnet.paper.network import PaperNetwork
from plyscore.ratingnet.puzzles.rater import puzzle_ratings
from plyscore.ratingnet.schema import RATING_COLUMNS, network_columns
from plyscore.ratingnet.sequences import Sequences


def estimator(model: Model, device: str = "cpu") -> Callable[[Sequences], Any]:
    """Return the function that runs a model quickly on the device, from its network's inputs."""
    if isinstance(model.network, CausalNetwork):
        return FastCausalNetwork(model.network, torch.device(device))
    if isinstance(model.network, PaperNetwork):
        return FastPaperNetwork(model.network, torch.device(device))
    return partial(puzzle_ratings, model.network.to(device), device)


def lean_inputs(network: Network, games: pa.Table) -> Sequences:
    """Return a network's inputs for inference. This work is always a CPU's."""
    if isinstance(network, CausalNetwork):
        return network.inputs(games, is_lean=True)
    return network.inputs(games)


class Rater:
    """A stage that adds RATING_COLUMNS, on each game's `rating_scale`.

    They are null for games from a set position, which no model was trained on.
    """

    def __init__(
        self, model: Model, estimate: Callable[[Sequences], Estimates] | None = None
    ) -> None:
        self._network, self._intervals = model.network, model.intervals
        self._estimate = estimate or estimator(model)
        self._most_games = 1 << 30

    def _within_memory(self, games: pa.Table) -> Estimates:
        """Return the estimates, halving the number of games at once whenever a GPU runs out."""
        parts, done = [], 0
        while done < len(games):
            some = games.slice(done, self._most_games)
            try:
                parts.append(self._estimate(lean_inputs(self._network, some)))
                done += len(some)
            except torch.OutOfMemoryError:
                if len(some) == 1:
                    raise
                self._most_games = len(some) // 2
        fields = zip(*parts, strict=True)
        return Estimates._make(None if each[0] is None else np.concatenate(each) for each in fields)

    def __call__(self, games: pa.Table) -> pa.Table:
        plies = games["plies"].to_numpy()
        known = mask_of(games["start_fen"].is_null()) & (plies > 0)
        if not known.any():
            return with_columns(games, {}, RATING_COLUMNS)
        shown = network_columns(games)
        estimates = self._within_memory(shown := shown if known.all() else shown.filter(known))
        columns, offsets = {}, offsets_of(plies * known)
        rows = pa.array(np.cumsum(known) - 1, mask=~known)
        paths = {"trajectory": estimates.trajectories, "own_trajectory": estimates.own_trajectories}
        for name, both in paths.items():
            for colour, path in zip(COLOURS, both.T, strict=True) if both is not None else []:
                columns[f"{colour}_{name}"] = lists(
                    pa.array(in_points(path).round()), offsets, known
                )
        for name, values in self._by_game(estimates, shown).items():
            columns[name] = numbers(values.round(), pa.float32()).take(rows)
        return with_columns(games, columns, RATING_COLUMNS)

    def _by_game(self, estimates: Estimates, games: pa.Table) -> dict[str, Array]:
        """Return the columns that have one value for each game, in points."""
        columns, of_sides = {}, {"rating": in_points(estimates.whole)}
        plies = games["plies"].to_numpy()
        ends = np.full((2, *estimates.whole.shape), np.nan)
        for scale, interval in self._intervals.items():
            rows = mask_of(pc.equal(games["rating_scale"], scale))
            ends[:, rows] = interval.around(estimates.whole[rows], estimates.sd[rows], plies[rows])
        of_sides["rating_low"], of_sides["rating_high"] = in_points(ends)
        if estimates.own_trajectories is not None:
            of_sides["own_rating"] = in_points(estimates.own_trajectories[plies.cumsum() - 1])
        if estimates.unshrunk is not None and estimates.unshrunk_sd is not None:
            of_sides["unshrunk_rating"] = in_points(estimates.unshrunk)
            of_sides["unshrunk_rating_se"] = estimates.unshrunk_sd * RATING_SD
        if estimates.prior is not None:
            mean, sd = estimates.prior.T
            columns = {"prior_rating": in_points(mean), "prior_rating_sd": sd * RATING_SD}
        for name, both in of_sides.items():
            columns |= {f"{colour}_{name}": v for colour, v in zip(COLOURS, both.T, strict=True)}
        return columns
