"""The names of the data files that the commands write into their OUT."""

PLAYERS_FILE = "players.parquet"
HISTORY = "history"

PLAYER_GAMES = "player_games"
CSV_FILE = "players.csv"
PGN_FILE = "games.pgn"
DEEP_GAMES_FILE = "deep_games.parquet"
MOVE_EVIDENCE_FILE = "move_evidence.parquet"

WEIGHTS_FILE = "model.safetensors"
BY_PLY_PLOT = "error-by-ply.png"
AGAINST_TRUE_PLOT = "predicted-against-true.png"

RATED_PUZZLES_FILE = "puzzles.parquet"
REJECTED_PUZZLES_FILE = "rejected-puzzles.parquet"

# These are the names that each command's outputs can have, beside its record. A * stands for any
# part of one name. Pages are left out, since no command would take one for input.
DATA_FILES = {
    "score": ["games/part-*.parquet", "rejected/part-*.parquet", "_inputs/*.json"],
    "players": [PLAYERS_FILE, f"{HISTORY}/part-*.parquet"],
    "sweep": [
        PLAYERS_FILE,
        CSV_FILE,
        PGN_FILE,
        DEEP_GAMES_FILE,
        MOVE_EVIDENCE_FILE,
        f"{PLAYER_GAMES}/part-*.parquet",
        "analysed_games.parquet",  # earlier releases wrote it
    ],
    "calibrate": ["samples/version-*.parquet"],
    "train": [WEIGHTS_FILE],
    "evaluate": [BY_PLY_PLOT, AGAINST_TRUE_PLOT],
    "puzzles": [RATED_PUZZLES_FILE, REJECTED_PUZZLES_FILE],
    "export": ["sides/part-*.parquet", "moves/part-*.parquet"],
}
