"""Read chess games from any supported format into one Arrow table."""

# The rating pools are defined here because the command line needs them before any slow import.
LICHESS = "lichess"
CHESSCOM = "chesscom"
FIDE = "fide"
POOLS = (LICHESS, CHESSCOM, FIDE)
POOL_NAMES = {LICHESS: "Lichess", CHESSCOM: "chess.com", FIDE: "FIDE"}
