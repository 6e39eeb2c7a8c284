"""Statistics that compare a player with honest ones of the same rating."""
