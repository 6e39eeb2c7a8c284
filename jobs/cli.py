"""The command line. Each command imports its job late, so that --help is quick."""

import signal
import sys
from datetime import datetime
from enum import StrEnum
from typing import Annotated

import typer
from typer import Argument, Option

from games.names import POOLS
from games.time_control import TIME_CLASSES
from jobs.display import say, show_games, show_summary
from jobs.errors import CallError, JobError
from jobs.layout import DEVICES
from ratingnet.catalogue import GAME_MODELS, PUZZLES
from strength.budgets import ENGINE_SETTINGS

_MOST_GAMES_SHOWN = 20
_DATE_FORMATS = ["%Y-%m-%d", "%Y.%m.%d", "%Y/%m/%d"]

EngineSetting = StrEnum("EngineSetting", ENGINE_SETTINGS)  # type: ignore[misc]
TimeClass = StrEnum("TimeClass", TIME_CLASSES)  # type: ignore[misc]
PoolName = StrEnum("PoolName", POOLS)  # type: ignore[misc]
ModelKind = StrEnum("ModelKind", [*GAME_MODELS, PUZZLES])  # type: ignore[misc]
DeviceName = StrEnum("DeviceName", DEVICES)  # type: ignore[misc]
_AUTO, _STANDARD = DeviceName["auto"], EngineSetting["standard"]

Inputs = Annotated[list[str], Argument(metavar="INPUT...", help="Files, folders, globs or URLs.")]
Out = Annotated[str, Option("--out", metavar="OUT", help="A folder or URL.")]
Engine = Annotated[
    EngineSetting, Option(help="Where move quality comes from.", case_sensitive=False)
]
Nodes = Annotated[int | None, Option(help="Nodes a position, in place of the setting's own.")]
Stockfish = Annotated[
    str | None, Option(metavar="PATH", help="Else STOCKFISH_PATH, PATH, /usr/games.")
]
Model = Annotated[str, Option(metavar="NAME|PATH", help="default, paper, paper-noclock or a file.")]
Device = Annotated[DeviceName, Option(help="auto takes a GPU where there is one.")]
Address = Annotated[str | None, Option(metavar="RAY_ADDRESS", help="Else Ray starts here.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace earlier output; do not continue it.")
]
Day = Annotated[
    datetime | None,
    Option(metavar="DATE", formats=_DATE_FORMATS, help="YYYY-MM-DD in UTC, itself included."),
]

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def plyscore() -> None:
    """Rating trajectories and strength estimates for chess archives."""


@app.command()
def score(
    inputs: Inputs,
    out: Out,
    engine: Engine = _STANDARD,
    nodes: Nodes = None,
    stockfish: Stockfish = None,
    model: Model = "default",
    calibration: Annotated[
        str, Option(metavar="NAME|PATH", help="default, pawnbook or a file.")
    ] = "default",
    device: Device = _AUTO,
    address: Address = None,
    overwrite: Overwrite = False,
    sample: Annotated[float | None, Option(metavar="FRACTION", help="Of the games.")] = None,
    seed: Annotated[int, Option(help="Chooses the sample.")] = 0,
    player: Annotated[list[str] | None, Option(metavar="NAME", help="Repeat for several.")] = None,
    time_class: Annotated[
        list[TimeClass] | None, Option(help="Repeat for several.", case_sensitive=False)
    ] = None,
    since: Day = None,
    until: Day = None,
    pool: Annotated[
        PoolName | None, Option(help="Whose ratings games with no link hold.", case_sensitive=False)
    ] = None,
) -> None:
    """Score games and write them as Parquet. The same command continues a stopped run."""
    if sample is not None and not 0 < sample <= 1:
        raise CallError("--sample must be above 0 and at most 1, such as 0.01")
    if since and until and since > until:
        raise CallError("--since is after --until: swap them")

    from jobs.filters import Filters
    from jobs.output import Output
    from jobs.score import ScoreJob
    from jobs.scoring import Scoring
    from jobs.storage import Location

    players, classes = (tuple(sorted(set(map(str, names or [])))) for names in (player, time_class))
    filters = Filters(
        sample, seed, players, classes, since and since.date(), until and until.date()
    )
    scoring = Scoring.of(str(engine), nodes, model, calibration, stockfish)
    output = Output(Location.of(out))
    job = ScoreJob(output, scoring, filters, pool and str(pool), str(device), address)
    record = job.run(inputs, overwrite)
    if 0 < record["counts"]["scored"] <= _MOST_GAMES_SHOWN:
        show_games(output.games().to_pylist())
    show_summary(record, str(output.root))
    _fail_if_damaged(record["damaged_files"])


@app.command()
def train(
    inputs: Inputs,
    out: Out,
    model: Annotated[
        ModelKind | None, Option(help="What to train.  [default: default, or that of --start]")
    ] = None,
    start: Annotated[str | None, Option(metavar="NAME|PATH", help="Weights to start from.")] = None,
    reference: Annotated[
        list[str] | None, Option(metavar="INPUT", help="Inputs that stand for the population.")
    ] = None,
    epochs: Annotated[
        float | None, Option(min=0.001, max=10_000, metavar="N", help="Passes over the data.")
    ] = None,
    batch_size: Annotated[
        int | None, Option(min=2, max=16_384, metavar="N", help="For each worker.")
    ] = None,
    learning_rate: Annotated[float | None, Option(min=1e-9, max=1, metavar="RATE")] = None,
    anneal: Annotated[
        bool, Option("--anneal", help="Lower the paper's rate steadily to 0.")
    ] = False,
    seed: Annotated[int, Option(min=0, max=2**31, metavar="N")] = 0,
    workers: Annotated[
        int | None, Option(min=1, metavar="N", help="Else one for each GPU, or one.")
    ] = None,
    device: Device = _AUTO,
    address: Address = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a model on archives, scored output or puzzles. The same command resumes."""
    from jobs.scoring import choose_start
    from jobs.storage import Location
    from jobs.train import TrainJob
    from ratingnet.training.recipes import RECIPES

    kind, weights = choose_start(model and str(model), start)
    changes = {"epochs": epochs, "batch_size": batch_size, "learning_rate": learning_rate}
    recipe = RECIPES[kind]._replace(**{name: value for name, value in changes.items() if value})  # type: ignore[arg-type]
    recipe = recipe._replace(patience=None) if anneal else recipe
    job = TrainJob(
        Location.of(out),
        kind,
        weights,
        recipe,
        reference or [],
        seed,
        workers,
        str(device),
        address,
    )
    say(f"Model: {job.run(inputs, overwrite)}")


@app.command()
def evaluate(
    inputs: Inputs,
    model: Annotated[
        str, Option(metavar="NAME|PATH", help="A model of games or of puzzles.")
    ] = "default",
    engine: Annotated[
        EngineSetting | None, Option(help="Else off for archives; scored output keeps its own.")
    ] = None,
    nodes: Nodes = None,
    stockfish: Stockfish = None,
    out: Annotated[
        str, Option("--out", metavar="OUT", help="For the figures and plots.")
    ] = "plyscore-evaluation",
    device: Device = _AUTO,
    address: Address = None,
) -> None:
    """Compare a model's ratings with the true ones."""
    from jobs.evaluate import EvaluateJob
    from jobs.storage import Location

    EvaluateJob(
        Location.of(out), model, engine and str(engine), nodes, stockfish, str(device), address
    ).run(inputs)


@app.command()
def puzzles(
    inputs: Annotated[
        list[str], Argument(metavar="FILE.csv...", help="With PuzzleId, FEN, Moves.")
    ],
    out: Out,
    model: Annotated[str, Option(metavar="NAME|PATH", help="puzzles or a file.")] = "puzzles",
    device: Device = _AUTO,
    address: Address = None,
) -> None:
    """Rate puzzles from their positions and moves, into OUT/puzzles.parquet."""
    from jobs.puzzles import write_puzzle_ratings
    from jobs.storage import Location

    write_puzzle_ratings(inputs, Location.of(out), model, str(device), address)


def _fail_if_damaged(damage: dict[str, str]) -> None:
    for file, cause in damage.items():
        say(f"error: {file} is damaged: {cause}. The games before that were used.", stderr=True)
    if damage:
        raise typer.Exit(1)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except JobError as error:
        say(f"error: {error}", stderr=True)
        sys.exit(error.exit_status)
