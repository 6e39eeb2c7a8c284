"""Measuring the quality of moves from the engine's scores."""
