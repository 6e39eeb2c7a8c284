"""The commands that score games."""

from typing import Annotated

import typer
from typer import Argument, Option

from plyscore.jobs.cli.options import (
    AUTO,
    Address,
    AllowUnfinished,
    Calibration,
    Day,
    Device,
    Encoding,
    EngineSetting,
    Inputs,
    Json,
    MaiaFolder,
    Model,
    Nodes,
    OptionalCalibration,
    OptionalModel,
    Overwrite,
    PlayersFrom,
    Pool,
    SampleSeed,
    Scale,
    Stockfish,
    TimeClass,
    Verbose,
    existing_paths,
    plain,
)
from plyscore.jobs.errors import CallError


def score(
    inputs: Inputs,
    out: Annotated[
        str | None,
        Option(
            "--out",
            metavar="OUT",
            help="The folder or URL to write to. It is required, except with --dry-run.",
        ),
    ] = None,
    dry_run: Annotated[
        bool,
        Option("--dry-run", help="Only estimate the games, core-hours, time and size of output."),
    ] = False,
    engine: Annotated[
        EngineSetting | None,
        Option(
            help="Where the scores of positions come from. By default archives get standard, "
            "and scored output keeps the analysis that it has.",
            case_sensitive=False,
        ),
    ] = None,
    nodes: Nodes = None,
    stockfish: Stockfish = None,
    model: Model = "default",
    maia: MaiaFolder = None,
    calibration: Calibration = "default",
    device: Device = AUTO,
    address: Address = None,
    overwrite: Overwrite = False,
    replace: Annotated[
        list[str] | None,
        Option(
            metavar="FILE",
            help="Score this file of the input again, in place of its earlier rows. Repeatable.",
        ),
    ] = None,
    sample: Annotated[
        float | None, Option(metavar="FRACTION", help="Score only this share of the games.")
    ] = None,
    seed: SampleSeed = 0,
    player: Annotated[
        list[str] | None,
        Option(
            metavar="NAME|ID",
            help="Score only the games of the player with this name or FIDE id. Repeatable.",
        ),
    ] = None,
    players_from: PlayersFrom = None,
    time_class: Annotated[
        list[TimeClass] | None,
        Option(help="Score only games of this time class. Repeatable.", case_sensitive=False),
    ] = None,
    since: Day = None,
    until: Day = None,
    pool: Pool = None,
    scale: Scale = None,
    encoding: Encoding = None,
    allow_unfinished: AllowUnfinished = False,
    stall_minutes: Annotated[
        float | None,
        Option(min=0.01, metavar="N", help="Fail after so long with no progress.  [default: 30]"),
    ] = None,
    verbose: Verbose = False,
    json: Json = False,
) -> None:
    """Score games, and write the results as Parquet.

    Run the same command again to continue a stopped run, or to add new files.
    """
    if out is None and not dry_run:
        raise CallError("Missing option '--out'. Give the folder or URL to write to")

    from plyscore.jobs.commands.score.filters import Filters
    from plyscore.jobs.commands.score.job import ScoreJob, inputs_of
    from plyscore.jobs.commands.score.rescoring import choose_scoring, runs_to_rescore
    from plyscore.jobs.commands.score.summary import check_some_were_scored, show_summary
    from plyscore.jobs.inputs.player_lists import chosen_players
    from plyscore.jobs.inputs.splits import ReadOptions
    from plyscore.jobs.scoring.choices import ChosenModel
    from plyscore.jobs.storage.locations import Location

    filters = Filters.checked(
        sample=sample,
        seed=seed,
        players=chosen_players(player, players_from),
        time_classes=map(str, time_class or []),
        since=since.date() if since else None,
        until=until.date() if until else None,
    )
    root = None if out is None else Location.of(out)
    runs = runs_to_rescore(inputs, root, allow_unfinished, encoding)
    chosen_model = ChosenModel.for_scoring(model, maia)
    scoring = choose_scoring(runs, plain(engine), nodes, chosen_model, calibration, stockfish)
    scoring = scoring.on_scale(plain(scale))
    reading = ReadOptions(plain(pool), encoding)
    if dry_run or not root:
        from plyscore.jobs.commands.score import dry_run as estimating

        files = inputs_of(inputs, runs, reading).files
        estimating.dry_run(files, scoring, filters, reading, address, str(device))
        return
    job = ScoreJob(
        root,
        scoring,
        filters,
        reading,
        model,
        calibration,
        str(device),
        address,
        stall_minutes,
        overwrite,
        [Location.of(file) for file in replace or []],
    )
    record, wholly_rejected = job.run(inputs, runs)
    show_summary(root, record, encoding)
    if record.damaged_files:
        raise typer.Exit(1)
    check_some_were_scored(root, record, wholly_rejected)


def show(
    file: Annotated[
        str,
        Argument(
            metavar="FILE", help="A file of games, or scored output.", callback=existing_paths
        ),
    ],
    game: Annotated[
        str, Option(metavar="N|ID", help="The game's number from 1, or its game_id or link.")
    ] = "1",
    out: Annotated[
        str | None, Option("--out", metavar="PAGE.html", help="Also write the game's page here.")
    ] = None,
    engine: Annotated[
        EngineSetting | None,
        Option(
            help="Where the estimates' scores come from. By default a file gets standard, and "
            "scored output keeps what it has. With off or embedded, Stockfish is not run.",
            case_sensitive=False,
        ),
    ] = None,
    nodes: Nodes = None,
    stockfish: Stockfish = None,
    model: OptionalModel = None,
    maia: MaiaFolder = None,
    calibration: OptionalCalibration = None,
    pool: Pool = None,
    scale: Scale = None,
    encoding: Encoding = None,
    verbose: Verbose = False,
    json: Json = False,
) -> None:
    """Show one game's estimates, mistakes and turning points."""
    from plyscore.jobs.commands.show.job import ShowJob
    from plyscore.jobs.inputs.splits import ReadOptions

    options = ReadOptions(plain(pool), encoding)
    choices = plain(engine), nodes, model, calibration, stockfish, maia
    ShowJob(options, plain(scale), *choices).run(file, game, out)
