"""Bytes in any supported format become one Arrow table of games."""
