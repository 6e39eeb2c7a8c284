"""Generate legal moves, replay games and read FENs, mostly in compiled code."""
