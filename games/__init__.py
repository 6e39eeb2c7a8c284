"""Reading bytes in any supported format into one Arrow table of games."""

# The rating pools. They stand here because the command line needs them before any slow import.
POOLS = ("lichess", "chesscom")
