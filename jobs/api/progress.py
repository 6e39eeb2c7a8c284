"""A progress bar for the Python functions. It is one plain line, which a notebook can show too."""

import math
import sys
import time
from typing import Self

_BAR_WIDTH = 20
_SECONDS_BETWEEN_DRAWINGS = 0.2


class ProgressBar:
    """It draws on stderr, and only if it `is_wanted`. The `with` block's end leaves it in view."""

    def __init__(self, is_wanted: bool) -> None:
        self._is_wanted = is_wanted
        self._line = ""
        self._drawn_width = 0
        self._drawn_at = -math.inf

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._end_line()

    def show(self, done: int, expected: int | None, noun: str) -> None:
        if expected:
            filled = min(_BAR_WIDTH * done // expected, _BAR_WIDTH)
            bar = ("#" * filled).ljust(_BAR_WIDTH, "-")
            self._line = f"[{bar}] {done:,} of {expected:,} {noun}"
        else:
            self._line = f"{done:,} {noun}"
        if time.monotonic() - self._drawn_at >= _SECONDS_BETWEEN_DRAWINGS:
            self._draw()

    def say(self, text: str) -> None:
        """Show a line that stays."""
        self._end_line()
        self._line = text
        self._end_line()

    def _draw(self, end: str = "") -> None:
        if self._is_wanted:
            # The spaces cover what is left of a longer line.
            print("\r" + self._line.ljust(self._drawn_width), end=end, file=sys.stderr, flush=True)
        self._drawn_width = len(self._line)
        self._drawn_at = time.monotonic()

    def _end_line(self) -> None:
        if self._line:
            self._draw(end="\n")
        self._line = ""
        self._drawn_width = 0
