"""Number the squares of the board: 0 is a1, 7 is h1 and 63 is h8. Files and ranks count from 0."""

from plyscore.games.jit import inline_kernel

SQUARES = 64


@inline_kernel
def square_at(file: int, rank: int) -> int:
    return 8 * rank + file


@inline_kernel
def file_of(square: int) -> int:
    return square % 8


@inline_kernel
def rank_of(square: int) -> int:
    return square // 8


@inline_kernel
def distance(first: int, second: int) -> int:
    """Return the number of steps that a king needs from one square to another."""
    files_apart = abs(file_of(first) - file_of(second))
    ranks_apart = abs(rank_of(first) - rank_of(second))
    return max(files_apart, ranks_apart)
