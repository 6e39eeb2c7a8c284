"""The commands that read scored output."""

import math
from typing import Annotated

from typer import Option

from plyscore.jobs.cli.options import (
    Address,
    AllowUnfinished,
    Json,
    Method,
    Out,
    PlayersFrom,
    PoolName,
    Priors,
    ScoredInputs,
    Stockfish,
    Verbose,
    populations,
)
from plyscore.jobs.errors import CallError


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


def calibrate(
    scored: ScoredInputs,
    out: Out,
    method: Annotated[
        Method,
        Option(help="pawnbook fits as that project does. reference fits only what sweep needs."),
    ] = Method.default,
    pool: Annotated[
        PoolName | None,
        Option(
            help="The rating pool to fit. By default it is the commonest.", case_sensitive=False
        ),
    ] = None,
    population: Annotated[
        list[str] | None,
        Option(
            metavar="SCORED",
            help="Unselected games that show who plays, if the input is a selection. Repeatable.",
        ),
    ] = None,
    prior: Priors = None,
    seed: Annotated[
        int, Option(min=0, max=2**31, metavar="N", help="The seed that chooses the sample.")
    ] = 0,
    per_player: Annotated[
        int, Option(min=1, metavar="N", help="Sample at most N games of a player in a time class.")
    ] = 20,
    per_stratum: Annotated[
        int,
        Option(
            min=10,
            max=100_000,
            metavar="N",
            help="Sample at most N sides of games in each rating band and time class.",
        ),
    ] = 5_000,
    allow_unfinished: AllowUnfinished = False,
    address: Address = None,
    verbose: Verbose = False,
    json: Json = False,
) -> None:
    """Fit the strength scale, and the honest reference that sweep needs.

    They are added to OUT/strength-model.json as a new version.
    """
    from plyscore.jobs.commands.calibrate.job import CalibrateJob
    from plyscore.jobs.scored.reader import Scored
    from plyscore.jobs.storage.locations import Location
    from plyscore.strength.calibration.sampling import SampleDesign

    design = SampleDesign(seed, per_player, per_stratum)
    CalibrateJob(
        Location.of(out), str(method), design, pool and str(pool), address, populations(prior)
    ).run(Scored.of(scored, allow_unfinished), Scored.of(population or [], allow_unfinished))
