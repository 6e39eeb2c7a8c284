"""What each kind of model costs to run, from which a job decides on workers and GPUs."""

from typing import NamedTuple

from plyscore.ratingnet.catalogue import DEFAULT, LARGE, PAPER, PAPER_NOCLOCK, PUZZLES


class Cost(NamedTuple):
    """What one worker spends on a usual game."""

    seconds: float = 0  # on one core, with no GPU
    gpu_speedup: float = 1  # how many times as quick it is with its share of a GPU


# The seconds were measured. The speed-ups are guesses, which `make check-gpu` would measure.
COSTS = {
    DEFAULT: Cost(seconds=0.00024, gpu_speedup=2),
    LARGE: Cost(seconds=0.08, gpu_speedup=30),
    PAPER: Cost(seconds=0.0028, gpu_speedup=6),
    PAPER_NOCLOCK: Cost(seconds=0.0028, gpu_speedup=6),
    PUZZLES: Cost(seconds=0.0003, gpu_speedup=2),
}
