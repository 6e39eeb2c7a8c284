"""The options of `plyscore forget`."""

from typing import Annotated

from typer import Argument, Option

from plyscore.jobs.cli.options import Json, PlayersFrom, Verbose, existing_paths
from plyscore.jobs.errors import CallError
from plyscore.jobs.views.terminal import emit, say

_MADE_FROM_SCORED_OUTPUT = {
    "export": "its tables",
    "players": "its histories and pages",
    "sweep": "its lists, report, case files and games",
    "calibrate": "its samples, which name players. Then run it once without --most-drift",
    "show": "its pages",
}


def forget(
    out: Annotated[
        str, Argument(metavar="OUT", help="The OUT of plyscore score.", callback=existing_paths)
    ],
    player: Annotated[
        list[str] | None,
        Option(metavar="NAME|ID", help="The name or FIDE id of the person to forget. Repeatable."),
    ] = None,
    players_from: PlayersFrom = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only say whom it found, and what it would remove.")
    ] = False,
    verbose: Verbose = False,
    json: Json = False,
) -> None:
    """Remove a person's games from scored output, and keep them out.

    This cannot be undone. Run the same command again after a stop.
    """
    if not player and players_from is None:
        raise CallError("Missing option '--player'. Give the name or FIDE id to forget")

    from plyscore.jobs.commands.census import some_of
    from plyscore.jobs.commands.forget.job import ForgetJob
    from plyscore.jobs.inputs.player_lists import chosen_players
    from plyscore.jobs.storage.locations import Location

    names = [name.strip() for name in player or []]
    job = ForgetJob(Location.of(out), names, chosen_players(None, players_from), dry_run)
    summary = job.run()
    figures = summary._asdict() | {"dry_run": dry_run, "make_again": list(_MADE_FROM_SCORED_OUTPUT)}
    if emit("summary", out=str(job.out), **figures):
        return
    if summary.spellings:
        say(f"Found: {some_of(summary.spellings)}")
    rows = f"{summary.games:,} games and {summary.rejected_texts:,} rejected texts"
    if dry_run:
        say(f"It would remove {rows}. Nothing was changed.")
        return
    say(f"Removed {rows} from {job.out}. Later runs and rescoring will keep them out.")
    say("Delete what these commands made from it before, and make that again:")
    for command, output in _MADE_FROM_SCORED_OUTPUT.items():
        say(f"  {command}: {output}")
    say("Run forget on each OUT that was rescored from this one, too.")
    say("The input files, trained models, backups and a bucket's old versions were not changed.")
