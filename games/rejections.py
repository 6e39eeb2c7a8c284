"""Mark games as rejected.

A rejected game stays in its table with a reason and no plies, and later stages skip it.
"""

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import with_columns
from plyscore.games.faults import Fault


def rejection_columns(faults: dict[int, Fault], size: int) -> dict[str, pa.Array]:
    """Return the `reason` and `detail` columns for `size` rows, given the faults by row."""
    reasons: list[str | None] = [None] * size
    details: list[str | None] = [None] * size
    for row, fault in faults.items():
        reasons[row] = fault.reason
        details[row] = fault.detail
    return {"reason": pa.array(reasons, pa.string()), "detail": pa.array(details, pa.string())}


def without_needless_text(games: pa.Table) -> pa.Table:
    """Return the table with `text` set to null for every game that is not rejected."""
    is_rejected = games["reason"].is_valid()
    return with_columns(games, {"text": pc.if_else(is_rejected, games["text"], None)})


def reject(games: pa.Table, faults: dict[int, Fault]) -> pa.Table:
    """Return the table with the rows in `faults` rejected. An earlier reason is kept."""
    if not faults:
        return games
    added = rejection_columns(faults, len(games))
    failed = added["reason"].is_valid()
    columns = {name: pc.coalesce(games[name], column) for name, column in added.items()}
    columns["plies"] = pc.if_else(failed, pa.scalar(0, pa.int16()), games["plies"])
    for field in games.schema:
        if pa.types.is_list(field.type):
            columns[field.name] = pc.if_else(failed, pa.scalar([], field.type), games[field.name])
    return with_columns(games, columns)
