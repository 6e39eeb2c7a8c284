"""The command line, one Ray job for each command, and `score_games` for work in one process."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jobs.api.tables import score_games

__all__ = ["score_games"]


def __getattr__(name: str) -> Any:
    """Imported late, so that `plyscore --help` loads no torch."""
    if name not in __all__:
        raise AttributeError(name)
    from jobs.api import tables as api

    return getattr(api, name)
