"""The arguments and options that several commands share."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from plyscore.games import POOLS
from plyscore.games.time_control import TIME_CLASSES
from plyscore.jobs.errors import CallError, explained
from plyscore.jobs.execution.layout import DEVICES
from plyscore.ratingnet.catalogue import GAME_MODELS, PUZZLES
from plyscore.strength.engine.budgets import ENGINE_SETTINGS

_DATE_FORMATS = ["%Y-%m-%d", "%Y.%m.%d", "%Y/%m/%d"]

EngineSetting = StrEnum("EngineSetting", ENGINE_SETTINGS)  # type: ignore[misc]
TimeClass = StrEnum("TimeClass", TIME_CLASSES)  # type: ignore[misc]
PoolName = StrEnum("PoolName", POOLS)  # type: ignore[misc]
ModelKind = StrEnum("ModelKind", [*GAME_MODELS, PUZZLES])  # type: ignore[misc]
DeviceName = StrEnum("DeviceName", DEVICES)  # type: ignore[misc]
Method = StrEnum("Method", ["default", "pawnbook", "reference"])
AUTO, STANDARD = DeviceName["auto"], EngineSetting["standard"]


def present(paths: str | list[str]) -> str | list[str]:
    """A mistyped path is refused before anything slow is imported."""
    from plyscore.jobs.storage.locations import Location

    for given in map(Location.of, [paths] if isinstance(paths, str) else paths):
        if given.is_local:
            with explained(f"read {given}"):
                given.named()
    return paths


def _runnable(stockfish: str | None) -> str | None:
    from plyscore.strength.engine.process import EngineError, find_stockfish

    try:
        return stockfish and find_stockfish(stockfish)
    except EngineError as error:
        raise CallError(str(error)) from None


def _shipped_or_present(model: str) -> str:
    from plyscore.jobs.inputs.option_files import check_chosen_file
    from plyscore.jobs.storage.locations import Location

    if model not in (names := (*GAME_MODELS, PUZZLES)) and Location.of(model).is_local:
        check_chosen_file("--model", Location.of(model), names)
    return model


Inputs = Annotated[
    list[str], Argument(metavar="INPUT...", help="Files, folders, globs or URLs.", callback=present)
]
Out = Annotated[str, Option("--out", metavar="OUT", help="A folder or URL.")]
Engine = Annotated[
    EngineSetting, Option(help="Where move quality comes from.", case_sensitive=False)
]
Nodes = Annotated[int | None, Option(help="Nodes a position, in place of the setting's own.")]
Stockfish = Annotated[
    str | None,
    Option(metavar="PATH", help="Else STOCKFISH_PATH, PATH, /usr/games.", callback=_runnable),
]
Model = Annotated[
    str,
    Option(
        metavar="NAME|PATH",
        help="default, paper, paper-noclock or a file.",
        callback=_shipped_or_present,
    ),
]
Device = Annotated[DeviceName, Option(help="auto takes a GPU where there is one.")]
Address = Annotated[str | None, Option(metavar="RAY_ADDRESS", help="Else Ray starts here.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace earlier output; do not continue it.")
]
Day = Annotated[
    datetime | None,
    Option(metavar="DATE", formats=_DATE_FORMATS, help="YYYY-MM-DD in UTC, itself included."),
]

ScoredInputs = Annotated[
    list[str],
    Argument(
        metavar="SCORED...",
        help="The OUT of plyscore score, or a glob of several.",
        callback=present,
    ),
]
AllowUnfinished = Annotated[
    bool, Option("--allow-unfinished", help="Use what a run that is not complete has written.")
]
Pool = Annotated[
    PoolName | None, Option(help="Whose ratings games with no link hold.", case_sensitive=False)
]
Calibration = Annotated[
    str, Option(metavar="NAME|PATH", help="default, pawnbook or a file, perhaps with @VERSION.")
]
