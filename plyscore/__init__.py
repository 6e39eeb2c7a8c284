"""Rating trajectories and strength estimates for chess archives.

`score_games`, `score_files` and `score_dataset` score games, and `open_scored` opens what the
command `plyscore score` wrote. `players`, `sweep`, `calibrate` and `evaluate` run the commands of
the same names, and return tables.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from plyscore.jobs.errors import (
    CalibrationWarning,
    CallError,
    DriftError,
    JobError,
    JobWarning,
    RejectedGameWarning,
)

if TYPE_CHECKING:
    from plyscore.jobs.api.commands import calibrate, evaluate, players, sweep
    from plyscore.jobs.api.datasets import score_dataset
    from plyscore.jobs.api.local import score_files, score_games
    from plyscore.jobs.api.results import (
        CalibrateResult,
        EvaluateResult,
        PlayersResult,
        SweepResult,
    )
    from plyscore.jobs.api.scored import ScoredOutput, open_scored

    __version__: str

__all__ = [
    "CalibrateResult",
    "CalibrationWarning",
    "CallError",
    "DriftError",
    "EvaluateResult",
    "JobError",
    "JobWarning",
    "PlayersResult",
    "RejectedGameWarning",
    "ScoredOutput",
    "SweepResult",
    "calibrate",
    "evaluate",
    "open_scored",
    "players",
    "score_dataset",
    "score_files",
    "score_games",
    "sweep",
]

# These are imported on first use, so that `import plyscore` and `plyscore --help` are quick.
_NAMES_BY_MODULE = {
    "commands": ("calibrate", "evaluate", "players", "sweep"),
    "datasets": ("score_dataset",),
    "local": ("score_files", "score_games"),
    "results": ("CalibrateResult", "EvaluateResult", "PlayersResult", "SweepResult"),
    "scored": ("ScoredOutput", "open_scored"),
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("plyscore")
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"plyscore.jobs.api.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
