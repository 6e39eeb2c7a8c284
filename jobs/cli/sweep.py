"""The options of `plyscore sweep`."""

import math
from typing import Annotated

from typer import Option

from plyscore.jobs.cli.options import (
    Address,
    AllowUnfinished,
    Json,
    Out,
    PlayersFrom,
    ScoredInputs,
    Stockfish,
    Verbose,
)
from plyscore.jobs.errors import CallError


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
            min=1,
            metavar="N",
            help="The named players were picked from a sweep of N people, so use its threshold.",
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
            help="Set the budget to what this share of the games would cost at --engine standard.",
        ),
    ] = None,
    deep: Annotated[
        int | None,
        Option(
            min=0,
            max=10_000,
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
    if analyse is not None and not 0 < analyse <= 1:
        raise CallError("--analyse must be above 0 and at most 1, such as 0.05")
    if budget is not None and not 0 <= budget < math.inf:
        raise CallError("--budget must be 0 or more core-hours, such as 0.5")
    if budget is not None and analyse is not None:
        raise CallError("--budget and --analyse both set the budget. Give one of them")
    if deep == 0 and (budget or analyse):
        raise CallError("--deep 0 runs no Stockfish, so it has no use for --budget or --analyse")
    if among and not player and not players_from:
        raise CallError("--among is for use with --player or --players-from")

    from plyscore.jobs.commands.sweep.findings import show_findings
    from plyscore.jobs.commands.sweep.job import SweepJob
    from plyscore.jobs.inputs.player_lists import chosen_players
    from plyscore.jobs.scored.reader import Scored
    from plyscore.jobs.storage.locations import Location

    job = SweepJob(
        Location.of(out),
        named=player or (),
        listed=chosen_players([], players_from),
        among=among or 0,
        hours=budget,
        share=analyse,
        deep=deep,
        nodes=nodes,
        calibration=calibration,
        stockfish=stockfish,
        address=address,
    )
    show_findings(job.run(Scored.of(scored, allow_unfinished)), job.out)
