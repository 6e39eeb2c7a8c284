"""Define the columns of the table of games that the reader returns."""

import pyarrow as pa

COLOURS = ("white", "black")
TIMESTAMP = pa.timestamp("ms", "UTC")
MILLISECONDS_IN_A_DAY = 86_400_000

GAME_COLUMNS = pa.schema(
    {
        "game_id": pa.string(),
        "source": pa.string(),
        "source_index": pa.int64(),
        "white": pa.string(),
        "black": pa.string(),
        "white_fide_id": pa.int64(),
        "black_fide_id": pa.int64(),
        "white_elo": pa.int16(),
        "black_elo": pa.int16(),
        "result": pa.string(),
        "played_at": TIMESTAMP,
        "event": pa.string(),
        "round": pa.string(),
        "time_control": pa.string(),
        "time_class": pa.string(),
        "tags": pa.map_(pa.string(), pa.string()),
        "pool": pa.string(),
        "plies": pa.int16(),
        "moves": pa.list_(pa.string()),
        "start_fen": pa.string(),
        "clocks": pa.list_(pa.float64()),
        "move_times": pa.list_(pa.float64()),
        "flags": pa.list_(pa.string()),
    }
)
# These hold the %eval comments, which score the position after each move from White's side.
EMBEDDED_COLUMNS = pa.schema(
    {"embedded_evals": pa.list_(pa.int16()), "embedded_mates": pa.list_(pa.int16())}
)
REJECTION_COLUMNS = pa.schema({"reason": pa.string(), "detail": pa.string(), "text": pa.string()})

PARSED_COLUMNS = pa.schema([*GAME_COLUMNS, *EMBEDDED_COLUMNS, *REJECTION_COLUMNS])
