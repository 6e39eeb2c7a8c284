"""Each model's default training settings, and the schedule of steps and learning rates."""

import math
from typing import NamedTuple

from plyscore.ratingnet.catalogue import DEFAULT, LARGE, PAPER, PAPER_NOCLOCK, PUZZLES

_WARM_UP_SHARE = 0.05  # of the steps
_MOST_STEPS_IN_A_ROUND = 2000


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


_OF_THE_PAPER = Recipe(
    epochs=50,
    batch_size=32,
    learning_rate=1e-4,
    weight_decay=1e-5,
    dropout=0.5,
    most_plies=100,
    patience=10,
    trims=True,
)
_CAUSAL = Recipe(
    epochs=9, batch_size=128, learning_rate=4e-3, weight_decay=0.2, dropout=0.1, most_plies=200
)
RECIPES = {
    DEFAULT: _CAUSAL,
    LARGE: _CAUSAL,
    PAPER: _OF_THE_PAPER,
    PAPER_NOCLOCK: _OF_THE_PAPER,
    PUZZLES: Recipe(
        epochs=6, batch_size=128, learning_rate=3e-3, weight_decay=0.3, dropout=0.2, most_plies=64
    ),
}
_OF_A_TAUGHT_PAPER = Recipe(
    epochs=2,
    batch_size=64,
    learning_rate=4e-3,
    weight_decay=0.05,
    dropout=0,
    most_plies=40,
    trims=True,
)
# A teacher's labels have little noise, so its student needs less holding back.
_OF_A_TAUGHT_CAUSAL = _CAUSAL._replace(weight_decay=0.08, dropout=0)
TAUGHT_RECIPES = {
    DEFAULT: _OF_A_TAUGHT_CAUSAL,
    LARGE: _OF_A_TAUGHT_CAUSAL,
    PAPER: _OF_A_TAUGHT_PAPER,
    PAPER_NOCLOCK: _OF_A_TAUGHT_PAPER,
}


def _count_plateaus(errors: list[float], patience: int) -> int:
    """Return how often the errors went for more than `patience` epochs without a new best."""
    best = math.inf
    epochs_waited = 0
    plateaus = 0
    for error in errors:
        if error < best:
            best = error
            epochs_waited = 0
        else:
            epochs_waited += 1
        if epochs_waited > patience:
            plateaus += 1
            epochs_waited = 0
    return plateaus


class Schedule(NamedTuple):
    """The steps of a training run, in rounds that each end with validation and a checkpoint."""

    recipe: Recipe
    steps: int
    steps_per_round: int
    rounds_per_epoch: int

    @classmethod
    def of(cls, recipe: Recipe, examples_per_worker: int) -> "Schedule":
        """Divide each epoch into as few equal rounds as will do."""
        steps_per_epoch = math.ceil(examples_per_worker / recipe.batch_size)
        rounds_per_epoch = math.ceil(steps_per_epoch / _MOST_STEPS_IN_A_ROUND)
        return cls(
            recipe,
            steps=math.ceil(recipe.epochs * steps_per_epoch),
            steps_per_round=math.ceil(steps_per_epoch / rounds_per_epoch),
            rounds_per_epoch=rounds_per_epoch,
        )

    def ends_round(self, steps_done: int) -> bool:
        """Return whether a round ends after so many steps. The last round may be short."""
        return steps_done % self.steps_per_round == 0 or steps_done == self.steps

    def steps_into_epoch(self, steps_done: int) -> int:
        """Return how many of the steps were taken in the epoch that is under way."""
        return steps_done % (self.steps_per_round * self.rounds_per_epoch)

    def resumed(
        self, step: int, round_errors: list[float], earlier_steps: int
    ) -> tuple[int, list[float]]:
        """Carry over the progress of a schedule of `earlier_steps`, so that the same share is done.

        Each of this schedule's rounds gets the error of the earlier round in which it would end.
        """
        if earlier_steps == self.steps:
            return step, round_errors
        steps_done = step * self.steps // earlier_steps
        rounds_done = steps_done // self.steps_per_round if round_errors else 0
        errors = []
        for number in range(1, rounds_done + 1):
            earlier_number = math.ceil(number * len(round_errors) / rounds_done)
            errors.append(round_errors[earlier_number - 1])
        return steps_done, errors

    def rate(self, step: int, round_errors: list[float]) -> float:
        """Return the learning rate at a step, given the validation errors so far."""
        if self.recipe.patience:
            # An epoch's error is that of its last round.
            epoch_errors = round_errors[self.rounds_per_epoch - 1 :: self.rounds_per_epoch]
            halvings = _count_plateaus(epoch_errors, self.recipe.patience)
            return self.recipe.learning_rate / 2**halvings
        share_done = (step + 0.5) / self.steps
        rising = share_done / _WARM_UP_SHARE
        falling = (1 - share_done) / (1 - _WARM_UP_SHARE)
        return self.recipe.learning_rate * min(rising, falling)
