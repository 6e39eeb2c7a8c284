"""Each model's default training settings, and the schedule of steps and learning rates."""

import math
from typing import NamedTuple

from plyscore.ratingnet.catalogue import DEFAULT, PAPER, PAPER_NOCLOCK, PUZZLES


class Recipe(NamedTuple):
    """The settings for training a model.

    With a `patience`, the learning rate halves after that many epochs without a gain. Without one,
    it rises and then falls linearly.
    """

    epochs: float
    batch_size: int  # for each worker
    learning_rate: float
    weight_decay: float
    dropout: float
    most_plies: int
    patience: int | None = None
    trims: bool = False  # whether a batch's games are cut to the length of its shortest


_OF_THE_PAPER = Recipe(50, 32, 1e-4, 1e-5, dropout=0.5, most_plies=100, patience=10, trims=True)
RECIPES = {
    DEFAULT: Recipe(9, 64, 2.5e-3, 0.25, dropout=0.1, most_plies=200),
    PAPER: _OF_THE_PAPER,
    PAPER_NOCLOCK: _OF_THE_PAPER,
    PUZZLES: Recipe(6, 128, 3e-3, 0.3, dropout=0.2, most_plies=64),
}
TAUGHT = Recipe(2, 32, 2e-3, 0.05, dropout=0, most_plies=40, trims=True)  # a paper model's

_WARM_UP = 0.05
_MOST_STEPS_IN_A_ROUND = 2000


class Schedule(NamedTuple):
    """The steps of a training run, in rounds that each end with validation and a checkpoint."""

    recipe: Recipe
    steps: int
    steps_per_round: int
    rounds_per_epoch: int

    @classmethod
    def of(cls, recipe: Recipe, examples_per_worker: int) -> "Schedule":
        per_epoch = math.ceil(examples_per_worker / recipe.batch_size)
        rounds = math.ceil(per_epoch / _MOST_STEPS_IN_A_ROUND)
        return cls(
            recipe, math.ceil(recipe.epochs * per_epoch), math.ceil(per_epoch / rounds), rounds
        )

    def ends_round(self, steps_done: int) -> bool:
        return steps_done % self.steps_per_round == 0 or steps_done == self.steps

    def rate(self, step: int, round_errors: list[float]) -> float:
        """Return the learning rate at a step, given the validation errors so far."""
        if patience := self.recipe.patience:
            epoch_errors = round_errors[self.rounds_per_epoch - 1 :: self.rounds_per_epoch]
            return self.recipe.learning_rate / 2 ** _plateaus(epoch_errors, patience)
        done = (step + 0.5) / self.steps
        return self.recipe.learning_rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))


def _plateaus(errors: list[float], patience: int) -> int:
    best, waited, plateaus = math.inf, 0, 0
    for error in errors:
        best, waited = min(best, error), 0 if error < best else waited + 1
        if waited > patience:
            waited, plateaus = 0, plateaus + 1
    return plateaus
