"""The options of `plyscore sweep`."""

from typing import Annotated

from typer import Option

from plyscore.jobs.cli.options import (
    Address,
    AllowUnfinished,
    Day,
    Json,
    Out,
    PlayersFrom,
    ScoredInputs,
    Stockfish,
    Verbose,
)


def sweep(
    scored: ScoredInputs,
    out: Out,
    player: Annotated[
        list[str] | None,
        Option(
            metavar="NAME|ID", help="Judge only the player with this name or FIDE id. Repeatable."
        ),
    ] = None,
    players_from: PlayersFrom = None,
    among: Annotated[
        int | None,
        Option(
            metavar="N",
            help="The named players were picked from a sweep of N people, so use its threshold.",
        ),
    ] = None,
    since: Day = None,
    until: Day = None,
    event: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Judge only the games of this event. Repeatable."),
    ] = None,
    game: Annotated[
        str | None,
        Option(
            metavar="ID",
            help="Make a case for one reported game, by its game_id, link or number. "
            "It flags nobody.",
        ),
    ] = None,
    previous: Annotated[
        str | None,
        Option(
            metavar="OUT",
            help="An earlier sweep, which may be --out itself. Says whose flag is new, and takes "
            "over its searches at no cost to the budget.",
        ),
    ] = None,
    budget: Annotated[
        float | None,
        Option(
            metavar="HOURS",
            help="The core-hours that Stockfish may take. By default that is one, or what 3% of "
            "the games would cost at --engine standard if that is more.",
        ),
    ] = None,
    analyse: Annotated[
        float | None,
        Option(
            metavar="FRACTION",
            help="Set the budget to what this share of the games, and at least 200, would cost at "
            "--engine standard.",
        ),
    ] = None,
    deep: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Give the deepest search to the top N players, whatever it costs, and to no "
            "others. With 0, Stockfish is not run.",
        ),
    ] = None,
    calibration: Annotated[
        str,
        Option(
            metavar="PATH",
            help="A file from plyscore calibrate, with the honest players to compare with.",
        ),
    ] = "default",
    nodes: Annotated[
        int | None,
        Option(metavar="N", help="The nodes of the deepest search.  [default: 100000]"),
    ] = None,
    stockfish: Stockfish = None,
    allow_unfinished: AllowUnfinished = False,
    address: Address = None,
    verbose: Verbose = False,
    json: Json = False,
) -> None:
    """Rank players by how unlike honest players they play.

    Run the same command again to continue a stopped sweep.
    """
    from plyscore.jobs.commands.sweep.job import SweepJob
    from plyscore.jobs.commands.sweep.summary import show_findings
    from plyscore.jobs.inputs.player_lists import chosen_players
    from plyscore.jobs.scored.reader import Scored
    from plyscore.jobs.storage.locations import Location

    job = SweepJob(
        Location.of(out),
        named=player or (),
        listed=chosen_players([], players_from),
        among=among,
        hours=budget,
        share=analyse,
        deep=deep,
        nodes=nodes,
        calibration=calibration,
        stockfish=stockfish,
        address=address,
        since=since.date() if since else None,
        until=until.date() if until else None,
        events=event or (),
        game=game,
        previous=None if previous is None else Location.of(previous),
    )
    show_findings(job.run(Scored.of(scored, allow_unfinished)), job.out)
