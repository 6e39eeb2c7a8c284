"""Analysing games with Stockfish."""
