"""Names that the command line needs before anything heavy is imported."""

POOLS = ("lichess", "chesscom")
