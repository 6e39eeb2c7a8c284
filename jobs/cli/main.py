"""The command line. Each command imports its job late, so that --help is quick."""

import signal
import sys
from typing import Annotated

import typer
from typer import Argument, Option

from jobs.cli.options import (
    AUTO,
    STANDARD,
    Address,
    AllowUnfinished,
    Calibration,
    Day,
    Device,
    Engine,
    EngineSetting,
    Inputs,
    Method,
    Model,
    ModelKind,
    Nodes,
    Out,
    Overwrite,
    Pool,
    PoolName,
    ScoredInputs,
    Stockfish,
    TimeClass,
)
from jobs.errors import CallError, JobError
from jobs.views.terminal import say, show_games, show_summary

_MOST_GAMES_SHOWN = 20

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
    engine: Annotated[
        EngineSetting | None,
        Option(help="Else standard; scored output keeps its analysis.", case_sensitive=False),
    ] = None,
    nodes: Nodes = None,
    stockfish: Stockfish = None,
    model: Model = "default",
    calibration: Calibration = "default",
    device: Device = AUTO,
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
    pool: Pool = None,
    allow_unfinished: AllowUnfinished = False,
    stall_minutes: Annotated[
        float | None,
        Option(min=0.01, metavar="N", help="Fail after so long with no progress.  [default: 30]"),
    ] = None,
) -> None:
    """Score games into Parquet. The same command continues a stopped run, and adds new files."""
    if sample is not None and not 0 < sample <= 1:
        raise CallError("--sample must be above 0 and at most 1, such as 0.01")
    if since and until and since > until:
        raise CallError("--since is after --until: swap them")

    from jobs.files.storage import Location
    from jobs.score.filters import Filters
    from jobs.score.job import ScoreJob
    from jobs.score.output import Output
    from jobs.score.rescoring import choose_scoring, score_inputs

    players, classes = (tuple(sorted(set(map(str, names or [])))) for names in (player, time_class))
    filters = Filters(
        sample, seed, players, classes, since and since.date(), until and until.date()
    )
    output = Output(Location.of(out))
    found, analysis = score_inputs(inputs, output, allow_unfinished)
    scoring = choose_scoring(analysis, engine and str(engine), nodes, model, calibration, stockfish)
    if caution := scoring.calibration.caution(scoring.setting):
        say(caution, stderr=True)
    job = ScoreJob(
        output, scoring, filters, pool and str(pool), str(device), address, stall_minutes
    )
    record = job.run(found, overwrite)
    if 0 < record.counts.scored <= _MOST_GAMES_SHOWN:
        show_games(output.games().to_pylist())
    show_summary(record, str(output.root))
    _fail_if_damaged(record.damaged_files)


@app.command()
def players(
    scored: ScoredInputs,
    out: Out,
    player: Annotated[str | None, Option(metavar="NAME", help="Show this one's history.")] = None,
    exclude: Annotated[
        str | None, Option(metavar="FILE", help="Ids or links of games that change nothing.")
    ] = None,
    calibration: Annotated[
        str | None, Option(metavar="NAME|PATH", help="Else the one that each run was scored with.")
    ] = None,
    allow_unfinished: AllowUnfinished = False,
    address: Address = None,
) -> None:
    """Follow each player's rating, strength, Elo and Glicko-2 from game to game."""
    from jobs.files.scored import Scored
    from jobs.files.storage import Location
    from jobs.players.exclusions import read_exclusions
    from jobs.players.job import PlayersJob
    from jobs.players.tables import show_players

    runs, excluded = (
        Scored.of(scored, allow_unfinished),
        read_exclusions(exclude) if exclude else [],
    )
    job = PlayersJob(Location.of(out), calibration, excluded, player, address)
    show_players(job.run(runs), player, excluded, str(job.out / "players.parquet"))


@app.command()
def calibrate(
    scored: ScoredInputs,
    out: Out,
    method: Annotated[
        Method, Option(help="pawnbook is its own refit; reference fits only what sweep needs.")
    ] = Method.default,
    pool: Annotated[
        PoolName | None, Option(help="Else the commonest.", case_sensitive=False)
    ] = None,
    population: Annotated[
        list[str] | None, Option(metavar="SCORED", help="Unselected games, if the others are not.")
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**31, metavar="N", help="Chooses the sample.")] = 0,
    per_player: Annotated[
        int, Option(min=1, metavar="N", help="The most games of one player in a time class.")
    ] = 20,
    per_stratum: Annotated[
        int,
        Option(
            min=10, max=100_000, metavar="N", help="The most sides of a rating band and time class."
        ),
    ] = 5_000,
    allow_unfinished: AllowUnfinished = False,
    address: Address = None,
) -> None:
    """Fit the strength scale and the sweep's reference, and add them to OUT/strength-model.json."""
    from jobs.calibrate.job import CalibrateJob
    from jobs.files.scored import Scored
    from jobs.files.storage import Location
    from strength.sampling import Design

    design = Design(seed, per_player, per_stratum)
    CalibrateJob(Location.of(out), str(method), design, pool and str(pool), address).run(
        Scored.of(scored, allow_unfinished), Scored.of(population or [], allow_unfinished)
    )


@app.command()
def sweep(
    scored: ScoredInputs,
    out: Out,
    deep: Annotated[
        int | None,
        Option(
            min=0,
            max=10_000,
            metavar="N",
            help="Top players to analyse again. Else the flagged, up to 20.",
        ),
    ] = None,
    calibration: Annotated[
        str, Option(metavar="PATH", help="A file from calibrate, perhaps with @VERSION.")
    ] = "default",
    nodes: Annotated[int | None, Option(help="For the second stage.")] = None,
    stockfish: Stockfish = None,
    allow_unfinished: AllowUnfinished = False,
    address: Address = None,
) -> None:
    """Rank players by how unlike honest ones they play. The same command resumes."""
    from jobs.files.scored import Scored
    from jobs.files.storage import Location
    from jobs.sweep.findings import show_findings
    from jobs.sweep.job import SweepJob

    job = SweepJob(Location.of(out), deep, calibration, nodes, stockfish, address)
    show_findings(job.run(Scored.of(scored, allow_unfinished)), str(job.out / "report.html"))


@app.command()
def show(
    file: Annotated[str, Argument(metavar="FILE", help="A file of games, or scored output.")],
    game: Annotated[int, Option(min=1, metavar="N", help="Which game, from 1.")] = 1,
    out: Annotated[
        str | None, Option("--out", metavar="PAGE.html", help="Also write its page.")
    ] = None,
    engine: Engine = STANDARD,
    nodes: Nodes = None,
    stockfish: Stockfish = None,
    model: Model = "default",
    calibration: Calibration = "default",
) -> None:
    """Score one game in this process, and show its estimates and turning points."""
    from jobs.scoring import Scoring
    from jobs.show import show_game

    show_game(
        file, game, out, lambda: Scoring.of(str(engine), nodes, model, calibration, stockfish)
    )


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
    device: Device = AUTO,
    address: Address = None,
    overwrite: Overwrite = False,
    allow_unfinished: AllowUnfinished = False,
) -> None:
    """Train a model on archives, scored output or puzzles. The same command resumes."""
    from jobs.files.storage import Location
    from jobs.scoring import choose_start
    from jobs.train.job import TrainJob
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
        allow_unfinished,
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
    device: Device = AUTO,
    address: Address = None,
    allow_unfinished: AllowUnfinished = False,
) -> None:
    """Compare a model's ratings with the true ones."""
    from jobs.evaluate.job import EvaluateJob
    from jobs.files.storage import Location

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


@app.command()
def puzzles(
    inputs: Annotated[
        list[str], Argument(metavar="FILE.csv...", help="With PuzzleId, FEN, Moves.")
    ],
    out: Out,
    model: Annotated[str, Option(metavar="NAME|PATH", help="puzzles or a file.")] = "puzzles",
    device: Device = AUTO,
    address: Address = None,
) -> None:
    """Rate puzzles from their positions and moves, into OUT/puzzles.parquet."""
    from jobs.files.storage import Location
    from jobs.puzzles import write_puzzle_ratings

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
