"""Rating trajectories and strength estimates for chess archives."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from plyscore.jobs.errors import CalibrationWarning, CallError, JobError, RejectedGameWarning

if TYPE_CHECKING:
    from plyscore.jobs.api.datasets import score_dataset
    from plyscore.jobs.api.local import score_files, score_games
    from plyscore.jobs.api.scored import ScoredOutput, open_scored

__all__ = [
    "CalibrationWarning",
    "CallError",
    "JobError",
    "RejectedGameWarning",
    "ScoredOutput",
    "open_scored",
    "score_dataset",
    "score_files",
    "score_games",
]


def __getattr__(name: str) -> Any:
    """Import the functions late, so that `plyscore --help` is quick and only one loads Ray."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = {"score_dataset": "datasets", "open_scored": "scored", "ScoredOutput": "scored"}
    module = modules.get(name, "local")
    return getattr(import_module(f"plyscore.jobs.api.{module}"), name)
