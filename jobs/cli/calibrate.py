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
    plain,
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
    seed: Annotated[int, Option(metavar="N", help="The seed that chooses the sample.")] = 0,
    per_player: Annotated[
        int, Option(metavar="N", help="Sample at most N games of a player in a time class.")
    ] = 20,
    per_stratum: Annotated[
        int,
        Option(
            metavar="N", help="Sample at most N sides of games in each rating band and time class."
        ),
    ] = 5_000,
    most_drift: Annotated[
        float | None,
        Option(
            metavar="POINTS",
            help="Add no version, and exit with 3, if the same play is rated more than POINTS "
            "higher or lower than by the last version, with 95% confidence.",
        ),
    ] = None,
    allow_unfinished: AllowUnfinished = False,
    address: Address = None,
    verbose: Verbose = False,
    json: Json = False,
) -> None:
    """Fit the strength scale and the sweep's honest reference.

    They are added to OUT/strength-model.json as a new version.
    """
    from plyscore.jobs.commands.calibrate.job import CalibrateJob
    from plyscore.jobs.commands.calibrate.summary import show_summary
    from plyscore.jobs.inputs.priors import read_priors
    from plyscore.jobs.scored.reader import Scored
    from plyscore.jobs.storage.locations import Location
    from plyscore.strength.calibration.sampling import SampleDesign

    job = CalibrateJob(
        out=Location.of(out),
        method=str(method),
        design=SampleDesign(seed, per_player, per_stratum),
        pool=plain(pool),
        priors=read_priors(prior or []),
        most_drift=most_drift,
        address=address,
    )
    runs = Scored.of(scored, allow_unfinished)
    population_runs = Scored.of(population or [], allow_unfinished)
    show_summary(job.run(runs, population_runs), job.out)
