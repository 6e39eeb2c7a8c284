"""`score --dry-run`: score a few of the games, and say what all of them would cost."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from rich.filesize import decimal

from plyscore.games.columns import in_slices
from plyscore.jobs.commands.score.filters import Filters
from plyscore.jobs.commands.score.survey import survey
from plyscore.jobs.compiling import compile_once
from plyscore.jobs.errors import JobError
from plyscore.jobs.execution.executors import is_small
from plyscore.jobs.execution.in_process import ENGINES_HERE, InProcessExecutor
from plyscore.jobs.execution.layout import Workload
from plyscore.jobs.execution.pipeline import (
    Pipeline,
    Shard,
    StartedStages,
    engine_and_other_stages,
    unlabelled,
)
from plyscore.jobs.execution.ray_session import ray_session
from plyscore.jobs.inputs.finding import InputFile, without_copies
from plyscore.jobs.inputs.splits import ReadOptions, plan_splits
from plyscore.jobs.scored.schema import scored_and_rejected
from plyscore.jobs.scoring.choices import Scoring
from plyscore.jobs.scoring.stages import scoring_stages
from plyscore.jobs.storage.tables import parquet_bytes
from plyscore.jobs.views.terminal import emit, in_words, say
from plyscore.strength.engine.budgets import BUDGETS, OFF

_SECONDS_OF_NETWORK, _SECONDS_OF_STOCKFISH, _GAMES_AT_ONCE = 2, 8, 1024
# These were measured, as a few games cannot show them. The bytes are those that Stockfish's
# columns add to a ply, with one line and with several.
_ENGINE_BYTES, _LINES_BYTES = 6.8, 17.0
_SECONDS_TO_START, _SECONDS_TO_START_RAY, _RAYS_OVERHEAD = 2, 10, 1.1


class Cost(NamedTuple):
    """What one ply costs."""

    seconds: float = 0  # of one core
    size: float = 0  # in bytes of output


def _plies(games: pa.Table) -> int:
    return max(int(games["plies"].to_numpy().sum()), 1)


def _cost_without_stockfish(examples: pa.Table, scoring: Scoring) -> Cost:
    import torch

    torch.set_num_threads(1)
    stages = StartedStages(scoring_stages(scoring))
    stages(Shard(examples[:1], None))
    start, done = time.perf_counter(), []
    for games in in_slices(examples, _GAMES_AT_ONCE):
        done.append(stages(Shard(games, None)).table)
        if time.perf_counter() > start + _SECONDS_OF_NETWORK:
            break
    scored = scored_and_rejected(pa.concat_tables(done))[0]
    parquet_bytes(scored)  # a run writes each game twice: in a checkpoint, and when it publishes
    size = len(parquet_bytes(scored))
    return Cost((time.perf_counter() - start) / _plies(scored), size / _plies(scored))


def _seconds_of_stockfish(examples: pa.Table, scoring: Scoring) -> float:
    """Time a budget of no more than `standard`, so that several games are done, and scale it."""
    assert scoring.budget
    budget = scoring.budget._replace(nodes=min(scoring.nodes, BUDGETS["standard"].nodes))
    stages = engine_and_other_stages(scoring_stages(replace(scoring, budget=budget)))[0]
    pipeline = Pipeline(unlabelled, stages, lambda shard: shard)
    shuffled = examples.take(np.random.default_rng(0).permutation(len(examples)))
    start, seconds, plies = time.perf_counter(), 0.0, 0
    for shard in InProcessExecutor().run(pipeline, [in_slices(shuffled, 1)]):
        seconds, plies = seconds + sum(shard.seconds.values()), plies + _plies(shard.table)
        if time.perf_counter() > start + _SECONDS_OF_STOCKFISH:
            break
    return seconds / plies * scoring.nodes / budget.nodes


def _cost(examples: pa.Table, scoring: Scoring) -> Cost:
    if not len(examples):
        return Cost()
    if not scoring.budget:
        return _cost_without_stockfish(examples, scoring)
    rest = _cost_without_stockfish(examples, replace(scoring, engine=OFF, budget=None))
    added = _LINES_BYTES if scoring.budget.lines > 1 else _ENGINE_BYTES
    return Cost(rest.seconds + _seconds_of_stockfish(examples, scoring), rest.size + added)


def _cpus_of_ray(address: str | None) -> int:
    with ray_session(address):
        import ray

        return int(ray.cluster_resources().get("CPU", 0))


def dry_run(
    files: Sequence[InputFile],
    scoring: Scoring,
    filters: Filters,
    options: ReadOptions,
    address: str | None,
) -> None:
    compile_once()
    splits = plan_splits(without_copies(files))
    if not splits or not (found := survey(splits, filters, options)).games_read:
        raise JobError("no file of the input holds a chess game. Check the path")
    if len(found.examples) and not found.examples["reason"].null_count:
        first = found.examples[:1].to_pylist()[0]
        raise JobError(
            f"every game that was tried was rejected ({first['reason']}): {first['detail']}"
        )
    totals, cost = found.totals, _cost(found.examples, scoring)
    work = totals.seconds + cost.seconds * totals.plies
    workload = Workload(len(splits), sum(split.size for split in splits), scoring.nodes)
    if address or not is_small(workload):
        cpus, start, work = _cpus_of_ray(address), _SECONDS_TO_START_RAY, work * _RAYS_OVERHEAD
    else:
        cpus, start = ENGINES_HERE if scoring.budget else 1, _SECONDS_TO_START
    # One core reads a split, and one analyses a game.
    longest = max(
        totals.seconds / len(splits), work / max(totals.passing, 1) * bool(scoring.budget)
    )
    seconds = start + max(work / cpus, longest) if cpus else None
    games, size = round(totals.passing), round(cost.size * totals.plies)
    figures = {"games": games, "input_games": round(totals.games), "core_hours": work / 3600}
    if emit("estimate", **figures, cpus=cpus, seconds=seconds, output_bytes=size):
        return
    say(f"This is an estimate from {found.games_read:,} games. Nothing was written.")
    say(f"  Games: {games:,}" + f" of {totals.games:,.0f}" * bool(filters))
    if not len(found.examples):
        say("    None of those games passed the filters. Any others that do will add to the cost.")
    say(f"  Core-hours: {work / 3600:,.{0 if work > 360_000 else 2 if work > 360 else 4}f}")
    if seconds:
        say(f"  Time on {cpus:,} CPU{'s' * (cpus > 1)}: {in_words(seconds)}")
    else:
        say("  Time: the cluster has no CPUs now. Divide the core-hours by those it will have.")
    say(f"  Output: {decimal(size)}")
