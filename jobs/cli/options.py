"""The arguments and options that several commands share."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from plyscore.games import POOLS
from plyscore.games.time_control import TIME_CLASSES
from plyscore.jobs.cli.diagnosis import be_verbose
from plyscore.jobs.errors import CallError, checking_the_call
from plyscore.jobs.execution.layout import DEVICES
from plyscore.jobs.views.terminal import speak_json
from plyscore.ratingnet.catalogue import GAME_MODELS, PUZZLES
from plyscore.strength.engine.budgets import ENGINE_SETTINGS

_DATE_FORMATS = ["%Y-%m-%d", "%Y.%m.%d", "%Y/%m/%d"]

EngineSetting = StrEnum("EngineSetting", ENGINE_SETTINGS)  # type: ignore[misc]
TimeClass = StrEnum("TimeClass", TIME_CLASSES)  # type: ignore[misc]
PoolName = StrEnum("PoolName", POOLS)  # type: ignore[misc]
ModelKind = StrEnum("ModelKind", [*GAME_MODELS, PUZZLES])  # type: ignore[misc]
DeviceName = StrEnum("DeviceName", DEVICES)  # type: ignore[misc]
Method = StrEnum("Method", ["default", "pawnbook", "reference"])
AUTO = DeviceName["auto"]


def plain(choice: StrEnum | None) -> str | None:
    """Return an option's choice as an ordinary string, which is what the jobs take."""
    return None if choice is None else choice.value


# The callbacks below refuse a mistyped value before anything slow is imported.


@checking_the_call()
def existing_paths(paths: str | list[str]) -> str | list[str]:
    from plyscore.jobs.storage.locations import Location

    listed = [paths] if isinstance(paths, str) else paths
    for location in map(Location.of, listed):
        if location.is_local:
            location.matches()  # it raises an error if there is none
    return paths


def _existing_stockfish(stockfish: str | None) -> str | None:
    if not stockfish:
        return None
    from plyscore.strength.engine.process import EngineError, find_stockfish

    try:
        return find_stockfish(stockfish)
    except EngineError as error:
        raise CallError(str(error)) from error


def _existing_model(model: str | None) -> str | None:
    from plyscore.jobs.inputs.option_files import check_option_file
    from plyscore.jobs.storage.locations import Location

    shipped = (*GAME_MODELS, PUZZLES)
    if model is not None and model not in shipped and Location.of(model).is_local:
        check_option_file("--model", Location.of(model), shipped)
    return model


def _known_encoding(encoding: str | None) -> str | None:
    from plyscore.jobs.inputs.option_files import check_encoding

    check_encoding(encoding)
    return encoding


Inputs = Annotated[
    list[str],
    Argument(
        metavar="INPUT...", help="Files, folders, globs or URLs of games.", callback=existing_paths
    ),
]
ScoredInputs = Annotated[
    list[str],
    Argument(
        metavar="SCORED...",
        help="The OUT folder of plyscore score, or a glob of several.",
        callback=existing_paths,
    ),
]
Out = Annotated[str, Option("--out", metavar="OUT", help="The folder or URL to write to.")]
Nodes = Annotated[
    int | None,
    Option(metavar="N", help="How many nodes Stockfish searches in a usual position."),
]
PlayersFrom = Annotated[
    str | None,
    Option(metavar="FILE", help="A list of names or FIDE ids for --player, with one on each line."),
]
Stockfish = Annotated[
    str | None,
    Option(
        metavar="PATH",
        help="The Stockfish to run. By default it is found in STOCKFISH_PATH, PATH or /usr/games.",
        callback=_existing_stockfish,
    ),
]
_MODEL = Option(
    metavar="NAME|PATH",
    help="The rating model: default, large, paper, paper-noclock, or a file from plyscore "
    "train. large is the most accurate, and needs Maia.",
    callback=_existing_model,
)
Model = Annotated[str, _MODEL]
OptionalModel = Annotated[str | None, _MODEL]
MaiaFolder = Annotated[
    str | None,
    Option(
        metavar="FOLDER",
        help="The folder with Maia's files. By default it is MAIA_PATH, or else a large model "
        "fetches them once.",
    ),
]
_CALIBRATION = Option(
    metavar="NAME|PATH",
    help="The strength scale: default, pawnbook, or a file from plyscore calibrate. "
    "PATH@3 takes the file's third version.",
)
Calibration = Annotated[str, _CALIBRATION]
OptionalCalibration = Annotated[str | None, _CALIBRATION]
Device = Annotated[
    DeviceName, Option(help="Where the network runs. auto uses the CPUs, and a GPU where it helps.")
]
Address = Annotated[
    str | None,
    Option(
        metavar="RAY_ADDRESS",
        help="The Ray cluster to join. By default the work runs on this machine.",
    ),
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Discard what an earlier run wrote to OUT, and start again.")
]
SampleSeed = Annotated[int, Option(metavar="N", help="The seed that chooses the sample.")]
Day = Annotated[
    datetime | None,
    Option(
        metavar="DATE",
        formats=_DATE_FORMATS,
        help="The first or last day of the games to use, as YYYY-MM-DD in UTC.",
    ),
]
AllowUnfinished = Annotated[
    bool, Option("--allow-unfinished", help="Accept scored output whose run is not complete.")
]
Pool = Annotated[
    PoolName | None,
    Option(
        help="Whose ratings are in the tags, for games that have no link or FIDE id to say so.",
        case_sensitive=False,
    ),
]
Scale = Annotated[
    PoolName | None,
    Option(
        help="Put every estimate on this pool's scale. By default each game has its own pool's, "
        "or else Lichess's.",
        case_sensitive=False,
    ),
]
Priors = Annotated[
    list[str] | None,
    Option(
        "--prior",
        metavar="POOL=MEAN,SD",
        help="Who plays in a pool whose games here are not typical, as in fide=2150,300.",
    ),
]
Encoding = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="How to read text that is not UTF-8, such as cp1251. By default it is Windows-1252.",
        callback=_known_encoding,
    ),
]
Verbose = Annotated[
    bool,
    Option(
        "--verbose",
        help="Print the log to stderr, with Ray's messages and the cause of any failure.",
        callback=be_verbose,
        is_eager=True,
    ),
]
Json = Annotated[
    bool,
    Option(
        "--json",
        help="Print progress and the summary as lines of JSON, for a scheduler.",
        callback=speak_json,
        is_eager=True,
    ),
]
