"""`score --dry-run`: say what scoring all the games would cost, and where it would run."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.filesize import decimal

from plyscore.jobs.commands.score.filters import Filters
from plyscore.jobs.commands.score.survey import Survey, survey
from plyscore.jobs.commands.score.trial import cost_of_a_ply
from plyscore.jobs.compiling import compile_once
from plyscore.jobs.errors import JobError
from plyscore.jobs.execution.devices import RULES, Work, usable_gpu
from plyscore.jobs.execution.executors import check_device, is_small
from plyscore.jobs.execution.in_process import ENGINES_HERE, wants_gpu_here
from plyscore.jobs.execution.pipeline import work_of
from plyscore.jobs.execution.ray_session import is_private, ray_session
from plyscore.jobs.inputs.finding import InputFile, without_copies
from plyscore.jobs.inputs.splits import ReadOptions, plan_splits, text_bytes
from plyscore.jobs.scoring.choices import Scoring
from plyscore.jobs.scoring.stages import scoring_stages
from plyscore.jobs.views.terminal import emit, in_words, say


class _Place(NamedTuple):
    """Where the job would run. The last two figures were measured."""

    cpus: int
    gpus: int
    seconds_to_start: float
    overhead: float  # a factor on the time of the work itself


class _Estimate(NamedTuple):
    """The fields of the event `estimate`."""

    games: int
    input_games: int
    core_hours: float
    cpus: int
    gpus: int
    seconds: float | None  # on the CPUs alone, or None if there are none
    output_bytes: int


def _in_this_process(work: Work, device: str) -> _Place:
    cpus = ENGINES_HERE if work.engine_seconds else 1
    gpus = 1 if wants_gpu_here(work, device) and usable_gpu() else 0
    return _Place(cpus, gpus, seconds_to_start=2, overhead=1)


def _on_ray(work: Work, device: str, address: str | None) -> _Place:
    with ray_session(address):
        from plyscore.jobs.execution.gpus import gpus_on_ray
        from plyscore.jobs.execution.ray_executor import live_machines

        machines = live_machines(is_elastic=not is_private(address))
        gpus = gpus_on_ray(work, machines, device)
    return _Place(machines.cpus, gpus, seconds_to_start=10, overhead=1.1)


def _check_some_were_read(found: Survey | None) -> Survey:
    if not found or not found.games_read:
        raise JobError("no file of the input holds a chess game. Check the path")
    if len(found.examples) and not found.examples["reason"].null_count:
        first = found.examples[:1].to_pylist()[0]
        raise JobError(
            f"every game that was tried was rejected ({first['reason']}): {first['detail']}"
        )
    return found


def _estimate(found: Survey, splits: int, scoring: Scoring, place: _Place) -> _Estimate:
    totals = found.totals
    cost = cost_of_a_ply(found.examples, scoring)
    core_seconds = place.overhead * (totals.seconds + cost.seconds * totals.plies)
    # More cores cannot shorten the reading of one split, or the analysis of one game.
    split_seconds = totals.seconds / splits
    game_seconds = core_seconds / max(totals.passing, 1) if scoring.budget else 0
    seconds = None
    if place.cpus:
        shared_seconds = core_seconds / place.cpus
        seconds = place.seconds_to_start + max(shared_seconds, split_seconds, game_seconds)
    return _Estimate(
        games=round(totals.passing),
        input_games=round(totals.games),
        core_hours=core_seconds / 3600,
        cpus=place.cpus,
        gpus=place.gpus,
        seconds=seconds,
        output_bytes=round(cost.size * totals.plies),
    )


def _hours_in_words(hours: float) -> str:
    if hours > 100:
        return f"{hours:,.0f}"
    return f"{hours:.2f}" if hours > 0.1 else f"{hours:.4f}"


def _show(estimate: _Estimate, found: Survey, filters: Filters, device: str) -> None:
    say(f"This is an estimate from {found.games_read:,} games. Nothing was written.")
    out_of = f" of {estimate.input_games:,}" if filters else ""
    say(f"  Games: {estimate.games:,}{out_of}")
    if not len(found.examples):
        say("    None of those games passed the filters. Any others that do will add to the cost.")
    say(f"  Core-hours: {_hours_in_words(estimate.core_hours)}")
    if estimate.seconds:
        cpus = "1 CPU" if estimate.cpus == 1 else f"{estimate.cpus:,} CPUs"
        alone = " alone" if estimate.gpus else ""
        say(f"  Time on {cpus}{alone}: {in_words(estimate.seconds)}")
    else:
        say("  Time: the cluster has no CPUs now. Divide the core-hours by those it will have.")
    say(f"  GPUs: {estimate.gpus}. --device {device} {RULES[device]}.")
    say(f"  Output: {decimal(estimate.output_bytes)}")


def dry_run(
    files: Sequence[InputFile],
    scoring: Scoring,
    filters: Filters,
    options: ReadOptions,
    address: str | None,
    device: str = "auto",
) -> None:
    check_device(device, address)
    compile_once()
    splits = plan_splits(without_copies(files))
    found = _check_some_were_read(survey(splits, filters, options) if splits else None)
    workload = scoring.workload(len(splits), text_bytes(splits), bool(filters))
    work = work_of(scoring_stages(scoring), workload.least_games)
    if address or not is_small(workload):
        place = _on_ray(work, device, address)
    else:
        place = _in_this_process(work, device)
    estimate = _estimate(found, len(splits), scoring, place)
    if not emit("estimate", **estimate._asdict()):
        _show(estimate, found, filters, device)
