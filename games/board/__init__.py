"""The rules of chess, compiled: legal moves, replaying games and reading FENs."""
