"""Define what can be wrong with a game or a file, and the limits on a game."""

from typing import NamedTuple

MAX_PLIES = 2048
MAX_GAME_BYTES = 8 << 20


class Fault(NamedTuple):
    """The reason why one game is rejected, and a sentence that gives the detail."""

    reason: str
    detail: str


TOO_LARGE = Fault(
    "too_large", f"the game has over {MAX_GAME_BYTES >> 20} MiB of text, so only its start is kept"
)
NO_GAME = Fault("no_moves", "the text holds no game")
CUT_OFF = Fault("cut_off", "the file is damaged before the end of this game")


class DamagedFileError(Exception):
    """A file is cut off or corrupt, so that the rest of it cannot be read."""


class NoCacheError(Exception):
    """There is nowhere to keep compiled code."""
