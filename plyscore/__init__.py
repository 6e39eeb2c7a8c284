"""Rating trajectories and strength estimates for chess archives: the Python API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from plyscore.jobs.errors import CalibrationWarning, CallError, JobError, RejectedGameWarning

if TYPE_CHECKING:
    from plyscore.jobs.api.datasets import score_dataset
    from plyscore.jobs.api.outputs import ScoredOutput, open_scored
    from plyscore.jobs.api.tables import score_files, score_games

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
_MODULES = {"score_games": "tables", "score_files": "tables", "score_dataset": "datasets"}
_MODULES |= {"open_scored": "outputs", "ScoredOutput": "outputs"}


def __getattr__(name: str) -> Any:
    """Imported late, so that `plyscore --help` loads no torch, and only `score_dataset` Ray."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"plyscore.jobs.api.{_MODULES[name]}"), name)
