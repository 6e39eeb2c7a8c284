"""The options of `plyscore calibrate`."""

from typing import Annotated

from typer import Option

from plyscore.jobs.cli.options import (
    Address,
    AllowUnfinished,
    Json,
    Method,
    Out,
    PoolName,
    Priors,
    ScoredInputs,
    Verbose,
    populations,
)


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
