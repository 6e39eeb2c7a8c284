"""Measuring what scoring costs, by scoring a few example games in this process."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from plyscore.games.columns import in_slices
from plyscore.jobs.commands.score.shards import ShardSizes
from plyscore.jobs.execution.in_process import InProcessExecutor
from plyscore.jobs.execution.pipeline import (
    Pipeline,
    Shard,
    StartedStages,
    engine_and_other_stages,
    unlabelled,
)
from plyscore.jobs.scored.schema import scored_and_rejected
from plyscore.jobs.scoring.choices import ChosenModel, Scoring
from plyscore.jobs.scoring.stages import scoring_stages
from plyscore.jobs.storage.tables import parquet_bytes
from plyscore.ratingnet.catalogue import DEFAULT, LARGE
from plyscore.strength.engine.budgets import BUDGETS, OFF

# How long each part is tried for.
_SECONDS_OF_NETWORK = 2
_SECONDS_OF_STOCKFISH = 8
# What Stockfish's columns add to a ply. These were measured, as a few games cannot show them.
_BYTES_FOR_ONE_LINE = 6.8
_BYTES_FOR_SEVERAL_LINES = 17.0


class PlyCost(NamedTuple):
    """What one ply costs."""

    seconds: float = 0  # of one core
    size: float = 0  # in bytes of output


def _plies(games: pa.Table) -> int:
    return max(int(games["plies"].to_numpy().sum()), 1)


def _cost_without_stockfish(examples: pa.Table, scoring: Scoring) -> PlyCost:
    import torch

    torch.set_num_threads(1)
    run_stages = StartedStages(scoring_stages(scoring))
    run_stages(Shard(examples[:1], None))  # the first call loads the kernels, and is not timed
    start = time.perf_counter()
    done = []
    for games in in_slices(examples, ShardSizes.of(scoring).least):
        done.append(run_stages(Shard(games, None)).table)
        if time.perf_counter() > start + _SECONDS_OF_NETWORK:
            break
    scored, _ = scored_and_rejected(pa.concat_tables(done))
    parquet_bytes(scored)  # a run writes each game twice: in a checkpoint, and when it publishes
    size = len(parquet_bytes(scored))
    seconds = time.perf_counter() - start
    cost = PlyCost(seconds / _plies(scored), size / _plies(scored))
    if scoring.model.kind != LARGE:
        return cost
    # So few games were rated that their file is mostly its header. `default` has the same columns.
    of_default = _cost_without_stockfish(
        examples, replace(scoring, model=ChosenModel.find(DEFAULT))
    )
    return cost._replace(size=of_default.size)


def _seconds_of_stockfish(examples: pa.Table, scoring: Scoring) -> float:
    """Time a budget of no more than `standard`, so that several games are done, and scale it."""
    assert scoring.budget
    budget = scoring.budget._replace(nodes=min(scoring.nodes, BUDGETS["standard"].nodes))
    stages, _ = engine_and_other_stages(scoring_stages(replace(scoring, budget=budget)))
    pipeline = Pipeline(unlabelled, stages, lambda shard: shard)
    shuffled = examples.take(np.random.default_rng(0).permutation(len(examples)))
    start = time.perf_counter()
    seconds = 0.0
    plies = 0
    for shard in InProcessExecutor().run(pipeline, [in_slices(shuffled, 1)]):
        seconds += sum(shard.seconds.values())
        plies += _plies(shard.table)
        if time.perf_counter() > start + _SECONDS_OF_STOCKFISH:
            break
    return seconds / plies * scoring.nodes / budget.nodes


def cost_of_a_ply(examples: pa.Table, scoring: Scoring) -> PlyCost:
    if not len(examples):
        return PlyCost()
    if not scoring.budget:
        return _cost_without_stockfish(examples, scoring)
    rest = _cost_without_stockfish(examples, replace(scoring, engine=OFF, budget=None))
    added_bytes = _BYTES_FOR_SEVERAL_LINES if scoring.budget.lines > 1 else _BYTES_FOR_ONE_LINE
    return PlyCost(rest.seconds + _seconds_of_stockfish(examples, scoring), rest.size + added_bytes)
