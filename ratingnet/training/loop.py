"""The training loop of one worker: optimising, validating and checkpoints."""

import io
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from plyscore.games.jit import Array
from plyscore.ratingnet.beliefs import RATING_SD
from plyscore.ratingnet.estimates import Interval, applies_to, interval_names
from plyscore.ratingnet.hardware import plies_per_batch
from plyscore.ratingnet.models import Model, model_bytes
from plyscore.ratingnet.paper.network import PaperNetwork
from plyscore.ratingnet.sequences import Batch, Sequences
from plyscore.ratingnet.training.batches import drawn_batches
from plyscore.ratingnet.training.muon import Muon
from plyscore.ratingnet.training.objectives import Objective
from plyscore.ratingnet.training.recipes import Recipe, Schedule
from plyscore.ratingnet.training.tasks import GameTask, Task

_LARGEST_GRADIENT_NORM = 1.0


def _optimisers(objective: Objective, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Return optimisers that decay the layers' weights, and no other parameter.

    The objective names any matrices that should learn by Muon, and Adam takes the rest.
    """
    parameters = dict(objective.named_parameters())
    matrices = [parameters.pop(name) for name in objective.MUON_MATRICES]
    weights = [values for name, values in parameters.items() if "weight" in name]
    others = [values for name, values in parameters.items() if "weight" not in name]
    groups: list[dict[str, Any]] = [
        {"params": weights, "weight_decay": recipe.weight_decay},
        {"params": others, "weight_decay": 0},
    ]
    # Only the paper's recipe has a patience. It decays weights through the gradient, as Adam does.
    algorithm = torch.optim.Adam if recipe.patience else torch.optim.AdamW
    adam = algorithm(groups, fused=True)
    if not matrices:
        return [adam]
    return [adam, Muon(matrices, recipe.weight_decay)]


class Trainer:
    """Trains one model on one worker, and can save and restore its progress."""

    def __init__(
        self, task: Task, model: Model, is_new: bool, schedule: Schedule, device: torch.device
    ) -> None:
        self._task = task
        self._model = model
        self._schedule = schedule
        self._device = device
        self._objective = task.objective(model.network, is_new).to(device)
        self._optimisers = _optimisers(self._objective, schedule.recipe)
        self.step = 0
        self.round_errors: list[float] = []  # the mean absolute validation errors, in points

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
        loss_of = shared(self._objective)
        batches = self._endless_batches(tables)
        while self.step < self._schedule.steps:
            self._take_step(loss_of, next(batches))
            ends_round = self._schedule.ends_round(self.step)
            if ends_round:
                self.round_errors.append(self._validation_error(held_out))
            yield ends_round

    def _validation_error(self, held_out: Sequences) -> float:
        """Return the first worker's mean absolute error, in points.

        Each worker has batch statistics of its own, but all must lower their rates together.
        """
        errors, _ = self._errors(held_out)
        error = torch.tensor(RATING_SD * float(np.abs(errors).mean()), device=self._device)
        if torch.distributed.is_initialized():
            torch.distributed.broadcast(error, src=0)
        return error.item()

    def _take_step(self, loss_of: nn.Module, batch: Batch) -> None:
        self._objective.train()
        self._objective.zero_grad()
        loss_of(batch).backward()
        self._objective.before_step()
        nn.utils.clip_grad_norm_(self._objective.parameters(), _LARGEST_GRADIENT_NORM)
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = self._schedule.rate(self.step, self.round_errors)
            optimiser.step()
        self._objective.after_step()
        self.step += 1

    def _examples(self, table: pa.Table) -> Sequences:
        return self._task.examples(self._model.network, table).to(self._device)

    def _endless_batches(self, tables: Callable[[], Iterable[pa.Table]]) -> Iterator[Batch]:
        random = np.random.default_rng(self.step)  # A resumed run must not repeat its first draws.
        # A run that resumes within an epoch passes over the tables that it has learned from.
        steps_to_skip = self._schedule.steps_into_epoch(self.step)
        while True:
            for table in tables():
                steps_of_table = math.ceil(len(table) / self._schedule.recipe.batch_size)
                if steps_to_skip >= steps_of_table:
                    steps_to_skip -= steps_of_table
                    continue
                steps_to_skip = 0
                weights = self._task.sampling_weights(table)
                examples = self._examples(table)
                yield from drawn_batches(examples, weights, self._schedule.recipe, random)

    @torch.no_grad()
    def _errors(self, examples: Sequences) -> tuple[Array, Array]:
        """Return each example's errors, and the network's own sds for them."""
        self._objective.eval()
        groups = list(examples.by_length(plies_per_batch(self._device)))
        results = [self._objective.errors(examples.batch(games)) for games in groups]
        original_order = np.concatenate(groups).argsort()

        def joined(parts: tuple[Tensor, ...]) -> Array:
            return torch.cat(parts).cpu().numpy()[original_order]

        errors, sds = zip(*results, strict=True)
        return joined(errors), joined(sds)

    def checkpoint(self) -> bytes:
        """Return the state that `restore` needs to resume the training."""
        objective_state = self._objective.state_dict()
        optimiser_states = [optimiser.state_dict() for optimiser in self._optimisers]
        file = io.BytesIO()
        progress = [self.step, self.round_errors, self._schedule.steps]
        torch.save([objective_state, optimiser_states, *progress], file)
        return file.getvalue()

    def restore(self, checkpoint: bytes) -> None:
        """Resume from the bytes that `checkpoint` gave.

        With another number of workers, the schedule has another length. A checkpoint of release
        0.2.0 does not state its own.
        """
        state = torch.load(io.BytesIO(checkpoint), self._device, weights_only=True)
        objective_state, optimiser_states, step, round_errors, *stated_steps = state
        earlier_steps = stated_steps[0] if stated_steps else self._schedule.steps
        self.step, self.round_errors = self._schedule.resumed(step, round_errors, earlier_steps)
        self._objective.load_state_dict(objective_state)
        for optimiser, optimiser_state in zip(self._optimisers, optimiser_states, strict=True):
            optimiser.load_state_dict(optimiser_state)

    def finished(self, validation: pa.Table, provenance: dict[str, Any]) -> bytes:
        """Return the trained model's file, with intervals fitted to the validation games."""
        examples = self._examples(validation)
        groups = examples.by_length(plies_per_batch(self._device))
        self._objective.eval()
        self._objective.finish(examples.batch(games) for games in groups)

        provenance = provenance | {"validation_errors": np.round(self.round_errors, 1).tolist()}
        model = self._model._replace(provenance=provenance, scales=self._task.scales)
        if isinstance(self._task, GameTask):
            model = model._replace(intervals=self._intervals(validation))
        return model_bytes(model)

    def _intervals(self, validation: pa.Table) -> dict[str, Interval]:
        """Return each interval that has enough validation games, by its name."""
        network = self._model.network
        by_clocks = isinstance(network, PaperNetwork) and network.uses_clocks
        intervals = {}
        for scale in validation["rating_scale"].unique().to_pylist():
            for name in interval_names(scale, by_clocks):
                games = validation.filter(applies_to(name, validation))
                interval = self._interval(games) if len(games) else None
                if interval:
                    intervals[name] = interval
        return intervals

    def _interval(self, games: pa.Table) -> Interval | None:
        examples = self._examples(games)
        errors, sds = self._errors(examples)
        truth_minus_estimate = -errors / sds
        # The priors in training assume that games are drawn with these weights.
        weights = self._task.sampling_weights(games)
        return Interval.fit(examples.plies, truth_minus_estimate, weights)
