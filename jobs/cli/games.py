"""The commands that score games."""

from typing import Annotated

import typer
from typer import Argument, Option

from plyscore.jobs.cli.options import (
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
    Model,
    Nodes,
    Out,
    Overwrite,
    Pool,
    Stockfish,
    TimeClass,
    present,
)
from plyscore.jobs.errors import CallError
from plyscore.jobs.views.terminal import caution, say, show_games, show_summary

_MOST_GAMES_SHOWN = 20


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
    """Score games into Parquet.

    The same command continues a stopped run, and adds new files.
    """
    if sample is not None and not 0 < sample <= 1:
        raise CallError("--sample must be above 0 and at most 1, such as 0.01")
    if since and until and since > until:
        raise CallError("--since is after --until: swap them")

    from plyscore.jobs.commands.score.filters import Filters
    from plyscore.jobs.commands.score.job import ScoreJob
    from plyscore.jobs.commands.score.rescoring import choose_scoring, score_inputs
    from plyscore.jobs.scored.output import Output
    from plyscore.jobs.storage.locations import Location

    players, classes = (tuple(sorted(set(map(str, names or [])))) for names in (player, time_class))
    filters = Filters(
        sample, seed, players, classes, since and since.date(), until and until.date()
    )
    output = Output(Location.of(out))
    found, analysis = score_inputs(inputs, output, allow_unfinished)
    scoring = choose_scoring(analysis, engine and str(engine), nodes, model, calibration, stockfish)
    caution(scoring.caution)
    job = ScoreJob(
        output, scoring, filters, pool and str(pool), str(device), address, stall_minutes
    )
    record = job.run(found, overwrite)
    if 0 < record.counts.scored <= _MOST_GAMES_SHOWN:
        show_games(output.games().to_pylist())
    show_summary(record, str(output.root))
    _fail_if_damaged(record.damaged_files)


def _fail_if_damaged(damage: dict[str, str]) -> None:
    for file, cause in damage.items():
        say(f"error: {file} is damaged: {cause}. The games before that were used.", stderr=True)
    if damage:
        raise typer.Exit(1)


def show(
    file: Annotated[
        str, Argument(metavar="FILE", help="A file of games, or scored output.", callback=present)
    ],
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
    """Show one game's estimates and turning points."""
    from plyscore.jobs.commands.show import show_game
    from plyscore.jobs.scoring.choices import Scoring

    show_game(
        file, game, out, lambda: Scoring.of(str(engine), nodes, model, calibration, stockfish)
    )
