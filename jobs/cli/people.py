"""The commands that read scored output."""

from typing import Annotated

from typer import Option

from plyscore.jobs.cli.options import (
    Address,
    AllowUnfinished,
    Method,
    Out,
    PoolName,
    ScoredInputs,
    Stockfish,
)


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
    """Follow each player's ratings from game to game."""
    from plyscore.jobs.commands.players.exclusions import read_exclusions
    from plyscore.jobs.commands.players.job import PlayersJob
    from plyscore.jobs.commands.players.tables import show_players
    from plyscore.jobs.scored.reader import Scored
    from plyscore.jobs.storage.locations import Location

    runs, excluded = (
        Scored.of(scored, allow_unfinished),
        read_exclusions(exclude) if exclude else [],
    )
    job = PlayersJob(Location.of(out), calibration, excluded, player, address)
    show_players(job.run(runs), player, excluded, str(job.out / "players.parquet"))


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
    """Rank players by how unlike honest ones they play.

    The same command resumes.
    """
    from plyscore.jobs.commands.sweep.findings import show_findings
    from plyscore.jobs.commands.sweep.job import SweepJob
    from plyscore.jobs.scored.reader import Scored
    from plyscore.jobs.storage.locations import Location

    job = SweepJob(Location.of(out), deep, calibration, nodes, stockfish, address)
    show_findings(job.run(Scored.of(scored, allow_unfinished)), str(job.out / "report.html"))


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
    """Fit the strength scale and the sweep's reference.

    They are added to OUT/strength-model.json as a new version.
    """
    from plyscore.jobs.commands.calibrate.job import CalibrateJob
    from plyscore.jobs.scored.reader import Scored
    from plyscore.jobs.storage.locations import Location
    from plyscore.strength.calibration.sampling import Design

    design = Design(seed, per_player, per_stratum)
    CalibrateJob(Location.of(out), str(method), design, pool and str(pool), address).run(
        Scored.of(scored, allow_unfinished), Scored.of(population or [], allow_unfinished)
    )
