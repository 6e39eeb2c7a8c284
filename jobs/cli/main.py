"""The `plyscore` program."""

import gc
import sys
from typing import Annotated

import typer

from plyscore.games.faults import NoCacheError
from plyscore.jobs.cli import calibrate, export, forget, games, models, players, sweep
from plyscore.jobs.cli.diagnosis import report_failure, start_log
from plyscore.jobs.errors import JobError
from plyscore.jobs.execution.process import collect_rarely, stop_on_signals
from plyscore.jobs.storage.downloads import fetching_once
from plyscore.jobs.views.terminal import say

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(games.score)
app.command()(games.show)
app.command()(export.export)
app.command()(forget.forget)
app.command()(players.players)
app.command()(sweep.sweep)
app.command()(calibrate.calibrate)
app.command()(models.train)
app.command()(models.evaluate)
app.command()(models.puzzles)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        say(f"plyscore {version('plyscore')}")
        raise typer.Exit


@app.callback()
def plyscore(
    context: typer.Context,
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Rating trajectories and strength estimates for chess archives."""
    start_log()
    if context.invoked_subcommand != "show":  # it reads a stream only as far as its one game
        context.with_resource(fetching_once())


def main() -> None:
    stop_on_signals()
    collect_rarely()
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # for names in any script
    try:
        app()
    except NoCacheError as error:
        sys.exit(report_failure(JobError(str(error))))
    except Exception as error:
        sys.exit(report_failure(error))
    finally:
        gc.freeze()  # or the exit would spend half a second looking for garbage
