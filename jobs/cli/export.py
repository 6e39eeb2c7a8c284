"""The options of `plyscore export`."""

from enum import StrEnum
from typing import Annotated

from typer import Option

from plyscore.jobs.cli.options import (
    Address,
    AllowUnfinished,
    Day,
    Json,
    Out,
    PlayersFrom,
    SampleSeed,
    ScoredInputs,
    TimeClass,
    Verbose,
)
from plyscore.jobs.views.terminal import emit, say


class TableName(StrEnum):
    sides = "sides"
    moves = "moves"


def export(
    scored: ScoredInputs,
    table: Annotated[
        TableName,
        Option(help="A row for each side of a game, or for each move.", case_sensitive=False),
    ],
    out: Out,
    sample: Annotated[
        float | None, Option(metavar="FRACTION", help="Export only this share of the games.")
    ] = None,
    seed: SampleSeed = 0,
    player: Annotated[
        list[str] | None,
        Option(
            metavar="NAME|ID",
            help="Export only the rows of the player with this name or FIDE id. Repeatable.",
        ),
    ] = None,
    players_from: PlayersFrom = None,
    time_class: Annotated[
        list[TimeClass] | None,
        Option(help="Export only games of this time class. Repeatable.", case_sensitive=False),
    ] = None,
    since: Day = None,
    until: Day = None,
    allow_unfinished: AllowUnfinished = False,
    address: Address = None,
    verbose: Verbose = False,
    json: Json = False,
) -> None:
    """Write scored games as a flat table of sides or of moves."""
    from plyscore.jobs.commands.census import repeats_sentence
    from plyscore.jobs.commands.export.job import ExportJob
    from plyscore.jobs.commands.export.rows import FLAT_TABLES
    from plyscore.jobs.commands.score.filters import Filters
    from plyscore.jobs.inputs.player_lists import chosen_players
    from plyscore.jobs.scored.reader import Scored
    from plyscore.jobs.storage.locations import Location

    players = chosen_players(player, players_from)
    filters = Filters.checked(sample, seed, players, time_class or [], since, until)
    job = ExportJob(Location.of(out), FLAT_TABLES[table], filters, address)
    summary = job.run(Scored.of(scored, allow_unfinished))
    if not emit("summary", out=str(job.out), table=table, **summary._asdict()):
        say(repeats_sentence(summary.repeated_games))
        say(f"Wrote {summary.rows:,} rows from {summary.games:,} games: {job.out / table}")
