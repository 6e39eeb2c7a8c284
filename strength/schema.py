"""Define the columns that this package adds to a table of games."""

import pyarrow as pa

from plyscore.games.schema import COLOURS

_SCORES = pa.list_(pa.int16())

EVALUATION_COLUMNS = pa.schema(
    {
        # This is the budget for a usual position. It is null if the scores came with the game.
        "engine_nodes": pa.int32(),
        "start_eval": pa.int16(),
        "start_mate": pa.int16(),
        "evals": _SCORES,
        "mates": _SCORES,
        # These come from each position's own search, before its neighbours correct them.
        "raw_evals": _SCORES,
        "best_moves": pa.list_(pa.string()),
        # A search with several lines adds the engine's choices before each move, best first.
        "line_moves": pa.list_(pa.list_(pa.string())),
        "line_evals": pa.list_(_SCORES),
        "line_mates": pa.list_(_SCORES),
    }
)
_OF_EACH_SIDE = {
    "strength": pa.int16(),
    "strength_se": pa.int16(),
    "ase": pa.float64(),
    "ase_sd": pa.float64(),
    "eligible_plies": pa.int16(),
    "acpl": pa.float64(),
    "accuracy": pa.float64(),
    "opening_ase": pa.float64(),
    "opening_imbalance": pa.float64(),
    "decided_share": pa.float64(),
}
QUALITY_COLUMNS = pa.schema(
    {
        "cp_loss": pa.list_(pa.int32()),
        "eligible": pa.list_(pa.bool_()),
        "centipawn_scale": pa.float64(),
        **{f"{colour}_{name}": kind for colour in COLOURS for name, kind in _OF_EACH_SIDE.items()},
    }
)
