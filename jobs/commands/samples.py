"""Drawing a sample of the sides of rated people from scored output."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.jobs.commands.grouping import PlayerGroups
from plyscore.jobs.execution.workers import Mapper
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.scratch import Scratch
from plyscore.strength.calibration.sampling import Design, Drawn, draw, joined, with_stand_ins
from plyscore.strength.calibration.scales import SIDE_COLUMNS
from plyscore.strength.fairplay.measures import MEASURE_COLUMNS, with_measures
from plyscore.strength.fairplay.measures import READ_COLUMNS as MEASURED_COLUMNS
from plyscore.strength.sides import game_columns, sides_of


def _candidates(needs_quality: bool, _run: int, games: pa.Table) -> pa.Table:
    if needs_quality:
        games = games.filter(games["evals"].is_valid())
    sides = sides_of(with_measures(games), [*SIDE_COLUMNS, *MEASURE_COLUMNS])
    return with_stand_ins(sides)


def _draw_from(groups: PlayerGroups, design: Design, group: int) -> Drawn:
    sides = groups.read(group)
    rated = pc.and_(sides["between_people"], sides["elo"].is_valid())
    return draw(sides.filter(rated), design, groups.count)


def sample_of(groups: PlayerGroups, design: Design, mapper: Mapper) -> pa.Table:
    return joined(mapper(partial(_draw_from, groups, design), range(groups.count)), design)


def draw_sample(
    scored: Scored, design: Design, needs_quality: bool, out: Location, mapper: Mapper
) -> pa.Table:
    columns = [*game_columns(SIDE_COLUMNS), *MEASURED_COLUMNS]
    scratch = Scratch(out, "calibrate", scored.digest(needs_quality))
    groups = PlayerGroups.make(
        scored, columns, partial(_candidates, needs_quality), scratch, mapper
    )
    return sample_of(groups, design, mapper)


def commonest_pool(sample: pa.Table) -> str | None:
    totals = sample.group_by("pool").aggregate([("weight", "sum")]).to_pylist()
    totals.sort(key=lambda row: (row["weight_sum"], row["pool"] or ""))
    return totals[-1]["pool"] if totals else None


def in_pool(sides: pa.Table, pool: str | None) -> pa.Table:
    return sides.filter(pc.is_in(sides["pool"], pa.array([pool], pa.string())))
