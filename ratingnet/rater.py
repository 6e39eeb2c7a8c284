"""The stage that adds a model's ratings to a table of games."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from plyscore.games.columns import lists, mask_of, numbers, offsets_of, with_columns
from plyscore.games.jit import Array
from plyscore.games.schema import COLOURS
from plyscore.ratingnet.beliefs import RATING_SD, in_points
from plyscore.ratingnet.default.network import CausalNetwork, FastCausalNetwork
from plyscore.ratingnet.estimates import Estimates, applies_to
from plyscore.ratingnet.maia.network import Maia
from plyscore.ratingnet.maia.stored import VIEW_COLUMN
from plyscore.ratingnet.maia.view import view_column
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


def _joined(parts: list[Estimates]) -> Estimates:
    """Return the estimates for the games of all the parts, one part after another."""
    fields = []
    for of_each_part in zip(*parts, strict=True):
        fields.append(None if of_each_part[0] is None else np.concatenate(of_each_part))
    return Estimates._make(fields)


def _by_colour(name: str, both: Array) -> dict[str, Array]:
    """Return White's and Black's columns, from an array with a column for each colour."""
    return {f"{colour}_{name}": both[:, index] for index, colour in enumerate(COLOURS)}


def _trajectories(estimates: Estimates) -> dict[str, Array]:
    """Return the columns that have a value for each ply, in points."""
    columns = _by_colour("trajectory", in_points(estimates.trajectories))
    if estimates.own_trajectories is not None:
        columns |= _by_colour("own_trajectory", in_points(estimates.own_trajectories))
    return columns


class Rater:
    """A stage that adds RATING_COLUMNS, on each game's `rating_scale`.

    They are null for games from a set position, which no model was trained on. A large model needs
    `maia`.
    """

    def __init__(
        self,
        model: Model,
        estimate: Callable[[Sequences], Estimates] | None = None,
        maia: Maia | None = None,
    ) -> None:
        self._maia = maia
        self._network = model.network
        self._intervals = model.intervals
        self._estimate = estimate or estimator(model)
        self._most_games: int | None = None  # There is no limit until a GPU runs out of memory.

    def __call__(self, games: pa.Table) -> pa.Table:
        plies = games["plies"].to_numpy()
        is_rated = mask_of(games["start_fen"].is_null()) & (plies > 0)
        if not is_rated.any():
            return with_columns(games, {}, RATING_COLUMNS)
        shown = network_columns(games)
        if not is_rated.all():
            shown = shown.filter(is_rated)
        estimates = self._estimate_within_memory(shown)

        # The estimates are only for the rated games, so null is put in for the others.
        offsets = offsets_of(np.where(is_rated, plies, 0))
        rows_of_estimates = pa.array(np.cumsum(is_rated) - 1, mask=~is_rated)
        columns = {}
        for name, values in _trajectories(estimates).items():
            columns[name] = lists(pa.array(values.round()), offsets, is_rated)
        for name, values in self._whole_game_values(estimates, shown).items():
            columns[name] = numbers(values.round(), pa.float32()).take(rows_of_estimates)
        return with_columns(games, columns, RATING_COLUMNS)

    def _estimate_within_memory(self, games: pa.Table) -> Estimates:
        """Return the estimates, halving the number of games at once whenever a GPU runs out."""
        parts = []
        done = 0
        while done < len(games):
            some_games = games.slice(done, self._most_games)
            try:
                if self._maia:
                    view = view_column(some_games, self._maia)
                    some_games = with_columns(some_games, {VIEW_COLUMN: view})
                parts.append(self._estimate(lean_inputs(self._network, some_games)))
                done += len(some_games)
            except torch.OutOfMemoryError:
                if len(some_games) == 1:
                    raise
                self._most_games = len(some_games) // 2
        return _joined(parts)

    def _whole_game_values(self, estimates: Estimates, games: pa.Table) -> dict[str, Array]:
        """Return the columns that have one value for each game, in points."""
        low, high = self._interval_ends(estimates, games)
        columns = _by_colour("rating", in_points(estimates.whole))
        columns |= _by_colour("rating_low", in_points(low))
        columns |= _by_colour("rating_high", in_points(high))
        if estimates.own_trajectories is not None:
            last_plies = games["plies"].to_numpy().cumsum() - 1
            columns |= _by_colour("own_rating", in_points(estimates.own_trajectories[last_plies]))
        if estimates.unshrunk is not None and estimates.unshrunk_sd is not None:
            columns |= _by_colour("unshrunk_rating", in_points(estimates.unshrunk))
            columns |= _by_colour("unshrunk_rating_se", estimates.unshrunk_sd * RATING_SD)
        if estimates.prior is not None:
            mean, sd = estimates.prior.T
            columns["prior_rating"] = in_points(mean)
            columns["prior_rating_sd"] = sd * RATING_SD
        return columns

    def _interval_ends(self, estimates: Estimates, games: pa.Table) -> tuple[Array, Array]:
        """Return the standardised ends of each rating's interval, or NaN if its scale has none."""
        plies = games["plies"].to_numpy()
        low = np.full(estimates.whole.shape, np.nan)
        high = np.full(estimates.whole.shape, np.nan)
        for name, interval in self._intervals.items():
            rows = applies_to(name, games)
            low[rows], high[rows] = interval.around(
                estimates.whole[rows], estimates.sd[rows], plies[rows]
            )
        return low, high
