"""The commands that train and judge models, and rate puzzles."""

from typing import Annotated

from typer import Argument, Option

from plyscore.jobs.cli.options import (
    AUTO,
    Address,
    AllowUnfinished,
    Device,
    EngineSetting,
    Inputs,
    ModelKind,
    Nodes,
    Out,
    Overwrite,
    Stockfish,
    present,
)
from plyscore.jobs.views.terminal import say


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
    device: Device = AUTO,
    address: Address = None,
    overwrite: Overwrite = False,
    allow_unfinished: AllowUnfinished = False,
) -> None:
    """Train a model on archives, scored output or puzzles.

    The same command resumes.
    """
    from plyscore.jobs.commands.train.job import TrainJob
    from plyscore.jobs.scoring.choices import choose_start
    from plyscore.jobs.storage.locations import Location
    from plyscore.ratingnet.training.recipes import RECIPES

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
        allow_unfinished,
    )
    say(f"Model: {job.run(inputs, overwrite)}")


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
    device: Device = AUTO,
    address: Address = None,
    allow_unfinished: AllowUnfinished = False,
) -> None:
    """Compare a model's ratings with the true ones."""
    from plyscore.jobs.commands.evaluate import EvaluateJob
    from plyscore.jobs.storage.locations import Location

    EvaluateJob(
        Location.of(out),
        model,
        engine and str(engine),
        nodes,
        stockfish,
        str(device),
        address,
        allow_unfinished,
    ).run(inputs)


def puzzles(
    inputs: Annotated[
        list[str],
        Argument(metavar="FILE.csv...", help="With PuzzleId, FEN, Moves.", callback=present),
    ],
    out: Out,
    model: Annotated[str, Option(metavar="NAME|PATH", help="puzzles or a file.")] = "puzzles",
    device: Device = AUTO,
    address: Address = None,
) -> None:
    """Rate puzzles, into OUT/puzzles.parquet."""
    from plyscore.jobs.commands.puzzles import write_puzzle_ratings
    from plyscore.jobs.storage.locations import Location

    write_puzzle_ratings(inputs, Location.of(out), model, str(device), address)
