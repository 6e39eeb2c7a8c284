"""Drawing a sample of the sides of rated people from scored output."""

import logging
from collections.abc import Callable, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.jobs.commands.census import Census, repeats_sentence
from plyscore.jobs.commands.grouping import PlayerGroup
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.storage.locations import Location
from plyscore.strength.calibration.sampling import (
    Drawn,
    SampleDesign,
    draw,
    joined,
    with_anonymous_ids,
)
from plyscore.strength.calibration.scales import SIDE_COLUMNS
from plyscore.strength.fairplay.measures import MEASURE_COLUMNS, with_measures
from plyscore.strength.fairplay.measures import READ_COLUMNS as MEASURED_COLUMNS
from plyscore.strength.sides import game_columns, sides_of

logger = logging.getLogger(__name__)

Select = Callable[[pa.Table], pa.Table]  # chooses among all the sides of some players


def _candidates(needs_quality: bool, _run: int, games: pa.Table) -> pa.Table:
    if needs_quality:
        games = games.filter(games["evals"].is_valid())
    return with_anonymous_ids(sides_of(with_measures(games), [*SIDE_COLUMNS, *MEASURE_COLUMNS]))


def _draw_from(
    design: SampleDesign, select: Select | None, group_count: int, group: PlayerGroup
) -> Drawn:
    sides = select(group.read()) if select else group.read()
    rated = pc.and_(sides["between_people"], sides["elo"].is_valid())
    return draw(sides.filter(rated), design, group_count)


def sample_of(
    groups: Sequence[PlayerGroup],
    design: SampleDesign,
    executor: Executor,
    select: Select | None = None,
) -> pa.Table:
    return joined(executor.map(partial(_draw_from, design, select, len(groups)), groups), design)


def draw_sample(
    scored: Scored, design: SampleDesign, needs_quality: bool, folder: Location, executor: Executor
) -> pa.Table:
    """Draw from games that have the engine's scores if `needs_quality`, and else from all."""
    columns = [*game_columns(SIDE_COLUMNS), *MEASURED_COLUMNS]
    census = Census.take(scored, executor)
    census.warn()
    make = partial(_candidates, needs_quality)
    groups, repeats = census.group_by_player(scored, columns, make, folder, executor)
    if repeats:
        logger.warning(repeats_sentence(repeats))
    return sample_of(groups, design, executor)


def commonest_pool(sample: pa.Table) -> str | None:
    totals = sample.group_by("pool").aggregate([("weight", "sum")]).to_pylist()
    totals.sort(key=lambda row: (row["weight_sum"], row["pool"] or ""))
    return totals[-1]["pool"] if totals else None


def in_pool(sides: pa.Table, pool: str | None) -> pa.Table:
    return sides.filter(pc.is_in(sides["pool"], pa.array([pool], pa.string())))
