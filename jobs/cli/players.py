"""The options of `plyscore players`."""

from typing import Annotated

from typer import Option

from plyscore.jobs.cli.options import (
    Address,
    AllowUnfinished,
    Json,
    Out,
    ScoredInputs,
    Verbose,
)


def players(
    scored: ScoredInputs,
    out: Out,
    player: Annotated[
        str | None,
        Option(
            metavar="NAME|ID",
            help="A name or a FIDE id. Print that player's latest games, and write their page.",
        ),
    ] = None,
    exclude: Annotated[
        str | None,
        Option(metavar="FILE", help="A list of the ids or links of games that must not count."),
    ] = None,
    calibration: Annotated[
        str | None,
        Option(
            metavar="NAME|PATH",
            help="The strength scale. By default each run keeps the one that it was scored with.",
        ),
    ] = None,
    allow_unfinished: AllowUnfinished = False,
    address: Address = None,
    verbose: Verbose = False,
    json: Json = False,
) -> None:
    """Follow each player's ratings from game to game."""
    from plyscore.jobs.commands.players.job import PlayersJob
    from plyscore.jobs.commands.players.tables import show_players
    from plyscore.jobs.inputs.exclusions import read_exclusions
    from plyscore.jobs.scored.reader import Scored
    from plyscore.jobs.storage.locations import Location

    runs = Scored.of(scored, allow_unfinished)
    excluded = read_exclusions(exclude) if exclude else []
    job = PlayersJob(Location.of(out), calibration, excluded, player, address)
    show_players(job.run(runs), excluded, job.out)
