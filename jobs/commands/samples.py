"""Drawing a sample of the sides of rated people, from sides that are grouped by player."""

from collections.abc import Callable, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.jobs.commands.grouping import PlayerGroup
from plyscore.jobs.execution.pipeline import Executor
from plyscore.strength.calibration.sampling import Drawn, SampleDesign, draw, joined

Select = Callable[[pa.Table], pa.Table]  # chooses among all the sides of some players


def _draw_from(
    design: SampleDesign, select: Select | None, group_count: int, group: PlayerGroup
) -> Drawn:
    sides = group.read()
    if select:
        sides = select(sides)
    is_rated = pc.and_(sides["between_people"], sides["elo"].is_valid())
    return draw(sides.filter(is_rated), design, group_count)


def sample_of(
    groups: Sequence[PlayerGroup],
    design: SampleDesign,
    executor: Executor,
    select: Select | None = None,
) -> pa.Table:
    """Return a sample of the groups' sides, with the `band` and the `weight` of each."""
    draw_from = partial(_draw_from, design, select, len(groups))
    return joined(executor.map(draw_from, groups), design)
