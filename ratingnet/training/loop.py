"""The training loop of one worker: drawing batches, optimising, validating and checkpoints."""

import io
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import nn

from plyscore.games.jit import Array
from plyscore.ratingnet.beliefs import RATING_SD, Interval
from plyscore.ratingnet.hardware import plies_per_batch
from plyscore.ratingnet.models import Model, model_bytes
from plyscore.ratingnet.sequences import Batch, Sequences
from plyscore.ratingnet.training.objectives import Objective
from plyscore.ratingnet.training.recipes import Recipe, Schedule
from plyscore.ratingnet.training.tasks import GameTask, Task

_BATCHES_SORTED_TOGETHER = 32  # a larger number saves padding, but makes batches less random


def drawn_batches(
    examples: Sequences, sampling_weights: Array, recipe: Recipe, random: np.random.Generator
) -> Iterator[Batch]:
    """Yield one epoch of games, drawn by weight, in batches of games of similar length."""
    count = math.ceil(len(sampling_weights) / recipe.batch_size) * recipe.batch_size
    # The draws are evenly spaced, so that no game is repeated more than its weight requires.
    points = (np.arange(count) + random.random()) / count * sampling_weights.sum()
    drawn = random.permutation(
        np.searchsorted(sampling_weights.cumsum(), points).clip(max=len(sampling_weights) - 1)
    )
    span = recipe.batch_size * _BATCHES_SORTED_TOGETHER
    for games in np.split(drawn, range(span, count, span)):
        by_length = games[np.argsort(examples.plies[games], kind="stable")]
        for chosen in random.permutation(by_length.reshape(-1, recipe.batch_size)):
            shortest = int(examples.plies[chosen[0]]) if recipe.trims else recipe.most_plies
            yield examples.batch(chosen, min(shortest, recipe.most_plies))


def _optimiser(objective: Objective, recipe: Recipe) -> torch.optim.Optimizer:
    # The paper decays weights through the gradient, as plain Adam does.
    kind = torch.optim.Adam if recipe.patience else torch.optim.AdamW
    weights = [p for name, p in objective.named_parameters() if "weight" in name]
    others = [p for name, p in objective.named_parameters() if "weight" not in name]
    groups: list[dict[str, Any]] = [
        {"params": weights, "weight_decay": recipe.weight_decay},
        {"params": others},
    ]
    return kind(groups, recipe.learning_rate, weight_decay=0, fused=True)


class Trainer:
    """Trains one model on one worker, and can save and restore its progress."""

    def __init__(
        self, task: Task, model: Model, is_new: bool, schedule: Schedule, device: torch.device
    ) -> None:
        self._task, self._model, self._schedule, self._device = task, model, schedule, device
        self._objective = task.objective(model.network, is_new).to(device)
        self._optimiser = _optimiser(self._objective, schedule.recipe)
        self.step, self.round_errors = 0, list[float]()

    def learn(
        self,
        tables: Callable[[], Iterable[pa.Table]],
        validation: pa.Table,
        shared: Callable[[nn.Module], nn.Module] = lambda objective: objective,
    ) -> Iterator[bool]:
        """Train to the end of the schedule, yielding after each step whether it ended a round.

        `tables` gives one pass over the data. `shared` wraps the objective for several workers.
        """
        held_out = self._examples(validation)
        loss_of, batches = shared(self._objective), self._batches(tables)
        while self.step < self._schedule.steps:
            for group in self._optimiser.param_groups:
                group["lr"] = self._schedule.rate(self.step, self.round_errors)
            self._objective.train()
            self._optimiser.zero_grad()
            loss_of(next(batches)).backward()
            nn.utils.clip_grad_norm_(self._objective.parameters(), 1.0)
            self._optimiser.step()
            self.step += 1
            if ends_round := self._schedule.ends_round(self.step):
                self.round_errors.append(
                    RATING_SD * float(np.abs(self._errors(held_out)[0]).mean())
                )
            yield ends_round

    def _examples(self, table: pa.Table) -> Sequences:
        return self._task.examples(self._model.network, table).to(self._device)

    def _batches(self, tables: Callable[[], Iterable[pa.Table]]) -> Iterator[Batch]:
        random = np.random.default_rng(self.step)
        while True:
            for table in tables():
                sampling_weights = self._task.sampling_weights(table)
                yield from drawn_batches(
                    self._examples(table), sampling_weights, self._schedule.recipe, random
                )

    @torch.no_grad()
    def _errors(self, examples: Sequences) -> Array:
        """Return each example's errors, and then the network's own sds for them."""
        self._objective.eval()
        groups = list(examples.by_length(plies_per_batch(self._device)))
        found = [torch.stack(self._objective.errors(examples.batch(rows))) for rows in groups]
        return torch.cat(found, 1).cpu().numpy()[:, np.concatenate(groups).argsort()]

    def checkpoint(self) -> bytes:
        """Return the state that `restore` needs to resume the training."""
        file = io.BytesIO()
        torch.save(
            [
                self._objective.state_dict(),
                self._optimiser.state_dict(),
                self.step,
                self.round_errors,
            ],
            file,
        )
        return file.getvalue()

    def restore(self, checkpoint: bytes) -> None:
        state = torch.load(io.BytesIO(checkpoint), self._device, weights_only=True)
        objective, optimiser, self.step, self.round_errors = state
        self._objective.load_state_dict(objective)
        self._optimiser.load_state_dict(optimiser)

    def finished(self, validation: pa.Table, provenance: dict[str, Any]) -> bytes:
        """Return the trained model's file, with intervals fitted to the validation games."""
        examples = self._examples(validation)
        batches = map(examples.batch, examples.by_length(plies_per_batch(self._device)))
        self._objective.eval().finish(batches)
        provenance = provenance | {"validation_errors": np.round(self.round_errors, 1).tolist()}
        model = self._model._replace(provenance=provenance, scales=self._task.scales)
        if isinstance(self._task, GameTask):
            model = model._replace(intervals=dict(self._intervals(validation)))
        return model_bytes(model)

    def _intervals(self, validation: pa.Table) -> Iterator[tuple[str, Interval]]:
        for scale in validation["rating_scale"].unique().to_pylist():
            games = validation.filter(pc.field("rating_scale") == scale)
            errors, sds = self._errors(examples := self._examples(games))
            weights = self._task.sampling_weights(games)  # as the priors in training assume
            if interval := Interval.fit(examples.plies, -errors / sds, weights):
                yield scale, interval
