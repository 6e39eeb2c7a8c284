"""The columns of the two datasets of scored output."""

import pyarrow as pa

from plyscore.games.schema import GAME_COLUMNS, REJECTION_COLUMNS
from plyscore.ratingnet.schema import RATING_COLUMNS
from plyscore.strength.schema import EVALUATION_COLUMNS, QUALITY_COLUMNS

SCORED_COLUMNS = pa.schema([*GAME_COLUMNS, *RATING_COLUMNS, *EVALUATION_COLUMNS, *QUALITY_COLUMNS])
REJECTED_COLUMNS = pa.schema(
    [GAME_COLUMNS.field("source"), GAME_COLUMNS.field("source_index"), *REJECTION_COLUMNS]
)


def scored_and_rejected(games: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Divide a table that has been through the stages into the rows of each dataset."""
    scored, rejected = games.select(SCORED_COLUMNS.names), games.select(REJECTED_COLUMNS.names)
    reasons = games["reason"]
    if reasons.null_count < len(games):
        scored = scored.filter(reasons.is_null())
    return scored.cast(SCORED_COLUMNS), rejected.filter(reasons.is_valid()).cast(REJECTED_COLUMNS)
