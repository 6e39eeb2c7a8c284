"""The commands that train and judge models, and rate puzzles."""

from typing import Annotated, Any

from typer import Argument, Option

from plyscore.jobs.cli.options import (
    AUTO,
    Address,
    AllowUnfinished,
    Device,
    Encoding,
    EngineSetting,
    Inputs,
    Json,
    MaiaFolder,
    ModelKind,
    Nodes,
    Out,
    Overwrite,
    Pool,
    Priors,
    Stockfish,
    Verbose,
    existing_paths,
    plain,
)


def train(
    inputs: Inputs,
    out: Out,
    model: Annotated[
        ModelKind | None,
        Option(help="The kind of model to train.  [default: that of --start, or default]"),
    ] = None,
    start: Annotated[
        str | None, Option(metavar="NAME|PATH", help="The model whose weights to start from.")
    ] = None,
    teacher: Annotated[
        str | None,
        Option(
            metavar="NAME|PATH",
            help="A default or large model whose estimates this one learns from.",
        ),
    ] = None,
    maia: MaiaFolder = None,
    maia_games: Annotated[
        int,
        Option(min=1, max=500_000, metavar="N", help="The most games that Maia reads for large."),
    ] = 100_000,
    maia_cache: Annotated[
        str | None,
        Option(metavar="FOLDER", help="Keep what Maia has read here, for later training to use."),
    ] = None,
    pool: Pool = None,
    prior: Priors = None,
    reference: Annotated[
        list[str] | None,
        Option(metavar="INPUT", help="One of the inputs that shows who plays. Repeatable."),
    ] = None,
    epochs: Annotated[
        float | None,
        Option(min=0.001, max=10_000, metavar="N", help="How many passes to make over the data."),
    ] = None,
    batch_size: Annotated[
        int | None,
        Option(min=2, max=16_384, metavar="N", help="How many examples a worker takes in a step."),
    ] = None,
    learning_rate: Annotated[
        float | None, Option(min=1e-9, max=1, metavar="RATE", help="The highest learning rate.")
    ] = None,
    dropout: Annotated[
        float | None, Option(min=0, max=0.9, metavar="SHARE", help="The share of units to drop.")
    ] = None,
    plies: Annotated[
        int | None, Option(min=2, metavar="N", help="Learn from each game's first N plies.")
    ] = None,
    anneal: Annotated[
        bool, Option("--anneal", help="Lower a paper model's learning rate steadily to 0.")
    ] = False,
    seed: Annotated[
        int, Option(min=0, max=2**31, metavar="N", help="The seed for shuffling and new weights.")
    ] = 0,
    workers: Annotated[
        int | None,
        Option(min=1, metavar="N", help="How many workers train.  [default: one a GPU, or one]"),
    ] = None,
    device: Device = AUTO,
    address: Address = None,
    overwrite: Overwrite = False,
    encoding: Encoding = None,
    allow_unfinished: AllowUnfinished = False,
    verbose: Verbose = False,
    json: Json = False,
) -> None:
    """Train a model on archives, scored output or puzzles.

    Run the same command again to continue stopped training.
    """
    from plyscore.jobs.commands.train.job import TrainJob
    from plyscore.jobs.commands.train.lesson import MaiaPlan
    from plyscore.jobs.inputs.priors import read_priors
    from plyscore.jobs.inputs.splits import ReadOptions
    from plyscore.jobs.scoring.choices import choose_start, choose_teacher
    from plyscore.jobs.scoring.maia import find_maia
    from plyscore.jobs.storage.locations import Location
    from plyscore.ratingnet.catalogue import LARGE
    from plyscore.ratingnet.training.recipes import RECIPES, TAUGHT_RECIPES

    kind, weights = choose_start(plain(model), start)
    chosen_teacher = choose_teacher(kind, teacher) if teacher else None
    maia_plan = None
    if kind == LARGE or (chosen_teacher and chosen_teacher.kind == LARGE):
        cache = Location.of(maia_cache) if maia_cache else None
        maia_plan = MaiaPlan(find_maia(maia), maia_games, cache)
    changes = {
        "epochs": epochs,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "dropout": dropout,
        "most_plies": plies,
    }
    given: dict[str, Any] = {name: value for name, value in changes.items() if value is not None}
    usual_recipe = TAUGHT_RECIPES[kind] if teacher else RECIPES[kind]
    recipe = usual_recipe._replace(**given)
    if anneal:
        recipe = recipe._replace(patience=None)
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
        ReadOptions(plain(pool), encoding),
        allow_unfinished,
        read_priors(prior or []),
        chosen_teacher.file if chosen_teacher else None,
        maia_plan,
    )
    job.run(inputs, overwrite)


def evaluate(
    inputs: Inputs,
    model: Annotated[
        str, Option(metavar="NAME|PATH", help="The model to judge, of games or of puzzles.")
    ] = "default",
    maia: MaiaFolder = None,
    engine: Annotated[
        EngineSetting | None,
        Option(
            help="Where the scores of positions come from. By default archives get none, "
            "and scored output keeps those that it has."
        ),
    ] = None,
    nodes: Nodes = None,
    stockfish: Stockfish = None,
    out: Annotated[
        str, Option("--out", metavar="OUT", help="The folder or URL for the figures and plots.")
    ] = "plyscore-evaluation",
    pool: Pool = None,
    device: Device = AUTO,
    address: Address = None,
    encoding: Encoding = None,
    allow_unfinished: AllowUnfinished = False,
    verbose: Verbose = False,
    json: Json = False,
) -> None:
    """Compare a model's ratings with the true ones."""
    from plyscore.jobs.commands.evaluate.job import EvaluateJob
    from plyscore.jobs.inputs.splits import ReadOptions
    from plyscore.jobs.scoring.choices import ChosenModel
    from plyscore.jobs.storage.locations import Location

    job = EvaluateJob(
        out=Location.of(out),
        model=ChosenModel.for_scoring(model, maia),
        engine=plain(engine),
        nodes=nodes,
        stockfish=stockfish,
        device=str(device),
        address=address,
        reading=ReadOptions(plain(pool), encoding),
        allow_unfinished=allow_unfinished,
    )
    job.run(inputs)


def puzzles(
    inputs: Annotated[
        list[str],
        Argument(
            metavar="FILE.csv...",
            help="Tables with the columns PuzzleId, FEN and Moves.",
            callback=existing_paths,
        ),
    ],
    out: Out,
    model: Annotated[
        str, Option(metavar="NAME|PATH", help="The model: puzzles, or a file from plyscore train.")
    ] = "puzzles",
    device: Device = AUTO,
    address: Address = None,
    verbose: Verbose = False,
    json: Json = False,
) -> None:
    """Rate puzzles, and write the ratings to OUT/puzzles.parquet."""
    from plyscore.jobs.commands.puzzles import write_puzzle_ratings
    from plyscore.jobs.storage.locations import Location

    write_puzzle_ratings(inputs, Location.of(out), model, str(device), address)
