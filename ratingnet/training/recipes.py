"""Each model's default settings for training."""

from typing import NamedTuple

from ratingnet.catalogue import DEFAULT, PAPER, PAPER_NOCLOCK, PUZZLES


class Recipe(NamedTuple):
    """With a `patience`, the rate halves after that many epochs of no gain. Else it anneals."""

    epochs: float
    batch_size: int  # for each worker
    learning_rate: float
    weight_decay: float
    dropout: float
    most_plies: int
    patience: int | None = None


_OF_THE_PAPER = Recipe(50, 32, 1e-4, 1e-5, dropout=0.5, most_plies=100, patience=10)
RECIPES = {
    DEFAULT: Recipe(4, 64, 2.5e-3, 0.3, dropout=0.1, most_plies=200),
    PAPER: _OF_THE_PAPER,
    PAPER_NOCLOCK: _OF_THE_PAPER,
    PUZZLES: Recipe(6, 128, 3e-3, 0.3, dropout=0.2, most_plies=64),
}
